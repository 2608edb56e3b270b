"""From real `perf record` to the real pprof."""

import re

import pytest
from support import (
    compile_source,
    convert,
    perf,
    read_profile,
    record,
    run_converter,
    standalone_pprof,
)
from support.live import need_perf, perf_script_totals

LIBRARY = """
static inline unsigned mix(unsigned x)
{
    return x * 2654435761u + 1; // hot in the library
}

unsigned library_work(unsigned count)
{
    volatile unsigned x = 0;
    while (count--)
        x = mix(x);
    return x;
}
"""

PROGRAM = """
unsigned library_work(unsigned count);

__attribute__((noipa)) unsigned program_work(unsigned count)
{
    volatile unsigned x = 0;
    while (count--)
        x = x * 31 + 7; // hot in the program
    return x;
}

int main(void)
{
    volatile unsigned result = program_work(40000000);
    result = library_work(40000000);
    return 0;
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    library = compile_source(folder / "libwork.so", LIBRARY, "-shared", "-fPIC")
    return compile_source(folder / "app", PROGRAM, "-pie", "-fPIE", library)


@pytest.fixture(scope="module")
def output(program):
    record(program.parent / "perf.data", [program], "-F", 999, "--call-graph", "dwarf")
    run_converter(cwd=program.parent)
    return program.parent / "perf.pb.gz"


def test_pprof_top_shows_both_binaries_under_main(output):
    rows = [line.split() for line in standalone_pprof("-top", output).splitlines()]
    shares = {row[5]: float(row[4][:-1]) for row in rows if len(row) > 5 and row[4].endswith("%")}
    assert shares["main"] > 90 and shares["_start"] > 90
    assert min(shares["program_work"], shares["library_work"]) > 10
    assert ["mix", "(inline)"] in [row[5:] for row in rows]


@pytest.mark.parametrize("function, place", [("program_work", "program"), ("mix", "library")])
def test_pprof_list_shows_time_on_the_hot_line(output, function, place):
    listing = standalone_pprof(f"-list=^{function}$", output)
    assert re.search(rf"^ +[\d.]+m?s +[\d.]+m?s +\d+:.*hot in the {place}", listing, re.MULTILINE)


@pytest.mark.parametrize("function", ["program_work", "library_work"])
def test_pprof_disasm_puts_every_sample_on_an_instruction(output, function):
    # Without -show, pprof may take the load base from an address in another mapping.
    flags = "-sample_index=samples", f"-show={function}", f"-disasm={function}"
    flat = re.findall(r"^ +(\d+) +\d+ +[0-9a-f]+: \w", standalone_pprof(*flags, output), re.M)
    assert sum(map(int, flat)) == read_profile(output).total(under=function) > 0


@pytest.mark.parametrize(
    "flags",
    [["-z"], ["--threads"], ["--threads", "-z"], ["--buildid-mmap"], ["-e", "page-faults:u"]],
    ids=" ".join,
)
def test_what_perf_writes_here_converts_with_perfs_totals(tmp_path, program, flags):
    path = record(
        tmp_path / "perf.data", [program], "-F", 499, "--call-graph", "dwarf,2048", *flags
    )
    profile = convert(path).profile
    assert profile.pair() == perf_script_totals(path)["cpu-clock:u"]
    assert profile.total(under="main") > 0.8 * profile.total()


def test_a_leader_sampled_group_has_perfs_totals(tmp_path, program):
    path = record(tmp_path / "perf.data", [program], "-F", 499, event="{cpu-clock,task-clock}:Su")
    profile = convert(path).profile
    assert [profile.pair(0), profile.pair(1)] == list(perf_script_totals(path).values())


def test_real_perf_stat_data_is_refused(tmp_path):
    need_perf()
    perf("stat", "record", "-o", "stat.data", "-e", "task-clock:u", "true", home=tmp_path)
    assert "perf stat" in convert(tmp_path / "stat.data", status=1).stderr
