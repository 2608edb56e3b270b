"""Times commands, in turns."""

import resource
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


def _cpu_seconds_of_children() -> float:
    """To the microsecond, where GNU time prints hundredths."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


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

    def conversion(self, recording: Recording, *flags: str | Path, piped: bool = False) -> Command:
        source: str | Path = "-" if piped else recording.path
        command: Command = [self.converter, "-i", source, "-o", self.profile_of(recording)]
        return [*command, *recording.flags, *flags]

    def convert(self, recording: Recording, *flags: str | Path, piped: bool = False) -> Cost:
        command = self.conversion(recording, *flags, piped=piped)
        return self.time(command, recording.home, feed=recording.path if piped else None)

    def time(
        self,
        command: Command,
        home: Path,
        feed: Path | None = None,
        output: Path | None = None,
        refusal: str = "",
    ) -> Cost:
        """`feed` reaches the command through a pipe, and `output` gets what it prints.

        The command must succeed or, given `refusal`, fail with that message.
        """
        timer, usage = need("time"), self.scratch / "usage"
        with ExitStack() as stack:
            cat = feed and stack.enter_context(
                subprocess.Popen(["cat", feed], stdout=subprocess.PIPE)
            )
            cpu_before, began = _cpu_seconds_of_children(), time.perf_counter()
            # A direct child would inherit this interpreter's peak memory.
            done = subprocess.run(
                [timer, "-q", "-f", "%M", "-o", usage, *command],
                env=clean_environment(home),
                stdin=cat.stdout if cat else subprocess.DEVNULL,
                stdout=stack.enter_context(output.open("wb")) if output else subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                check=False,
            )
            seconds = time.perf_counter() - began
            cpu_seconds = _cpu_seconds_of_children() - cpu_before
        errors = done.stderr.decode(errors="replace")
        if bool(done.returncode) != bool(refusal) or refusal not in errors:
            raise failure(command, done.returncode, errors)
        return Cost(seconds, cpu_seconds, int(usage.read_text()) / 1024)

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
