"""WaterWorld (Karpathy 2015, as changed by Toro Icarte et al. 2018) and its ten tasks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.experimental.functional import FuncEnv
from numpy.typing import NDArray

from rewardspec.arguments import one_of, whole_number
from rewardspec.errors import import_extra
from rewardspec.machine import RewardMachine
from rewardspec.worlds import water_physics as physics
from rewardspec.worlds.water_physics import BALL_COLOURS, COLOURS, RADIUS, SIZE, Bodies

_NAMES = {"words": COLOURS, "letters": tuple("abcdef")}

_SURFACE, _DEPTHS = (24, 58, 92), (10, 26, 48)
_PAINTS = np.array(
    [(240, 62, 62), (55, 190, 80), (66, 110, 255), (255, 214, 51), (60, 224, 232), (232, 80, 222)]
)
_WHITE, _PUPIL = (250, 250, 250), (20, 20, 30)
_TAIL_SECONDS = np.linspace(0.9, 0.2, 5)


class Dynamics(NamedTuple):
    """One map of the world, with the functions that move it.

    Attributes:
        start: The state after `reset`.
        labels: The sets that the world reports as `info["labels"]`.
        advance: From `(state, action, xp)`, the next state and an index into `labels`. `xp` is
            the array library.
        observe: From `(state, xp)`, the observation.
    """

    start: Bodies
    labels: tuple[frozenset[str], ...]
    advance: Any = physics.advance
    observe: Any = physics.observe


class WaterWorld(gym.Env[NDArray[np.float32], int]):
    """An agent and twelve coloured balls in a box. It pays nothing and never ends an episode.

    The actions push the agent up, right, down or left, or do nothing. `info["labels"]` holds the
    colours that it has just touched. Every episode starts alike, so the world is deterministic.

    Args:
        map: The seed from which the places and headings at the start are drawn.
        names: `"words"`, or `"letters"` for the names in the authors' machine files.
        render_mode: `"rgb_array"`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, map: int = 1, names: str = "words", render_mode: str | None = None) -> None:
        one_of(render_mode, "render_mode", [None, *self.metadata["render_modes"]])
        one_of(names, "names", list(_NAMES))
        seed = whole_number(map, "A WaterWorld map is a seed, which", least=0)
        labels = tuple(
            frozenset(name for bit, name in enumerate(_NAMES[names]) if label >> bit & 1)
            for label in range(2 ** len(COLOURS))
        )
        self.dynamics: Dynamics = Dynamics(physics.draw_map(seed), labels)
        self.render_mode = render_mode
        self._bodies: Bodies = self.dynamics.start
        self.observation_space = gym.spaces.Box(-1, 1, physics.observe(self._bodies).shape)
        self.action_space: gym.Space[Any] = gym.spaces.Discrete(len(physics.PUSHES))

    def as_func_env(self) -> "WaterFunctions":
        """The same world in JAX, so that the deep learners can compile their whole loop."""
        return WaterFunctions(self)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        self._bodies = self.dynamics.start
        return physics.observe(self._bodies), {}

    def step(self, action: int) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        one_of(action, "An action", [*range(len(physics.PUSHES))])
        self._bodies, label = physics.advance(self._bodies, int(action))
        info = {"labels": self.dynamics.labels[label]}
        return physics.observe(self._bodies), 0.0, False, False, info

    def render(self) -> Any:
        return None if self.render_mode is None else _as_image(self._bodies)


class WaterFunctions(FuncEnv[Any, Any, Any, Any, Any, Any, Any]):
    """A `WaterWorld` as a Gymnasium `FuncEnv`. Its `params` are the start, which is the map."""

    def __init__(self, world: WaterWorld) -> None:
        super().__init__()
        self.observation_space, self.action_space = world.observation_space, world.action_space
        self.default_params, labels, *_ = world.dynamics
        self._names = [min(labels[1 << bit]) for bit in range(len(COLOURS))]

    def initial(self, rng: Any, params: Bodies | None = None) -> Any:
        return params or self.default_params

    def transition(self, state: Bodies, action: Any, rng: Any, params: Any = None) -> Bodies:
        return physics.advance(state, action, _jax_numpy())[0]

    def observation(self, state: Bodies, rng: Any, params: Any = None) -> Any:
        return physics.observe(state, _jax_numpy())

    def reward(self, state: Any, action: Any, next_state: Any, rng: Any, params: Any = None) -> Any:
        return 0.0

    def terminal(self, state: Bodies, rng: Any, params: Any = None) -> bool:
        return False

    def transition_info(self, state: Any, action: Any, next_state: Any, params: Any = None) -> Any:
        label = physics.label_of(next_state.touched & ~state.touched)
        return {"labels": {name: label >> bit & 1 for bit, name in enumerate(self._names)}}


def _jax_numpy() -> Any:
    return import_extra("jax.numpy", "deep", "WaterWorld as a FuncEnv")


def water_tasks() -> list[RewardMachine]:
    """Compile WaterWorld's tasks: colours to touch in order, several orders at once, or strictly.

    Returns:
        The ten machines.

    Example:
        >>> rs.worlds.water_tasks()[0].rewards[0].text
        'F(red & X F green)'
    """
    from rewardspec.spec import compile

    pairs = [COLOURS[0:2], COLOURS[2:4], COLOURS[4:6]]
    triples = [COLOURS[:3], COLOURS[3:]]
    at_once: list[Sequence[Sequence[str]]] = [[pair] for pair in pairs]
    at_once += [pairs[:2], pairs[1:], pairs[::2], pairs, triples]
    formulas = {
        ", ".join(map("-".join, orders)): " & ".join(map(_in_order, orders)) for orders in at_once
    }
    formulas |= {f"strictly {'-'.join(order)}": _strictly_in_order(order) for order in triples}
    return [compile(text, name=name, pay="once") for name, text in formulas.items()]


def _in_order(colours: Sequence[str]) -> str:
    first, *rest = colours
    return f"F({first} & X {_in_order(rest)})" if rest else f"F {first}"


def _strictly_in_order(colours: Sequence[str]) -> str:
    first, *rest = colours
    others = " | ".join(colour for colour in COLOURS if colour != first)
    then = f" & X({_strictly_in_order(rest)})" if rest else ""
    return f"!({' | '.join(COLOURS)}) U ({first} & !({others}){then})"


def _as_image(bodies: Bodies) -> NDArray[np.uint8]:
    """Balls with tails that show their headings, and a white agent that looks where it goes."""
    image = np.linspace(_DEPTHS, _SURFACE, SIZE)[:, None].repeat(SIZE, axis=1)
    for place, velocity, paint in zip(
        bodies.position[1:], bodies.velocity[1:], _PAINTS[BALL_COLOURS], strict=True
    ):
        for seconds in _TAIL_SECONDS:
            _disc(image, place - seconds * velocity, RADIUS * (1.1 - seconds), paint, opacity=0.14)
        _disc(image, place, RADIUS, paint)
    _disc(image, bodies.position[0], RADIUS, _WHITE)
    _disc(image, bodies.position[0] + bodies.velocity[0] / 15, RADIUS / 3, _PUPIL)
    return image[::-1].astype(np.uint8)


def _disc(image: NDArray[Any], centre: Any, radius: float, paint: Any, opacity: float = 1) -> None:
    x, y = (np.arange(max(int(at - radius), 0), min(int(at + radius) + 1, SIZE)) for at in centre)
    distance = np.hypot(x + 0.5 - centre[0], y[:, None] + 0.5 - centre[1])
    cover = opacity * np.clip(radius + 0.5 - distance, 0, 1)[..., None]
    image[np.ix_(y, x)] += cover * (paint - image[np.ix_(y, x)])
