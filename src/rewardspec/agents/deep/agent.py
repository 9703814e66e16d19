"""The agent that the deep learners return."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.actions import action_at, note_tuples, restored_actions
from rewardspec.agents.agent import Agent, Arrays
from rewardspec.agents.deep.features import Features, Part
from rewardspec.agents.deep.learner import DeepLearner
from rewardspec.agents.deep.networks import Perceptron, QFunction, ReturnRange
from rewardspec.agents.deep.tensors import write_tensors
from rewardspec.arrays import Floats
from rewardspec.errors import SpecError
from rewardspec.machine import RewardMachine
from rewardspec.product.task_states import TaskStates

_DESIGNS: dict[str, Any] = {kind.design: kind for kind in Perceptron.__subclasses__()}


class DeepAgent(Agent):
    """Asks a network for its actions. In a terminal state, it takes the first."""

    kind = "deep"

    def __init__(
        self,
        tasks: Sequence[Any],
        parts: Sequence[Part],
        actions: NDArray[Any],
        potential: Floats,
        q: QFunction,
        stacked: Any,
    ) -> None:
        """The first axis of `stacked` holds one set of parameters in all, or one for each task."""
        super().__init__(tasks)
        self._features, self._actions, self._potential = Features(parts), actions, potential
        self._q, self._stacked, self._states = q, jax.device_put(stacked), TaskStates(tasks)
        self._is_per_task = len(jax.tree.leaves(stacked)[0]) > 1

    @classmethod
    def of(cls, learner: DeepLearner, actions: NDArray[Any], stacked: Any) -> Self:
        states, parts = learner.states, learner.features.parts
        return cls(states.tasks, parts, actions, states.potential, learner.algorithm.q, stacked)

    def _value(self, obs: Any, q: int, task: int) -> float:
        return self._best(obs, q, task)[1]

    def _act(self, obs: Any, q: int, task: int) -> Any:
        return action_at(self._actions, self._best(obs, q, task)[0])

    def _best(self, obs: Any, q: int, task: int) -> tuple[int, float]:
        arrays, state = self._features.read(obs), self._states.of_task[task].item(q)
        if state == self._states.end:
            return 0, 0.0
        own = task if self._is_per_task else None
        number, value = _greedy(self._q, self._features, self._stacked, own, arrays, state)
        return int(number), float(value) + self._potential.item(state)

    def _write(self, path: Path, header: dict[str, Any], arrays: Arrays) -> None:
        write_tensors(path, header, arrays)

    def _stored(self) -> tuple[dict[str, Any], Arrays]:
        network, bounds = self._q
        if not isinstance(network, Perceptron):
            raise SpecError(f"A saved agent cannot hold a {type(network).__name__}.")
        own = {
            "design": network.design,
            "hidden": network.hidden,
            # Which set of parameters each state uses.
            "lanes": [*(self._states.task * self._is_per_task).tolist(), 0],
            "bounds": bounds and bounds._asdict(),
            "observation": [part._asdict() for part in self._features.parts],
            **note_tuples(self._actions),
        }
        arrays = {"actions": self._actions, "potential": self._potential}
        for depth, (weights, biases) in enumerate(jax.device_get(self._stacked)):
            arrays[f"weights_{depth}"], arrays[f"biases_{depth}"] = weights, biases
        return own, arrays

    @classmethod
    def _restored(cls, tasks: Sequence[RewardMachine], own: dict[str, Any], arrays: Arrays) -> Self:
        parts, states = [Part(**part) for part in own["observation"]], TaskStates(tasks).end
        actions = restored_actions(own, arrays["actions"])
        potential, hidden = arrays["potential"], tuple(own["hidden"])
        network = _DESIGNS[own["design"]](Features(parts).size, hidden, states, len(actions))
        bounds = own["bounds"] and ReturnRange(**{k: tuple(v) for k, v in own["bounds"].items()})
        layers = [(arrays[f"weights_{n}"], arrays[f"biases_{n}"]) for n in range(len(hidden) + 1)]
        sets = len(tasks) if any(own["lanes"]) else 1
        shapes = [(sets, *shape) for layer in network.shapes for shape in layer]
        if [array.shape for layer in layers for array in layer] != shapes:
            raise ValueError("the layers do not fit the network")
        if {len(potential), *map(len, bounds or ())} != {states + 1}:
            raise ValueError("the heads do not fit the tasks")
        if not is_finite(layers):
            raise ValueError("a weight is not a number")
        return cls(tasks, parts, actions, potential, QFunction(network, bounds), layers)


def is_finite(parameters: Any) -> bool:
    return all(np.isfinite(array).all() for array in jax.tree.leaves(parameters))


@partial(jax.jit, static_argnums=(0, 1))
def _greedy(
    q: QFunction, features: Features, stacked: Any, own: Any, arrays: Any, state: Any
) -> Any:
    parameters = jax.tree.map(lambda sets: sets[0 if own is None else own], stacked)
    return q.greedy(parameters, features.encode(arrays), state)
