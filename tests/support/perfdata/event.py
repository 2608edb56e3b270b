"""perf_event_attr, and the layouts of samples and trailers that follow from it."""

from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

from .wire import bit_fields, counted_words, pack, words

Field = IntFlag(
    "Field",
    """IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER
    WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE
    CODE_PAGE_SIZE WEIGHT_STRUCT""",
)
Flag = IntFlag(
    "Flag",
    """DISABLED INHERIT PINNED EXCLUSIVE EXCLUDE_USER EXCLUDE_KERNEL EXCLUDE_HV EXCLUDE_IDLE MMAP
    COMM FREQ INHERIT_STAT ENABLE_ON_EXEC TASK WATERMARK PRECISE_LOW PRECISE_HIGH MMAP_DATA
    SAMPLE_ID_ALL EXCLUDE_HOST EXCLUDE_GUEST EXCLUDE_CALLCHAIN_KERNEL EXCLUDE_CALLCHAIN_USER MMAP2
    COMM_EXEC USE_CLOCKID CONTEXT_SWITCH WRITE_BACKWARD NAMESPACES KSYMBOL BPF_EVENT AUX_OUTPUT
    CGROUP TEXT_POKE BUILD_ID INHERIT_THREAD REMOVE_ON_EXEC SIGTRAP DEFER_CALLCHAIN DEFER_OUTPUT""",
)
ReadFormat = IntFlag("ReadFormat", "TIME_ENABLED TIME_RUNNING ID GROUP LOST")

DEFAULT_FIELDS = (
    Field.IDENTIFIER | Field.IP | Field.TID | Field.TIME | Field.PERIOD | Field.CALLCHAIN
)
DEFAULT_FLAGS = (
    Flag.MMAP | Flag.MMAP2 | Flag.COMM | Flag.COMM_EXEC | Flag.TASK | Flag.SAMPLE_ID_ALL
) | Flag.EXCLUDE_GUEST

CONTEXT_HYPERVISOR = 2**64 - 32
CONTEXT_KERNEL = 2**64 - 128
CONTEXT_USER = 2**64 - 512
CONTEXT_USER_DEFERRED = 2**64 - 640
CONTEXT_GUEST = 2**64 - 2048
CONTEXT_GUEST_KERNEL = 2**64 - 2176
CONTEXT_GUEST_USER = 2**64 - 2560

BRANCH_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 11, 1 << 17, 1 << 19

# (type, config) of the events that can be made by name alone.
KNOWN_EVENTS = {
    "cycles": (0, 0),
    "instructions": (0, 1),
    "cache-misses": (0, 3),
    "branches": (0, 4),
    "cpu-clock": (1, 0),
    "task-clock": (1, 1),
    "page-faults": (1, 2),
    "context-switches": (1, 3),
    "dummy": (1, 9),
    "offcpu-time": (1, 10),
}

_FILLER = 0x5A5A5A5A5A5A5A5A  # in fields that nothing should read


class Branch(NamedTuple):
    source: int
    target: int
    cycles: int = 0


@dataclass(eq=False)
class Event:
    """One attr. A Recording gives it ids, unless it has some."""

    name: str = "cpu-clock"
    fields: int = DEFAULT_FIELDS
    type: int | None = None  # with `config`, looked up by name if not given
    config: int = 0
    period: int = 1000  # or the frequency, with Flag.FREQ
    flags: int = DEFAULT_FLAGS
    precise: int = 0
    read_format: int = 0
    branch_type: int = 0
    user_registers: int = 0  # a mask of perf's register numbers
    interrupt_registers: int = 0
    stack_size: int = 0
    clock: int = 0
    size: int = 128
    ids: list[int] | None = None

    def __post_init__(self):
        if self.type is None:
            self.type, self.config = KNOWN_EVENTS[self.name.split(":")[0]]

    @classmethod
    def dwarf(cls, name="cpu-clock", user_registers=0xFF0FFF, stack_size=8192, **options):
        """As `--call-graph dwarf` sets it up; the default mask is that of x86-64."""
        event = cls(name, user_registers=user_registers, stack_size=stack_size, **options)
        event.fields |= Field.REGS_USER | Field.STACK_USER
        event.flags |= Flag.EXCLUDE_CALLCHAIN_USER
        return event

    def attr(self, order):
        flags = [(bit, 1, 1) for bit in range(64) if int(self.flags) >> bit & 1]
        parts = [
            ("IIQQ", self.type, self.size, self.config, self.period),
            ("QQ", self.fields, self.read_format),
            bit_fields([*flags, (15, 2, self.precise)]),
            bytes(24),
            ("QQ", self.branch_type, self.user_registers),
            ("IiQ", self.stack_size, self.clock, self.interrupt_registers),
        ]
        size = self.size or 64
        return pack(order, parts).ljust(size, b"\0")[:size]

    def _select(self, *candidates):
        return [part for field, *parts in candidates if self.fields & field for part in parts]

    def trailer(self, pid, tid, time, cpu, id):
        if not self.flags & Flag.SAMPLE_ID_ALL:
            return []
        return self._select(
            (Field.TID, ("II", pid % 2**32, tid % 2**32)),
            (Field.TIME, ("Q", time)),
            (Field.ID, ("Q", id)),
            (Field.STREAM_ID, ("Q", id)),
            (Field.CPU, ("II", cpu, 0)),
            (Field.IDENTIFIER, ("Q", id)),
        )

    def _counters(self, counters):
        def present(*candidates):
            return [value for bit, value in candidates if self.read_format & bit]

        times = present((ReadFormat.TIME_ENABLED, _FILLER), (ReadFormat.TIME_RUNNING, _FILLER))
        rows = [
            [value, *present((ReadFormat.ID, id), (ReadFormat.LOST, 0))] for id, value in counters
        ]
        if self.read_format & ReadFormat.GROUP:
            return words([len(rows), *times, *(word for row in rows for word in row)])
        return words([rows[0][0], *times, *rows[0][1:]])

    def _branches(self, branches):
        parts = [("Q", len(branches))]
        if self.branch_type & BRANCH_HW_INDEX:
            parts.append(("Q", _FILLER))
        for branch in branches:
            parts.append(("QQ", branch.source, branch.target))
            parts.append(bit_fields([(1, 1, 1), (4, 16, branch.cycles)]))
        if self.branch_type & BRANCH_COUNTERS:
            parts.append(words([_FILLER] * len(branches)))
        return parts

    @staticmethod
    def _registers(mask, values, abi):
        if values is None:
            return ("Q", 0)
        return words([abi, *(values.get(bit, 0) for bit in range(64) if mask >> bit & 1)])

    def _stack(self, stack):
        if stack is None:
            return [("Q", 0)]
        valid = stack[: self.stack_size]
        return [("Q", self.stack_size), valid.ljust(self.stack_size, b"\x5a"), ("Q", len(valid))]

    def sample_body(
        self,
        *,
        ip,
        pid,
        tid,
        time,
        cpu,
        id,
        chain,
        period=None,
        address=0,
        counters=None,
        raw=b"",
        branches=(),
        registers=None,
        abi=2,
        stack=None,
        weight=0,
        data_source=0,
        cgroup=0,
        aux=b"",
    ):
        """Only what `fields` selects is written.

        `counters` is [(id, running total)]; `registers` is {perf's number: value}; `stack` is the
        bytes from the stack pointer up.
        """
        raw += bytes(-(len(raw) + 4) % 8)
        return self._select(
            (Field.IDENTIFIER, ("Q", id)),
            (Field.IP, ("Q", ip)),
            (Field.TID, ("II", pid % 2**32, tid % 2**32)),
            (Field.TIME, ("Q", time)),
            (Field.ADDR, ("Q", address)),
            (Field.ID, ("Q", id)),
            (Field.STREAM_ID, ("Q", id)),
            (Field.CPU, ("II", cpu, 0)),
            (Field.PERIOD, ("Q", self.period if period is None else period)),
            (Field.READ, self._counters(counters or [(id, 0)])),
            (Field.CALLCHAIN, counted_words(chain)),
            (Field.RAW, ("I", len(raw)), raw),
            (Field.BRANCH_STACK, *self._branches(branches)),
            (Field.REGS_USER, self._registers(self.user_registers, registers, abi)),
            (Field.STACK_USER, *self._stack(stack)),
            (Field.WEIGHT | Field.WEIGHT_STRUCT, ("Q", weight)),
            (Field.DATA_SRC, ("Q", data_source)),
            (Field.TRANSACTION, ("Q", _FILLER)),
            (Field.REGS_INTR, self._registers(self.interrupt_registers, {}, abi)),
            (Field.PHYS_ADDR, ("Q", _FILLER)),
            (Field.CGROUP, ("Q", cgroup)),
            (Field.DATA_PAGE_SIZE, ("Q", 4096)),
            (Field.CODE_PAGE_SIZE, ("Q", 4096)),
            (Field.AUX, ("Q", len(aux)), aux),
        )
