"""PDDL3 trajectory constraints, with typed objects. The first label is time 0."""

from dataclasses import replace
from itertools import pairwise, product
from math import prod
from typing import Any

from lark import Token, Tree

from rewardspec.automata import Automaton
from rewardspec.budget import check_limit, working_on
from rewardspec.languages.logic.composition import automaton_of
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.pddl3.atoms import RELATIONS, Atoms, FormulaContext
from rewardspec.languages.pddl3.operators import OPERATORS, TEMPORAL
from rewardspec.languages.pddl3.problem import Lists, Problem, is_variable, word
from rewardspec.languages.syntax.parsing import Syntax, Walk, each, run, span
from rewardspec.languages.syntax.scanner import as_constant
from rewardspec.languages.syntax.source import Source

_AT_END = (":goal", "at end", "at-end")


def translate(source: Source) -> Automaton[bool]:
    return automaton_of(*as_ltlf(source))


def as_ltlf(source: Source) -> tuple[Formulas, Formula]:
    reader = _Reader(Problem(Lists(source)))
    return reader.formulas, reader.read()


class _Reader:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.lists, self.formulas = problem, problem.lists, Formulas()
        self.atoms = Atoms(problem, self.formulas)
        self.length = len(self.lists.source.text)

    def read(self) -> Formula:
        on_top, in_goal = (
            FormulaContext(is_whole=True),
            FormulaContext(operator=":goal", is_whole=True),
        )
        constraints = [run(self.formula(syntax, on_top)) for syntax in self.problem.constraints]
        goals = [run(self.formula(syntax, in_goal)) for syntax in self.problem.goals]
        self.atoms.finish()
        return self.formulas.all_of(constraints + list(map(self.formulas.at_end, goals)))

    def formula(self, syntax: Any, context: FormulaContext) -> Walk[Formula]:
        head, items = self._operator(syntax) if isinstance(syntax, Tree) else ("", [])
        if head in ("forall", "exists"):
            return (yield from self._quantified(syntax, head, items, context))
        if head in RELATIONS:
            return self.atoms.comparison(syntax, context)
        if head not in (*OPERATORS, "and", "or"):
            return self.atoms.predicate(syntax, context)

        self._refuse_calls(items)
        numbers, count, build = OPERATORS.get(head, (0, len(items), None))
        if len(items) != numbers + count:
            shape = " ".join([head, *["STEPS"] * numbers, *["FORMULA"] * count])
            raise self.lists.error(f"This operator is written ({shape}).", syntax)
        if head in TEMPORAL and context.operator in _AT_END:
            raise self.lists.error(
                f"Inside ({context.operator} ...) there is only the latest step. Move this "
                "constraint out, into (:constraints ...).",
                syntax,
            )
        operands = self._times(items[:numbers])
        is_listing = head == "and" and context.operator in ("", ":goal") and not context.bound
        for item in items[numbers:]:
            if head in TEMPORAL:
                inner = FormulaContext(context.bound, head, is_whole=item is items[-1])
            else:
                inner = context if head == "not" or is_listing else replace(context, is_whole=False)
            operands.append((yield self.formula(item, inner)))
        if build is None:
            return (self.formulas.all_of if head == "and" else self.formulas.any_of)(operands)
        with working_on(lambda: f"`{self.lists.text(syntax)}`"):
            return build(self.formulas, *operands)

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
    ) -> Walk[Formula]:
        if len(items) != 2 or not isinstance(items[0], Tree):
            problem = f"A quantifier is written ({head} (?x - type) FORMULA)."
            raise self.lists.error(problem, syntax)
        variables = self.lists.typed(items[0].children[1:-1])
        for name, _ in variables:
            if not is_variable(name):
                raise self.lists.error(f"A variable starts with a question mark: ?{name}.", name)
        names = [word(name) for name, _ in variables]
        domains = [self.problem.members(kinds, name) for name, kinds in variables]
        start, end = span(items[1])
        self.length += prod(map(len, domains)) * (end - start)
        with working_on(lambda: f"the expansion of `{self.lists.text(syntax)}`"):
            check_limit("max_length", self.length)
        bounds = (context.bound | dict(zip(names, c, strict=True)) for c in product(*domains))
        instances = yield from each(
            self.formula(items[1], replace(context, bound=b)) for b in bounds
        )
        return (self.formulas.all_of if head == "forall" else self.formulas.any_of)(instances)

    def _times(self, items: list[Any]) -> list[int]:
        times = [self._steps(item) for item in items]
        if len(times) == 2 and times[0] >= times[1]:
            first, end = min(times), max(times) + (times[0] == times[1])
            raise self.lists.error(
                f"No time is at least {times[0]} and less than {times[1]}. Give the first time, "
                f"and then one past the last, as in (hold-during {first} {end} ...).",
                items[1],
            )
        return times

    def _steps(self, syntax: Syntax) -> int:
        steps = as_constant(syntax) if isinstance(syntax, Token) else ""
        if isinstance(steps, str) or steps < 0 or steps != int(steps):
            raise self.lists.error("Time is counted in whole steps, from 0.", syntax)
        return int(steps)
