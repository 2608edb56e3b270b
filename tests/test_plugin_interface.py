"""The promises of the plugin header."""

import re
import subprocess

import pytest
from arch.fixtures import build_template, convert_fixture
from support import ROOT, convert, need_tool, run_tool
from support.perfdata import Event, Recording

TODAY, FROZEN = ROOT / "arch", ROOT / "tests/arch/version-1"
PINS = (ROOT / "converter/loader/layout.c").read_text()


def names_in(include):
    """Each "STRUCT, MEMBER" and each constant, as the compiler lists them."""
    header = include / "perf2pprof/plugin.h"
    tree = run_tool(need_tool("clang"), "-fsyntax-only", "-Xclang", "-ast-dump", "-xc", header)
    names = set(re.findall(r"EnumConstantDecl .* (P2P_\w+) '", tree))
    for record in tree.split("RecordDecl ")[1:]:
        if struct := re.match(r".* struct (p2p_\w+) definition", record):
            names |= {
                f"{struct[1]}, {each}" for each in re.findall(r"FieldDecl .*? (\w+) '", record)
            }
    return names


def pinned(text):
    return re.findall(r"(?m)^(PIN\((\w+, \w+), .*|PIN_VALUE\((\w+), .*)", text)


def compiles(source, include=TODAY, language="c"):
    command = [
        need_tool("gcc"),
        "-fsyntax-only",
        "-Wall",
        "-Werror",
        f"-I{include}",
        f"-x{language}",
    ]
    return not subprocess.run(
        [*command, "-"], input=source, text=True, capture_output=True
    ).returncode


def test_every_member_and_constant_is_pinned():
    assert {member or constant for _, member, constant in pinned(PINS)} == names_in(TODAY)


def test_the_pins_hold_for_the_header_of_version_1():
    old, source = names_in(FROZEN), PINS
    for line, member, constant in pinned(PINS):
        if (member or constant) not in old:
            source = source.replace(line, "")
    for line, struct in re.findall(r"(?m)^(PIN_SIZE\((\w+,).*)", PINS):
        if not any(name.startswith(struct) for name in old):
            source = source.replace(line, "")

    assert len(pinned(source)) == len(old) and compiles(source, FROZEN)
    assert not compiles(source.replace("perf_pc, 40", "perf_pc, 42"), FROZEN)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_p2p_has_compiles_only_where_size_is_that_of_the_struct(language):
    def has(struct, member):
        function = f"bool f(const struct p2p_{struct} *it) {{ return P2P_HAS(it, {member}); }}"
        return compiles(f"#include <perf2pprof/plugin.h>\n{function}", language=language)

    assert has("arch", "find_stub") and has("image", "function_at")
    assert has("site", "mode") and has("chain", "capacity")
    assert not (has("span", "address") or has("symbol", "mode") or has("instruction", "flow"))


@pytest.mark.parametrize("name", ["dwarf", "fp"])
def test_a_plugin_built_against_version_1_gives_the_same_stacks(name, tmp_path):
    def stacks(include):
        plugin = build_template(tmp_path / include.name / "mine.so", {}, include=include)
        profile = convert_fixture("aarch64", name, "--plugin-dir", plugin.parent).profile
        return sorted((each.addresses, each.names, each.values) for each in profile.samples)

    old = stacks(FROZEN)

    assert old == stacks(TODAY) and any("run" in names for _, names, _ in old)


def test_hooks_see_the_pc_of_code_without_a_file(tmp_path):
    hooks = """
        static bool is_chosen(const struct p2p_site *site)
        { return (site->image->flags & P2P_IMAGE_NO_FILE) && site->address == 0x10200; }
        static bool leaf_rule(const struct p2p_site *site, struct p2p_rule *ret)
        {
            ret->cfa = (struct p2p_value){ P2P_IS, STACK_POINTER, 0 };
            ret->return_address = (struct p2p_value){ P2P_IS, LINK_REGISTER, 0 };
            return is_chosen(site);
        }
        static uint32_t repair(const struct p2p_chain *chain)
        { return is_chosen(chain->leaf) && !chain->load_bias ? 1 : chain->count; }
        static const char *const machines"""
    members = ".fallback_rule = leaf_rule, .repair_chain = repair,"
    changes = {
        "static const char *const machines": hooks,
        ".fallback_rule = fallback_rule,": members,
    }
    build_template(tmp_path / "mine.so", changes)

    def stacks(event, sample):
        recording = Recording(event, arch="aarch64")
        recording.mmap(0x10000, 0x1000, "//anon")
        for pc in (0x10100, 0x10200, 0x10300):
            sample(recording, pc)
        samples = convert(recording, "--plugin-dir", tmp_path).profile.samples
        return {each.addresses[0]: 0x10800 in each.addresses for each in samples}

    def dump(recording, pc):
        recording.sample(pc, registers={30: 0x10804, 31: 0x7000, 32: pc}, stack=bytes(64))

    dumps = stacks(Event.dwarf(stack_size=64, user_registers=7 << 30), dump)
    chains = stacks(Event(), lambda recording, pc: recording.sample(pc, [0x10804]))

    assert dumps == {0x10100: False, 0x10200: True, 0x10300: False}
    assert chains == {0x10100: True, 0x10200: False, 0x10300: True}
