"""The agent that the deep learners return."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.agent import Agent, Arrays
from rewardspec.agents.deep.features import Features, Part
from rewardspec.agents.deep.learner import Policy
from rewardspec.agents.deep.networks import Layers, Network
from rewardspec.agents.deep.outputs import Range
from rewardspec.agents.deep.plan import Plan
from rewardspec.agents.deep.tensors import write_tensors
from rewardspec.agents.rows import Rows
from rewardspec.agents.spaces import action_at
from rewardspec.arrays import Floats
from rewardspec.machine import RewardMachine

greedy = jax.jit(Policy.greedy, static_argnums=0)


class DeepAgent(Agent):
    """Asks a network for its actions. In a terminal state, it takes the first."""

    kind = "deep"

    def __init__(
        self,
        tasks: Sequence[RewardMachine],
        features: Features,
        actions: NDArray[Any],
        potential: Floats,
        policy: Policy,
        layers: Layers,
    ) -> None:
        super().__init__(tasks)
        self._features, self._actions, self._potential = features, actions, potential
        self._policy, self._layers = policy, jax.device_put(layers)
        self._rows = Rows(tasks)

    @classmethod
    def of(cls, plan: Plan, layers: Layers) -> Self:
        """`layers` has the learner's lanes, or one for each task."""
        policy = plan.learner.policy
        if len(layers[0][0]) > 1:
            policy = policy._replace(lanes=plan.task_of_row)
        return cls(plan.lesson.tasks, plan.features, plan.actions, plan.potential, policy, layers)

    def value(self, obs: Any, q: int, task: int = 0) -> float:
        """The discounted, unshaped return that the agent expects, less any `extra` potential."""
        return self._best(obs, *self._checked(q, task))[1]

    def _act(self, obs: Any, q: int, task: int) -> Any:
        return action_at(self._actions, self._best(obs, q, task)[0])

    def _best(self, obs: Any, q: int, task: int) -> tuple[int, float]:
        features, head = self._features(obs), self._rows.of_task[task].item(q)
        if head == self._rows.terminal:
            return 0, 0.0
        number, value = greedy(self._policy, self._layers, features, head)
        return int(number), float(value) + self._potential.item(head)

    def _write(self, path: Path, header: dict[str, Any], arrays: Arrays) -> None:
        write_tensors(path, header, arrays)

    def _stored(self) -> tuple[dict[str, Any], Arrays]:
        network, lanes, bounds = self._policy
        own = {
            "design": network.design,
            "hidden": network.hidden,
            "lanes": lanes,
            "bounds": bounds and bounds._asdict(),
            "observation": [part._asdict() for part in self._features.parts],
        }
        arrays = {"actions": self._actions, "potential": self._potential}
        for depth, (weights, biases) in enumerate(jax.device_get(self._layers)):
            arrays[f"weights_{depth}"], arrays[f"biases_{depth}"] = weights, biases
        return own, arrays

    @classmethod
    def _restored(cls, tasks: Sequence[RewardMachine], own: dict[str, Any], arrays: Arrays) -> Self:
        features, rows = Features([Part(**part) for part in own["observation"]]), Rows(tasks)
        actions, potential, hidden = arrays["actions"], arrays["potential"], tuple(own["hidden"])
        network = Network(own["design"], features.size, hidden, rows.terminal, len(actions))
        bounds = own["bounds"] and Range(tuple(own["bounds"]["low"]), tuple(own["bounds"]["width"]))
        policy = Policy(network, tuple(own["lanes"]), bounds)
        layers: Any = [
            (arrays[f"weights_{n}"], arrays[f"biases_{n}"]) for n in range(len(hidden) + 1)
        ]
        shapes = [(policy.num_lanes, *shape) for layer in network.shapes for shape in layer]
        if [array.shape for layer in layers for array in layer] != shapes:
            raise ValueError("the layers do not fit the network")
        if {len(potential), len(policy.lanes), *map(len, bounds or ())} != {len(rows)}:
            raise ValueError("the heads do not fit the tasks")
        if not is_finite(layers):
            raise ValueError("a weight is not a number")
        return cls(tasks, features, actions, potential, policy, layers)


def is_finite(layers: Layers) -> bool:
    return all(np.isfinite(array).all() for layer in layers for array in layer)
