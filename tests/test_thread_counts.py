"""Output and warnings are the same whatever the number of threads."""

import random
import struct

import pytest
from support import convert, disassemble
from support.batches import DEMO, DEMO_RECORDINGS, DEMO_SYMFS
from support.perfdata import DEFAULT_FIELDS, KERNEL_START, Event, Field, Flag, Recording, Type
from support.perfdata.event import DEFAULT_FLAGS, IP, SP

pytestmark = pytest.mark.threads


def convert_alike(path, *flags):
    runs = [convert(path, "-j", count, *flags) for count in (1, 2, 16)]
    assert len({run.output for run in runs}) == 1
    assert len({tuple(run.warnings) for run in runs}) == 1
    return runs[0].profile


@pytest.mark.parametrize("name", DEMO_RECORDINGS)
def test_real_recordings(name):
    assert convert_alike(DEMO / name, *DEMO_SYMFS).total(under="collatz_steps")


@pytest.fixture(scope="module")
def crowded(build_calls):
    """Twelve megabytes of stack dumps and switches, in processes that share some binaries."""
    rng = random.Random(3)
    fields, flags = DEFAULT_FIELDS | Field.CPU | Field.ADDR, DEFAULT_FLAGS | Flag.CONTEXT_SWITCH
    names = "cpu-clock", "context-switches"
    recording = Recording(*(Event.dwarf(name, fields=fields, flags=flags) for name in names))
    recording.map_kernel()
    libraries = [build_calls("-shared", f"-O{level}") for level in "012"]
    code = {library: [each.address for each in disassemble(library)] for library in libraries}
    processes = {}
    for number in range(1500):
        pid, cpu = rng.randrange(1, 30), rng.randrange(4)
        if pid not in processes or rng.random() < 0.05:
            recording.comm(f"task{number}", pid=pid, exec=True, cpu=cpu)
            recording.mmap(0x1000, 0x1000, f"/missing/{number % 9}.so", pid=pid, cpu=cpu)
            processes[pid] = recording.load(rng.choice(libraries), pid=pid, cpu=cpu, data=True)
        app, event = processes[pid], rng.choice(recording.events)
        ip, *stack = (app.address(each) for each in rng.choices(code[app.elf.path], k=12))
        recording.sample(
            ip,
            kernel=[KERNEL_START + number % 5] * (number % 2),
            registers={IP: ip, SP: 0x7FFF0000},
            stack=struct.pack("<12Q", *stack, 0x1800),
            address=app.address("sink"),
            event=event,
            pid=pid,
            cpu=cpu,
        )
        if event is recording.events[1]:
            recording.switch(out=True, pid=pid, cpu=cpu)
            recording.switch(out=False, pid=pid, cpu=rng.randrange(4))
        if number % 100 == 99:
            recording.round()
    return recording


@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED])
@pytest.mark.parametrize("layout", ["file", "pipe", "directory"])
def test_many_processes_binaries_and_switches(tmp_path, crowded, layout, zstd):
    profile = convert_alike(crowded.write(tmp_path / "perf.data", layout, zstd=zstd))
    switches = profile.total("context_switches_samples")
    assert profile.total() + switches == 1500
    assert profile.total("off_cpu") == 1000 * switches
