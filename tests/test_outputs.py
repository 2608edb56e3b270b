"""An output is whole or absent, and what was there before survives every fault."""

import ctypes
import gzip
import json
import os
import resource
import signal
import stat
import subprocess

import pytest
from support import read_profile, run_converter, skip
from support.batches import counted, names_in, write_counted
from support.faults import limit, signal_and_wait, stopped


@pytest.fixture
def folder(tmp_path):
    """Holds perf.data with 5 samples, and an earlier perf.pb.gz with 2."""
    write_counted(tmp_path / "perf.data", 2)
    run_converter(cwd=tmp_path)
    write_counted(tmp_path / "perf.data", 5)
    return tmp_path


def assert_only_profile_has(folder, samples):
    assert names_in(folder) == ["perf.data", "perf.pb.gz"]
    assert read_profile(folder / "perf.pb.gz").total() == samples


def test_an_earlier_output_is_replaced_and_keeps_its_permissions(folder):
    (folder / "perf.pb.gz").chmod(0o600)
    run_converter(cwd=folder)
    assert_only_profile_has(folder, 5)
    assert stat.S_IMODE((folder / "perf.pb.gz").stat().st_mode) == 0o600


def test_a_new_output_follows_the_umask(folder):
    run_converter("-o", "new", cwd=folder, umask=0o027)
    assert stat.S_IMODE((folder / "new").stat().st_mode) == 0o640


def test_each_kind_of_output_replaces_its_own_kind_and_an_empty_file(folder):
    for name in ("a.folded", "a.json"):
        (folder / name).touch()
    for _ in range(2):
        run_converter("--format", "folded", "-o", "a.folded", "--report", "a.json", cwd=folder)
    assert (folder / "a.folded").read_text() == "[unknown] 5000\n"
    run_converter("-o", "b", "--report", "perf.pb.gz", cwd=folder, status=1)


def test_a_profile_replaces_one_in_another_format_even_when_skipping(folder):
    run_converter("--skip-existing", "--format", "folded", "-o", "perf.pb.gz", cwd=folder)
    assert (folder / "perf.pb.gz").read_text() == "[unknown] 5000\n"
    (folder / "perf.pb.gz").write_text("main;leaf 1\n")
    run_converter("--skip-existing", cwd=folder)
    assert_only_profile_has(folder, 5)


def test_a_profile_does_not_replace_a_report(folder):
    run_converter("--report", "a.json", cwd=folder)
    assert "give -f" in run_converter("-o", "a.json", cwd=folder, status=1).stderr


def test_help_and_a_wrong_format_list_the_formats():
    assert b"pprof (the default), folded or autofdo\n" in run_converter("--help").stdout
    refusal = run_converter("--format", "x", status=2).stderr
    assert "--format takes pprof, folded or autofdo, not 'x'" in refusal


@pytest.mark.parametrize(
    "content",
    [b"notes\n", b"apples 3\n", b"{}", gzip.compress(b"\n\nnotes" * 9), gzip.compress(b"PERFILE2")],
)
def test_another_kind_of_file_is_replaced_only_with_force(folder, content):
    (folder / "perf.pb.gz").write_bytes(content)
    assert "give -f" in run_converter(cwd=folder, status=1).stderr
    assert (folder / "perf.pb.gz").read_bytes() == content
    run_converter("-f", cwd=folder)
    assert_only_profile_has(folder, 5)


@pytest.mark.parametrize("flag", ["-o", "--report"])
@pytest.mark.parametrize("name", ["perf.data", "hard", "soft", "threads/data"])
def test_an_input_is_never_overwritten(folder, flag, name):
    os.link(folder / "perf.data", folder / "hard")
    (folder / "soft").symlink_to("perf.data")
    counted(1).write(folder / "threads", "directory")
    before = (folder / name).read_bytes()
    run = run_converter("--merge", "perf.data", "threads", "-f", flag, name, cwd=folder, status=1)
    assert "never overwritten" in run.stderr
    assert (folder / name).read_bytes() == before


def test_a_redirected_input_is_never_overwritten(folder):
    with open(folder / "perf.data", "r+b") as file:
        run_converter("-", "-f", "-o", "perf.data", stdin=file, cwd=folder, status=1)
        run_converter("-o", "-", stdout=file, cwd=folder, status=1)
    assert (folder / "perf.data").read_bytes() == counted(5).encode()


def test_the_report_does_not_replace_a_profile_of_its_own_run(folder):
    (folder / "perf.pb.gz").unlink()
    run_converter("--report", "perf.pb.gz", cwd=folder, status=1)
    assert_only_profile_has(folder, 5)


def test_a_link_is_followed_and_kept(folder):
    (folder / "links").mkdir()
    for target in ("perf.pb.gz", "new.pb.gz"):
        link = folder / "links" / target
        link.symlink_to(f"../{target}")
        run_converter("-o", link, cwd=folder)
        assert link.is_symlink() and read_profile(folder / target).total() == 5


def test_fifos_devices_and_open_files_are_written_in_place(folder):
    os.mkfifo(folder / "fifo")
    with open(os.open(folder / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
        run_converter("-o", "fifo", cwd=folder)
        assert read_profile(fifo.read()).total() == 5
    with open(folder / "opened", "w+b") as file:
        run_converter("-o", "/dev/stdout", stdout=file, cwd=folder)
        file.seek(0)
        assert read_profile(file.read()).total() == 5


def test_a_failed_input_leaves_the_earlier_output(folder):
    (folder / "perf.data").write_text("not a recording")
    run_converter(cwd=folder, status=1)
    assert_only_profile_has(folder, 2)


@pytest.mark.parametrize("faults", [(), ("no-nameless-files",)])
@pytest.mark.parametrize("words", [(), ("--format", "folded", "-o", "perf.pb.gz")])
def test_a_write_that_fails_halfway_leaves_the_earlier_output(folder, faulty, faults, words):
    options = {"env": faulty(*faults), "preexec_fn": limit(resource.RLIMIT_FSIZE, 10)}
    run = run_converter(*words, cwd=folder, status=1, **options)
    assert "perf.pb.gz: cannot write: File too large" in run.stderr
    assert_only_profile_has(folder, 2)


@pytest.mark.parametrize("flag", ["-o", "--report"])
def test_a_full_disk_is_an_error(folder, flag):
    with open("/dev/full", "wb") as full:
        run = run_converter(flag, "-", stdout=full, cwd=folder, status=1)
    assert "No space left on device" in run.stderr


def test_a_closed_pipe_is_an_error(folder):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert "Broken pipe" in run_converter("-o", "-", stdout=pipe, cwd=folder, status=1).stderr


def test_closed_standard_streams_do_not_end_up_in_an_output(folder):
    run_converter("--report", "report", cwd=folder, preexec_fn=lambda: os.closerange(0, 3))
    assert json.loads((folder / "report").read_text())["exit_status"] == 0
    run_converter("-o", "-", cwd=folder, preexec_fn=lambda: os.close(1), status=1)


@pytest.mark.parametrize(
    "words, message",
    [
        (["-o", "gone/out"], "cannot write gone/out: No such file"),
        (["-o", "perf.data/out"], "cannot write perf.data/out: Not a directory"),
        (["-o", "."], "is a folder"),
        (["--out-dir", "perf.data/out"], "cannot create the folder perf.data: Not a directory"),
        (["--report", "gone/report"], "cannot write gone/report"),
    ],
)
def test_an_impossible_path_is_an_error(folder, words, message):
    assert message in run_converter(*words, cwd=folder, status=1).stderr
    assert_only_profile_has(folder, 2)


def drop_root_privileges():
    """A program that root starts gets no capabilities once SECBIT_NOROOT is set."""
    set_securebits, no_root = 28, 1
    ctypes.CDLL(None).prctl(set_securebits, no_root, 0, 0, 0)


def test_an_unwritable_folder_is_an_error(folder):
    folder.chmod(0o555)
    if not subprocess.run(["test", "-w", folder], preexec_fn=drop_root_privileges).returncode:
        skip("root cannot give up the right to write anywhere here")
    run = run_converter(cwd=folder, status=1, preexec_fn=drop_root_privileges)
    folder.chmod(0o755)
    assert "cannot write perf.pb.gz: Permission denied" in run.stderr
    assert_only_profile_has(folder, 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("faults", [(), ("no-nameless-files",)])
def test_a_signal_amid_writing_leaves_only_the_earlier_output(folder, faulty, faults, number):
    options = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with stopped(folder, "-q", env=faulty("stop-amid-write", *faults), **options) as process:
        assert not faults or len(names_in(folder)) == 3
        assert signal_and_wait(process, number) == (-number, "perf2pprof: interrupted\n")
    assert_only_profile_has(folder, 2)


def test_sigkill_amid_writing_leaves_only_the_earlier_output(folder, faulty):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        skip("the file system of temporary files lacks O_TMPFILE")
    with stopped(folder, "-q", env=faulty("stop-amid-write")) as process:
        assert signal_and_wait(process, signal.SIGKILL)[0] == -signal.SIGKILL
    assert_only_profile_has(folder, 2)


def test_a_signal_that_was_ignored_stays_ignored(folder, faulty):
    environment = faulty("stop-amid-write", "no-nameless-files")
    options = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    with stopped(folder, "-q", env=environment, **options) as process:
        assert signal_and_wait(process, signal.SIGHUP) == (0, "")
    assert_only_profile_has(folder, 5)


def test_without_threads_a_batch_still_converts(folder, faulty):
    write_counted(folder / "other.data", 3)
    run_converter("-j", 8, "perf.data", "other.data", cwd=folder, env=faulty("no-threads"))
    assert [read_profile(folder / name).total() for name in ("perf.pb.gz", "other.pb.gz")] == [5, 3]
