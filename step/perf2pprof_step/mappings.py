"""Where the program's code is mapped. qemu does not say, so a page is known by its content."""

import os
from pathlib import Path
from typing import NamedTuple

from . import Failure
from .elf import MAGIC, PAGE, Elf
from .qemu import Qemu


class Mapping(NamedTuple):
    start: int
    size: int
    offset: int
    path: Path


def _locate(file: Elf, address: int, page: bytes) -> Mapping | None:
    for segment in file.code:
        first, end = segment.offset - segment.offset % PAGE, segment.offset + segment.size
        for offset in range(first, end, PAGE):
            if page.startswith(file.data[offset : min(offset + PAGE, end)]):
                size = -(-(end - first) // PAGE) * PAGE
                return Mapping(address - (offset - first), size, first, file.path.resolve())
    return None


class Mappings:
    def __init__(self, qemu: Qemu, program: Elf, sysroot: Path | None, folder: Path):
        self.found: list[Mapping] = []
        self._qemu, self._program, self._sysroot, self._folder = qemu, program, sysroot, folder

    def _libraries(self) -> list[Elf]:
        libraries = []
        for name in dict.fromkeys(self._program.interpreters + self._qemu.opened_files()):
            path = Path(os.fsdecode(name))
            if self._sysroot and (inside := Path(f"{self._sysroot}/{path}")).exists():
                path = inside
            if path.is_file() and os.access(path, os.R_OK):
                with path.open("rb") as file:
                    if file.read(len(MAGIC)) == MAGIC:
                        libraries.append(Elf(path))
        return libraries

    def cover(self, pc: int) -> None:
        if any(0 <= pc - each.start < each.size for each in self.found):
            return
        address = pc - pc % PAGE
        page = self._qemu.memory(address, PAGE)
        if not page:
            raise Failure(f"{self._program.path} ran to {pc:#x}, where nothing is mapped")
        for file in [self._program, *self._libraries()]:
            if mapping := _locate(file, address, page):
                self.found.append(mapping)
                return
        # qemu keeps signal trampolines in a page of its own, where a kernel has the vDSO.
        path = self._folder / f"page-{address:x}"
        path.write_bytes(self._program.wrap(page))
        self.found.append(Mapping(address, PAGE, PAGE, path))
