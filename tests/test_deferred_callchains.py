"""User callchains that come later than their samples, on records built to the format."""

import pytest
from support import convert
from support.perfdata import (
    CONTEXT_KERNEL,
    CONTEXT_USER_DEFERRED,
    KERNEL_START,
    PID,
    Event,
    Flag,
    Recording,
)
from support.perfdata.event import DEFAULT_FLAGS
from support.windows import SECOND, convert_windows

SYSCALL = KERNEL_START + 0x10


class Deferring(Recording):
    def __init__(self):
        flags = DEFAULT_FLAGS | Flag.DEFER_CALLCHAIN | Flag.DEFER_OUTPUT
        super().__init__(Event(flags=flags))
        self.map_kernel()
        self.mmap(0x1000, 0x1000, "/missing/app")

    def waiting(self, kernel_ip, cookie, **context):
        chain = [CONTEXT_KERNEL, kernel_ip, CONTEXT_USER_DEFERRED, cookie]
        return self.sample(kernel=[kernel_ip], chain=chain, **context)


@pytest.mark.parametrize("layout", ["file", "pipe", "directory"])
def test_one_deferred_chain_is_joined_to_every_sample_that_waits_for_it(tmp_path, layout):
    recording = Deferring()
    recording.waiting(SYSCALL, 0x1777, cpu=1)
    recording.waiting(SYSCALL + 8, 0x1777, tid=PID + 1)
    recording.waiting(SYSCALL + 1, 0x1777)
    for _ in range(3):
        recording.round()
    recording.deferred_callchain(0x1777, [0x1100, 0x1201])
    recording.deferred_callchain(0x1777, [0x1300], tid=PID + 1)
    profile = convert(recording.write(tmp_path / "perf.data", layout)).profile
    assert profile.address_stacks() == {
        (SYSCALL, 0x1100, 0x1200): 1,
        (SYSCALL + 1, 0x1100, 0x1200): 1,
        (SYSCALL + 8, 0x1300): 1,
    }


def test_a_deferred_chain_may_be_written_before_its_sample():
    recording = Deferring()
    recording.deferred_callchain(5, [0x1100], time=2 * 10**9 + 50)
    recording.round()
    recording.waiting(SYSCALL, 5, time=2 * 10**9, cpu=1)
    assert convert(recording).profile.address_stacks() == {(SYSCALL, 0x1100): 1}


@pytest.mark.parametrize("layout", ["file", "pipe", "directory"])
def test_a_sample_taken_after_its_deferred_chain_gets_it_too(tmp_path, layout):
    recording = Deferring()
    recording.waiting(SYSCALL, 5)
    recording.deferred_callchain(5, [0x1100])
    recording.deferred_callchain(7, [0x1300], tid=PID + 1)
    for _ in range(3):
        recording.round()
    recording.waiting(SYSCALL + 1, 5, cpu=1)
    recording.waiting(SYSCALL + 2, 7, tid=PID + 1)
    recording.waiting(SYSCALL + 3, 9)
    recording.deferred_callchain(9, [0x1200])
    run = convert(recording.write(tmp_path / "perf.data", layout))
    stacks = (SYSCALL, 0x1100), (SYSCALL + 1, 0x1100), (SYSCALL + 2, 0x1300), (SYSCALL + 3, 0x1200)
    assert run.profile.address_stacks() == dict.fromkeys(stacks, 1)
    assert "deferred" not in run.stderr


def test_the_last_deferred_chain_outlasts_a_collection():
    recording = Deferring()
    recording.deferred_callchain(5, [0x1100])
    for _ in range(9000):
        recording.comm("other", pid=PID + 1)
    recording.waiting(SYSCALL, 5)
    assert convert(recording).profile.address_stacks() == {(SYSCALL, 0x1100): 1}


def test_the_chain_of_a_new_program_is_not_named_from_the_old_one():
    recording = Deferring()
    recording.waiting(SYSCALL, 5)
    recording.comm("new", exec=True)
    recording.mmap(0x1000, 0x1000, "/missing/new")
    recording.deferred_callchain(5, [0x1100])
    run = convert(recording)
    assert run.profile.address_stacks() == {(SYSCALL,): 1}
    assert "deferred" not in run.stderr


@pytest.mark.parametrize("depth, is_cut", [(127, False), (509, False), (510, True)])
def test_a_deferred_chain_has_a_limit_of_its_own(depth, is_cut):
    recording = Deferring()
    recording.waiting(SYSCALL, 5)
    recording.deferred_callchain(5, [0x1100] * depth)
    run = convert(recording)
    assert run.profile.total(under="[truncated stack]") == is_cut
    assert ("510 frames of a deferred callchain" in run.stderr) == is_cut


def test_a_sample_goes_to_the_window_of_its_deferred_chain():
    recording = Deferring()
    recording.sample(0x1000, time=2 * SECOND)
    recording.waiting(SYSCALL, 5)
    recording.deferred_callchain(5, [0x1100], time=4 * SECOND)
    stacks = [each.address_stacks() for each in convert_windows(recording, "1s").profiles]
    assert stacks == [{(0x1000,): 1}, {(SYSCALL, 0x1100): 1}]


def test_a_sample_whose_deferred_chain_never_comes_keeps_its_kernel_frames():
    recording = Deferring()
    recording.waiting(SYSCALL, 0x1777)
    recording.deferred_callchain(0x1888, [0x1100])
    recording.waiting(SYSCALL + 1, 0x1999)
    assert convert(recording).profile.address_stacks() == {(SYSCALL,): 1, (SYSCALL + 1,): 1}


def test_a_stack_past_the_depth_limit_is_cut_there_and_marked():
    recording = Deferring()
    chain = [CONTEXT_KERNEL, *[SYSCALL] * 500, CONTEXT_USER_DEFERRED, 5]
    recording.sample(kernel=[SYSCALL], chain=chain)
    recording.deferred_callchain(5, [0x1100] * 8000)
    run = convert(recording)
    (sample,) = run.profile.samples
    assert (len(sample.addresses), sample.names[-1]) == (8192, "[truncated stack]")
    assert run.warning("8,?192")
