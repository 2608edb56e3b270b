"""Finding and running other programs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

Command = list[str | Path]


class BenchError(Exception):
    """Something keeps a benchmark from running; the message says what."""


def note(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def need(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise BenchError(f"{name} is not installed: ./dev bench installs packages/bench.txt")


def clean_environment(home: Path) -> dict[str, str]:
    """HOME says where perf's build-ID cache is. Stack dumps copy the rest, so there is little."""
    return {"PATH": "/usr/bin:/bin", "HOME": str(home)}


def failure(command: Command, status: int, errors: str) -> BenchError:
    return BenchError(f"{' '.join(map(str, command))}: status {status}\n{errors[-2000:]}")


def output_of(command: Command, folder: Path | None = None, home: Path | None = None) -> str:
    """Runs a program that must succeed; with `home`, in a clean environment."""
    done = subprocess.run(
        [need(str(command[0])), *command[1:]],
        cwd=folder,
        env=clean_environment(home) if home else None,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise failure(command, done.returncode, done.stderr)
    return done.stdout


def find_samply(prefix: Path) -> str:
    """From PATH, else from conda-forge, installed under `prefix`."""
    if path := shutil.which("samply", path=f"{os.environ['PATH']}:{prefix}/bin"):
        return path
    if not shutil.which("micromamba"):
        raise BenchError(
            "samply is not on PATH. Debian lacks it: run `cargo install --locked samply`, "
            "or install micromamba, which will then fetch it from conda-forge"
        )
    note(f"installing samply from conda-forge in {prefix}")
    channel = ["--override-channels", "-c", "conda-forge"]
    output_of(["micromamba", "create", "-y", "-p", prefix, *channel, "samply"])
    return need(f"{prefix}/bin/samply")
