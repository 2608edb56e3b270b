"""Which code counts as a runtime's, and the mappings in which it is shown."""

import pytest
from support import convert
from support.jit import CODE, DUMP, Dump, jit_recording, reusing_dump, write_under
from support.perfdata import PID, Event, Flag, Recording

CLOCK_MONOTONIC = 1
SECOND = 10**9
FILES = ["/app/Library.dll", "/app/Absent.dll", "/dev/shm/code (deleted)"]


def monotonic():
    return Event(flags=Event().flags | Flag.USE_CLOCKID, clock=CLOCK_MONOTONIC)


def write_map(root, text, pid=PID):
    write_under(root, f"/tmp/perf-{pid}.map", text.encode())


def shown(run):
    leaves = [each.stack[0] for each in run.profile.samples]
    return {(each.address, each.names[0], each.mapping.filename) for each in leaves}


def test_reprotected_code_stays_in_one_mapping():
    recording = jit_recording()
    for index in range(300):
        recording.mmap(CODE, 0x1000 * (1 + index % 7), "//anon", CODE, prot=5)
        recording.sample(CODE + index % 3)
    recording.mmap(CODE + 0x200000, 0x1000, "/memfd:doublemapper (deleted)", 0x5000)
    recording.sample(CODE + 0x200000)
    profile = convert(recording).profile
    assert [(each.filename, each.start, each.limit) for each in profile.mappings] == [
        (f"[jit {PID}]", CODE, CODE + 0x201000)
    ]
    assert len(profile.samples) == 4


def test_only_another_function_at_an_address_needs_another_mapping(tmp_path):
    dump = reusing_dump()
    dump.load(30, 0, 0x40, "first")
    write_under(tmp_path, DUMP, dump.data)
    recording = jit_recording(monotonic())
    recording.mmap(0x7F0000000000, 0x1000, DUMP)
    for time, offset in (15, 0x10), (15, 0x100), (15, 0x900), (25, 0x10), (35, 0x10):
        recording.sample(CODE + offset, time=time * SECOND)
    assert shown(convert(recording, "--symfs", tmp_path)) == {
        (CODE + 0x10, "first", f"[jit {PID}]"),
        (CODE + 0x10, "second", f"[jit {PID} #2]"),
        (CODE + 0x100, "lasting", f"[jit {PID}]"),
        (CODE + 0x900, "?", f"[jit {PID}]"),
    }


def file_recording(root, path, *pids):
    write_under(root, FILES[0], b"MZ" + bytes(5000))
    recording = Recording(monotonic())
    for pid in pids:
        recording.comm("vm", exec=True, pid=pid)
        recording.mmap(CODE, 0x1000, path, 0x1000, pid=pid)
    return recording


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize("source", ["map", "dump"])
def test_runtime_names_code_in_a_file_that_is_not_to_be_had(tmp_path, path, source):
    recording = file_recording(tmp_path, path, PID)
    if source == "map":
        write_map(tmp_path, f"{CODE:x} 40 precompiled\n")
    else:
        dump = Dump()
        dump.load(10, 0, 0x40, "precompiled")
        write_under(tmp_path, DUMP, dump.data)
        recording.mmap(0x7F0000000000, 0x1000, DUMP)
    recording.sample(CODE + 8, time=15 * SECOND)
    run = convert(recording, "--symfs", tmp_path)
    assert shown(run) == {(CODE + 8, "precompiled", f"[jit {PID}]")}
    assert path not in run.stderr

    recording.sample(CODE + 0x40, time=15 * SECOND)
    run = convert(recording, "--symfs", tmp_path)
    assert (CODE + 0x40, "?", path) in shown(run)
    assert path in run.warning("binaries not")


def test_processes_that_share_such_a_file_each_have_their_own_names(tmp_path):
    recording = file_recording(tmp_path, FILES[0], 1, 2, 3)
    for pid in 1, 2, 3:
        recording.sample(CODE, pid=pid)
    for pid in 1, 2:
        write_map(tmp_path, f"{CODE:x} 40 of{pid}\n", pid)
    samples = convert(recording, "--symfs", tmp_path).profile.samples
    assert {each.labels["pid"]: each.names[0] for each in samples} == {1: "of1", 2: "of2", 3: "?"}


def test_dotnet_is_told_what_would_name_its_assemblies(tmp_path):
    recording = Recording()
    recording.comm("dotnet", exec=True)
    recording.mmap(0x400000, 0x1000, "/usr/bin/dotnet")
    recording.mmap(CODE, 0x1000, FILES[1])
    recording.sample(CODE, [0x400010])
    warning = convert(recording, "--symfs", tmp_path).warning("precompiled")
    assert FILES[1] in warning and "DOTNET_PerfMapEnabled=1" in warning

    write_under(tmp_path, DUMP, Dump().data)
    recording.mmap(0x7F0000000000, 0x1000, DUMP)
    recording.sample(CODE, [0x400010])
    assert "DOTNET_" not in convert(recording, "--symfs", tmp_path).warning("precompiled")


@pytest.mark.parametrize(
    "text, told",
    [("", "names none"), ("1000 10 stale\n", "names none"), (f"{CODE:x} 1 f\n", "less than half")],
)
def test_map_that_misses_the_samples_gets_a_warning(tmp_path, text, told):
    write_map(tmp_path, text)
    recording = jit_recording()
    for offset in range(3):
        recording.sample(CODE + offset)
    assert f"[jit {PID}] (in 3 stacks)" in convert(recording, "--symfs", tmp_path).warning(told)


def test_dump_that_misses_the_samples_is_not_called_absent(tmp_path):
    write_under(tmp_path, DUMP, Dump().data)
    recording = jit_recording(monotonic())
    recording.mmap(0x7F0000000000, 0x1000, DUMP)
    recording.sample(CODE)
    convert(recording, "--symfs", tmp_path).warning("names none")
