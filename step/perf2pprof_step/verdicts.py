"""Compares the converter's stacks with the true ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from .mappings import Mapping
from .profile import Stack

EXACT, CUT, WRONG = "exact", "cut", "wrong"


def _agreement(stack: Stack, truth: list[int]) -> int:
    """How many frames are right, from the leaf on."""
    pairs = list(zip(stack.frames, truth))
    return next((i for i, (frame, true) in enumerate(pairs) if frame.address != true), len(pairs))


class Verdicts:
    def __init__(
        self, truths: list[list[list[int]]], stacks: dict[int, Stack], code: list[Mapping]
    ):
        self.totals = Counter({EXACT: 0, CUT: 0, WRONG: 0})
        self._code = code
        # Every address of a true stack was stepped on, so it is some sample's leaf.
        leaves = (stack.frames[0] for stack in stacks.values() if stack.frames)
        self._functions = {leaf.address: leaf.function for leaf in leaves}
        self._faults: dict[tuple[str, str], list[tuple[int, Stack, list[int]]]] = defaultdict(list)
        for number, choices in enumerate(truths, 1):
            stack = stacks.get(number, Stack([], False))
            truth = max(choices, key=lambda each: _agreement(stack, each))
            right = _agreement(stack, truth)
            if right < len(stack.frames) or (right < len(truth) and not stack.is_cut):
                verdict = WRONG
            else:
                verdict = CUT if stack.is_cut else EXACT
            self.totals[verdict] += 1
            if verdict != EXACT:
                last = truth[max(right - 1, 0)]
                self._faults[verdict, self._functions.get(last, "?")].append((number, stack, truth))

    def _describe(self, address: int) -> str:
        function = self._functions.get(address, "?")
        for start, size, offset, path in self._code:
            if 0 <= address - start < size:
                return f"{function} ({Path(path).name}+{address - start + offset:#x})"
        return f"{address:#x}"

    def _examples(self, faults: list[tuple[int, Stack, list[int]]]) -> Iterator[str]:
        """One for each way in which walks went astray."""
        ways = defaultdict(list)
        for number, stack, truth in faults:
            right = _agreement(stack, truth)
            found = [frame.address for frame in stack.frames]
            given, wanted = (
                self._describe(it[right]) if it[right:] else "the end" for it in (found, truth)
            )
            ways[given, wanted].append((truth[max(right - 1, 0)], number))
        for (given, wanted), cases in ways.items():
            (first, number), (last, _) = min(cases), max(cases)
            places = self._describe(first) + (f" to +{last - first}" if last > first else "")
            outcome = f"{given} instead of {wanted}" if given != wanted else "not seen as a root"
            yield f"{len(cases):12} at {places}, as in sample {number}: {outcome}"

    def lines(self, verbose: bool) -> Iterator[str]:
        total = self.totals.total()
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.totals.items())
        yield f"{total} samples: {counts} ({self.totals[EXACT] * 1000 // total / 10}% exact)"
        by_size = sorted(self._faults.items(), key=lambda it: (it[0][0] != WRONG, -len(it[1])))
        for (verdict, function), faults in by_size:
            yield f"{len(faults):6} {verdict} after {function}"
            if verbose:
                yield from self._examples(faults)
