"""Each request for memory or a descriptor fails in turn: the output is right, or there is none.

faults/starved.c refuses the libraries' requests too, but for those of libtraceevent's parser.
Under ASan, a leak fails the test.
"""

import gzip
import json
import lzma
import os
import re
import shutil
import struct
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from support import BUILD, Elf, compile_source, need_x86_64
from support.batches import DEMO, DEMO_SYMFS, counted
from support.converter import check_no_crash, clean_environment, is_sanitized
from support.deep_stacks import Stacks, build_framed_program
from support.perfdata import (
    DEFAULT_FIELDS,
    KERNEL_START,
    PID,
    Event,
    Feature,
    Field,
    Flag,
    Recording,
    Type,
    tracepoint_format,
    tracing_data,
)
from support.perfdata.event import DEFAULT_FLAGS
from support.sample_profiles import FOR_PROFILING, build_guided
from support.simpleperf import KALLSYMS, Kind, Simpleperf, apk
from support.symbols import objcopy, placed
from support.jit import CODE, DUMP, jit_recording, reusing_dump, write_under
from test_kernel import MODULE_PATH, MODULE_START, with_module
from test_module_lines import build_module

MEMORY, DESCRIPTORS = "memory", "descriptors"
CAUSES = {MEMORY: "out of memory|Cannot allocate memory", DESCRIPTORS: "Too many open files"}


@dataclass
class Command:
    words: list
    stdin: bytes = b""
    # Other commands, whose outputs this one may give with status 1.
    lesser: list = field(default_factory=list)


@dataclass
class Outcome:
    status: int
    requests: int
    caller: str
    stderr: str
    files: dict


@contextmanager
def starved(folder, words, stdin):
    """Yields a function that runs the command once, with a shortage, and returns its Outcome."""
    placed(folder / "stdin", stdin)
    command = [BUILD / "bin" / "starved", "-j", "1", "--out-dir", "out", *words]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def run(resource, first=0, lasts=False):
        shutil.rmtree(folder / "out", ignore_errors=True)
        print(list(CAUSES).index(resource), first, int(lasts), file=server.stdin, flush=True)
        status, requests, caller = server.stdout.readline().split(maxsplit=2)
        files = {path.name: path.read_bytes() for path in folder.glob("out/*")}
        status = os.waitstatus_to_exitcode(int(status))
        messages = (folder / "stderr").read_text(errors="replace")
        return Outcome(status, int(requests), caller.strip(), messages, files)

    with subprocess.Popen(command, cwd=folder, env=clean_environment(folder), **pipes) as server:
        yield run


def dwarf_recording(_):
    return Command([DEMO / "dwarf.data", *DEMO_SYMFS, "-v"])


def compressed_pipe(folder):
    """With the kernel, a module and both kinds of JIT files."""
    write_under(folder, DUMP, reusing_dump().data)
    write_under(folder, f"/tmp/perf-{PID}.map", f"{CODE + 0x800:x} 10 _ZN3geo4stepEv\n".encode())
    module = 0xFFFFFFFFC0200000
    symbols = (
        f"{KERNEL_START:x} T _text\n{KERNEL_START + 64:x} T _etext\n{module:x} t beep\t[snd]\n"
    )
    placed(folder / "kallsyms", symbols.encode())
    recording = jit_recording()
    recording.map_kernel()
    recording.map_kernel(module, 0x1000, "/lib/modules/snd.ko")
    recording.mmap(0x7F0000000000, 0x1000, DUMP)
    recording.ksymbol(module + 0x2000, 16, "bpf_prog_demo")
    recording.fork(PID + 1)
    recording.sample(CODE + 0x100, [CODE + 0x801], kernel=[module + 0x2000, module, KERNEL_START])
    recording.round()
    recording.sample(CODE + 0x800, pid=PID + 1)
    recording.lost(3)
    stream = recording.encode("pipe", zstd=Type.COMPRESSED)
    return Command(["-", "--symfs", ".", "--kallsyms", "kallsyms"], stream)


def tracepoints(_):
    """In a gzipped file that comes through a pipe, and so is spooled."""
    fields = [("char prev_comm[4]", 8, 4, True), ("int next_pid", 12, 4, True)]
    options = {"type": 2, "config": 7, "period": 1, "flags": DEFAULT_FLAGS | Flag.CONTEXT_SWITCH}
    recording = Recording(Event("sched:sched_switch", DEFAULT_FIELDS | Field.RAW, **options))
    formats = {"sched": [tracepoint_format("sched_switch", 7, fields)]}
    recording.features[Feature.TRACING_DATA] = tracing_data(formats)
    recording.comm("app")
    recording.sample(0x1000, raw=struct.pack("<HBBi4si", 7, 0, 0, PID, b"app", 5))
    for out in (True, False, True, False):
        recording.switch(out=out)
    words = ["-", "--fields", "prev_comm", "--sum", "next_pid", "--comms", "app"]
    return Command(words, gzip.compress(recording.encode()))


def merged_batch(folder):
    first = counted(2).write(folder / "first.data")
    second = counted(3, pid=PID + 1).write(folder / "second.data", "directory")
    listed = placed(folder / "list", f"{first}\n{second}\n".encode())
    flags = ["--merge", "--fold-aslr"]
    lesser = [[first, *flags], [second, *flags]]
    return Command(["--files-from", listed, *flags, "--report", "out/report"], lesser=lesser)


SPLIT_PROGRAM = """
volatile int table[8];
int rust(void) __asm__("_RNvCs1_4demou8gdel_5qa");
int rust(void) { return table[1]; }
static inline int inner(int x) { return table[x] * 7; }
int outer(int x) { return inner(x) + 1; }
"""


def debug_files(folder):
    """A stripped program, a compressed debug file and split DWARF, for a profile per process."""
    need_x86_64()
    flags = "-nostdlib", "-pie", "-fPIC", "-Wl,-e,outer", "-gsplit-dwarf"
    whole = compile_source(folder / "whole", SPLIT_PROGRAM, *flags)
    objcopy("--only-keep-debug", "--compress-debug-sections", whole, folder / "app.debug")
    objcopy("--strip-all", whole, folder / "app")
    recording = Recording(Event(fields=DEFAULT_FIELDS | Field.ADDR))
    app = recording.load(whole, path=folder / "app", data=True)
    for name in ("outer", "_RNvCs1_4demou8gdel_5qa"):
        recording.sample(app.address(name), address=app.address("table"))
    words = [recording.write(folder / "perf.data"), "--split-by", "process", "--format", "folded"]
    return Command([*words, "--time", "0%-100%"])


def module_lines(folder):
    """A compressed module, whose DWARF libdw relocates."""
    module = build_module(folder)
    placed(folder / f"{MODULE_PATH[1:]}.gz", gzip.compress(module.path.read_bytes()))
    recording = with_module(MODULE_START, path=f"{MODULE_PATH}.gz")
    return Command([recording.write(folder / "perf.data"), "--symfs", "."])


def windows(folder):
    """A stream with a jitdump to follow, a chunk to split, and a wait across two windows."""
    write_under(folder, DUMP, reusing_dump().data)
    recording = jit_recording(Event(flags=DEFAULT_FLAGS | Flag.CONTEXT_SWITCH))
    recording.mmap(0x7F0000000000, 0x1000, DUMP)
    for second in range(11, 14):
        recording.sample(CODE + 0x100, [0x1000], time=second * 10**9)
        recording.switch(out=second != 12, time=second * 10**9 + 1)
    words = ["-", "--every", "1s", "--symfs", ".", "--report", "out/report"]
    return Command(words, recording.encode("pipe"))


def joined_stacks(folder):
    stacks = Stacks(build_framed_program(folder / "app"))
    for calls in ("one visit", "one visit" + " walk" * 8, "main", "other visit"):
        stacks.see(f"root {calls}")
    return Command([stacks.write(folder / "perf.data")])


def check(outcome, right, lesser, resource):
    check_no_crash(outcome.status, outcome.stderr)
    if outcome.status == 0:
        assert outcome.files == right.files, outcome.stderr
        assert outcome.stderr.splitlines()[1:] == right.stderr.splitlines()[1:]
        return
    assert outcome.status == 1, outcome.stderr
    assert re.search(CAUSES[resource], outcome.stderr), outcome.stderr
    if "report" in outcome.files:
        assert json.loads(outcome.files.pop("report"))["exit_status"] == 1
    earlier_windows = {each for each in right.files.items() if each[0].startswith("perf.0000")}
    assert outcome.files.items() <= earlier_windows or outcome.files in lesser, outcome.stderr


def android(folder):
    """Compressed with xz, with stored symbols, and a library in an archive."""
    need_x86_64()
    library = compile_source(folder / "lib.so", "void work(void) {}", "-g0", "-nostdlib", "-shared")
    placed(folder / "base.apk", apk({"lib.so": library.read_bytes()})[0])
    recording = Simpleperf(arch="x86_64")
    recording.add_text(KALLSYMS, f"{KERNEL_START:x} T _text\n".encode())
    recording.listed(CODE, 0x1000, "/base.vdex", prot=1)
    recording.store("/base.vdex", Kind.DEX, [(0, 8, "Main.main")])
    recording.listed(0x7000, 0x2000, "/base.apk", 0x1000)
    work = 0x7000 + Elf(library).address("work")
    recording.callchain([work, CODE], recording.time)
    recording.sample(work, kernel=[KERNEL_START], time=recording.time)
    return Command(["-", "--symfs", "."], lzma.compress(recording.encode(), preset=0))


def for_compiler(folder):
    recording = Recording()
    recording.comm("guided", exec=True)
    program = recording.load(build_guided(folder / "guided", *FOR_PROFILING))
    recording.sample(program.address("work"))
    return Command([recording.write(folder / "perf.data"), "--format=autofdo"])


COMMANDS = (
    dwarf_recording,
    compressed_pipe,
    tracepoints,
    merged_batch,
    debug_files,
    module_lines,
    android,
    windows,
    joined_stacks,
    for_compiler,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "prepare, resource, lasts",
    [
        *((each, resource, False) for each in COMMANDS for resource in CAUSES),
        (merged_batch, MEMORY, True),  # all later requests fail too
    ],
)
def test_a_shortage_gives_the_right_output_or_an_error(tmp_path, prepare, resource, lasts):
    command, lesser, faults, statuses = prepare(tmp_path), [], [], Counter()
    for words in [*command.lesser, *([command.words] if command.lesser else [])]:
        with starved(tmp_path, words, command.stdin) as run:
            lesser.append({"merged.pb.gz": run(resource).files["merged.pb.gz"]})

    with starved(tmp_path, command.words, command.stdin) as run:
        right = run(resource)
        assert right.status == 0 and right.files, right.stderr
        # A leak check is slow, so in CI only some requests get one.
        is_sampled = is_sanitized() and "CI" in os.environ and resource == MEMORY
        stride = (3 if prepare is dwarf_recording else 11) if is_sampled else 1
        for first in range(1, right.requests + 1, stride):
            outcome = run(resource, first, lasts)
            statuses[outcome.status] += 1
            try:
                check(outcome, right, lesser, resource)
            except AssertionError as fault:
                faults.append(f"request {first}, by {outcome.caller}: {fault}")
    print(f"{right.requests} requests; statuses: {dict(statuses)}")
    assert not faults, "\n".join(faults)
    assert statuses[1]
