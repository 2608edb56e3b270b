"""Warnings name what is really wrong with a stack, and advise only what can help."""

import json

import pytest
from arch.fixtures import (
    FIXTURES,
    build_mutant,
    build_template,
    convert_fixture,
    mutant_environment,
)
from support import convert
from support.perfdata import Event, Recording
from test_unwinding import FP, STACK, Dumps, program  # noqa: F401 (a fixture)

NO_CALL = "callers do not stand on calls"


def causes(source, tmp_path, *flags):
    run = convert(source, "--report", tmp_path / "report.json", *flags)
    (report,) = json.loads((tmp_path / "report.json").read_text())["inputs"]
    return {cause: count for cause, count in report["unfinished_stacks"].items() if count}, run


@pytest.mark.parametrize("name", ["dwarf", "fp"])
def test_a_plugin_that_misses_a_kind_of_call_gets_a_warning(name, tmp_path):
    flags = ["--plugin-dir", build_mutant(tmp_path).parent]
    env = mutant_environment("arm", "aarch64", "no-indirect-calls")

    run = convert_fixture("aarch64", name, *flags, env=env)

    share = 100 * run.profile.total(under="indirect_caller") / run.profile.total()
    digits = int(share < 10)
    assert f"/opt/demo/{name}/program ({share:.{digits}f}% of stacks)" in run.warning(NO_CALL)


@pytest.mark.parametrize(
    "recording",
    sorted(FIXTURES.glob("*/*.data")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_true_callers_and_signal_frames_raise_no_alarm(recording):
    assert NO_CALL not in convert_fixture(recording.parent.name, recording.stem).stderr


def test_a_stray_word_in_a_broken_stack_is_no_caller(program):  # noqa: F811
    def warnings(*callers):
        dumps = Dumps(program)
        stray = dumps.app.address("plain.return") + 1
        return convert(dumps.dump("leaf", [stray, *callers])).stderr

    assert NO_CALL in warnings("root")
    assert NO_CALL not in warnings(0x1234)


@pytest.mark.parametrize("bit", [40, 3, 30], ids=["not recorded", "of data", "the link register"])
def test_a_wrong_perf_pc_is_not_put_down_to_the_kernel(bit, tmp_path):
    changes = {".perf_pc = 32": f".perf_pc = {bit}"}
    build_template(tmp_path / "mine.so", changes)
    flags = ["--symfs", FIXTURES / "aarch64/root", "--plugin-dir", tmp_path]

    found, run = causes(FIXTURES / "aarch64/dwarf.data", tmp_path, *flags)

    assert found["no_registers"] > 0.9 * run.profile.total() and "stack_unreadable" not in found
    assert "perf_pc" in run.warning("ended early") and "kernel" not in run.stderr
    assert run.profile.leaves()["frameless_leaf"] > 0


@pytest.mark.parametrize(
    "frame_pointer, dumped, cause",
    [
        (STACK + 264, 256, "dump_exhausted"),
        (STACK + 264, 128, "no_rule"),  # the stack ends before that
        (STACK + 267, 256, "no_rule"),
        (STACK + (1 << 30), 256, "no_rule"),
    ],
)
def test_a_frame_record_just_past_a_full_dump_is_cut_by_the_dump(
    frame_pointer,
    dumped,
    cause,
    program,  # noqa: F811
    tmp_path,
):
    dumps = Dumps(program, stack_size=256)
    dumps.mmap(0x10000, 0x1000, "//anon")
    dumps.dump(0x10100, [1] * (dumped // 8), {FP: frame_pointer})

    assert causes(dumps, tmp_path)[0] == {cause: 1}


# machine: perf's bits for the pc, the stack pointer and the frame pointer; whether -g can help
WALKS = {"x86_64": (8, 7, 6, True), "aarch64": (32, 31, 29, True), "armv7l": (15, 13, 11, False)}


@pytest.mark.parametrize("machine", WALKS)
def test_frame_pointers_are_advised_only_where_the_kernel_follows_them(machine):
    pc, sp, fp, helps = WALKS[machine]
    mask = 1 << pc | 1 << sp | 1 << fp
    deep = Recording(Event.dwarf(user_registers=mask, stack_size=65528), arch=machine)
    deep.mmap(0x10000, 0x1000, "//anon")
    registers = {pc: 0x10100, sp: 0x700000, fp: 0x710000}
    abi = 1 if machine == "armv7l" else 2
    deep.sample(0x10100, registers=registers, abi=abi, stack=bytes(65528))
    astray = Recording(arch=machine)
    astray.mmap(0x10000, 0x1000, "/app")
    astray.sample(0x10100, [0x10208, 0x12345678])

    assert ("record with -g" in convert(deep).warning("no dump is larger")) == helps
    advice = convert(astray).warning("ended early")
    assert ("-fno-omit-frame-pointer" in advice) == helps and "--call-graph dwarf" in advice
