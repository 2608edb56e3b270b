"""A precise sample names an instruction, and has the registers of the moment after it.

Two steps of a single-stepped run give just that. The true stack comes from watching the calls.
"""

import subprocess
from collections import Counter

import pytest
from support import compile_source, convert, need_x86_64
from support.perfdata import Event, Recording
from support.perfdata.event import IP
from test_every_instruction import SOURCE, snapshots, true_stacks

EXACT_IP = 1 << 14
CYCLES = {"name": "cycles", "type": 0, "config": 0}
BUILDS = {
    "optimized": [],
    "unoptimized": ["-O0"],
    "without-cfi": ["-g0", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer"],
}


@pytest.fixture(scope="module", params=BUILDS)
def run(request, tmp_path_factory):
    need_x86_64()
    output = tmp_path_factory.mktemp("precise") / "stepper"
    program = compile_source(output, SOURCE, "-D_GNU_SOURCE", *BUILDS[request.param])
    done = subprocess.run([program], env={}, capture_output=True, check=True)
    steps = list(snapshots(done.stdout))
    return done.stderr.decode(), steps, list(true_stacks(steps))


def convert_steps(maps, samples, misc, **event):
    size = max(len(stack) for _, _, stack in samples)
    recording = Recording.on_this_machine(Event.dwarf(stack_size=size, **event))
    for line in maps.splitlines():
        span, permissions, offset, _, _, *name = line.split(maxsplit=5)
        start, end = (int(each, 16) for each in span.split("-"))
        if "x" in permissions:
            recording.mmap(start, end - start, name[0], int(offset, 16))
    for number, (ip, registers, stack) in enumerate(samples):
        recording.sample(ip, registers=registers, stack=stack, tid=number + 1, misc=misc)
    return sorted(convert(recording).profile.samples, key=lambda each: each.labels["tid"])


def is_right(sample, truth):
    # Without CFI, a frame that is half way through its realignment cannot be placed.
    if sample.names == ["with_realigned_frame", "[truncated stack]"]:
        return not sample.stack[0].lines[0].line
    return tuple(sample.addresses[: len(truth)]) == truth and sample.names[-1] == "_start"


@pytest.mark.parametrize("pc_is_ip", [True, False])
def test_every_retired_instruction_has_its_own_callers(run, pc_is_ip):
    maps, steps, truths = run
    retired = [
        (before[IP], after | ({IP: before[IP]} if pc_is_ip else {}), stack)
        for (before, _), (after, stack) in zip(steps, steps[1:])
    ]
    samples = convert_steps(maps, retired, EXACT_IP, precise=3, **CYCLES)
    wrong, returns = Counter(), 0
    for sample, truth, following in zip(samples, truths[:-1], truths[1:], strict=True):
        if len(following) < len(truth) and pc_is_ip:
            # The return address was popped, and so is not in the dump.
            returns += 1
            assert sample.addresses[0] == truth[0]
            assert sample.stack[1].names == ["[truncated stack]"]
        elif not is_right(sample, truth):
            wrong[" < ".join(sample.names)] += 1
    assert not wrong
    assert returns > 5 or not pc_is_ip


@pytest.mark.parametrize("event", [{"precise": 3}, {"precise": 1, **CYCLES}], ids=["clock", "next"])
def test_other_precise_events_have_the_registers_of_their_address(run, event):
    maps, steps, truths = run
    plain = [(registers[IP], registers, stack) for registers, stack in steps]
    assert all(map(is_right, convert_steps(maps, plain, 0, **event), truths))
