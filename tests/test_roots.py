"""Where a stack ends: zeros, start-up code and clone, in small functions written out here."""

import subprocess

import pytest
from support import compile_source, convert, need_x86_64
from test_unwinding import STACK, TRUNCATED, Dumps

AX = 0
FUNCTIONS = {
    "_start": "xor %ebp, %ebp; call run_main; _start.return: hlt; .fill 128, 1, 0xcc",
    "leaf": ".cfi_startproc; leaf.return: ret; .cfi_endproc",
    "root": ".cfi_startproc; .cfi_undefined rip; call leaf; root.return: hlt; .cfi_endproc",
    # Its CFI claims a frame that it does not have.
    "misdescribed": """.cfi_startproc; .cfi_def_cfa_offset 24
        misdescribed.return: ret; .cfi_endproc""",
    # Nothing can confirm its CFI.
    "interpreter": """.cfi_startproc; ud2; .cfi_def_cfa_offset 16
        interpreter.return: jmp *%rax; .cfi_endproc""",
    "fiber": """.cfi_startproc; push %rbx; .cfi_def_cfa_offset 16
        1: call leaf; fiber.return: jmp 1b; .cfi_endproc""",
    # As in musl, the rest have no CFI, and some never return.
    "run_main": """push %r12; push %rbx; sub $8, %rsp; call *%rdi
        run_main.return: mov %eax, %edi; call leaf""",
    "neighbour": "ret",
    "run_thread": """push %rbx; call *(%rdi); run_thread.return: call leaf
        1: pause; jmp 1b""",
    "switcher": """push %rbx; sub $16, %rsp; call leaf; switcher.return: jmp *%rax""",
    "large": "sub $8008, %rsp; large.return: add $8008, %rsp; ret",
    **{
        name: f"sub $8008, %rsp; {name}.return: add $8008, %rsp; ret; .fill 128, 1, 0xcc"
        for name in ("private", "shared", "jumped_to", "taken", "listed")
    },
    "owner": """push %rbx; call private; call shared; call shared; call jumped_to; call taken
        call listed; lea taken(%rip), %rax; pop %rbx; jz jumped_to; ret
        .pushsection .data; .quad listed; .popsection""",
    "spawn": """mov $56, %eax; syscall; spawned.return: test %eax, %eax; jnz 1f
        xor %ebp, %ebp; child.return: pop %rdi; call *%r9
        spawn.return: mov %eax, %edi; mov $60, %eax; syscall; hlt; 1: ret""",
    "fork": "mov $56, %eax; syscall; fork.return: test %eax, %eax; jnz 1f; call leaf; 1: ret",
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need_x86_64()
    lines = [".text", ".globl _start"]
    for name, body in FUNCTIONS.items():
        align = "" if name == "neighbour" else ".p2align 4"
        lines += [align, f".type {name}, @function", f"{name}: {body}", f".size {name}, . - {name}"]
    output = tmp_path_factory.mktemp("roots") / "roots"
    return compile_source(output, "\n".join(lines) + "\n", "-nostdlib", "-pie", suffix=".s")


@pytest.fixture(params=["symbols", "stripped"])
def dumps(request, program, tmp_path):
    dumps = Dumps(program)
    if request.param == "stripped":
        subprocess.run(
            ["strip", "--remove-section=.note*", "-o", tmp_path / "bare", program], check=True
        )
        dumps.load(tmp_path / "bare", dumps.app.bias)
    return dumps


def test_a_zero_in_the_wrong_slot_is_passed_over_if_the_code_shows_the_right_one(dumps):
    assert dumps.dump("misdescribed", ["root", 0, 0]).names() == ["misdescribed", "root"]


def test_a_zero_with_frames_above_it_is_no_root(dumps):
    assert dumps.dump("interpreter", [1, 0, 2, "root"]).names() == ["interpreter", TRUNCATED]


def test_a_zero_with_nothing_above_it_is_a_root(dumps):
    assert dumps.dump("interpreter", [1, 0, 2, STACK]).names() == ["interpreter"]


def test_a_zero_in_the_right_slot_is_a_root_whatever_lies_above(dumps):
    assert dumps.dump("leaf", ["fiber", 1, 0, 2, "root"]).names() == ["leaf", "fiber"]


def test_a_zero_above_a_false_return_address_is_no_root(dumps):
    assert dumps.dump("leaf", [dumps.at("fiber") + 1, 1, 0]).names()[-1] == TRUNCATED


@pytest.mark.parametrize(
    "stack",
    [
        ["run_main", 1, 2, 3, "_start"],
        ["run_thread", 1, "spawn"],
        ["switcher", 1, 2, 3, "root"],
    ],
    ids=lambda stack: stack[0],
)
def test_a_function_with_neither_cfi_nor_a_return_keeps_its_callers(dumps, stack):
    assert dumps.dump("leaf", stack).names() == ["leaf", stack[0], stack[-1]]


@pytest.mark.parametrize(
    "place, result, expected",
    [
        ("spawned", 0, ["spawn"]),
        ("child", 5, ["spawn"]),
        ("spawned", 1234, ["spawn", "root"]),
        ("spawned", 2**64 - 38, ["spawn", "root"]),
        ("fork", 0, ["fork", "root"]),
    ],
)
def test_only_a_new_thread_is_rooted_in_clone(dumps, place, result, expected):
    assert dumps.dump(place, ["root"], {AX: result}).names() == expected


def test_a_large_frame_without_cfi_is_blamed_on_the_dump(dumps):
    assert convert(dumps.dump("large", [1] * 32)).warning("ran past the 256-byte dump")


@pytest.mark.parametrize("function", ["private", "shared", "jumped_to", "taken", "listed"])
def test_an_unreadable_caller_is_known_only_if_no_other_is_possible(program, function):
    dumps = Dumps(program).dump(function, [1] * 32)
    dumps.records[-1].parts[-1] = ("Q", 64)  # the kernel met an untouched page
    callers = ["owner"] if function == "private" else []
    assert dumps.names() == [function, *callers, TRUNCATED]


def test_a_last_call_that_returns_to_the_entry_point_is_no_root(tmp_path):
    need_x86_64()
    source = """.text; .globl _start
        .type leaf, @function; leaf: leaf.return: ret; .size leaf, . - leaf
        .type main, @function; main: push %rbx; call leaf; main.return: .size main, . - main
        .type _start, @function; _start: call main; _start.return: hlt; .size _start, . - _start
        """
    program = compile_source(tmp_path / "code", source, "-nostdlib", "-pie", suffix=".s")

    assert Dumps(program).dump("leaf", ["main", 1, "_start"]).names() == ["leaf", "main", "_start"]
