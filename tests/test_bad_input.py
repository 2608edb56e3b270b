"""Input that holds no profile is refused in one line, which names the file and the cause."""

import os
import re
import struct

import pytest
from support import convert
from support.batches import counted
from support.perfdata import Event, Feature, Field, Recording, Type


def perf_stat_data():
    recording = Recording(Event(fields=Field.IDENTIFIER))
    recording.features[Feature.STAT] = []
    recording.add(Type.STAT_CONFIG, ("Q", 0))
    recording.add(Type.STAT, ("QIIQQQ", 100, 0, 0, 5, 5, 5))
    recording.add(Type.STAT_ROUND, ("QQ", 1, 5))
    return recording


BAD_INPUT = {
    "empty": (b"", "empty"),
    "text": (b"main;work 12\n" * 20, "not a "),
    "elf": (b"\x7fELF" + bytes(200), "not a "),
    "one-byte": (b"P", "not a |short"),
    "magic-alone": (b"PERFILE2", "short|header|truncated"),
    "half-a-header": (counted(0).encode()[:60], "short|header|truncated"),
    "odd-header-size": (b"PERFILE2" + struct.pack("<Q", 24) + bytes(200), "header"),
    "version-1": (b"PERFFILE" + struct.pack("<Q", 104) + bytes(200), "(version|format) 1"),
    "no-samples": (counted(0).encode(), "no samples"),
    "no-samples-in-a-pipe": (counted(0).encode("pipe"), "no samples"),
    "no-samples-compressed": (counted(0).encode(zstd=Type.COMPRESSED), "no samples"),
    "pipe-header-alone": (b"PERFILE2" + struct.pack("<Q", 16), "no samples|no events"),
    "perf-stat": (perf_stat_data().encode(), "perf stat"),
    "perf-stat-in-a-pipe": (perf_stat_data().encode("pipe"), "perf stat"),
}


def refusal(path):
    """The cause in the only line of standard error, which must name the file."""
    (line,) = convert(path, status=1).stderr.splitlines()
    assert str(path) in line
    return line.replace(str(path), "")


@pytest.mark.parametrize("kind", BAD_INPUT)
def test_bad_input_gets_one_line_naming_the_file_and_the_cause(tmp_path, kind):
    data, cause = BAD_INPUT[kind]
    (tmp_path / "input").write_bytes(data)
    assert re.search(cause, refusal(tmp_path / "input"))
    (line,) = convert(data, "-q", piped=True, status=1).stderr.splitlines()
    assert re.search(cause, line)


def test_a_missing_input_is_named(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.data")


def test_a_folder_that_is_no_recording_is_refused(tmp_path):
    assert re.search("directory|folder", refusal(tmp_path))


def test_a_fifo_inside_a_directory_is_refused(tmp_path):
    path = counted(3).write(tmp_path / "perf.data", "directory")
    os.mkfifo(path / "data.1")
    assert re.search(r"data\.1.*not a regular file", refusal(path))
