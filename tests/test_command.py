"""The command line and its messages."""

import os
import pty
import re
import select
import subprocess

import pytest
from support import PROGRAM, ROOT, convert, need_tool, read_profile, run_converter, run_tool
from support.batches import DEMO, DEMO_SYMFS, counted, names_in, write_counted
from support.converter import TIMEOUT, check_no_crash, clean_environment
from support.perfdata import Event, Recording


def test_without_arguments_perf_data_becomes_perf_pb_gz(tmp_path):
    write_counted(tmp_path / "perf.data", 3)
    run = run_converter(cwd=tmp_path)
    assert read_profile(tmp_path / "perf.pb.gz").total() == 3
    assert run.stderr.startswith("perf2pprof: perf.data: 3 samples of cpu-clock -> perf.pb.gz\n")
    assert run.stdout == b""


@pytest.mark.parametrize(
    "words",
    [
        ["in.data", "-o", "out"],
        ["-qfi", "in.data", "-oout", "-j2"],
        ["-i=in.data", "-o=out", "-j=2"],
        ["--input=in.data", "--output=out", "--jobs", "1"],
        ["-o", "other", "-o", "out", "--", "in.data"],
    ],
)
def test_flags_are_spelled_in_the_usual_ways(tmp_path, words):
    write_counted(tmp_path / "in.data", 2)
    run_converter(*words, cwd=tmp_path)
    assert names_in(tmp_path) == ["in.data", "out"]
    assert read_profile(tmp_path / "out").total() == 2


def test_a_dash_is_standard_input_and_output():
    assert run_converter("-", "-o", "-", input=counted(4).encode("pipe")).profile.total() == 4


def test_a_repeated_list_flag_extends_the_list():
    recording = counted(1, pid=1)
    for pid in (2, 2, 3):
        recording.sample(0x1000, pid=pid)
    assert convert(recording, "--pid", 1, "-p", 2).profile.by_label("pid") == {1: 1, 2: 2}


@pytest.mark.parametrize("tool, suffix", [("gzip", ".gz"), ("zstd", ".zst")])
def test_a_recording_compressed_whole_converts_under_its_plain_name(tmp_path, tool, suffix):
    run_tool(need_tool(tool), write_counted(tmp_path / "run.data", 5))
    run_converter(f"run.data{suffix}", cwd=tmp_path)
    assert read_profile(tmp_path / "run.pb.gz").total() == 5
    assert convert(tmp_path / f"run.data{suffix}", piped=True).profile.total() == 5


@pytest.mark.parametrize(
    "words, message",
    [
        ("--symsf x", "unknown option --symsf: did you mean --symfs?"),
        ("--outdir=x", "unknown option --outdir: did you mean --out-dir?"),
        ("--skip", "did you mean --skip-existing?"),
        ("-output x", "unknown option -output: did you mean --output?"),
        ("--zzzzzz", "unknown option --zzzzzz: see perf2pprof --help"),
        ("--" + "x" * 5000, "see perf2pprof --help"),
        ("-Z", "unknown option -Z"),
        ("-o", "--output needs a value"),
        ("--output=", "--output needs a value"),
        ("--merge=yes", "--merge takes no value"),
        ("-j 0", "--jobs takes a number from 1 to 1024, not '0'"),
        ("-j 2x", "not '2x'"),
        ("--max-stack -1", "from 1 to 8192"),
        ("--format svg", "pprof, folded or autofdo"),
        ("--split-by colour", "--split-by takes process"),
        ("--source-map old", "OLD=NEW"),
        ("--pid x", "--pid"),
        ("--labels colour", "colour"),
        ("a b -o c", "add --merge, or use --out-dir"),
        ("-o a --out-dir b", "not both"),
        ("--split-by process -o -", "several files"),
        ("--merge --skip-existing", "leave out --skip-existing"),
        ("-o - --report -", "both name -"),
        ("- -", "only once"),
        ("--check-plugin a b c", "at most one binary"),
        ("--symfs gone", "--symfs gone: No such file"),
        ("--debug-dir . --debug-dir gone", "--debug-dir gone: No such file"),
        ("--buildid-dir gone", "--buildid-dir gone: No such file"),
        ("--plugin-dir /dev/null", "--plugin-dir /dev/null: Not a directory"),
        ("--kallsyms .", "--kallsyms .: Is a directory"),
        ("--vmlinux gone", "--vmlinux gone: No such file"),
    ],
    ids=lambda text: text[:24],
)
def test_a_wrong_command_line_gets_one_line_and_status_2(tmp_path, words, message):
    run = run_converter(*words.split(), status=2, cwd=tmp_path)
    (line,) = run.stderr.splitlines()
    assert message in line
    assert names_in(tmp_path) == []


def test_quiet_keeps_only_errors():
    recording = counted(1)
    recording.lost(7)
    assert convert(recording).warning("lost")
    assert convert(recording, "-q").stderr == ""
    assert "gone.data" in run_converter("-q", "gone.data", status=1).stderr


def test_verbose_lists_the_paths_tried(tmp_path):
    tried = f"{tmp_path}/opt/demo/demo: "
    assert tried in convert(DEMO / "dwarf.data", "-v", "--symfs", tmp_path).stderr


def test_strict_gives_status_3_and_keeps_the_profile(tmp_path):
    convert(DEMO / "dwarf.data", "--strict", *DEMO_SYMFS, status=0)
    assert convert(DEMO / "dwarf.data", "--strict", "--symfs", tmp_path, status=3).profile.samples


def test_a_refused_plugin_is_a_warning_that_strict_counts(tmp_path):
    (tmp_path / "broken.so").write_text("not a shared object")
    words = (DEMO / "dwarf.data", *DEMO_SYMFS, "--plugin-dir", tmp_path)
    assert re.search("warning: plugin refused: .*broken.so", convert(*words).stderr)
    convert(*words, "--strict", status=3)
    assert convert(*words, "-q").stderr == ""


def test_control_characters_never_reach_standard_error(tmp_path):
    recording = Recording(Event("cpu-clock\x1b[2J", type=1))
    recording.mmap(0x1000, 0x1000, b"/gone/\x1b]0;title\x07\xff\n")
    recording.sample(0x1000)
    path = recording.write(tmp_path / "a\x1b[31m\u202e.data")
    text = run_converter("-v", path).stderr
    assert text.replace("\n", "").isprintable()
    assert r"/gone/\x1b]0;title\x07\xff\x0a" in text


def test_version_is_the_project_version():
    version = re.search(r"perf2pprof VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert run_converter("--version").stdout.decode() == f"perf2pprof {version}\n"


def test_help_that_cannot_be_written_is_an_error():
    with open("/dev/full", "wb") as full:
        assert "No space left" in run_converter("--help", stdout=full, status=1).stderr


@pytest.fixture
def terminal():
    screen, line = pty.openpty()
    yield screen, line
    os.close(screen)
    os.close(line)


def read_screen(screen):
    assert select.select([screen], [], [], TIMEOUT)[0], "nothing more appeared"
    return os.read(screen, 4096)


def test_a_terminal_gets_text_but_never_a_binary_profile(tmp_path, terminal):
    screen, line = terminal
    path = write_counted(tmp_path / "a.data", 2)
    for output in ("-", "/dev/stdout", os.ttyname(line)):
        assert "terminal" in run_converter(path, "-o", output, stdout=line, status=2).stderr
    run_converter(path, "-o", "-", "--format", "folded", stdout=line)
    text = b""
    while b"\n" not in text:
        text += read_screen(screen)
    assert text == b"[unknown] 2000\r\n"
    assert "terminal" in run_converter("-", stdin=line, status=2).stderr


def test_a_long_run_shows_progress_at_a_terminal_and_never_in_a_pipe(tmp_path, terminal):
    screen, line = terminal
    first = write_counted(tmp_path / "first.data", 1)
    piped, shown = (
        subprocess.Popen(
            ["timeout", "--foreground", str(TIMEOUT), PROGRAM, first, "-", "--out-dir", folder],
            stdin=subprocess.PIPE,
            stderr=stderr,
            cwd=tmp_path,
            env=clean_environment(tmp_path),
        )
        for folder, stderr in (("piped", subprocess.PIPE), ("shown", line))
    )
    text = b""
    while text.count(b"1/2 inputs") < 2:  # both wait for their second input meanwhile
        text += read_screen(screen)
    assert re.search(rb"\[#+\] 100%  [\d.]+ MB/s  0:00 left", text)
    shown.communicate(counted(1).encode("pipe"))
    while b"2 converted" not in text:
        text += read_screen(screen)
    assert b"inputs\r\x1b[Kperf2pprof: " in text, "a message must replace the bar"

    messages = piped.communicate(counted(1).encode("pipe"))[1].decode()
    check_no_crash(piped.returncode, messages)
    assert (piped.returncode, shown.returncode) == (0, 0)
    assert "\r" not in messages and "MB/s" not in messages
