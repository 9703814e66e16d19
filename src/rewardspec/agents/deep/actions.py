"""The two kinds of actions, as a network gives them and as an environment takes them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rewardspec.agents.actions import Tuples, action_at, actions_of
from rewardspec.errors import Error, SpecError


class Actions:
    """Equal if they hold the same table, so that runs can share compiled code.

    Attributes:
        table: All that describes them, which is what is saved.
    """

    def __init__(self, table: NDArray[Any]) -> None:
        self.table = table
        self._identity = type(self), type(table), table.shape, str(table.dtype), table.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Actions) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def blank(self) -> jax.Array:
        """One action, as the network gives it and the buffer keeps it."""
        raise NotImplementedError

    def random(self, key: jax.Array, count: int) -> jax.Array:
        raise NotImplementedError

    def for_env(self, action: Any) -> Any:
        raise NotImplementedError

    def for_traced_env(self, action: jax.Array) -> Any:
        raise NotImplementedError


class Choices(Actions):
    """A network's action is the number of a row of the table."""

    def blank(self) -> jax.Array:
        return jnp.int32(0)  # type: ignore[no-any-return]

    def random(self, key: jax.Array, count: int) -> jax.Array:
        return jax.random.randint(key, (count,), 0, len(self.table))

    def for_env(self, action: Any) -> Any:
        return action_at(self.table, int(action))

    def for_traced_env(self, action: jax.Array) -> Any:
        row = jnp.asarray(self.table)[action]
        return tuple(row) if isinstance(self.table, Tuples) else row


class Ranges(Actions):
    """A network's action is flat and lies in ±1. The table holds the lowest and highest values."""

    def blank(self) -> jax.Array:
        return jnp.zeros(self.table[0].size, jnp.float32)

    def random(self, key: jax.Array, count: int) -> jax.Array:
        """Most often near a limit, since a far goal is reached by pushing hard."""
        return jnp.sin(np.pi * jax.random.uniform(key, (count, self.table[0].size), minval=-1))

    def for_env(self, action: Any) -> Any:
        if np.isnan(action).any():
            raise diverged("and its action is not a number")
        return self._scaled(np.asarray(action, float)).astype(self.table.dtype)

    def for_traced_env(self, action: jax.Array) -> Any:
        return self._scaled(action)

    def _scaled(self, action: Any) -> Any:
        low, high = self.table
        return (low + (high - low) * (action.reshape(low.shape) + 1) / 2).clip(low, high)


def diverged(how: str) -> Error:
    return Error(
        f"The network diverged {how}. Lower learning_rate, or scale the observations and rewards "
        "down."
    )


def is_continuous(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)


def actions_in(space: Any) -> Actions:
    if not is_continuous(space):
        return Choices(actions_of(space))
    if not space.is_bounded() or np.abs([space.low, space.high]).max() > 1e30:
        raise SpecError(
            f"The actions ({space}) have no limits, so a policy cannot be scaled to them. Give the "
            "environment an action_space with the lowest and highest values that make sense."
        )
    return Ranges(np.stack([space.low, space.high]))
