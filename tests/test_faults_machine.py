"""Files that change under the converter, tight limits, and signals while it reads."""

import json
import os
import resource
import shutil
import signal
import subprocess

import pytest
from support import PROGRAM, compile_source, convert, need_x86_64, read_profile, run_converter, skip
from support.batches import DEMO, DEMO_SYMFS, counted, names_in
from support.converter import TIMEOUT, clean_environment, is_sanitized
from support.faults import limit, signal_and_wait, started, stopped
from support.perfdata import KERNEL_START, PID, Recording, Type
from support.symbols import objcopy, placed
from support.jit import CODE, DUMP, jit_recording, reusing_dump, write_under

MAP = f"tmp/perf-{PID}.map"
SYMFS = "--symfs", "."
STACK = "work", "lasting", "listed"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A folder with one recording in three layouts, and each kind of file that gives it names."""
    need_x86_64()
    folder = tmp_path_factory.mktemp("original")
    source = "int work(int x) { return x * 7; }"
    flags = "-nostdlib", "-pie", "-Wl,-e,work", "-gsplit-dwarf", "-gdwarf-5"
    whole = compile_source(folder / "whole", source, *flags)
    objcopy("--only-keep-debug", whole, folder / "app.debug")
    objcopy("--strip-all", whole, folder / "app")
    write_under(folder, DUMP, reusing_dump().data)
    write_under(folder, MAP, f"{CODE + 0x800:x} 10 listed\n".encode())

    recording = jit_recording()
    recording.mmap(0x7F0000000000, 0x1000, DUMP)
    app = recording.load(whole, path="/app")
    for _ in range(200):
        recording.sample(app.address("work"), [CODE + 0x101, CODE + 0x801])
    recording.write(folder / "perf.data")
    recording.write(folder / "packed.data", zstd=Type.COMPRESSED)
    recording.write(folder / "threads", "directory")
    for path in folder.rglob("*"):
        os.utime(path, (1, 1))  # so that a write shows, however coarse the clock
    profile = convert(folder / "perf.data", *SYMFS, cwd=folder).profile
    assert profile.stacks() == {STACK: 200}
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def empty(path):
    os.truncate(path, 0)


def shorten(path):
    os.truncate(path, path.stat().st_size - 2)


def overwrite(path):
    path.write_bytes(path.read_bytes()[::-1])


def overwrite_with_more(path):
    path.write_bytes(path.read_bytes()[::-1] + bytes(5000))


def append(path):
    with path.open("ab") as file:
        file.write(b"more")


def replace(path):
    placed(path.with_name("new"), b"something else").rename(path)


# The input, and the file to change.
MAPPED = [
    ("perf.data", "perf.data"),
    ("packed.data", "packed.data"),
    ("-", "perf.data"),
    ("threads", "threads/data"),
    ("threads", "threads/data.0"),
    ("perf.data", "app"),
    ("perf.data", "app.debug"),
    ("perf.data", "whole.dwo"),
    ("perf.data", MAP),
    ("perf.data", DUMP[1:]),
]


def convert_while_changing(folder, faulty, source, name, change):
    environment = faulty("stop-after-mapping") | {"FAULTY_FILE": str(folder / name)}
    with (
        open(folder / "perf.data", "rb") as stdin,
        stopped(folder, source, "-o", "out", *SYMFS, env=environment, stdin=stdin) as process,
    ):
        change(folder / name)
        return signal_and_wait(process)


@pytest.mark.parametrize("change", [empty, shorten, overwrite, overwrite_with_more])
@pytest.mark.parametrize("source, name", MAPPED)
def test_a_file_that_is_spoiled_while_mapped_is_not_believed(folder, faulty, source, name, change):
    """That is an error, unless the file only supplies names: then they may go, with a warning."""
    status, messages = convert_while_changing(folder, faulty, source, name, change)
    assert {"-": "standard input", "threads": "threads"}.get(source, name) in messages
    if status or "data" in name:
        assert status == 1 and not (folder / "out").exists(), messages
        assert "while it was being read" in messages
        return
    [(stack, count)] = read_profile(folder / "out").stacks().items()
    assert count == 200 and "warning" in messages
    assert all(found in (true, "?") or "+0x" in found for found, true in zip(stack, STACK))


@pytest.mark.parametrize("change", [append, replace, os.unlink])
@pytest.mark.parametrize("source, name", MAPPED)
def test_a_file_may_grow_or_be_replaced_while_mapped(folder, faulty, source, name, change):
    with open(folder / "perf.data", "rb") as stdin:
        expected = run_converter(source, "-o", "-", *SYMFS, cwd=folder, stdin=stdin).stdout
    status, messages = convert_while_changing(folder, faulty, source, name, change)
    assert status == 0 and (folder / "out").read_bytes() == expected, messages


@pytest.mark.parametrize("kind", ["fifo", "endless device", "folder"])
@pytest.mark.parametrize("source, name", MAPPED[3:])
def test_a_special_file_is_never_read(folder, source, name, kind):
    makers = {
        "fifo": os.mkfifo,
        "endless device": lambda path: path.symlink_to("/dev/zero"),
        "folder": os.mkdir,
    }
    (folder / name).unlink()
    makers[kind](folder / name)
    run = convert(source, *SYMFS, "-v", cwd=folder, status=int(source == "threads"))
    assert run.status or run.profile.total() == 200
    assert "not a regular file" in run.stderr or name == "whole.dwo" and run.warning(name)


def test_a_kallsyms_that_looks_regular_but_is_never_ready_is_not_awaited(tmp_path, faulty):
    """As if it were a link to one of the kernel's streams of events."""
    recording = jit_recording()
    recording.map_kernel()
    recording.sample(kernel=[KERNEL_START])
    recording.write(tmp_path / "data")
    symbols = f"{KERNEL_START:x} T _text\n{KERNEL_START + 64:x} T _etext\n"
    path = placed(tmp_path / "kcore_dir" / "kallsyms", symbols.encode())
    assert convert(tmp_path).profile.leaves() == {"_text": 1}
    run = convert(tmp_path, env=faulty("never-ready") | {"FAULTY_FILE": path})
    assert run.profile.total() == 1 and "_text" not in run.profile.leaves()
    run.warning("kallsyms")


def test_a_recording_cannot_have_a_plugin_loaded(tmp_path):
    source = "#include <unistd.h>\n__attribute__((constructor)) void run(void) { _exit(42); }"
    library = compile_source(tmp_path / "lure.so", source, "-shared", "-fPIC")
    for machine in ("lure", "lure.so", "./lure", str(library), "../" * 9 + str(tmp_path / "lure")):
        recording = jit_recording(arch=machine)
        recording.sample(recording.load(library).address("run"))
        assert convert(recording, cwd=tmp_path).profile.leaves() == {"run": 1}
    with started(tmp_path, "--plugin-dir", ".", "--list-plugins") as process:
        assert process.wait() == 42  # as it would have ended above


def test_a_recording_cannot_have_a_socket_opened(folder, faulty):
    """The fault ends the program at its first call of socket, so nothing is ever contacted."""
    url = "http://127.0.0.1:1"
    environment = faulty("exit-at-socket") | {"DEBUGINFOD_URLS": url}
    recording = jit_recording()
    recording.map_kernel()
    for index, path in enumerate([f"{url}/app", "/missing"], 1):
        recording.mmap(index << 12, 0x1000, path, build_id=bytes([index] * 20))
        recording.sample(index << 12)
    assert convert(recording, env=environment).profile.total() == 2
    run_converter(recording.write(folder / "lure"), "--debuginfod", env=environment, status=42)


def sweep(tmp_path, kind, values, cause, *words):
    """Under each limit with which the program can start, it is right or it fails for `cause`."""
    if is_sanitized():
        skip("the sanitizers need memory and descriptors of their own")
    expected, statuses = convert(*words).output, set()
    for value in values:
        options = {"preexec_fn": limit(kind, value), "env": clean_environment(tmp_path)}
        if subprocess.run([PROGRAM, "--version"], capture_output=True, **options).returncode:
            continue
        run = convert(*words, status=None, **options)
        statuses.add(run.status)
        if run.status:
            assert run.status == 1 and any(each in run.stderr for each in cause), run.stderr
        else:
            assert run.output == expected, f"with a limit of {value}: {run.stderr}"
    assert statuses == {0, 1}


@pytest.mark.parametrize("jobs", [1, 4])
@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA], ids=["-v", "-d"])
def test_any_limit_on_memory_gives_the_right_profile_or_an_error(tmp_path, kind, jobs):
    values = [int(2**20 * 1.15**step) for step in range(42)]
    cause = "out of memory", "Cannot allocate memory"
    sweep(tmp_path, kind, values, cause, DEMO / "dwarf.data", *DEMO_SYMFS, "-j", jobs)


@pytest.mark.parametrize("jobs", [1, 4])
@pytest.mark.parametrize("source", ["perf.data", "threads"])
def test_any_limit_on_descriptors_gives_the_right_profile_or_an_error(folder, source, jobs):
    words = folder / source, "--symfs", folder, "-j", jobs, "--report", folder / "report"
    sweep(folder, resource.RLIMIT_NOFILE, range(3, 14), ["Too many open files"], *words)


def test_a_shortage_in_one_input_spares_another_that_is_being_converted(tmp_path, calls_program):
    if is_sanitized():
        skip("a sanitizer needs unlimited address space")
    huge = shutil.copy(calls_program, tmp_path / "huge")
    os.truncate(huge, 64 << 30)  # a hole, which cannot be mapped under the limit
    greedy = Recording()
    greedy.sample(greedy.load(calls_program, path=huge).address("leaf"))
    for name in ("greedy", "good"):
        os.mkfifo(tmp_path / name)

    words = "greedy", "good", "-j", "2", "--out-dir", "out", "--report", "report"
    with started(tmp_path, *words, preexec_fn=limit(resource.RLIMIT_AS, 8 << 30)) as process:
        with open(tmp_path / "good", "wb") as good:
            (tmp_path / "greedy").write_bytes(greedy.encode("pipe"))
            assert "greedy: out of memory" in process.stderr.readline()
            good.write(counted(3).encode("pipe"))
        assert process.wait(TIMEOUT) == 1
    os.unlink(huge)
    entries = json.loads((tmp_path / "report").read_text())["inputs"]
    assert [entry["error_code"] for entry in entries] == ["shortage", None]
    assert read_profile(tmp_path / "out" / "good.pb.gz").total() == 3


def test_without_threads_the_profile_is_the_same(faulty):
    words = DEMO / "dwarf.data", *DEMO_SYMFS, "-j", 8
    assert convert(*words, env=faulty("no-threads")).output == convert(*words).output


def test_a_full_disk_under_a_spooled_input_is_an_error(tmp_path):
    options = {"env": {"TMPDIR": tmp_path}, "preexec_fn": limit(resource.RLIMIT_FSIZE, 1000)}
    run = convert(counted(100), piped=True, status=1, **options)
    assert f"standard input: cannot use a temporary file in {tmp_path}" in run.stderr
    assert "File too large" in run.stderr and not names_in(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_amid_reading_leaves_only_the_earlier_output(tmp_path, number):
    earlier = placed(tmp_path / "out", convert(counted(1)).output).read_bytes()
    reader, writer = os.pipe()
    options = {
        "env": {"TMPDIR": str(tmp_path)},
        "stdin": reader,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with open(writer, "wb") as pipe, started(tmp_path, "-", "-o", "out", **options) as process:
        os.close(reader)
        pipe.write(counted(1).encode() + bytes(2 << 20))  # returns once it is being spooled
        pipe.flush()
        assert signal_and_wait(process, number)[0] == -number
    assert names_in(tmp_path) == ["out"] and (tmp_path / "out").read_bytes() == earlier
