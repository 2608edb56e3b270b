"""Text that was copied onto anonymous memory, and JIT code that only took its addresses."""

import struct

import pytest
from support import compile_source, convert, need_x86_64
from support.jit import CODE, DUMP, Dump, write_under
from support.perfdata import PID, Event, Recording
from support.perfdata.event import IP, SP

PAGE, HUGE = 0x1000, 0x200000
FILES = "app", "libdirect.so", "libindirect.so.1.2", "libplugin.so"
LINKED = FILES[:3]
KEPT, JIT = ("hot", "root"), "jit"

# The text starts in one huge page, fills two, and ends in a fourth. `hot` is in the second.
SOURCE = """
.type root, @function
root: .cfi_startproc; .cfi_undefined rip; call hot; nop; .cfi_endproc; .size root, . - root
.fill 0x280000, 1, 0x90
.type hot, @function
hot: .cfi_startproc; .cfi_def_cfa_offset 16; .fill 64, 1, 0x90; .cfi_endproc; .size hot, . - hot
.fill 0x400000, 1, 0x90
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    need_x86_64()
    folder = tmp_path_factory.mktemp("moved")
    (folder / "text.s").write_text(SOURCE)

    def build(name, *flags):
        flags = "-nostdlib", "-Wl,--no-as-needed,-rpath-link,.", *flags
        compile_source(folder / name, folder / "text.s", *flags)

    build("libplugin.so", "-shared")
    build("libindirect.so.1.2", "-shared", "-Wl,-soname,libindirect.so.1")
    (folder / "libindirect.so.1").symlink_to("libindirect.so.1.2")
    build("libdirect.so", "-shared", "libindirect.so.1")
    build("app", "-pie", "-Wl,-e,0", "-L.", "-ldirect")
    return folder


class Process:
    """It maps the files, and is then sampled in `hot` of the one called `name`."""

    def __init__(self, folder, root, name, maps_files=True):
        self.root, self.recording = root, Recording(Event.dwarf(stack_size=64))
        self.recording.comm("app", exec=True, time=None if maps_files else 0)
        loader = self.recording if maps_files else Recording()
        for index, each in enumerate(FILES):
            (root / each).symlink_to(folder / each)
            bias = CODE - CODE % HUGE + index * 16 * HUGE
            loaded = loader.load(folder / each, bias, path="/" + each)
            if each == name:
                self.file, self.bias = loaded, bias
        (code,) = (each for each in self.file.elf.segments if each.flags & 1)
        self.start = self.bias + code.address // PAGE * PAGE
        self.limit = self.bias + -(-(code.address + code.file_size) // PAGE) * PAGE
        self.hot = self.file.address("hot")

    def range(self, shape):
        return {
            "whole": (self.start, self.limit),
            "inward": (self.bias + HUGE, self.bias + 3 * HUGE),
            "outward": (self.bias, self.bias + 4 * HUGE),
            "one huge page": (self.bias + HUGE, self.bias + 2 * HUGE),
            "one page": (self.hot // PAGE * PAGE, self.hot // PAGE * PAGE + PAGE),
            "arena": (self.bias - HUGE, self.limit + 5 * PAGE),
        }[shape]

    def cover(self, shape, path="//anon", prots=(3, 5), **context):
        start, limit = self.range(shape)
        for prot in prots:
            self.recording.mmap(start, limit - start, path, start, prot=prot, **context)
        return self

    def claim(self, source, address):
        if source == "map":
            line = f"{address:x} 10 made\n"
            write_under(self.root, f"/tmp/perf-{PID}.map", line.encode())
        else:
            dump = Dump()
            dump.load(0, address - CODE, 0x10, "made")
            write_under(self.root, DUMP, dump.data)
            self.recording.mmap(0x7E0000000000, PAGE, DUMP)

    def stack(self, pid=PID):
        stack = struct.pack("<2Q", 0, self.file.address("root") + 5)
        registers = {IP: self.hot, SP: 0x7FFC00001000}
        self.recording.sample(self.hot, registers=registers, stack=stack, pid=pid)
        (sample,) = convert(self.recording, "--symfs", self.root).profile.samples
        leaf = sample.stack[0]
        if leaf.mapping.filename.startswith("[jit"):
            return "made" if "made" in leaf.names else JIT
        return tuple(sample.names)


SHAPES = "whole", "inward", "outward", "one huge page", "one page"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", LINKED)
def test_text_that_cannot_be_unloaded_keeps_its_names_and_rules(folder, tmp_path, name, shape):
    assert Process(folder, tmp_path, name).cover(shape).stack() == KEPT


@pytest.mark.parametrize(
    "path",
    ["/anon_hugepage (deleted)", "/memfd:text (deleted)", "/mnt/libhugetlbfs.tmp.a1 (deleted)"],
)
def test_any_kind_of_huge_memory_will_do_and_children_inherit_it(folder, tmp_path, path):
    process = Process(folder, tmp_path, "app").cover("inward", path, prots=[7])
    process.recording.fork(PID + 1)
    assert process.stack(PID + 1) == KEPT


@pytest.mark.parametrize("prots", [(3, 5), (7,)])
@pytest.mark.parametrize("shape", [*SHAPES, "arena"])
def test_a_library_that_can_be_unloaded_needs_an_exact_fit(folder, tmp_path, shape, prots):
    process = Process(folder, tmp_path, "libplugin.so").cover(shape, prots=prots)
    assert process.stack() == (KEPT if shape in ("whole", "inward") else JIT)


def test_memory_that_dwarfs_a_program_is_not_its_text(folder, tmp_path):
    assert Process(folder, tmp_path, "app").cover("arena").stack() == JIT


@pytest.mark.parametrize("source", ["map", "early dump", "late dump"])
@pytest.mark.parametrize(
    ("name", "distance", "expected"),
    [
        ("app", 0, "made"),
        ("app", PAGE, KEPT),
        ("libplugin.so", 0, "made"),
        ("libplugin.so", PAGE, JIT),
        ("libplugin.so", 8 * HUGE, KEPT),
    ],
)
def test_what_a_runtime_names_is_its_own(folder, tmp_path, source, name, distance, expected):
    process = Process(folder, tmp_path, name)
    if source != "late dump":
        process.claim(source, process.hot + distance)
    process.cover("inward")
    if source == "late dump":
        process.claim(source, process.hot + distance)
    assert process.stack() == expected


@pytest.mark.parametrize("ends", [("head", "tail"), ("head",), ("tail",)])
def test_text_that_was_moved_before_perf_attached_is_known_by_its_ends(folder, tmp_path, ends):
    process = Process(folder, tmp_path, "app", maps_files=False)
    start = process.bias + HUGE if "head" in ends else process.start
    limit = process.bias + 3 * HUGE if "tail" in ends else process.limit
    pieces = (
        (process.start, start, "/app"),
        (start, limit, "//anon"),
        (limit, process.limit, "/app"),
    )
    for low, high, path in pieces:
        if low < high:
            process.recording.mmap(low, high - low, path, low - process.bias, time=0)
    assert process.stack() == KEPT


def test_jit_code_that_only_lies_beside_text_is_not_part_of_it(folder, tmp_path):
    process = Process(folder, tmp_path, "app", maps_files=False)
    size = process.limit - process.start
    process.recording.mmap(process.start, size, "/app", process.start - process.bias, time=0)
    process.recording.mmap(process.limit, PAGE, "//anon", time=0)
    process.hot = process.limit
    assert process.stack() == JIT
