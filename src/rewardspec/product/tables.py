"""The whole dynamics of a finite world, for the solver and for loops that run inside a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rewardspec.arguments import index, instance_of
from rewardspec.arrays import Floats, Mask
from rewardspec.errors import SpecError


class Outcomes(NamedTuple):
    """Checked tables: `start` has each observation's chance; the rest, `[obs, action, outcome]`."""

    start: Floats
    next_obs: Any
    label: Any
    probability: Floats
    terminated: Mask


@dataclass(frozen=True, eq=False)
class WorldTables:
    """The model of an environment with `Discrete` observations and actions, as arrays.

    An environment that has one as its attribute `tables` is trained on inside a compiled loop, and
    `rs.solve` solves it. The tables must say exactly what its `reset` and `step` do.

    Attributes:
        start: The observation after `reset`, or an array with the probability of each.
        next_state: `[obs, action]`, the next observation. In a world with chance, this and the
            other arrays are `[obs, action, outcome]`.
        label: For each entry of `next_state`, an index into `labels`.
        labels: The values that the environment gives as `info["labels"]`.
        probability: The probability of each outcome.
        terminated: Whether the environment ends the episode; by default it never does.

    Example:
        >>> class Switch(gym.Env):  # action 1 turns it on, and action 0 off
        ...     observation_space = action_space = gym.spaces.Discrete(2)
        ...     tables = rs.WorldTables(0, [[0, 1], [0, 1]], [[0, 1], [0, 1]], [set(), {"on"}])
        >>> rs.solve(Switch(), rs.compile("F on", pay="once"), gamma=0.9).act(0)
        1
    """

    start: Any
    next_state: Any
    label: Any
    labels: Sequence[Any]
    probability: Any = None
    terminated: Any = None

    def __post_init__(self) -> None:
        self.outcomes()

    def __getstate__(self) -> dict[str, Any]:
        """Without what is left at its default, which a stored sweep's fingerprint lacks too."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def outcomes(self, env: gym.Env[Any, Any] | None = None) -> Outcomes:
        """The tables in one form, checked in full, since compiled code checks no index."""
        next_obs = _table(self.next_state, "next_state", "iu")
        shape = next_obs.shape
        if len(shape) != (2 if self.probability is None else 3) or not next_obs.size:
            raise SpecError(
                "next_state is [obs, action], or with `probability` [obs, action, outcome]; but "
                f"its shape is {shape}."
            )
        labels = instance_of(self.labels, list | tuple, "labels is a list of the possible labels")
        label = _table(self.label, "label", "iu", shape)
        for table, things, count in [
            (next_obs, "The observations in next_state", shape[0]),
            (label, "The indices in label", len(labels)),
        ]:
            index(table.min().item(), things, count)
            index(table.max().item(), things, count)
        probability, terminated = np.ones((*shape[:2], 1)), np.zeros(shape, bool)
        if self.probability is not None:
            probability = _distribution(self.probability, "probability", shape)
        if self.terminated is not None:
            terminated = _table(self.terminated, "terminated", "b", shape)
        if np.ndim(self.start):
            start = _distribution(self.start, "start", shape[:1])
        else:
            start = 1.0 * (np.arange(shape[0]) == index(self.start, "The starts", shape[0]))
        spaces = [gym.spaces.Discrete(size) for size in shape[:2]]
        if env is not None and spaces != [env.observation_space, env.action_space]:
            raise SpecError(
                f"The environment's tables are for the observations {spaces[0]} and the actions "
                f"{spaces[1]}, but it has {env.observation_space} and {env.action_space}."
            )
        tables = next_obs.astype(np.uint32), label.astype(np.uint32), probability, terminated
        return Outcomes(start, *(np.ascontiguousarray(np.atleast_3d(table)) for table in tables))


def _table(given: Any, name: str, kinds: str, shape: tuple[int, ...] | None = None) -> Any:
    try:
        table = np.asarray(given)
    except ValueError:
        raise SpecError(
            f"The rows of {name} differ in length. Pad them with outcomes of probability 0."
        ) from None
    if table.dtype.kind not in kinds:
        expected = {"iu": "integers", "b": "Booleans"}.get(kinds, "numbers")
        raise SpecError(f"{name} is an array of {expected}, not of {table.dtype}.")
    if shape not in (None, table.shape):
        raise SpecError(f"{name} must have the shape {shape}, not {table.shape}.")
    return table


def _distribution(given: Any, name: str, shape: tuple[int, ...]) -> Floats:
    chances: Floats = _table(given, name, "iuf", shape).astype(float)
    is_wrong = ~np.isclose(chances.sum(axis=-1), 1, rtol=1e-6) | (chances < 0).any(axis=-1)
    for place in np.argwhere(is_wrong)[:1].tolist():
        raise SpecError(f"{name}{place or ''} must be probabilities that add up to 1.")
    return chances
