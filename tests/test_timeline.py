"""Each sample sees the mappings and names that its task had at that moment."""

import pytest
from support import convert
from support.perfdata import KERNEL_START, PID, Event, Field, Flag, Recording
from support.perfdata.event import DEFAULT_FLAGS

BASE = 0x400000
CHILD = 2000


def files(source, *flags, **options):
    """The file under each sample, in order of period: `probe` numbers them."""
    profile = convert(source, *flags, **options).profile
    return [place and place[0] for place, _ in probes(profile.leaf_files("cpu"))]


def probes(sums):
    """Periods are distinct powers of two, so a sum says which samples it holds."""
    bits = [(group, bit) for group, total in sums.items() for bit in range(63) if total >> bit & 1]
    return sorted(bits, key=lambda each: each[1])


class Probed(Recording):
    count = 0

    def probe(self, address=BASE, **options):
        self.count += 1
        return self.sample(address, period=1 << self.count, **options)


def labels(recording, *keys):
    sums = convert(recording).profile.group(lambda s: tuple(map(s.labels.get, keys)), "cpu")
    return [group for group, _ in probes(sums)]


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_a_mapping_written_one_round_late_still_comes_first(layout, piped):
    recording = Probed()
    recording.mmap(BASE, 0x1000, "/old", time=10)
    recording.round()
    recording.probe(time=20)
    recording.probe(time=40)
    recording.round()
    recording.mmap(BASE, 0x1000, "/new", time=30, cpu=1)
    recording.round()
    assert files(recording.encode(layout), piped=piped) == ["/old", "/new"]


def test_a_sample_written_late_sees_the_mapping_of_its_time():
    recording = Probed()
    recording.mmap(BASE, 0x1000, "/old", time=10)
    recording.mmap(BASE, 0x1000, "/new", time=30)
    recording.probe(time=40)
    for _ in range(3):
        recording.round()
    recording.probe(time=20, cpu=1)
    assert files(recording) == ["/new", "/old"]


@pytest.mark.parametrize("layout, piped", [("file", False), ("file", True), ("pipe", True)])
def test_without_rounds_a_mapping_may_follow_megabytes_of_its_samples(layout, piped):
    recording = Recording(Event.dwarf())
    recording.records = [recording.sample(BASE, stack=b"", time=500)] * 800
    recording.mmap(BASE, 0x1000, "/app", time=100, cpu=1)
    profile = convert(recording.encode(layout), piped=piped).profile
    assert profile.leaf_files() == {("/app", 0): 800}


def test_a_mapping_in_one_file_of_a_directory_governs_the_others(tmp_path):
    recording = Probed()
    for cpu, name in enumerate(["/first", "/second", "/third"]):
        recording.mmap(BASE, 0x1000, name, cpu=2 - cpu)
        recording.probe(cpu=cpu)
    path = recording.write(tmp_path / "perf.data", "directory")
    assert files(path) == ["/first", "/second", "/third"]


def test_equal_times_keep_the_order_of_the_file():
    recording = Probed()
    recording.mmap(BASE, 0x1000, "/first", time=10)
    recording.probe(time=10)
    recording.mmap(BASE, 0x1000, "/second", time=10)
    recording.probe(time=10)
    assert files(recording) == ["/first", "/second"]


@pytest.mark.parametrize(
    "event",
    [{"fields": Field.IP | Field.TID | Field.PERIOD}, {"flags": Flag.MMAP | Flag.COMM}],
    ids=["no-times", "no-trailers"],
)
def test_records_without_times_take_effect_at_once(event):
    recording = Probed(Event(**event))
    recording.mmap(BASE, 0x1000, "/first", old=True)
    recording.probe()
    recording.mmap(BASE + 0x1000, 0x1000, "/second", old=True)
    recording.probe(BASE + 0x1000)
    assert files(recording) == ["/first", "/second"]


def test_without_times_a_later_mapping_does_not_reach_back():
    recording = Probed(Event(fields=Field.IP | Field.TID | Field.PERIOD))
    for name in ("/first", "/second"):
        recording.mmap(BASE, 0x1000, name)
        recording.probe()
    assert files(recording) == ["/first", "/second"]


def test_without_times_an_exec_keeps_mappings_that_another_cpu_wrote_first():
    recording = Probed(Event(fields=Field.IP | Field.TID | Field.PERIOD))
    recording.mmap(BASE + 0x1000, 0x1000, "/plugin.so")
    recording.comm("app", exec=True)
    recording.mmap(BASE, 0x1000, "/app")
    recording.probe()
    recording.probe(BASE + 0x1000)
    assert files(recording) == ["/app", "/plugin.so"]


def test_a_mapping_replaces_only_what_it_overlaps():
    recording = Recording()
    recording.mmap(BASE, 0x5000, "/under", 0x10000)
    recording.mmap(BASE + 0x2000, 0x1000, "/over")
    for offset in (0x1FFF, 0x2000, 0x2FFF, 0x3000, 0x4FFF, 0x5000):
        recording.sample(BASE + offset)
    assert convert(recording).profile.leaf_files() == {
        ("/under", 0x11FFF): 1,
        ("/over", 0): 1,
        ("/over", 0xFFF): 1,
        ("/under", 0x13000): 1,
        ("/under", 0x14FFF): 1,
        None: 1,
    }


def test_a_library_loaded_where_another_was_gets_its_own_names(build_calls):
    first = build_calls("-shared", "-Dleaf=first_leaf", name="first.so")
    second = build_calls("-shared", "-Dleaf=second_leaf", name="second.so")
    recording = Recording()
    for library, name, count in [(first, "first", 1), (second, "second", 2), (first, "first", 4)]:
        loaded = recording.load(library, 0x7F0000000000)
        for _ in range(count):
            recording.sample(loaded.address(f"{name}_leaf"))
    assert convert(recording).profile.leaves() == {"first_leaf": 5, "second_leaf": 2}


def test_a_child_gets_a_copy_of_its_parents_mappings_as_of_the_fork():
    recording = Probed()
    recording.mmap(BASE, 0x2000, "/inherited")
    recording.fork(CHILD)
    recording.mmap(BASE, 0x1000, "/parents")
    recording.mmap(BASE + 0x1000, 0x1000, "/childs", pid=CHILD)
    for pid in (PID, CHILD):
        recording.probe(BASE, pid=pid)
        recording.probe(BASE + 0x1000, pid=pid)
    assert files(recording) == ["/parents", "/inherited", "/inherited", "/childs"]


def test_threads_share_their_mappings():
    recording = Probed()
    recording.fork(PID, tid=PID + 1)
    recording.mmap(BASE, 0x1000, "/by-main")
    recording.probe(tid=PID + 1)
    recording.mmap(BASE, 0x1000, "/by-worker", tid=PID + 1)
    recording.probe()
    assert files(recording) == ["/by-main", "/by-worker"]


def test_exec_clears_the_mappings_and_a_rename_does_not():
    recording = Probed()
    recording.mmap(BASE, 0x1000, "/shell")
    recording.comm("renamed")
    recording.probe()
    recording.comm("tool", exec=True)
    recording.probe()
    recording.mmap(BASE, 0x1000, "/tool")
    recording.probe()
    assert files(recording) == ["/shell", None, "/tool"]


def test_a_reused_pid_starts_afresh():
    recording = Probed()
    recording.comm("parent", exec=True)
    recording.fork(CHILD)
    recording.comm("first", pid=CHILD, exec=True)
    recording.mmap(BASE, 0x1000, "/first", pid=CHILD)
    recording.probe(pid=CHILD)
    recording.exit(CHILD, parent=PID)
    recording.fork(CHILD)
    recording.probe(pid=CHILD)
    assert files(recording) == ["/first", None]
    assert labels(recording, "process") == [("first",), ("parent",)]


def test_a_process_outlives_its_main_thread_and_its_last_record():
    recording = Probed()
    recording.comm("app", exec=True)
    recording.mmap(BASE, 0x1000, "/app")
    recording.fork(PID, tid=PID + 1)
    recording.exit()
    recording.probe(tid=PID + 1)
    recording.exit(tid=PID + 1)
    recording.probe(tid=PID + 1)
    assert files(recording) == ["/app", "/app"]
    assert labels(recording, "process", "thread") == [("app", "app")] * 2


def test_an_attached_process_inherits_nothing_from_its_parent():
    recording = Probed()
    made_up = {"time": 0, "id": 0}
    recording.mmap(BASE, 0x2000, "/parent", **made_up)
    recording.fork(CHILD, synthesized=True, **made_up)
    recording.comm("server", pid=CHILD, **made_up)
    recording.mmap(BASE, 0x1000, "/server", pid=CHILD, **made_up)
    recording.fork(CHILD, tid=CHILD + 1, parent=CHILD, synthesized=True, **made_up)
    recording.comm("worker", pid=CHILD, tid=CHILD + 1, **made_up)
    recording.probe(pid=CHILD, tid=CHILD + 1)
    recording.probe(BASE + 0x1000, pid=CHILD)
    assert files(recording) == ["/server", None]
    assert labels(recording, "process", "thread") == [("server", "worker"), ("server", "server")]


def test_a_new_thread_takes_its_creators_name_and_a_rename_touches_one_thread():
    recording = Probed()
    recording.comm("app", exec=True)
    recording.fork(PID, tid=PID + 1)
    recording.probe(tid=PID + 1)
    recording.comm("pool", tid=PID + 1)
    recording.fork(PID, tid=PID + 2, parent_tid=PID + 1)
    for tid in (PID, PID + 1, PID + 2):
        recording.probe(tid=tid)
    assert labels(recording, "process", "thread", "pid", "tid") == [
        ("app", "app", PID, PID + 1),
        ("app", "app", PID, PID),
        ("app", "pool", PID, PID + 1),
        ("app", "pool", PID, PID + 2),
    ]


def test_a_thread_whose_fork_was_lost_still_sees_its_process():
    recording = Probed()
    recording.comm("app", exec=True)
    recording.mmap(BASE, 0x1000, "/app")
    recording.probe(tid=PID + 5)
    assert files(recording) == ["/app"]
    assert labels(recording, "process", "tid") == [("app", PID + 5)]


def test_the_idle_task_is_called_swapper():
    recording = Probed()
    recording.probe(0, kernel=[KERNEL_START], pid=0)
    assert labels(recording, "process", "pid", "tid") == [("swapper", 0, 0)]


def test_kernel_mappings_serve_every_process_and_modules_win_over_the_image():
    recording = Probed()
    recording.map_kernel(KERNEL_START + 0x8000, 0x1000, "/lib/modules/demo.ko")
    recording.map_kernel()
    recording.probe(kernel=[KERNEL_START + 0x10], pid=7)
    recording.probe(kernel=[KERNEL_START + 0x8010], pid=8)
    image, module = files(recording)
    assert image.startswith("[kernel.kallsyms]") and "demo" in module


def test_an_old_kernel_mapping_that_covers_user_space_takes_no_user_samples():
    recording = Probed(Event(flags=DEFAULT_FLAGS & ~Flag.MMAP2))
    recording.mmap(BASE, 0x1000, "/app", old=True)
    recording.map_kernel(0, 2**64 - 1, offset=KERNEL_START, old=True, time=None)
    recording.probe()
    recording.probe(BASE + 0x5000)
    recording.probe(kernel=[KERNEL_START + 0x10])
    app, unmapped, kernel = files(recording)
    assert (app, unmapped) == ("/app", None) and kernel.startswith("[kernel.kallsyms]")


def test_the_mode_and_not_the_address_tells_kernel_from_user():
    recording = Probed(arch="i686")
    recording.map_kernel(0xC1000000)
    recording.mmap(0xC1000000, 0x1000, "/app")
    recording.probe(0xC1000010)
    recording.probe(kernel=[0xC1000010])
    app, kernel = files(recording)
    assert app == "/app" and kernel.startswith("[kernel.kallsyms]")
