"""A stranger can add an architecture with nothing but an installation."""

import os
import random
import re
import shutil
import struct

import pytest
from arch.fixtures import CALLERS, FIXTURES, assert_true_callers, build_template, edited_root
from support import BUILD, convert, need_tool, run_converter, run_tool

NEW_MACHINE = 0x7E57
PLUGINS = {
    "aarch64": "arm",
    "arm": "arm",
    "i386": "x86",
    "loongarch64": "loongarch",
    "mips64el": "mips",
    "ppc64le": "ppc64",
    "riscv64": "riscv",
    "s390x": "s390",
    "x86_64": "x86",
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, so that no absolute path can be what works."""
    folder = tmp_path_factory.mktemp("kit")
    run_tool(need_tool("cmake"), "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")


def test_plugin_built_outside_the_tree_unwinds_an_unknown_machine(prefix, tmp_path):
    def relabel(data, _elf):
        struct.pack_into("<H", data, 18, NEW_MACHINE)

    root = edited_root("aarch64", tmp_path, relabel)
    recording = (FIXTURES / "aarch64" / "dwarf.data").read_bytes()
    recording = recording.replace(b"aarch64\0", b"novel64\0")
    prefix = shutil.copytree(prefix, tmp_path / "prefix")
    program = prefix / "bin" / "perf2pprof"
    before = convert(recording, "--symfs", root, program=program)
    assert "novel64" in before.warning("plugin")
    assert before.profile.total(under="frameless_caller") == 0

    source = shutil.copytree(prefix / "share" / "perf2pprof" / "template", tmp_path / "novel")
    text = (source / "plugin.c").read_text()
    text = text.replace('"aarch64"', '"novel64"').replace("= 183,", f"= {NEW_MACHINE},")
    (source / "plugin.c").write_text(text)
    run_tool("cmake", "-S", source, "-B", source / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run_tool("cmake", "--build", source / "build", "--target", "install")

    plugin = prefix / "lib" / "perf2pprof" / "example.so"
    run_converter("--check-plugin", plugin, root / "opt/demo/dwarf/program", program=program)
    after = convert(recording, "--symfs", root, program=program)
    assert_true_callers(after.profile, CALLERS.keys() - {"library_tiny@plt"})
    exports = run_tool("nm", "-D", "--defined-only", "--format=just-symbols", plugin).split()
    assert exports == ["p2p_plugin_v1"]


def test_pkg_config_gives_what_a_plugin_needs(prefix, tmp_path):
    env = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    flags = run_tool(need_tool("pkg-config"), "--cflags", "perf2pprof", env=env).split()
    folder = run_tool("pkg-config", "--variable=plugindir", "perf2pprof", env=env).strip()
    template = prefix / "share" / "perf2pprof" / "template" / "plugin.c"

    run_tool("gcc", *flags, "-std=c99", "-shared", "-fPIC", template, "-o", tmp_path / "mine.so")

    assert os.path.samefile(folder, prefix / "lib" / "perf2pprof")
    run_converter("--check-plugin", "mine.so", cwd=tmp_path)


@pytest.mark.parametrize("machine", PLUGINS)
def test_our_plugins_pass_their_own_check(machine):
    plugin = BUILD / "lib" / "perf2pprof" / f"{PLUGINS[machine]}.so"
    binary = FIXTURES / machine / "root/opt/demo/dwarf/program"

    text = run_converter("--check-plugin", plugin, binary).stdout.decode()

    assert re.search(r"such as library_(tiny|entry)@plt", text) and text.endswith("passed\n")


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        (".dwarf_sp = STACK_POINTER", ".dwarf_sp = 28", "dwarf_sp"),
        (".dwarf_ra = LINK_REGISTER", ".dwarf_ra = 28", "dwarf_ra"),
        (".dwarf_sp =", ".sp_from_cfa = -160, .dwarf_sp =", "sp_from_cfa"),
        (".insn_align = 4", ".insn_align = 16", "insn_align"),
        ("? 4 : 0", "? 0 : 0", "call_size"),
    ],
)
def test_check_finds_facts_that_a_binary_contradicts(old, new, complaint, tmp_path):
    plugin = build_template(tmp_path / "mine.so", {old: new})
    binary = FIXTURES / "aarch64/root/opt/demo/dwarf/program"

    run_converter("--check-plugin", plugin)
    run = run_converter("--check-plugin", plugin, binary, status=1)

    assert complaint in run.stdout.decode().partition("fault")[2]


def test_check_names_the_file_that_it_cannot_use(tmp_path):
    plugin = BUILD / "lib" / "perf2pprof" / "s390.so"
    other = FIXTURES / "arm/root/opt/demo/dwarf/program"
    (tmp_path / "text").write_text("text")

    for *arguments, culprit in [
        (tmp_path / "absent.so",),
        (tmp_path / "text",),
        (plugin, tmp_path / "absent"),
        (plugin, tmp_path / "text"),
        (plugin, other),
    ]:
        assert str(culprit) in run_converter("--check-plugin", *arguments, culprit, status=1).stderr


@pytest.mark.parametrize("machine", PLUGINS)
def test_our_plugins_answer_within_range_about_random_bytes(machine, tmp_path):
    def scramble(data, elf):
        for name in {".text", ".ARM.exidx", ".ARM.extab"} & elf.sections.keys():
            at, size = elf.sections[name].offset, elf.sections[name].size
            data[at : at + size] = random.Random(name).randbytes(size)

    plugin = BUILD / "lib" / "perf2pprof" / f"{PLUGINS[machine]}.so"
    folder = edited_root(machine, tmp_path, scramble) / "opt/demo"
    for binary in [folder / "dwarf/program", *folder.glob("exidx-*/program")]:
        text = run_converter("--check-plugin", plugin, binary, status=None).stdout.decode()

        for fault in re.findall("fault: (.*)", text):
            assert re.search("finds no call|is not the CFI's", fault)
        assert "bytes of code" in text
