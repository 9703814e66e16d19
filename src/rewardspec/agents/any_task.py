"""The arguments of `rs.train` for an agent that is to follow any task over some propositions."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from rewardspec.arguments import function_of, list_of
from rewardspec.automata import Automaton
from rewardspec.automata.automaton import LEAF
from rewardspec.labels import Labels
from rewardspec.machine import Fired, RewardMachine
from rewardspec.rewards import Reward
from rewardspec.wrappers.many.names import shared_propositions


class OpenTasks(NamedTuple):
    """What is known in training of the tasks that will come.

    Attributes:
        reader: Has every proposition, so that the labels are read for all, and never ends.
        sampler: Draws tasks like them.
    """

    reader: RewardMachine
    sampler: Callable[[np.random.Generator], RewardMachine] | None


def open_tasks(
    env: Any, tasks: Any, labels: Labels, propositions: Iterable[str] | None
) -> tuple[tuple[RewardMachine, ...], OpenTasks]:
    """The tasks that are listed, if any, and those to come."""
    listed, sampler = [], None
    if isinstance(tasks, RewardMachine):
        listed = [tasks]
    elif callable(tasks):
        sampler = function_of(tasks, "What draws the tasks", "rng")
    elif tasks is not None:
        expected = "tasks is a machine, a list of them that may be empty, or a sampler"
        listed = list_of(tasks, RewardMachine, expected)
    names = shared_propositions(env, listed, sampler, labels, propositions)
    one_leaf = np.array([[0], [LEAF], [0], [0]], np.int32)
    reader = RewardMachine(Automaton(names, (Fired([0]),), *one_leaf), (Reward("any step"),))
    return tuple(listed), OpenTasks(reader, sampler)
