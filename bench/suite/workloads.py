"""What each recording runs. Each recipe prepares a folder, and says what to record there."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import ceph
from .tools import BenchError, Command, output_of

SOURCES = Path(__file__).resolve().parents[1] / "workloads"
DWARF = ["--call-graph", "dwarf"]

_FUNCTION = """
unsigned f{unit}_{index}(const unsigned *v, int n, char *out)
{{
	unsigned sum = {unit};
	for (int k = 0; k < n; k++)
		sum = v[k] & {index} ? sum * {factor} + v[k] : sum ^ (v[k] >> {index});
	snprintf(out, 16, "%u", sum);
	return sum;
}}
"""
_MAKEFILE = """\
CC = gcc
CFLAGS = -O2
all.so: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -shared -o $@ $^
"""


class Workload(NamedTuple):
    period: int  # nanoseconds of CPU time between samples
    perf_flags: list[str]
    command: Command


def _compile(folder: Path, name: str, source: str, *flags: str) -> Path:
    """A program that is there already is kept, so that earlier recordings still match it."""
    program = folder / "bin" / name
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        compiler = ["g++", "-std=c++17", "-pthread"] if source.endswith(".cc") else ["gcc"]
        output_of([*compiler, "-O2", "-g", *flags, "-o", program, SOURCES / source])
    return program


def _small(folder: Path) -> Workload:
    return Workload(250_000, DWARF, [_compile(folder, "small", "small.c"), "1"])


def _cxx(seconds: int, flags: list[str], folder: Path) -> Workload:
    return Workload(200_000, DWARF + flags, [_compile(folder, "cxx", "cxx.cc"), str(seconds)])


def _cxx_with_frame_pointers(folder: Path) -> Workload:
    program = _compile(folder, "cxx-fp", "cxx.cc", "-fno-omit-frame-pointer")
    return Workload(25_000, ["-g"], [program, "28"])


def _python(_folder: Path) -> Workload:
    if not Path("/usr/bin/python3-dbg").exists():
        raise BenchError("install python3-dbg: it holds python3's debug information")
    python = ["env", "PYTHONHASHSEED=0", "/usr/bin/python3", "-B", "-S"]
    return Workload(200_000, ["--call-graph", "dwarf,16384"], [*python, SOURCES / "mixed.py", "10"])


def _build(folder: Path) -> Workload:
    tree = folder / "build-tree"
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    for unit in range(160):
        functions = (
            _FUNCTION.format(unit=unit, index=index, factor=2 * (unit + index) + 1)
            for index in range(1, 3 + unit % 4)
        )
        (tree / f"u{unit}.c").write_text("#include <stdio.h>\n" + "".join(functions))
    (tree / "Makefile").write_text(_MAKEFILE)
    return Workload(200_000, DWARF, ["make", "-s", "-j2", "-C", tree])


def _clang(_folder: Path) -> Workload:
    compiler: Command = ["clang++", "-O2", "-std=c++17", "-c", SOURCES / "cxx.cc"]
    return Workload(200_000, DWARF, [*compiler, "-o", "/dev/null"])


def _processes(count: int, folder: Path) -> Workload:
    loop = f'for _ in $(seq {count}); do "$0" 0.001; done'
    return Workload(400_000, DWARF, ["sh", "-c", loop, _compile(folder, "small", "small.c")])


def _runtime_code(kind: str, count: int, folder: Path) -> Workload:
    program = _compile(folder, "runtime_code", "runtime_code.c", "-fno-omit-frame-pointer")
    return Workload(25_000, ["-g", "-k", "mono"], [program, kind, str(count)])


def _ceph(folder: Path) -> Workload:
    return Workload(200_000, ["--call-graph", "dwarf,16384"], ceph.prepare(folder))


RECIPES: dict[str, Callable[[Path], Workload]] = {
    "small-dwarf": _small,
    "cxx-dwarf": partial(_cxx, 20, []),
    "cxx-dwarf-z": partial(_cxx, 20, ["-z"]),
    "cxx-dwarf-long": partial(_cxx, 200, []),
    "cxx-fp": _cxx_with_frame_pointers,
    "python-dwarf": _python,
    "build-dwarf": _build,
    "clang-dwarf": _clang,
    "ceph-dwarf": _ceph,
    **{f"processes-{count}": partial(_processes, count) for count in (1000, 10_000)},
    **{
        f"{kind}-{count}": partial(_runtime_code, kind, count)
        for kind, few in (("mappings", 5000), ("perf-map", 100_000), ("jitdump", 100_000))
        for count in (few, 10 * few)
    },
}
