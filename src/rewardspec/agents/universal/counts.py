"""A world so small that the stored steps cover it. Any task can then be planned over their counts.

It has few observations, or an observation is so few numbers that a fine grid has few cells.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardspec.agents.rmax.model import OUTCOME
from rewardspec.agents.rmax.planning import plan
from rewardspec.agents.universal.steps import Steps, StepStore
from rewardspec.product.task_states import TaskStates

_MOST_OBSERVATIONS, _MOST_BYTES, _MOST_ACTIONS = 20_000, 2**27, 128
_MOST_MET_ONCE, _MOST_TRIED_ONCE = 0.01, 0.02
_MOST_AXES, _BINS = 3, (128, 108, 90, 76, 64, 54, 45, 38, 32, 27, 22, 19, 16)
_FEWEST_LEAVING = 0.5
_SHIFTS, _MOST_STEPS_IN_A_GRID = 4, 500_000
_MOST_VALUES = 2 * 10**7
_TOLERANCE = 1e-7
_STEPS_AT_ONCE = 1024


@dataclass(eq=False)
class Counts:
    """How often each action has had each outcome.

    Attributes:
        shape: For each choice in an action, how many alternatives it has.
        widths: Those of a cell, if observations are rounded to a grid. Otherwise empty.
        observations: `[number, byte]`, as `keys_of` gives them.
        outcomes: `[outcome, column]`: observation, action, next observation, label, whether the
            environment ended, and the count.
    """

    shape: tuple[int, ...]
    widths: Any
    observations: Any
    outcomes: Any

    def __post_init__(self) -> None:
        self._numbers = {row.tobytes(): number for number, row in enumerate(self.observations)}

    @property
    def are_exact(self) -> bool:
        return not len(self.widths)

    def require_within(self, labels: int) -> None:
        """The compiled planner does not check its indices."""
        observations = len(self.observations)
        limits = observations, math.prod(self.shape), observations, labels, 2, np.inf
        if not ((self.outcomes >= (0, 0, 0, 0, 0, 1)) & (self.outcomes < limits)).all():
            raise ValueError("its counts do not fit its observations")

    def number_of(self, obs: list[Any]) -> int | None:
        return self._numbers.get(keys_of([part[None] for part in obs], self.widths).tobytes())

    def size_for(self, states: TaskStates) -> int:
        return max(len(self.observations) * math.prod(self.shape), len(self.outcomes)) * states.end

    def plan(
        self, states: TaskStates, labels: Sequence[frozenset[str]], gamma: float, limit: int
    ) -> tuple[Any, Any] | None:
        """`[observation, state]`: the best choices, and their value or -inf if none was tried.

        `None` if the task is too large.
        """
        if self.size_for(states) > _MOST_VALUES:
            return None
        outcomes = np.zeros(len(self.outcomes), OUTCOME)
        obs, action, after, label, terminated, count = self.outcomes.T
        outcomes["state"], outcomes["action"], outcomes["next_state"] = obs, action, after
        outcomes["terminated"], outcomes["count"] = terminated, count
        truths = [labels[each] for each in label.tolist()]
        shape = len(self.observations), math.prod(self.shape)
        is_tried = np.zeros(shape, bool)
        is_tried[obs, action] = True
        problem = outcomes, truths, np.zeros((len(truths), 0)), states, shape, gamma, limit
        values = np.where(is_tried[..., None], plan(*problem, _TOLERANCE), -np.inf)
        choices = np.stack(np.unravel_index(values.argmax(axis=1), self.shape), axis=-1)
        return choices.astype(np.uint8), values.max(axis=1)


def keys_of(obs: list[Any], widths: Any = ()) -> Any:
    """`[row, byte]`: those of the observations, or of their cells."""
    if len(widths):
        obs = [np.floor(np.concatenate(obs, axis=1) / widths).astype(np.int32)]
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in obs], axis=1)


def count(store: StepStore, shape: tuple[int, ...], random: np.random.Generator) -> Counts | None:
    """`None` unless a further step would almost surely be like one that is already stored."""
    return count_exactly(store, shape) or _in_cells(store, shape, random)


def count_exactly(
    store: StepStore, shape: tuple[int, ...], most_met_once: float = _MOST_MET_ONCE
) -> Counts | None:
    if math.prod(shape) > _MOST_ACTIONS:
        return None
    numbers, rows, places = dict[bytes, int](), [], store.places
    for part in np.array_split(places, -(-len(places) // _STEPS_AT_ONCE)):
        steps = store.take(part)
        before, after = (
            [numbers.setdefault(row.tobytes(), len(numbers)) for row in keys_of(obs)]
            for obs in (steps.obs, steps.next_obs)
        )
        size = len(next(iter(numbers)))
        if len(numbers) > min(_MOST_OBSERVATIONS, _MOST_BYTES / size):
            return None
        rows.append(_outcomes(before, after, steps, shape))
    outcomes = _counted(np.concatenate(rows))
    # Good and Turing: the share of outcomes that were met once is the chance of a new one.
    if (outcomes[:, -1] == 1).sum() > most_met_once * len(places):
        return None
    observations = np.frombuffer(b"".join(numbers), np.uint8).reshape(-1, size)
    return Counts(shape, np.zeros(0), observations, outcomes)


def _in_cells(
    store: StepStore, shape: tuple[int, ...], random: np.random.Generator
) -> Counts | None:
    """On the finest grid that the steps cover, if most steps leave their cell."""
    parts = store.take(store.places[:1]).obs
    is_small = sum(part.size for part in parts) <= _MOST_AXES and math.prod(shape) <= _MOST_ACTIONS
    if not is_small or any(part.dtype.kind != "f" for part in parts):
        return None
    steps = store.take(random.permutation(store.places)[:_MOST_STEPS_IN_A_GRID])
    points = np.array([np.concatenate(obs, axis=1) for obs in (steps.obs, steps.next_obs)], float)
    spread, action = np.ptp(points, axis=(0, 1)), np.ravel_multi_index(steps.choices.T, shape)
    for bins in _BINS:
        widths = np.where(spread > 0, spread / bins, 1)
        cells, (before, after) = _numbered(np.floor(points / widths))
        tried_once = (np.bincount(before * math.prod(shape) + action) == 1).sum()
        if len(cells) <= _MOST_OBSERVATIONS and tried_once <= _MOST_TRIED_ONCE * len(action):
            break
    else:
        return None
    if (before != after).mean() < _FEWEST_LEAVING:
        return None
    # Each step also counts a little to the side. A plan then keeps clear of what it must not meet.
    shifts = random.uniform(-0.5, 0.5, (_SHIFTS, 1, *points.shape[1:])) * (spread > 0)
    cells, numbers = _numbered(np.floor(points / widths + shifts))
    rows = np.concatenate([_outcomes(before, after, steps, shape) for before, after in numbers])
    # To stand still near a border would seem to draw the label anew, again and again.
    moves = np.tile((points[0] != points[1]).any(axis=1), _SHIFTS)
    return Counts(shape, widths, cells.view(np.uint8), _counted(rows[moves]))


def _numbered(rows: Any) -> tuple[Any, Any]:
    """The distinct rows of whole numbers, in order, and the place of each row among them."""
    flat = rows.reshape(-1, rows.shape[-1]).astype(np.int64)
    low, high = flat.min(axis=0), flat.max(axis=0)
    # To sort one number for each row is many times as fast as to sort rows.
    codes = np.ravel_multi_index(tuple((flat - low).T), high - low + 1)
    _, first, places = np.unique(codes, return_index=True, return_inverse=True)
    return flat[first].astype(np.int32), places.reshape(rows.shape[:-1])


def _outcomes(before: Any, after: Any, steps: Steps, shape: tuple[int, ...]) -> Any:
    action = np.ravel_multi_index(steps.choices.T, shape)
    return np.column_stack([before, action, after, steps.label, steps.terminated])


def _counted(rows: Any) -> Any:
    distinct, places = _numbered(rows)
    return np.column_stack([distinct, np.bincount(places).astype(np.int32)])
