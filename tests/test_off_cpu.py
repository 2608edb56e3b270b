"""Time spent off the CPU, from switch records, sched_switch and `perf record --off-cpu`."""

import struct

import pytest
from support import compile_source, convert, record
from support.live import need_perf
from support.perfdata import CONTEXT_USER, KERNEL_START, PID, Event, Field, Flag, Recording, Type
from support.perfdata.event import DEFAULT_FLAGS
from support.tracepoints import Switches

NAP, WAIT, WORK = 0x1100, 0x1200, 0x1300
OTHER = 2000
FIELDS = Switches.FIELDS


def off_cpu(recording, *flags):
    return convert(recording, *flags).profile.address_stacks("off_cpu")


@pytest.mark.parametrize("traced", [True, False])
def test_time_from_switch_out_to_switch_in_goes_to_the_sample_at_that_switch(traced):
    recording = Switches(traced=traced)
    recording.block(NAP, 1000, 1300)
    recording.block(WAIT, 2000, 7000)
    recording.block(NAP, 8000, 8020)
    recording.block(WORK, 9000, 9007, preempted=True)
    recording.block(WAIT, 10000, None)  # and the recording ends
    profile = convert(recording).profile
    assert profile.address_stacks("off_cpu") == {(NAP,): 320, (WAIT,): 5000, (WORK,): 7}
    assert list(profile.columns.items())[2:] == [("off_cpu", "nanoseconds")]
    assert (profile.default_column, profile.pair()) == ("off_cpu", (5, 5))


def test_threads_are_timed_apart_and_filters_apply():
    recording = Switches()
    recording.block(NAP, 1000, 5000)
    recording.block(WAIT, 2000, 2500, tid=PID + 1)
    assert convert(recording).profile.by_label("tid", "off_cpu") == {PID: 4000, PID + 1: 500}
    assert off_cpu(recording, "--tid", PID + 1) == {(WAIT,): 500}


@pytest.mark.parametrize("layout", ["file", "pipe", "directory"])
def test_a_switch_in_on_another_cpu_may_be_written_first(tmp_path, layout):
    recording = Switches()
    recording.switch(out=False, time=1900, cpu=0)
    recording.round()
    recording.sample_switch(NAP, 1000, cpu=1)
    recording.switch(out=True, time=1000, cpu=1)
    recording.round()
    assert off_cpu(recording.write(tmp_path / "perf.data", layout)) == {(NAP,): 900}


@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED])
def test_a_wait_may_span_megabytes_of_other_samples(zstd):
    recording = Switches(Event.dwarf(fields=FIELDS))
    recording.block(NAP, 1000, None)
    for time in range(2000, 2600):
        recording.sample(WORK, event=recording.events[1], pid=OTHER, time=time, stack=b"")
        recording.round()
    recording.switch(out=False, time=9000)
    assert off_cpu(recording.encode("pipe", zstd=zstd)) == {(NAP,): 8000}


def test_cpu_time_stays_the_default_and_its_samples_get_no_off_cpu_time():
    recording = Switches(Event(fields=FIELDS))
    recording.sample(WORK, event=recording.events[1], time=900)
    recording.block(NAP, 1000, 1300)
    profile = convert(recording).profile
    assert (profile.default_column, list(profile.columns)[-1]) == ("cpu", "off_cpu")
    assert profile.address_stacks("off_cpu") == {(NAP,): 300}


def test_without_a_sample_at_the_switch_the_time_has_no_stack_and_a_warning_says_what_to_record():
    recording = Recording(Event(flags=DEFAULT_FLAGS | Flag.CONTEXT_SWITCH))
    recording.comm("app", exec=True, time=10)
    recording.sample(WORK, time=900)
    recording.switch(out=True, time=1000)
    recording.switch(out=False, time=1250)
    run = convert(recording)
    assert run.profile.stacks("off_cpu") == {("[no stack]",): 250}
    assert run.profile.by_label("process", "off_cpu") == {"app": 250}
    assert run.profile.pair() == (1, 1000)
    assert run.warning("sched:sched_switch|context-switches")


def test_a_sample_serves_only_its_own_switch():
    recording = Switches()
    recording.block(NAP, 1000, 1300)
    recording.switch(out=True, time=2000)
    recording.switch(out=False, time=2050)
    assert convert(recording).profile.stacks("off_cpu") == {("?",): 300, ("[no stack]",): 50}


def test_a_switch_in_without_a_switch_out_charges_nothing():
    recording = Switches()
    recording.switch(out=False, time=500)
    recording.block(NAP, 1000, 1300)
    recording.switch(out=False, time=4000)
    assert off_cpu(recording) == {(NAP,): 300}


def test_a_recording_without_switches_has_no_such_column():
    recording = Recording()
    recording.sample(WORK)
    assert "off_cpu" not in convert(recording).profile.columns


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("switch_records", [False, True])
def test_system_wide_switches_are_charged_once_and_the_idle_task_is_left_out(switch_records, order):
    recording = Switches(switch_records=switch_records, order=order)
    history = [
        (1000, PID, NAP, OTHER),
        (1100, OTHER, WAIT, 0),
        (1500, 0, WORK, PID),
        (1600, PID, NAP, 0),
        (4100, 0, WORK, OTHER),
        (4200, OTHER, WAIT, PID),
    ]
    for time, previous, ip, next in history:
        recording.sample_switch(ip, time, previous, next)
        if switch_records:
            recording.switch(out=True, other=(next, next), pid=previous, time=time)
            recording.switch(out=False, other=(previous, previous), pid=next, time=time)
    profile = convert(recording.encode(order=order)).profile
    assert profile.address_stacks("off_cpu") == {(NAP,): 500 + 2600, (WAIT,): 3000}
    assert profile.total() == len(history)


def test_time_on_the_cpu_is_not_charged_when_the_switch_in_went_unrecorded():
    recording = Switches(switch_records=False)
    recording.sample_switch(NAP, 1000, next=OTHER)
    recording.sample_switch(WAIT, 9000, next=0)
    recording.sample_switch(WORK, 9100, tid=0, next=PID)
    assert off_cpu(recording) == {(WAIT,): 100}


def test_a_task_that_exited_is_not_waiting_for_the_next_owner_of_its_tid():
    recording = Switches(switch_records=False)
    recording.exit(OTHER, time=900)
    recording.sample_switch(WORK, 1000, tid=OTHER, next=PID, state=0x20)
    recording.fork(OTHER, time=5000)
    recording.sample_switch(NAP, 5100, next=OTHER)
    recording.sample_switch(WAIT, 5200, tid=OTHER, next=PID)
    assert off_cpu(recording) == {(NAP,): 100}


def test_waits_that_outlast_the_recording_are_told_of_but_exits_are_not():
    recording = Switches()
    recording.block(NAP, 1000, 3000)
    recording.exit(OTHER, time=3500)
    recording.sample_switch(WORK, 4000, tid=OTHER, state=0x20)
    assert not any("outlasted" in each for each in convert(recording).warnings)

    recording.block(WAIT, 10**9, None)
    run = convert(recording)
    assert run.profile.address_stacks("off_cpu") == {(NAP,): 2000}
    assert run.warning("1 wait that outlasted")


def bpf_recording(fields):
    recording = Recording(Event(), Event("offcpu-time", fields, period=1))
    recording.comm("app", exec=True, time=10)
    recording.mmap(0x1000, 0x1000, "/missing/app", time=20)
    recording.sample(WORK, time=1000)
    recording.sample(WORK, time=3000)
    return recording, recording.events[1]


def check_bpf_profile(profile):
    assert profile.address_stacks("off_cpu") == {(NAP, WORK): 700, (WAIT,): 2**33}
    assert profile.group(lambda s: (s.labels["process"], s.labels["tid"]), "off_cpu") == {
        ("app", PID): 700,
        ("app", PID + 1): 2**33,
    }
    assert set(profile.leaf_files("off_cpu")) == {("/missing/app", 0x100), ("/missing/app", 0x200)}
    assert (profile.pair(), profile.duration_nanos) == ((2, 2000), 2000)


def test_summed_bpf_samples_count_and_their_made_up_times_do_not():
    recording, event = bpf_recording(FIELDS)
    recording.exit(time=4000)
    recording.round()
    made_up = 0xFFFFFFFF00000000
    recording.sample(NAP, [WORK + 1], event=event, period=700, time=made_up)
    recording.sample(WAIT, event=event, period=2**33, time=made_up + 1, tid=PID + 1)
    check_bpf_profile(convert(recording).profile)


@pytest.mark.parametrize("order", "<>")
def test_bpf_samples_with_raw_data_take_their_values_from_it(order):
    recording, event = bpf_recording(FIELDS & ~Field.CALLCHAIN | Field.RAW)
    for tid, period, stack in [(PID, 700, [NAP, WORK + 1]), (PID + 1, 2**33, [WAIT])]:
        chain = [CONTEXT_USER, *stack]
        raw = struct.pack(f"{order}IIQQ{len(chain)}QQ", PID, tid, period, len(chain), *chain, 0)
        recording.sample(kernel=[KERNEL_START], event=event, pid=OTHER, raw=raw, time=2000)
    check_bpf_profile(convert(recording.encode(order=order)).profile)


SLEEPER = """
#include <unistd.h>
__attribute__((noipa)) int nap(void) { return usleep(20000) + 1; }
int main(void) { return nap() + nap() + nap() != 3; }
"""


@pytest.mark.parametrize("event", ["sched:sched_switch", "context-switches"])
def test_a_real_sleep_is_charged_to_the_sleeper(tmp_path, event):
    need_perf("context-switches:k")
    program = compile_source(tmp_path / "sleeper", SLEEPER)
    flags = "-c", 1, "--switch-events", "--call-graph", "dwarf,2048"
    profile = convert(record(tmp_path / "perf.data", [program], *flags, event=event)).profile
    assert profile.total("off_cpu", under="nap") > 50_000_000  # a busy machine only adds to it


@pytest.mark.parametrize(
    "flags, expected",
    [([], NAP), (["--event", "sched_switch"], NAP), (["--event", "context-switches"], WAIT)],
)
def test_of_two_events_at_one_switch_a_chosen_one_gets_the_time(flags, expected):
    counted = Event("context-switches", FIELDS, period=1)
    recording = Switches(counted)
    recording.sample_switch(NAP, 1000)
    recording.sample(WAIT, event=counted, time=1001)
    recording.switch(out=True, time=1002)
    recording.switch(out=False, time=1302)
    assert off_cpu(recording, *flags) == {(expected,): 300}
