"""A frame-pointer chain is marked if it stops short of its thread's start, and advice fits."""

import json
import os

import pytest
from support import GO_CACHE, compile_source, convert, need_tool, need_x86_64, record, run_tool
from support.jit import CODE
from support.perfdata import KERNEL_START, Event, Recording
from support.perfdata.event import IP, SP
from support.symbols import objcopy

CUT = "[truncated stack]"
STRAY = 0x1234

# Each function calls the next, and none is inlined or becomes a jump.
FLAGS = "-O0", "-nostdlib", "-fPIC"
APP = """
void leaf(void) {}
void work(void) { leaf(); }
void start(void) { work(); }
void start_thread(void) { work(); }
int main(void) { work(); }
void _start(void) { main(); }
"""
LIBC = """
void qsort(void (*f)(void)) { f(); }
static void sort_part(void (*f)(void)) { f(); }
static void start_thread(void (*f)(void)) { f(); }
static void __run_exit_handlers(void (*f)(void)) { f(); }
static void __libc_start_call_main(void (*f)(void)) { f(); }
void __libc_start_main(void (*f)(void)) { __libc_start_call_main(f); }
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    need_x86_64()
    folder = tmp_path_factory.mktemp("roots")
    compile_source(folder / "app", APP, *FLAGS, "-pie")
    compile_source(folder / "libc.so", LIBC, *FLAGS, "-shared")
    helper = "static void helper(void (*f)(void)) { f(); }\n"
    compile_source(folder / "plain.so", helper, *FLAGS, "-shared")
    spawn = "int pthread_create(); void spawn(void) { pthread_create(0, 0, helper, 0); }"
    compile_source(folder / "pool.so", helper + spawn, *FLAGS, "-shared", "-fno-builtin")
    for name in ("app", "libc.so", "plain.so", "pool.so"):
        objcopy("--strip-all", folder / name, folder / f"stripped-{name}")
    return folder


class Process:
    """The program and a library. The converter gets stripped copies of those in `stripped`."""

    def __init__(self, files, library="libc.so", stripped=(), event=None):
        self.recording = Recording(event or Event())
        self.app, self.library = (
            self.recording.load(
                files / name, path=files / ("stripped-" * (name in stripped) + name)
            )
            for name in ("app", library)
        )

    def sample(self, *callers, **options):
        """In leaf, under work and then `callers`: addresses, "NAME" or "library:NAME"."""
        chain = [self.return_address(each) for each in ("work", *callers)]
        self.recording.sample(self.app.address("leaf"), chain, **options)

    def return_address(self, caller):
        if isinstance(caller, int):
            return caller
        place, _, name = caller.rpartition(":")
        return (self.library if place else self.app).after_call(name)

    def stack(self, *callers, flags=()):
        self.sample(*callers)
        (sample,) = convert(self.recording, *flags).profile.samples
        return sample


@pytest.mark.parametrize(
    ("callers", "expected"),
    [
        ([], [CUT]),
        (["library:qsort"], ["qsort", CUT]),
        (["library:sort_part"], ["sort_part", CUT]),
        (["start"], ["start", CUT]),  # these two are roots only in a C library
        (["start_thread"], ["start_thread", CUT]),
        (["main"], ["main"]),
        (["main", STRAY], ["main"]),
        (["main", "library:__libc_start_call_main", STRAY], ["main", "__libc_start_call_main"]),
        (["main", STRAY, "library:qsort"], ["main"]),
        (["library:start_thread", STRAY], ["start_thread"]),
        (["library:__libc_start_main"], ["__libc_start_main"]),
        (["library:__run_exit_handlers", STRAY], ["__run_exit_handlers"]),
        (["library:__run_exit_handlers", "work"], ["__run_exit_handlers", "work", CUT]),
    ],
)
def test_a_chain_is_whole_if_it_reaches_an_entry(files, callers, expected):
    assert Process(files).stack(*callers).names == ["leaf", "work", *expected]


def test_a_pointer_to_main_is_no_root_and_is_dropped_beyond_one(files):
    process = Process(files)
    main = process.app.address("main")
    assert process.stack(main).names[-1] == CUT
    assert Process(files).stack("main", main).names == ["leaf", "work", "main"]


@pytest.mark.parametrize(
    ("library", "caller", "is_cut"),
    [
        ("libc.so", "library:start_thread", False),
        ("libc.so", "library:sort_part", False),  # it looks like start_thread
        ("libc.so", "library:qsort", True),
        ("plain.so", "library:helper", True),
        ("pool.so", "library:helper", False),
    ],
)
def test_nameless_code_is_left_alone_where_a_thread_may_begin(files, library, caller, is_cut):
    assert (CUT in Process(files, library, [library]).stack(caller).names) == is_cut


def test_a_stripped_or_missing_program_is_left_alone(files, tmp_path):
    assert CUT not in Process(files, stripped=["app"]).stack().names
    assert CUT not in Process(files).stack(flags=["--symfs", tmp_path]).names


def test_samples_without_a_user_chain_are_left_alone(files):
    process = Process(files)
    process.recording.map_kernel()
    process.recording.sample(process.app.address("leaf"), chain=[])
    process.recording.sample(kernel=[KERNEL_START + 16, KERNEL_START + 32])
    assert convert(process.recording).profile.total(under=CUT) == 0


def test_a_chain_cut_on_request_has_no_mark(files):
    assert Process(files).stack("main", flags=["--max-stack", "2"]).names == ["leaf", "work"]


def test_a_chain_that_reaches_main_at_the_kernels_limit_is_whole(files):
    assert Process(files).stack(*["work"] * 124, "main").names[-1] == "main"
    assert Process(files).stack(*["work"] * 125).names[-1] == CUT


@pytest.mark.threads
@pytest.mark.parametrize("jobs", [1, 4])
def test_chains_with_equal_callers_are_judged_by_their_own_leaves(files, jobs):
    process = Process(files)
    for _ in range(20000):
        for name in ("main", "leaf"):
            process.recording.sample(process.app.address(name))
    run = convert(process.recording, "--jobs", jobs, "--report", "-")
    assert run.profile.stacks() == {("main",): 20000, ("leaf", CUT): 20000}
    assert '"no_root": 20000' in json.dumps(json.loads(run.stdout))


LIVE = """
#include <pthread.h>
#include <stdlib.h>
#define SPIN(name) void name(void) { for (volatile int i = 0; i < 30000000; i++) {} }
__attribute__((constructor)) SPIN(constructor)
__attribute__((destructor)) SPIN(destructor)
SPIN(handler) SPIN(own) SPIN(threaded) SPIN(lost)
void *thread(void *unused) { threaded(); return 0; }
void breaker(void);
asm(".text; .type breaker, @function; breaker: push %rbp; xor %ebp, %ebp; call lost;"
    "pop %rbp; ret; .size breaker, . - breaker");
int main(void)
{
    pthread_t other;
    atexit(handler);
    own();
    breaker();
    pthread_create(&other, 0, thread, 0);
    return pthread_join(other, 0);
}
"""


def marked_share(profile, function):
    samples = [each for each in profile.samples if function in each.names]
    marked = sum(each.values["samples"] for each in samples if CUT in each.names)
    return marked / sum(each.values["samples"] for each in samples)


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_only_the_broken_chains_of_a_real_program_are_marked(tmp_path, linking):
    need_x86_64()
    program = compile_source(tmp_path / "app", LIVE, "-O0", "-pthread", linking)
    profile = convert(record(tmp_path / "perf.data", [program], "-g")).profile
    # Without symbols for libc, its garbage beyond a handler cannot be told from a break.
    handlers = ["constructor", "destructor", "handler"] if linking == "-static" else []
    for function in ["own", "threaded", *handlers]:
        assert marked_share(profile, function) < 0.05, function
    assert marked_share(profile, "lost") > 0.95


CGO = """package main

/*
__attribute__((noinline)) long in_c(void) {
    long sum = 0;
    for (long i = 0; i < 200000000; i++) {
        __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
        __asm__ volatile("" : "+r"(sum));
    }
    return sum;
}
*/
import "C"

var sink int

//go:noinline
func inGo() {
	for i := 0; i < 100000000; i++ {
		sink += i
	}
}

func main() {
	inGo()
	C.in_c()
}
"""


@pytest.mark.slow
@pytest.mark.parametrize("link_flags", ["", "-s"])
def test_go_chains_are_whole_and_those_that_break_in_c_are_marked(tmp_path, link_flags):
    need_x86_64()
    (tmp_path / "main.go").write_text(CGO)
    settings = {"CGO_ENABLED": "1", "CC": "gcc", "GOCACHE": GO_CACHE}
    build = need_tool("go"), "build", f"-ldflags={link_flags}", "-o", "app", "main.go"
    run_tool(*build, cwd=tmp_path, env=os.environ | settings)
    run = convert(record(tmp_path / "perf.data", [tmp_path / "app"], "-g"))
    assert marked_share(run.profile, "main.inGo") == 0
    in_c = run.profile.total() - run.profile.total(under="main.inGo")
    assert run.profile.total(under=CUT) > 0.8 * in_c
    assert "CGO_CFLAGS" in run.warning("ended early")
    assert "dwarf" not in run.warning("ended early")


def broken_in_jit_code(program, event, whole=0):
    """The warning about 10 stacks that end in JIT code, beside some that are not cut."""
    recording = Recording(event)
    recording.mmap(0x400000, 0x1000, program)
    recording.mmap(CODE, 0x1000, "//anon", CODE, prot=7)
    dump = {"registers": {SP: 0x7000, IP: CODE}, "stack": bytes(64)} if event.stack_size else {}
    for _ in range(10):
        recording.sample(CODE, **dump)
    for _ in range(whole):
        recording.sample(0x400000)
    return convert(recording).warning("ended early")


@pytest.mark.parametrize("make_event", [Event, Event.dwarf])
@pytest.mark.parametrize(
    ("program", "remedy"),
    [
        ("/gone/java", "run java with -XX:+PreserveFramePointer"),
        ("/gone/python3.13", "with -X perf_jit"),
        ("/gone/javalin", "keep frame pointers in its JIT code"),
    ],
)
def test_advice_for_jit_code_is_the_same_however_it_was_recorded(program, remedy, make_event):
    assert broken_in_jit_code(program, make_event()).endswith(remedy)


def test_a_runtime_that_breaks_few_stacks_is_not_told_to_do_what_it_does():
    assert "PreserveFramePointer" not in broken_in_jit_code("/gone/java", Event(), whole=990)


def test_dumps_that_end_in_code_without_tables_are_not_sent_back_to_frame_pointers(tmp_path):
    need_x86_64()
    flags = *FLAGS, "-shared", "-g0", "-fno-asynchronous-unwind-tables"
    recording = Recording(Event.dwarf())
    library = recording.load(compile_source(tmp_path / "libc.so", LIBC, *flags))
    address = library.after_call("qsort")
    recording.sample(address, registers={SP: 0x7000, IP: address}, stack=bytes(64))
    assert convert(recording).warning("ended early").endswith("-fasynchronous-unwind-tables")
