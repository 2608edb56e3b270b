"""Stack dumps and callchains over small functions whose unwind rules are written out here."""

import struct

import pytest
from support import compile_source, convert, need_x86_64
from support.perfdata import CONTEXT_USER, KERNEL_START, Event, Recording
from support.perfdata.event import IP, SP

BX, FP, R12 = 1, 6, 20
STACK = 0x7FFC00001000
TRUNCATED = "[truncated stack]"

# name: (rules, or None for no CFI). Each function is its rules, then `call leaf`, `nop`, `ret`.
FUNCTIONS = {
    "leaf": "",
    "plain": "",
    "root": ".cfi_undefined rip",
    "wide": ".cfi_def_cfa_offset 32",
    "framed": ".cfi_def_cfa rbp, 16; .cfi_offset rbp, -16",
    "saves_bx": ".cfi_def_cfa_offset 16; .cfi_offset rbx, -16",
    "saves_bx_far_away": ".cfi_offset rbx, 4096",
    "moves_bx": ".cfi_register rbx, r12",
    "computes_bx": ".cfi_val_offset rbx, 16",
    "based_on_bx": ".cfi_def_cfa rbx, 8",
    "return_in_r12": ".cfi_def_cfa_offset 0; .cfi_register rip, r12",
    "restored": ".cfi_def_cfa_offset 16; .cfi_remember_state; nop; .cfi_def_cfa_offset 64; nop;"
    " .cfi_restore_state",
    "after_long_gap": ".cfi_def_cfa_offset 64; .fill 70000, 1, 0x90; .cfi_def_cfa_offset 16",
    # CFA = [sp + 8] + 2 * 4
    "by_expression": ".cfi_escape 0x0f, 7, 0x77, 8, 0x06, 0x32, 0x34, 0x1e, 0x22",
    # The return address is at sp + 8, and the CFA above it.
    "return_by_expression": ".cfi_def_cfa_offset 24; .cfi_escape 0x10, 16, 2, 0x77, 8",
    # A signal frame that holds the interrupted pc and sp.
    "trampoline": ".cfi_signal_frame; .cfi_escape 0x0f, 3, 0x77, 8, 0x06, 0x10, 16, 2, 0x77, 0",
    "stuck": ".cfi_def_cfa_offset 0; .cfi_same_value rip",
    "endless_expression": ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff",
    "growing_expression": ".cfi_escape 0x0f, 4, 0x30, 0x2f, 0xfc, 0xff",
    "underflowing_expression": ".cfi_escape 0x0f, 1, 0x22",
    "dividing_by_zero": ".cfi_escape 0x0f, 3, 0x31, 0x30, 0x1b",
    "without_cfi": None,
}

# The return address of the last call is the first byte of another function.
NO_RETURN = """
.type no_return, @function
no_return: .cfi_startproc; .cfi_def_cfa_offset 16; call leaf; .cfi_endproc
.size no_return, . - no_return
.type follower, @function
follower: .cfi_startproc; .cfi_def_cfa_offset 64; .fill 16, 1, 0x90
not_after_a_call: ret; .cfi_endproc
.size follower, . - follower
.fill 16, 1, 0x90
.type switch_away, @function
switch_away: .cfi_startproc; ud2; .cfi_endproc
.size switch_away, . - switch_away
.section .rodata
constant: .fill 64, 1, 0
"""


def assembly(section):
    lines = [f".cfi_sections {section}", ".text"]
    for name, rules in FUNCTIONS.items():
        body = f"call leaf\n{name}.return: nop; ret"
        if rules is not None:
            body = f".cfi_startproc; {rules}\n{body}; .cfi_endproc"
        lines += [f".type {name}, @function", f"{name}: {body}", f".size {name}, . - {name}"]
    return "\n".join(lines) + NO_RETURN


@pytest.fixture(scope="module", params=[".eh_frame", ".debug_frame"])
def program(request, tmp_path_factory):
    need_x86_64()
    output = tmp_path_factory.mktemp("rules") / "rules"
    source = assembly(request.param)
    return compile_source(output, source, "-nostdlib", "-pie", "-Wl,-e,0", suffix=".s")


class Dumps(Recording):
    def __init__(self, program, stack_size=256, **options):
        super().__init__(Event.dwarf(stack_size=stack_size), **options)
        self.app = self.load(program)

    def at(self, word):
        """A function's name stands for the address that its call returns to."""
        return self.app.address(f"{word}.return") if isinstance(word, str) else word

    def dump(self, function, stack, registers=None, **options):
        ip = self.at(function)
        registers = {IP: ip, SP: STACK} | {k: self.at(v) for k, v in (registers or {}).items()}
        words = struct.pack(f"<{len(stack)}Q", *map(self.at, stack))
        self.sample(ip, registers=registers, stack=words, **options)
        return self

    def sample_found(self, *flags):
        (sample,) = convert(self, *flags).profile.samples
        return sample

    def names(self, *flags):
        """By address, since the labels inside the functions are symbols too."""
        return [self.name_of(each) for each in self.sample_found(*flags).stack]

    def name_of(self, location):
        for name, symbol in self.app.elf.symbols.items():
            if 0 <= location.address - self.app.address(name) < symbol.size:
                return name
        return location.names[0]


@pytest.mark.parametrize(
    "stack, registers, expected",
    [
        (["wide", 1, 2, 3, "root"], {}, ["wide"]),
        (["framed", 1, 2, 0, "root"], {FP: STACK + 24}, ["framed"]),
        (["framed", STACK + 32, "framed", 1, 0, "root"], {FP: STACK + 8}, ["framed"] * 2),
        (["based_on_bx", 1, "root"], {BX: STACK + 16}, ["based_on_bx"]),
        (["saves_bx", STACK + 32, "based_on_bx", 1, "root"], {}, ["saves_bx", "based_on_bx"]),
        (["moves_bx", "based_on_bx", 1, "root"], {R12: STACK + 24}, ["moves_bx", "based_on_bx"]),
        (["computes_bx", "based_on_bx", 1, 2, "root"], {}, ["computes_bx", "based_on_bx"]),
        (["saves_bx_far_away", "root"], {}, ["saves_bx_far_away"]),
        (["restored", 1, "root"], {}, ["restored"]),
        (["after_long_gap", 1, "root"], {}, ["after_long_gap"]),
        (["by_expression", 1, STACK + 32, 2, "root"], {}, ["by_expression"]),
        (["return_by_expression", 1, "plain", 2, "root"], {}, ["return_by_expression", "plain"]),
        (["without_cfi", "root"], {}, ["without_cfi"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_each_kind_of_rule_finds_the_caller(program, stack, registers, expected):
    assert Dumps(program).dump("leaf", stack, registers).names() == ["leaf", *expected, "root"]


def test_a_return_address_may_be_in_a_register(program):
    dumps = Dumps(program).dump("return_in_r12", ["root"], {R12: "plain"})
    assert dumps.names() == ["return_in_r12", "plain", "root"]


def test_a_call_at_the_end_of_a_function_uses_that_functions_rule(program):
    dumps = Dumps(program)
    dumps.dump("leaf", [dumps.app.address("follower"), 1, "root"])
    assert dumps.names() == ["leaf", "no_return", "root"]


def test_frame_pointers_lead_through_a_missing_binary(program):
    dumps = Dumps(program)
    dumps.mmap(0x10000, 0x1000, "/missing/library.so")
    dumps.dump(0x10100, [1, STACK + 24, 0x10201, 0, "root"], {FP: STACK + 8})
    assert dumps.sample_found().addresses == [0x10100, 0x10200, dumps.at("root") - 5]


def test_a_stack_past_the_dump_keeps_its_frames_and_is_marked(program):
    dumps = Dumps(program, stack_size=16).dump("leaf", ["plain", "plain", "root"])
    assert dumps.names() == ["leaf", "plain", "plain", TRUNCATED]


def test_bytes_past_the_valid_part_of_a_dump_are_not_used(program):
    dumps = Dumps(program).dump("leaf", ["plain", "root"])
    dumps.records[-1].parts[-1] = ("Q", 8)
    assert dumps.names() == ["leaf", "plain", TRUNCATED]


def test_exhausted_dumps_are_reported_with_their_share_and_size(program):
    dumps = Dumps(program, stack_size=8192)
    for _ in range(3):
        dumps.dump("leaf", ["plain"] * 1024)
    for _ in range(22):
        dumps.dump("leaf", ["root"])
    warning = convert(dumps).warning("stack-size=65528")
    assert "12%" in warning and "8 KB" in warning


def test_whole_stacks_cause_no_warning(program):
    assert convert(Dumps(program).dump("leaf", ["plain", "root"])).warnings == []


@pytest.mark.parametrize(
    "function",
    [
        "stuck",
        "endless_expression",
        "growing_expression",
        "underflowing_expression",
        "dividing_by_zero",
        "without_cfi",
    ],
)
def test_a_rule_that_leads_nowhere_ends_the_stack_with_a_warning(program, function):
    dumps = Dumps(program).dump("leaf", [function, 1, 2, 3])
    assert dumps.names() == ["leaf", function, TRUNCATED]
    assert convert(dumps).warning("stack")


def test_a_loop_of_frame_pointers_ends(program):
    dumps = Dumps(program).dump("without_cfi", [STACK, "without_cfi"], {FP: STACK})
    assert dumps.names() in [["without_cfi"] * count + [TRUNCATED] for count in (1, 2)]


def test_a_return_address_in_data_is_dropped_and_ends_the_stack(program):
    for mapped_as_code in (False, True):
        dumps = Dumps(program)
        dumps.load(program, dumps.app.bias, data=True)
        if mapped_as_code:
            dumps.mmap(dumps.app.bias, len(dumps.app.elf.data), program)
        dumps.dump("leaf", ["plain", dumps.app.address("constant") + 8, "root"])
        assert dumps.names() == ["leaf", "plain", TRUNCATED]


def test_kernel_frames_are_joined_to_unwound_user_frames(program):
    dumps = Dumps(program)
    dumps.map_kernel()
    dumps.dump("leaf", ["root"], kernel=[KERNEL_START + 0x10, KERNEL_START + 0x21])
    kernel = [KERNEL_START + 0x10, KERNEL_START + 0x20]
    assert dumps.sample_found().addresses == [*kernel, dumps.at("leaf"), dumps.at("root") - 5]


def test_a_kernel_thread_has_a_whole_stack_without_user_frames(program):
    dumps = Dumps(program)
    dumps.map_kernel()
    dumps.sample(kernel=[KERNEL_START + 0x10, KERNEL_START + 0x21], pid=2)
    assert [each.address - KERNEL_START for each in dumps.sample_found().stack] == [0x10, 0x20]


def test_a_dump_of_eight_thousand_frames_is_whole(program):
    dumps = Dumps(program, stack_size=64008).dump("leaf", ["plain"] * 8000 + ["root"])
    call = dumps.at("plain") - 5
    assert dumps.sample_found().addresses[1:] == [call] * 8000 + [dumps.at("root") - 5]


def test_without_a_plugin_the_sampled_address_is_kept_and_the_plugin_is_named():
    recording = Recording(Event.dwarf(stack_size=64), arch="vax")
    recording.mmap(0x1000, 0x1000, "/missing/app")
    recording.sample(0x1234, registers={IP: 0x1234}, stack=bytes(64))
    run = convert(recording)
    assert run.profile.samples[0].addresses == [0x1234]
    assert "vax" in run.warning("plugin")


class TestCallchains:
    @staticmethod
    def addresses(recording):
        (sample,) = convert(recording).profile.samples
        return sample.addresses

    def test_an_empty_chain_falls_back_to_the_sampled_address(self):
        recording = Recording()
        recording.sample(0x1234, chain=[])
        recording.sample(0x1234, chain=[CONTEXT_USER])
        assert convert(recording).profile.address_stacks() == {(0x1234,): 2}

    def test_a_chain_without_markers_is_in_the_samples_own_space(self):
        recording = Recording()
        recording.mmap(0x1000, 0x1000, "/missing/app")
        recording.sample(0x1234, chain=[0x1234, 0x1301])
        assert self.addresses(recording) == [0x1234, 0x1300]

    @pytest.mark.parametrize("arch, step", [("x86_64", 1), ("aarch64", 4), ("s390x", 2)])
    def test_without_the_binary_a_caller_steps_back_by_the_alignment(self, arch, step):
        recording = Recording(arch=arch)
        recording.mmap(0x1000, 0x1000, "/missing/app")
        recording.sample(0x1200, [0x1300])
        assert self.addresses(recording) == [0x1200, 0x1300 - step]

    def test_without_a_plugin_a_caller_steps_back_by_one_byte(self):
        recording = Recording(arch="vax")
        recording.mmap(0x1000, 0x1000, "/missing/app")
        recording.sample(0x1200, [0x1300, 0x1400])
        assert self.addresses(recording) == [0x1200, 0x12FF, 0x13FF]

    def test_a_return_address_that_no_call_precedes_is_kept_unchanged(self, program):
        recording = Recording()
        app = recording.load(program)
        stack = [app.address("leaf"), app.address("not_after_a_call")]
        recording.sample(stack[0], stack[1:])
        assert self.addresses(recording) == stack

    def test_garbage_in_a_known_binary_is_dropped_and_ends_the_chain(self, program):
        recording = Recording()
        app = recording.load(program, data=True)
        recording.sample(
            app.address("leaf"), [app.address("constant") + 8, app.address("root.return")]
        )
        assert self.addresses(recording) == [app.address("leaf")]

    def test_a_chain_of_eight_thousand_frames_is_whole(self):
        recording = Recording()
        recording.mmap(0x1000, 0x10000, "/missing/app")
        recording.sample(0x1000, range(0x1002, 0x1002 + 8100))
        assert self.addresses(recording) == list(range(0x1000, 0x1001 + 8100))


@pytest.mark.parametrize("distance", [-0x100000, 0x100000])
def test_a_handler_on_its_own_stack_is_not_blamed_on_the_size_of_the_dump(program, distance):
    recording = Dumps(program, stack_size=32)
    recording.dump("leaf", ["trampoline", "plain", STACK + distance, 0])
    assert recording.names() == ["leaf", "trampoline", "plain", TRUNCATED]
    run = convert(recording)
    assert run.warning("a stack of its own")
    assert "--call-graph" not in run.stderr


@pytest.mark.parametrize("next_context", ["constant", STACK + 0x4000])
def test_a_coroutine_is_complete_at_the_function_that_it_returns_into(program, next_context):
    recording = Dumps(program)
    if next_context == "constant":
        next_context = recording.app.address("constant")
    recording.dump("leaf", ["plain", recording.app.address("switch_away"), next_context])
    assert recording.names() == ["leaf", "plain", "switch_away"]
