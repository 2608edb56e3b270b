"""Which plugin the converter takes for a binary, as its --list-plugins shows."""

import re
from pathlib import Path

from . import Failure
from .elf import Elf

_ENTRY = re.compile(r"(?m) (\d+)-bit  e_machine (\d+) +(?:e_flags&(\w+)=(\w+) )?(.*)$")


def _choose(listing: str, binary: Elf) -> str:
    for bits, machine, mask, flags, path in _ENTRY.findall(listing):
        is_of_abi = not mask or binary.flags & int(mask, 0) == int(flags, 0)
        if (int(bits), int(machine)) == (8 * binary.word_size, binary.machine) and is_of_abi:
            return str(path)
    return ""


def find_plugin(listing: str, binary: Elf, own_folder_count: int) -> str:
    """If the user has named folders, it must be from one: to pass another would mislead."""
    path = _choose(listing, binary)
    own = re.findall(r"(?m)^searched: (.*)", listing)[:own_folder_count]
    if own and not (path and Path(path).parent in map(Path, own)):
        wanted = (
            f"{8 * binary.word_size}-bit, e_machine {binary.machine}, e_flags {binary.flags:#x}"
        )
        lines = [f"no plugin in {' or '.join(own)} is for this program ({wanted})"]
        raise Failure("\n".join(lines + re.findall(r"(?m)^refused: .*", listing)))
    return path or "none"
