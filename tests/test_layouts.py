"""Every way of storing the same records gives the same samples."""

import shutil
import struct

import pytest
from support import convert
from support.batches import DEMO, DEMO_RECORDINGS, DEMO_SYMFS
from support.live import perf_script_totals
from support.perfdata import KERNEL_START, Event, Feature, Recording, Type, layouts
from support.perfdata.wire import Record, text
from support.perfdata.zstd import Stream

BASE = 0x400000
COUNT = 60


def two_event_recording(**event_options):
    recording = Recording(Event(**event_options), Event("page-faults", **event_options))
    recording.comm("app", exec=True)
    recording.mmap(BASE, 0x10000, "/missing/app", 0x2000)
    for i in range(COUNT):
        event = recording.events[i % 3 == 0]
        recording.sample(BASE + i, [BASE + 0x801], event=event, period=10 + i, cpu=i % 2)
        if i % 16 == 15:
            recording.round()
    return recording


def check_two_event_profile(profile):
    for column, faults in (("cpu", False), ("page_faults", True)):
        assert profile.address_stacks(column) == {
            (BASE + i, BASE + 0x800): 10 + i for i in range(COUNT) if (i % 3 == 0) == faults
        }
    assert profile.by_label("process") == {"app": 40}
    assert [(m.filename, m.start, m.offset) for m in profile.mappings] == [
        ("/missing/app", BASE, 0x2000)
    ]


@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED, Type.COMPRESSED2])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", ["file", "pipe", "directory"])
def test_each_layout_is_read_in_either_byte_order(tmp_path, layout, order, zstd):
    path = two_event_recording().write(tmp_path / "perf.data", layout, order=order, zstd=zstd)
    check_two_event_profile(convert(path).profile)


@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED])
@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_standard_input_may_be_a_pipe_or_a_file(tmp_path, layout, zstd):
    path = two_event_recording().write(tmp_path / "perf.data", layout, zstd=zstd)
    check_two_event_profile(convert(path, piped=True).profile)
    with path.open("rb") as file:
        check_two_event_profile(convert("-", stdin=file).profile)


@pytest.mark.parametrize("zstd", [Type.COMPRESSED, Type.COMPRESSED2])
@pytest.mark.parametrize("layout", ["file", "pipe", "directory"])
@pytest.mark.parametrize(
    "cuts",
    [{"flush_every": 37}, {"flush_every": 3}, {"piece_size": 1}],
    ids=["records-straddle-pieces", "headers-straddle-pieces", "pieces-yield-no-bytes"],
)
def test_compressed_pieces_may_end_anywhere(tmp_path, layout, zstd, cuts):
    path = two_event_recording().write(tmp_path / "perf.data", layout, zstd=zstd, **cuts)
    check_two_event_profile(convert(path).profile)


def test_a_compressed_record_may_straddle_a_round_marker():
    recording = two_event_recording()
    pieces = []
    stream = Stream()
    data = b"".join(r.encode() for r in recording.records if r.type != Type.FINISHED_ROUND)
    for at in range(0, len(data), 333):
        pieces.append(
            layouts.compressed_record(Type.COMPRESSED, stream.compress(data[at : at + 333]))
        )
        pieces.append(Record(Type.FINISHED_ROUND, []))
    recording.records = pieces
    recording.features[Feature.COMPRESSED] = [("5I", 1, 1, 1, 4, 528384)]
    check_two_event_profile(convert(recording).profile)


def test_one_small_piece_may_hold_megabytes_of_records():
    recording = Recording(Event.dwarf())
    recording.records = [recording.sample(BASE, stack=bytes(8192))] * 1500
    data = recording.encode(zstd=Type.COMPRESSED, flush_every=1 << 30)
    assert len(data) < 60000
    assert convert(data).profile.total() == 1500


@pytest.mark.parametrize("order", "<>")
def test_a_32_bit_writer_keeps_its_features(order):
    recording = Recording(Event("mine", type=4, config=7), arch="i686")
    recording.features[Feature.E_MACHINE] = [("II", 3, 0)]
    recording.build_id("/missing/app", b"\x11" * 20)
    recording.mmap(0xF7000000, 0x1000, "/missing/app")
    recording.sample(0xF7000010)
    profile = convert(recording.encode(order=order, word_size=4)).profile
    assert list(profile.columns) == ["samples", "mine"]
    assert profile.location(0xF7000010).mapping.build_id == "11" * 20


@pytest.mark.parametrize("layout", ["file", "pipe"])
@pytest.mark.parametrize("size", [0, 64, 72, 80, 96, 104, 112, 120, 128, 136, 144, 200])
def test_every_attr_size_is_read(size, layout):
    check_two_event_profile(convert(two_event_recording(size=size).encode(layout)).profile)


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_an_old_recording_without_features_gets_its_names_from_the_attrs(layout):
    recording = two_event_recording()
    recording.features = None
    profile = convert(recording.encode(layout)).profile
    assert profile.totals()["samples"] == 40
    assert profile.totals()["page_faults_samples"] == 20


def test_features_may_precede_the_attrs_in_a_pipe():
    recording = Recording(Event("mine", type=4, config=7))
    recording.sample(BASE)
    data = layouts.encode_records(recording.records, "<")
    pipe = layouts.pipe_layout(recording.events, data, recording.features, "<", features_first=True)
    assert convert(pipe).profile.totals() == {"samples": 1, "mine": 1000}


def test_an_event_update_names_an_event_in_a_pipe():
    recording = Recording(Event("unused", type=4, config=7))
    del recording.features[Feature.EVENT_DESC]
    recording.add(Type.EVENT_UPDATE, ("QQ", 2, recording.events[0].ids[0]), text("renamed"))
    recording.sample(BASE)
    assert convert(recording.encode("pipe")).profile.totals() == {"samples": 1, "renamed": 1000}


def test_build_id_records_in_a_pipe_identify_files():
    recording = two_event_recording()
    recording.build_id("/missing/app", b"\x22" * 16)
    recording.build_ids[0].type = Type.HEADER_BUILD_ID
    recording.records.insert(5, recording.build_ids[0])
    assert convert(recording.encode("pipe")).profile.mappings[0].build_id == "22" * 16


def test_attrs_may_follow_the_data():
    data = bytearray(two_event_recording().encode())
    offset, size = struct.unpack_from("<QQ", data, 24)
    struct.pack_into("<Q", data, 24, len(data))
    data += data[offset : offset + size]
    data[offset : offset + size] = bytes(size)
    check_two_event_profile(convert(bytes(data)).profile)


def test_unknown_features_take_a_slot_and_are_ignored():
    recording = two_event_recording()
    recording.features |= {10: [("Q", 1)], 77: [b"future"], 255: [b"\xff" * 9]}
    for layout in ("file", "pipe"):
        check_two_event_profile(convert(recording.encode(layout)).profile)


def test_a_directory_may_hold_empty_files_and_more_than_ten(tmp_path):
    recording = Recording()
    recording.mmap(BASE, 0x1000, "/missing/app", cpu=11)
    for cpu in (0, 2, 10, 12):
        recording.sample(BASE + cpu, cpu=cpu)
    profile = convert(recording.write(tmp_path / "perf.data", "directory")).profile
    assert profile.leaf_files() == {("/missing/app", cpu): 1 for cpu in (0, 2, 10, 12)}


def test_a_kcore_directory_is_read_with_its_kallsyms(tmp_path):
    recording = Recording()
    recording.map_kernel()
    recording.sample(kernel=[KERNEL_START + 0x110])
    (tmp_path / "kcore_dir").mkdir()
    recording.write(tmp_path / "data")
    symbols = {0: "_text", 0x100: "do_work", 0x200: "_etext"}
    lines = [f"{KERNEL_START + at:x} T {name}\n" for at, name in symbols.items()]
    (tmp_path / "kcore_dir" / "kallsyms").write_text("".join(lines))
    assert convert(tmp_path).profile.leaves() == {"do_work": 1}


@pytest.mark.parametrize("zstd", [None, Type.COMPRESSED])
def test_a_killed_recording_converts_with_a_warning(zstd):
    run = convert(two_event_recording().encode(killed=True, zstd=zstd))
    assert run.profile.totals()["samples"] == 40
    assert run.profile.totals()["page_faults_samples"] == 20
    assert run.warning("killed|unfinished|not finish|cut short")


def test_a_killed_recording_gets_its_architecture_from_its_binaries(calls_program):
    recording = Recording()
    app = recording.load(calls_program)
    call = app.call("top", "leaf")
    recording.sample(app.address("leaf"), [call.end])
    profile = convert(recording.encode(killed=True)).profile
    assert profile.address_stacks() == {(app.address("leaf"), call.address): 1}


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("layout", ["file", "pipe"])
@pytest.mark.parametrize("kept", [1, 8, 20])
def test_a_cut_recording_converts_up_to_its_last_whole_record(layout, kept, piped):
    recording = Recording()
    records = [recording.sample(BASE + i) for i in range(10)]
    data = recording.encode(layout)
    run = convert(data[: data.index(records[7].encode()) + kept], piped=piped)
    assert run.profile.address_stacks() == {(BASE + i,): 1 for i in range(7)}
    assert run.warning("cut|truncated|incomplete")


@pytest.mark.parametrize("name", DEMO_RECORDINGS)
def test_real_recordings_have_the_totals_that_perf_reports(name):
    profile = convert(DEMO / name, *DEMO_SYMFS).profile
    expected = perf_script_totals(DEMO / name)
    assert len(profile.columns) == 2 * len(expected)
    assert profile.pair(0) == expected["cpu-clock:u"]
    assert profile.pair(1) == expected.get("task-clock:u", ())


@pytest.mark.parametrize("name", ["dwarf.data", "pipe.data"])
def test_real_stack_dumps_unwind_as_the_source_reads(name):
    profile = convert(DEMO / name, *DEMO_SYMFS).profile
    primes = ("divides", "is_prime", "count_primes", "main", "_start")
    collatz = ("collatz_steps", "longest_collatz", "main", "_start")
    possible = {chain[i:] for chain in (primes, collatz) for i in range(len(chain))}
    assert {primes[1:], collatz} <= set(profile.stacks()) <= possible


def test_a_copy_of_a_recording_gives_the_same_bytes(tmp_path):
    copy = shutil.copy2(DEMO / "dwarf.data", tmp_path)
    assert convert(copy, *DEMO_SYMFS).output == convert(DEMO / "dwarf.data", *DEMO_SYMFS).output
