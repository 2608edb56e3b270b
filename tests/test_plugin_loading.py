"""Where plugins are sought, which are refused, and how far their answers are trusted."""

import functools
import os
import shutil

import pytest
from arch.fixtures import (
    FIXTURES,
    assert_true_callers,
    build_template,
    convert_fixture,
    edited_root,
    remove_unwind_tables,
)
from support import BUILD, PROGRAM, ROOT, run_converter

BINARY = FIXTURES / "aarch64/root/opt/demo/dwarf/program"
LAST_MEMBER = ".fallback_rule = fallback_rule,"
DESCRIPTOR = "static const struct p2p_arch arch = {"


def with_members(members):
    """Changes to the template: a later initializer overrides an earlier one."""
    return {LAST_MEMBER: f"{LAST_MEMBER} {members},"}


def listed(*flags, **options):
    return run_converter("--list-plugins", *flags, **options).stdout.decode()


def line_of(text, name):
    (line,) = [line for line in text.splitlines() if line.split()[:1] == [name]]
    return line


def test_all_architectures_are_found_beside_the_program():
    text = listed()

    names = "x86_64 i386 aarch64 arm loongarch64 mips64 mipsn32 mips ppc64 riscv64 s390x"
    for name in names.split():
        assert str(BUILD / "lib" / "perf2pprof") in line_of(text, name)
    assert "refused" not in text and "replaced" not in text


def test_first_folder_on_the_search_path_wins(tmp_path):
    for name in ("flag", "variable"):
        build_template(tmp_path / name / "mine.so", with_members(f'.name = "by-{name}"'))
    env = {"PERF2PPROF_PLUGIN_PATH": str(tmp_path / "variable")}

    text = listed("--plugin-dir", tmp_path / "flag", env=env)

    assert "replaced" not in line_of(text, "by-flag")
    for name in ("by-variable", "aarch64"):
        assert f"replaced by {tmp_path}/flag/mine.so" in line_of(text, name)
    assert "replaced" not in line_of(text, "arm")
    # Only our own plugin names stubs.
    assert "library_tiny@plt" in convert_fixture("aarch64", "dwarf").profile.leaves()
    assert "library_tiny@plt" not in convert_fixture("aarch64", "dwarf", env=env).profile.leaves()


def test_working_directory_is_never_searched(tmp_path):
    build_template(tmp_path / "mine.so", {})

    assert "mine.so" not in listed(cwd=tmp_path, env={"PERF2PPROF_PLUGIN_PATH": "::"})


def test_plugins_are_found_through_a_link_to_the_program(tmp_path):
    (tmp_path / "link").symlink_to(PROGRAM)

    assert line_of(listed(program=tmp_path / "link"), "s390x")


INCONSISTENT = {
    ".needs_version = 99": "needs version 99",
    ".size = 8": "size is 8",
    ".size = sizeof(struct p2p_arch) - 4": "set it to sizeof",
    ".name = NULL": "name is missing",
    '.name = "a\\033[2J"': "not text",
    ".recorded_on = NULL": "names no machine",
    '.recorded_on = (const char *const[]){ "", NULL }': "recorded_on[0] is empty",
    ".elf_machine = 0": "elf_machine is 0",
    ".word_size = 2": "word_size is 2",
    ".insn_align = 3": "insn_align is 3",
    ".slot_size = 4": "slot_size is 4",
    ".usual_call_size = 6": "usual_call_size is 6",
    ".usual_call_size = 64": "usual_call_size is 64",
    ".elf_flags = 1": "outside elf_flags_mask",
    ".mode_mask = 4": "mode_mask 0x4",
    ".sp_from_cfa = 3": "sp_from_cfa is 3",
    ".address_bits = { 64 }": "address_bits[0] is 64",
    ".registers = NULL": "no registers",
    ".register_count = 65": "register_count is 65",
    ".registers = (struct p2p_register[13]){ { 64, 1 } }": "perf bit 64",
    ".registers = (struct p2p_register[13]){ { 1, P2P_NONE } }": "no DWARF number",
    ".registers = (struct p2p_register[13]){ { 1, 5 }, { 2, 5 } }": "register 5 is listed twice",
    ".registers = (struct p2p_register[13]){ { 1, 5 }, { 1, 6 } }": "bit 1 is listed twice",
    ".perf_pc = 64": "perf_pc is 64",
    ".perf_pc = 31": "no perf bit of its own",
    ".dwarf_sp = 99": "dwarf_sp is 99",
    ".dwarf_fp = 99": "dwarf_fp is 99",
    ".dwarf_ra = 99": "dwarf_ra is 99",
    ".dwarf_fp = 31": "must differ",
}
BROKEN = {
    "no-export": ({"*p2p_plugin_v1(": "*other("}, "does not export p2p_plugin_v1"),
    "empty": ({"index == 0 ?": "0 ?"}, "describes no architecture"),
    "endless": ({"index == 0 ?": "1 ?"}, "must return NULL after the last"),
    "unresolved": ({"index == 0 ?": "absent() ?"}, "undefined symbol: absent"),
}


def test_bad_plugins_are_refused_by_name_and_the_others_still_load(tmp_path):
    cases = dict(BROKEN)
    for index, (members, reason) in enumerate(INCONSISTENT.items()):
        cases[f"inconsistent-{index}"] = (with_members(members), reason)
    reasons = {
        build_template(tmp_path / f"{name}.so", changes): reason
        for name, (changes, reason) in cases.items()
    }
    whole = (tmp_path / "empty.so").read_bytes()
    for name, data, reason in [
        ("cut", whole[:5000], "cut short"),
        ("text", b"not a library\n" * 9, "invalid ELF header"),
    ]:
        (tmp_path / f"{name}.so").write_bytes(data)
        reasons[tmp_path / f"{name}.so"] = reason
    os.mkfifo(tmp_path / "fifo.so")
    reasons[tmp_path / "fifo.so"] = "regular file"

    lines = listed("--plugin-dir", tmp_path).splitlines()
    run = convert_fixture("aarch64", "dwarf", "--plugin-dir", tmp_path)

    for path, reason in reasons.items():
        (line,) = [line for line in lines if f"{path}: " in line]
        assert "refused" in line and reason in line
        assert f"{path}: " in run.stderr
    assert_true_callers(run.profile)


def test_missing_folder_is_reported(tmp_path):
    text = listed(env={"PERF2PPROF_PLUGIN_PATH": f"{tmp_path}/absent"})

    assert f"{tmp_path}/absent: No such file" in text


OLDER_AND_NEWER = {
    "frozen-header": {},
    # What lies beyond its size is not part of it.
    "smaller": with_members(
        ".size = offsetof(struct p2p_arch, repair_chain), .adjust_symbol = (void *)1"
    ),
    # Where version 2 has its hooks, this has something else.
    "followed": {
        DESCRIPTOR: "static const struct { struct p2p_arch known; long more[3]; } arch = { {",
        LAST_MEMBER: f"{LAST_MEMBER} }}, {{ 1, 2, 3 }}",
        "&arch :": "&arch.known :",
    },
    # Reading anything past its end would fault.
    "at-the-end-of-memory": {
        DESCRIPTOR: f"""#include <sys/mman.h>
            static const struct p2p_arch *before_a_hole(const struct p2p_arch *arch)
            {{
                char *pages = mmap(0, 2 << 16, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                struct p2p_arch *copy = (struct p2p_arch *)(pages + (1 << 16)) - 1;
                *copy = *arch;
                return mprotect(copy + 1, 1 << 16, PROT_NONE) ? 0 : copy;
            }}
            {DESCRIPTOR}""",
        "&arch :": "before_a_hole(&arch) :",
    },
    "larger": {
        # Later versions have ten more words, and the rest is from the future.
        DESCRIPTOR: "static const struct { struct p2p_arch known; long more[14]; } arch = { {",
        LAST_MEMBER: f"{LAST_MEMBER} .size = sizeof(arch) }}, {{ [10] = 1, 2, 3, 4 }}",
        "&arch :": "&arch.known :",
    },
}


@pytest.mark.parametrize("kind", OLDER_AND_NEWER)
def test_plugin_built_against_version_1_still_works(kind, tmp_path):
    frozen = ROOT / "tests" / "arch" / "version-1"
    build_template(tmp_path / "old.so", OLDER_AND_NEWER[kind], include=frozen)

    run = convert_fixture("aarch64", "dwarf", "--plugin-dir", tmp_path)

    assert "replaced by" in line_of(listed("--plugin-dir", tmp_path), "aarch64")
    assert_true_callers(run.profile, ["frameless_leaf", "locals_leaf", "churn_tiny"])
    checked = run_converter("--check-plugin", tmp_path / "old.so", BINARY).stdout.decode()
    assert not {"instruction_at", "clone_result", "only_caller"} & {
        *line_of(checked, "hooks:").split()
    }


GOOD_RULE = "r->cfa = (struct p2p_value){ P2P_IS, 31, 0 }; r->return_address = r->cfa;"
RULE_HOOK = "bool wild(const struct p2p_site *s, struct p2p_rule *r) { %s %s; return true; }"
CALL_HOOK = "uint32_t wild(const struct p2p_site *s) { return %s; }"
# hook, its code, and what --check-plugin says of it
WILD_ANSWERS = {
    "huge-call": ("call_size", CALL_HOOK % "4000", "call_size"),
    "unaligned-call": ("call_size", CALL_HOOK % "3", "call_size"),
    "saved-count": ("override_rule", RULE_HOOK % (GOOD_RULE, "r->saved_count = 1e6"), "rule"),
    "cfa-base": ("override_rule", RULE_HOOK % (GOOD_RULE, "r->cfa.base = 5000"), "rule"),
    "cfa-from-cfa": ("override_rule", RULE_HOOK % (GOOD_RULE, "r->cfa.base = P2P_CFA"), "rule"),
    "how": ("override_rule", RULE_HOOK % (GOOD_RULE, "r->return_address.how = 9"), "rule"),
    "stub": (
        "find_stub",
        """bool wild(const struct p2p_image *i, uint64_t a, struct p2p_stub *r)
        { r->kind = 7; r->target = -1; return true; }""",
        "find_stub",
    ),
    "instruction": (
        "instruction_at",
        """bool wild(const struct p2p_site *s, struct p2p_instruction *r)
        { r->flow = 9; r->size = 4; return true; }""",
        "instruction_at",
    ),
    "clone": (
        "clone_result",
        "bool wild(const struct p2p_site *s, uint16_t *r) { *r = 5000; return true; }",
        "clone_result",
    ),
    "caller": (
        "only_caller",
        "bool wild(const struct p2p_site *s, uint64_t *r) { *r = -8; return true; }",
        "only_caller",
    ),
    "start": (
        "function_start",
        "bool wild(const struct p2p_site *s, uint64_t *r) { *r = -8; return true; }",
        "function_start",
    ),
    "end": (
        "function_end",
        "bool wild(const struct p2p_site *s, uint64_t l, uint64_t *r) { *r = -8; return true; }",
        "function_end",
    ),
    "chain": ("repair_chain", "uint32_t wild(const struct p2p_chain *c) { return -1; }", None),
}


def stacks_with(plugin, hook):
    found = []
    for name in ("dwarf", "fp"):
        stacks = convert_fixture("aarch64", name, "--plugin-dir", plugin.parent).profile.stacks()
        # A stub without a name may be called "[plt]".
        stubs = ("?", "[plt]") if hook == "find_stub" else ()
        found.append({names: count for names, count in stacks.items() if names[0] not in stubs})
    assert all(found)
    return found


@pytest.fixture(scope="module")
def stacks_without(tmp_path_factory):
    @functools.cache
    def stacks(hook):
        output = tmp_path_factory.mktemp("silent") / "mine.so"
        return stacks_with(build_template(output, with_members(f".{hook} = NULL")), hook)

    return stacks


@pytest.mark.parametrize("kind", WILD_ANSWERS)
def test_answer_out_of_range_counts_as_no_answer(kind, tmp_path, stacks_without):
    hook, code, complaint = WILD_ANSWERS[kind]
    changes = with_members(f".{hook} = wild") | {DESCRIPTOR: f"static {code}\n{DESCRIPTOR}"}
    wild = build_template(tmp_path / "mine.so", changes)

    assert stacks_with(wild, hook) == stacks_without(hook)
    if complaint:
        run = run_converter("--check-plugin", wild, BINARY, status=1)
        assert complaint in run.stdout.decode().partition("fault")[2]


def test_rule_that_leads_nowhere_ends_the_stack(tmp_path):
    code = RULE_HOOK % (GOOD_RULE, "r->return_address.base = 30")
    changes = with_members(".fallback_rule = wild") | {DESCRIPTOR: f"static {code}\n{DESCRIPTOR}"}
    build_template(tmp_path / "mine.so", changes)
    root = edited_root("aarch64", tmp_path, remove_unwind_tables)

    profile = convert_fixture("aarch64", "dwarf", "--plugin-dir", tmp_path, root=root).profile

    assert all(len(names) <= 3 and names[-1] == "[truncated stack]" for names in profile.stacks())


def test_without_a_plugin_samples_are_kept_and_a_warning_names_the_machine(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib" / "perf2pprof").mkdir(parents=True)
    program = shutil.copy(PROGRAM, tmp_path / "bin")

    run = convert_fixture("s390x", "dwarf", program=program)

    assert "s390x" in run.warning("plugin")
    assert run.profile.total() == convert_fixture("s390x", "dwarf").profile.total()
