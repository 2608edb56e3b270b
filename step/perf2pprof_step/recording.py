"""Writes steps as `perf record --call-graph dwarf` would, in the machine's byte order.

The layouts are those of Linux's include/uapi/linux/perf_event.h and tools/perf/util/header.c.
"""

import os
import struct
from pathlib import Path

from .stepping import Run, Subject

_PID = 1
_MAGIC = 0x32454C4946524550
_HEADER_SIZE, _ATTR_SIZE, _SECTION_SIZE = 104, 96, 16
_MMAP, _SAMPLE, _MISC_USER = 1, 9, 2
_SOFTWARE, _CPU_CLOCK = 1, 0
_IP, _TID, _REGS_USER, _STACK_USER = 1 << 0, 1 << 1, 1 << 12, 1 << 13
_FEATURE_ARCH = 6
_DUMP_SIZE = 65528


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def write_recording(path: Path, subject: Subject, run: Run) -> None:
    """Each sample has a thread of its own, whose ID is its number, counted from 1."""

    def pack(layout: str, *values: int) -> bytes:
        return struct.pack(subject.program.order + layout, *values)

    def record(kind: int, body: bytes) -> bytes:
        return pack("IHH", kind, _MISC_USER, 8 + len(body)) + body

    records = []
    for start, size, offset, file in run.mappings:
        name = _padded(os.fsencode(file) + b"\0")
        records.append(record(_MMAP, pack("IIQQQ", _PID, _PID, start, size, offset) + name))
    abi = 2 if run.register_size == 8 else 1
    for number, step in enumerate(run.steps, 1):
        registers, dump = step.state.registers, _padded(step.state.stack)
        body = pack(
            f"QIIQ{len(registers)}QQ", step.state.pc, _PID, number, abi, *registers, len(dump)
        )
        records.append(record(_SAMPLE, body + dump + (pack("Q", len(dump)) if dump else b"")))
    data = b"".join(records)

    fields = _IP | _TID | _REGS_USER | _STACK_USER
    mask = sum(1 << number for number in subject.machine.registers)
    attr = pack("IIQQQ48xQI4x", _SOFTWARE, _ATTR_SIZE, _CPU_CLOCK, 1, fields, mask, _DUMP_SIZE)
    attr += bytes(_SECTION_SIZE)  # it has no IDs
    data_at = _HEADER_SIZE + len(attr)
    header = pack(
        "7Q16x", _MAGIC, _HEADER_SIZE, len(attr), _HEADER_SIZE, len(attr), data_at, len(data)
    )
    header += pack("Q24x", 1 << _FEATURE_ARCH)
    kernel = _padded(subject.machine.kernel.encode() + b"\0")
    feature = pack("I", len(kernel)) + kernel
    table = pack("QQ", data_at + len(data) + _SECTION_SIZE, len(feature))
    path.write_bytes(header + attr + data + table + feature)
