"""What to avoid in a state: the labels that lose a reward, or cost more than a step must."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from rewardspec.automata import FALSE, LEAF, TRUE, Automaton, Diagrams
from rewardspec.formats.guard_text import Cube, cover
from rewardspec.formats.prospects import Stake


class Hazards:
    """The harmful labels of one state. Those that take one of the `steps` of a route are excused.

    Attributes:
        cubes: The conditions to avoid. There are none if only the excused labels are harmless.
    """

    def __init__(self, stakes: Automaton[Stake | None], state: int, steps: Sequence[Cube] = ()):
        self._stakes, self._diagrams = stakes, Diagrams()
        diagrams = self._diagrams
        self._others = diagrams.not_(self._any_of(steps))
        best_first = sorted((stake for _, stake in stakes.edges(state) if stake), reverse=True)
        ordinary = (
            s for s in best_first if self._meet(self._others, self._labels(state, s.__eq__))
        )
        _, self._usual_penalty = next(ordinary, (0, 0.0))
        # How a step can go wrong is for the route to say: a warning would seem to forbid the step.
        attempts = self._any_of(tuple(each for each in step if each[1]) or step for step in steps)
        harmful = diagrams.and_(self._harmful(state), diagrams.not_(attempts))
        cubes = cover(diagrams, harmful, diagrams.and_(self._harmless(state), self._others))
        self.cubes = sorted(filter(None, cubes or []), key=len)

    def lasts(self, cube: Cube, states: Sequence[int], *, excusing: bool = False) -> int:
        """In how many of these states, from the first on, each label that meets it does harm."""
        meeting = self._diagrams.and_(self._any_of([cube]), self._others if excusing else TRUE)
        # States with the same stakes have the same root.
        _, firsts = np.unique(self._stakes.roots[list(states)], return_index=True)
        lapses = (at for at in sorted(firsts) if self._meet(meeting, self._harmless(states[at])))
        return int(next(lapses, len(states)))

    def are_all(self, cubes: Iterable[Cube], state: int) -> bool:
        """Whether nothing else does harm in a state."""
        return not self._meet(self._harmful(state), self._diagrams.not_(self._any_of(cubes)))

    def _meet(self, labels: int, others: int) -> bool:
        return self._diagrams.and_(labels, others) != FALSE

    def _harmful(self, state: int) -> int:
        return self._diagrams.ite(self._harmless(state), FALSE, self._labels(state, lambda _: True))

    def _harmless(self, state: int) -> int:
        most = max((stake[0] for _, stake in self._stakes.edges(state) if stake), default=0)
        return self._labels(state, lambda stake: stake >= (most, self._usual_penalty))

    def _labels(self, state: int, test: Callable[[Stake], bool]) -> int:
        stakes, made = self._stakes, dict[int, int]()
        pending = [root := stakes.roots.item(state)]
        while pending:
            if (node := pending.pop()) in made:
                continue
            low, high = stakes.low.item(node), stakes.high.item(node)
            if (level := stakes.level.item(node)) == LEAF:
                stake = stakes.outputs[high]
                made[node] = TRUE if stake and test(stake) else FALSE
            elif low in made and high in made:
                made[node] = self._diagrams.node(level, made[low], made[high])
            else:
                pending += node, high, low
        return made[root]

    def _any_of(self, cubes: Iterable[Cube]) -> int:
        diagrams = self._diagrams

        def literal(level: int, value: bool) -> int:
            return diagrams.node(level, *((FALSE, TRUE) if value else (TRUE, FALSE)))

        return diagrams.any_of(diagrams.all_of(literal(*each) for each in cube) for cube in cubes)
