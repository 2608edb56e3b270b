"""A pipe whose writer is still running: windows as they come, files that grow, and Ctrl-C."""

import fcntl
import os
import shutil
import signal
import time
import zlib
from pathlib import Path

import pytest
from support import read_profile
from support.batches import counted, names_in
from support.converter import TIMEOUT
from support.jit import CODE, DUMP, Dump, jit_recording, write_under
from support.perfdata import PID, Event, Flag, Record, Recording, Type
from support.windows import SECOND, live_pipe

EVERY = "--every", "10s"
FILLER = Record(Type.FINISHED_INIT, [bytes(32760)]).encode("<") * 128  # more than a pipe holds


def flush(pipe, *samples, rounds=2):
    """Sends (address, second) for each sample. After two rounds, nothing earlier can follow."""
    for address, second in samples:
        pipe.recording.sample(address, time=second * SECOND)
    for _ in range(rounds):
        pipe.recording.round()
    pipe.send()


@pytest.mark.threads
@pytest.mark.parametrize("rounds", [2, 1, 0])
def test_a_window_comes_while_the_writer_is_silent(tmp_path, rounds):
    with live_pipe(tmp_path, Recording(), *EVERY, "-j", 2) as pipe:
        flush(pipe, (0x1000, 1), (0x2000, 11), rounds=rounds)
        assert pipe.next_window().address_stacks() == {(0x1000,): 1}
        flush(pipe, (0x2000, 12), (0x3000, 21), rounds=rounds)
        assert pipe.next_window().address_stacks() == {(0x2000,): 2}
        (last,), messages = pipe.finish()
    assert last.address_stacks() == {(0x3000,): 1} and "came later" not in messages


def test_a_window_does_not_come_amid_a_round(tmp_path):
    with live_pipe(tmp_path, Recording(), *EVERY) as pipe:
        flush(pipe, (0x1000, 1))
        flush(pipe, (0x1000, 11), rounds=0)
        time.sleep(1.5)  # past the converter's patience
        flush(pipe, (0x1000, 2))
        assert [each.total() for each in pipe.finish()[0]] == [2, 1]


def test_a_stream_may_come_compressed_and_a_few_bytes_at_a_time(tmp_path):
    recording, packer = Recording(), zlib.compressobj(wbits=31)
    recording.sample(0x1000, time=SECOND)
    recording.sample(0x2000, time=11 * SECOND)
    recording.round()
    with live_pipe(tmp_path, recording, *EVERY) as pipe:
        packed = packer.compress(pipe.take_unsent()) + packer.flush(zlib.Z_SYNC_FLUSH)
        for at in range(0, len(packed), 3):
            pipe.send(packed[at : at + 3])
            time.sleep(0.001)
        assert pipe.next_window().address_stacks() == {(0x1000,): 1}
        pipe.send(packer.flush())
        (last,), messages = pipe.finish()
    assert last.total() == 1 and "cut short" not in messages


def test_a_folder_that_cannot_be_written_is_found_before_anything_comes(tmp_path):
    with live_pipe(tmp_path, Recording(), *EVERY, "-o", "none/app.pb.gz") as pipe:
        assert "cannot write none/app.000001.pb.gz" in pipe.next_message()


@pytest.mark.threads
def test_the_writer_is_not_held_up_while_a_window_is_being_delivered(tmp_path):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))  # so that it has to wait
    with (
        live_pipe(tmp_path, Recording(), *EVERY, stdout=writer) as pipe,
        open(reader, "rb") as paths,
    ):
        os.close(writer)
        flush(pipe, (0x1000, 1), (0x2000, 11), rounds=1)
        deadline = time.monotonic() + TIMEOUT
        while not (tmp_path / "perf.000001.pb.gz").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        pipe.send(FILLER)
        flush(pipe, (0x2000, 12))
        pipe.process.stdin.close()
        assert paths.read().strip(b"\0").split() == [b"perf.000001.pb.gz", b"perf.000002.pb.gz"]
        assert pipe.process.wait(TIMEOUT) == 0
    assert read_profile(tmp_path / "perf.000002.pb.gz").address_stacks() == {(0x2000,): 2}


def test_a_lasting_run_tells_each_kind_of_warning_when_it_is_first_met(tmp_path):
    with live_pipe(tmp_path, Recording(), *EVERY) as pipe:
        pipe.recording.mmap(0x1000, 0x1000, "/missing/app")
        flush(pipe, (0x1000, 2), (0x1000, 12), rounds=1)  # the window comes a second later
        assert "first in perf.000001.pb.gz: binaries not found" in pipe.next_message()
        flush(pipe, (0x1000, 22), (0x1000, 32))
        summary, total = pipe.finish()[1].splitlines()
    assert "4 samples" in summary and "/missing/app (in 4 stacks)" in total


def test_a_growing_perf_map_is_read_for_each_window(tmp_path):
    with live_pipe(tmp_path, jit_recording(), *EVERY, "--symfs", tmp_path) as pipe:
        path = write_under(tmp_path, f"/tmp/perf-{PID}.map", f"{CODE:x} 10 first\n".encode())
        flush(pipe, (CODE, 2), (CODE + 0x10, 12))
        assert pipe.next_window().leaves() == {"first": 1}
        with path.open("a") as growing:
            growing.write(f"{CODE + 0x10:x} 10 second\n")
        assert [each.leaves() for each in pipe.finish()[0]] == [{"second": 1}]


def dumping_recording():
    recording = jit_recording(Event(flags=Event().flags | Flag.USE_CLOCKID, clock=1))
    recording.mmap(0x7F0000000000, 0x1000, DUMP)
    return recording


@pytest.mark.threads
@pytest.mark.parametrize("spare", [0, 20, None], ids=["empty", "half a header", "a header"])
def test_a_growing_jitdump_is_followed(tmp_path, spare):
    dump = Dump()
    path = write_under(tmp_path, DUMP, dump.data[:spare])

    def grow(size=None):
        with path.open("ab") as growing:
            growing.write(dump.data[path.stat().st_size : size])

    flags = *EVERY, "--symfs", tmp_path, "-j", 2
    with live_pipe(tmp_path, dumping_recording(), *flags) as pipe:
        flush(pipe, (0x1000, 2), (CODE, 12))
        assert pipe.next_window().total() == 1

        index = dump.load(3, 0, 0x40, "first")
        dump.lines(15, 0x100, (0, b"a.js", 7))
        dump.load(15, 0x100, 0x40, "second")
        grow(-30)  # the lines are there, but not all of their function
        flush(pipe, (CODE, 13), (CODE + 0x100, 22))
        assert pipe.next_window().leaves() == {"first": 2}

        dump.move(23, index, 0, 0x200, 0x40)
        dump.load(23, 0, 0x40, "third")
        grow()
        flush(pipe, (CODE, 24), (CODE + 0x200, 25))
        (last,), messages = pipe.finish()
    assert last.leaves() == {"first": 1, "second": 1, "third": 1}
    assert last.location(CODE + 0x100).lines[0].line == 7
    assert "jitdump" not in messages


def test_code_that_a_runtime_has_not_yet_written_to_its_jitdump_gets_a_warning(tmp_path):
    write_under(tmp_path, DUMP, b"")
    with live_pipe(tmp_path, dumping_recording(), *EVERY, "--symfs", tmp_path) as pipe:
        flush(pipe, (CODE, 2), (CODE, 12))
        assert pipe.next_window().leaves() == {"?": 1}
        assert "had not yet written it to the jitdump" in pipe.finish()[1]


def test_a_binary_that_is_overwritten_costs_one_window_and_not_the_run(tmp_path, build_calls):
    old, new = build_calls("-pie"), build_calls("-pie", "-Dleaf=renamed")
    path = shutil.copy(old, tmp_path / "app")
    with live_pipe(tmp_path, Recording(), *EVERY) as pipe:
        app = pipe.recording.load(old, path=path, identify=None)
        leaf = app.address("leaf")
        flush(pipe, (leaf, 2), (leaf, 12))
        assert pipe.next_window().leaves() == {"leaf": 1}
        shutil.copy(new, path)
        flush(pipe, (leaf, 22))
        second = pipe.next_window()
        (last,), messages = pipe.finish()
    assert second.total() == 1 and last.leaves() == {"renamed": 1}
    # Binaries are checked just after a window is announced, so the copy may be in time for that.
    assert second.leaves() == {"renamed": 1} or "has changed since it was mapped" in messages


def test_a_binary_that_was_missing_is_used_once_it_is_there(tmp_path, calls_program):
    with live_pipe(tmp_path, Recording(), *EVERY) as pipe:
        app = pipe.recording.load(calls_program, path=tmp_path / "app")
        leaf = app.address("leaf")
        flush(pipe, (leaf, 2), (0x1000, 12))
        assert pipe.next_window().leaves() == {"?": 1}
        shutil.copy(calls_program, tmp_path / "app")
        flush(pipe, (leaf, 22))
        assert pipe.finish()[0][-1].leaves() == {"leaf": 1}


def test_the_files_of_a_process_are_let_go_though_nothing_else_happens(tmp_path):
    write_under(tmp_path, DUMP, Dump().data)
    with live_pipe(tmp_path, dumping_recording(), *EVERY, "--symfs", tmp_path) as pipe:
        pipe.recording.sample(CODE, time=2 * SECOND)
        pipe.recording.exit(PID)
        is_mapped = []
        for second in range(12, 52, 10):
            pipe.recording.sample(0x1000, pid=PID + 1, time=second * SECOND)
            flush(pipe)
            pipe.next_window()
            is_mapped.append(DUMP in Path(f"/proc/{pipe.process.pid}/maps").read_text())
    assert is_mapped[0] and not is_mapped[-1]


def interrupted(folder, number, *flags, **options):
    """Yields the pipe once the converter has read three samples, and has said that it drains."""
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with live_pipe(folder, counted(3), *flags, **options) as pipe:
        pipe.send()
        pipe.send(FILLER)
        pipe.process.send_signal(number)
        assert "interrupted: reading the rest of the pipe" in pipe.next_message()
        yield pipe


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_first_signal_drains_the_pipe_and_writes_the_profile(tmp_path, number):
    for pipe in interrupted(tmp_path, number):
        flush(pipe, (0x1000, 2))
        pipe.finish()
    assert read_profile(tmp_path / "perf.pb.gz").total() == 4


def test_a_drained_pipe_does_not_pass_for_whole_under_strict(tmp_path):
    for pipe in interrupted(tmp_path, signal.SIGINT, "--strict"):
        pipe.finish(status=3)
    assert read_profile(tmp_path / "perf.pb.gz").total() == 3


def test_a_second_signal_ends_the_run(tmp_path):
    for pipe in interrupted(tmp_path, signal.SIGINT):
        pipe.process.send_signal(signal.SIGTERM)
        assert pipe.process.wait(TIMEOUT) == -signal.SIGTERM
    assert not names_in(tmp_path)


@pytest.mark.slow
def test_a_writer_that_does_not_close_ends_the_run(tmp_path):
    for pipe in interrupted(tmp_path, signal.SIGINT):
        assert "the writer has not closed the pipe" in pipe.next_message()
        assert pipe.process.wait(TIMEOUT) == -signal.SIGINT
    assert not names_in(tmp_path)


def test_the_last_windows_are_written_though_ctrl_c_has_ended_their_reader(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    for pipe in interrupted(tmp_path, signal.SIGINT, *EVERY, stdout=writer):
        os.close(writer)
        flush(pipe, (0x1000, 20))
        assert "perf.000002.pb.gz is written" in pipe.finish()[1]
    assert [read_profile(tmp_path / name).total() for name in names_in(tmp_path)] == [3, 1]
