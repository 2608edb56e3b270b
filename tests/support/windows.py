"""Conversions with --every: of whole inputs, and of a pipe that a test writes bit by bit."""

import json
import os
import select
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .converter import TIMEOUT, Run, check_no_crash, run_converter, stage_input
from .faults import started
from .perfdata import layouts
from .profile import read_profile

SECOND = 10**9


@dataclass
class Windows:
    run: Run
    files: dict  # name -> bytes, in the order in which they were announced
    report: dict  # of the input

    @property
    def profiles(self):
        return [read_profile(content) for content in self.files.values()]


def convert_windows(source, every, *flags, piped=False, **options):
    """Converts a path, bytes or a Recording. Exactly the announced files must be there."""
    if hasattr(source, "records"):
        source = source.encode("pipe" if piped else "file")
    with tempfile.TemporaryDirectory() as scratch:
        folder, report = Path(scratch, "out"), Path(scratch, "report")
        folder.mkdir()
        source = stage_input(source, scratch, piped, options)
        words = source, "--every", every, "--report", report, *flags
        run = run_converter(*words, cwd=folder, **options)
        names = run.stdout.decode().splitlines()
        assert sorted(names) == sorted(os.listdir(folder)), run.stderr
        (entry,) = json.loads(report.read_text())["inputs"]
        assert entry["outputs"] == names
        return Windows(run, {name: (folder / name).read_bytes() for name in names}, entry)


def summed(*profiles):
    """Every value of the profiles, added up by column, labels and stack."""
    sums = Counter()
    for profile in profiles:
        for sample in profile.samples:
            stack = tuple((at.address, *at.names) for at in sample.stack)
            for column, value in sample.values.items():
                sums[column, tuple(sorted(sample.labels.items())), stack] += value
    return +sums


class LivePipe:
    """A running converter, to which a recording is sent as it is made."""

    def __init__(self, process, folder, recording):
        self.process, self.folder, self.recording = process, folder, recording
        self.sent = None

    def take_unsent(self):
        """The bytes of what has been added to the recording since the last call."""
        records = self.recording.records
        first, self.sent = self.sent, len(records)
        if first is None:
            return self.recording.encode("pipe")
        return layouts.encode_records(records[first:], "<")

    def send(self, data=None):
        self.process.stdin.buffer.write(self.take_unsent() if data is None else data)
        self.process.stdin.flush()

    @staticmethod
    def _next_line(stream):
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([stream], [], [], TIMEOUT)[0], "the converter is silent"
            byte = os.read(stream.fileno(), 1)
            assert byte, f"the converter has ended, after {line}"
            line += byte
        return line.decode().removesuffix("\n")

    def next_window(self):
        return read_profile(self.folder / self._next_line(self.process.stdout))

    def next_message(self):
        return self._next_line(self.process.stderr)

    def finish(self, status=0):
        """Closes the pipe. Returns the profiles and the messages that have not been taken."""
        paths, messages = self.process.communicate(timeout=TIMEOUT)
        check_no_crash(self.process.returncode, messages)
        assert self.process.returncode == status, messages
        return [read_profile(self.folder / path) for path in (paths or "").split()], messages


@contextmanager
def live_pipe(folder, recording, *flags, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with started(folder, "-", *map(str, flags), **pipes | options) as process:
        yield LivePipe(process, folder, recording)
