"""Compressed debug sections that are too large for memory are inflated into a temporary file."""

import random
import resource

import pytest
from support.elf import Elf
from support.faults import limit
from support.oracles import source_lines
from support.symbols import Symbolized, code_addresses, objcopy

LARGE = 32 << 20


@pytest.fixture(scope="module")
def packed(calls_program, tmp_path_factory):
    """By method, the program with a .debug_str that is large, and packs as real ones do."""
    folder = tmp_path_factory.mktemp("large")
    strings, padded = folder / "strings", folder / "padded"
    objcopy(f"--dump-section=.debug_str={strings}", calls_program, padded)
    chance = random.Random(1)
    with strings.open("ab") as out:
        for _ in range(LARGE // 4096):
            out.write(chance.randbytes(128) * 32)
        out.write(b"end\0")
    objcopy(f"--update-section=.debug_str={strings}", calls_program, padded)
    for method in ("zlib", "zstd"):
        objcopy(f"--compress-debug-sections={method}", padded, folder / method)
    return {method: folder / method for method in ("zlib", "zstd")}


def assert_like_the_original(original, binary, **options):
    addresses = code_addresses(original)
    found = Symbolized(binary, addresses, "--strict", **options)
    assert found.all_frames() == source_lines(original, addresses)


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_a_large_section_gives_the_same_frames(calls_program, packed, method, tmp_path):
    before = tmp_path.stat().st_mtime_ns
    assert_like_the_original(calls_program, packed[method], env={"TMPDIR": str(tmp_path)})
    assert tmp_path.stat().st_mtime_ns != before, "no temporary file was made"
    assert not list(tmp_path.iterdir())


def test_without_a_temporary_folder_it_is_kept_in_memory(calls_program, packed):
    assert_like_the_original(calls_program, packed["zlib"], env={"TMPDIR": "/nonexistent"})


def test_without_room_in_the_temporary_folder_it_is_kept_in_memory(calls_program, packed):
    one_megabyte = limit(resource.RLIMIT_FSIZE, 1 << 20)
    assert_like_the_original(calls_program, packed["zlib"], preexec_fn=one_megabyte)


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_a_large_section_that_is_corrupt_is_called_so(packed, method, tmp_path):
    section = Elf(packed[method]).sections[".debug_str"]
    data, middle = bytearray(packed[method].read_bytes()), section.offset + section.size // 2
    data[middle : middle + 65536] = bytes(65536)
    (tmp_path / "corrupt").write_bytes(data)
    assert "section is corrupt" in Symbolized(tmp_path / "corrupt", ["leaf"]).run.stderr
