"""What the end-to-end tests share. Builders of recordings are in `support.perfdata`."""

from .converter import BUILD, GO_CACHE, PROGRAM, ROOT, TESTDATA, Run, convert, run_converter
from .elf import Elf
from .live import perf, record
from .oracles import Instruction, disassemble, source_lines, standalone_pprof
from .profile import Function, Line, Location, Mapping, Profile, Sample, read_profile
from .tools import compile_source, need_tool, need_x86_64, recent_go, run_tool, skip

__all__ = [
    "BUILD",
    "GO_CACHE",
    "PROGRAM",
    "ROOT",
    "TESTDATA",
    "Elf",
    "Function",
    "Instruction",
    "Line",
    "Location",
    "Mapping",
    "Profile",
    "Run",
    "Sample",
    "compile_source",
    "convert",
    "disassemble",
    "need_tool",
    "need_x86_64",
    "perf",
    "read_profile",
    "recent_go",
    "record",
    "run_converter",
    "run_tool",
    "skip",
    "source_lines",
    "standalone_pprof",
]
