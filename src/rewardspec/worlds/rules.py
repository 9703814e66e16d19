"""A world written once as pure functions, and offered as a Gymnasium `Env` and as a `FuncEnv`."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from functools import cache
from itertools import compress
from typing import Any, ClassVar, Generic, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.experimental.functional import FuncEnv
from numpy.typing import NDArray

from rewardspec.arguments import one_of
from rewardspec.errors import SpecError, import_extra

State = TypeVar("State")


class Rules(ABC, Generic[State]):
    """How a world starts, moves and looks. `xp` is the array library: `numpy` or `jax.numpy`.

    A start is drawn in two parts. `draw_layouts` does whatever needs rejection sampling, in NumPy.
    `start` does the rest in a fixed time, since a compiled loop calls it on every step.

    Attributes:
        propositions: The names of the truth values that `truths` gives.
        noise_size: How many uniform numbers `start` needs.
        pool_size: How many layouts the `FuncEnv` draws in advance and then chooses from.
        trail: How many of the latest states `picture` is given.
    """

    propositions: tuple[str, ...]
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    noise_size: ClassVar[int] = 0
    pool_size: ClassVar[int] = 1
    trail: ClassVar[int] = 1

    @staticmethod
    def draw_layouts(random: np.random.Generator, count: int) -> NDArray[Any]:
        return np.zeros(count, np.int8)

    @abstractmethod
    def start(self, layout: Any, noise: Any, xp: Any) -> State:
        """The first state, from a layout and from numbers that are uniform in [0, 1)."""

    @abstractmethod
    def advance(self, state: State, action: Any, xp: Any) -> State: ...

    @abstractmethod
    def observe(self, state: State, xp: Any) -> Any: ...

    @abstractmethod
    def truths(self, state: State, xp: Any) -> Any:
        """For each proposition, whether it holds on a step that ends in this state."""

    @abstractmethod
    def picture(self, states: Sequence[State]) -> NDArray[np.uint8]:
        """The last of these states as RGB pixels, with the way that led to it."""

    def is_over(self, state: State, xp: Any) -> Any:
        return False


class RuledWorld(gym.Env[NDArray[Any], Any]):
    """Steps some `Rules` in NumPy. It pays nothing, and `info["labels"]` holds what is true.

    Attributes:
        propositions: Every name that a label can hold.
    """

    def __init__(self, rules: Rules[Any], render_mode: str | None) -> None:
        self.render_mode = one_of(render_mode, "render_mode", [None, "rgb_array"])
        self.rules = rules
        self.propositions = rules.propositions
        self.observation_space, self.action_space = rules.observation_space, rules.action_space
        self._states: deque[Any] = deque(maxlen=rules.trail)

    @property
    def state(self) -> Any:
        return self._states[-1]

    def as_func_env(self) -> "RuledFunctions":
        """The same world in JAX, so that the deep learners can compile their whole loop."""
        return RuledFunctions(self.rules)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        super().reset(seed=seed)
        rules, random = self.rules, self.np_random
        (layout,) = rules.draw_layouts(random, 1)
        self._states.clear()
        self._states.append(rules.start(layout, random.random(rules.noise_size, np.float32), np))
        return rules.observe(self.state, np), {}

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        rules = self.rules
        state = rules.advance(self.state, self._checked(action), np)
        self._states.append(state)
        info = {"labels": frozenset(compress(self.propositions, rules.truths(state, np)))}
        return rules.observe(state, np), 0.0, bool(rules.is_over(state, np)), False, info

    def render(self) -> Any:
        return None if self.render_mode is None else self.rules.picture(list(self._states))

    def _checked(self, action: Any) -> Any:
        space, given = self.action_space, np.asarray(action)
        is_numeric = given.shape == space.shape and given.dtype.kind in "biuf"
        if isinstance(space, gym.spaces.Discrete):
            if is_numeric and given.item() in range(space.n):
                return int(given)
            raise SpecError(f"The actions are 0 to {space.n - 1}; not {action!r}.")
        if is_numeric and np.isfinite(given).all():
            return given.astype(np.float32)
        raise SpecError(f"An action is finite numbers of shape {space.shape}; not {action!r}.")


class RuledFunctions(FuncEnv[Any, Any, Any, Any, Any, Any, Any]):
    """Some `Rules` as a Gymnasium `FuncEnv`. It takes no `params`."""

    def __init__(self, rules: Rules[Any]) -> None:
        super().__init__()
        self.observation_space, self.action_space = rules.observation_space, rules.action_space
        self._rules = rules

    def initial(self, rng: Any, params: Any = None) -> Any:
        rules, jax = self._rules, _jax()
        pool = jax.numpy.asarray(_pool(type(rules)))
        noise = jax.random.uniform(rng, (1 + rules.noise_size,), np.float32)
        return rules.start(pool[(noise[0] * len(pool)).astype(int)], noise[1:], jax.numpy)

    def transition(self, state: Any, action: Any, rng: Any, params: Any = None) -> Any:
        return self._rules.advance(state, action, _jax().numpy)

    def observation(self, state: Any, rng: Any, params: Any = None) -> Any:
        return self._rules.observe(state, _jax().numpy)

    def reward(self, state: Any, action: Any, next_state: Any, rng: Any, params: Any = None) -> Any:
        return 0.0

    def terminal(self, state: Any, rng: Any, params: Any = None) -> Any:
        return self._rules.is_over(state, _jax().numpy)

    def transition_info(self, state: Any, action: Any, next_state: Any, params: Any = None) -> Any:
        truths = self._rules.truths(next_state, _jax().numpy)
        return {"labels": dict(zip(self._rules.propositions, truths, strict=True))}


@cache
def _pool(kind: type[Rules[Any]]) -> NDArray[Any]:
    """The same layouts in every process, so that a seed repeats its run."""
    # No small seed gives this stream, so `reset(seed=0)` does not draw a layout from the pool.
    random = np.random.default_rng(np.random.SeedSequence(0, spawn_key=(2**31,)))
    return kind.draw_layouts(random, kind.pool_size)


def _jax() -> Any:
    return import_extra("jax", "deep", "This world as a FuncEnv")
