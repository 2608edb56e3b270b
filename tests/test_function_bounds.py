"""Where functions begin and end when their symbols are gone, or have no sizes."""

import pytest
from support import compile_source, need_x86_64
from support.perfdata import Recording
from support.symbols import Symbolized, objcopy


def assemble(folder, text, *flags, compiler="gcc"):
    need_x86_64()
    flags = ["-g0", "-shared", "-nostdlib", *flags]
    return compile_source(folder / "lib.so", text + "\n", *flags, compiler=compiler, suffix=".s")


def strip(binary):
    copy = binary.parent / "stripped" / binary.name
    copy.parent.mkdir()
    objcopy("--strip-all", binary, copy)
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


# The compiler, and code that returns early on one path.
TWO_RETURNS = {
    "x86_64": ("gcc", "jz 1f; ret; 1: nop; late: ret"),
    "aarch64": ("aarch64-linux-gnu-gcc", "cbz x0, 1f; ret; 1: nop; late: ret"),
    "armv7l": ("arm-linux-gnueabihf-gcc", "bxeq lr; nop; late: bx lr"),
    "ppc64le": ("powerpc64le-linux-gnu-gcc", "beqlr; nop; late: blr"),
    "riscv64": ("riscv64-linux-gnu-gcc", "beqz a0, 1f; ret; 1: nop; late: ret"),
    "s390x": ("s390x-linux-gnu-gcc", "ber %r14; nopr %r7; late: br %r14"),
}


@pytest.mark.parametrize("arch", TWO_RETURNS)
def test_an_exported_function_without_a_size_ends_with_its_code(tmp_path, arch):
    """As musl's memset does, which is followed by its clone and has no unwind tables."""
    compiler, code = TWO_RETURNS[arch]
    text = f".globl fill\n.type fill, %function\nfill: {code}\nhidden: {code.split('late:')[1]}"
    library = assemble(tmp_path, text, compiler=compiler)
    expected = {"fill": "fill", "late": "fill", "hidden": ""}
    assert names_at(library, expected, file=strip(library), arch=arch) == expected
