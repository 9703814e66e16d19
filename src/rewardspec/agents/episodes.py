"""The compiled training loop of the Q-learners: choose an action, learn, and end episodes.

`begin` and `observe` hold all of it. Python calls them around `env.step`, and `run_world` calls
them around a look-up in a world's tables, so the two ways of training agree bit for bit.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.compiling import kernel, subroutine
from rewardspec.agents.updates import (
    Options,
    Step,
    Table,
    acting_column,
    best_action,
    update_all_rows,
    update_options,
    update_row,
)
from rewardspec.arrays import Floats
from rewardspec.automata import Ints

EPISODE_OVER = -1

PAIR = np.dtype(
    [
        ("visits", np.int64),
        # The first outcome of the action, and whether any later one has differed from it.
        ("next_state", np.int64),
        ("label", np.int64),
        ("amount", np.float64),
        ("varies", np.bool_),
        # One more than the least wear of what follows. So going downhill leads, by a short way,
        # to the actions that were tried least recently (real-time search, Korf 1990).
        ("wear", np.float64),
    ],
    align=True,
)

RUN = np.dtype(
    [
        ("random", np.uint64),
        ("epsilon", np.float64),
        ("explore", np.float64),
        ("step_size", np.float64),  # 0 to adapt it.
        ("patience", np.float64),  # After n visits, the adapted size is patience / (patience + n).
        ("max_episode_steps", np.int64),
        *((name, np.bool_) for name in ("replay", "first_on_ties", "one_row", "possible_only")),
        ("exploring", np.bool_),
        ("exploring_credit", np.float64),
        ("episodes", np.int64, 2),  # Those that followed a task, and those that explored.
        ("changed", np.bool_),  # Whether any of the remembered steps has changed a value.
        *((name, np.int64) for name in ("action", "length", "remembered")),
        *((name, np.uint32) for name in ("start", "start_row", "state", "row", "previous_label")),
    ],
    align=True,
)


class Learner(NamedTuple):
    """All that a Q-learner changes as it runs.

    Attributes:
        pairs: `[state, view, action]` of `PAIR`. Where one row learns at a time, each row has
            its own view; otherwise there is one.
        history: The latest steps of the episode, as `STEP`s.
        amounts: `[step, function]`, what each function value came to on those steps.
        occurred: Whether each label has occurred.
        starts: The row in which each task begins.
        run: One `RUN`: the settings, and the episode so far.
    """

    table: Table
    options: Options | None
    pairs: NDArray[np.void]
    history: NDArray[np.void]
    amounts: Floats
    occurred: NDArray[np.bool_]
    starts: Ints
    run: NDArray[np.void]


@kernel
def begin(learner: Learner, state: int) -> int:
    """Start an episode of the next task, and return its first action."""
    run: Any = learner.run[0]
    run.exploring = run.exploring_credit > 0
    kind = 1 if run.exploring else 0
    run.row = run.start_row = learner.starts[run.episodes[kind] % len(learner.starts)]
    run.episodes[kind] += 1
    run.state = run.start = state
    run.length = 0
    run.action = _choose(learner, run)
    return int(run.action)


@kernel
def observe(
    learner: Learner, next_state: int, label: int, terminated: bool, truncated: bool
) -> int:
    """Learn from what the last action did. Return the next action, or `EPISODE_OVER`."""
    run: Any = learner.run[0]
    step: Any = learner.history[run.remembered]
    step.state, step.row, step.action = run.state, run.row, run.action
    step.next_state, step.label, step.terminated = next_state, label, terminated
    step.previous_label, step.is_first = run.previous_label, run.length == 0
    learner.occurred[label] = True
    if not run.step_size:
        _count(_pair(learner, run, step), step, learner.amounts[run.remembered])
    if run.explore or not run.first_on_ties:
        _wear(learner, run, step)

    run.state, run.row = next_state, learner.table.moves.next[label, run.row]
    run.previous_label = label
    run.length += 1
    run.exploring_credit += run.explore - run.exploring
    # Where all rows learn at once, an explorer has no reason to stop with the task.
    task_over = run.row == _terminal(learner) and (run.one_row or not run.exploring)
    over = terminated or truncated or task_over or run.length >= run.max_episode_steps

    # The newest step is learned from; then, to replay, every step from the newest back.
    newest = run.remembered
    looks_back = over or newest + 1 == len(learner.history)
    for index in range(newest + 1, -1, -1):
        run.changed |= _learn(learner, learner.options, run, min(index, newest))
        if not (looks_back and run.replay and run.changed):
            break
    run.remembered, run.changed = (0, False) if looks_back else (newest + 1, run.changed)
    run.action = EPISODE_OVER if over else _choose(learner, run)
    return int(run.action)


@kernel
def run_world(learner: Learner, start: int, next_state: Ints, label: Ints, steps: int) -> None:
    """Take `steps` steps in a world that is given as `[state, action]` tables."""
    run: Any = learner.run[0]
    for _ in range(steps):
        if run.action == EPISODE_OVER:
            begin(learner, start)
        move = run.state, run.action
        observe(learner, next_state[move], label[move], False, False)


@subroutine
def _choose(learner: Learner, run: Any) -> int:
    q = learner.table.q
    if not run.exploring and _random(run) < run.epsilon:
        return int(_random(run) * q.shape[1])
    column = acting_column(q, learner.options, run.state, run.row)
    if run.first_on_ties and not run.exploring:
        return best_action(q, run.state, column)
    pairs: Any = learner.pairs[run.state, run.row if run.one_row else 0]
    chosen, highest, ties = 0, (-np.inf, -np.inf), 0
    for action in range(q.shape[1]):
        merit = 0.0 if run.exploring else q[run.state, action, column], -pairs[action].wear
        ties = 1 if merit > highest else ties + (merit == highest)
        if merit > highest or (merit == highest and _random(run) * ties < 1):
            chosen, highest = action, merit
    return chosen


@subroutine
def _learn(learner: Learner, options: Options | None, run: Any, index: int) -> bool:
    """Learn from a remembered step, and say whether any value changed."""
    kept: Any = learner.history[index]
    # A copy stays in registers, whereas the record would be read again after every write.
    step = Step(
        kept.state,
        kept.row,
        kept.action,
        kept.next_state,
        kept.label,
        kept.previous_label,
        kept.is_first,
        kept.terminated,
    )
    table, amounts, size = learner.table, learner.amounts[index], run.step_size
    if not size:
        pair = _pair(learner, run, step)
        size = run.patience / (run.patience + pair.visits - 1) if pair.varies else 1.0
    if options is not None:
        return update_options(table, options, step, amounts, size)
    if run.one_row:
        return update_row(table, step, amounts, size)
    return update_all_rows(table, step, amounts, size, run.possible_only)


@subroutine
def _count(pair: Any, step: Any, amounts: Floats) -> None:
    next_state, amount = -1 if step.terminated else step.next_state, 0.0
    for function in range(len(amounts)):
        amount += (function + 1) * amounts[function]
    if pair.visits == 0:
        pair.next_state, pair.label, pair.amount = next_state, step.label, amount
    pair.varies |= (pair.next_state, pair.label, pair.amount) != (next_state, step.label, amount)
    pair.visits += 1


@subroutine
def _wear(learner: Learner, run: Any, step: Any) -> None:
    """To an explorer, the end of an episode is a move back to its start."""
    state, row = step.next_state, learner.table.moves.next[step.label, step.row]
    if step.terminated or (run.one_row and row == _terminal(learner)):
        state, row = run.start, run.start_row
    pairs: Any = learner.pairs[state, row if run.one_row else 0]
    least: float = pairs[0].wear
    for action in range(1, len(pairs)):
        least = min(least, pairs[action].wear)
    pair = _pair(learner, run, step)
    pair.wear += (0.5 if pair.varies else 1.0) * (1 + least - pair.wear)


@subroutine
def _pair(learner: Learner, run: Any, step: Any) -> Any:
    return learner.pairs[step.state, step.row if run.one_row else 0, step.action]


@subroutine
def _terminal(learner: Learner) -> int:
    return int(learner.table.potential.shape[1]) - 1


@subroutine
def _random(run: Any) -> float:
    """A number in [0, 1), by xorshift64*. A NumPy generator is slow to pass in on every step."""
    bits = run.random
    bits ^= bits >> np.uint64(12)
    bits ^= bits << np.uint64(25)
    bits ^= bits >> np.uint64(27)
    run.random = bits
    return float((bits * np.uint64(0x2545F4914F6CDD1D)) >> np.uint64(11)) / 2.0**53
