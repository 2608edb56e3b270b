"""Tracepoint fields as labels and sums, by the formats stored in the recording."""

import struct

import pytest
from support import compile_source, convert, record
from support.perfdata import DEFAULT_FIELDS, Event, Feature, Field, Recording
from support.perfdata.features import tracepoint_format, tracing_data
from support.tracepoints import BASE, Traced, Tracing, tracepoint


def fields_of(profile, *names):
    """Of the samples of every event."""
    found = {}
    for column in list(profile.columns)[:6:2]:
        for key, count in profile.group(lambda s: tuple(map(s.labels.get, names)), column).items():
            found[key] = found.get(key, 0) + count
    return found


@pytest.mark.parametrize("layout", ["file", "pipe"])
@pytest.mark.parametrize("order", "<>")
def test_numbers_and_strings_become_labels(layout, order):
    recording = Traced(order)
    recording.call_write(0, 2**40, small=(-300, 200, -20, 2**32 - 1))
    recording.call_write(-1, 0, small=(300, 0, 19, 0))
    recording.call_open(b"/etc/hosts", b"fullsize")
    recording.sample(BASE, event=recording.events[2])
    names = "fd", "count", "delta", "level", "nice", "mask", "path", "mode"
    profile = convert(recording.encode(layout, order=order), "--fields", ",".join(names)).profile
    assert fields_of(profile, *names) == {
        (0, 2**40, -300, 200, -20, 2**32 - 1, None, None): 1,
        (-1, 0, 300, 0, 19, 0, None, None): 1,
        (-100, None, None, None, None, None, "/etc/hosts", "fullsize"): 1,
        (None,) * 8: 1,
    }


def test_fields_are_labels_only_on_request():
    recording = Traced()
    recording.call_write(7, 100)
    assert not {"fd", "count"} & set(convert(recording).profile.samples[0].labels)


@pytest.mark.parametrize("flag", ["--fields", "--sum"])
def test_a_field_that_no_event_has_is_a_usage_error_listing_those_that_exist(flag):
    recording = Traced()
    recording.call_write(7, 100)
    message = convert(recording, flag, "bytes", status=2).stderr
    assert all(word in message for word in ("bytes", "count", "fd"))


def with_field(declaration):
    """One sample, whose 8 bytes in the declared field lie between two numbers."""
    fields = [("int fd", 8, 4, True), (declaration, 16, 8, False), ("size_t count", 24, 8, False)]
    event = tracepoint("a:b", 5)
    recording = Tracing({"a": [tracepoint_format("b", 5, fields)]}, event)
    recording.hit(event, BASE, "q8sQ", 3, b"ab\0\0\0\0\0\0", 100)
    return recording


@pytest.mark.parametrize(
    "declaration, shown",
    [
        ('const char __attribute__((btf_type_tag("user"))) * buf', "0x6261"),
        ('char __attribute__((btf_type_tag("user"))) * __attribute__((noderef)) * buf', "0x6261"),
        ("char buf[8] __attribute__ ((nonstring))", "ab"),
        ("char buf[(1 << 4) > 8 ? 8 : sizeof(struct x)]", "ab"),
        ("u8 buf[2][4]", "6162000000000000"),
        ("unsigned char[8] buf", "6162000000000000"),
    ],
)
def test_attributes_and_array_bounds_cost_no_field(declaration, shown):
    run = convert(with_field(declaration), "--fields", "buf", "--sum", "count")
    assert run.profile.by_label("buf", "count") == {shown: 100}
    assert "tracepoint" not in run.stderr


def test_a_declaration_that_is_not_understood_costs_only_its_field():
    recording = with_field("void (*buf)(int)")
    run = convert(recording, "--fields", "fd", "--sum", "count", "--strict")
    assert run.profile.by_label("fd", "count") == {3: 100}
    assert "damaged" not in run.warning("fields that --fields and --sum cannot read: a:b")
    assert "unsupported" in convert(recording, "--fields", "buf", status=1).stderr


def test_a_string_cannot_be_summed():
    recording = Traced()
    recording.call_open(b"/a")
    assert "path" in convert(recording, "--sum", "path", status=2).stderr


@pytest.mark.parametrize("order", "<>")
def test_sums_are_columns_after_all_the_pairs(order):
    recording = Traced(order)
    for ip, count, delta in [(1, 100, -5), (1, 4096, 2), (2, 2**33, 1)]:
        recording.call_write(7, count, ip, small=(delta, 0, 0, 0))
    recording.call_open(b"/a")
    data = recording.encode(order=order)
    profile = convert(data, "--sum", "count", "--sum", "delta").profile
    *pairs, count, delta = profile.columns
    assert len(pairs) == 6 and "count" in count and "delta" in delta
    assert profile.address_stacks(count) == {(1,): 4196, (2,): 2**33}
    assert profile.address_stacks(delta) == {(1,): -3, (2,): 1}


def test_a_field_outside_the_sample_gives_no_label():
    recording = Traced()
    recording.sample(BASE, raw=bytes(4))
    recording.call_open(b"/a", location=0xFFFF << 16 | 0xFF00)
    profile = convert(recording, "--fields", "count,path").profile
    assert fields_of(profile, "count", "path") == {(None, None): 2}


def test_a_string_field_that_is_not_utf8_is_repaired():
    recording = Traced()
    recording.call_open(b"/caf\xe9")
    (sample,) = convert(recording, "--fields", "path").profile.samples
    assert sample.labels["path"].startswith("/caf")


def test_a_field_may_share_its_name_with_a_default_label():
    event = Event("sched:sched_wakeup", DEFAULT_FIELDS | Field.RAW, type=2, config=5)
    recording = Recording(event)
    layout = tracepoint_format("sched_wakeup", 5, [("pid_t pid", 8, 4, True)])
    recording.features[Feature.TRACING_DATA] = tracing_data({"sched": [layout]})
    recording.sample(BASE, raw=struct.pack("<8xi", 77))
    (sample,) = convert(recording, "--fields", "pid").profile.samples
    assert sample.labels["pid"] == 77


def test_a_long_is_as_wide_as_on_the_recorded_machine():
    event = Event("probe_app:work", DEFAULT_FIELDS | Field.RAW, type=2, config=5)
    recording = Recording(event, arch="armv7l")
    fields = [("unsigned long __probe_ip", 8, 4, False), ("long size", 12, 4, True)]
    formats = {"probe_app": [tracepoint_format("work", 5, fields)]}
    recording.features[Feature.TRACING_DATA] = tracing_data(formats, long_size=4)
    recording.sample(BASE, raw=struct.pack("<8xIii", BASE, -2, 99))
    profile = convert(recording.encode(word_size=4), "--fields", "size").profile
    assert profile.by_label("size") == {-2: 1}


def test_a_tracepoint_without_a_recorded_name_is_named_by_its_format():
    recording = Traced()
    recording.call_write(7, 100)
    named = convert(recording).profile.columns
    del recording.features[Feature.EVENT_DESC]
    assert convert(recording).profile.columns == named
    assert "sys_enter_write" in list(named)[1]


def test_without_stored_formats_the_hosts_are_not_used():
    recording = Traced()
    del recording.features[Feature.TRACING_DATA]
    recording.call_write(7, 100)
    assert convert(recording).profile.total() == 1
    convert(recording, "--fields", "fd", status=1)


WRITER = """
#include <fcntl.h>
#include <unistd.h>
static char buffer[4096];
__attribute__((noipa)) int small(void) { return write(7, buffer, 100) != 100; }
__attribute__((noipa)) int large(void) { return write(9, buffer, 4096) != 4096; }
int main(void)
{
    int failures = 0, sink = open("/dev/null", O_WRONLY);
    dup2(sink, 7);
    dup2(sink, 9);
    for (int i = 0; i < 15; i++)
        failures += small() + (i < 9 && large());
    return failures;
}
"""


def test_bytes_written_by_call_site_with_real_perf(tmp_path):
    program = compile_source(tmp_path / "writer", WRITER)
    flags = "--call-graph", "dwarf,2048"
    path = record(tmp_path / "perf.data", [program], *flags, event="syscalls:sys_enter_write")
    profile = convert(path, "--fields", "fd", "--sum", "count").profile
    assert profile.by_label("fd") == {7: 15, 9: 9}
    column = list(profile.columns)[-1]
    assert (profile.total(column, "small"), profile.total(column, "large")) == (1500, 9 * 4096)
