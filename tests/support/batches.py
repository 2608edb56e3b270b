"""Ready-made inputs: the real recordings of the example, and small ones that need no binary."""

from .converter import TESTDATA
from .perfdata import PID, Recording

DEMO = TESTDATA / "x86_64"
DEMO_RECORDINGS = ["dwarf.data", "fp.data", "pipe.data", "threads.data"]
DEMO_SYMFS = ("--symfs", DEMO / "root")


def counted(samples, pid=PID):
    """A recording of this many samples, each with a period of 1000, in code that has no file."""
    recording = Recording()
    recording.comm("app", exec=True, pid=pid)
    for _ in range(samples):
        recording.sample(0x1000, pid=pid)
    return recording


def write_counted(path, samples, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    return counted(samples, **options).write(path)


def names_in(folder):
    """Hidden files too."""
    return sorted(path.name for path in folder.iterdir())
