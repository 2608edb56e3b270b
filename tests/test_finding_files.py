"""Where binaries and their debug files are found, and which are refused."""

import os
import socket
import subprocess
import threading
import time
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import ROOT, Elf, compile_source, convert, need_tool, perf, record, run_tool
from support import source_lines
from support.perfdata import Recording
from support.processes import contained, running
from support.symbols import Symbolized, by_build_id, code_addresses, objcopy, placed

PATH = "/opt/demo/calls"
SYSTEM = "usr/lib/debug"


class Shipped:
    """A program, split into what is installed and what goes into a debug package."""

    def __init__(self, whole):
        self.whole, self.build_id = whole, Elf(whole).build_id
        self.stripped, self.debug = whole.with_name("stripped"), whole.with_name("calls.dbg")
        objcopy("--only-keep-debug", "--compress-debug-sections", whole, self.debug)
        objcopy("--strip-all", f"--add-gnu-debuglink={self.debug}", whole, self.stripped)
        self.truth = source_lines(whole, code_addresses(whole))

    def look_up(self, *flags, recording=None, env=None, **load):
        load = {"path": PATH} | load
        return Symbolized(self.whole, self.truth, *flags, recording=recording, load=load, env=env)

    def assert_found(self, *flags, **options):
        result = self.look_up(*flags, **options)
        assert result.all_frames() == self.truth, result.run.stderr
        return result.run

    def assert_unnamed(self, *flags, **options):
        result = self.look_up(*flags, **options)
        assert all("+0x" in name for each in result.lines for name in result.names(each))
        return result.run


@pytest.fixture(scope="module")
def shipped(build_calls):
    return Shipped(build_calls("-pie"))


@pytest.fixture(scope="module")
def rebuilt(build_calls):
    return Shipped(build_calls("-pie", "-O1"))


@pytest.fixture
def root(tmp_path):
    return placed(tmp_path / "root" / "file").parent


@pytest.mark.parametrize(
    "place",
    [
        f"root/{SYSTEM}/.build-id/{{id}}.debug",
        "root/opt/demo/calls.dbg",
        "root/opt/demo/.debug/calls.dbg",
        "root/opt/demo/calls.debug",
        f"root/{SYSTEM}/opt/demo/calls.dbg",
        f"root/{SYSTEM}/opt/demo/calls.debug",
        f"root/{SYSTEM}/opt/demo/calls",
        "second/.build-id/{id}.debug",
        "second/calls.dbg",
        "second/calls.debug",
        "second/release/1.4/symbols.bin",
        "cache/.build-id/{id}/debug",
    ],
)
def test_debug_file_is_found(shipped, rebuilt, tmp_path, root, place):
    placed(f"{root}{PATH}", shipped.stripped)
    placed(by_build_id(tmp_path / "first", shipped.build_id, ".debug"), rebuilt.debug)
    digits = shipped.build_id.hex()
    placed(tmp_path / place.format(id=f"{digits[:2]}/{digits[2:]}"), shipped.debug)
    for name in ("second", "cache"):
        (tmp_path / name).mkdir(exist_ok=True)
    folders = ["--debug-dir", tmp_path / "first", "--debug-dir", tmp_path / "second"]
    run = shipped.assert_found("--symfs", root, *folders, "--buildid-dir", tmp_path / "cache")
    assert not run.warnings


def test_debug_file_of_another_build_is_refused(shipped, rebuilt, root):
    placed(f"{root}{PATH}", shipped.stripped)
    linked = placed(root / "opt/demo/calls.dbg", rebuilt.debug)
    said = shipped.assert_unnamed("--symfs", root, "-v").stderr
    assert f"{linked}: has another build ID, {rebuilt.build_id.hex()}" in said
    assert f"{by_build_id(root / SYSTEM, shipped.build_id, '.debug')}: not found" in said


def test_a_debug_dir_gives_a_binary_by_its_build_id_under_any_name(shipped, rebuilt, root):
    placed(root / "calls", rebuilt.whole)
    placed(root / "a/notes.txt", b"not ELF")
    (root / "a/loop").symlink_to(root)
    placed(root / "b/app-1.4", shipped.stripped)
    placed(root / "c/d/1234", shipped.debug)
    run = shipped.assert_found("--debug-dir", root, "-v", path="/memfd:payload (deleted)")
    assert f"{root}/b/app-1.4: build ID matches" in run.stderr


@pytest.mark.parametrize("place", ["calls", "calls.debug", "deep/down/calls"])
def test_without_a_build_id_a_debug_dir_gives_a_binary_by_name(shipped, root, place):
    placed(root / place, shipped.debug if "." in place else shipped.whole)
    assert PATH in shipped.assert_found("--debug-dir", root, identify=None).warning("unverified")


def test_of_two_builds_with_the_name_only_the_recorded_folders_decide(shipped, rebuilt, root):
    placed(root / "new/calls", rebuilt.whole)
    placed(root / "old/calls", shipped.whole)
    run = shipped.assert_unnamed("--debug-dir", root, "-v", identify=None)
    assert "is one of several builds with the name" in run.stderr
    placed(root / "old/demo/calls", shipped.whole)
    shipped.assert_found("--debug-dir", root, identify=None)


def test_a_namesake_of_another_size_is_refused(shipped, root):
    source = '__asm__(".text; .skip 50000"); int main(void) { return 0; }'
    compile_source(root / "calls", source)
    run = shipped.assert_unnamed("--debug-dir", root, "-v", identify=None)
    assert "has no segment of the size that was mapped" in run.stderr
    assert "--debug-dir" in run.warning("binaries not found")


def test_the_users_copy_beats_only_a_file_that_may_not_have_run(shipped, rebuilt, tmp_path, root):
    path = placed(tmp_path / "calls", rebuilt.whole)
    placed(root / "calls", shipped.whole)
    shipped.assert_found("--debug-dir", root, path=path, identify=None)  # from another machine

    placed(path, shipped.whole)
    placed(root / "calls", rebuilt.whole)
    here = Recording.on_this_machine()
    shipped.assert_found("--debug-dir", root, path=path, identify=None, recording=here)


def test_a_binary_without_a_build_id_does_not_give_way_to_its_debug_file(build_calls, root):
    shipped = Shipped(build_calls("-pie", "-Wl,--build-id=none"))
    path = placed(root / "bin/calls", shipped.stripped)
    placed(root / "debug/calls.debug", shipped.debug)
    placed(root / "debug/calls.dbg", shipped.debug)
    run = shipped.assert_found("--debug-dir", root / "debug", "-v", path=path, identify=None)
    assert "gives way" not in run.stderr and "without code" not in run.stderr


def test_debug_link_is_checked_by_its_checksum_without_a_build_id(build_calls, root):
    shipped = Shipped(build_calls("-pie", "-Wl,--build-id=none"))
    placed(f"{root}{PATH}", shipped.stripped)
    placed(root / "opt/demo/calls.dbg", shipped.debug.read_bytes() + b"\0")
    placed(root / "opt/demo/calls.debug", shipped.debug)  # nothing vouches for this one
    assert "another checksum" in shipped.assert_unnamed("--symfs", root, "-v").stderr
    placed(root / "opt/demo/.debug/calls.dbg", shipped.debug)
    shipped.assert_found("--symfs", root)


@pytest.mark.parametrize("entry", ["{}/elf", "{}"], ids=["folder", "old"])
def test_rebuilt_program_is_found_in_the_default_cache(shipped, rebuilt, tmp_path, entry):
    path = placed(tmp_path / "calls", rebuilt.whole)
    shipped.assert_unnamed(path=path).warning("build ID")
    placed(entry.format(by_build_id(tmp_path / ".debug", shipped.build_id)), shipped.whole)
    (advice,) = shipped.assert_found(path=path, env={"HOME": tmp_path}).warnings
    assert "--disasm-for" in advice


def test_symfs_hides_this_machines_files(shipped, tmp_path, root):
    placed(by_build_id(tmp_path / ".debug", shipped.build_id) / "elf", shipped.whole)
    shipped.assert_unnamed("--symfs", root, path=shipped.whole, env={"HOME": tmp_path})


def test_deleted_suffix_is_dropped(shipped):
    shipped.assert_found(path=f"{shipped.whole} (deleted)")


@pytest.mark.parametrize("kind", ["fifo", "folder", "device"])
def test_only_regular_files_are_opened(shipped, tmp_path, kind):
    os.mkfifo(tmp_path / "fifo")
    path = {"fifo": tmp_path / "fifo", "folder": tmp_path, "device": tmp_path / "link"}[kind]
    (tmp_path / "link").symlink_to(os.devnull)
    assert f"{path}: not a regular file" in shipped.assert_unnamed("-v", path=path).stderr


@pytest.mark.parametrize("size", [8, 16, 32])
def test_build_id_of_any_length_finds_its_files(build_calls, root, size):
    shipped = Shipped(build_calls("-pie", f"-Wl,--build-id=0x{bytes(range(1, size + 1)).hex()}"))
    placed(by_build_id(root / SYSTEM, shipped.build_id, ".debug"), shipped.debug)
    recording = Recording()
    recording.build_id(PATH, shipped.build_id[:20].ljust(20, b"\0"), has_size=False)
    shipped.assert_found("--symfs", root, recording=recording, identify=None)


@pytest.mark.parametrize(
    ("flags", "splitter"),
    [
        ("-pie", "objcopy"),
        ("-no-pie -Wl,-z,noseparate-code", "objcopy"),
        ("-pie -Wl,-z,max-page-size=0x200000", "objcopy"),
        ("-pie -fuse-ld=lld", "objcopy"),
        ("-pie -fuse-ld=lld", "llvm-objcopy"),
        ("-no-pie -fuse-ld=gold", "objcopy"),
        ("-pie", "eu-strip"),
    ],
)
def test_a_debug_file_stands_in_for_a_lost_binary(build_calls, root, flags, splitter):
    shipped = Shipped(build_calls(*flags.split()))
    debug = placed(by_build_id(root / SYSTEM, shipped.build_id, ".debug"))
    if splitter == "eu-strip":
        run_tool(need_tool(splitter), "-f", debug, "-o", root / "unused", shipped.whole)
    else:
        run_tool(need_tool(splitter), "--only-keep-debug", shipped.whole, debug)
    shipped.assert_found("--symfs", root)


def test_perf_archive_serves_once_the_program_is_gone(tmp_path):
    source = "int main(void) { for (volatile int i = 0; i < 30000000; i++); }"
    program = compile_source(tmp_path / "spin", source)
    recording = record(tmp_path / "perf.data", [program], cache=True)
    perf("archive", recording, home=tmp_path, env={"PERF_BUILDID_DIR": str(tmp_path / ".debug")})
    cache = placed(tmp_path / "unpacked" / "file").parent
    run_tool(need_tool("tar"), "xf", f"{recording}.tar.bz2", "-C", cache)
    program.unlink()
    assert convert(recording).profile.total(under="main") == 0
    profile = convert(recording, "--buildid-dir", cache).profile
    assert profile.total(under="main") > profile.total() / 2


@pytest.mark.parametrize("name", ["[vdso]", "/tmp/perf-vdso.so-RegW6u"], ids=["plain", "injected"])
def test_host_vdso_is_used_only_for_this_machine(name):
    def attempts(recording):
        recording.mmap(0x7FFF00000000, 0x2000, name)
        recording.sample(0x7FFF00000900)
        return convert(recording, "-v").stderr

    assert "[vdso]: no build ID was recorded" in attempts(Recording.on_this_machine())
    assert "[vdso]: no build ID was recorded" not in attempts(Recording())


@pytest.fixture
def waiter(tmp_path):
    """A program that says when it runs, and then waits."""
    source = '#include <unistd.h>\nint main(void) { return write(1, "!", 1) + pause(); }'
    return compile_source(tmp_path / "inside" / "waiter", source)


@pytest.mark.parametrize("identify", ["feature", None])
def test_a_live_containers_files_are_found_through_proc(waiter, shipped, tmp_path, identify):
    path = placed(tmp_path / "mounted" / "waiter", shipped.whole)  # the host has another file there
    with contained(waiter, path) as pid:
        load = {"path": path, "pid": pid, "identify": identify}
        here = Symbolized(waiter, ["main"], recording=Recording.on_this_machine(), load=load)
        elsewhere = Symbolized(waiter, ["main"], load=load)
    assert here.names("main") == ["main"]
    assert elsewhere.names("main") != ["main"]


def test_a_running_program_is_found_after_it_was_deleted(waiter):
    elf = Elf(waiter)
    with running(waiter, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"!"
        waiter.unlink()
        result = Symbolized(
            elf, ["main"], recording=Recording.on_this_machine(), load={"pid": process.pid}
        )
    assert result.names("main") == ["main"]


@contextmanager
def bound_socket():
    with socket.socket() as endpoint:
        endpoint.bind(("127.0.0.1", 0))
        yield endpoint, f"http://127.0.0.1:{endpoint.getsockname()[1]}"


def wait_until_served(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        try:
            return opener.open(url, timeout=10).close()
        except OSError:
            time.sleep(0.05)
    pytest.fail(f"debuginfod never served {url}")


@pytest.fixture(scope="module")
def server(shipped, tmp_path_factory):
    """The address of a debuginfod that has the stripped program and its debug file."""
    folder = tmp_path_factory.mktemp("served")
    for each in (shipped.stripped, shipped.debug):
        placed(folder / each.name, each)
    with bound_socket() as (endpoint, url):
        port = endpoint.getsockname()[1]
    command = [need_tool("debuginfod"), "-d", ":memory:", "-c1", "-p", port, "-F", folder]
    source = ROOT / "tests" / "programs" / "bind_loopback.c"
    shim = compile_source(tmp_path_factory.mktemp("shim") / "bind.so", source, "-shared", "-fPIC")
    with running(
        *command, env={"LD_PRELOAD": shim}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        for kind in ("debuginfo", "executable"):
            wait_until_served(f"{url}/buildid/{shipped.build_id.hex()}/{kind}")
        yield url


def test_debuginfod_supplies_the_binary_and_its_debug_file(shipped, server):
    run = shipped.assert_found("--debuginfod", "-v", env={"DEBUGINFOD_URLS": server})
    assert "/executable: build ID matches" in run.stderr
    assert "/debuginfo: has debug information" in run.stderr


def test_a_server_that_lacks_the_file_costs_one_warning(rebuilt, server):
    run = rebuilt.assert_unnamed("--debuginfod", env={"DEBUGINFOD_URLS": server})
    assert "calls (no server has it)" in run.warning("debuginfod did not")


def test_a_server_that_is_down_costs_one_warning(shipped):
    with bound_socket() as (_, url):
        run = shipped.assert_unnamed("--debuginfod", env={"DEBUGINFOD_URLS": url})
    assert "refused" in run.warning("debuginfod did not")


@contextmanager
def stalling_server(files):
    """Serves {build ID: file}, and never answers for other IDs. Yields its URL and those asked."""
    asked, done = set(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            build_id = bytes.fromhex(self.path.split("/")[2])
            asked.add(build_id)
            if build_id not in files:
                return done.wait()
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(files[build_id].read_bytes())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{served.server_port}", asked
        finally:
            done.set()
            served.shutdown()


def after_slow_libraries(count):
    recording = Recording()
    for i in range(1, count + 1):
        recording.mmap(i << 20, 0x1000, f"/opt/demo/lib{i}.so", build_id=bytes([i] * 20))
        recording.sample(i << 20, chain=[])
    return recording


@pytest.mark.slow
def test_one_slow_download_does_not_stop_the_next_but_an_outage_does(shipped):
    with stalling_server({shipped.build_id: shipped.whole}) as (url, asked):
        env = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_TIMEOUT": 1, "DEBUGINFOD_RETRY_LIMIT": 0}
        shipped.assert_found("--debuginfod", "-j1", recording=after_slow_libraries(1), env=env)
        asked.clear()
        run = convert(after_slow_libraries(5), "--debuginfod", "-j1", env=env)
    assert len(asked) == 3
    assert "keep timing out" in run.warning("debuginfod did not")


def test_debuginfod_without_a_server_says_so(shipped):
    shipped.assert_unnamed("--debuginfod").warning("DEBUGINFOD_URLS is not set")


def test_no_server_is_asked_without_the_flag(shipped):
    with bound_socket() as (endpoint, url):
        endpoint.listen()
        endpoint.setblocking(False)
        shipped.assert_unnamed(env={"DEBUGINFOD_URLS": url})
        with pytest.raises(BlockingIOError):
            endpoint.accept()
