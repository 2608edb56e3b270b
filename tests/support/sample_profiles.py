"""LLVM's text sample profiles, and runs whose every instruction is known."""

import re
import resource
import subprocess
from itertools import pairwise

from .converter import ROOT
from .perfdata import Branch
from .tools import TIMEOUT, compile_source, need_tool, run_tool

GUIDED = ROOT / "tests" / "programs" / "guided.cc"
FOR_PROFILING = ("-g0", "-gline-tables-only", "-fdebug-info-for-profiling")
OLDEST, NEWEST = 14, 22  # of LLVM in Debian


def build_guided(output, *flags, llvm=OLDEST, machine="x86_64"):
    """Without a C library, so it ends with a trap."""
    alone = (f"--target={machine}-linux-gnu", "-nostdlib", "-static", "-Wl,-e,alone")
    linker = f"--ld-path={need_tool('ld.lld')}"
    return compile_source(output, GUIDED, *alone, linker, *flags, compiler=f"clang-{llvm}")


def line_of(text, function):
    """How far the line with `text` is from the one that has `function`."""
    lines = GUIDED.read_text().splitlines()
    first = next(number for number, line in enumerate(lines) if function in line)
    return str(next(number for number, line in enumerate(lines[first:]) if text in line))


def read_sample_profile(text):
    """{path: number}, with paths such as these:

    (function, "total"), (function, "entries"), (function, "3.1"), (function, "3.1", callee),
    (function, "4", inlined, "total"), (function, "4", inlined, "1")
    """
    counts, scopes = {}, []

    def note(path, number):
        assert path not in counts, f"{path} is there twice"
        counts[path] = int(number)

    for line in (text.decode() if isinstance(text, bytes) else text).splitlines():
        depth = len(line) - len(line.lstrip(" "))
        del scopes[depth:]
        if not depth:
            name, total, entries = line.rsplit(":", 2)
            scopes.append((name,))
            note((name, "total"), total)
            note((name, "entries"), entries)
            continue
        place, first, *targets = line[depth:].split(" ")
        path = (*scopes[depth - 1], place.removesuffix(":"))
        if first.isdigit():
            note(path, first)
            for target in targets:
                note((*path, target.split(":")[0]), target.split(":")[1])
        else:
            scopes.append((*path, first.split(":")[0]))
            note((*scopes[-1], "total"), first.split(":")[1])
    return counts


def single_step(program, machine="x86_64"):
    """The address of each instruction that a static program runs, from qemu's log."""
    log = program.with_suffix(".log")
    subprocess.run(
        [need_tool(f"qemu-{machine}"), "-d", "exec,nochain", "-D", log, program],
        env={"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"},  # its old and its new name
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    )
    steps = [int(each, 16) for each in re.findall(r"\[\w+/(\w+)/", log.read_text())]
    assert len(steps) > 1000
    return steps


def taken_branches(program, steps):
    listing = run_tool(need_tool(f"llvm-objdump-{NEWEST}"), "-d", program)
    following = dict(pairwise(int(each, 16) for each in re.findall(r"(?m)^ *(\w+): ", listing)))
    return [Branch(here, there) for here, there in pairwise(steps) if following.get(here) != there]


def entry_counts(code):
    """{function: how often the compiler thinks it is entered}, from LLVM IR as text."""
    return {
        name: int(re.search(rf'{mark} = !{{!"function_entry_count", i64 (-?\d+)', code)[1])
        for name, mark in re.findall(r"^define .*@(\w+)\(.*!prof (!\d+)", code, re.MULTILINE)
    }
