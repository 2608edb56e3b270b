"""Stack dumps laid out from a list of calls, over a program whose frames have known sizes."""

import struct
from collections import Counter

from .converter import convert
from .perfdata import Event, Recording
from .perfdata.event import IP, SP
from .tools import compile_source, need_x86_64

TOP, DUMP, LARGEST = 0x7FFC00100000, 256, 65528
FRAME_SIZES = {"root": 8, "big": 1024, "odd": 48, "half": 120} | dict.fromkeys(
    ["main", "one", "other", "visit", "walk", "leaf"], 32
)


def build_framed_program(output):
    """Each function has two calls. They return to NAME.1 and NAME.2."""
    need_x86_64()
    lines = []
    for name, size in FRAME_SIZES.items():
        rule = ".cfi_undefined rip" if name == "root" else f".cfi_def_cfa_offset {size}"
        lines += [f".type {name}, @function", f"{name}: .cfi_startproc; {rule}"]
        lines += [f"call leaf\n{name}.{call}: nop" for call in (1, 2)]
        lines += [".cfi_endproc", f".size {name}, . - {name}"]
    return compile_source(
        output, "\n".join(lines) + "\n", "-nostdlib", "-pie", "-Wl,-e,0", suffix=".s"
    )


class Stacks(Recording):
    """Lays out stacks, given root first, and keeps as much of each as its event's dump holds."""

    def __init__(self, program, *events):
        super().__init__(*events or [Event.dwarf(stack_size=DUMP)])
        self.app = self.load(program)

    def see(self, calls, event=None, **options):
        event, memory, address = event or self.events[0], b"", 0
        for call in calls.split():
            name = call.partition(".")[0]
            memory = bytes(FRAME_SIZES[name] - 8) + struct.pack("<Q", address) + memory
            address = self.app.address(call if "." in call else f"{call}.1")
        registers = {IP: address, SP: TOP - len(memory)}
        stack = (memory + bytes(DUMP))[: event.stack_size]
        self.sample(address, registers=registers, stack=stack, event=event, **options)
        return self

    def spell(self, sample):
        """Root first, with + for a joined one."""
        starts = sorted((self.app.address(name), name) for name in FRAME_SIZES)
        names = [
            max(each for each in starts if each[0] <= at.address)[1] if at.address else "..."
            for at in reversed(sample.stack)
        ]
        return " ".join(names) + "+" * (sample.labels.get("stack") == "joined")

    def found(self, *flags):
        return Counter(convert(self, *flags).profile.group(self.spell, "samples"))
