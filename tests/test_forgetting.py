"""What has exited or been replaced is freed, and no sample is the worse for it."""

import random
import resource
import struct
from collections import Counter

import pytest
from support import convert, skip
from support.converter import is_sanitized
from support.faults import limit
from support.jit import CODE, DUMP, reusing_dump, write_under
from support.perfdata import (
    DEFAULT_FIELDS,
    KERNEL_START,
    PID,
    Event,
    Field,
    Flag,
    ReadFormat,
    Recording,
    Type,
    layouts,
)
from support.perfdata.event import DEFAULT_FLAGS
from support.tracepoints import Switches
from support.windows import SECOND, convert_windows, summed

pytestmark = pytest.mark.slow
BASE = 0x400000
# The timeline is collected after some 8,000 changes, and frees what was past the time before.
AN_AGE = 5000


def let_processes_pass(recording, count=AN_AGE, each=lambda: None):
    """Short processes without samples, in rounds."""
    for number in range(count):
        pid = 100_000 + number
        recording.fork(pid, parent=1)
        recording.comm("short", exec=True, pid=pid)
        recording.mmap(BASE + number * 0x1000, 0x1000, "/missing/short", pid=pid)
        recording.exit(pid)
        if number % 100 == 99:
            each()
            recording.round()


def start(recording, name, pid=PID):
    recording.comm(name, exec=True, pid=pid)
    recording.mmap(BASE, 0x1000, f"/missing/{name}", pid=pid)


def identities(*profiles, column="samples"):
    """{(process, thread, file): sum}"""

    def identity(sample):
        mapping = sample.stack[0].mapping
        names = sample.labels.get("process"), sample.labels.get("thread")
        return *names, mapping and mapping.filename

    return sum((Counter(each.group(identity, column)) for each in profiles), Counter())


@pytest.fixture(scope="module")
def churn():
    """Processes that reuse their numbers, fork, rename, exec and remap; and who each sample is."""
    rng, expected, living = random.Random(8), Counter(), {}
    recording = Recording(Event(fields=DEFAULT_FIELDS | Field.CPU))
    for step in range(45_000):
        pid, cpu, chance = rng.randrange(2, 300), rng.randrange(3), rng.random()
        if pid not in living and living and chance < 0.5:
            parent = rng.choice(list(living))
            recording.fork(pid, parent=parent, cpu=cpu)
            living[pid] = living[parent]
        elif pid not in living or chance < 0.1:
            recording.comm(f"run{step}", exec=True, pid=pid, cpu=cpu)
            recording.mmap(BASE, 0x1000, f"/missing/{step}", pid=pid, cpu=cpu)
            living[pid] = f"run{step}", f"/missing/{step}"
        elif chance < 0.45:
            recording.mmap(BASE, 0x1000, f"/missing/{step % 999}.so", pid=pid, cpu=cpu)
            living[pid] = living[pid][0], f"/missing/{step % 999}.so"
        elif chance < 0.75:
            recording.comm(f"as{step}", pid=pid, cpu=cpu)
            living[pid] = f"as{step}", living[pid][1]
        elif chance < 0.85:
            recording.sample(BASE + 8, [BASE + 0x20], pid=pid, cpu=cpu)
            expected[(living[pid][0], *living[pid])] += 1
        else:
            recording.exit(pid, cpu=cpu)
            del living[pid]
        if step % 700 == 0:
            recording.round()
    return recording, expected


@pytest.mark.threads
@pytest.mark.parametrize("layout", ["pipe", "directory"])
def test_every_sample_keeps_its_names_and_mapping_amid_churn(tmp_path, churn, layout):
    recording, expected = churn
    path = recording.write(tmp_path / "perf.data", layout)
    runs = [convert(path, "-j", jobs) for jobs in (1, 4)]
    assert runs[0].output == runs[1].output and identities(runs[0].profile) == expected
    windows = convert_windows(path, "5ms", "-j", 4)
    assert len(windows.files) > 5 and summed(*windows.profiles) == summed(runs[0].profile)
    assert "came later" not in runs[0].stderr + windows.run.stderr


def test_a_process_outlives_its_first_thread():
    recording = Recording()
    start(recording, "server")
    recording.fork(PID, tid=PID + 1)
    recording.comm("worker", tid=PID + 1)
    recording.exit(PID)
    let_processes_pass(recording, 2 * AN_AGE)
    recording.sample(BASE, tid=PID + 1)
    assert identities(convert(recording).profile) == {("server", "worker", "/missing/server"): 1}


def test_a_thread_that_was_renamed_long_ago_is_not_taken_for_one_that_an_exec_ended():
    recording = Recording()
    start(recording, "server")
    recording.fork(PID, tid=PID + 1)
    recording.comm("worker", tid=PID + 1)
    let_processes_pass(recording, 2 * AN_AGE)
    recording.sample(BASE, tid=PID + 1)
    assert identities(convert(recording).profile) == {("server", "worker", "/missing/server"): 1}


def test_a_process_keeps_its_name_for_as_long_as_its_teardown_is_sampled():
    recording = Recording()
    start(recording, "huge")
    recording.exit(PID)
    let_processes_pass(recording, 2 * AN_AGE, each=lambda: recording.sample(BASE))
    expected = {("huge", "huge", "/missing/huge"): 2 * AN_AGE // 100}
    assert identities(convert(recording).profile) == expected


def test_a_process_that_exited_long_ago_is_forgotten():
    recording = Recording()
    start(recording, "gone")
    recording.exit(PID)
    let_processes_pass(recording, 2 * AN_AGE)
    recording.sample(BASE)
    assert identities(convert(recording).profile) == {(None, None, None): 1}


def test_a_sleeper_keeps_the_world_in_which_it_fell_asleep():
    recording = Switches()
    start(recording, "before")
    recording.fork(PID, tid=PID + 1)
    recording.fork(PID, tid=PID + 2)
    asleep = recording.time + 1
    recording.block(BASE, asleep, None, tid=PID + 1)
    recording.switch(out=True, tid=PID + 2, time=asleep)
    recording.comm("after")
    recording.mmap(BASE, 0x1000, "/missing/after")
    let_processes_pass(recording, 2 * AN_AGE)
    awake = recording.time + 1
    for tid in (PID + 1, PID + 2):
        recording.switch(out=False, tid=tid, time=awake)
    expected = {
        ("before", "before", "/missing/before"): awake - asleep,
        ("before", "before", None): awake - asleep,
    }
    assert identities(convert(recording).profile, column="off_cpu") == expected
    assert identities(*convert_windows(recording, "5ms").profiles, column="off_cpu") == expected


def test_a_thread_that_takes_the_number_of_the_first_by_exec_may_sleep_for_long():
    recording = Switches()
    start(recording, "launcher")
    recording.fork(PID, tid=PID + 1)
    recording.exit(PID)
    start(recording, "server")
    asleep = recording.time + 1
    recording.block(BASE, asleep, None)
    let_processes_pass(recording, 3 * AN_AGE)
    awake = recording.time + 1
    recording.switch(out=False, time=awake)
    expected = {("server", "server", "/missing/server"): awake - asleep}
    assert identities(convert(recording).profile, column="off_cpu") == expected


def test_the_sums_of_perf_record_off_cpu_find_tasks_that_exited_long_ago():
    recording = Recording(Event(), Event("offcpu-time", period=1))
    start(recording, "gone")
    recording.exit(PID)
    let_processes_pass(recording, 2 * AN_AGE)
    recording.sample(BASE, event=recording.events[1], period=9, time=0xFFFFFFFF00000000)
    expected = {("gone", "gone", "/missing/gone"): 9}
    assert identities(convert(recording).profile, column="off_cpu") == expected


@pytest.mark.parametrize("overwrites", [True, False])
def test_a_sample_from_long_ago_is_right_with_overwrite_and_else_gets_a_warning(overwrites):
    recording = Recording(Event(flags=DEFAULT_FLAGS | Flag.WRITE_BACKWARD * overwrites))
    start(recording, "before")
    then = recording.time + 1
    start(recording, "after")
    let_processes_pass(recording, 2 * AN_AGE)
    recording.sample(BASE, time=then)
    run = convert(recording)
    assert ("1 sample came later" in run.stderr) != overwrites
    assert list(run.profile.by_label("process")) == ["before" if overwrites else "after"]


def test_code_made_at_run_time_is_named_after_it_has_been_unloaded(tmp_path):
    write_under(tmp_path, DUMP, reusing_dump().data)
    recording = Recording(Event(flags=DEFAULT_FLAGS | Flag.USE_CLOCKID, clock=1))
    recording.time = 11 * SECOND
    for age in range(2):
        recording.comm("vm", exec=True)
        recording.mmap(CODE, 0x100000, "//anon", CODE, prot=7)
        recording.mmap(0x7F0000000000, 0x1000, DUMP)
        recording.ksymbol(KERNEL_START, 16, f"bpf_prog_{age}")
        recording.sample(CODE + 0x100, kernel=[KERNEL_START])
        recording.ksymbol(KERNEL_START, 16, f"bpf_prog_{age}", unregister=True)
        recording.exit(PID)
        let_processes_pass(recording, 2 * AN_AGE)
    expected = [{(f"bpf_prog_{age}", "lasting", "[truncated stack]"): 1} for age in range(2)]
    assert convert(recording, "--symfs", tmp_path).profile.stacks() == expected[0] | expected[1]
    windows = convert_windows(recording, "5ms", "--symfs", tmp_path)
    assert [each.stacks() for each in windows.profiles] == expected


@pytest.mark.threads
def test_a_binary_that_was_let_go_is_found_again(calls_program):
    recording = Recording()
    for _ in range(2):
        recording.comm("app", exec=True)
        app = recording.load(calls_program)
        recording.sample(app.address("leaf"), [app.after_call("top", "leaf")])
        recording.exit(PID)
        let_processes_pass(recording, 2 * AN_AGE, each=lambda: recording.sample(BASE, pid=2))
    profiles = convert_windows(recording, "5ms", "-j", 2).profiles
    assert sum(each.stacks().get(("leaf", "top"), 0) for each in profiles) == 2


@pytest.mark.threads
def test_tallies_that_outgrow_their_share_add_up_as_one(tmp_path):
    """A group multiplies each deep stack, so a few megabytes of samples outgrow a tally."""
    options = {
        "fields": DEFAULT_FIELDS | Field.READ,
        "read_format": ReadFormat.GROUP | ReadFormat.ID,
    }
    recording = Recording(*(Event("cycles", ids=[n], **options) for n in range(1, 41)))
    recording.mmap(CODE, 0x1000, "//anon", CODE, prot=7)
    recording.fork(PID + 1)
    for number in range(1, 601):
        pid, counters = PID + number % 2, [(id, id * number) for id in range(1, 41)]
        recording.comm(f"name{number % 3}", pid=pid)
        recording.sample(CODE + number % 200, [CODE + 0x800] * 1000, counters=counters, pid=pid)
    path = recording.write(tmp_path / "perf.data")
    runs = [convert(path, "-j", jobs, "--labels", "process") for jobs in (1, 16)]
    assert runs[0].output == runs[1].output
    assert (runs[1].profile.pair(0), runs[1].profile.pair(39)) == ((600, 600), (600, 24000))


def repeated(recording, first, count):
    """The pipe, with its records from `first` on repeated at later times, each with its own pid."""
    prefix = len(recording.encode("pipe")) - len(
        unit := layouts.encode_records(recording.records[first:], "<")
    )
    times = [struct.pack("<Q", record.time) for record in recording.records[first:] if record.time]
    parts, pid = [recording.encode("pipe")[:prefix]], struct.pack("<I", 0x5EEDED)
    for number in range(count):
        copy = unit.replace(pid, struct.pack("<I", 10_000 + number))
        for index, old in enumerate(times):
            copy = copy.replace(old, struct.pack("<Q", 2 * SECOND + number * len(times) + index))
        parts.append(copy)
    return b"".join(parts)


@pytest.mark.parametrize("has_rounds", [True, False])
def test_many_tasks_fit_in_little_memory(tmp_path, has_rounds):
    if is_sanitized():
        skip("a sanitizer needs unlimited address space")
    recording, pid = Switches(traced=False), 0x5EEDED
    recording.sample_switch(BASE, SECOND)
    recording.fork(pid)
    start(recording, "short", pid=pid)
    for library in range(1, 6):
        recording.mmap(BASE + library * 0x1000, 0x1000, f"/missing/{library}.so", pid=pid)
    recording.switch(out=True, pid=pid)
    recording.exit(pid)
    if has_rounds:
        recording.add(Type.FINISHED_ROUND)
    path = tmp_path / "perf.data"
    path.write_bytes(repeated(recording, 1, 150_000))
    run = convert(path, "-j", 1, preexec_fn=limit(resource.RLIMIT_DATA, 48 << 20))
    path.unlink()
    assert run.profile.total() == 1
