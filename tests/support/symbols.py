"""Asks the converter about chosen addresses of a binary, by sampling each of them."""

from pathlib import Path

from .converter import convert
from .elf import Elf
from .oracles import SourceLine, disassemble
from .perfdata import PID, Recording
from .tools import need_tool, run_tool


def code_addresses(binary):
    """Every instruction of every function, without the padding between functions."""
    spans = [each for each in Elf(binary).symbols.values() if each.size]
    addresses = [
        each.address
        for each in disassemble(binary)
        if any(0 <= each.address - span.address < span.size for span in spans)
    ]
    assert addresses, f"{binary} has no function with a size"
    return addresses


def sample_each(binary, addresses, recording=None, **load):
    """A Recording with one sample at each ELF address or symbol, and their virtual addresses."""
    recording = recording or Recording()
    loaded = recording.load(binary, **load)
    places = {where: loaded.address(where) for where in addresses}
    for address in places.values():
        recording.sample(address, chain=[], pid=load.get("pid", PID))
    return recording, places


class Symbolized:
    """What the converter makes of `addresses`. `load` has options for Recording.load."""

    def __init__(self, binary, addresses, *flags, recording=None, load=None, **options):
        recording, places = sample_each(binary, addresses, recording, **load or {})
        self.run = convert(recording, *flags, **options)
        locations = {each.address: each for each in self.run.profile.locations}
        self.lines = {where: locations[address].lines for where, address in places.items()}

    def frames(self, where):
        """In the form that `source_lines` gives."""
        return [
            SourceLine(
                each.function.name, each.function.filename, each.line, each.function.start_line
            )
            for each in self.lines[where]
        ]

    def all_frames(self):
        return {where: self.frames(where) for where in self.lines}

    def names(self, where):
        return [each.function.name for each in self.lines[where]]

    def functions(self):
        """{name: the set of its system names}"""
        found = {}
        for function in self.run.profile.functions:
            found.setdefault(function.name, set()).add(function.system_name)
        return found


def objcopy(*arguments):
    run_tool(need_tool("objcopy"), *arguments)


def placed(path, data=None):
    """`path`, once its folder exists; with `data`, which is bytes or a Path, the file does too."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if data is not None:
        path.write_bytes(data if isinstance(data, bytes) else data.read_bytes())
    return path


def by_build_id(root, build_id, suffix=""):
    """The place for a build ID in a .build-id tree."""
    return Path(root, ".build-id", build_id[:1].hex(), build_id[1:].hex() + suffix)
