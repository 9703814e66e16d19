"""The one automaton type: a complete Mealy machine whose transitions are decision diagrams."""

from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Output = TypeVar("Output", bound=Hashable, covariant=True)

LEAF = 2**31 - 1
"""The `level` of a leaf: below every variable."""


@dataclass(frozen=True, eq=False)
class Automaton(Generic[Output]):
    """A Mealy machine over sets of true variables. State 0 is initial.

    State q's transitions are the diagram that starts at node `roots[q]`. An inner node n tests
    `variables[level[n]]`, and goes on to `high[n]` if that is true, else to `low[n]`; levels
    rise along every path. At a leaf, `level[n]` is `LEAF`, `low[n]` is the next state, and
    `outputs[high[n]]` is the output. States share nodes, so there can be exponentially more
    edges than nodes: an algorithm that must scale walks the nodes.

    `minimise` and `restrict` return automata in which children come before their parents.
    """

    variables: tuple[str, ...]
    outputs: tuple[Output, ...]
    roots: Ints
    level: Ints
    low: Ints
    high: Ints

    @property
    def num_states(self) -> int:
        return len(self.roots)

    @property
    def num_nodes(self) -> int:
        return len(self.level)

    @property
    def arrays(self) -> tuple[Ints, Ints, Ints, Ints]:
        return self.roots, self.level, self.low, self.high

    @property
    def tested(self) -> set[str]:
        """The variables that some node tests."""
        return {self.variables[level] for level in set(self.level.tolist()) - {LEAF}}

    @cached_property
    def leaves(self) -> NDArray[np.intp]:
        """The indices of the leaf nodes."""
        return np.nonzero(self.level == LEAF)[0]

    @property
    def leaf_targets(self) -> Ints:
        """The next state at each of `leaves`."""
        return self.low[self.leaves]

    @property
    def leaf_outputs(self) -> Ints:
        """The index into `outputs` at each of `leaves`."""
        return self.high[self.leaves]

    def edge(self, leaf: int) -> tuple[int, Output]:
        """The next state and the output at one leaf."""
        return self.low.item(leaf), self.outputs[self.high.item(leaf)]

    def edges(self, state: int) -> list[tuple[int, Output]]:
        """Each next state and output that some label gives in a state."""
        waiting, reached, edges = [self.roots.item(state)], set(), []
        while waiting:
            if (node := waiting.pop()) not in reached:
                reached.add(node)
                if self.level[node] == LEAF:
                    edges.append(self.edge(node))
                else:
                    waiting += self.low.item(node), self.high.item(node)
        return edges

    def step(self, state: int, true: Container[str]) -> tuple[int, Output]:
        """The next state and the output, on the label in which exactly `true` holds."""
        node = self.roots.item(state)
        while (level := self.level.item(node)) != LEAF:
            node = (self.high if self.variables[level] in true else self.low).item(node)
        return self.low.item(node), self.outputs[self.high.item(node)]

    def run(self, trace: Iterable[Container[str]]) -> Iterator[tuple[int, Output]]:
        """`step` on each label in turn, from the initial state."""
        state = 0
        for true in trace:
            state, output = self.step(state, true)
            yield state, output

    def step_all(self, true: Container[str]) -> tuple[Ints, Ints]:
        """`step` from every state at once: the next states, and indices into `outputs`."""
        holds = np.array([name in true for name in self.variables], dtype=bool)
        nodes = self.roots.copy()
        inner = np.flatnonzero(self.level[nodes] != LEAF)
        while inner.size:
            at = nodes[inner]
            nodes[inner] = np.where(holds[self.level[at]], self.high[at], self.low[at])
            inner = inner[self.level[nodes[inner]] != LEAF]
        return self.low[nodes], self.high[nodes]

    def step_batch(self, states: Any, truths: Mapping[str, Any], xp: Any = np) -> tuple[Any, Any]:
        """`step_all` for arrays of states and of each variable's truth, in the library `xp`.

        It tests one variable at a time and never branches, so JAX can trace it.
        """
        roots, level, children = map(xp.asarray, (self.roots, self.level, self._children))
        nodes = roots[states]
        for at, name in enumerate(self.variables):
            child = children.take(2 * nodes + (truths[name] != 0), mode="clip")
            nodes = xp.where(level.take(nodes, mode="clip") == at, child, nodes)
        return children[2 * nodes], children[2 * nodes + 1]

    @cached_property
    def _children(self) -> Ints:
        """`low` and `high` of each node in turn, so that one look-up takes either branch."""
        return np.stack([self.low, self.high], axis=1).ravel()
