"""Comparisons of two variables, wherever labels meet a machine; and texts mistaken for them."""

import itertools
import operator
import random
import warnings

import gymnasium as gym
import numpy as np
import pytest

import rewardspec as rs
from rewardspec.atoms import possible_labels
from rewardspec.automata import TRUE, Diagrams

pytestmark = pytest.mark.filterwarnings("error::rewardspec.RewardWarning")

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
RELATIONS |= {"=": operator.eq, "!=": operator.ne}
LEFT, RIGHT = [1, 2, 3, -1], [2, 2, 2.5, -2]
ROOM, TARGET = ["hall", "lab", "lab", "target"], ["lab", "lab", "hall", "hall"]
COLUMNS = {"left": LEFT, "right": RIGHT, "room": ROOM, "target": TARGET}
ROWS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
FUNCTIONS = {
    name: lambda e, own=own: np.array(own)[e.next_obs - 1] for name, own in COLUMNS.items()
}


class Counter(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(5), gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += 1
        return self.count, 0.0, False, self.count == 4, {"labels": ROWS[self.count - 1]}


def each_step(text, value=1):
    return rs.compile(text, "pltl", value=value, ignore="reward-cycle")


def wrapped(task, labels, **settings):
    env = rs.wrap(Counter(), task, labels, **settings)
    env.reset()
    return [env.step(0)[1] for _ in ROWS]


def vectorised(task, labels):
    env = rs.wrap(gym.vector.SyncVectorEnv([Counter] * 2), task, labels)
    env.reset()
    return [env.step(np.zeros(2, int))[1][1] for _ in ROWS]


def relabelled(task, labels):
    episode = {"observations": np.arange(5), "actions": np.zeros(4, int)}
    return list(rs.relabel(task, [episode], labels)[0].rewards)


def from_csv(task, folder):
    lines = [COLUMNS, *(row.values() for row in ROWS)]
    (folder / "log.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return list(rs.relabel(task, folder / "log.csv", episode_column=None)[0].rewards)


def as_arrays(task, _):
    label = {name: np.array(own) for name, own in COLUMNS.items()}
    return list(rs.step_function(task)(np.zeros(4, int), label).reward)


WAYS = {
    "run": lambda task, _: task.run(ROWS),
    "info": lambda task, _: wrapped(task, None),
    "functions": lambda task, _: wrapped(task, FUNCTIONS),
    "function": lambda task, _: wrapped(task, lambda e: ROWS[e.next_obs - 1]),
    "vector info": lambda task, _: vectorised(task, None),
    "vector functions": lambda task, _: vectorised(task, FUNCTIONS),
    "relabel": lambda task, _: relabelled(task, FUNCTIONS),
    "relabel function": lambda task, _: relabelled(
        task, lambda e: {name: function(e) for name, function in FUNCTIONS.items()}
    ),
    "csv": from_csv,
    "arrays": as_arrays,
}


@pytest.mark.parametrize("way", WAYS)
def test_two_variables_are_compared(way, tmp_path):
    task = each_step("room = @target", value=64)
    expected = 64 * np.equal(ROOM, TARGET)
    for place, (relation, compare) in enumerate(RELATIONS.items()):
        task += each_step(f"left {relation} @right", value=2**place)
        expected += 2**place * compare(np.array(LEFT), np.array(RIGHT))
    assert WAYS[way](task, tmp_path) == list(expected)


@pytest.mark.parametrize("way", WAYS)
def test_a_text_that_is_a_labels_name_warns_once(way, tmp_path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert WAYS[way](each_step("room == target"), tmp_path) == [0, 0, 0, 1]
    assert sum("write room = @target" in str(each.message) for each in caught) == 1
    assert WAYS[way](each_step('room == "target"'), tmp_path) == [0, 0, 0, 1]


def test_jax_does_not_squeeze_one_side_into_the_others_type():
    jax = pytest.importorskip("jax")
    step = jax.jit(rs.step_function(each_step("left < @right")))
    left = jax.numpy.array([100, 255], "uint8")
    assert step(np.zeros(2, int), {"left": left, "right": 300}).reward.tolist() == [1, 1]


@pytest.mark.parametrize(
    "label", [{"x": 1}, {"x": 1, "y": "a"}, {"x": "a", "y": "b"}, {"x": 1, "y": np.nan}, {"y"}]
)
def test_unfit_values(label):
    with pytest.raises(rs.SpecError, match="'x < @y' needs"):
        rs.compile("x < @y").step(0, label)


@pytest.mark.parametrize("language", ["ltlf", "regex", "ldlf", "golog", "english"])
@pytest.mark.parametrize("relation", [">", "<", "<="])
def test_a_bare_second_name_is_refused_with_the_spelling(language, relation):
    with pytest.raises(rs.SpecError, match=f"Write left {relation} @right"):
        rs.compile(f"left {relation} right", language)


def test_exactly_the_labels_that_values_give_are_possible():
    """Three variables take every order among themselves and the constants 0 and 4 on this grid."""
    rng, grid = random.Random(0), np.array(list(itertools.product(range(-3, 8), repeat=3))).T
    sides = {"@x": grid[0], "@y": grid[1], "@z": grid[2], "0": 0, "4": 4}
    for _ in range(60):
        draws = [(rng.choice("xyz"), *map(rng.choice, ([*RELATIONS], [*sides]))) for _ in range(6)]
        atoms = {
            f"{a} {relation} {b}": RELATIONS[relation](sides[f"@{a}"], sides[b])
            for a, relation, b in draws
        }
        occurring = set(zip(*(truths.tolist() for truths in atoms.values()), strict=True))
        diagrams = Diagrams()
        allowed = possible_labels(diagrams, list(atoms))
        for label in itertools.product([False, True], repeat=len(atoms)):
            node = allowed
            while node not in (TRUE, diagrams.not_(TRUE)):
                node = (diagrams.high if label[diagrams.level[node]] else diagrams.low)[node]
            assert (node == TRUE) == (label in occurring), (list(atoms), label)


def test_check_and_diff_know_the_order():
    for text in ("x > @y & y > 3 & x < 2", "a = @b & a = hall & b = lab"):
        assert "unsatisfiable" in [f.code for f in rs.check(rs.compile(f"F({text})", pay="once"))]
    assert rs.diff(rs.compile("F(x > @y)"), rs.compile("F !(y >= @x)")) is None
    first, second = rs.compile("F(x > @y & y > 1)"), rs.compile("F(x >= @y & y > 1)")
    trace = rs.diff(first, second)
    assert first.run(trace) != second.run(trace)


@pytest.mark.parametrize("extension", ["json", "hoa"])
def test_saving(extension, tmp_path):
    task = rs.compile('F(obs[1] > @"left arm" & !(room = @goal(a,b)))')
    rs.save(task, tmp_path / f"task.{extension}")
    assert rs.diff(rs.load(tmp_path / f"task.{extension}"), task) is None
    edges = [edge for q in range(task.num_states) for edge in task.edges(q)]
    assert rs.diff(rs.from_edges(edges), task) is None


def test_margins_follow_the_difference():
    shaping = rs.Shaping(0.9, kind="margin")
    labels = {"x": lambda e: 2.0 * e.next_obs, "y": lambda e: 5.0 + e.next_obs}
    gap = {"gap": lambda e: e.next_obs - 5.0}
    between = wrapped(rs.compile("F(x > @y)", pay="once"), labels, shaping=shaping)
    assert between == pytest.approx(
        wrapped(rs.compile("F(gap > 0)", pay="once"), gap, shaping=shaping)
    )
    assert len(set(between)) == 4
