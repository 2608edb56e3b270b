"""Recordings by real perf that the tests cannot make: of --off-cpu, and of a virtual machine."""

import re

import pytest
from support import TESTDATA, convert, perf

FOLDER = TESTDATA / "privileged"
MILLISECOND = 10**6
# What waits.c sleeps for, by thread and by the caller of nap.
SLEEPS = {
    ("waits", "short_wait"): 100,
    ("waits", "main"): 2400,
    ("worker", "short_wait"): 100,
    ("worker", "long_wait"): 700,
    ("worker", "descend"): 200 + 600,
}


@pytest.fixture(scope="module", params=["off-cpu-6.1", "off-cpu-7.2"])
def recording(request):
    return FOLDER / f"{request.param}.data"


@pytest.fixture(scope="module")
def profile(recording):
    return convert(recording, "--symfs", FOLDER / "root").profile


def test_off_cpu_has_the_totals_of_the_perf_that_recorded_it(recording, profile):
    rows = [line.split() for line in recording.with_suffix(".totals").read_text().splitlines()]
    cpu, off_cpu = [(int(samples), int(period)) for _, samples, period in rows]
    assert (profile.pair(0), profile.pair(1)) == (cpu, off_cpu)
    assert (profile.total("off_cpu"), profile.total("wall")) == (off_cpu[1], cpu[1] + off_cpu[1])


def test_each_sleep_is_under_its_thread_and_caller(profile):
    def place(sample):
        return sample.labels["thread"], *sample.names[2:3]

    waits = profile.group(place, "off_cpu")
    assert set(waits) == set(SLEEPS)
    for key, milliseconds in SLEEPS.items():
        assert milliseconds - 5 < waits[key] / MILLISECOND < milliseconds + 50
    assert profile.by_label("process", "off_cpu") == {"waits": profile.total("off_cpu")}
    assert len(profile.by_label("pid", "off_cpu")) == 1


def test_only_the_deep_sleeps_are_cut(profile):
    cut = [each for each in profile.samples if "[truncated stack]" in each.names]
    assert {len(each.addresses) for each in cut} == {32}
    assert sum(each.values["off_cpu"] for each in cut) == profile.total("off_cpu", under="descend")


def test_samples_of_a_virtual_machine_are_labelled_and_kept_apart(tmp_path):
    path = FOLDER / "guest.data"
    modes = re.findall(
        r"SAMPLE\(IP, 0x(.)\)", perf("report", "-f", "-D", "-i", path, home=tmp_path)
    )
    profile = convert(path, "--symfs", FOLDER / "root").profile
    in_guest = [each for each in profile.samples if "guest" in each.labels]
    assert profile.total() == len(modes)
    assert sum(each.values["samples"] for each in in_guest) == modes.count("4") > 0
    assert profile.total(under="compute") == modes.count("2")
    # The two instructions of monitor.c's loop.
    assert {each.addresses[0] for each in in_guest} <= {0x100, 0x102}
    assert {at.mapping.filename for each in in_guest for at in each.stack} == {"[guest]"}
