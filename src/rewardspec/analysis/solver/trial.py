"""Trying a model against real episodes. A difference is refused, and what is unsure is a doubt."""

import reprlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from math import sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardspec.analysis.solver.frequencies import is_refuted
from rewardspec.analysis.solver.readings import Readings, is_close
from rewardspec.analysis.solver.real_world import CannotStepError, RealWorld, name_of
from rewardspec.analysis.solver.tour import Stroll, Tour
from rewardspec.arrays import Indices
from rewardspec.errors import SpecError
from rewardspec.rewards import Experience

if TYPE_CHECKING:
    from rewardspec.analysis.solver.model import Model

_LEAST_STEPS = 3000
_STEPS_A_STATE = 4
_STEPS_A_TRANSITION = 3
_MOST_STEPS = 20_000
_LANDMARKS = 16
_STROLL = 1000
_RESETS = 200
_STANDARD_ERRORS = 8


class Trial:
    """Real episodes of an environment, each step of which is looked up in its model.

    Args:
        readings: What the labels and function values should come to; `None` without a task.
        rewards_count: Whether the environment's own rewards are part of the problem.
        uncut_steps: A truncation before this step would change the problem.
    """

    def __init__(
        self,
        real: RealWorld,
        model: "Model",
        readings: Readings | None,
        *,
        rewards_count: bool,
        uncut_steps: float,
    ) -> None:
        self._real, self._model, self._readings = real, model, readings
        self._rewards_count, self._uncut_steps = rewards_count, uncut_steps
        self._numbers = {name: number for number, name in enumerate(model.states)}
        self._step_number = 0
        self._listed: dict[tuple[int, int], dict[tuple[int, bool], list[int]]] = defaultdict(dict)
        self._starts, self._taken = Counter[int](), Counter[int]()
        self._paid: dict[tuple[int, ...], list[float]] = defaultdict(list)
        self._wrong_reward = ""

    def run(self) -> list[str]:
        """Raise a `SpecError` at a difference, or return the doubts that remain."""
        doubts = [
            f"The model is that of env.unwrapped: whatever {name} changes is left out."
            for name in self._real.unknown_wrappers
        ]
        if not self._real.can_step:
            return doubts
        try:
            self._play()
        except CannotStepError as error:
            return doubts + [f"The model is unchecked: {error}"] * bool(str(error))
        self._judge_starts()
        self._judge_probabilities()
        return self._judge_rewards() + doubts

    def _play(self) -> None:
        """Find what is rare, visit each observation, take each transition, linger, start often."""
        mdp, start = self._model.mdp, self._model.start
        columns = (c.tolist() for c in (mdp.state, mdp.action, mdp.next_state, mdp.terminated))
        for index, (state, action, after, ends) in enumerate(zip(*columns, strict=True)):
            self._listed[state, action].setdefault((after, ends), []).append(index)

        tour, budget = Tour(mdp, start), _LEAST_STEPS + _STEPS_A_STATE * mdp.num_states
        for marks in (self._landmarks(), np.where(mdp.terminated, -1, mdp.next_state)):
            # The model has no time limit, so what lies beyond one counts too.
            self._follow(tour.aim(marks), budget, overrun=not self._real.unknown_wrappers)
        self._follow(tour.aim(np.where(mdp.terminated, mdp.next_state, -1)), _LEAST_STEPS)
        # Only many draws show a probability.
        least_steps = _LEAST_STEPS if mdp.probability.min() < 1 else 0
        budget = min(_LEAST_STEPS + _STEPS_A_TRANSITION * len(mdp.state), _MOST_STEPS)
        self._follow(tour.aim(np.arange(len(mdp.state)), least_steps), budget)
        self._follow(Stroll(mdp), 1 + _STROLL)
        for _ in range(_RESETS):
            self._reset()

    def _landmarks(self) -> Indices:
        """Marks for the transitions whose reward, termination and label are rarest, as a goal's."""
        mdp, readings = self._model.mdp, self._readings
        labels = [each.true for each in readings.expected] if readings else [None] * len(mdp.state)
        kinds = list(zip(mdp.reward.tolist(), mdp.terminated.tolist(), labels, strict=True))
        rarest = Counter(kinds).most_common()[-_LANDMARKS:]
        marks = {kind: mark for mark, (kind, _) in enumerate(rarest)}
        return np.array([marks.get(kind, -1) for kind in kinds])

    def _follow(self, guide: Tour | Stroll, budget: int, overrun: bool = False) -> None:
        """Play until the guide has seen all, or the budget is spent. A reset counts as a step."""
        mdp, limit = self._model.mdp, self._real.time_limit
        state, obs = None, None
        for _ in range(budget):
            if guide.is_over:
                break
            if state is None or (action := guide.action(state)) is None:
                state, obs = self._reset()
                continue
            transitions, obs, truncated = self._step(state, obs, action)
            guide.saw(transitions)
            if overrun and limit and self._step_number >= limit:
                truncated = False
            is_done = truncated or mdp.terminated.item(transitions[0])
            state = None if is_done else mdp.next_state.item(transitions[0])

    def _reset(self) -> tuple[int, Any]:
        model, obs, self._step_number = self._model, self._real.reset(), 0
        if self._readings:
            self._readings.labeller.reset()
        state = self._numbers.get(name_of(obs))
        if state is None or not model.start[state]:
            starts = _some(model.states[state] for state in np.flatnonzero(model.start).tolist())
            found = f"reset gave {_some([name_of(obs)])}, but the model starts in {starts}"
            raise self._wrong("starts", found)
        self._starts[state] += 1
        return state, obs

    def _step(self, state: int, obs: Any, action: int) -> tuple[list[int], Any, bool]:
        """Take a real step. Returns the transitions of the model that it may have been."""
        model, listed = self._model, self._listed[state, action]
        next_obs, reward, terminated, truncated, info = self._real.step(model.actions[action])
        step = Experience(obs, model.actions[action], next_obs, info)
        self._step_number += 1
        arrived = self._numbers.get(name_of(next_obs), -1)
        if not (fitting := listed.get((arrived, terminated))):
            if (arrived, not terminated) in listed:
                found = f"with terminated={terminated}, but the model has {not terminated}"
                raise self._wrong("terminations", f"{self._place(step)} {found}")
            found = f"but in the model it leads to {_some(model.states[to] for to, _ in listed)}"
            raise self._wrong("transitions", f"{self._place(step)}, {found}")
        if truncated and not terminated and self._step_number < self._uncut_steps:
            raise SpecError(
                f"The model lacks a time limit: {self._place(step)} with truncated=True, and a "
                'reward with pay="end" is paid there. Let gymnasium.wrappers.TimeLimit alone cut '
                "episodes short."
            )
        if self._readings:
            fitting = self._reading_alike(self._readings, fitting, step, terminated)
        if self._rewards_count:
            fitting = self._paying_alike(fitting, step, reward)
        self._taken[fitting[0]] += 1
        return fitting, next_obs, truncated

    def _reading_alike(
        self, readings: Readings, fitting: list[int], step: Experience, terminated: bool
    ) -> list[int]:
        reading, alike = readings.read(step, terminated), []
        for index in fitting:
            if not (found := reading.difference(readings.expected[index])):
                alike.append(index)
        if found and not alike:
            raise SpecError(
                f"The {found[0]} is not the model's: {self._place(step)} and it was {found[1]}, "
                f"but on that transition of the model it is {found[2]}. "
                + (readings.remedy(step, index) or self._real.remedy)
            )
        return alike

    def _paying_alike(self, fitting: list[int], step: Experience, reward: Any) -> list[int]:
        listed = self._model.mdp.reward
        try:
            paid = float(reward.item() if isinstance(reward, np.ndarray) else reward)
        except (TypeError, ValueError):
            raise self._wrong(
                "rewards", f"{self._place(step)} and paid {_some([reward])}"
            ) from None
        self._paid[tuple(fitting)].append(paid)
        alike = [index for index in fitting if is_close(listed.item(index), paid)]
        if not alike and not self._wrong_reward:
            self._wrong_reward = (
                f"{self._place(step)} and paid {paid:g}, but the model pays "
                + _some(listed[fitting].tolist())
            )
        return alike or fitting

    def _judge_rewards(self) -> list[str]:
        """A table may hold the mean of a noisy reward, so only a wrong mean is a difference."""
        if not self._wrong_reward:
            return []
        mdp = self._model.mdp
        errors = [
            np.array(paid) - np.average(mdp.reward[[*alike]], weights=mdp.probability[[*alike]])
            for alike, paid in self._paid.items()
        ]
        pooled, noise = np.concatenate(errors), max(sample.std() for sample in errors)
        for sample, spread in [(pooled, pooled.std()), *((sample, noise) for sample in errors)]:
            if not abs(sample.mean()) <= _STANDARD_ERRORS * spread / sqrt(len(sample)):
                raise self._wrong("rewards", self._wrong_reward)
        return [f"The model's rewards are taken as the means of noisy ones: {self._wrong_reward}."]

    def _judge_starts(self) -> None:
        model = self._model
        counts = np.array([self._starts[state] for state in range(len(model.start))])
        if is_refuted(model.start.tolist(), counts.tolist(), tests=1):
            state = np.abs(counts - counts.sum() * model.start).argmax()
            raise self._wrong(
                "starts",
                f"{counts[state]} of {counts.sum()} real episodes began in "
                f"{model.states[state]!r}, but the model's probability is {model.start[state]:.3g}",
            )

    def _judge_probabilities(self) -> None:
        """Actions with equal probabilities are pooled too, since each alone is tried seldom."""
        model, mdp = self._model, self._model.mdp
        pools = defaultdict(list)
        by_chance = [index for index in self._taken if mdp.probability.item(index) < 1]
        for pair in sorted({(mdp.state.item(i), mdp.action.item(i)) for i in by_chance}):
            kinds = [kind for each in self._listed[pair].values() for kind in self._kinds(each)]
            if len(kinds) > 1:
                pools[tuple(sum(map(mdp.probability.item, kind)) for kind in kinds)].append(kinds)
        for chances, members in pools.items():
            counts = np.array([[sum(self._taken[i] for i in kind) for kind in m] for m in members])
            samples = [counts.sum(axis=0).tolist(), *counts.tolist()]
            if any(is_refuted(chances, sample, 2 * len(self._listed)) for sample in samples):
                gaps = np.abs(counts - counts.sum(axis=1, keepdims=True) * np.array(chances))
                row, column = divmod(int(gaps.argmax()), len(chances))
                obs, action, next_obs = model.transitions()[members[row][column][0]]
                raise self._wrong(
                    "probabilities",
                    f"in real episodes, action {action!r} led from {obs!r} to {next_obs!r} "
                    f"{counts[row, column]} times out of {counts[row].sum()}, but the model's "
                    f"probability is {chances[column]:.3g}",
                )

    def _kinds(self, transitions: list[int]) -> list[list[int]]:
        """Transitions to one observation, in groups that a real step cannot tell apart."""
        rewards, readings = self._model.mdp.reward, self._readings
        are_rewards_exact = self._rewards_count and not self._wrong_reward

        def differ(one: int, other: int) -> bool:
            if readings and readings.expected[one].difference(readings.expected[other]):
                return True
            return are_rewards_exact and not is_close(rewards.item(one), rewards.item(other))

        kinds: dict[int, list[int]] = {}
        for index in transitions:
            first = next((first for first in kinds if not differ(first, index)), index)
            kinds.setdefault(first, []).append(index)
        return list(kinds.values())

    def _place(self, step: Experience) -> str:
        return (
            f"on step {self._step_number} of a real episode, action {step.action!r} led from "
            f"{_some([name_of(step.obs)])} to {_some([name_of(step.next_obs)])}"
        )

    def _wrong(self, part: str, found: str) -> SpecError:
        return SpecError(f"The model's {part} are wrong: {found}. {self._real.remedy}")


def _some(things: Iterable[Any]) -> str:
    distinct = list(dict.fromkeys(map(reprlib.repr, things)))
    return " or ".join(distinct[:4] + ["others"] * (len(distinct) > 4))
