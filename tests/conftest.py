"""Settings for every end-to-end test."""

import os

import pytest

pytest.register_assert_rewrite("support")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds; leave out with -m 'not slow'")
    config.addinivalue_line("markers", "threads: varies the thread count; also run under TSan")


def _handle_skip(report):
    if not report.skipped:
        return
    if os.environ.get("P2P_NO_SKIP") == "1":
        report.outcome = "failed"
        report.longrepr = f"P2P_NO_SKIP=1 forbids this skip: {report.longrepr}"
    elif log := os.environ.get("P2P_SKIP_LOG"):
        # CTest hides the output of a file that passes.
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.nodeid
        with open(log, "a") as file:
            print(reason.removeprefix("Skipped: "), file=file)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    _handle_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _handle_skip((yield).get_result())


_CALLS = """
#define FUNCTION __attribute__((noipa)) int
volatile int sink;
const char constant[8192] = "not code";

static inline __attribute__((always_inline)) void inner(int x)
{
    sink = x * 7;
}

static inline __attribute__((always_inline)) void outer(int x)
{
    inner(x + 1);
    sink = 3;
}

FUNCTION leaf(int x)
{
    return sink + x;
}

static inline __attribute__((always_inline)) int via_inline(int x)
{
    return leaf(x) * 5;
}

FUNCTION middle(int x)
{
    outer(x);
    return via_inline(x) + 1;
}

FUNCTION top(int x)
{
    return middle(x) + leaf(x);
}
"""


@pytest.fixture(scope="session")
def build_calls(tmp_path_factory):
    """Builds, with extra flags, x86-64 code in which top calls middle, and both call leaf."""
    from support import compile_source, need_x86_64

    def build(*flags, name="calls", **options):
        need_x86_64()
        output = tmp_path_factory.mktemp("calls") / name
        freestanding = "-nostdlib", "-fPIC", "-Wl,-e,top"
        return compile_source(output, _CALLS, *freestanding, *flags, **options)

    return build


@pytest.fixture(scope="session")
def calls_program(build_calls):
    return build_calls("-pie")


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """faulty("FAULT", ...) gives the environment in which faults/preload.c injects them."""
    from support import ROOT, compile_source
    from support.converter import clean_environment

    library = tmp_path_factory.mktemp("faults") / "preload.so"
    compile_source(library, ROOT / "tests/faults/preload.c", "-shared", "-fPIC", "-D_GNU_SOURCE")
    options = clean_environment("")["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    return lambda *faults: {
        "LD_PRELOAD": str(library),
        "FAULTS": " ".join(faults),
        "ASAN_OPTIONS": options,
    }
