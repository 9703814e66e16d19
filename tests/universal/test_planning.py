"""The planner, given exact values of the options, against value iteration on the whole product."""

from functools import cache

import numpy as np
import pytest

import rewardspec as rs
from rewardspec.agents.universal.options import NO_GOAL, after_steps
from rewardspec.agents.universal.planning import Planner
from rewardspec.product.task_states import TaskStates

GAMMA, SWEEPS = 0.9, 120


class World:
    """Nodes with a label each; `edges[node, action]` is where an action leads. It starts at 0."""

    def __init__(self, edges, names):
        self.edges, truths = np.array(edges), [frozenset(name.strip(".")) for name in names]
        self.labels = list(dict.fromkeys(truths))
        self.label = np.array([self.labels.index(true) for true in truths])
        own = [np.flatnonzero(self.label == label) for label in range(len(self.labels))]
        self.places, self.q = np.array([np.resize(nodes, 12) for nodes in own]), cache(self._q)

    def _q(self, route):
        after = self.edges.ravel()
        option = route.option(len(self.labels))
        rows = type(option)(*(np.broadcast_to(p, (len(after), *p.shape)) for p in option))
        steps = self.label[after, None], np.zeros((len(after), 1), bool)
        earned, discount, rest = after_steps(rows, *steps, GAMMA)
        later = self.q(type(route)(route.second)).max(axis=1)[after] if route.second else 0
        has_moved_on = (rest.then == NO_GOAL) & bool(route.second)
        q = np.zeros(self.edges.shape)
        for _ in range(SWEEPS):
            following = np.where(has_moved_on, later, q.max(axis=1)[after])
            q = (earned + discount * following).reshape(q.shape)
        return q

    def returns(self, machine):
        """That of following the plan, and the best."""
        states = TaskStates([machine])
        following, reward, _ = states.moves_of(self.labels)
        model = np.ones(self.places.shape, bool), lambda r: self.q(r).max(axis=1)[self.places]
        planner = Planner(
            following.astype(int), reward, *model, GAMMA, 1000 * np.bincount(self.label), 0.01
        )
        list(planner.work())
        node, state, earned = 0, states.starts[0], 0
        for time in range(SWEEPS):
            if state != states.end:
                _, routes, worths = planner.stages[state]
                q = [(w or 1) * self.q(r)[node] for r, w in zip(routes, worths, strict=True)]
                node = self.edges[node, np.max(q, axis=0).argmax()]
                earned += GAMMA**time * reward[self.label[node], state]
                state = following[self.label[node], state]
        values, label = np.zeros((len(self.edges), states.end + 1)), self.label[self.edges]
        for _ in range(SWEEPS):
            later = values[self.edges[..., None], following[label]]
            values = (reward[label] + GAMMA * later).max(axis=1)
        return earned, values[0, states.starts[0]]


def grid(*rows):
    cells = [row.split() for row in rows]
    height, width = len(cells), len(cells[0])
    edges = [
        [
            np.clip(y + down, 0, height - 1) * width + np.clip(x + right, 0, width - 1)
            for down, right in [(0, 1), (1, 0), (0, -1), (-1, 0)]
        ]
        for y, x in np.ndindex(height, width)
    ]
    return World(edges, [name for row in cells for name in row])


ROOM = grid(
    ". . p . a",
    ". b p . .",
    ". . p . ac",
    "d . . . c",
)
# Two belts with the same letters, which part at the start. The nearer `a` is the wrong one for `y`.
FORK = World([[1, 4], [2, 2], [3, 3], [3, 3], [5, 5], [6, 6], [7, 7], [7, 7]], ".abx.aby")


def once(formula, **more):
    return rs.compile(formula, pay="once", **more)


@pytest.mark.parametrize(
    "task",
    [
        once("F(a & F(b & F d))"),
        once("F a & F b & F d"),
        once("!p U a"),
        once("!(p | b) U (a & c)"),
        once("F(c & !a & F b) & G !d"),
        once("F(b & X p)"),
        once("X[5] a"),
        once("F(b & X[6] a)"),
        once("F[<=7] c"),
        once("F a") + rs.compile("F(p & last)", value=-0.02),
        once("F a") + rs.compile("F(p & last)", value=-0.5),
        once("F b", value=0.1) + once("!b U a", value=3),
        rs.compile("F(b & F(d & last)) & F(d & last) & F(b & X(!d U (d & last)))"),
        rs.compile("G !p"),
        once("F(a & F(d & " * 8 + "true" + ")" * 16, value=1e-30) + once("F(a & d)", value=1),
        rs.compile("F(c & last)"),
    ],
    ids=lambda task: " + ".join(f"{r.value} {r.text}" for r in task.rewards),
)
def test_the_plan_is_nearly_optimal(task):
    earned, best = ROOM.returns(task)
    assert earned >= 0.97 * best > 0


@pytest.mark.parametrize("end", "xy")
def test_it_looks_past_goals_that_both_ways_share(end):
    earned, best = FORK.returns(once(f"F(a & F(b & F {end}))"))
    assert earned == pytest.approx(best)
    assert best > 0


@pytest.mark.parametrize("end", "xy")
def test_it_looks_ahead_to_what_must_be_avoided(end):
    belts = World([[1, 4], [2, 2], [3, 3], [3, 3], [5, 5], [6, 6], [6, 6]], ".axbayb")
    earned, best = belts.returns(once(f"F(a & (!{end} U b))"))
    assert earned == pytest.approx(best)
    assert best > 0
