"""Lines and inline frames in kernel modules, held against a twin that a linker has relocated."""

import lzma
import struct
from typing import NamedTuple

import pytest
from support import Elf, compile_source, convert, need_tool, need_x86_64, run_tool, source_lines
from support.symbols import by_build_id, objcopy, placed
from test_kernel import MODULE_PATH, MODULE_START, with_module

BUILD_ID = b"\xab" * 20
SOURCE = """
extern int imported;
volatile int sink;
static inline __attribute__((always_inline)) void touch(int x)
{
    sink = x * x;
}
static inline __attribute__((always_inline)) void point(int *at)
{
    sink = *at;
    sink = at[1];
}
__attribute__((section(".init.text"))) void setup(int x) { touch(x + 3); }
__attribute__((section(".text.unlikely"))) void complain(int x)
{
    sink++;
    touch(x + 1);
}
void work(int x)
{
    touch(x);
    point(&imported);
}
"""
# The order in which the kernel lays the code out.
TWIN_SCRIPT = """SECTIONS {
    .text 0x10000 : { *(.text) }
    .text.unlikely : { *(.text.unlikely) }
    .init.text : { *(.init.text) }
    .data : { *(.data .bss .sbss) imported = .; }
}"""


class Module(NamedTuple):
    path: object
    expected: dict  # {offset: [(function, file, line), ...]}


def build_module(folder, *flags, target=None):
    """For this machine, or by clang for another."""
    need_x86_64()
    flags = ["-fno-pie", "-fno-asynchronous-unwind-tables", *flags]
    compiler, linker = ("clang", "ld.lld") if target else ("gcc", "ld")
    flags += [f"--target={target}"] * bool(target)
    compile_source(folder / "demo.o", SOURCE, "-c", *flags, compiler=compiler)
    link = [need_tool(linker), "demo.o", "-o"]
    run_tool(*link, "demo.ko", "-r", f"--build-id=0x{BUILD_ID.hex()}", cwd=folder)
    run_tool(*link, "twin", "-T", placed(folder / "script", TWIN_SCRIPT.encode()), cwd=folder)

    functions = [Elf(folder / "twin").symbols[name] for name in ("work", "complain")]
    addresses = [at for start, size in functions for at in range(start, start + size, 2)]
    lines = source_lines(folder / "twin", addresses)
    expected = {at - 0x10000: [each[:3] for each in lines[at]] for at in addresses}
    chains = {tuple(frame[0] for frame in each) for each in expected.values()}
    assert {("touch", "work"), ("touch", "complain")} <= chains
    return Module(folder / "demo.ko", expected)


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return build_module(tmp_path_factory.mktemp("module"))


def frames_in(module, root, *flags, path=MODULE_PATH, build_id=BUILD_ID):
    """What becomes of the offsets that the module has answers for, and the Run."""
    addresses = [MODULE_START + offset for offset in module.expected]
    run = convert(with_module(*addresses, path=path, build_id=build_id), "--symfs", root, *flags)
    return {
        each.address - MODULE_START: [
            (line.function.name, line.function.filename, line.line) for line in each.lines
        ]
        for each in run.profile.locations
    }, run


def only_names(module):
    return {offset: [(frames[-1][0], "", 0)] for offset, frames in module.expected.items()}


BUILDS = {
    "dwarf-4": (None, "-gdwarf-4"),
    "zlib": (None, "-gz"),
    "split": (None, "-gsplit-dwarf"),
    "clang": ("x86_64-linux-gnu",),
    "32-bit": ("i686-linux-gnu",),
    "aarch64": ("aarch64-linux-gnu",),
    "big-endian": ("aarch64_be-linux-gnu",),
}


@pytest.mark.parametrize("kind", BUILDS)
def test_a_module_has_the_frames_of_its_linked_twin(tmp_path, kind):
    target, *flags = BUILDS[kind]
    module = build_module(tmp_path, *flags, target=target)
    placed(tmp_path / MODULE_PATH[1:], module.path)
    found, run = frames_in(module, tmp_path, "--debug-dir", tmp_path)
    assert found == module.expected
    assert "warning" not in run.stderr


@pytest.mark.parametrize("build_id", [BUILD_ID, None], ids=["verified", "unverified"])
@pytest.mark.parametrize("place", ["itself", "by-id", "by-path", "by-path.debug"])
def test_a_compressed_module_finds_its_debug_information(tmp_path, module, place, build_id):
    debug, stripped = tmp_path / "usr/lib/debug", tmp_path / "stripped"
    objcopy("--strip-debug", module.path, stripped)
    installed = module.path if place == "itself" else stripped
    placed(tmp_path / f"{MODULE_PATH[1:]}.xz", lzma.compress(installed.read_bytes()))
    if place != "itself":
        by_path = debug / (MODULE_PATH[1:] + place.removeprefix("by-path"))
        file = placed(by_build_id(debug, BUILD_ID, ".debug") if place == "by-id" else by_path)
        objcopy("--only-keep-debug", "--compress-debug-sections=zstd", module.path, file)
    found, _ = frames_in(module, tmp_path, path=MODULE_PATH + ".xz", build_id=build_id)
    assert found == module.expected


def test_a_debug_file_of_another_build_gives_no_lines(tmp_path, module):
    objcopy("--strip-debug", module.path, placed(tmp_path / MODULE_PATH[1:]))
    other = module.path.read_bytes().replace(BUILD_ID, b"\xcd" * 20)
    placed(tmp_path / "usr/lib/debug" / MODULE_PATH[1:], other)
    assert frames_in(module, tmp_path)[0] == only_names(module)


def test_an_unverified_module_gives_lines_only_if_kallsyms_agrees(tmp_path, module):
    placed(tmp_path / MODULE_PATH[1:], module.path)
    second = min(at for at, frames in module.expected.items() if frames[-1][0] == "complain")

    def with_list(name):
        text = f"{MODULE_START - (1 << 24):x} T _text\n{MODULE_START:x} t work\t[snd_demo]\n"
        text += f"{MODULE_START + second:x} t {name}\t[snd_demo]\n"
        listed = placed(tmp_path / "kallsyms", text.encode())
        return frames_in(module, tmp_path, "--kallsyms", listed, build_id=None)

    assert with_list("complain")[0] == module.expected
    found, run = with_list("rebuilt")
    assert {each for frames in found.values() for each in frames} == {
        ("work", "", 0),
        ("rebuilt", "", 0),
    }
    assert MODULE_PATH in run.warning("do not agree with kallsyms")


def test_a_module_that_libdw_cannot_relocate_is_unsupported_and_keeps_its_names(tmp_path, module):
    data = bytearray(module.path.read_bytes())
    struct.pack_into("<H", data, 18, 0x7777)  # e_machine
    placed(tmp_path / MODULE_PATH[1:], bytes(data))
    found, run = frames_in(module, tmp_path, "--strict")
    assert found == only_names(module)
    assert MODULE_PATH in run.warning("libdw cannot relocate")
