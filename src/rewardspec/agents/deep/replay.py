"""A replay buffer as pure functions: uniform, or prioritised (Schaul et al. 2016).

It stores a step once, with its label. What the step means to each state is worked out on replay.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rewardspec.agents.deep.features import Features
from rewardspec.product.task_states import Moves, TaskStates

_ALPHA = 0.6
_FIRST_BETA = 0.4
_LEAST_ERROR = 1e-6
_BLOCK = 128
_STEPS_FOR_A_SPARE_FRAME = 8


class Frame(NamedTuple):
    """An observation as `Features.read` gives it, and what the potential needs of it."""

    arrays: Any
    extra: Any


class StoredStep(NamedTuple):
    """One step of the environment, or several along a first axis.

    Attributes:
        state: The state that the episode was really in.
        label: A bit for each proposition.
        amounts: What each function value came to.
        terminated: The environment's own verdict.
        is_first: Whether it began an episode. If not, `frame` is the previous `next_frame`.
    """

    frame: Any
    action: Any
    next_frame: Any
    state: Any
    label: Any
    amounts: Any
    terminated: Any
    is_first: Any


class Batch(NamedTuple):
    """Steps to learn from. The last three are `[step, state]`, and the rewards are shaped.

    Attributes:
        state: `None` where every state learns. Otherwise the one that does, for each step.
        taken_in: The state that each step's episode was really in.
        arrivals: `[step, state]`, where the step before would have led from each state.
        gamma: The discount for this update, which the learner adds.
    """

    features: Any
    action: Any
    next_features: Any
    state: Any
    rewards: Any
    next_states: Any
    terminated: Any
    taken_in: Any = None
    arrivals: Any = None
    gamma: Any = None

    def only(self, state: Any) -> "Batch":
        """Each step in one of its states."""
        each = self.rewards, self.next_states, self.terminated
        rewards, after, terminated = (jnp.take_along_axis(a, state[:, None], 1) for a in each)
        return self._replace(state=state, rewards=rewards, next_states=after, terminated=terminated)


class Relabeller(NamedTuple):
    """Turns stored steps into a batch: for every state if `counterfactual`, or for their own."""

    features: Features
    states: TaskStates
    counterfactual: bool

    def __call__(self, steps: StoredStep) -> Batch:
        states, frames = self.states, (steps.frame, steps.next_frame)
        moves, extras = self.moves(steps), [frame.extra for frame in frames]
        after, _, rewards = states.step_all(moves, steps.amounts, steps.terminated, extras, jnp)
        features, next_features = (self.features.encode(frame.arrays) for frame in frames)
        seen = features, steps.action, next_features
        batch = Batch(*seen, None, rewards, after, after == states.end, steps.state)
        return batch if self.counterfactual else batch.only(steps.state)

    def moves(self, steps: StoredStep) -> Moves:
        truths = jnp.unpackbits(steps.label, axis=-1, count=len(self.states.propositions))
        return self.states.moves_batch(truths, jnp)


class Ring(NamedTuple):
    """A tree of arrays in which entry n takes the place of entry n − size."""

    arrays: Any

    @classmethod
    def of(cls, example: Any, size: int) -> "Ring":
        return cls(jax.tree.map(lambda a: jnp.zeros((size, *a.shape), a.dtype), example))

    def read(self, numbers: Any) -> Any:
        return jax.tree.map(lambda ring: ring[numbers % len(ring)], self.arrays)

    def write(self, number: Any, entry: Any) -> "Ring":
        return Ring(jax.tree.map(lambda r, e: r.at[number % len(r)].set(e), self.arrays, entry))


class Priorities(NamedTuple):
    """How often each step is replayed.

    Attributes:
        values: For each place, already raised to the power α; padded with 0 to whole blocks.
        highest: The largest value so far, which every new step gets.
    """

    values: jax.Array
    highest: jax.Array

    @classmethod
    def empty(cls, size: int) -> "Priorities":
        return cls(jnp.zeros(size + -size % _BLOCK), jnp.ones(()))

    def draw(self, key: jax.Array, count: int, progress: Any) -> tuple[Any, Any]:
        """Places, and importance weights whose exponent β rises to 1 with the run's `progress`."""
        # A block first, then a place in it: that avoids a running sum over the whole buffer.
        blocks, (for_block, for_place) = self.values.reshape(-1, _BLOCK), jax.random.split(key)
        block = jax.random.choice(for_block, len(blocks), (count,), p=blocks.sum(axis=1))
        places = block * _BLOCK + jax.random.categorical(for_place, jnp.log(blocks[block]))
        lowest = jnp.where(self.values > 0, self.values, jnp.inf).min()
        beta = _FIRST_BETA + (1 - _FIRST_BETA) * progress
        return places, (lowest / self.values[places]) ** beta

    def with_values(self, places: Any, values: jax.Array) -> "Priorities":
        highest = jnp.maximum(self.highest, values.max())
        return Priorities(self.values.at[places].set(values), highest)


class Buffer(NamedTuple):
    """What a `Replay` holds.

    Attributes:
        steps: Each has, as its `frame`, a number in `frames`. Its next frame is the one after.
        added: How many steps it has ever been given.
        live: How many of the latest ones are still whole.
    """

    steps: Ring
    frames: Ring
    added: Any
    frames_added: Any
    live: Any
    priorities: Priorities | None


@dataclass(frozen=True)
class Replay:
    """Keeps the latest `size` steps, and each observation once, in its own dtype.

    An episode has one frame more than it has steps. Where episodes are too short for the spare
    frames to cover that, the oldest steps go sooner.
    """

    size: int
    prioritised: bool
    relabel: Relabeller

    def begin(self, example: StoredStep) -> Any:
        zero = jnp.int32(0)
        steps = Ring.of(example._replace(frame=zero, next_frame=None, is_first=None), self.size)
        priorities = Priorities.empty(self.size) if self.prioritised else None
        return Buffer(steps, Ring.of(example.frame, self._frames), zero, zero, zero, priorities)

    def add(self, buffer: Buffer, step: StoredStep) -> Any:
        frame = buffer.frames_added - 1 + step.is_first
        frames = buffer.frames.write(frame, step.frame).write(frame + 1, step.next_frame)
        entry = step._replace(frame=frame, next_frame=None, is_first=None)
        steps, added = buffer.steps.write(buffer.added, entry), buffer.added + 1
        live = jnp.minimum(buffer.live + 1, self.size)
        # At most two frames were overwritten, so at most the two oldest steps have lost theirs.
        oldest = added - live + jnp.arange(2)
        is_lost = (steps.read(oldest).frame < frame + 2 - self._frames) & (oldest < added)
        if priorities := buffer.priorities:
            priorities = priorities.with_values(buffer.added % self.size, priorities.highest)
            lost = jnp.where(is_lost, oldest % self.size, len(priorities.values))
            priorities = priorities._replace(values=priorities.values.at[lost].set(0, mode="drop"))
        live -= is_lost.sum(dtype=live.dtype)
        return Buffer(steps, frames, added, frame + 2, live, priorities)

    def sample(self, buffer: Buffer, key: jax.Array, count: int, progress: Any) -> tuple[Any, ...]:
        """Places, the `Batch` of the steps there, and their importance weights."""
        if buffer.priorities:
            places, weights = buffer.priorities.draw(key, count, progress)
        else:
            places = buffer.added - buffer.live + jax.random.randint(key, (count,), 0, buffer.live)
            weights = jnp.ones(count)
        steps = buffer.steps.read(places)
        frame, next_frame = (buffer.frames.read(steps.frame + ahead) for ahead in (0, 1))
        batch = self.relabel(steps._replace(frame=frame, next_frame=next_frame))
        earlier, every = buffer.steps.read(places - 1), jnp.arange(self.relabel.states.end)
        follows = (earlier.frame + 1 == steps.frame)[:, None]
        arrivals = jnp.where(follows, self.relabel.moves(earlier).next, every)
        return places, batch._replace(arrivals=arrivals), weights

    def reprioritise(self, buffer: Any, places: Any, errors: jax.Array) -> Any:
        values, priorities = (errors + _LEAST_ERROR) ** _ALPHA, buffer.priorities
        return buffer._replace(priorities=priorities and priorities.with_values(places, values))

    @property
    def _frames(self) -> int:
        return self.size + self.size // _STEPS_FOR_A_SPARE_FRAME + 2
