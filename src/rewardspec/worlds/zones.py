"""Jaxolotl's Zones, a vehicle that senses coloured zones, with the formulas of its variant NM."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rewardspec.arguments import one_of
from rewardspec.machine import RewardMachine
from rewardspec.worlds.canvas import FLOOR, INK, WHITE, Canvas
from rewardspec.worlds.rules import RuledWorld, Rules

COLOURS = ("red", "green", "purple", "yellow")
EDGE = 3.3
RADIUS = 0.4
BEARINGS = 16
TIME_STEP = 0.05
THRUST = 2.0
TURN_RATE = 3.0
TOP_SPEED = 3.0

_DAMPING = 0.92
_FALLOFF = 0.5
_SPREAD, _APART = 1.95, 1.1
_PLACES = 2 * len(COLOURS) + 1
_IS_GREEN = np.array(COLOURS) == "green"
_PURPLE = COLOURS.index("purple")
_CANDIDATES, _ROUNDS = 8, 128

_FORMULAS = (
    "F(green & (!red U yellow)) & F purple",
    "F red & (!red U (green & F yellow))",
    "F(red | green) & F yellow & F purple",
    "!(purple | yellow) U (red & F green)",
    "!green U ((red | purple) & (!green U yellow))",
    "((green | red) -> (!yellow U purple)) U yellow",
    "F(yellow | purple | red) & (!yellow U green)",
    "F purple & F green & F yellow & F red",
)


class Arena(NamedTuple):
    """The world's state. Vectors are (x, y), and `heading` is anticlockwise from the x axis.

    Attributes:
        centres: `[colour, zone]`, two zones of each colour.
        is_present: For each colour, whether its zones are still there.
    """

    centres: Any
    is_present: Any
    position: Any
    velocity: Any
    acceleration: Any
    heading: Any
    turn_rate: Any


class ZoneRules(Rules[Arena]):
    """A layout is the eight centres and then the start. `start` mirrors it and draws a heading."""

    propositions = COLOURS
    noise_size = 4
    pool_size = 4096
    trail = 300

    def __init__(self, vanishing: bool) -> None:
        self.vanishing = bool(one_of(vanishing, "vanishing", [True, False]))
        motion = np.array([THRUST, THRUST, TOP_SPEED, TOP_SPEED, TURN_RATE], np.float32)
        sensors = np.ones(len(COLOURS) * BEARINGS, np.float32)
        low, high = np.concatenate([-motion, 0 * sensors]), np.concatenate([motion, sensors])
        self.observation_space = gym.spaces.Box(low, high)
        self.action_space = gym.spaces.Box(-1, 1, (2,))

    @staticmethod
    def draw_layouts(random: np.random.Generator, count: int) -> NDArray[Any]:
        """Each place is uniform over what the earlier ones have left free."""
        places = np.zeros((count, 0), np.complex128)
        for _ in range(_PLACES):
            places = _with_another_place(places, random)
        layouts = np.stack([places.real, places.imag], axis=-1).astype(np.float32)
        if missing := count - len(layouts):
            return np.concatenate([layouts, ZoneRules.draw_layouts(random, missing)])
        return layouts

    def start(self, layout: Any, noise: Any, xp: Any) -> Arena:
        places = xp.where(noise[:2] < 0.5, layout, -layout)
        places = xp.where(noise[2] < 0.5, places, places[:, ::-1])
        still, heading = xp.zeros(2, np.float32), 2 * np.pi * noise[3]
        centres, is_present = places[:-1].reshape(len(COLOURS), 2, 2), xp.ones(len(COLOURS), bool)
        return Arena(centres, is_present, places[-1], still, still, heading, still[0])

    def advance(self, state: Arena, action: Any, xp: Any) -> Arena:
        push, turn = xp.clip(action, -1, 1)
        acceleration = THRUST * push * xp.stack([xp.cos(state.heading), xp.sin(state.heading)])
        # Damping holds the speed below 1.15, so the authors' cap of `TOP_SPEED` never applies.
        velocity = _DAMPING * (state.velocity + TIME_STEP * acceleration)
        position = state.position + TIME_STEP * velocity
        heading = (state.heading + TIME_STEP * TURN_RATE * turn) % (2 * np.pi)
        vanishes = _in_zones(state.centres, position)[_PURPLE] & (_IS_GREEN & self.vanishing)
        motion = position, velocity, acceleration, heading, TURN_RATE * turn
        return Arena(state.centres, state.is_present & ~vanishes, *motion)

    def observe(self, state: Arena, xp: Any) -> Any:
        cos, sin = xp.cos(state.heading), xp.sin(state.heading)

        def ahead_and_left(vector: Any) -> tuple[Any, Any]:
            x, y = vector[..., 0], vector[..., 1]
            return cos * x + sin * y, cos * y - sin * x

        ahead, left = ahead_and_left(state.centres - state.position)
        strength = xp.exp(-_FALLOFF * xp.hypot(ahead, left)) * state.is_present[:, None]
        bearing = xp.arctan2(left, ahead) * (BEARINGS / (2 * np.pi))
        # A zone's own bin is centred half a bin on, and gets 1. Those beside it get f and 1 - f.
        from_centres = bearing[..., None] - np.arange(0.5, BEARINGS, dtype=np.float32)
        bins_away = abs((from_centres + BEARINGS / 2) % BEARINGS - BEARINGS / 2)
        sensors = (strength[..., None] * xp.clip(1.5 - bins_away, 0, 1)).max(axis=1)
        # Rounding in the rotation could take a full thrust just out of the observation space.
        acceleration = xp.clip(xp.stack(ahead_and_left(state.acceleration)), -THRUST, THRUST)
        motion = xp.stack([*ahead_and_left(state.velocity), state.turn_rate])
        return xp.concatenate([acceleration, motion, sensors.ravel()]).astype(np.float32)

    def truths(self, state: Arena, xp: Any) -> Any:
        return _in_zones(state.centres, state.position) & state.is_present

    def is_over(self, state: Arena, xp: Any) -> Any:
        return (abs(state.position) > EDGE).any()

    def picture(self, states: Sequence[Arena]) -> NDArray[np.uint8]:
        canvas, now = Canvas(2 * EDGE + 0.4, 2 * EDGE + 0.4, scale=60), states[-1]
        canvas.tile((0, 0), 2 * EDGE, FLOOR, rounding=0.01)
        for colour, centres, is_present in zip(COLOURS, now.centres, now.is_present, strict=True):
            for centre in centres:
                if is_present:
                    canvas.zone(centre, RADIUS, colour, np.hypot(*centre - now.position) < RADIUS)
                else:
                    canvas.ring(centre, RADIUS, WHITE, 0.035)
        canvas.line((state.position for state in states), 0.035, INK)
        ahead = np.array([np.cos(now.heading), np.sin(now.heading)])
        canvas.agent(now.position, 0.17, ahead)
        canvas.disc(now.position + 0.26 * ahead, 0.045, INK)
        return canvas.pixels()


class ZoneWorld(RuledWorld):
    """A vehicle among eight zones, anew in every episode, which terminates if it leaves the square.

    An action is a thrust and a turn to the left, each from -1 to 1. The observation is in the
    vehicle's own frame: its acceleration and velocity (ahead, then to the left), its turn rate,
    and 16 bearings for each colour. The label is the colour of the zone in which the step ended.

    Args:
        vanishing: Whether green vanishes once purple has been touched, as in the variant NM.
        render_mode: `"rgb_array"`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, vanishing: bool = True, render_mode: str | None = None) -> None:
        super().__init__(ZoneRules(vanishing), render_mode)


def zones_tasks() -> list[RewardMachine]:
    """Compile the formulas on which Jaxolotl evaluates the variant NM of Zones.

    Returns:
        The eight machines.

    Example:
        >>> rs.worlds.zones_tasks()[0].rewards[0].text
        'F(green & (!red U yellow)) & F purple'
    """
    from rewardspec.spec import compile

    return [compile(text, name=text, pay="once", exclusive=True) for text in _FORMULAS]


def _in_zones(centres: Any, position: Any) -> Any:
    """For each colour, whether the position is in one of its zones."""
    return (((centres - position) ** 2).sum(axis=-1) < RADIUS**2).any(axis=-1)


def _with_another_place(places: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    """One more column of points, as complex numbers. A row with no room for it is dropped."""
    new, waiting = np.zeros(len(places), complex), np.arange(len(places))
    for _ in range(_ROUNDS):
        if not len(waiting):
            break
        x, y = random.uniform(-_SPREAD, _SPREAD, (2, len(waiting), _CANDIDATES))
        points = x + 1j * y
        fits = (abs(points[..., None] - places[waiting, None]) >= _APART).all(axis=-1)
        new[waiting] = points[np.arange(len(waiting)), fits.argmax(axis=1)]
        waiting = waiting[~fits.any(axis=1)]
    return np.delete(np.column_stack([places, new]), waiting, axis=0)
