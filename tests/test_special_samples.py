"""Branch records, hybrid CPUs and guests, on records built to the format."""

import pytest
from support import compile_source, convert
from support.perfdata import (
    CONTEXT_GUEST_KERNEL,
    CONTEXT_HYPERVISOR,
    DEFAULT_FIELDS,
    KERNEL_START,
    Branch,
    Event,
    Feature,
    Field,
    Mode,
    Recording,
)
from support.perfdata.event import BRANCH_CALL_STACK, BRANCH_HW_INDEX
from support.perfdata.features import pmu_mappings, string

BRANCH_USER, BRANCH_ANY = 1, 8
SYSCALL = KERNEL_START + 0x10
CPU_PMU_CAPS, PMU_CAPS = 28, 31


def with_branches(branch_type, fields=DEFAULT_FIELDS):
    recording = Recording(Event("cycles", fields | Field.BRANCH_STACK, branch_type=branch_type))
    recording.map_kernel()
    return recording


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("extra", [0, BRANCH_HW_INDEX])
def test_an_lbr_call_stack_becomes_the_stack(calls_program, order, extra):
    recording = with_branches(BRANCH_USER | BRANCH_CALL_STACK | extra)
    app = recording.load(calls_program)
    inner, outer = app.call("middle", "leaf").address, app.call("top", "middle").address
    branches = [Branch(inner, app.address("leaf")), Branch(outer, app.address("middle"))]
    ip = app.address("leaf") + app.elf.symbols["leaf"].size - 1
    recording.sample(ip, [0xBAD], branches=branches)  # the frame-pointer chain is of no use
    recording.sample(ip, kernel=[SYSCALL], branches=branches)
    recording.sample(kernel=[SYSCALL], branches=branches)  # a kernel thread; these are stale
    recording.sample(ip, branches=[])
    profile = convert(recording.encode(order=order)).profile
    stacks = (ip, inner, outer), (SYSCALL, ip, inner, outer), (SYSCALL,), (ip,)
    assert profile.address_stacks() == dict.fromkeys(stacks, 1)
    assert profile.stacks()["leaf", "via_inline", "middle", "top"] == 1


def capabilities(depth):
    pairs = "max_precise", "3", "branches", str(depth)
    return [("I", 2), *(part for each in pairs for part in string(each))]


@pytest.mark.parametrize("layout", ["file", "pipe"])
@pytest.mark.parametrize(
    "features, depth",
    [
        ({}, 32),
        ({CPU_PMU_CAPS: capabilities(16)}, 16),
        ({PMU_CAPS: [("II", 2, 0), *string("pt"), *capabilities(8), *string("cpu_core")]}, 8),
    ],
    ids=["unsaid", "one kind of core", "hybrid"],
)
def test_a_full_lbr_call_stack_is_marked(features, depth, layout):
    recording = with_branches(BRANCH_USER | BRANCH_CALL_STACK)
    recording.features |= features
    recording.mmap(0x1000, 0x1000, "/missing/app")
    call, unused = Branch(0x1200, 0x1100), Branch(0, 0)
    recording.sample(0x1100, branches=[call] * depth, period=1)
    recording.sample(0x1100, branches=[call] * (depth - 1), period=2)
    recording.sample(0x1100, branches=[call] * (depth - 1) + [unused], period=4)
    run = convert(recording.encode(layout))
    assert run.profile.total("cycles", under="[truncated stack]") == 1
    assert run.warning("1 where the hardware's call stack was full")


def test_a_full_lbr_call_stack_that_reaches_main_is_whole(tmp_path):
    source = "int main(int count, char **words) { return count && main(count - 1, words); }"
    recording = with_branches(BRANCH_USER | BRANCH_CALL_STACK)
    app = recording.load(compile_source(tmp_path / "app", source, "-O0"))
    call = Branch(app.call("main", "main").address, app.address("main"))
    recording.sample(app.address("main"), branches=[call] * 32)
    assert convert(recording).profile.stacks() == {("main",) * 33: 1}


def test_ordinary_branch_records_are_never_passed_off_as_a_stack():
    for fields, expected in [(DEFAULT_FIELDS, (0x1100, 0x1200)), (Field.IP | Field.TID, (0x1100,))]:
        recording = with_branches(BRANCH_USER | BRANCH_ANY, fields)
        recording.mmap(0x1000, 0x1000, "/missing/app")
        recording.sample(0x1100, [0x1201], branches=[Branch(0x1500, 0x1600)] * 4)
        assert convert(recording).profile.address_stacks() == {expected: 1}


CORE, ATOM = 4, 10


def hybrid(*configs):
    events = [
        Event(f"{pmu}/{name}/", type=0, config=number << 32 | config)
        for name, config in configs
        for pmu, number in [("cpu_atom", ATOM), ("cpu_core", CORE)]
    ]
    recording = Recording(*events)
    recording.features[Feature.PMU_MAPPINGS] = pmu_mappings({CORE: "cpu_core", ATOM: "cpu_atom"})
    for number, event in enumerate(events):
        recording.sample(0x1000, event=event, period=10**number)
    return recording


@pytest.mark.parametrize("described", [True, False])
def test_a_hybrid_cpus_variants_share_a_pair_of_columns(described):
    recording = hybrid(("instructions", 1), ("cycles", 0))
    if not described:
        del recording.features[Feature.EVENT_DESC]
    profile = convert(recording).profile
    assert list(profile.totals().items()) == [
        ("samples", 2),
        ("cycles", 1100),
        ("instructions_samples", 2),
        ("instructions", 11),
    ]
    assert profile.by_label("pmu", "cycles") == {"cpu_atom": 100, "cpu_core": 1000}


def test_hybrid_variants_with_their_own_pmu_types_share_columns_too():
    recording = Recording(
        Event("cpu_core/mem-stores/P", type=CORE, config=0x2CD),
        Event("cpu_atom/mem-stores/P", type=ATOM, config=0x6D0),
    )
    recording.features[Feature.PMU_MAPPINGS] = pmu_mappings({CORE: "cpu_core", ATOM: "cpu_atom"})
    for event in recording.events:
        recording.sample(0x1000, event=event)
    profile = convert(recording).profile
    assert profile.totals() == {"samples": 2, "mem_stores": 2000}
    assert profile.by_label("pmu") == {"cpu_core": 1, "cpu_atom": 1}


def test_the_event_filter_takes_a_hybrid_event_whole_or_by_variant():
    recording = hybrid(("cycles", 0), ("instructions", 1))
    assert convert(recording, "--event", "cycles").profile.pair() == (2, 11)
    assert convert(recording, "--event", "cpu_core/cycles/").profile.pair() == (1, 10)


def test_guest_samples_are_kept_marked_and_not_named_from_the_host(tmp_path, calls_program):
    (tmp_path / "kallsyms").write_text(
        f"{KERNEL_START:x} T _text\n{SYSCALL:x} T host_function\n{SYSCALL + 99:x} T _etext\n"
    )
    recording = Recording()
    recording.map_kernel()
    leaf = recording.load(calls_program).address("leaf")
    recording.sample(kernel=[SYSCALL], period=1)
    recording.sample(leaf, period=2)
    recording.sample(
        SYSCALL, chain=[CONTEXT_GUEST_KERNEL, SYSCALL], mode=Mode.GUEST_KERNEL, period=4
    )
    recording.sample(leaf, chain=[], mode=Mode.GUEST_USER, period=8)
    profile = convert(recording, "--kallsyms", tmp_path / "kallsyms").profile
    assert profile.group(lambda sample: "guest" in sample.labels, "cpu") == {False: 3, True: 12}
    assert (profile.total("cpu", "host_function"), profile.total("cpu", "leaf")) == (1, 2)


def test_hypervisor_samples_and_those_of_unknown_mode_are_kept():
    recording = Recording()
    recording.sample(0x3000, chain=[CONTEXT_HYPERVISOR, 0x3000], mode=Mode.HYPERVISOR)
    recording.sample(0x4000, chain=[], mode=Mode.UNKNOWN)
    assert convert(recording).profile.pair() == (2, 2000)
