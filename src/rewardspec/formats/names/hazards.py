"""What to avoid in a state: the labels that lose a reward, or cost more than a step must."""

from collections.abc import Callable, Iterable

from rewardspec.automata import FALSE, LEAF, TRUE, Automaton, Diagrams
from rewardspec.formats.guard_text import Cube, cover
from rewardspec.formats.prospects import Stake


class Hazards:
    """The harmful labels of one state. Those that are `excused` may count either way.

    Attributes:
        cubes: The conditions to avoid. There are none if only the excused labels are harmless.
    """

    def __init__(self, stakes: Automaton[Stake | None], state: int, excused: Iterable[Cube]):
        self._stakes, self._diagrams = stakes, Diagrams()
        diagrams, others = self._diagrams, self._diagrams.not_(self._any_of(excused))
        best_first = sorted((stake for _, stake in stakes.edges(state) if stake), reverse=True)
        ordinary = (
            stake
            for stake in best_first
            if diagrams.and_(others, self._labels(state, stake.__eq__)) != FALSE
        )
        _, self._usual_penalty = next(ordinary, (0, 0.0))
        harmless = self._harmless(state)
        harmful = diagrams.ite(harmless, FALSE, self._labels(state, lambda _: True))
        cubes = cover(diagrams, diagrams.and_(harmful, others), diagrams.and_(harmless, others))
        self.cubes = sorted(filter(None, cubes or []), key=len)
        self._avoided = self._any_of(self.cubes)

    def hold_in(self, state: int) -> bool:
        """Whether every label that meets one of the conditions does harm in a state."""
        return self._diagrams.and_(self._avoided, self._harmless(state)) == FALSE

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
