"""Real recordings from each architecture convert to the stacks that their source implies."""

import re
import struct

import pytest
from arch.fixtures import (
    CALLERS,
    FIXTURES,
    assert_true_callers,
    callers_by_leaf,
    convert_fixture,
    edited_root,
    remove_unwind_tables,
)
from support import Elf, disassemble

MACHINES = [
    "aarch64",
    "arm",
    "i386",
    "loongarch64",
    "mips64el",
    "ppc64le",
    "riscv64",
    "s390x",
    "x86_64",
]
WITH_DUMPS = [(machine, "dwarf") for machine in MACHINES] + [
    ("arm", "exidx-thumb"),
    ("arm", "exidx-a32"),
    ("mips64el", "n32"),
    ("mips64el", "o32"),
]
CALL = re.compile(r"(call|blx?|blr|bctrl|jalr?|bal|brasl|basr)\b")


def leaves_of(machine):
    """On MIPS a bound call goes through no stub."""
    return CALLERS.keys() - {"library_tiny@plt"} if machine == "mips64el" else CALLERS.keys()


def mnemonics(path):
    """{address: text}. Debian 12's objdump lacks LoongArch, whose calls are bl and "jirl ra"."""
    elf = Elf(path)
    if elf.machine != 258:
        return {insn.address: insn.text for insn in disassemble(path)}
    text = elf.sections[".text"]
    words = struct.unpack_from(f"<{text.size // 4}I", elf.data, text.offset)
    return {
        text.address + 4 * i: "call" if word >> 26 == 21 or word & 0xFC00001F == 0x4C000001 else ""
        for i, word in enumerate(words)
    }


def assert_signal_frames_are_crossed(profile):
    stacks = callers_by_leaf(profile)["signal_leaf"]
    for callers in stacks:
        handler, _trampoline, *interrupted = callers
        assert (handler, interrupted) == ("on_signal", ["wait_leaf", "signal_caller", "run"])


@pytest.mark.parametrize("machine, name", WITH_DUMPS)
def test_stack_dumps_unwind_to_the_true_callers(machine, name):
    profile = convert_fixture(machine, name).profile

    assert_true_callers(profile, leaves_of(machine))
    assert_signal_frames_are_crossed(profile)
    assert {names[-2:] for names in profile.stacks() if "run" in names} == {("run", "_start")}


@pytest.mark.parametrize("machine", MACHINES)
def test_code_without_unwind_tables_is_unwound_from_its_instructions(machine, tmp_path):
    root = edited_root(machine, tmp_path, remove_unwind_tables)

    profile = convert_fixture(machine, "dwarf", root=root).profile

    # One function never returns; on s390x another has its frame's size only in a float register.
    beyond = {"finish", "locals_leaf"} if machine == "s390x" else {"finish"}
    assert_true_callers(profile, leaves_of(machine) - beyond)
    for leaf in beyond:
        assert set(callers_by_leaf(profile)[leaf]) <= {("[truncated stack]",), tuple(CALLERS[leaf])}
    assert_signal_frames_are_crossed(profile)


@pytest.mark.parametrize("machine, name", WITH_DUMPS)
def test_caller_address_starts_a_call(machine, name):
    folder = f"/opt/demo/{name}"
    profile = convert_fixture(machine, name).profile
    checked = 0

    for file in ("program", "library.so"):
        path = FIXTURES / machine / "root" / folder[1:] / file
        if not path.exists():
            continue  # a static program has no library
        elf, code = Elf(path), mnemonics(path)
        for sample in profile.samples:
            for depth, location in enumerate(sample.stack):
                if not location.mapping or location.mapping.filename != f"{folder}/{file}":
                    continue
                text = code.get(elf.address_at(location.file_offset), "")
                is_trampoline = sample.stack[depth - 1].names == ["on_signal"]
                if depth and not is_trampoline and location.names != ["wait_leaf"]:
                    assert CALL.match(text), text
                    checked += 1
    assert checked > 50


def test_the_thumb_bit_in_an_assemblers_dwarf_moves_no_function():
    profile = convert_fixture("arm", "dwarf").profile

    stacks = callers_by_leaf(profile)["signal_leaf"]
    assert {callers[1] for callers in stacks} == {"rt_trampoline", "plain_trampoline"}


def test_aarch64_callchains_get_the_leafs_caller_exactly_once():
    assert_true_callers(convert_fixture("aarch64", "fp").profile)


def test_ppc64_callchains_lose_their_stale_entry():
    profile = convert_fixture("ppc64le", "fp").profile

    assert_true_callers(profile, CALLERS.keys() - {"churn_step"})
    # Late in an epilogue the caller is in neither place that the kernel reads.
    assert set(callers_by_leaf(profile)["churn_step"]) == {("churn_loop", "run"), ("run",)}


def test_stale_link_register_is_not_a_caller_on_riscv():
    found = callers_by_leaf(convert_fixture("riscv64", "fp").profile)

    assert {callers[0] for callers in found["frameless_leaf"]} == {"frameless_caller"}
    assert set(found["framed_leaf"]) == {("run",)}  # the kernel never reads the first record


def test_loongarch_callchains_end_at_a_leafs_half_record():
    profile = convert_fixture("loongarch64", "fp").profile

    assert_true_callers(profile, ["framed_leaf", "finish"])
    # The kernel reads the saved frame pointer as the return address, and then a stale record.
    assert set(callers_by_leaf(profile)["library_leaf"]) == {("[truncated stack]",)}


@pytest.mark.parametrize("machine", ["aarch64", "x86_64"])
def test_one_recording_can_mix_32_and_64_bit_processes(machine):
    profile = convert_fixture(machine, "mixed").profile
    everything = profile.samples

    for program in ("/opt/demo/dwarf/program", "/opt/demo/narrow/program"):
        profile.samples = [
            sample
            for sample in everything
            if any(at.mapping and at.mapping.filename == program for at in sample.stack)
        ]
        assert_true_callers(profile, CALLERS.keys() - {"library_tiny@plt"})
        assert_signal_frames_are_crossed(profile)
