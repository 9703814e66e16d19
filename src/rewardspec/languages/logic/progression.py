"""One temporal formula as an automaton, by progression on decision diagrams.

A state is what the rest of the trace still owes: a Boolean diagram with a variable for each
temporal subformula, read "it holds at the next step". So states are identified up to
propositional equivalence. With past operators a state also remembers, for each of them, what its
operand came to on the previous step.

This module writes the step from one state to the next as a circuit, which `unfold` explores. The
obligations' variables are in the order of their subformulas, outermost first.
"""

from collections.abc import Callable, Mapping

from rewardspec.automata import FALSE, TRUE, Automaton, Diagrams
from rewardspec.automata.circuit import Circuit
from rewardspec.automata.unfolding import Dynamics, unfold
from rewardspec.languages.logic.formulas import (
    TOP,
    Formula,
    Formulas,
    Kind,
    is_negated,
    negated,
    positive,
)

# These are asked of every subformula, and to look one up in `Kind` takes as long as a call.
_ATOM, _NEXT, _UNTIL, _SINCE = Kind.ATOM, Kind.NEXT, Kind.UNTIL, Kind.SINCE
_CONNECTIVES, _LOOKING_BACK = (Kind.AND, Kind.TOP, Kind.IFF), (Kind.YESTERDAY, Kind.SINCE)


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
    formulas: Formulas, formula: Formula, level_of: Mapping[str, int], spent: int
) -> tuple[Automaton[bool], int]:
    """The minimal automaton that says whether the trace so far satisfies `formula` at its start.

    `level_of` lists the variables in order. The work is added to `spent`, and returned.
    """
    progression = _Progression(formulas, formula, level_of)
    return unfold(progression.circuit, progression.dynamics(), spent)


class _Progression:
    """The circuit of one formula.

    Attributes:
        owed: The wire of the state that owes a formula.
        now: The wire of a formula's truth at this step, given the label and what the next owes.
        remembered: Each formula whose previous truth is a part of the state, with its place there.
    """

    def __init__(self, formulas: Formulas, formula: Formula, level_of: Mapping[str, int]) -> None:
        self.formulas, self.formula, self.level_of = formulas, formula, level_of
        self.circuit = Circuit()
        self.goes_on = self.circuit.variable(len(level_of))
        self.parts = formulas.below(formula)
        self.owed: dict[Formula, int] = {}
        self.now: dict[Formula, int] = {}
        self.remembered: dict[Formula, int] = {}
        # `X[n] true` implies `X[n-1] true`, which keeps a hold of n steps to n states.
        self.counting = {TOP}
        for part in self.parts:
            kind, operands, _ = formulas[part]
            if kind is _NEXT and operands[0] in self.counting:
                self.counting.add(part)
            if kind in _LOOKING_BACK:
                recalled = part if kind is _SINCE else operands[0]
                self.remembered.setdefault(recalled, len(self.remembered) + 1)
        first = len(level_of) + 2 + len(self.remembered)
        self.obligation_level = {part: at for at, part in enumerate(self.parts[::-1], first)}

    def dynamics(self) -> Dynamics:
        circuit, memory = self.circuit, len(self.remembered)
        selectors = [circuit.variable(len(self.level_of) + 1 + at) for at in range(memory)]
        looks_back = self.formulas.looks_back
        for part in self.parts:
            if not looks_back(part):
                self._expand(part)
        start = circuit.state(selectors, [self._owed(self.formula), *[FALSE] * memory])
        fixed = len(circuit)
        for part in filter(looks_back, self.parts):
            self._expand(part)
        after = circuit.state(
            selectors, [circuit.recall(0), *[self.now[f] for f in self.remembered]]
        )
        meanings = [self.now[part] for part in reversed(self.parts)]
        return Dynamics(tuple(self.level_of), 1 + memory, meanings, fixed, start, after)

    def _expand(self, part: Formula) -> None:
        """Make a subformula's truth at this step, from that of its operands."""
        circuit, now = self.circuit, self.now
        kind, operands, name = self.formulas[part]
        if kind is _ATOM:
            wire = circuit.variable(self.level_of[name])
        elif kind is _NEXT:
            wire = circuit.ite(self.goes_on, self._owed(operands[0]), FALSE)
        elif kind in _CONNECTIVES:
            wire = self._connective(kind, [now[operand] for operand in operands])
        elif kind in (_UNTIL, _SINCE):
            if kind is _SINCE:
                otherwise = circuit.recall(self.remembered[part])
            else:
                rest = operands[2] if len(operands) == 3 else part
                otherwise = circuit.ite(self.goes_on, self._owed(rest), FALSE)
            wire = circuit.ite(
                now[operands[1]], TRUE, circuit.ite(now[operands[0]], otherwise, FALSE)
            )
        else:
            wire = circuit.recall(self.remembered[operands[0]])
        now[part], now[part ^ 1] = wire, wire ^ 1

    def _connective(self, kind: Kind, wires: list[int]) -> int:
        if kind is Kind.IFF:
            return self.circuit.ite(wires[0], wires[1], wires[1] ^ 1)
        return self.circuit.all_of(wires)

    def _owed(self, formula: Formula) -> int:
        """The wire of the state that owes `formula`. A part waits here for its relatives' wires."""
        owed, todo = self.owed, [positive(formula)]
        relatives: dict[Formula, tuple[list[Formula], list[Formula]]] = {}
        while todo:
            if (part := todo.pop()) in owed:
                continue
            if part in relatives:
                wire = self._obligation(part, *relatives[part])
                owed[part], owed[part ^ 1] = wire, wire ^ 1
            else:
                stronger, weaker = relatives[part] = self._relatives(part)
                todo += part, *map(positive, stronger + weaker)
        return owed[formula]

    def _obligation(self, part: Formula, stronger: list[Formula], weaker: list[Formula]) -> int:
        """A subformula's variable, joined with those that imply it and those that it implies.

        The meaning is the same, but now `f | g` is the very diagram of `g` wherever `f` implies
        `g`. Chains of goals, untils and deadlines thus get n states and not 2^n.
        """
        circuit, kind = self.circuit, self.formulas[part].kind
        implied = [self.owed[formula] for formula in weaker]
        if kind in _CONNECTIVES:
            return self._connective(kind, implied)
        wire = circuit.variable(self.obligation_level[part])
        if implied:
            wire = circuit.all_of([wire, *implied])
        return circuit.any_of([wire, *[self.owed[f] for f in stronger]]) if stronger else wire

    def _relatives(self, part: Formula) -> tuple[list[Formula], list[Formula]]:
        """The subformulas that imply `part`, and those that it implies; or Boolean operands."""
        formulas = self.formulas
        kind, operands, _ = formulas[part]
        if kind in _CONNECTIVES or part in self.counting:
            return [], list(operands)
        if kind is not _UNTIL:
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
            while formulas[later].kind is _NEXT and not is_negated(later):
                on_the_way, later = {TOP}, formulas[later].operands[0]
            weaker += [f for f in formulas.conjuncts(later) if self._waits_on(f, on_the_way)]
        return stronger, weaker

    def _waits_on(self, formula: Formula, given: set[Formula]) -> bool:
        """Whether it is an until, with no deadline, that needs only `given` while it waits."""
        operands = self.formulas[formula].operands
        is_open_until = self._is_until(formula) and not is_negated(formula) and len(operands) == 2
        return is_open_until and given.issuperset(self.formulas.conjuncts(operands[0]))

    def _is_until(self, formula: Formula) -> bool:
        return self.formulas[formula].kind is _UNTIL
