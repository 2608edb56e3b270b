"""Independent tools that tell what the right answer is."""

import functools
import json
import re
from typing import NamedTuple

from .converter import BUILD, ROOT
from .tools import need_tool, run_tool


class Instruction(NamedTuple):
    address: int  # the ELF file's own
    size: int
    text: str  # such as "call   1040 <leaf>"
    function: str

    @property
    def end(self):
        return self.address + self.size

    @property
    def is_x86_call(self):
        return "call" in self.text.split("<")[0]


def disassemble(path, function=None, objdump="objdump"):
    """objdump's Instructions for a whole file, or for one function, in order."""
    scope = f"--disassemble={function}" if function else "-d"
    instructions, current = [], ""
    for line in run_tool(need_tool(objdump), scope, "--insn-width=16", path).splitlines():
        if label := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            current = label[1]
        elif row := re.fullmatch(r" *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)", line):
            size = len(row[2].replace(" ", "")) // 2
            instructions.append(Instruction(int(row[1], 16), size, row[3].strip(), current))
    assert instructions, f"objdump found no code for {function or path}"
    return instructions


class SourceLine(NamedTuple):
    function: str
    filename: str
    line: int
    start_line: int


def source_lines(path, addresses, *flags):
    """llvm-symbolizer's {ELF address: [SourceLine, ...]}, innermost first."""
    addresses = list(addresses)
    command = [need_tool("llvm-symbolizer"), "--output-style=JSON", f"--obj={path}", *flags]
    text = run_tool(*command, input="".join(f"{address:#x}\n" for address in addresses))
    return {
        address: [
            SourceLine(each["FunctionName"], each["FileName"], each["Line"], each["StartLine"])
            for each in json.loads(answer)["Symbol"]
        ]
        for address, answer in zip(addresses, text.splitlines(), strict=True)
    }


@functools.cache
def pprof_program():
    """The standalone pprof that `./dev test` builds, else the one on PATH, or a skip."""
    for build in (BUILD, ROOT / "build"):
        if (build / "tools" / "pprof").exists():
            return build / "tools" / "pprof"
    return need_tool("pprof")


def standalone_pprof(*arguments, **options):
    """What the real pprof prints. Options are those of `run_tool`."""
    return run_tool(pprof_program(), *arguments, **options)
