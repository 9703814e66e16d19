"""Which actions a shield allows: by the world's model, or by a prediction of the next label."""

import reprlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from rewardspec.analysis.solver.dynamics import count_transitions, read_dynamics
from rewardspec.analysis.solver.model import tabulate
from rewardspec.analysis.solver.readings import Readings
from rewardspec.analysis.solver.real_world import RealWorld, name_of
from rewardspec.analysis.solver.safety import SAFE, name_of_rule, steps_to_lose
from rewardspec.analysis.traces import spell_label
from rewardspec.arguments import function_of
from rewardspec.arrays import Mask
from rewardspec.automata import Automaton
from rewardspec.budget import check_limit, working_on
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import Labeller
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Experience
from rewardspec.truths import truths

Predict = Callable[[Any, Any], Any]
"""From an observation and an action to the label of that step, or a list of all it may have."""

_ONE_STEP = (
    "For a shield that looks one step ahead, give predict=lambda obs, action: ..., which returns "
    "the label that the action will have."
)


class Guard(Protocol):
    def allowed_at_start(self, obs: Any) -> Mask: ...

    def allowed(self, obs: Any, state: int) -> Mask:
        """For each action, at this observation and state of the rule. One at least is allowed."""

    def confirm(self, step: Experience, true: frozenset[str], ended: bool, is_kept: bool) -> None:
        """See whether a real step was as foreseen."""

    def known(self) -> Iterator[tuple[Any, int, Mask]]:
        """The masks that are known without a visit, each with its observation and state."""


class ModelGuard:
    """Solves the safety game. It never steps the environment, since that could break the rule."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        rule: RewardMachine,
        monitor: Automaton[bool],
        labeller: Labeller,
        actions: range,
    ) -> None:
        if not count_transitions(env.unwrapped):
            raise SpecError(
                f"A shield needs a model, but {type(env.unwrapped).__name__} has no table `P`, as "
                f"FrozenLake has, and no `.tables`, as Office has. {_ONE_STEP}"
            )
        try:
            real = RealWorld(env, rewards_count=False)
            outcomes, start = read_dynamics(real.unwrapped)
            labels = [each.true for each in Readings([], labeller, outcomes).expected]
        except SpecError as error:
            raise SpecError(f"The shield cannot use the model. {error}\n{_ONE_STEP}") from None
        if start is None:
            with real.borrowed():
                start = {name_of(real.reset()): 1.0}
        world, self._rule, self._remedy = tabulate(outcomes, start), rule, real.remedy
        with working_on("the product of the environment and the shield's rule"):
            check_limit("max_states", world.mdp.num_states * monitor.num_states)
        self._numbers = {name: number for number, name in enumerate(world.states)}
        steps = zip(world.transitions(), labels, world.mdp.terminated.tolist(), strict=True)
        self._possible = set(steps)
        by_number = steps_to_lose(world.mdp, labels, monitor)
        self._steps = np.zeros((len(by_number), len(actions), monitor.num_states), int)
        for column, action in enumerate(world.actions):
            if action in actions:
                self._steps[:, actions.index(action)] = by_number[:, column]
        self._steps[~world.mdp.has_action] = SAFE
        for number in np.flatnonzero(world.start).tolist():
            self.allowed_at_start(world.states[number])
        if never := sorted(set(rule.propositions).difference(*labels)):
            warnings.warn(
                f"The shield's rule {name_of_rule(rule)} uses {', '.join(map(repr, never))}, which "
                "no transition of the model makes true. If it can happen, the shield does not see "
                "it: check the name, and that its label needs only e.obs, e.action and e.next_obs.",
                RewardWarning,
                stacklevel=5,
            )

    def allowed_at_start(self, obs: Any) -> Mask:
        if (number := self._numbers.get(name_of(obs))) is None:
            raise self._wrong(f"reset gave {reprlib.repr(obs)}")
        if (most := self._steps[number, :, 0].max()) != SAFE:
            raise SpecError(
                f"No policy can keep the rule {name_of_rule(self._rule)} for certain. From the "
                f"start {reprlib.repr(obs)}, it may be broken "
                f"{'on the first step' if most < 2 else f'within {most:,} steps'}, whatever the "
                "agent does. Weaken the rule, or make it a cost. rs.satisfaction gives the best "
                "chance of keeping it."
            )
        return self.allowed(obs, 0)

    def allowed(self, obs: Any, state: int) -> Mask:
        return np.asarray(self._steps[self._numbers[name_of(obs)], :, state] == SAFE)

    def confirm(self, step: Experience, true: frozenset[str], ended: bool, is_kept: bool) -> None:
        move = name_of(step.obs), step.action, name_of(step.next_obs)
        if (move, true, ended) not in self._possible:
            raise self._wrong(
                "action {1!r} led from {0!r} to {2!r}".format(*move)
                + f" with the label {spell_label(true)}{', and ended the episode' * ended}"
            )

    def known(self) -> Iterator[tuple[Any, int, Mask]]:
        for name, number in self._numbers.items():
            for state, allowed in enumerate(self._steps[number].T == SAFE):
                if allowed.any():
                    yield name, state, allowed

    def _wrong(self, found: str) -> SpecError:
        return SpecError(
            f"The shield cannot be trusted: {found}, which the model rules out. {self._remedy} "
            "Labels must depend only on e.obs, e.action and e.next_obs."
        )


class OneStepGuard:
    """Masks an action if a label that is predicted for it breaks the rule at once."""

    def __init__(
        self,
        predict: Predict,
        rule: RewardMachine,
        monitor: Automaton[bool],
        labeller: Labeller,
        actions: range,
    ) -> None:
        self._predict = function_of(predict, "predict", "obs", "action")
        self._rule, self._monitor, self._labeller, self._actions = rule, monitor, labeller, actions
        self._has_warned = False

    def allowed_at_start(self, obs: Any) -> Mask:
        if not (allowed := self._keeping(obs, 0)).any():
            raise SpecError(
                f"No policy can keep the rule {name_of_rule(self._rule)}: from the start "
                f"{reprlib.repr(obs)}, predict says that every action may break it."
            )
        return allowed

    def allowed(self, obs: Any, state: int) -> Mask:
        allowed = self._keeping(obs, state)
        return allowed if allowed.any() else ~allowed

    def confirm(self, step: Experience, true: frozenset[str], ended: bool, is_kept: bool) -> None:
        if not (is_kept or self._has_warned):
            self._has_warned = True
            warnings.warn(
                f"Action {step.action} broke the rule {name_of_rule(self._rule)} from "
                f"{reprlib.repr(step.obs)}, with the label {spell_label(true)}. Either predict "
                "missed that label, or every action there could break the rule: a shield that "
                "looks one step ahead cannot keep the agent out of such a place.",
                RewardWarning,
                stacklevel=3,
            )

    def known(self) -> Iterator[tuple[Any, int, Mask]]:
        return iter(())

    def _keeping(self, obs: Any, state: int) -> Mask:
        def keeps(action: int) -> bool:
            return all(self._monitor.step(state, true)[1] for true in self._labels(obs, action))

        return np.array(list(map(keeps, self._actions)))

    def _labels(self, obs: Any, action: int) -> Iterator[frozenset[str]]:
        given = self._predict(obs, action)
        is_several = isinstance(given, list | tuple) and given and not isinstance(given[0], str)
        for label in given if is_several else [given]:
            try:
                yield truths(self._rule, label)
            except SpecError as error:
                raise SpecError(f"In what came from predict: {error}") from None
            self._labeller.warn_of_misspellings(label)
