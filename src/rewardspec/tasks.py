"""Many tasks as users give them: a list of machines, or a function that draws one."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from rewardspec.arguments import instance_of, list_of
from rewardspec.atoms import canonical_name
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.machine import RewardMachine

Tasks = Sequence[RewardMachine] | Callable[[np.random.Generator], RewardMachine]


def proposition_names(given: Iterable[str]) -> tuple[str, ...]:
    """Distinct names, spelt as a machine's are, in their order. A set has none, so it is sorted."""
    names = list_of(given, str, "propositions is a list of names, such as ['key', 'door']")
    ordered = sorted(names) if isinstance(given, set | frozenset) else names
    return tuple(dict.fromkeys(map(canonical_name, ordered)))


def is_many(tasks: object) -> bool:
    """Whether this stands for many tasks, and not for one machine or a mistake."""
    return isinstance(tasks, list | tuple) or callable(tasks)


def listed_tasks(tasks: object) -> list[RewardMachine]:
    expected = "A list of tasks holds machines, such as rs.compile('F a', pay='once')"
    if not (machines := list_of(tasks, RewardMachine, expected)):
        raise SpecError("The list of tasks is empty. Give it at least one machine.")
    return machines


def drawn_by(
    sampler: Callable[[np.random.Generator], RewardMachine], random: np.random.Generator
) -> RewardMachine:
    expected = "The function that draws a task must return a machine, as rs.compile does"
    return instance_of(sampler(random), RewardMachine, expected)


def require_within(machine: RewardMachine, propositions: Collection[str]) -> None:
    for name in (name for name in machine.propositions if name not in propositions):
        raise SpecError(
            f"A task uses {name!r}, but the tasks' propositions were fixed as "
            f"{list(propositions)!r:.300}.{did_you_mean(name, propositions)} List all that any "
            "task may use, comparisons too, in propositions=[...]."
        )
