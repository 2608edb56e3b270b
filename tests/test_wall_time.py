"""The column wall, which is time on the CPU plus time off it."""

import pytest
from support import convert, run_converter, standalone_pprof
from support.perfdata import PID, Event, Recording
from support.tracepoints import Switches
from support.windows import SECOND, convert_windows

NAP, WORK = 0x1100, 0x1300


def working_and_waiting(clock="cpu-clock", start=0):
    recording = Switches(Event(clock, Switches.FIELDS))
    recording.sample(WORK, event=recording.events[1], period=40, time=start + 800)
    recording.sample(NAP, event=recording.events[1], period=2, time=start + 900, tid=PID + 1)
    recording.block(NAP, start + 1000, start + 1300)
    return recording


def only_working(clock="cpu-clock"):
    recording = Recording(Event(clock))
    recording.sample(WORK, period=5000)
    return recording


def only_waiting():
    recording = Switches()
    recording.block(NAP, 1000, 8000)
    return recording


def test_wall_is_the_last_column_and_not_the_default():
    profile = convert(working_and_waiting(), "--sum", "prev_prio").profile
    assert list(profile.columns)[-3:] == ["off_cpu", "prev_prio", "wall"]
    assert (profile.columns["wall"], profile.default_column) == ("nanoseconds", "cpu")
    assert profile.period_type == ("cpu", "nanoseconds")
    assert profile.address_stacks("wall") == {(WORK,): 40, (NAP,): 302}


@pytest.mark.parametrize(
    "recording, flags",
    [
        (only_working(), []),
        (only_waiting(), []),
        (working_and_waiting("cycles"), []),
        (working_and_waiting(), ["--event", "cpu-clock"]),
        (working_and_waiting(), ["--event", "sched_switch"]),
        (working_and_waiting(), ["--no-wall"]),
    ],
)
def test_without_both_times_there_is_no_wall(recording, flags):
    assert "wall" not in convert(recording, *flags).profile.columns


def test_a_second_clock_does_not_count_twice():
    recording = Switches(Event("cpu-clock", Switches.FIELDS), Event("task-clock", Switches.FIELDS))
    for event in recording.events[1:]:
        recording.sample(WORK, event=event, period=40, time=900)
    recording.block(NAP, 1000, 1300)
    assert convert(recording).profile.total("wall") == 340


def test_an_event_called_wall_keeps_its_name():
    events = Event("cpu-clock", Switches.FIELDS), Event("wall", Switches.FIELDS, type=4, config=1)
    recording = Switches(*events)
    recording.sample(WORK, event=events[1], period=7, time=900)
    recording.block(NAP, 1000, 1300)
    totals = convert(recording).profile.totals()
    assert (totals["wall"], totals["wall_2"]) == (7, 300)


def test_wall_is_filtered_and_folded():
    assert convert(working_and_waiting(), "--tid", PID).profile.total("wall") == 340
    folded = convert(working_and_waiting(), "--format", "folded", "--column", "wall").output
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == 342


def test_each_window_has_its_own_wall():
    recording = working_and_waiting(start=SECOND)
    recording.block(NAP, 3 * SECOND, 3 * SECOND + 9)
    profiles = convert_windows(recording, "1s").profiles
    assert [each.total("wall") for each in profiles] == [342, 9]


@pytest.mark.parametrize(
    "recordings, wall",
    [
        ([working_and_waiting(), working_and_waiting()], 684),
        ([working_and_waiting(), only_working()], 5342),
        ([only_waiting(), working_and_waiting()], 7342),
        ([only_working(), only_waiting()], 12000),
        ([working_and_waiting(), only_working("task-clock")], 5342),
    ],
)
def test_a_merged_wall_has_the_time_of_every_input(tmp_path, recordings, wall):
    inputs = [each.write(tmp_path / f"{i}.data") for i, each in enumerate(recordings)]
    profile = run_converter("--merge", "-o", "-", *inputs).profile
    assert list(profile.totals().items())[-1] == ("wall", wall)
    assert profile.default_column == "cpu"


def test_without_wall_an_old_pprof_compares_it_with_an_old_profile(tmp_path):
    base, new = tmp_path / "base.pb.gz", tmp_path / "new.pb.gz"
    old = convert(working_and_waiting(), "--no-wall")
    assert list(old.profile.columns)[-1] == "off_cpu"
    base.write_bytes(old.output)
    recording = working_and_waiting()
    recording.block(NAP, 2000, 2077)
    words = "-top", "-symbolize=none", "-sample_index=off_cpu", "-diff_base", base, new

    new.write_bytes(convert(recording, "--no-wall").output)
    assert "accounting for 77ns" in standalone_pprof(*words)
