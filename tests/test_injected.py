"""perf inject takes whatever it first meets among a kernel sample's callers for a guest's."""

from support import Elf, convert
from support.perfdata import KERNEL_START, Mode, Recording, Type
from support.perfdata.features import build_id_entry

MODULE = 0xFFFFFFFFC0000000


def test_such_mappings_are_the_hosts():
    recording = Recording()
    options = {"mode": Mode.GUEST_USER, "build_id": bytes(range(20))}
    recording.mmap(0x1000, 0x1000, "/missing/app", **options)
    recording.mmap(MODULE, 0x1000, "/missing/driver.ko", prot=0, **options).misc &= ~0x2000
    recording.mmap(0x3000, 0x1000, "/missing/guest", mode=Mode.GUEST_USER)
    recording.sample(0x1100, kernel=[KERNEL_START, MODULE + 1])
    recording.sample(0x3100)
    profile = convert(recording).profile
    assert profile.location(0x1100).mapping.filename == "/missing/app"
    assert profile.location(MODULE).mapping.filename == "/missing/driver.ko"
    assert profile.location(0x3100).mapping is None


def test_such_build_ids_are_the_hosts(calls_program):
    recording = Recording()
    app = recording.load(calls_program, identify=None)
    entry = build_id_entry(str(calls_program), Elf(calls_program).build_id, Mode.GUEST_USER)
    recording.add(Type.HEADER_BUILD_ID, *entry.parts, misc=entry.misc)
    recording.sample(app.address("leaf"))
    assert "unverified" not in convert(recording.encode("pipe")).stderr
