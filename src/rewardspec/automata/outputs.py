"""Operations that change what an automaton outputs."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton
from rewardspec.automata.graph import NOWHERE, arrivals_of, moves_of
from rewardspec.automata.minimise import minimise

Old = TypeVar("Old", bound=Hashable)
New = TypeVar("New", bound=Hashable)


def map_outputs(automaton: Automaton[Old], function: Callable[[Old], New]) -> Automaton[New]:
    """Apply a function to every output. A minimal automaton gives a minimal one."""
    numbers: dict[New, int] = {}
    renumber = [numbers.setdefault(function(old), len(numbers)) for old in automaton.outputs]
    high = automaton.high.copy()
    high[automaton.leaves] = np.array(renumber)[automaton.leaf_outputs]
    mapped = Automaton(
        automaton.variables, tuple(numbers), automaton.roots, automaton.level, automaton.low, high
    )
    return mapped if len(numbers) == len(renumber) else minimise(mapped)


def stop_after(
    automaton: Automaton[Old], stops: Callable[[Old], bool], silence: Old
) -> Automaton[Old]:
    """After the first output that `stops`, output `silence` for ever."""
    outputs = tuple(dict.fromkeys((*automaton.outputs, silence)))
    sink, leaves = automaton.num_states, automaton.leaves
    stopping = np.array([stops(output) for output in outputs])[automaton.leaf_outputs]
    low = np.append(automaton.low, np.int32(sink))
    low[leaves[stopping]] = sink
    return minimise(
        replace(
            automaton,
            outputs=outputs,
            roots=np.append(automaton.roots, np.int32(automaton.num_nodes)),
            level=np.append(automaton.level, np.int32(LEAF)),
            low=low,
            high=np.append(automaton.high, np.int32(outputs.index(silence))),
        )
    )


def anticipate(automaton: Automaton[bool]) -> Automaton[bool]:
    """Output `True` as soon as every way to go on leads to it."""
    moves = moves_of(automaton)
    moves[automaton.leaves[np.array(automaton.outputs)[automaton.leaf_outputs]]] = NOWHERE
    arrivals, first = (array.tolist() for array in arrivals_of(moves))
    waiting_for = np.count_nonzero(moves != NOWHERE, axis=1).tolist()
    certain = [node for node, children in enumerate(waiting_for) if not children]
    for node in certain:
        for move in arrivals[first[node] : first[node + 1]]:
            waiting_for[parent := move // 2] -= 1
            if not waiting_for[parent]:
                certain.append(parent)
    verdicts = np.where(automaton.level == LEAF, np.array(waiting_for) == 0, automaton.high)
    return minimise(replace(automaton, outputs=(False, True), high=verdicts.astype(np.int32)))
