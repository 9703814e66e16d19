"""Networks with an output for each state and action, and what such an output means."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rewardspec.machine import RewardMachine, inessentials
from rewardspec.memoryless import paid_by
from rewardspec.product.task_states import TaskStates
from rewardspec.shaping import potentials

Layers = list[tuple[jax.Array, jax.Array]]
"""Each layer's weights and biases."""


class Network(Protocol):
    """A hashable description of a network. Its parameters are any tree of arrays."""

    def begin(self, key: jax.Array) -> Any:
        """Fresh parameters."""

    def outputs(self, parameters: Any, features: jax.Array, states: Any = None) -> jax.Array:
        """`[batch, state, action]`; given a state for each row of `features`, only that one."""


@dataclass(frozen=True)
class Perceptron:
    """What the three designs share. `design` names one in a saved agent."""

    design: ClassVar[str]
    features: int
    hidden: tuple[int, ...]
    states: int
    actions: int

    @property
    def shapes(self) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        raise NotImplementedError

    @property
    def size(self) -> int:
        return sum(math.prod(shape) for layer in self.shapes for shape in layer)

    def begin(self, key: jax.Array) -> Layers:
        """As in the paper."""
        return [(0.1 * w, jnp.full_like(b, 0.1)) for w, b in self._noise(key)]

    def _layers(self, inputs: int, outputs: int, *copies: int) -> list[Any]:
        widths = pairwise([inputs, *self.hidden, outputs])
        return [((*copies, before, after), (*copies, 1, after)) for before, after in widths]

    def _noise(self, key: jax.Array) -> Layers:
        shapes = [shape for layer in self.shapes for shape in layer]
        noise = jax.random.truncated_normal(key, -2, 2, (self.size,))
        pieces = jnp.split(noise, np.cumsum(list(map(math.prod, shapes[:-1]))))
        arrays = list(map(jnp.reshape, pieces, shapes))
        return list(zip(arrays[::2], arrays[1::2], strict=True))

    def _forward(self, layers: Layers, rows: Any, normalise: Any = jnp.asarray) -> jax.Array:
        for depth, (weights, biases) in enumerate(layers):
            rows = (jax.nn.relu(normalise(rows)) if depth else rows) @ weights + biases
        return jnp.asarray(rows)


class SharedTrunk(Perceptron):
    """One normalised trunk, under a duelling head for each state."""

    design = "shared"

    @property
    def shapes(self) -> list[Any]:
        return self._layers(self.features, self.states * (self.actions + 1))

    def begin(self, key: jax.Array) -> Layers:
        gains = [*[1.0] * len(self.hidden), 0.1]
        layers = zip(gains, self._noise(key), strict=True)
        return [(g * len(w) ** -0.5 * w, g * len(w) ** -0.5 * b) for g, (w, b) in layers]

    def outputs(self, layers: Layers, features: jax.Array, states: Any = None) -> jax.Array:
        both = self._forward(layers, features, jax.nn.standardize)
        value, advantages = jnp.split(both.reshape(len(features), -1, self.states), [1], axis=1)
        outputs = (value + advantages - advantages.mean(axis=1, keepdims=True)).swapaxes(1, 2)
        return outputs if states is None else outputs[jnp.arange(len(states)), states, None]


class NetworkPerState(Perceptron):
    """A whole network for each state, as in the paper's deep QRM."""

    design = "per state"

    @property
    def shapes(self) -> list[Any]:
        return self._layers(self.features, self.actions, self.states)

    def outputs(self, layers: Layers, features: jax.Array, states: Any = None) -> jax.Array:
        if states is not None:
            return self._forward([(w[states], b[states]) for w, b in layers], features[:, None])
        copies = jnp.broadcast_to(features, (self.states, *features.shape))
        return self._forward(layers, copies).swapaxes(0, 1)


class StateAsInput(Perceptron):
    """Reads the state as a one-hot input, as in the paper's DQN. It gives one state at a time."""

    design = "per task"

    @property
    def shapes(self) -> list[Any]:
        return self._layers(self.features + self.states, self.actions)

    def outputs(self, layers: Layers, features: jax.Array, states: Any = None) -> jax.Array:
        inputs = jnp.hstack([features, jax.nn.one_hot(states, self.states)])
        return self._forward(layers, inputs)[:, None]


class ReturnRange(NamedTuple):
    """For each state, the least return that shaped rewards can give, and how far the most is.

    A reward n steps away is worth γⁿ, so at γ = 0.9 the values in one task span orders of
    magnitude, and the small ones drown in a network's noise. Where the range is known, an output is
    the logit of the value's share of it. Noise is then relative, and the loss is the cross-entropy.
    """

    low: tuple[float, ...]
    width: tuple[float, ...]

    @classmethod
    def of(cls, states: TaskStates, gamma: float) -> "ReturnRange | None":
        """The range, if the machines alone fix one."""
        tasks = [task for task in states.tasks if isinstance(task, RewardMachine)]
        is_open = states.functions or states.frame_size or len(tasks) < len(states.tasks)
        if is_open or gamma == 1 or (states.shaping and states.shaping.undiscounted):
            return None
        loss, gain = (
            states.gather([np.full(task.num_states, _most(task, sign, gamma)) for task in tasks])
            for sign in (-1, 1)
        )
        width = np.where(loss + gain > 0, loss + gain, 1)
        return cls(tuple((-loss - states.potential).tolist()), tuple(width.tolist()))


class Readout(NamedTuple):
    """How outputs are read as shaped values: by their `bounds`, or else as they are."""

    bounds: ReturnRange | None

    def values(self, outputs: jax.Array, states: Any) -> jax.Array:
        if self.bounds is None:
            return outputs
        low, width = (jnp.array(bound)[states] for bound in self.bounds)
        return low + width * jax.nn.sigmoid(outputs)

    def loss(self, outputs: jax.Array, targets: jax.Array, states: Any) -> tuple[Any, Any]:
        """The loss of each output, which is least at the mean target; and its error."""
        if self.bounds is None:
            return optax.l2_loss(outputs, targets), outputs - targets
        low, width = (jnp.array(bound)[states] for bound in self.bounds)
        shares = ((targets - low) / width).clip(0, 1)
        return optax.sigmoid_binary_cross_entropy(outputs, shares), jax.nn.sigmoid(outputs) - shares


class Policy(Protocol):
    """What an agent acts with. Its methods take a batch of features, and a state for each."""

    @property
    def readout(self) -> Readout: ...

    def begin(self, key: jax.Array) -> Any:
        """Fresh parameters."""

    def act(self, parameters: Any, features: jax.Array, states: Any, noise: Any = 0) -> Any:
        """The best actions; or with standard normal `noise`, those that training tries."""

    def value(self, parameters: Any, features: jax.Array, states: Any) -> jax.Array:
        """The shaped value of the best actions."""


@dataclass(frozen=True)
class QFunction:
    """The policy that is greedy on a network's outputs.

    Attributes:
        masked: How many of the last features are an action mask.
    """

    network: Network
    readout: Readout
    masked: int = 0

    def begin(self, key: jax.Array) -> Any:
        return self.network.begin(key)

    def act(self, parameters: Any, features: jax.Array, states: Any, noise: Any = 0) -> Any:
        return self.allowed(parameters, features, states)[:, 0].argmax(axis=-1)

    def value(self, parameters: Any, features: jax.Array, states: Any) -> jax.Array:
        best = self.allowed(parameters, features, states)[:, 0].max(axis=-1)
        return self.readout.values(best, states)

    def allowed(self, parameters: Any, features: jax.Array, states: Any) -> jax.Array:
        """The network's outputs, with −∞ for each masked action, whether it guesses or not."""
        outputs = self.network.outputs(parameters, features, states)
        if not self.masked:
            return outputs
        mask = jnp.tile(features[:, None, -self.masked :], outputs.shape[-1] // self.masked)
        return jnp.where(mask > 0, outputs, -jnp.inf)


def _most(task: RewardMachine, sign: int, gamma: float) -> float:
    """The most that the rewards of one sign can add up to, even if labels break `exclusive`."""
    rewards = tuple(replace(r, value=max(sign * r.constant, 0)) for r in task.rewards)
    one_sided = replace(task, rewards=rewards, exclusive=())
    left_out = paid_by(*inessentials(one_sided))
    most = float(potentials(one_sided, gamma, kind="+value").max())
    return most + sum(rewards[index].constant for index in left_out) / (1 - gamma)
