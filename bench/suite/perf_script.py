"""`perf script` without and with source lines: its time, or how far it gets within the cap."""

import os
import signal
import subprocess
import time
from typing import NamedTuple

from .measure import Bench
from .peers import TARGETS, perf_script
from .recordings import Recording
from .report import Table, duration
from .tools import clean_environment, failure, output_of


class _Run(NamedTuple):
    """Ordered from the fastest to the slowest."""

    stopped: bool
    unprinted: int
    seconds: float


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def _capped_run(bench: Bench, recording: Recording, with_lines: bool) -> _Run:
    command = perf_script(recording, with_lines)
    output, errors = bench.scratch / "script.txt", bench.scratch / "script.errors"
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        began = time.perf_counter()
        environment = clean_environment(recording.home)
        perf = subprocess.Popen(
            command, env=environment, stdout=stdout, stderr=stderr, start_new_session=True
        )
    try:
        finished = _ends_within(perf, bench.cap_seconds)
        seconds = time.perf_counter() - began
    finally:
        if perf.poll() is None:
            os.killpg(perf.pid, signal.SIGKILL)  # with its addr2line children
            perf.wait()
    if not finished:
        printed = output.read_bytes().count(b"\n\n")  # an empty line ends each sample
        return _Run(True, recording.samples - printed, seconds)
    if perf.returncode:
        raise failure(command, perf.returncode, errors.read_text(errors="replace"))
    return _Run(False, 0, seconds)


def _cell(bench: Bench, recording: Recording, with_lines: bool) -> str:
    runs = sorted(_capped_run(bench, recording, with_lines) for _ in range(bench.runs))
    median = runs[(len(runs) - 1) // 2]
    if median.stopped:
        return f"{recording.samples - median.unprinted:,} samples"
    return duration(median.seconds)


def run(bench: Bench) -> Table:
    table = Table("Recording", "No lines", "With lines")
    for name in TARGETS:
        recording = bench.recordings.get(name)
        bench.read(recording)
        table.add(name, _cell(bench, recording, False), _cell(bench, recording, True))
    table.remarks.append(
        f"A count is what {output_of(['perf', '-v']).strip()} had printed when it was stopped, "
        f"after {bench.cap_seconds:g} s."
    )
    return table
