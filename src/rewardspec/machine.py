"""Reward machines (Camacho et al. 2019, Definition 4)."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from rewardspec import arguments, memoryless
from rewardspec.arrays import Mask
from rewardspec.atoms import Comparison, as_comparison, possible_labels
from rewardspec.automata import Automaton, Diagrams, map_outputs, product, restrict, stop_after
from rewardspec.automata.align import merged_order, side_by_side, with_order, without_unused
from rewardspec.automata.buchi import GUESS
from rewardspec.automata.outputs import can_output, split_on, stop_when_lost
from rewardspec.budget import check_limit, working_on
from rewardspec.errors import LimitError, SpecError
from rewardspec.exclusive import exclusive_groups
from rewardspec.rewards import Experience, Reward, joined_rewards
from rewardspec.truths import Label as Label
from rewardspec.truths import atoms_in, doubts_of, truths, warn_of_doubts

if TYPE_CHECKING:
    from rewardspec.edges import Edge

Fired = frozenset[int]
"""The rewards due on one step, as indices into `RewardMachine.rewards`.

One with `pay="end"` is due whenever the trace so far satisfies it, and paid if that step is last.
"""

LAST = "\0last"
"""A proposition that no formula can name: the step is the episode's last."""


@runtime_checkable
class Machine(Protocol):
    """All that wrappers, learners and evaluation ask of a machine. States are numbers from 0.

    Potentials, `rs.check`, saving, `lpopl`, `hrm` and a deep learner with several tasks need a
    whole `RewardMachine`.
    """

    @property
    def initial(self) -> int: ...
    @property
    def terminal(self) -> int | None: ...
    @property
    def num_states(self) -> int: ...
    @property
    def propositions(self) -> tuple[str, ...]: ...
    @property
    def rewards(self) -> tuple[Reward, ...]: ...

    def advance(self, q: int, true: frozenset[str]) -> tuple[int, Fired]:
        """The next state and the rewards paid, when exactly these propositions are true."""

    def advance_all(self, true: frozenset[str]) -> tuple[Any, Mask]:
        """The same from every state: the next states, and `[q, reward]`, whether each is paid."""

    def advance_batch(self, q: Any, truths: Mapping[str, Any], xp: Any) -> tuple[Any, Any]:
        """The same for arrays of states and of each proposition's truth, in the library `xp`."""


@dataclass(frozen=True, eq=False, repr=False)
class RewardMachine:
    """An immutable, complete, minimal Mealy machine whose output is the set of rewards that fire.

    The caller holds the current state. Make one with `rs.compile`, `rs.load` or `rs.from_edges`.

    Attributes:
        rewards: Everything that the machine can pay.
        exclusive: Groups of propositions of which at most one holds on a step.
        initial: The state in which an episode starts.

    Example:
        >>> task = rs.compile("F(key & F door)", pay="once")
        >>> task.num_states, task.propositions
        (3, ('door', 'key'))
    """

    # The states are those of `core`, whose variables are all the machine's. The rewards `aside`
    # need no memory, and `multiplied` counts those of their kind that are in the core.
    core: Automaton[Fired]
    rewards: tuple[Reward, ...]
    exclusive: tuple[tuple[str, ...], ...] = ()
    aside: tuple[Automaton[Fired], ...] = ()
    multiplied: int = 0
    initial: int = field(default=0, init=False)

    @cached_property
    def automaton(self) -> Automaton[Fired]:
        return self._with(self.aside).core

    @cached_property
    def propositions(self) -> tuple[str, ...]:
        """Every atom that the specification names, sorted."""
        return tuple(sorted(set(self.core.variables) - {GUESS if self.guesses else None}))

    @cached_property
    def guesses(self) -> bool:
        """Whether the agent must guess when a goal such as `F G a` starts to hold for good.

        It does so with its action. In `step` and `run`, the label then has the name `"guess"`.
        """
        return GUESS in self.core.variables and bool(lap_rewards(self))

    @property
    def num_states(self) -> int:
        return self.core.num_states

    def is_terminal(self, q: int) -> bool:
        """Tell whether the task is over in state `q`.

        Returns:
            Whether nothing can be paid from `q` again, after a success or a failure.

        Example:
            >>> task = rs.compile("F key", pay="once")
            >>> task.is_terminal(task.step(task.initial, {"key"})[0])
            True
        """
        return self._checked(q) == self.terminal

    @cached_property
    def terminal(self) -> int | None:
        """The terminal state. A minimal machine has at most one."""
        automaton = self.core
        is_silent = np.array([not fired for fired in automaton.outputs])[automaton.leaf_outputs]
        is_trap = automaton.roots[automaton.leaf_targets] == automaton.leaves
        return next(iter(automaton.leaf_targets[is_silent & is_trap].tolist()), None)

    def describe(self, q: int) -> str:
        """Say what is left to do in state `q`.

        Returns:
            Short text, with a shortest way to the rewards and what to avoid on it.

        Example:
            >>> rs.compile("F(key & F door) & G !hole", pay="once").describe(0)
            'key, then door; avoid hole'
        """
        from rewardspec.formats.names import describe

        return describe(self, self._checked(q))

    def edges(self, q: int) -> "list[Edge]":
        """List the transitions out of state `q`.

        Returns:
            Its `rs.Edge`s. From those of all states, `rs.from_edges` builds a machine that pays
            alike.

        Example:
            >>> [edge[:4] for edge in rs.compile("F key", pay="once").edges(0)]
            [(0, 0, '!key', 0.0), (0, 1, 'key', 1.0)]
        """
        from rewardspec.formats.edge_list import edges

        return edges(self, self._checked(q))

    def step(
        self, q: int, label: Label, experience: Experience | None = None, *, last: bool = False
    ) -> tuple[int, float]:
        """Read one label in state `q`. Only a reward function needs the `experience`.

        A reward with `pay="end"` is paid only if you say that the step is the episode's `last`.

        Returns:
            The next state, and the reward.

        Example:
            >>> rs.compile("F key", pay="once").step(0, {"key"})
            (1, 1.0)
        """
        next_state, paid = self.fire(q, label, last=last)
        return next_state, earned(paid, experience)

    def fire(self, q: int, label: Label, *, last: bool = False) -> tuple[int, tuple[Reward, ...]]:
        """Read one label in state `q`, and see which rewards it earns.

        Returns:
            The next state, and each `rs.Reward` that is paid.

        Example:
            >>> q, paid = rs.compile("F key", name="fetch").fire(0, {"key"})
            >>> paid[0].name
            'fetch'
        """
        return self._fire(self._checked(q), self._true_in(label), last)

    def run(self, trace: Iterable[Label], experiences: Iterable[Experience] = ()) -> list[float]:
        """Read a trace of labels from the initial state (Definition 5), as a whole episode.

        Returns:
            The reward on each step.

        Example:
            >>> rs.compile("F(key & F door)", pay="once").run([{"door"}, {"key"}, {"door"}])
            [0.0, 0.0, 1.0]
        """
        state, rewards, remaining = self.initial, [], iter(experiences)
        steps = [(self._true_in(each), next(remaining, None)) for each in trace]
        for number, (true, experience) in enumerate(steps, 1):
            state, paid = self._fire(state, true, last=number == len(steps))
            rewards.append(earned(paid, experience))
        return rewards

    # The three forms that `Machine` asks for. They check nothing, and are not for users.
    def advance(self, q: int, true: frozenset[str]) -> tuple[int, Fired]:
        next_q, fired = self.core.step(q, true)
        if self.aside and q != self.terminal:
            fired |= self._payers.step(true)
        return next_q, fired

    def advance_all(self, true: frozenset[str]) -> tuple[Any, Mask]:
        next_q, output = self.core.step_all(true)
        paid = self._paid[output]
        if self.aside:
            paid[:, list(self._payers.step(true))] = self._is_live[:, None]
        return next_q, paid

    def advance_batch(self, q: Any, truths: Mapping[str, Any], xp: Any) -> tuple[Any, Any]:
        next_q, output = self._tested_core.step_batch(q, truths, xp)
        paid = xp.asarray(self._paid)[output]
        if self.aside:
            is_live = xp.asarray(self._is_live)[q][..., None]
            paid = paid | (self._payers.step_batch(truths, xp) & is_live)
            next_q = xp.broadcast_to(next_q, paid.shape[:-1])
        return next_q, paid

    def __add__(self, other: "RewardMachine") -> "RewardMachine":
        """Combine two machines with `+`, or many with `sum` (section 5.3).

        Returns:
            The minimal machine that pays the rewards of both.

        Example:
            >>> task = rs.compile("F key", pay="once") + rs.compile("true", value=-0.1)
            >>> task.run([set(), {"key"}])
            [-0.1, 0.9]
        """
        if not isinstance(other, RewardMachine):
            return NotImplemented
        if any(map(lap_rewards, (self, other))):
            refuse_named_guess([self, other])
        rewards = joined_rewards(self.rewards, other.rewards)
        exclusive = exclusive_groups([*self.exclusive, *other.exclusive], ())
        shift = len(self.rewards).__add__
        other = replace(
            other,
            core=memoryless.renumbered(other.core, shift),
            aside=tuple(memoryless.renumbered(payer, shift) for payer in other.aside),
        )
        try:
            with working_on(f"the product of {len(rewards)} rewards"):
                return _sum(self, other, rewards, exclusive)
        except LimitError as error:
            if not any(reward.laps for reward in rewards):
                suggest_lazy(error, "for the first part of the sum")
            raise

    def __radd__(self, other: int) -> "RewardMachine":
        """Lets `sum` add up a list of machines."""
        return self if other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        """Whether the two are the same in every stored detail. `rs.diff` compares behaviour."""
        if type(other) is not type(self) or not isinstance(other, RewardMachine):
            return False
        if (self.rewards, self.exclusive) != (other.rewards, other.exclusive):
            return False
        if bool(self.aside) != bool(other.aside):  # One of them shows that the product fits.
            return identity_of(self.automaton) == identity_of(other.automaton)
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((self.propositions, self.core.num_states, len(self.rewards)))

    def __reduce__(self) -> tuple[object, ...]:
        """Copies for other processes leave the cached properties behind."""
        return RewardMachine, (self.core, self.rewards, self.exclusive, self.aside, self.multiplied)

    def __repr__(self) -> str:
        return (
            f"<RewardMachine: {self.num_states} states, propositions {list(self.propositions)}, "
            f"{'a guess, ' * self.guesses}"
            f"rewards {[reward.name for reward in self.rewards]}>"
        )

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from rewardspec.formats.drawing import notebook_display

        return {"text/plain": repr(self)} if inessentials(self) else notebook_display(self)

    @cached_property
    def _paid(self) -> Mask:
        """`[output, reward]`."""
        paid = np.zeros((len(self.core.outputs), len(self.rewards)), bool)
        for output, fired in enumerate(self.core.outputs):
            paid[output, list(fired)] = True
        return paid

    @cached_property
    def _tested_core(self) -> Automaton[Fired]:
        """A batch takes a pass for each variable, and most of a large sum's are tested aside."""
        return without_unused(self.core) if self.aside else self.core

    @cached_property
    def _payers(self) -> memoryless.Payers:
        return memoryless.Payers(self.aside, len(self.rewards))

    @cached_property
    def _is_live(self) -> Mask:
        return np.asarray(np.arange(self.num_states) != self.terminal)

    @cached_property
    def _essentials(self) -> "tuple[RewardMachine, list[Automaton[Fired]]]":
        amounts = [reward.constant for reward in self.rewards]
        chosen, rest = memoryless.that_matter(self.core, self.aside, amounts)
        return self._with(chosen), rest

    @cached_property
    def _feasible(self) -> Automaton[Fired | None]:
        diagrams = Diagrams()
        allowed = possible_labels(diagrams, self.automaton.variables, self.exclusive)
        return restrict(self.automaton, diagrams, allowed)

    @cached_property
    def _walkable(self) -> Automaton[Fired | None]:
        if not self.exclusive:
            return self._feasible
        diagrams, variables = Diagrams(), self.automaton.variables
        allowed = possible_labels(diagrams, variables, self.exclusive)
        optional = [not as_comparison(name) for name in variables]
        return restrict(self.automaton, diagrams, allowed, optional=optional)

    @cached_property
    def _payable(self) -> Mask:
        payable = np.zeros((len(self.rewards), self.num_states), bool)
        if paid := sorted(memoryless.paid_by(self.core)):
            payable[paid] = can_output(self.core, ({index}.intersection for index in paid))
        payable[list(memoryless.paid_by(*self.aside))] = self._is_live
        return payable.T

    def _with(self, payers: Sequence[Automaton[Fired]]) -> "RewardMachine":
        """The core with these multiplied in, and nothing aside. States keep their numbers."""
        if not payers:
            return replace(self, aside=()) if self.aside else self
        with working_on(f"the product of {len(self.rewards)} rewards"):
            check_limit("max_nodes", memoryless.fewest_leaves(payers))
            whole = self.core
            for payer in payers:
                whole = product(whole, with_order(payer, whole.variables), Fired.union)
            return assemble(whole, self.rewards, self.exclusive)

    @cached_property
    def _atoms(self) -> tuple[frozenset[str], dict[str, Comparison]]:
        """At hand, so that to read a label takes no longer for the names that it lacks."""
        return atoms_in(self.propositions)

    @cached_property
    def _doubts(self) -> dict[str, str]:
        return doubts_of(self)

    def _true_in(self, label: Label) -> frozenset[str]:
        if self._doubts and isinstance(label, Mapping):
            warn_of_doubts(self._doubts, label)
        return truths(self, label, with_guess=True)

    def _fire(self, q: int, true: frozenset[str], last: bool) -> tuple[int, tuple[Reward, ...]]:
        next_state, fired = self.advance(q, true)
        due = (self.rewards[index] for index in sorted(fired))
        return next_state, tuple(reward for reward in due if last or reward.pay != "end")

    def _identity(self) -> tuple[object, ...]:
        return tuple(map(identity_of, (self.core, *self.aside)))

    def _checked(self, state: int) -> int:
        return arguments.index(state, "The machine's states", self.num_states)


def assemble(
    automaton: Automaton[Fired],
    rewards: Iterable[Reward],
    exclusive: bool | Iterable[Iterable[str]] = (),
) -> RewardMachine:
    """A machine from a minimal automaton: it stops after each `ends` reward, and when it loses a
    `required` one."""
    rewards = tuple(rewards)
    ending = {index for index, reward in enumerate(rewards) if reward.ends}
    if ending:
        automaton = stop_after(automaton, lambda fired: bool(fired & ending), Fired())
    required = [index for index, reward in enumerate(rewards) if reward.required]
    before = None
    # To stop for one reward may put another out of reach sooner.
    while required and automaton is not before:
        before = automaton
        for index in required:
            is_once = rewards[index].pay == "once"
            automaton = stop_when_lost(automaton, {index}.intersection, Fired(), once=is_once)
    for array in automaton.arrays:
        array.flags.writeable = False
    machine = RewardMachine(automaton, rewards)
    return replace(machine, exclusive=exclusive_groups(exclusive, machine.propositions))


def paying(satisfied: Automaton[bool], reward: int = 0, *, once: bool = False) -> Automaton[Fired]:
    """Pays the reward of this index where a formula's automaton is satisfied."""
    paid = stop_after(satisfied, bool, False) if once else satisfied
    return map_outputs(paid, lambda holds: Fired([reward] if holds else []))


def suggest_lazy(error: LimitError, where: str) -> None:
    error.args = (
        f"{error}\nOr keep its factors apart: lazy=True {where}, lazy = true at the top of a TOML "
        "file, or --lazy on the command line.",
    )


def identity_of(automaton: Automaton[Fired]) -> tuple[object, ...]:
    return automaton.variables, automaton.outputs, *(array.tobytes() for array in automaton.arrays)


def essentials(machine: RewardMachine) -> RewardMachine:
    """The machine for a search of its labels. It has the same states, and nothing aside.

    In a large sum, the rewards that `memoryless.that_matter` leaves out are never paid.
    """
    return machine._essentials[0] if machine.aside else machine


def inessentials(machine: RewardMachine) -> list[Automaton[Fired]]:
    """What `essentials` leaves out."""
    return machine._essentials[1] if machine.aside else []


def payable(machine: RewardMachine) -> Mask:
    """`[q, reward]`: whether some labels still earn the reward, even ones that cannot occur."""
    return machine._payable


def at_stake(machine: Any) -> Mask:
    """`[q, reward]`: whether the reward is `required`, and a step from `q` may lose it."""
    required = np.array([reward.required for reward in machine.rewards], bool)
    if not required.any():
        return np.broadcast_to(False, (machine.num_states, len(required)))
    # One that can never be earned is lost on the first step.
    stakes: Mask = payable(machine) & required
    stakes[machine.initial] = required
    return stakes


def end_rewards(machine: Machine) -> Fired:
    return Fired(index for index, reward in enumerate(machine.rewards) if reward.pay == "end")


def lap_rewards(machine: Machine) -> Fired:
    return Fired(index for index, reward in enumerate(machine.rewards) if reward.laps)


def guesses(*machines: Machine) -> bool:
    return any(getattr(machine, "guesses", False) for machine in machines)


def inputs(machine: Machine) -> tuple[str, ...]:
    """All that a step reads: the propositions, and last any guess."""
    return (*machine.propositions, GUESS) if guesses(machine) else machine.propositions


def refuse_named_guess(machines: Iterable[Machine]) -> None:
    if any(GUESS in machine.propositions for machine in machines):
        raise SpecError(
            f"Beside a goal that never ends, {GUESS!r} is the name of the agent's own guess. "
            "Rename the proposition."
        )


def earned(paid: Iterable[Reward], experience: Experience | None) -> float:
    return math.fsum(reward.amount(experience) for reward in paid if not reward.cost)


def with_last_step(machine: RewardMachine) -> RewardMachine:
    """The task as an ordinary machine, in which the proposition `LAST` collects the end rewards.

    States keep their numbers, and there may be one more. It is not minimal, and only for analyses.
    """
    if not (at_end := end_rewards(machine)):
        return machine
    end = machine.num_states if machine.terminal is None else machine.terminal

    def branches(target: int, fired: Fired) -> tuple[tuple[int, Fired], tuple[int, Fired]]:
        if target == end or not fired & at_end:
            return (target, fired), (target, fired)
        return (target, fired - at_end), (end, fired)

    rewards = [replace(r, pay="once", ends=True) if r.pay == "end" else r for r in machine.rewards]
    automaton = split_on(machine.automaton, LAST, branches, Fired())
    return RewardMachine(automaton, tuple(rewards), machine.exclusive)


def stacked(machines: Iterable[Any]) -> tuple[RewardMachine, list[list[str]]]:
    """One machine with the states and rewards of each in turn, for `advance_batch` alone.

    Its propositions are "0", "1" and so on. The lists say what they stand for in each machine, so
    no diagram needs another order of variables.
    """
    automata, rewards, meanings = [], list[Reward](), []
    for machine in machines:
        own = machine.automaton
        outputs = tuple(Fired(len(rewards) + index for index in fired) for fired in own.outputs)
        levels = tuple(map(str, range(len(own.variables))))
        automata.append(replace(own, variables=levels, outputs=outputs))
        rewards += machine.rewards
        meanings.append(own.variables)
    both = side_by_side(automata)
    padded = [[*names, *[""] * (len(both.variables) - len(names))] for names in meanings]
    return RewardMachine(both, tuple(rewards)), padded


def feasible(machine: RewardMachine) -> Automaton[Fired | None]:
    """The machine's automaton, in which the labels that cannot occur have the output `None`.

    Those are the labels that `exclusive` or the comparisons rule out. States keep their numbers,
    and every label that follows a path to another output is possible.
    """
    return machine._feasible


def walkable(machine: RewardMachine) -> Automaton[Fired | None]:
    """`feasible`, for a search that makes a proposition true only where its path says so.

    Only those labels are sure to be possible. For n exclusive propositions it is n times smaller.
    """
    return machine._walkable


def _sum(
    left: RewardMachine,
    right: RewardMachine,
    rewards: tuple[Reward, ...],
    exclusive: tuple[tuple[str, ...], ...],
) -> RewardMachine:
    """The outputs of both are already indices into `rewards`."""
    larger, smaller = (left, right) if _is_no_smaller(left, right) else (right, left)
    variables = merged_order(larger.core.variables, smaller.core.variables)
    aside = left.aside + right.aside
    for kept, added in ((left, right), (right, left)):
        is_full = kept.aside or (
            kept.multiplied >= memoryless.MOST_MULTIPLIED
            and len(kept.core.outputs) >= 2**memoryless.MOST_MULTIPLIED
        )
        if is_full and memoryless.is_memoryless(added.core) and _cannot_stop(added):
            core, payer = with_order(kept.core, variables), without_unused(added.core)
            return RewardMachine(core, rewards, exclusive, (*aside, payer), kept.multiplied)
    first, second = (with_order(part.core, variables) for part in (left, right))
    both = assemble(product(first, second, Fired.union), rewards)
    multiplied = sum(
        part.multiplied or memoryless.is_memoryless(part.core) for part in (left, right)
    )
    return RewardMachine(both.core, rewards, exclusive, aside, multiplied)


def _is_no_smaller(left: RewardMachine, right: RewardMachine) -> bool:
    """As whole automata. The larger one's order of variables decides how states are numbered."""
    most = [memoryless.most_nodes(part.core, part.aside) for part in (left, right)]
    is_close = max(most) <= 4 * min(most)
    if not is_close or math.prod(most) > memoryless.MOST_NODES_OF_A_PRODUCT:
        return most[0] >= most[1]
    return left.automaton.num_nodes >= right.automaton.num_nodes


def _cannot_stop(machine: RewardMachine) -> bool:
    return not any(reward.ends or reward.required for reward in machine.rewards)
