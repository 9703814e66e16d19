"""A formula made of steps as an automaton, by progression on decision diagrams.

A state is what the rest of the trace still owes: a Boolean diagram with a variable for each step.
Reading a label puts in each variable's place its guard and what follows it.

Diagram levels are, from the top: the propositions; `goes_on`, whether a label is left; the steps.
"""

from collections.abc import Collection
from functools import partial

from rewardspec.automata import FALSE, TRUE, Automaton, Diagrams, explore
from rewardspec.languages.logic.composition import compose
from rewardspec.languages.logic.formulas import TOP, Formula, Kind, positive
from rewardspec.languages.logic.progression import boolean_diagrams, connective, signed
from rewardspec.languages.paths.formulas import Obligation, PathFormulas
from rewardspec.languages.paths.reader import PathReader


def composed(reader: PathReader) -> Automaton[bool]:
    """The minimal automaton of the formula that is the reader's whole text."""
    formulas, formula = reader.formulas, reader.read(reader.tree)

    def split(part: Formula) -> tuple[Formula, ...]:
        is_connective = formulas[part].kind is Kind.AND and part not in formulas.modalities
        is_split = is_connective and not formulas.is_propositional(part)
        return formulas[part].operands if is_split else ()

    return compose(formulas, formula, split, partial(step_through, formulas), reader.describe)


def step_through(
    formulas: PathFormulas, formula: Formula, diagrams: Diagrams, *, tests_look_back: bool = False
) -> Automaton[bool]:
    """The minimal automaton that says whether the trace so far satisfies `formula` at its start.

    A proposition outside a guard speaks of the next label, and is false at the end. With
    `tests_look_back` it speaks of the previous label, and is false at the start.
    """
    stepping = _Stepping(formulas, formula, diagrams, tests_look_back)
    return explore(diagrams, tuple(formulas.atoms), stepping.start, stepping.successors)


class _Stepping:
    def __init__(
        self, formulas: PathFormulas, formula: Formula, diagrams: Diagrams, tests_look_back: bool
    ) -> None:
        self.formulas, self.diagrams = formulas, diagrams
        level_of = {name: level for level, name in enumerate(formulas.atoms)}
        self.guard = boolean_diagrams(formulas, diagrams, lambda n: diagrams.variable(level_of[n]))
        self.goes_on = len(level_of)
        self.steps: dict[int, Obligation] = {}  # by level
        self.step_level: dict[Formula, int] = {}
        self._number_steps(formula, tests_look_back)
        self.if_going_on, self.if_ending = {formulas.more: TRUE}, {formulas.more: FALSE}
        self.taken: dict[int, int] = {}
        self.progressed: dict[int, int] = {}
        self.transitions: dict[tuple[int, ...], int] = {}

        self.start = self._owed(formula, self.if_going_on)
        while diagrams.level[self.start] < self.goes_on:
            self.start = diagrams.low[self.start]

    def successors(self, state: int) -> int:
        diagrams = self.diagrams
        after = diagrams.substitute(state, self._taken, self.progressed)
        return diagrams.combine(self._edge, (after,), depth=self.goes_on, memo=self.transitions)

    def _edge(self, after: tuple[int, ...]) -> tuple[int, bool]:
        """The next state, if the trace goes on; and the verdict, if it ends here."""
        diagrams, (owed,) = self.diagrams, after
        if diagrams.level[owed] == self.goes_on:
            return diagrams.high[owed], diagrams.low[owed] == TRUE
        return owed, owed == TRUE

    def _taken(self, level: int) -> int:
        """A step's truth, in terms of the label that it reads and of what is owed afterwards."""
        if level not in self.taken:
            diagrams, step = self.diagrams, self.steps[level]
            then = diagrams.ite(
                diagrams.variable(self.goes_on),
                self._owed(step.then, self.if_going_on),
                self._owed(step.then, self.if_ending),
            )
            self.taken[level] = diagrams.and_(self.guard(step.guard), then)
        return self.taken[level]

    def _number_steps(self, formula: Formula, tests_look_back: bool) -> None:
        """In the order of the text, which is from the last one made to the first.

        A proposition counts as a step, and is put beside the last formula that was made of it.
        """
        formulas = self.formulas
        last_user = {positive(formula): formula}
        parts = list(last_user)
        for part in parts:
            step = formulas.steps.get(part)
            for inner in map(positive, (step.then, *step.implies) if step else self._needs(part)):
                if inner not in last_user:
                    parts.append(inner)
                last_user[inner] = max(last_user.get(inner, part), part)
        self.diagrams.spend(len(parts))

        ranked = [(-part, part, formulas.steps[part]) for part in parts if part in formulas.steps]
        if not tests_look_back:
            atoms = (part for part in parts if formulas[part].kind is Kind.ATOM)
            ranked += [(-last_user[atom], atom, Obligation(atom, TOP)) for atom in atoms]
        for level, (_, part, step) in enumerate(sorted(ranked), self.goes_on + 1):
            self.step_level[part], self.steps[level] = level, step

    def _needs(self, part: Formula) -> Collection[Formula]:
        """The formulas that a formula's diagram is made from."""
        formulas = self.formulas
        if part in formulas.steps:
            return formulas.steps[part].implies
        return (formulas.loops[part],) if part in formulas.loops else formulas[part].operands

    def _owed(self, formula: Formula, known: dict[Formula, int]) -> int:
        """A formula's diagram in one case: `known` is `if_going_on` or `if_ending`."""
        diagram_of = partial(signed, self.diagrams, known)
        todo = [positive(formula)]
        while todo:
            part = todo.pop()
            if part in known:
                continue
            needs = self._needs(part)
            if part in self.step_level and known is self.if_ending:
                known[part] = FALSE
            elif missing := [need for need in map(positive, needs) if need not in known]:
                todo += part, *missing
            else:
                known[part] = self._join(part, list(map(diagram_of, needs)))
        return diagram_of(formula)

    def _join(self, part: Formula, needed: list[int]) -> int:
        diagrams, kind = self.diagrams, self.formulas[part].kind
        if part in self.step_level:
            # Joined with the steps that it implies, it vanishes from an "or" with any of them.
            return diagrams.all_of([diagrams.variable(self.step_level[part]), *needed])
        return self.guard(part) if kind is Kind.ATOM else connective(diagrams, kind, needed)
