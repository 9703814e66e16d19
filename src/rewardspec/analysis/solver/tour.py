"""Steering real episodes with a model, towards what has not been seen yet."""

from collections.abc import Iterable

import numpy as np

from rewardspec.analysis.solver.mdp import MDP
from rewardspec.arrays import Floats, Indices, Mask

_MOST_SWEEPS = 128
_FORESIGHT = 8
_RESET_COST = 10
"""In steps. Estimates start too low, so a cheap reset would be chosen far too often."""


class Tour:
    """Heads for the nearest transition whose mark is unseen, by real-time dynamic programming.

    Each state has an estimate of the steps from there to such a transition, which is corrected
    whenever the state is visited. Since it is an expectation, the tour walks around holes.
    """

    def __init__(self, mdp: MDP, start: Floats) -> None:
        self._mdp, self._start = mdp, start
        # After the states' estimates comes that of an episode that is over.
        stops = mdp.terminated | ~mdp.has_action[mdp.next_state]
        self._after = np.where(stops, mdp.num_states, mdp.next_state)
        self._reachable = mdp.reachable(start > 0)[mdp.state]
        self._taken = np.zeros_like(self._reachable)
        self._choices: list[dict[int, list[tuple[int, float, int]]]] = [{} for _ in start]
        columns = (c.tolist() for c in (mdp.state, mdp.action, mdp.probability, self._after))
        for index, (state, action, chance, after) in enumerate(zip(*columns, strict=True)):
            self._choices[state].setdefault(action, []).append((index, chance, after))
        # Sweeps over all states wait until the idle steps have cost about as much.
        self._patience = 64 + len(mdp.state) // 16
        self._left = self._idle = 0

    def aim(self, marks: Indices, least_steps: int = 0) -> "Tour":
        """Set out to see each mark that no transition taken so far has.

        Args:
            marks: A number for each transition, or -1 for one that is of no interest.
            least_steps: Until it has taken so many, a tour that is over begins again.
        """
        self._marks: list[int] = (marks + 1).tolist()
        self._wanted = np.bincount(marks + 1, self._reachable & (marks >= 0)) > 0
        self._steps_owed = least_steps
        self._begin(self._wanted & (np.bincount(marks + 1, self._taken) == 0))
        return self

    @property
    def is_over(self) -> bool:
        return not self._left

    def action(self, state: int) -> int | None:
        """The action to take, or `None` where a new episode is the better way."""
        self._steps_owed -= 1
        self._idle += 1
        if self._idle % self._patience == 0:
            self._sweep()
        estimates, unseen, marks = self._estimates, self._unseen, self._marks
        least, best = estimates[-1] + _RESET_COST, None
        for action, outcomes in self._choices[state].items():
            steps = 1.0
            for index, chance, after in outcomes:
                if not unseen[marks[index]]:
                    steps += chance * estimates[after]
            if steps < least:
                least, best = steps, action
        estimates[state] = least
        return best

    def saw(self, transitions: Iterable[int]) -> None:
        for index in transitions:
            self._taken[index] = True
            if self._unseen[mark := self._marks[index]]:
                self._unseen[mark], self._left, self._idle = False, self._left - 1, 0
        if not self._left:
            self._begin(np.zeros_like(self._wanted))

    def _begin(self, unseen: Mask) -> None:
        if not unseen.any() and self._steps_owed > 0:
            unseen = self._wanted
        self._unseen: list[bool] = unseen.tolist()
        self._left, self._idle = int(unseen.sum()), 0
        self._estimates = [0.0] * self._mdp.num_states + [float(_RESET_COST)]

    def _sweep(self) -> None:
        """Value iteration, which carries the estimates further than the tour's own steps do."""
        mdp, estimates = self._mdp, np.array(self._estimates)
        seen = ~np.array(self._unseen)[self._marks]
        for _ in range(_MOST_SWEEPS):
            steps = 1 + mdp.expected(seen * estimates[self._after])
            least = -mdp.best(np.where(mdp.available, -steps, -np.inf))
            anew = _RESET_COST + self._start @ least
            before, estimates = estimates, np.append(np.minimum(least, anew + _RESET_COST), anew)
            if (estimates - before).max() < 0.01:
                break
        self._estimates = estimates.tolist()


class Stroll:
    """Random actions among those that are least likely to end the episode soon."""

    is_over = False

    def __init__(self, mdp: MDP) -> None:
        risk, self._random = np.zeros(mdp.num_states), np.random.default_rng(0)
        for _ in range(_FORESIGHT):
            risks = mdp.expected(np.where(mdp.terminated, 1, risk[mdp.next_state]))
            risk = -mdp.best(np.where(mdp.available, -risks, -np.inf))
        self._safest = mdp.available & (risks <= risk[:, None] + 1e-9)

    def action(self, state: int) -> int | None:
        actions = self._safest[state].nonzero()[0]
        return actions.item(int(self._random.random() * len(actions))) if len(actions) else None

    def saw(self, transitions: Iterable[int]) -> None:
        """A stroll has no aim."""
