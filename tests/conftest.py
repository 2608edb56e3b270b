"""Settings for every end-to-end test."""

import os

import pytest

pytest.register_assert_rewrite("support")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds; leave out with -m 'not slow'")
    config.addinivalue_line("markers", "threads: varies the thread count; also run under TSan")


def _forbid_skip(report):
    if report.skipped and os.environ.get("P2P_NO_SKIP") == "1":
        report.outcome = "failed"
        report.longrepr = f"P2P_NO_SKIP=1 forbids this skip: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    _forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _forbid_skip((yield).get_result())
