"""What each state of a machine can still earn, and what each edge does to that."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rewardspec.arrays import Mask
from rewardspec.automata import LEAF, Automaton
from rewardspec.automata.graph import FAR, NOWHERE, Graph
from rewardspec.automata.minimise import merge_states
from rewardspec.machine import Fired, RewardMachine, feasible
from rewardspec.rewards import Reward
from rewardspec.success import goals, prizes

Stake = tuple[int, float]
"""How many wanted rewards an edge pays or leaves open, and the sum of its penalties."""


def beneath(graph: Graph, at_leaves: Any, best: Callable[[Any, Any], Any], nothing: int) -> Any:
    """For each node, the `best` of the values at the possible leaves under it.

    The result has one more entry, so that the node `NOWHERE` has the value `nothing`.
    """
    values = np.concatenate([at_leaves, np.full_like(at_leaves[:1], nothing)])
    level = graph.automaton.level
    inner = np.flatnonzero(~graph.is_leaf)
    inner = inner[np.argsort(-level[inner], kind="stable")]
    for nodes in np.split(inner, np.flatnonzero(np.diff(level[inner])) + 1):
        values[nodes] = best(*values[graph.moves[nodes].T])
    return values


class Prospects:
    """A machine over the labels that can occur. It holds no reference to the machine.

    Attributes:
        goals: The rewards that a successful episode collects.
        wanted: The prizes, and the rules that are `required`.
        fired: `[node, reward]`: whether the node is a leaf on which the reward is due.
        open: `[q, reward]`: whether it can still be due from `q`.
    """

    def __init__(self, machine: RewardMachine) -> None:
        self.graph = graph = Graph(feasible(machine))
        self.rewards, self.terminal = machine.rewards, machine.terminal
        self.wanted = prizes(machine) | self.where(
            lambda r: r.required and r.constant >= 0 and not r.cost
        )
        self.goals = goals(machine)
        self.is_possible = graph.leaves_where(lambda _: True)
        self.fired: Mask = np.zeros((graph.size, len(self.rewards)), bool)
        self.open: Mask = np.zeros((machine.num_states, len(self.rewards)), bool)
        for index in range(len(self.rewards)):
            leaves = self.fired[:, index] = graph.leaves_where({index}.intersection)
            self.open[:, index] = graph.distances(leaves) != FAR
        self.penalty = self.fired @ np.array([min(r.constant, 0) for r in self.rewards])

    def where(self, test: Callable[[Reward], object]) -> Fired:
        return Fired(index for index, reward in enumerate(self.rewards) if test(reward))

    def firing(self, rewards: Fired) -> Mask:
        """The leaves on which one of these rewards is due."""
        return self.fired[:, sorted(rewards)].any(axis=1)  # type: ignore[return-value]

    def closing(self, rewards: Fired) -> Mask:
        """The possible leaves after which none of these rewards is open."""
        is_open: Any = self.open[:, sorted(rewards)].any(axis=1)
        return self.is_possible & ~self.graph.leaves_into(is_open)

    def kept(self, rewards: Fired) -> Mask:
        """`[leaf, one of these rewards]`: whether it is due there, or open afterwards."""
        columns = sorted(rewards)
        return self.fired[:, columns] | self.open[:, columns][self.graph.target]

    def keeping(self, rewards: Fired) -> Graph:
        """The graph in which no walk loses one of these rewards. It has one more node."""
        graph, automaton = self.graph, self.graph.automaton
        within_reach = beneath(graph, self.kept(rewards), np.logical_or, False).sum(axis=1)
        cut = ~graph.is_leaf[:, None] & (within_reach[graph.moves] < within_reach[:-1, None])
        outputs = tuple(dict.fromkeys((*automaton.outputs, None)))
        low, high = np.where(cut.T, graph.size, [automaton.low, automaton.high])
        columns = automaton.level, low, high
        added = LEAF, 0, outputs.index(None)
        arrays = (np.append(*each).astype(np.int32) for each in zip(columns, added, strict=True))
        return Graph(Automaton(automaton.variables, outputs, automaton.roots, *arrays))

    def repeatable(self) -> Fired:
        """The rewards that are due on some cycle."""
        graph = self.graph
        inside = (graph.component == graph.component[graph.moves[:, 0]]) & graph.is_leaf
        on_cycle = self.fired[inside & (graph.component != NOWHERE)].any(axis=0)
        return Fired(np.flatnonzero(on_cycle).tolist())

    def idle_penalty(self, state: int) -> float:
        """What a step on which nothing happens pays in penalties."""
        _, stake = self.stakes.step(state, ())
        return stake[1] if stake else 0.0

    @cached_property
    def stakes(self) -> Automaton[Stake | None]:
        """Each state's labels by their `Stake`. Without next states, its diagrams are small."""
        automaton, leaves = self.graph.automaton, self.graph.automaton.leaves
        # A complex number holds both parts, and sorts far faster than a row does.
        pairs = (
            np.where(self.is_possible, self.kept(self.wanted).sum(axis=1), -1) + 1j * self.penalty
        )
        stakes, numbers = np.unique(pairs[leaves], return_inverse=True)
        low, high = automaton.low.copy(), automaton.high.copy()
        low[leaves], high[leaves] = 0, numbers
        outputs = tuple(None if z.real < 0 else (int(z.real), z.imag) for z in stakes.tolist())
        relabelled: Any = replace(automaton, outputs=outputs, low=low, high=high)
        states = automaton.num_states
        return merge_states(relabelled, np.arange(states, dtype=np.int32), keep=states)
