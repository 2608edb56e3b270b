"""A damaged binary or debug file costs only its names, and says so."""

import random
import struct

import pytest
from support import Elf, compile_source, convert, need_x86_64
from support.symbols import Symbolized, by_build_id, code_addresses, objcopy, placed, sample_each


@pytest.fixture(scope="module")
def addresses(calls_program):
    return code_addresses(calls_program)


def overwritten(binary, section, offset, patch):
    elf = Elf(binary)
    data, at = bytearray(elf.data), elf.sections[section].offset + offset
    data[at : at + len(patch)] = patch
    return bytes(data)


def convert_with(original, data, folder, addresses, *flags):
    path = placed(folder / "damaged", data)
    return Symbolized(original, addresses, *flags, load={"path": path})


def outermost(result):
    return {lines[-1].function.name for lines in result.lines.values() if lines}


@pytest.mark.parametrize(
    ("section", "offset", "patch", "fault"),
    [
        (".debug_info", 0, b"\xf0\xff\xff\x7f", "unit is unreadable"),
        (".debug_abbrev", 0, b"\0", "unit is unreadable"),
        (".debug_line", 4, b"\x63", "line table is unreadable"),
        (".debug_rnglists", 12, b"\x63" * 8, "range list is unreadable"),
    ],
)
def test_damaged_dwarf_leaves_the_functions_named(
    calls_program, addresses, tmp_path, section, offset, patch, fault
):
    data = overwritten(calls_program, section, offset, patch)
    result = convert_with(calls_program, data, tmp_path, addresses)
    assert outermost(result) == {"leaf", "middle", "top"}
    assert str(tmp_path / "damaged") in result.run.warning(fault)


@pytest.mark.parametrize(
    ("method", "offset", "patch", "fault"),
    [
        ("zlib", 40, b"\xff" * 16, "corrupt"),
        ("zstd", 24, b"\xff" * 16, "corrupt"),
        ("zlib", 0, struct.pack("<I", 77), "unknown format"),
        ("zlib", 8, struct.pack("<Q", 3 << 30), "corrupt"),
        ("zlib", 8, struct.pack("<Q", 1 << 60), "limit of 4 GiB"),
    ],
)
def test_a_bad_compressed_section_is_refused(
    calls_program, addresses, tmp_path, method, offset, patch, fault
):
    objcopy(f"--compress-debug-sections={method}", calls_program, tmp_path / "packed")
    data = overwritten(tmp_path / "packed", ".debug_info", offset, patch)
    result = convert_with(calls_program, data, tmp_path, addresses)
    assert outermost(result) == {"leaf", "middle", "top"}
    result.run.warning(fault)


def test_a_cut_binary_is_reported_and_a_whole_copy_preferred(calls_program, addresses, tmp_path):
    cut = calls_program.read_bytes()[:-2000]
    convert_with(calls_program, cut, tmp_path, addresses).run.warning("cut off")
    placed(by_build_id(tmp_path, Elf(calls_program).build_id) / "elf", calls_program)
    result = convert_with(calls_program, cut, tmp_path, addresses, "--buildid-dir", tmp_path)
    assert outermost(result) == {"leaf", "middle", "top"} and not result.run.warnings


@pytest.mark.parametrize("kept", [0, 30, -1000])
def test_a_cut_debug_file_is_reported(calls_program, addresses, tmp_path, kept):
    debug = placed(by_build_id(tmp_path, Elf(calls_program).build_id, ".debug"))
    objcopy("--only-keep-debug", calls_program, debug)
    debug.write_bytes(debug.read_bytes()[:kept])
    objcopy("--strip-debug", calls_program, tmp_path / "stripped")
    data = (tmp_path / "stripped").read_bytes()
    result = convert_with(calls_program, data, tmp_path, addresses, "--debug-dir", tmp_path)
    assert outermost(result) == {"leaf", "middle", "top"}
    assert str(debug) in result.run.warning("damaged")


def test_inline_depth_has_a_limit(tmp_path):
    need_x86_64()
    inline = "static inline __attribute__((always_inline)) void"
    source = f"volatile int sink;\n{inline} f0(void) {{ sink = 1; }}\n"
    source += "".join(f"{inline} f{i + 1}(void) {{ f{i}(); }}\n" for i in range(1030))
    source += "void top(void) { f1030(); }"
    flags = ["-nostdlib", "-Wl,-e,top", "-fuse-ld=lld"]
    result = Symbolized(
        compile_source(tmp_path / "deep", source, *flags, compiler="clang"), ["top"]
    )
    assert result.names("top") == [*(f"f{i}" for i in range(8, 1031)), "top"]
    result.run.warning("limit of 1,024")


def uleb128(number):
    """Padded to three bytes."""
    return bytes([number & 127 | 128, number >> 7 & 127 | 128, number >> 14])


@pytest.mark.parametrize("overlap", [False, True])
def test_units_that_share_a_huge_table_do_not_each_parse_it(
    calls_program, addresses, tmp_path, overlap
):
    """Each unit's root is the table's last entry: billions of steps, if parsed for each."""
    count, stride = 60000, 7
    table = b"".join(uleb128(count - i) + b"\x11\0\0\0" for i in range(count))
    units = b"".join(struct.pack("<IHIBB", 8, 4, stride * i * overlap, 8, 1) for i in range(count))
    objcopy(
        *("--update-section", f".debug_abbrev={placed(tmp_path / 'table', table)}"),
        *("--update-section", f".debug_info={placed(tmp_path / 'units', units)}"),
        *("--remove-section", ".debug_aranges", calls_program, tmp_path / "shared"),
    )
    result = convert_with(calls_program, (tmp_path / "shared").read_bytes(), tmp_path, addresses)
    assert outermost(result) == {"leaf", "middle", "top"}
    assert ("unit is unreadable" in result.run.stderr) == overlap


@pytest.mark.parametrize("seed", range(4))
def test_random_corruption_never_stops_a_conversion(calls_program, addresses, tmp_path, seed):
    elf, chance, recording = Elf(calls_program), random.Random(seed), None
    debug = elf.sections[".debug_aranges"].offset
    for copy in range(50):
        data = bytearray(elf.data)
        for _ in range(8):
            at = chance.choice([chance.randrange(0x400), chance.randrange(debug, len(data))])
            data[at] = chance.choice([0, 0xFF, chance.randrange(256)])
        path = placed(tmp_path / str(copy), bytes(data))
        recording, _ = sample_each(elf, addresses, recording, path=path, identify=None)
    assert convert(recording).profile.total() == 50 * len(addresses)
