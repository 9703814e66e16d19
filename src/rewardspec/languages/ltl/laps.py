"""A formula over infinite traces as an automaton of laps, by progression on decision diagrams.

A state holds what the rest of the trace owes, and the part of that which is `due` in this lap: the
waits that were open when the lap began. A lap is over when those have ended. If no rule stands
inside a wait, the formula holds exactly when laps go on for ever. Otherwise there are no laps
until the guess, which replaces what is owed as `recurrence.py` says.

Diagram levels are, from the top: the guess; the propositions; and an obligation for each subformula
with its sign, read "it holds at the next step". Obligations are never negated.
"""

from collections.abc import Callable
from typing import NamedTuple

from rewardspec.automata import FALSE, TRUE, Automaton, Diagrams
from rewardspec.automata.buchi import explore_laps
from rewardspec.languages.logic.formulas import BOTTOM, Formula, Formulas, Kind, is_negated
from rewardspec.languages.ltl.recurrence import Recurrence

_MOST_IN_ANY_ORDER = 6
"""A lap of n goals in any order takes 2ⁿ − 1 states. Any more are visited as they are written."""


class _State(NamedTuple):
    """Where a run is.

    Attributes:
        due: Without the waits of `owed` while the lap `is_new`, as its first step decides those.
        turn: Which group of goals the lap has come to.
    """

    owed: int
    due: int = TRUE
    turn: int = 0
    is_new: bool = False


_LOST = _State(FALSE)


def laps_of(formulas: Formulas, formula: Formula) -> Automaton[bool]:
    laps = _Laps(Recurrence(formulas), formula)
    return explore_laps(laps.diagrams, tuple(formulas.atoms), laps.start, laps.successors)


class _Laps:
    def __init__(self, recurrence: Recurrence, formula: Formula) -> None:
        self.recurrence, self.formulas = recurrence, recurrence.formulas
        self.diagrams = diagrams = Diagrams()
        goals, rest = self._goals_and_rest(recurrence.normalised(formula))
        guessed = recurrence.guessed(rest)
        parts = self._outermost_first([rest, *goals], guessed)
        self.level_of = {name: level for level, name in enumerate(self.formulas.atoms, 1)}
        self.depth = len(self.level_of) + 1
        levels = {part: level for level, part in enumerate(parts, self.depth)}
        self.owed: dict[Formula, int] = {}
        self.now: dict[Formula, int] = {}
        for part in sorted(parts):
            self.owed[part] = self._obligation(part, levels[part])
            self.now[part] = self._expand(part)

        def replacing(replacement: Callable[[Formula], int]) -> Callable[[int], int]:
            memo: dict[int, int] = {}
            return lambda owed: diagrams.substitute(
                owed, lambda level: replacement(parts[level - self.depth]), memo
            )

        def own(part: Formula) -> int:
            return diagrams.variable(levels[part])

        waits = [part for part in parts if recurrence.is_wait(part)]
        in_waits = set(recurrence.below(*waits))

        def is_due(part: Formula) -> bool:
            contents = recurrence.contents(part)
            return not contents.rule and (contents.wait or part in in_waits)

        self.progress = replacing(self.now.__getitem__)
        self.guess = replacing(
            lambda f: own(f) if guessed.get(f, f) == f else self.owed[guessed[f]]
        )
        self.waits_of = replacing(lambda part: own(part) if is_due(part) else TRUE)
        self.without_rules = replacing(lambda f: TRUE if recurrence.contents(f).rule else own(f))
        groups = [goals] if len(goals) <= _MOST_IN_ANY_ORDER else [[goal] for goal in goals]
        self.groups = [diagrams.all_of(map(self.owed.__getitem__, group)) for group in groups]
        self._alike: dict[tuple[int, bool], int] = {(TRUE, True): TRUE, (FALSE, True): FALSE}
        self._waiting: dict[tuple[int, ...], int] = {}
        self._lapping: dict[tuple[int, bool], dict[tuple[int, ...], int]] = {}
        self.start = self._new_lap(self.owed[rest])

    def successors(self, state: _State) -> int:
        guessed = self.guess(state.owed)
        if guessed == state.owed:
            return self._lap_step(state)
        waiting = self.diagrams.combine(
            lambda after: (self._new_lap(after[0]), False),
            (self.progress(state.owed),),
            depth=self.depth,
            memo=self._waiting,
        )
        return self.diagrams.node(0, waiting, self._lap_step(self._new_lap(guessed)))

    def _lap_step(self, state: _State) -> int:
        def edge(after: tuple[int, ...]) -> tuple[_State, bool]:
            owed, due = after
            if state.is_new:
                # What ends by itself holds no lap up, unless it is all that is left.
                is_all = self.without_rules(owed) == owed
                due = self.diagrams.and_(due, owed if is_all else self.waits_of(owed))
            if FALSE in (owed, due):
                return _LOST, False
            if due != TRUE:
                return _State(self._first_alike(owed), self._first_alike(due), state.turn), False
            if (turn := state.turn + 1) < len(self.groups):
                return _State(self._first_alike(owed), self.groups[turn], turn), False
            return self._new_lap(owed), True

        after = self.progress(state.owed), self.progress(state.due)
        memo = self._lapping.setdefault((state.turn, state.is_new), {})
        return self.diagrams.combine(edge, after, depth=self.depth, memo=memo)

    def _new_lap(self, owed: int) -> _State:
        return _State(self._first_alike(owed), self.groups[0], is_new=True)

    def _first_alike(self, owed: int) -> int:
        """One of all that progress alike, as `G F a` and `F a & G F a` do.

        What needs no guess is kept apart from what does, or a run could fall back before its guess.
        """
        return self._alike.setdefault((self.progress(owed), self.guess(owed) == owed), owed)

    def _goals_and_rest(self, formula: Formula) -> tuple[list[Formula], Formula]:
        """The `F goal` of each conjunct `G F goal` that needs no guess; and all the others."""
        formulas, recurrence = self.formulas, self.recurrence
        goals, rest, todo = set[Formula](), [], formulas.conjuncts(formula)
        while todo:
            part = todo.pop()
            is_always = recurrence.is_rule(part) and recurrence.operands(part)[0] == BOTTOM
            inner = formulas.conjuncts(recurrence.operands(part)[1]) if is_always else []
            if len(inner) > 1:
                todo += map(formulas.always, inner)
            elif (goal := recurrence.recurring(part)) and not recurrence.contents(goal).rule:
                goals.add(goal)
            else:
                rest.append(part)
        return sorted(goals), formulas.all_of(rest)

    def _outermost_first(
        self, roots: list[Formula], guessed: dict[Formula, Formula]
    ) -> list[Formula]:
        """Depth first, so that obligations that belong together are neighbours."""
        parts: dict[Formula, None] = {}
        todo = roots[::-1]
        while todo:
            if (part := todo.pop()) not in parts:
                parts[part] = None
                todo += guessed.get(part, part), *self.recurrence.operands(part)[::-1]
        return list(parts)

    def _obligation(self, part: Formula, level: int) -> int:
        """A deadline is joined with the nearer ones, so that several take n states and not 2ⁿ."""
        kind = self.formulas[part].kind
        operands = [self.owed[operand] for operand in self.recurrence.operands(part)]
        if kind in (Kind.TOP, Kind.AND):
            return self._both(part)(operands)
        own = self.diagrams.variable(level)
        return self._either(part)([own, operands[2]]) if len(operands) == 3 else own

    def _expand(self, part: Formula) -> int:
        """A subformula's truth at this step, in terms of its label and of the next obligations."""
        kind, _, name = self.formulas[part]
        operands = self.recurrence.operands(part)
        if kind is Kind.ATOM:
            sides = (TRUE, FALSE) if is_negated(part) else (FALSE, TRUE)
            return self.diagrams.node(self.level_of[name], *sides)
        if kind is Kind.NEXT:
            return self.owed[operands[0]]
        now = [self.now[operand] for operand in operands]
        if kind is not Kind.UNTIL:
            return self._both(part)(now)
        later = self.owed[operands[2] if len(operands) == 3 else part]
        return self._either(part)([now[1], self._both(part)([now[0], later])])

    def _both(self, part: Formula) -> Callable[[list[int]], int]:
        """Conjunction, which beneath a negation is disjunction."""
        return self.diagrams.any_of if is_negated(part) else self.diagrams.all_of

    def _either(self, part: Formula) -> Callable[[list[int]], int]:
        return self.diagrams.all_of if is_negated(part) else self.diagrams.any_of
