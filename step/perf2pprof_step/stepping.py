"""Runs a program one instruction at a time.

Start-up takes far more instructions than the rest. So if the program sends itself SIGALRM, the
calls that return before then run at full speed. A first run shows which do not: their return
addresses are on the stack at that signal.
"""

from dataclasses import dataclass
from pathlib import Path

from . import Failure
from .elf import PAGE, Elf
from .machine import Machine
from .mappings import Mapping, Mappings
from .qemu import SIGALRM, SIGTRAP, start_qemu
from .shadow import LONGEST_CALL, Shadow, Step
from .state import StateReader

_LONGEST_ATOMIC_LOOP = 16  # steps


@dataclass
class Subject:
    machine: Machine
    qemu: str
    sysroot: Path | None
    program: Elf
    arguments: list[str]

    @property
    def command(self) -> list[str]:
        return [str(self.program.path.absolute()), *self.arguments]


@dataclass
class Run:
    steps: list[Step]
    mappings: list[Mapping]
    register_size: int


def _within_page(address: int) -> int:
    """What is the same in every run, whatever bits a return address carries."""
    return address % PAGE & ~1


def _words_at_start_signal(subject: Subject) -> set[int] | None:
    with start_qemu(subject.qemu, subject.sysroot, subject.command) as qemu:
        reader = StateReader(qemu, subject.machine, subject.program)
        signal = qemu.run()
        while signal not in (None, SIGALRM):
            signal = qemu.run(signal or 0)
        if signal is None:
            return None
        state = reader.read()
    size, order = subject.program.word_size, subject.program.byte_order
    stack = (state.stack[at : at + size] for at in range(0, len(state.stack), size))
    words = [state.link, *state.registers, *(int.from_bytes(word, order) for word in stack)]
    return {_within_page(word) for word in words}


def _exits_of_endless_loop(steps: list[Step]) -> set[int]:
    """On some machines a step makes a conditional store fail, so that its loop never ends."""
    recent = [step.state for step in steps[-_LONGEST_ATOMIC_LOOP:]]
    if recent[-1] not in recent[:-2]:
        return set()
    loop = {state.pc for state in recent[recent.index(recent[-1]) :]}
    return {pc + size for pc in loop for size in range(1, LONGEST_CALL)} - loop


def _try_stepping(
    subject: Subject, most_steps: int, folder: Path, pending_at_start: set[int] | None
) -> Run | None:
    """If a call that was passed over does not return, it joins the set, and there is no result."""
    with start_qemu(subject.qemu, subject.sysroot, subject.command) as qemu:
        reader = StateReader(qemu, subject.machine, subject.program)
        mappings = Mappings(qemu, subject.program, subject.sysroot, folder)
        state = reader.read()
        shadow = Shadow(state, 0 if subject.machine.link else subject.program.word_size)
        signal: int | None = SIGTRAP
        call = None
        while True:
            mappings.cover(state.pc)
            if len(shadow.steps) > most_steps:
                raise Failure(f"the program takes more than {most_steps} steps; see --max-steps")
            if signal == SIGALRM:
                pending_at_start = None
            delivered = 0 if signal in (None, SIGTRAP, SIGALRM) else signal or 0
            if call and pending_at_start and _within_page(call.returns_to) not in pending_at_start:
                signal = qemu.run_to({call.returns_to})
                if signal != SIGTRAP:
                    pending_at_start.add(_within_page(call.returns_to))
                    return None
            elif not delivered and (exits := _exits_of_endless_loop(shadow.steps)):
                signal = qemu.run_to(exits)
            else:
                signal = qemu.step(delivered)
            if signal is None:
                return Run(shadow.steps, mappings.found, reader.register_size)
            state = reader.read()
            if delivered:
                shadow.enter_handler(state)
            call = None if delivered else shadow.advance(state)


def step_through(subject: Subject, most_steps: int, folder: Path) -> Run:
    """Code that has no file is given one in `folder`."""
    pending_at_start = _words_at_start_signal(subject)
    while not (run := _try_stepping(subject, most_steps, folder, pending_at_start)):
        pass
    return run
