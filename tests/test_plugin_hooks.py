"""Each plugin's answers about code that the recordings lack, assembled here for the purpose."""

import re

import pytest
from arch.compare import Binary, parse_rule
from arch.fixtures import FIXTURES
from support import BUILD, ROOT, Elf, compile_source, need_tool, run_tool

TARGETS = {
    "x86_64": ["--target=x86_64-linux-gnu"],
    "i386": ["--target=i686-linux-gnu"],
    "aarch64": ["--target=aarch64-linux-gnu", "-march=armv8.5-a"],
    "a32": ["--target=armv7a-linux-gnueabihf", "-marm"],
    "thumb": ["--target=armv7a-linux-gnueabihf", "-mthumb"],
    "ppc64le": ["--target=powerpc64le-linux-gnu"],
    "ppc64": ["--target=powerpc64-linux-gnu", "-mabi=elfv2"],
    "riscv64": ["--target=riscv64-linux-gnu", "-mno-relax"],
}
PLUGINS = dict.fromkeys(["x86_64", "i386"], "x86") | dict.fromkeys(
    ["aarch64", "a32", "thumb"], "arm"
)
PLUGINS |= {"ppc64le": "ppc64", "ppc64": "ppc64", "riscv64": "riscv"}


def link(folder, target, source, *flags, suffix=".s"):
    need_tool("ld.lld")
    flags = (*TARGETS[target], "-w", "-fuse-ld=lld", "-nostdlib", "-shared", "-fPIC", *flags)
    path = compile_source(folder / "code", source, *flags, compiler="clang", suffix=suffix)
    return Binary(BUILD, path)


# In each, the bytes before a call's end can be read as a call in two ways, or it is a rare kind.
CALLS = {
    "x86_64": """
        mov $0x41,%al; call *%rax; call *%r8; mov $0xe8,%al; nop; nop; call *%rax
        mov $0x67,%al; call f; addr32 call f; .byte 0x66,0x66,0x48; call f; notrack call *%rax
        call *0xd0ff0000-0x100000000(%rbx); call *8(%r12); call *(,%rax,8); call *f(%rip)""",
    "i386": "call *%gs:0x10; inc %ecx; call *%eax; mov $0x65,%al; call *(%ebx); call *4(%esp)",
    "aarch64": "bl f; blr x3; blraa x1, x2; blrabz x4",
    "a32": "bl f; bleq f; blx r3; blxne r2",
    "thumb": ".syntax unified; .thumb; bl f; blx r3; it eq; blxeq r2",
    "ppc64le": "bl f; bctrl; blrl",
    "ppc64": "bl f; bctrl; blrl",
    "riscv64": "jalr -1672(tp); c.jalr a5; addi x0, t5, 14; c.jalr a0; jal f; jal t0, f",
}


@pytest.mark.parametrize("target", CALLS)
def test_call_start_is_objdumps_where_reading_backwards_is_ambiguous(target, tmp_path):
    binary = link(tmp_path, target, f".text\nf: {CALLS[target]}\nnop\n")

    check = binary.check_plugin(PLUGINS[target])

    assert check.passed and check.count("calls in the disassembly") >= 3, check.text


def sample_of_our_code():
    """Real functions that need no C library, with frames of every size and kind added."""
    files = ["ppc64/stubs.c", "kit/code.c", "arm/exidx.c", "kit/sigframe.c"]
    return (
        "".join(f'#include "{file}"\n' for file in files)
        + """
        void use(void *);
        double use_floats(double);
        void large(void) { char bytes[3000]; use(bytes); use(0); }
        void huge(void) { char bytes[70000]; use(bytes); use(0); }
        void aligned(void) { _Alignas(64) char bytes[64]; use(bytes); use(0); }
        void variable(int n) { char bytes[n]; use(bytes); use(0); }
        double floats(double a, double b) { return use_floats(a) * b + use_floats(b) * a; }
        """
    )


@pytest.fixture(scope="module", params=TARGETS)
def compiled(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    # No C library is installed for the other machines, and only ELF's numbers are needed of it.
    macros = run_tool("cc", "-E", "-dM", "-xc", "-", input="#include <elf.h>").splitlines(True)
    (folder / "elf.h").write_text("".join(filter(re.compile("#define [A-Z]+_[A-Z]").match, macros)))
    flags = [
        "-ffreestanding",
        "-nostdlibinc",
        f"-I{folder}",
        "-funwind-tables",
        f"-I{ROOT}/arch",
        f"-I{ROOT}/plugins",
        "-Os",
        "-fomit-frame-pointer",
    ]
    return link(folder, request.param, sample_of_our_code(), *flags, suffix=".c")


def test_calls_and_unwind_tables_agree_with_binutils_and_libdw(compiled, request):
    check = compiled.check_plugin(PLUGINS[request.node.callspec.params["compiled"]])
    assert check.passed and check.count("calls in the disassembly") > 20, check.text

    tallies = [compiled.compare_cfi()]
    if compiled.file_format.endswith("arm"):
        tallies.append(compiled.compare_exidx())

    for tally in tallies:
        assert tally.total > 20 and not tally.differences


def test_frames_found_from_instructions_are_those_of_the_cfi_at_calls(compiled):
    # clang's CFI is exact only at calls.
    calls = [call.address for call in compiled.calls]
    rules = zip(compiled.ask("pc", calls), compiled.ask("libdw", calls))
    pairs = [(parse_rule(ours), parse_rule(theirs)) for ours, theirs in rules]
    comparable = [
        (ours, theirs)
        for ours, theirs in pairs
        if theirs and ours["cfa"].split("+")[0] == theirs["cfa"].split("+")[0]
    ]

    assert len(comparable) > 0.7 * len(calls)
    for ours, theirs in comparable:
        assert (ours["cfa"], ours["ra"]) == (theirs["cfa"], theirs["ra"])


# What `callee` is, and the code after the call to it, in a frame of 32 bytes.
CALLEES = {
    "pops an argument": ("ret $4", "add $24, %esp; ret"),
    "never returns": ("1: jmp 1b", "ret"),
    "calls one that never returns": ("call 1f; ret; 1: ud2", "ret"),
    "retpoline": ("call 2f; 1: pause; jmp 1b; 2: mov %eax, (%esp); ret", "add $28, %esp; ret"),
    "unoptimized": ("call *%eax; nop; ret", "add $28, %esp; ret"),
}


@pytest.mark.parametrize("kind", CALLEES)
def test_frame_found_from_instructions_allows_for_what_a_callee_does(kind, tmp_path):
    callee, rest = CALLEES[kind]
    source = f".text; .p2align 4; callee: {callee}; sub $28, %esp; call callee; {rest}\n"
    binary = link(tmp_path, "i386", source, "-s")

    (rule,) = binary.ask("return", [binary.calls[-1].return_address])

    # With no way to a return, only the frame pointer is left.
    assert parse_rule(rule)["cfa"] == ("5+8" if rest == "ret" else "4+32")


@pytest.mark.parametrize(
    "target, flags",
    [(target, []) for target in TARGETS]
    + [
        ("x86_64", ["-fcf-protection=full"]),
        ("i386", ["-fcf-protection=full"]),
        ("aarch64", ["-mbranch-protection=standard", "-Wl,-z,pac-plt"]),
        ("ppc64le", ["-mcpu=pwr10"]),
    ],
)
def test_each_instruction_of_a_stub_leads_to_its_slot_and_its_caller(target, flags, tmp_path):
    source = "int a(void), b(void); int f(void) { return a() + b(); }"
    binary = link(tmp_path, target, source, *flags, suffix=".c")
    slots = binary.jump_slots()
    index = {insn.address: at for at, insn in enumerate(binary.instructions)}
    targets = [re.search(r"([0-9a-f]+) <", call.text) for call in binary.calls]
    starts = [int(found[1], 16) for found in targets if found][-2:]

    for name, start in zip("ab", starts, strict=True):
        addresses = [insn.address for insn in binary.instructions[index[start] :][:2]]
        assert binary.ask("stub", addresses) == [f"slot {slots[name]:x}"] * 2
        first, second = binary.ask("pc", addresses)
        assert parse_rule(first)["cfa"].startswith(f"{binary.stack_pointer}+")
        assert first == second or target in ("x86_64", "i386")  # where a push comes next


def test_elfv1_symbols_are_moved_from_descriptors_to_code(tmp_path):
    source = """
        .section .opd, "aw"; .globl f; .type f, @function
        f: .quad code, 0, 0
        .text; nop; code: nop; blr; .size f, 8
        """
    binary = link(tmp_path, "ppc64", source, "-static", "-no-pie", "-Wl,-Bsymbolic")
    code = Elf(binary.path).address("code")
    data = bytearray(binary.path.read_bytes())
    data[51] = 1  # e_flags: lld writes only ELFv2
    at = Elf(binary.path).sections[".opd"].offset
    data[at : at + 8] = code.to_bytes(8, "big")
    binary.path.write_bytes(data)

    assert binary.ask("symbol", [code + 4]) == [f"f {code:x} 0"]


def test_s390x_fixture_agrees_with_binutils_and_keeps_its_stack_pointer_in_a_float_register():
    binary = Binary(BUILD, FIXTURES / "s390x/root/opt/demo/dwarf/program")
    leaf = Elf(binary.path).symbols["locals_leaf"]
    inside = [i.address for i in binary.instructions if 0 <= i.address - leaf.address < leaf.size]

    tally, check = binary.compare_cfi(), binary.check_plugin("s390")

    assert tally.total > 20 and not tally.differences
    assert check.passed and check.count("instructions where") > 20
    assert not check.count("at an instruction")
    assert any(" 15=16+0" in rule for rule in binary.ask("cfi", inside))
