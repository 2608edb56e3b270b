"""Names from symbol tables, for binaries without DWARF."""

import lzma
import struct

import pytest
from support import Elf, compile_source, disassemble, need_x86_64
from support.symbols import Symbolized, objcopy, placed

LIBRARY = """
volatile int sink;
int imported(int), taken(int);
int _ZN3geo4areaEi(int);
static __attribute__((noipa)) int private(int x) { return sink * x; }
static int (*choose(void))(int) { return private; }
static int indirect(int) __attribute__((ifunc("choose")));
void *address(void) { return taken; }
int public(int x) { return private(x) + imported(x) + taken(x) + _ZN3geo4areaEi(x) + indirect(x); }
"""


def build_library(folder, *flags):
    need_x86_64()
    return compile_source(
        folder / "lib.so", LIBRARY, "-g0", "-shared", "-fPIC", "-nostdlib", *flags
    )


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("library"))


def names_in(original, changed, *symbols):
    """The name that `changed` gives to the address that each symbol has in `original`."""
    addresses = [Elf(original).address(each) for each in symbols]
    result = Symbolized(original, addresses, "--merge-unnamed", load={"path": changed})
    return [result.names(each) for each in addresses]


def test_symtab_names_static_functions(library):
    assert names_in(library, library, "public", "private") == [["public"], ["private"]]


def test_a_stripped_function_does_not_borrow_its_neighbours_name(library, tmp_path):
    objcopy("--strip-all", library, tmp_path / "stripped")
    assert names_in(library, tmp_path / "stripped", "public", "private") == [["public"], []]


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_dynamic_symbols_are_found_without_section_headers(tmp_path, style):
    library = build_library(tmp_path, f"-Wl,--hash-style={style}")
    data = bytearray(library.read_bytes())
    struct.pack_into("<Q", data, 0x28, 0)  # e_shoff
    struct.pack_into("<HH", data, 0x3C, 0, 0)  # e_shnum and e_shstrndx
    bare = placed(tmp_path / "bare", bytes(data))
    assert names_in(library, bare, "public", "address", "private") == [["public"], ["address"], []]


def with_minidebuginfo(library, folder, spoil=lambda packed: packed):
    inner, packed, result = folder / "inner", folder / "inner.xz", folder / "mini"
    objcopy("--only-keep-debug", library, inner)
    objcopy("--strip-all", "--keep-symbol=private", inner)
    packed.write_bytes(spoil(lzma.compress(inner.read_bytes())))
    objcopy("--strip-all", f"--add-section=.gnu_debugdata={packed}", library, result)
    return result


def test_minidebuginfo_adds_to_the_dynamic_symbols(library, tmp_path):
    binary = with_minidebuginfo(library, tmp_path)
    assert names_in(library, binary, "public", "private") == [["public"], ["private"]]


def test_damaged_minidebuginfo_costs_only_its_names(library, tmp_path):
    binary = with_minidebuginfo(library, tmp_path, lambda packed: packed[:-40])
    result = Symbolized(library, ["public", "private"], "--merge-unnamed", load={"path": binary})
    assert (result.names("public"), result.names("private")) == (["public"], [])
    assert str(binary) in result.run.warning("MiniDebugInfo is corrupt")


@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-fcf-protection -Wl,-z,ibtplt", "-m32"])
def test_stubs_are_named_after_their_targets(tmp_path, flags):
    library = build_library(tmp_path, *flags.split())
    calls = [each.text for each in disassemble(library, "public") if "@plt>" in each.text]
    stubs = [int(text.split()[1], 16) for text in calls]
    result = Symbolized(library, stubs)
    names = sorted(name for each in stubs for name in result.names(each))
    assert names == ["geo::area@plt", "imported@plt", "indirect@plt", "taken@plt"]


FUNCTION_MACRO = r"""
.macro .fn name, size
.type "\name", @function
.size "\name", \size
"\name":
.endm
"""


def assemble(folder, functions):
    """`functions` is assembly, in which `.fn NAME, SIZE` starts a function."""
    need_x86_64()
    flags = ["-g0", "-shared", "-nostdlib"]
    return compile_source(
        folder / "hand.so", FUNCTION_MACRO + functions + "\n", *flags, suffix=".s"
    )


def test_overlapping_symbols_and_labels(tmp_path):
    binary = assemble(
        tmp_path,
        """
        .globl __work, work, labour
        .weak labour
        .fn __work, 8; .fn work, 8; .fn labour, 8; .fn w, 8
        nop; nop
        loop: nop; nop
        .fn nested, 2
        nop; nop; nop; nop
        nop
        sizeless: nop; nop
        .fn last, 1
        nop; nop
        """,
    )
    start = Elf(binary).address("work")
    result = Symbolized(binary, range(start, start + 13))
    expected = (
        4 * ["work"] + 2 * ["nested"] + 2 * ["work"] + ["", "sizeless", "sizeless", "last", ""]
    )
    assert ["".join(result.names(each)) for each in result.lines] == expected


def test_clones_and_cold_parts_take_their_functions_name(tmp_path):
    expected = {
        "plain": ("plain", "plain"),
        "plain.cold": ("plain", "plain"),
        "plain.cold.2": ("plain", "plain"),
        "plain.constprop.0.isra.1": ("plain", "plain.constprop.0.isra.1"),
        "_ZN3geo4Grid4stepEi": ("geo::Grid::step", "_ZN3geo4Grid4stepEi"),
        "_ZN3geo4Grid4stepEi.part.0.cold": ("geo::Grid::step", "_ZN3geo4Grid4stepEi.part.0"),
        "_ZN3hot4main17h0123456789abcdefE": ("hot::main", "_ZN3hot4main17h0123456789abcdefE"),
        "_Znonsense": ("_Znonsense", "_Znonsense"),
        "made::up<by>(hand)": ("made::up<by>(hand)", ""),  # or pprof would cut it to made::up
    }
    binary = assemble(tmp_path, "\n".join(f'.fn "{name}", 1\nret' for name in expected))
    functions = {
        name: line.function for name, (line,) in Symbolized(binary, expected).lines.items()
    }
    assert {name: (each.name, each.system_name) for name, each in functions.items()} == expected
