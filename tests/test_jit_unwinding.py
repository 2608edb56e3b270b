"""Stack dumps through code whose unwind tables are in a jitdump."""

import random
import struct

import pytest
from support import compile_source, convert, need_x86_64
from support.jit import CODE, DUMP, Dump, jit_recording, unwind_data, write_under
from support.perfdata import PID, Event, Flag
from support.perfdata.event import IP, SP
from support.windows import SECOND, convert_windows, live_pipe

FP = 6
STACK = 0x7FFC00001000
SIZE = 0x2B
ROOTS = "zero", "one", "two", "three"
CUT = "[truncated stack]"
V8 = 0xDEADBEEF


def pushed(words):
    """DW_CFA_def_cfa_offset, for so many words on top of the return address."""
    return bytes([0x0E, 8 + 8 * words])


def pushed_by_expression(words):
    return bytes([0x0F, 2, 0x77, 8 + 8 * words])


def advance(size):
    return bytes([0x40 + size])


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need_x86_64()
    source = "".join(
        f".type {name}, @function\n{name}: .cfi_startproc; .cfi_undefined rip; call zero; nop\n"
        f".cfi_endproc; .size {name}, . - {name}\n"
        for name in ROOTS
    )
    output = tmp_path_factory.mktemp("roots") / "roots"
    return compile_source(output, source, "-nostdlib", "-pie", "-Wl,-e,0", suffix=".s")


class Runtime:
    """Word N of each stack returns to the root named N, so the root shows which rule was used."""

    def __init__(self, program, root, **options):
        self.root, self.dump = root, Dump(**options)
        flags = Event().flags | Flag.USE_CLOCKID
        self.recording = jit_recording(Event.dwarf(stack_size=64, flags=flags, clock=1))
        write_under(root, "/roots", program.read_bytes())
        app = self.recording.load(program, path="/roots")
        self.returns = [app.address(name) + 5 for name in ROOTS]
        self.recording.mmap(0x7F0000000000, 0x1000, DUMP)

    def load(self, time, offset, name, rules):
        self.dump.unwinding(time, unwind_data(SIZE, (0, SIZE, rules)))
        return self.dump.load(time, offset, SIZE, name)

    def sample(self, time, offset, top=(), fp=0, pid=PID):
        stack = struct.pack(f"<{len(top) + len(ROOTS)}Q", *top, *self.returns)
        registers = {IP: CODE + offset, SP: STACK, FP: fp}
        self.recording.sample(
            CODE + offset, registers=registers, stack=stack, time=time * SECOND, pid=pid
        )

    def save(self):
        write_under(self.root, DUMP, self.dump.data)

    def convert(self, *flags):
        self.save()
        return convert(self.recording, "--symfs", self.root, *flags)

    def stacks(self):
        return self.convert().profile.stacks()


@pytest.fixture
def runtime(program, tmp_path):
    return Runtime(program, tmp_path)


def test_each_address_has_the_rule_of_its_row(runtime):
    runtime.load(10, 0, "f", advance(4) + pushed(1) + advance(6) + pushed(3))
    for offset in (3, 4, 9, 10, 11, SIZE - 1):
        runtime.sample(11, offset)
    assert runtime.stacks() == {("f", "zero"): 1, ("f", "one"): 2, ("f", "three"): 3}


def test_a_call_that_ends_its_function_has_that_functions_rule(runtime):
    runtime.load(10, 0, "caller", pushed(1))
    runtime.load(10, SIZE, "next", pushed(2))
    runtime.load(10, 0x100, "leaf", b"")
    runtime.sample(11, 0x100, top=[CODE + SIZE])
    assert runtime.stacks() == {("leaf", "caller", "one"): 1}


@pytest.mark.parametrize("header_first", [False, True])
def test_a_table_may_have_several_entries_and_moves_with_its_code(runtime, header_first):
    entries = (0, 8, pushed(1)), (16, 8, pushed(2))
    runtime.dump.unwinding(10, unwind_data(SIZE, *entries, header_first=header_first))
    runtime.dump.move(20, runtime.dump.load(10, 0, SIZE, "f"), 0, 0x203, SIZE)
    for time, start in (15, 0), (25, 0x203):
        for offset in 7, 8, 16:
            runtime.sample(time, start + offset)
    assert runtime.stacks() == {("f", "one"): 2, ("f", CUT): 2, ("f", "two"): 2}


def test_an_entry_as_long_as_its_code_starts_with_it(runtime):
    runtime.dump.unwinding(10, unwind_data(SIZE, (0, SIZE, advance(4) + pushed(1)), error=8))
    runtime.dump.load(10, 0, SIZE, "f")
    runtime.sample(11, 4)
    assert runtime.stacks() == {("f", "one"): 1}


@pytest.mark.threads
def test_a_reused_address_has_the_table_of_its_time(runtime):
    runtime.load(10, 0, "first", pushed(1))
    runtime.load(20, 0, "second", pushed_by_expression(2))
    runtime.dump.load(30, 0, SIZE, "bare")
    for time in (15, 25, 35):
        for _ in range(4000):
            runtime.sample(time, 4)
    runtime.save()
    path = runtime.recording.write(runtime.root / "perf.data")
    runs = [convert(path, "--symfs", runtime.root, "-j", jobs) for jobs in (1, 4)]
    expected = ("first", "one"), ("second", "two"), ("bare", CUT)
    assert runs[0].profile.stacks() == dict.fromkeys(expected, 4000)
    assert runs[0].output == runs[1].output
    windows = convert_windows(runtime.recording, "10s", "--symfs", runtime.root)
    assert [each.stacks() for each in windows.profiles] == [{each: 4000} for each in expected]


def test_tables_outlast_the_growth_of_a_dump_that_is_followed(runtime, tmp_path):
    def pass_time(time):
        for _ in range(3):
            runtime.sample(time, 4)
            runtime.recording.round()

    runtime.load(0, 0, "old", pushed_by_expression(1))
    runtime.dump.unwinding(0, unwind_data(SIZE, (0, SIZE, pushed(2))))
    runtime.save()
    (tmp_path / "out").mkdir()
    with live_pipe(tmp_path / "out", runtime.recording, "--every", "10s", "--symfs", tmp_path) as p:
        pass_time(15)
        pass_time(25)
        p.send()
        assert p.next_window().stacks() == {("old", "one"): 3}
        written = len(runtime.dump.data)
        runtime.dump.load(26, 0x100, SIZE, "new")
        with open(tmp_path / DUMP.lstrip("/"), "ab") as file:
            file.write(runtime.dump.data[written:] + struct.pack("<IIQ", 9, 1 << 20, 0))
            file.write(bytes((1 << 20) - 16))
        runtime.sample(27, 0x104)
        p.send()
        profiles, _ = p.finish()
    assert [each.stacks() for each in profiles] == [{("old", "one"): 3, ("new", "two"): 1}]


def test_a_child_with_its_own_dump_has_its_parents_for_inherited_code(runtime):
    child, recording = PID + 1, runtime.recording
    runtime.load(10, 0, "inherited", pushed(1))
    runtime.dump.data += runtime.dump.data[-50:]  # both write out the buffer that was forked
    runtime.load(30, 0, "parent's", pushed(2))
    own = Dump()
    own.unwinding(20, unwind_data(SIZE, (0, SIZE, b"")))
    own.load(20, 0x100, SIZE, "child's")
    write_under(runtime.root, f"/jit-{child}.dump", own.data)
    recording.time = 19 * SECOND
    recording.fork(child)
    recording.mmap(0x7F0000000000, 0x1000, f"/jit-{child}.dump", pid=child)
    runtime.sample(31, 4)
    runtime.sample(31, 0x104, top=[CODE + 5], pid=child)
    expected = {("parent's", "two"): 1, ("child's", "inherited", "one"): 1}
    assert runtime.stacks() == expected

    recording.exit(PID, time=32 * SECOND)
    for time in range(100, 1000, 100):
        runtime.sample(time, 0x104, top=[CODE + 5], pid=child)
        recording.round()
    last = convert_windows(recording, "100s", "--symfs", runtime.root).profiles[-1]
    assert last.stacks() == {("child's", "inherited", "one"): 1}


@pytest.mark.parametrize(("padding", "root"), [(0, "zero"), (V8, "two")])
def test_v8_is_not_believed_while_it_drops_arguments(program, tmp_path, padding, root):
    runtime = Runtime(program, tmp_path, padding=padding)
    frame_pointer_saved = b"\x86\x02"
    runtime.load(10, 0, "f", pushed(1) + frame_pointer_saved + advance(8) + pushed(0))
    runtime.sample(11, 12, fp=STACK + 8)
    assert runtime.stacks() == {("f", root): 1}


def test_a_header_alone_leaves_the_frame_pointer_in_charge(runtime):
    runtime.dump.unwinding(10, unwind_data(SIZE)[-20:])
    runtime.dump.load(10, 0, SIZE, "f")
    runtime.sample(11, 4, fp=STACK + 16)
    run = runtime.convert()
    assert run.profile.stacks() == {("f", "three"): 1}
    assert "damaged" not in run.stderr


def test_a_damaged_table_costs_only_its_own_function(runtime):
    chance = random.Random(1)
    sound = unwind_data(SIZE, (0, SIZE, advance(2) + pushed_by_expression(1)))
    runtime.dump.unwinding(10, sound, header_size=len(sound) + 1)
    runtime.dump.load(10, 0x40, SIZE, "damaged")
    for offset in range(0x80, 0x20000, 0x40):
        data = bytearray(sound[: chance.choice([len(sound), chance.randrange(len(sound)) + 1])])
        data[chance.randrange(len(data))] = chance.randrange(256)
        runtime.dump.unwinding(10, bytes(data))
        runtime.dump.load(10, offset, SIZE, "damaged")
        runtime.sample(11, offset + 4)
    runtime.load(10, 0, "sound", pushed(2))
    runtime.sample(11, 4)
    run = runtime.convert()
    assert run.profile.stacks()["sound", "two"] == 1
    assert run.profile.total() == 0x20000 // 0x40 - 1
    assert "a jitdump is damaged" in run.stderr
