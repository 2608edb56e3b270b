"""Names for the kernel and its modules, from each source and across reboots."""

import os
import string
import struct
from pathlib import Path

import pytest
from support import (
    Elf,
    compile_source,
    convert,
    need_tool,
    need_x86_64,
    perf,
    read_profile,
    record,
    run_converter,
    run_tool,
    skip,
    source_lines,
)
from support.perfdata import KERNEL_START, Mode, Recording
from support.symbols import by_build_id, placed

KERNEL_ID = bytes(range(20))
RELEASE = "6.1.0-built"
MODULE_START = 0xFFFFFFFFC0200000
MODULE_PATH = f"/lib/modules/{RELEASE}/snd-demo.ko"
BPF = 0xFFFFFFFFC0900000
KASLR = 0x1E00000


def kallsyms(name="read", shift=0, module_at=MODULE_START):
    own = [(0, "T _text"), (0x100, f"T {name}"), (0x200, "t write"), (0x300, "T _etext")]
    module = [(0x40, "t demo_second"), (0x2000, "d demo_data"), (0, "t demo_first")]
    lines = [f"{KERNEL_START + shift + offset:x} {rest}\n" for offset, rest in own]
    lines += [f"{module_at + offset:x} {rest}\t[snd_demo]\n" for offset, rest in module]
    return "".join(lines) + f"{BPF:x} t bpf_prog_listed\t[bpf]\n"


def write(path, text):
    return placed(path, text if isinstance(text, bytes) else text.encode())


def write_cache(root, text, kernel_id=KERNEL_ID):
    return write(root / "[kernel.kallsyms]" / kernel_id.hex() / "kallsyms", text)


def kernel_recording(*addresses, start=KERNEL_START, kernel_id=KERNEL_ID, **options):
    recording = Recording(**options)
    recording.map_kernel(start, 0x4000000)
    if kernel_id:
        recording.build_id("[kernel.kallsyms]", kernel_id, Mode.KERNEL)
    for address in addresses:
        recording.sample(kernel=[address])
    return recording


def with_module(*addresses, path=MODULE_PATH, build_id=None):
    recording = kernel_recording()
    recording.map_kernel(MODULE_START, 0x4000, path)
    if build_id:
        recording.build_id(path, build_id, Mode.KERNEL)
    for address in addresses:
        recording.sample(kernel=[address])
    return recording


def names(run):
    """In order of address."""
    return [each.names[0] for each in sorted(run.profile.locations, key=lambda e: e.address)]


def names_from(tmp_path, text, *offsets):
    recording = kernel_recording(*(KERNEL_START + offset for offset in offsets))
    run = convert(recording, "--kallsyms", write(tmp_path / "kallsyms", text))
    return names(run), run


def listing(*symbols):
    return "".join(f"{KERNEL_START + offset:x} {rest}\n" for offset, rest in symbols)


@pytest.mark.parametrize(
    ("best", "other"),
    [
        ("t local", "W weak_and_longer"),
        ("T __global", "t local_and_longer"),
        ("T _few", "T __underscores"),
        ("T longer", "T short"),
        ("t handler", "T __irqentry_text_start"),
        ("t code", "D data_and_longer"),
    ],
)
def test_best_alias_is_chosen_in_any_order(tmp_path, best, other):
    text = listing((0, "T _text"), (16, best), (16, other), (32, other), (32, best))
    assert names_from(tmp_path, text, 17, 33)[0] == [best[2:]] * 2


def test_labels_do_not_split_a_function(tmp_path):
    labels = [(20, "t $x"), (24, "t $d.1"), (28, "t .Lloop"), (32, "t L0\x01")]
    text = listing((0, "T _text"), (16, "t whole.isra.0"), *labels)
    assert names_from(tmp_path, text, 20, 24, 28, 32)[0] == ["whole.isra.0"] * 4


def test_address_beyond_the_code_gets_no_name(tmp_path):
    text = listing((0, "T _text"), (16, "T big"), (0x9000, "T _etext"), (0xA010, "t last"))
    found, _ = names_from(tmp_path, text, 0x8FFF, 0x9000, 0xBFFF, 0xC000)
    assert found == ["big", "?", "last", "?"]


def test_kallsyms_may_be_unsorted_and_saved_on_windows(tmp_path):
    text = "\ufeff" + "\r\n".join(reversed(kallsyms().splitlines()))
    found, run = names_from(tmp_path, text, 0x100, 0x2FF)
    assert found == ["read", "write"] and not any("kallsyms" in each for each in run.warnings)


def test_bad_lines_are_counted_and_skipped(tmp_path):
    found, run = names_from(tmp_path, f"ffffffff8\n{kallsyms()}ffff T\n", 0x100)
    assert found == ["read"]
    assert "NAME: 2)" in run.warning("damaged")


def test_only_hexadecimal_digits_make_an_address(tmp_path):
    others = [chr(byte) for byte in range(33, 127) if chr(byte) not in string.hexdigits]
    bad = [f"fff{each}ffff81000020 t high\nffffffff8100002{each} t low\n" for each in others]
    text = listing((0, "T _text")) + "".join(bad) + f"{KERNEL_START + 0xAB:X} T upper\n"
    found, run = names_from(tmp_path, text + listing((0xCD, "T lower")), 0xAB, 0xCC, 0xCD)
    assert found == ["upper", "upper", "lower"]
    assert f"NAME: {2 * len(others)})" in run.warning("damaged")


@pytest.mark.parametrize("hole", ["\0" * 40, "zzzz t lost\n"])
def test_symbol_before_a_damaged_line_does_not_stretch_over_it(tmp_path, hole):
    text = listing((0, "T _text"), (16, "T whole"), (32, "T before"), (32, "t alias")) + hole
    text += listing((64, "t perhaps_lost"), (80, "T after"), (96, "T _etext"))
    found, run = names_from(tmp_path, text, 31, 32, 48, 81)
    assert found == ["whole", "before", "?", "after"]
    run.warning("kallsyms is damaged")


@pytest.mark.parametrize("last", ["T last\n", "T la"])
def test_list_that_stops_before_the_sampled_code_is_reported(tmp_path, last):
    text = listing((0, "T _text"), (16, "T whole")) + f"{KERNEL_START + 32:x} {last}"
    found, run = names_from(tmp_path, text, 31, 48, 0x9000)
    assert found == ["whole", "?", "?"]
    run.warning("kallsyms is damaged.*ends before")
    assert "damaged" not in names_from(tmp_path, text, 31)[1].stderr


def test_all_zero_kallsyms_is_refused_with_the_remedy(tmp_path):
    text = "".join("0" * 16 + line[16:] for line in kallsyms().splitlines(keepends=True))
    found, run = names_from(tmp_path, text, 0, 0x100)
    assert found == ["?", "?"]
    run.warning("zero.*kptr_restrict")


@pytest.mark.parametrize("flag", ["--kallsyms", "--vmlinux"])
def test_named_file_that_cannot_be_read_is_an_error(tmp_path, flag):
    os.mkfifo(tmp_path / "fifo")
    for path in tmp_path / "absent", tmp_path / "fifo", tmp_path:
        run = convert(kernel_recording(KERNEL_START), flag, path, status=None)
        assert run.status == (1 if path.is_fifo() else 2) and str(path) in run.stderr


def test_sources_are_tried_in_order(tmp_path):
    folder = tmp_path / "perf.data"
    write(folder / "data", kernel_recording(KERNEL_START + 0x100).encode())
    named = write(tmp_path / "named", kallsyms("named"))
    files = {
        "kcore": write(folder / "kcore_dir" / "kallsyms", kallsyms("kcore")),
        "symfs": write(tmp_path / "root" / "proc" / "kallsyms", kallsyms("symfs")),
        "cached": write_cache(tmp_path / "cache", kallsyms("cached")),
    }
    flags = ["--symfs", tmp_path / "root", "--buildid-dir", tmp_path / "cache"]
    assert names(convert(folder, *flags, "--kallsyms", named)) == ["named"]
    for name, path in files.items():
        assert names(convert(folder, *flags)) == [name]
        path.write_text("")
    convert(folder, *flags).warning("pass --kallsyms")


@pytest.mark.parametrize("shift", [0, KASLR, -KASLR])
@pytest.mark.parametrize("path", [MODULE_PATH + ".xz", "[snd_demo]"])
def test_list_from_another_boot_is_moved_to_the_recorded_places(tmp_path, shift, path):
    write_cache(tmp_path / ".debug", kallsyms(shift=shift, module_at=MODULE_START + 0x1000))
    inside = [MODULE_START + offset for offset in (0x3F, 0x40, 0x2000)]
    recording = with_module(KERNEL_START + 0x100, *inside, BPF + 1, BPF - shift, path=path)
    run = convert(recording, env={"HOME": tmp_path})
    assert [name for name in names(run) if name != "?"] == ["read", "demo_first", "demo_second"]
    assert run.profile.location(MODULE_START + 0x40).names == ["demo_second"]


def test_list_from_the_same_boot_names_code_that_has_no_mapping(tmp_path):
    recording = kernel_recording(MODULE_START + 0x40, BPF + 1, BPF + 0x1000)
    run = convert(recording, "--kallsyms", write(tmp_path / "kallsyms", kallsyms()))
    assert names(run) == ["demo_second", "bpf_prog_listed", "?"]


def test_module_never_takes_the_names_of_one_that_lay_there(tmp_path):
    recording = with_module(MODULE_START, path="[other]")
    run = convert(recording, "--kallsyms", write(tmp_path / "kallsyms", kallsyms()))
    assert names(run) == ["?"]
    assert "[other]" in run.warning("modules")


MODULE = r"""
asm(".section .init.text, \"ax\"; setup: .fill 0x100;"
    ".text; .globl first; first: .fill 0x21; second: .fill 0x10;"
    ".section .text.unlikely, \"ax\"; .balign 64; unlikely: .fill 0x10;"
    ".section .stubs, \"ax\"; .byte 0;"
    ".section .text.late, \"ax\"; after_stubs: .fill 0x100");
"""


@pytest.fixture(scope="module")
def module_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("module")
    compile_source(folder / "demo.o", MODULE, "-c")
    run_tool("ld", "-r", f"--build-id=0x{'ab' * 20}", "-o", "demo.ko", "demo.o", cwd=folder)
    return folder / "demo.ko"


@pytest.mark.parametrize(
    ("suffix", "tool"), [("", "cat"), (".gz", "gzip"), (".xz", "xz"), (".zst", "zstd")]
)
def test_module_is_named_from_its_file(tmp_path, module_file, suffix, tool):
    packed = run_tool(need_tool(tool), input=module_file.read_bytes(), text=False)
    path = write(tmp_path / (MODULE_PATH[1:] + suffix), packed)
    addresses = [MODULE_START + offset for offset in (0x20, 0x21, 0x31, 0x4F, 0x60)]
    recording = with_module(*addresses, path=MODULE_PATH + suffix, build_id=b"\xab" * 20)
    run = convert(recording, "--symfs", tmp_path)
    assert names(run) == ["first", "second", "?", "unlikely", "?"]

    path.write_bytes(packed[: len(packed) // 2])
    run = convert(recording, "--symfs", tmp_path)
    assert set(names(run)) == {"?"}
    run.warning("modules")


@pytest.mark.parametrize("entry", ["{}/{}", "{}"], ids=["folder", "old"])
def test_cache_of_either_layout_supplies_kernel_and_modules(tmp_path, module_file, entry):
    def put(build_id, name, data):
        write(Path(entry.format(by_build_id(tmp_path, build_id), name)), data)

    put(KERNEL_ID, "kallsyms", kallsyms())
    put(b"\xab" * 20, "elf", module_file.read_bytes())
    recording = with_module(KERNEL_START + 0x100, MODULE_START + 0x20, build_id=b"\xab" * 20)
    assert names(convert(recording, "--buildid-dir", tmp_path)) == ["read", "first"]


def test_module_file_of_another_build_is_not_used(tmp_path, module_file):
    write(tmp_path / MODULE_PATH[1:], module_file.read_bytes())
    run = convert(with_module(MODULE_START, build_id=b"\xcd" * 20), "--symfs", tmp_path)
    assert names(run) == ["?"]


KERNEL = """
volatile int sink;
void _text(void) {}
static inline __attribute__((always_inline)) void touch(int x) { sink = x * x; }
void work(int x) { touch(x); sink++; }
"""


@pytest.fixture(scope="module")
def vmlinux(tmp_path_factory):
    need_x86_64()
    flags = ["-nostdlib", "-static", "-fno-pie", "-mcmodel=kernel", "-fno-toplevel-reorder"]
    flags += [f"-Wl,-e_text,-Ttext={KERNEL_START:#x},-Ttext-segment={KERNEL_START - 0x1000:#x}"]
    return Elf(compile_source(tmp_path_factory.mktemp("kernel") / "vmlinux", KERNEL, *flags))


@pytest.mark.parametrize("place", ["named", "by-id", "by-release"])
def test_vmlinux_gives_lines_and_inline_frames(tmp_path, vmlinux, place):
    hex_id = vmlinux.build_id.hex()
    path = {
        "named": "elsewhere",
        "by-id": f"usr/lib/debug/.build-id/{hex_id[:2]}/{hex_id[2:]}.debug",
        "by-release": f"usr/lib/debug/boot/vmlinux-{RELEASE}",
    }[place]
    flags = ["--vmlinux", write(tmp_path / path, vmlinux.data)]
    address = vmlinux.address("work")
    start = vmlinux.address("_text") + KASLR
    recording = kernel_recording(address + KASLR, start=start, kernel_id=vmlinux.build_id)
    run = convert(recording, "--symfs", tmp_path, *flags * (place == "named"))

    (location,) = run.profile.locations
    assert location.names == ["touch", "work"]
    expected = source_lines(vmlinux.path, [address])[address]
    assert [(e.function.filename, e.line) for e in location.lines] == [e[1:3] for e in expected]


def test_vmlinux_of_another_build_is_an_error(vmlinux):
    run = convert(kernel_recording(KERNEL_START), "--vmlinux", vmlinux.path, status=1)
    assert KERNEL_ID.hex() in run.stderr


def test_recordings_of_a_batch_each_get_their_own_kernels_names(tmp_path):
    for index in range(12):
        kernel_id, start = bytes([index % 10 + 1] * 20), KERNEL_START + index * 0x200000
        write_cache(tmp_path / ".debug", kallsyms(f"kernel{index % 10}"), kernel_id)
        recording = kernel_recording(start + 0x100, start=start, kernel_id=kernel_id)
        recording.write(tmp_path / f"{index}.data")
    run_converter(*tmp_path.glob("*.data"), "--out-dir", tmp_path, env={"HOME": tmp_path})
    for index in range(12):
        assert read_profile(tmp_path / f"{index}.pb.gz").leaves() == {f"kernel{index % 10}": 1}


@pytest.fixture(scope="module")
def running():
    """The running kernel's kallsyms, its build ID, and the addresses of two of its symbols."""
    try:
        text, notes = Path("/proc/kallsyms").read_text(), Path("/sys/kernel/notes").read_bytes()
        ends = text.index(" T _stext\n"), text.index(" T vfs_read\n")
    except (OSError, ValueError):
        skip("this kernel does not list its symbols and notes")
    start, function = (int(text[text.rfind("\n", 0, end) + 1 : end], 16) for end in ends)
    header = struct.pack("III4s", 4, 20, 3, b"GNU")
    if not function or header not in notes:
        skip("this user cannot see the kernel's addresses and build ID")
    return text, notes.split(header)[1][:20], start, function


def on_running_kernel(running, shift=0, **options):
    _, kernel_id, start, function = running
    recording = Recording.on_this_machine()
    recording.map_kernel(start + shift, 0x4000000, "[kernel.kallsyms]_stext")
    if kernel_id := options.get("kernel_id", kernel_id):
        recording.build_id("[kernel.kallsyms]", kernel_id, Mode.KERNEL)
    recording.sample(kernel=[function + shift + 1])
    return recording


def test_running_kernel_is_used_only_if_it_is_the_recorded_one(tmp_path, running):
    assert names(convert(on_running_kernel(running, shift=KASLR))) == ["vfs_read"]
    assert names(convert(on_running_kernel(running, kernel_id=None))) == ["vfs_read"]
    assert names(convert(on_running_kernel(running), "--symfs", tmp_path)) == ["?"]
    run = convert(on_running_kernel(running, kernel_id=KERNEL_ID))
    assert names(run) == ["?"]
    run.warning("another kernel is running")
    convert(on_running_kernel(running).encode(killed=True)).warning("does not say whether")


def test_cached_copy_replaces_the_running_list_only_if_it_is_whole_and_alike(tmp_path, running):
    text, kernel_id, *_ = running
    marked = text.replace(" T vfs_read\n", " T cached\n")
    for copy, name in [
        (marked, "cached"),
        (marked[: marked.index(" _etext\n") - 18], "vfs_read"),
        (marked.replace("\n", "_other\n", 1), "vfs_read"),
    ]:
        write_cache(tmp_path, copy, kernel_id)
        assert names(convert(on_running_kernel(running), "--buildid-dir", tmp_path)) == [name]


def test_cached_copy_of_the_running_list_serves_a_recording_without_build_ids(tmp_path, running):
    text, kernel_id, *_ = running
    write_cache(tmp_path, text.replace(" T vfs_read\n", " T cached\n"), kernel_id)
    recording = on_running_kernel(running, shift=KASLR, kernel_id=None)
    assert names(convert(recording, "--buildid-dir", tmp_path)) == ["cached"]


def test_live_kernel_frames_agree_with_perf(tmp_path, running):
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=512", "count=200000"]
    recording = record(tmp_path / "perf.data", command, event="cpu-clock:k")
    addresses = {}
    for line in running[0].splitlines():
        address, _, name, *_ = line.split()
        addresses.setdefault(name, set()).add(address)

    profile = convert(recording).profile
    lines = perf("script", "-F", "ip,sym", "-i", recording, home=tmp_path).splitlines()
    named = {(address, name) for address, name in map(str.split, lines) if name in addresses}
    assert named
    for address, name in named:
        ours = profile.location(int(address, 16)).names[-1]
        assert addresses[name] & addresses[ours], (name, ours)


@pytest.mark.parametrize(("listed", "placed_at"), [("_text", 0), ("_text", 0x80), ("other", 0x80)])
def test_the_bare_mapping_of_perf_inject_places_another_boots_list(tmp_path, listed, placed_at):
    """perf inject -B leaves out the symbol: _text, or _stext where kallsyms lacked that."""
    text = kallsyms(shift=KASLR).replace("T _text\n", f"T {listed}\n")
    text += f"{KERNEL_START + KASLR + 0x80:x} T _stext\n"
    recording = Recording()
    start = KERNEL_START + placed_at
    recording.mmap(start, 0x4000000, "[kernel.kallsyms]", 0, mode=Mode.KERNEL)
    for offset in (0x100, 0x1FF, 0x200):
        recording.sample(kernel=[KERNEL_START + offset])
    run = convert(recording, "--kallsyms", write(tmp_path / "kallsyms", text))
    assert names(run) == ["read", "read", "write"]
