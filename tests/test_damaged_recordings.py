"""Damage costs only what it touches, and lengths are checked before they are believed."""

import os
import random
import re
import resource
import struct

import pytest
from support import TESTDATA, convert, read_profile, run_converter
from support.converter import is_sanitized
from support.perfdata import (
    DEFAULT_FIELDS,
    Event,
    Feature,
    Field,
    Recording,
    Type,
    features,
    layouts,
)
from support.perfdata.wire import Record
from support.tracepoints import tracepoint

BASE = 0x400000
HUGE = 2**61 + 1  # times eight, it wraps to a small size


def limit_memory():
    if not is_sanitized():
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))


def convert_hostile(source, *flags, **options):
    """A believed length would fail for lack of memory, which is not the refusal we want."""
    run = convert(source, "-j", 2, *flags, preexec_fn=limit_memory, timeout=30, **options)
    assert not re.search("out of memory|allocate memory", run.stderr)
    return run


def around(damage, event=None):
    """Five samples, the damaged record, and five more."""
    recording = Recording(event or Event())
    for number in range(10):
        if number == 5:
            record = damage(recording)
        recording.sample(BASE + number)
    return recording, record


def check_first_five_are_kept(run):
    kept = set(run.profile.address_stacks())
    assert {(BASE + i,) for i in range(5)} <= kept <= {(BASE + i,) for i in range(10)}


def names_offset(line, offset):
    return offset in [int(number, 0) for number in re.findall(r"0x[0-9a-f]+|[1-9]\d*", line)]


def with_part(record, layout, *values):
    """Replaces the record's last part."""
    record.parts[-1] = (layout, *values)
    return record


def bare(recording, type, *parts):
    recording.records.append(Record(type, list(parts)))
    return recording.records[-1]


DAMAGE = {
    "size-zero": lambda r: r.add(Type.COMM, b"damaged!", size=0),
    "size-below-the-header": lambda r: r.add(Type.COMM, b"damaged!", size=7),
    "size-past-the-end": lambda r: r.add(Type.COMM, b"damaged!", size=0xFFF8),
    "impossible-type": lambda r: r.add(0x400009, bytes(8)),
    "all-ones": lambda r: r.add(2**32 - 1, b"\xff" * 56, size=0x3F),
    "empty-sample": lambda r: bare(r, Type.SAMPLE),
    "short-mmap": lambda r: bare(r, Type.MMAP2, bytes(16)),
    "short-fork": lambda r: bare(r, Type.FORK, ("Q", 100)),
    "huge-callchain": lambda r: with_part(r.sample(BASE + 5), "QQ", HUGE, 1),
    "huge-hardware-trace": lambda r: r.add(Type.AUXTRACE, ("QQQ4I", 2**64 - 48, *[0] * 6)),
    "not-zstd": lambda r: r.add(Type.COMPRESSED, b"this is not zstd"),
    "huge-zstd-piece": lambda r: r.add(Type.COMPRESSED2, ("QQ", HUGE, 0)),
}


@pytest.mark.parametrize("layout, piped", [("file", False), ("pipe", True)])
@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_keeps_what_precedes_it_and_its_offset_is_reported(kind, layout, piped):
    recording, record = around(DAMAGE[kind])
    data = recording.encode(layout)
    run = convert_hostile(data, "--strict", piped=piped, status=3)
    check_first_five_are_kept(run)
    assert any(names_offset(line, data.index(record.encode())) for line in run.warnings), run.stderr


@pytest.mark.parametrize(
    "field, layout, values",
    [
        (Field.RAW, "II", (2**32 - 4, 0)),
        (Field.BRANCH_STACK, "4Q", (2**64 // 24 + 1, 0, 0, 0)),
        (Field.STACK_USER, "3Q", (2**64 - 8, 0, 0)),
        (Field.STACK_USER, "3Q", (4096, 0, 0)),
    ],
)
def test_a_length_that_runs_past_its_sample_is_damage(field, layout, values):
    def damage(recording):
        record = recording.sample(BASE + 5)
        record.parts[6:] = [(layout, *values)]
        return record

    run = convert_hostile(around(damage, Event(fields=DEFAULT_FIELDS | field))[0])
    check_first_five_are_kept(run)
    assert run.warning("damaged")


def test_a_valid_size_larger_than_the_dump_reads_nothing_beyond_it(calls_program):
    recording = Recording(Event.dwarf(stack_size=8))
    app = recording.load(calls_program)
    recording.sample(BASE)
    stack = app.after_call("top", "leaf").to_bytes(8, "little")
    record = recording.sample(1, registers={8: app.address("leaf"), 7: 0x7000}, stack=stack)
    with_part(record, "Q", 2**40)
    run = convert_hostile(recording)
    assert all(len(sample.addresses) <= 2 for sample in run.profile.samples)
    assert run.profile.total() == 2 and run.warning("1 damaged sample")


@pytest.mark.parametrize("hidden", [1, 3])
@pytest.mark.parametrize(
    "add",
    [
        lambda r: r.sample(BASE + 5),
        lambda r: r.mmap(0x1000, 0x1000, "/app"),
        Recording.exit,
        Recording.round,
    ],
    ids=["sample", "mmap", "exit", "round"],
)
def test_a_size_that_leads_to_a_later_record_is_still_damage(add, hidden):
    recording, record = around(add)
    sound = record.encode()
    record.size = len(sound) + hidden * len(recording.records[-1].encode())
    data = recording.encode()
    run = convert_hostile(data, "--strict", status=3)
    assert run.profile.total() == 10 + (record.type == Type.SAMPLE) - hidden
    assert names_offset(run.warning("hide later samples"), data.index(record.encode()))


def test_spare_bytes_after_a_sample_are_no_damage():
    recording, record = around(lambda r: r.sample(BASE + 5))
    record.parts.append(bytes(24))
    assert convert_hostile(recording, "--strict").profile.total() == 11


def test_ids_in_a_trailer_are_not_taken_for_a_hidden_sample():
    recording, record = around(lambda r: r.comm("worker", pid=9, tid=0x181234))
    assert record.encode()[-24:-16] == struct.pack("<IHH", Type.SAMPLE, 0x1234, 24)
    assert convert_hostile(recording, "--strict").profile.total() == 10


def test_a_big_endian_offset_past_4_gib_is_not_taken_for_a_record(tmp_path):
    recording = Recording()
    recording.sample(BASE)
    data = bytearray(recording.encode(order=">"))
    table, moved = sum(struct.unpack_from(">QQ", data, 40)), 2**32 + 64
    offset, size = struct.unpack_from(">QQ", data, table)
    struct.pack_into(">Q", data, table, moved)
    with open(tmp_path / "perf.data", "wb") as file:
        file.write(data)
        file.seek(moved)  # over a hole
        file.write(data[offset : offset + size])
    assert convert(tmp_path / "perf.data", "--strict").profile.total() == 1
    os.remove(file.name)


def test_a_header_that_understates_the_records_is_damage():
    recording, record = around(lambda r: r.sample(BASE + 5))
    data = bytearray(recording.encode())
    start, offset = struct.unpack_from("<Q", data, 40)[0], data.index(record.encode())
    struct.pack_into("<Q", data, 48, offset - start)
    run = convert_hostile(bytes(data), "--strict", status=3)
    assert run.profile.total() == 5
    assert names_offset(run.warning("past the size that the header gives"), offset)


@pytest.mark.parametrize(
    "lost, said", [([0], "data.0:"), ([1], "data.1:"), ([1, 2], "data.1 to data.2:")]
)
def test_a_directory_that_lacks_a_file_says_so(tmp_path, lost, said):
    recording = Recording()
    for cpu in range(4):
        recording.sample(BASE, cpu=cpu)
    path = recording.write(tmp_path / "perf.data", "directory")
    assert convert(path, "--strict").profile.total() == 4
    for number in lost:
        (path / f"data.{number}").unlink()
    run = convert(path, "--strict", status=3)
    assert run.profile.total() == 4 - len(lost) and said in run.warning("lacks")


def test_damage_inside_a_compressed_stream_keeps_what_precedes_it():
    recording, _ = around(DAMAGE["size-zero"])
    run = convert_hostile(recording.encode(zstd=Type.COMPRESSED))
    check_first_five_are_kept(run)
    assert run.warning(r"damaged.*\d")


def test_damage_in_one_file_of_a_directory_spares_the_others(tmp_path):
    recording, _ = around(DAMAGE["size-zero"])
    recording.sample(0x999, cpu=1)
    run = convert_hostile(recording.write(tmp_path / "perf.data", "directory"))
    assert set(run.profile.address_stacks()) == {(0x999,), *((BASE + i,) for i in range(5))}
    assert run.warning(r"data\.0")


@pytest.mark.parametrize(
    "odd",
    [
        lambda r: r.mmap(2**64 - 0x1000, 0x5000, "/wraps"),
        lambda r: r.mmap(BASE, 0, "/empty"),
        lambda r: r.mmap(BASE, 0x1000, "/offset-wraps", 2**64 - 1),
        lambda r: r.mmap(BASE, 0x1000, ""),
        lambda r: r.mmap(BASE, 0x1000, "/" + "x" * 60000),
        lambda r: r.add(Type.COMM, ("II", 1000, 1000), b"unending"),
        lambda r: r.comm(""),
        lambda r: r.fork(1000, parent=1000),
        lambda r: r.fork(1000, parent=77777),
        lambda r: r.exit(5),
        lambda r: r.ksymbol(2**64 - 1, 2**32 - 1, "wraps"),
        lambda r: r.lost(2**64 - 1),
    ],
)
def test_a_record_that_makes_no_sense_costs_no_sample(odd):
    assert convert_hostile(around(odd)[0]).profile.total() == 10


def described(program):
    recording = Recording(Event("mine", type=4))
    app = recording.load(program)
    recording.sample(app.address("leaf"), [app.after_call("top", "leaf")])
    return recording


DAMAGED_FEATURES = {
    "long-string": (Feature.HOSTNAME, [("I", 2**32 - 1), b"host"]),
    "empty-string": (Feature.OSRELEASE, []),
    "architecture": (Feature.ARCH, [("I", 500), b"x86"]),
    "many-events": (Feature.EVENT_DESC, [("II", 2**32 - 1, 128)]),
    "huge-attr": (Feature.EVENT_DESC, [("II", 1, 2**32 - 1)]),
    "many-ids": (
        Feature.EVENT_DESC,
        [("II", 1, 64), bytes(64), ("I", 2**31), *features.string("x")],
    ),
    "build-id-of-size-zero": (Feature.BUILD_ID, [bytes(100)]),
    "build-id-past-the-end": (Feature.BUILD_ID, [("IHH", 0, 2, 5000), bytes(92)]),
    "short-clock": (Feature.CLOCK_DATA, [("I", 1)]),
}


@pytest.mark.parametrize("kind", DAMAGED_FEATURES)
def test_a_damaged_feature_costs_only_itself(calls_program, kind):
    feature, parts = DAMAGED_FEATURES[kind]
    recording = described(calls_program)
    recording.features[feature] = parts
    run = convert_hostile(recording, "--strict", status=3)
    assert run.profile.stacks() == {("leaf", "top"): 1}
    assert ("mine" in run.profile.columns) == (feature != Feature.EVENT_DESC)
    assert ("unverified" in run.stderr) == (feature == Feature.BUILD_ID)
    assert run.warning("damaged")


@pytest.mark.parametrize("section", [(2**64 - 8, 16), (0, 2**63), (10**6, 8)])
def test_a_feature_outside_the_file_costs_only_itself(calls_program, section):
    data = bytearray(described(calls_program).encode())
    table = sum(struct.unpack_from("<QQ", data, 40))
    struct.pack_into("<QQ", data, table + 16, *section)  # the host name
    run = convert_hostile(bytes(data))
    assert run.profile.stacks("mine") == {("leaf", "top"): 1000}
    assert len(run.warnings) == 1


@pytest.mark.parametrize("cut", [5, 30, 200, -60])
def test_damaged_tracing_data_costs_only_the_fields(cut):
    recording = Recording(tracepoint("a:b", 5))
    formats = {"a": [features.tracepoint_format("b", 5, [("int size", 8, 4, True)])]}
    whole = layouts.pack("<", features.tracing_data(formats))
    recording.features[Feature.TRACING_DATA] = [whole[:cut]]
    recording.sample(BASE, raw=bytes(12))
    assert convert_hostile(recording).profile.pair() == (1, 1)
    assert "damaged" in convert_hostile(recording, "--fields", "size", status=1).stderr


@pytest.mark.parametrize(
    "sound, damaged",
    [
        ("int size;", "int \nsize;"),
        ("int size;", "size;"),
        ("int size;", "int [4];"),
        ("int size;", ";"),
        ("offset:8;", "offset:-8;"),
        ("offset:8;", "offset:4294967304;"),
        ("format:", "formal:"),
        ("name: b", "name: LOCAL_PR_FMT"),
        ("int size;", "STA_PR_FMT size;"),
        ("int size;", "int size[VIF_PR_FMT];"),
        ("signed:1;\n\nprint", "signed:\0;\n\nprint"),
    ],
)
def test_a_damaged_format_is_the_recordings_fault_not_the_command_lines(sound, damaged):
    recording = Recording(tracepoint("a:b", 5))
    text = features.tracepoint_format("b", 5, [("int size", 8, 4, True)]).replace(sound, damaged)
    recording.features[Feature.TRACING_DATA] = features.tracing_data({"a": [text]})
    recording.sample(BASE, raw=bytes(12))
    convert_hostile(recording).warning("tracepoint formats")
    assert "damaged" in convert_hostile(recording, "--fields", "size", status=1).stderr


@pytest.mark.parametrize(
    "offset, value",
    [(16, 0), (16, 15), (16, HUGE), (24, 2**64 - 8), (32, 0), (32, 144 << 40), (40, 2**64 - 8)],
)
def test_a_header_that_points_nowhere_is_refused(offset, value):
    data = bytearray(around(Recording.round)[0].encode())
    struct.pack_into("<Q", data, offset, value)
    (line,) = convert_hostile(bytes(data), status=1).stderr.splitlines()
    assert "perf.data" in line


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_too_many_events_are_refused_by_name_of_the_limit(layout):
    recording = Recording(*(Event(size=64) for _ in range(4097)))
    del recording.features[Feature.EVENT_DESC]
    recording.sample(BASE)
    assert re.search("4,?096", convert_hostile(recording.encode(layout), status=1).stderr)


def test_hundreds_of_events_are_within_the_limit():
    recording = Recording(*(Event(f"e{number}", type=4, config=number) for number in range(400)))
    for number, event in enumerate(recording.events):
        recording.sample(BASE, event=event, period=number + 1)
    totals = convert(recording).profile.totals()
    assert [totals[f"e{number}"] for number in range(400)] == list(range(1, 401))


def zstd_run_of(byte, blocks, window_log=17):
    """A frame of blocks that each repeat one byte 131,072 times."""
    header = bytes.fromhex("28b52ffd00") + bytes([window_log - 10 << 3])
    return header + ((1 << 17 << 3 | 2).to_bytes(3, "little") + bytes([byte])) * blocks


def test_a_decompression_bomb_is_refused_at_the_limit_in_bounded_memory():
    bomb = zstd_run_of(0x38, 16000)  # 2 GB of well-formed records of an unknown type
    run = convert_hostile(around(lambda r: r.add(Type.COMPRESSED, bomb))[0], status=1)
    assert "512 MiB" in run.stderr


def test_a_zstd_window_of_gigabytes_is_refused():
    frame = zstd_run_of(0x3F, 1, window_log=31)
    run = convert_hostile(around(lambda r: r.add(Type.COMPRESSED, frame))[0])
    check_first_five_are_kept(run)
    assert run.warning("damaged")


def test_tracing_data_of_gigabytes_in_a_pipe_is_not_awaited():
    recording, _ = around(lambda r: r.add(Type.HEADER_TRACING_DATA, ("II", 2**32 - 8, 0)))
    run = convert_hostile(recording.encode("pipe"), "--strict", piped=True, status=3)
    check_first_five_are_kept(run)


@pytest.mark.parametrize("name", ["dwarf.data", "fp.data", "pipe.data"])
def test_random_damage_ends_in_a_valid_profile_or_a_message(tmp_path, name):
    rng, folder = random.Random(name), TESTDATA / "x86_64"
    whole = (folder / name).read_bytes()[:60000]
    inputs = [f"{number:03}.data" for number in range(100)]
    for each in inputs:
        data = bytearray(whole)
        for _ in range(rng.randrange(1, 6)):
            # Most of the structure is near the two ends.
            at = rng.choice(
                [rng.randrange(1500), -rng.randrange(9, 4000), rng.randrange(len(data))]
            )
            patch = rng.choice([rng.randbytes(1), rng.randbytes(8), bytes(4), b"\xff" * 4])
            data[at : at + len(patch)] = patch
        (tmp_path / each).write_bytes(data)
    flags = "-q", "--symfs", folder / "root", "--out-dir", "out"
    run = run_converter(*flags, *inputs, cwd=tmp_path, status=None)
    written = os.listdir(tmp_path / "out")
    assert len(written) > 50
    assert all(read_profile(tmp_path / "out" / each).samples for each in written)
    for each in inputs:
        assert (each.replace(".data", ".pb.gz") in written) != (each in run.stderr)
