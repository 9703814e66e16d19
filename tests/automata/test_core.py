"""The core against plain transition tables, in plain Python and under numba."""

import itertools
import operator
import random
from dataclasses import replace

import numpy as np
import pytest
from support import temporal

import rewardspec as rs
from rewardspec import kernels
from rewardspec.automata import (
    FALSE,
    LEAF,
    Diagrams,
    explore,
    minimise,
    partition,
    product,
    product_of,
    refinement,
    restrict,
)


@pytest.fixture(params=["plain", "compiled"], autouse=True)
def mode(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr(kernels, "_compiled", {})
    monkeypatch.setattr(kernels, "_has_added_up", lambda _: request.param == "compiled")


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
    automaton = automaton_of(random_table(random.Random(0), 12, "ab"), "ab")
    assert automaton.num_states > 2
    diagrams = Diagrams()
    not_both = diagrams.not_(diagrams.node(0, FALSE, diagrams.variable(1)))
    restricted = restrict(automaton, diagrams, not_both)
    for label in labels("ab"):
        targets, outputs = restricted.step_all(label)
        for state in range(automaton.num_states):
            expected = (0, None) if len(label) == 2 else automaton.step(state, label)
            assert (targets[state], restricted.outputs[outputs[state]]) == expected


def assert_equal(one, other):
    assert one.outputs == other.outputs
    assert all(map(np.array_equal, one.arrays, other.arrays))


def test_hashes_that_collide_cannot_merge_two_states(monkeypatch):
    table = random_table(random.Random(0), 12, "ab")
    expected = automaton_of(table, "ab")
    assert expected.num_states > 2

    def colliding(automaton, salt):
        block, blocks = refinement.likely_blocks(automaton, salt)
        return (block, blocks) if salt else (np.maximum(block, 1), blocks)

    monkeypatch.setattr(partition, "likely_blocks", colliding)
    assert_equal(automaton_of(table, "ab"), expected)


def test_nodes_may_come_in_any_order():
    automaton = automaton_of(random_table(random.Random(0), 12, "ab"), "ab")
    place = np.random.default_rng(0).permutation(automaton.num_nodes)
    order, is_inner = np.argsort(place), automaton.level != LEAF
    low, high = (np.where(is_inner, place[side], side)[order] for side in automaton.arrays[2:])
    roots, level = place[automaton.roots], automaton.level[order]
    assert_equal(
        minimise(replace(automaton, roots=roots, level=level, low=low, high=high)), automaton
    )


@pytest.mark.parametrize("combine", [operator.and_, operator.or_, operator.xor])
def test_products_of_many_with_traps(combine):
    rng = random.Random(0)
    for _ in range(8):
        tables = [random_table(rng, 3, "ab") for _ in range(4)]
        for table in tables:
            table |= dict.fromkeys([(2, label) for label in labels("ab")], (2, rng.random() < 0.5))
        joint = {}
        for states, label in itertools.product(np.ndindex(3, 3, 3, 3), labels("ab")):
            edges = [table[q, label] for table, q in zip(tables, states, strict=True)]
            targets, outputs = zip(*edges, strict=True)
            joint[states if any(states) else 0, label] = (
                targets if any(targets) else 0,
                combine(combine(*outputs[:2]), combine(*outputs[2:])),
            )
        together = product_of([automaton_of(table, "ab") for table in tables], combine)
        assert_equal(together, automaton_of(joint, "ab"))


def test_a_product_far_larger_than_its_factors():
    clocks = [{(q, frozenset()): ((q + 1) % n, q == 0) for q in range(n)} for n in (59, 61)]
    assert product(*(automaton_of(clock, "") for clock in clocks), max).num_states == 59 * 61


def test_unfolding_the_future_and_the_past():
    rng = random.Random(0)
    for _ in range(60):
        operators = temporal.BOOLEAN + temporal.FUTURE + temporal.PAST
        formula = ("F", None, temporal.random_formula(rng, operators, 3))
        trace = temporal.random_trace(rng)
        expected = [temporal.holds(formula, prefix) for prefix in temporal.prefixes(trace)]
        assert rs.compile(temporal.text(formula)).run(trace) == expected


def test_an_unfolding_far_larger_than_its_circuit():
    assert rs.compile("G(a -> X[9] b)").num_states == 2**9 + 1
