"""A damaged binary or debug file costs only its names, and says so."""

import random
import struct

import pytest
from support import Elf, compile_source, convert, need_x86_64
from support.perfdata import Recording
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


def filled(binary, section, filler, start=0.0):
    """With the section overwritten from the fraction `start` of its size to its end."""
    size = Elf(binary).sections[section].size
    offset = int(size * start)
    noise = bytes(random.Random(1).choices(range(1, 256), k=size - offset))
    patch = noise if filler is None else bytes([filler]) * (size - offset)
    return overwritten(binary, section, offset, patch)


@pytest.mark.parametrize(("filler", "start"), [(0, 0), (0xFF, 0), (None, 0), (0, 0.5)])
@pytest.mark.parametrize(
    "section",
    [".eh_frame", ".symtab", ".strtab", ".shstrtab", ".debug_info", ".debug_line", ".debug_str"],
)
def test_overwritten_section_is_reported_and_another_names_the_functions(
    calls_program, addresses, tmp_path, section, filler, start
):
    data = filled(calls_program, section, filler, start)
    result = convert_with(calls_program, data, tmp_path, addresses)
    assert outermost(result) == {"leaf", "middle", "top"}
    assert all(each.name for each in result.run.profile.functions)
    assert str(tmp_path / "damaged") in result.run.warning("is damaged")


@pytest.mark.parametrize("section", [".debug_rnglists", ".debug_line_str"])
def test_zeros_do_not_pass_for_empty_lists_or_paths(calls_program, addresses, tmp_path, section):
    result = convert_with(calls_program, filled(calls_program, section, 0), tmp_path, addresses)
    result.run.warning("overwritten with zeros")


@pytest.mark.parametrize("filler", [0, 0xFF, None])
def test_overwritten_debug_frame_is_blamed_on_the_debug_file(build_calls, tmp_path, filler):
    program = build_calls("-pie", "-fno-asynchronous-unwind-tables")
    debug = placed(by_build_id(tmp_path, Elf(program).build_id, ".debug"))
    objcopy("--only-keep-debug", program, debug)
    debug.write_bytes(filled(debug, ".debug_frame", filler))
    objcopy("--strip-debug", program, tmp_path / "stripped")
    run = Symbolized(tmp_path / "stripped", ["leaf"], "--debug-dir", tmp_path).run
    assert str(debug) in run.warning("unwind table is unreadable")


def test_half_zeroed_table_of_ranges_costs_nothing(calls_program, addresses, tmp_path):
    data = overwritten(calls_program, ".debug_aranges", 16, bytes(16))
    result = convert_with(calls_program, data, tmp_path, addresses)
    assert result.all_frames() == Symbolized(calls_program, addresses).all_frames()


def test_kernel_symbol_without_a_name_gives_no_function():
    recording = Recording()
    recording.ksymbol(0xFFFFFFFFC0900000, 16, "")
    recording.sample(kernel=[0xFFFFFFFFC0900000])
    assert convert(recording).profile.leaves() == {"?": 1}


@pytest.mark.parametrize(
    ("method", "offset", "patch", "fault"),
    [
        ("zlib", 40, b"\xff" * 16, "corrupt"),
        ("zstd", 24, b"\xff" * 16, "corrupt"),
        ("zlib", 0, struct.pack("<I", 77), "unknown format"),
        ("zlib", 8, struct.pack("<Q", 3 << 30), "corrupt"),
        ("zstd", 8, struct.pack("<Q", 3 << 30), "limit of 1,032 times"),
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


def assembled(folder, source):
    need_x86_64()
    flags = "-g0", "-nostdlib", "-static", "-Wl,-e,0"
    return compile_source(folder / "crafted", source, *flags, suffix=".s")


@pytest.mark.parametrize("size", [(1 << 20) - 64, 1 << 20])
def test_unwind_entry_has_a_limit(tmp_path, size):
    padding = f".cfi_escape {','.join('0' * 64)}"
    rules = f".cfi_startproc\n.rept {size // 64}\n{padding}\n.endr\nret\n.cfi_endproc"
    source = f".cfi_sections .debug_frame\n.type f, @function\nf: {rules}\n"
    run = Symbolized(assembled(tmp_path, source), ["f"]).run
    assert ("too long" in run.stderr) == (size == 1 << 20)


@pytest.mark.parametrize("size", [1 << 9, 1 << 10])
def test_common_unwind_entry_has_a_limit(tmp_path, size):
    source = f""".type f, @function; f: ret; .section .debug_frame
        .long {size + 12}, -1; .byte 1, 0, 1, 0x78, 16, 0x0c, 7, 8; .fill {size}
        .long 20, 0; .quad f, 1
    """
    run = Symbolized(assembled(tmp_path, source), ["f"]).run
    assert ("too long" in run.stderr) == (size == 1 << 10)


def test_long_symbol_is_cut(tmp_path):
    name = "n" * 70000
    program = assembled(tmp_path, f".type {name}, @function\n{name}: ret\n")
    assert Symbolized(program, [name]).names(name) == [name[:65536]]


# A unit for each byte of `code`. All share one line table, which is long and has no rows.
SHARED_LINES = """
.type code, @function
code: .fill {units}, 1, 0x90
.size code, . - code
.section .debug_abbrev
.byte 1, 0x11, 0, 0x11, 0x01, 0x12, 0x0b, 0x10, 0x17, 0, 0, 0
.section .debug_info
.set at, 0
.rept {units}
.long 21; .short 4; .long 0; .byte 8
.byte 1; .quad code + at; .byte 1; .long 0
.set at, at + 1
.endr
.section .debug_line
.long 2f - 1f
1: .short 4; .long 17; .byte 1, 1, 1, 0, 1, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0
.fill 1 << 20, 1, 6
2:
"""


@pytest.mark.parametrize("units", [16, 64])
def test_units_that_share_a_long_line_table_have_a_limit(tmp_path, units):
    program = assembled(tmp_path, SHARED_LINES.format(units=units))
    start = Elf(program).address("code")
    result = Symbolized(program, range(start, start + units), "--jobs", "1")
    assert outermost(result) == {"code"}
    assert ("limit on steps" in result.run.stderr) == (units == 64)
    assert "unreadable" not in result.run.stderr


def test_segments_have_a_limit(calls_program, addresses, tmp_path):
    data = bytearray(calls_program.read_bytes())
    (table,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    data += bytes(-len(data) % 8)
    struct.pack_into("<Q", data, 32, len(data))
    struct.pack_into("<H", data, 56, 1025)
    data += data[table : table + 56 * count].ljust(56 * 1025, b"\0")
    result = convert_with(calls_program, bytes(data), tmp_path, addresses)
    assert outermost(result) == {"leaf", "middle", "top"}
    result.run.warning("limit of 1,024")


def test_sections_have_a_limit(calls_program, addresses, tmp_path):
    data = bytearray(calls_program.read_bytes())
    (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    assert table + 64 * count == len(data)
    struct.pack_into("<H", data, 60, 0)  # the number is the first section's size instead
    struct.pack_into("<Q", data, table + 32, 65537)
    result = convert_with(calls_program, bytes(data + bytes(64 * 65537)), tmp_path, addresses)
    assert outermost(result) == {"leaf", "middle", "top"}
    assert "limit of 65,536" in result.run.warning("not supported")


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
