"""Telling two formulas apart on short random traces, which costs far less than their automata."""

import random
from functools import reduce
from operator import and_

from rewardspec.languages.logic.formulas import Formula, Formulas, Kind, is_negated, positive

_TRACES = 512
_LONGEST = 4

Bits = int
"""A truth value on each of the traces."""


class Samples:
    """The same traces each time. They can show that two formulas differ, never that they agree."""

    def __init__(self, formulas: Formulas) -> None:
        bits = random.Random(0).getrandbits
        self._formulas = formulas
        self._atoms = {name: [bits(_TRACES) for _ in range(_LONGEST)] for name in formulas.atoms}
        self._known: dict[int, dict[Formula, list[Bits]]] = {}

    def tell_apart(self, one: Formula, other: Formula, *, once: bool) -> bool:
        """With `once`, a trace counts only up to the first step on which either is satisfied."""
        satisfied = 0
        for length in range(1, _LONGEST + 1):
            left, right = (self._truths(formula, length)[0] for formula in (one, other))
            if (left ^ right) & ~satisfied:
                return True
            satisfied |= left if once else 0
        return False

    def _truths(self, formula: Formula, length: int) -> list[Bits]:
        """At each step, with the traces cut to this length."""
        known = self._known.setdefault(length, {})

        def signed(part: Formula) -> list[Bits]:
            return [~bits for bits in known[positive(part)]] if is_negated(part) else known[part]

        for part in self._formulas.below(formula, lambda part: part not in known):
            if part not in known:
                kind, operands, name = self._formulas[part]
                given = list(map(signed, operands))
                known[part] = self._atoms[name][:length] if name else _applied(kind, given, length)
        return signed(formula)


def _applied(kind: Kind, operands: list[list[Bits]], length: int) -> list[Bits]:
    match kind, operands:
        case Kind.IFF, [left, right]:
            return [~one ^ other for one, other in zip(left, right, strict=True)]
        case Kind.NEXT, [then]:
            return [*then[1:], 0]
        case Kind.YESTERDAY, [then]:
            return [0, *then[:-1]]
        case Kind.UNTIL, [hold, goal, nearer]:
            return [g | h & n for h, g, n in zip(hold, goal, [*nearer[1:], 0], strict=True)]
        case Kind.UNTIL, [hold, goal]:
            return _since(hold[::-1], goal[::-1])[::-1]
        case Kind.SINCE, [hold, origin]:
            return _since(hold, origin)
    return [reduce(and_, (operand[step] for operand in operands), ~0) for step in range(length)]


def _since(hold: list[Bits], origin: list[Bits]) -> list[Bits]:
    truths = [0]
    for held, begun in zip(hold, origin, strict=True):
        truths.append(begun | held & truths[-1])
    return truths[1:]
