"""Fitting a potential to a bonus, which is held as the rewards of a process.

Under a potential, every way from a state to the end collects the same discounted bonus, −Φ(state)
(Remark 2 of the 1999 paper). So one route from each state fixes Φ, and every other transition
either agrees with it or gives a second way with a different total.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from rewardspec.analysis.solver.mdp import MDP
from rewardspec.arrays import Floats, Indices
from rewardspec.shaping import shaping_term

NO_ROUTE = -1


@dataclass(frozen=True, eq=False)
class Fit:
    """The only potential that could fit, and how far each transition is from it.

    Attributes:
        route: For each state, the transition that fixed its potential; the first of a shortest
            way to the end, where there is one. `NO_ROUTE` where the potential was set to 0.
        depth: For each state, the length of that way.
        excess: For each transition, the bonus minus γΦ(next) − Φ(current).
    """

    mdp: MDP
    gamma: float
    tolerance: float
    potential: Floats
    route: Indices
    depth: Indices
    excess: Floats

    @cached_property
    def noise(self) -> float:
        """The excess that counts as rounding."""
        return self.tolerance * float(np.abs(np.append(self.potential, self.mdp.reward)).max())

    @cached_property
    def misfits(self) -> Indices:
        """The transitions that disagree with the potential, nearest to the end first."""
        misfits = np.flatnonzero(np.abs(self.excess) > self.noise)
        depths = self.depth[self.mdp.state[misfits]] + self.depth[self.mdp.next_state[misfits]]
        return misfits[np.argsort(depths, kind="stable")]

    @cached_property
    def twins(self) -> list[int]:
        """Two actions between the same two states that get different bonuses (Lemma 3), if any."""
        mdp = self.mdp
        places = np.stack([mdp.state, mdp.next_state, mdp.terminated])
        order = np.lexsort([mdp.reward, *places])
        differ = ~np.diff(places[:, order]).any(axis=0) & (np.diff(mdp.reward[order]) > self.noise)
        return [*map(int, order[differ.argmax() :][:2])] if differ.any() else []

    def way(self, first: int) -> list[int]:
        """A transition, and the route after it, up to the end or until it would repeat."""
        mdp = self.mdp
        way: dict[int, None] = {}
        while first != NO_ROUTE and first not in way:
            way[first] = None
            first = NO_ROUTE if mdp.terminated[first] else int(self.route[mdp.next_state[first]])
        return list(way)

    def conflict(self, misfit: int) -> list[int]:
        """A misfit, and just those transitions that rule it out."""
        one, other = self.way(misfit), self.way(int(self.route[self.mdp.state[misfit]]))
        # What both ways share cancels out if they discount it alike.
        positions = {transition: position for position, transition in enumerate(other)}
        joint = next((at for at, transition in enumerate(one) if transition in positions), None)
        if joint is not None and (self.gamma == 1 or joint == positions[one[joint]]):
            one, other = one[:joint], other[: positions[one[joint]]]
        return list(dict.fromkeys(one + other))


def fit_potential(mdp: MDP, gamma: float, tolerance: float) -> Fit:
    """Spread potentials backwards from the end. Going forwards would divide errors by γ."""
    end = mdp.num_states
    target = np.where(mdp.terminated, end, mdp.next_state)
    sources, arriving, leaving = mdp.state.tolist(), _grouped(target, end), _grouped(mdp.state, end)
    potential, route, depth = np.zeros(end + 1), np.full(end + 1, NO_ROUTE), np.full(end + 1, -1)

    def spread(anchor: int) -> list[int]:
        potential[anchor], route[anchor], depth[anchor] = 0, NO_ROUTE, 0
        reached = [anchor]
        for state in reached:
            for transition in arriving[state]:
                if depth[before := sources[transition]] < 0:
                    potential[before] = gamma * potential[state] - mdp.reward[transition]
                    route[before], depth[before] = transition, depth[state] + 1
                    reached.append(before)
        return reached

    # Where no episode ends, the anchor must be a state that is returned to for ever. Of the
    # states from which a first pass has to start afresh, the later ones are such states.
    anchors = [state for state in (end, *range(end)) if depth[state] < 0 and spread(state)]
    depth[:] = -1
    for anchor in (end, *anchors[:0:-1]):
        reached = spread(anchor) if depth[anchor] < 0 else []
        if reached and leaving[anchor] and gamma < 1:
            # The shortest lap fixes the anchor's potential. Undiscounted, any constant will do.
            route[anchor] = min(leaving[anchor], key=lambda first: depth[target[first]])
            after = target[route[anchor]]
            lap = gamma * potential[after] - mdp.reward[route[anchor]]
            potential[reached] += gamma ** depth[reached] * lap / (1 - gamma ** (depth[after] + 1))

    fitted = shaping_term(gamma, potential[mdp.state], potential[mdp.next_state], mdp.terminated)
    return Fit(
        mdp, gamma, tolerance, potential[:end], route[:end], depth[:end], mdp.reward - fitted
    )


def positive_cycle(mdp: MDP, weights: Floats, noise: float) -> list[int]:
    """The transitions of a cycle whose weights add up to more than 0, if any (Bellman-Ford)."""
    gain, best = np.zeros(mdp.num_states), np.full(mdp.num_states, NO_ROUTE)
    for passes in count(1):
        offers = weights - noise + gain[mdp.next_state]
        better = np.flatnonzero((offers > gain[mdp.state]) & ~mdp.terminated)
        if not better.size:
            break
        np.maximum.at(gain, mdp.state[better], offers[better])
        winners = better[offers[better] == gain[mdp.state[better]]]
        best[mdp.state[winners]] = winners
        if passes.bit_count() == 1 and (cycle := _cycle_in(best, mdp.next_state)):
            return cycle
    return []


def _cycle_in(choice: Indices, next_state: Indices) -> list[int]:
    """A cycle among transitions of which each state has at most one."""
    walk_of: dict[int, int] = {}
    for start in range(len(choice)):
        state, walk = start, []
        while state not in walk_of and choice[state] != NO_ROUTE:
            walk_of[state] = start
            walk.append(int(choice[state]))
            state = int(next_state[choice[state]])
        if walk_of.get(state) == start:
            return walk[walk.index(choice[state]) :]
    return []


def _grouped(states: Indices, last: int) -> list[list[int]]:
    """For each state up to `last`, the positions at which it stands in `states`."""
    groups: list[list[int]] = [[] for _ in range(last + 1)]
    for position, state in enumerate(states.tolist()):
        groups[state].append(position)
    return groups
