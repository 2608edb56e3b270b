"""--format autofdo with the command's other flags, and what it says of poor input."""

import json

import pytest
from support import Elf, compile_source, convert, need_x86_64, run_converter
from support.perfdata import Event, Recording
from support.sample_profiles import FOR_PROFILING, GUIDED, build_guided, read_sample_profile
from support.symbols import objcopy

AUTOFDO = "--format=autofdo"
SQUARE = "_ZN6shapes6squareEi"
SECOND = 1_000_000_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("autofdo")


@pytest.fixture(scope="module")
def app(folder):
    return build_guided(folder / "app", *FOR_PROFILING)


@pytest.fixture(scope="module")
def library(folder):
    need_x86_64()
    source = "int add(int n) { int sum = 0; for (int i = 0; i < n; i++) sum ^= i; return sum; }"
    flags = ("-shared", "-fPIC", "-O1", *FOR_PROFILING)
    return compile_source(folder / "libadd.so.1", source, *flags, compiler="clang")


def run_of(program, *functions, recording=None, **context):
    """A sample at the start of each function."""
    recording = recording or Recording()
    recording.comm(program.name, exec=True, **context)
    loaded = recording.load(program, **context)
    for name in functions:
        recording.sample(loaded.address(name), **context)
    return recording


def totals(text):
    counts = read_sample_profile(text)
    return {path[0]: count for path, count in counts.items() if path[1:] == ("total",)}


def kinds_of_warning(tmp_path, recording, *flags):
    convert(recording, AUTOFDO, "--report", tmp_path / "report.json", *flags)
    (only,) = json.loads((tmp_path / "report.json").read_text())["inputs"]
    return {each["kind"] for each in only["warnings"]}


def test_it_is_of_the_main_program_unless_another_binary_is_named(app, library):
    recording = run_of(app, "work")
    add = recording.load(library).address("add")
    for _ in range(5):
        recording.sample(add)
    assert set(totals(convert(recording, AUTOFDO).output)) == {"work"}
    for name in ("libadd", library, Elf(library).build_id.hex()):
        assert set(totals(convert(recording, AUTOFDO, "--binary", name).output)) == {"add"}


def test_a_library_adds_up_wherever_it_was_loaded(library):
    def profile_of(pids):
        recording = Recording()
        for pid in pids:
            recording.sample(recording.load(library, pid=pid).address("add"), pid=pid)
        return convert(recording, AUTOFDO, "--binary=libadd").output

    assert profile_of([1, 2, 3]) == profile_of([1, 1, 1]) != profile_of([1])


def test_filters_choose_the_samples(app):
    recording = run_of(app, SQUARE, recording=run_of(app, "work"), pid=77)
    assert set(totals(convert(recording, AUTOFDO, "--pid=77").output)) == {SQUARE}


@pytest.mark.parametrize("flags", [(), ("--no-kernel",), ("--max-stack=1",)])
def test_time_in_the_kernel_is_not_its_callers(app, flags):
    recording = run_of(app, "work")
    recording.map_kernel()
    recording.sample(Elf(app).symbols[SQUARE].address, kernel=[0xFFFF_FFFF_8100_0100])
    assert set(totals(convert(recording, AUTOFDO, *flags).output)) == {"work"}


def test_a_batch_writes_a_file_for_each_and_a_merge_their_sum(tmp_path, app):
    run_of(app, "work", SQUARE).write(tmp_path / "a.data")
    run_of(app, "work").write(tmp_path / "b.data")
    for _ in range(2):  # an earlier output is replaced without -f
        run_converter(AUTOFDO, "a.data", "b.data", cwd=tmp_path)
    run = run_converter(AUTOFDO, "a.data", "b.data", "--merge", cwd=tmp_path)
    a, b, merged = (
        read_sample_profile((tmp_path / f"{name}.prof").read_text())
        for name in ("a", "b", "merged")
    )
    assert merged == {path: count + b.get(path, 0) for path, count in a.items()} != a
    assert "rests on 3 samples" in run.warning("rests on")


def test_another_kind_of_file_is_not_replaced(tmp_path, app):
    run_of(app, "work").write(tmp_path / "perf.data")
    (tmp_path / "perf.prof").write_text("lunch:12:30\nand then\n")
    assert "give -f" in run_converter(AUTOFDO, cwd=tmp_path, status=1).stderr


def test_several_builds_are_summed_with_a_warning(tmp_path, app):
    other = build_guided(tmp_path / "app", *FOR_PROFILING, "-O1")
    run_of(app, SQUARE).write(tmp_path / "a.data")
    run_of(other, SQUARE).write(tmp_path / "b.data")
    run = run_converter(AUTOFDO, "a.data", "b.data", "--merge", "-o", "-", cwd=tmp_path)
    assert Elf(other).build_id.hex() in run.warning("several builds")
    alone = read_sample_profile(convert(tmp_path / "a.data", AUTOFDO).output)
    assert read_sample_profile(run.stdout) == {path: 2 * count for path, count in alone.items()}


def test_each_process_that_ran_the_binary_gets_a_file(tmp_path, app, library):
    recording = run_of(app, SQUARE, recording=run_of(app, "work"), pid=77)
    run_of(library, "add", recording=recording, pid=78).write(tmp_path / "perf.data")
    run_converter(AUTOFDO, "--split-by=process", cwd=tmp_path)
    found = {path.name: set(totals(path.read_text())) for path in tmp_path.glob("*.prof")}
    assert sorted(found.values(), key=str) == [{SQUARE}, {"work"}]
    assert all(("77" in name) == (SQUARE in names) for name, names in found.items())


def test_a_window_without_the_binary_gets_no_file(tmp_path, app, library):
    recording = run_of(app, "work")
    recording.sample(recording.load(library).address("add"), time=recording.time + SECOND)
    recording.sample(Elf(app).symbols[SQUARE].address, time=recording.time + SECOND)
    recording.write(tmp_path / "perf.data")
    run = run_converter(AUTOFDO, "--every=1s", "--report=report.json", cwd=tmp_path)
    found = [set(totals(path.read_text())) for path in sorted(tmp_path.glob("*.prof"))]
    assert found == [{"work"}, {SQUARE}]
    assert "no sample was taken in the code of" in run.warning("get no file")
    refusal = run_converter(AUTOFDO, "--every=1s", "--binary=absent", cwd=tmp_path, status=1)
    assert "--binary absent: no stack has" in refusal.stderr


@pytest.mark.threads
def test_enough_samples_give_no_warning_and_the_same_bytes_on_any_threads(app):
    recording = run_of(app, *["work", SQUARE] * 5000).encode()
    one, four = (convert(recording, AUTOFDO, "--strict", "-j", count) for count in (1, 4))
    assert one.output == four.output and not one.warnings


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_a_build_without_llvms_discriminators_is_warned_of(tmp_path, compiler):
    need_x86_64()
    program = compile_source(tmp_path / "app", GUIDED, compiler=compiler)
    kinds = kinds_of_warning(tmp_path, run_of(program, "work"))
    assert kinds == {"no_discriminators", "few_samples_for_compiler"}


def test_code_without_lines_is_left_out_and_measured(tmp_path):
    (tmp_path / "bare.s").write_text(".globl bare\n.type bare,@function\nbare: ret\n.size bare,1\n")
    program = build_guided(tmp_path / "app", *FOR_PROFILING, tmp_path / "bare.s")
    run = convert(run_of(program, "work", "bare", "bare", "bare"), AUTOFDO)
    assert "75% of what ran" in run.warning("left out")
    assert set(totals(run.output)) == {"work"}


@pytest.mark.parametrize(("event", "is_unfit"), [("page-faults", True), ("instructions", False)])
def test_an_event_that_does_not_follow_execution_is_warned_of(tmp_path, app, event, is_unfit):
    kinds = kinds_of_warning(tmp_path, run_of(app, "work", recording=Recording(Event(event))))
    assert ("unfit_event_for_compiler" in kinds) == is_unfit


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-g0", "build it with -gline-tables-only -fdebug-info-for-profiling"),
        ("-g0 -gline-tables-only", "build it with -gline-tables-only -fdebug-info-for-profiling"),
        ("-fpseudo-probe-for-profiling", "without -fpseudo-probe-for-profiling"),
    ],
)
def test_a_build_that_gives_nothing_is_an_error(tmp_path, flags, message):
    program = build_guided(tmp_path / "app", *flags.split())
    assert message in convert(run_of(program, "work"), AUTOFDO, status=1).stderr


def test_a_stripped_binary_needs_its_debug_file(tmp_path, app):
    (tmp_path / "debug").mkdir()
    objcopy("--only-keep-debug", app, tmp_path / "debug" / "app.debug")
    objcopy("--strip-all", app, tmp_path / "app")
    recording = Recording()
    recording.comm("app", exec=True)
    recording.sample(recording.load(app, path=str(tmp_path / "app")).address("work"))
    assert "--debug-dir" in convert(recording, AUTOFDO, status=1).stderr
    found = convert(recording, AUTOFDO, "--debug-dir", tmp_path / "debug")
    assert found.output == convert(run_of(app, "work"), AUTOFDO).output


def test_another_build_at_the_path_is_an_error(tmp_path):
    recording = run_of(build_guided(tmp_path / "app", *FOR_PROFILING), "work").encode()
    build_guided(tmp_path / "app", *FOR_PROFILING, "-O1")
    assert "that ran was not found" in convert(recording, AUTOFDO, status=1).stderr


def test_a_binary_that_only_calls_is_an_error(app, library):
    recording = run_of(app)
    back = Elf(app).symbols["work"].address + 1
    recording.sample(recording.load(library).address("add"), callers=[back])
    assert (
        f"no sample was taken in the code of {app}" in convert(recording, AUTOFDO, status=1).stderr
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--binary=app"], "--binary needs --format autofdo"),
        ([AUTOFDO, "--no-inline"], "leave out --no-inline"),
        ([AUTOFDO, "--column=cpu"], "choose with --event"),
    ],
)
def test_flags_that_cannot_apply_are_refused(flags, message):
    assert message in run_converter(*flags, status=2).stderr
