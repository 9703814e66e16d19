"""What is left to do in a state, as short text. It is read off the automaton, not the formulas."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from itertools import islice

import numpy as np

from rewardspec.arrays import Mask
from rewardspec.automata.graph import Graph
from rewardspec.formats.names.phrasing import MOST_WAYS, phrase
from rewardspec.formats.names.routes import Progress, Routes
from rewardspec.formats.prospects import Prospects
from rewardspec.machine import Fired, RewardMachine, essentials, inessentials

_TOLD_APART = 32


def describe(machine: RewardMachine, q: int) -> str:
    """The state's name; with its number, if another state of a small machine has the same name."""
    names, unnamed = names_of(machine), len(inessentials(machine))
    name = names[q] + f"; other rewards too ({unnamed})" * (unnamed > 0 and q != machine.terminal)
    if machine.num_states <= _TOLD_APART and names[q] in map(names.__getitem__, range(q)):
        return f"{name} (state {q})"
    return name


def names_of(machine: RewardMachine) -> "StateNames":
    """Kept beside the machine's cached properties: freed with it, and never pickled."""
    if "_names" not in vars(machine):
        vars(machine)["_names"] = StateNames(essentials(machine))
    return vars(machine)["_names"]  # type: ignore[no-any-return]


class StateNames:
    """`names[q]` is a route from `q` to its aim, and what to avoid now.

    The aim is the first of these that can be reached: all the goals that are still open, one of
    them, any prize, and a state in which nothing is charged any more. Of several goals that each
    end the task, one is enough, and each has a route of its own.
    """

    def __init__(self, machine: RewardMachine) -> None:
        self.prospects = prospects = Prospects(machine)
        self._goals = prospects.goals | (prospects.wanted - prospects.repeatable())
        exits = prospects.where(lambda r: r.ends and (callable(r.payment) or r.constant > 0))
        self._rivals = exits if len(exits) > 1 else Fired()
        # To take one rival is to lose the others, so such labels have no say in the warnings.
        self._warned = copy(prospects)
        self._warned.is_possible = prospects.is_possible & ~prospects.firing(self._rivals)
        self._to_goals: dict[Fired, Routes] = {}
        self._names: dict[int, str] = {}

    def __getitem__(self, state: int) -> str:
        if state not in self._names:
            self._names[state] = self._name(state)
        return self._names[state]

    def _name(self, state: int) -> str:
        if state == self.prospects.terminal:
            return "the task is over"
        for aim in self._aims(state):
            if choices := list(islice((each for each in aim if each.exist(state)), MOST_WAYS)):
                return phrase(self._warned, choices, state)
        return phrase(self._warned, [], state)

    def _aims(self, state: int) -> Iterator[Iterable[Routes]]:
        is_open, rewards = self.prospects.open[state], self.prospects.rewards
        if is_open[sorted(self._goals)].any():
            best_first = sorted(self._rivals, key=lambda index: (-rewards[index].constant, index))
            choices = [self._goals - self._rivals | {i} for i in best_first if is_open[i]]
            yield map(self._to_all, choices or [self._goals])
            yield [self._to_a_goal]
        if self.prospects.wanted:
            yield [self._to_a_prize]
        elif self.prospects.idle_penalty(state):
            yield [self._to_relief]

    def _to_all(self, goals: Fired) -> Routes:
        if goals not in self._to_goals:
            self._to_goals[goals] = self._routes(*self._collecting(goals))
        return self._to_goals[goals]

    def _collecting(self, goals: Fired) -> tuple[Graph, Mask, Mask]:
        """The walks that lose none of the goals, and the leaves that win or stop them."""
        prospects, target = self.prospects, self.prospects.graph.target
        at_end = goals & prospects.where(lambda reward: reward.pay == "end")
        due, later = prospects.fired[:, sorted(at_end)], prospects.open[:, sorted(at_end)][target]
        wins = prospects.firing(goals) & prospects.closing(goals - at_end)
        wins &= (due >= later).all(axis=1)
        # An end reward that is due for the last time is lost unless the episode stops there.
        stops = ~wins & (due > later).any(axis=1) & prospects.graph.is_leaf
        graph = prospects.keeping(goals) if len(goals) > 1 else prospects.graph
        added = 0, graph.size - len(wins)
        return graph, np.pad(wins, added), np.pad(stops, added)

    @cached_property
    def _to_a_goal(self) -> Routes:
        return self._routes(self.prospects.graph, self.prospects.firing(self._goals))

    @cached_property
    def _to_a_prize(self) -> Routes:
        return self._routes(self.prospects.graph, self.prospects.firing(self.prospects.wanted))

    @cached_property
    def _to_relief(self) -> Routes:
        prospects = self.prospects
        automaton = prospects.graph.automaton
        targets, outputs = automaton.step_all(())
        is_free = np.array([fired == Fired() for fired in automaton.outputs])[outputs]
        is_restful = is_free & (targets == np.arange(automaton.num_states))
        is_dear = prospects.penalty < prospects.idle_penalty(0)
        wins = prospects.graph.leaves_into(is_restful) & prospects.is_possible
        return self._routes(prospects.graph, wins & ~is_dear, is_dear)

    def _routes(self, graph: Graph, wins: Mask, stops: Mask | None = None) -> Routes:
        return Routes(self.prospects.graph, Progress(graph, wins, stops), self.prospects.rewards)
