"""Runs the converter under limits, or with the faults of faults/preload.c."""

import os
import resource
import signal
import subprocess
from contextlib import contextmanager

from .converter import PROGRAM, TIMEOUT, check_no_crash, clean_environment


def limit(kind, value):
    """For `preexec_fn`."""
    return lambda: resource.setrlimit(kind, (value, value))


@contextmanager
def started(folder, *words, env=None, **options):
    """Yields the running converter."""
    environment = clean_environment(folder) | (env or {})
    with subprocess.Popen(
        [PROGRAM, *words], cwd=folder, env=environment, stderr=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def stopped(folder, *words, **options):
    """Yields the converter once an injected fault has stopped it."""
    with started(folder, *words, **options) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), process.stderr.read()
        yield process


def signal_and_wait(process, number=signal.SIGCONT):
    """The status and the messages."""
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    messages = process.communicate(timeout=TIMEOUT)[1]
    check_no_crash(process.returncode, messages)
    return process.returncode, messages
