"""A stranger can add an architecture with nothing but an installation."""

import os
import random
import re
import shutil
import struct

import pytest
from arch.fixtures import CALLERS, FIXTURES, assert_true_callers, build_template, edited_root
from support import BUILD, ROOT, compile_source, convert, need_tool, run_converter, run_tool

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


def test_registers_past_those_that_a_trace_tracks_are_unknown(tmp_path):
    source = """#include <perf2pprof/kit.h>
        static unsigned high, link_from;
        static struct p2p_trace_step step(struct p2p_trace *t, const struct p2p_code *c,
                                          uint64_t at)
        {
            p2p_trace_constant(t, high, 1);
            p2p_trace_forget(t, high);
            p2p_trace_load(t, high, high, 0);
            p2p_trace_store(t, high, 1, 0);
            p2p_trace_add_register(t, high, high, 1, high);
            p2p_trace_add(t, 2, link_from, 0);
            return p2p_trace_flow(P2P_TRACE_RETURN, 4, at ? high : 2);
        }
        static bool no_symbol(const struct p2p_image *i, uint64_t at, struct p2p_symbol *ret)
        { return false; }
        static bool has_rule(uint64_t address, unsigned from)
        {
            static const uint8_t bytes[8];
            const struct p2p_arch arch = {
                .size = sizeof(arch), .word_size = 8, .dwarf_sp = 1, .dwarf_ra = 2 };
            const struct p2p_trace_machine machine = { .arch = &arch, .step = step };
            const struct p2p_image image = { .function_at = no_symbol };
            const struct p2p_site site = {
                .image = &image, .address = address, .flags = P2P_SITE_INTERRUPTED };
            const struct p2p_code code = { .span = { .data = bytes, .size = 8 } };
            link_from = from;
            return p2p_trace_rule(&machine, &site, &code, &(struct p2p_rule){ 0 });
        }
        int main(void)
        {
            for (high = P2P_TRACE_REGISTERS; high; high = high < 99 ? high + 1 : high * 2)
                if (!has_rule(0, 2) || has_rule(0, high) || has_rule(4, 2))
                    return 1;
        }"""
    kit = [
        ROOT / f"arch/kit/{name}.c"
        for name in ("trace", "trace_path", "trace_rule", "rule", "code")
    ]
    flags = ["-O0", "-fsanitize=bounds", "-fsanitize-undefined-trap-on-error", f"-I{ROOT}/arch"]

    run_tool(compile_source(tmp_path / "high", source, *flags, *kit))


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
