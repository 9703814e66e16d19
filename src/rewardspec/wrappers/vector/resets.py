"""Resetting some of a vector environment's rows, and seeing past the resets that it makes."""

from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import DictInfoToList

from rewardspec.arrays import Mask
from rewardspec.errors import SpecError
from rewardspec.product.environments import snapshot
from rewardspec.wrappers.vector.gathering import (
    arrays_in,
    overwritten_final_obs,
    require_own_final_obs,
)
from rewardspec.wrappers.vector.infos import merge_infos

_FINAL = ("final_obs", "_final_obs", "final_info", "_final_info")


class Resets:
    """The resets of one vector environment.

    Args:
        env: The environment inside the machine's wrapper.
        needed: Whether the machine can end an episode.
        reads_obs: Whether any function of the user's is given the observations.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any], *, needed: bool, reads_obs: bool) -> None:
        self._env = layer = env
        while isinstance(layer, VectorWrapper):
            if isinstance(layer, DictInfoToList):
                raise SpecError(
                    "Labels need a vector environment's info as a dict. Leave DictInfoToList out, "
                    "or put it outside rs.wrap."
                )
            layer = layer.env
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self.mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))
        # Others may ignore the mask and reset every row, which nothing declares: try and see.
        self._trusted = isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        self._keeps_final_obs = isinstance(env.unwrapped, SyncVectorEnv) or not reads_obs
        if needed and self.mode != AutoresetMode.DISABLED and not self._trusted:
            env.reset()
            obs, *_, info = env.step(deepcopy(env.action_space).sample())
            self.reset(np.arange(env.num_envs) == 0, obs, info)

    def reset(self, rows: Mask, obs: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Reset these rows. Returns the observations and the info, with theirs replaced."""
        before = self.rows_of(obs)
        try:
            fresh, fresh_info = self._env.reset(options={"reset_mask": rows.copy()})
        except (ValueError, TypeError, AssertionError, NotImplementedError) as error:
            raise self._cannot_reset(f"refuses that ({error})") from error
        after = self.rows_of(fresh)
        kept = np.flatnonzero(~rows)
        if not self._trusted and not all(data_equivalence(before[i], after[i]) for i in kept):
            raise self._cannot_reset("resets the others too")
        return self._batch_of(rows, after, before), merge_infos(rows, fresh_info, info)

    def cancel_autoreset(self, rows: Mask) -> None:
        """Take the resets that these rows are due, where a masked reset would leave them due."""
        env = self._env.unwrapped
        # Without shared memory, Gymnasium's workers do not clear that flag when they are reset.
        if isinstance(env, AsyncVectorEnv) and not env.shared_memory:
            for row in np.flatnonzero(rows):
                env.parent_pipes[row].send(("step", None))
                env.parent_pipes[row].recv()

    def before_autoreset(
        self, ended: Mask, obs: Any, info: dict[str, Any]
    ) -> tuple[Any, dict[str, Any], dict[str, Any]]:
        """In same-step mode: the step's own observations and info, and the rest of the info."""
        rest = {key: value for key, value in info.items() if key not in _FINAL}
        if not ended.any():
            return obs, rest, rest
        if "final_obs" not in info:
            raise SpecError(
                "A same-step vector environment must give info['final_obs'] when an episode ends: "
                "that step's label depends on it."
            )
        final = info["final_obs"]
        is_batch = isinstance(final, dict | tuple)
        finals, firsts = self.rows_of(final) if is_batch else final, self.rows_of(obs)
        # An episode may well end where the next begins, so that is only a reason to look closer.
        for row in () if self._keeps_final_obs else np.flatnonzero(ended):
            last, fresh = arrays_in(final if is_batch else final[row]), arrays_in(obs)
            if any(map(np.shares_memory, last, fresh)):
                raise overwritten_final_obs()
            if not self._keeps_final_obs and _repeats(finals[row], firsts[row]):
                require_own_final_obs(self._env)
                self._keeps_final_obs = self._trusted
        last_obs = self._batch_of(ended, finals, firsts)
        last_info = merge_infos(ended, info["final_info"], rest) if "final_info" in info else rest
        return last_obs, last_info, rest

    def rows_of(self, obs: Any) -> list[Any]:
        """Each environment's own observation, copied from a batch."""
        return list(iterate(self._env.observation_space, snapshot(obs)))

    def _batch_of(self, rows: Mask, chosen: Any, other: Any) -> Any:
        space = self._env.single_observation_space
        items = [chosen[row] if is_chosen else other[row] for row, is_chosen in enumerate(rows)]
        empty: Any = create_empty_array(space, len(rows))
        return concatenate(space, items, empty)

    def _cannot_reset(self, problem: str) -> SpecError:
        return SpecError(
            "When the machine ends an episode, that one environment is reset through "
            f"options['reset_mask'], but {self._env} {problem}. Pass terminate=False, or use "
            "gymnasium.make_vec(..., vectorization_mode='sync') with its other wrappers outside."
        )


def _repeats(last: Any, first: Any) -> bool:
    if isinstance(first, dict):
        return any(_repeats(last[key], part) for key, part in first.items())
    if isinstance(first, tuple):
        return any(map(_repeats, last, first))
    return isinstance(last, np.ndarray) and np.allclose(last, first, equal_nan=True)
