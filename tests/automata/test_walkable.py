"""The small automaton for searches against the exact one of the labels that can occur."""

import random

import numpy as np
from support.temporal import BOOLEAN, FUTURE, random_formula, text

import rewardspec as rs
from rewardspec.automata.graph import Graph
from rewardspec.machine import feasible, walkable

ATOMS = ("a", "b", "c", "d", "x > 0", "x <= 0", "x > 1")
GROUPS = [True, [["a", "b", "c"]], [["a", "b"], ["b", "d"]], [["a", "x > 1"], ["c", "d"]]]


def test_a_search_finds_the_same_steps_with_the_same_labels():
    rng = random.Random(0)
    for _ in range(80):
        formula = text(random_formula(rng, BOOLEAN + FUTURE, 3, ATOMS))
        machine = rs.compile(f"({formula}) & (F a | F b | F c | F d)", exclusive=rng.choice(GROUPS))
        for state in range(machine.num_states):
            small, exact = (
                {
                    graph.automaton.edge(leaf): true
                    for leaf, true in graph.steps_from(state)[0].items()
                }
                for graph in (Graph(walkable(machine)), Graph(feasible(machine)))
            )
            assert small == exact


def test_it_grows_with_the_propositions_and_not_with_their_square():
    formula = "".join(f"F(g{i} & " for i in range(30)) + "true" + ")" * 30
    machine = rs.compile(formula, pay="once", exclusive=True)
    assert walkable(machine).num_nodes < 4 * 30 < feasible(machine).num_nodes / 10
    assert np.allclose(rs.potentials(machine, 1, kind="distance").min(), -30)
