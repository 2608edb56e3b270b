"""--every: a profile for each window of sample time."""

import json
import os
import random

import pytest
from support import ROOT, convert, read_profile, run_converter
from support.batches import DEMO, DEMO_RECORDINGS, DEMO_SYMFS, counted, names_in
from support.perfdata import (
    DEFAULT_FIELDS,
    PID,
    Event,
    Feature,
    Field,
    ReadFormat,
    Recording,
    Type,
)
from support.tracepoints import Switches
from support.windows import SECOND, convert_windows, summed

START = 100 * SECOND + 123
NAP, WORK = 0x1100, 0x1300


def at_seconds(*seconds, **options):
    """A sample at each of these times after START, whose address is its place in the list."""
    recording = Recording(**options)
    for number, second in enumerate(seconds):
        recording.sample(0x1000 + number, time=START + round(second * SECOND))
    return recording


def addresses(profile):
    return sorted(stack[0] - 0x1000 for stack in profile.address_stacks())


def test_windows_begin_at_the_first_sample_and_the_last_ends_at_the_last():
    windows = convert_windows(at_seconds(0, 0.999999999, 1, 1.5, 2, 2.25), "1s")
    assert list(windows.files) == [f"perf.00000{number}.pb.gz" for number in (1, 2, 3)]
    assert [addresses(each) for each in windows.profiles] == [[0, 1], [2, 3], [4, 5]]
    assert [each.duration_nanos for each in windows.profiles] == [SECOND, SECOND, SECOND // 4]
    assert windows.run.stderr.splitlines()[0].endswith("-> perf.000001.pb.gz and 2 more")


def test_a_window_without_samples_has_no_file_and_takes_no_number():
    recording = at_seconds(0, 3.5, 10**9)
    recording.features[Feature.CLOCK_DATA] = [("IIQQ", 1, 1, 1_600_000_000 * SECOND, START)]
    windows = convert_windows(recording, "1ms")
    assert list(windows.files)[-1] == "perf.000003.pb.gz"
    starts = [each.time_nanos - 1_600_000_000 * SECOND for each in windows.profiles]
    assert starts == [0, 3_500_000_000, 10**9 * SECOND]


def test_without_a_recorded_clock_windows_count_from_the_files_time_or_else_zero(tmp_path):
    path = at_seconds(0, 2.5).write(tmp_path / "perf.data", "pipe")
    os.utime(path, (1_500_000_000, 1_500_000_000))
    for piped, first in ((False, 1_500_000_000 * SECOND), (True, 0)):
        profiles = convert_windows(path, "1s", piped=piped).profiles
        assert [each.time_nanos for each in profiles] == [first, first + 2 * SECOND]


def as_perf_writes(times, rounds):
    """Samples at these times on four CPUs, whose buffers are copied one after another."""
    rng, recording = random.Random(5), Recording(Event(fields=DEFAULT_FIELDS | Field.CPU))
    cpus, size = [rng.randrange(4) for _ in times], -(-len(times) // rounds)
    for first in range(0, len(times), size):
        for cpu in (2, 0, 3, 1):
            lag = size // 2 * (cpu == 2)  # its buffer was copied before the others had filled
            last = len(times) if first + size >= len(times) else first + size - lag
            for number in range(max(first - lag, 0), last):
                if cpus[number] == cpu:
                    recording.sample(0x1000 + number, time=times[number], cpu=cpu)
        recording.round()
    return recording


@pytest.mark.threads
@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED])
@pytest.mark.parametrize("layout", ["file", "pipe", "directory"])
def test_each_sample_is_in_its_own_window_whatever_the_order_of_the_file(tmp_path, layout, zstd):
    times = sorted(random.Random(4).sample(range(START, START + 12 * SECOND), 3000))
    path = as_perf_writes(times, rounds=9).write(tmp_path / "perf.data", layout, zstd=zstd)
    expected = [[] for _ in range(1 + (times[-1] - times[0]) // (SECOND // 2))]
    for number, time in enumerate(times):
        expected[(time - times[0]) // (SECOND // 2)].append(number)
    windows = convert_windows(path, "500ms", "-j", 4, piped=layout == "pipe")
    assert [addresses(each) for each in windows.profiles] == expected
    assert "late_samples" not in str(windows.report)


@pytest.mark.threads
@pytest.mark.parametrize("name", DEMO_RECORDINGS)
def test_the_windows_of_a_real_recording_add_up_to_the_whole(name):
    whole = convert(DEMO / name, *DEMO_SYMFS, "--report", "-")
    windows = [convert_windows(DEMO / name, "10ms", *DEMO_SYMFS, "-j", jobs) for jobs in (1, 4)]
    assert len(windows[0].files) > 3 and windows[0].files == windows[1].files
    assert summed(*windows[0].profiles) == summed(whole.profile)

    (expected,) = json.loads(whole.stdout)["inputs"]
    for field in ("samples", "lost_samples", "events", "unfinished_stacks", "binaries", "warnings"):
        assert windows[0].report[field] == expected[field]
    assert windows[0].run.warnings == whole.warnings


def test_one_window_that_holds_everything_is_the_whole_profile():
    recording = at_seconds(0, 1, 5).encode("pipe")
    (only,) = convert_windows(recording, "1h", piped=True).files.values()
    assert only == convert(recording, piped=True).output


def test_a_window_has_the_mappings_and_names_of_its_own_time(calls_program):
    recording = Recording()
    recording.comm("first", exec=True, time=START - 1)
    app = recording.load(calls_program, time=START - 1)
    recording.sample(app.address("leaf"), time=START)
    recording.sample(app.address("top"), time=START + SECOND)
    recording.comm("second", exec=True, time=START + 2 * SECOND)
    recording.mmap(app.bias, 1 << 20, "/missing/other", time=START + 2 * SECOND)
    recording.sample(app.address("leaf"), time=START + 2 * SECOND)
    first, second, third = convert_windows(recording, "1s").profiles
    assert (first.leaves(), second.leaves()) == ({"leaf": 1}, {"top": 1})
    assert [each.name for each in second.functions] == ["top"]
    assert [each.filename for each in third.mappings] == ["/missing/other"]
    assert (second.by_label("process"), third.by_label("process")) == ({"first": 1}, {"second": 1})


@pytest.mark.parametrize("traced", [True, False])
def test_a_switch_counts_where_it_was_sampled_and_its_wait_where_that_ends(traced):
    recording = Switches(traced=traced)
    recording.block(NAP, START, START + 2 * SECOND + 7)
    recording.block(WORK, START + SECOND, None, tid=PID + 1)
    profiles = convert_windows(recording, "1s").profiles
    assert [each.address_stacks() for each in profiles] == [{(NAP,): 1}, {(WORK,): 1}, {}]
    waits = [each.address_stacks("off_cpu") for each in profiles]
    assert waits == [{}, {}, {(NAP,): 2 * SECOND + 7}]
    assert summed(*profiles) == summed(convert(recording).profile)


def test_waits_without_any_sample_have_windows_too():
    recording = Switches()
    for second in range(3):
        recording.switch(out=True, time=START + second * SECOND)
        recording.switch(out=False, time=START + second * SECOND + 50 + second)
    assert [each.total("off_cpu") for each in convert_windows(recording, "1s").profiles] == [
        50,
        51,
        52,
    ]


def test_the_counters_of_a_group_grow_from_one_window_to_the_next():
    options = {
        "fields": DEFAULT_FIELDS | Field.READ,
        "read_format": ReadFormat.GROUP | ReadFormat.ID,
    }
    recording = Recording(Event("cycles", **options), Event("instructions", **options))
    ids = [event.ids[0] for event in recording.events]
    for second, totals in enumerate([(10, 100), (30, 150), (70, 151)]):
        recording.sample(WORK, counters=list(zip(ids, totals)), time=START + second * SECOND)
    profiles = convert_windows(recording, "1s").profiles
    growth = [(each.total("cycles"), each.total("instructions")) for each in profiles]
    assert growth == [(10, 100), (20, 50), (40, 1)]


def test_the_sums_that_perf_writes_at_the_end_go_to_the_last_window():
    recording = Recording(Event(), Event("offcpu-time", period=1))
    recording.sample(WORK, time=START)
    recording.sample(WORK, time=START + SECOND + 5)
    recording.sample(NAP, event=recording.events[1], period=700, time=0xFFFFFFFF00000000)
    profiles = convert_windows(recording, "1s").profiles
    shown = [(each.total("off_cpu"), each.duration_nanos) for each in profiles]
    assert shown == [(0, SECOND), (700, 5)]


def test_a_sample_that_comes_after_its_window_is_counted_in_the_next_with_a_warning():
    recording = at_seconds(0, 1.5)
    recording.round()
    recording.round()
    recording.sample(0x1002, time=START + SECOND // 2)
    windows = convert_windows(recording, "1s", "--strict", status=3)
    assert [addresses(each) for each in windows.profiles] == [[0], [1, 2]]
    assert "1 sample came later than" in windows.run.warning("later window")


def test_filters_keep_the_windows_where_they_were():
    recording = at_seconds(0, 1.75, 2.25, 3.5)
    windows = convert_windows(recording, "1s", "--time", "101.5,103", piped=True)
    assert [addresses(each) for each in windows.profiles] == [[1], [2]]
    assert [each.time_nanos for each in windows.profiles] == [SECOND, 2 * SECOND]
    nothing = convert_windows(recording, "1s", "--pid", 7, status=1)
    assert f"no sample matches the filters; for --pid it holds {PID}" in nothing.run.stderr


def test_each_window_can_be_split_and_folded():
    recording = Recording()
    for second, pid in [(0, 7), (0, 8), (1, 8), (1, 8)]:
        recording.comm(f"p{pid}", pid=pid, time=1)
        recording.sample(0x1000, pid=pid, time=START + second * SECOND)
    flags = "--split-by", "process", "--format", "folded", "--column", "samples", "--fold-aslr"
    windows = convert_windows(recording, "1s", *flags, "-o", "app.folded")
    assert windows.files == {
        "app.000001.p7.7.folded": b"[unknown] 1\n",
        "app.000001.p8.8.folded": b"[unknown] 1\n",
        "app.000002.p8.8.folded": b"[unknown] 2\n",
    }
    assert [len(each["outputs"]) for each in windows.report["windows"]] == [2, 1]


def test_each_input_of_a_batch_has_windows_of_its_own(tmp_path):
    at_seconds(0, 1).write(tmp_path / "a.data")
    at_seconds(0).write(tmp_path / "b.data")
    words = "a.data", "none.data", "b.data", "--every", "1s", "--out-dir", "out", "--report", "r"
    run = run_converter(*words, cwd=tmp_path, status=1)
    paths = [["out/a.000001.pb.gz", "out/a.000002.pb.gz"], [], ["out/b.000001.pb.gz"]]
    assert run.stdout.decode().split() == sum(paths, [])
    assert [each["outputs"] for each in json.loads((tmp_path / "r").read_text())["inputs"]] == paths


def test_the_report_tells_of_each_window_and_of_all():
    recording = at_seconds(0, 0.5, 1, 2)
    recording.lost(5, time=START + SECOND + 1)
    recording.lost_samples(5, time=0)
    windows = convert_windows(recording, "1s", piped=True)
    fields = "samples", "lost_samples", "time_nanos", "duration_nanos"
    assert [[each[field] for field in fields] for each in windows.report["windows"]] == [
        [2, 0, 0, SECOND],
        [1, 5, SECOND, SECOND],
        [1, 0, 2 * SECOND, 0],
    ]
    assert (windows.report["samples"], windows.report["lost_samples"]) == (4, 5)
    assert "5 samples" in windows.run.warning("lost while recording")
    manual = (ROOT / "docs/report.md").read_text()
    assert all(f"`{field}`" in manual for field in [*windows.report, *windows.report["windows"][0]])


@pytest.mark.parametrize(
    "text, seconds",
    [("500ms", 0.5), ("1.5s", 1.5), ("1m", 60), ("1m30s", 90), ("2 min", 120), ("1H", 3600)],
)
def test_a_duration_is_read_as_people_write_it(text, seconds):
    first, _ = convert_windows(at_seconds(0, 10**6), text).profiles
    assert first.duration_nanos == seconds * SECOND


@pytest.mark.parametrize(
    "words, cause",
    [
        *(([text], "with its unit") for text in ("10", "s", "-1s", "1x", "1s5", "1,5s", "999999d")),
        *(([text], "under the limit of 1ms") for text in ("0s", "0.5ms")),
        (["1s", "--merge"], "--merge"),
        (["1s", "--skip-existing"], "--skip-existing"),
        (["1s", "-o", "-"], "--out-dir"),
        (["1s", "-o", "/dev/null"], "--out-dir"),
        (["1s", "--report", "-"], "give --report a file"),
    ],
)
def test_what_cannot_work_is_a_usage_error(tmp_path, words, cause):
    counted(1).write(tmp_path / "perf.data")
    assert cause in run_converter("--every", *words, cwd=tmp_path, status=2).stderr
    assert names_in(tmp_path) == ["perf.data"]


def test_a_recording_without_times_is_refused():
    recording = Recording(Event(fields=DEFAULT_FIELDS & ~Field.TIME))
    recording.sample(0x1000)
    assert "record with -T" in convert_windows(recording, "1s", status=1).run.stderr


def test_a_file_in_the_way_stops_the_run_and_the_earlier_windows_stay(tmp_path):
    at_seconds(0, 1, 2).write(tmp_path / "perf.data")
    (tmp_path / "perf.000002.pb.gz").write_text("precious")
    run = run_converter("--every", "1s", "--report", "r", cwd=tmp_path, status=1)
    assert "perf.000002.pb.gz exists and is not an earlier output" in run.stderr
    assert (tmp_path / "perf.000002.pb.gz").read_text() == "precious"
    assert read_profile(tmp_path / run.stdout.decode().strip()).total() == 1
    (entry,) = json.loads((tmp_path / "r").read_text())["inputs"]
    assert (entry["status"], entry["outputs"]) == ("failed", ["perf.000001.pb.gz"])


def test_a_reader_of_the_paths_that_has_gone_stops_the_run(tmp_path):
    at_seconds(0, 1).write(tmp_path / "perf.data")
    reader, writer = os.pipe()
    os.close(reader)
    run = run_converter("--every", "1s", cwd=tmp_path, stdout=writer, status=1)
    os.close(writer)
    assert "cannot write standard output: Broken pipe" in run.stderr
    assert names_in(tmp_path) == ["perf.000001.pb.gz", "perf.data"]
