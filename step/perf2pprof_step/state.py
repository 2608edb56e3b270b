"""The registers and stack of the program at one instruction."""

from typing import NamedTuple

from . import Failure
from .elf import Elf
from .machine import Machine
from .qemu import Qemu

LARGEST_DUMP = 64000  # a record has at most 65535 bytes


class State(NamedTuple):
    pc: int
    sp: int
    link: int  # where a call would have left its return address: a register, or the stack's top
    registers: list[int]  # in perf's order
    stack: bytes


class StateReader:
    def __init__(self, qemu: Qemu, machine: Machine, program: Elf):
        self._qemu, self._program = qemu, program
        self._mask = (1 << 8 * program.word_size) - 1
        described = qemu.described_registers()
        available = len(qemu.registers())
        if not described:
            size = machine.register_size or program.word_size
            described = [(str(number), size) for number in range(available // size)]

        places, at = {}, 0
        for number, (name, size) in enumerate(described):
            if at + size <= available:
                places[name] = places[str(number)] = slice(at, at + size)
            at += size

        def place_of(name: str) -> slice:
            if name not in places:
                known = " ".join(each for each, _ in described if each in places)
                raise Failure(f"{machine.name} has no register {name}; qemu gives {known}")
            return places[name]

        self._pc, self._sp = place_of(machine.pc), place_of(machine.sp)
        self._link = place_of(machine.link) if machine.link else None
        self._sampled = [place_of(name) for name in machine.registers.values()]
        self.register_size = self._sp.stop - self._sp.start
        # The arguments lie above the first frame. A few words of them are as good as all.
        self._top = self._address(qemu.registers()[self._sp]) + 4 * program.word_size

    def _address(self, data: bytes) -> int:
        return int.from_bytes(data, self._program.byte_order) & self._mask

    def read(self) -> State:
        data = self._qemu.registers()
        pc, sp = self._address(data[self._pc]), self._address(data[self._sp])
        size = self._top - sp if 0 < self._top - sp < LARGEST_DUMP else LARGEST_DUMP
        stack = self._qemu.memory(sp, size)
        if self._link:  # the lowest bit may select an instruction set
            pc, link = pc & ~1, self._address(data[self._link]) & ~1
        else:
            link = self._address(stack[: self._program.word_size])
        order = self._program.byte_order
        return State(pc, sp, link, [int.from_bytes(data[at], order) for at in self._sampled], stack)
