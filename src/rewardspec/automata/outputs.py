"""Operations that change what an automaton outputs."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from rewardspec.arrays import Mask
from rewardspec.automata.automaton import LEAF, Automaton
from rewardspec.automata.graph import FAR, NOWHERE, Graph, arrivals_of, moves_of
from rewardspec.automata.minimise import merge_states, minimise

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
    stopped = _with_sink(automaton, silence)
    stopped.low[automaton.leaves[_leaves_where(automaton, stops)]] = automaton.num_states
    return minimise(stopped)


def can_output(automaton: Automaton[Old], tests: Iterable[Callable[[Old], object]]) -> list[Mask]:
    """For each test, the states from which some trace gives an output that passes it."""
    graph = Graph(automaton)
    return [graph.distances(graph.leaves_where(test)) != FAR for test in tests]


def stop_when_lost(
    automaton: Automaton[Old], wanted: Callable[[Old], object], silence: Old, *, once: bool
) -> Automaton[Old]:
    """Output `silence` for ever after the step that puts a `wanted` output out of reach.

    If it is wanted only `once`, to give it is not to lose it. Where a minimal automaton is silent
    then already, it is returned itself.
    """
    (hopeful,) = can_output(automaton, [wanted])
    is_lost = ~hopeful[automaton.leaf_targets] & ~(once & _leaves_where(automaton, wanted))
    # States share leaves, and one with nothing to lose must go on. So those get their own copy.
    whole = _with_sink(automaton, silence)
    size, is_inner = whole.num_nodes, whole.level != LEAF
    low, high = (np.concatenate([side, side + size * is_inner]) for side in (whole.low, whole.high))
    low[automaton.leaves[is_lost]] = automaton.num_states
    roots = whole.roots + size * np.append(~hopeful & hopeful[0], False)
    arrays = (array.astype(np.int32) for array in (roots, np.tile(whole.level, 2), low, high))
    stopped = minimise(Automaton(whole.variables, whole.outputs, *arrays))
    is_same = all(map(np.array_equal, stopped.arrays, automaton.arrays))
    return automaton if is_same and stopped.outputs == automaton.outputs else stopped


def split_on(
    automaton: Automaton[Old],
    variable: str,
    branches: Callable[[int, Old], tuple[tuple[int, Old], tuple[int, Old]]],
    silence: Old,
) -> Automaton[Old]:
    """Test one more variable: each edge `branches` into those for when it is false and true.

    States keep their numbers. A branch may lead to the number after the last: a silent state.
    """
    whole = _with_sink(automaton, silence)
    outputs, leaves = {output: n for n, output in enumerate(whole.outputs)}, automaton.leaves
    edges = [edge for leaf in leaves.tolist() for edge in branches(*automaton.edge(leaf))]
    added = [(LEAF, target, outputs.setdefault(output, len(outputs))) for target, output in edges]
    nodes = np.vstack([np.stack([whole.level, whole.low, whole.high], axis=1), added])
    nodes[leaves, 0] = len(automaton.variables)
    nodes[leaves, 1:] = whole.num_nodes + np.arange(len(edges)).reshape(-1, 2)
    columns = np.ascontiguousarray(nodes.T, np.int32)
    split = Automaton((*whole.variables, variable), tuple(outputs), whole.roots, *columns)
    return merge_states(split, np.arange(whole.num_states, dtype=np.int32), automaton.num_states)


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


def _with_sink(automaton: Automaton[Old], silence: Old) -> Automaton[Old]:
    """A copy with one more state, which outputs `silence` for ever, and to which nothing leads."""
    outputs = tuple(dict.fromkeys((*automaton.outputs, silence)))
    added = automaton.num_nodes, LEAF, automaton.num_states, outputs.index(silence)
    arrays = map(
        np.concatenate, zip(automaton.arrays, np.array(added, np.int32)[:, None], strict=True)
    )
    return Automaton(automaton.variables, outputs, *arrays)


def _leaves_where(automaton: Automaton[Old], test: Callable[[Old], object]) -> Mask:
    return np.array([bool(test(output)) for output in automaton.outputs])[automaton.leaf_outputs]
