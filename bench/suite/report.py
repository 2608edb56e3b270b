"""Markdown tables, and their places in the manual."""

import os
import platform
import re
from pathlib import Path

from .tools import BenchError, note

MANUAL = Path(__file__).resolve().parents[2] / "docs"


class Table:
    """One part's results, and the promises that they break."""

    def __init__(self, *columns: str) -> None:
        self._rows = [columns, ("---", *["--:"] * (len(columns) - 1))]
        self.remarks: list[str] = []
        self.faults: list[str] = []
        self.headline: Table | None = None  # for the README
        self._has_checks = False

    def add(self, *cells: str) -> None:
        self._rows.append(cells)
        note("; ".join(cells))

    def require(self, holds: bool, fault: str) -> None:
        self._has_checks = True
        if not holds:
            self.faults.append(fault)

    def require_total(self, name: str, found: int, recorded: int) -> None:
        self.require(found == recorded, f"{name} has {found:,} samples, not {recorded:,}")

    def markdown(self) -> str:
        rows = "\n".join(f"| {' | '.join(row)} |" for row in self._rows)
        verdict = f"**Not met:** {'; '.join(self.faults)}." if self.faults else "Every check holds."
        lines = [verdict, *self.remarks] if self._has_checks else self.remarks
        return f"{rows}\n\n" + "".join(f"{line}\n" for line in lines)


def duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.{3 if seconds < 1 else 2 if seconds < 10 else 0}f} s"


def ratio(value: float) -> str:
    return f"{value:,.{1 if value < 100 else 0}f}x"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.{1 if size < 1e7 else 0}f} MB"


def mebibytes(mib: float) -> str:
    return f"{mib:,.0f} MiB"


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{len(os.sched_getaffinity(0))} CPUs of {model[1] if model else platform.machine()}, "
        f"{memory / 2**30:.0f} GiB, Linux {platform.release().split('-')[0]}"
    )


def update_page(part: str, text: str) -> None:
    opening, closing = f"<!-- bench {part} -->\n", f"<!-- end of bench {part} -->"
    for page in (*MANUAL.glob("*.md"), MANUAL.with_name("README.md")):
        before, _, rest = page.read_text().partition(opening)
        _, closed, after = rest.partition(closing)
        if closed:
            page.write_text(before + opening + text + closing + after)
            return
    raise BenchError(f"no page has the markers of {part}")
