"""Training with no task: gather steps, and replay each under random options."""

import math
from dataclasses import replace
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from rewardspec.agents.deep.actions import Ranges, actions_in, diverged
from rewardspec.agents.deep.agent import is_finite
from rewardspec.agents.deep.encoder import Encoder
from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.learner import key_of
from rewardspec.agents.run import TrainingRun
from rewardspec.agents.universal import learner
from rewardspec.agents.universal.controls import controls_of, joint_shape
from rewardspec.agents.universal.counts import count, count_exactly
from rewardspec.agents.universal.explorer import Explorer, Guide
from rewardspec.agents.universal.network import OptionNetwork
from rewardspec.agents.universal.options import after_steps
from rewardspec.agents.universal.practice import Practice
from rewardspec.agents.universal.settings import UniversalSettings
from rewardspec.agents.universal.skills import Skills, sample_places
from rewardspec.agents.universal.sources import source_for
from rewardspec.agents.universal.steps import LabelTable, StepStore
from rewardspec.arrays import Floats
from rewardspec.errors import LimitError
from rewardspec.product.environments import episode_limit

_WARM_UP, _REVIEWS, _THINNING = 0.1, 20, 8
_EPSILON, _NEW_IN_A_SMALL_WORLD, _GUIDED_EVERY = 0.5, 0.1, 4
_HIGHEST_GAMMA, _HIGHEST_IN_A_STRIDE = 0.99, 0.95
_FEWEST_SLOTS, _SMALLEST_BUFFER = 8, 5_000
_BYTES_AT_ONCE = 2**23
_RISING_UPDATES, _REALIGN_EVERY, _BATCHES_TO_REALIGN = 100, 100, 8


class Training:
    """`reading` is the `run` with one task, which names every proposition and never ends."""

    def __init__(self, run: TrainingRun, reading: TrainingRun, settings: UniversalSettings) -> None:
        self._run, self._settings, self._names = run, settings, reading.tasks[0].propositions
        self._random = np.random.default_rng(run.seed)
        self._limit = episode_limit(run.env, settings.max_episode_steps)
        self._updates = settings.updates or min(run.steps, 22_000 + run.steps // 80)
        space, self._actions = run.observation_space, actions_in(run.env.action_space)
        features, controls = Features.of(space), controls_of(self._actions)
        design = features, Encoder.of(space, features.parts), settings.hidden
        self._network = OptionNetwork(*design, slots=0, controls=controls, masked=bool(run.view))
        self._step_bytes = sum(array.nbytes for array in features.blank()) + 4 * controls[0] + 6
        self._store = StepStore(features, controls[0], self._buffer_size())
        self._table, self._practice = LabelTable(len(self._names)), Practice(run, self._random)
        source = source_for(reading, features, self._actions, self._limit)
        self.evaluates_apart = source.is_compiled
        self._explorer = Explorer(
            source, self._actions, self._store, self._table, self._random, is_masked=bool(run.view)
        )
        self._explorer.stride = settings.stride or 1
        self._epsilon = _EPSILON if settings.epsilon is None else settings.epsilon
        self._progress: Any = None
        self._updated, self._scheduled, self._reviews, self._thinning = 0, 0.0, 0, 1

    def advance(self, done: int, until: int) -> None:
        """Updates come mostly late, when there are the most steps to learn from."""
        if self._updated:
            guide = Guide(self._network, self._progress.target, self._options(), self._gamma)
            self._explorer.gather(until - done, self._epsilon, guide)
        else:
            self._explorer.gather(until - done, 1.0, None)
        if (share := (until / self._run.steps - _WARM_UP) / (1 - _WARM_UP)) <= 0:
            return
        if not self._updated:
            self._end_warm_up()
        self._make_room()
        if share * _REVIEWS > self._reviews:
            self._review(until)
        before, self._scheduled = self._scheduled, share**2
        number = math.ceil(self._updates * self._scheduled) - math.ceil(self._updates * before)
        self._update(np.linspace(before, self._scheduled, math.ceil(number / self._thinning)))
        if not is_finite(self._progress.target):
            raise diverged(f"within {until:,} steps")

    def skills(self, step: int, may_count: bool = True) -> Skills:
        self._make_room()
        truths, random = self._table.truths, np.random.default_rng([self._run.seed, step])
        return Skills(
            self._network,
            self._progress.target,
            self._actions,
            self._names,
            truths,
            *sample_places(self._store, len(truths), random),
            count(self._store, joint_shape(self._actions), random) if may_count else None,
            float(self._progress.error),
            self._gamma,
            self._run.gamma,
            self._limit,
            self._explorer.stride,
        )

    @property
    def _gamma(self) -> float:
        """Nearer to 1, a wasted step would cost less than the network's error."""
        in_a_stride = _HIGHEST_IN_A_STRIDE ** (1 / self._explorer.stride)
        return float(min(self._run.gamma, _HIGHEST_GAMMA, in_a_stride))

    def _end_warm_up(self) -> None:
        self._table.is_closed = True
        # Where one step changes little, the values of the actions differ too little to be learned.
        is_smooth = isinstance(self._actions, Ranges) or any(
            (part % 1).any() for part in self._some_observations() if part.dtype.kind == "f"
        )
        if is_smooth and not self._settings.stride:
            self._explorer.stride = self._store.natural_stride()

    def _review(self, step: int) -> None:
        self._reviews += 1
        if self._updated:
            self._practice.plan_some(lambda: self.skills(step, may_count=False))
        shape = joint_shape(self._actions)
        is_small = bool(count_exactly(self._store, shape, _NEW_IN_A_SMALL_WORLD))
        # Counts need every action tried everywhere, and goals keep leading back to the same places.
        if self._settings.epsilon is None:
            self._epsilon = 1.0 if is_small and self._reviews % _GUIDED_EVERY else _EPSILON
        # While they cover the world, the network has little to do.
        if not self._settings.updates:
            self._thinning = _THINNING if is_small and count_exactly(self._store, shape) else 1

    def _update(self, schedule: Floats) -> None:
        """Once for each of these shares of all the updates."""
        size, random, stride = self._settings.batch_size, self._random, self._explorer.stride
        places, options = self._store.starts_of_strides(stride), self._options()
        if not len(places):
            return

        def drawn(rows: int) -> learner.Batch:
            steps = self._store.take_strides(random.choice(places, rows), stride)
            option = options.take(random.integers(len(options.goal), size=rows))
            earned, discount, rest = after_steps(option, steps.label, steps.terminated, self._gamma)
            return learner.Batch(
                steps.obs, option, steps.choices, earned, discount, steps.next_obs, rest
            )

        at_once = _BYTES_AT_ONCE // (size * (self._step_bytes + 16 * self._network.slots)) or 1
        for first in range(0, len(schedule), at_once):
            shares = schedule[first : first + at_once].tolist()
            batches = drawn(size * len(shares))
            # JAX would otherwise queue every batch in memory.
            self._progress.target.marks.block_until_ready()
            for number, share in enumerate(shares):
                if self._updated % _REALIGN_EVERY == 0:
                    inputs = drawn(_BATCHES_TO_REALIGN * size)[:2]
                    self._progress = learner.realign(self._network, self._progress, *inputs)
                self._updated += 1
                rate = min(self._updated / _RISING_UPDATES, 1.02 - share)
                batch = jax.tree.map(itemgetter(slice(number * size, (number + 1) * size)), batches)
                rate *= self._settings.learning_rate
                self._progress = learner.update(self._network, self._progress, batch, rate)

    def _options(self) -> Any:
        return self._practice.options(self._table.truths, self._network.slots)

    def _make_room(self) -> None:
        """A slot in the network for each label so far. What the others have learned stays."""
        old = self._progress
        if len(self._table.truths) > self._network.slots:
            slots = _FEWEST_SLOTS * math.ceil(len(self._table.truths) / _FEWEST_SLOTS)
            self._network = replace(self._network, slots=slots)
            self._progress = learner.begin(self._network, key_of(self._run.seed))
        if not self._updated:
            self._progress = self._with_moments(self._progress)
        elif self._progress is not old:
            self._progress = jax.tree.map(_overlaid, self._progress, old)

    def _with_moments(self, progress: learner.Progress) -> learner.Progress:
        features = np.asarray(self._network.features.encode(self._some_observations()))
        state = progress.online.encoder
        moments = state.moments._replace(mean=features.mean(axis=0), variance=features.var(axis=0))
        weights = progress.online._replace(encoder=state._replace(moments=moments))
        return progress._replace(online=weights, target=weights)

    def _some_observations(self) -> list[Any]:
        rows = min(max(_BYTES_AT_ONCE // self._step_bytes, 256), 10_000)
        random = np.random.default_rng(self._run.seed)
        return self._store.take(random.choice(self._store.places, rows)).obs

    def _buffer_size(self) -> int:
        """An episode of one step takes two places."""
        most, wanted = self._settings.max_memory, 2 * self._run.steps + 1
        if (size := min(wanted, most // self._step_bytes)) < min(wanted, _SMALLEST_BUFFER):
            raise LimitError(
                f"A step takes {self._step_bytes:,} bytes, so {_SMALLEST_BUFFER:,} of them are "
                f"past the limit max_memory = {most / 1e9:.3g} GB. Raise it (in bytes), or shrink "
                "the observations."
            )
        return size


def _overlaid(fresh: Any, old: Any) -> Any:
    merged = np.array(fresh)
    merged[tuple(map(slice, old.shape))] = old
    return jax.device_put(merged)
