"""Recordings of Android's simpleperf, built to the format that its source describes."""

import pytest
from support import compile_source, convert, need_tool
from support.perfdata import CONTEXT_USER, PID, Event, Feature, Field, Flag, Mode, Type
from support.perfdata.features import tracepoint_format, tracing_data
from support.perfdata.wire import pack
from support.perfdata.zstd import Stream
from support.simpleperf import (
    EVENT_ID,
    FIELDS,
    FILE,
    FILE2,
    FLAGS,
    JIT_METHOD,
    KALLSYMS,
    SPLIT,
    TRACING_DATA,
    UNWINDING_RESULT,
    Kind,
    Simpleperf,
)

LIBRARY, BYTECODE, JIT = 0x7000010000, 0x7100000000, 0x9C000000
KERNEL, MODULE = 0xFFFFFF8008080000, 0xFFFFFF8000A00000
LIBC = "/apex/com.android.runtime/lib64/bionic/libc.so"

both_features = pytest.mark.parametrize("feature", [FILE, FILE2])


def with_library(*events, **options):
    """`leaf` is at LIBRARY + 0x100, and `ns::run` follows it."""
    recording = Simpleperf(*events, **options)
    recording.listed(LIBRARY, 0x2000, LIBC, 0x3000)
    symbols = [(0x4140, 0x40, "_ZN2ns3runEi"), (0x4100, 0x40, "leaf")]
    recording.store(LIBC, Kind.ELF, symbols, address=0x4010, offset=0x3010)
    return recording


def strict_stacks(recording):
    run = convert(recording, "--strict")
    assert run.warnings == []
    return run.profile.stacks()


@both_features
def test_stored_symbols_name_a_library_that_is_not_here(feature):
    recording = with_library(feature=feature)
    recording.sample(LIBRARY + 0x13C, [LIBRARY + 0x150])
    recording.sample(LIBRARY + 0x180)  # just past the last
    run = convert(recording, "--strict")
    assert run.profile.stacks() == {("leaf", "ns::run"): 1, ("?",): 1}


def test_an_older_entry_places_its_code_at_the_start_of_the_mapping():
    recording = Simpleperf(feature=FILE)
    recording.listed(LIBRARY, 0x2000, LIBC, 0x3000)
    recording.store(LIBC, Kind.ELF, [(0x8100, 4, "leaf")], address=0x8000, offset=None)
    recording.sample(LIBRARY + 0x100)
    assert strict_stacks(recording) == {("leaf",): 1}


def test_a_file_without_stored_symbols_is_still_reported_missing():
    recording = Simpleperf()
    recording.listed(LIBRARY, 0x2000, LIBC)
    recording.store(LIBC, Kind.ELF)
    recording.sample(LIBRARY)
    assert LIBC in convert(recording).warning("not found")


def test_callers_are_not_stepped_back_a_second_time():
    recording = with_library()
    recording.sample(LIBRARY + 0x100, [LIBRARY + 0x140])  # the first instruction is a call
    assert strict_stacks(recording) == {("leaf", "ns::run"): 1}


def calling_library(folder, target, call):
    """`root` begins with the call, of `leaf`."""
    need_tool("ld.lld")
    source = f"""
        {".thumb" if "thumb" in target else ""}
        .type leaf, %function; leaf: .cfi_startproc; nop; nop; .cfi_endproc; .size leaf, . - leaf
        .type root, %function; root: {call} leaf; nop; .size root, . - root
    """
    flags = f"--target={target}", "-fuse-ld=lld", "-nostdlib", "-shared"
    return compile_source(folder / "lib.so", source, *flags, compiler="clang", suffix=".s")


# The kernel's chains are stepped back by a fixed amount, and its own by that of the call.
@pytest.mark.parametrize(
    "arch, target, call, distances",
    [
        ("x86_64", "x86_64-linux-gnu", "call", [4]),
        ("aarch64", "aarch64-linux-gnu", "bl", [2, 0]),
        ("armv8l", "armv7a-linux-gnueabi", "bl", [2, 0]),
        ("aarch64", "thumbv7a-linux-gnueabi", "bl", [3, 1, 0]),
    ],
)
def test_with_the_binary_a_caller_is_the_start_of_its_call(tmp_path, arch, target, call, distances):
    recording = Simpleperf(arch=arch)
    library = recording.load(calling_library(tmp_path, target, call))
    leaf, root = (library.address(name) & ~("thumb" in target) for name in ("leaf", "root"))
    for distance in distances:
        recording.sample(leaf, [root + distance])
    stacks = convert(recording).profile.address_stacks()
    assert {stack[:2]: count for stack, count in stacks.items()} == {(leaf, root): len(distances)}


@pytest.mark.parametrize("arch", ["aarch64", "armv8l"])
def test_a_32_bit_tasks_pc_is_found_under_an_older_64_bit_kernel(tmp_path, arch):
    dumps = Event.dwarf(fields=FIELDS, user_registers=2**33 - 1, stack_size=64)
    recording = Simpleperf(dumps, arch=arch)
    library = recording.load(calling_library(tmp_path, "armv7a-linux-gnueabi", "bl"))
    leaf, root = library.address("leaf"), library.address("root")
    registers = {13: 0x1000, 14: root + 4, 15: 0xBAD0, 30: root + 4, 31: 0x1000, 32: leaf}
    recording.sample(leaf, registers=registers, abi=1, stack=bytes(64))
    (stack,) = convert(recording).profile.stacks()
    assert stack[:2] == ("leaf", "root")


@both_features
@pytest.mark.parametrize("is_from_kernel", [False, True])
def test_interpreted_methods_are_named_in_mappings_of_data(feature, is_from_kernel):
    recording = with_library(feature=feature)
    path = "/data/app/base.apk!/classes.dex"
    (recording.mmap if is_from_kernel else recording.listed)(BYTECODE, 0x9000, path, 0x1000, prot=1)
    symbols = [(0x1202, 8, "com.example.Tea.cold"), (0x1100, 0x102, "com.example.Main.main")]
    recording.store(path, Kind.DEX, symbols)
    recording.sample(LIBRARY + 0x100, [BYTECODE + 0x202, LIBRARY + 0x144, BYTECODE + 0x200])
    expected = "leaf", "com.example.Tea.cold", "ns::run", "com.example.Main.main"
    assert strict_stacks(recording) == {expected: 1}


@both_features
def test_a_compiled_method_keeps_its_name_when_its_address_is_used_again(feature):
    recording = with_library(feature=feature)
    for count, name in enumerate(["java.lang.String.equals", "java.util.HashMap.get"], 1):
        path = f"/data/local/tmp/perf.data_jit_app_cache:{count}00-{count}99"
        recording.listed(JIT, 0x80, path, 100 * count, prot=JIT_METHOD)
        recording.store(path, Kind.ELF, [(JIT, 0x80, name)], address=JIT, offset=0x40)
        for _ in range(count):
            recording.sample(JIT + 8, [LIBRARY + 0x144])
    assert strict_stacks(recording) == {
        ("java.lang.String.equals", "ns::run"): 1,
        ("java.util.HashMap.get", "ns::run"): 2,
    }


@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_stored_symbol_map_names_its_process(is_mapped):
    recording = with_library()
    if is_mapped:
        recording.mmap(JIT, 0x4000, "//anon")
    recording.store(f"perf-{PID}.map", Kind.SYMBOL_MAP, [(JIT, 8, "a"), (JIT + 0x3000, 8, "b")])
    recording.sample(JIT + 0x3004, [JIT + 4, LIBRARY + 0x144])
    assert strict_stacks(recording) == {("b", "a", "ns::run"): 1}


def map_kernel(recording, is_placed):
    options = {"offset": 0, "old": True}
    recording.map_kernel(0, 2**64 - 1, "[bpf]", **options)
    if is_placed:
        recording.map_kernel(KERNEL, 2**64 - 1 - KERNEL, "[kernel.kallsyms]_stext", **options)
    else:
        recording.map_kernel(0, 2**64 - 1, "[kernel.kallsyms]", **options)
    recording.map_kernel(MODULE, 0x4000, "/vendor/lib/modules/wlan.ko", **options)
    recording.map_kernel(MODULE + 0x4000, 0x4000, "[touch]", **options)


@both_features
@pytest.mark.parametrize("is_placed", [False, True])
def test_stored_symbols_name_the_kernel_and_its_modules(feature, is_placed):
    recording = with_library(feature=feature)
    map_kernel(recording, is_placed)
    symbols = [(KERNEL, 0x20, "el0_svc.isra.0"), (MODULE + 0x4010, 0x10, "touch_irq [touch]")]
    recording.store("[kernel.kallsyms]", Kind.KERNEL, symbols)
    symbols = [(0x30, 8, "wlan_poll")]
    recording.store("/vendor/lib/modules/wlan.ko", Kind.MODULE, symbols, address=0x20, offset=0x800)
    recording.sample(LIBRARY + 0x100, kernel=[MODULE + 0x810, MODULE + 0x4012, KERNEL])
    assert strict_stacks(recording) == {("wlan_poll", "touch_irq", "el0_svc.isra.0", "leaf"): 1}


@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED])
@pytest.mark.parametrize("count", [3, 5000])
def test_a_stored_kallsyms_names_the_kernel_however_large(count, zstd):
    recording = Simpleperf()
    lines = [f"{KERNEL + 16 * i:x} T function_{i}\n" for i in range(count)]
    lines += [f"{MODULE + 0x4000 + 16 * i:x} t touch_{i}\t[touch]\n" for i in range(2)]
    recording.add_text(KALLSYMS, "".join(lines).encode())
    map_kernel(recording, is_placed=False)
    recording.sample(kernel=[MODULE + 0x4004, KERNEL + 16 * (count - 2)])
    data = recording.encode()
    if zstd:  # all of its records, where perf leaves its own alone
        plain = b"".join(record.encode() for record in recording.records)
        recording.records = []
        recording.add(zstd, Stream().compress(plain))
        data = recording.encode()
    assert strict_stacks(data) == {("touch_0", f"function_{count - 2}"): 1}


def test_a_split_record_that_lacks_a_piece_is_called_damaged():
    recording = with_library()
    recording.add_text(KALLSYMS, bytes(200_000))
    recording.records.remove(next(each for each in recording.records[::-1] if each.type == SPLIT))
    recording.sample(LIBRARY + 0x100)
    run = convert(recording)
    run.warning("1 damaged record")
    assert run.profile.stacks() == {("leaf",): 1}


@both_features
def test_a_damaged_entry_costs_no_other(feature):
    recording = with_library(feature=feature)
    recording.features[feature][:0] = [("I", 5), b"\x0a\x7fabc"]
    recording.sample(LIBRARY + 0x100)
    run = convert(recording)
    run.warning("damaged feature.*stored symbols")
    assert run.profile.stacks() == {("leaf",): 1}


def event(name, type, config, flags=FLAGS, fields=FIELDS):
    return Event(name, fields, type, config, period=1, flags=flags)


def test_events_have_the_names_in_the_meta_info():
    events = (
        event("cpu-cycles", 0, 0),
        event("raw-l1d-cache", 4, 4, FLAGS | Flag.EXCLUDE_KERNEL),
        event("sched:sched_waking", 2, 91),
    )
    recording = with_library(*events)
    for each in events:
        recording.sample(LIBRARY + 0x100, event=each)
    columns = list(convert(recording).profile.columns)
    assert columns[1::2] == ["cycles", "raw_l1d_cache", "sched_sched_waking"]
    for name in "cpu-cycles", "raw-l1d-cache:u":
        assert convert(recording, "--event", name).profile.total() == 1


def test_an_id_from_a_cpu_that_came_online_belongs_to_its_event():
    recording = with_library(event("cpu-clock", 1, 0), event("page-faults", 1, 2))
    for id in range(500, 800):
        recording.add(EVENT_ID, ("QQQ", 1, 1, id))
        recording.sample(LIBRARY + 0x100, id=id)
    assert convert(recording, "--strict").profile.total("page_faults_samples") == 300


@pytest.mark.parametrize(
    "type, others", [(Type.HEADER_TRACING_DATA, 0), (TRACING_DATA, 0), (TRACING_DATA, 300)]
)
def test_tracing_data_lies_within_its_record(type, others):
    recording = with_library(event("kmem:kmalloc", 2, 1, fields=FIELDS | Field.RAW))
    fields = [("size_t bytes", 8, 4, False)]
    formats = [tracepoint_format("kmalloc", id, fields) for id in range(1, others + 2)]
    recording.add_text(type, pack("<", tracing_data({"kmem": formats})))
    for size in 3, 4:
        recording.sample(LIBRARY + 0x100, raw=bytes(8) + bytes([size, 0, 0, 0]))
    assert convert(recording, "--sum", "bytes", "--strict").profile.total("bytes") == 7


def test_a_callchain_record_completes_its_sample_and_no_other():
    recording = with_library()
    recording.store("[kernel.kallsyms]", Kind.KERNEL, [(KERNEL, 8, "el0_svc")])
    leaf, run = LIBRARY + 0x100, LIBRARY + 0x144
    for time, chain in (
        (2**31, [leaf, run, run]),
        (2**32, [leaf]),
    ):  # as simpleperf leaves it, and not
        recording.add(UNWINDING_RESULT, ("6Q", time, 0, 0, 0, 0, 0))
        recording.callchain([leaf, run], time, is_joined=False)
        recording.callchain([leaf, run, run], time)
        recording.sample(chain[0], chain[1:], kernel=[KERNEL], time=time)
    recording.callchain([leaf, run], 2**33)
    recording.sample(leaf, time=2**33 + 1)
    assert strict_stacks(recording) == {("el0_svc", "leaf", "ns::run", "ns::run"): 2, ("leaf",): 1}


def test_markers_that_stand_for_an_erased_kernel_part_are_no_frames():
    recording = with_library()
    chain = [CONTEXT_USER] * 4 + [LIBRARY + 0x100, CONTEXT_USER, LIBRARY + 0x140]
    recording.sample(LIBRARY + 0x100, chain=chain, mode=Mode.USER)
    assert strict_stacks(recording) == {("leaf", "ns::run"): 1}


def test_the_meta_info_gives_the_date_and_what_simpleperf_itself_lost():
    losses = "sample_record_count=1,kernelspace_lost_records=2,userspace_lost_samples=5"
    recording = with_library(timestamp=1_700_000_000, record_stat=losses)
    recording.sample(LIBRARY + 0x100)
    recording.lost(2)
    run = convert(recording)
    run.warning("7 samples .* lost")
    assert run.profile.time_nanos == 1_700_000_000 * 10**9


def test_no_wait_is_invented_from_the_switches_of_one_process():
    switch = event("sched:sched_switch", 2, 1, fields=FIELDS | Field.RAW)
    recording = with_library(switch)
    formats = [tracepoint_format("sched_switch", 1, [("pid_t next_pid", 8, 4, True)])]
    recording.features[Feature.TRACING_DATA] = tracing_data({"sched": formats})
    for tid, next in (1, 9), (2, 1):
        recording.sample(LIBRARY + 0x100, tid=tid, raw=bytes(8) + bytes([next, 0, 0, 0]))
    assert "off_cpu" not in convert(recording).profile.columns


def test_the_kernels_mapping_places_a_kallsyms_from_another_boot(tmp_path):
    recording = Simpleperf()
    map_kernel(recording, is_placed=True)
    recording.sample(kernel=[KERNEL + 0x14])
    names = "_stext", "el0_svc", "_etext"
    lines = (f"{KERNEL + 0x200000 + 16 * i:x} T {name}\n" for i, name in enumerate(names))
    (tmp_path / "kallsyms").write_text("".join(lines))
    profile = convert(recording, "--kallsyms", tmp_path / "kallsyms").profile
    assert profile.stacks() == {("el0_svc",): 1}


@pytest.mark.parametrize("piped", [False, True])
def test_what_a_killed_simpleperf_leaves_is_named(piped):
    data = bytes(104) + with_library().encode()[104:]
    assert "as simpleperf leaves it" in convert(data, piped=piped, status=1).stderr
