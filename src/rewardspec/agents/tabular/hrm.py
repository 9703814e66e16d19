"""HRM (Toro Icarte et al. 2022): an option for each edge worth taking, and a controller."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rewardspec.agents.tabular.methods import Sample, Table, best_action, move_towards, outcome
from rewardspec.arrays import Floats, Indices
from rewardspec.errors import RewardWarning
from rewardspec.kernels import kernel
from rewardspec.machine import RewardMachine, feasible
from rewardspec.product.task_states import Moves, TaskStates, earnings
from rewardspec.shaping import potentials

_NOWHERE = -1


class Options(NamedTuple):
    """Each tries to take one edge of a machine.

    Attributes:
        control: `[obs, action, option]`, the task's return after the action, if the option runs to
            its end and the best ones follow.
        first: The options of a state are those from `first[state]` to `first[state + 1]`.
        edge: `[option]`, where its edge leads and what it pays.
        success: What taking the edge is worth to each option.
        failure: What any other ending is worth to it.
        following: Room for the `control` value of each option at the next observation.
    """

    control: Floats
    first: Indices
    edge: Moves
    success: Floats
    failure: Floats
    following: Floats


@kernel
def hrm(table: Table, sample: Sample) -> bool:
    """Every option learns to take its edge, and the controller learns what that is worth."""
    options, following, changed = table.options, table.options.following, False
    for option in range(len(following)):
        action = best_action(table.q, sample.next_obs, option)
        table.best[option] = table.q[sample.next_obs, action, option]
        following[option] = options.control[sample.next_obs, action, option]
    for state in range(len(options.first) - 2):
        next_state, reward = outcome(table, sample, state)
        earned = earnings(table.moves, sample.label, state, table.amounts, sample.place)
        best_next = -np.inf
        for option in range(options.first[next_state], options.first[next_state + 1]):
            best_next = max(best_next, following[option])
        for option in range(options.first[state], options.first[state + 1]):
            taken = _is_edge(table.moves, sample.label, state, options.edge, option)
            ends = taken or next_state != state or sample.terminated
            ending = options.success[option] if taken else options.failure[option]
            own = earned + (ending if ends else table.gamma * table.best[option])
            changed |= move_towards(table.q, sample, option, own, sample.step_size)
            future = 0.0 if sample.terminated else best_next if ends else following[option]
            changed |= move_towards(
                options.control, sample, option, reward + table.gamma * future, sample.step_size
            )
    return changed


@kernel
def acting(q: Floats, options: Options | None, obs: int, state: int) -> int:
    """Whose values in `q` choose the action: the state's own, or the controller's best option's."""
    if options is None:
        return state
    chosen, highest = 0, (-np.inf, -np.inf)
    for option in range(options.first[state], options.first[state + 1]):
        action = best_action(q, obs, option)
        merit = options.control[obs, action, option], q[obs, action, option]
        if merit > highest:
            chosen, highest = option, merit
    return chosen


@kernel
def _is_edge(moves: Moves, label: int, state: int, edge: Moves, option: int) -> bool:
    is_same = moves.next[label, state] == edge.next[option]
    is_same &= moves.reward[label, state] == edge.reward[option]
    for function in range(edge.pays.shape[1]):
        is_same &= moves.pays[label, state, function] == edge.pays[option, function]
    return bool(is_same)


def options_of(states: TaskStates, actions: int, gamma: float) -> Options:
    """The options of every state, with a controller that has room for no observation yet.

    An option's ending is worth what idling would be, so that it gains nothing by cutting running
    costs short. Its own edge is worth one more of the task's largest reward.
    """
    idle, tasks, found = states.idle_values(gamma), list[Any](states.tasks), list[Any]()
    no_functions = np.zeros(len(states.functions))
    for number, (task, state_of) in enumerate(zip(tasks, states.of_task, strict=True)):
        bonus = max((abs(reward.constant) for reward in task.rewards), default=0) or 1.0
        for q, next_q, fired in _useful_edges(task, idle[state_of], gamma):
            found.append((state_of[q], bonus, *states.edge(number, q, next_q, fired)))
        if task.terminal is not None and state_of[task.terminal] != states.end:
            # The environment still pays. No step takes this option's edge, so it runs for ever.
            found.append((state_of[task.terminal], 0.0, _NOWHERE, 0.0, no_functions))
    found.sort(key=lambda option: option[0])
    # `end` has an option too, which is worth 0 and never learns.
    found.append((states.end, 0.0, states.end, 0.0, no_functions))
    source, bonuses, *edge = map(np.array, zip(*found, strict=True))
    return Options(
        control=np.zeros((0, actions, len(found))),
        first=np.searchsorted(source, np.arange(states.end + 2)),
        edge=Moves(*edge),
        success=gamma * idle[source] + bonuses,
        failure=gamma * idle[source],
        following=np.zeros(len(found)),
    )


def _useful_edges(
    task: RewardMachine, idle: Floats, gamma: float
) -> Iterator[tuple[int, int, Any]]:
    """(q, next q, rewards) of the edges that can beat idling; failing those, of the best."""
    with warnings.catch_warnings(action="ignore", category=RewardWarning):
        hope = potentials(task, gamma, kind="+value")
    functions = {index for index, reward in enumerate(task.rewards) if callable(reward.payment)}
    for q in filter(lambda q: q != task.terminal, range(task.num_states)):
        prospects, useful = {}, []
        for next_q, fired in feasible(task).edges(q):
            if fired is not None:
                constant = sum(task.rewards[index].constant for index in sorted(fired))
                edge = q, next_q, fired
                prospects[edge] = constant + gamma * hope[next_q]
                promising = prospects[edge] > idle[q] or (functions and next_q != task.terminal)
                # Waiting keeps hope alive, but an option that only waits gets nowhere.
                if fired & functions or (promising and (next_q != q or constant > 0)):
                    useful.append(edge)
        useful.sort(key=lambda edge: (edge[1], task.automaton.outputs.index(edge[2])))
        yield from useful or [max(prospects, key=prospects.__getitem__)]
