"""A Boolean circuit that says how a state's diagram gives the next one's.

Python only lists the gates, which is cheap; `unfolding.py` does the work on their diagrams. A wire
is twice its gate's number, plus one if it is negated, so `FALSE` and `TRUE` are wires.
"""

from collections.abc import Iterable, Sequence

from rewardspec.automata.automaton import LEAF
from rewardspec.automata.diagrams import FALSE, TRUE

VARIABLE, RECALL = -1, -2
"""A gate is the three wires of an if-then-else; or one of these, a number, and 0."""


class Circuit:
    def __init__(self) -> None:
        self.gates = [FALSE, FALSE, FALSE]
        self._first_level = [LEAF]  # that each gate may test

    def __len__(self) -> int:
        return len(self._first_level)

    def variable(self, level: int) -> int:
        return self._add(VARIABLE, level, 0, level)

    def recall(self, part: int) -> int:
        """A part of the state, with each of its variables replaced by that variable's meaning."""
        return self._add(RECALL, part, 0, 0)

    def ite(self, condition: int, then: int, otherwise: int) -> int:
        if condition <= TRUE or then == otherwise:
            return then if condition else otherwise
        if then + otherwise == TRUE:
            return condition ^ otherwise
        first = self._first_level
        level = min(first[condition >> 1], first[then >> 1], first[otherwise >> 1])
        return self._add(condition, then, otherwise, level)

    def all_of(self, wires: Iterable[int]) -> int:
        # From the last variable up, each operand goes on top of the result and not through it.
        result, first = TRUE, self._first_level
        for wire in sorted(wires, key=lambda wire: -first[wire >> 1]):
            result = self.ite(wire, result, FALSE)
        return result

    def any_of(self, wires: Iterable[int]) -> int:
        return self.all_of([wire ^ 1 for wire in wires]) ^ 1

    def state(self, selectors: Sequence[int], parts: Sequence[int]) -> int:
        """Several diagrams as one: part k is where the k-th selector is the first true one."""
        result = parts[-1]
        for selector, part in zip(reversed(selectors), reversed(parts[:-1]), strict=True):
            result = self.ite(selector, part, result)
        return result

    def _add(self, a: int, b: int, c: int, level: int) -> int:
        self.gates += a, b, c
        self._first_level.append(level)
        return 2 * len(self._first_level) - 2
