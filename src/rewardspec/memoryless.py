"""Rewards that need no memory, which a large sum keeps beside its automaton and not in it.

Each such automaton has one state, and pays on any step that the sum takes before it stops. To
multiply it in would leave the states and their numbers as they are, and double the nodes.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from rewardspec.atoms import as_comparison, possible_labels
from rewardspec.automata import FALSE, Automaton, Diagrams
from rewardspec.automata.bundle import Bundle, Columns

Payer = Automaton[frozenset[int]]

MOST_MULTIPLIED = 6
"""So many go into a sum's automaton, which they make 64 times as large. One would do, to tell a
state that has stopped from one that is only lost; but a small sum is quickest as one automaton."""

MOST_NODES_OF_A_PRODUCT = 2**20
"""Up to here a sum is stored, and added to, just as if nothing were aside."""

_MOST_NODES_IN_ALL, _MOST_NODES_THAT_MATTER = 2**13, 2**17


class Payers:
    """Several of them, stepped together. Outputs are indices into `count` rewards."""

    def __init__(self, aside: Sequence[Payer], count: int) -> None:
        self._readers: dict[str, list[Payer]] = {}
        for payer in aside:
            for name in payer.variables:
                self._readers.setdefault(name, []).append(payer)
        self._idle = frozenset[int]().union(*(payer.step(0, ())[1] for payer in aside))
        self._bundle, self._states = Bundle(aside), np.zeros(len(aside), np.int32)
        owners = {i: n for n, payer in enumerate(aside) for i in paid_by(payer)}
        owned = ((index, owners.get(index, 0)) for index in range(count))
        self._paid = Columns([(n, [i in fired for fired in aside[n].outputs]) for i, n in owned])

    def step(self, true: frozenset[str]) -> frozenset[int]:
        fired = self._idle
        for payer in {payer for name in true for payer in self._readers.get(name, ())}:
            fired = fired.difference(*payer.outputs) | payer.step(0, true)[1]
        return fired

    def step_batch(self, truths: Mapping[str, Any], xp: Any) -> Any:
        """`[..., reward]`, in the library `xp`."""
        return self._paid.at(self._bundle.step(self._states, truths, xp)[1], xp)


def is_memoryless(automaton: Payer) -> bool:
    return automaton.num_states == 1 and any(automaton.outputs)


def paid_by(*automata: Payer) -> frozenset[int]:
    """The rewards that any of their outputs has."""
    return frozenset(index for each in automata for fired in each.outputs for index in fired)


def renumbered(automaton: Payer, number: Callable[[int], int]) -> Payer:
    outputs = tuple(frozenset(map(number, fired)) for fired in automaton.outputs)
    return replace(automaton, outputs=outputs)


def most_nodes(core: Payer, aside: Sequence[Payer]) -> int:
    """About how many nodes their product has, if they share no proposition."""
    return core.num_nodes * prod(len(each.outputs) for each in aside)


def fewest_leaves(aside: Sequence[Payer]) -> int:
    """How many leaves their product has at least, so that a hopeless one is refused at once."""
    leaves, taken = 1, set[str]()
    for payer in aside:
        if taken.isdisjoint(payer.variables):
            leaves *= len(payer.outputs)
            taken.update(payer.variables)
    return leaves


def that_matter(
    core: Payer, aside: Sequence[Payer], amounts: Sequence[float]
) -> tuple[list[Payer], list[Payer]]:
    """Those that a search for the best labels has to multiply in, if they fit; and the rest.

    A penalty that needs something to happen is never paid on the best labels, unless it shares a
    variable with what is.
    """
    if most_nodes(core, aside) <= _MOST_NODES_IN_ALL:
        return list(aside), []
    tied = _never_all_false([name for each in aside for name in each.variables])
    shared = _subjects(core.tested | tied)
    chosen, rest = list[Payer](), list(aside)

    def matters(payer: Payer) -> bool:
        idle, *others = (
            sum(amounts[index] for index in fired)
            for fired in (payer.step(0, ())[1], *payer.outputs)
        )
        return idle != 0 or max(others) > 0 or not shared.isdisjoint(_subjects(payer.variables))

    while payer := next(filter(matters, rest), None):
        chosen.append(payer)
        rest.remove(payer)
        shared |= _subjects(payer.variables)
        if most_nodes(core, chosen) > _MOST_NODES_THAT_MATTER:
            constant = [payer for payer in aside if not payer.variables]
            return constant, [payer for payer in aside if payer.variables]
    return chosen, rest


def _subjects(atoms: Collection[str]) -> set[str]:
    """What atoms speak of: comparisons of one variable depend on each other."""
    return {name for atom in atoms for name in getattr(as_comparison(atom), "variables", [atom])}


def _never_all_false(atoms: Sequence[str]) -> set[str]:
    """The comparisons among these, if one of them must always hold, as of `x < 0` and `x >= 0`."""
    diagrams, compared = Diagrams(), sorted(set(filter(as_comparison, atoms)))
    none = (diagrams.not_(diagrams.variable(level)) for level in range(len(compared)))
    is_ruled_out = diagrams.all_of([possible_labels(diagrams, compared), *none]) == FALSE
    return set(compared) if is_ruled_out else set()
