"""From a problem's lists to ground conditions: its hard part, and each preference."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from math import ceil, floor
from typing import Any, NamedTuple

from lark import Token, Tree

from rewardspec.budget import check_limit
from rewardspec.languages.pddl3.atoms import Atoms, FormulaContext
from rewardspec.languages.pddl3.conditions import Compound, Condition, implication, joined, negation
from rewardspec.languages.pddl3.operators import OPERATORS, TEMPORAL
from rewardspec.languages.pddl3.problem import Problem, is_variable, word
from rewardspec.languages.pddl3.quantifiers import Quantifiers
from rewardspec.languages.syntax.parsing import Syntax, Walk, each, run, span
from rewardspec.languages.syntax.scanner import as_constant

_AT_END = (":goal", "at end", "at-end")
_NODES_FOR_A_PREFERENCE = 400  # what its reward costs to make and to keep


class Preference(NamedTuple):
    """One member of a family, with the objects that `forall` gave it. The name may be empty."""

    name: str
    objects: tuple[str, ...]
    condition: Condition


class Grounded(NamedTuple):
    hard: Condition
    preferences: list[Preference]


def grounded(problem: Problem) -> Grounded:
    reader = _Reader(Atoms(problem))
    found = reader.read()
    if clash := reader.atoms.clash:
        problem.lists.warn(
            f"In PDDL {clash[0][:40]!r} and {clash[1][:40]!r} are one name. The labels must spell "
            "every object and predicate as it is declared.",
            clash[2],
        )
        reader = _Reader(Atoms(problem, as_declared=True))
        found = reader.read()
    reader.finish()
    return found


class _Reader:
    def __init__(self, atoms: Atoms) -> None:
        self.atoms, self.problem, self.lists = atoms, atoms.problem, atoms.lists
        self.quantifiers = Quantifiers(atoms)
        self.preferences: list[Preference] = []
        self._heads: dict[int, tuple[str, list[Any]]] = {}
        self._about_the_start: Any = None

    def read(self) -> Grounded:
        on_top = FormulaContext(is_whole=True, may_prefer=True)
        in_goal = replace(on_top, operator=":goal")
        hard = [run(self.formula(syntax, on_top)) for syntax in self.problem.constraints]
        hard += [_at_end(run(self.formula(goal, in_goal)), goal) for goal in self.problem.goals]
        return Grounded(joined("and", hard), self.preferences)

    def finish(self) -> None:
        self.atoms.finish()
        if self._about_the_start is not None:
            self.lists.warn(
                "This is about time 0 alone, and there is no (:init ...) to say what holds then. "
                "The first step leads to time 1, so write (within 1 P) for that step.",
                self._about_the_start,
            )

    def formula(self, syntax: Any, context: FormulaContext) -> Walk[Condition]:
        head, items = self._head(syntax)
        if head in ("forall", "exists"):
            return (yield from self._quantified(syntax, head, items, context))
        if head == "preference":
            return (yield from self._preference(syntax, items, context))
        if head not in OPERATORS and head not in ("and", "or"):
            return self.atoms.read(syntax, context)

        numbers, count = OPERATORS.get(head, (0, len(items)))
        if len(items) != numbers + count:
            shape = " ".join([head, *["STEPS"] * numbers, *["FORMULA"] * count])
            raise self.lists.error(f"This operator is written ({shape}).", syntax)
        if head in TEMPORAL and context.operator in _AT_END:
            raise self.lists.error(
                f"Inside ({context.operator} ...) there is only the latest step. Move this "
                "constraint out, into (:constraints ...).",
                syntax,
            )
        times = self._times(items[:numbers])
        if times and not context.operator and not self.problem.has_init:
            last = {"within": floor(times[0]), "hold-during": ceil(times[-1]) - 1}.get(head)
            self._about_the_start = syntax if last == 0 else self._about_the_start
        is_listing = head == "and" and context.operator in ("", ":goal") and not context.bound
        is_whole = context.is_whole and (head == "not" or is_listing)
        may_prefer = context.may_prefer and head == "and"
        inner, operands = FormulaContext(context.bound, context.operator, is_whole, may_prefer), []
        for item in items[numbers:]:
            if head in TEMPORAL:
                inner = FormulaContext(context.bound, head, is_whole=item is items[-1])
            operands.append((yield self.formula(item, inner)))
        if head in TEMPORAL:
            return Compound(head, tuple(operands), times, syntax)
        if head == "imply":
            return implication(*operands)
        return negation(*operands) if head == "not" else joined(head, operands)

    def _head(self, syntax: Any) -> tuple[str, list[Any]]:
        """`_operator`, checked once for all the instances of a quantifier."""
        if id(syntax) not in self._heads:
            head, items = self._operator(syntax) if isinstance(syntax, Tree) else ("", [])
            if head in (*OPERATORS, "and", "or"):
                self._refuse_calls(items)
            self._heads[id(syntax)] = head, items
        return self._heads[id(syntax)]

    def _operator(self, syntax: Any) -> tuple[str, list[Any]]:
        """A list's first word and its other items; `at end` counts as one word."""
        head, items = self.lists.split(syntax)
        if word(head) != "at" or len(items) < 2 or word(items[0]) != "end":
            return word(head), items
        if any(isinstance(item, Tree) for item in items):
            return "at end", items[1:]
        objects = self.problem.known_objects
        if "end" in objects or any(word(item) in objects or is_variable(item) for item in items):
            rest = " ".join(map(self.lists.text, items[1:]))
            raise self.lists.error(
                f"This has two readings. Write (at end ({rest})) for the operator, or "
                f'(at "{items[0]}" {rest}) for the predicate.',
                syntax,
            )
        return "at end", items[1:]

    def _refuse_calls(self, items: list[Any]) -> None:
        """`at(box)` would be the two formulas `at` and `(box)`."""
        for name, after in pairwise(items):
            is_name = isinstance(name, Token) and isinstance(as_constant(name), str)
            if is_name and isinstance(after, Tree) and span(name)[1] == span(after)[0]:
                inside = self.lists.text(after)[1:]
                problem = f"In PDDL the name goes inside the bracket: ({name[:40]} {inside}."
                raise self.lists.error(problem, name)

    def _quantified(
        self, syntax: Any, head: str, items: list[Any], context: FormulaContext
    ) -> Walk[Condition]:
        context = replace(context, may_prefer=context.may_prefer and head == "forall")
        instances = yield from each(
            self.formula(items[1], replace(context, bound=bound))
            for bound in self.quantifiers.instances(syntax, context.bound)
        )
        return joined("and" if head == "forall" else "or", instances)

    def _preference(
        self, syntax: Any, items: list[Any], context: FormulaContext
    ) -> Walk[Condition]:
        """Set a preference aside. It asks nothing of the hard part."""
        if not context.may_prefer:
            raise self.lists.error(
                "A preference stands in (:goal ...) or (:constraints ...), inside nothing but "
                "`and` and `forall`. Move it outwards.",
                syntax,
            )
        *names, body = items or [None]
        if len(names) > 1 or not isinstance(body, Tree) or any(isinstance(n, Tree) for n in names):
            raise self.lists.error("A preference is written (preference NAME (FORMULA)).", syntax)
        condition = yield self.formula(body, FormulaContext(context.bound, context.operator, True))
        condition = _at_end(condition, body) if context.operator else condition
        name = self.lists.name(names[0]) if names else ""
        self.preferences.append(Preference(name, tuple(context.bound.values()), condition))
        check_limit("max_nodes", len(self.preferences) * _NODES_FOR_A_PREFERENCE)
        return True

    def _times(self, items: list[Any]) -> tuple[Fraction, ...]:
        times = tuple(map(self._time, items))
        if len(times) == 2 and times[0] >= times[1]:
            first, end = floor(min(times)), ceil(max(times)) + (times[0] == times[1])
            raise self.lists.error(
                f"No time is at least {items[0][:40]} and less than {items[1][:40]}. Give the "
                f"first time, and then one past the last, as in (hold-during {first} {end} ...).",
                items[1],
            )
        return times

    def _time(self, syntax: Syntax) -> Fraction:
        time = as_constant(syntax) if isinstance(syntax, Token) else ""
        if isinstance(time, str) or time < 0:
            raise self.lists.error("A time is a number of steps, from 0.", syntax)
        return Fraction(time)


def _at_end(goal: Condition, syntax: Any) -> Condition:
    return goal if isinstance(goal, bool) else Compound("at end", (goal,), (), syntax)
