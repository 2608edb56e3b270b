"""Runs the converter of the build directory that P2P_BUILD names (default: build/)."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .profile import read_profile

ROOT = Path(__file__).resolve().parents[2]
TESTDATA = ROOT / "testdata"
BUILD = Path(os.environ.get("P2P_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "bin" / "perf2pprof"
GO_CACHE = os.environ.get("P2P_GO_CACHE", str(BUILD / "go-cache"))
TIMEOUT = 60

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")
_SANITIZER_STATUS = 99  # their default, 1, would pass for one of ours


@dataclass
class Run:
    status: int
    stdout: bytes
    stderr: str
    output: bytes | None = None  # the file that `convert` asked for, if it was written

    @cached_property
    def profile(self):
        """The checked profile in the output file, or else on standard output."""
        return read_profile(self.stdout if self.output is None else self.output)

    @property
    def warnings(self):
        """The lines of standard error after the summary."""
        return self.stderr.splitlines()[1:]

    def warning(self, pattern):
        """The only line after the summary that matches the regular expression, in any case."""
        found = [line for line in self.warnings if re.search(pattern, line, re.IGNORECASE)]
        assert len(found) == 1, f"{len(found)} warnings match {pattern!r}:\n{self.stderr}"
        return found[0]


def clean_environment(home):
    """For tests that start the converter themselves; they end with `check_no_crash`."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C.UTF-8"}
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "LSAN_OPTIONS"):
        environment[name] = f"{os.environ.get(name, '')}:exitcode={_SANITIZER_STATUS}"
    return environment


def check_no_crash(status, stderr):
    assert not _SANITIZER_REPORT.search(stderr) and status != _SANITIZER_STATUS, stderr


def is_sanitized():
    """Sanitizers need their own allocator and a huge address space, which some tests limit."""
    return bool(re.search(r"^P2P_SANITIZE:\w+=.", (BUILD / "CMakeCache.txt").read_text(), re.M))


def run_converter(*arguments, status=0, env=None, program=PROGRAM, timeout=TIMEOUT, **options):
    """Runs with an empty HOME, which is also the default working directory, and returns a Run.

    `status` is the one expected; None allows 0 to 3. `env` adds variables. Other options (input,
    stdin, stdout, cwd, preexec_fn...) are subprocess.run's; `input` goes through a pipe.
    """
    with tempfile.TemporaryDirectory() as home:
        defaults = {"cwd": home, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if options.get("input") is None:
            defaults["stdin"] = subprocess.DEVNULL
        done = subprocess.run(
            [program, *(str(each) if isinstance(each, int) else each for each in arguments)],
            env=clean_environment(home) | {k: str(v) for k, v in (env or {}).items()},
            timeout=timeout,
            check=False,
            **defaults | options,
        )
    stderr = (done.stderr or b"").decode(errors="surrogateescape")
    check_no_crash(done.returncode, stderr)
    expected = (0, 1, 2, 3) if status is None else (status,)
    assert done.returncode in expected, f"status {done.returncode}, not {status}:\n{stderr}"
    return Run(done.returncode, done.stdout or b"", stderr)


def stage_input(source, scratch, piped, options):
    """The word that names a path or bytes as input. What is piped goes into `options`."""
    if piped:
        options["input"] = source if isinstance(source, bytes) else Path(source).read_bytes()
        return "-"
    if isinstance(source, bytes):
        Path(scratch, "perf.data").write_bytes(source)
        return Path(scratch, "perf.data")
    return source


def convert(source, *flags, piped=False, **options):
    """Converts a path, bytes or a Recording (in file layout). Returns a Run: see its `profile`.

    `piped` feeds it to standard input. Options are those of `run_converter`. A run that fails
    must leave no file behind.
    """
    if hasattr(source, "encode") and not isinstance(source, str):
        source = source.encode()
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out", "perf.pb.gz")
        output.parent.mkdir()
        source = stage_input(source, scratch, piped, options)
        run = run_converter("-i", source, "-o", output, *flags, **options)
        written = list(output.parent.iterdir())
        assert written == ([output] if run.status in (0, 3) else []), run.stderr
        run.output = output.read_bytes() if written else None
    return run
