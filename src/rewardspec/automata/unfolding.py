"""A circuit's automaton, explored in arrays.

A state is a Boolean diagram. Levels are, from the top: the propositions; `goes_on`, whether there
is a next step; a selector for each of a state's parts; and the variables of the parts.

Unlike in `Diagrams`, leaves are Boolean and an edge may negate: a diagram is twice its node's row,
plus one if it is negated. Row 0 is `FALSE`, and no low edge is negated.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton
from rewardspec.automata.circuit import RECALL, VARIABLE, Circuit
from rewardspec.automata.diagrams import FALSE, TRUE
from rewardspec.automata.interning import intern, slot_of, table
from rewardspec.automata.minimise import minimise
from rewardspec.budget import current_limits, report_size
from rewardspec.kernels import Cells, Given, Rows, WideCells, in_place, kernel

# Against `max_nodes`, a step counts 1. A new node holds memory, and counts so many more.
_COST_OF_A_NODE = 4
# A first try has this much work for each gate. Each further one has so many times more.
_WORK_PER_GATE, _GROWTH = 128, 8

_LOW, _HIGH, _LEVEL = range(3)
_LAST_ROW, _WORK_LEFT = range(2)
# The columns of `notes`, which has a row for each diagram. In the last three, 0 is none.
_IMAGE, _IMAGE_IN, _NODE, _STATE = range(4)

Store = tuple[Cells, Rows, Rows, Rows, WideCells]
"""The nodes' table, the latest results of `_ite`, its stack, and two counters."""


class Dynamics(NamedTuple):
    """What a circuit means.

    Attributes:
        variables: The propositions, which are the first levels.
        parts: How many a state has. The first says what is owed; a state that owes `FALSE` or
            `TRUE` needs no others.
        meanings: For each level after the selectors, the wire that a recall puts in its place.
        fixed: The gates before this one recall nothing, and are worked out once.
        start: The initial state's wire, which is fixed.
        after: The wire of the next state where `goes_on` is true, and of the verdict where not.
    """

    variables: tuple[str, ...]
    parts: int
    meanings: Sequence[int]
    fixed: int
    start: int
    after: int


def unfold(circuit: Circuit, dynamics: Dynamics, spent: int) -> tuple[Automaton[bool], int]:
    """The minimal automaton of the verdicts; and `spent`, with this work added."""
    limits, goes_on = current_limits(), len(dynamics.variables)
    gates = np.array(circuit.gates, np.int32).reshape(-1, 3)
    meanings = np.array(dynamics.meanings, np.int32)
    depth = goes_on + dynamics.parts + len(meanings) + 3
    given = gates, meanings, goes_on, dynamics.fixed, dynamics.start, dynamics.after
    scratch = [np.empty(size, np.int32) for size in (len(gates), dynamics.parts, depth)]
    work = _WORK_PER_GATE * (len(gates) + 8)
    likely = 4 * len(gates)
    # To start again with more room costs little, and spares the kernel from growing its arrays.
    while True:
        work = max(min(work, limits.max_nodes - spent + 1), 1)
        room = work // _COST_OF_A_NODE + 1
        heads, nodes = table(room // 4, room)
        counters = np.array((0, work), np.int64)
        store = heads, nodes, np.zeros((len(heads), 4), np.int32), np.empty((depth, 6), np.int32)
        roots = np.empty(min(2 * room + 3, limits.max_states + 1), np.int32)
        level, low, high = (np.empty(2 * room + 2, np.int32) for _ in range(3))
        notes = np.zeros((2 * room + 2, 4), np.int32)
        explore = in_place(_unfold, likely)
        states, size = explore(*store, counters, *given, *scratch, notes, roots, level, low, high)
        left = counters.item(_WORK_LEFT)
        report_size(states, spent + work - left)
        if left > 0:
            break
        work, likely = _GROWTH * work, 2 * work
    arrays = roots[:states], level[:size], low[:size], high[:size]
    automaton = Automaton(dynamics.variables, (False, True), *arrays)
    return minimise(automaton, is_ordered=True), spent + work - left


@kernel
def _unfold(
    heads: Cells,
    nodes: Rows,
    results: Rows,
    stack: Rows,
    counters: WideCells,
    gates: Rows,
    meanings: Given,
    goes_on: int,
    fixed: int,
    start: int,
    after: int,
    value: Cells,
    parts: Cells,
    path: Cells,
    notes: Rows,
    roots: Cells,
    level: Cells,
    low: Cells,
    high: Cells,
) -> tuple[int, int]:
    """Fill in the automaton until it is whole, `roots` is full or no work is left.

    Returns the numbers of states and nodes. Until a state has its turn, its root is its diagram.
    """
    store = heads, nodes, results, stack, counters
    nodes[0, _LOW], nodes[0, _HIGH], nodes[0, _LEVEL] = FALSE, FALSE, LEAF
    value[0] = FALSE
    state, states, size = -1, 1, 0  # The fixed gates have the turn before the first state.
    while state < states and counters[_WORK_LEFT] > 0:
        # What the variables mean differs from state to state only if there are further parts.
        era = state + 1 if len(parts) > 1 else 1
        for gate in range(1 if state < 0 else fixed, fixed if state < 0 else len(gates)):
            a, b, c = gates[gate, 0], gates[gate, 1], gates[gate, 2]
            if a == VARIABLE:
                value[gate] = _node(store, b, FALSE, TRUE)
            elif a == RECALL:
                offset = goes_on + 1 + len(parts)
                value[gate] = _substitute(
                    store, parts[b], value, meanings, offset, notes, era, path
                )
            else:
                value[gate] = _ite(store, _on(value, a), _on(value, b), _on(value, c))

        if state < 0:
            roots[0] = _on(value, start)
            notes[roots[0], _STATE] = 1
        else:
            path[0] = _on(value, after)
            states, size = _copy(nodes, goes_on, notes, path, roots, states, level, low, high, size)
            roots[state] = notes[path[0], _NODE] - 1
        state += 1
        if states == len(roots):
            break
        rest = roots[state] if state < states else FALSE
        for part in range(len(parts) - 1):
            parts[part] = _branch(nodes, rest, goes_on + 1 + part, _HIGH)
            rest = _branch(nodes, rest, goes_on + 1 + part, _LOW)
        parts[len(parts) - 1] = rest
    return states, size


@kernel
def _copy(
    nodes: Rows,
    goes_on: int,
    notes: Rows,
    path: Cells,
    roots: Cells,
    states: int,
    level: Cells,
    low: Cells,
    high: Cells,
    size: int,
) -> tuple[int, int]:
    """Add the diagram `path[0]` to the automaton, as far down as it tests propositions."""
    depth = -1 if notes[path[0], _NODE] else 0
    while depth >= 0 and states < len(roots):
        diagram = path[depth]
        top = min(nodes[diagram >> 1, _LEVEL], goes_on)
        a, b = _branch(nodes, diagram, top, _LOW), _branch(nodes, diagram, top, _HIGH)
        if top == goes_on:
            owed = _branch(nodes, b, goes_on + 1, _HIGH)
            following = owed if owed <= TRUE else b
            if not notes[following, _STATE]:
                notes[following, _STATE], roots[states] = states + 1, following
                states += 1
            verdict = _branch(nodes, a, goes_on + 1, _HIGH)
            level[size], low[size], high[size] = LEAF, notes[following, _STATE] - 1, verdict
        elif notes[a, _NODE] and notes[b, _NODE]:
            level[size], low[size], high[size] = top, notes[a, _NODE] - 1, notes[b, _NODE] - 1
        else:
            depth += 1
            path[depth] = b if notes[a, _NODE] else a
            continue
        notes[diagram, _NODE] = size + 1
        size, depth = size + 1, depth - 1
    return states, size


@kernel
def _substitute(
    store: Store,
    diagram: int,
    value: Cells,
    meanings: Given,
    first_level: int,
    notes: Rows,
    era: int,
    path: Cells,
) -> int:
    """Put its meaning in the place of each variable. A node's image holds for one `era`."""
    _, nodes, _, _, counters = store
    counters[_WORK_LEFT] -= 1
    notes[FALSE, _IMAGE_IN], path[0] = era, diagram & ~1
    depth = -1 if notes[path[0], _IMAGE_IN] == era else 0
    while depth >= 0:
        node = path[depth]
        a, b = nodes[node >> 1, _LOW], nodes[node >> 1, _HIGH]
        if notes[a, _IMAGE_IN] == era and notes[b & ~1, _IMAGE_IN] == era:
            meaning = _on(value, meanings[nodes[node >> 1, _LEVEL] - first_level])
            image = _ite(store, meaning, notes[b & ~1, _IMAGE] ^ (b & 1), notes[a, _IMAGE])
            notes[node, _IMAGE], notes[node, _IMAGE_IN] = image, era
            depth -= 1
        else:
            depth += 1
            path[depth] = b & ~1 if notes[a, _IMAGE_IN] == era else a
    result: int = notes[diagram & ~1, _IMAGE] ^ (diagram & 1)
    return result


@kernel
def _ite(store: Store, f: int, g: int, h: int) -> int:
    """If f then g else h. Once no work is left, the answer means nothing.

    A row of the stack is a task in its normal form, whether that negated it, its top level, and
    the result of its low branch or -1. `results` forgets a task when another needs its slot.
    """
    _, nodes, results, stack, counters = store
    depth = 0
    while counters[_WORK_LEFT] > 0:
        if f & 1:
            f, g, h = f ^ 1, h, g
        g = g ^ f ^ TRUE if g >> 1 == f >> 1 else g
        h = h ^ f if h >> 1 == f >> 1 else h
        flip = h & 1
        g, h = g ^ flip, h ^ flip
        if f == FALSE or g == h:
            result = h ^ flip
        elif g == TRUE and h == FALSE:
            result = f ^ flip
        else:
            slot = slot_of(len(results), f, g, h)
            result = results[slot, 3] ^ flip
            if results[slot, 0] != f or results[slot, 1] != g or results[slot, 2] != h:
                top = min(nodes[f >> 1, _LEVEL], nodes[g >> 1, _LEVEL], nodes[h >> 1, _LEVEL])
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = f, g, h
                stack[depth, 3], stack[depth, 4], stack[depth, 5] = flip, top, -1
                depth += 1
                result = -1

        while result >= 0 and depth and stack[depth - 1, 5] >= 0:
            depth -= 1
            f, g, h = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            slot = slot_of(len(results), f, g, h)
            result = _node(store, stack[depth, 4], stack[depth, 5], result)
            results[slot, 0], results[slot, 1], results[slot, 2], results[slot, 3] = f, g, h, result
            result ^= stack[depth, 3]
        if not depth:
            counters[_WORK_LEFT] -= 1
            return result
        top, stack[depth - 1, 5] = stack[depth - 1, 4], result
        side = _LOW if result < 0 else _HIGH
        f = _branch(nodes, stack[depth - 1, 0], top, side)
        g = _branch(nodes, stack[depth - 1, 1], top, side)
        h = _branch(nodes, stack[depth - 1, 2], top, side)
        counters[_WORK_LEFT] -= side
    return FALSE


@kernel
def _node(store: Store, level: int, low: int, high: int) -> int:
    heads, nodes, _, _, counters = store
    if low == high or counters[_WORK_LEFT] <= 0:
        return low
    row = intern(heads, nodes, counters[_LAST_ROW] + 1, low, high, level)
    if row > counters[_LAST_ROW]:
        counters[_LAST_ROW] = row
        counters[_WORK_LEFT] -= _COST_OF_A_NODE
    return 2 * row


@kernel
def _branch(nodes: Rows, diagram: int, level: int, side: int) -> int:
    """What a diagram comes to on one side of a level, above which it tests nothing."""
    row = diagram >> 1
    return nodes[row, side] ^ (diagram & 1) if nodes[row, _LEVEL] == level else diagram


@kernel
def _on(value: Cells, wire: int) -> int:
    diagram: int = value[wire >> 1] ^ (wire & 1)
    return diagram
