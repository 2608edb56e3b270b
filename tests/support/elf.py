"""Just enough ELF, of either class and byte order, to aim samples at a real file."""

import struct
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

PT_LOAD, PT_NOTE = 1, 4
SHT_SYMTAB, SHT_DYNSYM = 2, 11
ET_EXEC = 2
NT_GNU_BUILD_ID = 3


class Segment(NamedTuple):
    type: int
    flags: int  # 1 executable, 2 writable, 4 readable
    offset: int
    address: int
    file_size: int
    memory_size: int


class Section(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class Symbol(NamedTuple):
    address: int
    size: int


class Elf:
    def __init__(self, path):
        self.path = Path(path)
        self.data = self.path.read_bytes()
        assert self.data[:4] == b"\x7fELF", f"{path} is not an ELF file"
        self.is_64 = self.data[4] == 2
        self.order = "<" if self.data[5] == 1 else ">"
        self.type, self.machine, _, self.entry, *self._tables = self._unpack("HHIWWWIHHHHHH", 16)

    def _unpack(self, layout, offset):
        """W stands for a word of the file's class."""
        layout = self.order + layout.replace("W", "Q" if self.is_64 else "I")
        return struct.unpack_from(layout, self.data, offset)

    def _string(self, table, offset):
        start = table.offset + offset
        return self.data[start : self.data.index(0, start)].decode(errors="replace")

    @cached_property
    def program_headers(self):
        table, _, _, _, stride, count, *_ = self._tables
        headers = []
        for at in range(table, table + count * stride, stride or 1):
            if self.is_64:
                kind, flags, offset, address, _, *sizes = self._unpack("IIWWWWW", at)
            else:
                kind, offset, address, _, *sizes, flags = self._unpack("IWWWWWI", at)
            headers.append(Segment(kind, flags, offset, address, *sizes))
        return headers

    @property
    def segments(self):
        """The PT_LOAD ones."""
        return [header for header in self.program_headers if header.type == PT_LOAD]

    @cached_property
    def _section_table(self):
        _, table, *_, stride, count, _ = self._tables
        return [Section(*self._unpack("IIWWWWI", table + i * stride)) for i in range(count)]

    @cached_property
    def sections(self):
        """By name."""
        table = self._section_table
        return {self._string(table[self._tables[-1]], each.name_offset): each for each in table}

    @cached_property
    def symbols(self):
        """The defined symbols of .symtab and .dynsym, by the linker's name."""
        symbols = {}
        for table in self._section_table:
            if table.type not in (SHT_SYMTAB, SHT_DYNSYM):
                continue
            for at in range(table.offset, table.offset + table.size, 24 if self.is_64 else 16):
                if self.is_64:
                    name, _, _, section, address, size = self._unpack("IBBHWW", at)
                else:
                    name, address, size, _, _, section = self._unpack("IWWBBH", at)
                if section:
                    name = self._string(self._section_table[table.link], name)
                    symbols[name] = Symbol(address, size)
        return symbols

    @cached_property
    def build_id(self):
        """Bytes; empty if there is none."""
        for note in (each for each in self.program_headers if each.type == PT_NOTE):
            at = note.offset
            while at < note.offset + note.file_size:
                name_size, size, kind = self._unpack("III", at)
                body = at + 12 + (name_size + 3 & ~3)
                if kind == NT_GNU_BUILD_ID and self.data[at + 12 : at + 16] == b"GNU\0":
                    return self.data[body : body + size]
                at = body + (size + 3 & ~3)
        return b""

    def address(self, where):
        """The ELF address of a symbol's name; a number stands for itself."""
        return self.symbols[where].address if isinstance(where, str) else where

    def address_at(self, file_offset):
        """The ELF address of a file offset."""
        (segment,) = (s for s in self.segments if 0 <= file_offset - s.offset < s.file_size)
        return file_offset - segment.offset + segment.address
