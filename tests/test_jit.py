"""Code made at run time, named by perf maps and jitdumps."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support import (
    compile_source,
    convert,
    need_tool,
    perf,
    record,
    run_converter,
    skip,
    standalone_pprof,
)
from support.perfdata import PID, Event, Flag, Recording, Type
from support.jit import CODE, DUMP, Dump, jit_recording, reusing_dump, write_under
from support.streams import paused_stream

CLOCK_MONOTONIC = 1


def convert_with_map(root, text, *offsets):
    """The name at each offset in the code, and the Run."""
    write_under(root, f"/tmp/perf-{PID}.map", text)
    recording = jit_recording()
    for offset in offsets:
        recording.sample(CODE + offset)
    run = convert(recording, "--symfs", root)
    return [run.profile.location(CODE + offset).names[0] for offset in offsets], run


@pytest.mark.parametrize(
    "form",
    [
        "{:x} {:x} {}\n",
        "0x{:x} 0x{:x} {}\n",
        "0X{:016X} {:08X} {}\r\n",
        "\ufeff{:x} {:x} {}\n",
        "  {:x}\t{:x}\t{}  \n\n",
    ],
)
def test_map_is_read_however_it_is_spelled(tmp_path, form):
    text = form.format(CODE, 0x2A, "f a b.js:1") + form.format(CODE + 0x30, 0x10, "größe")
    names, run = convert_with_map(tmp_path, text.encode(), 0, 0x29, 0x2A, 0x30, 0x40)
    assert names == ["f a b.js:1", "f a b.js:1", "?", "größe", "?"]
    assert "perf map" not in run.stderr


def test_later_line_wins_only_where_it_overlaps(tmp_path):
    text = f"{CODE + 0x20:x} 8 buried\n{CODE:x} 100 wide\n{CODE + 0x40:x} 10 narrow\n"
    names, _ = convert_with_map(tmp_path, text.encode(), 0x20, 0x3F, 0x40, 0x50)
    assert names == ["wide", "wide", "narrow", "wide"]


@pytest.mark.parametrize("kept", [3, 12, 14, 16, 18])
def test_half_written_line_takes_no_name_from_a_whole_one(tmp_path, kept):
    text = f"{CODE:x} 10 whole\n" + f"{CODE:x} 10 replacement"[:kept]
    assert convert_with_map(tmp_path, text.encode(), 1)[0] == ["whole"]


def test_last_line_needs_no_newline(tmp_path):
    names, run = convert_with_map(tmp_path, f"{CODE:x} 10 only".encode(), 1)
    assert names == ["only"]
    run.warning("unfinished")


def test_bad_lines_cost_only_their_own_names(tmp_path):
    bad = f"junk\n{CODE + 16:x} zz name\n1{CODE:016x} 10 long\n{CODE + 16:x} 10 a\0b\n"
    text = f"{CODE:x} 10 before\n{bad}{CODE + 32:x} 10 after\n"
    names, run = convert_with_map(tmp_path, text.encode(), 0, 16, 32)
    assert names == ["before", "?", "after"]
    assert f"perf-{PID}.map (lines that are not START SIZE NAME: 4)" in run.warning("damaged")


def test_children_share_the_map_that_they_inherit_unless_they_have_their_own(tmp_path):
    """Billions of lines, if each child read the map."""
    children, lines = 10000, 300000
    text = "".join(f"{CODE + index:x} 1 f{index}\n" for index in range(lines))
    write_under(tmp_path, f"/tmp/perf-{PID}.map", text.encode())
    write_under(tmp_path, f"/tmp/perf-{PID + 7}.map", f"{CODE:x} 100 own\n".encode())
    recording = jit_recording()
    for index in range(children):
        if index:
            recording.fork(PID + index)
        recording.sample(CODE + index % 100, chain=[], pid=PID + index)
    samples = convert(recording, "--symfs", tmp_path).profile.samples
    expected = {PID + index: [f"f{index % 100}"] for index in range(children)} | {PID + 7: ["own"]}
    assert {each.labels["pid"]: each.names for each in samples} == expected


def test_map_that_is_a_fifo_is_not_opened(tmp_path):
    (tmp_path / "tmp").mkdir()
    os.mkfifo(tmp_path / "tmp" / f"perf-{PID}.map")
    recording = jit_recording()
    recording.sample(CODE)
    convert(recording, "--symfs", tmp_path).warning("not a regular file")


def test_pprof_shows_jit_names_unchanged(tmp_path):
    shown = ["void [App] Ns.List`1<int>::Add(!0)[Tier1]", "JS:*<anonymous> (x.js:3)", "geo::step"]
    written = [*shown[:2], "_ZN3geo4stepEv"]
    text = "".join(f"{CODE + index:x} 1 {name}\n" for index, name in enumerate(written))
    _, run = convert_with_map(tmp_path, text.encode(), 0, 1, 2)
    (tmp_path / "out.pb.gz").write_bytes(run.output)
    top = standalone_pprof("-top", tmp_path / "out.pb.gz")
    assert [name for name in shown if f"  {name}\n" not in top] == []


CONTAINED = r"""
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

int main(int count, char **arguments)
{
	char path[64];

	if (mount("none", "/tmp", "tmpfs", 0, NULL))
		return 1;
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fputs(arguments[count - 1], map);
	fclose(map);
	printf("%.*s\n", (int)readlink("/proc/self", path, sizeof(path)), path); // the pid outside
	fflush(stdout);
	return getchar() != EOF;
}
"""


def test_map_of_a_running_container_is_found_by_its_own_pid(tmp_path):
    program = compile_source(tmp_path / "contained", CONTAINED)
    command = [need_tool("unshare"), "-Urmpf", program, f"{CODE:x} 10 inside\n"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline() or skip("this user cannot make namespaces"))
        for host, name in (os.uname().nodename, "inside"), ("elsewhere", "?"):
            recording = jit_recording(pid=pid, hostname=host, release=os.uname().release)
            recording.sample(CODE, pid=pid)
            assert convert(recording).profile.leaves() == {name: 1}

        # In a recording from before this process began, the pid was another's.
        recording = jit_recording(pid=pid, hostname=os.uname().nodename, release=os.uname().release)
        recording.sample(CODE, pid=pid)
        path = recording.write(tmp_path / "perf.data")
        assert convert(path).profile.leaves() == {"inside": 1}
        os.utime(path, (0, path.stat().st_mtime - 600))
        assert convert(path).profile.leaves() == {"?": 1}


def convert_with_dump(root, data, *samples, monotonic=True, time_conv=None):
    """The Location of each (time, offset), and the Run."""
    if data is not None:
        write_under(root, DUMP, data)
    clock = {"flags": Event().flags | Flag.USE_CLOCKID, "clock": CLOCK_MONOTONIC}
    recording = jit_recording(Event(**clock if monotonic else {}))
    if time_conv:
        recording.add(Type.TIME_CONV, ("QQQ", *time_conv))
    recording.mmap(0x7F0000000000, 0x1000, DUMP)
    for index, (time, offset) in enumerate(samples):
        recording.sample(CODE + offset, time=time * 10**9, tid=PID + index)
    run = convert(recording, "--symfs", root)
    leaves = {each.labels["tid"] - PID: each.stack[0] for each in run.profile.samples}
    return [leaves[index] for index in range(len(samples))], run


def names_of(locations):
    return [each.names[0] for each in locations]


@pytest.mark.parametrize("order", "<>")
def test_reused_address_is_named_by_time_and_gets_a_new_mapping(tmp_path, order):
    samples = (5, 0x10), (15, 0x10), (20, 0x10), (25, 0x20), (25, 0x40)
    found, run = convert_with_dump(tmp_path, reusing_dump(order=order).data, *samples)
    assert names_of(found) == ["?", "first", "second", "first", "?"]
    assert found[1].mapping != found[2].mapping
    assert not any("a jitdump" in each or "-k mono" in each for each in run.warnings)


def test_dump_that_many_processes_map_is_read_once(tmp_path):
    """Each reading would warn of the cut, under the name that its process used."""
    write_under(tmp_path, DUMP, reusing_dump().data[:-1])
    recording = Recording(Event(flags=Event().flags | Flag.USE_CLOCKID, clock=CLOCK_MONOTONIC))
    for index in range(3):
        recording.mmap(CODE, 0x100000, "//anon", CODE, prot=7, pid=PID + index)
        recording.mmap(0x7F0000000000, 0x1000, "/." * index + DUMP, pid=PID + index)
    for index in range(3):
        recording.sample(CODE, pid=PID + index, time=15 * 10**9)
    run = convert(recording, "--symfs", tmp_path)
    assert run.profile.leaves() == {"first": 3}
    assert run.warning("damaged").count("cut short") == 1


def test_report_counts_each_stack_with_jit_code_once(tmp_path):
    write_under(tmp_path, DUMP, reusing_dump().data)
    recording = jit_recording(Event(flags=Event().flags | Flag.USE_CLOCKID, clock=CLOCK_MONOTONIC))
    recording.mmap(0x7F0000000000, 0x1000, DUMP)
    recording.mmap(0x400000, 0x1000, "/missing")
    first, lasting = CODE + 8, CODE + 0x108
    for callers in [first], [lasting], [first, lasting], []:
        recording.sample(0x400000, callers, time=15 * 10**9)
    run = convert(recording, "--symfs", tmp_path, "--report", "-")
    (described,) = json.loads(run.stdout)["inputs"]
    counts = {each["path"]: each["stack_samples"] for each in described["binaries"]}
    assert counts == {"/missing": 4, f"[jit {PID}]": 3}


@pytest.mark.parametrize("mapped_at", [0, 2 * 10**9], ids=["attached", "launched"])
def test_dump_is_read_only_when_a_stream_has_ended(tmp_path, mapped_at):
    write_under(tmp_path, DUMP, Dump().data)
    recording = Recording(Event(flags=Event().flags | Flag.USE_CLOCKID, clock=CLOCK_MONOTONIC))
    recording.mmap(CODE, 0x100000, "//anon", CODE, prot=7, time=mapped_at)
    recording.mmap(0x7F0000000000, 0x1000, DUMP, time=mapped_at)
    for seconds in (15, 25, 26, 27):
        recording.sample(CODE + 0x10, time=seconds * 10**9)
        recording.round()

    def write_dump():
        write_under(tmp_path, DUMP, reusing_dump().data)

    with paused_stream(recording, write_dump) as stream:
        run = run_converter("-", "-o", "-", "--symfs", tmp_path, stdin=stream)
    assert run.profile.leaves() == {"first": 1, "second": 3}


def test_moved_code_takes_its_name_and_lines_along(tmp_path):
    dump = Dump()
    dump.lines(10, 0, (0, b"a.js", 3), (8, b"\xff", 4))
    index = dump.load(10, 0, 0x20, "mover")
    dump.move(20, index, 0, 0x200, 0x20)
    dump.move(30, index, 0x200, 0x210, 0x20)
    samples = (15, 9), (15, 0x209), (25, 9), (25, 0x209), (35, 0x209), (35, 0x219)
    found, _ = convert_with_dump(tmp_path, dump.data, *samples)
    assert names_of(found) == ["mover", "?", "?", "mover", "?", "mover"]
    assert [line.line for each in found for line in each.lines] == [4, 4, 4]


@pytest.mark.parametrize("bias", [0, 0x40], ids=["as-specified", "as-v8-and-llvm-write"])
def test_line_table_gives_files_and_lines(tmp_path, bias):
    dump = Dump()
    rows = (0, b"a.js", 3), (0x60, b"b.js", 9), (0x10, b"a.js", 4), (0x70, b"\xff", 5)
    dump.lines(10, 0, *((at + bias, file, line) for at, file, line in rows))
    dump.load(10, 0x100, 0x10, "from another thread")
    dump.load(10, 0, 0x80, "lined")
    dump.load(20, 0, 0x80, "bare")
    samples = (15, 0xF), (15, 0x10), (15, 0x6F), (15, 0x7F), (15, 0x100), (25, 0)
    found, _ = convert_with_dump(tmp_path, dump.data, *samples)
    places = [(each.lines[0].function.filename, each.lines[0].line) for each in found]
    assert places == [("a.js", 3), ("a.js", 4), ("b.js", 9), ("a.js", 5), ("", 0), ("", 0)]


def test_script_names_that_node_20_spoils_are_restored(tmp_path):
    own, other = b"/srv/my app/lib/hot.js", b"/srv/my app/lib/inlined.js"
    freed = bytes.fromhex("d514040000000000c8ef7b2d665c2168")
    rows = (0x40, own, 1), (0x48, other, 70), (0x50, b"node:fs", 9), (0x58, own, 4)
    dump = Dump()
    dump.lines(10, 0, *((at, freed + f[16:] if len(f) > 16 else f, n) for at, f, n in rows))
    dump.load(10, 0, 0x20, f"JS:*leaf {own.decode()}:1:14")
    found, _ = convert_with_dump(tmp_path, dump.data, *((15, at) for at in (0, 8, 16, 24)))
    places = [(each.lines[0].function.filename, each.lines[0].line) for each in found]
    assert places == [(own.decode(), 1), ("", 0), ("node:fs", 9), (own.decode(), 4)]


def test_cycle_stamps_are_converted(tmp_path):
    dump = reusing_dump(flags=1, per_second=4 * 10**9)
    quarter_plus_100_seconds = 12, 1024, 100 * 10**9
    samples = (109, 0x10), (119, 0x10), (121, 0x10)
    found, _ = convert_with_dump(
        tmp_path, dump.data, *samples, monotonic=False, time_conv=quarter_plus_100_seconds
    )
    assert names_of(found) == ["?", "first", "second"]


@pytest.mark.parametrize("flags", [0, 1], ids=["without-k-mono", "cycles-without-a-rate"])
def test_without_a_common_clock_only_unambiguous_code_is_named(tmp_path, flags):
    dump = reusing_dump(flags=flags)
    dump.load(30, 0x100, 0x40, "lasting")
    samples = (2, 0), (2, 0x100), (15, 0x10)
    found, run = convert_with_dump(tmp_path, dump.data, *samples, monotonic=bool(flags))
    assert names_of(found) == ["first", "lasting", "?"]
    assert DUMP in run.warning("-k mono")


@pytest.mark.parametrize("lost", [1, 40, 75])
def test_cut_dump_keeps_its_whole_records(tmp_path, lost):
    found, run = convert_with_dump(tmp_path, reusing_dump().data[:-lost], (25, 0x100))
    assert names_of(found) == ["lasting"]
    assert DUMP in run.warning("cut short")


@pytest.mark.parametrize(
    "name, advice",
    [("stub ReportStubBlock<Unknown>", "PerfMapStubGranularity"), ("last", "cut short")],
)
def test_load_that_lacks_some_of_its_code_still_names_all_of_it(tmp_path, name, advice):
    dump = Dump()
    dump.load(10, 0, 0x10000, name)
    found, run = convert_with_dump(tmp_path, dump.data[:-0x8000], (25, 0xFFFF))
    assert names_of(found) == [name]
    assert DUMP in run.warning(advice)
    assert ("damaged" in run.stderr) == (name == "last")


@pytest.mark.parametrize("data", [None, b"", b"not a dump" * 10])
def test_perf_map_stands_in_for_an_unusable_dump(tmp_path, data):
    write_under(tmp_path, f"/tmp/perf-{PID}.map", f"{CODE:x} 10 mapped\n".encode())
    found, run = convert_with_dump(tmp_path, data, (25, 0))
    assert names_of(found) == ["mapped"]
    assert DUMP in run.warning("jitdump")


SCRIPT = """function leaf(n) {
  let x = 1;
  for (let i = 0; i < n; i++) {
    x ^= x << 13; x ^= x >> 7; x ^= x << 17;
  }
  return x & 0xffff;
}
function outer(n) { return leaf(n) + 1; }
for (const f of [leaf, outer]) %PrepareFunctionForOptimization(f);
for (let i = 0; i < 20; i++) outer(10);
for (const f of [leaf, outer]) %OptimizeFunctionOnNextCall(f);
for (let i = 0; i < 5; i++) outer(10000000);
require("fs").writeFileSync("pid", String(process.pid));
"""


def record_node(folder, flag, *perf_flags):
    (folder / "hot.js").write_text(SCRIPT)
    node = [need_tool("node"), flag, "--allow-natives-syntax", "--no-turbo-inlining", "hot.js"]
    return record(folder / "perf.data", node, "-F", "999", "-g", *perf_flags)


def written_name(sample):
    return "".join(line.function.system_name for line in sample.stack[0].lines)


def hot_samples(profile):
    """Those in the optimized leaf, which must be called by the optimized outer."""
    hot = [each for each in profile.samples if "*leaf" in written_name(each)]
    assert hot and all("outer" in each.names[1] for each in hot)
    return hot


def test_node_is_named_by_its_perf_map(tmp_path):
    recording = record_node(tmp_path, "--perf-basic-prof")
    try:
        hot_samples(convert(recording).profile)
    finally:
        Path(f"/tmp/perf-{(tmp_path / 'pid').read_text()}.map").unlink()


def test_node_jitdump_agrees_with_perf_inject(tmp_path):
    recording = record_node(tmp_path, "--perf-prof", "-k", "mono")
    run = convert(recording)
    assert not any("a jitdump" in each or "-k mono" in each for each in run.warnings)
    hot = hot_samples(run.profile)
    lines = [each.stack[0].lines[0] for each in hot]
    assert {line.function.filename for line in lines} == {str(tmp_path / "hot.js")}
    assert 4 in {line.line for line in lines} <= {1, 2, 3, 4, 5, 6, 7}

    perf("inject", "--jit", "-i", recording, "-o", "injected.data", home=tmp_path)
    injected = hot_samples(convert(tmp_path / "injected.data").profile)
    assert all("jitted-" in each.stack[0].mapping.filename for each in injected)
    # Not the lines: perf copies them from Node 20's spoiled tables as they are.
    assert {(e.addresses[0], e.names[0]) for e in injected} == {
        (e.addresses[0], e.names[0]) for e in hot
    }


def test_files_from_perf_inject_give_lines(tmp_path):
    dump = Dump(spare=0)  # perf 6.1.176 reads no records after a longer header
    dump.lines(2, 0, (0, b"/srv/a.js", 3), (0x10, b"/srv/a.js", 7), (0x30, b"/srv/a.js", 9))
    dump.load(2, 0, 0x40, "lined")
    path = write_under(tmp_path, f"jit-{PID}.dump", dump.data)
    recording = jit_recording(Event(flags=Event().flags | Flag.USE_CLOCKID, clock=CLOCK_MONOTONIC))
    recording.mmap(0x7F0000000000, 0x1000, str(path))
    recording.sample(CODE + 0x18, time=3 * 10**9)
    recording.write(tmp_path / "perf.data")
    perf("inject", "--jit", "-i", "perf.data", "-o", "injected.data", home=tmp_path)

    run = convert(tmp_path / "injected.data")
    assert "damaged" not in run.stderr
    (location,) = run.profile.locations
    assert "jitted-" in location.mapping.filename
    assert [(e.function.name, e.function.filename, e.line) for e in location.lines] == [
        ("lined", "/srv/a.js", 7)
    ]
