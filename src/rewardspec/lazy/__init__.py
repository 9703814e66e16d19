"""Machines that are kept as their factors, for tasks too large to multiply out."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from rewardspec import memoryless
from rewardspec.arrays import Mask
from rewardspec.automata import Automaton, map_outputs, product_of
from rewardspec.automata.align import with_order, without_unused
from rewardspec.budget import working_on
from rewardspec.errors import SpecError
from rewardspec.exclusive import exclusive_groups
from rewardspec.lazy.stepping import SILENT, Factor, Stepper
from rewardspec.machine import Fired, RewardMachine, assemble, identity_of, paying
from rewardspec.rewards import Reward, joined_rewards


class _NotWholeError(SpecError, AttributeError):
    """`hasattr` and debuggers take it for what it also is: an attribute that is not there."""


@dataclass(frozen=True, eq=False, repr=False)
class LazyMachine(RewardMachine):
    """A `RewardMachine` that is kept as its small factors, as `lazy=True` makes one.

    A state is a tuple, with the state of each factor. It pays what the whole machine would, but
    may [notice a failure late](lazy.md#failures-that-are-noticed-late).

    Example:
        >>> task = rs.compile("F(key & F door) & F mail", pay="once", lazy=True)
        >>> task.step(task.initial, {"mail"})
        ((0, 1), 0.0)
    """

    # The core has the variables, and no more.
    parts: tuple[Factor, ...] = ()

    @cached_property  # type: ignore[misc]
    def initial(self) -> Any:
        return self.stepper.initial

    @cached_property
    def factors(self) -> tuple[RewardMachine, ...]:
        """Each factor as a machine of its own. A conjunct's pays whenever that part holds."""
        return tuple(map(self._factor, range(len(self.parts))))

    def whole(self) -> RewardMachine:
        """Multiply the factors out.

        Returns:
            The minimal `RewardMachine` for the same rewards.

        Raises:
            LimitError: It is too large.

        Example:
            >>> rs.compile("F key & F mail", pay="once", lazy=True).whole().num_states
            4
        """
        terms = []
        with working_on(f"the product of {len(self.parts)} factors"):
            for number, part in enumerate(self.parts):
                if (conjunction := self.stepper.conjunction_of[number]) < 0:
                    terms.append(memoryless.renumbered(part.automaton, part.rewards.__getitem__))
                elif number == self.stepper.owners[conjunction][0]:
                    terms.append(self._conjunction(conjunction))
            both = product_of([with_order(t, self.core.variables) for t in terms], Fired.union)
            return assemble(both, self.rewards, self.exclusive)

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self.parts, self.rewards)

    @cached_property
    def goals(self) -> tuple[RewardMachine, ...]:
        # Not for users: the `factors`, with each conjunct as a task that pays its share once.
        return tuple(map(self._goal, range(len(self.parts))))

    @cached_property
    def terminal(self) -> Any:
        return self.stepper.terminal

    @property
    def num_states(self) -> NoReturn:
        raise _needs_whole("To number the states", self)

    @property
    def automaton(self) -> NoReturn:
        raise _needs_whole("This", self)

    def describe(self, q: Any) -> str:
        from rewardspec.formats.names.factors import describe

        return describe(self, self._checked(q))

    def edges(self, q: Any) -> NoReturn:
        raise _needs_whole("A list of edges", self)

    def advance(self, q: Any, true: frozenset[str]) -> tuple[Any, Fired]:
        return self.stepper.step(self._checked(q), true)

    def advance_all(self, true: frozenset[str]) -> NoReturn:
        raise _needs_whole("A step from every state", self)

    def advance_batch(self, q: Any, truths: Mapping[str, Any], xp: Any) -> tuple[Any, Mask]:
        return self.stepper.step_batch(q, truths)

    def __add__(self, other: RewardMachine) -> "LazyMachine":
        if not isinstance(other, RewardMachine):
            return NotImplemented
        return added([self, other])

    def __radd__(self, other: Any) -> "LazyMachine":
        if isinstance(other, RewardMachine):
            return added([other, self])
        return self if other == 0 else NotImplemented

    def __reduce__(self) -> tuple[object, ...]:
        return from_factors, (self.parts, self.rewards, self.core.variables, self.exclusive)

    def __repr__(self) -> str:
        return (
            f"<LazyMachine: {len(self.parts)} factor{'s' * (len(self.parts) != 1)}, propositions "
            f"{_some(self.propositions)}, rewards {_some([r.name for r in self.rewards])}>"
        )

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self)}

    def _factor(self, number: int) -> RewardMachine:
        machine, text = self.stepper.machines[number], self.parts[number].text
        if self.stepper.conjunction_of[number] >= 0:
            (whole,) = machine.rewards
            language = "" if not text else "ltlf" if whole.understood else whole.language
            part = replace(
                whole, pay="every", ends=False, language=language, text=text, understood=""
            )
            machine = replace(machine, rewards=(part,))
        own = set(machine.propositions)
        groups = exclusive_groups([own.intersection(group) for group in self.exclusive], own)
        return replace(machine, exclusive=groups)

    def _goal(self, number: int) -> RewardMachine:
        """States keep their numbers, so it need not be minimal."""
        factor, stepper = self.factors[number], self.stepper
        if (conjunction := stepper.conjunction_of[number]) < 0:
            return factor
        core, (part,) = factor.core, factor.rewards
        pays = np.array(list(map(bool, core.outputs)))[core.leaf_outputs]
        low = core.low.copy()
        low[core.leaves[pays]] = stepper.over[number]
        share = (
            part.value if callable(part.value) else part.value / len(stepper.owners[conjunction])
        )
        once = replace(part, value=share, pay="once", ends=self.rewards[conjunction].ends)
        return replace(factor, core=replace(core, low=low), rewards=(once,))

    def _conjunction(self, reward: int) -> Automaton[Fired]:
        conjuncts = (self.parts[number].automaton for number in self.stepper.owners[reward])
        # In the text's order of variables throughout, which keeps related ones together.
        ordered = (map_outputs(with_order(each, self.core.variables), bool) for each in conjuncts)
        satisfied = product_of(ordered, operator.and_)
        return paying(satisfied, reward, once=self.rewards[reward].pay == "once")

    def _identity(self) -> tuple[object, ...]:
        parts = ((identity_of(part.automaton), part.rewards) for part in self.parts)
        return self.core.variables, *parts

    def _checked(self, state: Any) -> Any:
        stepper = self.stepper
        if stepper.owns(state):
            return state
        array, sizes = np.zeros(0), stepper.sizes
        with suppress(ValueError):
            array = np.asarray(state)
        is_shaped = array.shape == sizes.shape and array.dtype.kind in "iu"
        if not is_shaped or ((array < 0) | (array >= sizes)).any():
            raise SpecError(
                f"A state of this lazy machine has a whole number for each factor, below "
                f"{_some(sizes.tolist())}, as machine.initial has; not {state!r:.200}."
            )
        return stepper.state(array.astype(np.intp))


def from_factors(
    parts: Iterable[Factor],
    rewards: Iterable[Reward],
    variables: Iterable[str],
    exclusive: bool | Iterable[Iterable[str]] = (),
) -> LazyMachine:
    refuse_laps(rewards := tuple(rewards))
    core = replace(SILENT, variables=tuple(dict.fromkeys(variables)))
    groups = exclusive_groups(exclusive, sorted(core.variables))
    return LazyMachine(core, rewards, groups, parts=tuple(parts))


def from_conjuncts(
    conjuncts: Sequence[tuple[Automaton[bool], str]],
    reward: Reward,
    variables: Iterable[str],
    exclusive: bool | Iterable[Iterable[str]],
) -> LazyMachine:
    """The machine that pays where all these automata are satisfied. Each has its text."""
    # A text that several share is a quantifier's body, and names none of them.
    uses = Counter(text for _, text in conjuncts)
    parts = (Factor(paying(each), (0,), text * (uses[text] == 1)) for each, text in conjuncts)
    return from_factors(parts, [reward], variables, exclusive)


def added(machines: Sequence[RewardMachine]) -> LazyMachine:
    """The sum, with the factors of each machine in turn."""
    parts, first = list[Factor](), 0
    for machine in machines:
        for part in _parts_of(machine):
            parts.append(part._replace(rewards=tuple(first + index for index in part.rewards)))
        first += len(machine.rewards)
    return from_factors(
        parts,
        joined_rewards(machines[0].rewards, [r for each in machines[1:] for r in each.rewards]),
        (name for machine in machines for name in machine.core.variables),
        [group for machine in machines for group in machine.exclusive],
    )


def as_lazy(machine: RewardMachine) -> LazyMachine:
    return machine if isinstance(machine, LazyMachine) else added([machine])


def are_terminal(machine: Any, states: Any) -> Any:
    """For a state of any machine, or an array of them."""
    if not isinstance(machine, LazyMachine):
        return states == (-1 if machine.terminal is None else machine.terminal)
    return (np.asarray(states) == machine.stepper.over).all(axis=-1)


def require_whole(machine: object, user: str) -> None:
    if isinstance(machine, LazyMachine):
        raise _needs_whole(user, machine)


def refuse_laps(rewards: Iterable[Reward]) -> None:
    for reward in (reward for reward in rewards if reward.laps):
        raise SpecError(
            f"Reward {reward.name!r} is a goal that never ends, which needs the whole machine to "
            "count its laps. Leave out lazy=True."
        )


def _needs_whole(user: str, machine: LazyMachine) -> SpecError:
    return _NotWholeError(
        f"{user} needs the whole machine, but this one is lazy, and kept as {len(machine.parts)} "
        f"factor{'s' * (len(machine.parts) != 1)}. If it is small enough, leave out lazy=True "
        "(--lazy), or use machine.whole(). A lazy machine works in rs.wrap, rs.check, rs.evaluate, "
        "rs.relabel, the SB3 buffer and rs.train(..., method='universal')."
    )


def _parts_of(machine: RewardMachine) -> list[Factor]:
    if isinstance(machine, LazyMachine):
        return list(machine.parts)
    aside = [sorted(memoryless.paid_by(payer)) for payer in machine.aside]
    rest = sorted(set(range(len(machine.rewards))).difference(*aside))
    return [
        Factor(without_unused(memoryless.renumbered(automaton, own.index)), tuple(own))
        for automaton, own in zip((machine.core, *machine.aside), (rest, *aside), strict=True)
    ]


def _some(items: Sequence[object]) -> str:
    shown = ", ".join(map(repr, items[:12]))
    return f"[{shown}{f', and {len(items) - 12} more' * (len(items) > 12)}]"
