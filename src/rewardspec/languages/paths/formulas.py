"""Regular paths through a trace, and formulas about them (LDLf; De Giacomo and Vardi 2013).

A trace of n labels has the positions 0 to n. `<path>formula` is rewritten, as it is built, into a
Boolean combination of steps: "the next label satisfies a guard, and after it a formula holds".
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from rewardspec.budget import check_limit
from rewardspec.languages.logic.formulas import (
    BOTTOM,
    TOP,
    Formula,
    Formulas,
    Kind,
    Node,
    negated,
    positive,
)
from rewardspec.languages.syntax.parsing import Walk, each

_NODES_PER_LETTER = 50  # what one letter of a path costs to translate, at the least


class Shape(Enum):
    LETTER = auto()
    TEST = auto()
    SEQUENCE = auto()
    CHOICE = auto()
    LOOP = auto()


@dataclass(frozen=True, eq=False)
class Path:
    """A regular expression, made by `PathFormulas`, so that equal paths are one object.

    Attributes:
        stays: Where the path can match without reading a label.
        guard: What a letter asks of its label.
        length: The most letters that a match goes through, not counting a loop's later rounds.
    """

    number: int
    shape: Shape
    parts: tuple["Path", ...]
    stays: Formula
    guard: Formula
    length: int


@dataclass(frozen=True)
class Obligation:
    """What a step asks: the next label satisfies `guard`, and `then` holds after it.

    Attributes:
        implies: Other steps that hold wherever this one does.
    """

    guard: Formula
    then: Formula
    implies: frozenset[Formula] = frozenset()


class PathFormulas(Formulas):
    """A table of formulas in which every temporal operator is made of steps.

    A wait is the step of `<guard*>goal`: it leads to the goal or to itself. If a formula implies
    `<true*>goal`, so does every step that leads to it. Such implications are tracked as formulas
    are made, and keep a chain of n goals to n small diagrams.

    Attributes:
        steps: What each step asks.
        loops: What each `<path*>formula` stands for. It refers to itself, but only after a step.
        modalities: The formulas that stand for one `<path>formula` or until, unsigned.
        untils: The hold, the goal and the deadline of each formula that was written as an until.
        more: A label is left to read.
        end: None is.
    """

    def __init__(self) -> None:
        super().__init__()
        self.steps: dict[Formula, Obligation] = {}
        self.loops: dict[Formula, Formula] = {}
        self.modalities: set[Formula] = set()
        self.untils: dict[Formula, tuple[Formula, Formula, int | None]] = {}
        self._paths: dict[tuple[object, ...], Path] = {}
        self._moves: dict[tuple[Path, Formula], Formula] = {}
        # For each formula, the waits whose `<guard*>goal` it implies.
        self._waits: dict[Formula, frozenset[Formula]] = defaultdict(frozenset)
        self.more = self._step(TOP, TOP)
        self.end = negated(self.more)

    def letter(self, guard: Formula) -> Path:
        return self._path(Shape.LETTER, guard=guard)

    def test(self, formula: Formula) -> Path:
        return self._path(Shape.TEST, stays=formula)

    def sequence(self, *parts: Path) -> Path:
        return self._path(Shape.SEQUENCE, parts, self.all_of(part.stays for part in parts))

    def choice(self, *parts: Path) -> Path:
        if all(part.shape is Shape.LETTER for part in parts):
            return self.letter(self.any_of(part.guard for part in parts))
        return self._path(Shape.CHOICE, parts, self.any_of(part.stays for part in parts))

    def repeat(self, path: Path, least: int, most: int | None) -> Path:
        """From `least` to `most` rounds of a path; `None` is any number."""
        check_limit("max_states", most or least)  # counting to n takes n states
        if most is None:
            # A star and a plus differ only in whether they can match nothing.
            loop = self._path(Shape.LOOP, (path,), path.stays if least else TOP)
            return self.sequence(*self._times(path, max(least - 1, 0)), loop)
        optional = self.choice(path, self.sequence())
        return self.sequence(*self._times(path, least), *self._times(optional, most - least))

    def diamond(self, path: Path, then: Formula) -> Walk[Formula]:
        """`<path>then`: some match of the path leads to where `then` holds."""
        formula = self.or_((yield self._move(path, then)), self.and_(path.stays, then))
        self.modalities.add(positive(formula))
        return formula

    def all_of(self, formulas: Iterable[Formula]) -> Formula:
        formula = super().all_of(formulas)
        waits, both, (kind, parts, _) = self._waits, positive(formula), self[formula]
        if kind is Kind.AND and both not in waits:
            waits[both] = frozenset[Formula]().union(*(waits[part] for part in parts))
            waits[negated(both)] = frozenset.intersection(*(waits[negated(p)] for p in parts))
        return formula

    def next(self, formula: Formula, steps: int = 1) -> Formula:
        for _ in self._steps(steps):
            formula = self._step(TOP, self.and_(formula, self.more))
        return formula

    def final(self) -> Formula:
        return self._step(TOP, self.end)

    def until(self, hold: Formula, goal: Formula, within: int | None = None) -> Formula:
        formula = goal = self.and_(goal, self.more)
        if within is not None:
            for _ in self._steps(within):
                # Naming the nearer deadline, not just the goal, shows that it implies this one.
                formula = self.or_(formula, self.and_(hold, self._step(TOP, formula)))
        elif self.is_propositional(hold):
            formula = self.or_(goal, self._wait(hold, goal))
        else:
            formula = self._add(Node(Kind.UNTIL, (hold, goal)))
            self.loops[formula] = self.or_(goal, self.and_(hold, self._step(TOP, formula)))
        if positive(formula) > max(hold, goal):  # Otherwise it came to one of its own parts.
            self.untils[formula] = hold, goal, within
        self.modalities.add(positive(formula))
        return formula

    def is_propositional(self, formula: Formula) -> bool:
        def is_boolean(part: Formula) -> bool:
            return part not in self.steps and part not in self.loops

        return all(map(is_boolean, self.below(formula, is_boolean)))

    def _move(self, path: Path, then: Formula) -> Walk[Formula]:
        """`<path>then` by the matches that read a label. A star of tests thus cannot spin."""
        if (path, then) in self._moves:
            return self._moves[path, then]
        move, after = BOTTOM, then
        match path.shape:
            case Shape.LETTER:
                move = self._step(path.guard, then)
            case Shape.SEQUENCE:
                for part in reversed(path.parts):
                    first = yield self._move(part, after)
                    move = self.or_(first, self.and_(part.stays, move))
                    after = self.or_(first, self.and_(part.stays, after))
            case Shape.CHOICE:
                move = self.any_of((yield from each(self._move(p, then) for p in path.parts[::-1])))
            case Shape.LOOP if path.parts[0].shape is Shape.LETTER:
                move = self._wait(path.parts[0].guard, then)
            case Shape.LOOP:
                loop = self._add(Node(Kind.UNTIL, (then,), f"path {path.number}"))
                self._waits[loop] = self._waits_covering(TOP, then)
                move = yield self._move(path.parts[0], loop)
                self.loops[loop] = self.or_(move, then)
        self._moves[path, then] = move
        return move

    def _step(self, guard: Formula, then: Formula) -> Formula:
        step = self._add(Node(Kind.NEXT, (guard, then)))
        if step not in self.steps:
            self._waits[step] = self._waits_covering(guard, then)
            self.steps[step] = Obligation(guard, then, self._waits[step])
        return step

    def _wait(self, guard: Formula, goal: Formula) -> Formula:
        """`<guard; guard*>goal`, as one step."""
        wait = self._add(Node(Kind.NEXT, (guard, goal), "wait"))
        if wait not in self.steps:
            waiting, implied = self.or_(goal, wait), self._waits_covering(guard, goal)
            self.steps[wait] = Obligation(guard, waiting, implied)
            laxer = (other for other in implied if self.steps[other].guard != guard)
            self._waits[wait] = self._waits[waiting] = frozenset([wait, *laxer])
        return wait

    def _waits_covering(self, guard: Formula, then: Formula) -> frozenset[Formula]:
        """The waits that `then` implies, and that may as well begin on a label before it."""
        waits = self._waits[then]
        known = {TOP, *self.conjuncts(guard)} if waits else set()
        return frozenset(w for w in waits if known.issuperset(self.conjuncts(self.steps[w].guard)))

    def _times(self, path: Path, count: int) -> list[Path]:
        """By doubling, so that a count costs nothing until its steps are made."""
        parts = []
        for bit in range(count.bit_length()):
            path = self.sequence(path, path) if bit else path
            parts += [path] * (count >> bit & 1)
        return parts

    def _path(
        self,
        shape: Shape,
        parts: tuple[Path, ...] = (),
        stays: Formula = BOTTOM,
        guard: Formula = BOTTOM,
    ) -> Path:
        lengths = [part.length for part in parts] or [int(shape is Shape.LETTER)]
        length = sum(lengths) if shape is Shape.SEQUENCE else max(lengths)
        check_limit("max_nodes", length * _NODES_PER_LETTER)
        fields = shape, parts, stays, guard, length
        return self._paths.setdefault(fields, Path(len(self._paths), *fields))
