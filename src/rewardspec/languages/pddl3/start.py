"""Warnings about conditions that `:init` decides before the first step."""

from collections.abc import Iterator
from typing import Any

from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formulas
from rewardspec.languages.pddl3.conditions import Compound, Condition, operands_first
from rewardspec.languages.pddl3.meaning import meaning_of
from rewardspec.languages.pddl3.problem import Problem

_SHOWN = 5
_CLOSED = (
    "(:init ...) is the whole initial state, and what it does not list is false: add what holds "
    "then."
)


def warn_if_decided(hard: Condition, problem: Problem) -> None:
    """Of the first constraint that is broken; or else, met only because a fact is not listed."""
    met = None
    for part in _conjuncts(hard) if problem.has_init else ():
        formula = meaning_of(part, problem, Formulas()).surely
        if formula == BOTTOM:
            doubt = f"This is broken at time 0, so the reward can never be earned. {_CLOSED}"
            problem.lists.warn(doubt, _place(part, problem))
            return
        if formula == TOP and not met:
            is_meant = meaning_of(part, problem, Formulas(), listed_only=True).surely == TOP
            met = None if is_meant else part
    if met:
        problem.lists.warn(
            f"This is met at time 0, so it asks nothing of the labels. {_CLOSED} To confirm that "
            "a fact is false, list it as (not P).",
            _place(met, problem),
        )


def warn_of_broken(preferences: dict[str, Condition], problem: Problem) -> None:
    """One warning for all of these that no labels can keep."""
    broken = [
        name
        for name, kept in preferences.items()
        if problem.has_init and meaning_of(kept, problem, Formulas()).surely == BOTTOM
    ]
    if broken:
        more = f" and {len(broken) - _SHOWN:,} more" * (len(broken) > _SHOWN)
        problem.lists.warn(
            f"No step can keep a preference that is broken at time 0: "
            f"{', '.join(name[:80] for name in broken[:_SHOWN])}{more}. {_CLOSED}",
            _place(preferences[broken[0]], problem),
        )


def _conjuncts(condition: Condition) -> Iterator[Compound]:
    todo = [condition]
    while todo:
        if isinstance(part := todo.pop(), Compound):
            if part.head == "and":
                todo += reversed(part.operands)
            else:
                yield part


def _place(condition: Condition, problem: Problem) -> Any:
    places = [each.syntax for each in operands_first(condition) if isinstance(each, Compound)]
    return next(filter(None, reversed(places)), problem.lists.top[0])
