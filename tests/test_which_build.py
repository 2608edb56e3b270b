"""One path may be several files, in containers or over time. Each mapping gets its own."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest
from support import Elf, compile_source, convert, need_tool, skip
from support.perfdata import PID, Recording
from support.symbols import by_build_id, placed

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
        self.cache.mkdir()

    def run(self, name, pid, inode, *, is_listed=True, is_cached=True, **load):
        elf = self.builds[name]
        load = {"path": self.path, "identify": "feature" if is_listed else None} | load
        loaded = self.recording.load(elf, pid=pid, inode=inode, **load)
        self.recording.sample(loaded.address(name), pid=pid)
        if is_cached:
            placed(by_build_id(self.cache, elf.build_id) / "elf", elf.data)

    def install(self, name):
        return placed(self.path, self.builds[name].data).stat().st_ino

    def convert(self, ended=None):
        """Sets the name of each pid's sample, the kinds of warning and the binaries' statuses.

        The recording `ended` so many seconds after the file at the path was written.
        """
        path = self.recording.write(self.cache / "perf.data")
        if ended is not None:
            os.utime(path, (0, self.path.stat().st_mtime + ended))
        run = convert(path, "--buildid-dir", self.cache, "--report", "-")
        (report,) = json.loads(run.stdout)["inputs"]
        self.names = {each.labels["pid"]: each.stack[0].names[0] for each in run.profile.samples}
        self.warnings = {each["kind"] for each in report["warnings"]}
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


def test_a_build_that_is_lost_does_not_take_anothers_names(scene):
    scene.run("small", PID, inode=7, is_cached=False)
    scene.run("large", PID + 1, inode=8)
    scene.convert()
    assert scene.names == {PID: "?", PID + 1: "large"}
    assert scene.warnings == {"missing_binary", "replaced_binary"}


@pytest.mark.parametrize(
    "inode, generation, is_other", [(7, 1, False), (8, 1, True), (7, 2, True), (8, 0, False)]
)
def test_a_binary_with_several_inodes_is_pointed_out(calls_program, inode, generation, is_other):
    recording = Recording()
    for identity in ({"inode": 7, "generation": 1}, {"inode": inode, "generation": generation}):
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
    scene.convert(ended)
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
    with subprocess.Popen([scene.path], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.read(1) == b"!"
            scene.path.unlink()
            scene.install("twin")
            scene.run("small", process.pid, inode, is_listed=False, path=f"{scene.path} (deleted)")
            scene.convert()
        finally:
            process.kill()
    assert scene.names == {process.pid: "small"}
    scene.convert()
    assert (scene.names, scene.warnings) == ({process.pid: "?"}, {"missing_binary"})


@contextmanager
def contained(program, path):
    """Runs `program` in a mount namespace where it is at `path`, and yields its pid."""
    script = 'mount --bind "$1" "$2" && exec "$2/app"'
    command = [need_tool("unshare"), "-rm", "sh", "-c", script, "sh", program.parent, path.parent]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            if process.stdout.read(1) != b"!":
                skip("this user may not make a mount namespace")
            yield process.pid
        finally:
            process.kill()


@pytest.mark.parametrize("listed", [{"small", "twin"}, {"small"}, set()], ids=len)
def test_running_containers_each_get_their_own_build(scene, builds, listed):
    scene.install("large")
    small, twin = builds["small"].path, builds["twin"].path
    with contained(small, scene.path) as first, contained(twin, scene.path) as second:
        for name, pid, file in ("small", first, small), ("twin", second, twin):
            scene.run(name, pid, file.stat().st_ino, is_listed=name in listed, is_cached=False)
        scene.convert()
    assert scene.names == {first: "small", second: "twin"}
    assert scene.warnings <= {"unverified_binary"}
