"""Small recordings that between them hold every kind of record and field that is read."""

import struct

from support.perfdata import (
    CONTEXT_USER_DEFERRED,
    KERNEL_START,
    PID,
    Branch,
    Event,
    Feature,
    Field,
    Flag,
    Mode,
    ReadFormat,
    Recording,
    Type,
    features,
)
from support.perfdata.event import BRANCH_CALL_STACK, IP, SP
from support.simpleperf import EVENT_ID, JIT_METHOD, KALLSYMS, SPLIT, SPLIT_END, Kind, Simpleperf
from support.tracepoints import Switches, Traced

CODE = 0x400000
MACHINES = {3: "i686", 21: "ppc64le", 22: "s390x", 40: "armv7l", 62: "x86_64", 183: "aarch64"}
MACHINES |= {8: "mips64", 258: "loongarch64"}


def processes():
    made = Recording()
    made.map_kernel()
    made.map_kernel(KERNEL_START + 0x500, 0x100, "/lib/modules/disk.ko")
    made.comm("app", exec=True)
    made.mmap(CODE, 0x4000, "/app", build_id=b"\1" * 20)
    made.mmap(CODE + 0x1000, 0x1000, "//anon", old=True)
    made.mmap(CODE + 0x8000, 0x1000, f"/jit-{PID}.dump")
    made.mmap(CODE + 0x9000, 0x1000, "[vdso]")
    made.build_id("[kernel.kallsyms]", b"\2" * 20, Mode.KERNEL)
    made.sample(CODE, [CODE + 0x1100, CODE + 0x9100], kernel=[KERNEL_START + 0x110])
    made.fork(PID + 1)
    made.round()
    made.ksymbol(KERNEL_START - 0x100, 0x100, "bpf_prog")
    made.sample(CODE + 0x2000, pid=PID + 1, kernel=[KERNEL_START - 8, KERNEL_START + 0x510])
    made.sample(CODE, chain=[CONTEXT_USER_DEFERRED, 7])
    made.deferred_callchain(7, [CODE + 8])
    made.exit(PID + 1)
    made.lost(3)
    made.lost_samples(2)
    made.hardware_trace(bytes(8))
    made.add(Type.TIME_CONV, ("5Q2B6x", 1, 2, 0, 0, 0, 1, 0))
    return made


def every_field():
    fields = sum(Field) - Field.WEIGHT_STRUCT
    options = {"read_format": sum(ReadFormat), "user_registers": 0x1C0, "stack_size": 16}
    leader = Event("cycles", fields, branch_type=BRANCH_CALL_STACK, **options)
    leader.flags |= Flag.FREQ
    made = Recording(leader, Event("instructions", fields, **options))
    made.features[Feature.PMU_MAPPINGS] = features.pmu_mappings({4: "cpu"})
    made.features[Feature.GROUP_DESC] = [("I", 1), *features.string("group"), ("II", 0, 2)]
    made.features[Feature.SAMPLE_TIME] = [("QQ", made.time, made.time + 9000)]
    made.features[Feature.CLOCK_DATA] = [("IIQQ", 1, 1, 2**60, made.time)]
    made.features[Feature.E_MACHINE] = [("II", 62, 0)]
    made.cgroup(5, "/slice")
    made.mmap(CODE, 0x1000, "/app", prot=3)
    for total in 10, 30:
        made.sample(
            CODE,
            counters=[(event.ids[0], total) for event in made.events],
            branches=[Branch(CODE + 8, CODE)],
            registers={SP: 0x1000, IP: CODE},
            stack=bytes(16),
            address=CODE,
            weight=3,
            data_source=0x142,
            cgroup=5,
        )
    return made


def tracepoints():
    made = Traced()
    made.call_write(1, 100)
    made.call_open(b"/etc/motd")
    return made


def switches():
    made = Switches(Event("offcpu-time"))
    for _ in range(2):
        made.sample_switch(CODE, time=None)
        made.switch(out=True)
        made.switch(out=False, other=(0, 0))
    made.sample(CODE, event=made.events[1], time=2**64 - 2**32)
    return made


def later_layouts():
    made = Recording(*(Event.dwarf(user_registers=0x180, stack_size=16) for _ in range(2)))
    made.events[1].fields |= 1 << 25
    for event in made.events:
        dump = {"registers": {SP: 0x1000, IP: CODE}, "stack": bytes(16)}
        made.sample(CODE, event=event, abi=6, **dump).parts.insert(-3, ("6Q", 1, 1, 1, 1, 0, 0))
    return made


def synthetic():
    return [make() for make in (processes, every_field, tracepoints, switches, later_layouts)]


def from_android(feature):
    made = Simpleperf(feature=feature, timestamp=1, record_stat="userspace_lost_samples=1")
    text = f"{KERNEL_START:x} T _stext\n{KERNEL_START + 0x500:x} t read\t[disk]\n".encode()
    made.add(SPLIT, ("IHHI", KALLSYMS, 0, len(text) + 12, len(text)))
    made.add(SPLIT, text)
    made.add(SPLIT_END)
    made.add(EVENT_ID, ("QQQ", 1, 0, 7))
    made.map_kernel(KERNEL_START + 0x500, 0x100, "[disk]")
    files = {"[kernel.kallsyms]": Kind.KERNEL, "[disk]": Kind.MODULE, "/a.apk!/b.so": Kind.ELF}
    files |= {"/a.vdex": Kind.DEX, "/jit": Kind.ELF, f"perf-{PID}.map": Kind.SYMBOL_MAP}
    for path, kind in files.items():
        made.store(path, kind, [(0, 9, "_Z1av"), (CODE + 0x2000, 0x2000, "a.b")])
    made.listed(CODE, 0x1000, "/a.apk!/b.so")
    made.listed(CODE + 0x1000, 0x1000, "/a.vdex", prot=1)
    made.listed(CODE + 0x2000, 0x1000, "/jit", prot=JIT_METHOD)
    made.callchain([CODE + 0x1000 * i for i in range(4)], made.time)
    made.sample(CODE, kernel=[KERNEL_START + 0x501, KERNEL_START], time=made.time)
    return made


def running(program):
    """Every register, and every word of the stack, points into the program's code."""
    dumps = Event.dwarf(user_registers=2**34 - 1, stack_size=128)
    made = Recording(dumps, Event("task-clock"), arch=MACHINES.get(program.machine, "riscv64"))
    address = made.load(program, path="/program", identify="mmap").address(program.entry)
    text = program.sections[".text"]
    places = [address - program.entry + text.address + text.size * i // 64 * 4 for i in range(16)]
    stack = struct.pack(f"<16{'Q' if program.is_64 else 'I'}", *places)
    for place in places[3], places[9]:
        registers = dict.fromkeys(range(34), place)
        made.sample(place, registers=registers, abi=1 + program.is_64, stack=stack)
    made.sample(places[5], places[6:9], event=made.events[1])
    return made


def rivals(programs):
    """Processes that had different programs at one path."""
    made = Recording()
    for pid, program in enumerate(programs, PID):
        loaded = made.load(program, path="/program", pid=pid, inode=pid)
        made.sample(loaded.address(program.entry), pid=pid)
    return made
