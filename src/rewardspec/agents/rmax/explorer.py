"""How R-max chooses its steps: toward the actions that it knows least about, whatever the task."""

import numpy as np

from rewardspec.agents.rmax.model import WorldModel
from rewardspec.agents.tabular.memory import grown
from rewardspec.arrays import Mask
from rewardspec.automata import Ints
from rewardspec.kernels import compiled, kernel

_UNTRIED, _ENDS = -1, -2

_DISCOUNT = 0.98
_UNTRIED_VALUE = 1 / (1 - _DISCOUNT)
_FAIR_SHARE = (
    0.85  # After n visits to an observation, its least tried action is due n ** this / actions.
)
_SWEEPS = 30
_LEAST_STEPS_BETWEEN_SURVEYS = 50
_OUTCOMES_FOR_A_STEP_BETWEEN_SURVEYS = 20  # So that surveys cost a constant time for each step.


class Explorer:
    """Tries every action once, and then keeps returning to those that it has tried least.

    While no action has shown two outcomes, the nearest untried one is a shortest path away. Once
    chance has shown itself, or no untried action is in reach, the explorer solves the model for
    a reward of 1 / (times tried), which weighs the risk of an early end on the way.
    """

    def __init__(self, model: WorldModel, actions: int, seed: int) -> None:
        self._model = model
        self._random = np.random.default_rng([seed, 1])
        self._visits = np.zeros((0, actions), np.int64)
        self._successor = np.zeros((0, actions), np.int32)
        self._ahead = np.zeros((0, actions))
        self._is_masked = np.zeros((0, actions), bool)
        self._scratch = np.zeros((0, 3), np.int32)
        self._starts: dict[int, int] = {}
        self._route: list[int] = []
        self.is_deterministic = True
        self._walks = True
        self._until_survey = 0

    def begin(self, obs: int) -> None:
        self._admit(obs)
        self._starts[obs] = self._starts.get(obs, 0) + 1
        self._route, self._walks = [], self.is_deterministic

    def mask(self, obs: int, allowed: Mask | None) -> None:
        if allowed is not None:
            self._is_masked[obs], self._successor[obs, ~allowed] = ~allowed, _ENDS

    def choose(self, obs: int, steps_left: int, is_first: bool, wanted: int | None) -> int | None:
        """The next action, or `None` if a new episode is the better way on.

        The `wanted` action is taken unless another one here has had less than its share of tries.
        """
        (allowed,) = (~self._is_masked[obs]).nonzero()
        visits = self._visits[obs, allowed]
        if not visits.all():
            untried = allowed[visits == 0]
            return int(untried[self._random.integers(len(untried))])
        if self._walks and not self._route:
            find_route = compiled(_find_route, allocates=False)
            length = find_route(self._successor, obs, steps_left, self._scratch)
            self._route = self._scratch[:length, 0].tolist()
            if not self._route and not is_first:
                return None
            self._walks = bool(self._route)
        if self._walks:
            return self._route.pop()
        # Otherwise the actions beside a favourite route would never be tried again.
        if visits.min() < visits.sum() ** _FAIR_SHARE / len(visits):
            return int(allowed[visits.argmin()])
        if wanted is not None:
            return wanted
        if self._until_survey <= 0:
            self._survey()
        return int(allowed[(1 / visits + self._ahead[obs, allowed]).argmax()])

    def observe(self, obs: int, action: int, next_obs: int, terminated: bool) -> None:
        self._admit(next_obs)
        successor = _ENDS if terminated else next_obs
        if self._successor[obs, action] not in (_UNTRIED, successor):
            self.is_deterministic = self._walks = False
        self._successor[obs, action] = successor
        self._visits[obs, action] += 1
        self._until_survey -= 1

    def _survey(self) -> None:
        """Go on with value iteration for `_ahead`: what can be learned after each action."""
        outcomes, visits = self._model.outcomes, self._visits
        pair = outcomes["state"] * visits.shape[1] + outcomes["action"]
        going_on = np.where(outcomes["terminated"], 0, outcomes["count"] - outcomes["truncations"])
        chance, after = going_on / visits.flat[pair], outcomes["next_state"].copy()
        restarts = 1 - np.bincount(pair, chance, visits.size)
        starts, start_counts = list(self._starts), np.array(list(self._starts.values()))
        start_chance = start_counts / start_counts.sum()
        bonus = np.divide(1, visits, np.full(visits.shape, _UNTRIED_VALUE), where=visits > 0)
        bonus[self._is_masked] = 0
        for _ in range(_SWEEPS):
            values = (bonus + self._ahead).max(axis=1)
            ahead = np.bincount(pair, chance * values[after], visits.size)
            ahead += restarts * (start_chance @ values[starts])
            self._ahead = _DISCOUNT * ahead.reshape(visits.shape) * (visits > 0)
        self._until_survey = max(
            _LEAST_STEPS_BETWEEN_SURVEYS, len(outcomes) // _OUTCOMES_FOR_A_STEP_BETWEEN_SURVEYS
        )

    def _admit(self, obs: int) -> None:
        if obs == len(self._visits):
            length = obs + obs // 2 + 16
            self._visits, self._ahead = grown(self._visits, length), grown(self._ahead, length)
            self._successor = grown(self._successor, length, _UNTRIED)
            self._is_masked = grown(self._is_masked, length)
            self._scratch = grown(self._scratch, length, -1)


@kernel
def _find_route(successor: Ints, start: int, steps_left: int, scratch: Ints) -> int:
    """The length of the way to the nearest untried action; 0 if none can be reached in time.

    Its actions, last first, are left in the first column of `scratch`. The distances there are -1
    before and after, so that a search costs only what it visits.
    """
    queue, came_by, distance = scratch[:, 0], scratch[:, 1], scratch[:, 2]
    actions = successor.shape[1]
    queue[0], distance[start], queued, done, goal = start, 0, 1, 0, -1
    while done < queued and goal < 0:
        obs = queue[done]
        done += 1
        for action in range(actions):
            after = successor[obs, action]
            if after == _UNTRIED:
                goal = obs
            elif after >= 0 and distance[after] < 0 and distance[obs] + 1 < steps_left:
                came_by[after], distance[after] = obs * actions + action, distance[obs] + 1
                queue[queued] = after
                queued += 1
    length = int(distance[goal]) if goal >= 0 else 0
    for index in range(queued):
        distance[queue[index]] = -1
    for index in range(length):
        goal, queue[index] = divmod(came_by[goal], actions)
    return length
