"""What the user's labels and value functions say of the model's transitions."""

import reprlib
from collections.abc import Sequence
from math import isclose
from typing import Any, NamedTuple

import numpy as np

from rewardspec.analysis.solver.dynamics import Outcome
from rewardspec.errors import SpecError
from rewardspec.labels import Labeller
from rewardspec.machine import guesses
from rewardspec.product.guess import labelled
from rewardspec.product.step import Rules
from rewardspec.rewards import Experience, Reward

_LEAST_CALLS = 8000
_CALLS_OF_A_LABEL = 400

_REMEDY = (
    "An exact solution needs labels and values that depend only on e.obs, e.action and "
    "e.next_obs: not on the environment's attributes, on earlier steps or on chance."
)


class Reading(NamedTuple):
    """The true propositions of a step, and each function value that it can pay, by name."""

    true: frozenset[str]
    amounts: tuple[tuple[str, float], ...]

    def difference(self, other: "Reading") -> tuple[str, Any, Any] | None:
        """The first label or value on which two readings disagree, and what each has for it."""
        if self == other:
            return None
        for name in sorted(self.true ^ other.true):
            return f"label {name!r}", name in self.true, name in other.true
        for (name, mine), (_, theirs) in zip(self.amounts, other.amounts, strict=True):
            if not is_close(mine, theirs):
                return f"value of the reward {name!r}", mine, theirs
        return None


class Readings:
    """The reading of each transition. It refuses functions that do not repeat their answers.

    Args:
        is_timed: Whether a time limit can make any step the last, on which end rewards are paid.
    """

    def __init__(
        self,
        tasks: Sequence[Rules],
        labeller: Labeller,
        outcomes: Sequence[Outcome],
        *,
        is_timed: bool = False,
    ) -> None:
        self.labeller = labeller
        self.experiences = [outcome.experience for outcome in outcomes]
        self._with_functions, self._is_timed = [r for r in tasks if r.functions], is_timed
        self._calls_user = labeller.calls_user or bool(self._with_functions)
        self._functions: dict[tuple[frozenset[str], bool], list[Reward]] = {}
        self.labeller.reset()
        try:
            self.expected = [self.read(each.experience, each.terminated) for each in outcomes]
        except SpecError as error:
            if not self._calls_user:
                raise
            raise SpecError(
                f"{error}\nThis was a transition of the model, whose info has only the keys "
                f"{list(self.experiences[0].info)}. {_REMEDY}"
            ) from error.__cause__
        if self._calls_user:
            self._require_repeatable(outcomes)

    def read(self, experience: Experience, terminated: bool) -> Reading:
        true = self.labeller(experience)
        if not self._with_functions:
            return Reading(true, ())
        paid = self._paid_on(true, self._is_timed or bool(terminated))
        return Reading(true, tuple((reward.name, _amount(reward, experience)) for reward in paid))

    def remedy(self, real: Experience, transition: int) -> str:
        """What to do if a real step reads otherwise; nothing, if only the model can be at fault."""
        if not self._calls_user:
            return ""
        modelled, info = map(reprlib.repr, (self.experiences[transition].info, real.info))
        if modelled == info:
            return _REMEDY
        return f"{_REMEDY} The model's info is {modelled}, and the real step's was {info}."

    def _paid_on(self, true: frozenset[str], is_last: bool) -> list[Reward]:
        """A function is called only where some machine state would pay it."""
        if (true, is_last) not in self._functions:
            self._functions[true, is_last] = [
                rules.machine.rewards[index]
                for rules in self._with_functions
                for index in rules.functions
                if any(
                    rules.moves_from_all(labelled(true, guess), is_last).paid[:, index].any()
                    for guess in (False, guesses(rules.machine))
                )
            ]
        return self._functions[true, is_last]

    def _require_repeatable(self, outcomes: Sequence[Outcome]) -> None:
        """Ask again in another order, most often where a label is rare, and after a reset."""
        by_label: dict[frozenset[str], list[int]] = {}
        for index, reading in enumerate(self.expected):
            by_label.setdefault(reading.true, []).append(index)
        again = [np.resize(np.arange(len(outcomes)), max(len(outcomes), _LEAST_CALLS))]
        rarest = sorted(by_label.values(), key=len)[: _LEAST_CALLS // _CALLS_OF_A_LABEL]
        again += [np.resize(indices, _CALLS_OF_A_LABEL) for indices in rarest]
        for index in np.random.default_rng(0).permutation(np.concatenate(again)).tolist():
            self._ask_again(outcomes[index], self.expected[index])
        if self.labeller.has_memory:
            for outcome, expected in zip(outcomes, self.expected, strict=True):
                self.labeller.reset()
                self._ask_again(outcome, expected)

    def _ask_again(self, outcome: Outcome, expected: Reading) -> None:
        if found := expected.difference(self.read(outcome.experience, outcome.terminated)):
            obs, action, next_obs, _ = outcome.experience
            raise SpecError(
                f"The {found[0]} was {found[1]} and then {found[2]} for the same step, from "
                f"{obs!r} by action {action!r} to {next_obs!r}: it is noisy, or has a memory. "
                f"{_REMEDY} Let the formula do the remembering, and put chance into the model."
            )


def is_close(one: float, other: float) -> bool:
    """Whether two amounts are equal but for rounding, as to float32."""
    return isclose(one, other, rel_tol=1e-6, abs_tol=1e-12)


def _amount(reward: Reward, experience: Experience) -> float:
    try:
        return reward.amount(experience)
    except SpecError:
        raise
    except Exception as error:
        raise SpecError(
            f"The value of the reward {reward.name!r} raised {type(error).__name__}: {error}"
        ) from error
