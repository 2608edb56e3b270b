"""Recordings that outgrow the memory budget, and the temporary files that they then need."""

import os
import random
import resource
import struct

import pytest
from support import convert, skip
from support.converter import is_sanitized
from support.faults import limit
from support.perfdata import DEFAULT_FIELDS, PID, Event, Field, Flag, Recording, Type
from support.perfdata.event import DEFAULT_FLAGS, IP, SP

pytestmark = pytest.mark.slow
BUDGET = 80 << 20
STACK_SIZE, SAMPLES, PROCESSES = 60000, 1600, 8
assert STACK_SIZE * SAMPLES > BUDGET + (8 << 20)


def stack_dumps(program, has_rounds):
    """Processes that keep loading `program` elsewhere, so a sample makes sense only at its time.

    The last sample waits for a switch that never comes, and so is taken out of its chunk.
    """
    options = {"fields": DEFAULT_FIELDS | Field.CPU, "flags": DEFAULT_FLAGS | Flag.CONTEXT_SWITCH}
    names = "cpu-clock", "context-switches"
    recording = Recording(*(Event.dwarf(name, stack_size=STACK_SIZE, **options) for name in names))
    noise, places = random.Random(1).randbytes(512), {}
    for number in range(SAMPLES + 1):
        pid, cpu = PID + number % PROCESSES, number % 3
        if number % 200 < PROCESSES:
            recording.comm(f"run{number // 200}", exec=True, pid=pid, cpu=cpu)
            places[pid] = recording.load(program, pid=pid, cpu=cpu)
        app = places[pid]
        if not number:
            back = app.after_call("middle", "leaf") - app.bias
        ip, stack = app.address("leaf"), struct.pack("<Q", back + app.bias) + noise
        event = recording.events[number == SAMPLES]
        registers = {IP: ip, SP: 0x7FFF0000}
        recording.sample(ip, registers=registers, stack=stack, event=event, pid=pid, cpu=cpu)
        if has_rounds and number % 50 == 49:
            recording.round()
    recording.switch(out=True, pid=pid, cpu=cpu)
    return recording


def samples_of(profile):
    return sorted(
        (sorted(each.labels.items()), [(at.address, at.names) for at in each.stack], each.values)
        for each in profile.samples
    )


@pytest.fixture(scope="module")
def roundless(calls_program):
    return stack_dumps(calls_program, has_rounds=False)


@pytest.fixture(scope="module")
def streams(roundless):
    return {zstd: roundless.encode("pipe", zstd=zstd) for zstd in (None, Type.COMPRESSED)}


@pytest.fixture(scope="module")
def expected(calls_program):
    """With rounds nothing waits, so no temporary file is needed."""
    stream = stack_dumps(calls_program, has_rounds=True).encode("pipe")
    profile = convert(stream, piped=True, env={"TMPDIR": "/nonexistent"}).profile
    assert profile.total() == profile.total(under="middle") == SAMPLES
    assert profile.total("context_switches_samples") == 1
    return samples_of(profile)


@pytest.mark.threads
@pytest.mark.parametrize("zstd, jobs", [(None, 1), (None, 4), (Type.COMPRESSED, 4)])
def test_a_large_pipe_without_rounds_gives_the_same_samples(
    tmp_path, streams, expected, zstd, jobs
):
    run = convert(streams[zstd], "-j", jobs, piped=True, env={"TMPDIR": tmp_path})
    assert samples_of(run.profile) == expected
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED])
@pytest.mark.parametrize("layout", ["file", "directory"])
def test_large_files_without_rounds_give_the_same_samples(
    tmp_path, roundless, expected, layout, zstd
):
    path = roundless.write(tmp_path / "perf.data", layout, zstd=zstd)
    profile = convert(path, "-j", 2).profile
    for file in [path] if path.is_file() else path.iterdir():
        file.unlink()
    assert samples_of(profile) == expected


@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED])
def test_a_full_disk_under_waiting_samples_is_an_error(tmp_path, streams, zstd):
    options = {"env": {"TMPDIR": tmp_path}, "preexec_fn": limit(resource.RLIMIT_FSIZE, 1000)}
    run = convert(streams[zstd], piped=True, status=1, **options)
    assert f"temporary file in {tmp_path} (set TMPDIR" in run.stderr
    assert "File too large" in run.stderr and not list(tmp_path.iterdir())


def test_a_missing_folder_for_waiting_samples_is_an_error(streams):
    run = convert(streams[Type.COMPRESSED], piped=True, status=1, env={"TMPDIR": "/nonexistent"})
    assert "temporary file in /nonexistent" in run.stderr


def test_what_came_compressed_waits_compressed(streams, expected):
    options = {"preexec_fn": limit(resource.RLIMIT_FSIZE, 1 << 20)}
    assert samples_of(convert(streams[Type.COMPRESSED], piped=True, **options).profile) == expected


@pytest.mark.parametrize("layout", ["pipe", "file"])
def test_a_file_too_large_to_map_is_streamed_if_its_layout_allows(tmp_path, layout):
    if is_sanitized():
        skip("a sanitizer needs unlimited address space")
    recording = Recording()
    for _ in range(100):
        recording.sample(0x1000)
    recording.round()
    path, size = tmp_path / "perf.data", 1 << 30
    recording.add(Type.AUXTRACE, ("QQQIIII", size, 0, 0, 0, PID, 0, 0))
    os.truncate(recording.write(path, layout), path.stat().st_size + size)  # the trace is a hole

    options = {"preexec_fn": limit(resource.RLIMIT_AS, size // 2), "status": int(layout == "file")}
    run = convert(path, "-j", 1, **options)
    assert "ulimit -v" in run.stderr if run.status else run.profile.total() == 100
