"""--check-plugin passes our plugins, and fails each of them once one thing in it is made wrong."""

import functools
import re
import struct

import pytest
from arch.fixtures import (
    FIXTURES,
    build_mutant,
    build_template,
    edited_root,
    mutant_environment,
    remove_unwind_tables,
)
from support import BUILD, Elf, compile_source, need_tool, run_converter, run_tool

# architecture: its plugin, and its program in testdata/arch
SUBJECTS = {
    "aarch64": ("arm", "aarch64/root/opt/demo/dwarf/program"),
    "arm": ("arm", "arm/root/opt/demo/dwarf/program"),
    "i386": ("x86", "i386/root/opt/demo/dwarf/program"),
    "loongarch64": ("loongarch", "loongarch64/root/opt/demo/dwarf/program"),
    "mips": ("mips", "mips64el/root/opt/demo/o32/program"),
    "mips64": ("mips", "mips64el/root/opt/demo/dwarf/program"),
    "mipsn32": ("mips", "mips64el/root/opt/demo/n32/program"),
    "ppc64": ("ppc64", "ppc64le/root/opt/demo/dwarf/program"),
    "riscv64": ("riscv", "riscv64/root/opt/demo/dwarf/program"),
    "s390x": ("s390", "s390x/root/opt/demo/dwarf/program"),
    "x86_64": ("x86", "x86_64/root/opt/demo/dwarf/program"),
}
WITH_STUBS = SUBJECTS.keys() - {"mips", "mipsn32"}
EM_LOONGARCH = 258
BINARY = FIXTURES / SUBJECTS["aarch64"][1]


def plugin(name):
    return BUILD / "lib" / "perf2pprof" / f"{name}.so"


@functools.cache
def disassembly(binary, objdump="objdump"):
    if binary.read_bytes()[18:20] == EM_LOONGARCH.to_bytes(2, "little"):
        objdump = "llvm-objdump-19"
    return run_tool(need_tool(objdump), "-d", binary, text=False)


def check(plugin, binary, *flags, listing=None, **options):
    listing = disassembly(binary) if listing is None else listing
    words = ["--check-plugin", plugin, binary, "--disassembly", "-", *flags]
    return run_converter(*words, input=listing, **options)


def lines(run, start):
    return "\n".join(re.findall(f"(?m)^{start}.*", run.stdout.decode()))


@pytest.fixture(scope="module")
def mutate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutants")
    mutant = build_mutant(folder)

    @functools.cache
    def like_a_vdso(arch):
        # On ppc64 the kernel's symbol, too, begins with the call of the handler.
        trampoline = "signal_entry" if arch == "ppc64" else "rt_trampoline"
        rename = f"--redefine-sym={trampoline}=__kernel_rt_sigreturn"
        run_tool(need_tool("llvm-objcopy"), rename, FIXTURES / SUBJECTS[arch][1], folder / arch)
        return folder / arch

    def run(arch, mutation, *flags, binary=None, status=1):
        env = mutant_environment(SUBJECTS[arch][0], arch, mutation)
        return check(mutant, binary or like_a_vdso(arch), *flags, env=env, status=status)

    return run


@pytest.mark.parametrize("arch", SUBJECTS)
def test_our_plugins_pass_with_nothing_unchecked(arch, mutate):
    run = mutate(arch, "none", status=0)

    assert run.stdout.endswith(b"passed\n") and not lines(run, "unchecked")


# mutation: the fault, and the architectures that it can be made on
MUTATIONS = {
    "longer-calls": ("does not lead back to the call", SUBJECTS),
    "shorter-calls": ("finds no call where|does not lead back to the call", SUBJECTS),
    "call-without-slot": ("finds a call where none returns|finds no call where", SUBJECTS),
    "no-indirect-calls": ("finds no call where one returns", SUBJECTS),
    "calls-in-a-leaf": ("finds a call where none returns", SUBJECTS),
    "other-usual-size": ("usual_call_size", SUBJECTS),
    "other-frame-pointer": ("not dwarf_fp", SUBJECTS),
    "other-link": ("not where dwarf_ra says", SUBJECTS),
    "larger-frames": ("rule is not the CFI's", SUBJECTS),
    "false-corrections": ("correct_cfi", SUBJECTS),
    "other-record": ("frame record", ["aarch64", "i386", "loongarch64", "riscv64", "x86_64"]),
    "next-stub": ("find_stub", WITH_STUBS),
    "no-stubs": ("find_stub", WITH_STUBS - {"ppc64"}),  # whose stubs have symbols
    "no-stub-rule": (
        "on entry to a stub",
        ["aarch64", "arm", "loongarch64", "mips64", "riscv64"],
    ),  # others have CFI
    "no-signal-rule": ("has no signal rule", SUBJECTS),
    "no-signal-flag": ("has no signal rule", SUBJECTS),
    "signal-without-registers": ("does not read a register", SUBJECTS),
}


@pytest.mark.parametrize(
    "mutation, arch", [(name, arch) for name in MUTATIONS for arch in sorted(MUTATIONS[name][1])]
)
def test_a_mutant_fails(mutation, arch, mutate):
    run = mutate(arch, mutation)

    assert re.search(MUTATIONS[mutation][0], lines(run, "fault")) and not lines(run, "passed")


def assemble(folder, target, source, *flags):
    flags = (f"--target={target}", "-fuse-ld=lld", "-nostdlib", "-shared", *flags)
    return compile_source(folder / "code", source, *flags, compiler="clang", suffix=".s")


def test_compact_calls_excuse_only_a_usual_size_that_has_a_delay_slot(tmp_path, mutate):
    source = ".set noreorder; f: balc f; jalrc $25; balc f; jrc $31\n"
    binary = assemble(tmp_path, "mipsisa64r6el-linux-gnuabi64", source)

    mutate("mips64", "none", binary=binary, status=0)
    assert "usual_call_size" in lines(mutate("mips64", "long-usual-size", binary=binary), "fault")
    for mutation in ("longer-calls", "shorter-calls"):
        assert "fault: call_size" in lines(mutate("mips64", mutation, binary=binary), "fault")


def test_a_partial_listing_is_told_with_the_share_that_it_covers(tmp_path):
    binary = assemble(tmp_path, "aarch64-linux-gnu", "f: .rept 100; bl f; .endr\n")
    rows = disassembly(binary).splitlines(keepends=True)

    for listing in (rows[:-40], rows[:-50] + rows[-10:]):
        run = check(plugin("arm"), binary, listing=b"".join(listing))
        assert "160 bytes: the disassembly covers 60%" in lines(run, "unchecked")


def test_a_signal_rule_is_held_against_cfi_that_describes_the_frame(tmp_path, mutate):
    # As in glibc: the stack pointer is saved at sp+160, and the pc at sp+168.
    source = """.cfi_startproc simple; .cfi_signal_frame
        .cfi_escape 0x0f, 4, 0x77, 0xa0, 1, 0x06, 0x10, 16, 3, 0x77, 0xa8, 1
        nop; mov $15, %rax; syscall; .cfi_endproc\n"""
    binary = assemble(tmp_path, "x86_64-linux-gnu", source)

    mutate("x86_64", "no-signal-rule", binary=binary, status=0)
    mutate("x86_64", "none", binary=binary, status=0)
    run = mutate("x86_64", "other-signal-pc", "-v", binary=binary)

    assert "the pc at sp+160, not sp+168" in lines(run, "0x")


def test_every_executable_section_is_tried_and_padding_is_not(tmp_path, mutate):
    source = """.text; nop
        .section .fini, "ax"; .type indirect_caller, @function
        indirect_caller: .cfi_startproc; blr x3; back: ret
        .cfi_def_cfa_offset 64; nop; nop; nop; .word 0x94000001; .cfi_def_cfa_offset 0; ret
        .cfi_endproc; .size indirect_caller, . - indirect_caller\n"""
    binary = assemble(tmp_path, "aarch64-linux-gnu", source)

    run = mutate("aarch64", "no-indirect-calls", "-v", binary=binary)

    (difference,) = lines(run, "0x").splitlines()
    assert difference.startswith(f"{Elf(binary).address('indirect_caller'):#x}: ")
    assert difference.endswith("0, not 4, for blr x3")
    assert not lines(mutate("aarch64", "no-indirect-calls", binary=binary), "0x")


def test_what_could_not_be_checked_is_told(tmp_path):
    bare = edited_root("aarch64", tmp_path, remove_unwind_tables) / "opt/demo/dwarf/program"
    text_only = run_tool("objdump", "-d", "-j", ".text", BINARY, text=False)

    assert "has no CFI" in lines(check(plugin("arm"), bare), "unchecked")
    assert "has no CFI" not in lines(check(plugin("arm"), BINARY), "unchecked")
    assert "leaves out .plt" in lines(check(plugin("arm"), BINARY, listing=text_only), "unchecked")
    alone = run_converter("--check-plugin", plugin("arm"), BINARY)
    assert "add --disassembly" in lines(alone, "unchecked")


def test_a_listing_counts_the_same_however_it_was_made_and_saved():
    binary = FIXTURES / SUBJECTS["x86_64"][1]
    plain = disassembly(binary)
    calls = len(re.findall(rb"\tcall ", plain))
    flags = [["-dw"], ["-D"], ["-dlrC"], ["-d", "-Mintel"]]
    flags += [["-d", f"--disassembler-color={kind}"] for kind in ("on", "extended")]

    for listing in [
        b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n").rstrip(),
        disassembly(binary, "llvm-objdump"),
        *(run_tool("objdump", *each, binary, text=False) for each in flags),
    ]:
        text = check(plugin("x86"), binary, listing=listing).stdout.decode()
        assert f" {calls} calls in the disassembly" in text


def test_a_listing_that_cannot_be_used_is_refused_with_the_cause():
    own = disassembly(BINARY)

    for listing, cause in [
        (b"", "none of the binary's instructions"),
        (run_tool("objdump", "-d", "--no-show-raw-insn", BINARY, text=False), "objdump -d"),
        (disassembly(FIXTURES / "aarch64/root/opt/demo/fp/program"), "has other bytes at 0x"),
        (own * 9, "more than once"),
        (own.decode().encode("utf-16"), "not plain text"),
    ]:
        assert cause in check(plugin("arm"), BINARY, listing=listing, status=1).stderr
    run_converter("--disassembly", "-", status=2)
    run_converter("--check-plugin", plugin("arm"), BINARY, "--mnemonics", "-", status=2)


def test_the_calls_of_a_new_machine_are_described_in_a_file(tmp_path):
    def relabel(data, _elf):
        struct.pack_into("<H", data, 18, 0x7E57)

    binary = edited_root("aarch64", tmp_path, relabel) / "opt/demo/dwarf/program"
    mine = build_template(tmp_path / "mine.so", {"= 183,": "= 0x7E57,"})

    def run(text, status):
        (tmp_path / "mnemonics").write_text(text)
        flags = ["--mnemonics", tmp_path / "mnemonics"]
        return check(mine, binary, *flags, listing=disassembly(BINARY), status=status)

    run("0x7e57 call blr?\n", 0)
    assert "finds a call where none returns" in lines(run("32343 call bl\n", 1), "fault")
    assert "finds no call where one returns" in lines(run("32343 call+1 blr?\n", 1), "fault")
    assert "calls of e_machine 32343" in run("183 call blr?\n", 1).stderr
    assert "mnemonics, line 2: expected" in run("# mine\n32343 jump b\n", 1).stderr
    assert "mnemonics, line 1: " in run("32343 call [bl\n", 1).stderr
