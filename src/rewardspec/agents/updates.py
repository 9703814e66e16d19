"""The compiled updates: what one step teaches Q-learning, QRM and CRM, and what it teaches HRM."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.compiling import subroutine
from rewardspec.agents.rows import Moves
from rewardspec.arrays import Floats
from rewardspec.automata import Ints
from rewardspec.shaping import shaping_term

_shaping_term = subroutine(shaping_term)


class Step(NamedTuple):
    """One step of an episode.

    Attributes:
        terminated: The environment's own verdict. A truncation is none.
    """

    state: int
    row: int
    action: int
    next_state: int
    label: int
    previous_label: int
    is_first: bool
    terminated: bool


# Unsigned indices spare the compiled code a test for negative ones.
STEP = np.dtype(
    [(name, np.uint32 if kind is int else kind) for name, kind in Step.__annotations__.items()],
    align=True,
)


class Table(NamedTuple):
    """Action values, and what their targets are made of.

    Attributes:
        q: `[state, action, row]`, as shaped. Under HRM, the last axis is the option.
        potential: `[state, row]`, Φ.
        moves: What each label does to each row.
        best: Room for the best value in each column of `q`.
        discount: The γ of the shaping term.
    """

    q: Floats
    potential: Floats
    moves: Moves
    best: Floats
    gamma: float
    discount: float


class Options(NamedTuple):
    """HRM's options: each tries to take one edge of a machine.

    Attributes:
        control: `[state, action, option]`, the task's return after the action, if the option
            runs to its end and the best ones follow.
        first: `[row + 1]`; the options of a row are those from `first[row]` to `first[row + 1]`.
        target: The row where each option's edge leads.
        output: The output on that edge.
        success: What taking the edge is worth to each option.
        failure: What any other ending is worth to it.
        following: Room for the `control` value of each option in the next state.
    """

    control: Floats
    first: NDArray[np.intp]
    target: Ints
    output: Ints
    success: Floats
    failure: Floats
    following: Floats


@subroutine
def update_row(table: Table, step: Step, amounts: Floats, step_size: float) -> bool:
    """Q-learning on the product: only the machine state that the agent was in learns.

    Like the other updates, it returns whether any value changed.
    """
    next_row = table.moves.next[step.label, step.row]
    action = best_action(table.q, step.next_state, next_row)
    target = _target(table, step, amounts, step.row, table.q[step.next_state, action, next_row])
    return _move(table.q, step, step.row, target, step_size)


@subroutine
def update_all_rows(
    table: Table, step: Step, amounts: Floats, step_size: float, possible_only: bool
) -> bool:
    """QRM: every machine state learns from the step. CRM skips those the last label rules out."""
    _fill_best(table.q[step.next_state], table.best)
    changed = False
    if len(amounts) == 0 and not possible_only:
        # The usual case, spelt out without the tests that would slow its loop.
        for row in range(len(table.best) - 1):
            changed |= _update_from_best(table, step, None, row, step_size)
        return changed
    for row in range(len(table.best) - 1):
        if not possible_only or step.is_first or table.moves.entered[step.previous_label, row]:
            changed |= _update_from_best(table, step, amounts, row, step_size)
    return changed


@subroutine
def update_options(
    table: Table, options: Options, step: Step, amounts: Floats, step_size: float
) -> bool:
    """HRM: every option learns to take its edge, and the controller learns what that is worth."""
    moves, following, changed = table.moves, options.following, False
    for option in range(len(following)):
        action = best_action(table.q, step.next_state, option)
        table.best[option] = table.q[step.next_state, action, option]
        following[option] = options.control[step.next_state, action, option]
    for row in range(len(options.first) - 2):
        next_row, output = moves.next[step.label, row], moves.output[step.label, row]
        best_next = -np.inf
        for option in range(options.first[next_row], options.first[next_row + 1]):
            best_next = max(best_next, following[option])
        reward = _reward(moves, step, amounts, row)
        for option in range(options.first[row], options.first[row + 1]):
            taken = next_row == options.target[option] and output == options.output[option]
            ends = taken or next_row != row or step.terminated
            ending = options.success[option] if taken else options.failure[option]
            own = reward + (ending if ends else table.gamma * table.best[option])
            changed |= _move(table.q, step, option, own, step_size)
            target = _target(table, step, amounts, row, best_next if ends else following[option])
            changed |= _move(options.control, step, option, target, step_size)
    return changed


@subroutine
def acting_column(q: Floats, options: Options | None, state: int, row: int) -> int:
    """The column of `q` that chooses the action: the row itself, or the controller's option."""
    if options is None:
        return row
    chosen, highest = 0, (-np.inf, -np.inf)
    for option in range(options.first[row], options.first[row + 1]):
        action = best_action(q, state, option)
        merit = options.control[state, action, option], q[state, action, option]
        if merit > highest:
            chosen, highest = option, merit
    return chosen


@subroutine
def best_action(q: Floats, state: int, column: int) -> int:
    """The first of the best actions."""
    best = 0
    for action in range(1, q.shape[1]):
        if q[state, action, column] > q[state, best, column]:
            best = action
    return best


@subroutine
def _fill_best(q: Floats, best: Floats) -> None:
    """The maximum of `[action, row]` over actions: four at a time, in a loop that vectorises."""
    last = len(q) - 1
    for first in range(0, len(q), 4):
        a, b, c, d = (
            q[first],
            q[min(first + 1, last)],
            q[min(first + 2, last)],
            q[min(first + 3, last)],
        )
        for row in range(len(best)):
            highest = _higher(_higher(a[row], b[row]), _higher(c[row], d[row]))
            best[row] = _higher(highest, best[row]) if first else highest


@subroutine
def _higher(one: float, other: float) -> float:
    return one if one > other else other


@subroutine
def _update_from_best(
    table: Table, step: Step, amounts: Floats | None, row: int, step_size: float
) -> bool:
    next_value = table.best[table.moves.next[step.label, row]]
    return _move(table.q, step, row, _target(table, step, amounts, row, next_value), step_size)


@subroutine
def _reward(moves: Moves, step: Step, amounts: Floats | None, row: int) -> float:
    reward: float = moves.reward[step.label, row]
    if amounts is not None:
        for function in range(len(amounts)):
            reward += moves.pays[step.label, row, function] * amounts[function]
    return reward


@subroutine
def _target(table: Table, step: Step, amounts: Floats | None, row: int, next_value: float) -> float:
    """r + F + γ·next_value. The terminal row needs no care: its value and its Φ are 0."""
    next_potential = table.potential[step.next_state, table.moves.next[step.label, row]]
    potential = table.potential[step.state, row]
    shaping: float = _shaping_term(table.discount, potential, next_potential, step.terminated)
    reward: float = _reward(table.moves, step, amounts, row)
    return reward + shaping + (0.0 if step.terminated else table.gamma * next_value)


@subroutine
def _move(values: Floats, step: Step, column: int, target: float, step_size: float) -> bool:
    old: float = values[step.state, step.action, column]
    values[step.state, step.action, column] = new = (1 - step_size) * old + step_size * target
    return new != old
