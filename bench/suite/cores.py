"""How much of a conversion only one thread can do, and what that leaves for more cores to gain."""

import os

from .measure import Bench, Cost
from .peers import TARGETS
from .recordings import Recording
from .report import Table, duration, ratio
from .tools import BenchError

CORES = 16
MOST_SERIAL = 0.15
_MOSTLY_START_UP = "small-dwarf"


def _scan(bench: Bench, recording: Recording) -> Cost:
    """With every sample filtered out, little is left but the scanner's work."""
    command = bench.conversion(recording, "-j1", "--comms", "no such thread")
    return bench.time(command, recording.home, refusal="no sample matches the filters")


def _add_row(bench: Bench, table: Table, name: str) -> None:
    recording = bench.recordings.get(name)
    bench.read(recording)
    one, two, scan = bench.alternate(
        lambda: bench.convert(recording, "-j1"),
        lambda: bench.convert(recording, "-j2"),
        lambda: _scan(bench, recording),
    )
    # While one thread works, the other idles.
    serial = min(max(2 * two.seconds - two.cpu_seconds, 0), two.cpu_seconds)
    share = serial / one.seconds
    on_many = max(serial + (two.cpu_seconds - serial) / CORES, scan.seconds)

    if name != _MOSTLY_START_UP:
        table.require(share < MOST_SERIAL, f"{name} is over {MOST_SERIAL:.0%} serial")
    table.add(
        name,
        duration(one.seconds),
        f"{duration(two.seconds)} ({ratio(one.seconds / two.seconds)})",
        duration(serial),
        f"**{share:.0%}**",
        duration(scan.seconds),
        f"{duration(on_many)} ({ratio(one.seconds / on_many)})",
    )


def run(bench: Bench) -> Table:
    if len(os.sched_getaffinity(0)) < 2:
        raise BenchError("serial time cannot be measured on one CPU")
    table = Table(
        *("Recording", "One thread", "Two threads", "Serial", f"Share (under {MOST_SERIAL:.0%})"),
        *("Scan alone", f"{CORES} cores, computed"),
    )
    for name in TARGETS:
        _add_row(bench, table, name)
    return table
