"""`--labels` chooses what is said of each sample."""

import re

import pytest
from support import convert, standalone_pprof
from support.perfdata import DEFAULT_FIELDS, KERNEL_START, PID, Event, Field, Recording

ALL = {
    "process": "app",
    "thread": "worker",
    "pid": PID,
    "tid": PID + 1,
    "cpu": 3,
    "cgroup": "/system.slice/app.service",
    "data_symbol": "[heap]",
}


@pytest.fixture
def recording():
    recording = Recording(Event(fields=DEFAULT_FIELDS | Field.CPU | Field.CGROUP | Field.ADDR))
    recording.comm("app", exec=True)
    recording.comm("worker", tid=PID + 1)
    recording.cgroup(1, "/")
    recording.cgroup(44, ALL["cgroup"])
    recording.mmap(0x5000, 0x1000, "[heap]", prot=3)
    recording.sample(0x1000, tid=PID + 1, cpu=3, cgroup=44, address=0x5008)
    return recording


@pytest.mark.parametrize("names", [*([name] for name in ALL), list(ALL)], ids=",".join)
def test_exactly_the_chosen_labels_appear(recording, names):
    (sample,) = convert(recording, "--labels", ",".join(names)).profile.samples
    assert sample.labels == {name: ALL[name] for name in names}


def test_cpu_and_cgroup_are_off_by_default(recording):
    (sample,) = convert(recording).profile.samples
    assert set(sample.labels) == set(ALL) - {"cpu", "cgroup"}


def test_without_labels_the_samples_of_all_threads_merge(recording):
    recording.sample(0x1000)
    (sample,) = convert(recording, "--labels", "none").profile.samples
    assert (sample.labels, sample.values["samples"]) == ({}, 2)


def test_an_unknown_label_is_a_usage_error_listing_the_known_ones(recording):
    message = convert(recording, "--labels", "pid,colour", status=2).stderr
    assert all(name in message for name in ["colour", *ALL, "mem_level", "pmu", "guest"])


def test_a_value_that_was_not_recorded_is_not_made_up():
    recording = Recording(Event(fields=Field.IP))
    recording.sample(0x1000)
    (sample,) = convert(recording, "--labels", "cpu,cgroup,pid,tid,mem_level").profile.samples
    assert sample.labels == {}


def test_cpu_0_and_pid_0_survive_pprofs_decoding(tmp_path, recording):
    recording.sample(kernel=[KERNEL_START], pid=0, cpu=0, period=5 * 10**9)
    output = tmp_path / "perf.pb.gz"
    output.write_bytes(convert(recording, "--labels", "cpu,pid").output)
    traces = standalone_pprof("-traces", output)
    for key, other in [("cpu", 3), ("pid", PID)]:
        assert sorted(re.findall(rf"^ *{key}: +(\d+)", traces, re.MULTILINE)) == ["0", str(other)]
        top = standalone_pprof("-top", "-sample_index=samples", f"-tagfocus={key}=0", output)
        assert "accounting for 1, 50.00% of 2 total" in top
