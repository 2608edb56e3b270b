"""Recordings as Android's simpleperf writes them: see record.h and record_file_format.h there."""

import io
import struct
import zipfile
from dataclasses import dataclass, field
from enum import IntEnum

from .perfdata import PID, Event, Feature, Field, Flag, Mode, Recording
from .perfdata.wire import padded, words

FILE, META_INFO, FILE2 = 128, 129, 132
KALLSYMS, SPLIT, SPLIT_END, EVENT_ID, CALLCHAIN = 32769, 32772, 32773, 32774, 32775
UNWINDING_RESULT, TRACING_DATA = 32776, 32777
FIELDS = Field.IP | Field.TID | Field.TIME | Field.ID | Field.CPU | Field.PERIOD | Field.CALLCHAIN
FLAGS = Flag.MMAP | Flag.MMAP2 | Flag.COMM | Flag.SAMPLE_ID_ALL
JIT_METHOD = 0x4000  # as a mapping's protection


class Kind(IntEnum):
    KERNEL = 0
    MODULE = 1
    ELF = 2
    DEX = 3
    SYMBOL_MAP = 4


def _varint(value):
    return bytes([value & 127 | 128]) + _varint(value >> 7) if value > 127 else bytes([value])


def _message(fields):
    """From (number, an integer or bytes). As in proto3, zeros are left out."""
    out = b""
    for number, value in fields:
        if isinstance(value, bytes):
            out += _varint(number << 3 | 2) + _varint(len(value)) + value
        elif value:
            out += _varint(number << 3) + _varint(value)
    return out


@dataclass
class Stored:
    """One file's entry. `symbols` is [(address, size, name)]; older versions have no `offset`."""

    path: str
    kind: Kind
    symbols: list = field(default_factory=list)
    address: int = 0
    offset: int | None = 0

    def encode(self):
        out = self.path.encode() + b"\0"
        out += struct.pack("<IQI", self.kind, self.address, len(self.symbols))
        for address, size, name in self.symbols:
            out += struct.pack("<QI", address, size) + name.encode() + b"\0"
        if self.kind == Kind.DEX:
            return out + struct.pack("<IQ", 1, 0x28)
        if self.kind in (Kind.ELF, Kind.MODULE) and self.offset is not None:
            return out + struct.pack("<Q", self.offset)
        return out

    def encode2(self):
        fields = [(1, self.path.encode()), (2, self.kind), (3, self.address)]
        for address, size, name in self.symbols:
            fields.append((4, _message([(1, address), (2, size), (3, name.encode())])))
        if self.kind == Kind.DEX:
            fields.append((5, _message([(1, _varint(0x28))])))
        elif self.kind in (Kind.ELF, Kind.MODULE):
            fields.append((6 if self.kind == Kind.ELF else 7, _message([(1, self.offset)])))
        return _message(fields)


class Simpleperf(Recording):
    """`feature` is FILE or FILE2; `meta` is added to the meta info."""

    def __init__(self, *events, feature=FILE2, arch="aarch64", **meta):
        super().__init__(*events or [Event(fields=FIELDS, flags=FLAGS)], arch=arch)
        del self.features[Feature.HOSTNAME], self.features[Feature.EVENT_DESC]
        self.feature = feature
        self.features[feature] = []
        names = "\n".join(f"{each.name},{each.type},{each.config}" for each in self.events)
        meta = {"system_wide_collection": "false", "event_type_info": names} | meta
        self.features[META_INFO] = [f"{key}\0{value}\0".encode() for key, value in meta.items()]

    def store(self, *arguments, **options):
        """As Stored takes them."""
        stored = Stored(*arguments, **options)
        entry = stored.encode() if self.feature == FILE else stored.encode2()
        self.features[self.feature] += [("I", len(entry)), entry]

    def listed(self, start, size, path, offset=0, prot=5, **context):
        """A mapping that simpleperf made up, which is never marked as data."""
        self.mmap(start, size, path, offset, prot=prot, **context).misc = Mode.USER

    def add_text(self, type, text):
        """A record that holds a size and a text, in pieces if it passes 64 KiB."""
        body = struct.pack("<I", len(text)) + padded(text)
        if len(body) + 8 <= 0xFFFF:
            self.add(type, body)
            return
        whole = struct.pack("<IHH", type, *divmod(len(body) + 8, 1 << 16)) + body
        for at in range(0, len(whole), 0xFFFF - 8):
            self.add(SPLIT, whole[at : at + 0xFFFF - 8])
        self.add(SPLIT_END)

    def callchain(self, addresses, time, tid=PID, is_joined=True):
        head = "IIQQQ", PID, tid, 2 * is_joined, time, len(addresses)
        self.add(CALLCHAIN, head, words(addresses), words([0x7000] * len(addresses)))


def apk(members, alignment=4096, compression=zipfile.ZIP_STORED):
    """A zip of {name: bytes}, padded as zipalign does. Returns its bytes and {name: offset}."""
    out, offsets = io.BytesIO(), {}
    with zipfile.ZipFile(out, "w") as archive:
        archive.comment = b"signed"
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            unpadded = out.tell() + 30 + len(name) + 4
            padding = -unpadded % alignment
            entry.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            offsets[name] = unpadded + padding
            archive.writestr(entry, data, compression)
            entry.extra = b""  # only the member's own header has it
    return out.getvalue(), offsets
