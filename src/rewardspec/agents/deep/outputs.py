"""What a network's output means: a value itself, or its place within a known range of returns.

A reward n steps away is worth γⁿ, so at γ = 0.9 the values in one task span orders of magnitude,
and the small ones drown in a network's noise. Where the range is known, the output is the logit
of the value's share of it. Noise is then relative, and the loss is the cross-entropy.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.lesson import Lesson
from rewardspec.agents.rows import Rows
from rewardspec.arrays import Floats
from rewardspec.machine import RewardMachine
from rewardspec.shaping import potentials


class Range(NamedTuple):
    """For each head, the least return that shaped rewards can give, and how far the most is."""

    low: tuple[float, ...]
    width: tuple[float, ...]


def known_range(lesson: Lesson, rows: Rows, potential: Floats) -> Range | None:
    """The range of returns, if the machines alone fix one."""
    shaping = lesson.shaping
    if rows.functions or lesson.gamma == 1 or (shaping and (shaping.extra or shaping.undiscounted)):
        return None
    loss, gain = (
        rows.gather([np.full(t.num_states, _most(t, sign, lesson.gamma)) for t in lesson.tasks])
        for sign in (-1, 1)
    )
    width = np.where(loss + gain > 0, loss + gain, 1)
    return Range(tuple((-loss - potential).tolist()), tuple(width.tolist()))


def value_of(outputs: jax.Array, heads: Any, bounds: Range | None) -> jax.Array:
    if bounds is None:
        return outputs
    return jnp.array(bounds.low)[heads] + jnp.array(bounds.width)[heads] * jax.nn.sigmoid(outputs)


def error_of(outputs: jax.Array, targets: jax.Array, heads: Any, bounds: Range | None) -> jax.Array:
    """The loss's gradient by each output. In a random world, it vanishes at the mean target."""
    if bounds is None:
        return outputs - targets
    shares = (targets - jnp.array(bounds.low)[heads]) / jnp.array(bounds.width)[heads]
    return jax.nn.sigmoid(outputs) - shares.clip(0, 1)


def _most(task: RewardMachine, sign: int, gamma: float) -> float:
    """The most that the rewards of one sign can add up to, even if labels break `exclusive`."""
    rewards = tuple(replace(r, value=max(sign * r.constant, 0)) for r in task.rewards)
    return float(potentials(RewardMachine(task.automaton, rewards), gamma, kind="+value").max())
