"""Temporal formulas over finite traces, stored once each in a table.

A formula is an integer: twice its node's index, plus one if it is negated. A node's operands
come before it, so a loop over the table does the work of a recursion.
"""

from collections.abc import Callable, Container, Iterable
from enum import Enum, auto
from typing import NamedTuple

from rewardspec.budget import check_limit

Formula = int
TOP: Formula = 0
BOTTOM: Formula = 1

_NODES_PER_FORMULA = 40  # what one subformula costs to translate, at the least


class Kind(Enum):
    TOP = auto()
    ATOM = auto()
    AND = auto()
    IFF = auto()
    NEXT = auto()
    UNTIL = auto()
    YESTERDAY = auto()
    SINCE = auto()

    __hash__ = object.__hash__  # `Enum`'s own is written in Python, and every node is hashed.


class Node(NamedTuple):
    """An operator and its operands.

    An `UNTIL` with a deadline has a third operand: itself with a deadline one step nearer.
    """

    kind: Kind
    operands: tuple[Formula, ...] = ()
    name: str = ""


def negated(formula: Formula) -> Formula:
    return formula ^ 1


def is_negated(formula: Formula) -> bool:
    return bool(formula & 1)


def positive(formula: Formula) -> Formula:
    return formula & ~1


class Formulas:
    """A table of formulas, with a constructor for each operator.

    `within=k` looks no further than k steps away; the present step is step 0.
    """

    def __init__(self) -> None:
        self.atoms: dict[str, Formula] = {}
        self._nodes = [Node(Kind.TOP)]
        self._known: dict[Node, Formula] = {}

    def __getitem__(self, formula: Formula) -> Node:
        """The node of a formula, or of its negation."""
        return self._nodes[formula >> 1]

    def below(
        self, formula: Formula, enters: Callable[[Formula], bool] = lambda _: True
    ) -> list[Formula]:
        """A formula's subformulas without their negations, operands first, itself last."""
        found = {positive(formula)}
        todo = list(found)
        while todo:
            if enters(part := todo.pop()):
                new = {positive(operand) for operand in self[part].operands} - found
                found |= new
                todo += new
        return sorted(found)

    def containing(self, formula: Formula, kinds: Container[Kind]) -> set[Formula]:
        """Those of `below(formula)` that have an operator of these kinds in them."""
        found: set[Formula] = set()
        for part in self.below(formula):
            kind, operands, _ = self[part]
            if kind in kinds or not found.isdisjoint(map(positive, operands)):
                found.add(part)
        return found

    def atom(self, name: str) -> Formula:
        return self.atoms.setdefault(name, self._add(Node(Kind.ATOM, name=name)))

    def all_of(self, formulas: Iterable[Formula]) -> Formula:
        operands = set(formulas) - {TOP}
        if BOTTOM in operands or any(negated(operand) in operands for operand in operands):
            return BOTTOM
        if len(operands) < 2:
            return operands.pop() if operands else TOP
        return self._add(Node(Kind.AND, tuple(sorted(operands))))

    def any_of(self, formulas: Iterable[Formula]) -> Formula:
        return negated(self.all_of(map(negated, formulas)))

    def and_(self, *formulas: Formula) -> Formula:
        return self.all_of(formulas)

    def or_(self, *formulas: Formula) -> Formula:
        return self.any_of(formulas)

    def implies(self, left: Formula, right: Formula) -> Formula:
        return self.or_(negated(left), right)

    def iff(self, left: Formula, right: Formula) -> Formula:
        return self._add(Node(Kind.IFF, (left, right)))

    def conjuncts(self, formula: Formula) -> list[Formula]:
        """The formula as a conjunction, however its `&`s were bracketed."""
        seen, todo, found = {formula}, [formula], []
        while todo:
            part = todo.pop()
            if self[part].kind is Kind.AND and not is_negated(part):
                todo += [operand for operand in self[part].operands if operand not in seen]
                seen.update(self[part].operands)
            else:
                found.append(part)
        return sorted(found)

    def disjuncts(self, formula: Formula) -> list[Formula]:
        return list(map(negated, self.conjuncts(negated(formula))))

    def next(self, formula: Formula, steps: int = 1) -> Formula:
        return self._repeat(Kind.NEXT, formula, steps)

    def weak_next(self, formula: Formula, steps: int = 1) -> Formula:
        return negated(self.next(negated(formula), steps))

    def final(self) -> Formula:
        return self.weak_next(BOTTOM)

    def until(self, hold: Formula, goal: Formula, within: int | None = None) -> Formula:
        if within is None:
            return self._add(Node(Kind.UNTIL, (hold, goal)))
        formula = goal
        for _ in self._steps(within):
            formula = self.until_step(hold, goal, formula)
        return formula

    def until_step(self, hold: Formula, goal: Formula, nearer: Formula) -> Formula:
        """`goal | hold & X nearer`, where `nearer` is the same wait with one step less."""
        return self._add(Node(Kind.UNTIL, (hold, goal, nearer)))

    def deadline(self, formula: Formula) -> int | None:
        """The `within` of an until, or of its negation."""
        operands, steps = self[formula].operands, 1
        if len(operands) == 2:
            return None
        while operands[2] != operands[1]:
            operands, steps = self[operands[2]].operands, steps + 1
        return steps

    def release(self, left: Formula, right: Formula, within: int | None = None) -> Formula:
        return negated(self.until(negated(left), negated(right), within))

    def weak_until(self, hold: Formula, goal: Formula, within: int | None = None) -> Formula:
        return self.release(goal, self.or_(hold, goal), within)

    def eventually(self, formula: Formula, within: int | None = None) -> Formula:
        return self.until(TOP, formula, within)

    def always(self, formula: Formula, within: int | None = None) -> Formula:
        return self.release(BOTTOM, formula, within)

    def at_end(self, formula: Formula) -> Formula:
        return self.eventually(self.and_(self.final(), formula))

    def yesterday(self, formula: Formula, steps: int = 1) -> Formula:
        return self._repeat(Kind.YESTERDAY, formula, steps)

    def weak_yesterday(self, formula: Formula, steps: int = 1) -> Formula:
        return negated(self.yesterday(negated(formula), steps))

    def start(self) -> Formula:
        return self.weak_yesterday(BOTTOM)

    def since(self, hold: Formula, origin: Formula, within: int | None = None) -> Formula:
        if within is None:
            return self._add(Node(Kind.SINCE, (hold, origin)))
        formula = origin
        for _ in self._steps(within):
            formula = self.or_(origin, self.and_(hold, self.yesterday(formula)))
        return formula

    def once(self, formula: Formula, within: int | None = None) -> Formula:
        return self.since(TOP, formula, within)

    def historically(self, formula: Formula, within: int | None = None) -> Formula:
        return negated(self.once(negated(formula), within))

    def _repeat(self, kind: Kind, formula: Formula, steps: int) -> Formula:
        for _ in self._steps(steps):
            formula = self._add(Node(kind, (formula,)))
        return formula

    def _steps(self, steps: int) -> range:
        if steps > 1:
            check_limit("max_states", steps)  # counting to n takes n states
        return range(steps)

    def _add(self, node: Node) -> Formula:
        formula = self._known.setdefault(node, 2 * len(self._nodes))
        if formula == 2 * len(self._nodes):
            self._nodes.append(node)
            if len(self._nodes) % 1024 == 0:
                check_limit("max_nodes", len(self._nodes) * _NODES_PER_FORMULA)
        return formula
