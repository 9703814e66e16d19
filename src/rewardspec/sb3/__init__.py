"""For Stable-Baselines3: counterfactual replay, and a callback that goes by success on the task."""

from rewardspec.errors import import_extra

import_extra("stable_baselines3", "sb3", "rewardspec.sb3")

from rewardspec.sb3.buffer import CounterfactualReplayBuffer  # noqa: E402
from rewardspec.sb3.callback import SuccessCallback  # noqa: E402

__all__ = ["CounterfactualReplayBuffer", "SuccessCallback"]
