"""Plain -disasm and -weblist show the code that ran, with exact counts, in every kind of pprof."""

import html
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import GO_CACHE, Elf, compile_source, convert, need_tool, need_x86_64
from support import read_profile, recent_go, run_converter, run_tool, skip
from support.converter import is_sanitized
from support.oracles import pprof_program
from support.perfdata import KERNEL_START, PID, Mode, Recording
from support.symbols import by_build_id, objcopy, placed
from support.windows import SECOND, live_pipe

SOURCE = """
volatile int sink;
static inline __attribute__((always_inline)) void step(int i) { sink += i * FACTOR; }
__attribute__((noipa)) void NAME(int count)
{
    for (int i = 0; i < count; i++)
        step(i);
}
int main(void) { NAME(3); return 0; }
"""
LIBC = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")
LIBC_FUNCTION = "getenv"
# The standalone pprof takes its nodes in a random order, which decides whether others work.
TIMES = 1 if is_sanitized() else 10


def build(path, function, *flags, factor=7):
    need_x86_64()
    return compile_source(path, SOURCE, f"-DNAME={function}", f"-DFACTOR={factor}", *flags)


@pytest.fixture(scope="module", params=["standalone", "go-debian", "go-recent"])
def pprof(request, tmp_path_factory):
    """Runs that pprof, and returns all that it prints."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("home"))}
    if request.param == "standalone":
        program = pprof_program()
    else:
        go = recent_go() if request.param == "go-recent" else need_tool("/usr/bin/go")
        settings = environment | {"GOCACHE": GO_CACHE, "CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}
        program = run_tool(go, "tool", "-n", "pprof", env=settings).strip()

    def run(*words):
        command = '"$0" -sample_index=samples "$@" 2>&1; true'
        return run_tool("sh", "-c", command, program, *words, env=environment, cwd="/")

    run.kind = request.param
    return run


def sample_function(recording, loaded, function, pid):
    """Gives the nth of its first instructions n samples. Returns {ELF address: samples}."""
    symbol = loaded.elf.symbols[function]
    text = run_tool(
        need_tool("objdump"),
        *("-d", "--no-show-raw-insn", f"--start-address={symbol.address}"),
        *(f"--stop-address={symbol.address + symbol.size}", loaded.elf.path),
    )
    starts = [int(each, 16) for each in re.findall(r"^ *([0-9a-f]+):\t", text, re.MULTILINE)]
    counts = {address: n for n, address in enumerate(starts[:8], 1)}
    for address, count in counts.items():
        for _ in range(count):
            recording.sample(loaded.address(address), chain=[], pid=pid)
    return counts


class Scene:
    """Two processes run a PIE, a library and libc, and others two fixed-address programs. All
    but libc have their function at one link-time address. One program is then rebuilt."""

    def __init__(self, folder):
        self.folder = folder
        if not by_build_id("/usr/lib/debug", Elf(LIBC).build_id, ".debug").exists():
            skip("libc6-dbg is not installed")
        self.binaries = {
            "in_pie": build(folder / "pie", "in_pie", "-pie"),
            "in_library": build(folder / "libwork.so.1.2", "in_library", "-shared", "-fPIC"),
            LIBC_FUNCTION: LIBC,
            "in_rebuilt": build(folder / "rebuilt", "in_rebuilt", "-no-pie"),
            "in_fixed": build(folder / "fixed", "in_fixed", "-no-pie"),
        }
        self.counts = {function: Counter() for function in self.binaries}
        recording = Recording()
        for function, path in self.binaries.items():
            pids = {"in_rebuilt": [3], "in_fixed": [4]}.get(function, [1, 2])
            for pid in pids:
                loaded = recording.load(path, pid=pid, identify="mmap")
                self.counts[function] += sample_function(recording, loaded, function, pid)
        self.recording = recording.write(folder / "perf.data")

        ran = self.binaries["in_rebuilt"]
        self.cached = placed(by_build_id(folder / "cache", Elf(ran).build_id) / "elf", ran)
        build(ran, "in_rebuilt", "-no-pie", "-O0", factor=11)
        self.profiles = {}

    def convert(self, *flags, **options):
        words = (self.recording, "--buildid-dir", self.folder / "cache", *flags)
        return run_converter(*words, **options)

    def profile_for(self, function):
        if function not in self.profiles:
            self.profiles[function] = path = self.folder / f"{function}.pb.gz"
            run = self.convert("-o", path, "--disasm-for", self.binaries[function], "--strict")
            assert not run.warnings
        return self.profiles[function]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    need_x86_64()
    need_tool("eu-unstrip")
    return Scene(tmp_path_factory.mktemp("scene"))


def flat_counts(listing):
    """{address: samples} of the instructions that have any."""
    rows = re.findall(r" (\d+) +\d+ +([0-9a-f]+): ", listing)
    return {int(address, 16): int(count) for count, address in rows}


def web_counts(pprof, function, profile, page):
    said = pprof(f"-weblist=^{function}$", f"-output={page}", profile)
    assert page.exists(), said
    return flat_counts(html.unescape(re.sub(r"<[^>]*>", " ", page.read_text())))


CHOICES = ["in_pie", "in_library", LIBC_FUNCTION, "in_rebuilt"]


@pytest.mark.slow
@pytest.mark.parametrize("function", CHOICES)
def test_plain_disasm_gives_exact_counts_every_time(scene, pprof, function):
    profile = scene.profile_for(function)
    for _ in range(TIMES):
        listing = pprof(rf"-disasm=\b{function}\b", profile)
        assert flat_counts(listing) == scene.counts[function], listing


def test_plain_weblist_gives_exact_counts(scene, pprof, tmp_path):
    for function in CHOICES:
        # Go's pprof reads libc's DWARF again for each instruction, which takes ten seconds.
        if function != LIBC_FUNCTION or pprof.kind == "standalone":
            page = tmp_path / f"{function}.html"
            counts = web_counts(pprof, function, scene.profile_for(function), page)
            assert counts == scene.counts[function]


@pytest.mark.parametrize(
    ("chosen", "other"), [("in_pie", "in_library"), ("in_rebuilt", "in_fixed")]
)
def test_another_binary_gets_no_false_counts(scene, pprof, chosen, other):
    assert scene.counts[chosen].keys() & scene.counts[other].keys()
    listing = pprof(f"-disasm={chosen}|{other}", scene.profile_for(chosen))
    assert re.findall(r"ROUTINE =+ (.*)", listing) == [chosen]
    assert flat_counts(listing) == scene.counts[chosen]


def test_the_choice_changes_no_total(scene):
    profile = read_profile(scene.profile_for("in_rebuilt"))
    for function, counts in scene.counts.items():
        assert profile.total(under=function) == counts.total()


def test_the_mapping_names_the_file_that_was_verified(scene):
    assert read_profile(scene.profile_for("in_rebuilt")).mappings[0].filename == str(scene.cached)
    joined = Path(read_profile(scene.profile_for(LIBC_FUNCTION)).mappings[0].filename)
    assert joined.parent == scene.folder
    assert Elf(joined).build_id == Elf(LIBC).build_id


def test_the_default_profile_gets_advice_about_a_rebuilt_program(scene):
    advice = scene.convert("-o", "-", "--strict").warning("another build is now at the path")
    assert f"{scene.folder}/rebuilt: convert with --disasm-for" in advice
    assert not scene.convert("-o", "-", "--format", "folded").warnings


@pytest.mark.parametrize("name", ["libwork.so.1.2", "libwork.so.1", "libwork", "./link", "ID"])
def test_a_binary_is_chosen_as_people_name_it(scene, tmp_path, name):
    library = scene.binaries["in_library"]
    (tmp_path / "link").symlink_to(library)
    name = Elf(library).build_id.hex() if name == "ID" else name
    profile = scene.convert("-o", "-", "--disasm-for", name, cwd=tmp_path).profile
    assert profile.mappings[0].filename == str(library)


def one_sample_in(*programs, **load):
    recording = Recording()
    for pid, program in enumerate(programs, 1):
        loaded = recording.load(program, pid=pid, identify="mmap", **load)
        recording.sample(loaded.address("main"), chain=[], pid=pid)
    return recording


def test_a_choice_that_cannot_be_met_says_why(tmp_path):
    first, second = build(tmp_path / "a/app", "f"), build(tmp_path / "b/app", "g")

    def refusal(recording, *flags, status=1):
        return convert(recording, "--disasm-for", "app", *flags, status=status).stderr

    both = refusal(one_sample_in(first, second), status=2)
    assert str(first) in both and str(second) in both
    assert "no stack has a binary of that name" in refusal(one_sample_in(first, path="/opt/other"))
    gone = one_sample_in(first, path="/gone/app")
    assert "/gone/app that ran was not found" in refusal(gone)
    objcopy("--only-keep-debug", first, placed(tmp_path / "debug/app.debug"))
    assert "which has no code" in refusal(gone, "--debug-dir", tmp_path / "debug")
    assert "leave out --format folded" in refusal(gone, "--format", "folded", status=2)


@pytest.mark.parametrize(("identify", "id"), [("mmap", "sha1"), (None, "sha1"), (None, "none")])
def test_the_chosen_path_may_be_the_only_copy(tmp_path, identify, id):
    app, recording = build(tmp_path / "copies/app", "f", f"-Wl,--build-id={id}"), Recording()
    recording.sample(recording.load(app, identify=identify, path="/gone/app").address("f"))
    profile = convert(recording, "--disasm-for", app).profile
    assert profile.mappings[0].filename == str(app)
    assert profile.total(under="f") == 1


def test_later_windows_never_name_a_file_that_has_been_replaced(tmp_path):
    app, successor = build(tmp_path / "app", "f"), build(tmp_path / "successor", "g")
    recording, ran = Recording(), Elf(app).build_id
    address = recording.load(app, identify="mmap").address("f")
    (tmp_path / "out").mkdir()
    with live_pipe(tmp_path / "out", recording, "--every", "10s", "--disasm-for", "app") as pipe:
        for time in (2, 13):
            recording.sample(address, time=time * SECOND)
        recording.round()
        recording.round()
        pipe.send()
        assert pipe.next_window().mappings[0].filename == str(app)
        successor.replace(app)
        (last,), _ = pipe.finish()
    assert Elf(last.mappings[0].filename).build_id == ran


@pytest.fixture
def stripped(tmp_path):
    """A recording of bin/app, whose debug file is in debug/."""
    app = build(tmp_path / "bin/app", "f")
    recording = one_sample_in(app).write(tmp_path / "perf.data")
    objcopy("--only-keep-debug", app, placed(tmp_path / "debug/app.debug"))
    objcopy("--strip-all", app)
    return recording


def test_a_stripped_binary_without_its_debug_file_gets_a_warning(stripped):
    convert(stripped, "--disasm-for", "app").warning("no function to disassemble")


def test_a_failed_join_names_its_cause_and_leaves_nothing(stripped, tmp_path):
    flags = ("--disasm-for", "app", "--debug-dir", tmp_path / "debug")
    run = convert(stripped, *flags, env={"PATH": tmp_path}, status=1)
    assert "cannot run eu-unstrip (Debian: elfutils)" in run.stderr
    placed(tmp_path / "eu-unstrip", b"#!/bin/sh\necho no room >&2; exit 1").chmod(0o755)
    assert "no room" in convert(stripped, *flags, env={"PATH": tmp_path}, status=1).stderr


def test_a_batch_joins_once_and_replaces_only_its_own_file(stripped, tmp_path):
    need_tool("eu-unstrip")
    other, out = shutil.copy(stripped, tmp_path / "other.data"), tmp_path / "out"
    words = (stripped, other, "--disasm-for", "app", "--debug-dir", tmp_path / "debug")
    for _ in range(2):
        run_converter(*words, "--out-dir", out)
    (joined,) = out.glob("*.elf")
    assert "f" in Elf(joined).symbols
    assert {read_profile(each).mappings[0].filename for each in out.glob("*.gz")} == {str(joined)}
    joined.write_text("notes")
    assert "give -f" in run_converter(*words, "--out-dir", out, status=1).stderr


def test_a_moved_kernel_is_disassembled_with_exact_counts(pprof, tmp_path):
    flags = ["-nostdlib", "-static", "-fno-pie", "-mcmodel=kernel", "-Wl,-emain"]
    flags += [f"-Wl,-Ttext-segment={KERNEL_START:#x},--defsym=_text=in_kernel"]
    image, recording = Elf(build(tmp_path / "vmlinux", "in_kernel", *flags)), Recording()
    linked = image.address("in_kernel")
    loaded = linked + 0x1E00000
    recording.mmap(loaded, 0x1000, "[kernel.kallsyms]_text", loaded, mode=Mode.KERNEL)
    for _ in range(3):
        recording.sample(kernel=[loaded])
    words = ("--vmlinux", image.path, "--disasm-for", "vmlinux")
    run_converter(recording.write(tmp_path / "perf.data"), *words, cwd=tmp_path)
    listing = pprof("-disasm=in_kernel", tmp_path / "perf.pb.gz")
    assert flat_counts(listing) == {linked: 3}, listing


def test_jit_code_that_is_in_the_way_moves_with_its_mapping(tmp_path):
    app = build(tmp_path / "app", "f", "-no-pie")
    recording, address = one_sample_in(app), Elf(app).address("main")
    recording.mmap(address & -4096, 4096, "//anon", prot=7, pid=2)
    recording.sample(address, chain=[], pid=2)
    places = convert(recording, "--disasm-for", "app").profile.locations
    at_address = {each.mapping.filename: each.address == address for each in places}
    assert at_address == {str(app): True, "[jit 2]": False}


def test_a_merge_takes_one_build_and_refuses_two(tmp_path):
    first, second = build(tmp_path / "a/app", "f"), build(tmp_path / "b/app", "g")
    inputs = [
        one_sample_in(app, bias=bias).write(tmp_path / f"{bias}.data")
        for app, bias in [(first, 1 << 40), (first, 2 << 40), (second, 3 << 40)]
    ]
    words = ("--merge", "--disasm-for", "app", "-o", "-")
    profile = run_converter(*inputs[:2], *words).profile
    assert [each.address for each in profile.locations] == [Elf(first).symbols["main"].address]
    assert "several builds" in run_converter(*inputs, *words, status=1).stderr


def test_current_go_disassembles_the_default_profile_of_llds_large_pages(pprof, tmp_path):
    padding = placed(tmp_path / "pad.c", b"const char padding[20000] = { 1 };")
    app = build(tmp_path / "app", "in_lld", padding, "-fuse-ld=lld", "-Wl,-z,max-page-size=65536")
    recording = Recording()
    loaded = recording.load(app)
    counts = sample_function(recording, loaded, "in_lld", pid=PID)
    run_converter(recording.write(tmp_path / "perf.data"), cwd=tmp_path)

    (text,) = (each for each in loaded.elf.segments if each.flags & 1)
    assert text.address % 65536 >= 4096
    profile = read_profile(tmp_path / "perf.pb.gz")
    for each in profile.locations:
        offset = each.address - each.mapping.start + each.mapping.offset
        assert offset == each.address - loaded.bias - text.address + text.offset
    if pprof.kind != "go-debian":  # which translates no address
        assert flat_counts(pprof("-disasm=in_lld", tmp_path / "perf.pb.gz")) == counts
