"""The keywords of `rs.train` for the universal agent. Its docstring explains them."""

from dataclasses import dataclass
from typing import Any

from rewardspec.agents.run import Settings
from rewardspec.arguments import fraction, instance_of, whole_number


@dataclass
class UniversalSettings(Settings):
    propositions: Any = None  # `rs.train` has read these.
    hidden: tuple[int, ...] = (256, 256, 256)
    learning_rate: float = 1e-3
    batch_size: int = 256
    updates: int | None = None
    epsilon: float | None = None
    stride: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        instance_of(self.hidden, tuple | list, "hidden lists the layers' widths, as in (64, 64)")
        self.hidden = tuple(whole_number(width, "A width in hidden") for width in self.hidden)
        self.learning_rate = fraction(self.learning_rate, "learning_rate", may_be_zero=False)
        self.batch_size = whole_number(self.batch_size, "batch_size")
        if self.epsilon is not None:
            self.epsilon = fraction(self.epsilon, "epsilon")
        if self.updates is not None:
            self.updates = whole_number(self.updates, "updates")
        if self.stride is not None:
            self.stride = whole_number(self.stride, "stride")
