"""Reads stacks back from a profile. The field numbers are those of pprof's profile.proto."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_TRUNCATED = "[truncated stack]"


class Location(NamedTuple):
    address: int
    function: str


class Stack(NamedTuple):
    frames: list[Location]
    is_cut: bool


def _numbers(data: Iterator[int]) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0


class _Message:
    def __init__(self, encoded: bytes):
        self.number: dict[int, int] = defaultdict(int)
        self.parts: dict[int, list[bytes]] = defaultdict(list)
        data = iter(encoded)
        numbers = _numbers(data)
        for key, value in zip(numbers, numbers):
            if key & 7:
                self.parts[key >> 3].append(bytes(next(data) for _ in range(value)))
            else:
                self.number[key >> 3] = value

    def messages(self, field: int) -> list["_Message"]:
        return [_Message(part) for part in self.parts[field]]


def read_stacks(path: Path) -> dict[int, Stack]:
    """By the value of each sample's only label."""
    profile = _Message(gzip.decompress(path.read_bytes()))
    strings = [each.decode(errors="replace") for each in profile.parts[6]]
    files = {each.number[1]: Path(strings[each.number[5]]).name for each in profile.messages(3)}
    functions = {each.number[1]: strings[each.number[2]] for each in profile.messages(5)}
    locations = {}
    for each in profile.messages(4):
        lines = each.messages(4)
        name = functions[lines[-1].number[1]] if lines else f"[{files.get(each.number[2], '?')}]"
        locations[each.number[1]] = Location(each.number[3], name)

    stacks = {}
    for sample in profile.messages(2):
        frames = [locations[each] for each in _numbers(iter(b"".join(sample.parts[1])))]
        is_cut = bool(frames) and frames[-1].function == _TRUNCATED
        stacks[sample.messages(3)[0].number[3]] = Stack(frames[: len(frames) - is_cut], is_cut)
    return stacks
