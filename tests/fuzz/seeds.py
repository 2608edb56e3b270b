"""Writes the inputs that fuzzing starts from. In tests/: python3 -m fuzz.seeds FOLDER

Each function in TARGETS yields inputs, which begin with the choices that its target reads.
"""

import gzip
import lzma
import shutil
import struct
import sys
import tempfile
from pathlib import Path

from support import ROOT, TESTDATA, Elf, compile_source, run_tool
from support.perfdata import Type, tracepoint_format
from support.perfdata.zstd import Stream
from support.jit import CODE, Dump
from support.simpleperf import FILE, FILE2, apk

from . import seed_recordings

PROGRAMS = [Elf(path) for path in sorted(TESTDATA.glob("**/root/opt/**/*")) if path.is_file()]
KALLSYMS = b"""ffffffff81000000 T _text
ffffffff81000100 t first.cold
ffffffff81000200 W second
ffffffff81000400 T _etext
ffffffff81000500 t read\t[disk]
ffffffff81000600 d table\t[disk]
"""
SMALL_ELF = "-nostdlib", "-shared", "-fPIC", "-w", "-Wl,-z,noseparate-code,-z,norelro"
GO_TEXT = 0x1000


def arch_choice(program):
    return bytes([program.machine & 255, program.machine >> 8 | (8 if program.is_64 else 4)])


def section(program, *names):
    """The address and bytes of the first that exists."""
    for found in filter(None, map(program.sections.get, names)):
        return found.address, program.data[found.offset : found.offset + found.size]
    return 0, b""


def recording():
    for path in sorted(TESTDATA.glob("**/*.data")):
        if path.is_file() and path.stat().st_size < 16384:
            yield b"\0" + path.read_bytes()
    for made in seed_recordings.synthetic():
        for choices in range(8):
            layout, order = ("file", "pipe")[choices % 2], "<>"[choices == 7]
            yield bytes([choices | 8 << choices % 5]) + made.encode(layout, order=order)
        yield b"\x80" + made.encode("pipe")  # in windows
    for feature in FILE, FILE2:
        yield b"\0" + seed_recordings.from_android(feature).encode()
    for program in PROGRAMS:
        if program.path.name == "program":
            yield b"\0" + seed_recordings.running(program).encode()
    yield b"\0" + seed_recordings.rivals(PROGRAMS[:3]).encode()


def compressed():
    def choices(packing, head_size=0):
        return struct.pack("<BBHBHB", packing, 200, head_size, 0, 0, 0)

    made = seed_recordings.processes()
    plain = made.encode("pipe")
    head_size = len(plain) - sum(len(record.encode("<")) for record in made.records)
    for packing in range(1, 6):
        yield choices(packing, head_size) + plain
    yield choices(1, 9) + made.encode()
    yield choices(0) + Stream().compress(plain)
    for kind in Type.COMPRESSED, Type.COMPRESSED2:
        yield choices(0) + made.encode(zstd=kind, flush_every=100, piece_size=40)


def cfi():
    for program in PROGRAMS:
        header_address, header = section(program, ".eh_frame_hdr")
        for is_eh_frame, name in enumerate((".debug_frame", ".eh_frame")):
            address, entries = section(program, name)
            choices = arch_choice(program) + bytes([is_eh_frame | (program.order == ">") << 1])
            for table in b"", header[:255]:
                yield (
                    choices
                    + struct.pack("<QQB", header_address, address, len(table))
                    + (table + entries)
                )
        yield arch_choice(program) + b"\4" + bytes(17) + b"\x77\x08\x06\x31\x22\x12\x28\1\0\x96"


def plugins():
    for program in PROGRAMS:
        table_address, table = section(program, ".ARM.exidx", ".got.plt", ".got")
        table = table[:255]
        for name in ".text", ".plt", ".MIPS.stubs":
            address, code = section(program, name)
            for at in range(0, len(code), 192):
                choices = (program.order == ">") | 4 | 8 * (program.entry & 1) | at // 4 & 48
                sections = 0 if name == ".text" else 255
                head = choices, 0, sections, 0x2AA, 0, address + at, table_address, len(table)
                head = arch_choice(program) + struct.pack("<3B2H2QB", *head)
                yield head + table + code[at : at + 256]


def go_table(order, word, has_start_lines):
    """The table of one function, into which another is inlined, and its inline tree."""

    def words(*values):
        return struct.pack(f"{order}{len(values)}I", *values)

    values = b"\0" + b"\2\x40\0" + b"\x16\x20\2\x20\0" + b"\0\x20\2\x20\0"  # file, line, inline
    function = words(0, 0, 0, 0, 0, 1, 4, 3, 0, *[9] * has_start_lines) + b"\0\0\0\4"
    functions = words(0, 12, 64) + function + words(0, 0, 9) + words(*[0] * 4)
    parts = [b"main.f\0main.g\0", words(0), b"main.go\0", values, functions]
    starts = [8 + 8 * word + sum(map(len, parts[:index])) for index in range(len(parts))]
    layout = f"{order}IHBB8{'Q' if word == 8 else 'I'}"
    header = struct.pack(layout, 0xFFFFFFF0 + has_start_lines, 0, 1, word, 1, 1, GO_TEXT, *starts)
    return header + b"".join(parts), words(0, 7, 4, 5) if has_start_lines else words(0, 0, 0, 7, 4)


def gopclntab():
    for order, word, has_start_lines in ("<", 8, True), (">", 4, False):
        table, tree = go_table(order, word, has_start_lines)
        yield struct.pack("<BBQB", order == ">", 1, GO_TEXT, len(tree)) + tree + table


def jitdump():
    for order, flags in ("<", 0), (">", 0), ("<", 1):
        dump = Dump(order, flags)
        dump.lines(1, 0, (0, b"a.js", 1), (8, b"\xff", 2))
        dump.move(2, dump.load(1, 0, 32, "first"), 0, 64, 32)
        dump.load(3, 16, 64, "second")
        yield struct.pack("<B7Q", 1, 1, 2, 0, 0, 2**64 - 1, CODE, 2 * 10**9) + dump.data


def text():
    yield b"\0" + b"0 20 first\n0x10 0x100 JS:*f a.js:1\r\nffffffffffffff00 ff last"
    yield b"\1" + KALLSYMS
    yield b"\2" + b"\xef\xbb\xbfa.data\r\n\nb.data \n"
    yield b"\2" + b"a.data\0b.data\0"
    yield b"\3" + b"_ZZN4bank5twiceIiEET_S1_ENKUlvE_clEv.cold"
    yield b"\3" + b"_RINvCs1234_4bank5twiceFG_RL0_hEuE"
    for time in b"1.5,2.000000001 3,", b"10%-20%,25%/3":
        yield b"\4" + time + b"\n1,2\n3\napp\n0,2-3\ncycles\npid,cpu\nfd,path\ncount"
    fields = [("__data_loc char[] path", 8, 4, True), ("const u8 * ids[2 * 3]", 16, 48, False)]
    tagged = 'char __attribute__((btf_type_tag("user"))) * p[2][1 << 3]', 8, 8, False
    for some in fields[:1], fields[1:], [tagged]:
        yield b"\5" + tracepoint_format("event", 1, some).partition("print fmt")[0].encode()


def go_program_source():
    table, tree = go_table("<", 8, True)
    return f"""
__attribute__((section(".gopclntab"))) const unsigned char table[] = {{ {str([*table])[1:-1]} }};
static const unsigned char tree[] = {{ {str([*tree])[1:-1]} }};
static void text(void) {{}}
const void *module[48] = {{ table, table + 72, [20] = text, [22] = text, [40] = tree }};
"""


def elf():
    yield from (program.data for program in PROGRAMS)
    yield apk({"a": b"text", "lib/liba.so": PROGRAMS[0].data}, alignment=8)[0]
    source = ROOT / "tests" / "programs" / "ledger_other.cc"
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "seed")
        for command in (
            "g++ -gdwarf-3 -gz=zlib-gnu",
            "g++ -gdwarf-4 -m32",
            "g++ -gdwarf64 -ffunction-sections",
            "g++ -gsplit-dwarf",
            "g++ -gz",
            "g++ -g0 -r -no-pie",
            "g++ -g -r -no-pie",
            "clang++ -gdwarf-5 -ffunction-sections",
        ):
            compiler, *flags = command.split()
            link = () if "-r" in flags else SMALL_ELF
            built = compile_source(output, source, *flags, *link, compiler=compiler).read_bytes()
            yield built
            if not link:
                yield from (gzip.compress(built, mtime=0), lzma.compress(built, preset=0))
        run_tool("objcopy", "--compress-debug-sections=zstd", output)
        yield output.read_bytes()
        program = compile_source(output, go_program_source(), "-s", "-Wl,-Bsymbolic", *SMALL_ELF)
        yield program.read_bytes()


TARGETS = recording, compressed, cfi, plugins, gopclntab, jitdump, text, elf


def write(path, data):
    """A target that is running would notice that a file had been rewritten."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_bytes() != data:
        path.write_bytes(data)


def main(folder):
    for target in TARGETS:
        shutil.rmtree(folder / target.__name__, ignore_errors=True)
        for index, seed in enumerate(target()):
            write(folder / target.__name__ / str(index), seed)

    # What the recordings refer to.
    write(folder / "kallsyms", KALLSYMS)
    (folder / "root").mkdir(exist_ok=True)
    for program in PROGRAMS:
        name = program.build_id.hex()
        write(folder / "cache" / ".build-id" / name[:2] / name[2:] / "elf", program.data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
