"""Unwinds from every instruction of real runs, through libc, the loader, stubs and signal frames.

The true stacks come from perf2pprof-step, which watches calls and owes nothing to unwind tables.
"""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest
from arch.stepped import NO_TABLES, SOURCE, STRIPPED, TABLES, WITH_GLIBC, run_step
from support import BUILD, ROOT, TESTDATA, compile_source, need_tool, need_x86_64, run_tool
from support.converter import clean_environment

# Stepping does not depend on the converter, so the sanitizers' builds reuse its results.
CACHE = Path(os.environ.get("P2P_STEP_CACHE", BUILD / "step-cache"))
SOURCES = (".c", ".ini", ".py")
NOW = "-Wl,-z,now"  # lazy binding takes most of the steps

SAME_LOADER_AS_ANOTHER = {"arm", "ppc64", "mipsn32el", "mips"}

X86_64_BUILDS = {
    "unoptimized": ("gcc", "-O0", NOW),
    "clang-lld": ("clang", "-fuse-ld=lld"),
    "no-pie-no-plt": ("gcc", "-no-pie", "-fno-pie", "-fno-plt", NOW),
    "branch-protection": ("gcc", "-fcf-protection=full", "-Wl,-z,ibtplt"),
    "static-without-eh-frame-hdr": ("gcc", "-static", "-Wl,--no-eh-frame-hdr"),
    "debug-frame": ("gcc", "-g", NO_TABLES, NOW),
    "no-tables": ("gcc", NO_TABLES, NOW),
}
# As a third party would describe it, in another way than machines.ini does.
OWN_MACHINE = """[own]
kernel = armv8b  # a comment
registers = 0..12, sp, lr, pc
pc = 15
sp = 13
link = 14
"""


@pytest.fixture
def step(tmp_path):
    return lambda *arguments: run_step(BUILD, *arguments, env=clean_environment(tmp_path))


@pytest.fixture
def check(step):
    def check_build(target, compiler, *flags):
        need_tool(f"qemu-{target.machine}")
        command = [*target.command(compiler), "-O2", *flags, str(SOURCE)]
        inputs = sorted(path for path in (ROOT / "step").rglob("*") if path.suffix in SOURCES)
        inputs.append(Path("/etc/ld.so.cache"))  # it changes with the host's libraries
        inputs += sorted(Path("/usr", target.triplet).glob("lib*/libc.so.6"))
        key = repr([command, *((path, path.stat().st_mtime_ns) for path in inputs)])
        folder = CACHE / hashlib.sha256(key.encode()).hexdigest()[:16]
        if (folder / "truth.json").exists():
            return step("-v", "--again", folder)
        folder.mkdir(parents=True, exist_ok=True)
        run_tool(need_tool(command[0]), *command[1:], "-o", folder / "program")
        return step("-v", "--keep", folder, *target.sysroot, target.machine, folder / "program")

    return check_build


@pytest.mark.parametrize("name", sorted(WITH_GLIBC.keys() - {"x86_64"}))
def test_no_stack_is_wrong_and_nearly_all_are_exact(check, name):
    flags = [NOW] if name in SAME_LOADER_AS_ANOTHER else []
    result = check(WITH_GLIBC[name], "clang", "-g", TABLES, *flags)
    assert not result.count("wrong") and result.count("exact") > 1000, result.text
    # The few dozen in longjmp() and the loader's start weigh more in a shorter run.
    assert result.count("cut") < result.count("samples") * (0.02 if flags else 0.01), result.text


def test_no_stack_is_wrong_without_unwind_tables(check):
    result = check(WITH_GLIBC["s390x"], "clang", NO_TABLES, "-fno-unwind-tables", NOW)
    assert not result.count("wrong") and result.count("exact") > 10 * result.count("cut"), (
        result.text
    )


@pytest.mark.parametrize("name", ["aarch64", "i386", "ppc64le", "riscv64"])
def test_no_stack_is_wrong_in_stripped_code_that_never_returns(check, name):
    result = check(WITH_GLIBC[name], "clang", *STRIPPED, "-DDEAD_ENDS")
    assert not result.count("wrong") and result.count("exact") > 50 * result.count("cut"), (
        result.text
    )


def test_a_sysroots_libraries_come_before_the_hosts(check):
    result = check(WITH_GLIBC["i386"], "clang", *STRIPPED, "-DDEAD_ENDS")
    assert "/usr/i686-linux-gnu/lib/libc.so.6" in result.text and "/lib32/" not in result.text


@pytest.mark.parametrize("build", X86_64_BUILDS)
def test_every_stack_is_exact_on_x86_64(check, build):
    need_x86_64()
    result = check(WITH_GLIBC["x86_64"], *X86_64_BUILDS[build])
    assert result.count("exact") == result.count("samples") > 800, result.text


@pytest.mark.parametrize("machine", ["aarch64_be", "armeb", "loongarch64"])
def test_every_stack_is_exact_in_a_program_without_libc(step, machine):
    need_tool(f"qemu-{machine}")
    result = step("-v", machine, TESTDATA / "step" / machine)
    assert result.count("exact") == result.count("samples") > 250, result.text


def test_a_machine_can_be_described_in_a_file(step, tmp_path):
    (tmp_path / "own.ini").write_text(OWN_MACHINE, "utf-8-sig", newline="\r\n")
    options = ["--machines", tmp_path / "own.ini", "--qemu", need_tool("qemu-armeb")]
    result = step(*options, "own", TESTDATA / "step/armeb")
    assert result.count("exact") == result.count("samples") > 250, result.text


@pytest.mark.parametrize(
    ("call_size", "rule", "verdict"),
    [("8", "0", "wrong"), ("4", "P2P_RULE_LOST", "cut")],
)
def test_a_faulty_plugin_fails_with_its_faults_listed_by_function(
    step, tmp_path, call_size, rule, verdict
):
    need_tool("qemu-loongarch64")
    source = f"""#include <perf2pprof/plugin.h>
        static bool lose(const struct p2p_site *s, struct p2p_rule *r)
        {{ return r->flags = {rule}; }}
        static const struct p2p_register registers[] = {{ {{ 1, 1 }}, {{ 3, 3 }}, {{ 22, 22 }} }};
        static const struct p2p_arch arch = {{
            sizeof(arch), 3, "faulty", (const char *const[]){{ "loongarch64", 0 }}, 258, 8, 4,
            3, registers, 0, 3, 22, 1, .override_rule = lose, .usual_call_size = {call_size} }};
        const struct p2p_arch *p2p_plugin_v1(uint32_t index) {{ return index ? 0 : &arch; }}"""
    compile_source(tmp_path / "plugins/faulty.so", source, "-shared", "-fPIC", f"-I{ROOT}/arch")

    result = step(
        "--plugin-dir", tmp_path / "plugins", "loongarch64", TESTDATA / "step/loongarch64"
    )

    assert result.status == 3 and result.count(verdict) > 0.9 * result.count("samples"), result.text
    assert f"{verdict} after leaf_with_frame" in result.text


@pytest.fixture
def kept(step, tmp_path):
    need_tool("qemu-armeb")
    program = shutil.copy(TESTDATA / "step/armeb", tmp_path / "program")
    result = step("--keep", tmp_path / "kept", "armeb", program)
    assert result.text.startswith(f"plugin: {BUILD.resolve()}/lib/perf2pprof/arm.so\n")
    return tmp_path / "kept"


def test_only_a_plugin_from_the_given_folder_can_pass(step, kept, tmp_path):
    folder = tmp_path / "my plugins"
    folder.mkdir()

    def again():
        return step("--plugin-dir", f"{folder}/", "--again", kept)

    assert again().status == 1
    shutil.copy(BUILD / "lib/perf2pprof/s390.so", folder)
    (folder / "broken.so").write_text("text")
    status, text = again()
    assert status == 1 and "32-bit, e_machine 40" in text and "broken.so: " in text
    shutil.copy(BUILD / "lib/perf2pprof/arm.so", folder)
    status, text = again()
    assert status == 0 and text.startswith(f"plugin: {folder}/")


def test_a_kept_run_is_refused_once_it_or_its_files_have_changed(step, kept, tmp_path):
    with (tmp_path / "program").open("ab") as file:
        file.write(b"\0")
    status, text = step("--again", kept)
    assert status == 1 and f"{tmp_path}/program has changed" in text

    truth = json.loads((kept / "truth.json").read_text())
    for stacks in ([], [[]], [[[]]], [1]):
        (kept / "truth.json").write_text(json.dumps(truth | {"stacks": stacks}))
        status, text = step("--again", kept)
        assert status == 1 and "not written by --keep" in text


def test_a_program_without_the_execute_bit_is_refused_with_that_cause(step, tmp_path):
    need_tool("qemu-armeb")
    status, text = step("armeb", shutil.copyfile(TESTDATA / "step/armeb", tmp_path / "program"))
    assert status == 1 and "is not executable" in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sp = 13", "sp = rsp", "own has no register rsp; qemu gives r0 r1"),
        ("sp = 13", "", "own.ini: [own] lacks sp"),
        ("link", "lnik", "unknown key lnik"),
        ("[own]", "", "own.ini: File contains no section headers"),
        ("[own]", "[other]", "no machine is called own"),
    ],
)
def test_a_bad_description_is_refused_with_its_cause(step, tmp_path, old, new, message):
    (tmp_path / "own.ini").write_text(OWN_MACHINE.replace(old, new))
    options = ["--machines", tmp_path / "own.ini", "--qemu", need_tool("qemu-armeb")]
    result = step(*options, "own", TESTDATA / "step/armeb")
    assert result.status == 1 and message in result.text, result.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["armeb", SOURCE], "program.c: not an ELF file"),
        (["armeb", TESTDATA / "step/loongarch64"], "qemu-armeb could not start"),
        (["--max-steps", 10, "armeb", TESTDATA / "step/armeb"], "more than 10 steps"),
        (["--again", TESTDATA], "truth.json"),
    ],
)
def test_a_program_that_cannot_be_stepped_is_refused_with_its_cause(step, arguments, message):
    need_tool("qemu-armeb")
    result = step(*arguments)
    assert result.status == 1 and message in result.text, result.text


def test_instructions_for_the_signing_state_leave_the_rest_of_the_cfi_readable(step, tmp_path):
    need_tool("qemu-aarch64")
    # No code can be traced here, and there are no symbols: only the CFI knows the frame.
    source = """.globl _start
        _start: .cfi_startproc; .cfi_undefined x30; bl signs; nop; .cfi_endproc
        signs: .cfi_startproc
            .cfi_escape 0x2b, 0x02, 0xff, 0x7e  // set_ra_state 2, -129
            .cfi_escape 0x2c                    // negate_ra_state_with_pc
            mov x9, x30; .cfi_register x30, x9
            mov x30, #0
            mov x0, #0; mov x8, #93; svc #0
        .cfi_endproc\n"""
    flags = ["--target=aarch64-linux-gnu", "-nostdlib", "-static", "-s"]
    program = compile_source(tmp_path / "signs", source, *flags, compiler="clang", suffix=".s")
    result = step("-v", "aarch64", program)
    assert result.count("exact") == result.count("samples") == 6, result.text
