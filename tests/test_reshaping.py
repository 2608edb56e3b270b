"""--merge, --fold-aslr, --split-by and --format folded."""

import itertools
from collections import Counter
import json
import os
import shutil

import pytest
from support import compile_source, convert, need_x86_64, read_profile, run_converter
from support.batches import DEMO, DEMO_SYMFS, counted, names_in, write_counted
from support.perfdata import PID, Event, Recording

PROGRAM_SOURCE = """
static inline int inlined(volatile int *p) { return *p; }
__attribute__((noipa)) int leaf(volatile int *p) { return inlined(p); }
int main(void) { volatile int zero = 0; return leaf(&zero) + 1; }
"""
STACK = ("inlined", "leaf", "main")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need_x86_64()
    output = tmp_path_factory.mktemp("program") / "app"
    return compile_source(output, PROGRAM_SOURCE, "-fPIE", "-pie", "-fcf-protection=none")


def running(program, biases, identify="feature"):
    """One process for each bias, with one sample each."""
    recording = Recording()
    for pid, bias in enumerate(biases, PID):
        recording.comm("app", exec=True, pid=pid)
        app = recording.load(program, bias << 32, pid=pid, identify=identify)
        recording.sample(app.address("leaf"), callers=[app.after_call("main", "leaf")], pid=pid)
    return recording


def of_events(**counts):
    """Each sample has a period of 10. In the names, _ stands for - and __ for :."""
    events = [Event(name.replace("__", ":").replace("_", "-")) for name in counts]
    recording = Recording(*events)
    for event, count in zip(events, counts.values()):
        for _ in range(count):
            recording.sample(0x1000, event=event, period=10)
    return recording


def merged(folder, *recordings, flags=()):
    paths = [each.write(folder / f"{index}.data") for index, each in enumerate(recordings)]
    return run_converter("--merge", "-o", "-", *paths, *flags).profile


def with_jit(root, name, pid=PID):
    (root / "tmp").mkdir(exist_ok=True)
    (root / "tmp" / f"perf-{pid}.map").write_text(f"1000 100 {name}\n")
    recording = counted(0, pid=pid)
    recording.mmap(0x1000, 0x1000, "//anon", pid=pid)
    recording.sample(0x1010, pid=pid)
    return recording


def test_merge_matches_events_by_name_whatever_their_columns_were_called(tmp_path):
    profile = merged(
        tmp_path,
        of_events(page_faults=1),
        of_events(task_clock=2, cpu_clock=4, page_faults=8),
        of_events(cpu_clock__u=16),
    )
    assert list(profile.totals().items()) == [
        ("samples", 2),
        ("cpu", 20),
        ("page_faults_samples", 9),
        ("page_faults", 90),
        ("cpu_clock_samples", 20),
        ("cpu_clock", 200),
    ]
    assert (profile.default_column, profile.period_type) == ("cpu", ("cpu", "nanoseconds"))


def test_merge_keeps_apart_events_that_differ_in_their_modifiers(tmp_path):
    both = of_events(cycles__u=2, cycles__k=4)
    totals = merged(tmp_path, of_events(cycles__k=1), both, both).totals()
    assert list(totals.values()) == [9, 90, 4, 40]


def test_merge_keeps_columns_that_belong_to_no_event(tmp_path):
    recording = of_events(context_switches=1)
    recording.switch(out=True)
    recording.switch(out=False, time=recording.time + 500)
    profile = merged(tmp_path, of_events(page_faults=1), recording, recording)
    assert (profile.total("off_cpu"), profile.default_column) == (1000, "off_cpu")


def test_merge_matches_binaries_by_build_id_whatever_their_path_and_address(tmp_path, program):
    copy = shutil.copy(program, tmp_path / "copy")
    recordings = (running(program, [3, 2]), running(copy, [1]))
    profile = merged(tmp_path, *recordings, flags=("--labels", "none"))
    assert [(each.filename, each.start >> 32) for each in profile.mappings] == [(str(program), 2)]
    assert profile.stacks() == {STACK: 3} and len(profile.samples) == 1


def test_merge_keeps_apart_two_builds_at_one_path(tmp_path):
    recordings = [counted(0), counted(0)]
    for recording, build_id in zip(recordings, (b"\1" * 20, b"\2" * 20)):
        recording.mmap(0x1000, 0x1000, "/gone/app", build_id=build_id)
        recording.sample(0x1010)
    by_build = merged(tmp_path, *recordings).group(lambda sample: sample.stack[0].mapping.build_id)
    assert by_build == {"01" * 20: 1, "02" * 20: 1}


def test_merge_and_fold_never_mix_code_made_at_run_time(tmp_path):
    first, second = with_jit(tmp_path, "first", 1), with_jit(tmp_path, "second", 2)
    symfs = ("--symfs", tmp_path)
    assert merged(tmp_path, first, second, flags=symfs).leaves() == {"first": 1, "second": 1}
    first.records += second.records
    assert convert(first, "--fold-aslr", *symfs).profile.leaves() == {"first": 1, "second": 1}


def test_merge_leaves_out_a_bad_input_and_says_so(tmp_path):
    inputs = (write_counted(tmp_path / "a", 1), "gone", write_counted(tmp_path / "b", 2))
    run = run_converter("--merge", *inputs, "--report", "-", cwd=tmp_path, status=1)
    assert read_profile(tmp_path / "merged.pb.gz").total() == 3
    assert "merged 2 of 3 inputs: 3 samples -> merged.pb.gz" in run.stderr
    assert json.loads(run.stdout)["merged"]["outputs"] == ["merged.pb.gz"]

    assert "nothing to merge" in run_converter("--merge", "gone", cwd=tmp_path, status=1).stderr
    assert read_profile(tmp_path / "merged.pb.gz").total() == 3


@pytest.mark.threads
def test_merged_bytes_do_not_depend_on_the_thread_count(tmp_path, program):
    inputs = [DEMO / name for name in ("pipe.data", "dwarf.data", "fp.data", "threads.data")]
    inputs += [running(program, [9 - i, 20]).write(tmp_path / f"{i}.data") for i in range(4)]
    runs = [run_converter("--merge", "-o", "-", *inputs, *DEMO_SYMFS, "-j", n) for n in (1, 2, 16)]
    assert len({run.stdout for run in runs}) == 1
    parts = [convert(path, *DEMO_SYMFS).profile for path in inputs]
    assert runs[0].profile.stacks() == sum((Counter(part.stacks()) for part in parts), Counter())
    assert runs[0].profile.duration_nanos == sum(part.duration_nanos for part in parts)
    assert runs[0].profile.time_nanos == min(part.time_nanos for part in parts)


@pytest.mark.parametrize("identify", ["feature", None])
def test_fold_aslr_shares_one_mapping_and_keeps_file_offsets(program, identify):
    recording = running(program, [3, 1, 2], identify)
    apart, folded = convert(recording).profile, convert(recording, "--fold-aslr").profile
    assert [len(each.mappings) for each in (apart, folded)] == [3, 1]
    assert folded.mappings[0].start >> 32 == 1 and len(folded.locations) == 2
    assert {each.file_offset for each in folded.locations} == {
        each.file_offset for each in apart.locations
    }
    assert folded.stacks() == {STACK: 3}
    assert folded.by_label("pid") == apart.by_label("pid")


def test_split_gives_each_process_its_own_samples_and_mappings(tmp_path, program):
    running(program, [1, 2]).write(tmp_path / "run.data")
    run_converter("run.data", "--split-by", "process", "--out-dir", "out", cwd=tmp_path)
    assert names_in(tmp_path / "out") == ["run.app.1000.pb.gz", "run.app.1001.pb.gz"]
    for pid, bias in ((1000, 1), (1001, 2)):
        profile = read_profile(tmp_path / f"out/run.app.{pid}.pb.gz")
        assert (profile.stacks(), profile.by_label("pid")) == ({STACK: 1}, {pid: 1})
        assert [each.start >> 32 for each in profile.mappings] == [bias]


@pytest.mark.parametrize("labels, kept", [("none", set()), ("tid,pid", {"tid", "pid"})])
def test_split_keeps_only_the_labels_asked_for(tmp_path, labels, kept):
    write_counted(tmp_path / "perf.data", 1)
    run_converter("--split-by", "process", "--labels", labels, "-o", "x.pb.gz", cwd=tmp_path)
    assert set(read_profile(tmp_path / "x.app.1000.pb.gz").samples[0].labels) == kept


def test_process_names_can_neither_leave_the_folder_nor_collide(tmp_path):
    names = ["../../x", "/x", "..", "a/b", "a.b", "\x1b[2J\n", b"\xff" * 15]
    recording = Recording()
    for name in names:
        recording.comm(name, exec=True)
        recording.sample(0x1000)
    path = recording.write(tmp_path / "perf.data")
    out = tmp_path / "a" / "b"
    run_converter(path, "--split-by", "process", "--out-dir", out)
    written = [each for each in tmp_path.rglob("*") if each.is_file() and each != path]
    assert len(written) == len(names)
    assert {(each.parent, read_profile(each).total()) for each in written} == {(out, 1)}
    assert all(each.name.isprintable() and each.name.startswith("perf.") for each in written)


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("../outside")])
def test_a_name_from_a_recording_is_not_followed_to_a_link_or_fifo(tmp_path, make):
    (tmp_path / "out").mkdir()
    make(tmp_path / "out/perf.app.1000.pb.gz")
    write_counted(tmp_path / "perf.data", 1)
    words = ("--split-by", "process", "--out-dir", "out")
    run_converter(*words, cwd=tmp_path, status=1)
    run_converter(*words, "-f", cwd=tmp_path)
    assert read_profile(tmp_path / "out/perf.app.1000.pb.gz").total() == 1
    assert names_in(tmp_path) == ["out", "perf.data"]


def folded(recording, *flags):
    return convert(recording, "--format", "folded", *flags).output.decode()


def test_folded_stacks_run_from_the_root_with_inline_frames(program):
    recording = running(program, [1, 2])
    recording.mmap(0x1000, 0x1000, "/gone/libx.so")
    recording.sample(0x1000)
    assert folded(recording) == "[libx.so] 1000\nmain;leaf;inlined 2000\n"
    assert folded(recording, "--column", "samples") == "[libx.so] 1\nmain;leaf;inlined 2\n"


def test_folded_stacks_are_sorted_as_text_and_equal_ones_are_summed(tmp_path):
    names = ["a", "a1", "a<", "ab", "a:", "a;", "b"]  # around the separator; two end up equal
    lines = "".join(f"{0x1000 + 16 * at:x} 10 {name}\n" for at, name in enumerate(names))
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp" / "perf-1000.map").write_text(lines)
    recording, expected = Recording(), Counter()
    recording.mmap(0x1000, 0x1000, "//anon", 0x1000)
    for depth in (1, 2, 3):
        for stack in itertools.product(range(len(names)), repeat=depth):
            leaf, *callers = (0x1008 + 16 * at for at in reversed(stack))
            recording.sample(leaf, callers)
            frames = ["[truncated stack]", *(names[at].replace(";", ":") for at in stack)]
            expected[";".join(frames)] += 1000
    found = folded(recording, "--symfs", tmp_path).splitlines()
    assert found == [f"{text} {total}" for text, total in sorted(expected.items())]


def test_a_frame_with_a_semicolon_or_newline_stays_one_frame(tmp_path):
    recording = with_jit(tmp_path, "Lapp/Main;::run")
    recording.mmap(0x5000, 0x1000, "/gone/a;b\nc")
    recording.sample(0x5000)
    assert (
        folded(recording, "--symfs", tmp_path)
        == "[a:b\\x0ac] 1000\n[truncated stack];Lapp/Main:::run 1000\n"
    )


def test_column_chooses_among_events_or_lists_them(tmp_path):
    recording = of_events(cpu_clock=1, page_faults=2)
    assert folded(recording, "--column", "page_faults_samples") == "[unknown] 2\n"
    assert convert(recording, "--column", "page_faults").profile.default_column == "page_faults"
    run = convert(recording, "--column", "wall", status=2)
    assert "samples, cpu, page_faults_samples, page_faults" in run.stderr


def test_folded_output_has_its_own_extension(tmp_path):
    write_counted(tmp_path / "perf.data", 1)
    run_converter("--format", "folded", cwd=tmp_path)
    assert names_in(tmp_path) == ["perf.data", "perf.folded"]
