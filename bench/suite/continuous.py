"""A running perf, of a loop that starts short processes, converted window by window."""

import statistics
import subprocess
import time
from pathlib import Path

from .measure import Bench
from .profile import Profile
from .report import Table, duration, megabytes
from .tools import BenchError, Command, clean_environment, need, output_of

WINDOWS = 120
MOST_GROWTH = 1.1
_LOOP = "while :; do ls / >/dev/null; date >/dev/null; done"


def _resident_mib(pid: int) -> float:
    """0 once it has exited."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmRSS:"):
            return int(line.split()[1]) / 1024
    return 0


def _watch(bench: Bench, copy: Path, paths: Path) -> list[list[float]]:
    """Runs the pipeline. For each tenth of its length, the converter's memory every 20 ms."""
    length, home = bench.stream_seconds, bench.scratch
    record: Command = [need("perf"), "record", "-q", "-e", "cpu-clock", "-g", "-k", "mono"]
    record += ["-o", "-", "--", "timeout", str(length), "sh", "-c", _LOOP]
    convert: Command = [bench.converter, "-", "-q", "--every", f"{length / WINDOWS:.3f}s"]
    tenths: list[list[float]] = [[] for _ in range(10)]
    environment, pipe = clean_environment(home), subprocess.PIPE
    with (
        paths.open("wb") as listing,
        subprocess.Popen(record, cwd=home, env=environment, stdout=pipe) as perf,
        subprocess.Popen(["tee", copy], stdin=perf.stdout, stdout=pipe) as tee,
        subprocess.Popen(
            convert, cwd=home, env=environment, stdin=tee.stdout, stdout=listing
        ) as converter,
    ):
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < length and converter.poll() is None:
            tenths[int(10 * elapsed / length)].append(_resident_mib(converter.pid))
            time.sleep(0.02)
        if not tenths[-1]:
            perf.kill()
            tee.kill()
    if converter.returncode or not tenths[-1]:
        raise BenchError(f"the converter ended early, or with status {converter.returncode}")
    return tenths


def _count_events(recording: Path, kind: str) -> int:
    rows = output_of(["perf", "report", "--stats", "-f", "-i", recording]).splitlines()
    return next(int(row.split()[2]) for row in rows if row.split()[:2] == [kind, "events:"])


def run(bench: Bench) -> Table:
    copy, paths, whole = (bench.scratch / name for name in ("copy.data", "paths", "whole.pb.gz"))
    tenths = _watch(bench, copy, paths)
    windows = [Profile(bench.scratch / path).samples for path in paths.read_text().split()]
    at_once = bench.time([bench.converter, copy, "-o", whole], bench.scratch)

    table = Table("Memory", "Second tenth of the run", "Last tenth", "Growth")
    for name, early, late in (
        ("Median", statistics.median(tenths[1]), statistics.median(tenths[-1])),
        ("Peak", max(tenths[1]), max(tenths[-1])),
    ):
        table.add(name, f"{early:.1f} MiB", f"{late:.1f} MiB", f"{late / early - 1:+.0%}")
        table.require(late <= MOST_GROWTH * early, f"{name.lower()} memory grows")
    table.require_total("the sum of the windows", sum(windows), Profile(whole).samples)
    table.require_total("the sum of the windows", sum(windows), _count_events(copy, "SAMPLE"))
    table.remarks.append(
        f"{duration(bench.stream_seconds)} in {len(windows)} windows: {sum(windows):,} samples of "
        f"{_count_events(copy, 'FORK'):,} processes, in {megabytes(copy.stat().st_size)}. "
        f"One profile of it all takes {at_once.peak_mib:,.0f} MiB."
    )
    return table
