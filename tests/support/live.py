"""Real perf. Stack dumps copy the environment, so the recorded program gets next to none."""

import functools
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from .tools import TIMEOUT, need_tool, run_tool, skip


def _environment(home):
    return {"PATH": "/usr/bin:/bin", "HOME": str(home)}


def current_perf():
    """The `perf` program that P2P_CURRENT_PERF names, or a skip."""
    return os.environ.get("P2P_CURRENT_PERF") or skip(
        "P2P_CURRENT_PERF does not name a current perf, such as tests/unpack-current-perf makes"
    )


def perf(*arguments, home, env=None, program=None, **options):
    """Runs perf in the folder `home`, which gets its .debug cache, and returns its output."""
    environment = _environment(home) | (env or {})
    options = {"cwd": home, "env": environment} | options
    try:
        return run_tool(program or need_tool("perf"), *arguments, **options)
    except AssertionError as failure:
        # A user who may record an event can still be refused some ways of recording it.
        if "perf_event_paranoid" in str(failure) or "perf_event_mlock_kb" in str(failure):
            skip("perf lacks the privileges for this kind of recording")
        raise


@functools.cache
def _refusal(event):
    with tempfile.TemporaryDirectory() as home:
        flags = ["-B", "-N", "--no-bpf-event", "-o", "probe.data", "-e", event]
        command = [need_tool("perf"), "record", *flags, "true"]
        done = subprocess.run(
            command,
            cwd=home,
            env=_environment(home),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
    return " ".join(done.stderr.split())[:160] or "failed" if done.returncode else None


def need_perf(event="cpu-clock:u"):
    """Skips unless this user may record the event."""
    if refusal := _refusal(event):
        skip(f"perf cannot record {event} here: {refusal}")


def record(output, command, *flags, event="cpu-clock:u", env=None, cache=False):
    """`perf record -e EVENT FLAGS -- COMMAND`, run in the folder of `output`; skips if refused.

    With `cache`, perf fills the build-ID cache .debug in that folder.
    """
    need_perf(event)
    output = Path(output)
    flags = ["--no-bpf-event", *([] if cache else ["-N"]), "-e", event, *flags]
    perf("record", "-o", output, *flags, "--", *command, home=output.parent, env=env)
    return output


def perf_script_totals(recording, *flags):
    """What `perf script FLAGS` shows: {event: (samples, period sum)}. It needs no privileges."""
    with tempfile.TemporaryDirectory() as home:
        text = perf("script", "-f", "-i", recording, "-GF", "period,event", *flags, home=home)
    samples, periods = Counter(), Counter()
    for line in filter(str.strip, text.splitlines()):
        period, event = line.split()
        samples[event[:-1]] += 1
        periods[event[:-1]] += int(period)
    return {event: (samples[event], periods[event]) for event in samples}
