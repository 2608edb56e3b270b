"""Someone with only an installation can follow docs/porting.md to its end."""

import os
import re
import shutil

import pytest
from support import BUILD, ROOT, need_tool, run_tool


class Porter:
    """Has followed the guide, in an empty folder, with an installation that was moved."""

    def __init__(self, folder):
        for tool in ("cmake", "mips64el-linux-gnuabi64-gcc", "qemu-mips64el"):
            need_tool(tool)
        run_tool("cmake", "--install", BUILD, "--prefix", folder / "first")
        self.prefix = (folder / "first").rename(folder / "prefix")
        self.folder = folder
        self.guide = (self.prefix / "share/doc/perf2pprof/docs/porting.md").read_text()

        # A kit that was built for coverage or sanitizers needs their libraries.
        commands = (BUILD / "compile_commands.json").read_text()
        flags = " ".join(set(re.findall(r"--coverage|-fsanitize=\S+", commands)))
        (self.prefix / "bin/cc").write_text(f'#!/bin/sh\nexec {shutil.which("cc")} {flags} "$@"\n')
        (self.prefix / "bin/cc").chmod(0o755)

        path = f"{self.prefix}/bin:{os.environ['PATH']}"
        self.env = {"PATH": path, "PREFIX": str(self.prefix), "HOME": str(folder)}
        self.output = self.run("".join(re.findall(r"(?s)```sh\n(.*?)```", self.guide)))

    def run(self, script):
        return run_tool("bash", "-eo", "pipefail", "-c", script, env=self.env, cwd=self.folder)

    def exact_percent_without(self, members):
        source = (self.folder / "mine/plugin.c").read_text()
        source, count = re.subn(rf"(?m)^\t\.({'|'.join(members)}) = .*", "", source)
        assert count == len(members)
        (self.folder / "stage.c").write_text(source)
        text = self.run(
            """mkdir -p stage
            export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
            cc -shared -fPIC stage.c $(pkg-config --cflags --libs perf2pprof) -o stage/stage.so
            perf2pprof-step --plugin-dir stage --again steps || [ $? = 3 ]"""
        )
        return float(re.search(r"([\d.]+)% exact", text)[1])


@pytest.fixture(scope="module")
def porter(tmp_path_factory):
    return Porter(tmp_path_factory.mktemp("porter"))


def test_the_guide_ends_with_a_plugin_that_passes_both_checks(porter):
    assert re.findall("(?m)^(passed|fault)", porter.output) == ["passed"] * 2
    assert re.search(r"\d{4} samples: .* 0 wrong \((99|100)\.\d% exact", porter.output)
    assert "\nplugin: mine/build/example.so\n" in porter.output


def test_the_guide_leaves_our_own_plugins_in_use(porter):
    assert "replaced" not in porter.run("perf2pprof --list-plugins")


def test_a_plugin_for_another_abi_is_not_taken_for_the_one_that_was_stepped(porter):
    text = porter.run(
        """mips64el-linux-gnuabi64-gcc -mabi=n32 -mno-abicalls -fno-pic -nostdlib -static -o n32 \\
            -xassembler - <<<'.globl __start; __start: li $4, 0; li $2, 6058; syscall'
        mkdir -p o32
        sed 's/.word_size = 8/.word_size = 4, .elf_flags_mask = 0x20/' mine/plugin.c >o32.c
        cc -shared -fPIC -I$PREFIX/include o32.c -L$PREFIX/lib -lperf2pprof-kit -o o32/o32.so
        perf2pprof-step --plugin-dir o32 mipsn32el n32 2>&1 || [ $? = 1 ]"""
    )

    assert "no plugin in o32 is for this program (32-bit" in text and "refused" not in text


def test_each_step_gains_what_the_guide_says(porter):
    members = ["call_size", "usual_call_size", "fallback_rule", "override_rule"]
    claims = [int(each) for each in re.findall(r"(?m)\| (\d+)% \|$", porter.guide)]

    measured = [porter.exact_percent_without(members[first:]) for first in (0, 2, 3)]

    assert measured == pytest.approx(claims[:3], abs=2) and claims[3:] == [99]


def test_one_line_describes_the_calls_as_the_guide_says(porter):
    (line,) = re.findall(r"`(8 call.*)`", porter.guide)
    table = porter.prefix / "lib/perf2pprof/mnemonics.txt"
    table.write_text(re.sub("(?m)^8 .*", "", table.read_text()))
    (porter.folder / "calls").write_text(line)
    check = "perf2pprof --check-plugin example.so program --disassembly - --mnemonics calls"

    assert porter.run(f"objdump -d program | {check}").endswith("passed\n")


@pytest.mark.parametrize("plugin", ["example.so", "mine/build/example.so"])
def test_the_kit_stays_hidden_in_a_plugin(porter, plugin):
    def names(*flags):
        listed = run_tool("nm", "--format=just-symbols", *flags, porter.folder / plugin)
        return [name for name in listed.split() if name.startswith("p2p_")]

    assert names("-D") == ["p2p_plugin_v1"] and "p2p_trace_rule" in names()


def test_our_own_plugins_need_only_what_is_installed(porter):
    for folder in (ROOT / "plugins").glob("*/"):
        if not folder.is_dir():
            continue
        alone = shutil.copytree(folder, porter.folder / "ours" / folder.name / "source")
        used = run_tool("cc", "-MM", f"-I{porter.prefix}/include", *alone.glob("*.c")).split()

        headers = [word for word in used if word.endswith(".h")]
        assert f"{porter.prefix}/include/perf2pprof/kit.h" in headers
        assert all(word.startswith((f"{alone}/", f"{porter.prefix}/")) for word in headers)


def test_the_headers_can_be_included_from_cxx(porter):
    include = porter.prefix / "include"
    command = [need_tool("g++"), "-Wall", "-Werror", "-fsyntax-only", f"-I{include}", "-xc++", "-"]

    assert run_tool(*command, input="#include <perf2pprof/kit.h>\n") == ""
