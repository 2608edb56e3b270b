"""What is kept of a run beside its recording: the true stacks, and the files that they are of."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from . import Failure
from .mappings import Mapping
from .stepping import Run


class Truth(NamedTuple):
    stacks: list[list[list[int]]]  # for each sample, those that count as right
    code: list[Mapping]


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_truth(path: Path, run: Run) -> None:
    saved = {
        "code": run.mappings,
        "sha256": {str(each.path): _digest(each.path) for each in run.mappings},
        "stacks": [step.stacks() for step in run.steps],
    }
    path.write_text(json.dumps(saved, default=str))


def read_truth(path: Path) -> Truth:
    try:
        saved = json.loads(path.read_text())
        stacks = [[list(map(int, stack)) for stack in choices] for choices in saved["stacks"]]
        code = [Mapping(int(a), int(b), int(c), Path(file)) for a, b, c, file in saved["code"]]
        digests = {each.path: saved["sha256"][str(each.path)] for each in code}
        if not (code and stacks and all(choices and all(choices) for choices in stacks)):
            raise ValueError
    except (ValueError, KeyError, TypeError):
        raise Failure(f"{path}: not written by --keep") from None
    for file, digest in digests.items():
        if _digest(file) != digest:
            raise Failure(f"{file} has changed since --keep; step the program again")
    return Truth(stacks, code)
