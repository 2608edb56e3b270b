"""SQLite, built plainly, with our profile of timer samples, and with an instrumented one."""

import shutil
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .measure import Bench
from .report import Table, duration
from .tools import BenchError, Command, note, output_of

_COMPILE: Command = ["clang", "-O2", "-w", "-gline-tables-only", "-fdebug-info-for-profiling"]
_COMPILE += ["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", "sqlite3.c", "speedtest1.c"]

# Arguments of speedtest1, SQLite's own benchmark. Its data follow from the size.
_PROFILED = "--size 30"
_TIMED = {
    "Other data": "--size 17",
    "Other data and tables": "--size 23 --without-rowid --utf16le",
}
_PROFILED_RUNS = 5
_TURNS_PER_RUN = 7  # the builds differ by less than single runs do
_WANTED_SHARE = 0.5


def _fetch_sources(folder: Path) -> None:
    """apt gets lists of its own, so the machine needs no deb-src line, and is not changed."""
    note("downloading SQLite's sources")
    fields = ["--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)", "Created-By: Packages"]
    archives = output_of(["apt-get", "indextargets", *fields, "Origin: Debian", "Component: main"])
    if not archives:
        raise BenchError("apt knows no archive of Debian's: run apt-get update")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "lists/partial").mkdir(parents=True)
        lines = {f"deb-src {line}\n" for line in archives.splitlines()}
        (scratch / "sources.list").write_text("".join(sorted(lines)))
        apt: Command = ["apt-get", f"-oDir::Etc::SourceList={scratch}/sources.list"]
        apt += ["-oDir::Etc::SourceParts=-", f"-oDir::State::Lists={scratch}/lists"]
        apt += [f"-oDir::Cache={scratch}"]
        output_of([*apt, "update"])
        output_of([*apt, "source", "--download-only", "sqlite3"], scratch)
        (archive,) = scratch.glob("sqlite3_*.orig.tar.*z")
        output_of(["tar", "--extract", "--strip-components=1", "--file", archive], scratch)
        output_of(["make", "--file=Makefile.linux-gcc", "TOP=.", "sqlite3.c"], scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for each in ("VERSION", "sqlite3.h", "sqlite3.c", "test/speedtest1.c"):
            shutil.copy(scratch / each, folder)


def _build(sources: Path, output: Path, *flags: str) -> Path:
    note(f"building {output.name}")
    output_of([*_COMPILE, *flags, "-o", output], sources)
    return output


def _workload(program: Path, arguments: str) -> Command:
    return [program, "--memdb", *arguments.split()]


def _build_from_samples(bench: Bench, sources: Path) -> tuple[Path, Path]:
    """Returns the plain build too."""
    plain, profile = _build(sources, bench.scratch / "plain"), bench.scratch / "sampled.prof"
    recordings = [bench.scratch / f"{number}.data" for number in range(_PROFILED_RUNS)]
    for recording in recordings:
        record: Command = ["perf", "record", "-e", "cpu-clock:u", "-c", "50000", "-o", recording]
        output_of([*record, *_workload(plain, _PROFILED)], home=bench.scratch)
    convert: Command = [bench.converter, "--format", "autofdo", "--merge", "-o", profile]
    output_of([*convert, *recordings], home=bench.scratch)
    flags = [f"-fprofile-sample-use={profile}", "-mllvm", "-sample-profile-use-profi"]
    return plain, _build(sources, bench.scratch / "sampled", *flags)


def _build_from_counters(bench: Bench, sources: Path) -> Path:
    raw, profile = bench.scratch / "counters", bench.scratch / "counted.profdata"
    counting = _build(sources, bench.scratch / "counting", f"-fprofile-generate={raw}")
    output_of(_workload(counting, _PROFILED), home=bench.scratch)
    output_of(["llvm-profdata", "merge", "-o", profile, raw])
    return _build(sources, bench.scratch / "instrumented", f"-fprofile-use={profile}")


def _time_in_turns(bench: Bench, programs: list[Path], arguments: str) -> list[list[float]]:
    """The CPU seconds of each program in each turn. Each comes first equally often."""
    times: dict[Path, list[float]] = {program: [] for program in programs}
    for turn in range(bench.runs * _TURNS_PER_RUN):
        first = turn % len(programs)
        for program in programs[first:] + programs[:first]:
            cost = bench.time(_workload(program, arguments), bench.scratch)
            times[program].append(cost.cpu_seconds)
    return list(times.values())


def run(bench: Bench) -> Table:
    sources = bench.build / "sqlite"
    if not (sources / "speedtest1.c").exists():
        _fetch_sources(sources)
    with ThreadPoolExecutor() as pool:
        instrumented = pool.submit(_build_from_counters, bench, sources)
        programs = [*_build_from_samples(bench, sources), instrumented.result()]

    table = Table("Input", "Plain", "Saved by our profile", "By instrumenting", "Our share")
    for name, arguments in _TIMED.items():
        plain, *guided = _time_in_turns(bench, programs, arguments)
        ours, best = (
            statistics.median(1 - after / before for before, after in zip(plain, times))
            for times in guided
        )
        share = f"{ours / best:.0%}" if best > 0 else ""
        table.add(name, duration(statistics.median(plain)), f"{ours:.1%}", f"{best:.1%}", share)
        table.require(ours >= _WANTED_SHARE * best, f"under half the gain on {name.lower()}")
    compiler = output_of(["clang", "-dumpversion"]).strip()
    version = (sources / "VERSION").read_text().strip()
    table.remarks.append(f"SQLite {version}, clang {compiler}; a run is {_TURNS_PER_RUN} turns.")
    return table
