"""Small worlds with labelled states, as `ltl_probabilities.jsonl` gives them, and CSRL's grid."""

import gymnasium as gym
import numpy as np

import rewardspec as rs


class Labelled(gym.Env):
    """`transitions[state][action]` lists (probability, next state). A label is read on entering."""

    def __init__(self, transitions, labels, start=0, ends=()):
        self.observation_space = gym.spaces.Discrete(len(transitions))
        self.action_space = gym.spaces.Discrete(len(transitions[0]))
        width = max(len(outcomes) for row in transitions for outcomes in row)
        padded = np.array(
            [[[*o, *[(0, 0)] * (width - len(o))] for o in row] for row in transitions]
        )
        after = padded[..., 1].astype(int)
        starts = np.bincount(np.atleast_1d(start), minlength=len(transitions)) / np.size(start)
        self.tables = rs.WorldTables(
            starts, after, after, list(map(set, labels)), padded[..., 0], np.isin(after, ends)
        )
        self._below = padded[..., 0].cumsum(axis=-1)[..., :-1]
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = int(
            self.tables.start.cumsum()[:-1].searchsorted(self.np_random.random(), "right")
        )
        return self.at, {}

    def step(self, action):
        assert action in range(self.action_space.n)
        outcome = self._below[self.at, action].searchsorted(self.np_random.random(), "right")
        at = self.at, action, outcome
        self.at, self.steps = self.tables.next_state.item(at), self.steps + 1
        info = {"labels": self.tables.labels[self.at]}
        return self.at, 0.0, self.tables.terminated.item(at), False, info


CSRL_TASK = "(FG a | FG b) & G !c"
CSRL_CELLS = [(row, column) for row in range(5) for column in range(4) if (row, column) != (2, 0)]
CSRL_PLACES = {"a": [(1, 2), (3, 2)], "b": [(1, 3), (3, 0)], "c": [(0, 2), (2, 2), (4, 1), (4, 3)]}
CSRL_FREE = [cell for cell in CSRL_CELLS if cell not in CSRL_PLACES["c"]]


def csrl_grid(starts):
    """The grid of Bozkurt et al. (2020), with these cells as equally likely starts."""

    def moved(cell, rows, columns):
        target = cell[0] + rows, cell[1] + columns
        is_stuck = cell in [(1, 3), (3, 0), (3, 2)] or target not in CSRL_CELLS
        return CSRL_CELLS.index(cell if is_stuck else target)

    transitions = [
        [
            [(0.8, moved(cell, r, c)), (0.1, moved(cell, c, r)), (0.1, moved(cell, -c, -r))]
            for r, c in [(-1, 0), (1, 0), (0, -1), (0, 1)]
        ]
        for cell in CSRL_CELLS
    ]
    labels = [[name for name, own in CSRL_PLACES.items() if cell in own] for cell in CSRL_CELLS]
    return Labelled(transitions, labels, list(map(CSRL_CELLS.index, starts)))


def farm(leak, length):
    """Action 0 leads to `a` on every step, until a fall. Action 1 leads to a slow, safe round."""
    ring = [[[(0.9, 3 + (n + 1) % length), (0.1, 3 + n)]] * 2 for n in range(length)]
    moves = [[[(1, 1)], [(1, 3)]], [[(1 - leak, 1), (leak, 2)]] * 2, [[(1, 2)]] * 2, *ring]
    return Labelled(moves, ["", "a", "", "a", *[""] * (length - 1)])
