"""Times commands, in turns."""

import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .recordings import Recording, Recordings
from .tools import Command, clean_environment, failure, need


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


@dataclass(frozen=True)
class Bench:
    """What every part works with."""

    build: Path
    recordings: Recordings
    scratch: Path
    runs: int
    cap_seconds: float
    stream_seconds: float

    @property
    def converter(self) -> Path:
        return self.build / "bin/perf2pprof"

    def profile_of(self, recording: Recording) -> Path:
        return self.scratch / f"{recording.name}.pb.gz"

    def convert(self, recording: Recording, *flags: str | Path, piped: bool = False) -> Cost:
        source: str | Path = "-" if piped else recording.path
        command: Command = [self.converter, "-i", source, "-o", self.profile_of(recording)]
        command += [*recording.flags, *flags]
        return self.time(command, recording.home, feed=recording.path if piped else None)

    def time(
        self, command: Command, home: Path, feed: Path | None = None, output: Path | None = None
    ) -> Cost:
        """`feed` reaches the command through a pipe, and `output` gets what it prints."""
        usage = self.scratch / "usage"
        with ExitStack() as stack:
            cat = feed and stack.enter_context(
                subprocess.Popen(["cat", feed], stdout=subprocess.PIPE)
            )
            began = time.perf_counter()
            # A direct child would inherit this interpreter's peak memory.
            done = subprocess.run(
                [need("time"), "-f", "%U %S %M", "-o", usage, *command],
                env=clean_environment(home),
                stdin=cat.stdout if cat else subprocess.DEVNULL,
                stdout=stack.enter_context(output.open("wb")) if output else subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                check=False,
            )
            seconds = time.perf_counter() - began
        if done.returncode:
            raise failure(command, done.returncode, done.stderr.decode(errors="replace"))
        user, system, kib = map(float, usage.read_text().split())
        return Cost(seconds, user + system, kib / 1024)

    def read(self, recording: Recording) -> Cost:
        """Also brings the recording into the page cache."""
        return self.time(["cat", recording.path], recording.home)

    def alternate(self, *contenders: Callable[[], Cost]) -> list[Cost]:
        """For each, its median times and its highest peak."""
        rounds = [[contender() for contender in contenders] for _ in range(self.runs)]
        return [
            Cost(
                statistics.median(each.seconds for each in costs),
                statistics.median(each.cpu_seconds for each in costs),
                max(each.peak_mib for each in costs),
            )
            for costs in zip(*rounds)
        ]
