"""HalfCheetah. To import this needs the extra `mujoco`."""

from typing import Any

from gymnasium.utils import EzPickle

from rewardspec.errors import import_extra

import_extra("mujoco", "mujoco", "HalfCheetah")
import_extra("imageio", "mujoco", "HalfCheetah")

from gymnasium.envs.mujoco.half_cheetah_v5 import HalfCheetahEnv  # noqa: E402


class Cheetah(HalfCheetahEnv):
    """Gymnasium's HalfCheetah-v5, with its position in the observation and as the label `x`."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(exclude_current_positions_from_observation=False, **settings)
        EzPickle.__init__(self, **settings)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        obs, info = super().reset(seed=seed, options=options)
        return obs, {**info, "labels": {"x": obs[0]}}

    def step(self, action: Any) -> Any:
        obs, *outcome, info = super().step(action)  # type: ignore[no-untyped-call]
        return obs, *outcome, {**info, "labels": {"x": obs[0]}}
