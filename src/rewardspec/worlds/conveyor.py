"""Jaxolotl's conveyor, whose tasks need an agent that looks beyond its next goal."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rewardspec.arguments import whole_number
from rewardspec.machine import RewardMachine
from rewardspec.worlds.canvas import FLOOR, INK, PAINTS, WHITE, Canvas
from rewardspec.worlds.rules import RuledWorld, Rules

ENDS = ("top", "bottom")

_LONGEST_ROW = 8


class ConveyorRules(Rules[Any]):
    """The state is the agent's height above the start, from -k to k."""

    def __init__(self, k: int) -> None:
        self.k = _checked(k)
        self.propositions = (*_shared_letters(self.k), *ENDS)
        self.observation_space = gym.spaces.Box(0, 1, (2 * self.k + 1,))
        self.action_space = gym.spaces.Discrete(2)

    def start(self, layout: Any, noise: Any, xp: Any) -> Any:
        return xp.zeros((), np.int32)

    def advance(self, state: Any, action: Any, xp: Any) -> Any:
        move = xp.where(action == 0, 1, -1)
        is_free = (state * move >= 0) & (abs(state) < self.k)
        return (state + is_free * move).astype(np.int32)

    def observe(self, state: Any, xp: Any) -> Any:
        return (state == self.k - np.arange(2 * self.k + 1)).astype(np.float32)

    def truths(self, state: Any, xp: Any) -> Any:
        shared, ends = abs(state) == np.arange(1, self.k), state == np.array([self.k, -self.k])
        return xp.concatenate([shared, ends])

    def picture(self, states: Sequence[Any]) -> NDArray[np.uint8]:
        """The column is folded, so that both its halves wind away from the start in rows."""
        height, columns = int(states[-1]), min(self.k, _LONGEST_ROW)
        rows = math.ceil(self.k / columns)
        canvas = Canvas(columns + 0.4, 2 * rows + 1.4, scale=min(46, 720 / (2 * rows + 1.4)))

        def place(cell: int) -> NDArray[Any]:
            row, along = divmod(max(abs(cell) - 1, 0), columns)
            x = along - (columns - 1) / 2
            return np.array([-x if row % 2 else x, np.sign(cell) * (row + 1)])

        cells = range(-self.k, self.k + 1)
        canvas.line(map(place, cells), 0.2, INK)
        for cell in cells:
            is_passed = min(height, 0) <= cell <= max(height, 0)
            words, paint = f"p{abs(cell)}" if cell else "", PAINTS["blue"] if is_passed else FLOOR
            if abs(cell) == self.k:
                words, paint = ENDS[cell < 0], PAINTS["green" if cell > 0 else "red"]
            canvas.tile(place(cell), 0.84, paint)
            size = min(0.3, 1.1 / max(len(words), 1))
            canvas.text(place(cell), words, size, INK if paint == FLOOR else WHITE)
        onward = place(height + int(np.sign(height))) - place(height)
        canvas.agent(place(height), 0.32, onward)
        return canvas.pixels()


class ConveyorWorld(RuledWorld):
    """A column of 2k + 1 cells. The agent starts in the middle, and can never turn back.

    Action 0 moves up and 1 down. The observation is the cell, one-hot from the top. The label is
    `p1`, `p2` and so on by the distance from the start, and `top` or `bottom` at the ends.

    Args:
        k: The distance from the start to either end.
        render_mode: `"rgb_array"`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, k: int = 32, render_mode: str | None = None) -> None:
        super().__init__(ConveyorRules(k), render_mode)


def limited_conveyor(k: int = 32, render_mode: str | None = None) -> gym.Env[Any, Any]:
    """The registered world. Gymnasium's registry cannot hold a time limit that depends on k."""
    return gym.wrappers.TimeLimit(ConveyorWorld(k, render_mode), 4 * _checked(k))


# `gym.make` looks here for the render modes.
limited_conveyor.metadata = ConveyorWorld.metadata  # type: ignore[attr-defined]


def conveyor_tasks(k: int = 32) -> list[RewardMachine]:
    """Compile the conveyor's tasks: the shared letters in order, and then one end.

    Args:
        k: As in the world.

    Returns:
        Two machines, for `top` and for `bottom`.

    Example:
        >>> rs.worlds.conveyor_tasks(k=3)[0].rewards[0].text
        'F(p1 & F(p2 & F top))'
    """
    from rewardspec.spec import compile

    letters = _shared_letters(_checked(k))
    opening, closing = "".join(f"F({letter} & " for letter in letters), ")" * len(letters)
    return [
        compile(f"{opening}F {end}{closing}", name=end, pay="once", exclusive=True) for end in ENDS
    ]


def _checked(k: int) -> int:
    return whole_number(k, "The conveyor's length k")


def _shared_letters(k: int) -> list[str]:
    return [f"p{distance}" for distance in range(1, k)]
