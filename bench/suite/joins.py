"""How many cut stacks joining completes, how many it gets wrong, and what it costs.

A program is recorded with the largest dump, which gives the true stacks. Then the dumps are cut to
the usual size, but for every twentieth where those stand for a second, slow event.
"""

import struct
import subprocess
from pathlib import Path

from .measure import Bench
from .profile import Profile, Stack
from .report import Table
from .tools import Command, clean_environment, need

LARGEST_DUMP, USUAL_DUMP, SAMPLES_PER_DEEP_SAMPLE = 65528, 8192, 20
MOST_WRONG = 0.005
_SOURCE = Path(__file__).resolve().parents[1] / "workloads/cxx.cc"
_PROGRAMS: dict[str, Command] = {
    compiler: [compiler, "-O1", "-std=c++17", "-c", _SOURCE, "-o", "/dev/null"]
    for compiler in ("clang++", "g++")
}

_PIPE_HEADER_SIZE, _ATTR, _SAMPLE = 16, 64, 9
_BEFORE_CPU = 0x1024F  # IP, TID, TIME, ADDR, ID, STREAM_ID and IDENTIFIER: a word each


def _record(command: Command, home: Path) -> bytes:
    need(str(command[0]))
    record: Command = [need("perf"), "record", "-q", "-m", "32M", "-e", "cpu-clock:u", "-F", "999"]
    record += ["--sample-cpu", "--period", "--call-graph", f"dwarf,{LARGEST_DUMP}", "-o", "-"]
    environment = clean_environment(home)
    return subprocess.check_output([*record, "--", *command], cwd=home, env=environment)


def _cut(sample: bytearray, chain_at: int, register_count: int) -> None:
    (chain_length,) = struct.unpack_from("=Q", sample, chain_at)
    abi_at = chain_at + 8 * (1 + chain_length)
    size_at = abi_at + 8 + (8 * register_count if any(sample[abi_at : abi_at + 8]) else 0)
    (size,) = struct.unpack_from("=Q", sample, size_at)
    if size > USUAL_DUMP:
        (valid,) = struct.unpack_from("=Q", sample, size_at + 8 + size)
        end = size_at + 8 + USUAL_DUMP
        sample[end : size_at + 16 + size] = struct.pack("=Q", min(valid, USUAL_DUMP))
        struct.pack_into("=Q", sample, size_at, USUAL_DUMP)
        struct.pack_into("=H", sample, 6, len(sample))


def _write(stream: bytes, path: Path, uncut_every: int) -> None:
    """Each sample gets a number for its CPU. `uncut_every` is 0 to cut them all."""
    at, number, cpu_at, register_count = _PIPE_HEADER_SIZE, 0, 0, 0
    with path.open("wb") as out:
        out.write(stream[:at])
        while at < len(stream):
            kind, size = struct.unpack_from("=I2xH", stream, at)
            record, at = bytearray(stream[at : at + size]), at + size
            if kind == _ATTR and not cpu_at:
                fields, registers = struct.unpack_from("=32xQ48xQ", record)
                cpu_at = 8 + 8 * (fields & _BEFORE_CPU).bit_count()
                register_count = registers.bit_count()
            elif kind == _SAMPLE:
                number += 1
                struct.pack_into("=I", record, cpu_at, number)
                if not uncut_every or number % uncut_every:
                    _cut(record, cpu_at + 16, register_count)  # past the CPU and the period
            out.write(record)


def _convert(bench: Bench, path: Path, *flags: str) -> Command:
    return [bench.converter, path, "-o", bench.scratch / "joins.pb.gz", *flags]


def _stacks(bench: Bench, path: Path, *flags: str) -> dict[int, Stack]:
    bench.time(_convert(bench, path, "--labels", "cpu", *flags), bench.scratch)
    return Profile(bench.scratch / "joins.pb.gz").stacks_by_label()


def _shares(truth: dict[int, Stack], found: dict[int, Stack]) -> tuple[float, float]:
    """Of the stacks that are whole and right, and of those with any wrong frame."""
    whole = wrong = 0
    for number, true in truth.items():
        addresses, is_whole = found[number]
        whole += found[number] == true
        wrong += addresses != true.addresses[: None if is_whole else len(addresses)]
    return whole / len(truth), wrong / len(truth)


def _cost(bench: Bench, path: Path, home: Path) -> float:
    plain, joining = bench.alternate(
        lambda: bench.time(_convert(bench, path, "--no-join"), home),
        lambda: bench.time(_convert(bench, path), home),
    )
    return joining.seconds / plain.seconds - 1


def run(bench: Bench) -> Table:
    table = Table("Program", "Samples", "Whole: `--no-join`", "Joined", "With a deep event")
    path, costs = bench.scratch / "joins.data", []
    for name, command in _PROGRAMS.items():
        stream = _record(command, bench.scratch)
        _write(stream, path, uncut_every=1)
        truth = {
            number: stack
            for number, stack in _stacks(bench, path, "--no-join").items()
            if stack.is_whole and number % SAMPLES_PER_DEEP_SAMPLE
        }
        _write(stream, path, uncut_every=0)
        cells = [f"{_shares(truth, _stacks(bench, path, '--no-join'))[0]:.1%}"]
        costs.append(f"{_cost(bench, path, bench.scratch):+.0%} for {name}")
        for uncut_every in (0, SAMPLES_PER_DEEP_SAMPLE):
            _write(stream, path, uncut_every)
            whole, wrong = _shares(truth, _stacks(bench, path))
            cells.append(f"{whole:.1%} ({wrong:.2%} wrong)")
            table.require(wrong <= MOST_WRONG, f"{name} has too many wrong stacks")
        table.add(name, f"{len(truth):,}", *cells)

    uncut = bench.recordings.get("python-dwarf")
    bench.read(uncut)
    costs.append(f"{_cost(bench, uncut.path, uncut.home):+.0%} for {uncut.name}")
    table.remarks.append(f"Time beside `--no-join`: {', '.join(costs)}, which has nothing to join.")
    return table
