"""Filters keep exactly the samples that `perf script` keeps with the same flags."""

import random

import pytest
from support import convert
from support.batches import DEMO
from support.live import perf_script_totals
from support.perfdata import DEFAULT_FIELDS, KERNEL_START, Event, Feature, Field, Recording

SECOND = 10**9
FIRST, LAST = 100 * SECOND, 110 * SECOND
TASKS = [(10, 10), (10, 11), (10, 12), (20, 20), (30, 30), (0, 0)]


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Two events on four CPUs, every 25 ms, so that many a time boundary has a sample on it."""
    fields = DEFAULT_FIELDS & ~Field.CALLCHAIN | Field.CPU
    recording = Recording(Event(fields=fields), Event("page-faults:u", fields))
    recording.features[Feature.NRCPUS] = [("II", 4, 4)]
    recording.features[Feature.SAMPLE_TIME] = [("QQ", FIRST, LAST)]
    recording.comm("server", pid=10, exec=True)
    for tid in (11, 12):
        recording.fork(10, tid=tid, parent=10)
    recording.comm("io worker", pid=10, tid=11)
    recording.comm("serve", pid=20, exec=True)
    recording.fork(30, parent=20)
    rng = random.Random(5)
    for time in range(FIRST, LAST + 1, SECOND // 40):
        if time == FIRST + 4 * SECOND:
            recording.comm("tool", pid=30, exec=True, time=time - 1)
        pid, tid = rng.choice(TASKS)
        where = {"pid": pid, "tid": tid, "cpu": rng.randrange(4), "time": time}
        recording.sample(
            0x1000, event=rng.choice(recording.events), period=rng.randrange(1, 10**6), **where
        )
    return recording.write(tmp_path_factory.mktemp("busy") / "perf.data")


@pytest.mark.parametrize(
    "flags",
    [
        ["--pid", "10"],
        ["--pid", "20,30"],
        ["--pid", "0"],
        ["--pid", "10,999"],
        ["--tid", "11"],
        ["--tid", "10,12,30"],
        ["--comms", "serve"],
        ["--comms", "server"],
        ["--comms", "io worker,tool"],
        ["--comms", "swapper"],
        ["--cpu", "0"],
        ["--cpu", "1,3"],
        ["--cpu", "0,2-3"],
        ["--time", "102.5,104.025"],
        ["--time", "102.500000001,104.024999999"],
        ["--time", ",103"],
        ["--time", "107.1,"],
        ["--time", "101,102 105.5,106 109,"],
        ["--time", "10%/2"],
        ["--time", "10%/10"],
        ["--time", "10%/1,10%/2"],
        ["--time", "0%-10%,30%-40%"],
        ["--time", "50%-100%"],
        ["--time", "25%"],
        ["--pid", "10", "--cpu", "1-2", "--time", "101,108", "--comms", "server"],
    ],
    ids=" ".join,
)
def test_a_filters_totals_equal_those_of_perf_script(busy, flags):
    expected = perf_script_totals(busy, *flags)
    assert 0 < sum(count for count, _ in expected.values()) < 401
    profile = convert(busy, *flags).profile
    assert {"cpu-clock": profile.pair(0), "page-faults:u": profile.pair(1)} == expected


def test_a_share_of_a_real_recording_equals_that_of_perf_script():
    path, flags = DEMO / "fp.data", ("--time", "20%-70%")
    assert convert(path, *flags).profile.pair() == perf_script_totals(path, *flags)["cpu-clock:u"]


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_a_share_of_time_needs_no_recorded_span(layout):
    recording = Recording()
    for second in range(11):
        recording.sample(0x1000 + second, time=FIRST + second * SECOND)
    profile = convert(recording.encode(layout), "--time", "15%-35%").profile
    assert profile.address_stacks() == {(0x1002,): 1, (0x1003,): 1}


def test_a_share_of_a_stream_is_refused_since_its_length_is_unknown():
    recording = Recording()
    recording.sample(0x1000)
    run = convert(recording.encode("pipe"), "--time", "0%-50%", piped=True, status=2)
    assert "--time" in run.stderr


@pytest.mark.parametrize("name", ["page-faults", "page-faults:u"])
def test_the_event_filter_keeps_only_that_events_columns(busy, name):
    profile = convert(busy, "--event", name).profile
    assert list(profile.columns) == ["samples", "page_faults"]
    assert profile.pair() == perf_script_totals(busy)["page-faults:u"]


@pytest.mark.parametrize(
    "flag, value, held",
    [
        ("--pid", "999", ["10", "20", "30"]),
        ("--tid", "999", ["11", "12"]),
        ("--comms", "serv", ["server", "io worker", "tool"]),
        ("--cpu", "7", ["0", "3"]),
        ("--time", "5,6", ["100", "110"]),
        ("--event", "cycles", ["cpu-clock", "page-faults"]),
    ],
)
def test_a_filter_that_matches_nothing_is_an_error_listing_what_there_is(busy, flag, value, held):
    message = convert(busy, flag, value, status=1).stderr.replace(str(busy), "")
    assert flag in message
    assert [each for each in held if each not in message] == []


@pytest.mark.parametrize(
    "flag, value",
    [
        ("--pid", "ten"),
        ("--pid", ""),
        ("--tid", "99999999999999999999"),
        ("--cpu", "3-1"),
        ("--cpu", "1-"),
        ("--time", "noon"),
        ("--time", "5,4"),
        ("--time", "10%/11"),
        ("--time", "40%-20%"),
        ("--time", "0%-150%"),
    ],
)
def test_a_malformed_filter_is_a_usage_error(busy, flag, value):
    assert flag in convert(busy, flag, value, status=2).stderr


def test_filtering_by_a_cpu_that_was_not_recorded_says_how_to_record_it():
    recording = Recording()
    recording.sample(0x1000)
    assert "--sample-cpu" in convert(recording, "--cpu", "0", status=1).stderr


@pytest.fixture
def deep(calls_program):
    recording = Recording()
    recording.map_kernel()
    app = recording.load(calls_program)
    callers = [app.after_call("middle", "leaf"), app.after_call("top", "middle")]
    recording.sample(
        app.address("leaf"), callers, kernel=[KERNEL_START, KERNEL_START + 9], period=1
    )
    recording.sample(app.address("leaf"), callers, period=2)
    recording.sample(kernel=[KERNEL_START], period=4)
    return recording


def test_no_kernel_drops_frames_and_no_samples(deep):
    profile = convert(deep, "--no-kernel").profile
    assert profile.stacks("cpu")["leaf", "via_inline", "middle", "top"] == 3
    assert profile.pair() == (3, 7)
    assert all(location.address < KERNEL_START for location in profile.locations)


def test_no_inline_leaves_the_real_function_at_the_line_of_its_inlined_call(deep):
    full = convert(deep).profile
    profile = convert(deep, "--no-inline").profile
    assert profile.stacks("cpu")["leaf", "middle", "top"] == 2
    for location in profile.locations:
        outermost = full.location(location.address).lines[-1:]
        assert [line.line for line in location.lines] == [line.line for line in outermost]


@pytest.mark.parametrize("depth", [1, 2, 3, 5])
def test_max_stack_keeps_the_innermost_frames_and_is_no_fault(deep, depth):
    whole, run = convert(deep), convert(deep, "--max-stack", depth)
    expected = whole.profile.group(lambda sample: tuple(sample.addresses[:depth]), "cpu")
    assert run.profile.address_stacks("cpu") == expected
    assert set(run.warnings) <= set(whole.warnings)
