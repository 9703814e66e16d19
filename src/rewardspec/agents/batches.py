"""A vector environment for the learners: as rows with episodes of their own, or as one of them."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from rewardspec.arrays import Floats, Mask
from rewardspec.errors import SpecError
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.product.environments import snapshot
from rewardspec.rewards import Experience
from rewardspec.wrappers.vector.gathering import gathering_exactly
from rewardspec.wrappers.vector.infos import info_row
from rewardspec.wrappers.vector.labels import BatchLabeller
from rewardspec.wrappers.vector.resets import Resets


class LabelledStep(NamedTuple):
    """`values` are those of the variables that the potential needs."""

    experience: Experience
    true: frozenset[str]
    values: Floats
    reward: Any
    terminated: bool
    truncated: bool


class Rows:
    """Steps and labels all the environments at once, in any autoreset mode.

    Attributes:
        obs: Each row's latest observation.
        values: `[row, variable]`, the variables there.
        is_due: The rows that the next step only resets.
        is_new: The rows whose next step is the first of an episode.
    """

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        tasks: Sequence[RewardMachine],
        labels: Labels,
        variables: Sequence[str],
    ) -> None:
        self.env, self.count, self.variables = env, env.num_envs, variables
        self._labeller = BatchLabeller(labels, tasks, env, variables)
        self.propositions = self._labeller.propositions
        try:
            self._resets, self._can_reset = Resets(env, needed=True, reads_obs=True), True
        except SpecError:
            self._resets, self._can_reset = Resets(env, needed=False, reads_obs=True), False

    def reset(self, seed: int | None) -> None:
        self.is_due = np.zeros(self.count, bool)
        self.values = np.zeros((self.count, len(self.variables)))
        self.is_new = self.is_due.copy()
        self._arrive(*self.env.reset(seed=seed), ~self.is_due)

    def step(self, actions: Sequence[Any]) -> list[LabelledStep | None]:
        """`None` for a row that was only reset."""
        space, resets = self.env.single_action_space, self._resets
        batch = concatenate(space, actions, create_empty_array(space, self.count))  # type: ignore[arg-type]
        with gathering_exactly(self.env):
            obs, rewards, terminated, truncated, info = self.env.step(batch)
        last, stepped = (obs, info), ~self.is_due
        ended = np.asarray(terminated | truncated) & stepped
        if resets.mode == AutoresetMode.SAME_STEP:
            *last, info = resets.before_autoreset(ended, obs, info)  # type: ignore[assignment]
        truths = self._labeller(Experience(self._batch, batch, *last), stepped).T.tolist()
        after, self.values = resets.rows_of(last[0]), self._labeller.values.copy()
        steps = [
            LabelledStep(
                Experience(self.obs[row], actions[row], after[row], info_row(last[1], row)),
                frozenset(compress(self.propositions, truths[row])),
                self._labeller.values[row],
                rewards[row],
                bool(terminated[row]),
                bool(truncated[row]),
            )
            if stepped[row]
            else None
            for row in range(self.count)
        ]
        self.is_new[:] = False
        if resets.mode == AutoresetMode.NEXT_STEP:
            ended, self.is_due = self.is_due, ended
        elif resets.mode == AutoresetMode.DISABLED and ended.any():
            obs, info = resets.reset(ended, obs, info)
        self._arrive(obs, info, ended)
        return steps

    def info_of(self, row: int) -> dict[str, Any]:
        """The `info` that came with a row's latest observation."""
        return info_row(self._info, row)

    def restart(self, rows: Mask) -> None:
        """Start new episodes in these rows, where the environment is not doing so anyway.

        If it cannot reset single rows, they go on from where they are, which an off-policy learner
        can learn from just as well.
        """
        rows = rows & ~self.is_new & ~self.is_due
        if not (self._can_reset and rows.any()):
            return
        try:
            obs, info = self._resets.reset(rows, self._batch, self._info)
        except SpecError:  # A wrapper may refuse what the environments inside it can do.
            self._can_reset = False
        else:
            self._arrive(obs, info, rows)

    def _arrive(self, obs: Any, info: dict[str, Any], begun: Mask) -> None:
        self._batch, self._info, self.obs = snapshot(obs), info, self._resets.rows_of(obs)
        self._labeller.reset(begun)
        self.is_new |= begun
        if self.variables and begun.any():
            self.values[begun] = self._labeller.measure_start(obs, info, begun)[begun]


class FirstRow(gym.Env[Any, Any]):
    """The first environment, with its labels in its info. The others take the same actions."""

    def __init__(self, rows: Rows) -> None:
        self.rows, env = rows, rows.env
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.rows.reset(seed)
        values = zip(self.rows.variables, self.rows.values[0].tolist(), strict=True)
        return self.rows.obs[0], {**self.rows.info_of(0), "labels": dict(values)}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        step = self.rows.step([action] * self.rows.count)[0]
        assert step is not None
        labels: dict[str, Any] = dict(zip(self.rows.variables, step.values.tolist(), strict=True))
        labels |= {name: name in step.true for name in self.rows.propositions}
        info = {**step.experience.info, "labels": labels}
        return step.experience.next_obs, step.reward, step.terminated, step.truncated, info


def as_one(
    env: VectorEnv[Any, Any, Any],
    tasks: Sequence[RewardMachine],
    labels: Labels,
    variables: Sequence[str],
) -> gym.Env[Any, Any]:
    """Under the time limit that the environments are known to have."""
    first, limit = FirstRow(Rows(env, tasks, labels, variables)), _time_limit(env)
    return gym.wrappers.TimeLimit(first, limit) if limit > 0 else first


def _time_limit(env: VectorEnv[Any, Any, Any]) -> int:
    """The longest that an episode may last; 0 or less if nothing says."""
    inner = env.unwrapped
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv):
        is_limited = all(inner.call("has_wrapper_attr", "_max_episode_steps"))
        return max(inner.get_attr("_max_episode_steps")) if is_limited else 0
    spec = inner.spec
    return (spec and spec.kwargs.get("max_episode_steps", spec.max_episode_steps)) or 0
