"""One source function is one function, however often its runtime compiled it."""

import re

import pytest
from support import convert, standalone_pprof
from support.jit import CODE, jit_recording, write_under
from support.perfdata import PID

FIB = "int64 [app] P::Fib(int32)"
LAMBDA = "boolean App$$Lambda{}.test(java.lang.Object)"

# As Node 20 and 26, Python 3.13, Ruby 4.0, .NET 8, Java 17, Erlang, PHP 8.2 and Julia write them.
NAMES = [
    *(
        (f"JS:{tier}fib /a/b.js:3:13", "JS:*fib /a/b.js:3:13", "/a/b.js", 3)
        for tier in ("~", "^", "+", "*", "+'", "*'", "o+", "o*", "")
    ),
    ("LazyCompile:*fib /a/b.js:3", "JS:*fib /a/b.js:3", "/a/b.js", 3),
    ("Eval:~ /a/b.js:1:1", "JS:* /a/b.js:1:1", "/a/b.js", 1),
    ("JS:^open node:fs:9:2", "JS:*open node:fs:9:2", "node:fs", 9),
    ("JS:open /a.js:9:2", "JS:*open /a.js:9:2", "/a.js", 9),
    ("JS:*get size /my app/b.js:4:7", "JS:*get size /my app/b.js:4:7", "/my app/b.js", 4),
    ("JS:^m file:///my%20app/%.mjs:2:1", "JS:*m file:///my%20app/%.mjs:2:1", "/my app/%.mjs", 2),
    ("JS:*evaluated :1:13", "JS:*evaluated :1:13", "", 0),
    ("JS:wasm-function[0]-0-liftoff", "JS:wasm-function[0]-0", "", 0),
    ("RegExp:*a /b:1:2", None, "", 0),
    ("py::Grid.step:/a:b/app.py", None, "/a:b/app.py", 0),
    ("py::getuserbase:<frozen site>", None, "", 0),
    ("[JIT] block in step@/a/b.rb:4", None, "/a/b.rb", 4),
    ("[JIT] -@@a.rb:4", None, "a.rb", 4),
    (FIB + "[QuickJitted]", FIB, "", 0),
    (FIB + "[PreJIT]", FIB, "", 0),
    (FIB + "[OptimizedTier1OSR]", FIB, "", 0),
    ("table[Optimized]", None, "", 0),
    ("stub<3769> Allocate<PRECODE_STUB>", "stub Allocate<PRECODE_STUB>", "", 0),
    (LAMBDA.format("$2/0x00007f1f04000c48"), LAMBDA.format("$2"), "", 0),
    (LAMBDA.format("/0x00007f1f04000c48"), None, "", 0),
    ("$a:fib/1-CodeInfoPrologue", "$a:fib/1", "", 0),
    ("TRACE-3$fib$2", "JIT$fib", "", 0),
    ("julia_fib_2_17", "julia_fib_2", "", 0),
]


def convert_names(root, *names):
    """With one sample in each."""
    text = "".join(f"{CODE + index:x} 1 {name}\n" for index, name in enumerate(names))
    write_under(root, f"/tmp/perf-{PID}.map", text.encode())
    recording = jit_recording()
    for index in range(len(names)):
        recording.sample(CODE + index)
    return convert(recording, "--symfs", root)


def saved(root, name, run):
    (root / name).write_bytes(run.output)
    return root / name


def flat_samples(*arguments):
    rows = standalone_pprof("-top", "-sample_index=samples", *arguments).split("cum%\n")[1]
    fields = [row.split(None, 5) for row in rows.splitlines()]
    return {row[5]: int(row[0]) for row in fields if int(row[0])}


def test_name_loses_what_tells_copies_apart_and_gives_its_file(tmp_path):
    profile = convert_names(tmp_path, *(written for written, *_ in NAMES)).profile
    for index, (written, name, file, line) in enumerate(NAMES):
        (found,) = profile.location(CODE + index).lines
        function = found.function
        assert (function.name, function.filename, found.line) == (name or written, file, line)
        assert function.start_line == line
        assert function.system_name == written or not name


def test_pprof_sums_tiers_and_can_part_them_again(tmp_path):
    fast, slow, other = "JS:*f /a.js:1:2", "JS:^f /a.js:1:2", "JS:*f /b.js:1:2"
    first = saved(tmp_path, "first", convert_names(tmp_path, fast, fast, slow, other))
    second = saved(tmp_path, "second", convert_names(tmp_path, slow, slow, slow))
    assert flat_samples(first) == {"JS:*f /a.js:1:2": 3, "JS:*f /b.js:1:2": 1}
    assert flat_samples("-diff_base", second, first) == {"JS:*f /b.js:1:2": 1}
    assert flat_samples("-symbolize=remote:demangle=none", first) == {fast: 2, slow: 1, other: 1}


@pytest.mark.parametrize("name, flat", [("JS:*hot {}:2:9", r"1\s+1"), ("py::hot:{}", r"\.\s+\.")])
def test_pprof_lists_the_script(tmp_path, name, flat):
    script = tmp_path / "script"
    script.write_text("first line\nthe function\n")
    profile = saved(tmp_path, "profile", convert_names(tmp_path, name.format(script)))
    listing = standalone_pprof("-list", "hot", "-sample_index=samples", profile)
    assert re.search(flat + r"\s+2:the function", listing), listing
