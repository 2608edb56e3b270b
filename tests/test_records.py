"""Sample fields, the ways of telling events apart, and the records that carry no samples."""

import functools
import operator

import pytest
from support import convert
from support.perfdata import PID, Branch, Event, Field, Flag, ReadFormat, Recording, Type
from support.perfdata.event import (
    BRANCH_COUNTERS,
    BRANCH_HW_INDEX,
    DEFAULT_FIELDS,
    DEFAULT_FLAGS,
    IP,
    SP,
)
from support.perfdata.wire import text

BASE = 0x400000
BASIC = Field.IP | Field.TID | Field.TIME
ALL_FIELDS = functools.reduce(operator.or_, Field) & ~Field.WEIGHT
GROUP = ReadFormat.GROUP | ReadFormat.ID


def stack_of_two(recording, program):
    """Adds a sample that only a right reading of its registers and stack dump can unwind."""
    app = recording.load(program)
    call = app.call("top", "leaf")
    recording.sample(
        app.address("leaf"),
        registers={IP: app.address("leaf"), SP: 0x7FFF0000},
        stack=call.end.to_bytes(8, "little"),
        counters=[(recording.events[0].ids[0], 1000)],
        raw=b"raw",
        branches=[Branch(1, 2), Branch(3, 4)],
        aux=b"auxiliar",
    )
    return [app.address("leaf"), call.address]


@pytest.mark.parametrize("field", [*Field, ALL_FIELDS], ids=lambda f: f.name[:20])
def test_each_sample_field_is_stepped_over(calls_program, field):
    fields = BASIC | field
    event = Event.dwarf(fields=fields, stack_size=64, interrupt_registers=7, read_format=4)
    recording = Recording(event)
    expected = stack_of_two(recording, calls_program)
    (sample,) = convert(recording).profile.samples
    assert sample.addresses == expected
    assert (sample.values["cpu"], sample.labels["pid"]) == (1000, PID)


@pytest.mark.parametrize(
    "read_format", [bits | ReadFormat.ID for bits in range(32) if not bits & 4]
)
def test_each_read_format_is_stepped_over(calls_program, read_format):
    event = Event.dwarf(fields=BASIC | Field.READ, stack_size=64, read_format=read_format)
    recording = Recording(event)
    expected = stack_of_two(recording, calls_program)
    assert convert(recording).profile.address_stacks("cpu") == {tuple(expected): 1000}


@pytest.mark.parametrize(
    "extra", [BRANCH_HW_INDEX, BRANCH_COUNTERS, BRANCH_HW_INDEX | BRANCH_COUNTERS]
)
def test_branch_indexes_and_counters_are_stepped_over(calls_program, extra):
    event = Event.dwarf(fields=BASIC | Field.BRANCH_STACK, stack_size=64, branch_type=8 | extra)
    recording = Recording(event)
    expected = stack_of_two(recording, calls_program)
    assert convert(recording).profile.samples[0].addresses == expected


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("registers", [None, {IP: BASE}])
def test_the_fields_after_an_absent_stack_dump_are_found(order, registers):
    recording = Recording(Event.dwarf(fields=ALL_FIELDS & ~Field.READ, interrupt_registers=7))
    recording.cgroup(9, "/nine")
    recording.sample(BASE, registers=registers, cgroup=9, weight=77)
    profile = convert(recording.encode(order=order), "--labels", "cgroup").profile
    assert profile.by_label("cgroup") == {"/nine": 1}
    assert profile.total("weight") == 77


def test_a_sample_with_only_an_address_is_kept():
    recording = Recording(Event(fields=Field.IP, flags=0, ids=[], period=5))
    recording.sample(BASE)
    assert convert(recording).profile.address_stacks("cpu") == {(BASE,): 5}


def test_a_sample_without_an_address_is_counted():
    recording = Recording(Event(fields=Field.TID | Field.PERIOD))
    recording.sample(period=7)
    assert convert(recording).profile.pair() == (1, 7)


def test_a_fixed_period_comes_from_each_events_attr():
    fields = BASIC | Field.IDENTIFIER
    recording = Recording(Event(fields=fields, period=250), Event("cycles", fields, period=9))
    for event in recording.events * 3:
        recording.sample(BASE, event=event)
    assert list(convert(recording).profile.totals().values()) == [3, 750, 3, 27]


def test_an_unknown_sample_field_is_reported():
    recording = Recording(Event(fields=int(DEFAULT_FIELDS) | 1 << 40))
    recording.sample(BASE)
    assert convert(recording).warning("field")


@pytest.mark.parametrize(
    "first, second",
    [
        (Field.IDENTIFIER, Field.IDENTIFIER | Field.ADDR | Field.CPU | Field.ID | Field.RAW),
        (Field.ID, Field.ID | Field.CALLCHAIN | Field.RAW),
        (Field.ID | Field.ADDR | Field.CPU | Field.STREAM_ID,) * 2,
    ],
    ids=["identifier", "id", "id-amid-other-fields"],
)
def test_events_with_different_layouts_are_told_apart(first, second):
    events = Event(fields=BASIC | first), Event("page-faults", BASIC | Field.PERIOD | second)
    recording = Recording(*events)
    recording.sample(BASE + 2, event=events[1], period=3, cpu=1, time=300)
    recording.sample(BASE + 1, time=100)
    # Each has the trailer of its own event, and only a right reading of its time places it.
    recording.mmap(BASE, 0x1000, "/missing/late", event=events[1], time=200, cpu=1)
    recording.mmap(BASE, 0x1000, "/missing/early", time=50)
    profile = convert(recording).profile
    assert profile.leaf_files("cpu") == {("/missing/early", 1): 1000}
    assert profile.leaf_files("page_faults") == {("/missing/late", 2): 3}


def test_a_sample_of_an_unknown_event_is_reported_and_not_guessed():
    recording = Recording(Event(), Event("page-faults"))
    recording.sample(BASE)
    recording.sample(BASE, id=999)
    recording.sample(BASE, id=0)  # means the first event
    run = convert(recording)
    assert list(run.profile.totals().values()) == [2, 2000, 0, 0]
    assert run.warning("event")


def leader_sampled(**options):
    fields = DEFAULT_FIELDS | Field.READ
    names = ("cpu-clock", "page-faults")
    return Recording(*(Event(name, fields, read_format=GROUP, **options) for name in names))


@pytest.mark.parametrize("order", "<>")
def test_a_group_gives_each_member_the_growth_of_its_counter(order):
    recording = leader_sampled()
    for address, cpu, totals in [(1, 0, (10, 4)), (2, 1, (7, 1)), (3, 0, (30, 4)), (4, 1, (9, 6))]:
        counters = [(event.ids[cpu], total) for event, total in zip(recording.events, totals)]
        recording.sample(address, cpu=cpu, counters=counters, period=12345)
    profile = convert(recording.encode(order=order)).profile
    assert profile.address_stacks("cpu") == {(1,): 10, (2,): 7, (3,): 20, (4,): 2}
    assert profile.address_stacks("page_faults") == {(1,): 4, (2,): 1, (4,): 5}
    assert (profile.total(), profile.total("page_faults_samples")) == (4, 3)


def test_an_inherited_group_counts_each_thread_apart():
    recording = leader_sampled(flags=DEFAULT_FLAGS | Flag.INHERIT)
    for tid, total in [(1, 100), (2, 10), (1, 130), (2, 15)]:
        recording.sample(BASE, tid=tid, counters=[(e.ids[0], total) for e in recording.events])
    assert convert(recording).profile.by_label("tid", "page_faults") == {1: 130, 2: 15}


def test_a_filter_does_not_disturb_the_growth_of_group_counters():
    recording = leader_sampled()
    for tid, total in [(1, 100), (2, 110), (1, 130), (2, 135)]:
        recording.sample(BASE, tid=tid, counters=[(e.ids[0], total) for e in recording.events])
    assert convert(recording, "--tid", 2).profile.pair() == (2, 15)


def between_samples(add, layout="file"):
    recording = Recording()
    recording.comm("app", exec=True)
    recording.sample(1)
    add(recording)
    recording.sample(2)
    run = convert(recording.encode(layout))
    assert run.profile.address_stacks() == {(1,): 1, (2,): 1}
    return run


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_known_records_that_say_nothing_of_samples_pass_in_silence(layout):
    def add(recording):
        recording.add(Type.READ, ("IIQ", PID, PID, 5))
        recording.add(Type.ITRACE_START, ("II", PID, PID))
        recording.add(Type.NAMESPACES, ("IIQ", PID, PID, 7), bytes(7 * 16))
        recording.add(Type.BPF_EVENT, ("HHI", 1, 0, 3), bytes(8))
        recording.add(Type.TEXT_POKE, ("QHH", 0x1000, 2, 2), b"abcd")
        recording.add(Type.AUX_OUTPUT_HW_ID, ("Q", 1))
        recording.add(Type.HEADER_EVENT_TYPE, ("Q", 0), text("cycles"))
        recording.add(Type.ID_INDEX, ("5Q", 1, 100, 0, 0, PID))
        recording.add(Type.THREAD_MAP, ("QQ", 1, PID), bytes(16))
        recording.add(Type.CPU_MAP, ("HHH", 0, 1, 0))  # misaligns all that follows
        recording.add(Type.TIME_CONV, ("QQQ", 31, 1, 0))
        recording.add(Type.FINISHED_INIT)
        for recent in (84, 85, 86):
            recording.add(recent, bytes(16))

    assert between_samples(add, layout).warnings == between_samples(lambda _: 0, layout).warnings


def test_unknown_records_are_skipped_and_counted():
    def add(recording):
        for _ in range(17):
            recording.add(40, b"mystery!")

    assert "17" in between_samples(add).warning("unknown")
    assert between_samples(lambda r: r.add(200, b"odd")).warning("unknown")


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_a_hardware_trace_is_stepped_over_with_advice(layout):
    decoy = Recording().sample(3).encode()

    def add(recording):
        recording.add(Type.AUXTRACE_INFO, ("II", 1, 0))
        recording.hardware_trace(decoy * 2000)
        recording.add(Type.AUX, ("QQQ", 0, 64, 0))

    assert between_samples(add, layout).warning("perf inject")


def test_a_recording_of_only_a_hardware_trace_says_how_to_get_samples():
    recording = Recording(Event("intel_pt//", type=8))
    recording.add(Type.AUXTRACE_INFO, ("II", 1, 0))
    recording.hardware_trace(bytes(64))
    assert "perf inject" in convert(recording, status=1).stderr
