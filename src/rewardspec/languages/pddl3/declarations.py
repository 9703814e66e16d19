"""A problem's atoms against what its domain declares."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from lark import Token

from rewardspec.errors import did_you_mean
from rewardspec.languages.pddl3.problem import Problem, is_variable, word

_SHOWN = 5
_QUOTE = "If the labels have it all the same, put it in quotes."


def warn_of_undeclared(problem: Problem, atoms: Iterable[tuple[Token, list[Any]]]) -> None:
    """Each of `atoms` is a name and its arguments. Without a domain, any may be right."""
    if problem.has_domain and problem.arities:
        for doubt, token in islice(_doubts(problem, [*atoms, *problem.listed]), _SHOWN):
            problem.lists.warn(doubt, token)


def _doubts(problem: Problem, atoms: list[tuple[Token, list[Any]]]) -> Iterator[tuple[str, Token]]:
    lists, reported = problem.lists, set[str]()

    def is_new(token: Token, known: Any) -> bool:
        name = lists.name(token).lower()
        if not word(token) or is_variable(token) or name in known or name in reported:
            return False
        reported.add(name)
        return True

    for head, items in atoms:
        arity = problem.arities.get(lists.name(head).lower())
        if arity is None and is_new(head, problem.derived):
            hint = did_you_mean(head, problem.arities)
            yield f"The domain declares no {lists.text(head)!r}.{hint} {_QUOTE}", head
        elif arity not in (None, len(items)) and is_new(head, ()):
            takes = f"takes {arity} argument{'s' * (arity != 1)}, not {len(items)}"
            yield f"In the domain, {lists.text(head)!r} {takes}. {_QUOTE}", head
        for item in items:
            if problem.is_whole and is_new(item, problem.declared_objects):
                hint = did_you_mean(item, problem.declared_objects)
                yield f"No object {lists.text(item)!r} is declared.{hint} {_QUOTE}", item
