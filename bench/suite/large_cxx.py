"""A whole conversion of a large C++ program, against llvm-symbolizer on its addresses alone."""

import json
import re
from collections import defaultdict
from pathlib import Path, PurePath

from . import ceph
from .measure import Bench
from .profile import Frame, Profile
from .report import Table, duration, mebibytes, megabytes, ratio
from .tools import BenchError, Command, output_of

LEAST_DEBUG_SIZE = 200e6
LEAST_AGREEMENT = 0.99
MOST_MIB = 366

Place = tuple[str, int]  # a binary, and an address as its debug information states it
SourceLines = list[tuple[str, int]]  # file name and line, innermost first


def _newest_symbolizer() -> Path:
    found = Path("/usr/bin").glob("llvm-symbolizer-[0-9]*")
    if newest := max(found, key=lambda path: int(path.name.split("-")[-1]), default=None):
        return newest
    raise BenchError("no llvm-symbolizer is installed: ./dev bench installs packages/bench.txt")


def _segments(binary: str) -> list[list[int]]:
    """The file offset, address and size of each."""
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", output_of(["readelf", "-lW", binary]))
    return [[int(number, 16) for number in row] for row in rows]


def _distinct_places(profile: Profile) -> dict[Place, list[Frame]]:
    """Sorted, which suits llvm-symbolizer best. The kernel and the vDSO are not files."""
    by_binary: dict[str, dict[int, list[Frame]]] = defaultdict(dict)
    for location in profile.locations.values():
        by_binary[location.binary][location.file_offset] = location.frames
    return {
        (binary, offset - start + address): frames
        for binary in sorted(by_binary)
        if binary.startswith("/") and Path(binary).is_file()
        for start, address, size in _segments(binary)
        for offset, frames in sorted(by_binary[binary].items())
        if start <= offset < start + size
    }


def _debug_info_size(binary: str, debug_folder: Path) -> int:
    """Of .debug_info, once inflated; 0 if the folder has no file for the binary."""
    build_id = re.search(r"Build ID: (..)(\w+)", output_of(["readelf", "-n", binary]))
    path = build_id and debug_folder / f".build-id/{build_id[1]}/{build_id[2]}.debug"
    if not path or not path.exists():
        return 0
    sections = output_of(["readelf", "-tW", path])
    size = re.search(r"\.debug_info\n +\w+ +\w+ \w+ (\w+).*\n.*\n(?: +Z\w+, (\w+))?", sections)
    return int(size[2] or size[1], 16) if size else 0


def _source_lines(frames: list[tuple[str, int]]) -> SourceLines:
    """Empty without any line. The two tools spell folders differently."""
    lines = [(PurePath(file).name if line else "", line) for file, line in frames]
    return lines if any(line for _, line in lines) else []


def _check_agreement(table: Table, places: dict[Place, list[Frame]], answers: Path) -> None:
    known = same_line = same_frames = only_ours = 0
    for frames, answer in zip(places.values(), answers.read_text().splitlines(), strict=True):
        ours = _source_lines([(frame.file, frame.line) for frame in frames])
        theirs = _source_lines([(s["FileName"], s["Line"]) for s in json.loads(answer)["Symbol"]])
        if theirs:
            known += 1
            same_line += ours[:1] == theirs[:1]
            same_frames += ours == theirs
        else:
            only_ours += bool(ours)
    table.require(same_frames >= LEAST_AGREEMENT * known > 0, "the two disagree on source lines")
    table.remarks.append(
        f"llvm-symbolizer has lines for {known:,} of the addresses. perf2pprof gives the same "
        f"file and line for {same_line:,}, and the same for every inline frame for "
        f"{same_frames:,}; it has lines for {only_ours:,} others."
    )


def run(bench: Bench) -> Table:
    recording = bench.recordings.get("ceph-dwarf")
    debug_folder = ceph.debug_folder(recording.home)
    bench.convert(recording, "--debug-dir", debug_folder)
    profile = Profile(bench.profile_of(recording))
    places = _distinct_places(profile)
    questions, answers = bench.scratch / "addresses.txt", bench.scratch / "answers.json"
    questions.write_text("".join(f'"{binary}" {address:#x}\n' for binary, address in places))
    symbolizer: Command = [_newest_symbolizer(), "--output-style=JSON"]
    symbolizer += [f"--debug-file-directory={each}" for each in (debug_folder, "/usr/lib/debug")]

    ours, peer = bench.alternate(
        lambda: bench.convert(recording, "--debug-dir", debug_folder),
        lambda: bench.time(symbolizer, recording.home, feed=questions, output=answers),
    )

    table = Table("Tool", "Time", "CPU time", "Memory", "Speed")
    version = re.findall(r"version (\S+)", output_of([symbolizer[0], "--version"]))[0]
    for title, cost in ("perf2pprof, all of the work", ours), (f"llvm-symbolizer {version}", peer):
        times = duration(cost.seconds), duration(cost.cpu_seconds)
        table.add(title, *times, mebibytes(cost.peak_mib), ratio(peer.seconds / cost.seconds))
    sizes = [_debug_info_size(binary, debug_folder) for binary in {each for each, _ in places}]
    table.remarks.append(
        f"{recording.samples:,} samples in {megabytes(recording.size)}, with {len(places):,} "
        f"distinct addresses in files. Ceph's binaries have {megabytes(sum(sizes))} of "
        f"`.debug_info`, the largest {megabytes(max(sizes))}."
    )
    table.require_total(recording.name, profile.samples, recording.samples)
    table.require(max(sizes) >= LEAST_DEBUG_SIZE, "the program is not large enough")
    table.require(ours.seconds < peer.seconds, "llvm-symbolizer is faster")
    table.require(ours.peak_mib <= MOST_MIB, f"perf2pprof is over {MOST_MIB} MiB")
    _check_agreement(table, places, answers)
    return table
