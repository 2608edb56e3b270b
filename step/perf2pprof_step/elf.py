"""The little of ELF that is needed to map code."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from . import Failure

MAGIC = b"\x7fELF"
PAGE = 4096
_PT_LOAD, _PT_INTERP, _PF_X, _PF_R, _ET_DYN = 1, 3, 1, 4, 3


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    size: int


@dataclass
class Elf:
    path: Path

    def __post_init__(self) -> None:
        self.data = self.path.read_bytes()
        if not self.data.startswith(MAGIC) or len(self.data) < 64:
            raise Failure(f"{self.path}: not an ELF file")
        self.word_size = 8 if self.data[4] == 2 else 4
        self.byte_order: Literal["big", "little"] = "big" if self.data[5] == 2 else "little"
        self.order = ">" if self.byte_order == "big" else "<"
        self._header = self.order + "16sHHIWWWIHHHHHH".replace("W", self._word)
        fields = struct.unpack_from(self._header, self.data)
        self.machine, table, self.flags, size, count = (fields[i] for i in (2, 5, 7, 9, 10))
        try:
            self._segments = [self._read_segment(table + size * i) for i in range(count)]
        except (struct.error, OverflowError):
            raise Failure(f"{self.path}: its program headers are cut off") from None

    @property
    def _word(self) -> str:
        return "Q" if self.word_size == 8 else "I"

    def _read_segment(self, at: int) -> Segment:
        if self.word_size == 8:
            return Segment(*struct.unpack_from(self.order + "IIQ16xQ", self.data, at))
        kind, offset, size, flags = struct.unpack_from(self.order + "II8xI4xI", self.data, at)
        return Segment(kind, flags, offset, size)

    @property
    def code(self) -> list[Segment]:
        return [each for each in self._segments if each.type == _PT_LOAD and each.flags & _PF_X]

    @property
    def interpreters(self) -> list[bytes]:
        found = (each for each in self._segments if each.type == _PT_INTERP)
        return [self.data[each.offset : each.offset + each.size].rstrip(b"\0") for each in found]

    def wrap(self, code: bytes) -> bytes:
        """A file for the same machine that has only `code`, one page in."""
        place = (PAGE, PAGE, PAGE, len(code), len(code))
        if self.word_size == 8:
            segment = struct.pack(self.order + "II6Q", _PT_LOAD, _PF_R | _PF_X, *place, PAGE)
        else:
            segment = struct.pack(self.order + "8I", _PT_LOAD, *place, _PF_R | _PF_X, PAGE)
        size = struct.calcsize(self._header)
        fields = (_ET_DYN, self.machine, 1, 0, size, 0, self.flags, size, len(segment), 1)
        header = struct.pack(self._header, self.data[:16], *fields, 0, 0, 0)
        return (header + segment).ljust(PAGE, b"\0") + code
