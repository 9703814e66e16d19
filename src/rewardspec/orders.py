"""Which truth values the comparisons between several quantities can have together.

Over the reals, a set of statements `a < b`, `a <= b` and `a != b` can be met unless they chain to
`a < a`, or to `a <= b <= a` beside `a != b`. The chains are found by Floyd and Warshall's method,
with a diagram of labels in the place of each truth value.
"""

from collections import defaultdict
from collections.abc import Hashable

from rewardspec.automata.diagrams import FALSE, Diagrams


class Order:
    """Collects statements, each with the diagram of the labels on which it is made."""

    def __init__(self, diagrams: Diagrams) -> None:
        self._diagrams = diagrams
        # [a][b]: the labels on which a <= b follows, and those on which a < b does.
        self._below: dict[Hashable, dict[Hashable, tuple[int, int]]] = defaultdict(dict)
        self._apart: list[tuple[Hashable, Hashable, int]] = []

    def state(self, left: Hashable, relation: str, right: Hashable, labels: int) -> None:
        if relation == "!=":
            self._apart.append((left, right, labels))
        if relation in ("<", "<=", "="):
            self._add(left, right, labels, labels if relation == "<" else FALSE)
        if relation in (">", ">=", "="):
            self._add(right, left, labels, labels if relation == ">" else FALSE)

    def consistent(self) -> int:
        """The labels whose statements some values meet."""
        diagrams, below = self._diagrams, self._below
        both, either = diagrams.and_, diagrams.or_
        for middle, onward in list(below.items()):
            for first in [each for each in below if each != middle and middle in below[each]]:
                weak, strict = below[first][middle]
                for last, (then_weak, then_strict) in onward.items():
                    is_strict = either(both(strict, then_weak), both(weak, then_strict))
                    self._add(first, last, both(weak, then_weak), is_strict)
        clashes = [above[each][1] for each, above in below.items() if each in above]
        for left, right, labels in self._apart:
            ways = [(left, right), (right, left)] if left != right else []
            same = [below[a].get(b, (FALSE, FALSE))[0] for a, b in ways]
            clashes.append(diagrams.all_of([labels, *same]))
        return diagrams.not_(diagrams.any_of(clashes))

    def _add(self, low: Hashable, high: Hashable, weak: int, strict: int) -> None:
        if weak != FALSE:
            known = self._below[low].get(high, (FALSE, FALSE))
            either = self._diagrams.or_
            self._below[low][high] = either(known[0], weak), either(known[1], strict)
