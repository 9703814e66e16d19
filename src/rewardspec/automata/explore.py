"""The automaton of a successor function. `unfolding.py` explores a circuit instead."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton
from rewardspec.automata.diagrams import Diagrams
from rewardspec.automata.minimise import minimise
from rewardspec.budget import check_limit

State = TypeVar("State", bound=Hashable)


def explore(
    diagrams: Diagrams,
    variables: Sequence[str],
    start: State,
    successors: Callable[[State], int],
) -> Automaton[Any]:
    """The minimal automaton of everything that can be reached from `start`.

    Args:
        diagrams: Where `successors` builds its diagrams.
        variables: The name of each level.
        start: The initial state. Any hashable value can be a state.
        successors: A state's transitions: a diagram whose leaves hold `(next state, output)`.
    """
    return minimise(tabulate(diagrams, variables, [start], successors))


def tabulate(
    diagrams: Diagrams,
    variables: Sequence[str],
    starts: Iterable[State],
    successors: Callable[[State], int],
) -> Automaton[Any]:
    """`explore` from several states, which keep their order; and without minimising."""
    states = list(starts)
    numbers = {state: number for number, state in enumerate(states)}
    outputs: dict[Hashable, int] = {}
    nodes: list[tuple[int, int, int]] = []

    def add_node(level: int, low: int, high: int) -> int:
        nodes.append((level, low, high))
        return len(nodes) - 1

    def add_leaf(leaf: int) -> int:
        state, output = diagrams.value(leaf)
        if state not in numbers:
            numbers[state] = len(states)
            states.append(state)
            diagrams.states_found = len(states)
            check_limit("max_states", len(states))
        return add_node(LEAF, numbers[state], outputs.setdefault(output, len(outputs)))

    added: dict[int, int] = {}
    roots = [diagrams.fold(successors(state), add_leaf, add_node, added) for state in states]
    level, low, high = np.array(nodes, dtype=np.int32).T.copy()
    return Automaton(tuple(variables), tuple(outputs), np.array(roots, np.int32), level, low, high)


def as_diagrams(
    automaton: Automaton[Any], diagrams: Diagrams, at_node: Callable[[int, int, int], int]
) -> list[int]:
    """Each state's transitions, as `explore` takes them. `at_node(level, low, high)` copies one."""
    copies: list[int] = []
    columns = automaton.level.tolist(), automaton.low.tolist(), automaton.high.tolist()
    for level, low, high in zip(*columns, strict=True):
        if level == LEAF:
            copies.append(diagrams.leaf((low, automaton.outputs[high])))
        else:
            copies.append(at_node(level, copies[low], copies[high]))
    return [copies[root] for root in automaton.roots]
