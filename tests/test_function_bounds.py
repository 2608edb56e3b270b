"""Where functions begin and end when their symbols are gone, or have no sizes."""

import pytest
from support import Elf, compile_source, convert, need_x86_64, standalone_pprof
from support.perfdata import Recording
from support.symbols import Symbolized, objcopy, placed


def build(folder, text, *flags, target=None, suffix=".c"):
    """A library for this machine, or by clang for another."""
    need_x86_64()
    flags = [*flags, "-shared", "-nostdlib", *[f"--target={target}", "-fuse-ld=lld"] * bool(target)]
    compiler = "clang" if target else "gcc"
    return compile_source(folder / "lib.so", text + "\n", *flags, compiler=compiler, suffix=suffix)


def assemble(folder, text, *flags, target=None):
    return build(folder, text, "-g0", *flags, target=target, suffix=".s")


def strip(binary, *flags):
    copy = binary.parent / "stripped" / binary.name
    copy.parent.mkdir()
    objcopy("--strip-all", *flags, binary, copy)
    return copy


def names_at(binary, places, *flags, file=None, arch="x86_64"):
    """{place: its name, or ""}, for symbols of `binary` when `file` is what was mapped."""
    recording = Recording(arch=arch)
    result = Symbolized(binary, places, *flags, recording=recording, load={"path": file or binary})
    return {each: "".join(result.names(each)) for each in places}


LABELS = """
.globl typed, untyped, switching, _start
.type typed, @function
typed: mov $9, %ecx
again: dec %ecx; jz done; jmp again
done: ret
helper: nop
helper_loop: jnz helper_loop; ret
second_helper: ret

untyped: test %edi, %edi; js slow; ret
slow: ret
untyped.unreached: ret
.unreached: ret

switching: jmp *%rax
case: ret

_start: call called; syscall
called: ret

described: .cfi_startproc; ret
inner: nop; .cfi_endproc
next_described: .cfi_startproc; ret; .cfi_endproc
"""


def test_local_labels_belong_to_the_function_that_reaches_them(tmp_path):
    owners = {
        "typed": ["again", "done"],
        "helper": ["helper_loop"],
        "second_helper": [],
        "untyped": ["slow", "untyped.unreached", ".unreached"],
        "switching": ["case"],
        "_start": [],
        "called": [],
        "described": ["inner"],
        "next_described": [],
    }
    expected = {each: owner for owner, labels in owners.items() for each in [owner, *labels]}
    assert names_at(assemble(tmp_path, LABELS), expected) == expected


# The target, and code that returns early on one path.
TWO_RETURNS = {
    "x86_64": (None, "jz 1f; ret; 1: nop; late: ret"),
    "aarch64": ("aarch64-linux-gnu", "cbz x0, 1f; ret; 1: nop; late: ret"),
    "armv7l": ("armv7-linux-gnueabihf", "bxeq lr; nop; late: bx lr"),
    "ppc64le": ("powerpc64le-linux-gnu", "beqlr; nop; late: blr"),
    "riscv64": ("riscv64-linux-gnu", ".option norelax; beqz a0, 1f; ret; 1: nop; late: ret"),
}


@pytest.mark.parametrize("arch", TWO_RETURNS)
def test_an_exported_function_without_a_size_ends_with_its_code(tmp_path, arch):
    """As musl's memset does, which is followed by its clone and has no unwind tables."""
    target, code = TWO_RETURNS[arch]
    text = f".globl fill\n.type fill, %function\nfill: {code}\nhidden: {code.split('late:')[1]}"
    library = assemble(tmp_path, text, target=target)
    expected = {"fill": "fill", "late": "fill", "hidden": ""}
    assert names_at(library, expected, file=strip(library), arch=arch) == expected


def test_a_file_that_kept_only_its_global_symbols_counts_as_stripped(tmp_path):
    text = ".globl fill, sized\nfill: ret\nhidden: ret\nsized: ret\n.size sized, 1"
    library = assemble(tmp_path, text)
    objcopy("--discard-all", library, tmp_path / "globals")
    expected = {"fill": "fill", "hidden": "", "sized": "sized"}
    assert names_at(library, expected, file=tmp_path / "globals") == expected


def test_a_function_without_a_size_ends_at_the_next_unwind_entry(tmp_path):
    text = """.globl open, described
        .type open, @function; .type described, @function
        open: jmp *%rax
        hidden: .cfi_startproc; ret; .cfi_endproc
        described: .cfi_startproc; ret; .cfi_endproc
        bare: ret
    """
    library = assemble(tmp_path, text)
    hidden = f"[lib.so+{Elf(library).address('hidden'):#x}]"
    expected = {"open": "open", "hidden": hidden, "described": "described", "bare": ""}
    assert names_at(library, expected, file=strip(library)) == expected


HIDDEN = """
int imported(int);
static __attribute__((noinline)) int first(int x) { return imported(x) + 1; }
static __attribute__((noinline)) int second(int x)
{
    volatile int frame[40];
    return first(frame[x]) * 3;
}
int exported(int x) { return first(x) + second(x); }
"""
# The machine, clang's target, flags, and the section that must give the bounds.
TABLES = {
    "eh-frame": ("x86_64", None, [], ".eh_frame_hdr"),
    "no-header": ("x86_64", None, ["-Wl,--no-eh-frame-hdr"], ".eh_frame"),
    "debug-frame": ("x86_64", None, ["-fno-asynchronous-unwind-tables"], ".debug_frame"),
    "exidx": (
        "armv7l",
        "armv7-linux-gnueabihf",
        ["-g0", "-mthumb", "-funwind-tables"],
        ".ARM.exidx",
    ),
}


def stripped_library(folder, kind="eh-frame"):
    """The library, its stripped copy, and {each address of a function: the name that it gets}."""
    _, target, flags, section = TABLES[kind]
    library = build(folder, HIDDEN, *flags, "-fPIC", "-Wl,-z,noseparate-code", target=target)
    stripped = strip(library, f"--keep-section={section}")
    assert section in Elf(stripped).sections

    expected = {}
    for name in ("first", "second", "exported"):
        start, size = Elf(library).symbols[name]
        start -= start % 2 * (kind == "exidx")  # the mark of Thumb code
        shown = name if name == "exported" else f"[lib.so+{start:#x}]"
        expected |= dict.fromkeys(range(start, start + size, 2), shown)
    return library, stripped, expected


@pytest.mark.parametrize("kind", TABLES)
def test_a_stripped_function_is_named_after_its_start(tmp_path, kind):
    library, stripped, expected = stripped_library(tmp_path, kind)
    assert names_at(library, expected, file=stripped, arch=TABLES[kind][0]) == expected


def test_stubs_keep_their_names_though_an_unwind_entry_covers_them(tmp_path):
    library, stripped, _ = stripped_library(tmp_path)
    stub = Elf(library).sections[".plt"].address + 16
    assert names_at(library, [stub], file=stripped) == {stub: "imported@plt"}


@pytest.mark.parametrize(("path", "shown"), [("[vdso]", "vdso"), ("/lib/a.so (deleted)", "a.so")])
def test_the_name_has_only_the_files_own(tmp_path, path, shown):
    library, stripped, _ = stripped_library(tmp_path)
    placed(tmp_path / "root" / path.lstrip("/").removesuffix(" (deleted)"), stripped)
    found = names_at(library, ["first"], "--symfs", tmp_path / "root", file=path)
    assert found == {"first": f"[{shown}+{Elf(library).address('first'):#x}]"}


def test_pprof_shows_the_names_and_can_replace_them_later(tmp_path):
    library, stripped, expected = stripped_library(tmp_path)
    hidden = {at: name for at, name in expected.items() if name != "exported"}

    def top(flags, *arguments):
        run = Symbolized(library, hidden, *flags, load={"path": stripped}).run
        text = standalone_pprof("-top", *arguments, placed(tmp_path / "out.pb.gz", run.output))
        return {row.split()[-1] for row in text.split("cum%\n")[1].splitlines()}

    assert top([]) == set(hidden.values())
    assert top([], "-symbolize=force", library) == {"first", "second"}
    assert top(["--merge-unnamed"]) == {"[lib.so]"}
    assert top(["--merge-unnamed"], library) == {"first", "second"}


@pytest.mark.parametrize(("nameless", "share"), [(4, None), (30, "30% of stacks")])
def test_much_time_without_names_gets_advice_though_most_addresses_have_them(
    tmp_path, nameless, share
):
    library, stripped, expected = stripped_library(tmp_path)
    named = [at for at, name in expected.items() if name == "exported"]
    recording = Recording()
    loaded = recording.load(library, path=stripped)
    for index in range(100):
        place = "first" if index < nameless else named[index % len(named)]
        recording.sample(loaded.address(place), chain=[])

    run = convert(recording, "--strict")
    if not share:
        assert not run.warnings
        return
    assert f"{stripped} (nameless code is running in {share})" in run.warning("--debug-dir")
    assert not convert(recording, "--debug-dir", library.parent).warnings
