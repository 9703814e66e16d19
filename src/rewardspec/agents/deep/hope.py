"""Early in a run, to come nearer to a task's reward is worth something, even if it was never paid.

Otherwise nothing is learned until chance has finished the last stage. That may be out of its reach
until the earlier stages are mastered, as a goal behind a locked door is.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from rewardspec.agents.deep.networks import ReturnRange
from rewardspec.agents.deep.replay import Batch
from rewardspec.automata.graph import FAR, Graph
from rewardspec.machine import RewardMachine, essentials
from rewardspec.product.task_states import TaskStates
from rewardspec.shaping.values import payments_of

_FADING = 0.5  # The share of a run after which the targets are exact.


class Hope(NamedTuple):
    """For each state and `end`: its distance from a reward, its hoped-for value, and its Φ."""

    efforts: tuple[int, ...]
    worth: tuple[float, ...]
    potential: tuple[float, ...]

    @classmethod
    def of(cls, states: TaskStates, bounds: ReturnRange, share: float) -> "Hope":
        efforts = states.gather(list(map(_efforts, states.tasks)), FAR)  # type: ignore[arg-type]
        most = np.add(bounds.low, bounds.width) + states.potential
        return cls(*(tuple(each.tolist()) for each in (efforts, share * most, states.potential)))

    def raised(self, future: Any, batch: Batch, progress: Any) -> Any:
        """The shaped values of a batch's next states, none of the nearer ones below its hope."""
        efforts, worth, potential = map(jnp.array, self)
        after, left = batch.next_states, 1 - progress / _FADING
        before = efforts[:-1] if batch.state is None else efforts[batch.state, None]
        least = left * worth[after] - potential[after]
        return jnp.where((efforts[after] < before) & (left > 0), jnp.maximum(future, least), future)


def _efforts(task: RewardMachine) -> Any:
    """The fewest steps and true propositions from each state to a positive reward."""
    automaton = essentials(task).automaton
    wins = np.zeros(automaton.num_nodes, bool)
    wins[automaton.leaves] = payments_of(task, automaton)[automaton.leaf_outputs] > 0
    return Graph(automaton).distances(wins, effort=True)
