"""Shortest ways through a machine: the labels that make progress, and the routes that they form."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rewardspec.arrays import Mask
from rewardspec.atoms import as_comparison
from rewardspec.automata import LEAF, Ints
from rewardspec.automata.graph import FAR, NOWHERE, Graph, Truths
from rewardspec.formats.guard_text import Cube
from rewardspec.formats.prospects import beneath
from rewardspec.rewards import Reward

# Where a step may land, besides a state. They index the two entries that follow the states'.
WON, LOST = -2, -1

_MOST_OPTIONS = 48
_VISITS_PER_NODE = 4
_LONGEST_ROUTE = 48
_STEPS_TO_CATCH_UP = 24
_NODES_PER_CONDITION = 64
_MOST_TABLES = 64


class Progress:
    """A label makes progress if it wins, or lowers the steps plus true propositions to a win.

    Attributes:
        effort: That sum for each state, or `FAR`; and then for `WON` and `LOST`.
    """

    def __init__(self, graph: Graph, wins: Mask, stops: Mask | None = None) -> None:
        self.graph = graph
        self.effort = np.append(graph.distances(wins, stops=stops, effort=True), [0, FAR])
        is_lost = ~graph.leaves_where(lambda _: True) | (False if stops is None else stops)
        is_lost |= self.effort[graph.target] == FAR
        self.lands = np.where(wins, WON, np.where(is_lost, LOST, graph.target))
        left = self.effort[self.lands]
        self._least = beneath(graph, left, np.minimum, FAR)
        self._most = beneath(graph, np.where(left == FAR, 0, left), np.maximum, 0)

    def labels(self, state: int) -> Iterator[Truths]:
        """The labels that make progress, smallest first. None contains another."""
        effort = self.effort.item(state)
        return self._smallest(state, lambda node: self._least.item(node) < effort)

    def idles(self, state: int) -> Iterator[Truths]:
        """The labels that neither make progress nor lose, likewise."""
        effort = self.effort.item(state)
        return self._smallest(state, lambda node: self._most.item(node) >= effort)

    def _smallest(self, state: int, leads_there: Callable[[int], bool]) -> Iterator[Truths]:
        graph, automaton = self.graph, self.graph.automaton
        found: list[frozenset[int]] = []
        visits = defaultdict[int, list[frozenset[int]]](list)
        pending: list[tuple[int, tuple[int, ...], int]] = [(0, (), automaton.roots.item(state))]
        while pending:
            size, levels, node = heapq.heappop(pending)
            true = frozenset(levels)
            if not leads_there(node) or any(map(true.issuperset, (*found, *visits[node]))):
                continue
            if (level := automaton.level.item(node)) == LEAF:
                found.append(true)
                yield Truths(automaton.variables[at] for at in levels)
            elif len(visits[node]) < _VISITS_PER_NODE:
                visits[node].append(true)
                low, high = graph.moves[node].tolist()
                heapq.heappush(pending, (size, levels, low))
                heapq.heappush(pending, (size + 1, (*levels, level), high))


class Leg(NamedTuple):
    """One label of a route, perhaps repeated.

    Attributes:
        state: Where it starts.
        labels: Any one of them will do.
        times: How often it is needed.
        is_unbroken: Whether no idle step may come between those times.
        meanwhile: What must be true on an idle step.
        slack: The idle steps that may come before it.
        lands: Where it ends.
        on_clock: Whether the idle steps before earlier legs count against that slack.
    """

    state: int
    labels: tuple[Truths, ...]
    times: int
    is_unbroken: bool
    meanwhile: Truths
    slack: float
    lands: int
    on_clock: bool = False


Stage = list[list[Leg]]
"""Sequences of legs that may be interleaved in any way."""


class Routes:
    """The routes of one aim.

    Args:
        whole: The graph of all possible labels.
        progress: On that graph, or on one with the same nodes that allows fewer walks.
        rewards: Those of the machine.
    """

    def __init__(self, whole: Graph, progress: Progress, rewards: Sequence[Reward]) -> None:
        self.whole, self.progress, self._rewards = whole, progress, rewards
        automaton = progress.graph.automaton
        low = np.where(progress.graph.is_leaf, progress.lands, automaton.low).astype(np.int32)
        self._stepper = replace(automaton, low=low)
        self._options: dict[int, list[Truths]] = {}
        self._conditions: dict[tuple[int, Truths], Cube] = {}
        self._tables: dict[Any, Any] = {}

    def exist(self, state: int) -> bool:
        return bool(self.progress.effort[state] != FAR)

    def options(self, state: int) -> list[Truths]:
        """The labels that make progress at the least cost, the best first."""
        if state not in self._options:
            labels = list(islice(self.progress.labels(state), _MOST_OPTIONS))
            costs = {label: self._cost(state, label) for label in labels}
            least = min(costs.values())
            labels = sorted(
                (label for label in labels if costs[label] == least),
                key=lambda label: (len(label), self.progress.effort[self.land(state, label)]),
            )
            # A larger label is no other way if it only takes several steps of one at once.
            self._options[state] = [
                label
                for label in labels
                if len(label) == len(labels[0])
                or all(self.land(state, label - {name}) in (state, LOST) for name in label)
            ]
        return self._options[state]

    def land(self, state: int, label: Truths) -> int:
        return self._stepper.step(state, label)[0]

    def legs(self, state: int, first: Truths) -> list[Leg]:
        """The route that begins with one of the options. A very long one stops short of `WON`."""
        legs = [self._leg(state, first)]
        late, waited = state, 0  # for an agent that takes all the time that it is given
        while (state := (leg := legs[-1]).lands) != WON and len(legs) < _LONGEST_ROUTE:
            wait = 0 if leg.slack == math.inf else int(leg.slack) - waited * leg.on_clock
            late = self._orbit(late, self._idle(leg.state), wait)[-1]
            late, waited = self._orbit(late, leg.labels[0], leg.times)[-1], waited + wait
            leg = self._leg(state, self.options(state)[0])
            if late in (WON, LOST):
                late = state
            elif (slack := self._slack(late, leg.labels[0], self._idle(state))) < leg.slack:
                on_clock = slack + waited == leg.slack
                leg = leg._replace(on_clock=on_clock, slack=leg.slack if on_clock else slack)
            legs.append(leg)
        return legs

    def passed(self, legs: list[Leg]) -> list[int]:
        """The state before each step, if no step is idle."""
        return [q for leg in legs for q in self._orbit(leg.state, leg.labels[0], leg.times - 1)]

    def waited_in(self, leg: Leg) -> list[int]:
        """The states in which a leg may begin, after ever more idle steps."""
        return self._orbit(leg.state, self._idle(leg.state), leg.slack)

    def waits_one_way(self, state: int) -> bool:
        """Whether it makes no difference on which of the smallest labels one waits."""
        idles = islice(self.progress.idles(state), _MOST_OPTIONS)
        return len({self.land(state, idle) for idle in idles}) == 1

    def winning(self, state: int) -> tuple[list[int], float]:
        """The states in which the best option wins again and again, and how often it does."""
        label = self.options(state)[0]
        wins, states = self._after(label) == WON, dict[int, None]()
        after = self._table((label, "whole"), lambda: self.whole.automaton.step_all(label)[0])
        while wins[state] and state not in states:
            states[state] = None
            state = after.item(state)
        return list(states), math.inf if wins[state] else len(states)

    def stages(self, legs: list[Leg]) -> Iterator[Stage]:
        """A route, with each stretch whose order does not matter gathered into one stage."""
        while legs:
            stage = self._interleaved(legs) if len(self.options(legs[0].state)) > 1 else []
            stage = stage if len(stage) > 1 else [legs[:1]]
            yield stage
            legs = legs[sum(map(len, stage)) :]

    def condition(self, state: int, label: Truths) -> Cube:
        """What matters about a label: the literals without which the route might not go on."""
        if (state, label) not in self._conditions:
            self._conditions[state, label] = self._condition(state, label)
        return self._conditions[state, label]

    def _condition(self, state: int, label: Truths) -> Cube:
        variables, lands = self.whole.automaton.variables, self.land(state, label)
        needed: dict[int, bool] = {}
        free: set[int] = set()
        effort, catches_up = self.progress.effort, cache(partial(self._catches_up, state=lands))

        def serves(free: set[int]) -> bool | None:
            """Whether these variables may take any values; `None` if that is too much to try."""
            if (outcomes := self._outcomes(state, label, free)) is None:
                return None
            # Later labels may catch up by leaving a comparison false, which nobody is told.
            is_ahead = all(effort[other] < effort[lands] for other in outcomes - {lands})
            is_compared = any(as_comparison(variables[level]) for level in free)
            return (is_ahead or not is_compared) and all(map(catches_up, outcomes))

        for level, name in sorted(enumerate(variables), key=lambda each: each[1] in label):
            # A label that names something leaves the other propositions false, so they are tried
            # one at a time. A compared variable has no such default.
            has_default = label and name not in label and not as_comparison(name)
            verdict = None if has_default else serves(free | {level})
            if verdict:
                free.add(level)
            elif verdict is False or not serves({level}):
                needed[level] = name in label
        return tuple(sorted(needed.items()))

    def _cost(self, state: int, label: Truths) -> float:
        _, fired = self._stepper.step(state, label)
        return -sum(min(self._rewards[index].constant, 0) for index in fired)

    def _outcomes(self, state: int, label: Truths, free: set[int]) -> set[int] | None:
        """Where the possible labels land that differ from one only in the `free` variables."""
        automaton, allowed = self.whole.automaton, self.progress.graph.moves
        room = _NODES_PER_CONDITION + 2 * len(automaton.variables)
        pending, seen, outcomes = [(automaton.roots.item(state), True)], set(), set()
        while pending:
            node, is_allowed = visit = pending.pop()
            if visit in seen or node == NOWHERE:
                continue
            seen.add(visit)
            if len(seen) > room:
                return None
            if (level := automaton.level.item(node)) == LEAF:
                outcomes.add(self.progress.lands.item(node) if is_allowed else LOST)
                continue
            for side in (0, 1) if level in free else (int(automaton.variables[level] in label),):
                child = self.whole.moves.item(node, side)
                pending.append((child, is_allowed and allowed.item(node, side) == child))
        return outcomes

    def _catches_up(self, other: int, state: int) -> bool:
        """Whether the route from `state` serves from another state too."""
        effort = self.progress.effort
        for _ in range(_STEPS_TO_CATCH_UP):
            if other in (state, WON) or effort[other] > effort[state]:
                break
            label = self.options(state)[0]
            other, state = self.land(other, label), self.land(state, label)
        return bool(effort[other] <= effort[state])

    def _leg(self, state: int, label: Truths) -> Leg:
        lands, times, is_unbroken = self.land(state, label), 1, False
        labels = [other for other in self.options(state) if self.land(state, other) == lands]
        if lands != WON and label in self.options(lands):
            idle = self._idle(lands)
            is_unbroken = idle is None or self.land(lands, idle) != lands
            runs = {other: self._run(state, other, idle, is_unbroken) for other in labels}
            times, lands = runs[label]
            labels = [other for other in labels if runs[other] == runs[label]]
        idle = self._idle(state)
        held = idle or Truths()
        meanwhile = Truths(name for name in held if self._sets_back(state, held - {name}))
        most = self._slack(state, label, idle)
        # Waiting may change what has to follow, and yet not its length.
        late = self.land(self._orbit(state, idle, most)[-1], label)
        slack = most if self._catches_up(late, self.land(state, label)) else 0
        labels = [other for other in labels if self._slack(state, other, idle) == most]
        return Leg(state, tuple(labels), times, is_unbroken and times > 1, meanwhile, slack, lands)

    def _idle(self, state: int) -> Truths | None:
        """A label on which to wait, with one more proposition if that prevents a setback."""
        idle, effort = next(self.progress.idles(state), None), self.progress.effort
        if idle is None or effort[setback := self.land(state, idle)] == effort[state]:
            return idle
        for label in (idle | {name} for name in self.whole.automaton.variables):
            # A label that leads here from the setback too begins again, and holds nothing.
            if self.land(state, label) == state != self.land(setback, label):
                return label
        return idle

    def _sets_back(self, state: int, label: Truths) -> bool:
        is_possible = self.whole.automaton.step(state, label)[1] is not None
        effort = self.progress.effort
        return is_possible and bool(effort[self.land(state, label)] > effort[state])

    def _run(
        self, state: int, label: Truths, idle: Truths | None, is_unbroken: bool
    ) -> tuple[int, int]:
        """How often in a row a label makes progress on the same terms, and where that lands."""
        effort, after = self.progress.effort, self._after(label)

        def repeats() -> tuple[Ints, Ints]:
            goes_on = effort[after] < effort
            goes_on &= goes_on[after]
            if idle is not None:
                goes_on &= (self._after(idle)[after] != after) == is_unbroken
            for name in self.whole.automaton.variables:
                matters = effort[self._land_all(label ^ {name})] > effort[after]
                goes_on &= matters[after] == matters
            return _streaks(after, goes_on)

        counts, ends = self._table((label, idle, is_unbroken), repeats)
        return counts.item(state) + 1, after.item(ends[state])

    def _slack(self, state: int, label: Truths, idle: Truths | None) -> float:
        """The idle steps after which a label still helps as much."""
        if idle is None:
            return 0
        if self.land(state, idle) == state:
            return math.inf
        slack: int = self._slacks(label, idle).item(state)
        return slack if slack < len(self.progress.effort) else math.inf

    def _slacks(self, label: Truths, idle: Truths) -> Ints:
        def waits() -> Ints:
            effort, waited = self.progress.effort, self._after(idle)
            left = effort[self._after(label)]
            still_helps = (left < effort)[waited] & (left[waited] <= left)
            return _streaks(waited, still_helps & (effort[waited] <= effort))[0]

        return self._table((idle, label), waits)  # type: ignore[no-any-return]

    def _orbit(self, state: int, label: Truths | None, times: float) -> list[int]:
        """A state, and where a label takes it so many times. Without end, each is given once."""
        if label is None or not times:
            return [state]
        states, seen, after = [state], {state}, self._after(label)
        while len(states) <= times and (
            (state := after.item(state)) not in seen or times < math.inf
        ):
            states.append(state)
            seen.add(state)
        return states

    def _interleaved(self, legs: list[Leg]) -> Stage:
        """The most legs, from the first on, that fall into sequences independent of each other."""
        stage: Stage = []
        for leg in legs:
            if leg.slack != math.inf or leg.is_unbroken or leg.meanwhile != legs[0].meanwhile:
                break
            grown = [[*stage[:at], [*stage[at], leg], *stage[at + 1 :]] for at in range(len(stage))]
            candidates = [[*stage, [leg]], *grown[::-1]]
            fitting = (each for each in candidates if self._commutes(legs[0].state, each))
            if (larger := next(fitting, None)) is None:
                break
            stage = larger
        return stage

    def _commutes(self, state: int, stage: Stage) -> bool:
        """Whether every interleaving leads to the same state, with no loss and in no hurry."""
        shape = [1 + sum(leg.times for leg in legs) for legs in stage]
        if math.prod(shape) > 2 * len(self.progress.effort):
            return False
        axes = [[leg.labels for leg in legs for _ in range(leg.times)] for legs in stage]
        grid = np.array(state)
        for steps in axes:
            layers = [grid]
            for labels in steps:
                layers.append(self._after(labels[0])[layers[-1]])
            grid = np.stack(layers, axis=-1)
        idle, endless = self._idle(state) or Truths(), len(self.progress.effort)
        return not np.any(grid == LOST) and all(
            np.array_equal(self._after(label)[grid.take(at, axis)], grid.take(at + 1, axis))
            and np.all(self._slacks(label, idle)[grid.take(at, axis)] >= endless)
            for axis, steps in enumerate(axes)
            for at, labels in enumerate(steps)
            for label in labels
        )

    def _after(self, label: Truths) -> Ints:
        return self._table(label, lambda: self._land_all(label))  # type: ignore[no-any-return]

    def _land_all(self, label: Truths) -> Ints:
        """`land` from every state; and from `WON` and `LOST`, where nothing is left to win."""
        targets, _ = self._stepper.step_all(label)
        return np.append(targets, np.array([LOST, LOST], np.int32))

    def _table(self, key: object, make: Callable[[], Any]) -> Any:
        """Arrays over all states, of which only so many are kept."""
        if (table := self._tables.get(key)) is None:
            if len(self._tables) >= _MOST_TABLES:
                self._tables.clear()
            table = self._tables[key] = make()
        return table


def _streaks(after: Ints, goes_on: Mask) -> tuple[Ints, Ints]:
    """From each state, how often `after` applies while it `goes_on`, and where that ends.

    It doubles its stride. An endless streak is counted as at least the number of states.
    """
    counts = goes_on.astype(np.int32)
    ends = np.where(goes_on, after, np.arange(len(after), dtype=np.int32))
    for _ in range(len(after).bit_length()):
        counts, ends = counts + counts[ends], ends[ends]
    return counts, ends
