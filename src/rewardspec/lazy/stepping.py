"""Stepping small automata side by side, as the one machine that their product would be.

A reward is due when every factor that it belongs to *claims* so. One that belongs to several is a
conjunction, and its factors *close* together: when one of them fails, or it has been paid once.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from rewardspec.arrays import Indices, Mask
from rewardspec.automata import LEAF, Automaton
from rewardspec.automata.align import side_by_side
from rewardspec.automata.bundle import Bundle, Columns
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
        claims: A bit for each reward of each factor, set if the factor would claim it. Once `a` has
            held in `F a & F b`, they are 0b01, and the reward needs 0b11.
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
        can_end: Whether a factor's own edges lead there, and not only its being closed.
        owners: For each reward, the factors that it belongs to.
        conjunction_of: For each factor, the reward of which it is a conjunct, or -1.
    """

    def __init__(self, factors: Sequence[Factor], rewards: Sequence[Reward]) -> None:
        self._factors, self._rewards = factors, rewards
        self.owners: list[list[int]] = [[] for _ in rewards]
        self._readers: dict[str, list[int]] = defaultdict(list)
        for number, factor in enumerate(factors):
            for reward in factor.rewards:
                self.owners[reward].append(number)
            for name in factor.automaton.variables:
                self._readers[name].append(number)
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
        self.can_end = [
            0 <= over < factor.automaton.num_states
            for factor, over in zip(factors, self.over, strict=True)
        ]
        self._over, self._conjunctions = np.array(self.over), np.array(self.conjunction_of)
        self._first_claims = np.cumsum([0, *map(len, self.owners)])[:-1]
        self._number_claims()

        blank = State([0] * len(factors))
        blank.array, blank.claims = np.zeros(len(factors), np.intp), 0
        blank.restless = blank.due = Fired()
        self.initial = self._moved(blank, dict(enumerate(self.closed(blank.array).tolist())))
        self.terminal = self.state(self._over) if min(self.over) >= 0 else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Stepper, (self._factors, self._rewards)

    def owns(self, state: object) -> TypeGuard[State]:
        """A copy of a `State` is a plain tuple, and one of another machine has the wrong notes."""
        return type(state) is State and state.stepper is self

    def state(self, array: Indices) -> State:
        """The `State` with these entries, which are in range."""
        changed = np.flatnonzero((array := self.closed(array)) != self.initial.array)
        return self._moved(self.initial, dict(np.stack([changed, array[changed]], 1).tolist()))

    def step(self, q: State, true: frozenset[str]) -> tuple[State, Fired]:
        claims, moved, touched = q.claims, dict[int, int](), set[int]()
        for number in q.restless.union(*(self._readers.get(name, ()) for name in true)):
            target, fired = self.machines[number].core.step(q[number], true)
            claims = claims & ~self._claims_by[number] | self._claims_in[number][fired]
            touched.update(self._factors[number].rewards)
            if target != q[number]:
                moved[number] = target
        due = self._due(q.due, touched, claims)
        stops = not due.isdisjoint(self._ending)
        if self._required and not stops and (moved or q == self.initial):
            after = q.array.copy()
            after[list(moved)] = list(moved.values())
            stops = bool(self._loses(q.array, after, self._mask(due)))
        if stops:
            assert self.terminal is not None
            return self.terminal, due
        failed = {self.conjunction_of[n] for n, target in moved.items() if target == self.over[n]}
        for reward in (due & self._closed_when_paid) | (failed - {-1}):
            moved.update((number, self.over[number]) for number in self.owners[reward])
        return self._moved(q, moved) if moved else q, due

    def step_batch(self, q: Indices, truths: Mapping[str, Any]) -> tuple[Indices, Mask]:
        """`step` for arrays: the next states, and `[..., reward]`, whether each is due."""
        bundle, claims = self._bundle
        after, outputs = bundle.step(q, truths)
        due = self._all_claim(claims.at(outputs))
        stops: Any = (due & self._mask(self._ending)).any(axis=-1)
        if self._required:
            stops |= self._loses(q, after, due)
        after = self.closed(after, due & self._mask(self._closed_when_paid))
        return np.where(stops[..., None], self._over, after), due

    def closed(self, q: Indices, paid: Any = False) -> Indices:
        """These states, with each conjunction closed that has been `paid` or has a failed part."""
        conjunctions, is_conjunct = self._conjunctions, self._conjunctions >= 0
        # The last place stands for no conjunction.
        closes = np.zeros((*q.shape[:-1], len(self._rewards) + 1), bool)
        closes[..., :-1] = paid
        *rows, failed = np.nonzero((q == self._over) & is_conjunct)
        closes[(*rows, conjunctions[failed])] = True
        return np.where(closes[..., conjunctions], self._over, q)

    def payable(self, q: Indices) -> Mask:
        """`[..., reward]`: whether each of its factors, taken alone, can still earn it."""
        return self._all_claim(self._within_reach.at(q))

    def at_stake(self, q: Indices) -> Mask:
        """`[..., reward]`: whether it is `required`, and a step from `q` may lose it.

        One that can never be earned is lost on the first step.
        """
        is_first = (q == self.initial.array).all(axis=-1, keepdims=True)
        return np.asarray((self.payable(q) | is_first) & self._mask(self._required))

    def claimed_by_all(self, by_factor: Sequence[Fired]) -> Fired:
        """The rewards that are claimed, given each factor's claims under its own numbers."""
        claims = zip(self._factors, by_factor, strict=True)
        unclaimed = (
            r for own, paid in claims for at, r in enumerate(own.rewards) if at not in paid
        )
        return Fired(range(len(self._rewards))).difference(unclaimed)

    @cached_property
    def met(self) -> list[Mask]:
        """For each factor's states, whether it is a conjunct that holds if nothing happens."""
        return [
            machine.advance_all(frozenset())[1][:, 0]
            if conjunction >= 0
            else np.zeros(machine.num_states, bool)
            for machine, conjunction in zip(self.machines, self.conjunction_of, strict=True)
        ]

    @cached_property
    def _bundle(self) -> tuple[Bundle, Columns]:
        cores = [machine.core for machine in self.machines]
        claims = [(n, [place in fired for fired in cores[n].outputs]) for n, place in self._claims]
        return Bundle(cores), Columns(claims)

    @cached_property
    def _within_reach(self) -> Columns:
        return Columns([(n, payable(self.machines[n])[:, place]) for n, place in self._claims])

    def _alone(self, factor: Factor, conjunction: int) -> RewardMachine:
        rewards = tuple(self._rewards[index] for index in factor.rewards)
        machine = RewardMachine(factor.automaton, rewards)
        if machine.terminal is None and (conjunction >= 0 or self._ending or self._required):
            return RewardMachine(side_by_side([factor.automaton, SILENT]), rewards)
        return machine

    def _number_claims(self) -> None:
        """Each is a factor, and a place among its rewards. Those of one reward come together."""
        self._claims = [
            (number, self._factors[number].rewards.index(reward))
            for reward, owners in enumerate(self.owners)
            for number in owners
        ]
        bits = {claim: 1 << bit for bit, claim in enumerate(self._claims)}
        self._claims_for = [
            (2 ** len(owners) - 1) << first
            for owners, first in zip(self.owners, self._first_claims.tolist(), strict=True)
        ]
        self._claims_by, self._claims_in = list[int](), list[dict[Fired, int]]()
        for number, machine in enumerate(self.machines):
            own = [bits[number, place] for place in range(len(machine.rewards))]
            self._claims_by.append(sum(own))
            self._claims_in.append({o: sum(own[at] for at in o) for o in machine.core.outputs})

    def _moved(self, q: State, targets: Mapping[int, int]) -> State:
        entries, array, claims = list(q), q.array.copy(), q.claims
        restless, touched = set(q.restless).difference(targets), set[int]()
        for number, target in targets.items():
            entries[number] = array[number] = target
            later, fired = self.machines[number].core.step(target, ())
            claims = claims & ~self._claims_by[number] | self._claims_in[number][fired]
            touched.update(self._factors[number].rewards)
            if later != target:
                restless.add(number)
        array.flags.writeable = False
        moved = State(entries)
        moved.stepper, moved.array, moved.restless = self, array, frozenset(restless)
        moved.claims, moved.due = claims, self._due(q.due, touched, claims)
        return moved

    def _due(self, before: Fired, touched: set[int], claims: int) -> Fired:
        needed = self._claims_for
        changed = [r for r in touched if (claims & needed[r] == needed[r]) != (r in before)]
        return before.symmetric_difference(changed) if changed else before

    def _all_claim(self, claims: Mask) -> Mask:
        return np.logical_and.reduceat(claims, self._first_claims, axis=-1)

    def _loses(self, q: Indices, after: Indices, due: Mask) -> Any:
        """Whether a step puts a required reward out of reach. To earn it once is no loss."""
        is_kept = self.payable(after) | (due & self._mask(self._once))
        return (self.at_stake(q) & ~is_kept).any(axis=-1)

    def _mask(self, rewards: Fired) -> Mask:
        mask = np.zeros(len(self._rewards), bool)
        mask[list(rewards)] = True
        return mask
