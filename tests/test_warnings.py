"""The summary, and the warnings about lost samples and doubtful or missing binaries."""

import re

import pytest
from support import convert
from support.perfdata import Event, Field, Flag, ReadFormat, Recording
from support.perfdata.event import DEFAULT_FLAGS

BASE = 0x400000


@pytest.fixture
def sound(calls_program):
    """A recording with 123 samples and nothing to warn of."""
    recording = Recording(Event(read_format=ReadFormat.ID | ReadFormat.LOST))
    recording.comm("calls", exec=True)
    leaf = recording.load(calls_program).address("leaf")
    for _ in range(123):
        recording.sample(leaf, chain=[])
    return recording


def test_a_sound_recording_gets_one_summary_line(sound):
    run = convert(sound, "--strict")
    (summary,) = run.stderr.splitlines()
    assert "123 samples" in summary and "perf.pb.gz" in summary
    assert run.stdout == b""


def test_lost_samples_are_reported_once_and_not_added(sound):
    sound.lost(400)
    sound.lost(56)
    run = convert(sound)
    assert run.profile.pair() == (123, 123000)
    assert "456" in run.warning("lost")
    assert convert(sound, "--strict", status=3).profile.total() == 123
    assert convert(sound, "-q").stderr == ""


def test_a_loss_that_perf_repeats_at_exit_is_counted_once(sound):
    sound.lost(440)
    sound.lost_samples(7)  # dropped by the hardware, and so another loss
    sound.lost_samples(448, time=0)
    assert "455" in convert(sound).warning("lost")


def test_samples_filtered_on_purpose_are_no_loss(sound):
    sound.lost_samples(50, misc=0x8000)
    assert convert(sound, "--strict").warnings == []


def test_missing_binaries_share_one_warning_and_keep_their_samples(sound):
    for number, name in enumerate(["/missing/one.so", "/missing/two.so", "/missing/unused.so"]):
        sound.mmap(BASE + 0x1000 * number, 0x1000, name)
    for address in [BASE, BASE + 0x1000] * 10:
        sound.sample(address)
    run = convert(sound)
    assert run.profile.total() == 143
    assert "two.so" in run.warning("one.so") and "unused.so" not in run.stderr
    convert(sound, "--strict", status=3)


def test_a_binary_with_another_build_id_is_never_used(calls_program):
    recording = Recording()
    app = recording.load(calls_program, identify=None)
    recording.build_id(calls_program, b"\x77" * 20)
    call = app.call("top", "leaf")
    recording.sample(app.address("leaf"), [call.end])
    run = convert(recording)
    assert run.profile.stacks() == {("?", "?"): 1}
    assert run.profile.samples[0].addresses[1] == call.end - 1  # nor are its code bytes
    assert run.profile.mappings[0].build_id == "77" * 20
    assert str(calls_program) in run.warning("build.id")


def test_the_build_id_in_a_mapping_wins_over_the_feature(calls_program):
    recording = Recording()
    recording.build_id(calls_program, b"\x77" * 20)
    recording.sample(recording.load(calls_program, identify="mmap").address("leaf"))
    assert convert(recording).profile.leaves() == {"leaf": 1}


def test_a_short_build_id_padded_by_an_old_perf_still_matches(build_calls):
    program = build_calls("-Wl,--build-id=md5")
    recording = Recording()
    app = recording.load(program, identify=None)
    recording.build_id(program, app.elf.build_id, has_size=False)
    recording.sample(app.address("leaf"))
    profile = convert(recording).profile
    assert profile.leaves() == {"leaf": 1}
    assert profile.mappings[0].build_id == app.elf.build_id.hex()  # pprof compares it as text


def test_files_without_recorded_ids_are_used_and_one_line_says_so(build_calls, calls_program):
    recording = Recording()
    for program in (calls_program, build_calls("-shared")):
        recording.sample(recording.load(program, identify=None).address("leaf"))
    run = convert(recording)
    assert run.profile.leaves() == {"leaf": 2}
    assert run.warning("unverified")


@pytest.mark.parametrize(
    "event, hint",
    [
        ({}, "--switch-output"),
        ({"flags": DEFAULT_FLAGS | Flag.WRITE_BACKWARD}, "--overwrite"),
        ({"fields": Field.IP | Field.TID | Field.PERIOD}, "-T"),
    ],
)
def test_samples_outside_every_mapping_are_explained(event, hint):
    recording = Recording(Event(**event))
    recording.mmap(BASE, 0x1000, "/app")
    for address in (BASE, BASE, BASE, BASE + 0x1000):
        recording.sample(address)
    warning = convert(recording).warning("no recorded mapping")
    assert "25% of stacks (1)" in warning
    assert hint in warning


def test_chains_that_stray_are_put_down_to_missing_frame_pointers():
    recording = Recording()
    recording.mmap(BASE, 0x1000, "/app")
    recording.sample(BASE, [BASE + 8, 0x123456789])
    assert "-fno-omit-frame-pointer" in convert(recording).warning("ended early")


def test_a_recording_cannot_put_control_characters_on_the_terminal():
    hostile = "\x1b[2J\r\n\x07\u009b"
    recording = Recording(Event(f"event{hostile}", type=4), arch=f"arch{hostile}")
    recording.comm(f"c{hostile}", exec=True)
    recording.mmap(BASE, 0x1000, f"/missing/path{hostile}")
    recording.sample(BASE, [BASE + 8])
    shown = convert(recording, "-v").stderr
    assert "/missing/path" in shown
    for flags in (["--comms", "other"], ["--event", "other"]):
        shown += convert(recording, *flags, status=1).stderr
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", shown)
