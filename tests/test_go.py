"""Go programs: names, lines and inline frames without symbols, unwinding, and go build -pgo."""

import os
import re

import pytest
from support import (
    GO_CACHE,
    Elf,
    convert,
    need_tool,
    need_x86_64,
    recent_go,
    record,
    run_tool,
    source_lines,
)
from support.perfdata import Recording
from test_unwinding import Dumps

# It imports nothing, so only the runtime has to be compiled.
SOURCE = """package main

var sink uint32

func mix(x uint32) uint32 {
	x ^= x << 13
	return x ^ x>>7
}

func twice(x uint32) uint32 {
	return mix(mix(x)) + 1
}

// Too large to inline, unless a profile shows that it is worth it.
func leaf(x uint32) uint32 {
	for i := 0; i < 40; i++ {
		x = twice(twice(x)) + twice(x+1)
	}
	if x == 0 {
		reseed() // gives leaf a frame, without which frame pointers would skip its caller
	}
	return x
}

//go:noinline
func reseed() {
	sink = 1
}

//go:noinline
func middle(rounds int) {
	for i := 0; i < rounds; i++ {
		sink = leaf(sink)
	}
}

func main() {
	middle(600000)
}
"""
ARCH = {3: "i386", 8: "mips", 22: "s390x", 62: "x86_64"}


def line_of(text):
    return SOURCE[: SOURCE.index(text)].count("\n") + 1


def toolchain(age):
    return recent_go() if age == "recent" else need_tool("/usr/bin/go")


def go_build(folder, go, *flags, name="app", source=SOURCE, **variables):
    """Returns the program and what the compiler said."""
    (folder / "main.go").write_text(source)
    (folder / "go.mod").write_text("module app\n\ngo 1.18\n")
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "GOCACHE": GO_CACHE,
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
        "CGO_ENABLED": "0",
        "CC": "gcc",
    }
    command = ["sh", "-c", '"$@" 2>&1', "sh", go, "build", "-buildvcs=false", "-o", name, *flags]
    return folder / name, run_tool(*command, cwd=folder, env=environment | variables)


def has_start_lines(go):
    return int(re.search(r"go1\.(\d+)", run_tool(go, "version"))[1]) >= 20


def sample_everywhere(program, twin, addresses):
    """{ELF address: its Location}, for samples in `program`, and the Run."""
    recording = Recording(arch=ARCH[twin.machine])
    loaded = recording.load(program, identify=None)
    for address in addresses:
        recording.sample(loaded.address(address))
    run = convert(recording)
    return {each.address - loaded.bias: each for each in run.profile.locations}, run


def addresses_in(twin, *functions):
    symbols = [twin.symbols[name] for name in functions]
    return [at for each in symbols for at in range(each.address, each.address + each.size, 4)]


def stripped(program):
    """llvm-strip knows every architecture. It also garbles the section names of older Go."""
    copy = program.with_name("stripped")
    run_tool(need_tool("llvm-strip"), "--strip-all", program, "-o", copy)
    assert not {".symtab", ".debug_info", ".zdebug_info"} & set(Elf(copy).sections)
    return copy


PIE = ["-buildmode=pie"]
EXTERNAL = {"CGO_ENABLED": "1"}
BUILDS = {
    "old": ("debian", [], {}),
    "recent": ("recent", [], {}),
    "old-pie": ("debian", PIE, {}),
    "old-external": ("debian", ["-ldflags=-linkmode=external"], EXTERNAL),
    # lld leaves pointers to relocations, and the old table gets no section of its own.
    "old-pie-lld": (
        "debian",
        [*PIE, "-ldflags=-linkmode=external -extldflags=-fuse-ld=lld"],
        EXTERNAL,
    ),
    "old-32-bit-big-endian": ("debian", [], {"GOARCH": "mips"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", BUILDS)
def test_stripped_program_has_the_frames_of_its_twins_dwarf(tmp_path, kind):
    age, flags, variables = BUILDS[kind]
    go = toolchain(age)
    program, _ = go_build(tmp_path, go, *flags, **variables)
    twin = Elf(program)
    addresses = addresses_in(twin, "main.leaf", "main.middle", "runtime.main", "runtime.schedule")
    locations, run = sample_everywhere(stripped(program), twin, addresses)

    for address, expected in source_lines(program, addresses).items():
        found = [(e.function.name, e.function.filename, e.line) for e in locations[address].lines]
        assert found == [each[:3] for each in expected], hex(address)
    assert "Go code" not in run.stderr

    nested = [each for each in locations.values() if each.names[0] == "main.mix"]
    assert nested and all(each.names[1:] == ["main.twice", "main.leaf"] for each in nested)
    starts = [line_of(f"func {name}(") * has_start_lines(go) for name in ("mix", "twice", "leaf")]
    assert [line.function.start_line for line in nested[0].lines] == starts


@pytest.fixture(scope="module")
def old_program(tmp_path_factory):
    return go_build(tmp_path_factory.mktemp("go"), toolchain("debian"))[0]


@pytest.mark.parametrize("damage", ["magic", "count", "functions"])
def test_damaged_table_costs_only_its_names(tmp_path, old_program, damage):
    twin = Elf(old_program)
    program = tmp_path / "stripped"
    run_tool("strip", old_program, "-o", program)
    table = Elf(program).sections[".gopclntab"]
    data = bytearray(program.read_bytes())
    start, size = {"magic": (0, 1), "count": (8, 4), "functions": (table.size - 4096, 4096)}[damage]
    data[table.offset + start : table.offset + start + size] = b"\xfa" * size
    program.write_bytes(data)

    late, early = twin.address("main.leaf"), twin.address("runtime.main")
    locations, run = sample_everywhere(program, twin, [late, early])
    assert locations[late].names == ["?"]
    assert locations[early].names == ["runtime.main" if damage == "functions" else "?"]
    assert str(program) in run.warning("are supported" if damage == "magic" else "is damaged")


@pytest.mark.slow
@pytest.mark.parametrize("age", ["debian", "recent"])
def test_the_table_is_found_without_section_headers(tmp_path, age):
    program, _ = go_build(tmp_path, toolchain(age))
    twin, bare = Elf(program), tmp_path / "bare"
    run_tool(need_tool("llvm-objcopy"), "--strip-sections", program, bare)
    if age == "recent" and "go1.26" in run_tool(toolchain(age), "version"):
        # Go 1.27 has three more words in runtime.moduledata before gofunc, which was the 41st.
        module = twin.address("runtime.firstmoduledata")
        (data,) = (each for each in twin.segments if 0 <= module - each.address < each.file_size)
        at, image = module - data.address + data.offset + 8 * 39, bytearray(bare.read_bytes())
        image[at : at + 8 * 9] = bytes(8 * 3) + image[at : at + 8 * 6]
        bare.write_bytes(image)

    addresses = addresses_in(twin, "main.leaf")
    locations, run = sample_everywhere(bare, twin, addresses)
    for address, expected in source_lines(program, addresses).items():
        assert locations[address].names == [each.function for each in expected]
    assert "Go code" not in run.stderr


INLINED_INIT = """package main

type Value struct {
	kind   int
	number uint64
	text   string
	other  interface{}
}
type Pair struct {
	key   string
	value Value
}

func raw(x int64) uint64        { return uint64(x) }
func value(x int64) Value       { return Value{kind: 2, number: raw(x)} }
func small(x int) Value         { return value(int64(x)) }
func pair(k string, x int) Pair { return Pair{k, small(x)} }

var A, B, C = pair("a", 1), pair("b", 2), pair("c", 3)

func main() { println(A.key, B.key, C.key) }
"""


@pytest.mark.slow
def test_inlined_calls_that_the_compiler_did_not_place_are_no_damage(tmp_path):
    program, _ = go_build(tmp_path, recent_go(), source=INLINED_INIT)
    twin = Elf(program)
    locations, run = sample_everywhere(stripped(program), twin, addresses_in(twin, "main.init"))
    assert {each.names[-1] for each in locations.values()} == {"main.init"}
    assert "Go code" not in run.stderr


def test_stack_dumps_unwind_through_compressed_debug_frame(tmp_path, old_program):
    sections = Elf(old_program).sections
    assert ".eh_frame" not in sections
    assert ".zdebug_frame" in sections or sections[".debug_frame"].flags & 0x800
    flags = ["-F", "499", "--call-graph", "dwarf,1024"]
    profile = convert(record(tmp_path / "perf.data", [old_program], *flags)).profile

    expected = ["main.leaf", "main.middle", "main.main", "runtime.main", "runtime.goexit"]
    # The runtime's own frames lie above leaf when it is preempted.
    hot = {names for names in profile.stacks() if names[0].startswith("main.")}
    assert {names[-5:] for names in hot if "main.leaf" in names} == {tuple(expected)}


@pytest.mark.slow
@pytest.mark.parametrize("symbols", ["symbols", "stripped"])
@pytest.mark.parametrize("age", ["debian", "recent"])
def test_stack_dumps_end_where_the_runtime_begins_a_stack(tmp_path, age, symbols):
    need_x86_64()
    program, _ = go_build(tmp_path, toolchain(age))
    twin = Elf(program)

    def symbol_of(name):
        return name + ".abi0" * (name + ".abi0" in twin.symbols)

    def last_return_in(name):
        listing = run_tool("objdump", "-dw", f"--disassemble={symbol_of(name)}", program)
        return int(re.findall(r"\tcall .*\n *(\w+):", listing)[-1], 16)

    returns = {"runtime.goexit": twin.address(symbol_of("runtime.goexit")) + 1}
    for name in ("mstart", "rt0_go", "mcall", "morestack"):
        returns[f"runtime.{name}"] = last_return_in(f"runtime.{name}")
    stale = last_return_in("main.middle")
    if symbols == "stripped":
        run_tool("objcopy", "--strip-all", "--keep-section=.*debug_frame", program)
        assert ".symtab" not in Elf(program).sections

    def names(function, words):
        found = Dumps(program).dump(twin.address(function), words).names()
        return [name.removesuffix(".abi0") for name in found]

    for name, address in returns.items():
        assert names("main.leaf", [address, *[stale] * 8]) == ["main.leaf", name]
    # It has not changed stacks yet.
    assert names("runtime.mcall", [stale])[:2] == ["runtime.mcall", "main.middle"]


@pytest.mark.slow
def test_go_build_pgo_inlines_the_hot_call(tmp_path):
    go = recent_go()
    decision = f"main.go:{line_of('sink = leaf(sink)')}:\\d+: inlining call to leaf"
    program, report = go_build(tmp_path, go, "-gcflags=-m", "-ldflags=-s -w")
    assert "inlining call to mix" in report and not re.search(decision, report)

    run = convert(record(tmp_path / "perf.data", [program], "-F", "499", "-g"))
    (tmp_path / "cpu.pprof").write_bytes(run.output)
    _, report = go_build(tmp_path, go, "-pgo=cpu.pprof", "-gcflags=-m -d=pgodebug=1", name="tuned")
    assert re.search("hot-budget check allows inlining for call main.leaf .* main.middle", report)
    assert re.search(decision, report)
