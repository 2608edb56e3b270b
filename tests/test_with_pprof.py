"""The real pprof opens recordings through us, compares our profiles and sums our shards."""

import os
import re
import resource

import pytest
from support import (
    PROGRAM,
    ROOT,
    compile_source,
    need_tool,
    need_x86_64,
    read_profile,
    record,
    run_converter,
    run_tool,
    standalone_pprof,
)
from support.batches import write_counted
from support.converter import clean_environment
from support.faults import limit
from support.oracles import pprof_program
from support.perfdata import Event, Recording

SPINNER = """
__attribute__((noipa)) void spin(void) { for (volatile long i = 0; i < 50000000; i++); }
__attribute__((noipa)) int other(void) { return 1; }
int main(void) { spin(); return other() - 1; }
"""


@pytest.fixture
def stand_in(tmp_path):
    link = tmp_path / "bin" / "perf_to_profile"
    link.parent.mkdir()
    link.symlink_to(PROGRAM)
    return link


def with_on_path(home, *folders):
    return clean_environment(home) | {"PATH": ":".join(map(str, [*folders, os.environ["PATH"]]))}


def top(text):
    """{function: (flat, cumulative)} from the output of pprof -top on a count."""
    rows = re.findall(r"^ *(-?\d+) +\S+% +\S+% +(-?\d+) +\S+% +(.*)$", text, re.MULTILINE)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def test_the_stand_in_takes_j_without_a_value_and_writes_in_place(tmp_path, stand_in):
    path = write_counted(tmp_path / "perf.data", 3)
    with open(tmp_path / "out", "w+b") as opened:
        run_converter("-j", "-i", path, "-o", opened.name, "-f", program=stand_in)
        assert read_profile(opened.read()).total() == 3


def test_the_stand_in_leaves_no_half_profile(tmp_path, stand_in):
    path = write_counted(tmp_path / "perf.data", 3)
    (tmp_path / "out").touch()
    options = {"preexec_fn": limit(resource.RLIMIT_FSIZE, 10)}
    run_converter("-i", path, "-o", tmp_path / "out", "-f", program=stand_in, status=1, **options)
    assert (tmp_path / "out").read_bytes() == b""


def test_pprof_opens_a_live_dwarf_recording_itself(tmp_path, stand_in):
    program = compile_source(tmp_path / "spinner", SPINNER)
    record(tmp_path / "perf.data", [program], "--call-graph", "dwarf")
    options = {"cwd": tmp_path, "env": with_on_path(tmp_path, stand_in.parent)}
    rows = top(standalone_pprof("-top", "-sample_index=samples", "perf.data", **options))
    assert rows["main"][1] >= rows["spin"][0] == max(flat for flat, _ in rows.values()) > 0


def test_diff_base_works_across_a_rebuild(tmp_path, stand_in):
    need_x86_64()
    builds = {
        "before": (SPINNER, "cpu-clock", {"spin": 10, "other": 4}),
        "after": (
            "int moved(void) { return 7; }\n" + SPINNER,
            "cpu-clock:ppp",
            {"spin": 3, "other": 5},
        ),
    }
    for name, (source, event, counts) in builds.items():
        recording = Recording(Event(event))
        app = recording.load(compile_source(tmp_path / "app", source))
        for function, count in counts.items():
            for _ in range(count):
                recording.sample(app.address(function), callers=[app.after_call("main", function)])
        run_converter(recording.write(tmp_path / f"{name}.data"), cwd=tmp_path)

    options = {"cwd": tmp_path, "env": with_on_path(tmp_path, stand_in.parent)}
    for after in ("after.pb.gz", "after.data"):
        words = ("-top", "-sample_index=samples", "-diff_base", "before.pb.gz", after)
        rows = top(standalone_pprof(*words, **options))
        assert rows == {"spin": (-7, -7), "other": (1, 1), "main": (0, -6)}


def test_the_documented_sharding_gives_the_totals_of_one_merge(tmp_path):
    need_tool("parallel")
    (recipe,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/batches.md").read_text(), re.DOTALL)
    (tmp_path / "runs").mkdir()
    inputs = []
    for pid in range(1, 121):
        recording = Recording()
        recording.mmap(0x1000, 0x1000, "/gone/app", pid=pid)
        for _ in range(pid % 5 + 1):
            recording.sample(0x1000, pid=pid)
        inputs.append(recording.write(tmp_path / f"runs/run {pid}.data"))
    environment = with_on_path(tmp_path, PROGRAM.parent, os.path.dirname(pprof_program()))
    run_tool("bash", "-ec", recipe, cwd=tmp_path, env=environment | {"HOSTS": ":"})

    assert len(list(tmp_path.glob("shard-*"))) == 3
    reduced = read_profile(tmp_path / "all.pb.gz")
    whole = run_converter("--merge", "-o", "-", *inputs).profile
    assert reduced.totals() == whole.totals() == {"samples": 360, "cpu": 360_000}
    assert reduced.by_label("pid") == whole.by_label("pid")
