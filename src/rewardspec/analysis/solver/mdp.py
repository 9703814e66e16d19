"""Finite Markov decision processes, and their exact solution."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rewardspec.arrays import Floats, Indices, Mask
from rewardspec.errors import LimitError

_TOLERANCE = 1e-12
_SWEEPS = 32
"""Sweeps of value iteration between two tests of convergence."""
_MOST_BACKUPS = 5 * 10**9
_MOST_EQUATIONS = 5000
_GAP = 1e-9
"""An undiscounted problem is solved as the limit of those with γ = 1 − _GAP and 1 − 2·_GAP."""


@dataclass(frozen=True, eq=False)
class MDP:
    """Arrays with one entry for each possible transition.

    An action with no transition is not available. A state with no action is worth 0.

    Attributes:
        horizon: The step that ends every episode, if there is one.
        last_reward: With a horizon, what each transition pays on that step.
        discount: For a goal that never ends, that of each transition, in the place of γ.
    """

    num_states: int
    num_actions: int
    state: Indices
    action: Indices
    next_state: Indices
    probability: Floats
    reward: Floats
    terminated: Mask
    horizon: int | None = None
    last_reward: Floats | None = None
    discount: Floats | None = None

    @cached_property
    def available(self) -> Mask:
        """`[state, action]`."""
        return self.expected(np.ones(len(self.state))) > 0

    @cached_property
    def has_action(self) -> Mask:
        return np.bincount(self.state, minlength=self.num_states) > 0

    def expected(self, outcome: Floats) -> Floats:
        """`[state, action]`: the mean of a number that is given for each transition."""
        size = self.num_states * self.num_actions
        means = np.bincount(self._pair, self.probability * outcome, size)
        return means.astype(float, copy=False).reshape(self.num_states, self.num_actions)

    def best(self, q_values: Floats) -> Floats:
        """For each state, the largest of `[state, action]`."""
        best = np.full(self.num_states, -np.inf)
        for column in q_values.T:  # Much faster than a reduction along a short axis.
            np.maximum(best, column, out=best)
        return np.where(self.has_action, best, 0.0)

    def reachable(self, starts: Mask) -> Mask:
        """The states in which an episode can go on, if it begins in one of `starts`."""
        onward: list[list[int]] = [[] for _ in starts]
        moves = np.stack([self.state, self.next_state], axis=1)[~self.terminated]
        for state, after in moves.tolist():
            onward[state].append(after)
        reached, queue = starts.tolist(), np.flatnonzero(starts).tolist()
        for state in queue:
            for after in onward[state]:
                if not reached[after]:
                    reached[after] = True
                    queue.append(after)
        return np.array(reached)

    def only(self, kept: Mask | Indices) -> "MDP":
        """The same states, with some of the transitions."""
        columns = ["state", "action", "next_state", "probability", "reward", "terminated"]
        columns += [name for name in ("last_reward", "discount") if getattr(self, name) is not None]
        return replace(self, **{name: getattr(self, name)[kept] for name in columns})

    def following(self, policy: Indices) -> "MDP":
        """The process in which each state has only the action that a policy takes there."""
        return self.only(self.action == policy[self.state])

    @cached_property
    def _pair(self) -> Indices:
        return self.state * self.num_actions + self.action


class Optimum(NamedTuple):
    """V*`[state]`, Q*`[state, action]`, and which actions are optimal."""

    values: Floats
    q_values: Floats
    optimal: Mask

    @property
    def policy(self) -> Indices:
        """The first optimal action in each state."""
        return np.asarray(self.optimal.argmax(axis=1))


def optimum(mdp: MDP, gamma: float) -> Optimum:
    """Solve a process. With γ = 1, a value is infinite where rewards go on for ever.

    With γ = 1, idling can tie with progress although a policy that idles earns nothing. So the
    optimal actions are then those that stay optimal under a slight discount.
    """
    if mdp.discount is not None:
        from rewardspec.analysis.solver.sparse import iterate_policies  # SciPy loads slowly.

        return iterate_policies(mdp, mdp.discount)
    if mdp.horizon:
        return _induct(mdp, gamma)
    if gamma < 1:
        return _iterate(mdp, gamma, np.zeros(mdp.num_states))
    far = _iterate(mdp, 1 - 2 * _GAP, np.zeros(mdp.num_states))
    near = _iterate(mdp, 1 - _GAP, far.values)
    with np.errstate(invalid="ignore"):
        # Halving the gap hardly moves a finite value, and doubles one that has no bound.
        change = near.q_values - far.q_values
        noise = 1e-3 * np.abs(mdp.reward).max(initial=0)
        unbounded = np.abs(change) > np.maximum(np.abs(near.q_values) / 4, noise)
        limit = np.where(unbounded, np.sign(change) * np.inf, near.q_values + change)
    q_values = np.where(mdp.available, limit, -np.inf)
    return Optimum(mdp.best(q_values), q_values, near.optimal)


def _iterate(mdp: MDP, gamma: float, values: Floats) -> Optimum:
    """Value iteration. Where it creeps, the greedy policy's equations are solved outright."""
    discount = gamma * ~mdp.terminated
    immediate = np.where(mdp.available, mdp.expected(mdp.reward), -np.inf)
    batch = _SWEEPS * (len(mdp.state) + 1000)
    spent = 0
    for _ in range(max(_MOST_BACKUPS // batch, 20)):
        before = values
        for _ in range(_SWEEPS):
            q_values = immediate + mdp.expected(discount * values[mdp.next_state])
            values = mdp.best(q_values)
        # The tolerance is relative, since a distant reward can be worth very little.
        sizes = mdp.expected(np.abs(mdp.reward) + discount * np.abs(values[mdp.next_state]))
        greedy = q_values.argmax(axis=1)
        noise = _TOLERANCE * sizes[np.arange(mdp.num_states), greedy] + 1e-300
        moving = np.abs(values - before) > noise
        if not moving.any():
            return Optimum(values, q_values, q_values >= (values - noise)[:, None])
        spent += batch
        # Elimination is cubic, so it waits until the sweeps have cost as much.
        if moving.sum() <= min(_MOST_EQUATIONS, (300 * spent) ** (1 / 3)):
            values, spent = _settle(mdp.following(greedy), gamma, values, moving), 0
    raise LimitError(
        f"With gamma={gamma:.7g}, the values of {moving.sum():,} states have not settled after "
        f"{_MOST_BACKUPS:,} backups. Use a smaller gamma."
    )


def _induct(mdp: MDP, gamma: float) -> Optimum:
    """Backward induction from the horizon, to the values of an episode's first step.

    With time to spare, idling ties with progress. So an action counts as optimal only if it was
    also with fewer steps left, as far back as some action always was.
    """
    assert mdp.horizon and mdp.last_reward is not None
    discount, states = gamma * ~mdp.terminated, np.arange(mdp.num_states)
    reward, values, kept = mdp.last_reward, np.zeros(mdp.num_states), mdp.available
    for steps_left in range(1, mdp.horizon + 1):
        later, onward = values, discount * values[mdp.next_state]
        q_values = np.where(mdp.available, mdp.expected(reward + onward), -np.inf)
        values = mdp.best(q_values)
        sizes = mdp.expected(np.abs(reward) + np.abs(onward))[states, q_values.argmax(axis=1)]
        optimal = q_values >= (values - _TOLERANCE * sizes)[:, None]
        kept = kept & optimal
        kept |= optimal & ~kept.any(axis=1, keepdims=True)
        if steps_left > 1 and np.array_equal(values, later):
            break
        if steps_left * (len(mdp.state) + 1000) > _MOST_BACKUPS:
            raise LimitError(
                f"A time limit of {mdp.horizon:,} steps takes more than {_MOST_BACKUPS:,} backups "
                "to solve. Use a shorter one."
            )
        reward = mdp.reward
    return Optimum(values, q_values, kept)


def _settle(chain: MDP, gamma: float, values: Floats, unknown: Mask) -> Floats:
    """The values that satisfy a Markov chain's equations at some states, given all the others."""
    discount = gamma * ~chain.terminated
    settled = np.where(unknown, 0.0, values)
    known_part = chain.expected(chain.reward + discount * settled[chain.next_state]).sum(axis=1)
    index, inside = unknown.cumsum() - 1, unknown[chain.state] & unknown[chain.next_state]
    matrix = np.eye(unknown.sum())
    places = index[chain.state[inside]], index[chain.next_state[inside]]
    np.subtract.at(matrix, places, (chain.probability * discount)[inside])
    settled[unknown] = np.linalg.solve(matrix, known_part[unknown])
    return settled
