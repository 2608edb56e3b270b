"""Samples with vector registers, and with fields from kernels later than this version."""

import struct

import pytest
from support import compile_source, convert, need_x86_64
from support.perfdata import DEFAULT_FIELDS, Branch, Event, Field, Recording
from support.perfdata.event import DEFAULT_FLAGS, IP, SP

WHOLE = {("leaf", "_start"): 1}
CUT = {("leaf", "[truncated stack]"): 1}
VECTORS = ("4Q", 16, 2, 3, 1), b"\x11" * 8 * (16 * 2 + 3)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need_x86_64()
    source = 'void leaf(void) {}\nvoid _start(void) { asm(".cfi_undefined rip"); leaf(); leaf(); }'
    return compile_source(tmp_path_factory.mktemp("layouts") / "app", source, "-O0", "-nostdlib")


def one_sample(program, event, **values):
    """The recording, and the parts of its sample, which is at the start of `leaf`."""
    recording = Recording(event)
    app = recording.load(program)
    leaf, caller = app.address("leaf"), app.after_call("_start", "leaf")
    if event.stack_size:
        values |= {
            "registers": {IP: leaf, SP: 0x1000},
            "stack": struct.pack("<4Q", caller, 0, 0, 0),
        }
    return recording, recording.sample(leaf, [caller], **values).parts


def with_dump(**options):
    return Event.dwarf(stack_size=64, **options)


def check_unsupported(recording, expected):
    run = convert(recording, "--strict", status=3)
    run.warning("1 sample in an unsupported layout")
    assert "damaged" not in run.stderr and "kernel" not in run.stderr
    assert run.profile.stacks() == expected


def test_vector_registers_are_passed_over(program):
    event = with_dump(fields=DEFAULT_FIELDS | Field.REGS_INTR | Field.CGROUP, interrupt_registers=3)
    recording, parts = one_sample(program, event, abi=6, cgroup=5)
    parts[-1:-1] = VECTORS  # before the cgroup
    parts[-7:-7] = VECTORS  # before the dump
    recording.cgroup(5, "/slice")
    profile = convert(recording, "--strict", "--labels", "cgroup").profile
    assert profile.stacks() == WHOLE
    assert profile.by_label("cgroup") == {"/slice": 1}


@pytest.mark.parametrize("abi", [3, 4, 10, 2 | 1 << 40])
def test_registers_of_an_unknown_kind_cost_the_dump(program, abi):
    recording, parts = one_sample(program, with_dump(), abi=abi)
    parts[-3:-3] = VECTORS
    check_unsupported(recording, CUT)


class Grown(Event):
    def attr(self, order):
        return super().attr(order)[:-1] + b"\1"


UNKNOWN = {
    "flag": lambda: with_dump(flags=DEFAULT_FLAGS | 1 << 63),
    "member": lambda: Grown.dwarf(stack_size=64, size=152),
    "branch type": lambda: with_dump(branch_type=1 << 20),
    "read format": lambda: with_dump(read_format=1 << 5),
    "field": lambda: with_dump(fields=DEFAULT_FIELDS | 1 << 25),
}


@pytest.mark.parametrize("what", [each for each in UNKNOWN if each != "field"])
def test_an_unknown_setting_that_adds_nothing_costs_nothing(program, what):
    run = convert(one_sample(program, UNKNOWN[what]())[0])
    assert run.profile.stacks() == WHOLE and run.warnings == []


@pytest.mark.parametrize("what", UNKNOWN)
def test_what_is_added_after_the_dump_leaves_the_stack(program, what):
    recording, parts = one_sample(program, UNKNOWN[what]())
    parts.append(("QQ", 1, 2))
    check_unsupported(recording, WHOLE)


@pytest.mark.parametrize("added", [0, 1, 2, 8, 2**40])
@pytest.mark.parametrize("place", [-5, -4, -3])  # before the callchain, registers and dump
def test_what_is_added_before_the_dump_is_never_read_as_one(program, place, added):
    recording, parts = one_sample(program, UNKNOWN["field"]())
    parts.insert(place, ("Q", added))
    check_unsupported(recording, CUT)


def test_counters_that_have_grown_are_not_read_as_a_callchain(program):
    event = Event(fields=DEFAULT_FIELDS | Field.READ, read_format=1 << 5)
    recording, parts = one_sample(program, event)
    parts.insert(-1, ("Q", 2))
    check_unsupported(recording, CUT)


def test_branches_that_have_grown_leave_the_callchain_before_them(program):
    event = Event(fields=DEFAULT_FIELDS | Field.BRANCH_STACK, branch_type=8 | 1 << 20)
    recording, parts = one_sample(program, event, branches=[Branch(1, 2)])
    parts.append(("Q", 7))
    check_unsupported(recording, WHOLE)
