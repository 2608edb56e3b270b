"""Seeded random histories of processes, against a model that keeps a table of pages."""

import os
import random
from collections import Counter

import pytest
from support import convert, read_profile, run_converter
from support.perfdata import Event, Recording, Type
from support.perfdata.wire import Record

PAGE = 4096
BASE = 0x10000000
PAGES = 24


class History:
    """Builds a recording in time order, and notes what each sample must become."""

    def __init__(self, seed, steps):
        self.rng = random.Random(seed)
        self.recording = Recording(Event(), Event("page-faults"))
        self.expected = Counter()
        self.pages = {1: {}}  # pid -> page number -> (file, offset)
        self.threads = {1: (1, "init")}  # tid -> (pid, name)
        self.recording.comm("init", pid=1, exec=True)
        actions = [self.sample] * 10 + [self.mmap] * 5 + [self.fork, self.spawn, self.exec]
        actions += [self.rename, self.end]
        for self.step in range(steps):
            tid = self.rng.choice(list(self.threads))
            task = {"pid": self.threads[tid][0], "tid": tid, "cpu": self.rng.randrange(4)}
            self.rng.choice(actions)(**task)
        self.sample(pid=1, tid=1)

    def sample(self, **task):
        stack = [BASE + self.rng.randrange(PAGES * PAGE)]
        pages = self.pages[task["pid"]]
        if pages:  # a caller, amid a page so that stepping back stays in it
            stack.append(BASE + self.rng.choice(list(pages)) * PAGE + 0x80)
        event, period = self.rng.randrange(2), self.rng.randrange(1, 10**6)
        callers = [address + 1 for address in stack[1:]]
        self.recording.sample(
            stack[0], callers, event=self.recording.events[event], period=period, **task
        )

        def place(address):
            file, offset = pages.get((address - BASE) // PAGE, (None, None))
            return address, file and (file, offset + address % PAGE)

        key = tuple(map(place, stack)), task["tid"], *self.threads[task["tid"]]
        self.expected[event, key] += period

    def mmap(self, **task):
        first, count = self.rng.randrange(PAGES), self.rng.randrange(1, 9)
        file, offset = f"/missing/{self.rng.randrange(6)}.so", self.rng.randrange(4) * PAGE
        self.recording.mmap(BASE + first * PAGE, count * PAGE, file, offset, **task)
        for page in range(count):
            self.pages[task["pid"]][first + page] = file, offset + page * PAGE

    def unused_tid(self):
        """From a small range, so that they are reused."""
        free = [tid for tid in range(2, 14) if tid not in self.threads]
        return self.rng.choice(free) if free else None

    def fork(self, pid, tid, cpu):
        if child := self.unused_tid():
            self.recording.fork(child, parent=pid, parent_tid=tid, cpu=cpu)
            self.pages[child] = dict(self.pages[pid])
            self.threads[child] = child, self.threads[tid][1]

    def spawn(self, pid, tid, cpu):
        if thread := self.unused_tid():
            self.recording.fork(pid, tid=thread, parent=pid, parent_tid=tid, cpu=cpu)
            self.threads[thread] = self.threads[tid]

    def end_threads(self, pid, spared, cpu):
        for tid in [t for t, (p, _) in self.threads.items() if p == pid and t != spared]:
            self.recording.exit(pid, tid=tid, cpu=cpu)
            del self.threads[tid]

    def exec(self, pid, tid, cpu):
        self.end_threads(pid, pid, cpu)
        self.rename(pid, pid, cpu, exec=True)
        self.pages[pid] = {}

    def rename(self, pid, tid, cpu, exec=False):
        self.threads[tid] = pid, f"name{self.step}"
        self.recording.comm(self.threads[tid][1], pid=pid, tid=tid, cpu=cpu, exec=exec)

    def end(self, pid, tid, cpu):
        self.end_threads(pid, 1, cpu)

    def in_rounds(self, seed, length):
        """As perf writes them: each record in its own round or the next, in any order there."""
        rng = random.Random(seed)
        records = sorted((r for r in self.recording.records if r.time), key=lambda r: r.time)
        rounds = [[] for _ in range(len(records) // length + 2)]
        for number, record in enumerate(records):
            rounds[number // length + rng.randrange(2)].append(record)
        self.recording.records = []
        for each in rounds:
            rng.shuffle(each)
            self.recording.records += [*each, Record(Type.FINISHED_ROUND, [])]
        return self.recording


def found(profile):
    def key(sample):
        places = tuple(
            (each.address, each.mapping and (each.mapping.filename, each.file_offset))
            for each in sample.stack
        )
        return places, sample.labels["tid"], sample.labels["pid"], sample.labels["thread"]

    return {
        (event, group): total
        for event, column in enumerate(["cpu", "page_faults"])
        for group, total in profile.group(key, column).items()
    }


@pytest.mark.parametrize("seed", range(25))
def test_a_random_history_agrees_with_the_model(seed):
    history = History(seed, 300)
    assert found(convert(history.in_rounds(seed, 5 + seed)).profile) == history.expected


@pytest.mark.parametrize("seed", range(100, 103))
def test_every_way_of_writing_a_history_gives_the_same_bytes(tmp_path, seed):
    history = History(seed, 200)
    recording, outputs = history.in_rounds(seed, 30), set()
    for layout in ("file", "pipe", "directory"):
        for order in "<>":
            for zstd in (None, Type.COMPRESSED, Type.COMPRESSED2):
                path = tmp_path / f"{layout}{order}{zstd}"
                recording.write(path, layout, order=order, zstd=zstd, flush_every=700)
                profile = convert(path).profile
                outputs.add(repr((profile.samples, profile.locations, profile.duration_nanos)))
    assert len(outputs) == 1 and found(profile) == history.expected


@pytest.mark.parametrize("seed", range(200, 203))
def test_the_order_within_a_round_changes_nothing(seed):
    history = History(seed, 300)
    pipes = [history.in_rounds(shuffle, 40).encode("pipe") for shuffle in range(4)]
    assert len(set(pipes)) == 4
    assert len({convert(pipe, piped=True).output for pipe in pipes}) == 1


@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED, Type.COMPRESSED2])
@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_totals_only_grow_as_a_prefix_does(tmp_path, layout, zstd):
    history = History(7, 14)
    recording = history.in_rounds(7, 6)
    recording.features = {}
    data = recording.encode(layout, zstd=zstd, flush_every=150)
    names = [f"{size:05}" for size in range(len(data) + 1)]
    for size, name in enumerate(names):
        (tmp_path / f"{name}.data").write_bytes(data[:size])
    inputs = [f"{name}.data" for name in names]
    run = run_converter("-q", "--out-dir", "out", *inputs, cwd=tmp_path, status=1)

    written, previous, steps = set(os.listdir(tmp_path / "out")), [0] * 4, 0
    for name in names:
        totals = [0] * 4
        if f"{name}.pb.gz" in written:
            profile = read_profile(tmp_path / "out" / f"{name}.pb.gz")
            totals = list(profile.totals().values())
        else:
            assert f"{name}.data" in run.stderr
        assert all(now >= before for now, before in zip(totals, previous, strict=True)), name
        steps += totals != previous
        previous = totals
    assert steps >= 3 and found(profile) == history.expected


@pytest.fixture(scope="module")
def long_history():
    """Megabytes long, so that every thread gets a share."""
    history = History(1, 3000)
    recording, padded = history.in_rounds(1, 100), []
    filler = Record(Type.ID_INDEX, [("Q", 0), bytes(4000)])
    for record in recording.records:
        padded += [record, filler]
    recording.records = padded
    return history


@pytest.mark.threads
@pytest.mark.parametrize("layout, zstd", [("file", None), ("pipe", None), ("file", 81)])
def test_a_long_history_gives_the_same_bytes_with_1_2_and_16_threads(
    tmp_path, long_history, layout, zstd
):
    path = long_history.recording.write(tmp_path / "perf.data", layout, zstd=zstd)
    runs = [convert(path, "-j", count, piped=layout == "pipe") for count in (1, 2, 16)]
    assert len({run.output for run in runs}) == 1
    assert found(runs[0].profile) == long_history.expected
