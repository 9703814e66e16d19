"""How the Q-learners choose their actions, and what they note of each in order to do so."""

from typing import Any

import numpy as np

from rewardspec.agents.tabular.methods import best_action
from rewardspec.arrays import Floats
from rewardspec.kernels import kernel

_LEAST_STEPS = 5

TRIES = np.dtype(
    [
        ("count", np.int64),
        # The first outcome of the action, and whether any later one has differed from it.
        ("next_obs", np.int64),
        ("label", np.int64),
        ("amount", np.float64),
        ("varies", np.bool_),
        # One more than the least wear of what follows. So going downhill leads, by a short way,
        # to the actions that were tried least recently (real-time search, Korf 1990).
        ("wear", np.float64),
        ("episode", np.int64),  # The latest in which it was taken, counted from 1.
    ],
    align=True,
)
"""What is known of one action at one observation."""


@kernel
def choose(q: Floats, obs: int, acting: int, tries: Any, run: Any) -> int:
    """ε-greedy in `q[obs, :, acting]`. An exploring episode takes the least worn action instead.

    A masked action has the value −∞ and infinite wear. An action shares its `tries` with its guess.
    """
    if not run.exploring and uniform(run.random) < run.epsilon:
        while True:
            drawn = int(uniform(run.random) * q.shape[1])
            if q[obs, drawn, acting] != -np.inf:
                return drawn
    if run.first_on_ties and not run.exploring:
        return best_action(q, obs, acting)
    chosen, highest, ties = 0, (-np.inf, -np.inf), 0
    for action in range(q.shape[1]):
        merit = (
            0.0 if run.exploring else q[obs, action, acting],
            -tries[without_guess(action, run)].wear,
        )
        ties = 1 if merit > highest else ties + (merit == highest)
        if merit > highest or (merit == highest and uniform(run.random) * ties < 1):
            chosen, highest = action, merit
    return chosen


@kernel
def is_stale(length: int, fresh_at: int) -> bool:
    """Whether an episode has long done nothing that it had not done before.

    A goal that never ends does not stop an episode in a trap, where most steps would be wasted.
    """
    return length >= 2 * fresh_at + _LEAST_STEPS


@kernel
def without_guess(action: int, run: Any) -> int:
    return int(action - run.actions if action >= run.actions else action)


@kernel
def wear(tried: Any, following: Any) -> None:
    """Note that an action was taken, and led to where the actions are `following`."""
    least: float = following[0].wear
    for action in range(1, len(following)):
        least = min(least, following[action].wear)
    tried.wear += (0.5 if tried.varies else 1.0) * (1 + least - tried.wear)


@kernel
def count(tried: Any, step: Any, amounts: Floats | None, place: int) -> None:
    """Note an action's outcome."""
    next_obs, amount = -1 if step.terminated else step.next_obs, 0.0
    if amounts is not None:
        for function in range(amounts.shape[1]):
            amount += (function + 1) * amounts[place, function]
    if tried.count == 0:
        tried.next_obs, tried.label, tried.amount = next_obs, step.label, amount
    tried.varies |= (tried.next_obs, tried.label, tried.amount) != (next_obs, step.label, amount)
    tried.count += 1


@kernel
def adapted_step_size(tried: Any, patience: float) -> float:
    """1 while an action has had one outcome; after that, falling with its tries."""
    return patience / (patience + tried.count - 1) if tried.varies else 1.0


def random_state(seed: int, stream: int) -> Any:
    """For `uniform`. A NumPy generator would be slow to pass to a kernel on every step."""
    return np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64) | 1


@kernel
def uniform(random: Any) -> float:
    """A number in [0, 1), by xorshift64*."""
    bits = random[0]
    bits ^= bits >> np.uint64(12)
    bits ^= bits << np.uint64(25)
    bits ^= bits >> np.uint64(27)
    random[0] = bits
    return float((bits * np.uint64(0x2545F4914F6CDD1D)) >> np.uint64(11)) / 2.0**53


@kernel
def draw(cumulative: Floats, random: Any) -> int:
    """An index, given the running sums of their probabilities."""
    first, last = 0, len(cumulative) - 1
    level = uniform(random) * cumulative[last] if last else 0.0
    while first < last:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if cumulative[middle] <= level else (first, middle)
    return first
