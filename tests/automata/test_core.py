"""The core against plain transition tables, in plain Python and under numba."""

import itertools
import random

import numpy as np
import pytest

from rewardspec import kernels
from rewardspec.automata import FALSE, Diagrams, explore, product, restrict


@pytest.fixture(params=["plain", "compiled"], autouse=True)
def mode(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr(kernels, "_compiled", {})
    monkeypatch.setattr(kernels, "_is_worth_compiling", lambda _: request.param == "compiled")


def labels(variables):
    sizes = range(len(variables) + 1)
    return [frozenset(true) for n in sizes for true in itertools.combinations(variables, n)]


def random_table(rng, states, variables):
    """Mostly a chain with rare outputs, so that telling states apart takes many rounds."""
    jumps, rare = rng.choice([0, 0.1, 1]), rng.choice([0.02, 0.3])
    return {
        (state, label): (
            rng.randrange(states) if rng.random() < jumps else (state + bool(label)) % states,
            rng.random() < rare,
        )
        for state in range(states)
        for label in labels(variables)
    }


def automaton_of(table, variables):
    diagrams = Diagrams()

    def transitions(state, true=frozenset(), level=0):
        if level == len(variables):
            return diagrams.leaf(table[state, true])
        branches = (true, true | {variables[level]})
        return diagrams.node(level, *(transitions(state, branch, level + 1) for branch in branches))

    return explore(diagrams, variables, 0, transitions)


def count_classes(table, variables):
    """Moore's algorithm on the reachable states."""
    reachable = [0]
    for state in reachable:
        reachable += {table[state, label][0] for label in labels(variables)} - set(reachable)
    classes = dict.fromkeys(reachable, 0)
    while True:
        rows = {
            state: tuple(
                (classes[table[state, x][0]], table[state, x][1]) for x in labels(variables)
            )
            for state in reachable
        }
        distinct = list(set(rows.values()))
        if len(distinct) == len(set(classes.values())):
            return len(distinct)
        classes = {state: distinct.index(row) for state, row in rows.items()}


def assert_behaves_as(automaton, table, start, variables):
    seen = [(0, start)]
    for state, original in seen:
        for label in labels(variables):
            (next_state, output), (next_original, expected) = (
                automaton.step(state, label),
                table[original, label],
            )
            assert output == expected
            if (next_state, next_original) not in seen:
                seen.append((next_state, next_original))


def test_minimising_keeps_behaviour_and_leaves_the_fewest_states():
    rng = random.Random(0)
    for _ in range(150):
        variables = "ab"[: rng.randint(0, 2)]
        table = random_table(rng, rng.randint(1, 40), variables)
        automaton = automaton_of(table, variables)
        assert automaton.num_states == count_classes(table, variables)
        assert_behaves_as(automaton, table, 0, variables)


def test_equal_behaviour_gives_equal_arrays():
    rng = random.Random(1)
    for _ in range(30):
        table = random_table(rng, 8, "ab")
        doubled = {
            (state + copy, label): (target + rng.choice([0, 8]), output)
            for (state, label), (target, output) in table.items()
            for copy in (0, 8)
        }
        a, b = automaton_of(table, "ab"), automaton_of(doubled, "ab")
        assert a.outputs == b.outputs
        for name in ("roots", "level", "low", "high"):
            assert np.array_equal(getattr(a, name), getattr(b, name))


@pytest.mark.parametrize("other_variables", ["abc", "cba", "dbe", "d"])
def test_product_across_variable_orders(other_variables):
    rng = random.Random(other_variables)
    for _ in range(10):
        left, right = random_table(rng, 5, "abc"), random_table(rng, 4, other_variables)
        both = product(
            automaton_of(left, "abc"), automaton_of(right, other_variables), lambda x, y: x + 2 * y
        )
        table = {}
        for p, q, label in itertools.product(range(5), range(4), labels(both.variables)):
            (p2, x), (q2, y) = left[p, label & set("abc")], right[q, label & set(other_variables)]
            table[4 * p + q, label] = (4 * p2 + q2, x + 2 * y)
        assert_behaves_as(both, table, 0, both.variables)
        assert both.num_states == count_classes(table, both.variables)


def test_restricting_keeps_state_numbers():
    automaton = automaton_of(random_table(random.Random(3), 12, "ab"), "ab")
    diagrams = Diagrams()
    not_both = diagrams.not_(diagrams.node(0, FALSE, diagrams.variable(1)))
    restricted = restrict(automaton, diagrams, not_both)
    for label in labels("ab"):
        targets, outputs = restricted.step_all(label)
        for state in range(automaton.num_states):
            expected = (0, None) if len(label) == 2 else automaton.step(state, label)
            assert (targets[state], restricted.outputs[outputs[state]]) == expected
