import random

import pytest
from support.machines import all_labels, random_traces
from support.temporal import all_traces

import rewardspec as rs

KEY_THEN_DOOR = [
    rs.Edge("search", "carry", "key"),
    rs.Edge("search", "search", "else"),
    rs.Edge("carry", "carry", "!door"),
    rs.Edge("carry", "done", "door", value=1),
]


def test_edges_give_the_machine_of_the_formula():
    by_hand = rs.from_edges(KEY_THEN_DOOR, terminal=["done"])
    compiled = rs.compile("F(key & X F door)", pay="once")
    assert by_hand.num_states == 3
    assert by_hand.is_terminal(2)
    for trace in all_traces(["key", "door"], 4):
        assert by_hand.run(trace) == compiled.run(trace)


@pytest.mark.parametrize("seed", range(20))
def test_a_random_table_is_followed(seed):
    rng, names = random.Random(seed), ["a", "b"]
    table = {
        (state, frozenset(label)): (rng.randrange(4), rng.choice([0, 0, 1, -2.5]))
        for state in range(4)
        for label in all_labels(names)
    }
    for state in range(3):
        table[state, frozenset()] = (state + 1, 0)
    edges = [
        (state, target, " & ".join(n if n in label else f"!{n}" for n in names), value)
        for (state, label), (target, value) in table.items()
    ]
    rng.shuffle(edges)
    machine = rs.from_edges(edges, initial=0)
    for trace in random_traces(names):
        state, expected = 0, []
        for label in trace:
            state, value = table[state, frozenset(label)]
            expected.append(value)
        assert machine.run(trace) == expected


def test_states_that_pay_alike_are_merged():
    assert rs.from_edges([(0, 1, "true", 2), (1, 0, "true", 2)]).num_states == 1


def test_else_comes_last_wherever_it_is_written():
    assert rs.from_edges([(0, 0, "else", 1), (0, 0, "a", 2)]).run([{"a"}, set()]) == [2, 1]


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([(0, 0, "a", 1), (0, 0, "b"), (0, 0, "else")], {}, r"edges\[1\].*label \{a, b\}"),
        ([(0, 0, "a"), (0, 0, "!a & !b")], {}, r"No edge leaves '0' on the label \{b\}"),
        ([(0, 0, "x > 1"), (0, 0, "x < 1")], {}, r"on the label \{\}"),
        ([("start", "strat", "true")], {}, "Did you mean 'start'"),
        ([(0, 1, "true")], {}, r"terminal = \['1'\]"),
        ([(0, 0, "true", 1)], {"terminal": [0]}, "no edge may leave it or pay"),
        ([(0, 1, "true"), (1, 0, "true")], {"terminal": [1]}, "no edge may leave it"),
        ([(0, 0, "true"), (0, 0, "a | last", 1)], {}, r"edges\[1\].guard.*must need it"),
        ([(0, 0, "true"), (0, 0, "!last", 1)], {}, "must need it"),
        ([(0, 0, "last", 1)], {}, "Every edge out of '0' needs `last`"),
        ([(0, 0, "true"), (0, 5, "last", 1)], {}, "No edge leaves '5'"),
        ([(0, 0, "true", 1, "x"), (0, 0, "last", 1, "x")], {}, "needing `last`"),
        ([(0, 0, "true")], {"initial": 5}, "initial state '5'"),
        ([(0, 0, "else"), (0, 0, "else")], {}, "already has an 'else'"),
        ([(0, 0, "a & F b")], {}, r"edges\[0\].guard, line 1, column 5.*temporal"),
        ([(0, 0, True)], {}, "A guard is text"),
        ([(0, 0, "true", float("nan"))], {}, "finite number"),
        ([(0, 0, "a", 1, "x"), (0, 0, "!a", 2, "x")], {}, "another value"),
        ([(0, 0, "wood | !wood")], {"exclusive": [["wod", "iron"]]}, "Did you mean 'wood'"),
        ([(0, 0)], {}, r"edges\[0\] must be"),
        ([], {}, "at least one edge"),
    ],
)
def test_mistakes_are_explained(edges, options, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.from_edges(edges, **options)


def test_labels_that_cannot_occur_need_no_edge():
    machine = rs.from_edges([(0, 0, "x > 1", 1), (0, 0, "x < 1", -1), (0, 0, "x = 1")])
    assert machine.run([{"x": 2}, {"x": 1}, {"x": 0}]) == [1, 0, -1]
    machine = rs.from_edges([(0, 0, "a", 1), (0, 0, "b", 2), (0, 0, "else")], exclusive=True)
    assert machine.run([{"a"}, {"b"}, {"a", "b"}]) == [1, 2, 1]


def test_edges_that_agree_may_overlap():
    machine = rs.from_edges([(0, 0, "a", 1), (0, 0, "b", 1), (0, 0, "else")])
    assert machine.run([{"a", "b"}]) == [1]


def test_an_unreachable_state_is_reported():
    with pytest.warns(rs.RewardWarning, match="'island'"):
        rs.from_edges([(0, 0, "true", 1), ("island", 0, "true")])


def test_each_function_keeps_its_own_reward():
    machine = rs.from_edges([(0, 0, "a", lambda e: e.obs), (0, 0, "!a", lambda e: -e.obs)])
    assert machine.run([{"a"}, set()], [rs.Experience(3, 0, 0, {})] * 2) == [3, -3]
    assert len({reward.function for reward in machine.rewards}) == 2


def test_ends_stops_a_running_cost():
    task = rs.from_edges([rs.Edge(0, 1, "a", 5, ends=True), (0, 0, "else")], terminal=[1])
    assert (task + rs.compile("true", value=-1)).run([set(), {"a"}, set()]) == [-1, 4, 0]
