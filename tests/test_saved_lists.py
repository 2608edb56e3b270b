"""kallsyms and perf maps as people copy, save and pipe them."""

import gzip
import json
import os
import subprocess
from contextlib import contextmanager

import pytest
from support import convert, read_profile, run_converter
from support.jit import CODE, jit_recording, write_under
from support.perfdata import KERNEL_START, PID, Recording
from support.windows import SECOND, convert_windows

MODULE = 0xFFFFFFFFC0000000
KALLSYMS = [
    f"{KERNEL_START:x} T _text\n",
    f"{KERNEL_START + 0x100:x} T first\n",
    f"{KERNEL_START + 0x400:x} T _etext\n",
    f"{MODULE:x} t last\t[disk]\n",
]
MAP = [f"{CODE:x} 1 a\n", f"{CODE + 0x100:x} 20 first\n", "10 1 b\n", f"{CODE + 0x200:x} 20 last\n"]
BOTH = {"first": 1, "last": 1}


def kernel_recording():
    recording = Recording()
    recording.map_kernel()
    recording.map_kernel(MODULE, 0x4000, "[disk]")
    recording.sample(kernel=[KERNEL_START + 0x110], time=SECOND)
    recording.sample(kernel=[MODULE + 0x10], time=3 * SECOND)
    return recording


def convert_kallsyms(root, data, *flags):
    return convert(kernel_recording(), "--kallsyms", write_under(root, "list", data), *flags)


def convert_map(root, data, *flags):
    write_under(root, f"/tmp/perf-{PID}.map", data)
    recording = jit_recording()
    for offset in 0x110, 0x210:
        recording.sample(CODE + offset, chain=[])
    return convert(recording, "--symfs", root, *flags)


each_list = pytest.mark.parametrize(
    "lines, convert_list", [(KALLSYMS, convert_kallsyms), (MAP, convert_map)], ids=["kernel", "jit"]
)


def with_line(lines, place, line):
    return "".join([*lines[:place], line, *lines[place:]]).encode()


def warning_kinds(run):
    return {each["kind"] for each in json.loads(run.stdout)["inputs"][0]["warnings"]}


@each_list
@pytest.mark.parametrize(
    "place, line",
    [
        (0, "root@3f2a9c1b7d4e:/# cat list\n"),
        (0, "2026 symbols of web-1\n\nADDRESS TYPE NAME\n"),
        (0, "db1 symbols\n"),
        (2, "# note\n"),
        (2, "Connection to host closed.\r\n"),
        (4, "Connection to host closed.\n"),
        (4, "logout\nuser@laptop:~$ "),
    ],
)
def test_what_people_add_changes_nothing(tmp_path, lines, convert_list, place, line):
    clean = convert_list(tmp_path, "".join(lines).encode(), "--report", "-")
    run = convert_list(tmp_path, with_line(lines, place, line), "--report", "-")
    assert run.profile.leaves() == BOTH
    assert warning_kinds(run) == warning_kinds(clean)


@each_list
@pytest.mark.parametrize(
    "place, line", [(2, "junk\n"), (0, "7f0000zz t x\n"), (4, "7f0000zz t x\n"), (4, "\0\0\0\n")]
)
def test_what_may_have_been_an_entry_is_damage(tmp_path, lines, convert_list, place, line):
    assert "NAME: 1)" in convert_list(tmp_path, with_line(lines, place, line)).warning("damaged")


@each_list
def test_lines_may_end_in_a_carriage_return_alone(tmp_path, lines, convert_list):
    run = convert_list(tmp_path, "".join(lines).replace("\n", "\r").encode())
    assert run.profile.leaves() == BOTH


@each_list
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_named_as_such(tmp_path, lines, convert_list, encoding):
    run = convert_list(tmp_path, "".join(lines).encode(encoding))
    assert "UTF-8" in run.warning("UTF-16") and "damaged" not in run.stderr


def test_compressed_kallsyms_is_named_as_such(tmp_path):
    convert_kallsyms(tmp_path, gzip.compress("".join(KALLSYMS).encode())).warning("is compressed")


@contextmanager
def slow_pipe(text):
    """As the shell's <(...) makes it: a path, and options for the converter's process."""
    script = 'printf %s "$1"; sleep 0.1; printf %s "$2"'
    words = "sh", "-c", script, "sh", text[:30], text[30:]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as writer:
        yield f"/dev/fd/{writer.stdout.fileno()}", {"pass_fds": [writer.stdout.fileno()]}


def test_kallsyms_from_a_pipe_serves_a_whole_batch(tmp_path):
    inputs = [kernel_recording().write(tmp_path / f"{index}.data") for index in range(5)]
    with slow_pipe("".join(KALLSYMS)) as (path, options):
        run_converter("--kallsyms", path, "--out-dir", tmp_path / "out", *inputs, **options)
    profiles = [read_profile(each.read_bytes()) for each in (tmp_path / "out").iterdir()]
    assert [each.leaves() for each in profiles] == [BOTH] * 5


def test_kallsyms_from_a_pipe_serves_every_window():
    with slow_pipe("".join(KALLSYMS)) as (path, options):
        windows = convert_windows(kernel_recording(), "1s", "--kallsyms", path, **options)
    assert [each.leaves() for each in windows.profiles] == [{"first": 1}, {"last": 1}]


def test_kallsyms_from_a_named_pipe_waits_for_its_writer(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    words = "sh", "-c", 'sleep 0.1; printf %s "$1" >pipe', "sh", "".join(KALLSYMS)
    with subprocess.Popen(words, cwd=tmp_path) as writer:
        try:
            run = convert(kernel_recording(), "--kallsyms", tmp_path / "pipe")
        finally:
            writer.kill()
    assert run.profile.leaves() == BOTH


def test_pipe_whose_command_failed_is_an_error():
    with slow_pipe("") as (path, options):
        run = convert(kernel_recording(), "--kallsyms", path, status=1, **options)
    assert f"--kallsyms {path}: nothing was written" in run.stderr
