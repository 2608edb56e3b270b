"""The true stack, from watching the pc, the stack pointer and the return address alone.

A call is a step that leaves a return address just after itself, and goes elsewhere. It has returned
when the pc is at that address, with the stack pointer back where it was. Some facts show only
later, such as where a signal handler returns to, so stacks are spelled out after the last step.
"""

from dataclasses import dataclass, field, replace

from .state import State

LONGEST_CALL = 16  # with its delay slot


@dataclass(eq=False)
class Frame:
    outer: "Frame | None"
    addresses: list[int]  # what it adds to a stack
    returns_to: int
    sp: int  # after the return
    interrupted: State | None = None  # by a signal
    is_in_trampoline: bool = False  # the signal's handler has returned

    @property
    def may_be_jump(self) -> bool:
        """Whether the caller has no frame, like a stub that calls the loader to go on for it."""
        outer = self.outer
        return outer is not None and outer.sp == self.sp and not self.interrupted


@dataclass
class Step:
    state: State
    frame: Frame | None
    # Inside longjmp(), the place that it leads to is as good a caller as the one that it left.
    other_frames: list[Frame] = field(default_factory=list)

    def stacks(self) -> list[list[int]]:
        """The pc, then the first byte of each call."""
        found = []
        for frame in [self.frame, *self.other_frames]:
            found.append([self.state.pc])
            while frame:
                found[-1] += frame.addresses
                frame = frame.outer
        return found


class Shadow:
    def __init__(self, first: State, pushed_size: int):
        """`pushed_size` is what a call takes from the stack: 0 with a link register."""
        self.steps = [Step(first, None)]
        self._pushed_size = pushed_size
        self._frame: Frame | None = None
        self._calls: dict[int, int] = {}  # the address of each, by its return address
        self._returned: dict[tuple[int, int], Frame] = {}

    def _frames(self) -> list[Frame]:
        frames, frame = [], self._frame
        while frame:
            frames.append(frame)
            frame = frame.outer
        return frames

    def _call_address(self, old: State, new: State) -> int | None:
        if not 0 < new.link - old.pc <= LONGEST_CALL or old.pc < new.pc <= new.link:
            return None
        if self._pushed_size:
            return old.pc if new.sp == old.sp - self._pushed_size else None
        if new.link != old.link:
            return old.pc
        # The register may be as the same call left it before, or else be set a step ahead.
        earlier = self.steps[-2].state if len(self.steps) > 1 else old
        is_restored = self._frame and self._frame.returns_to == new.link
        if earlier.link != new.link and earlier.pc < old.pc and not is_restored:
            address = earlier.pc
        else:
            address = self._calls.get(new.link, new.link)
        return address if address in (old.pc, earlier.pc) and address <= old.pc else None

    def _enter(self, old: State, new: State) -> bool:
        address = self._call_address(old, new)
        if address is None:
            return False
        if address != old.pc:
            self.steps.pop()  # a delay slot, where an interrupt would report the branch
        self._calls[new.link] = address
        self._frame = Frame(self._frame, [address], new.link, new.sp + self._pushed_size)
        return True

    def _leave(self, new: State) -> bool:
        frames = self._frames()
        for depth, frame in enumerate(frames):
            if new.pc == frame.returns_to and new.sp >= frame.sp and not frame.interrupted:
                for inner in frames[:depth]:
                    inner.addresses = []  # that call served as a jump
                self._returned[new.pc, new.sp] = frame
                self._frame = frame.outer
                return True
        return False

    def _take_over(self, new: State) -> None:
        """A callee that puts back its caller's return address shows that the call was a jump."""
        frame = self._frame
        if frame and frame.outer and frame.may_be_jump and not self._pushed_size:
            if (new.link, new.sp) == (frame.outer.returns_to, frame.sp):
                frame.addresses = []
                self._frame = frame.outer

    def _jump_out(self, new: State) -> None:
        """longjmp() makes a call return for a second time."""
        again = self._returned.get((new.pc, new.sp))
        if not again or not self._frame or again.outer not in self._frames()[1:]:
            return
        for step in reversed(self.steps):
            if step.frame is self._frame.outer:
                break
            if step.frame is self._frame:
                step.other_frames.append(again)
        self._frame = again.outer

    def advance(self, new: State) -> Frame | None:
        """Notes a step. Returns the frame of the call, if it surely was one."""
        old, frame = self.steps[-1].state, self._frame
        if frame and frame.interrupted and frame.is_in_trampoline:
            if not 0 < new.pc - old.pc <= LONGEST_CALL:  # the trampoline has made its system call
                old, self._frame = frame.interrupted, frame.outer
        elif frame and frame.interrupted and self._leaves_handler(frame, old, new):
            self._frame = replace(frame, addresses=frame.addresses[:], is_in_trampoline=True)
            frame.addresses.insert(0, new.pc)
        is_call = not self._leave(new) and self._enter(old, new)
        if not is_call:
            self._jump_out(new)
            self._take_over(new)
        self.steps.append(Step(new, self._frame))
        return self._frame if is_call and self._frame and not self._frame.may_be_jump else None

    def _leaves_handler(self, frame: Frame, old: State, new: State) -> bool:
        if self._pushed_size:
            return (new.pc, new.sp) == (old.link, old.sp + self._pushed_size)
        return (new.pc - frame.returns_to) % 2**32 == 0  # the first instruction may have signed it

    def enter_handler(self, new: State) -> None:
        """qemu stops only after the handler's first instruction."""
        old = self.steps[-1].state
        self._frame = Frame(self._frame, [old.pc], new.link, new.sp, old)
        self.steps.append(Step(new, self._frame))
