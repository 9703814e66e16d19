"""The settings of the deep learners."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rewardspec.agents.actions import brief
from rewardspec.agents.deep.actions import is_continuous
from rewardspec.agents.run import Settings, TrainingRun, settings_of
from rewardspec.arguments import fraction, instance_of, one_of, whole_number
from rewardspec.errors import SpecError
from rewardspec.files import StrPath

_UPDATES_WANTED = 20_000
_MOST_STEPS_TO_AN_UPDATE = {"discrete": 12, "continuous": 4, "jointed": 2}


@dataclass
class DeepSettings(Settings):
    network: Literal["shared", "separate"] = "shared"
    hidden: tuple[int, ...] = (256, 256, 256)
    encode: bool = True
    bounded: bool = True
    first_gamma: float = 1.0
    learning_rate: float = 1e-3
    anneal: bool = True
    clip: bool = True
    batch_size: int = 64
    buffer_size: int = 200_000
    prioritised: bool = False
    warm_up: int = 1000
    update_every: int = 1
    target_every: int = 1
    target_rate: float = 0.1
    epsilon: float = 0.1
    epsilon_fall: float = 0.1
    hold: int = 64
    borrow: float = 0.5
    hope: float = 0.1
    start_from: Any = None
    keep_best: bool | None = None
    checkpoint: StrPath | None = None
    checkpoint_every: int | None = None
    preset: Literal["paper"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in _CHOICES.items():
            one_of(getattr(self, name), name, choices)
        for name, least in _COUNTS.items():
            setattr(self, name, whole_number(getattr(self, name), name, least))
        for name, may_be_zero in _SHARES.items():
            setattr(self, name, fraction(getattr(self, name), name, may_be_zero=may_be_zero))
        instance_of(self.hidden, tuple | list, "hidden lists the layers' widths, as in (64, 64)")
        self.hidden = tuple(whole_number(width, "A width in hidden") for width in self.hidden)
        instance_of(self.checkpoint, str | os.PathLike | None, "checkpoint is the path of a file")
        if self.checkpoint_every is not None:
            self.checkpoint_every = whole_number(self.checkpoint_every, "checkpoint_every")
            if self.checkpoint is None:
                raise SpecError("checkpoint_every needs a file: add checkpoint='run.safetensors'.")


_CHOICES: dict[str, tuple[Any, ...]] = {
    "keep_best": (True, False, None),
    "network": ("shared", "separate"),
    "preset": ("paper", None),
    **dict.fromkeys(["encode", "bounded", "anneal", "clip", "prioritised"], (True, False)),
}
_COUNTS = {
    "batch_size": 1,
    "buffer_size": 1,
    "warm_up": 0,
    "update_every": 1,
    "target_every": 1,
    "hold": 1,
}
_SHARES = {
    "learning_rate": False,
    "target_rate": False,
    "epsilon": True,
    "epsilon_fall": True,
    "first_gamma": True,
    "borrow": True,
    "hope": True,
}
_CONTINUOUS = {"hidden": (256, 256), "batch_size": 128, "target_rate": 0.02, "epsilon": 0.05}
_CONTINUOUS |= {"first_gamma": 0.96}
# To hold a random push moves a car, but only throws a body of many joints on its back.
_MOST_ENTRIES_HELD, _JOINTED = 2, {"hold": 1, "epsilon": 0.0, "epsilon_fall": 0.03}
BEFORE_VERSION_4 = {"encode": False, "hold": 1, "borrow": 0.0, "hope": 0.0, "first_gamma": 1.0}
"""What a run had for the settings that its checkpoint does not name."""
_PAPER = {
    **BEFORE_VERSION_4,
    "network": "separate",
    "hidden": (64,) * 5,
    "bounded": False,
    "learning_rate": 1e-5,
    "anneal": False,
    "clip": False,
    "batch_size": 32,
    "buffer_size": 50_000,
    "prioritised": True,
    "warm_up": 1000,
    "update_every": 1,
    "target_every": 100,
    "target_rate": 1.0,
    "epsilon": 0.1,
    "epsilon_fall": 0.0,
    "keep_best": False,
}


def deep_settings(run: TrainingRun, given: Mapping[str, Any]) -> DeepSettings:
    """The keywords that `rs.train` was given, checked, over the preset's or the defaults."""
    continuous = is_continuous(run.env.action_space)
    if run.method == ("dqn" if continuous else "sac"):
        kind, baseline = ("continuous", "sac") if continuous else ("discrete", "dqn")
        raise SpecError(
            f"The actions ({brief(run.env.action_space)}) are {kind}, which {run.method!r} does "
            f"not take. Use method='deep-qrm', or its plain baseline {baseline!r}."
        )
    is_jointed = continuous and math.prod(run.env.action_space.shape or ()) > _MOST_ENTRIES_HELD
    kind = "jointed" if is_jointed else "continuous" if continuous else "discrete"
    most = _MOST_STEPS_TO_AN_UPDATE[kind]
    own: dict[str, Any] = {"update_every": min(math.ceil(run.steps / _UPDATES_WANTED), most)}
    if continuous:
        own |= _CONTINUOUS | (_JOINTED if is_jointed else {})
    defaults = _PAPER if given.get("preset") == "paper" else own
    if (agent := given.get("start_from")) is not None:
        design = getattr(agent, "_design", {})
        defaults = {**defaults, **design, "epsilon_fall": 0.0, "first_gamma": 1.0, "hope": 0.0}
    settings = settings_of(DeepSettings, run.method, {**defaults, **given})
    if continuous and not (settings.encode and settings.hidden and settings.network == "shared"):
        raise SpecError(
            "For continuous actions there is one design: leave out preset, network and encode, "
            "and give hidden at least one layer."
        )
    return settings
