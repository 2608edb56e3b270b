"""The command line."""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from . import Failure
from .elf import Elf
from .machine import find_machine
from .plugin import find_plugin
from .profile import read_stacks
from .recording import write_recording
from .stepping import Subject, step_through
from .truth import read_truth, write_truth
from .verdicts import EXACT, WRONG, Verdicts

_RECORDING, _TRUTH = "perf.data", "truth.json"


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [OPTIONS] MACHINE PROGRAM [ARG...]\n       %(prog)s [OPTIONS] --again DIR",
        description="Single-steps PROGRAM under qemu-MACHINE, and checks the stack that "
        "perf2pprof finds at every instruction.",
        epilog=f"A program to step: {Path(__file__).parent.parent / 'program.c'}. Exit status: "
        "0 passed; 1 could not check; 2 usage; 3 a stack is wrong, or too few are exact. "
        "See also: man perf2pprof-step",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--plugin-dir", metavar="DIR", action="append", default=[], help="check a plugin in DIR")
    add("--machines", metavar="FILE", type=Path, help="descriptions of further machines")
    add("--qemu", metavar="FILE", help="the emulator (default: qemu-MACHINE)")
    add("--sysroot", metavar="DIR", type=Path, help="where the program's libraries are")
    add("--keep", metavar="DIR", type=Path, help="save the recording and the true stacks")
    add("--again", metavar="DIR", type=Path, help="check what --keep saved, without qemu")
    add("--min-exact", metavar="PERCENT", type=float, default=99, help="to pass (default: 99)")
    add("--max-steps", metavar="N", type=int, default=200_000, help="give up (default: 200000)")
    add("-v", "--verbose", action="store_true", help="list each place where a stack fails")
    add("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.again and (options.words or options.keep):
        parser.error("--again takes no machine, program or --keep")
    if not options.again and len(options.words) < 2:
        parser.error("name a machine and a program")
    if any(word.startswith("-") for word in options.words[:2]):
        parser.error("options come before the machine")
    return options


def _record(options: argparse.Namespace, folder: Path) -> None:
    name, program, *arguments = options.words
    machine = find_machine(name, options.machines)
    wanted = options.qemu or f"qemu-{name}"
    if not (qemu := shutil.which(wanted)):
        raise Failure(f"{wanted} was not found; install qemu-user, or use --qemu")
    sysroot = options.sysroot and options.sysroot.resolve(strict=True)
    subject = Subject(machine, qemu, sysroot, Elf(Path(program)), arguments)
    folder.mkdir(parents=True, exist_ok=True)
    run = step_through(subject, options.max_steps, folder.resolve())
    write_recording(folder / _RECORDING, subject, run)
    write_truth(folder / _TRUTH, run)


def _judge(
    options: argparse.Namespace, converter: Path, folder: Path, profile: Path
) -> tuple[str, Verdicts]:
    """Also returns the plugin that was judged."""

    def run(*words: str | Path) -> subprocess.CompletedProcess[str]:
        command = [converter, *words, *(f"--plugin-dir={each}" for each in options.plugin_dir)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise Failure(f"{converter} failed:\n{done.stderr.strip()}")
        return done

    truth = read_truth(folder / _TRUTH)
    listing = run("--list-plugins").stdout
    plugin = find_plugin(listing, Elf(truth.code[0].path), len(options.plugin_dir))
    done = run("-i", folder / _RECORDING, "-o", profile, "--no-join", "--labels=tid")
    verdicts = Verdicts(truth.stacks, read_stacks(profile), truth.code)
    if options.verbose or not verdicts.totals[EXACT]:
        print(done.stderr, end="", file=sys.stderr)
    return plugin, verdicts


def main(converter: Path) -> int:
    options = _parse_options()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            folder = options.again or options.keep or Path(scratch)
            if not options.again:
                _record(options, folder)
            plugin, verdicts = _judge(options, converter, folder, Path(scratch, "profile.pb.gz"))
    except (Failure, OSError) as error:
        print(f"perf2pprof-step: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    print(f"plugin: {plugin}", *verdicts.lines(options.verbose), sep="\n")
    totals = verdicts.totals
    return 3 if totals[WRONG] or 100 * totals[EXACT] < options.min_exact * totals.total() else 0
