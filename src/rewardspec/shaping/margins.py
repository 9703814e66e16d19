"""A potential from how far each comparison's variable is from its threshold.

This is the distance heuristic of Ng, Harada and Russell (1999, section 4), with the machine to say
which distance matters when. The machine's own values rank its states, with a discount for each
step and each proposition that has to be made true. Each state's decision diagram is then read
softly: at a comparison, the better branch counts for more the nearer the variable is to taking it.
So a conjunction multiplies closeness, either side of a choice is enough, and a hazard repels.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from rewardspec.arrays import Floats, Indices, Mask
from rewardspec.atoms import Comparison, Other, as_comparison, variables_in
from rewardspec.automata import LEAF, Automaton
from rewardspec.automata.graph import FAR, Graph
from rewardspec.machine import Machine, RewardMachine, feasible, with_last_step
from rewardspec.shaping.values import best_values, payments_of

_ROUTE_DISCOUNT = 1.5  # The start of a route is worth e to the minus this much of its end.
_AT_THE_THRESHOLD = 0.85  # The better branch's weight there. The rest comes with a safe distance.
_UNMEASURED = 0.5  # That of a proposition, which has no distance.
_REACHES = (0.2, 1.0, 5.0)  # In scales. A mixture still guides where the scale is far off.
_LEFT = 0.15  # Of closeness, for what lies beyond a gap.
_LONGEST_HORIZON = 100
_RANDOM_STEPS, _RANDOM_DISCOUNT = 30, 0.9
_DIGITS = 10  # Values that agree this far are tied.
_MOST_VALUES_AT_ONCE = 2**22


class _Scale(NamedTuple):
    """A variable's unit of distance, and whether that is the mean gap between its thresholds."""

    length: float
    is_gap: bool

    @classmethod
    def of(cls, thresholds: Collection[float]) -> "_Scale":
        nearest = min(map(abs, thresholds))
        if len(thresholds) == 1:
            return cls(nearest or 1.0, is_gap=False)
        gap = (max(thresholds) - min(thresholds)) / (len(thresholds) - 1)
        # Thresholds that huddle far from 0 are most often a target's two edges, and no route.
        is_route = gap >= nearest / 2
        return cls(gap if is_route else math.sqrt(gap * nearest), is_route)

    def closeness(self, distance: Any, xp: Any) -> Any:
        """From 1 at the threshold towards 0; evenly over a gap, which is to be travelled."""
        slow = [1 / (1 + distance / reach) for reach in _REACHES]
        if not self.is_gap:
            return sum(slow) / len(slow)
        beyond = _LEFT**2 / (_LEFT + (1 - _LEFT) * xp.maximum(distance - 1, 0))
        even = xp.where(distance < 1, 1 - (1 - _LEFT) * distance, beyond)
        return (1 - _LEFT) * even + _LEFT * slow[-1]


class _Plan(NamedTuple):
    """How to work out some states. Each place is an index into what has been worked out so far.

    Attributes:
        levels: From the bottom up: a level, and the places of its nodes' two branches.
    """

    leaves: Floats
    levels: list[tuple[int, Indices, Indices]]
    roots: Indices


class Margins:
    """Φ(values, q), where `values` has a number for each of `variables`, or NaN if it is unknown.

    Attributes:
        variables: Those that the machine compares with numbers or with each other, sorted.
    """

    def __init__(self, machine: RewardMachine, gamma: float) -> None:
        whole = with_last_step(machine)
        self._automaton = automaton = feasible(whole)
        self._leaves, self._floor = _leaf_values(whole, gamma)
        self._is_live = np.arange(machine.num_states) != machine.terminal
        self._plans: dict[int | None, _Plan] = {}
        self.variables = variables_of(machine)
        tests = _with_scales(automaton.variables, _bounds_of(whole))
        self._tests = list(map(tests.get, automaton.variables))

    def of_all(self, values: Any, xp: Any = np) -> Any:
        """`[..., q]` from `[..., variable]`."""
        return xp.where(self._is_live, self._read(self._plan(None), values, xp), 0)

    def of(self, values: Any, q: int) -> float:
        return self._read(self._plan(q), values, np).item() if self._is_live[q] else 0.0

    def of_each(self, values: Floats, states: Indices) -> Floats:
        """`[row]` from `[row, variable]` and `[row]`."""
        size, found = (
            max(_MOST_VALUES_AT_ONCE // self._automaton.num_nodes, 1),
            np.zeros(len(states)),
        )
        for rows in (slice(start, start + size) for start in range(0, len(states), size)):
            found[rows] = np.take_along_axis(self.of_all(values[rows]), states[rows, None], 1)[:, 0]
        return found

    def _read(self, plan: _Plan, values: Any, xp: Any) -> Any:
        known = xp.broadcast_to(xp.asarray(plan.leaves), (*values.shape[:-1], len(plan.leaves)))
        for level, low, high in plan.levels:
            if_false, gain = known[..., low], known[..., high] - known[..., low]
            wanted, unwanted = self._weights(level, values, xp)
            mixed = if_false + gain * xp.where(gain > 0, wanted, unwanted)
            known = xp.concatenate([known, mixed], axis=-1)
        return known[..., plan.roots] + self._floor

    def _weights(self, level: int, values: Any, xp: Any) -> tuple[Any, Any]:
        """The weight of an atom's true branch, if that is the better one and if the worse."""
        if (test := self._tests[level]) is None:
            return _UNMEASURED, 0.0
        (variable, relation, constant), scale = test
        above = values[..., self.variables.index(variable), None] - _threshold(constant)
        if isinstance(constant, Other):
            above = above - values[..., self.variables.index(constant.name), None]
        above = above / scale.length
        margin = {"<": -above, ">": above, "=": -abs(above), "!": abs(above)}[relation[0]]
        distance, is_unknown = abs(margin), margin != margin
        pull = _AT_THE_THRESHOLD * scale.closeness(distance, xp)
        push = (1 - _AT_THE_THRESHOLD) / (1 + distance / _REACHES[0]) ** 2
        wanted = xp.where(margin < 0, pull, 1 - push)
        unwanted = xp.where(margin > 0, 1 - pull, push)
        return xp.where(is_unknown, _UNMEASURED, wanted), xp.where(is_unknown, 0.0, unwanted)

    def _plan(self, q: int | None) -> _Plan:
        if q not in self._plans:
            states = np.arange(len(self._is_live)) if q is None else [q]
            self._plans[q] = _plan_for(self._automaton, self._leaves, self._automaton.roots[states])
        return self._plans[q]


def variables_of(machine: Machine) -> tuple[str, ...]:
    return tuple(sorted(variables_in(filter(_numeric, machine.propositions))))


def _numeric(atom: str) -> Comparison | None:
    comparison = as_comparison(atom)
    return comparison if comparison and not isinstance(comparison.constant, str) else None


def _threshold(constant: Any) -> float:
    """Two variables are measured by their difference."""
    return 0.0 if isinstance(constant, Other) else float(constant)


def _with_scales(atoms: Iterable[str], bounds: set[str]) -> dict[str, tuple[Comparison, _Scale]]:
    """Bounds have a scale of their own, since they say nothing of how far apart the goals are."""
    measured, thresholds = {a: each for a in atoms if (each := _numeric(a))}, defaultdict(set)
    for atom, each in measured.items():
        thresholds[each.variables, atom in bounds].add(_threshold(each.constant))
    scales = {group: _Scale.of(own) for group, own in thresholds.items()}
    return {atom: (each, scales[each.variables, atom in bounds]) for atom, each in measured.items()}


def _bounds_of(machine: RewardMachine) -> set[str]:
    """The atoms that, wherever they are tested, have a side after which nothing can be won."""
    automaton, inner = machine.automaton, machine.automaton.level != LEAF
    wins, is_loss = np.zeros((2, automaton.num_nodes), bool)
    wins[automaton.leaves] = payments_of(machine, automaton)[automaton.leaf_outputs] > 0
    is_hopeless = Graph(automaton).distances(wins) == FAR
    is_loss[automaton.leaves] = is_hopeless[automaton.leaf_targets] & ~wins[automaton.leaves]
    may_lose = is_loss[automaton.low[inner]] | is_loss[automaton.high[inner]]
    levels = automaton.level[inner]
    return {automaton.variables[level] for level in np.setdiff1d(levels, levels[~may_lose])}


def _leaf_values(machine: RewardMachine, gamma: float) -> tuple[Floats, float]:
    """For each node of `feasible`, its worth if it is a possible leaf; and what idling is worth.

    Worth is measured from idling for ever, so that an end to a running cost counts as a prize.
    """
    idling = (machine.rewards[index] for index in machine.advance(machine.initial, frozenset())[1])
    idle = min(math.fsum(reward.constant for reward in idling), 0.0)
    floor = idle / max(1 - gamma, 1 / _LONGEST_HORIZON)

    def gains_of(automaton: Automaton[Any]) -> tuple[Floats, Floats, Mask]:
        paid = payments_of(machine, automaton)[automaton.leaf_outputs]
        is_last = automaton.leaf_targets == machine.terminal
        return paid, paid - np.where(is_last, floor, idle), is_last

    # With impossible labels too: else `x > 4` would cost the truth of `x > 2` all over again.
    free = machine.automaton
    paid, gains, is_last = gains_of(free)
    wins = np.zeros(free.num_nodes, bool)
    wins[free.leaves] = (paid if (paid > 0).any() else gains) > 0
    efforts = Graph(free).distances(wins, effort=True)
    discount = math.exp(-_ROUTE_DISCOUNT / efforts[efforts < FAR].max(initial=1))
    ahead = best_values(free, gains, np.where(is_last, 0.0, discount), for_each_truth=discount)
    ahead = _without_ties(ahead, _by_chance(free, gains, is_last), discount)

    real = feasible(machine)
    _, gains, is_last = gains_of(real)
    is_possible = np.array([output is not None for output in real.outputs])[real.leaf_outputs]
    worth = np.full(real.num_nodes, np.nan)
    values = gains + np.where(is_last, 0.0, discount * ahead[real.leaf_targets])
    worth[real.leaves[is_possible]] = values[is_possible]
    return worth, floor


def _by_chance(automaton: Automaton[Any], gains: Floats, is_last: Mask) -> Floats:
    """What each state earns from random labels. Of two states, the one that accepts more wins."""
    earned, level = np.zeros(automaton.num_nodes), automaton.level
    levels = [np.flatnonzero(level == own) for own in np.unique(level[level != LEAF])[::-1]]
    for _ in range(_RANDOM_STEPS):
        later = earned[automaton.roots][automaton.leaf_targets]
        earned[automaton.leaves] = gains + np.where(is_last, 0.0, _RANDOM_DISCOUNT * later)
        for at in levels:
            earned[at] = (earned[automaton.low[at]] + earned[automaton.high[at]]) / 2
    return earned[automaton.roots]


def _without_ties(values: Floats, merits: Floats, discount: float) -> Floats:
    """States of one value are spread, by merit, over the worth of one truth.

    In "a, then b, then a again", the first two states both need a and b, if only in the same step.
    """
    keys = [np.round(each / (np.abs(each).max() or 1), _DIGITS) for each in (values, -merits)]
    pairs, place = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
    first, after = (pairs[:, 0].searchsorted(pairs[:, 0], side) for side in ("left", "right"))
    behind = ((np.arange(len(pairs)) - first) / (after - first))[place.ravel()]
    return values - np.abs(values) * (1 - discount**behind)


def _plan_for(automaton: Automaton[Any], worth: Floats, roots: Any) -> _Plan:
    """A branch that no label can take is replaced by the other."""
    level, nodes, fresh = automaton.level, np.unique(roots), np.unique(roots)
    while len(fresh := fresh[level[fresh] != LEAF]):
        fresh = np.setdiff1d([automaton.low[fresh], automaton.high[fresh]], nodes)
        nodes = np.union1d(nodes, fresh)
    order = np.argsort(-level[nodes].astype(np.int64), kind="stable")
    ranks, ordered = np.argsort(order), nodes[order]

    def place(wanted: Indices) -> Indices:
        return ranks[nodes.searchsorted(wanted)]

    levels = []
    for own in np.unique(level[nodes])[::-1][1:].tolist():
        at = ordered[level[ordered] == own]
        low, high = automaton.low[at], automaton.high[at]
        no_low, no_high = ((level[side] == LEAF) & np.isnan(worth[side]) for side in (low, high))
        levels.append(
            (own, place(np.where(no_low, high, low)), place(np.where(no_high, low, high)))
        )
    return _Plan(np.nan_to_num(worth[ordered[level[ordered] == LEAF]]), levels, place(roots))
