"""The profile's columns, mappings, text and times."""

import os

import pytest
from support import convert, standalone_pprof
from support.perfdata import KERNEL_START, PID, Event, Feature, Flag, Recording
from support.perfdata.event import DEFAULT_FLAGS

BASE = 0x400000


def one_sample_each(*events, described=True):
    recording = Recording(*(Event(each) if isinstance(each, str) else each for each in events))
    if not described:
        del recording.features[Feature.EVENT_DESC]
    for number, event in enumerate(recording.events):
        if event.name != "dummy:HG":
            recording.sample(BASE, event=event, period=10 + number)
    return convert(recording).profile


def columns(profile):
    return " ".join(f"{name}/{unit}" for name, unit in profile.columns.items())


@pytest.mark.parametrize(
    "events, expected, totals",
    [
        (["cpu-clock"], "cpu/nanoseconds", [10]),
        (["cpu-clock:ppp"], "cpu/nanoseconds", [10]),
        (["task-clock:u", "dummy:HG"], "cpu/nanoseconds", [10]),
        (["dummy:HG", "cycles:P"], "cycles/count", [11]),
        (["page-faults:u"], "page_faults/count", [10]),
        (
            ["page-faults", "cycles"],
            "cycles/count page_faults_samples/count page_faults/count",
            [11, 10],
        ),
        (
            ["instructions", "branches"],
            "instructions/count branches_samples/count branches/count",
            [10, 11],
        ),
        (
            ["cpu-clock", "task-clock"],
            "cpu/nanoseconds task_clock_samples/count task_clock/nanoseconds",
            [10, 11],
        ),
    ],
)
def test_each_event_has_a_pair_of_columns_and_the_primary_comes_first(events, expected, totals):
    profile = one_sample_each(*events)
    assert columns(profile) == f"samples/count {expected}"
    assert list(profile.totals().values()) == [value for total in totals for value in (1, total)]
    assert profile.default_column == list(profile.columns)[1]
    assert profile.period_type == list(profile.columns.items())[1]


def test_the_first_clock_is_called_cpu_even_when_cycles_are_primary():
    profile = one_sample_each("cycles", "cpu-clock")
    assert list(profile.columns)[:2] == ["samples", "cycles"]
    assert list(profile.columns.items())[3] == ("cpu", "nanoseconds")


def test_modifiers_are_kept_only_to_tell_events_apart():
    profile = one_sample_each("cycles:u", "cycles:k", "instructions:u")
    assert list(profile.columns)[3:] == ["cycles_k", "instructions_samples", "instructions"]
    assert profile.totals()["cycles_k"] == 11


@pytest.mark.parametrize(
    "names",
    [
        ["same", "same", "same"],
        ["a-b", "a_b", "a.b"],
        ["samples", "cpu", "cpu_samples"],
        ["x", "y", "y_samples"],
        ["", "é/☃", "cpu/event=0x3c,umask=0/"],
    ],
)
def test_column_names_are_unique_and_plain_whatever_the_events_are_called(names):
    events = [Event(name, type=4, config=number) for number, name in enumerate(names)]
    profile = one_sample_each("cpu-clock", *events)
    assert list(profile.totals().values()) == [1, 10, 1, 11, 1, 12, 1, 13]


@pytest.mark.parametrize(
    "type, config, name",
    [
        (0, 0, "cycles"),
        (0, 5, "branch_misses"),
        (0, 9, "ref_cycles"),
        (1, 1, "cpu"),
        (1, 6, "major_faults"),
        (3, 0x00002, "LLC_loads"),
        (3, 0x10100, "L1_dcache_store_misses"),
        (4, 0x1A8, "raw_0x1a8"),
    ],
)
def test_an_event_without_a_recorded_name_is_named_as_perf_does(type, config, name):
    event = Event("unused", type=type, config=config, precise=2)
    assert list(one_sample_each(event, described=False).columns) == ["samples", name]


def test_an_event_without_samples_keeps_its_columns():
    recording = Recording(Event(), Event("page-faults"))
    recording.sample(BASE, event=recording.events[1])
    assert list(convert(recording).profile.totals().values()) == [0, 0, 1, 1000]


def test_periods_are_summed_exactly_in_64_bits():
    recording = Recording()
    for period in (2**61, 2**40 + 1, 0):
        recording.sample(BASE, period=period)
    assert convert(recording).profile.pair() == (3, 2**61 + 2**40 + 1)


def test_a_sum_too_large_for_pprof_does_not_wrap():
    recording = Recording()
    for period in (2**63, 2**64 - 1, 5):
        recording.sample(BASE, period=period)
    assert convert(recording).profile.pair() == (3, 2**63 - 1)


def test_equal_samples_are_one_entry():
    recording = Recording()
    for cpu in range(10):
        recording.sample(BASE, cpu=cpu)
    assert [sample.values for sample in convert(recording).profile.samples] == [
        {"samples": 10, "cpu": 10000}
    ]


def test_the_main_program_is_the_first_mapping(build_calls, calls_program):
    recording = Recording()
    recording.map_kernel()
    recording.comm("calls", exec=True)
    app = recording.load(calls_program, 0x7FFF00000000)
    library = recording.load(build_calls("-shared", name="a.so"), 0x10000)
    for _ in range(5):
        recording.sample(library.address("leaf"), kernel=[KERNEL_START + 0x10])
    recording.sample(app.address("leaf"))
    assert convert(recording).profile.mappings[0].filename == str(calls_program)


def test_equal_file_mappings_are_shared_and_others_are_not(calls_program):
    recording = Recording()
    for pid, bias in [(1, 0x10000), (2, 0x10000), (3, 0x90000)]:
        recording.sample(
            recording.load(calls_program, bias, pid=pid).address("leaf"), chain=[], pid=pid
        )
    profile = convert(recording).profile
    assert (len(profile.mappings), len(profile.locations), len(profile.functions)) == (2, 2, 1)
    assert profile.by_label("pid") == {1: 1, 2: 1, 3: 1}


def test_anonymous_code_is_never_shared_between_processes():
    recording = Recording()
    for pid in (4000001, 4000002):
        recording.mmap(BASE, 0x1000, "//anon", BASE, prot=7, pid=pid)
        recording.sample(BASE + 1, pid=pid)
    first, second = convert(recording).profile.samples
    assert first.stack[0].mapping.id != second.stack[0].mapping.id


def test_flags_say_what_each_mapping_has(build_calls, calls_program):
    recording = Recording()
    programs = calls_program, build_calls("-g0")
    for program in programs:
        recording.sample(recording.load(program).address("middle"))
    recording.mmap(BASE, 0x1000, "/missing/app")
    recording.sample(BASE)
    flags = {
        m.filename: (m.has_functions, m.has_filenames, m.has_line_numbers, m.has_inline_frames)
        for m in convert(recording).profile.mappings
    }
    assert flags == {
        str(programs[0]): (True, True, True, True),
        str(programs[1]): (True, False, False, False),
        "/missing/app": (False, False, False, False),  # so that pprof may still try
    }


def test_text_that_is_not_utf8_is_repaired():
    recording = Recording(Event("ev\udcffent", type=4))
    recording.comm("naïve-ééé".encode()[:-1], exec=True)
    recording.mmap(BASE, 0x1000, b"/missing/\xff\xc0\xaf\xed\xa0\x80.so")
    recording.sample(BASE)
    profile = convert(recording).profile
    assert profile.samples[0].labels["process"].startswith("naïve-éé")
    assert profile.mappings[0].filename.endswith(".so")


def test_the_default_labels_are_the_task_and_its_names():
    recording = Recording()
    recording.comm("app", exec=True)
    recording.sample(BASE)
    (sample,) = convert(recording).profile.samples
    assert sample.labels == {"process": "app", "thread": "app", "pid": PID, "tid": PID}


def timed_recording():
    recording = Recording(Event(flags=DEFAULT_FLAGS | Flag.USE_CLOCKID, clock=1))
    for time in (7_000_000_000, 5_000_000_000, 9_500_000_000):
        recording.sample(BASE, time=time)
    return recording


def test_the_start_time_comes_from_the_recorded_clock():
    recording = timed_recording()
    recording.features[Feature.CLOCK_DATA] = [("IIQQ", 1, 1, 1_600_000_000 * 10**9, 4 * 10**9)]
    profile = convert(recording).profile
    assert profile.time_nanos == 1_600_000_001 * 10**9
    assert profile.duration_nanos == 4_500_000_000


def test_without_a_recorded_clock_the_time_is_the_files_or_else_zero(tmp_path):
    path = timed_recording().write(tmp_path / "perf.data")
    os.utime(path, (1_500_000_000, 1_500_000_000))
    profile = convert(path).profile
    assert 0 <= 1_500_000_000 * 10**9 - profile.time_nanos <= profile.duration_nanos
    assert convert(path, piped=True).profile.time_nanos == 0


def test_the_gzip_header_holds_no_time():
    assert convert(timed_recording()).output[4:8] == bytes(4)


def test_pprof_compares_recordings_whose_events_differ_in_modifiers(tmp_path, calls_program):
    for name, event, count in [("old", "cpu-clock", 2), ("new", "cpu-clock:ppp", 5)]:
        recording = Recording(Event(event))
        leaf = recording.load(calls_program).address("leaf")
        for _ in range(count):
            recording.sample(leaf, chain=[], period=10**9)
        (tmp_path / name).write_bytes(convert(recording).output)
    top = standalone_pprof("-top", "-diff_base", tmp_path / "old", tmp_path / "new")
    assert top.splitlines()[-1].split()[::5] == ["3s", "leaf"]
