"""DeepLTL's FlatWorld, whose labels overlap, with its five formulas."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rewardspec.machine import RewardMachine
from rewardspec.worlds.canvas import FLOOR, INK, Canvas
from rewardspec.worlds.rules import RuledWorld, Rules

EDGE = 2.0
STRIDE = 0.08
DISCS = (
    ("red", -1.4, 0.55, 0.4),
    ("red", 0.5, -1.3, 0.35),
    ("magenta", -1.1, 1.1, 0.5),
    ("yellow", -1.0, -1.2, 0.3),
    ("orange", -1.53, -0.5, 0.32),
    ("blue", 0.1, 0.0, 0.8),
    ("green", 0.7, 0.7, 0.5),
    ("green", 1.5, -0.75, 0.4),
    ("aqua", 0.8, 0.2, 0.3),
)
"""Each disc's colour, x, y and radius."""
COLOURS = tuple(dict.fromkeys(colour for colour, *_ in DISCS))

_COMPASS = np.arange(8) * np.pi / 4
MOVES = np.array([*STRIDE * np.stack([np.sin(_COMPASS), np.cos(_COMPASS)], 1), (0, 0)], np.float32)
"""What each action adds to the position: north, north-east and on clockwise, then nothing."""

# A third of the square is covered, so this many points all lie in discs once in 10¹¹ starts.
_CANDIDATES = 24

_FORMULAS = (
    "F((red & magenta) & F((blue & green) & F yellow))",
    "F(orange & (!red U magenta))",
    "(!red U (green & blue & aqua)) & F(orange & F(red & magenta))",
    "((!yellow & !orange) U (green & blue)) & (!green U magenta)",
    "(blue -> F magenta) U (yellow | ((green & blue) & F orange))",
)


class FlatRules(Rules[Any]):
    """The state is the agent's position."""

    propositions = COLOURS
    noise_size = 2 * _CANDIDATES
    trail = 200

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-EDGE, EDGE, (2,))
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def start(self, layout: Any, noise: Any, xp: Any) -> Any:
        points = EDGE * (2 * noise.reshape(2, _CANDIDATES) - 1)
        return points[:, xp.argmin(reduce(or_, _in_colours(*points)))]

    def advance(self, state: Any, action: Any, xp: Any) -> Any:
        return state + xp.asarray(MOVES)[action]

    def observe(self, state: Any, xp: Any) -> Any:
        return xp.clip(state, -EDGE, EDGE)

    def truths(self, state: Any, xp: Any) -> Any:
        return xp.stack(_in_colours(*state))

    def is_over(self, state: Any, xp: Any) -> Any:
        return (abs(state) > EDGE).any()

    def picture(self, states: Sequence[Any]) -> NDArray[np.uint8]:
        canvas, position = Canvas(2 * EDGE + 0.2, 2 * EDGE + 0.2, scale=100), states[-1]
        canvas.tile((0, 0), 2 * EDGE, FLOOR, rounding=0.01)
        for colour, x, y, radius in sorted(DISCS, key=lambda disc: -disc[3]):
            canvas.zone((x, y), radius, colour, is_lit=np.hypot(*position - (x, y)) < radius)
        canvas.line(states, 0.02, INK)
        canvas.agent(position, 0.1, (position - states[-2:][0]) / STRIDE)
        return canvas.pixels()


class FlatWorld(RuledWorld):
    """A point among coloured discs that overlap. The episode terminates if it leaves the square.

    Actions 0 to 7 move north, north-east and on clockwise, and 8 stays. The observation is (x, y).
    The label holds the colours of the discs in which the move ended.

    Args:
        render_mode: `"rgb_array"`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(FlatRules(), render_mode)


def flat_tasks() -> list[RewardMachine]:
    """Compile the formulas on which DeepLTL is evaluated in FlatWorld.

    Returns:
        The five machines.

    Example:
        >>> rs.worlds.flat_tasks()[1].rewards[0].text
        'F(orange & (!red U magenta))'
    """
    from rewardspec.spec import compile

    return [compile(text, name=text, pay="once") for text in _FORMULAS]


def _in_colours(x: Any, y: Any) -> list[Any]:
    """For each colour, whether the points are in one of its discs."""
    inside: dict[str, Any] = dict.fromkeys(COLOURS, False)
    for colour, centre_x, centre_y, radius in DISCS:
        inside[colour] |= (x - centre_x) ** 2 + (y - centre_y) ** 2 < radius**2
    return list(inside.values())
