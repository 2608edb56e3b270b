"""Recordings of a runtime that makes code, and its jitdumps."""

import struct

from .perfdata import PID, Recording
from .symbols import placed

CODE = 0x7F0000100000
DUMP = f"/run/app/jit-{PID}.dump"


def write_under(root, path, data):
    return placed(root / path.lstrip("/"), data)


def jit_recording(*events, pid=PID, **options):
    recording = Recording(*events, **options)
    recording.comm("vm", exec=True, pid=pid)
    recording.mmap(CODE, 0x100000, "//anon", CODE, prot=7, pid=pid)
    return recording


class Dump:
    """Times are given in seconds, and offsets count from CODE."""

    def __init__(self, order="<", flags=0, per_second=10**9, spare=8, padding=0):
        self.order, self.per_second, self.loads = order, per_second, 0
        header = 0x4A695444, 1, 40 + spare, 62, padding, PID, 0, flags
        self.data = struct.pack(order + "6I2Q", *header) + bytes(spare)

    def add(self, kind, time, layout, *values, tail=b""):
        body = struct.pack(self.order + layout, *values) + tail
        self.data += struct.pack(self.order + "IIQ", kind, 16 + len(body), time * self.per_second)
        self.data += body

    def load(self, time, offset, size, name):
        self.loads += 1
        where = CODE + offset, CODE + offset, size, self.loads
        self.add(0, time, "2I4Q", PID, PID, *where, tail=name.encode() + bytes(1 + size))
        return self.loads

    def move(self, time, index, old, new, size):
        self.add(1, time, "2I5Q", PID, PID, CODE + new, CODE + old, CODE + new, size, index)

    def lines(self, time, offset, *rows):
        tail = b"".join(
            struct.pack(self.order + "QII", CODE + offset + at, line, 0) + file + b"\0"
            for at, file, line in rows
        )
        self.add(2, time, "2Q", CODE + offset, len(rows), tail=tail)

    def unwinding(self, time, data, header_size=20):
        """For the next load. `data` is what unwind_data() makes."""
        self.add(4, time, "3Q", len(data), header_size, len(data), tail=data)


def unwind_data(code_size, *entries, header_first=False, error=0):
    """An x86-64 .eh_frame and its header, to lie after the code as in perf inject's files.

    Each entry is (offset in the code, size, instructions). `error` is added to each start.
    """

    def entry(body):
        body += bytes(-len(body) % 4)
        return struct.pack("<I", len(body)) + body

    header = b"\x01\x1b\x03\x3b" + bytes(16)
    table_at = -(-code_size // 8) * 8 + len(header) * header_first
    # Relative pointers; the CFA is sp + 8, and the return address is just below it.
    table = entry(bytes(4) + b"\x01zR\0\x01\x78\x10\x01\x1b" + b"\x0c\x07\x08\x90\x01")
    for offset, size, instructions in entries:
        start = offset + error - (table_at + len(table) + 8)
        table += entry(struct.pack("<IiIB", len(table) + 4, start, size, 0) + instructions)
    return header + table if header_first else table + header


def reusing_dump(**options):
    dump = Dump(**options)
    dump.load(10, 0, 0x40, "first")
    dump.load(10, 0x100, 0x40, "lasting")
    dump.load(20, 0x10, 0x10, "second")
    return dump
