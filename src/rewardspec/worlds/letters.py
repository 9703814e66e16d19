"""LTL2Action's LetterWorld, with the five formulas of DeepLTL."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardspec.errors import SpecError
from rewardspec.machine import Machine, RewardMachine
from rewardspec.worlds.canvas import FLOOR, INK, WHITE, Canvas
from rewardspec.worlds.rules import RuledWorld, Rules

SIDE = 7
LETTERS = tuple("abcdefghijkl")
MOVES = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]], np.int32)
"""What each action adds to the agent's row and column: up, right, down, left."""

_BLANK = len(LETTERS)
_CELLS = SIDE * SIDE
_LETTERED = 2 * len(LETTERS)
_FREE = _CELLS - _LETTERED
_CENTRE = SIDE // 2
_AGENT_PLANE = np.arange(_CELLS).reshape(SIDE, SIDE, 1) == _CELLS // 2

# A set of cells is a number with a bit for each, row by row.
_BITS = np.int64(1) << np.arange(_CELLS, dtype=np.int64)
_ALL = _BITS.sum()
_FIRST_COLUMN, _LAST_COLUMN = _BITS[::SIDE].sum(), _BITS[SIDE - 1 :: SIDE].sum()
_FIRST_ROW = _BITS[:SIDE].sum()

_PAINTS = (
    *("#e5484d", "#3e73e8", "#30a450", "#f08019", "#8e4ec6", "#12a5b8"),
    *("#e0559f", "#84a018", "#a06a45", "#5451b8", "#c99a06", "#66788f"),
)

_FORMULAS = (
    "F(a & (!b U c)) & F d",
    "F d & (!f U (d & F b))",
    "F((a | c | j) & F b) & F(c & F d) & F k",
    "!a U (b & (!c U (d & (!e U f))))",
    "((a | b | c | d) -> F(e & F(f & F g))) U (h & F i)",
)


class Board(NamedTuple):
    """`letters` holds an index into `LETTERS` for each cell, or 12. `agent` is (row, column)."""

    letters: Any
    agent: Any


class LetterRules(Rules[Board]):
    """A layout says which cells have a letter. `start` chooses which letter, and a free cell."""

    propositions = LETTERS
    noise_size = _LETTERED + 1
    pool_size = 4096
    trail = 7

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(0, 1, (SIDE, SIDE, len(LETTERS) + 1), np.uint8)
        self.action_space = gym.spaces.Discrete(len(MOVES))

    @staticmethod
    def draw_layouts(random: np.random.Generator, count: int) -> NDArray[Any]:
        """Each layout numbers the cells: those with letters from 0, then the free ones from 24."""
        found: list[NDArray[np.bool_]] = []
        while len(found) < count:
            free = random.integers(_ALL, size=min(8192 * count, 2**16), endpoint=True)
            free = free[_neighbours(free) == _ALL]
            free = free[(free[:, None] & _BITS != 0).sum(axis=1) == _FREE]
            found.extend(free[_is_connected(free), None] & _BITS != 0)
        return np.argsort(found[:count], kind="stable").argsort().astype(np.int8)

    def start(self, layout: Any, noise: Any, xp: Any) -> Board:
        # The ranks of distinct random keys are a shuffle, and XLA counts faster than it sorts.
        keys = (noise[1:] * 2**24).astype(np.int32) * _LETTERED + np.arange(_LETTERED)
        ranks = (keys > keys[:, None]).sum(axis=0)
        by_number = xp.concatenate([ranks // 2, xp.full(_FREE, _BLANK)])
        cell = xp.argmax(layout == _LETTERED + (noise[0] * _FREE).astype(np.int32))
        letters = by_number[layout].reshape(SIDE, SIDE).astype(np.int8)
        return Board(letters, xp.stack([cell // SIDE, cell % SIDE]).astype(np.int32))

    def advance(self, state: Board, action: Any, xp: Any) -> Board:
        return Board(state.letters, (state.agent + xp.asarray(MOVES)[action]) % SIDE)

    def observe(self, state: Board, xp: Any) -> Any:
        rows, columns = (state.agent[:, None] + np.arange(SIDE) - _CENTRE) % SIDE
        planes = state.letters[rows[:, None], columns, None] == np.arange(len(LETTERS))
        return xp.concatenate([planes, _AGENT_PLANE], axis=-1).astype(np.uint8)

    def truths(self, state: Board, xp: Any) -> Any:
        return state.letters[state.agent[0], state.agent[1]] == np.arange(len(LETTERS))

    def picture(self, states: Sequence[Board]) -> NDArray[np.uint8]:
        canvas, (letters, agent) = Canvas(SIDE + 0.25, SIDE + 0.25, scale=56), states[-1]
        for cell, letter in np.ndenumerate(letters):
            canvas.tile(_place(cell), 0.92, FLOOR if letter == _BLANK else _PAINTS[letter])
        move = np.zeros(2)
        for age, (before, after) in enumerate(pairwise(states), 1 - len(states)):
            # Each move is drawn from both its ends, so one over an edge comes in at the other side.
            start, end = _place(before.agent), _place(after.agent)
            move = (end - start + _CENTRE) % SIDE - _CENTRE
            dots = [start + move / 3, end - move / 3]
            for dot in dots + [start] * int(letters[tuple(before.agent)] == _BLANK):
                canvas.disc(dot, 0.07, INK, opacity=1 + age / (self.trail + 2))
        if letters[tuple(agent)] == _BLANK:
            canvas.agent(_place(agent), 0.36, move)
        else:
            canvas.disc(_place(agent), 0.41, WHITE)
            canvas.disc(_place(agent), 0.36, INK)
        for cell, letter in np.ndenumerate(letters):
            if letter != _BLANK:
                canvas.text(_place(cell), LETTERS[letter], 0.52, WHITE)
        return canvas.pixels()


class LetterWorld(RuledWorld):
    """A 7 by 7 torus on which the letters `a` to `l` lie twice each, anew in every episode.

    The actions are up, right, down and left. The observation is centred on the agent, with a plane
    for each letter and a last one for the agent. The label is the letter of the cell just entered.

    Args:
        render_mode: `"rgb_array"`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 3}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(LetterRules(), render_mode)


def letters_tasks() -> list[RewardMachine]:
    """Compile the formulas on which DeepLTL is evaluated in LetterWorld.

    Returns:
        The five machines.

    Example:
        >>> rs.worlds.letters_tasks()[0].rewards[0].text
        'F(a & (!b U c)) & F d'
    """
    from rewardspec.spec import compile

    return [compile(text, name=text, pay="once", exclusive=True) for text in _FORMULAS]


def fewest_steps(obs: ArrayLike, machine: Machine) -> int | None:
    """Search the map in an episode's first observation, breadth first, for the task's reward.

    Returns:
        The fewest steps after which the machine pays a positive reward, or `None` if it never can.
        The time limit is ignored, and a reward given by a function counts as positive.
    """
    planes = np.asarray(obs)
    if planes.shape != (shape := (SIDE, SIDE, len(LETTERS) + 1)):
        raise SpecError(f"An observation of LetterWorld has shape {shape}, not {planes.shape}.")
    labels = {
        cell: frozenset(LETTERS[plane] for plane in np.flatnonzero(planes[cell][:-1]))
        for cell in np.ndindex(SIDE, SIDE)
    }
    goals = {n for n, r in enumerate(machine.rewards) if callable(r.value) or r.value > 0}
    moves, steps = MOVES.tolist(), 0
    frontier = {((_CENTRE, _CENTRE), machine.initial)}
    seen = set(frontier)
    while frontier:
        steps, reached = steps + 1, set()
        for (row, column), q in frontier:
            for down, right in moves:
                cell = (row + down) % SIDE, (column + right) % SIDE
                next_q, fired = machine.advance(q, labels[cell])
                if fired & goals:
                    return steps
                if next_q != machine.terminal:
                    reached.add((cell, next_q))
        frontier = reached - seen
        seen |= frontier
    return None


def _place(cell: Any) -> NDArray[Any]:
    """Where a cell is on the canvas."""
    return np.array([cell[1] - _CENTRE, _CENTRE - cell[0]])


def _neighbours(cells: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each set of cells, those that are one move from any of them."""
    right = (cells & ~_LAST_COLUMN) << 1 | (cells & _LAST_COLUMN) >> (SIDE - 1)
    left = (cells & ~_FIRST_COLUMN) >> 1 | (cells & _FIRST_COLUMN) << (SIDE - 1)
    down = (cells << SIDE) & _ALL | cells >> (_CELLS - SIDE)
    up = cells >> SIDE | (cells & _FIRST_ROW) << (_CELLS - SIDE)
    return np.asarray(right | left | down | up)


def _is_connected(cells: NDArray[np.int64]) -> NDArray[np.bool_]:
    reached = cells & -cells
    while ((grown := reached | _neighbours(reached) & cells) != reached).any():
        reached = grown
    return np.asarray(reached == cells)
