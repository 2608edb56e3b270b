"""Finding and running other programs, compilers among them."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

TIMEOUT = 300


def skip(reason):
    """With P2P_NO_SKIP=1, conftest.py turns this and every other skip into a failure."""
    pytest.skip(reason)


def need_tool(name):
    """The path of a program, or a skip."""
    return shutil.which(name) or skip(f"{name} is not installed")


def need_x86_64():
    """For tests that build with the host's compiler and know its instructions."""
    if platform.machine() != "x86_64":
        skip("this machine is not x86-64")


def recent_go():
    """The `go` program that P2P_RECENT_GO names, or a skip."""
    return os.environ.get("P2P_RECENT_GO") or skip("P2P_RECENT_GO does not name a recent go")


def run_tool(*command, **options):
    """Runs a program that must succeed and returns its output. Options are subprocess.run's."""
    defaults = {"capture_output": True, "timeout": TIMEOUT, "text": True, "errors": "replace"}
    if options.get("text") is False:
        del defaults["errors"]
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    words = [str(word) for word in command]
    done = subprocess.run(words, check=False, **defaults | options)
    assert done.returncode == 0, f"{' '.join(words)}: status {done.returncode}\n{done.stderr}"
    return done.stdout


def compile_source(output, source, *flags, compiler="gcc", suffix=".c"):
    """Builds `output` from a Path, or from text that is saved beside it as NAME + `suffix`.

    The flags follow `-O2 -g` and the source, so they can override those and name libraries.
    """
    output = Path(output)
    output.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(source, str):
        text, source = source, output.with_suffix(suffix)
        source.write_text(text)
    command = [need_tool(compiler), "-O2", "-g", "-Wl,--build-id", source, "-o", output, *flags]
    run_tool(*command, cwd=output.parent)
    return output
