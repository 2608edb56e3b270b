"""What only MIPS has: delay slots, three ABIs, little CFI, and a stale frame pointer."""

import re

import pytest
from arch.compare import Binary, parse_rule
from arch.fixtures import (
    FIXTURES,
    assert_true_callers,
    convert_fixture,
    edited_root,
    remove_unwind_tables,
)
from support import BUILD, ROOT, Elf, compile_source, convert, need_tool, run_tool
from support.perfdata import Recording

PLUGIN = BUILD / "lib" / "perf2pprof" / "mips.so"
DEMO = FIXTURES / "mips64el/root/opt/demo"


def assemble(folder, source, target="mips64el-linux-gnuabi64"):
    """The labels have no type, so a stripped copy of the code is asked, at their addresses."""
    need_tool("ld.lld")
    flags = f"--target={target}", "-w", "-fuse-ld=lld", "-nostdlib", "-static", "-fno-pic"
    source = f".set noreorder; .set noat; .text\n{source}\n"
    path = compile_source(folder / "code", source, *flags, compiler="clang", suffix=".s")
    run_tool(need_tool("llvm-strip"), path, "-o", folder / "stripped")
    return Elf(path), Binary(BUILD, folder / "stripped")


DELAYED = "jal f; nop; jalr $25; nop; jalr.hb $3; nop; bal f; nop; j f; nop; jr $31; nop"
CALLS = {
    "mips-linux-gnu": (f"{DELAYED}; bgezal $4, f; nop; bltzall $4, f; nop; swc2 $1, 0($4)", 6),
    "mipsisa64r6el-linux-gnuabi64": (
        f"""{DELAYED}; balc f; jialc $25, 0; beqzalc $4, f; nop; bgezalc $4, f; nop
        bc f; jic $25, 0; bnezc $4, f; nop; bgeuc $4, $5, f; nop; beqc $4, $5, f""",
        8,
    ),
}


@pytest.mark.parametrize("target", CALLS)
def test_calls_are_objdumps_with_and_without_delay_slots(target, tmp_path):
    source, count = CALLS[target]
    _, binary = assemble(tmp_path, f"f: nop; {source}; nop; nop", target)

    check = binary.check_plugin("mips")

    assert check.count("calls in the disassembly") == check.count("possible return") == count
    assert check.passed, check.text
    assert check.count("usual_call_size counts a delay slot") == (4 if "r6" in target else 0)


def test_o32_code_need_not_name_its_abi(tmp_path):
    source = "addiu $sp, -24; sw $31, 20($sp); jalr $25; nop; site: lw $31, 20($sp); jr $31"
    labelled, binary = assemble(tmp_path, f"{source}; addiu $sp, 24", "mips-linux-gnu")
    data = bytearray(binary.path.read_bytes())
    data[38] &= 0x0F  # bits 15 to 12 of a big-endian e_flags
    binary.path.write_bytes(data)

    (rule,) = binary.ask("return", [labelled.address("site")])

    assert parse_rule(rule) == {"cfa": "29+24", "ra": "[cfa-4]"}


@pytest.mark.parametrize("machine, start", [("mips64", 0xFFFFFFFF80100000), ("mips", 0x80100000)])
def test_kernel_callers_stand_on_their_calls_without_the_kernels_code(machine, start):
    recording = Recording(arch=machine)
    recording.map_kernel(start)
    recording.sample(kernel=[start + 0x100, start + 0x208, start + 0x308, 0x400120])

    (sample,) = convert(recording).profile.samples

    # The last is a user's pc, where the kernel's own walk has overrun.
    assert [at.address - start for at in sample.stack] == [0x100, 0x200, 0x300]


def test_lazy_stubs_are_named_after_their_dynamic_symbols():
    program = DEMO / "dwarf/program"
    listing = run_tool(need_tool("readelf"), "-W", "--dyn-syms", program)
    stubs = {name: int(at, 16) for at, name in re.findall(r"(\w+) +0 FUNC .* UND (\w+)", listing)}
    recording = Recording(arch="mips64")
    loaded = recording.load(program)
    for address in stubs.values():
        for offset in range(0, 16, 4):
            recording.sample(loaded.address(address + offset))

    assert convert(recording).profile.leaves() == {"library_entry@plt": 4, "library_tiny@plt": 4}


def test_n32_tasks_are_unwound_by_their_own_descriptor(tmp_path):
    # The same plugin, for n32 alone, and with its registers in another order than n64's.
    source = f"""#include <dlfcn.h>
        #include <perf2pprof/plugin.h>
        const struct p2p_arch *p2p_plugin_v1(uint32_t index) {{
            static struct p2p_arch n32;
            static struct p2p_register reversed[31];
            __typeof__(p2p_plugin_v1) *ours = dlsym(dlopen("{PLUGIN}", RTLD_NOW), "p2p_plugin_v1");
            if (index)
                return 0;
            n32 = *ours(1);
            for (int i = 0; i < 31; i++)
                reversed[i] = n32.registers[30 - i];
            n32.registers = reversed;
            return n32.slot_size == 8 ? &n32 : 0;
        }}"""
    compile_source(tmp_path / "n32.so", source, "-shared", "-fPIC", f"-I{ROOT}/arch")

    for abi in ("n32", "o32"):
        run = convert_fixture("mips64el", abi, "--plugin-dir", tmp_path)

        assert_true_callers(run.profile, ["framed_leaf", "locals_leaf", "churn_tiny"])
        assert {names[-1] for names in run.profile.stacks() if "signal_leaf" in names} == {"_start"}


@pytest.mark.parametrize("has_cfi", [True, False])
def test_frames_are_found_though_a_system_call_has_lost_the_frame_pointer(has_cfi, tmp_path):
    root = None if has_cfi else edited_root("mips64el", tmp_path, remove_unwind_tables)

    profile = convert_fixture("mips64el", "system-calls", "--no-kernel", root=root).profile

    stacks = {names: count for names, count in profile.stacks().items() if "system_call" in names}
    assert min(stacks.values()) > 20
    assert stacks.keys() == {
        ("system_call", "variable_frame", "calls_variable_frame", "run", "_start"),
        ("system_call", "fixed_frame", "calls_fixed_frame", "run", "_start"),
    }


PROLOGUE = "daddiu $sp, -48; sd $16, 32($sp); sd $31, 40($sp)"
SWITCH = "ld $2, 0($4); daddu $2, $2, $28; jr $2; nop"
OTHER_FUNCTION = "daddiu $sp, -16; sd $31, 8($sp); jalr $25; nop"
IN_FRAME = {"cfa": "29+48", "ra": "[cfa-8]", "16": "[cfa-16]"}
NO_FRAME = {"cfa": "29+0", "ra": "31+0"}
# kind: code, whether `site` is sampled or a return address, and its rule
WITHOUT_TABLES = {
    "case of a switch": (f"{PROLOGUE}; {SWITCH}; jalr $25; nop; site: break", "return", IN_FRAME),
    "after one that never returns": (
        f"{OTHER_FUNCTION}; {PROLOGUE}; jalr $25; nop; site: break",
        "return",
        IN_FRAME,
    ),
    "frame that varies": (
        f"{PROLOGUE}; move $fp, $sp; dsubu $sp, $4; {SWITCH}; jalr $25; nop; site: break",
        "return",
        IN_FRAME | {"cfa": "30+48"},
    ),
    "frame pointer set before the save": (
        """daddiu $sp, -48; move $fp, $sp; site: sd $31, 40($sp); dsubu $sp, $4; jalr $25; nop
        move $sp, $fp; ld $31, 40($sp); jr $31; daddiu $sp, 48""",
        "pc",
        {"cfa": "30+48", "ra": "31+0"},
    ),
    "switch in a leaf": (
        f"{OTHER_FUNCTION}; lui $3, 1; daddu $3, $3, $25; daddiu $sp, -16; site: {SWITCH}",
        "pc",
        NO_FRAME | {"cfa": "29+16"},
    ),
    "switch through t9": (
        f"""{PROLOGUE}; beqz $4, 1f; nop; site: ld $25, 0($4); daddu $25, $25, $28; jr $25; nop
        1: ld $31, 40($sp); ld $16, 32($sp); jr $31; daddiu $sp, 48""",
        "pc",
        IN_FRAME,
    ),
    "slot of a likely branch": (
        "site: beqzl $4, 1f; daddiu $sp, -48; jr $31; nop; 1: break",
        "pc",
        NO_FRAME,
    ),
    "frame too large for an offset": (
        """ori $1, $0, 40000; site: dsubu $sp, $1; lui $1, 1; daddu $1, $sp, $1; sd $31, -25544($1)
        jalr $25; nop; lui $1, 1; daddu $1, $sp, $1; ld $31, -25544($1)
        ori $1, $0, 40000; jr $31; daddu $sp, $1""",
        "pc",
        NO_FRAME,
    ),
    "longjmp that checks": (
        f"{PROLOGUE}; beqz $5, site; nop; site: ld $31, 0($2); ld $sp, 8($2); jr $31; nop",
        "pc",
        IN_FRAME,
    ),
    "endless loop": (f"{PROLOGUE}; {SWITCH}; site: sd $2, 8($sp); b site; nop", "pc", IN_FRAME),
    "just before the entry point": (
        f"{PROLOGUE}; jalr $25; nop; site: .globl __start; __start: jalr $25; nop; jr $25",
        "return",
        IN_FRAME,
    ),
    "longjmp": (
        f"{OTHER_FUNCTION}; site: ld $16, 16($4); ld $31, 0($4); ld $sp, 8($4); jr $31; nop",
        "pc",
        NO_FRAME,
    ),
    "start of a thread": (
        f"{PROLOGUE}; jr $31; nop; ld $25, 0($sp); jalr $25; nop; site: li $2, 5058; syscall",
        "return",
        {},
    ),
    "start of the loader": (
        f"{PROLOGUE}; .globl __start; __start: .space 200; jalr $25; nop; site: jr $25; nop",
        "return",
        {},
    ),
    "end of a context": (
        f"{PROLOGUE}; jr $31; nop; nop; site: move $28, $17; beqz $16, site; nop",
        "return",
        {},
    ),
}


@pytest.mark.parametrize("kind", WITHOUT_TABLES)
def test_frames_of_stripped_code_without_tables(kind, tmp_path):
    source, question, expected = WITHOUT_TABLES[kind]
    labelled, binary = assemble(tmp_path, f"{source}; nop")

    (rule,) = binary.ask(question, [labelled.address("site")])

    assert rule != "-" and parse_rule(rule) == expected
