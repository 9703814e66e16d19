"""Value iteration on the product of a learned world model and the machines."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.compiling import kernel, subroutine
from rewardspec.agents.rows import Moves, Rows
from rewardspec.arrays import Floats, Indices

_TOLERANCE = 1e-12
_MOST_SWEEPS = 20_000


class _Graph(NamedTuple):
    """The outcomes in order of (state, action), and the states that lead to each state.

    Those of pair `state * actions + action` run from `first[pair]` to `first[pair + 1]`; and
    likewise the `sources` of a state, from `first_source[state]`.
    """

    first: Indices
    chance: Floats
    discount: Floats
    next_state: Indices
    label: Indices
    amounts: Floats
    first_source: Indices
    sources: Indices


def plan(
    outcomes: NDArray[Any],
    truths: Sequence[frozenset[str]],
    amounts: Floats,
    rows: Rows,
    shape: tuple[int, int],
    gamma: float,
) -> Floats:
    """`[state, action, row]`: the optimal values if the world is as its outcomes were counted.

    An untried action is never chosen, and nothing is expected of a state where none was tried.

    Args:
        outcomes: Those of a `WorldModel`.
        truths: The propositions that each outcome makes true.
        amounts: `[outcome, function]`, the mean of each function value.
        rows: The tasks.
        shape: The numbers of states and of actions.
        gamma: The discount, below 1.
    """
    states, actions = shape
    labels: dict[frozenset[str], int] = {}
    label = np.array([labels.setdefault(true, len(labels)) for true in truths])
    pair = outcomes["state"] * actions + outcomes["action"]
    by_pair, by_target = np.argsort(pair, kind="stable"), np.argsort(outcomes["next_state"])
    graph = _Graph(
        first=np.searchsorted(pair[by_pair], np.arange(states * actions + 1)),
        chance=(outcomes["count"] / np.bincount(pair, outcomes["count"])[pair])[by_pair],
        discount=np.where(outcomes["terminated"], 0.0, gamma)[by_pair],
        next_state=outcomes["next_state"][by_pair],
        label=label[by_pair],
        amounts=amounts[by_pair],
        first_source=np.searchsorted(outcomes["next_state"][by_target], np.arange(states + 1)),
        sources=outcomes["state"][by_target],
    )
    idle = rows.idle_values(gamma)
    q = np.tile(idle, (states, actions, 1))
    values, moves = np.tile(idle, (states, 1)), rows.moves_of(list(labels))
    _iterate(graph, moves, q, values, np.arange(states), np.ones(states, bool))
    return q


@kernel
def _iterate(
    graph: _Graph,
    moves: Moves,
    q: Floats,
    values: Floats,
    queue: Indices,
    is_waiting: NDArray[np.bool_],
) -> None:
    """Back up a state only when one that it leads to has changed.

    In a deterministic world, values then spread from the rewards like a breadth-first search,
    so the time grows with the states, and not also with the distances between them.
    """
    states = len(values)
    done, queued = 0, states
    while done < min(queued, _MOST_SWEEPS * states):
        state = queue[done % states]
        done += 1
        is_waiting[state] = False
        if _back_up(graph, moves, q, values, state):
            for index in range(graph.first_source[state], graph.first_source[state + 1]):
                source = graph.sources[index]
                if not is_waiting[source]:
                    queue[queued % states], is_waiting[source] = source, True
                    queued += 1


@subroutine
def _back_up(graph: _Graph, moves: Moves, q: Floats, values: Floats, state: int) -> bool:
    """Work out one state's values from those that follow it, and say whether they changed."""
    _, actions, rows = q.shape
    first = graph.first[state * actions : (state + 1) * actions + 1]
    if first[0] == first[-1]:
        return False
    for action in range(actions):
        q[state, action] = 0.0 if first[action] < first[action + 1] else -np.inf
        for outcome in range(first[action], first[action + 1]):
            label, after = graph.label[outcome], graph.next_state[outcome]
            chance, discount = graph.chance[outcome], graph.discount[outcome]
            for row in range(rows):
                worth = moves.reward[label, row] + discount * values[after, moves.next[label, row]]
                for function in range(moves.pays.shape[2]):
                    worth += moves.pays[label, row, function] * graph.amounts[outcome, function]
                q[state, action, row] += chance * worth
    changed = False
    for row in range(rows):
        best = q[state, 0, row]
        for action in range(1, actions):
            best = max(best, q[state, action, row])
        if abs(best - values[state, row]) > _TOLERANCE * abs(best):
            values[state, row], changed = best, True
    return changed
