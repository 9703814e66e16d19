"""A named reward, and the experience on which its value may depend."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

from rewardspec.arguments import instance_of, list_of
from rewardspec.errors import SpecError


class Experience(NamedTuple):
    """One transition of an environment, as label functions and reward functions receive it.

    Example:
        >>> speed = rs.compile("true", value=lambda e: e.next_obs - e.obs)
        >>> speed.step(0, set(), rs.Experience(obs=1.0, action=0, next_obs=3.0, info={}))
        (0, 2.0)
    """

    obs: Any
    action: Any
    next_obs: Any
    info: dict[str, Any]


RewardFunction = Callable[[Experience], float]
Pay = Literal["every", "once", "end"]


@dataclass(frozen=True)
class Reward:
    """One named reward of a machine, as listed in `machine.rewards`.

    Attributes:
        name: Unique within its machine.
        value: A finite number, or a function of an `Experience`.
        pay: Whether it is paid on `"every"` step that satisfies its formula, only `"once"`, or at
            the `"end"` of an episode that does.
        ends: Whether the whole machine stops after paying it.
        language: The language of `text`; empty for a machine built from edges.
        text: The formula as its author wrote it.
        understood: For `english`, the LTLf formula that the sentence was taken to mean.
        ignore: Codes of `rs.check` findings that are intended for this reward.
        function: The name under which a function `value` is saved, and bound again on loading.
        required: Whether the whole machine stops once it can no longer be earned.
        objects: The objects over which its formula quantifies, as pairs of a type and its names.
        cost: Whether the amount goes to `info["cost"]`, and not into the reward.
        laps: Whether it is paid for each lap of a goal that never ends, as in `ltl`.
        propositions: The names that were declared for its formula, or `None`.
        constants: The constants that its formula names, as pairs of a name and its value.

    Example:
        >>> (reward,) = rs.compile("F goal", name="arrive", value=5).rewards
        >>> reward.name, reward.value
        ('arrive', 5.0)
    """

    name: str
    value: float | RewardFunction = 1.0
    pay: Pay = "every"
    ends: bool = False
    language: str = ""
    text: str = ""
    understood: str = ""
    ignore: tuple[str, ...] = ()
    function: str = ""
    required: bool = False
    # Version 1 of a saved machine lacks these, and is the same machine.
    objects: tuple[tuple[str, tuple[str, ...]], ...] = field(default=(), compare=False)
    cost: bool = False
    laps: bool = False
    propositions: tuple[str, ...] | None = field(default=None, compare=False)
    constants: tuple[tuple[str, int | float | str], ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise SpecError(f"A reward's name must be text, not {self.name!r}.")
        if self.pay not in get_args(Pay):
            raise SpecError(
                f"Reward {self.name!r}: pay is 'every' or 'once' as the episode runs, or 'end' "
                f"when it is over; not {self.pay!r}."
            )
        instance_of(self.ends, bool, f"Reward {self.name!r}: ends is true or false")
        instance_of(self.required, bool, f"Reward {self.name!r}: required is true or false")
        instance_of(self.cost, bool, f"Reward {self.name!r}: cost is true or false")
        if self.laps and (self.pay != "every" or self.ends or self.cost):
            setting = "cost" if self.cost else "ends" if self.ends else f"pay={self.pay!r}"
            raise SpecError(
                f"Reward {self.name!r} is a goal that never ends, and pays on every lap. No lap "
                f"shows that it is met, so leave out {setting}. For a goal that ends, use 'ltlf'."
            )
        if self.pay == "end":
            object.__setattr__(self, "ends", False)  # It is paid when the episode is over anyway.
        if not callable(self.value):
            object.__setattr__(self, "value", self._finite(self.value))
        elif not self.function:
            name = getattr(self.value, "__name__", "")
            object.__setattr__(self, "function", name if name.isidentifier() else self.name)

    @property
    def payment(self) -> float | RewardFunction:
        """What goes into the reward: the value, or 0 for a cost."""
        return 0.0 if self.cost else self.value

    @property
    def constant(self) -> float:
        """The payment, if it is a number. A function counts as 0 where there is no experience."""
        return 0.0 if self.cost or callable(self.value) else self.value

    def amount(self, experience: Experience | None = None) -> float:
        """What this reward pays on a step, or as a cost charges."""
        if not callable(self.value):
            return self.value
        if experience is None:
            raise SpecError(
                f"Reward {self.name!r} is a function of the experience. "
                "Pass an rs.Experience along with the label, or use rs.wrap."
            )
        amount = self.value(experience)
        return self._finite(amount.item() if getattr(amount, "size", 0) == 1 else amount)  # type: ignore[attr-defined]

    def _finite(self, value: object) -> float:
        if isinstance(value, Real) and not isinstance(value, bool) and abs(value) < 1e308:  # type: ignore[operator]
            return float(value)
        raise SpecError(f"Reward {self.name!r}: the value must be a finite number, not {value!r}.")


def finding_codes(ignore: Iterable[str]) -> tuple[str, ...]:
    """The `ignore` setting as a tuple. One code may stand alone."""
    codes = [ignore] if isinstance(ignore, str) else ignore
    return tuple(list_of(codes, str, "ignore lists codes of findings, such as ['paid-forever']"))


def joined_rewards(first: Sequence[Reward], second: Sequence[Reward]) -> tuple[Reward, ...]:
    """The rewards of a sum, with a number after any name that is taken."""
    rewards, names = list(first), {reward.name for reward in first}
    for reward in second:
        # A saved function is bound again by its name, so two functions cannot share one.
        rivals = rewards if reward.function else ()
        others = {r.function for r in rivals if r.function and r.value != reward.value}
        name = _unused(reward.name, names)
        rewards.append(replace(reward, name=name, function=_unused(reward.function, others)))
        names.add(name)
    return tuple(rewards)


def _unused(name: str, taken: set[str]) -> str:
    candidates = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)
