"""A discount that begins low, and rises to the user's.

Near 1, one action differs from another by less than a network's error, and the errors that a
maximum picks add up over the whole horizon. A short horizon finds the way first (François-Lavet et
al. 2015). Meanwhile a margin or `extra` potential stands in for what lies beyond it (Cheng et al.
2021).
"""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp

from rewardspec.agents.deep.replay import Batch

_RISING = 0.9  # The share of a run that it takes.


@dataclass(frozen=True)
class Discount:
    """`potential` is the machine's, for each state and `end`. It is no estimate of a value."""

    gamma: float
    first: float
    potential: tuple[float, ...]

    def applied(self, batch: Batch, progress: Any) -> Batch:
        if self.first >= self.gamma:
            return batch._replace(gamma=self.gamma)
        left = jnp.maximum(1 - progress / _RISING, 0)
        last = min(self.gamma, 1 - 1e-3)  # A horizon cannot grow evenly towards infinity.
        now = jnp.where(
            left > 0, 1 - (1 - self.first) ** left * (1 - last) ** (1 - left), self.gamma
        )
        reshaped = batch.rewards - (self.gamma - now) * jnp.array(self.potential)[batch.next_states]
        return batch._replace(rewards=reshaped, gamma=now)
