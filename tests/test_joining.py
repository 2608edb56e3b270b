"""Stacks that ran past their dump, completed from the thread's other samples."""

import json
import random
import re
import shlex

import pytest
from support import compile_source, convert, run_tool
from support.converter import clean_environment
from support.deep_stacks import DUMP, LARGEST, TOP, Stacks, build_framed_program
from support.live import need_perf
from support.perfdata import PID, Event
from support.perfdata.event import IP, SP
from support.windows import SECOND, convert_windows

CUT = "[truncated stack]"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_framed_program(tmp_path_factory.mktemp("joining") / "app")


def test_a_cut_stack_gets_the_callers_that_another_sample_saw(program, tmp_path):
    stacks = Stacks(program).see("root main one big leaf").see("root main one.2 big leaf")
    stacks.see("root main one.2 leaf")
    assert stacks.found() == {"root main one leaf": 1, "... big leaf": 2}  # none saw past `big`

    stacks = Stacks(program).see("root main visit.2").see("root main visit" + " walk" * 8)
    assert stacks.found() == {"root main visit": 1, "root main visit" + " walk" * 8 + "+": 1}
    assert stacks.found("--no-join") == {"root main visit": 1, "... visit" + " walk" * 8: 1}

    run = convert(stacks, "--report", tmp_path / "report", "--labels", "none")
    (entry,) = json.loads((tmp_path / "report").read_text())["inputs"]
    assert entry["joined_samples"] == 1 and not any(entry["unfinished_stacks"].values())
    assert "2 samples of cpu-clock, 1 joined" in run.stderr and not run.warnings
    assert not any(sample.labels for sample in run.profile.samples)


DEEP = " visit" + " walk" * 8  # its dump ends in `visit`
BARE = "..." + DEEP


def test_joins_lead_through_several_samples_and_may_stop_short(program):
    stacks = Stacks(program)
    for depth in (20, 14, 9):
        stacks.see("root big main" + " walk" * depth)
    stacks.see("root big main walk walk")
    expected = {"... big main" + " walk" * depth + "+": 1 for depth in (20, 14, 9)}
    assert stacks.found() == expected | {"... big main walk walk": 1}


def test_the_same_function_at_another_depth_is_no_witness(program):
    stacks = Stacks(program).see("root odd visit").see("root main" + DEEP)
    assert stacks.found()[BARE] == 1


@pytest.mark.parametrize(
    "before, after, expected",
    [
        (["other visit", "main", "one visit"], ["main", "other visit"], "root one" + DEEP + "+"),
        (["one visit", "main"], ["other visit"], "root other" + DEEP + "+"),
        (["one visit"], ["other visit"], BARE),
        (["other visit", "one visit", "main"], ["main", "one visit"], BARE),
    ],
    ids=["before", "after", "between rivals", "between breaks"],
)
def test_among_rivals_only_a_witness_without_a_break_counts(program, before, after, expected):
    stacks = Stacks(program)
    for calls in [*before, "one" + DEEP, *after]:
        stacks.see(f"root {calls}")
    assert stacks.found()[expected] == 1


@pytest.mark.parametrize("count", [40, 1000])
def test_a_long_run_between_rivals_stays_cut_though_a_walk_fails_amid_it(program, count):
    stacks = Stacks(program).see("root one visit")
    for number in range(count):
        stacks.see("root one" + DEEP)
        if number == 20:
            stacks.sample(0x1000, registers={IP: 0x1000, SP: TOP - 4096}, stack=bytes(DUMP))
    profile = convert(stacks.see("root other visit")).profile
    assert not any("stack" in sample.labels for sample in profile.samples)


@pytest.mark.parametrize("share", [0.5, 0.1])
@pytest.mark.parametrize("deep", [0.3, 0.95])
def test_callers_that_take_turns_faster_than_the_samples_are_not_guessed(program, share, deep):
    rng, stacks = random.Random(3), Stacks(program)
    for _ in range(3000):
        caller = "other" if rng.random() < share else "one"
        stacks.see(
            f"root {caller}" + (DEEP if rng.random() < deep else " visit walk walk walk walk")
        )
    assert not [stack for stack in stacks.found() if "+" in stack]


def test_callers_that_take_long_turns_each_get_their_own(program):
    stacks = Stacks(program)
    for caller in ["one", "other"] * 3:
        for _ in range(20):
            stacks.see(f"root {caller} visit").see(f"root {caller}{DEEP}")
        stacks.see(f"root {caller} visit")
    found = stacks.found()
    assert found[f"root one{DEEP}+"] == found[f"root other{DEEP}+"] == 60


def another_thread(stacks):
    stacks.fork(PID, tid=PID + 2)
    return PID + 2


def same_number(stacks):
    stacks.exit(PID, tid=PID + 1)
    stacks.fork(PID, tid=PID + 1)
    return PID + 1


def new_program(stacks):
    stacks.comm("again", exec=True, tid=PID + 1)
    stacks.load(stacks.app.elf.path, stacks.app.bias)
    return PID + 1


def new_name(stacks):
    stacks.comm("renamed", tid=PID + 1)
    return PID + 1


@pytest.mark.parametrize("change", [another_thread, same_number, new_program, new_name])
def test_only_the_same_life_of_a_thread_is_a_witness(program, change):
    stacks = Stacks(program)
    stacks.fork(PID, tid=PID + 1)
    stacks.see("root one visit", tid=PID + 1)
    stacks.see("root one" + DEEP, tid=change(stacks))
    assert stacks.found()[BARE] == (change is not new_name)


def test_a_stack_that_max_stack_shortened_lends_no_root(program):
    stacks = Stacks(program).see("root main one visit walk walk leaf")
    stacks.see("root main one visit half half")
    expected = {"one visit walk walk leaf": 1, "... one visit half half+": 1}
    assert stacks.found("--max-stack", 5) == expected


def two_events(program):
    often = Event.dwarf(stack_size=DUMP)
    stacks = Stacks(program, often, Event.dwarf("deep", stack_size=LARGEST, type=1, config=0))
    return stacks, stacks.events[1]


def test_a_second_event_spans_large_frames_even_if_it_is_left_out(program):
    stacks, deep = two_events(program)
    stacks.see("root main big leaf").see("root main big.2", event=deep)
    assert stacks.found("--event", "cpu-clock") == {"root main big leaf+": 1}
    assert convert(stacks, "--event", "cpu-clock").profile.total() == 1


def test_a_joined_sample_keeps_its_kernel_frames_labels_and_wait(program):
    stacks = Stacks(program, Event.dwarf("context-switches", stack_size=DUMP, period=1))
    stacks.comm("sleeper")
    stacks.see("root one visit")
    stacks.see("root one" + DEEP, kernel=[0xFFFFFFFF81000010], time=2 * SECOND)
    stacks.switch(out=True, time=2 * SECOND)
    stacks.switch(out=False, time=5 * SECOND)
    (sample,) = [each for each in convert(stacks).profile.samples if each.values["off_cpu"]]
    assert (sample.values["off_cpu"], sample.values["samples"]) == (3 * SECOND, 1)
    assert (sample.labels["thread"], sample.labels["stack"]) == ("sleeper", "joined")
    assert sample.addresses[0] == 0xFFFFFFFF81000010 and len(sample.stack) == 12


def test_a_window_is_completed_from_those_before_it(program):
    stacks = Stacks(program).see("root one visit", time=2 * SECOND)
    stacks.see("root one" + DEEP, time=4 * SECOND).see("root one" + DEEP, time=60 * SECOND)
    windows = convert_windows(stacks, "1s")
    spelled = [stacks.spell(each.samples[0]) for each in windows.profiles]
    assert spelled == ["root one visit", f"root one{DEEP}+", BARE]
    assert [each["joined_samples"] for each in windows.report["windows"]] == [0, 1, 0]


@pytest.mark.slow
@pytest.mark.threads
def test_joins_cross_epochs_and_collections_whatever_the_threads(program, tmp_path):
    """300 MB, in which each cut sample's only witness comes after it, once its process has gone."""
    stacks, deep = two_events(program)
    for pid in range(2000, 6500):
        stacks.fork(pid)
        stacks.see("root main big leaf", pid=pid).see("root main big", event=deep, pid=pid)
        stacks.exit(pid)
        for short in range(4):
            stacks.fork(10 * pid + short)
            stacks.exit(10 * pid + short)
        stacks.round()
    path = stacks.write(tmp_path / "perf.data", "pipe")
    runs = [convert(path, "-j", jobs, "--labels", "stack") for jobs in (1, 5)]
    path.unlink()
    assert runs[0].output == runs[1].output
    found = runs[0].profile.group(stacks.spell, "samples")
    assert found["root main big leaf+"] == 4500


@pytest.mark.slow
@pytest.mark.threads
def test_the_first_cut_stack_after_many_whole_ones_is_joined(program, tmp_path):
    stacks, deep = Stacks(program, Event.dwarf(stack_size=32768)), " big" * 32
    for number in range(7000):  # 230 MB
        stacks.see("root main")
        if number % 100 == 0:
            stacks.round()
    stacks.see("root one visit").see("root one visit" + deep).see("root one visit")
    path = stacks.write(tmp_path / "perf.data", "pipe")
    found = convert(path, "-j", 3).profile.group(stacks.spell, "samples")
    path.unlink()
    assert found[f"root one visit{deep}+"] == 1


def test_the_advice_names_the_dump_that_was_too_small(program):
    stacks, deep = two_events(program)
    stacks.see("root big").see("root main", event=deep)
    assert "256-byte dump" in convert(stacks).warning("--call-graph dwarf,65528")
    stacks.see("root" + " big" * 70, event=deep)
    assert "65528-byte dump" in convert(stacks).warning("no dump is larger")


def test_a_timer_is_not_advised_for_a_rare_event(program):
    stacks = Stacks(program, Event.dwarf("page-faults", stack_size=DUMP)).see("root big")
    assert "deep" not in convert(stacks).warning("--call-graph dwarf,65528")


LARGE_FRAMES = """
__attribute__((noinline)) void spin(void) { for (volatile long i = 0; i < 400000000; i++); }
__attribute__((noinline)) void hold(void) {
    volatile char room[20000];
    for (int i = 0; i < 20000; i++) room[i] = 0;
    spin();
    room[0]++;
}
int main(void) { hold(); return 0; }
"""


@pytest.mark.slow
@pytest.mark.parametrize("rate", [["-F", "999"], ["-c", "500000", "-k", "mono"]])
def test_the_command_that_is_advised_gives_whole_stacks(tmp_path, rate):
    need_perf("cpu-clock:u")
    app = compile_source(tmp_path / "app", LARGE_FRAMES)
    options = {"cwd": tmp_path, "env": clean_environment(tmp_path)}

    def record(*words):
        run_tool("perf", "record", "-o", "perf.data", *words, app, **options)
        run = convert(tmp_path / "perf.data")
        stacks = run.profile.stacks()
        spinning = {stack: count for stack, count in stacks.items() if stack[0] == "spin"}
        whole = sum(n for stack, n in spinning.items() if "main" in stack and CUT not in stack)
        return run, whole / sum(spinning.values())

    run, whole = record("-e", "cpu-clock:u", *rate, "--call-graph", "dwarf")
    assert whole == 0
    advised = re.search(r"perf record (.*) COMMAND", run.warning("ran past the 8 KB dump"))
    assert ("-k mono" in advised[1]) == ("mono" in rate)
    assert record(*shlex.split(advised[1]))[1] == 1
