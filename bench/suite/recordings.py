"""Finds recordings, and makes those that are missing."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .tools import BenchError, Command, note, output_of
from .workloads import RECIPES


@dataclass(frozen=True)
class Recording:
    path: Path
    samples: int  # by perf's count

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def home(self) -> Path:
        """Holds its programs, and perf's build-ID cache."""
        return self.path.parent

    @property
    def flags(self) -> Command:
        """For the converter. A perf map is kept beside its recording, since /tmp does not last."""
        root = self.path.with_suffix(".root")
        return ["--symfs", root, "--buildid-dir", self.home / ".debug"] if root.exists() else []

    @property
    def size(self) -> int:
        return self.path.stat().st_size


class Recordings:
    """Looks in each folder in turn, and writes only to the first."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders = [folder.resolve() for folder in folders]
        self._own = self._folders[0]
        self._own.mkdir(parents=True, exist_ok=True)

    def get(self, name: str) -> Recording:
        candidates = (folder / f"{name}.data" for folder in self._folders)
        path = next((each for each in candidates if each.exists()), None) or self._make(name)
        return Recording(path, self._count_samples(path))

    def _make(self, name: str) -> Path:
        note(f"making {name} in {self._own}")
        unfinished = self._own / f"{name}.unfinished"
        unfinished.unlink(missing_ok=True)
        self._record(name, unfinished)
        return unfinished.rename(self._own / f"{name}.data")

    def _record(self, name: str, output: Path) -> None:
        workload = RECIPES[name](self._own)
        command: Command = ["perf", "record", "-o", output, "-e", "cpu-clock"]
        if os.geteuid() == 0:  # a large ring loses no samples, but only root may lock that much
            command += ["-m", "32M"]
        command += ["-c", str(workload.period), *workload.perf_flags, "--", *workload.command]
        printed = output_of(command, self._own, home=self._own)
        if perf_map := re.fullmatch(r"(/tmp/perf-\d+\.map)\n", printed):
            kept = self._own / f"{name}.root/tmp"
            kept.mkdir(parents=True, exist_ok=True)
            shutil.move(perf_map[1], kept)

    def _count_samples(self, path: Path) -> int:
        """perf is slow to count, so its answer is kept for as long as the file is unchanged."""
        status = path.stat()
        kept = self._own / "counts" / f"{path.stem}-{status.st_size}-{status.st_mtime_ns}"
        if not kept.exists():
            statistics = output_of(["perf", "report", "--stats", "-i", path], home=path.parent)
            if not (count := re.search(r"\bSAMPLE events: +(\d+)", statistics)):
                raise BenchError(f"{path} has no samples")
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(count[1])
        return int(kept.read_text())
