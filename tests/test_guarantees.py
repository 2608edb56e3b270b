"""The four guarantees about addresses, each judged by objdump, llvm-symbolizer or pprof."""

import random
import re
import struct

import pytest
from support import (
    Elf,
    compile_source,
    convert,
    disassemble,
    need_x86_64,
    source_lines,
    standalone_pprof,
)
from support.perfdata import KERNEL_START, Event, Field, Recording
from support.perfdata.event import DEFAULT_FIELDS
from support.symbols import code_addresses

CALLS = [
    "call target",
    "call *%rax",
    "call *%r11",
    "call *(%rax)",
    "call *(%rsp)",
    "call *8(%rbx)",
    "call *8(%r12)",
    "call *0x1000(%rbx)",
    "call *0x1000(%r12,%r13,8)",
    "call *pointer(%rip)",
    "notrack call *%rdx",
    "bnd call target",
    "addr32 call target",
    # Read backwards, these could be longer or shorter calls than they are.
    "mov $0x41, %al; call *%rbx",
    "mov $0xe8, %al; nop; nop; call *%rax",
    "call *-0x2f010000(%rbx)",
]


def test_every_address_is_an_instruction(tmp_path):
    need_x86_64()
    source = (
        ".type caller, @function\ncaller: .cfi_startproc\n"
        + "\n".join(CALLS)
        + "\nret; .cfi_endproc; .size caller, . - caller\ntarget: ret\n.data\npointer: .quad 0\n"
    )
    program = compile_source(tmp_path / "calls", source, "-nostdlib", "-Wl,-e,0", suffix=".s")
    calls = [each for each in disassemble(program) if each.is_x86_call]
    assert len(calls) == len(CALLS)

    recording = Recording()
    app = recording.load(program)
    recording.map_kernel()
    expected = {}
    for call in calls:
        # One address is sampled, interrupted and returned to. Only the last is moved.
        after, start = app.address(call.end), app.address(call.address)
        recording.sample(after, [after])
        recording.sample(after, [after], kernel=[KERNEL_START])
        expected |= {(after, start): 1, (KERNEL_START, after, start): 1}
    assert convert(recording).profile.address_stacks() == expected


def sample_every_instruction(recording, loaded):
    addresses = code_addresses(loaded.elf.path)
    for address in addresses:
        recording.sample(loaded.address(address), chain=[])
    return addresses


def check_lines(profile, loaded, addresses):
    for address, expected in source_lines(loaded.elf.path, addresses).items():
        lines = profile.location(loaded.address(address)).lines
        found = [
            (x.function.name, x.function.filename, x.line, x.function.start_line) for x in lines
        ]
        assert found == expected, hex(address)


@pytest.mark.parametrize("kind", ["-pie", "-shared", "-no-pie"])
def test_users_see_virtual_addresses_and_lookups_use_the_binarys_own(build_calls, kind):
    program = build_calls(kind)
    recording = Recording()
    app = recording.load(program)
    addresses = sample_every_instruction(recording, app)
    run = convert(recording)

    (mapping,) = run.profile.mappings
    assert (mapping.start, mapping.limit - mapping.start, mapping.offset) == (
        recording.records[0].parts[1][1:]
    )
    assert (mapping.filename, mapping.build_id) == (str(program), app.elf.build_id.hex())
    assert {each.address for each in run.profile.locations} == set(map(app.address, addresses))
    check_lines(run.profile, app, addresses)

    output = program.with_suffix(".pb.gz")
    output.write_bytes(run.output)
    listing = standalone_pprof("-sample_index=samples", "-disasm=leaf", output)
    sampled = re.findall(r"^ +1 +1 +([0-9a-f]+): ", listing, re.MULTILINE)
    assert [int(each, 16) for each in sampled] == [x.address for x in disassemble(program, "leaf")]


def test_a_mapping_keeps_its_recorded_path_under_symfs(calls_program):
    recording = Recording()
    app = recording.load(calls_program, path=f"/{calls_program.name}")
    recording.sample(app.address("leaf"))
    profile = convert(recording, "--symfs", calls_program.parent).profile
    assert profile.leaves() == {"leaf": 1}
    assert [mapping.filename for mapping in profile.mappings] == [f"/{calls_program.name}"]


def test_one_address_one_location_with_all_its_inline_frames(calls_program):
    recording = Recording()
    app = recording.load(calls_program)
    setup = len(recording.records)
    addresses = sample_every_instruction(recording, app)
    inlined_call = app.call("middle", "leaf")
    recording.sample(app.address("leaf"), [inlined_call.end, app.after_call("top", "middle")])

    whole = convert(recording).profile
    assert ["inner", "outer", "middle"] in [each.names for each in whole.locations]
    assert ("leaf", "via_inline", "middle", "top") in whole.stacks()
    outputs = set()
    for seed in range(4):
        samples = recording.records[setup:]
        random.Random(seed).shuffle(samples)
        recording.records[setup:] = samples
        run = convert(recording.encode(), "--max-stack", 2)
        check_lines(run.profile, app, addresses)
        cut = max(run.profile.samples, key=lambda sample: len(sample.stack))
        assert cut.names[:3] == ["leaf", "via_inline", "middle"] and len(cut.addresses) == 2
        outputs.add(repr((run.profile.locations, run.profile.samples)))
    assert len(outputs) == 1


def scramble_section_offsets(path, *names):
    """A loader reads no section headers, so the program stays what it was."""
    elf = Elf(path)
    data = bytearray(elf.data)
    for name in names:
        section = elf.sections[name]
        header = data.rindex(struct.pack("<QQQ", section.address, section.offset, section.size))
        struct.pack_into("<Q", data, header + 8, section.offset - 16)
    path.write_bytes(data)


@pytest.mark.parametrize("kind", ["-pie", "-shared"])
def test_addresses_are_translated_through_load_segments_for_code(build_calls, kind):
    program = build_calls(kind, "-fuse-ld=lld")
    (code,) = (each for each in Elf(program).segments if each.flags & 1)
    assert code.address != code.offset and code.offset % 4096  # where shortcuts go wrong

    recording = Recording()
    app = recording.load(program, data=True)
    addresses = sample_every_instruction(recording, app)
    call = app.call("top", "middle")
    recording.sample(app.address("middle"), [call.end])
    scramble_section_offsets(program, ".text")
    profile = convert(recording).profile
    check_lines(profile, app, addresses)
    assert (app.address("middle"), call.address) in profile.address_stacks()


ARRAYS = """
char before = 1;
_Alignas(64) char table1[64] = { 1 }, table2[64] = { 2 };
char last_of_data = 1;
_Alignas(64) char buffer1[64], buffer2[64], large1[8192], large2[8192];
void start(void) {}
"""


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("kind", ["-pie", "-shared", "-no-pie"])
def test_addresses_are_translated_through_load_segments_for_data(tmp_path, kind, linker):
    flags = "-nostdlib", "-fPIC", "-fno-toplevel-reorder", "-Wl,-e,start", f"-fuse-ld={linker}"
    program = compile_source(tmp_path / "arrays", ARRAYS, kind, *flags)
    recording = Recording(Event("page-faults", DEFAULT_FIELDS | Field.ADDR))
    app = recording.load(program, data=True)
    expected = {}
    for number, name in enumerate(["table1", "table2", "buffer1", "buffer2", "large1", "large2"]):
        for offset in (0, app.elf.symbols[name].size - 1):
            recording.sample(
                app.address("start"), address=app.address(name) + offset, period=10**number
            )
        expected[name] = 2 * 10**number
    assert convert(recording).profile.by_label("data_symbol", "page_faults") == expected
