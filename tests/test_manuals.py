"""The man page, docs/command.md and the shells' completions agree with --help."""

import re
import subprocess

import pytest
from support import ROOT, need_tool, run_converter, run_tool


@pytest.fixture(scope="module")
def flags():
    """{long flag: (short flag, name of its value)}, from the table that --help prints."""
    text = run_converter("--help").stdout.decode()
    rows = re.findall(r"^  (?:(-\w), |    )(--[\w-]+) (\S*)", text, re.MULTILINE)
    assert len(rows) == (ROOT / "converter/cli/flags.c").read_text().count("\tFLAG(")
    return {long: (short, value) for short, long, value in rows}


def test_the_manuals_describe_every_flag_and_no_other(flags):
    spellings = {f"{short} {long}".strip() for long, (short, _) in flags.items()}
    page = (ROOT / "packaging/perf2pprof.1").read_text().replace("\\-", "-")
    manual = (ROOT / "docs/command.md").read_text()
    for rows in (
        re.findall(r"^(?:\\fB(-\w)\\fR, )?\\fB(--[\w-]+)", page, re.MULTILINE),
        re.findall(r"^\| (?:`(-\w)`, )?`(--[\w-]+)", manual, re.MULTILINE),
    ):
        assert {" ".join(row).strip() for row in rows} >= spellings
        assert {long for _, long in rows} == set(flags)


def test_the_man_page_renders_without_warnings():
    command = [need_tool("groff"), "-man", "-ww", "-z", ROOT / "packaging/perf2pprof.1"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


def bash_completions(*words):
    script = 'source "$0"; COMP_WORDS=(perf2pprof "$@"); COMP_CWORD=$#; _perf2pprof'
    script += '; echo "${COMPREPLY[@]}"'
    return run_tool("bash", "-c", script, ROOT / "packaging/completion.bash", *words).split()


def test_bash_completes_every_flag_and_its_values(flags):
    assert sorted(bash_completions("--")) == sorted(flags)
    assert bash_completions("--format", "f") == ["folded"]
    assert bash_completions("--format", "=", "p") == ["pprof"]
    assert bash_completions("--labels", "pid,th") == ["pid,thread"]


def test_zsh_knows_every_flag_and_whether_it_takes_a_value(flags):
    script = '_arguments() { print -rl -- "$@" }; source "$0"'
    specs = run_tool(need_tool("zsh"), "-fc", script, ROOT / "packaging/completion.zsh")
    found = re.findall(r"^(?:\(.*?\)|\*)?(-[\w-]+)([=+]?)\[", specs, re.MULTILINE)
    expected = {
        name: bool(value) for long, (short, value) in flags.items() for name in (long, short)
    }
    del expected[""]
    assert {name: bool(mark) for name, mark in found} == expected
