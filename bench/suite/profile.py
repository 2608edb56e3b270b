"""Reads what the checks need from a profile, fast enough for a million samples."""

import gzip
import re
from collections.abc import Callable
from functools import cache, cached_property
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


class Stack(NamedTuple):
    addresses: tuple[int, ...]  # leaf first
    is_whole: bool


def _varint(data: bytes, at: int = 0) -> tuple[int, int]:
    """The value, and where it ends."""
    value = shift = 0
    while (byte := data[at]) & 0x80:
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | byte << shift, at + 1


def _fields(message: bytes, last: int = 0) -> list[tuple[int, bytes]]:
    """Each field's number and bytes, up to the field `last`. A varint stays encoded."""
    fields, at, end = [], 0, len(message)
    while at < end:
        key, start, at = message[at], at + 1, at + 2  # every key of the format fits in a byte
        if not key & 7:
            while message[at - 1] & 0x80:
                at += 1
        elif (size := message[start]) & 0x80:
            size, start = _varint(message, start)
            at = start + size
        else:
            start, at = at, at + size
        fields.append((key >> 3, message[start:at]))
        if key >> 3 == last:
            break
    return fields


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
    def _stack(sample: bytes) -> tuple[bytes, int]:
        fields = dict(_fields(sample, last=2))
        return fields.get(1, b""), _varint(fields[2])[0]

    @cached_property
    def locations(self) -> dict[bytes, Location]:
        strings = [each.decode() for each in self._tables[_STRING]]
        mappings = [[0, 0, 0], *(_numbers(m, 2, 4, 5) for m in self._tables.get(_MAPPING, []))]
        functions = [_numbers(each, 2, 4) for each in self._tables.get(_FUNCTION, [])]

        @cache
        def frame(line: bytes) -> Frame:
            function, number = _numbers(line, 1, 2)
            name, file = functions[function - 1]
            return Frame(strings[name], strings[file], number)

        locations = {}
        for entry in self._tables[_LOCATION]:
            pairs = _fields(entry)
            fields = dict(pairs)
            start, offset, binary = mappings[_varint(fields.get(2, b"\0"))[0]]
            address = _varint(fields.get(3, b"\0"))[0]
            frames = [frame(value) for number, value in pairs if number == 4]
            place = strings[binary], address - start + offset
            locations[fields[1]] = Location(address, *place, frames)
        return locations

    def stacks_by_label(self) -> dict[int, Stack]:
        """For a profile in which each sample has one label, a number of its own."""
        stacks = {}
        for sample in self._tables[_SAMPLE]:
            fields = dict(_fields(sample))
            stack = [self.locations[key] for key in _VARINT.findall(fields[1])]
            is_whole = all(frame.function != "[truncated stack]" for frame in stack[-1].frames)
            addresses = tuple(location.address for location in stack if location.address)
            stacks[_numbers(fields[3], 3)[0]] = Stack(addresses, is_whole)
        return stacks

    def share(self, wanted: Callable[[Location], bool], among: slice = slice(None)) -> float:
        """Of samples that have a wanted location in that part of their stack, leaf first."""
        ids = {key for key, location in self.locations.items() if wanted(location)}
        stacks = ((_VARINT.findall(stack)[among], count) for stack, count in self._stacks)
        return sum(count for stack, count in stacks if not ids.isdisjoint(stack)) / self.samples
