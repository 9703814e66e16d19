"""Many small automata that step side by side, in a few array operations however many they are."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton


class Bundle:
    """All their nodes as one table, in which a leaf leads to itself."""

    def __init__(self, automata: Sequence[Automaton[Any]]) -> None:
        names = dict.fromkeys(name for automaton in automata for name in automaton.variables)
        self._places = {name: place for place, name in enumerate(names)}
        self._depth = max(len(automaton.variables) for automaton in automata)
        self._first_states = _starts([automaton.roots for automaton in automata])
        parts = map(self._nodes_of, automata, _starts([automaton.level for automaton in automata]))
        tables = map(np.concatenate, zip(*parts, strict=True))
        self._roots, self._tests, self._children, self._edges = tables

    def step(self, states: Any, truths: Mapping[str, Any], xp: Any = np) -> tuple[Any, Any]:
        """`Automaton.step_batch` for states `[..., automaton]`, in the library `xp`."""
        nodes = xp.asarray(self._roots)[states + self._first_states]
        if self._places:
            columns = xp.broadcast_arrays(*(xp.asarray(truths[name]) for name in self._places))
            holds = (xp.stack(columns, axis=-1) != 0).astype(np.int32)
            rows = np.broadcast_shapes(nodes.shape[:-1], holds.shape[:-1])
            nodes, holds = (xp.broadcast_to(a, (*rows, a.shape[-1])) for a in (nodes, holds))
            tests, children = xp.asarray(self._tests), xp.asarray(self._children)
            for _ in range(self._depth):
                nodes = children[nodes, xp.take_along_axis(holds, tests[nodes], axis=-1)]
        edges = xp.asarray(self._edges)[nodes]
        return edges[..., 0], edges[..., 1]

    def _nodes_of(self, automaton: Automaton[Any], first: int) -> tuple[Any, ...]:
        is_leaf, sides = automaton.level == LEAF, np.stack([automaton.low, automaton.high], axis=1)
        places = np.array([*map(self._places.__getitem__, automaton.variables), 0])
        children = np.where(is_leaf[:, None], np.arange(automaton.num_nodes)[:, None], sides)
        tests = places[np.where(is_leaf, -1, automaton.level)]
        return automaton.roots + first, tests, children + first, sides


class Columns:
    """Tables that each belong to one automaton of a bundle, and are read at its state or output."""

    def __init__(self, columns: Sequence[tuple[int, Any]]) -> None:
        tables = [table for _, table in columns]
        self._owners = np.array([owner for owner, _ in columns], np.intp)
        self._entries, self._starts = np.concatenate([np.zeros(0, bool), *tables]), _starts(tables)

    def at(self, indices: Any, xp: Any = np) -> Any:
        """`[..., column]` from `[..., automaton]`."""
        return xp.asarray(self._entries)[indices[..., self._owners] + self._starts]


def _starts(tables: Sequence[Any]) -> Any:
    return np.cumsum([0, *map(len, tables)])[:-1]
