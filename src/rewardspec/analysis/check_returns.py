"""Findings about sums of rewards: a loop that can be farmed, and a failure that pays best."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rewardspec.analysis.examples import Truths, prizes, total
from rewardspec.analysis.findings import Finding, called, finding
from rewardspec.analysis.gains import (
    UNREACHED,
    Gains,
    best_walks,
    components,
    shortest_walk,
    whole_gains,
)
from rewardspec.analysis.graph import FAR, NOWHERE, Graph
from rewardspec.arrays import Mask
from rewardspec.automata import Ints
from rewardspec.machine import Fired, RewardMachine

_MOST_LOOPS = 10


class Returns:
    """The checks that add rewards up along a trace, undiscounted."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._machine = graph, graph.machine

    def reward_cycles(self, excused: Fired) -> Iterator[Finding]:
        """Loops that gain without the help of the `excused` rewards, or of an earlier loop's."""
        machine = self._machine
        rewards = dict(enumerate(machine.rewards))
        costs = {index for index, reward in rewards.items() if reward.constant < 0}
        suspects = {
            index
            for index, reward in rewards.items()
            if reward.constant > 0 and reward.pay == "every" and index not in excused
        }
        for _ in range(_MOST_LOOPS):
            if not suspects or not (lasso := self._gaining_loop(Fired(suspects | costs))):
                return
            way_in, lap = lasso
            paid = _paid(machine, way_in + lap)[len(way_in) :]
            farmed = suspects & Fired().union(*paid)
            suspects -= farmed
            yield finding(
                machine,
                "reward-cycle",
                farmed,
                f"A loop of {_count(lap)} pays {_sum(machine, paid):g} on every lap, through "
                f"{called(machine, farmed)}. An agent can farm it for ever.",
                'Pay it once (pay="once"), end the task with it (ends=True), or charge as much '
                "for undoing it. To reward progress safely, use rs.Shaping.",
                way_in + lap,
                loop=len(lap),
            )

    def early_failure(self, at_rest: Mask) -> Iterator[Finding]:
        """To fail is to come to rest, in the terminal state or another, with the prizes lost."""
        graph, machine = self._graph, self._machine
        rewards = machine.rewards
        unknown = any(callable(reward.value) for reward in rewards)
        if unknown or not at_rest.any() or all(r.constant >= 0 for r in rewards):
            return
        finishes, hopeless = self._finishing_leaves()
        if not finishes.any():
            return
        gains = self._gains(Fired(range(len(rewards))), graph.leaves_where(bool))
        moves = np.where(finishes[:, None], NOWHERE, graph.moves)
        before, parent, loop = best_walks(graph, moves, self._component, gains)
        reached = before != UNREACHED
        fails = hopeless & graph.leaves_into(at_rest) & ~finishes & reached
        if loop or not fails.any() or not (finishes & reached).any():
            return

        def best_of(leaves: Mask) -> tuple[int, list[Truths]]:
            leaf = int(np.where(leaves, before + gains * reached, UNREACHED).argmax())
            return int(before[leaf] + gains[leaf]), graph.trace_to(leaf, parent)

        (to_beat, finish), (most, failure) = best_of(finishes & reached), best_of(fails)
        to_beat += len(finish)  # Each step was rounded down by less than one unit.
        if most <= to_beat:
            return
        _, failure = shortest_walk(
            graph,
            gains,
            [machine.initial],
            allows=lambda _, leaf: not finishes[leaf],
            is_goal=lambda _, leaf, gain: fails[leaf] and gain > to_beat,
        ) or (machine.initial, failure)
        on_failing, on_finishing = _paid(machine, failure), _paid(machine, finish)
        yield finding(
            machine,
            "early-failure",
            Fired().union(*on_failing, *on_finishing),
            f"Failing after {_count(failure)} is worth {_sum(machine, on_failing):g} in all, but "
            f"the best way to finish takes {_count(finish)} and is worth "
            f"{_sum(machine, on_finishing):g}. An agent will learn to give up.",
            "Raise the goal's value or the penalty for failing, or lower the running cost.",
            failure,
        )

    def _finishing_leaves(self) -> tuple[Mask, Mask]:
        """The steps that win the last prize, and all the steps that leave none to win."""
        graph, rewards = self._graph, self._machine.rewards
        ending = {index for index, reward in enumerate(rewards) if reward.ends}
        wanted = prizes(self._machine)
        wanted = wanted & ending or wanted
        wins = graph.leaves_where(lambda fired: fired & wanted)
        # A prize taken on the step that something else ends the task does not finish it.
        cut_short = graph.leaves_where(lambda fired: fired & ending and not wanted & ending)
        hopeless = graph.leaves_into(graph.distances(wins) == FAR)
        return wins & hopeless & ~cut_short, hopeless

    def _gaining_loop(self, counted: Fired) -> tuple[list[Truths], list[Truths]] | None:
        """The way to a loop on which the counted rewards gain, and one lap of it."""
        graph, component = self._graph, self._component
        on_a_loop = (component != NOWHERE) & (component == component[graph.moves[:, 0]])
        gains = self._gains(counted, graph.is_leaf & on_a_loop)
        if not (gains > 0).any():
            return None
        loop = best_walks(graph, graph.moves, component, gains).loop
        if not loop:
            return None
        home, target = component[graph.automaton.roots], graph.automaton.low
        starts = np.flatnonzero(np.isin(home, component[gains > 0]) & (graph.depth != FAR))
        found = shortest_walk(
            graph,
            gains,
            starts.tolist(),
            allows=lambda start, leaf: component[leaf] == home[start],
            is_goal=lambda start, leaf, gain: gain > 0 and target[leaf] == start,
        )
        if found is None:
            ends = (at for at, node in enumerate(loop, 1) if graph.is_leaf[node])
            cut = min(ends, key=lambda at: graph.depth[target[loop[at - 1]]])
            found = int(target[loop[cut - 1]]), graph.spell(loop[cut:] + loop[:cut])
        return graph.trace_to_state(found[0]), found[1]

    def _gains(self, counted: Fired, leaves: Mask) -> Gains:
        graph = self._graph
        amounts = [
            total(self._machine.rewards[index] for index in counted.intersection(fired or ()))
            for fired in graph.automaton.outputs
        ]
        return whole_gains(graph, amounts, leaves)

    @cached_property
    def _component(self) -> Ints:
        return components(self._graph)


def _paid(machine: RewardMachine, steps: list[Truths]) -> list[Fired]:
    state, paid = machine.initial, []
    for true in steps:
        state, fired = machine.automaton.step(state, true)
        paid.append(fired)
    return paid


def _sum(machine: RewardMachine, paid: list[Fired]) -> float:
    return float(total(machine.rewards[index] for fired in paid for index in fired))


def _count(steps: list[Truths]) -> str:
    return "1 step" if len(steps) == 1 else f"{len(steps):,} steps"
