"""Branch records, deferred callchains, hybrid CPUs and guests, on records built to the format."""

import pytest
from support import convert
from support.perfdata import (
    CONTEXT_GUEST_KERNEL,
    CONTEXT_HYPERVISOR,
    CONTEXT_KERNEL,
    CONTEXT_USER_DEFERRED,
    DEFAULT_FIELDS,
    KERNEL_START,
    PID,
    Branch,
    Event,
    Feature,
    Field,
    Flag,
    Mode,
    Recording,
)
from support.perfdata.event import BRANCH_CALL_STACK, BRANCH_HW_INDEX, DEFAULT_FLAGS
from support.perfdata.features import pmu_mappings

BRANCH_USER, BRANCH_ANY = 1, 8
SYSCALL = KERNEL_START + 0x10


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
    stacks = profile.address_stacks()
    assert [stacks.pop(each) for each in [(ip, inner, outer), (SYSCALL,), (ip,)]] == [1, 1, 1]
    assert list(stacks) in [[(SYSCALL, leaf, inner, outer)] for leaf in (ip, app.address("leaf"))]
    assert profile.stacks()["leaf", "via_inline", "middle", "top"] == 1


def test_ordinary_branch_records_are_never_passed_off_as_a_stack():
    for fields, expected in [(DEFAULT_FIELDS, (0x1100, 0x1200)), (Field.IP | Field.TID, (0x1100,))]:
        recording = with_branches(BRANCH_USER | BRANCH_ANY, fields)
        recording.mmap(0x1000, 0x1000, "/missing/app")
        recording.sample(0x1100, [0x1201], branches=[Branch(0x1500, 0x1600)] * 4)
        assert convert(recording).profile.address_stacks() == {expected: 1}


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
