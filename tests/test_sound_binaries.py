"""A sound file is never called damaged, however unusual, and what is not supported is called so."""

import struct

import pytest
from support import Elf
from support.symbols import Symbolized, objcopy
from test_damaged_binaries import assembled, convert_with, overwritten


def symbol_with_empty_name(program, index):
    """The program, where that symbol's name is the NUL at the end of the table of names."""
    elf = Elf(program)
    name = struct.pack("<I", elf.sections[".strtab"].size - 1)
    return overwritten(program, ".symtab", 24 * index, name)


@pytest.mark.parametrize("index", [0, 1], ids=["null", "function"])
def test_an_empty_name_may_be_the_end_of_another(tmp_path, index):
    functions = "".join(f".type {each}, @function\n{each}: ret\n" for each in "fg")
    program = assembled(tmp_path, functions)
    objcopy("--strip-all", "-Kf", "-Kg", program)
    result = convert_with(program, symbol_with_empty_name(program, index), tmp_path, ["f", "g"])
    assert (result.names("f"), result.names("g")) == ([] if index else ["f"], ["g"])
    assert "damaged:" not in result.run.stderr


def test_sections_need_no_names(tmp_path):
    program = assembled(tmp_path, ".type f, @function\nf: ret\n")
    data = bytearray(program.read_bytes())
    struct.pack_into("<H", data, 62, 0)  # e_shstrndx
    result = convert_with(program, bytes(data), tmp_path, ["f"])
    assert result.names("f") == ["f"] and not result.run.warnings


def test_a_vendors_unwind_entry_is_unsupported(tmp_path):
    source = """.type f, @function; f: ret; .section .debug_frame
        .long 16, -1; .byte 1; .asciz "xyz"; .byte 1, 0x78, 16, 0x0c, 7, 8, 0
        .long 20, 0; .quad f, 1
    """
    run = Symbolized(assembled(tmp_path, source), ["f"]).run
    assert "unwind table" in run.warning("not supported") and "damaged" not in run.stderr
