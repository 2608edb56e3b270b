"""DWARF as less common compilers, linkers and flags write it is read, and never called damaged."""

import re
import struct

import pytest
from support import Elf, compile_source, need_tool, need_x86_64, run_tool, source_lines
from support.oracles import standalone_pprof
from support.symbols import Symbolized, code_addresses, objcopy, placed

NESTED = """
volatile int sink;
static inline __attribute__((always_inline)) int helper(int x) { return sink * x; }
int work(int x) { if (sink) return helper(x) + 1; return helper(sink); }
"""


def library(path, source, command, suffix=".c"):
    need_x86_64()
    compiler, *flags = command.split()
    flags += ["-shared", "-fPIC", "-nostdlib", "-w"]
    return compile_source(path, source, *flags, compiler=compiler, suffix=suffix)


def quiet_frames(binary):
    result = Symbolized(binary, code_addresses(binary))
    assert not result.run.warnings
    return result.all_frames()


def expected_frames(binary):
    frames = source_lines(binary, code_addresses(binary))
    assert max(map(len, frames.values())) > 1, "the oracle saw no inline frames"
    return frames


def section_bytes(binary, name):
    elf = Elf(binary)
    section = elf.sections[name]
    return elf.data[section.offset : section.offset + section.size]


def replace_section(binary, name, data):
    objcopy("--update-section", f"{name}={placed(binary.with_name('section'), data)}", binary)


def set_version(binary, version):
    for name in ".debug_info", ".debug_line":
        data = section_bytes(binary, name)
        replace_section(binary, name, data[:4] + struct.pack("<H", version) + data[6:])


def test_the_draft_of_version_6_is_read(tmp_path):
    binary = library(tmp_path / "lib.so", NESTED, "clang -gdwarf-5")
    expected = expected_frames(binary)
    set_version(binary, 6)
    assert quiet_frames(binary) == expected


def assert_unsupported(binary, cause):
    result = Symbolized(binary, ["work"])
    assert result.names("work") == ["work"]
    assert cause in result.run.warning("not supported")
    assert "damaged" not in result.run.stderr


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_later_version_is_unsupported(tmp_path, compiler):
    binary = library(tmp_path / "lib.so", NESTED, f"{compiler} -gdwarf-5")
    set_version(binary, 7)
    assert_unsupported(binary, "newer than version 5")


# `work`, in a unit with the given attribute and line program.
HANDMADE = """
.type work, @function
work: nop; nop; ret
.size work, . - work
.section .debug_abbrev
.byte 1, 0x11, 0, 0x11, 0x01, 0x12, 0x0b, 0x10, 0x17; .uleb128 0x3000, {form}; .byte 0, 0, 0
.section .debug_info
.long 22; .short 4; .long 0; .byte 8
.byte 1; .quad work; .byte 3; .long 0; .byte 0
{more_units}
.section .debug_line
.long 3f - 1f
1: .short 4; .long 2f - 4f
4: .byte 1, 1, 1, 0, 1, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0; .asciz "w.zig"; .byte 0, 0, 0, 0
2: {padding}
.byte 0, 9, 2; .quad work; .byte 3, 6, 1, 2, 3, 0, 1, 1
3:
"""


def handmade(folder, form=0x0B, padding="", more_units=""):
    source = HANDMADE.format(form=form, padding=padding, more_units=more_units)
    return library(folder / "lib.so", source, "gcc -g0", ".s")


def test_a_line_program_may_be_padded_as_zig_does(tmp_path):
    binary = handmade(tmp_path, padding=".byte 0, 1, 0; .byte 0, 16; .fill 16")
    assert set(map(tuple, quiet_frames(binary).values())) == {(("work", "w.zig", 7, 0),)}


def test_a_unit_may_be_a_filler_as_gold_writes_them(tmp_path):
    binary = handmade(tmp_path, more_units=".long 107; .short 4; .long 0; .byte 4; .fill 100")
    assert set(map(tuple, quiet_frames(binary).values())) == {(("work", "w.zig", 7, 0),)}


def test_the_room_that_an_incremental_link_leaves_is_no_damage(tmp_path):
    need_tool("ld.gold")
    flags = "-fno-pie -no-pie -nostdlib -fno-use-linker-plugin -fuse-ld=gold"
    flags += " -Wl,--incremental-full,--incremental-patch=100,-z,norelro,-e,work"
    binary = compile_source(tmp_path / "app", NESTED, *flags.split())
    assert section_bytes(binary, ".debug_str").endswith(bytes(64))
    assert quiet_frames(binary) == expected_frames(binary)


def test_a_vendors_form_is_unsupported(tmp_path):
    assert_unsupported(handmade(tmp_path, form=0x1F7F), "form of attribute")


def test_an_address_may_be_an_index_and_an_offset(tmp_path):
    binary = library(
        tmp_path / "lib.so", NESTED, "clang -gdwarf-5 -mllvm -minimize-addr-in-v5=Form"
    )
    assert "addrx_offset" in run_tool(need_tool("llvm-dwarfdump"), "--debug-abbrev", binary)
    assert quiet_frames(binary) == expected_frames(binary)


def test_stripped_lines_are_no_damage(tmp_path):
    binary = library(tmp_path / "lib.so", NESTED, "gcc")
    objcopy("--remove-section", ".debug_line", binary)
    names = {each.function for chain in quiet_frames(binary).values() for each in chain}
    assert names == {"work", "helper"}


def test_an_empty_name_is_no_damage_but_one_outside_the_table_is(tmp_path):
    binary = library(tmp_path / "lib.so", NESTED, "clang -gdwarf-5")
    strings, table = (section_bytes(binary, name) for name in (".debug_str", ".debug_str_offsets"))
    own = struct.pack("<I", strings.index(b"work\0"))
    empty = struct.pack("<I", strings.index(b"\0"))
    replace_section(binary, ".debug_str_offsets", table[:8] + table[8:].replace(own, empty))
    assert {chain[-1].function for chain in quiet_frames(binary).values()} == {"work"}

    replace_section(binary, ".debug_str_offsets", table[:8] + table[8:].replace(own, b"\x7f" * 4))
    Symbolized(binary, ["work"]).run.warning("outside their table")


def test_a_split_unit_may_have_wider_string_offsets_than_its_own(tmp_path):
    """As llvm-dwp writes them for a package with over 4 GiB of strings."""
    binary = library(tmp_path / "lib.so", NESTED, "gcc -gdwarf-5 -gsplit-dwarf")
    expected = expected_frames(library(tmp_path / "whole" / "lib.so", tmp_path / "lib.c", "gcc"))
    (dwo,) = tmp_path.glob("*.dwo")
    table = section_bytes(dwo, ".debug_str_offsets.dwo")
    offsets = b"".join(table[at : at + 4] + bytes(4) for at in range(8, len(table), 4))
    header = struct.pack("<IQHH", 0xFFFFFFFF, len(offsets) + 4, 5, 0)
    replace_section(dwo, ".debug_str_offsets.dwo", header + offsets)
    assert quiet_frames(binary) == expected


CLASSES = """
extern volatile int sink;
namespace geo {
struct Grid {
    struct Cell {
        int value;
        __attribute__((always_inline)) int peek() { return value * sink; }
    };
    Cell cell;
};
}
int work(geo::Grid *grid) { return grid->cell.peek() + 1; }
"""


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("layout", ["whole", "dwo", "dwp"])
def test_a_class_is_named_by_its_type_unit(tmp_path, version, layout):
    """clang's stub of a class has no name, and here the function has no mangled one."""
    need_x86_64()
    clang = [need_tool("clang++"), "-O2", "-fPIC", f"-gdwarf-{version}", "-fdebug-types-section"]
    code = run_tool(*clang, "-S", "-emit-llvm", "-xc++", "-", "-o-", input=CLASSES)
    placed(tmp_path / "lib.ll", re.sub(r'linkageName: "\w+", ', "", code).encode())
    split = [] if layout == "whole" else ["-gsplit-dwarf"]
    run_tool(*clang, *split, "-c", "lib.ll", cwd=tmp_path)
    binary = library(tmp_path / "lib.so", tmp_path / "lib.o", "gcc")
    if layout == "dwp":
        run_tool(need_tool("llvm-dwp"), "lib.dwo", "-o", f"{binary}.dwp", cwd=tmp_path)
        (tmp_path / "lib.dwo").unlink()
    names = {each.function for chain in quiet_frames(binary).values() for each in chain}
    assert names == {"work", "geo::Grid::Cell::peek"}


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5"])
def test_gccs_split_type_units_have_sections_of_their_own(tmp_path, flags):
    source = """
        extern volatile int sink;
        namespace geo {
        typedef struct { int n; template <class F> int run(F f) { return f(n) - sink; } } Plain;
        }
        int work(geo::Plain *plain) { return plain->run([](int x) { return x * sink; }); }
    """
    command = f"g++ {flags} -gsplit-dwarf -fdebug-types-section"
    binary = library(tmp_path / "lib.so", source, command, ".cc")
    names = {each.function for chain in quiet_frames(binary).values() for each in chain}
    assert "geo::{unnamed type}::run<work(geo::Plain*)::<lambda(int)> >" in names


def test_zigs_qualified_names_reach_pprofs_output(tmp_path):
    """Zig's LLVM back end writes what clang does for these."""
    names = ["a.Box(u32).leaf", "a.Box(u64).leaf", "a.Box([]const u8).leaf"]
    objects = []
    for number, name in enumerate(names):
        source = f'int leaf(void) __asm__("{name}"); int leaf(void) {{ return {number}; }}'
        objects.append(compile_source(tmp_path / f"{number}.o", source, "-c", compiler="clang"))
    binary = compile_source(tmp_path / "lib.so", *objects, "-shared", "-nostdlib")
    result = Symbolized(binary, names)
    assert [result.names(name) for name in names] == [[name] for name in names]
    top = standalone_pprof("-top", placed(tmp_path / "profile.pb.gz", result.run.output))
    assert all(f" {name}\n" in top for name in names)
