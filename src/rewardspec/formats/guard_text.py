"""A machine's edges, with short guards as text. Only drawings and text formats list edges."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from typing import NamedTuple

from rewardspec.atoms import as_comparison, possible_labels
from rewardspec.automata import FALSE, LEAF, TRUE, Diagrams
from rewardspec.budget import check_limit
from rewardspec.errors import LimitError, SpecError
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import Walk, run
from rewardspec.languages.syntax.scanner import spell_atom
from rewardspec.machine import Fired, RewardMachine, feasible

_MAX_LITERALS = 5_000

Cube = tuple[tuple[int, bool], ...]
"""Literals: each is a variable's level, and the value that it must have."""

Move = tuple[int, Fired]
"""Where an edge leads, and what it pays."""


_LINE = 10  # The least that a format spends on an edge, beside its guard.
_USE_JSON = "A .json file holds a machine of any size."
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}


class Notation(NamedTuple):
    """How a format spells a guard."""

    literal: Callable[[int, bool], str]
    conjunction: str = " & "
    disjunction: str = " | "
    true: str = "true"
    has_brackets: bool = True


class _Cover(NamedTuple):
    cubes: list[Cube]
    diagram: int
    literals: int


class _TooLongError(Exception):
    pass


def _shortest(diagrams: Diagrams, must: int, never: int, notation: Notation) -> str | None:
    """An expression that is true on `must` and false on `never`; `None` if too long."""
    direct = cover(diagrams, must, never)
    if not notation.has_brackets:
        return None if direct is None else _sum_of_products(direct, notation)
    candidates = [] if direct is None else [_factored(direct, notation)]
    # By De Morgan's laws, a cover of the complement is a product of sums, which may be shorter.
    if (direct is None or len(direct) > 1) and (complement := cover(diagrams, never, must)):
        candidates.append(_factored(complement, notation, dual=True))
    return min(candidates, key=lambda text: (_operators(text, notation), len(text)), default=None)


def cover(diagrams: Diagrams, must: int, never: int) -> list[Cube] | None:
    """An irredundant sum of prime cubes (Minato and Morreale); `None` past `_MAX_LITERALS`."""
    both, either, negate = diagrams.and_, diagrams.or_, diagrams.not_
    known: dict[tuple[int, int], _Cover] = {}

    def between(lower: int, upper: int) -> Walk[_Cover]:
        if lower == FALSE:
            return _Cover([], FALSE, 0)
        if upper == TRUE:
            return _Cover([()], TRUE, 0)
        if (lower, upper) in known:
            return known[lower, upper]
        level = min(diagrams.level[lower], diagrams.level[upper])
        lower_off, lower_on = _cofactors(diagrams, lower, level)
        upper_off, upper_on = _cofactors(diagrams, upper, level)
        on = yield between(both(lower_on, negate(upper_off)), upper_on)
        off = yield between(both(lower_off, negate(upper_on)), upper_off)
        rest = either(both(lower_on, negate(on.diagram)), both(lower_off, negate(off.diagram)))
        free = yield between(rest, both(upper_on, upper_off))
        cubes = [((level, True), *cube) for cube in on.cubes]
        cubes += [((level, False), *cube) for cube in off.cubes]
        literals = len(cubes) + on.literals + off.literals + free.literals
        if literals > _MAX_LITERALS:
            raise _TooLongError
        diagram = either(diagrams.node(level, off.diagram, on.diagram), free.diagram)
        known[lower, upper] = _Cover(cubes + free.cubes, diagram, literals)
        return known[lower, upper]

    try:
        return run(between(must, negate(never))).cubes
    except _TooLongError:
        return None


def _cofactors(diagrams: Diagrams, diagram: int, level: int) -> tuple[int, int]:
    if diagrams.level[diagram] != level:
        return diagram, diagram
    return diagrams.low[diagram], diagrams.high[diagram]


def _factored(cubes: list[Cube], notation: Notation, *, dual: bool = False) -> str:
    """The sum of the cubes with shared literals taken out; with `dual`, its negation."""
    inner, outer = notation.conjunction, notation.disjunction
    if dual:
        inner, outer = outer, inner

    def join(parts: list[tuple[str, str]], operator: str) -> tuple[str, str]:
        if len(parts) == 1:
            return parts[0]
        # Brackets go round `&` inside `|` too: nobody should need the precedence to read a guard.
        texts = (text if top in ("", operator) else f"({text})" for text, top in parts)
        return operator.join(texts), operator

    def factor(cubes: list[Cube]) -> tuple[str, str]:
        # Each level of this recursion costs a literal in every cube below it, so it stays shallow.
        terms = []
        while cubes:
            literal, count = Counter(each for cube in cubes for each in cube).most_common(1)[0]
            groups = [[c for c in cubes if literal in c]] if count > 1 else [[c] for c in cubes]
            cubes = [cube for cube in cubes if count > 1 and literal not in cube]
            for group in groups:
                shared = set(group[0]).intersection(*group)
                parts = [(notation.literal(at, on != dual), "") for at, on in sorted(shared)]
                if len(group) > 1:
                    parts.append(factor([tuple(sorted(set(cube) - shared)) for cube in group]))
                terms.append(join(parts, inner))
        return join(terms, outer)

    return notation.true if cubes == [()] else factor(cubes)[0]


def _sum_of_products(cubes: list[Cube], notation: Notation) -> str:
    products = (notation.conjunction.join(starmap(notation.literal, cube)) for cube in cubes)
    return notation.disjunction.join(product or notation.true for product in products)


def _operators(text: str, notation: Notation) -> int:
    return text.count(notation.conjunction) + text.count(notation.disjunction)


def readable_literal(name: str, value: bool) -> str:
    """A proposition or its negation, for people: `!(x > 2)` is `x <= 2`."""
    if not value and (comparison := as_comparison(name)):
        name, value = comparison._replace(relation=_OPPOSITE[comparison.relation]).name, True
    return f"{'' if value else '!'}{spell_atom(name, LTL)}"


class Guards:
    """Finds the edges of one machine, a state at a time.

    In a format's `notation`, the guards are exact. Without one they are formulas for people to
    read: the labels that `exclusive` or the comparisons rule out have no edge, and a guard says
    whatever is shortest about them.
    """

    def __init__(self, machine: RewardMachine, notation: Notation | None = None) -> None:
        self.machine, self._notation = machine, notation or Notation(self._readable)
        self.automaton = machine.automaton if notation else feasible(machine)
        self._diagrams = Diagrams()
        variables = self.automaton.variables
        self._possible = (
            TRUE if notation else possible_labels(self._diagrams, variables, machine.exclusive)
        )
        self._state = -1
        self._leaves: dict[Move, int] = {}
        self._parents: dict[int, list[int]] = {}

    def moves(self, state: int) -> list[Move]:
        """The state's edges, sorted. There are no more of them than nodes in its diagram."""
        self._visit(state)
        return sorted(self._leaves, key=lambda move: (move[0], sorted(move[1])))

    def text(self, state: int, moves: list[Move], among: list[Move] | None = None) -> str | None:
        """The guard of `moves`, given that one of `among` is taken; `None` if it is too long."""
        diagrams, must = self._diagrams, self._diagram(state, moves)
        relevant = self._possible if among is None else self._diagram(state, among)
        never = diagrams.ite(must, FALSE, relevant)
        return _shortest(diagrams, must, never, self._notation)

    def _readable(self, level: int, value: bool) -> str:
        return readable_literal(self.automaton.variables[level], value)

    def _visit(self, state: int) -> None:
        if state == self._state:
            return
        automaton = self.automaton
        self._state, self._leaves, self._parents = state, {}, defaultdict(list)
        pending = [automaton.roots.item(state)]
        while pending:
            node = pending.pop()
            if automaton.level.item(node) != LEAF:
                for child in (automaton.low.item(node), automaton.high.item(node)):
                    if child not in self._parents:
                        pending.append(child)
                    self._parents[child].append(node)
            else:
                target, fired = automaton.edge(node)
                if fired is not None:
                    self._leaves[target, fired] = node

    def _diagram(self, state: int, moves: Iterable[Move]) -> int:
        """The labels that take one of some edges. Only the nodes above their leaves are touched."""
        self._visit(state)
        automaton = self.automaton
        reaches = {self._leaves[move]: TRUE for move in moves}
        above: set[int] = set()
        pending = list(reaches)
        while pending:
            parents = set(self._parents[pending.pop()]) - above
            above |= parents
            pending += parents
        for node in sorted(above):
            low = reaches.get(automaton.low.item(node), FALSE)
            high = reaches.get(automaton.high.item(node), FALSE)
            reaches[node] = self._diagrams.node(automaton.level.item(node), low, high)
        return reaches[automaton.roots.item(state)]


def exact_edges(machine: RewardMachine, notation: Notation) -> Iterator[tuple[int, Move, str]]:
    """Every edge with its source and its exact guard, for a format that lists edges."""
    guards, length = Guards(machine, notation), 0
    for state in range(machine.num_states):
        for move in guards.moves(state):
            text = guards.text(state, [move])
            if text is None:
                raise LimitError(
                    f"A guard of state {state} needs more than {_MAX_LITERALS:,} literals in this "
                    f"format. {_USE_JSON}"
                )
            length += len(text) + _LINE
            _check_length(length)
            yield state, move, text


def readable_text(lines: list[str]) -> str:
    """The text of a file that lists edges, unless it is too long for `rs.load` to read back."""
    text = "\n".join([*lines, ""])
    _check_length(len(text))
    if lost := re.search(r"[\r\ud800-\udfff]", text):
        raise SpecError(f"A text file cannot keep the character {lost[0]!r} in a name. Use .json.")
    return text


def _check_length(length: int) -> None:
    try:
        check_limit("max_length", length)
    except LimitError as error:
        raise LimitError(f"{error}\n{_USE_JSON}") from None
