"""Stepping small automata side by side, as the one machine that their product would be.

A reward is due when every factor that it belongs to says so. So one that belongs to several is a
conjunction, and its factors *close* together: when one of them fails, or it has been paid once.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from rewardspec.arrays import Indices, Mask
from rewardspec.automata import LEAF, Automaton
from rewardspec.automata.align import side_by_side
from rewardspec.machine import Fired, RewardMachine, payable
from rewardspec.rewards import Reward

SILENT: Automaton[Fired] = Automaton((), (Fired(),), *np.array([[0], [LEAF], [0], [0]], np.int32))


class Factor(NamedTuple):
    """A minimal automaton, whose outputs are indices into `rewards`, and those into a machine's.

    Attributes:
        text: That of a conjunct, where it is known.
    """

    automaton: Automaton[Fired]
    rewards: tuple[int, ...]
    text: str = ""


class State(tuple[int, ...]):
    """The state of each factor, with notes of what a step on which nothing holds would do.

    A real step differs from that one only in the factors that read its label, and visits no other.

    Attributes:
        restless: The factors that such a step moves.
        claims: A bit for each reward of each factor, set if the factor would say that it is due.
        due: The rewards that have all their claims.
    """

    stepper: "Stepper"
    array: Indices
    restless: frozenset[int]
    claims: int
    due: Fired

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


class Stepper:
    """Some factors and their rewards, ready to step one state or an array `[..., factor]` of them.

    Attributes:
        machines: Each factor alone. One that can be closed has a terminal state for that.
        sizes: How many states each has.
        over: The terminal state of each, or -1.
        owners: For each reward, the factors that it belongs to.
        conjunction_of: For each factor, the reward of which it is a conjunct, or -1.
    """

    def __init__(self, factors: Sequence[Factor], rewards: Sequence[Reward]) -> None:
        self._factors, self._rewards = factors, rewards
        self.owners: list[list[int]] = [[] for _ in rewards]
        for number, factor in enumerate(factors):
            for reward in factor.rewards:
                self.owners[reward].append(number)
        self.conjunction_of = [
            next((reward for reward in factor.rewards if len(self.owners[reward]) > 1), -1)
            for factor in factors
        ]
        self._ending = Fired(index for index, reward in enumerate(rewards) if reward.ends)
        self._required = Fired(index for index, reward in enumerate(rewards) if reward.required)
        self._once = Fired(index for index, reward in enumerate(rewards) if reward.pay == "once")
        self._closed_when_paid = self._once.intersection(self.conjunction_of)
        self.machines = list(map(self._alone, factors, self.conjunction_of))
        self.sizes = np.array([machine.num_states for machine in self.machines])
        self.over = [-1 if each.terminal is None else each.terminal for each in self.machines]

        self._readers: dict[str, list[int]] = defaultdict(list)
        self._bits: list[dict[Fired, int]] = []
        self._bits_of_factor, self._bits_of_reward, used = [], [0] * len(rewards), 0
        for number, (factor, machine) in enumerate(zip(factors, self.machines, strict=True)):
            for name in factor.automaton.variables:
                self._readers[name].append(number)
            bits = [1 << (used + place) for place in range(len(factor.rewards))]
            outputs = machine.automaton.outputs
            self._bits.append({fired: sum(bits[place] for place in fired) for fired in outputs})
            self._bits_of_factor.append(sum(bits))
            for reward, bit in zip(factor.rewards, bits, strict=True):
                self._bits_of_reward[reward] |= bit
            used += len(bits)

        self.initial = self.state(np.zeros(len(factors), np.intp))
        self.terminal = self.state(np.array(self.over)) if min(self.over) >= 0 else None
        # A required reward that can never be earned is lost on the first step.
        self._is_doomed = (
            bool(self._required)
            and not self.payable(self.initial.array)[sorted(self._required)].all()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Stepper, (self._factors, self._rewards)

    def owns(self, state: object) -> TypeGuard[State]:
        """A copy of a `State` is a plain tuple, and one of another machine has the wrong notes."""
        return type(state) is State and state.stepper is self

    def state(self, array: Indices) -> State:
        """The `State` with these entries, which are in range."""
        blank = State([0] * len(array))
        blank.array, blank.restless, blank.claims, blank.due = 0 * array, Fired(), 0, Fired()
        return self._moved(blank, dict(enumerate(self.closed(array).tolist())))

    def step(self, q: State, true: frozenset[str]) -> tuple[State, Fired]:
        claims, moved, touched = q.claims, dict[int, int](), set[int]()
        for number in q.restless.union(*(self._readers.get(name, ()) for name in true)):
            target, fired = self.machines[number].automaton.step(q[number], true)
            claims = claims & ~self._bits_of_factor[number] | self._bits[number][fired]
            touched.update(self._factors[number].rewards)
            if target != q[number]:
                moved[number] = target
        due = self._due(q.due, touched, claims)
        if not due.isdisjoint(self._ending) or (self._required and self._loses(q, moved, due)):
            assert self.terminal is not None
            return self.terminal, due
        failed = {self.conjunction_of[n] for n, target in moved.items() if target == self.over[n]}
        for reward in (due & self._closed_when_paid) | (failed - {-1}):
            moved.update((number, self.over[number]) for number in self.owners[reward])
        return self._moved(q, moved) if moved else q, due

    def step_batch(self, q: Indices, truths: Mapping[str, Any]) -> tuple[Indices, Mask]:
        """`step` for arrays: the next states, and `[..., reward]`, whether each is due."""
        steps = [each.advance_batch(q[..., n], truths, np) for n, each in enumerate(self.machines)]
        shape = np.broadcast_shapes(*(target.shape for target, _ in steps))
        after = np.stack([np.broadcast_to(target, shape) for target, _ in steps], axis=-1)
        due = self.in_all(shape, (fired for _, fired in steps))
        stops: Any = due[..., sorted(self._ending)].any(axis=-1)
        if self._required:
            lost = self.at_stake(q) & ~self.payable(after) & ~(due & self._mask(self._once))
            stops |= lost.any(axis=-1)
        after = self.closed(after, due & self._mask(self._closed_when_paid))
        return np.where(stops[..., None], self.over, after), due

    def closed(self, q: Indices, paid: Any = False) -> Indices:
        """These states, with each conjunction closed that has been `paid` or has a failed part."""
        closes = np.zeros((*q.shape[:-1], len(self._rewards)), bool) | paid
        conjunctions = np.array(self.conjunction_of)
        *rows, failed = np.nonzero((q == self.over) & (conjunctions >= 0))
        closes[(*rows, conjunctions[failed])] = True
        return np.where(closes[..., conjunctions] & (conjunctions >= 0), self.over, q)

    def payable(self, q: Indices) -> Mask:
        """`[..., reward]`: whether each of its factors, taken alone, can still earn it."""
        each = (payable(machine)[q[..., number]] for number, machine in enumerate(self.machines))
        return self.in_all(q.shape[:-1], each)

    def at_stake(self, q: Indices) -> Mask:
        """`[..., reward]`: whether it is `required`, and a step from `q` may lose it."""
        is_first = (q == self.initial.array).all(axis=-1, keepdims=True)
        return np.asarray((self.payable(q) | is_first) & self._mask(self._required))

    def in_all(self, shape: tuple[int, ...], by_factor: Iterable[Any]) -> Mask:
        """`[..., reward]` from each factor's `[..., its reward]`: whether all of them say yes."""
        agreed = np.ones((*shape, len(self._rewards)), bool)
        for factor, says in zip(self._factors, by_factor, strict=True):
            agreed[..., factor.rewards] &= says
        return agreed

    @cached_property
    def met(self) -> list[Mask]:
        """For each factor's states, whether it is a conjunct that holds if nothing happens."""
        return [
            machine.advance_all(frozenset())[1][:, 0]
            if conjunction >= 0
            else np.zeros(machine.num_states, bool)
            for machine, conjunction in zip(self.machines, self.conjunction_of, strict=True)
        ]

    def _alone(self, factor: Factor, conjunction: int) -> RewardMachine:
        rewards = tuple(self._rewards[index] for index in factor.rewards)
        machine = RewardMachine(factor.automaton, rewards)
        if machine.terminal is None and (conjunction >= 0 or self._ending or self._required):
            return RewardMachine(side_by_side([factor.automaton, SILENT]), rewards)
        return machine

    def _moved(self, q: State, targets: Mapping[int, int]) -> State:
        entries, array, claims = list(q), q.array.copy(), q.claims
        restless, touched = set(q.restless).difference(targets), set[int]()
        for number, target in targets.items():
            entries[number] = array[number] = target
            later, fired = self.machines[number].automaton.step(target, ())
            claims = claims & ~self._bits_of_factor[number] | self._bits[number][fired]
            touched.update(self._factors[number].rewards)
            if later != target:
                restless.add(number)
        array.flags.writeable = False
        moved = State(entries)
        moved.stepper, moved.array, moved.restless = self, array, frozenset(restless)
        moved.claims, moved.due = claims, self._due(q.due, touched, claims)
        return moved

    def _due(self, before: Fired, touched: set[int], claims: int) -> Fired:
        bits = self._bits_of_reward
        changed = [r for r in touched if (claims & bits[r] == bits[r]) != (r in before)]
        return before.symmetric_difference(changed) if changed else before

    def _loses(self, q: State, moved: Mapping[int, int], due: Fired) -> bool:
        """Whether these moves put a required reward out of reach. To earn it once is no loss."""
        for number, target in moved.items():
            for place, reward in enumerate(self._factors[number].rewards):
                if reward in self._required and not (reward in due and reward in self._once):
                    within_reach = payable(self.machines[number])[:, place]
                    if within_reach[q[number]] and not within_reach[target]:
                        return True
        return self._is_doomed

    def _mask(self, rewards: Fired) -> Mask:
        mask = np.zeros(len(self._rewards), bool)
        mask[list(rewards)] = True
        return mask
