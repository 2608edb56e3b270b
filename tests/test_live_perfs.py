"""What the system's perf and the current one record here, compared with what each makes of it."""

import os
import re
import shlex
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support import ROOT, compile_source, convert, need_tool, need_x86_64, perf, run_converter, skip
from support.live import current_perf, need_perf

# The outermost functions of busy.c. Beyond them, perf keeps what we take for garbage.
ROOTS = "main", "helper"
FP, DWARF, DEFERRED = "--call-graph=fp", "--call-graph=dwarf,1024", "--call-graph=fp,defer"
KERNEL = "[kernel]"


class Perf:
    """One version of perf, at work in a folder."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def run(self, *arguments, **options):
        return perf(*arguments, home=self.folder, program=self.program, **options)

    def record(self, command, *flags, event="cpu-clock:u", piped=False):
        need_perf(event)
        path = self.folder / "perf.data"
        words = "record", "--no-bpf-event", "-N", "-e", event, *flags, "-o"
        if piped:
            path.write_bytes(self.run(*words, "-", "--", *command, text=False))
        else:
            self.run(*words, path, "--", *command)
        return path

    def inject(self, path, flag, piped=False):
        """A pipe stays one: both versions spoil the file that they make of it."""
        output = self.folder / "injected.data"
        if piped:
            output.write_bytes(self.run("inject", flag, input=path.read_bytes(), text=False))
        else:
            self.run("inject", flag, "-i", path, "-o", output)
        return output

    def samples(self, path):
        """For each event, {(thread, pid, tid, address, "samples" or "period"): sum}."""
        events = {}
        text = self.run("script", "-i", path, "-G", "-F", "comm,pid,tid,period,event,ip")
        for line in text.splitlines():
            thread, pid, tid, period, event, address = re.split(r"[ /]+", line.strip())
            key = thread, int(pid), int(tid), int(address, 16)
            sums = events.setdefault(event[:-1], Counter())
            sums[(*key, "samples")] += 1
            sums[(*key, "period")] += int(period)
        return events

    def stacks(self, path):
        """{(tid, frame, ...): samples}, of the stacks that reach a root."""
        text = self.run("script", "-i", path, "--max-stack=1000", "--no-inline", "-Ftid,ip,sym,dso")
        stacks = Counter()
        for block in filter(str.strip, text.split("\n\n")):
            frames = re.findall(r"^\t *([0-9a-f]+) (.*) \((.*)\)$", block, re.MULTILINE)
            frames = [(int(address, 16), *rest) for address, *rest in frames]
            stacks[comparable(int(block.split()[0]), frames)] += 1
        del stacks[None]
        return stacks


def is_kernel(address):
    return address >= 2**63


def comparable(tid, frames):
    """Outside our own code, only the binary counts: an address there may have several names."""
    kept = []
    for address, function, path in frames:
        name = KERNEL if is_kernel(address) else os.path.basename(path)
        kept.append(function if name.startswith(("busy", "jitted-")) else name)
        if kept[-1] in ROOTS:
            return tid, *kept
    return None


def our_stacks(profile):
    stacks = Counter()
    for sample in profile.samples:
        frames = [
            (at.address, at.names[-1], at.mapping.filename if at.mapping else "")
            for at in sample.stack
        ]
        counts = (value for column, value in sample.values.items() if column.endswith("samples"))
        stacks[comparable(sample.labels["tid"], frames)] += sum(counts)
    del stacks[None]
    return stacks


def our_samples(profile, pair):
    sums = Counter()
    columns = list(profile.columns)[2 * pair : 2 * pair + 2]
    for sample in profile.samples:
        key = *(sample.labels[name] for name in ("thread", "pid", "tid")), sample.addresses[0]
        for kind, column in zip(("samples", "period"), columns, strict=True):
            sums[(*key, kind)] += sample.values[column]
    return +sums


def without_names(sums):
    """perf has forgotten a thread's name by the time it gives up on a deferred chain."""
    nameless = Counter()
    for (_, *key), value in sums.items():
        nameless[tuple(key)] += value
    return nameless


def check(tool, path, *, events=("cpu-clock:u",), is_exact=True, **options):
    """Unless `is_exact`, perf may fail to finish some stacks. Returns the Run."""
    run = convert(path, **options)
    assert not re.search("damaged|unknown|unsupported", run.stderr)
    samples = tool.samples(path)
    assert set(samples) == set(events)
    for pair, event in enumerate(events):
        ours, perfs = our_samples(run.profile, pair), samples[event]
        assert ours == perfs if is_exact else without_names(ours) == without_names(perfs)

    ours, perfs = our_stacks(run.profile), tool.stacks(path)
    assert perfs.total() > run.profile.total() / 2
    assert not perfs - ours
    assert not is_exact or ours == perfs
    return run


@pytest.fixture(params=["system", "current"])
def tool(request, tmp_path):
    return Perf(need_tool("perf") if request.param == "system" else current_perf(), tmp_path)


@pytest.fixture
def deferring(tmp_path):
    need_perf("cpu-clock:k")
    tool = Perf(current_perf(), tmp_path)
    if "defer_callchain" not in tool.run("evlist", "-vi", tool.record(["/bin/true"], DEFERRED)):
        skip("this kernel does not defer callchains")
    return tool


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """busy(MILLISECONDS, DEPTH) is a command."""
    path = tmp_path_factory.mktemp("perfs") / "busy"
    compile_source(path, ROOT / "tests/programs/busy.c", "-O0", "-fno-plt", "-pthread")
    return lambda milliseconds=20, depth=2: [str(path), str(milliseconds), str(depth)]


LAYOUTS = {
    "file": [],
    "compressed": ["-z"],
    "directory": ["--threads"],
    "compressed directory": ["--threads", "-z"],
    "aio": ["--aio"],
    "ids in mappings": ["--buildid-mmap"],
    "ids at the end": ["--no-buildid-mmap", "--buildid-all"],
    "every field": ["-d", "-W", "-I", "--sample-cpu", "--code-page-size", "--namespaces", "-kmono"],
}


@pytest.mark.parametrize("graph", [FP, DWARF], ids=["fp", "dwarf"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_has_perfs_samples_and_stacks(tool, busy, layout, graph):
    path = tool.record(busy(), graph, "-F", 1999, *LAYOUTS[layout])
    profile = check(tool, path, is_exact=graph == FP).profile
    assert len(profile.by_label("tid")) == 3


@pytest.mark.parametrize("flags", [[FP], [DWARF], [FP, "-z"]], ids=["fp", "dwarf", "compressed"])
def test_a_pipe_has_perfs_samples_and_stacks(tool, busy, flags):
    path = tool.record(busy(), "-F", 1999, *flags, piped=True)
    check(tool, path, is_exact=FP in flags, piped=True)


@pytest.mark.parametrize("graph", [FP, DWARF], ids=["fp", "dwarf"])
def test_two_events_with_kernel_frames_have_perfs_samples_and_stacks(tool, busy, graph):
    path = tool.record(busy(), graph, "-F", 1999, event="cpu-clock,page-faults")
    run = check(tool, path, events=("cpu-clock", "page-faults"), is_exact=graph == FP)
    assert any(KERNEL in stack for stack in our_stacks(run.profile))


def test_each_piece_of_switched_output_has_perfs_samples_and_stacks(tool, busy):
    work = shlex.join(busy())
    script = f"{work}; kill -USR2 $PPID; until [ -e perf.data.* ]; do sleep 0.1; done; {work}"
    tool.record(["/bin/sh", "-c", script], FP, "-F", 1999, "--switch-output")
    pieces = sorted(tool.folder.glob("perf.data.*"))
    totals = [check(tool, piece).profile.total() for piece in pieces]
    assert len(totals) == 2
    assert run_converter("--merge", "-o", "-", *pieces).profile.total() == sum(totals)


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
def test_what_inject_gave_build_ids_is_verified(tool, busy, piped):
    path = tool.record(
        busy(), FP, "-F", 1999, "-B", "--no-buildid-mmap", event="cpu-clock", piped=piped
    )
    assert "unverified" in convert(path).stderr
    run = check(tool, tool.inject(path, "-b", piped), events=["cpu-clock"])
    assert "unverified" not in run.stderr


@pytest.mark.parametrize("flag", ["-B", "--mmap2-buildid-all"])
def test_mappings_that_inject_rewrote_give_the_same_stacks(tmp_path, busy, flag):
    tool = Perf(current_perf(), tmp_path)
    path = tool.record(busy(), FP, "-F", 1999, "--no-buildid-mmap", event="cpu-clock")
    injected = check(tool, tool.inject(path, flag), events=["cpu-clock"]).profile
    assert injected.stacks() == convert(path).profile.stacks()


def test_code_that_inject_made_files_of_has_perfs_names(tool):
    need_x86_64()
    program = compile_source(
        tool.folder / "busy-jit", ROOT / "tests/programs/jit_loop.c", "-O0", "-fno-plt"
    )
    path = tool.record([program], FP, "-F", 1999, "-kmono")
    injected = check(tool, tool.inject(path, "--jit")).profile
    direct = convert(path).profile
    for name in "first_loop", "second_loop":
        assert direct.leaves()[name] == injected.leaves()[name] > 0


@contextmanager
def child_cgroup():
    """A new cgroup below ours, or None where this user cannot make one."""
    own = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    mount = re.search(r"^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text(), re.MULTILINE)
    folder = None
    with suppress(OSError):
        folder = own and mount and Path(tempfile.mkdtemp(prefix="p2p", dir=mount[1] + own[1]))
    try:
        yield folder
    finally:
        if folder:
            folder.rmdir()


def test_cgroups_have_perfs_samples(tool, busy):
    need_perf("cpu-clock:k")
    with child_cgroup() as child:
        work = shlex.join(busy())
        script = f"{work}; echo $$ >{child}/cgroup.procs; {work}" if child else work
        path = tool.record(["/bin/sh", "-c", script], "-F", 1999, "--all-cgroups")
    text = tool.run("report", "-i", path, "--stdio", "-q", "-F", "sample,cgroup")
    perfs = {name: int(count) for count, name in re.findall(r"^ *(\d+) +(\S+)", text, re.MULTILINE)}
    assert perfs
    assert convert(path, "--labels", "cgroup").profile.by_label("cgroup") == perfs


@pytest.mark.parametrize("layout", ["file", "compressed", "directory", "pipe"])
def test_deferred_chains_give_perfs_stacks_and_more(deferring, busy, layout):
    events = "cpu-clock", "task-clock"
    options = {"event": ",".join(events), "piped": layout == "pipe"}
    path = deferring.record(busy(), DEFERRED, "-F", 4999, *LAYOUTS.get(layout, []), **options)
    run = check(deferring, path, events=events, is_exact=False, piped=options["piped"])
    # On the way out of the kernel, a sample may follow its chain. The first thread calls exec.
    (first,) = {e.labels["pid"] for e in run.profile.samples if e.labels["thread"] == "helper"}
    returning = [
        each
        for each in run.profile.samples
        if re.search("getppid|exit_to_user_mode", " ".join(each.names))
        and "do_exit" not in each.names
        and each.labels["tid"] != first
    ]
    assert returning
    assert not [each.names for each in returning if is_kernel(each.addresses[-1])]


@pytest.mark.parametrize("depth, is_cut", [(124, False), (400, False), (600, True)])
def test_a_deferred_chain_is_cut_at_510_frames(deferring, busy, depth, is_cut):
    path = deferring.record(busy(10, depth), DEFERRED, "-F", 999, event="cpu-clock")
    deep = [each for each in convert(path).profile.samples if each.names[1:3] == ["work"] * 2]
    deep = [each for each in deep if each.names[0] == "compute"]
    assert {each.names[-1] == "[truncated stack]" for each in deep} == {is_cut}
    assert not is_cut or {len(each.addresses) for each in deep} == {510}
