"""What a wrapper with many tasks observes of what is left to do."""

import numpy as np
import pytest
from support.line_world import Line
from support.machines import random_machine

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

NAMES = list("abcd")


def described(machine, trace=()):
    """`[stage, feature, proposition]`, after these labels."""
    labels = iter(trace)
    env = rs.wrap(Line(), [machine], lambda e: next(labels), propositions=NAMES, terminate=False)
    obs = env.reset(seed=0)[0]
    for _ in trace:
        obs = env.step(0)[0]
    assert obs in env.observation_space
    return obs["machine"].reshape(4, 5, len(NAMES))


def once(text, *language, **settings):
    return rs.compile(text, *language, pay="once", **settings)


def test_a_description_by_hand():
    now, later, last, route = described(once("!c U (a & F(b & d))", value=3))
    assert now.tolist() == [[1, 0, 0, 0], [0, 0, 1, 0], [1, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 0]]
    assert later.tolist() == (np.outer([0.5, 0, 1, 1, 0.75], [0, 1, 0, 1])).tolist()
    assert not last.any()
    assert route == pytest.approx(later / 10)


@pytest.mark.parametrize(
    ("whole", "trace", "rest"),
    [
        (once("F(a & F(b & F c))"), [{"a"}], once("F(b & F c)")),
        (once("F d & F(a & F b) & F c"), [{"c"}, {"a"}], once("F b & F d")),
        (once("(!c U a) & (!d U b)"), [{"b"}], once("(!c)*; a", "regex")),
        (once("F a", value=0.25) + once("F a", value=0.75), [], once("F a", exclusive=True)),
    ],
)
def test_the_same_remaining_task_looks_the_same(whole, trace, rest):
    assert np.array_equal(described(whole, trace), described(rest))


@pytest.mark.parametrize("seed", range(10))
def test_nor_do_the_numbers_of_states_and_the_order_of_names_matter(seed):
    machine = random_machine(seed, NAMES)
    random = np.random.default_rng(seed)
    label = {name for name in NAMES if random.random() < 0.3}
    edges = [edge for q in range(machine.num_states) for edge in machine.edges(q)]
    rest = rs.from_edges(edges[::-1], machine.step(0, label)[0])
    assert np.array_equal(described(machine, [label]), described(rest))


def test_different_chains_look_different_however_late_they_part():
    start = "F(a & F(b & " * 4
    texts = [start + f"F(a & F {last})" + "))" * 4 for last in "bcd"]
    texts += ["F a", "F(a | b)", "F(a & b)", "F a & F b", "F(a & F b)", "F(b & F a)", "!b U a"]
    assert len({described(once(text)).tobytes() for text in texts}) == len(texts)


def test_a_task_that_is_over_is_all_zeros():
    assert not described(once("F a"), [{"a"}]).any()
