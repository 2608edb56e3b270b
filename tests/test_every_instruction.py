"""Unwinds from every instruction of a real run, through libc, the loader, PLT stubs and the vDSO.

The true stack comes from watching calls and returns, and owes nothing to unwind tables.
"""

import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import Elf, compile_source, convert, need_x86_64
from support.perfdata import Event, Recording
from support.perfdata.event import IP, SP

SOURCE = Path(__file__).parent / "programs" / "stepper.c"
PERF_NUMBER_OF_GREG = [16, 17, 18, 19, 20, 21, 22, 23, 5, 4, 6, 1, 3, 0, 2, 7, 8]
LONGEST_CALL = 8

BUILDS = {
    "pie": ("gcc", "-pie"),
    "unoptimized": ("gcc", "-O0"),
    "clang-lld": ("clang", "-fuse-ld=lld"),
    "no-pie-no-plt": ("gcc", "-no-pie", "-fno-pie", "-fno-plt"),
    "branch-protection": ("gcc", "-fcf-protection=full", "-Wl,-z,ibtplt"),
    "static-without-eh-frame-hdr": ("gcc", "-static", "-Wl,--no-eh-frame-hdr"),
    "debug-frame": ("gcc", "-fno-asynchronous-unwind-tables"),
}


def snapshots(data):
    at = 0
    while at < len(data):
        *registers, size = struct.unpack_from("<18Q", data, at)
        at += 18 * 8 + size
        yield dict(zip(PERF_NUMBER_OF_GREG, registers)), data[at - size : at]


def true_stacks(steps):
    """For each step, its address and those of the calls made since stepping began."""
    calls, previous = [], None
    for registers, stack in steps:
        calls = [(slot, address) for slot, address in calls if slot >= registers[SP]]
        pushed = int.from_bytes(stack[:8], "little")
        if previous and registers[SP] == previous[SP] - 8:
            if 0 < pushed - previous[IP] <= LONGEST_CALL:
                calls.insert(0, (registers[SP], previous[IP]))
        previous = registers
        yield (registers[IP], *(address for _, address in calls))


def run_stepper(folder, compiler, *flags, arguments=()):
    """Returns the program, the true stacks, and the sample of each, which its tid numbers."""
    need_x86_64()
    program = compile_source(folder / "stepper", SOURCE, "-D_GNU_SOURCE", *flags, compiler=compiler)
    done = subprocess.run([program, *arguments], env={}, capture_output=True, check=True)
    steps = list(snapshots(done.stdout))
    assert len(steps) > 200

    event = Event.dwarf(stack_size=max(len(stack) for _, stack in steps))
    recording = Recording.on_this_machine(event)
    for line in done.stderr.decode().splitlines():
        span, permissions, offset, _, _, *name = line.split(maxsplit=5)
        start, end = (int(each, 16) for each in span.split("-"))
        if "x" in permissions:
            recording.mmap(start, end - start, name[0], int(offset, 16))
    for number, (registers, stack) in enumerate(steps):
        recording.sample(registers[IP], registers=registers, stack=stack, tid=number + 1)
    samples = sorted(convert(recording).profile.samples, key=lambda each: each.labels["tid"])
    return Elf(program), list(true_stacks(steps)), samples


def outer_frames(truths, samples):
    """Checks the frames that were watched, and returns the rest, which never vary."""
    wrong = Counter(
        " < ".join(sample.names) + f" at {sample.stack[0].file_offset:#x}"
        for truth, sample in zip(truths, samples, strict=True)
        if tuple(sample.addresses[: len(truth)]) != truth or sample.names[-1] != "_start"
    )
    assert not wrong, f"{wrong.total()} of {len(samples)} stacks are wrong: {list(wrong)[:8]}"
    (outer,) = {tuple(sample.stack[len(truth) :]) for truth, sample in zip(truths, samples)}
    return outer


@pytest.mark.parametrize("build", BUILDS)
def test_the_stack_is_whole_and_exact_at_every_instruction(tmp_path, build):
    _, truths, samples = run_stepper(tmp_path, *BUILDS[build])
    assert outer_frames(truths, samples)[0].names == ["main"]
    assert any(sample.stack[0].mapping.filename == "[vdso]" for sample in samples)


@pytest.mark.parametrize("build", ["pie", "static-without-eh-frame-hdr"])
def test_a_signal_frame_leads_to_the_interrupted_instruction_unadjusted(tmp_path, build):
    elf, truths, samples = run_stepper(tmp_path, *BUILDS[build], arguments=["signal"])
    handler, trampoline, interrupted, main, *_ = outer_frames(truths, samples)
    assert (handler.names, main.names) == (["on_fault"], ["main"])
    assert interrupted.names == ["fault_at_entry"]
    assert elf.address_at(interrupted.file_offset) == elf.address("fault_at_entry")
    code = Path(trampoline.mapping.filename).read_bytes()[trampoline.file_offset :]
    assert code.startswith(bytes.fromhex("48c7c00f000000 0f05"))  # rt_sigreturn
