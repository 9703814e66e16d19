"""One temporal formula as an automaton, by progression on decision diagrams.

A state is what the rest of the trace still owes: a Boolean diagram with a variable for each
temporal subformula, read "it holds at the next step". So states are identified up to
propositional equivalence. With past operators a state also remembers, for each of them, what its
operand came to on the previous step.

Diagram levels are, from the top: the propositions; `goes_on`, whether there is a next step; the
obligations, outermost subformula first.
"""

from collections.abc import Callable, Mapping
from functools import partial

from rewardspec.automata import FALSE, TRUE, Automaton, Diagrams, explore
from rewardspec.languages.logic.formulas import (
    TOP,
    Formula,
    Formulas,
    Kind,
    is_negated,
    negated,
    positive,
)

LOOKING_BACK = (Kind.YESTERDAY, Kind.SINCE)

State = tuple[int, ...]
"""What is owed, then one diagram for each remembered formula."""


def signed(diagrams: Diagrams, known: Mapping[Formula, int], formula: Formula) -> int:
    """A formula's diagram, where `known` has those of formulas without their negations."""
    diagram = known[positive(formula)]
    return diagrams.not_(diagram) if is_negated(formula) else diagram


def connective(diagrams: Diagrams, kind: Kind, operands: list[int]) -> int:
    """The diagram of an `IFF`, or else of a conjunction, from those of its operands."""
    if kind is Kind.IFF:
        return diagrams.ite(operands[0], operands[1], diagrams.not_(operands[1]))
    return diagrams.all_of(operands)


def boolean_diagrams(
    formulas: Formulas, diagrams: Diagrams, at_atom: Callable[[str], int]
) -> Callable[[Formula], int]:
    """A function from a propositional formula to its diagram, given that of each atom's name."""
    known: dict[Formula, int] = {}

    def diagram_of(formula: Formula) -> int:
        for part in formulas.below(formula, lambda part: part not in known):
            if part not in known:
                kind, operands, name = formulas[part]
                made = [signed(diagrams, known, operand) for operand in operands]
                known[part] = at_atom(name) if name else connective(diagrams, kind, made)
        return signed(diagrams, known, formula)

    return diagram_of


def progress(
    formulas: Formulas, formula: Formula, level_of: Mapping[str, int], diagrams: Diagrams
) -> Automaton[bool]:
    """The minimal automaton that says whether the trace so far satisfies `formula` at its start.

    `level_of` lists the variables in order.
    """
    progression = _Progression(formulas, formula, level_of, diagrams)
    return explore(diagrams, tuple(level_of), progression.start, progression.successors)


class _Progression:
    def __init__(
        self, formulas: Formulas, formula: Formula, level_of: Mapping[str, int], diagrams: Diagrams
    ) -> None:
        self.formulas, self.level_of, self.diagrams = formulas, level_of, diagrams
        self.goes_on = len(level_of)
        self.parts = formulas.below(formula)
        self.obligation_level = {
            part: self.goes_on + len(self.parts) - index for index, part in enumerate(self.parts)
        }
        self.remembered: dict[Formula, int] = {}  # with its place in a state
        self.looking_back = sorted(formulas.containing(formula, LOOKING_BACK))
        self.owed: dict[Formula, int] = {}
        self.now: dict[Formula, int] = {}
        self._now = partial(signed, diagrams, self.now)
        self.progressed: dict[int, int] = {}
        self.transitions: dict[tuple[int, ...], int] = {}

        # `X[n] true` implies `X[n-1] true`, which keeps a hold of n steps to n states.
        self.counting = {TOP}
        for part in self.parts:
            if formulas[part].kind is Kind.NEXT and formulas[part].operands[0] in self.counting:
                self.counting.add(part)
        for part in self.looking_back:
            kind, operands, _ = formulas[part]
            if kind in LOOKING_BACK:
                recalled = part if kind is Kind.SINCE else operands[0]
                self.remembered.setdefault(recalled, len(self.remembered) + 1)
        for part in sorted(set(self.parts).difference(self.looking_back)):
            self.now[part] = self._expand(part, ())
        self.start: State = (self._owed(formula), *[FALSE] * len(self.remembered))

    def successors(self, state: State) -> int:
        if self.remembered:
            self.diagrams.spend(len(self.looking_back) // 2)
            self.progressed = {}
            for part in self.looking_back:
                self.now[part] = self._expand(part, state)
        after = (self._progress(state[0]), *map(self._now, self.remembered))
        return self.diagrams.combine(self._edge, after, depth=self.goes_on, memo=self.transitions)

    def _edge(self, after: tuple[int, ...]) -> tuple[State, bool]:
        """The next state, if the trace goes on; and the verdict, if it ends here."""
        state = tuple(self.diagrams.high[diagram] for diagram in after)
        if state[0] in (FALSE, TRUE):
            state = (state[0], *[FALSE] * len(self.remembered))
        return state, self.diagrams.low[after[0]] == TRUE

    def _progress(self, owed: int) -> int:
        """What is owed at this step, in terms of its label and of what the next step owes."""
        last = self.goes_on + len(self.parts)
        return self.diagrams.substitute(
            owed, lambda level: self.now[self.parts[last - level]], self.progressed
        )

    def _expand(self, part: Formula, state: State) -> int:
        """A subformula's truth at this step, given that of its operands."""
        diagrams = self.diagrams
        kind, operands, name = self.formulas[part]
        match kind:
            case Kind.ATOM:
                return diagrams.variable(self.level_of[name])
            case Kind.TOP | Kind.AND | Kind.IFF:
                return connective(diagrams, kind, list(map(self._now, operands)))
            case Kind.NEXT:
                return diagrams.node(self.goes_on, FALSE, self._owed(operands[0]))
            case Kind.YESTERDAY:
                return self._progress(state[self.remembered[operands[0]]])
            case Kind.UNTIL:
                rest = operands[2] if len(operands) == 3 else part
                otherwise = diagrams.node(self.goes_on, FALSE, self._owed(rest))
            case Kind.SINCE:
                otherwise = self._progress(state[self.remembered[part]])
        hold, goal = self._now(operands[0]), self._now(operands[1])
        return diagrams.or_(goal, diagrams.and_(hold, otherwise))

    def _owed(self, formula: Formula) -> int:
        """The state that owes `formula`."""
        todo = [positive(formula)]
        while todo:
            part = todo.pop()
            if part in self.owed:
                continue
            stronger, weaker = self._relatives(part)
            if missing := [f for f in map(positive, stronger + weaker) if f not in self.owed]:
                todo += part, *missing
            else:
                self.owed[part] = self._obligation(part, stronger, weaker)
        return signed(self.diagrams, self.owed, formula)

    def _obligation(self, part: Formula, stronger: list[Formula], weaker: list[Formula]) -> int:
        """A subformula's variable, joined with those that imply it and those that it implies.

        The meaning is the same, but now `f | g` is the very diagram of `g` wherever `f` implies
        `g`. Chains of goals, untils and deadlines thus get n states and not 2^n.
        """
        diagrams, kind = self.diagrams, self.formulas[part].kind
        implied = [self._owed(formula) for formula in weaker]
        if kind in (Kind.TOP, Kind.AND, Kind.IFF):
            return connective(diagrams, kind, implied)
        own = diagrams.all_of([diagrams.variable(self.obligation_level[part]), *implied])
        return diagrams.any_of([own, *map(self._owed, stronger)])

    def _relatives(self, part: Formula) -> tuple[list[Formula], list[Formula]]:
        """The subformulas that imply `part`, and those that it implies; or Boolean operands."""
        formulas = self.formulas
        kind, operands, _ = formulas[part]
        if kind in (Kind.AND, Kind.IFF):
            return [], list(operands)
        if part in self.counting:
            return [], list(operands)
        if kind is not Kind.UNTIL:
            return [], []
        hold, goal = operands[:2]
        if len(operands) == 3 and operands[2] != goal:
            return [operands[2]], []
        stronger = [negated(f) for f in formulas.conjuncts(negated(goal)) if self._is_until(f)]
        held, needed = {TOP, *formulas.conjuncts(hold)}, formulas.conjuncts(goal)
        weaker = [f for f in needed if f in held and self._is_until(f)]
        # `h U (a & (h U b))` implies `h U b`: the first wait is part of the second.
        for later in needed:
            on_the_way = held
            while formulas[later].kind is Kind.NEXT and not is_negated(later):
                on_the_way, later = {TOP}, formulas[later].operands[0]
            weaker += [f for f in formulas.conjuncts(later) if self._waits_on(f, on_the_way)]
        return stronger, weaker

    def _waits_on(self, formula: Formula, given: set[Formula]) -> bool:
        """Whether it is an until, with no deadline, that needs only `given` while it waits."""
        operands = self.formulas[formula].operands
        is_open_until = self._is_until(formula) and not is_negated(formula) and len(operands) == 2
        return is_open_until and given.issuperset(self.formulas.conjuncts(operands[0]))

    def _is_until(self, formula: Formula) -> bool:
        return self.formulas[formula].kind is Kind.UNTIL
