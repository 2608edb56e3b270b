"""Pairs of recordings, the second with ten times as much of something."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .measure import Bench
from .peers import has_line
from .profile import Location, Profile
from .report import Table, duration, mebibytes, megabytes, ratio

NOISE = 1.25  # by which a ratio may pass its bound
_JIT_STRIDE = 64  # as in workloads/runtime_code.c


def _is_spin(location: Location) -> bool:
    return any(frame.function == "spin" for frame in location.frames)


def _has_own_jit_name(location: Location) -> bool:
    name = f"jitted_{location.address // _JIT_STRIDE * _JIT_STRIDE:x}"
    return any(frame.function == name for frame in location.frames)


class Pair(NamedTuple):
    small: str
    large: str
    is_named: Callable[[Location], bool]
    least_named: float
    memory_follows_profile: bool


PAIRS = [
    Pair("cxx-dwarf", "cxx-dwarf-long", has_line, 0.85, True),
    Pair("processes-1000", "processes-10000", has_line, 0.85, True),
    # These spend part of their time in making the code.
    Pair("mappings-5000", "mappings-50000", _is_spin, 0.5, False),
    Pair("perf-map-100000", "perf-map-1000000", _has_own_jit_name, 0.5, False),
    Pair("jitdump-100000", "jitdump-1000000", _has_own_jit_name, 0.5, False),
]


def _compare(bench: Bench, table: Table, pair: Pair) -> None:
    recordings = [bench.recordings.get(name) for name in (pair.small, pair.large)]
    for recording in recordings:
        bench.read(recording)
    costs = bench.alternate(*(partial(bench.convert, recording) for recording in recordings))
    sizes = []
    for recording in recordings:
        profile = Profile(bench.profile_of(recording))
        named = profile.share(pair.is_named)
        sizes.append(profile.size)
        table.require_total(recording.name, profile.samples, recording.samples)
        table.require(named >= pair.least_named, f"{recording.name} has too few names")

    size = recordings[1].size / recordings[0].size
    time, _, memory = (large / small for small, large in zip(*costs))
    output = sizes[1] / sizes[0]
    table.require(time <= NOISE * max(size, 10), f"{pair.large}: time grows faster than the input")
    if pair.memory_follows_profile:
        table.require(memory <= NOISE * output, f"{pair.large}: memory outgrows the profile")
    table.add(
        pair.large,
        f"{megabytes(recordings[1].size)} ({ratio(size)})",
        f"{duration(costs[1].seconds)} ({ratio(time)})",
        f"{mebibytes(costs[1].peak_mib)} ({ratio(memory)})",
        f"{megabytes(sizes[1])} ({ratio(output)})",
        f"{named:.1%}",
    )


def run(bench: Bench) -> Table:
    table = Table("Recording", "Size", "Time", "Memory", "Profile", "Named")
    for pair in PAIRS:
        _compare(bench, table, pair)
    return table
