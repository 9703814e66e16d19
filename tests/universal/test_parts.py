"""Options, the store and the counts, each against a direct computation."""

import gymnasium as gym
import numpy as np
import pytest

import rewardspec as rs
from rewardspec.agents.deep.features import Features
from rewardspec.agents.universal.counts import count
from rewardspec.agents.universal.loops import RecentSteps
from rewardspec.agents.universal.options import NO_GOAL, after_steps, random_options
from rewardspec.agents.universal.steps import MOST_LABELS, LabelTable, Steps, StepStore
from rewardspec.agents.universal.unseen import unseen_needs
from rewardspec.product.task_states import TaskStates

GAMMA = 0.9


def value_along(option, labels):
    goal, keep, then, then_keep = option
    worth, total = 1.0, 0.0
    for label in labels:
        if goal == NO_GOAL:
            total += worth * keep[label] * (1 - GAMMA)
        if label == goal and then == NO_GOAL:
            return worth
        if label == goal:
            worth, goal, keep, then = worth * GAMMA, then, then_keep, NO_GOAL
        else:
            worth *= GAMMA * keep[label]
    return total


def test_strides_add_up_to_an_option_s_value():
    random = np.random.default_rng(0)
    options = random_options(np.eye(4, 3, dtype=bool), 8, 500, random)
    labels, goes_on = random.integers(4, size=(500, 12)), np.zeros((500, 3), bool)
    total, worth, rest = 0, 1, options
    for stride in np.split(labels, 4, axis=1):
        earned, discount, rest = after_steps(rest, stride, goes_on, GAMMA)
        total, worth = total + worth * earned, worth * discount
    expected = [value_along(options.take(row), labels[row]) for row in range(500)]
    assert total == pytest.approx(expected, abs=1e-6)
    assert 0.2 < np.mean(total > 0) < 1


def stored(runs, size=10**6):
    """Each run is its points, actions and labels, and whether the world ended it."""
    store = StepStore(Features.of(gym.spaces.Box(-99, 99, runs[0][0].shape[1:])), 1, size)
    for points, actions, labels, is_ended in runs:
        ends = (np.arange(len(labels)) == len(labels) - 1) & is_ended
        store.add(Steps([points[:-1]], np.array(actions)[:, None], [points[1:]], labels, ends))
    return store


def test_a_stride_holds_one_action_and_stays_within_its_episode():
    def run(first, actions, is_ended):
        points = first + np.arange(len(actions) + 1.0)[:, None]
        return points, actions, np.zeros(len(actions), int), is_ended

    runs = [run(0, [1] * 6, False), run(10, [0, 0, 0, 1, 1], False), run(20, [1, 1, 0, 0], True)]
    store = stored(runs, size=16)  # The ring loses the first two steps.
    steps = store.take_strides(store.starts_of_strides(3), 3)
    assert sorted(steps.obs[0].ravel()) == [2, 3, 10, 22, 23]
    goes_on = ~steps.terminated.any(axis=1)
    assert (steps.next_obs[0] - steps.obs[0])[goes_on].ravel().tolist() == [3, 3, 3]


def walks(length, axes=2):
    """Random walks in a square, with a wall of label 1 that has a gap, and label 2 beyond it."""
    random, moves = np.random.default_rng(0), length * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])

    def label(points):
        x, y = points.T[:2]
        return (abs(x - 0.5) < 0.08) * (y < 0.7) + 2 * (x > 0.8) * (y < 0.2)

    runs = []
    for _ in range(2000):
        actions, points = random.integers(4, size=20), [random.random(axes)]
        for action in actions:
            points.append((points[-1] + np.pad(moves[action], (0, axes - 2))).clip(0, 1))
        runs.append((np.float32(points), actions, label(np.array(points[1:])), False))
    return stored(runs), moves, label


def test_a_plan_over_cells_goes_round_a_wall():
    store, moves, label = walks(0.05)
    counts, task = count(store, (4,), np.random.default_rng(0)), rs.compile("!w U g", pay="once")
    states = TaskStates([task])
    choices, _ = counts.plan(states, [frozenset(), frozenset("w"), frozenset("g")], 0.98, 100)
    for start in np.random.default_rng(1).uniform(0.05, 0.35, (10, 2)):
        point, met = start, []
        while not any(met) and len(met) < 60:
            action = choices[counts.number_of([np.float32(point)]), states.starts[0]].item()
            point = (point + moves[action]).clip(0, 1)
            met.append(label(point))
        assert met[-1] == 2


@pytest.mark.parametrize(("length", "axes"), [(0.002, 2), (0.05, 4)])
def test_there_are_no_counts_if_cells_would_be_too_coarse(length, axes):
    assert count(walks(length, axes)[0], (4,), np.random.default_rng(0)) is None


def test_only_a_loop_marks_actions_down():
    recent = RecentSteps((1, 3))
    for visit in range(6):
        assert recent.penalties(0, 7) is None
        recent.add(0, 7, np.array([2 * (visit == 0)]))
        recent.add(0, 100 + visit, np.array([1]))
    first, second, third = recent.penalties(0, 7)[0]
    assert first > third > second == 0
    assert recent.penalties(1, 7) is None


def test_too_many_labels_are_refused_at_first_and_rounded_later():
    rows = np.unpackbits(np.arange(MOST_LABELS + 1, dtype="<u2").view("u1"), bitorder="little")
    rows, table = rows.reshape(-1, 16).astype(bool), LabelTable(16)
    assert table.numbers(rows[:-1]).tolist() == list(range(MOST_LABELS))
    with pytest.raises(rs.LimitError, match="Leave out"):
        table.numbers(rows[-1:])
    table.is_closed = True
    with pytest.warns(rs.RewardWarning, match="nearest"):
        assert table.numbers(rows[-1:]).tolist() == [0]


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("F(key & F door)", None),
        ("F((key & door) | gem)", None),
        ("F lava", "'lava', which never became true"),
        ("F dor", "Did you mean 'door'"),
        ("F(gem & F(key & door))", "door, key"),
    ],
)
def test_what_training_never_saw_is_named(formula, said):
    labels = [frozenset(), *({name} for name in ("key", "door", "gem"))]
    task, names = rs.compile(formula, pay="once"), ["key", "door", "gem", "lava"]
    messages = list(unseen_needs(task, names, list(map(frozenset, labels))))
    assert [said in message for message in messages] == ([True] if said else [])
