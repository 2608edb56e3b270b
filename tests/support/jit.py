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

    def __init__(self, order="<", flags=0, per_second=10**9, spare=8):
        self.order, self.per_second, self.loads = order, per_second, 0
        header = 0x4A695444, 1, 40 + spare, 62, 0, PID, 0, flags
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


def reusing_dump(**options):
    dump = Dump(**options)
    dump.load(10, 0, 0x40, "first")
    dump.load(10, 0x100, 0x40, "lasting")
    dump.load(20, 0x10, 0x10, "second")
    return dump
