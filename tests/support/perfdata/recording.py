"""A recording under construction."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..elf import ET_EXEC, Elf
from ..oracles import disassemble
from . import features, layouts
from .event import CONTEXT_KERNEL, CONTEXT_USER, Event
from .features import Feature
from .wire import Mode, Record, Type, counted_words, text

PID = 1000
KERNEL_START = 0xFFFFFFFF81000000
PAGE = 4096

MISC_DATA = MISC_EXEC = MISC_SYNTHESIZED = MISC_SWITCH_OUT = 0x2000
MISC_BUILD_ID = MISC_PREEMPTED = 0x4000


@dataclass
class Loaded:
    """An ELF file in a process."""

    elf: Elf
    bias: int  # virtual address minus ELF address

    def address(self, where):
        """The virtual address of a symbol's name or of an ELF address."""
        return self.elf.address(where) + self.bias

    def call(self, caller, callee=""):
        """objdump's first x86 call in `caller` that mentions `callee`, at its virtual address."""
        for instruction in disassemble(self.elf.path, caller):
            if instruction.is_x86_call and callee in instruction.text:
                return instruction._replace(address=self.address(instruction.address))
        raise AssertionError(f"{caller} does not call {callee}")

    def after_call(self, caller, callee=""):
        """The return address of that call."""
        return self.call(caller, callee).end


class Recording:
    """Each method that adds a record returns it, and takes the keywords of `add`.

    `records` and `features` ({number: parts}) may be edited freely. `arch=None` leaves ARCH out.
    """

    def __init__(self, *events, arch="x86_64", hostname="builder", release="6.1.0-built"):
        self.events = list(events) or [Event()]
        for index, event in enumerate(self.events):
            if event.ids is None:
                event.ids = [100 + 10 * index, 101 + 10 * index]
        self.records = []
        self.build_ids = []
        self.time = 1_000_000_000
        self.features = {
            Feature.HOSTNAME: features.string(hostname),
            Feature.OSRELEASE: features.string(release),
            Feature.EVENT_DESC: features.event_descriptions(self.events),
        }
        if arch:
            self.features[Feature.ARCH] = features.string(arch)
        self._next_bias = 0x7F0000000000

    @classmethod
    def on_this_machine(cls, *events, **options):
        """The converter then trusts the host's vDSO, kernel and running processes."""
        return cls(*events, hostname=os.uname().nodename, release=os.uname().release, **options)

    def _context(self, event=None, pid=PID, tid=None, time=None, cpu=0, id=None):
        event = event or self.events[0]
        if time is None:
            time = self.time + 1000
        if time < 2**63:
            self.time = max(self.time, time)
        if id is None:
            id = event.ids[cpu % len(event.ids)] if event.ids else 0
        tid = pid if tid is None else tid
        return event, {"pid": pid, "tid": tid, "time": time, "cpu": cpu, "id": id}

    def add(self, type, *parts, misc=0, payload=b"", size=None, **context):
        """A record of any type, from the parts that wire.py describes. The kernel's get a trailer.

        The context is event, pid, tid, time, cpu and id. Records that perf made up have time 0.
        """
        record = Record(type, list(parts), misc, payload=payload, size=size)
        if type < Type.HEADER_ATTR:
            event, context = self._context(**context)
            record.parts += event.trailer(**context)
            record.time, record.cpu = context["time"], context["cpu"]
        self.records.append(record)
        return record

    def sample(self, ip=0, callers=(), *, kernel=(), chain=None, mode=None, misc=0, **values):
        """A sample at the user address `ip`, under the return addresses `callers`.

        `kernel` is the kernel's part, leaf first; `chain` gives a whole callchain, markers and all.
        The other keywords are the context and those of Event.sample_body.
        """
        keys = ("event", "pid", "tid", "time", "cpu", "id")
        event, context = self._context(**{key: values.pop(key) for key in keys if key in values})
        if chain is None:
            chain = [CONTEXT_KERNEL, *kernel] if kernel else []
            if ip and not event.stack_size:
                chain += [CONTEXT_USER, ip, *callers]
        if mode is None:
            mode = Mode.KERNEL if kernel else Mode.USER
        parts = event.sample_body(ip=kernel[0] if kernel else ip, chain=chain, **context, **values)
        self.records.append(
            Record(Type.SAMPLE, parts, mode | misc, context["time"], context["cpu"])
        )
        return self.records[-1]

    def _add_for_task(self, type, *parts, pid=PID, tid=None, **options):
        tid = pid if tid is None else tid
        return self.add(type, ("II", pid % 2**32, tid % 2**32), *parts, pid=pid, tid=tid, **options)

    def comm(self, name, *, exec=False, **context):
        return self._add_for_task(Type.COMM, text(name), misc=MISC_EXEC * exec, **context)

    def _add_task_event(self, type, pid, tid, parent, parent_tid, **options):
        time = options.setdefault("time", self.time + 1000)
        tid = pid if tid is None else tid
        body = ("IIIIQ", pid, parent, tid, parent if parent_tid is None else parent_tid, time)
        return self.add(type, body, pid=pid, tid=tid, **options)

    def fork(self, pid, *, tid=None, parent=PID, parent_tid=None, synthesized=False, **context):
        """A new thread has the pid of its parent and a tid of its own."""
        misc = MISC_SYNTHESIZED * synthesized
        return self._add_task_event(Type.FORK, pid, tid, parent, parent_tid, misc=misc, **context)

    def exit(self, pid=PID, *, tid=None, parent=1, **context):
        return self._add_task_event(Type.EXIT, pid, tid, parent, None, **context)

    def mmap(
        self,
        start,
        size,
        path,
        offset=0,
        *,
        prot=5,
        build_id=b"",
        mode=Mode.USER,
        old=False,
        inode=1234,
        generation=0,
        **rest,
    ):
        """An MMAP2 record, or with `old` an MMAP. `prot`: 1 read, 2 write, 4 execute."""
        parts = [("QQQ", start, size, offset)]
        misc = mode | rest.pop("misc", 0) | (0 if prot & 4 else MISC_DATA)
        if build_id:
            parts += [bytes([len(build_id), 0, 0, 0]), build_id.ljust(20, b"\0"), ("II", prot, 2)]
            misc |= MISC_BUILD_ID
        elif not old:
            parts += [("IIQQ", 8, 1, inode, generation), ("II", prot, 2)]
        type = Type.MMAP if old else Type.MMAP2
        return self._add_for_task(type, *parts, text(path), misc=misc, **rest)

    def map_kernel(self, start=KERNEL_START, size=0x1000000, name="[kernel.kallsyms]_text", **rest):
        """The kernel's image, or a module if `name` is a path or "[name]"."""
        offset = start if name.startswith("[kernel.kallsyms]") else 0
        options = {"offset": offset, "mode": Mode.KERNEL, "pid": -1, "tid": 0, "time": 0}
        return self.mmap(start, size, name, **options | rest)

    def load(self, file, bias=None, *, path=None, identify="feature", data=False, **context):
        """Maps an ELF file's code as a loader would, under the name `path`; returns a Loaded.

        `identify` says where its build ID goes: "feature", "mmap" or None. `data` maps the other
        segments too, with the anonymous tail of .bss.
        """
        elf = file if isinstance(file, Elf) else Elf(file)
        path = path or elf.path
        if bias is None:
            self._next_bias += 0x10000000
            bias = 0 if elf.type == ET_EXEC else self._next_bias % 2 ** (64 if elf.is_64 else 32)
        build_id = elf.build_id if identify == "mmap" else b""
        if identify == "feature" and elf.build_id:
            self.build_id(path, elf.build_id)
        for segment in (each for each in elf.segments if data or each.flags & 1):
            address, slack = bias + segment.address, segment.address % PAGE
            start, end = address - slack, -(-(address + segment.file_size) // PAGE) * PAGE
            prot = 1 | segment.flags & 2 | 4 * (segment.flags & 1)
            if segment.file_size:
                offset = segment.offset - slack
                self.mmap(start, end - start, path, offset, prot=prot, build_id=build_id, **context)
            else:
                end = start
            if (tail := -(-(address + segment.memory_size) // PAGE) * PAGE - end) > 0:
                self.mmap(end, tail, "//anon", end, prot=prot, **context)
        return Loaded(elf, bias)

    def build_id(self, path, build_id, mode=Mode.USER, has_size=True):
        """An entry of the BUILD_ID feature, which a pipe does not carry."""
        self.build_ids.append(features.build_id_entry(path, build_id, mode, has_size))

    def round(self):
        return self.add(Type.FINISHED_ROUND)

    def lost(self, count, **context):
        return self.add(Type.LOST, ("QQ", self.events[0].ids[0], count), **context)

    def lost_samples(self, count, **context):
        return self.add(Type.LOST_SAMPLES, ("Q", count), **context)

    def switch(self, *, out, preempted=False, other=None, **context):
        """With `other`, the (pid, tid) of the task on the other side, a SWITCH_CPU_WIDE."""
        misc = MISC_SWITCH_OUT * out | MISC_PREEMPTED * preempted
        if other is None:
            return self.add(Type.SWITCH, misc=misc, **context)
        return self.add(Type.SWITCH_CPU_WIDE, ("II", *other), misc=misc, **context)

    def ksymbol(self, address, size, name, *, kind=1, unregister=False, **context):
        return self.add(
            Type.KSYMBOL, ("QIHH", address, size, kind, unregister), text(name), **context
        )

    def cgroup(self, cgroup, path, **context):
        return self.add(Type.CGROUP, ("Q", cgroup), text(path), **context)

    def deferred_callchain(self, cookie, addresses, **context):
        parts = ("Q", cookie), counted_words([CONTEXT_USER, *addresses])
        return self.add(Type.CALLCHAIN_DEFERRED, *parts, misc=Mode.USER, **context)

    def hardware_trace(self, payload):
        return self.add(
            Type.AUXTRACE, ("QQQIIII", len(payload), 0, 0, 0, PID, 0, 0), payload=payload
        )

    def _all_features(self, zstd):
        if self.features is None:
            return None
        extra = {}
        if self.build_ids:
            extra[Feature.BUILD_ID] = [entry.encode for entry in self.build_ids]
        if zstd:
            extra[Feature.COMPRESSED] = [("5I", 1, 1, 1, 4, 528384)]
        return extra | self.features

    def encode(self, layout="file", *, order="<", word_size=8, killed=False, **compression):
        """The bytes of a "file" or "pipe"; `compression` is for layouts.encode_records.

        `word_size=4` is a 32-bit writer, and `killed` a recorder that never finished its header.
        """
        data = layouts.encode_records(self.records, order, **compression)
        described = self._all_features(compression.get("zstd"))
        if layout == "pipe":
            return layouts.pipe_layout(self.events, data, described, order)
        assert layout == "file"
        return layouts.file_layout(self.events, data, described, order, word_size, killed)

    def write(self, path, layout="file", **options):
        """As `encode`, with the layout "directory" of `--threads` too. Returns the path."""
        path = Path(path)
        if layout != "directory":
            path.write_bytes(self.encode(layout, **options))
            return path
        order, word_size = options.pop("order", "<"), options.pop("word_size", 8)
        described = self._all_features(options.get("zstd")) | {Feature.DIR_FORMAT: [("Q", 1)]}
        path.mkdir()
        for name, records in layouts.directory_parts(self.records).items():
            if name == "data":
                data = layouts.encode_records([*records, Record(Type.FINISHED_INIT, [])], order)
                data = layouts.file_layout(self.events, data, described, order, word_size)
            else:
                data = layouts.encode_records(records, order, **options)
            (path / name).write_bytes(data)
        return path
