"""Many inputs in one run, and the report on them."""

import json
import os
import random
import re
import resource

import pytest
from support import ROOT, convert, read_profile, run_converter
from support.batches import DEMO, DEMO_RECORDINGS, DEMO_SYMFS, counted, names_in, write_counted
from support.elf import Elf
from support.faults import limit
from support.perfdata import Event, Recording


def totals_in(folder):
    return {path.name: read_profile(path).total() for path in folder.iterdir()}


def report_of(*words, **options):
    return json.loads(run_converter(*words, "--report", "-", **options).stdout.decode("utf-8"))


def test_a_bad_file_in_the_middle_does_not_stop_the_rest(tmp_path):
    write_counted(tmp_path / "a b.data", 1)
    (tmp_path / "bad.data").write_text("not a recording")
    write_counted(tmp_path / "some folder" / "c.data", 3)
    inputs = ("a b.data", "bad.data", "some folder/c.data")
    run = run_converter(*inputs, "--out-dir", "new/out dir", cwd=tmp_path, status=1)
    assert totals_in(tmp_path / "new/out dir") == {"a b.pb.gz": 1, "c.pb.gz": 3}
    assert "error: bad.data: " in run.stderr
    assert run.stderr.endswith("3 inputs: 2 converted, 0 skipped, 1 failed\n")


@pytest.mark.parametrize("direction", [1, -1])
def test_inputs_that_share_a_name_are_kept_apart_in_any_order(tmp_path, direction):
    expected = {
        "runs/web1/perf.data": "web1_perf-2",
        "./runs/web2/perf.data": "web2_perf",
        "runs/web2/old/perf.data": "web2_old_perf",
        "web1_perf.data": "web1_perf",
        "a": "a",
        "a.data": "a-2",
        "x" * 240 + "1.data": "x" * 179 + "1",
        "y" + "x" * 239 + "1.data": "x" * 179 + "1-2",
    }
    for samples, path in enumerate(expected, 1):
        write_counted(tmp_path / path, samples)
    run_converter(*list(expected)[::direction], "--out-dir", "out", cwd=tmp_path)
    assert totals_in(tmp_path / "out") == {
        f"{stem}.pb.gz": samples for samples, stem in enumerate(expected.values(), 1)
    }


def test_a_directory_recording_is_named_without_its_trailing_slash(tmp_path):
    counted(2).write(tmp_path / "threads.data", "directory")
    run_converter("threads.data/", "--out-dir", "out/", cwd=tmp_path)
    assert totals_in(tmp_path / "out") == {"threads.pb.gz": 2}


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        b"a b.data\nc.data\n",
        b"a b.data \t\nc.data",
        b"\xef\xbb\xbfa b.data\r\n\r\n  \r\nc.data\r\n",
        b"a b.data\rc.data\r",
        b"a b.data\0c.data\0",
    ],
)
def test_a_list_of_inputs_is_read_however_it_was_saved(tmp_path, text, piped):
    write_counted(tmp_path / "a b.data", 1)
    write_counted(tmp_path / "c.data", 2)
    (tmp_path / "list").write_bytes(text)
    source = "-" if piped else "list"
    run_converter("--files-from", source, "--out-dir", "out", input=text, cwd=tmp_path)
    assert totals_in(tmp_path / "out") == {"a b.pb.gz": 1, "c.pb.gz": 2}


def test_a_nul_separated_list_may_name_a_file_with_a_newline(tmp_path):
    write_counted(tmp_path / "a\nb.data", 1)
    run_converter("--files-from", "-", "--out-dir", "out", input=b"a\nb.data\0", cwd=tmp_path)
    assert totals_in(tmp_path / "out") == {"a\nb.pb.gz": 1}


@pytest.mark.parametrize(
    "text, message",
    [
        (b"", "names no inputs"),
        (b"\n\n", "names no inputs"),
        ("perf.data\n".encode("utf-16"), "UTF-16"),
        (b"PERFILE2\0\0", "a recording, not a list"),
        (b"x" * 5000, "over 4095 bytes"),
    ],
    ids=range(5),
)
def test_a_useless_list_is_an_error_and_not_a_request_for_perf_data(tmp_path, text, message):
    write_counted(tmp_path / "perf.data", 1)
    assert message in run_converter("--files-from", "-", input=text, cwd=tmp_path, status=1).stderr
    assert names_in(tmp_path) == ["perf.data"]


def test_a_list_that_cannot_be_read_is_an_error():
    assert "gone: No such file" in run_converter("--files-from", "gone", status=1).stderr
    assert "Is a directory" in run_converter("--files-from", ".", status=1).stderr


def test_a_thousand_inputs_need_few_descriptors(tmp_path):
    contents = [counted(samples).encode() for samples in range(1, 8)]
    for index in range(1000):
        (tmp_path / f"{index}.data").write_bytes(contents[index % 7])
    options = {
        "input": "".join(f"{index}.data\n" for index in range(1000)).encode(),
        "cwd": tmp_path,
        "preexec_fn": limit(resource.RLIMIT_NOFILE, 64),
    }
    run_converter("--files-from", "-", "--out-dir", "out", "-j", 100, **options)
    assert totals_in(tmp_path / "out") == {f"{i}.pb.gz": i % 7 + 1 for i in range(1000)}


def test_skip_existing_converts_only_what_is_missing(tmp_path):
    inputs = [write_counted(tmp_path / f"{name}.data", 1) for name in "abc"]
    out = tmp_path / "out"
    run_converter(*inputs, "--out-dir", out)
    (out / "b.pb.gz").unlink()
    (out / "c.pb.gz").write_bytes(b"")
    for path in inputs:
        write_counted(path, 2)
    report = report_of(*inputs, "--out-dir", out, "--skip-existing")
    assert totals_in(out) == {"a.pb.gz": 1, "b.pb.gz": 2, "c.pb.gz": 2}
    assert [each["status"] for each in report["inputs"]] == ["skipped", "ok", "ok"]
    assert "skipped" in run_converter(inputs[0], "--out-dir", out, "--skip-existing").stderr


@pytest.mark.threads
def test_a_batch_gives_the_profiles_and_messages_of_separate_runs_in_order(tmp_path):
    inputs = [DEMO / name for name in DEMO_RECORDINGS]
    sizes = random.Random(1).choices([1, 300], k=8)
    inputs += [write_counted(tmp_path / f"{i}.data", size) for i, size in enumerate(sizes)]
    alone = {f"{path.stem}.pb.gz": convert(path, *DEMO_SYMFS).output for path in inputs}
    for threads in (1, 2, 16):
        out = tmp_path / f"out{threads}"
        run = run_converter(*inputs, *DEMO_SYMFS, "--out-dir", out, "-j", threads)
        assert {path.name: path.read_bytes() for path in out.iterdir()} == alone
        assert re.findall(r"-> .*/(.*)", run.stderr) == list(alone)


def test_a_failure_outranks_strict(tmp_path):
    recording = counted(1)
    recording.lost(1)
    path = recording.write(tmp_path / "lossy.data")
    run_converter("--strict", path, path, status=3)
    run_converter("--strict", "gone.data", path, status=1)


def test_the_report_gives_each_input_its_totals_or_its_error(tmp_path):
    clock, faults = Event("cpu-clock"), Event("page-faults")
    recording = Recording(clock, faults)
    recording.mmap(0x1000, 0x1000, "/gone/app", build_id=b"\xab" * 20)
    for period in (10, 20, 30):
        recording.sample(0x1000, event=clock, period=period)
    recording.sample(0x9000, callers=[0x1010], event=faults, period=2**53 + 1)
    recording.lost(9)
    recording.write(tmp_path / "good.data")

    report = report_of("good.data", "gone.data", cwd=tmp_path, status=1)
    good, gone = report["inputs"]
    assert (report["version"], report["exit_status"]) == (1, 1)
    assert (good["status"], good["error"], good["outputs"]) == ("ok", None, ["good.pb.gz"])
    assert (good["samples"], good["lost_samples"]) == (4, 9)
    assert [(e["name"], e["samples"], e["period"]) for e in good["events"]] == [
        ("cpu-clock", 3, 60),
        ("page-faults", 1, 2**53 + 1),
    ]
    app = good["binaries"][0]
    assert (app["path"], app["build_id"], app["status"]) == ("/gone/app", "ab" * 20, "missing")
    assert (app["samples"], app["share"], app["stack_samples"]) == (3, 0.75, 4)
    assert any("lost" in warning["kind"] for warning in good["warnings"])
    assert (gone["input"], gone["status"], gone["outputs"]) == ("gone.data", "failed", [])
    assert "No such file" in gone["error"]


def test_the_report_tells_symbol_sources_and_unfinished_stacks(tmp_path):
    (found,) = report_of(DEMO / "dwarf.data", *DEMO_SYMFS)["inputs"]
    demo = found["binaries"][0]
    assert demo["build_id"] == Elf(DEMO / "root/opt/demo/demo").build_id.hex()
    assert (demo["status"], demo["symbol_source"]) == ("verified", "dwarf")
    assert set(found["unfinished_stacks"].values()) == {0}

    (missing,) = report_of(DEMO / "dwarf.data", "--symfs", tmp_path, cwd=tmp_path)["inputs"]
    cut = read_profile(tmp_path / "dwarf.pb.gz").total(under="[truncated stack]")
    assert sum(missing["unfinished_stacks"].values()) == cut > 0


def test_the_report_is_valid_json_whatever_the_names(tmp_path):
    recording = counted(0)
    recording.mmap(0x1000, 0x1000, b'/a"b\\c\n\x1b\xff\xed\xa0\x80\xc3\xa9')
    recording.sample(0x1000)
    name = os.fsdecode(b"in\t\xfe.data")
    recording.write(tmp_path / name)
    (entry,) = report_of(name, cwd=tmp_path)["inputs"]
    assert entry["input"] == "in\t\\xfe.data"
    assert entry["binaries"][0]["path"] == '/a"b\\c\n\x1b\\xff\\xed\\xa0\\x80é'


def test_every_field_of_the_report_is_documented(tmp_path):
    words = (DEMO / "dwarf.data", "--symfs", tmp_path, "--merge", "--report", "-")
    fields = set(re.findall(r'"(\w+)": ', run_converter(*words).stdout.decode()))
    assert {"merged", "kind", "tried"} <= fields
    assert fields <= set(re.findall(r"`(\w+)`", (ROOT / "docs/report.md").read_text()))
