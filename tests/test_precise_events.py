"""A precise sample names an instruction, and has the registers of the moment after it.

Two steps of a single-stepped run give just that. The true stack comes from watching the calls.
"""

from collections import Counter

import pytest
from arch.stepped import SOURCE
from perf2pprof_step.elf import Elf as SteppedElf
from perf2pprof_step.machine import find_machine
from perf2pprof_step.stepping import Subject, step_through
from support import Elf, compile_source, convert, need_tool, need_x86_64
from support.perfdata import Event, Recording
from support.perfdata.event import IP

EXACT_IP = 1 << 14
CYCLES = {"name": "cycles", "type": 0, "config": 0}
BUILDS = {
    "optimized": [],
    "unoptimized": ["-O0"],
    "without-cfi": ["-g0", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer"],
}


@pytest.fixture(scope="module", params=BUILDS)
def run(request, tmp_path_factory):
    """The steps up to the first signal, which follow one another without a gap."""
    need_x86_64()
    folder = tmp_path_factory.mktemp("precise")
    program = compile_source(folder / "program", SOURCE, "-static", *BUILDS[request.param])
    machine = find_machine("x86_64", None)
    subject = Subject(machine, need_tool("qemu-x86_64"), None, SteppedElf(program), [])
    done = step_through(subject, 10_000, folder)
    addresses = [step.state.pc for step in done.steps]
    first, last = (addresses.index(Elf(program).address(it)) for it in ("plain_code", "signals"))
    steps = done.steps[first:last]
    states = [(dict(zip(machine.registers, it.state.registers)), it.state.stack) for it in steps]
    return done.mappings, states, [step.stacks()[0] for step in steps]


def convert_steps(maps, samples, misc, **event):
    size = max(len(stack) for _, _, stack in samples)
    recording = Recording(Event.dwarf(stack_size=size, **event))
    for start, length, offset, path in maps:
        recording.mmap(start, length, str(path), offset)
    for number, (ip, registers, stack) in enumerate(samples):
        recording.sample(ip, registers=registers, stack=stack, tid=number + 1, misc=misc)
    return sorted(convert(recording).profile.samples, key=lambda each: each.labels["tid"])


def is_right(sample, truth):
    return list(sample.addresses) == truth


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
