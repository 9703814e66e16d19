"""One machine's way through an episode: each step's label, its pay, and what `info` says of it."""

from typing import Any, NamedTuple

from rewardspec.labels import Labeller, Labels
from rewardspec.machine import Fired
from rewardspec.product.step import Rules, Transition
from rewardspec.product.verdicts import Position, Verdicts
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


class Tracker:
    """Follows the episodes of one environment, or of one agent in it.

    Attributes:
        latest: The episode's latest step, if it has taken any.
    """

    def __init__(self, labels: Labels, rules: Rules) -> None:
        machine: Any = rules.machine
        self.rules, self._labeller = rules, Labeller(labels, [machine])
        self._success, self._verdicts = Success(machine), Verdicts(machine)
        self._watch = LabelWatch(machine, self._labeller)
        self._remembered: dict[tuple[Progress, frozenset[str], bool, bool], _Outcome] = {}
        self.progress = self.start = Progress(machine.initial, self._verdicts.start)
        self.latest: Transition | None = None
        self._potential, self._missed_ends, self._variables = 0.0, 0, rules.variables
        self._values: Any = None
        self._values_before: Any = None

    @property
    def label_objects(self) -> list[Any]:
        return self._labeller.resettable

    def reset(self, obs: Any, info: dict[str, Any]) -> None:
        self._labeller.reset()
        self._watch.claim()
        self.progress, self.latest = self.start, None
        if self._variables:
            self._values = self._labeller.measure_start(obs, info, self._variables)
        self._potential = self.rules.potential(obs, self.start.state, self._values)

    def move_to(self, state: int, obs: Any) -> None:
        self.progress = self.progress._replace(state=state)
        if obs is not None:
            self._potential = self.rules.potential(obs, state, self._values)

    def review(self) -> None:
        """Look for mistakes in an episode that is about to be left."""
        self._watch.count_episodes(self.latest is not None)
        if self.latest and not self.latest.done and self.rules.pays_at_end:
            self._missed_ends += 1
            if self._missed_ends == _SUSPECT_RESETS:
                warn_of_missed_end()

    def step(
        self, experience: Experience, env_terminated: bool, env_truncated: bool
    ) -> tuple[Transition, dict[str, Any]]:
        """The step, and a fresh `info["rewardspec"]`; both without the environment's reward."""
        if self._variables:
            self._values_before = self._values
            label, self._values = self._labeller.measure(experience, self._variables)
        else:
            label = self._labeller(experience)
        key = self.progress, label, env_terminated, env_truncated
        if self._labeller.resettable:
            self._watch.check_claim()
        self.progress, step, details = self._remembered.get(key) or self._work_out(key, experience)
        self.latest, details = step, details.copy()
        details["rewards"], details["satisfied"] = step.amounts.copy(), details["satisfied"].copy()
        return step, details

    def _work_out(
        self, key: tuple[Progress, frozenset[str], bool, bool], experience: Experience
    ) -> _Outcome:
        (state, position, collected, _), label, env_terminated, env_truncated = key
        rules, success = self.rules, self._success
        if label not in self._watch.known:
            self._watch.note(label)
        is_fixed = not (rules.has_extra_potential or rules.margins)
        potential = rules.potentials.item(state) if is_fixed else self._potential
        ending = env_terminated, env_truncated
        step = rules.step(state, label, experience, 0.0, *ending, potential, values=self._values)
        self._potential = step.potential
        collected = success.collect(collected, state, step.paid, step.amounts)
        is_success = success.holds(collected, step.state, step.amounts)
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
        outcome = Progress(step.state, position, collected, is_success), step, details
        # From these, a replay buffer works out the step for other machine states.
        if rules.margins:
            details["values"] = self._values_before, self._values
        if rules.reads_experience:
            details["experience"] = experience
        elif is_fixed:
            if len(self._remembered) == _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = outcome
        return outcome
