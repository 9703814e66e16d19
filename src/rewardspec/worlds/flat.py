"""FlatWorld (Voloshin et al. 2023, as changed for DeepLTL), with DeepLTL's five formulas."""

from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.machine import RewardMachine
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

_CENTRES = np.array([disc[1:3] for disc in DISCS], np.float32)
_RADII = np.array([disc[3] for disc in DISCS], np.float32)
_HAS_COLOUR = np.array([[disc[0] == colour for disc in DISCS] for colour in COLOURS])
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

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-EDGE, EDGE, (2,))
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def start(self, layout: Any, noise: Any, xp: Any) -> Any:
        points = EDGE * (2 * noise.reshape(_CANDIDATES, 2) - 1)
        return points[xp.argmin(_in_discs(points).any(axis=-1))]

    def advance(self, state: Any, action: Any, xp: Any) -> Any:
        return state + xp.asarray(MOVES)[action]

    def observe(self, state: Any, xp: Any) -> Any:
        return xp.clip(state, -EDGE, EDGE)

    def truths(self, state: Any, xp: Any) -> Any:
        return (_in_discs(state) & _HAS_COLOUR).any(axis=-1)

    def is_over(self, state: Any, xp: Any) -> Any:
        return (abs(state) > EDGE).any()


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


def _in_discs(points: Any) -> Any:
    """Whether each point is in each disc, which takes the place of the last axis."""
    return ((points[..., None, :] - _CENTRES) ** 2).sum(axis=-1) < _RADII**2
