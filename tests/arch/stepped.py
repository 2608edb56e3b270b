"""The builds of step/program.c that are single-stepped, and running perf2pprof-step on them."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "step" / "program.c"
TABLES, NO_TABLES = "-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"
STRIPPED = ("-s", NO_TABLES, "-fno-unwind-tables", "-Wl,-z,now")


class Target(NamedTuple):
    machine: str
    triplet: str
    flags: tuple[str, ...] = ()

    @property
    def sysroot(self) -> list[str]:
        folder = Path("/usr", self.triplet)
        return ["--sysroot", str(folder)] if (folder / "lib").is_dir() else []

    def command(self, compiler: str) -> list[str]:
        start = {
            "gcc": [f"{self.triplet}-gcc"],
            "clang": ["clang", f"--target={self.triplet}"],
            "zig": ["zig", "cc", "-target", self.triplet],
        }
        return [*start[compiler], *self.flags]


WITH_GLIBC = {
    "x86_64": Target("x86_64", "x86_64-linux-gnu"),
    "i386": Target("i386", "i686-linux-gnu"),
    "aarch64": Target("aarch64", "aarch64-linux-gnu", ("-mbranch-protection=standard",)),
    "arm": Target("arm", "arm-linux-gnueabihf", ("-marm",)),
    "thumb": Target("arm", "arm-linux-gnueabihf", ("-mthumb",)),
    "ppc64le": Target("ppc64le", "powerpc64le-linux-gnu"),
    "ppc64": Target("ppc64", "powerpc64-linux-gnu"),
    "riscv64": Target("riscv64", "riscv64-linux-gnu"),
    "s390x": Target("s390x", "s390x-linux-gnu"),
    "mips64el": Target("mips64el", "mips64el-linux-gnuabi64"),
    "mipsn32el": Target("mipsn32el", "mips64el-linux-gnuabi64", ("-mabi=n32",)),
    "mips": Target("mips", "mips-linux-gnu"),
}
GLIBC_BUILDS = [
    ("gcc", "-O0", "-g"),
    ("gcc", "-O2", "-g"),
    ("gcc", "-Os", "-static", TABLES),
    ("gcc", "-O2", NO_TABLES, "-fno-unwind-tables", "-Wl,-z,now"),
    ("clang", "-O0", "-g", TABLES, "-Wl,-z,now"),
    ("clang", "-O2", "-g", TABLES),
    ("gcc", "-O2", *STRIPPED, "-DDEAD_ENDS"),
    ("clang", "-O2", *STRIPPED),
]
# Debian 12 has no C library for these. zig's musl for Arm calls main from a function that never
# saves its return address, so there no stack has a root that could be found.
NO_LIBC = ("-ffreestanding", "-nostdlib", "-static", "-fno-stack-protector")
WITH_ZIG = {
    "aarch64_be": Target(
        "aarch64_be",
        "aarch64_be-linux-none",
        (*NO_LIBC, '-DEXIT="mov x0, #0; mov x8, #93; svc #0"'),
    ),
    "armeb": Target(
        "armeb", "armeb-linux-eabihf", (*NO_LIBC, '-DEXIT="mov r0, #0; mov r7, #1; svc #0"')
    ),
    "loongarch64": Target("loongarch64", "loongarch64-linux-musl"),
}
# zig would build its C library again for each level that it sees.
ZIG_BUILDS = [("zig", "-O2", "-Xclang", level, TABLES) for level in ("-O0", "-O2", "-Os")]


class Result(NamedTuple):
    status: int
    text: str

    def count(self, verdict: str) -> int:
        found = re.search(rf"(\d+) {verdict}[,: ]", self.text)
        assert found, self.text
        return int(found[1])


def run_step(build: Path, *arguments: object, **options) -> Result:
    command = [str(word) for word in (build / "bin" / "perf2pprof-step", *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    return Result(done.returncode, done.stdout + done.stderr)
