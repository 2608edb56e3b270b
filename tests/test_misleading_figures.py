"""Throttling, losses, late records and repeated inputs never give a wrong figure in silence."""

import json
import struct
from pathlib import Path

import pytest
from support import convert, run_converter, skip
from support.batches import counted
from support.perfdata import (
    KERNEL_START,
    PID,
    Event,
    Feature,
    Field,
    Flag,
    Mode,
    Recording,
    Type,
    features,
)
from support.perfdata.event import DEFAULT_FIELDS, DEFAULT_FLAGS
from support.windows import convert_windows

MILLISECOND = 1_000_000


def reported(recording, tmp_path, *flags, **options):
    """The run, its report of the input, and {kind: warning} of that."""
    run = convert(recording, "--report", tmp_path / "report.json", *flags, **options)
    (report,) = json.loads((tmp_path / "report.json").read_text())["inputs"]
    return run, report, {each["kind"]: each for each in report["warnings"]}


def throttle(recording, start, end, event=0, counter=0):
    event = recording.events[event]
    id = event.ids[counter]
    for kind, time in ((Type.THROTTLE, start), (Type.UNTHROTTLE, end)):
        recording.add(kind, ("QQQ", time, id, id), time=time, event=event, id=id)


def lasting_a_second(*events):
    recording = Recording(*events)
    for time in (1000, 2000):
        for event in recording.events:
            recording.sample(0x1000, time=time * MILLISECOND, event=event)
    return recording


def test_throttling_is_told_by_the_counter_that_was_off_longest(tmp_path):
    recording = lasting_a_second(Event("cycles", ids=[1, 2]), Event("instructions", ids=[3, 4]))
    for start in range(1000, 2000, 10):
        throttle(recording, start * MILLISECOND, (start + 2) * MILLISECOND)
        throttle(recording, start * MILLISECOND, (start + 6) * MILLISECOND, counter=1)
    throttle(recording, 1500 * MILLISECOND, 1503 * MILLISECOND, event=1)

    _, report, warnings = reported(recording, tmp_path, "--strict", status=3)
    assert (report["throttles"], report["throttled_nanos"]) == (201, 600 * MILLISECOND)
    assert report["throttled_share"] == pytest.approx(0.6)
    assert "cycles was off for 0.60 s of 1.00 s (60.0%)" in warnings["throttled"]["message"]

    _, report, warnings = reported(recording, tmp_path, "--event", "instructions")
    assert report["throttles"] == 1 and warnings["throttled"]["advice"]


@pytest.mark.parametrize("piped", [False, True])
def test_windows_do_not_change_the_share_that_was_throttled(piped):
    recording = Recording()
    for time in range(1000, 2001, 100):
        recording.sample(0x1000, time=time * MILLISECOND)
        if time == 1500:
            throttle(recording, 1500 * MILLISECOND, 1502 * MILLISECOND)
        recording.round()
    report = convert_windows(recording, "450ms", piped=piped).report
    assert report["throttled_share"] == pytest.approx(0.002)


def test_a_task_that_sleeps_while_throttled_loses_only_a_tick(tmp_path):
    recording = lasting_a_second()
    recording.add(Type.THREAD_MAP, ("QQ", 1, PID), bytes(16))
    throttle(recording, 1100 * MILLISECOND, 1900 * MILLISECOND)
    assert reported(recording, tmp_path)[1]["throttled_nanos"] == 10 * MILLISECOND


@pytest.mark.parametrize(("total", "lost"), [(6, 0), (10, 4)])
def test_ticks_folded_into_a_period_are_not_lost(tmp_path, total, lost):
    recording = Recording(Event(period=20_000, flags=DEFAULT_FLAGS | Flag.FREQ))
    for ticks in (1, 3, 1, 5):
        recording.sample(0x1000, period=ticks * 50_000)
    recording.lost_samples(total, time=0)
    run, report, warnings = reported(recording, tmp_path)
    assert (report["folded_ticks"], report["lost_samples"]) == (6, lost)
    assert ("lost_samples" in warnings) == bool(lost)
    assert "larger buffer" not in run.stderr and "rather than -c" not in run.stderr


@pytest.mark.parametrize("was_full", [False, True])
def test_a_larger_buffer_is_advised_for_a_fixed_period_only_if_one_was_full(was_full):
    recording = Recording(Event(fields=DEFAULT_FIELDS & ~Field.PERIOD))
    recording.sample(0x1000)
    if was_full:
        recording.lost(5)
    recording.lost_samples(5, time=0)
    assert ("larger buffer" in convert(recording).warning("5 samples")) == was_full


@pytest.mark.parametrize(
    ("arguments", "name", "lost"),
    [
        ("record --switch-output=8M ./app", "perf.data", 2),
        ("record --switch-output-event sched:sched_process_exit", "perf.data", 2),
        ("record -- ./app --switch-output", "perf.data", 902),
        ("record --timestamp-filename", "perf.data.2026010100000200", 902),
        ("", "perf.data.2026010100000200", 2),  # perf 7.2 records no arguments
        ("", "perf.data.20260101", 902),
    ],
)
def test_the_closing_total_of_several_files_is_not_the_last_ones(tmp_path, arguments, name, lost):
    recording, words = counted(60), ["perf", *arguments.split()]
    strings = [part for word in words for part in features.string(word)]
    recording.features[Feature.CMDLINE] = [("I", len(words)), *strings]
    recording.lost(2)
    recording.lost_samples(902, time=0)
    _, report, warnings = reported(recording.write(tmp_path / name), tmp_path)
    assert report["lost_samples"] == lost
    assert ("losses_of_run" in warnings) == (lost == 2)


def with_late_mapping(rounds, samples, lateness):
    """new.so replaces old.so as round 2 begins, but its record comes `lateness` rounds later."""
    recording = Recording()
    recording.mmap(0x10000, 0x1000, "/gone/old.so", time=1)
    for number in range(rounds):
        for index in range(samples):
            recording.sample(0x10010, [0x10020] * 300, time=(number + 1) * MILLISECOND + index + 1)
        if number == 2 + lateness:
            recording.mmap(0x10000, 0x1000, "/gone/new.so", time=3 * MILLISECOND)
        recording.round()
    return recording


def samples_in_new(profile):
    leaves = [(each.stack[0].mapping.filename, each) for each in profile.samples]
    return sum(each.values["samples"] for name, each in leaves if name == "/gone/new.so")


@pytest.mark.parametrize(("samples", "lateness"), [(5, 9), (300, 1)])
def test_a_mapping_that_is_late_by_little_is_applied(samples, lateness):
    run = convert(with_late_mapping(14, samples, lateness))
    assert samples_in_new(run.profile) == 12 * samples
    assert "came later" not in run.stderr


@pytest.mark.threads
def test_a_mapping_that_is_too_late_is_told_and_acts_alike_in_file_and_pipe():
    recording = with_late_mapping(14, 300, 9)
    runs = [convert(recording, f"-j{threads}") for threads in (1, 4)]
    runs.append(convert(recording.encode("pipe"), piped=True))
    for run in runs:
        run.warning("1 record of a mapping, name or fork came later")
    (count,) = {samples_in_new(run.profile) for run in runs}
    assert 0 < count < 12 * 300


def test_one_file_named_twice_in_a_merge_is_told(tmp_path):
    for name in "ab":
        counted(3).write(tmp_path / f"{name}.data")
    (tmp_path / "link").symlink_to("a.data")
    run = run_converter("--merge", "-o", "-", "a.data", "b.data", "link", cwd=tmp_path)
    assert run.profile.total() == 9
    assert "warning: link: " in run.warning("summed again.*a.data")


@pytest.mark.parametrize(
    ("flags", "has_id", "remedy"),
    [
        (0, True, "record with --buildid-mmap"),
        (Flag.BUILD_ID, True, "record with --no-buildid-mmap"),
        (Flag.BUILD_ID, False, "link with --build-id"),
    ],
)
def test_the_remedy_for_an_unverified_binary_is_one_not_yet_tried(
    build_calls, flags, has_id, remedy
):
    program = build_calls("-pie", "-Wl,--build-id" if has_id else "-Wl,--build-id=none")
    recording = Recording(Event(flags=DEFAULT_FLAGS | flags))
    recording.sample(recording.load(program, identify=None).address("leaf"))
    assert remedy in convert(recording).warning("unverified")


@pytest.mark.parametrize("is_running", [True, False])
def test_the_id_in_the_kernels_mapping_vouches_for_this_machines_vdso(is_running):
    notes = Path("/sys/kernel/notes").read_bytes()
    header = struct.pack("III4s", 4, 20, 3, b"GNU")
    if header not in notes:
        skip("the running kernel has no build ID")
    running = notes.partition(header)[2][:20]
    recording = Recording(Event(flags=DEFAULT_FLAGS | Flag.BUILD_ID))
    kernel_id = running if is_running else bytes(range(20))
    name = "[kernel.kallsyms]_text"
    recording.mmap(KERNEL_START, 1 << 20, name, KERNEL_START, mode=Mode.KERNEL, build_id=kernel_id)
    recording.mmap(0x7FFF00000000, 0x2000, "[vdso]")
    recording.sample(0x7FFF00000900, chain=[])
    told = [line for line in convert(recording).warnings if "[vdso]" in line]
    assert ["--no-buildid-mmap" in line for line in told] == ([] if is_running else [True])
