"""The options of HRM (Toro Icarte et al. 2022): one for each edge of a machine worth taking."""

import warnings
from collections.abc import Iterator

import numpy as np

from rewardspec.agents.remainders import payment
from rewardspec.agents.rows import Rows
from rewardspec.agents.updates import Options
from rewardspec.arrays import Floats
from rewardspec.automata import LEAF, Automaton
from rewardspec.errors import RewardWarning
from rewardspec.machine import Fired, RewardMachine, feasible
from rewardspec.shaping import potentials


def options_of(rows: Rows, actions: int, gamma: float) -> Options:
    """The options of every row, with a controller that has room for no state yet.

    An option's ending is worth what idling would be, so that it gains nothing by cutting running
    costs short. Its own edge is worth one more of the task's largest reward.
    """
    idle = rows.idle_values(gamma)
    found = []
    for task, row_of in zip(rows.tasks, rows.of_task, strict=True):
        bonus = max((abs(reward.constant) for reward in task.rewards), default=0) or 1.0
        for state, target, output in _useful_edges(task, idle[row_of], gamma):
            found.append((row_of[state], row_of[target], output, bonus))
    # The terminal row has an option too, which is worth 0 and never learns.
    found.append((rows.terminal, rows.terminal, 0, 0.0))
    source, targets, outputs, bonuses = map(np.array, zip(*found, strict=True))
    failure = gamma * idle[source]
    return Options(
        control=np.zeros((0, actions, len(found))),
        first=np.searchsorted(source, np.arange(len(rows) + 1)),
        target=targets.astype(np.int32),
        output=outputs.astype(np.int32),
        success=failure + bonuses,
        failure=failure,
        following=np.zeros(len(found)),
    )


def _useful_edges(
    task: RewardMachine, idle: Floats, gamma: float
) -> Iterator[tuple[int, int, int]]:
    """(state, target, output) of the edges that can beat idling; failing those, of the best."""
    with warnings.catch_warnings(action="ignore", category=RewardWarning):
        hope = potentials(task, gamma, kind="+value")
    automaton = feasible(task)
    unknown = any(callable(reward.value) for reward in task.rewards)
    for state in range(task.num_states):
        if state == task.terminal:
            continue
        prospects, useful = {}, []
        for target, fired in _edges(automaton, state):
            constant, calls = payment(task, fired)
            edge = state, target, task.automaton.outputs.index(fired)
            prospects[edge] = constant + gamma * hope[target]
            promising = prospects[edge] > idle[state] or (unknown and target != task.terminal)
            # Waiting keeps hope alive, but an option that only waits gets nowhere.
            if calls or (promising and (target != state or constant > 0)):
                useful.append(edge)
        yield from sorted(useful or [max(prospects, key=prospects.__getitem__)])


def _edges(automaton: Automaton[Fired | None], state: int) -> Iterator[tuple[int, Fired]]:
    """The (target, rewards) that some possible label gives in a state."""
    waiting, reached = [automaton.roots.item(state)], set()
    while waiting:
        if (node := waiting.pop()) in reached:
            continue
        reached.add(node)
        low, high = automaton.low.item(node), automaton.high.item(node)
        if automaton.level[node] != LEAF:
            waiting += low, high
        elif (fired := automaton.outputs[high]) is not None:
            yield low, fired
