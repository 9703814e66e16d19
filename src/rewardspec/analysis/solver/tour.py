"""Steering real episodes with a model, towards what has not been seen yet."""

from collections.abc import Iterable

import numpy as np

from rewardspec.analysis.solver.mdp import MDP
from rewardspec.arrays import Floats, Indices

_SWEEPS = 32
_RESET_COST = 10
"""In steps. Estimates start too low, so a cheap reset would be chosen far too often."""


class Tour:
    """Heads for the nearest transition whose mark is unseen, by real-time dynamic programming.

    Each state has an estimate of the steps from there to such a transition, which is corrected
    whenever the state is visited. Since it is an expectation, the tour walks around holes.

    Args:
        marks: A number for each transition. To see one transition is to see all with its mark.
        least_steps: Until it has taken so many, a tour that is over begins again.
    """

    def __init__(self, mdp: MDP, start: Floats, marks: Indices, least_steps: int = 0) -> None:
        self._mdp, self._start, self._marks = mdp, start, marks
        self._over = mdp.num_states
        stops = mdp.terminated | ~mdp.has_action[mdp.next_state]
        self._after = np.where(stops, self._over, mdp.next_state)
        self._reachable = np.bincount(marks, mdp.reachable(start > 0)[mdp.state]) > 0
        self._steps, self._least_steps = 0, least_steps
        self._choices: list[dict[int, list[tuple[float, int, int]]]] = [{} for _ in start]
        columns = (mdp.state, mdp.action, mdp.probability, marks, self._after)
        for state, action, chance, mark, after in zip(*(c.tolist() for c in columns), strict=True):
            self._choices[state].setdefault(action, []).append((chance, mark, after))
        # Sweeps over all states wait until the steps have cost about as much.
        self._patience = 4 * _SWEEPS + len(marks) // 8
        self._begin()

    @property
    def is_over(self) -> bool:
        return not self._left

    def action(self, state: int) -> int | None:
        """The action to take, or `None` where a new episode is the better way."""
        self._steps += 1
        if self._steps % self._patience == 0:
            self._sweep()
        estimates, unseen = self._estimates, self._unseen
        least, best = estimates[self._over] + _RESET_COST, None
        for action, outcomes in self._choices[state].items():
            steps = 1.0
            for chance, mark, after in outcomes:
                if not unseen[mark]:
                    steps += chance * estimates[after]
            if steps < least:
                least, best = steps, action
        estimates[state] = least
        return best

    def saw(self, transitions: Iterable[int]) -> None:
        for mark in map(self._marks.item, transitions):
            self._left -= self._unseen[mark]
            self._unseen[mark] = False
        if not self._left and self._steps < self._least_steps:
            self._begin()

    def _begin(self) -> None:
        self._unseen: list[bool] = self._reachable.tolist()
        self._left = sum(self._unseen)
        self._estimates = [0.0] * self._over + [float(_RESET_COST)]

    def _sweep(self) -> None:
        mdp, estimates = self._mdp, np.array(self._estimates)
        seen = ~np.array(self._unseen)[self._marks]
        for _ in range(_SWEEPS):
            estimates[-1] = _RESET_COST + self._start @ estimates[:-1]
            steps = 1 + mdp.expected(seen * estimates[self._after])
            least = -mdp.best(np.where(mdp.available, -steps, -np.inf))
            estimates[:-1] = np.minimum(least, estimates[-1] + _RESET_COST)
        self._estimates = estimates.tolist()


class Stroll:
    """Random actions among those that are least likely to end the episode soon."""

    is_over = False

    def __init__(self, mdp: MDP) -> None:
        risk, self._random = np.zeros(mdp.num_states), np.random.default_rng(0)
        for _ in range(_SWEEPS // 4):
            risks = mdp.expected(np.where(mdp.terminated, 1, risk[mdp.next_state]))
            risk = -mdp.best(np.where(mdp.available, -risks, -np.inf))
        self._safest = mdp.available & (risks <= risk[:, None] + 1e-9)

    def action(self, state: int) -> int | None:
        actions = self._safest[state].nonzero()[0]
        return actions.item(int(self._random.random() * len(actions))) if len(actions) else None

    def saw(self, transitions: Iterable[int]) -> None:
        """A stroll has no aim."""
