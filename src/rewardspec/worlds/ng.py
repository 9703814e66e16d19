"""The two slippery grids of Ng, Harada and Russell (1999, section 4)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.arguments import one_of, whole_number
from rewardspec.worlds.floor_plan import MOVES, Cell, FloorPlan
from rewardspec.worlds.grid import Scene

SPEED = 0.8
"""How often a move is the intended one and not a random one; so, the progress made in a step."""

_LARGEST = 300


class _SlipperyGrid(gym.Env[Any, Any]):
    """Visit some cells in order, from the lower left corner, at a cost of 1 a step.

    The actions are up, right, down and left. The observation is the agent's cell in reading
    order, plus the number of cells for each flag that it holds. `P` is the model, in the form of
    Gymnasium's toy-text environments.
    """

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 6}  # noqa: RUF012

    def __init__(self, size: int, flags: Sequence[Cell], render_mode: str | None) -> None:
        one_of(render_mode, "render_mode", [None, *self.metadata["render_modes"]])
        self.render_mode = render_mode
        self.subgoals = (*flags, (0, size - 1))
        self._plan = FloorPlan(size, size, start=(size - 1, 0), objects={})
        self._start = self._state = self._plan.free[self._plan.start]
        states = range(size * size * len(self.subgoals))
        self.observation_space = gym.spaces.Discrete(len(states))
        self.action_space = gym.spaces.Discrete(len(MOVES))
        self.P = {obs: self._outcomes(obs) for obs in states}
        self.initial_state_distrib = (np.array(states) == self._start).astype(float)

    def achieved(self, obs: int) -> int:
        """How many subgoals have been reached; the goal is the last."""
        flags, cell = self._decode(obs)
        return flags + (cell == self.subgoals[flags])

    def distance(self, obs: int) -> int:
        """The Manhattan distance to the goal, by way of the flags that are left."""
        flags, cell = self._decode(obs)
        legs = pairwise([cell, *self.subgoals[flags:]])
        return sum(abs(here[0] - there[0]) + abs(here[1] - there[1]) for here, there in legs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self._start
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        one_of(action, "An action", [*range(len(MOVES))])
        move = action if self.np_random.random() < SPEED else self.np_random.integers(len(MOVES))
        _, self._state, reward, terminated = self.P[self._state][int(action)][move]
        return self._state, reward, terminated, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        flags, agent = self._decode(self._state)
        names = [*"abcd"[: len(self.subgoals) - 1], "gem"]
        left = [*zip(self.subgoals, names, strict=True)][flags:]
        return Scene(self._plan, "tiles", [*left, (agent, "agent")]).drawn(self.render_mode)

    def _decode(self, obs: int) -> tuple[int, Cell]:
        flags, number = divmod(int(obs), len(self._plan.free))
        return flags, divmod(number, self._plan.columns)

    def _outcomes(self, obs: int) -> dict[int, list[tuple[float, int, float, bool]]]:
        """For each action, the probability and the result of each move."""
        moves = range(len(MOVES))
        results = [self._result(obs, move) for move in moves]
        slip = (1 - SPEED) / len(moves)
        return {
            action: [(slip + SPEED * (move == action), *results[move]) for move in moves]
            for action in moves
        }

    def _result(self, obs: int, move: int) -> tuple[int, float, bool]:
        if self.achieved(obs) == len(self.subgoals):
            return obs, 0.0, True
        flags, cell = self._decode(obs)
        cell = self._plan.move(cell, move)
        reached = flags + (cell == self.subgoals[flags])
        held = min(reached, len(self.subgoals) - 1)
        return held * len(self._plan.free) + self._plan.free[cell], -1.0, reached > held


class NgGrid(_SlipperyGrid):
    """An empty square with the goal in the far corner.

    A transcription of the paper gives the sizes 10 and 50; our copy of its text lacks the digits.
    """

    def __init__(self, size: int = 10, render_mode: str | None = None) -> None:
        super().__init__(whole_number(size, "size", 2, _LARGEST), (), render_mode)


class NgFlags(_SlipperyGrid):
    """A square of 5 by 5, with four flags to collect in order before the goal (after Figure 2a).

    The paper's text gives the rules and the start. The size and the positions of the flags and the
    goal come from a transcription of the paper, and agree with an independent implementation.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(5, [(3, 4), (1, 1), (3, 0), (4, 4)], render_mode)
