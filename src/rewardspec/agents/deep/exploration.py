"""Random actions that are held for a while, as in εz-greedy (Dabney et al. 2021).

A fresh draw on every step cancels out, and never finds a goal that needs a sustained push. Here
time is cut into stretches, and each stretch into holds of one length: 1, 2, 4 and so on, each as
likely as the next. A hold is explored as a whole, or not at all. All of it follows from the step's
number, so there is nothing to carry from one step to the next, or to save.

For some phases the agent borrows the policy of another machine state. A later stage often has
found its goal before the first has, so that leads to new places; and it gets practice of its own.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from rewardspec.agents.deep.actions import Actions

_HOLDS_IN_A_STRETCH = 4
_PHASE = 256  # Steps.
_CALM = 0.3  # The share of phases without noise, which show where the greedy policy stalls.
_STREAM, _MANNER = 2**32 - 3, 2**32 - 4  # Rounds count their keys up from 0.


@dataclass(frozen=True)
class Exploration:
    """ε, the share of steps that are random, falls from 1 to `epsilon` over `falling_steps`.

    The share of phases that borrow falls from `borrow` to 0 over all the `steps`.
    """

    actions: Actions
    epsilon: float
    falling_steps: float
    longest_hold: int
    borrow: float
    steps: int

    def draw(self, key: jax.Array, first: Any, count: int, done: Any) -> tuple[Any, Any]:
        """For `count` steps from number `first` on: whether each is random, and its action if so.

        `done` says how far training has come, which differs from `first` in a vector environment.
        """
        if self.longest_hold == 1:
            whether, which, *_ = jax.random.split(jax.random.fold_in(key, first // count), 4)
            chances, actions = (
                jax.random.uniform(whether, (count,)),
                self.actions.random(which, count),
            )
        else:
            own = jax.random.fold_in(key, _STREAM)
            chances, actions = jax.vmap(self._held, (None, 0))(own, first + jnp.arange(count))
        return self.explores(chances, done), actions

    def explores(self, chance: Any, done: Any) -> Any:
        return (chance < self.epsilon) | (chance < 1 - (done + 1) / max(self.falling_steps, 1))

    def manner(self, key: jax.Array, first: Any, count: int, done: Any) -> tuple[Any, Any]:
        """For the same steps: the policy's noise; and which state to act as, as a share of the
        task's, or else −1."""
        own, phases = jax.random.fold_in(key, _MANNER), (first + jnp.arange(count)) // _PHASE
        draws = jax.vmap(lambda n: jax.random.uniform(jax.random.fold_in(own, n), (3,)))(phases)
        calmness, whether, which = draws.T
        shape = count, *self.actions.blank().shape
        noise = jax.random.normal(jax.random.fold_in(own, ~jnp.int32(first)), shape)
        borrows = whether < self.borrow * (1 - done / self.steps)
        return (noise.T * (calmness >= _CALM)).T, jnp.where(borrows, which, -1)

    def _held(self, key: jax.Array, step: Any) -> tuple[Any, Any]:
        stretch, within = divmod(step, _HOLDS_IN_A_STRETCH * self.longest_hold)
        for_length, for_holds = jax.random.split(jax.random.fold_in(key, stretch))
        doublings = jax.random.randint(for_length, (), 0, self.longest_hold.bit_length())
        whether, which = jax.random.split(jax.random.fold_in(for_holds, within >> doublings))
        return jax.random.uniform(whether), self.actions.random(which, 1)[0]
