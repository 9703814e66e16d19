"""Value iteration on the product of a learned world model and the machines."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.analysis.solver.mdp import MDP, optimum
from rewardspec.arrays import Floats, Indices, Mask
from rewardspec.kernels import compiled, kernel
from rewardspec.product.guess import labelled
from rewardspec.product.laps import Laps
from rewardspec.product.task_states import Moves, TaskStates, earnings, successor

_MOST_SWEEPS = 20_000


class _Graph(NamedTuple):
    """The outcomes in order of (obs, action), and the observations that lead to each observation.

    Those of pair `obs * actions + action` run from `first[pair]` to `first[pair + 1]`; and
    likewise the `sources` of an observation, from `first_source[obs]`.
    """

    first: Indices
    chance: Floats
    terminated: Mask
    next_obs: Indices
    label: Indices
    amounts: Floats
    first_source: Indices
    sources: Indices
    gamma: float
    tolerance: float


def plan(
    outcomes: NDArray[Any],
    truths: Sequence[frozenset[str]],
    amounts: Floats,
    states: TaskStates,
    shape: tuple[int, int],
    gamma: float,
    limit: int,
    tolerance: float = 1e-12,
) -> Floats:
    """`[obs, action, state]`: the optimal values if the world is as its outcomes were counted.

    An untried action is never chosen, and nothing is expected where none was tried. If a task
    guesses, the actions come twice: without the guess, and with it.

    Args:
        outcomes: Those of a `WorldModel`.
        truths: The propositions that each outcome makes true.
        amounts: `[outcome, function]`, the mean of each function value.
        states: The tasks.
        shape: The numbers of observations and of actions.
        gamma: The discount, below 1.
        limit: The most steps in an episode. It matters only to a task with a reward at the end.
        tolerance: The share of a value by which it must change, for that to be passed on.
    """
    laps = Laps.of(states, gamma)
    lapping: Any = laps and plan_laps(outcomes, truths, laps, shape)
    if laps and laps.are_all:
        return np.asarray(lapping)
    if states.guesses:
        outcomes, truths, shape = _with_guesses(outcomes, truths, shape)
        amounts = np.tile(amounts, (2, 1))
    observations, actions = shape
    labels, label = _distinct(truths)
    pair = outcomes["state"] * actions + outcomes["action"]
    by_pair, by_target = np.argsort(pair, kind="stable"), np.argsort(outcomes["next_state"])
    graph = _Graph(
        first=np.searchsorted(pair[by_pair], np.arange(observations * actions + 1)),
        chance=(outcomes["count"] / np.bincount(pair, outcomes["count"])[pair])[by_pair],
        terminated=outcomes["terminated"][by_pair],
        next_obs=outcomes["next_state"][by_pair],
        label=label[by_pair],
        amounts=amounts[by_pair],
        first_source=np.searchsorted(
            outcomes["next_state"][by_target], np.arange(observations + 1)
        ),
        sources=outcomes["state"][by_target],
        gamma=gamma,
        tolerance=tolerance,
    )
    idle = states.idle_values(gamma)
    q = np.tile(idle, (observations, actions, 1))
    values, moves = np.tile(idle, (observations, 1)), states.moves_of(labels)
    waiting = np.arange(observations), np.ones(observations, bool)
    compiled(_iterate, allocates=False)(graph, moves, q, values, *waiting)
    if laps:
        q[..., laps.states] = lapping[..., laps.states]
    if states.pays_at_end:
        timed = _until_the_limit(outcomes, truths, amounts, states, shape, gamma, limit)
        q[..., states.judged_at_end] = timed[..., states.judged_at_end]
    return q


def plan_laps(
    outcomes: NDArray[Any], truths: Sequence[frozenset[str]], laps: Laps, shape: tuple[int, int]
) -> Floats:
    """`plan` for the states of the goals that never end, which have their own discounts."""
    if laps.tasks.guesses:
        outcomes, truths, shape = _with_guesses(outcomes, truths, shape)
    labels, label = _distinct(truths)
    following, earned, _ = (part[label] for part in laps.tasks.moves_of(labels))
    discount, after_the_end = (part[label] for part in laps.on_each(labels))
    reward = earned + discount * after_the_end * outcomes["terminated"][:, None]
    mdp = replace(_product(outcomes, following, reward, shape), discount=discount.ravel())
    return _as_table(mdp.only(laps.states[mdp.state % len(laps.states)]), laps.gamma, shape)


def _distinct(truths: Sequence[frozenset[str]]) -> tuple[list[frozenset[str]], Indices]:
    """Each label once, and the place among those of each of the `truths`."""
    places: dict[frozenset[str], int] = {}
    place = np.array([places.setdefault(true, len(places)) for true in truths])
    return list(places), place


def _with_guesses(
    outcomes: NDArray[Any], truths: Sequence[frozenset[str]], shape: tuple[int, int]
) -> tuple[NDArray[Any], list[frozenset[str]], tuple[int, int]]:
    """The environment knows nothing of the guess, so each outcome serves with it and without."""
    both = np.tile(outcomes, 2)
    both["action"][len(outcomes) :] += shape[1]
    labels = [labelled(true, guess) for guess in (False, True) for true in truths]
    return both, labels, (shape[0], 2 * shape[1])


def _until_the_limit(
    outcomes: NDArray[Any],
    truths: Sequence[frozenset[str]],
    amounts: Floats,
    states: TaskStates,
    shape: tuple[int, int],
    gamma: float,
    limit: int,
) -> Floats:
    """`plan` by backward induction, for the first step of an episode that ends at the `limit`."""
    ended = outcomes["terminated"]
    usual, last = (
        states.moves_of([states.marked(*step) for step in zip(truths, are_last, strict=True)])
        for are_last in (ended, np.ones_like(ended))
    )
    rewards = [m.reward + (m.pays * amounts[:, None]).sum(axis=-1) for m in (usual, last)]
    mdp = _product(outcomes, usual.next, rewards[0], shape)
    return _as_table(replace(mdp, horizon=limit, last_reward=rewards[1].ravel()), gamma, shape)


def _product(outcomes: NDArray[Any], following: Any, reward: Floats, shape: tuple[int, int]) -> MDP:
    """From `[outcome, state]`, the next state and the reward. The last state is the tasks' end."""
    size, pair = following.shape[1], outcomes["state"] * shape[1] + outcomes["action"]
    return MDP(
        shape[0] * size,
        shape[1],
        state=(outcomes["state"][:, None] * size + np.arange(size)).ravel(),
        action=outcomes["action"].repeat(size),
        next_state=(outcomes["next_state"][:, None] * size + following).ravel(),
        probability=(outcomes["count"] / np.bincount(pair, outcomes["count"])[pair]).repeat(size),
        reward=reward.ravel(),
        terminated=(outcomes["terminated"][:, None] | (following == size - 1)).ravel(),
    )


def _as_table(mdp: MDP, gamma: float, shape: tuple[int, int]) -> Floats:
    values, q, preferred = optimum(mdp, gamma)
    # Of the actions that tie, those that dither must lose.
    worse = np.minimum(q, np.nextafter(values, -np.inf)[:, None])
    table = np.where(preferred, values[:, None], worse)
    return table.reshape(shape[0], -1, shape[1]).swapaxes(1, 2)


@kernel
def _iterate(
    graph: _Graph,
    moves: Moves,
    q: Floats,
    values: Floats,
    queue: Indices,
    is_waiting: Mask,
) -> None:
    """Back up an observation only when one that it leads to has changed.

    In a deterministic world, values then spread from the rewards like a breadth-first search,
    so the time grows with the observations, and not also with the distances between them.
    """
    observations = len(values)
    done, queued = 0, observations
    while done < min(queued, _MOST_SWEEPS * observations):
        obs = queue[done % observations]
        done += 1
        is_waiting[obs] = False
        if _back_up(graph, moves, q, values, obs):
            for index in range(graph.first_source[obs], graph.first_source[obs + 1]):
                source = graph.sources[index]
                if not is_waiting[source]:
                    queue[queued % observations], is_waiting[source] = source, True
                    queued += 1


@kernel
def _back_up(graph: _Graph, moves: Moves, q: Floats, values: Floats, obs: int) -> bool:
    """Work out one observation's values from those that follow it, and say whether they changed."""
    _, actions, states = q.shape
    first = graph.first[obs * actions : (obs + 1) * actions + 1]
    if first[0] == first[-1]:
        return False
    for action in range(actions):
        q[obs, action] = 0.0 if first[action] < first[action + 1] else -np.inf
        for outcome in range(first[action], first[action + 1]):
            label, after = graph.label[outcome], graph.next_obs[outcome]
            chance, ended = graph.chance[outcome], graph.terminated[outcome]
            for state in range(states):
                next_state, terminated, _ = successor(moves, label, state, ended, False)
                future = 0.0 if terminated else values[after, next_state]
                earned = earnings(moves, label, state, graph.amounts, outcome)
                q[obs, action, state] += chance * (earned + graph.gamma * future)
    changed = False
    for state in range(states):
        best = q[obs, 0, state]
        for action in range(1, actions):
            best = max(best, q[obs, action, state])
        if abs(best - values[obs, state]) > graph.tolerance * abs(best):
            values[obs, state], changed = best, True
    return changed
