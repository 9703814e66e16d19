"""From a machine to the options that are worth following in each of its states.

The network gives any option's value at a sample of the places where each label held. That is a
model of the world at the level of stages, and this is value iteration on it and the machine.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rewardspec.agents.universal.options import KEEPS, NO_GOAL, Option
from rewardspec.arrays import Floats, Indices, Mask

MOST_OPTIONS = 16
_KEEP_ALL = len(KEEPS) - 1
_LEAST_PROGRESS = 1.02
_MOST_UNEVEN, _ERRORS_IN_UNEVEN, _SELDOM = 0.6, 2.5, 100
_MOST_SWEEPS, _TOLERANCE = 100, 0.003
_IDLE_DOUBLINGS = 12


class Leg(NamedTuple):
    """A goal, and for each label the place in `KEEPS` of what is kept on meeting it."""

    goal: int
    keep: bytes


class Route(NamedTuple):
    """An option, in a form that can be a key."""

    first: Leg
    second: Leg | None = None

    def option(self, slots: int) -> Option:
        def arrays(leg: Leg | None) -> tuple[Any, Any]:
            keep = np.ones(slots, np.float32)
            if leg:
                keep[: len(leg.keep)] = KEEPS[np.frombuffer(leg.keep, np.uint8)]
            return np.int32(leg.goal if leg else NO_GOAL), keep

        return Option(*arrays(self.first), *arrays(self.second))


class Stage(NamedTuple):
    """A state is worth `idle`, plus the most that any route's value times its worth comes to."""

    idle: float
    routes: list[Route]
    worths: list[float]


class Planner:
    """Plans one machine, given as `[label, state]` tables in which the last state is its end.

    A state's value is kept as what it has above idling, at each place of each label.
    """

    def __init__(
        self,
        next_state: Indices,
        reward: Floats,
        goes_on: Mask,
        value_of: Callable[[Route], Floats],
        gamma: float,
        commonness: Any,
        error: float,
    ) -> None:
        """`goes_on[label, place]` is false where the environment ended. `value_of` gives a route's
        values in that shape, which may be off by the share `error`."""
        # To look ahead has to gain more than the network's errors then lose.
        self._uneven = min(_ERRORS_IN_UNEVEN * error, _MOST_UNEVEN)
        # A label that was seldom met may seem near where it is not, so other goals come first.
        self._trust = -np.expm1(-commonness / _SELDOM)
        self._next, self._reward, self._value_of = next_state, reward, value_of
        self._gamma, self._discount = gamma, gamma * goes_on
        labels, states = next_state.shape
        self._labels, self._end = np.arange(labels), states - 1
        stays, goes = next_state == np.arange(states), next_state != self._end
        # To idle is to repeat the commonest label that changes nothing, or else ends nothing.
        self._idle_label = (commonness[:, None] / (commonness.sum() + 1) + stays + goes).argmax(0)
        self._background = commonness.argmax()
        following, idle = (
            table[self._idle_label, np.arange(states)] for table in (next_state, reward)
        )
        for _ in range(_IDLE_DOUBLINGS):
            idle, following, gamma = idle + gamma * idle[following], following[following], gamma**2
        self._idle = idle
        self._above_idle = np.zeros((states, *goes_on.shape))
        # Only rounding is dismissed: a reward that is many stages off is worth very little.
        self._tiny = 1e-12 * np.abs(idle[next_state]).max(axis=0)
        self.stages: dict[int, Stage] = {}

    def work(self) -> Iterator[int]:
        """Fill in `stages`, saying each state that is planned."""
        order, is_stale = _later_first(self._next), np.ones(self._end + 1, bool)
        sources: list[list[int]] = [[] for _ in is_stale]
        for state in order:
            matters = (self._next[:, state] != state) | self._pays_more(state)
            for target in set(self._next[matters, state].tolist()):
                sources[target].append(state)
        for _ in range(_MOST_SWEEPS):
            for state in order:
                if is_stale[state]:
                    is_stale[state], before = False, self._above_idle[state].copy()
                    self.stages[state] = self._stage(state)
                    after = self._above_idle[state]
                    if np.abs(after - before).max() > _TOLERANCE * after.max():
                        is_stale[sources[state]] = True
                    yield state
            if not is_stale[order].any():
                return

    def _stage(self, state: int) -> Stage:
        """Choose the goals with every setback forbidden, and then weigh what each label costs."""
        target, reward, idle = self._next[:, state], self._reward[:, state], self._idle[state]
        own, stays = self._idle_label[state], target == state
        is_usual = (target == target[own]) & (reward == reward[own]) & (target != self._end)
        gains = self._gains(state)
        is_gain = gains.mean(axis=1) > self._tiny[state]
        keep = np.where(is_usual | stays | is_gain, _KEEP_ALL, 0)
        is_candidate, onward = (
            is_gain & (~stays | self._pays_more(state)),
            self._onward(state, keep),
        )
        if onward:
            is_candidate &= ~is_usual
        routes, worths = self._goals(state, is_candidate, keep, gains, onward)
        gain = self._gains(state).mean(axis=1)
        if not routes:
            is_harmless = is_usual | (gain >= -self._tiny[state])
            return Stage(idle, [Route(_leg(NO_GOAL, np.where(is_harmless, _KEEP_ALL, 0)))], [0.0])

        passing = (self._discount * self._above_idle[state]).mean(axis=1)
        share = np.divide(gain, passing, out=1.0 * (gain > 0), where=passing > 0)
        nearest = np.abs(share[:, None].clip(0, 1) - KEEPS).argmin(axis=1)
        if ((weighed := np.where(is_usual, _KEEP_ALL, nearest)) != keep).any():
            routes = [route._replace(first=_leg(route.first.goal, weighed)) for route in routes]
            each = [w * self._value_of(route) for route, w in zip(routes, worths, strict=True)]
            self._above_idle[state] = np.max(each, axis=0)
        return Stage(idle, routes, worths)

    def _goals(
        self,
        state: int,
        is_candidate: Mask,
        keep: Indices,
        gains: Floats,
        onward: dict[Route, float],
    ) -> tuple[list[Route], list[float]]:
        """A label is a goal only if to meet it is better than to pass it for a better one."""
        gains = gains * self._trust[:, None]
        gain, candidates = gains.mean(axis=1), np.flatnonzero(is_candidate)
        routes, worths = list[Route](), list[float]()
        values = np.zeros_like(self._above_idle[state])
        for label in candidates[np.argsort(-gain[candidates], kind="stable")].tolist():
            passing = (self._discount[label] * values[label]).mean()
            if gain[label] > _LEAST_PROGRESS * passing and len(routes) < MOST_OPTIONS:
                route, worth = self._route(label, keep, gains[label], self._next[label, state])
                routes.append(route)
                worths.append(worth)
                np.maximum(values, worth * self._value_of(route), out=values)
        for route, worth in onward.items():
            is_new = all(route.first.goal != other.first.goal for other in routes)
            if is_new and len(routes) < MOST_OPTIONS:
                routes.append(route)
                worths.append(worth)
                np.maximum(values, worth * self._value_of(route), out=values)
        self._above_idle[state] = values
        return routes, worths

    def _onward(self, state: int, keep: Indices) -> dict[Route, float]:
        """Where time alone moves the machine on, the next state's goals can be neared at once."""
        later = self._next[self._idle_label[state], state]
        if (
            self._idle_label[state] != self._background
            or later == state
            or later not in self.stages
        ):
            return {}
        _, routes, worths = self.stages[later]
        return {
            route._replace(first=_leg(route.first.goal, keep)): self._gamma * worth
            for route, worth in zip(routes, worths, strict=True)
            if worth > 0 and keep[route.first.goal]
        }

    def _pays_more(self, state: int) -> Mask:
        """For each label, whether it pays more than a step of idling does."""
        usual = (1 - self._gamma) * self._idle[state]
        return np.asarray(self._reward[:, state] > usual + self._tiny[state])

    def _gains(self, state: int) -> Floats:
        """`[label, place]`: by how much to meet the label there is better than to idle."""
        target = self._next[:, state]
        later = self._idle[target, None] + self._above_idle[target, self._labels]
        return np.asarray(self._reward[:, state, None] + self._discount * later - self._idle[state])

    def _route(self, label: int, keep: Any, gains: Floats, target: int) -> tuple[Route, float]:
        """If it matters where the label is met, the route goes on to the goal that explains why."""
        route, worth, error = Route(_leg(label, keep)), gains.mean(), gains.var()
        if error > (self._uneven * worth) ** 2 and target in self.stages:
            error /= 2
            legs = (leg for later in self.stages[target].routes for leg in later)
            for leg in dict.fromkeys(leg for leg in legs if leg and leg.goal != NO_GOAL):
                onward = self._discount[label] * self._value_of(Route(leg))[label]
                slope = onward @ gains / max(onward @ onward, 1e-30)
                if (left := np.square(gains - slope * onward).mean()) < error:
                    route, worth, error = route._replace(second=leg), slope, left
        return route, float(worth)


def _leg(goal: int, keep: Any) -> Leg:
    own = keep.astype(np.uint8)
    if goal != NO_GOAL:
        own[goal] = _KEEP_ALL
    return Leg(goal, own.tobytes())


def _later_first(next_state: Indices) -> list[int]:
    """The states but the end, each after those that it leads to, as far as cycles allow."""
    targets, order = next_state.T.tolist(), []
    is_met = [False] * (len(targets) - 1) + [True]
    path = [(-1, iter(range(len(targets))))]
    while path:
        rest = path[-1][1]
        if (target := next((each for each in rest if not is_met[each]), None)) is None:
            order.append(path.pop()[0])
        else:
            is_met[target] = True
            path.append((target, iter(targets[target])))
    return order[:-1]
