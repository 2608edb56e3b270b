"""Reads what the checks need from a profile, fast enough for a million samples."""

import gzip
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

_VARINT = re.compile(rb"[\x80-\xff]*[\x00-\x7f]")
_SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING = 2, 3, 4, 5, 6


class Frame(NamedTuple):
    function: str
    file: str
    line: int


class Location(NamedTuple):
    address: int
    binary: str
    file_offset: int
    frames: list[Frame]  # innermost first


def _varint(data: bytes, at: int = 0) -> tuple[int, int]:
    """The value, and where it ends."""
    value = shift = 0
    while (byte := data[at]) & 0x80:
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | byte << shift, at + 1


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Each field's number and bytes. A varint stays encoded."""
    at = 0
    while at < len(message):
        key, start = _varint(message, at)
        value, at = _varint(message, start)
        if key & 7:
            start, at = at, at + value
        yield key >> 3, message[start:at]


def _numbers(message: bytes, *wanted: int) -> list[int]:
    fields = dict(_fields(message))
    return [_varint(fields.get(number, b"\0"))[0] for number in wanted]


class Profile:
    """Stacks hold location ids as they are encoded, since decoding them all would be slow."""

    def __init__(self, path: Path) -> None:
        data = gzip.decompress(path.read_bytes())
        self.size = len(data)
        self._tables: dict[int, list[bytes]] = {}
        for number, entry in _fields(data):
            self._tables.setdefault(number, []).append(entry)
        self._stacks = [self._stack(each) for each in self._tables.get(_SAMPLE, [])]
        self.samples = sum(count for _, count in self._stacks)

    @staticmethod
    def _stack(sample: bytes) -> tuple[list[bytes], int]:
        ids: list[bytes] = []
        for number, value in _fields(sample):
            if number == 1:
                ids += _VARINT.findall(value)
            elif number == 2:
                return ids, _varint(value)[0]
        return ids, 0

    @cached_property
    def locations(self) -> dict[bytes, Location]:
        strings = [each.decode() for each in self._tables[_STRING]]
        mappings = [[0, 0, 0], *(_numbers(m, 2, 4, 5) for m in self._tables.get(_MAPPING, []))]
        functions = [_numbers(each, 2, 4) for each in self._tables.get(_FUNCTION, [])]

        def frame(line: bytes) -> Frame:
            function, number = _numbers(line, 1, 2)
            name, file = functions[function - 1]
            return Frame(strings[name], strings[file], number)

        def location(entry: bytes) -> Location:
            mapping, address = _numbers(entry, 2, 3)
            start, offset, binary = mappings[mapping]
            frames = [frame(value) for number, value in _fields(entry) if number == 4]
            return Location(address, strings[binary], address - start + offset, frames)

        return {dict(_fields(each))[1]: location(each) for each in self._tables[_LOCATION]}

    def share(self, wanted: Callable[[Location], bool], among: slice = slice(None)) -> float:
        """Of samples that have a wanted location in that part of their stack, leaf first."""
        ids = {key for key, location in self.locations.items() if wanted(location)}
        found = sum(count for stack, count in self._stacks if not ids.isdisjoint(stack[among]))
        return found / self.samples
