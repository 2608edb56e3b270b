"""What must be told of a machine: which of qemu's registers are which."""

import configparser
import re
from dataclasses import dataclass
from pathlib import Path

from . import Failure

_SHIPPED = Path(__file__).parent.parent / "machines.ini"
_REQUIRED = {"kernel", "registers", "pc", "sp"}
_OPTIONAL = {"link", "register_size"}
_MOST_REGISTERS = 64  # perf's mask of them is one word


@dataclass
class Machine:
    name: str
    kernel: str
    registers: dict[int, str]  # by perf's number
    pc: str
    sp: str
    link: str | None
    register_size: int | None


def _expand(word: str) -> list[str]:
    span = re.fullmatch(r"(\D*)(\d{1,3})\.\.\1(\d{1,3})", word)
    return [f"{span[1]}{n}" for n in range(int(span[2]), int(span[3]) + 1)] if span else [word]


def _describe(name: str, keys: configparser.SectionProxy, where: str) -> Machine:
    if missing := _REQUIRED - set(keys):
        raise Failure(f"{where} lacks {', '.join(sorted(missing))}")
    if unknown := set(keys) - _REQUIRED - _OPTIONAL:
        raise Failure(f"{where} has the unknown key {', '.join(sorted(unknown))}")
    if keys.get("register_size", "4") not in ("4", "8"):
        raise Failure(f"{where}: register_size must be 4 or 8")
    words = keys["registers"].replace(",", " ").split()
    names = [each for word in words for each in _expand(word)]
    if len(names) > _MOST_REGISTERS:
        raise Failure(f"{where} has {len(names)} registers; perf records {_MOST_REGISTERS} at most")
    return Machine(
        name,
        keys["kernel"],
        {number: each for number, each in enumerate(names) if each != "-"},
        keys["pc"],
        keys["sp"],
        keys.get("link"),
        int(keys["register_size"]) if "register_size" in keys else None,
    )


def find_machine(name: str, own_file: Path | None) -> Machine:
    known = []
    for path in [own_file, _SHIPPED] if own_file else [_SHIPPED]:
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#")
        try:
            parser.read_string(path.read_text("utf-8-sig"), str(path))
        except (configparser.Error, UnicodeError) as error:
            raise Failure(f"{path}: {error}") from None
        for section in parser.sections():
            if name in section.split():
                return _describe(name, parser[section], f"{path}: [{section}]")
            known += section.split()
    raise Failure(f"no machine is called {name}; use --machines, or one of {', '.join(known)}")
