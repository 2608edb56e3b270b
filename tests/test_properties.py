"""Seeded random histories of processes, against a model that keeps a table of pages."""

import functools
import gzip
import operator
import os
import random
import re
from collections import Counter
from itertools import accumulate, pairwise, product

import pytest
from support import convert, read_profile, run_converter
from support.perfdata import Event, Recording, Type
from support.perfdata.layouts import directory_parts
from support.perfdata.wire import Record

PAGE = 4096
BASE = 0x10000000
PAGES = 24
COMPRESSIONS = None, Type.COMPRESSED, Type.COMPRESSED2


class History:
    """Builds a recording in time order, and notes what each sample must become."""

    def __init__(self, seed, steps):
        self.rng = random.Random(seed)
        self.recording = Recording(Event(), Event("page-faults"))
        self.expected = Counter()
        self.samples = []  # (record, number of its event, period)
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
        record = self.recording.sample(
            stack[0], callers, event=self.recording.events[event], period=period, **task
        )
        self.samples.append((record, event, period))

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

    def totals_without(self, lost):
        """Each event's samples and period sum, once the records `lost` are gone."""
        totals = [0] * 4
        for record, event, period in self.samples:
            if not any(record is each for each in lost):
                totals[2 * event] += 1
                totals[2 * event + 1] += period
        return totals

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
def test_every_way_of_writing_a_history_gives_the_same_samples(tmp_path, seed):
    history = History(seed, 200)
    recording, inputs = history.in_rounds(seed, 30), []
    for layout, order, zstd in product(("file", "pipe", "directory"), "<>", COMPRESSIONS):
        path = tmp_path / f"{len(inputs)}.data"
        inputs.append(recording.write(path, layout, order=order, zstd=zstd, flush_every=700))
    outputs = set()
    for order in "<>":
        packed = tmp_path / f"{len(inputs)}.data.gz"
        packed.write_bytes(gzip.compress(recording.encode(order=order)))
        inputs.append(packed)
        outputs.add(convert(recording.encode("pipe", order=order), piped=True).output)
    for path in inputs:
        os.utime(path, (0, 0))  # the start time of a profile, as through a pipe
    run_converter(*inputs, "--out-dir", tmp_path / "out")
    outputs |= {(tmp_path / "out" / f"{n}.pb.gz").read_bytes() for n in range(len(inputs))}

    profiles = [read_profile(each) for each in outputs]
    assert len({repr((each.samples, each.duration_nanos)) for each in profiles}) == 1
    assert found(profiles[0]) == history.expected


@pytest.mark.parametrize("layout", ["file", "pipe"])
@pytest.mark.parametrize("seed", range(200, 202))
def test_the_order_within_a_round_changes_nothing(tmp_path, seed, layout):
    history, inputs, runs = History(seed, 300), set(), []
    for shuffle in range(3):
        path = history.in_rounds(shuffle, 40).write(tmp_path / "perf.data", layout)
        os.utime(path, (0, 0))
        inputs.add(path.read_bytes())
        runs.append(convert(path, piped=layout == "pipe"))
    assert len(inputs) == 3 and len({run.output for run in runs}) == 1
    assert found(runs[0].profile) == history.expected


def totals_of_prefixes(folder, data, write):
    """For each size from 0 up, the totals of what `write(path, data[:size])` stores.

    A refusal, which must name its input, counts as zeros.
    """
    names = [f"{size:05}" for size in range(len(data) + 1)]
    for size, name in enumerate(names):
        write(folder / f"{name}.data", data[:size])
    inputs = [f"{name}.data" for name in names]
    run = run_converter("-q", "--out-dir", "out", *inputs, cwd=folder, status=None)
    refused = set(re.findall(r"error: (\d+)\.data", run.stderr))
    assert run.status == bool(refused)
    assert len(os.listdir(folder / "out")) == len(names) - len(refused)

    @functools.cache
    def totals(profile):
        return list(read_profile(profile).totals().values())

    return [
        [0] * 4 if name in refused else totals((folder / "out" / f"{name}.pb.gz").read_bytes())
        for name in names
    ]


def write_undated(path, data):
    """Prefixes that hold the same records then give the same bytes, which are read once."""
    path.write_bytes(data)
    os.utime(path, (0, 0))


def check_growth(totals, history):
    for size, (before, now) in enumerate(pairwise(totals), 1):
        assert all(map(operator.le, before, now)), f"{size} bytes give less than {size - 1}"
    assert len(set(map(tuple, totals))) > 3
    assert totals[-1] == history.totals_without([])


def check_whole_records_count(totals, history, records, order):
    """`records` are the last thing in the file that was cut."""
    sizes = [len(each.encode(order)) for each in records]
    start = len(totals) - 1 - sum(sizes)
    ends = [start + size for size in accumulate(sizes)]
    for size, each in enumerate(totals):
        lost = [record for record, end in zip(records, ends) if end > size]
        assert each == history.totals_without(lost), f"with {size} bytes"


@pytest.mark.parametrize(
    "layout, order, zstd",
    [*zip(["file"] * 3, "<><", COMPRESSIONS), *zip(["pipe"] * 3, "><>", COMPRESSIONS)],
)
def test_totals_only_grow_as_a_prefix_does(tmp_path, layout, order, zstd):
    history = History(7, 14)
    recording = history.in_rounds(7, 6)
    recording.features = {}
    data = recording.encode(layout, order=order, zstd=zstd, flush_every=150)
    totals = totals_of_prefixes(tmp_path, data, write_undated)
    check_growth(totals, history)
    if not zstd:
        check_whole_records_count(totals, history, recording.records, order)


def test_totals_only_grow_as_a_file_of_a_directory_does(tmp_path):
    history = History(7, 30)
    whole = history.recording.write(tmp_path / "whole", "directory")

    def write_directory(path, data):
        path.mkdir()
        for name in set(os.listdir(whole)) - {"data.0"}:
            os.link(whole / name, path / name)
        write_undated(path / "data.0", data)

    totals = totals_of_prefixes(tmp_path, (whole / "data.0").read_bytes(), write_directory)
    check_growth(totals, history)
    records = directory_parts(history.recording.records)["data.0"]
    check_whole_records_count(totals, history, records, "<")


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
@pytest.mark.parametrize(
    "layout, zstd", [("file", None), ("pipe", None), ("file", Type.COMPRESSED)]
)
def test_a_long_history_gives_the_same_bytes_with_1_2_and_16_threads(
    tmp_path, long_history, layout, zstd
):
    path = long_history.recording.write(tmp_path / "perf.data", layout, zstd=zstd)
    runs = [convert(path, "-j", count, piped=layout == "pipe") for count in (1, 2, 16)]
    assert len({run.output for run in runs}) == 1
    assert found(runs[0].profile) == long_history.expected
