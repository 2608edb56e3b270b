"""Libraries that are mapped straight out of a zip archive."""

import struct
import zipfile

import pytest
from support import Elf, compile_source, convert, need_x86_64
from support.perfdata import Event, Recording
from support.perfdata.event import IP, SP
from support.simpleperf import Simpleperf, apk

SOURCE = (
    'void leaf_N(void) {}\nvoid root_N(void) { asm(".cfi_undefined rip"); leaf_N(); leaf_N(); }'
)
PATH = "/data/app/com.some.app.apk"


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """By their names in the archive."""
    need_x86_64()
    folder = tmp_path_factory.mktemp("libraries")
    flags = "-O0", "-g", "-shared", "-nostdlib", "-fvisibility=hidden"
    return {
        f"lib/x86_64/lib{each}.so": Elf(
            compile_source(folder / each, SOURCE.replace("N", each), *flags)
        )
        for each in "ab"
    }


def install(root, libraries, **options):
    """Writes the archive under `root`, and returns its path and its members' offsets."""
    members = {"classes.dex": b"dex\n" * 2000} | {name: elf.data for name, elf in libraries.items()}
    data, offsets = apk(members, **options)
    path = root / PATH[1:]
    path.parent.mkdir(parents=True)
    path.write_bytes(data)
    return path, offsets


@pytest.mark.parametrize("has_symfs", [False, True])
def test_each_library_at_an_offset_is_unwound_and_named(tmp_path, libraries, has_symfs):
    path, offsets = install(tmp_path, libraries)
    path = PATH if has_symfs else str(path)
    recording = Recording(Event.dwarf(stack_size=64))
    for (name, elf), each in zip(libraries.items(), "ab", strict=True):
        library = recording.load(elf, path=path, identify=None)
        form, start, size, offset = recording.records[-1].parts[1]
        recording.records[-1].parts[1] = form, start, size, offset + offsets[name]
        leaf, caller = library.address(f"leaf_{each}"), library.after_call(f"root_{each}", "leaf")
        recording.sample(leaf, registers={IP: leaf, SP: 0x1000}, stack=struct.pack("<Q56x", caller))
    profile = convert(recording, "--strict", *["--symfs", tmp_path] * has_symfs).profile
    assert profile.stacks() == {("leaf_a", "root_a"): 1, ("leaf_b", "root_b"): 1}
    assert {each.filename for each in profile.mappings} == {f"{path}!/{name}" for name in libraries}


def by_member_path(libraries):
    recording = Simpleperf(arch="x86_64")
    name = "lib/x86_64/libb.so"
    recording.sample(
        recording.load(libraries[name], path=f"{PATH}!/{name}").after_call("root_b", "leaf")
    )
    return recording


@pytest.mark.parametrize("alignment", [4096, 1])
def test_a_member_that_is_named_is_found_under_the_symfs(tmp_path, libraries, alignment):
    install(tmp_path, libraries, alignment=alignment)
    profile = convert(by_member_path(libraries), "--symfs", tmp_path, "--strict").profile
    assert profile.stacks() == {("root_b",): 1}


def test_a_member_of_another_build_is_refused(tmp_path, libraries):
    install(tmp_path, dict(zip(libraries, reversed(libraries.values()), strict=True)))
    convert(by_member_path(libraries), "--symfs", tmp_path).warning("build ID is not the recorded")


def test_a_compressed_member_is_said_to_be_so_and_the_remedy_works(tmp_path, libraries):
    path, _ = install(tmp_path, libraries, compression=zipfile.ZIP_DEFLATED)
    run = convert(by_member_path(libraries), "--symfs", tmp_path, "-v")
    assert "is compressed in its archive: unzip it into a --debug-dir" in run.stderr
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "unzipped")
    run = convert(by_member_path(libraries), "--debug-dir", tmp_path / "unzipped")
    assert run.profile.stacks() == {("root_b",): 1}


@pytest.mark.parametrize("kept", [0.5, 0.999])
def test_an_archive_that_is_cut_short_names_nothing(tmp_path, libraries, kept):
    path, _ = install(tmp_path, libraries)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * kept)])
    run = convert(by_member_path(libraries), "--symfs", tmp_path)
    assert run.profile.stacks() == {("?",): 1}
    run.warning(".app.apk")
