"""The agent that the deep learners return."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from rewardspec.agents.actions import note_tuples, restored_actions
from rewardspec.agents.agent import Agent, Arrays
from rewardspec.agents.deep.actions import Actions, Choices, Ranges
from rewardspec.agents.deep.encoder import Encoded, Encoder
from rewardspec.agents.deep.features import Features, Part
from rewardspec.agents.deep.learner import DeepLearner, key_of
from rewardspec.agents.deep.networks import (
    NetworkPerState,
    Perceptron,
    Policy,
    QFunction,
    Readout,
    ReturnRange,
    SharedTrunk,
    StateAsInput,
)
from rewardspec.agents.deep.sac import ActorCritic
from rewardspec.agents.deep.tensors import named_leaves, write_tensors
from rewardspec.arguments import index
from rewardspec.arrays import Floats
from rewardspec.errors import SpecError
from rewardspec.machine import RewardMachine
from rewardspec.product.task_states import TaskStates

_DESIGNS = {design.design: design for design in (SharedTrunk, NetworkPerState, StateAsInput)}
_ACTOR_CRITIC = "actor-critic"


class DeepAgent(Agent):
    """Asks a network for its actions. Once its task is over, it takes the first, or the middle."""

    kind = "deep"

    def __init__(
        self,
        states: TaskStates,
        parts: Sequence[Part],
        actions: Actions,
        potential: Floats,
        policy: Policy,
        stacked: Any,
    ) -> None:
        """The first axis of `stacked` holds one set of parameters in all, or one for each task."""
        super().__init__(states.tasks)  # type: ignore[arg-type]
        self._features, self._actions, self._potential = Features(parts), actions, potential
        self._policy, self._stacked, self._states = policy, jax.device_put(stacked), states
        self._is_per_task = len(jax.tree.leaves(stacked)[0]) > 1
        self._sets: dict[int, Any] = {}
        # What the potential held beside `potential`. Version 1 of the file does not say.
        self._shaped_by: list[str] | None = None

    @classmethod
    def of(cls, learner: DeepLearner, stacked: Any) -> Self:
        states, parts, policy = learner.states, learner.features.parts, learner.algorithm.policy
        bare = TaskStates(states.tasks, env_reward=states.env_reward)
        agent = cls(bare, parts, learner.actions, states.potential, policy, stacked)
        agent._shaped_by = shaped_by(states)
        return agent

    @property
    def _design(self) -> dict[str, Any]:
        """The settings that make such a network."""
        own = description(self._policy)
        is_shared = own["design"] in (SharedTrunk.design, _ACTOR_CRITIC)
        network = "shared" if is_shared else "separate"
        return {"network": network, "hidden": own["hidden"], "encode": bool(own["encoder"])}

    def _value(self, obs: Any, q: int, task: int) -> float:
        arrays, state = self._features.read(obs), self._states.of_task[task].item(q)
        if state == self._states.end:
            return 0.0
        parameters = self._parameters(task)
        value = _ask(self._policy, "value", self._features, parameters, arrays, state)
        if self._policy.readout.bounds is None and hasattr(parameters, "encoder"):
            value *= parameters.encoder.moments.reward_scale
        return float(value) + self._potential.item(state)

    def _act(self, obs: Any, q: int, task: int) -> Any:
        arrays, state = self._features.read(obs), self._states.of_task[task].item(q)
        if state == self._states.end:
            return self._actions.for_env(self._actions.blank())
        chosen = _ask(self._policy, "act", self._features, self._parameters(task), arrays, state)
        return self._actions.for_env(np.asarray(chosen))

    def _parameters(self, task: int) -> Any:
        if (own := task * self._is_per_task) not in self._sets:
            self._sets[own] = jax.tree.map(lambda sets: sets[own], self._stacked)
        return self._sets[own]

    def _write(self, path: Path, header: dict[str, Any], arrays: Arrays) -> None:
        write_tensors(path, header, arrays)

    def _stored(self) -> tuple[dict[str, Any], Arrays]:
        (bounds,) = self._policy.readout
        own = {
            **description(self._policy),
            # Which set of parameters each state uses.
            "lanes": [*(self._states.task * self._is_per_task).tolist(), 0],
            "bounds": bounds and bounds._asdict(),
            "env_reward": self._states.env_reward,
            "shaped_by": self._shaped_by,
            "observation": [part._asdict() for part in self._features.parts],
            "masked": getattr(self._policy, "masked", 0),
            **note_tuples(self._actions.table),
        }
        arrays = {"actions": self._actions.table, "potential": self._potential}
        return own, arrays | _by_name(jax.device_get(self._stacked))

    @classmethod
    def _restored(cls, tasks: Sequence[RewardMachine], own: dict[str, Any], arrays: Arrays) -> Self:
        parts = [Part(**part) for part in own["observation"]]
        states = TaskStates(tasks, env_reward=own.get("env_reward", 0.0))
        kind = Ranges if own["design"] == _ACTOR_CRITIC else Choices
        actions, potential = kind(restored_actions(own, arrays["actions"])), arrays["potential"]
        policy = _described(own, Features(parts), states.end, actions)
        like = jax.eval_shape(policy.begin, key_of(0))
        sets, expected = len(tasks) if any(own["lanes"]) else 1, _by_name(like)
        if any(arrays[name].shape != (sets, *leaf.shape) for name, leaf in expected.items()):
            raise ValueError("the layers do not fit the network")
        if {len(potential), *map(len, policy.readout.bounds or ())} != {states.end + 1}:
            raise ValueError("the heads do not fit the tasks")
        stacked = jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in expected])
        if not is_finite(stacked):
            raise ValueError("a weight is not a number")
        agent = cls(states, parts, actions, potential, policy, stacked)
        agent._shaped_by = own.get("shaped_by")
        return agent


def shaped_by(states: TaskStates) -> list[str]:
    return ["margin"] * bool(states.variables) + ["extra"] * bool(states.extra_at)


def is_finite(parameters: Any) -> bool:
    return all(np.isfinite(array).all() for array in jax.tree.leaves(parameters))


def _by_name(parameters: Any) -> dict[str, Any]:
    if not isinstance(parameters, list):
        return named_leaves(parameters, "parameters")
    pairs = (zip(("weights", "biases"), layer, strict=True) for layer in parameters)
    return {f"{kind}_{depth}": array for depth, pair in enumerate(pairs) for kind, array in pair}


def description(policy: Any) -> dict[str, Any]:
    network = getattr(policy, "network", policy)
    encoder = getattr(network, "encoder", None)
    network = network.network if isinstance(network, Encoded) else network
    if not isinstance(network, Perceptron | ActorCritic):
        raise SpecError(f"A saved agent cannot hold a {type(network).__name__}.")
    design = getattr(network, "design", _ACTOR_CRITIC)
    return {"design": design, "hidden": network.hidden, "encoder": encoder and vars(encoder)}


def _described(own: dict[str, Any], features: Features, states: int, actions: Actions) -> Policy:
    bounds = own["bounds"] and ReturnRange(**{k: tuple(v) for k, v in own["bounds"].items()})
    readout, hidden = Readout(bounds), tuple(own["hidden"])
    design = None if own["design"] == _ACTOR_CRITIC else _DESIGNS[own["design"]]
    masked = index(own.get("masked", 0), "The masked actions", len(actions.table) + 1)
    if design and not own.get("encoder"):
        return QFunction(design(features.size, hidden, states, len(actions.table)), readout, masked)
    encoder = Encoder.described(own["encoder"])
    if design is None:
        return ActorCritic(encoder, hidden, states, actions.blank().size, readout)
    network = design(encoder.size, hidden, states, len(actions.table))
    return QFunction(Encoded(encoder, network), readout, masked)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _ask(
    policy: Policy, what: str, features: Features, parameters: Any, arrays: Any, state: Any
) -> Any:
    return getattr(policy, what)(parameters, features.encode(arrays)[None], state[None])[0]
