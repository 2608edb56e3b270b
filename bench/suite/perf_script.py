"""`perf script` without and with source lines. A run that is too long is extrapolated."""

import math
import os
import signal
import subprocess
import time
from dataclasses import dataclass

from .measure import Bench, Cost
from .peers import TARGETS, perf_script
from .profile import Profile
from .recordings import Recording
from .report import Table, duration, ratio
from .tools import clean_environment, failure, output_of


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


@dataclass
class _CappedRun:
    bench: Bench
    recording: Recording
    with_lines: bool
    printed_when_stopped: int | None = None

    def __call__(self) -> Cost:
        """Only wall time is measured."""
        command = perf_script(self.recording, self.with_lines)
        output, errors = self.bench.scratch / "script.txt", self.bench.scratch / "script.errors"
        half = self.bench.cap_seconds / 2
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            began = time.perf_counter()
            environment = clean_environment(self.recording.home)
            perf = subprocess.Popen(
                command, env=environment, stdout=stdout, stderr=stderr, start_new_session=True
            )
        try:
            _ends_within(perf, half)
            halfway = output.stat().st_size
            finished = _ends_within(perf, half)
            seconds = time.perf_counter() - began
        finally:
            if perf.poll() is None:
                os.killpg(perf.pid, signal.SIGKILL)  # with its addr2line children
                perf.wait()
        if finished:
            if perf.returncode:
                raise failure(command, perf.returncode, errors.read_text(errors="replace"))
            return Cost(seconds, math.nan, math.nan)

        # An empty line ends each sample. The first half is left out of the rate, as start-up.
        text = output.read_bytes()
        self.printed_when_stopped = printed = text.count(b"\n\n")
        rate = text.count(b"\n\n", halfway) / half
        rest = (self.recording.samples - printed) / rate if rate else math.inf
        return Cost(seconds + rest, math.nan, math.nan)

    def cells(self, cost: Cost, ours: Cost) -> tuple[str, str]:
        total, speed = duration(cost.seconds), ratio(cost.seconds / ours.seconds)
        if self.printed_when_stopped is None:
            return total, speed
        progress = f"({self.printed_when_stopped:,} samples)"
        if math.isinf(cost.seconds):
            cap = self.bench.cap_seconds
            return f"over {cap:g} s {progress}", f"over {ratio(cap / ours.seconds)}"
        return f"~{total} {progress}", f"~{speed}"


def _compare(bench: Bench, table: Table, recording: Recording) -> None:
    plain, lined = _CappedRun(bench, recording, False), _CappedRun(bench, recording, True)
    bench.read(recording)
    ours, plain_cost, lined_cost = bench.alternate(lambda: bench.convert(recording), plain, lined)
    samples = Profile(bench.profile_of(recording)).samples
    table.require_total(recording.name, samples, recording.samples)
    cells = plain.cells(plain_cost, ours) + lined.cells(lined_cost, ours)
    table.add(recording.name, f"**{duration(ours.seconds)}**", *cells)


def run(bench: Bench) -> Table:
    table = Table("Recording", "perf2pprof", "perf, no lines", "Speed", "perf, with lines", "Speed")
    for name in TARGETS:
        _compare(bench, table, bench.recordings.get(name))
    table.remarks.append(
        f"**A figure with ~ is extrapolated, not measured**: {output_of(['perf', '-v']).strip()} "
        f"was stopped after {bench.cap_seconds:g} s, having printed the samples in brackets."
    )
    return table
