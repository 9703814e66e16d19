"""How the agent gathers steps with no task: it sets itself goals, and holds random actions."""

from typing import Any, NamedTuple

import jax
import numpy as np

from rewardspec.agents.deep.actions import Actions
from rewardspec.agents.universal.controls import as_action, controls_of
from rewardspec.agents.universal.network import OptionNetwork, Weights, best
from rewardspec.agents.universal.options import Option
from rewardspec.agents.universal.sources import Source
from rewardspec.agents.universal.steps import LabelTable, Steps, StepStore

_STEPS_AT_ONCE = 256
# Short holds are the commonest, as in Dabney et al. (2021).
_HOLDS = np.arange(1, 65)
_HOLD_CHANCES = _HOLDS**-2.0 / (_HOLDS**-2.0).sum()
_HOLD_BELOW, _MEAN_HOLD = _HOLD_CHANCES.cumsum()[:-1], _HOLDS @ _HOLD_CHANCES


class Guide(NamedTuple):
    """A network, and options to pursue. Each step gives one up with the chance 1 − `gamma`."""

    network: OptionNetwork
    weights: Weights
    options: Option
    gamma: float


class Explorer:
    """Fills the store. It holds each action for `stride` steps, or a multiple of that."""

    def __init__(
        self,
        source: Source,
        actions: Actions,
        store: StepStore,
        table: LabelTable,
        random: np.random.Generator,
        is_masked: bool,
    ) -> None:
        self._source, self._actions, self._store, self._table = source, actions, store, table
        self._rows, (choices, self._alternatives) = len(source.obs[0]), controls_of(actions)
        self._held = np.zeros((self._rows, choices), np.int32)
        self._hold, self._random, self.stride = np.zeros(self._rows, int), random, 1
        self._is_masked = is_masked

    def gather(self, steps: int, epsilon: float, guide: Guide | None) -> None:
        """Store so many steps. About the share `epsilon` are random, and the others guided."""
        random, waiting = self._random, list[Any]()
        pursued = random.integers(len(guide.options.goal) if guide else 1, size=self._rows)
        while steps > 0:
            obs = self._source.obs
            self._start_random_holds(epsilon)
            if guide and (is_free := self._hold == 0).any():
                greedy = best(guide.network, guide.weights, obs, guide.options.take(pursued))[0]
                self._held[is_free], self._hold[is_free] = np.asarray(greedy)[is_free], self.stride
            if self._is_masked:
                self._leave_masked(obs[-1])
            choices = self._held.copy()
            outcome = self._source.step(as_action(self._actions, choices))
            stepped = outcome.stepped & (outcome.stepped.cumsum() <= steps)
            label = np.zeros(self._rows, np.int32)
            label[stepped] = self._table.numbers(outcome.truths[stepped])
            step = Steps(obs, choices, outcome.next_obs, label, outcome.terminated)
            waiting.append((step, outcome.done, stepped))
            steps -= stepped.sum()
            self._hold = np.where(outcome.done, 0, self._hold - 1)
            if guide:
                goals, gives_up = guide.options.goal, random.random(self._rows) > guide.gamma
                if (is_over := outcome.done | gives_up | (label == goals[pursued])).any():
                    pursued[is_over] = random.integers(len(goals), size=is_over.sum())
            if len(waiting) == _STEPS_AT_ONCE or steps == 0:
                self._put_away(*jax.tree.map(lambda *parts: np.stack(parts), *waiting))
                waiting.clear()

    def _start_random_holds(self, epsilon: float) -> None:
        random, chance = self._random, epsilon / (epsilon + (1 - epsilon) * _MEAN_HOLD)
        if (starts := (self._hold == 0) & (random.random(self._rows) < chance)).any():
            strides = _HOLDS[_HOLD_BELOW.searchsorted(random.random(starts.sum()))]
            self._hold[starts] = self.stride * strides
            self._held[starts] = random.integers(self._alternatives, size=self._held[starts].shape)

    def _leave_masked(self, masks: Any) -> None:
        for held, mask in zip(self._held, masks, strict=True):
            if not mask[held.item()]:
                held[:] = self._random.choice(np.flatnonzero(mask))

    def _put_away(self, steps: Steps, done: Any, stepped: Any) -> None:
        """From `[time, row]`, one episode's steps at a time."""
        for row in range(self._rows):
            times = np.flatnonzero(stepped[:, row])
            for run in np.split(times, np.flatnonzero(done[times, row]) + 1):
                if len(run):
                    self._store.add(jax.tree.map(lambda a, at=(run, row): a[at], steps))
