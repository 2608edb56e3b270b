"""One path may be several files, in containers or over time. Each mapping gets its own."""

import json
import os
import subprocess

import pytest
from support import Elf, compile_source, convert, need_x86_64, run_tool, skip
from support.perfdata import PID, Recording
from support.processes import contained, running
from support.symbols import by_build_id, objcopy, placed

SOURCE = """
#include <unistd.h>
void NAME(void) { asm(".fill PADDING"); }
int main(void) { return write(1, "!", 1) + pause(); }
"""


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Programs with a function of their own name. `small` and `twin` have equal segments."""

    def build(name, padding):
        source = SOURCE.replace("NAME", name).replace("PADDING", str(padding))
        return Elf(compile_source(tmp_path_factory.mktemp(name) / "app", source))

    return {"small": build("small", 1), "twin": build("twin", 1), "large": build("large", 0x20000)}


class Scene:
    """A recording on this machine of processes that each map some build at one path."""

    def __init__(self, builds, folder):
        self.builds, self.cache, self.path = builds, folder / "cache", placed(folder / "bin/app")
        self.recording = Recording.on_this_machine()
        self.file = placed(self.cache / "perf.data", b"")

    def run(self, name, pid, inode, *, is_listed=True, is_cached=True, **load):
        elf = self.builds[name]
        load = {"path": self.path, "identify": "feature" if is_listed else None} | load
        loaded = self.recording.load(elf, pid=pid, inode=inode, **load)
        self.recording.sample(loaded.address(name), chain=[], pid=pid)
        if is_cached:
            placed(by_build_id(self.cache, elf.build_id) / "elf", elf.data)

    def install(self, name):
        """Later than the recording's file was made, however coarse the clock. Returns the inode."""
        while (
            placed(self.path, self.builds[name].data).stat().st_mtime <= self.file.stat().st_ctime
        ):
            pass
        return self.path.stat().st_ino

    def convert(self, *flags, ended=None):
        """Sets the name of each pid's sample, the kinds of warning and the binaries' statuses.

        The recording `ended` so many seconds after the file at the path was written.
        """
        path = self.recording.write(self.file)
        if ended is not None:
            os.utime(path, (0, self.path.stat().st_mtime + ended))
        run = convert(path, "--buildid-dir", self.cache, "--report", "-", *flags)
        (report,) = json.loads(run.stdout)["inputs"]
        self.names = {each.labels["pid"]: each.stack[0].names[0] for each in run.profile.samples}
        self.warnings = {each["kind"] for each in report["warnings"]}
        self.binaries = report["binaries"]
        self.statuses = sorted(each["status"] for each in report["binaries"])


@pytest.fixture
def scene(builds, tmp_path):
    return Scene(builds, tmp_path)


@pytest.mark.parametrize("data", [False, True], ids=["code", "all segments"])
@pytest.mark.parametrize("order", [("small", "large"), ("large", "small")])
def test_builds_are_told_apart_by_the_size_that_was_mapped(scene, order, data):
    for number, name in enumerate(order):
        scene.run(name, PID + number, inode=7 + number, data=data)
    scene.convert()
    assert scene.names == dict(enumerate(order, PID))
    assert (scene.warnings, scene.statuses) == (set(), ["verified"] * 2)


def test_builds_that_look_alike_get_no_names(scene):
    for number, name in enumerate(["small", "twin", "large"]):
        scene.run(name, PID + number, inode=7 + number)
    scene.convert()
    assert scene.names == {PID: "?", PID + 1: "?", PID + 2: "large"}
    assert (scene.warnings, scene.statuses) == ({"ambiguous_binary"}, ["ambiguous", "verified"])


def test_the_hosts_own_build_is_known_by_its_inode(scene):
    scene.run("small", PID, inode=scene.install("small"))
    scene.run("twin", PID + 1, inode=7)
    scene.convert()
    assert scene.names == {PID: "small", PID + 1: "?"}


def test_the_inode_decides_even_if_only_a_part_of_the_code_was_mapped(scene, builds):
    inode, code = scene.install("large"), builds["large"].address("large") + 0x4000
    scene.recording.build_id(scene.path, builds["large"].build_id)
    scene.recording.mmap(0x7000000, 0x1000, scene.path, code & ~0xFFF, inode=inode)
    scene.recording.sample(0x7000000)
    scene.run("small", PID + 1, inode=7)
    scene.convert()
    assert scene.names == {PID: "large", PID + 1: "small"}


def test_debug_files_alone_tell_builds_apart(scene, builds, tmp_path):
    for number, name in enumerate(["small", "large"]):
        scene.run(name, PID + number, inode=7 + number, is_cached=False)
        debug = placed(by_build_id(tmp_path, builds[name].build_id, ".debug"))
        objcopy("--only-keep-debug", builds[name].path, debug)
    scene.convert("--debug-dir", tmp_path)
    assert scene.names == {PID: "small", PID + 1: "large"}


def test_one_id_listed_with_and_without_padding_is_one_build(build_calls):
    program = Elf(build_calls("-pie", "-Wl,--build-id=md5"))
    recording = Recording()
    recording.build_id(program.path, program.build_id.ljust(20, b"\0"), has_size=False)
    recording.sample(recording.load(program).address("leaf"))
    assert convert(recording, "--strict").profile.leaves() == {"leaf": 1}


def test_a_stack_through_two_copies_of_a_build_counts_once(scene, builds):
    need_x86_64()
    one, other = (scene.recording.load(builds["small"], inode=inode) for inode in (7, 8))
    scene.recording.sample(one.address("small"), [other.after_call("main", "pause")])
    scene.convert()
    assert [(each["samples"], each["stack_samples"]) for each in scene.binaries] == [(1, 1)]


def test_a_program_that_was_copied_here_before_its_recording_is_in_no_doubt(scene):
    scene.run("small", PID, scene.install("small") + 1, is_cached=False)
    scene.file = scene.file.with_name("copy.data")
    scene.convert()
    if not int(run_tool("stat", "-c", "%W", scene.file)):
        skip("this file system does not say when a file was made")
    assert (scene.names, scene.warnings) == ({PID: "small"}, set())


def test_a_build_that_is_lost_does_not_take_anothers_names(scene):
    scene.run("small", PID, inode=7, is_cached=False)
    scene.run("large", PID + 1, inode=8)
    scene.convert()
    assert scene.names == {PID: "?", PID + 1: "large"}
    assert scene.warnings == {"missing_binary", "replaced_binary"}


@pytest.mark.parametrize(
    "second, is_other",
    [
        ({"inode": 7, "generation": 1}, False),
        ({"inode": 8, "generation": 1}, True),
        ({"inode": 7, "generation": 2}, True),
        ({"inode": 8, "time": 0}, False),  # perf made it up from /proc
    ],
)
def test_a_binary_with_several_inodes_is_pointed_out(calls_program, second, is_other):
    recording = Recording()
    for identity in ({"inode": 7, "generation": 1}, second):
        recording.sample(recording.load(calls_program, **identity).address("leaf"))
    assert ("several files" in convert(recording).stderr) == is_other


@pytest.mark.parametrize(
    "is_listed, is_same_inode, ended, warning",
    [
        (True, True, 0.5, None),
        (True, False, 0.5, "changed_binary"),  # perf listed the ID of the newcomer
        (True, False, -60, None),  # installed again since, and its ID still matches
        (True, False, 60, None),  # there all along, on a file system with other inodes
        (False, True, 60, None),  # perf lists no ID for a mere caller
        (False, True, -60, "changed_binary"),
        (False, False, -60, "changed_binary"),
        (False, False, 60, "unverified_binary"),
    ],
)
def test_a_file_that_changed_since_it_was_mapped_is_pointed_out(
    scene, is_listed, is_same_inode, ended, warning
):
    scene.recording.build_id("/sampled.so", b"\1" * 20)
    inode = scene.install("small") + (not is_same_inode)
    scene.run("small", PID, inode, is_listed=is_listed, is_cached=False)
    scene.convert(ended=ended)
    assert scene.names == {PID: "small"}
    assert scene.warnings == ({warning} if warning else set())


@pytest.mark.parametrize("cause", ["another machine", "no IDs at all"])
def test_an_untouched_file_is_unverified_unless_perf_vouches_for_its_neighbours(scene, cause):
    if cause == "another machine":
        scene.recording = Recording()
        scene.recording.build_id("/sampled.so", b"\1" * 20)
    scene.run("small", PID, scene.install("small"), is_listed=False)
    scene.convert(ended=60)
    assert scene.warnings == {"unverified_binary"}


def test_a_deleted_program_never_takes_the_names_of_its_successor(scene):
    inode = scene.install("small")
    scene.path.chmod(0o755)
    with running(scene.path, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"!"
        scene.path.unlink()
        scene.install("twin")
        scene.run("small", process.pid, inode, is_listed=False, path=f"{scene.path} (deleted)")
        scene.convert()
    assert scene.names == {process.pid: "small"}
    scene.convert()
    assert (scene.names, scene.warnings) == ({process.pid: "?"}, {"missing_binary"})


@pytest.mark.parametrize("listed", [{"small", "twin"}, {"small"}, set()], ids=len)
def test_running_containers_each_get_their_own_build(scene, builds, listed):
    scene.install("large")
    small, twin = builds["small"].path, builds["twin"].path
    with contained(small, scene.path) as first, contained(twin, scene.path) as second:
        for name, pid, file in ("small", first, small), ("twin", second, twin):
            scene.run(name, pid, file.stat().st_ino, is_listed=name in listed, is_cached=False)
        scene.convert()
    assert scene.names == {first: "small", second: "twin"}
    assert scene.warnings <= {"unverified_binary", "superseded_binary"}
