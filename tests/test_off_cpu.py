"""Time spent off the CPU, from switch records, sched_switch and `perf record --off-cpu`."""

import json
import struct

import pytest
from support import compile_source, convert, record
from support.live import need_perf
from support.perfdata import CONTEXT_USER, KERNEL_START, PID, Event, Field, Flag, Recording, Type
from support.perfdata.event import DEFAULT_FLAGS
from support.tracepoints import Switches
from support.windows import SECOND, convert_windows

NAP, WAIT, WORK = 0x1100, 0x1200, 0x1300
OTHER = 2000
FIELDS = Switches.FIELDS
RAW_FIELDS = FIELDS & ~Field.CALLCHAIN | Field.RAW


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
    assert (profile.default_column, list(profile.columns)[-2:]) == ("cpu", ["off_cpu", "wall"])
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


@pytest.mark.parametrize("layout", ["file", "pipe", "directory"])
def test_a_wait_that_spans_lost_records_is_left_out_and_counted(tmp_path, layout):
    recording = Switches()
    recording.block(NAP, 1000, 1300)
    recording.block(WAIT, 2000, None)
    recording.round()
    recording.lost(500, time=90000)
    recording.switch(out=False, time=90000)
    recording.block(NAP, 91000, 91020)
    report = tmp_path / "report.json"
    path = recording.write(tmp_path / "perf.data", layout)
    run = convert(path, "--strict", "--report", report, status=3)
    assert run.profile.address_stacks("off_cpu") == {(NAP,): 320}
    assert run.profile.total() == 3
    assert run.warning("off_cpu leaves out 1 wait during which records were lost")
    assert json.loads(report.read_text())["inputs"][0]["lost_waits"] == 1


def test_a_task_may_return_on_another_cpu_before_the_loss_is_told():
    recording = Switches()
    recording.block(WAIT, 2000, None)
    recording.switch(out=True, time=1000, tid=OTHER, cpu=1)
    recording.switch(out=False, time=1300, tid=OTHER, cpu=1)
    recording.switch(out=False, time=50000, cpu=1)
    recording.round()
    recording.lost(500, time=90000)
    recording.round()
    run = convert(recording)
    assert run.profile.stacks("off_cpu") == {("[no stack]",): 300}
    assert run.warning("1 wait during which")


@pytest.mark.parametrize("delay", [0, 50], ids=["same time", "older kernel"])
def test_lost_records_are_noticed_without_cpu_numbers(delay):
    flags = DEFAULT_FLAGS | Flag.CONTEXT_SWITCH
    recording = Recording(Event("context-switches", period=1, flags=flags))
    for ip, start, end in [(NAP, 1000, 1300), (WAIT, 2000, 90000), (NAP, 91000, 91020)]:
        recording.sample(ip, time=start)
        recording.switch(out=True, time=start)
        if ip == WAIT:
            recording.lost(500, time=end + delay)
        recording.switch(out=False, time=end)
    run = convert(recording)
    assert run.profile.address_stacks("off_cpu") == {(NAP,): 320}
    assert run.warning("changed CPUs.*--sample-cpu")


@pytest.mark.parametrize("told", [0, 500])
def test_a_loss_that_only_perfs_total_shows_casts_doubt_on_off_cpu(told):
    recording = Switches()
    recording.block(NAP, 1000, 1300)
    if told:
        recording.lost(told, time=2000)
    recording.lost_samples(500, time=0)
    assert ("changed CPUs" in convert(recording).stderr) == (not told)


def test_a_sample_from_before_lost_records_does_not_serve_a_switch_after_them():
    recording = Switches()
    recording.sample_switch(NAP, 1000)
    recording.lost(500, time=90000)
    recording.switch(out=True, time=90000)
    recording.switch(out=False, time=90300)
    assert off_cpu(recording) == {}


def test_lost_records_end_waits_that_sched_switch_alone_shows():
    recording = Switches(switch_records=False)
    recording.sample_switch(WAIT, 1000, next=OTHER)
    recording.lost(500, time=90000)
    recording.sample_switch(NAP, 90000, tid=OTHER, next=PID)
    recording.sample_switch(WORK, 90300, next=OTHER)
    assert off_cpu(recording) == {(NAP,): 300}


def test_a_lost_wait_is_in_no_window():
    recording = Switches()
    recording.block(NAP, SECOND, SECOND + 300)
    recording.block(WAIT, SECOND + 1000, None)
    recording.lost(500, time=3 * SECOND)
    recording.switch(out=False, time=3 * SECOND)
    recording.block(NAP, 3 * SECOND + 1000, 3 * SECOND + 1020)
    profiles = convert_windows(recording, "1s").profiles
    assert [each.total("off_cpu") for each in profiles] == [300, 20]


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
    recording, _ = bpf_recording(RAW_FIELDS)
    for tid, period, stack in [(PID, 700, [NAP, WORK + 1]), (PID + 1, 2**33, [WAIT])]:
        add_bpf_sample(recording, PID, tid, stack, period, order, time=2000)
    check_bpf_profile(convert(recording.encode(order=order)).profile)


def add_bpf_sample(recording, first_id, second_id, stack, period=700, order="<", **context):
    chain = [CONTEXT_USER, *stack]
    values = first_id, second_id, period, len(chain), *chain, 0
    raw = struct.pack(f"{order}IIQQ{len(chain)}QQ", *values)
    recording.sample(
        kernel=[KERNEL_START], event=recording.events[1], pid=OTHER, raw=raw, **context
    )


@pytest.mark.parametrize("time", [5000, 0xFFFFFFFF00000000], ids=["at once", "summed"])
@pytest.mark.parametrize("tid", [PID + 1, PID - 1], ids=["higher tid", "wrapped tid"])
@pytest.mark.parametrize("is_exchanged", [False, True])
def test_bpf_samples_may_have_pid_and_tid_in_either_order(is_exchanged, tid, time):
    recording, _ = bpf_recording(RAW_FIELDS)
    recording.comm("earlier owner of the tid", exec=True, pid=tid, time=30)
    recording.mmap(0x1000, 0x1000, "/missing/other", pid=tid, time=40)
    recording.comm("worker", tid=tid, time=4000)
    add_bpf_sample(recording, *((tid, PID) if is_exchanged else (PID, tid)), [NAP], time=time)
    (sample,) = convert(recording, "--pid", PID, "--tid", tid).profile.samples
    assert sample.labels == {"process": "app", "thread": "worker", "pid": PID, "tid": tid}
    assert sample.stack[0].mapping.filename == "/missing/app"


@pytest.mark.parametrize("fields", [FIELDS, RAW_FIELDS], ids=["callchain", "raw"])
@pytest.mark.parametrize(
    "stack, is_cut",
    [([NAP] * 31, False), ([NAP] * 32, True), ([NAP] * 32 + [77], True)],
    ids=["31", "32", "32 and a stale word"],
)
def test_a_full_bpf_stack_is_marked(fields, stack, is_cut):
    recording, event = bpf_recording(fields)
    recording.sample(WORK, [WORK] * 31)  # the limit is not that of other events
    if fields & Field.RAW:
        add_bpf_sample(recording, PID, PID, stack)
    else:
        recording.sample(stack[0], stack[1:], event=event, period=700)
    run = convert(recording)
    names = ("?",) * min(len(stack), 32) + ("[truncated stack]",) * is_cut
    assert run.profile.stacks("off_cpu") == {names: 700}
    assert run.profile.total(under="[truncated stack]") == 0
    assert ("1 at the 32 frames of --off-cpu" in run.stderr) == is_cut


def test_a_wait_whose_stack_bpf_could_not_take_has_no_stack():
    recording, _ = bpf_recording(RAW_FIELDS)
    add_bpf_sample(recording, PID, PID, [])
    assert convert(recording).profile.stacks("off_cpu") == {("[no stack]",): 700}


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
