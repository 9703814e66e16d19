"""One machine's way through an episode: each step's label, its pay, and what `info` says of it."""

from typing import Any, NamedTuple

from rewardspec.labels import Labeller, Labels
from rewardspec.machine import Fired, inputs
from rewardspec.product.guess import labelled
from rewardspec.product.step import Rules, Transition
from rewardspec.product.verdicts import Position, verdicts_of
from rewardspec.rewards import Experience
from rewardspec.success import Success
from rewardspec.wrappers.watch import LabelWatch, warn_of_missed_end

_MOST_REMEMBERED = 2**14
_SUSPECT_RESETS = 10  # An environment checker, or a change of phase, makes a few.


class Progress(NamedTuple):
    """All of an episode's past that matters to the task."""

    state: int
    position: Position
    collected: Fired = Fired()
    is_success: bool = False


_Outcome = tuple[Progress, Transition, dict[str, Any]]


class Follower:
    """Follows episodes whose labels someone else works out.

    Attributes:
        latest: The episode's latest step, if it has taken any.
    """

    def __init__(self, rules: Rules, watch: Any = None) -> None:
        self._watch = watch
        self._take(rules)
        self.progress, self._potential = self.start, 0.0
        self.latest: Transition | None = None
        self._values: Any = None
        self._values_before: Any = None

    def begin(self, rules: Rules, obs: Any, values: Any) -> None:
        """Start an episode under these rules, with these values of their variables."""
        if rules is not self.rules:
            self._take(rules)
        self.progress, self.latest, self._values = self.start, None, values
        self._potential = rules.potential(obs, self.start.state, values)

    def move_to(self, state: int, obs: Any) -> None:
        self.progress = self.progress._replace(state=(state := self.rules.one_state(state)))
        if obs is not None:
            self._potential = self.rules.potential(obs, state, self._values)

    def read(
        self, label: frozenset[str], values: Any, experience: Experience, *ending: bool
    ) -> tuple[Transition, dict[str, Any]]:
        """As `Tracker.step`, but the details are not the caller's to change."""
        self._values_before, self._values = self._values, values
        key: Any = self.progress, label, *ending
        self.progress, step, details = self._remembered.get(key) or self._work_out(key, experience)
        self.latest = step
        return step, details

    def _take(self, rules: Rules) -> None:
        machine: Any = rules.machine
        self.rules, self._variables = rules, rules.variables
        self._names = frozenset(inputs(machine))
        self._success, self._verdicts = Success(machine), verdicts_of(machine)
        self._remembered: dict[tuple[Progress, frozenset[str], bool, bool], _Outcome] = {}
        self.start = Progress(machine.initial, self._verdicts.start)

    def _work_out(
        self, key: tuple[Progress, frozenset[str], bool, bool], experience: Experience
    ) -> _Outcome:
        (state, position, collected, _), label, env_terminated, env_truncated = key
        rules, success = self.rules, self._success
        if self._watch and label not in self._watch.known:
            self._watch.note(label)
        if not label <= self._names:  # The labels may serve other tasks too.
            label &= self._names
        is_fixed = not (rules.has_extra_potential or rules.margins)
        potential = rules.potentials.item(state) if is_fixed else self._potential
        ending = env_terminated, env_truncated
        step = rules.step(state, label, experience, 0.0, *ending, potential, values=self._values)
        self._potential = step.potential
        collected = success.collect(collected, state, step.paid, step.amounts)
        is_success = success.holds(
            collected, step.state, step.amounts, label if env_terminated else None
        )
        position, satisfied = self._verdicts.step(position, label)
        details = {
            "label": label,
            "state": state,
            "next_state": step.state,
            "rewards": step.amounts,
            "satisfied": satisfied,
            "env_reward": 0.0,
            "env_terminated": env_terminated,
            "env_truncated": env_truncated,
            "settings": rules.summary,
        }
        if rules.costs:
            details["costs"] = rules.charges(step.paid, experience)
        outcome = Progress(step.state, position, collected, is_success), step, details
        # From these, a replay buffer works out the step for other machine states.
        if rules.margins:
            details["values"] = self._values_before, self._values
        if rules.reads_experience:
            details["experience"] = experience
        elif is_fixed and rules.remembers:
            if len(self._remembered) == _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = outcome
        return outcome


class Tracker(Follower):
    """Labels and follows the episodes of one environment, or of one agent in it.

    Where the task may change between episodes, `vocabulary` stands for all the tasks.
    """

    def __init__(self, labels: Labels, rules: Rules, vocabulary: Any = None) -> None:
        named = rules.machine if vocabulary is None else vocabulary
        self._labeller, self._missed_ends = Labeller(labels, [named]), 0
        super().__init__(rules, LabelWatch(named, self._labeller))

    @property
    def label_objects(self) -> list[Any]:
        return self._labeller.resettable

    def reset(self, obs: Any, info: dict[str, Any], rules: Rules | None = None) -> None:
        self._labeller.reset()
        self._watch.claim()
        rules, values = rules or self.rules, None
        if variables := rules.variables:
            values = self._labeller.measure_start(obs, info, variables)
        self.begin(rules, obs, values)

    def review(self) -> None:
        """Look for mistakes in an episode that is about to be left."""
        self._watch.count_episodes(self.latest is not None)
        if self.latest and not self.latest.done and self.rules.pays_at_end:
            self._missed_ends += 1
            if self._missed_ends == _SUSPECT_RESETS:
                warn_of_missed_end()

    def step(
        self, experience: Experience, env_terminated: bool, env_truncated: bool, guess: Any = False
    ) -> tuple[Transition, dict[str, Any]]:
        """The step, and a fresh `info["rewardspec"]`; both without the environment's reward."""
        if self._variables:
            self._values_before = self._values
            label, self._values = self._labeller.measure(experience, self._variables)
        else:
            label = self._labeller(experience)
        if guess:
            label = labelled(label, guess)
        key = self.progress, label, env_terminated, env_truncated
        if self._labeller.resettable:
            self._watch.check_claim()
        self.progress, step, details = self._remembered.get(key) or self._work_out(key, experience)
        self.latest, details = step, details.copy()
        details["rewards"], details["satisfied"] = step.amounts.copy(), details["satisfied"].copy()
        return step, details
