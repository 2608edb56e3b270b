"""Compares what the plugins and the core say of a binary with binutils and libdw."""

import bisect
import re
import subprocess
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

MNEMONICS = Path(__file__).parents[2] / "arch" / "mnemonics.txt"


class Instruction(NamedTuple):
    address: int
    size: int
    text: str
    mode: int  # 1 for Thumb

    @property
    def return_address(self) -> int:
        return self.address + self.size + self.mode


@dataclass
class Tally:
    total: int = 0
    differences: list[str] = field(default_factory=list)

    def add(self, address: int, got: object, expected: object) -> None:
        self.total += 1
        if got != expected:
            self.differences.append(f"{address:x}: {got}, not {expected}")

    def __str__(self) -> str:
        wrong = len(self.differences)
        return f"{self.total - wrong}/{self.total}" + f" ({wrong})" * bool(wrong)


class Check(NamedTuple):
    """What --check-plugin said."""

    passed: bool
    text: str

    def count(self, words: str) -> int:
        found = re.search(rf"(?m)^ *(\d+) +(tolerated: )?{words}", self.text)
        return int(found[1]) if found else 0


def output_of(*command: object, text: str = "") -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, input=text, text=True, check=True, stdout=subprocess.PIPE).stdout


def parse_rule(text: str) -> dict[str, str]:
    """Leaves out what libdw has no reliable default for."""
    return dict(term.split("=") for term in text.split() if "=" in term and "lost" not in term)


def exidx_rule(opcodes: list[str]) -> dict[str, str]:
    """Follows the opcodes as `readelf -u` words them."""
    base, offset, slots = 13, 0, {}
    for text in opcodes:
        if match := re.match(r"vsp = vsp ([+-]) (\d+)", text):
            offset += int(match[1] + match[2])
        elif match := re.match(r"vsp = r(\d+)", text):
            base, offset = int(match[1]), 0
        elif match := re.match(r"pop \{D(\d+)(?:-D(\d+))?", text):
            offset += 8 * (int(match[2] or match[1]) - int(match[1]) + 1)
        elif text.startswith("pop"):
            for register in re.findall(r"r(\d+)", text):
                slots[register] = offset
                offset += 4
        elif text != "finish":
            raise ValueError(text)
    rule = {register: f"[cfa{at - offset:+d}]" for register, at in slots.items()}
    link = rule.pop("15" if "15" in rule else "14", "14+0")
    return {"cfa": f"{base}{offset:+d}", "ra": link} | rule


class Binary:
    def __init__(self, build: Path, path: Path):
        self.build = build
        self.probe = build / "bin" / "plugin-probe"
        self.path = path

    def ask(self, question: str, addresses: list[int]) -> list[str]:
        text = "".join(f"{question} {address:x}\n" for address in addresses)
        return output_of(self.probe, self.path, text=text).splitlines()

    @cached_property
    def listing(self) -> str:
        return output_of("objdump", "-dw", "--insn-width=16", self.path)

    @cached_property
    def file_format(self) -> str:
        return re.search(r"file format (\S+)", self.listing)[1]

    @cached_property
    def instructions(self) -> list[Instruction]:
        is_arm = self.file_format.endswith("arm")
        found = []
        for address, code, text in re.findall(r"(?m)^ *(\w+):\t([0-9a-f ]+)\t(.*)", self.listing):
            groups = code.split()
            mode = int(is_arm and len(groups[0]) == 4)
            found.append(Instruction(int(address, 16), len("".join(groups)) // 2, text, mode))
        return found

    @cached_property
    def calls(self) -> list[Instruction]:
        header = self.path.read_bytes()[:20]
        machine = int.from_bytes(header[18:], "big" if header[5] == 2 else "little")
        call = "|".join(re.findall(rf"(?m)^{machine} call\S* (.*)", MNEMONICS.read_text()))
        return [
            insn
            for insn in self.instructions
            if re.match(f"({call})( |$)", " ".join(insn.text.split(" <")[0].split()))
        ]

    def jump_slots(self) -> dict[str, int]:
        """{function: the address of the word that its stub jumps through}"""
        lines = re.findall(
            r"(?m)^(\w+) .*_JU?MP_SLOT +\w+ +(\w+)", output_of("readelf", "-rW", self.path)
        )
        return {name: int(address, 16) for address, name in lines}

    def check_plugin(self, family: str) -> Check:
        plugin = self.build / "lib" / "perf2pprof" / f"{family}.so"
        command = [self.build / "bin" / "perf2pprof", "--check-plugin", plugin, self.path]
        command += ["--disassembly", "-", "-v"]
        done = subprocess.run(command, input=self.listing, text=True, stdout=subprocess.PIPE)
        return Check(done.returncode == 0, done.stdout)

    def compare_cfi(self) -> Tally:
        """The core's reading of CFI with libdw's, at every instruction."""
        tally = Tally()
        addresses = [insn.address for insn in self.instructions]
        answers = zip(
            addresses, self.ask("cfi", addresses), self.ask("libdw", addresses), strict=True
        )
        for address, ours, theirs in answers:
            if (ours, theirs) != ("-", "-") and "expression" not in (ours, theirs):
                tally.add(address, self._comparable(ours), self._comparable(theirs))
        return tally

    def compare_cfi_rows(self) -> Tally:
        """The same with readelf, for machines that libdw lacks: the CFA and slots of each row."""
        expected = {}
        for entry in self.frame_rows.split("\n\n"):
            head, *rows = [line.split() for line in entry.strip().splitlines()] or [[]]
            if "FDE" not in head or not rows:
                continue
            start, end = (int(text, 16) for text in head[-1].removeprefix("pc=").split(".."))
            for row in rows[1:]:
                cells = dict(zip(rows[0], [cell for cell in row if cell[0] != "("], strict=True))
                address, cfa = int(cells.pop("LOC"), 16), cells.pop("CFA")
                if start and address < end and cfa != "exp":
                    expected[address] = {"cfa": cfa[1:]} | {
                        re.sub(r"^r(?=\d)", "", name): f"[cfa{cell[1:]}]"
                        for name, cell in cells.items()
                        if cell[0] == "c"
                    }
        tally = Tally()
        for address, ours in zip(expected, self.ask("cfi", list(expected)), strict=True):
            rule = parse_rule(ours)
            slots = {k: v for k, v in rule.items() if k == "cfa" or v[0] == "["}
            slots.pop(self.link_register, None)  # which readelf calls ra
            wanted = {k: v for k, v in expected[address].items() if not k.isdigit() or int(k) < 32}
            tally.add(address, slots, wanted)
        return tally

    def _comparable(self, text: str) -> dict[str, str]:
        """Without what libdw adds by default: the stack pointer, and Arm's pc."""
        rule = parse_rule(text)
        implied = {(str(self.stack_pointer), "cfa+0"), ("15", "14+0")}
        return dict(rule.items() - implied)

    def compare_exidx(self) -> Tally:
        """The plugin's reading of .ARM.exidx with readelf's, at every call."""
        tally = Tally()
        starts, rules = [], []
        for entry in re.split(r"(?m)^(?=0x)", output_of("readelf", "-u", self.path))[1:]:
            opcodes = re.findall(r"(?m)^  (?:0x\w\w +)+(.*)", entry)
            starts.append(int(entry.split()[0].rstrip(":"), 16))
            is_plain = opcodes and not re.search(r"\br13\b|Refuse", "".join(opcodes))
            rules.append(exidx_rule(opcodes) if is_plain else None)
        answers = self.ask("return", [call.return_address for call in self.calls])
        for call, ours in zip(self.calls, answers, strict=True):
            index = bisect.bisect_right(starts, call.address) - 1
            if index >= 0 and rules[index]:
                tally.add(call.address, parse_rule(ours), rules[index])
        return tally

    @cached_property
    def frame_rows(self) -> str:
        return output_of("readelf", "-wF", self.path)

    @cached_property
    def link_register(self) -> str:
        return re.search(r" CIE .* ra=(\d+)", self.frame_rows)[1]

    @cached_property
    def stack_pointer(self) -> int:
        numbers = {"x86-64": 7, "i386": 4, "aarch64": 31, "arm": 13, "powerpc": 1, "riscv": 2}
        return next((n for name, n in numbers.items() if name in self.file_format), 15)
