"""What --format autofdo counts. llvm-profgen and single-stepped runs are the oracles."""

import pytest
from support import Elf, convert, need_tool, run_tool, source_lines
from support.perfdata import Branch, Event, Field, Recording
from support.perfdata.event import BRANCH_ANY, BRANCH_ANY_CALL, BRANCH_CALL_STACK, BRANCH_USER
from support.sample_profiles import (
    FOR_PROFILING,
    GUIDED,
    NEWEST,
    OLDEST,
    build_guided,
    entry_counts,
    line_of,
    read_sample_profile,
    single_step,
    taken_branches,
)

PLAIN = Field.IDENTIFIER | Field.IP | Field.TID | Field.TIME | Field.PERIOD
SQUARE, TRIANGLE = "_ZN6shapes6squareEi", "_ZN6shapes8triangleEi"
WEIGHT = 1000  # of a sample, by the manual


def stacks_of(branches):
    """What a processor would hold at every seventh branch: the last 32, newest first."""
    return [branches[max(end - 32, 0) : end][::-1] for end in range(2, len(branches), 7)]


def record_branches(program, stacks, branch_type=BRANCH_USER | BRANCH_ANY):
    recording = Recording(Event("cycles", PLAIN | Field.BRANCH_STACK, branch_type=branch_type))
    recording.comm("guided", exec=True)
    recording.load(program)
    for stack in stacks:
        recording.sample(stack[0].target, branches=stack)
    return recording


def record_steps(program, steps, period=lambda address: 1000):
    recording = Recording(Event(fields=PLAIN))
    recording.comm("guided", exec=True)
    recording.load(program)
    for address in steps:
        recording.sample(address, period=period(address))
    return recording


def ours(recording, *flags, **options):
    return read_sample_profile(convert(recording, "--format=autofdo", *flags, **options).output)


def profgen(program, stacks):
    script, output = program.with_suffix(".script"), program.with_suffix(".profgen")
    lines = [
        f" {stack[0].target:x} "
        + " ".join(f"{each.source:#x}/{each.target:#x}/P/-/-/0" for each in stack)
        for stack in stacks
    ]
    script.write_text("\n".join(lines) + "\n")
    tool = need_tool(f"llvm-profgen-{NEWEST}")
    run_tool(tool, f"--binary={program}", f"--perfscript={script}", "--format=text", "-o", output)
    return read_sample_profile(output.read_text())


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    return build_guided(tmp_path_factory.mktemp("guided") / "guided", *FOR_PROFILING)


@pytest.fixture(scope="module")
def steps(guided):
    return single_step(guided)


@pytest.fixture(scope="module")
def branches(guided, steps):
    return taken_branches(guided, steps)


@pytest.mark.parametrize(
    ("llvm", "machine", "flags"),
    [
        (OLDEST, "x86_64", "-gdwarf-4"),
        (OLDEST, "x86_64", "-O0"),
        (OLDEST, "x86_64", "-funique-internal-linkage-names -g"),
        (NEWEST, "x86_64", "-O3"),
        (NEWEST, "x86_64", "-mllvm -enable-fs-discriminator"),
        (NEWEST, "aarch64", "-O2"),
    ],
)
def test_branch_records_count_as_in_llvm_profgen(tmp_path, llvm, machine, flags):
    flags = (*FOR_PROFILING, *flags.split())
    program = build_guided(tmp_path / "guided", *flags, llvm=llvm, machine=machine)
    stacks = stacks_of(taken_branches(program, single_step(program, machine)))
    expected = profgen(program, stacks)
    assert any("." in path[1] for path in expected), "no discriminator"
    assert expected[TRIANGLE, "entries"] and 0 in expected.values()
    assert ours(record_branches(program, stacks)) == expected


def test_a_whole_run_gives_the_counts_that_its_source_says(guided, branches):
    counts = ours(record_branches(guided, [branches[::-1]]))
    assert counts[SQUARE, line_of("return", "int square")] == 40
    assert counts[TRIANGLE, "entries"] == 20
    assert counts["work", line_of("never(i)", "int work")] == 0


def test_lost_and_foreign_branch_records_count_as_in_llvm_profgen(guided, branches):
    elsewhere = 0x7000_0000_0000
    damaged = [
        Branch(elsewhere, each.target) if number % 11 == 0 else each
        for number, each in enumerate(branches)
        if number % 5
    ]
    stacks = stacks_of(damaged)
    assert ours(record_branches(guided, stacks)) == profgen(guided, stacks)


@pytest.mark.parametrize("branch_type", [BRANCH_ANY_CALL, BRANCH_CALL_STACK])
def test_filtered_branch_records_are_not_taken_for_ranges(guided, branches, branch_type):
    stacks = stacks_of(branches)
    sampled = ours(record_steps(guided, [stack[0].target for stack in stacks]))
    assert ours(record_branches(guided, stacks, branch_type)) == sampled


def test_a_sample_at_every_step_estimates_the_true_counts(guided, steps, branches):
    true = profgen(guided, [branches[::-1]])
    estimate = ours(record_steps(guided, steps))
    # The run's first and last ranges are unknown, and plain samples show no call's target.
    paths = [path for path in true if path[0] != "alone" and not path[-1].startswith("_Z")]
    assert len(paths) > 30
    assert {path: estimate[path] / WEIGHT for path in paths} == {
        path: pytest.approx(true[path], rel=0.02, abs=0.5) for path in paths
    }


@pytest.mark.parametrize("machine", ["aarch64", "powerpc64le", "riscv64"])
def test_other_machines_get_the_same_estimates(tmp_path, machine):
    flags = ["-mno-relax"] if machine == "riscv64" else []
    program = build_guided(tmp_path / "guided", *FOR_PROFILING, *flags, machine=machine)
    counts = ours(record_steps(program, single_step(program, machine.replace("powerpc", "ppc"))))
    assert counts[SQUARE, "entries"] / WEIGHT == pytest.approx(40, rel=0.05)
    assert counts[TRIANGLE, "entries"] / WEIGHT == pytest.approx(20, rel=0.05)
    assert counts["work", line_of("if (sink)", "int work")] / WEIGHT == pytest.approx(60, rel=0.05)
    assert counts["work", line_of("never(i)", "int work")] < WEIGHT


@pytest.mark.parametrize("period", [1, 20000], ids=["hardly-sampled", "slow"])
def test_a_block_runs_as_often_as_what_surrounds_it_whatever_its_time(guided, steps, period):
    """In each round of the loop, the first line of `clamp` runs, and later the call."""
    places = source_lines(guided, set(steps))
    odd = {at for at, frames in places.items() if frames[0].function.startswith("work")}
    counts = ours(record_steps(guided, steps, lambda at: period if at in odd else 1000))
    clamp = ("work", line_of("weigh(i", "int work"), "_ZL5weighi", "2", "_ZL5clampi", "2")
    assert counts["work", line_of("if (sink)", "int work")] == pytest.approx(counts[clamp], rel=0.2)


def test_a_single_sample_is_not_rounded_away(guided):
    for name in ("work", SQUARE, TRIANGLE):
        assert ours(record_steps(guided, [Elf(guided).symbols[name].address]))[name, "entries"] > 0


def test_samples_weigh_as_their_periods_do(guided, steps):
    square = Elf(guided).symbols[SQUARE]
    counts = ours(
        record_steps(
            guided, steps, lambda at: 300 if 0 <= at - square.address < square.size else 100
        )
    )
    assert counts[SQUARE, "entries"] / counts[TRIANGLE, "entries"] == pytest.approx(6, rel=0.05)


def test_stack_dumps_give_the_targets_of_a_call_through_a_pointer(guided, branches):
    symbols = Elf(guided).symbols
    recording = Recording(Event.dwarf(stack_size=64))
    recording.comm("guided", exec=True)
    recording.load(guided)
    back = next(
        after.target
        for call, after in zip(branches, branches[1:])
        if call.target == symbols[SQUARE].address
    )
    for name in (SQUARE, TRIANGLE):
        at = symbols[name].address
        stack = back.to_bytes(8, "little").ljust(64, b"\0")
        recording.sample(at, registers={7: 0x7FFC_0000_0000, 8: at}, stack=stack)
    counts = ours(recording)
    targets = {path[2]: count for path, count in counts.items() if path[2:] and "Z" in path[-1]}
    assert targets == {name: counts[name, "entries"] for name in (SQUARE, TRIANGLE)}


@pytest.mark.parametrize("llvm", [OLDEST, NEWEST])
def test_llvm_reads_the_profile_and_clang_applies_it(tmp_path, llvm):
    program = build_guided(tmp_path / "guided", *FOR_PROFILING, llvm=llvm)
    written = convert(record_steps(program, single_step(program)), "--format=autofdo").output
    profile = tmp_path / "guided.prof"
    profile.write_bytes(written)
    again = run_tool(
        need_tool(f"llvm-profdata-{llvm}"), "merge", "--sample", "--text", profile, "-o", "-"
    )
    assert read_sample_profile(again) == read_sample_profile(written)

    use = (f"-fprofile-sample-use={profile}", "-Werror", "-S", "-emit-llvm", "-o", "-")
    code = run_tool(need_tool(f"clang-{llvm}"), "-O2", *FOR_PROFILING, *use, GUIDED)
    entries = entry_counts(code)
    assert entries[SQUARE] / WEIGHT == pytest.approx(40, rel=0.05)
    assert 0 < entries["work"] < entries[TRIANGLE] < entries[SQUARE]
    assert '!"branch_weights"' in code
