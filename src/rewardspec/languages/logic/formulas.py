"""Temporal formulas over finite traces, stored once each in a table.

A formula is an integer: twice its node's index, plus one if it is negated. A node's operands
come before it, so a loop over the table does the work of a recursion.
"""

from collections.abc import Callable, Iterable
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


_FUTURE, _PAST = 1, 2
_TENSES = {Kind.NEXT: _FUTURE, Kind.UNTIL: _FUTURE, Kind.YESTERDAY: _PAST, Kind.SINCE: _PAST}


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
        self._tenses = [0]  # of all the operators in each node
        self._known: dict[Node, Formula] = {}

    def __getitem__(self, formula: Formula) -> Node:
        """The node of a formula, or of its negation."""
        return self._nodes[formula >> 1]

    def below(
        self, formula: Formula, enters: Callable[[Formula], bool] | None = None
    ) -> list[Formula]:
        """A formula's subformulas without their negations, operands first, itself last."""
        parts = [positive(formula)]
        found = set(parts)
        for part in parts:
            if enters is None or enters(part):
                for operand in self._nodes[part >> 1].operands:
                    if (inner := operand & ~1) not in found:
                        found.add(inner)
                        parts.append(inner)
        return sorted(parts)

    def is_temporal(self, formula: Formula) -> bool:
        return self._tenses[formula >> 1] != 0

    def looks_back(self, formula: Formula) -> bool:
        """Whether it has an operator of the past in it."""
        return self._tenses[formula >> 1] >= _PAST

    def atom(self, name: str) -> Formula:
        if name not in self.atoms:
            self.atoms[name] = self._add(Node(Kind.ATOM, name=name))
        return self.atoms[name]

    def all_of(self, formulas: Iterable[Formula]) -> Formula:
        operands = set(formulas) - {TOP}
        if BOTTOM in operands or not operands.isdisjoint(map(negated, operands)):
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
        if is_negated(formula) or self[formula].kind is not Kind.AND:
            return [formula]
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
            tenses = _TENSES.get(node.kind, 0)
            for operand in node.operands:
                tenses |= self._tenses[operand >> 1]
            self._tenses.append(tenses)
            if len(self._nodes) % 1024 == 0:
                check_limit("max_nodes", len(self._nodes) * _NODES_PER_FORMULA)
        return formula
