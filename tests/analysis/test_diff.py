import random
from dataclasses import replace
from itertools import product

import pytest
from support.small_machines import every_label, judged_whole, possible_labels, random_machine, step

import rewardspec as rs
from rewardspec.automata.align import with_order
from rewardspec.machine import assemble


def shortest_difference(a, b, labels):
    length = {(0, 0): 0}
    for pair in (queue := [(0, 0)]):
        for label in labels:
            (p, left, _), (q, right, _) = step(a, pair[0], label), step(b, pair[1], label)
            if left != right:
                return length[pair] + 1
            if (p, q) not in length:
                length[p, q] = length[pair] + 1
                queue.append((p, q))
    return None


@pytest.mark.parametrize("exclusive", [False, True])
def test_random_machines_against_a_search_over_every_label(exclusive):
    rng, lengths = random.Random(0), set()
    labels = [x for x in every_label() if not (exclusive and x["a"] and x["b"])]
    for _ in range(120):
        shared = random_machine(rng, ends=0)
        a, b = (shared + random_machine(rng, values=(1, 0, 0), ends=0) for _ in "ab")
        trace = rs.diff(a, b, exclusive=[["a", "b"]] if exclusive else ())
        assert (trace and len(trace)) == shortest_difference(a, b, labels)
        if trace:
            assert a.run(trace)[-1] != b.run(trace)[-1]
            assert not any(exclusive and {"a", "b"} <= set(label) for label in trace)
        lengths.add(trace and len(trace))
    assert {None, 1, 2, 3} <= lengths


def test_whole_episodes_against_every_short_trace():
    rng, lengths = random.Random(2), set()
    for _ in range(50):
        machine = random_machine(rng, atoms=["a", "b", "c"], ends=0)
        a, b = judged_whole(machine, rng), judged_whole(machine, rng)
        trace = rs.diff(a, b)
        labels = possible_labels(replace(machine, exclusive=()))
        traces = (t for length in (1, 2, 3) for t in product(labels, repeat=length))
        shortest = next((len(t) for t in traces if a.run(t) != pytest.approx(b.run(t))), None)
        assert shortest == (len(trace) if trace and len(trace) < 4 else None)
        assert not trace or a.run(trace) != b.run(trace)
        lengths.add(shortest)
    assert {None, 2, 3} <= lengths


def test_pay_at_the_end_is_told_from_every_and_once():
    every, once, end = (rs.compile("F a", pay=pay) for pay in ("every", "once", "end"))
    assert rs.diff(end, every) == [{"a"}, {"a"}]
    assert rs.diff(end, once) == [{"a"}, set()]
    assert rs.diff(end, rs.compile("O a", "pltl", pay="end")) is None


def test_the_order_of_variables_does_not_count():
    rng = random.Random(1)
    for _ in range(50):
        machine = random_machine(rng)
        turned = with_order(machine.automaton, machine.automaton.variables[::-1])
        assert rs.diff(machine, assemble(turned, machine.rewards)) is None


@pytest.mark.parametrize(
    ("future", "past"),
    [("F(a & F b)", "O(b & O a)"), ("G !a", "H !a"), ("F(x > 1)", "O !(x <= 1)")],
)
def test_equal_across_languages(future, past):
    assert rs.diff(rs.compile(future), rs.compile(past, "pltl", name="other")) is None


def test_amounts_count_and_their_split_does_not():
    parts = rs.compile("F a", value=0.1) + rs.compile("F a", value=0.2)
    assert rs.diff(parts, rs.compile("F a", value=0.3)) is None
    assert rs.diff(parts, rs.compile("F a", value=0.1 + 0.2)) is None
    assert rs.diff(parts, rs.compile("F a", value=0.3000001)) == [{"a"}]
    assert rs.diff(parts + rs.compile("F a", value=-0.3), rs.compile("F b", value=0)) is None


def test_functions_are_compared_by_name():
    def named(name):
        def function(experience):
            return 0.0

        function.__name__ = name
        return rs.compile("F a", value=function)

    assert rs.diff(named("speed"), named("speed")) is None
    assert rs.diff(named("speed"), named("height")) == [{"a"}]
    assert rs.diff(named("speed"), named("speed") + named("speed")) == [{"a"}]
    assert rs.diff(named("speed"), rs.compile("F a", value=0)) == [{"a"}]


def test_exclusive_counts_only_when_asked_for():
    a, b = (rs.compile(text, exclusive=True) for text in ("F(a & F b)", "F(a & X F b)"))
    assert rs.diff(a, b) == [{"a", "b"}]
    assert rs.diff(a, b, exclusive=a.exclusive) is None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x > 0.1", "x >= 0.2"),
        ("x > 1e300", "x > 2e300"),
        ("x > 1", "x >= 1.0000000000000002"),
        ("room != hall & room != other", "false"),
        ("room = hall", "room = 3"),
        ("x", "x > 1"),
        ("x > 1", "y > 1"),
    ],
)
def test_examples_run_on_both_machines(one, other):
    a, b = rs.compile(one), rs.compile(other)
    trace = rs.diff(a, b)
    assert a.run(trace) != b.run(trace)


def test_a_late_difference_does_not_need_the_product():
    a, b = (rs.compile(f"F({p} & X " * 60 + "true" + ")" * 60) for p in "ab")
    with rs.limits(max_nodes=1000):
        trace = rs.diff(a, b)
    assert len(trace) == 61
    assert a.run(trace) != b.run(trace)


def test_stops_at_the_limit_and_refuses_text():
    a, b = (rs.compile("X " * 40 + p) for p in "ab")
    with rs.limits(max_nodes=20), pytest.raises(rs.LimitError, match="comparison"):
        rs.diff(a, b)
    with pytest.raises(rs.SpecError, match=r"rs\.compile"):
        rs.diff(a, "F a")
