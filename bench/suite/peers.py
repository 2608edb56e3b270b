"""The main recordings, beside the fastest other tool that reads each."""

import re
from typing import NamedTuple

from .measure import Bench
from .profile import Location, Profile
from .recordings import Recording
from .report import Table, duration, mebibytes, megabytes, ratio
from .tools import Command, find_samply, need, output_of


class Target(NamedTuple):
    peer: str
    speedup: float  # 0 for no target
    whole_stacks: float
    with_lines: float = 0.85


TARGETS = {
    "cxx-dwarf": Target("samply", 8, 0.99),
    "build-dwarf": Target("samply", 8, 0.90),
    "cxx-fp": Target("samply", 10, 0),  # system libraries have no frame pointers
    "python-dwarf": Target("samply", 5, 0.99),
    "cxx-dwarf-z": Target("perf script", 15, 0.99),  # samply finds no samples in it
    "small-dwarf": Target("samply", 3, 0.99),
    # Debian's clang has no lines, and the joins part judges its stacks.
    "clang-dwarf": Target("samply", 0, 0, 0),
}
HEADLINES = {
    "cxx-dwarf": "C++ with DWARF stacks",
    "build-dwarf": "A build of 480 processes",
    "cxx-fp": "C++ with frame pointers",
}
MOST_MIB = 200
_ROOTS = re.compile(r"_start|_dl_start.*|__libc_start_.*|start_thread")


def perf_script(recording: Recording, with_lines: bool = False) -> Command:
    fields = "tid,period,ip,sym" + ",srcline" * with_lines
    inline = "--inline" if with_lines else "--no-inline"
    return [need("perf"), "script", "-i", recording.path, inline, "-F", fields]


def has_line(location: Location) -> bool:
    return any(frame.line for frame in location.frames)


def _is_root(location: Location) -> bool:
    return any(_ROOTS.fullmatch(frame.function) for frame in location.frames)


def _compare(bench: Bench, table: Table, headline: Table, samply: str, name: str) -> None:
    recording, target = bench.recordings.get(name), TARGETS[name]
    command = perf_script(recording)
    if target.peer == "samply":
        output = bench.scratch / "samply.json.gz"
        command = [samply, "import", "--save-only", "-n", "-o", output, recording.path]

    bench.read(recording)
    piped = bench.convert(recording, piped=True)
    piped_samples = Profile(bench.profile_of(recording)).samples
    cat, ours, peer = bench.alternate(
        lambda: bench.read(recording),
        lambda: bench.convert(recording),
        lambda: bench.time(command, recording.home),
    )
    profile = Profile(bench.profile_of(recording))
    whole, with_lines = profile.share(_is_root, slice(-4, None)), profile.share(has_line)
    speedup = peer.seconds / ours.seconds
    speed = f"**{ratio(speedup)}**" + (f" ({target.speedup:g}x)" if target.speedup else "")

    table.require_total(name, profile.samples, recording.samples)
    table.require_total(f"{name} through a pipe", piped_samples, recording.samples)
    table.require(whole >= target.whole_stacks, f"{name} has too few whole stacks")
    table.require(with_lines >= target.with_lines, f"{name} has too few lines")
    table.require(speedup >= target.speedup, f"{name} is under its target speed")
    table.require(max(ours.peak_mib, piped.peak_mib) <= MOST_MIB, f"{name} is over {MOST_MIB} MiB")
    table.add(
        name,
        f"{recording.samples:,}",
        megabytes(recording.size),
        f"**{duration(ours.seconds)}**",
        duration(ours.cpu_seconds),
        f"{target.peer} {duration(peer.seconds)}",
        speed,
        duration(cat.seconds),
        f"{ours.peak_mib:.0f} / {mebibytes(piped.peak_mib)}",
        f"{whole:.1%}",
        f"{with_lines:.1%}",
    )
    if name in HEADLINES:
        title = f"{HEADLINES[name]}: {recording.samples:,} samples, {megabytes(recording.size)}"
        times = duration(ours.seconds), duration(peer.seconds)
        headline.add(title, *times, speed, mebibytes(ours.peak_mib))


def run(bench: Bench) -> Table:
    samply = find_samply(bench.build / "tools/samply")
    table = Table(
        *("Recording", "Samples", "Size", "perf2pprof", "Its CPU time", "Peer", "Speed (target)"),
        *("`cat`", "Memory: file / pipe", "Whole stacks", "With lines"),
    )
    table.headline = Table("Recording", "perf2pprof", "samply", "Speed (target)", "Memory")
    for name in TARGETS:
        _compare(bench, table, table.headline, samply, name)
    versions = (output_of([peer, "--version"]).strip() for peer in (samply, "perf"))
    table.remarks.append(f"Peers: {', '.join(versions)}.")
    return table
