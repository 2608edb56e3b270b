"""The recordings in testdata/arch, and what their program's source says of their stacks."""

import shutil
import struct
from collections import Counter
from pathlib import Path

from support import BUILD, ROOT, TESTDATA, Elf, Profile, compile_source, convert

FIXTURES = TESTDATA / "arch"
TEMPLATE = ROOT / "arch" / "template"

# Each hot function's callers, from testdata/arch/src.
CALLERS = {
    "frameless_leaf": ["frameless_caller", "run"],
    "framed_leaf": ["indirect_caller", "run"],
    "locals_leaf": ["variable_frame", "run"],
    "churn_tiny": ["churn_step", "churn_loop", "run"],
    "churn_step": ["churn_loop", "run"],
    "library_tiny": ["stub_loop", "run"],
    "library_tiny@plt": ["stub_loop", "run"],
    "library_leaf": ["library_entry", "run"],
    "wait_leaf": ["signal_caller", "run"],
    "finish": ["run"],
}


def convert_fixture(machine: str, name: str, *flags, root: Path | None = None, **options):
    root = root or FIXTURES / machine / "root"
    return convert(FIXTURES / machine / f"{name}.data", "--symfs", root, *flags, **options)


def callers_by_leaf(profile: Profile) -> dict[str, Counter]:
    """{leaf: {callers up to and including run: samples}}"""
    found = {}
    for (leaf, *callers), count in profile.stacks().items():
        end = callers.index("run") + 1 if "run" in callers else len(callers)
        found.setdefault(leaf, Counter())[tuple(callers[:end])] += count
    return found


def assert_true_callers(profile: Profile, leaves=CALLERS) -> None:
    found = callers_by_leaf(profile)
    for leaf in leaves:
        assert set(found.get(leaf, ())) == {tuple(CALLERS[leaf])}, leaf


def edited_root(machine: str, folder: Path, edit) -> Path:
    """A copy of a machine's files, each changed by edit(its bytearray, its Elf)."""
    root = shutil.copytree(FIXTURES / machine / "root", folder / "root")
    for path in root.glob("opt/demo/*/*"):
        data = bytearray(path.read_bytes())
        edit(data, Elf(path))
        path.write_bytes(data)
    return root


def remove_unwind_tables(data: bytearray, elf: Elf) -> None:
    for name in (b".eh_frame", b".debug_frame", b".ARM.exidx"):
        data[:] = data.replace(name, name[:-1] + b"X")

    order = ">" if data[5] == 2 else "<"
    start, size = (64, 56) if data[4] == 2 else (52, 32)
    for index, segment in enumerate(elf.program_headers):
        if segment.type in (0x6474E550, 0x70000001):  # PT_GNU_EH_FRAME, PT_ARM_EXIDX
            struct.pack_into(f"{order}I", data, start + index * size, 0)


def build_template(output: Path, changes: dict[str, str], include: Path = ROOT / "arch") -> Path:
    """Builds the template plugin with some of its text replaced."""
    source = (TEMPLATE / "plugin.c").read_text()
    for old, new in changes.items():
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    output.parent.mkdir(exist_ok=True)
    return compile_source(output, source, "-O0", "-g0", "-w", "-shared", "-fPIC", f"-I{include}")


def build_mutant(folder: Path) -> Path:
    """A plugin that becomes one of ours with a fault, given `mutant_environment`."""
    flags = ["-O0", "-shared", "-fPIC", f"-I{ROOT}/arch"]
    return compile_source(folder / "mutant.so", ROOT / "tests/arch/mutant.c", *flags)


def mutant_environment(family: str, arch: str, mutation: str) -> dict[str, str]:
    original = BUILD / "lib" / "perf2pprof" / f"{family}.so"
    return {"ORIGINAL": str(original), "ARCH": arch, "MUTATION": mutation}
