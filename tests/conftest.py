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
