"""Ceph's tools from Debian, as a large C++ program. They are unpacked, not installed."""

import re
import tempfile
from pathlib import Path

from .tools import Command, note, output_of

_PROGRAMS = ["ceph-common", "librados2"]

# Neither command contacts a cluster. Their static constructors run in nearly every source file,
# so there is hardly a unit of debug information that a symbolizer can skip.
_LOOP = """
for _ in $(seq 50); do
    "$0/radosgw-admin" --help
    "$0/ceph-conf" --conf /dev/null --no-mon-config --dump-all --format json
done >/dev/null
"""


def debug_folder(folder: Path) -> Path:
    return folder / "ceph/usr/lib/debug"


def _unpack(root: Path) -> None:
    note("downloading Ceph and its debug information, about 700 MB")
    plan = output_of(["apt-get", "--simulate", "install", "--no-install-recommends", *_PROGRAMS])
    missing = re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
    packages = {*missing, *_PROGRAMS, *(f"{name}-dbg" for name in _PROGRAMS)}
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        output_of(["apt-get", "download", *sorted(packages)], Path(scratch))
        for package in sorted(Path(scratch).glob("*.deb")):
            output_of(["dpkg-deb", "--extract", package, Path(scratch, "root")])
        Path(scratch, "root").rename(root)


def prepare(folder: Path) -> Command:
    """Returns the command to record."""
    root = folder / "ceph"
    if not root.exists():
        _unpack(root)
    (private,) = root.glob("usr/lib/*-linux-*/ceph")
    libraries = [private, private.parent, root / "lib" / private.parent.name]
    search_path = f"LD_LIBRARY_PATH={':'.join(map(str, libraries))}"
    return ["env", search_path, "sh", "-ec", _LOOP, root / "usr/bin"]
