"""The compiled training loop of the Q-learners. It is handed the method's update, as a function.

`begin` and `observe` hold all of it. Python calls them around `env.step`, and `run_in_tables` calls
them around a look-up in a world's tables, so the two ways of training learn alike from a step.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.tabular.exploration import (
    adapted_step_size,
    choose,
    count,
    draw,
    is_stale,
    wear,
    without_guess,
)
from rewardspec.agents.tabular.hrm import acting
from rewardspec.agents.tabular.methods import Sample, Table
from rewardspec.arrays import Mask
from rewardspec.automata import Ints
from rewardspec.kernels import compiled, kernel
from rewardspec.product.step import ending
from rewardspec.product.tables import Outcomes

Update = Callable[[Table, Sample], bool]

EPISODE_OVER = -1

# Unsigned indices spare the compiled code a test for negative ones.
STEP = np.dtype(
    [
        *((name, np.uint32) for name in Sample._fields[:6]),
        *((name, np.bool_) for name in ("is_first", "terminated")),
    ],
    align=True,
)

RUN = np.dtype(
    [
        ("random", np.uint64, (1,)),
        *((name, np.float64) for name in ("epsilon", "explore", "patience")),
        ("step_size", np.float64),  # 0 to adapt it.
        ("max_episode_steps", np.int64),
        ("actions", np.int64),  # Those of the environment. Any others are the same with the guess.
        ("cuts_stale", np.bool_),
        ("fresh_at", np.int64),  # The latest step that was the first of its kind in the episode.
        *((name, np.bool_) for name in ("replay", "first_on_ties", "counterfactual")),
        ("exploring", np.bool_),
        ("exploring_credit", np.float64),
        ("episodes", np.int64, 2),  # Those that followed a task, and those that explored.
        ("changed", np.bool_),  # Whether any of the remembered steps has changed a value.
        *((name, np.int64) for name in ("action", "length", "remembered", "logged")),
        *((name, np.uint32) for name in ("start", "start_state", "obs", "state", "previous_label")),
    ],
    align=True,
)


class QLearner(NamedTuple):
    """All that a Q-learner changes as it runs.

    Attributes:
        tries: `[obs, state, action]` of `TRIES`. Where all states learn at once, they share one.
        history: The latest steps of the episode, as `STEP`s.
        log: Room for every step of a stretch of training, if all are replayed. Otherwise empty.
        visited: Whether each observation has occurred.
        occurred: Whether each label has occurred.
        starts: The state in which each task begins.
        run: One `RUN`: the settings, and the episode so far.
    """

    table: Table
    tries: NDArray[np.void]
    history: NDArray[np.void]
    log: NDArray[np.void]
    visited: Mask
    occurred: Mask
    starts: Ints
    run: NDArray[np.void]


@cache
def loop_with(update: Update) -> tuple[Callable[..., Any], ...]:
    """`begin`, `observe` and `run_in_tables`, compiled for one method."""

    def observe_step(learner: QLearner, obs: int, label: int, ended: bool, cut: bool) -> int:
        return observe(update, learner, obs, label, ended, cut)

    def run_steps(learner: QLearner, world: Outcomes, cut: Any, random: Any, steps: int) -> None:
        run_in_tables(update, learner, world, cut, random, steps)

    for entry in (observe_step, run_steps):
        entry.__qualname__ += f"_{update.__name__}"  # Each gets a file of its own in the cache.
    entries: list[Any] = [begin, observe_step, run_steps]
    return tuple(compiled(entry, allocates=False) for entry in entries)


@kernel
def begin(learner: QLearner, obs: int) -> int:
    """Start an episode of the next task, and return its first action."""
    run: Any = learner.run[0]
    run.exploring = run.exploring_credit > 0
    kind = 1 if run.exploring else 0
    run.state = run.start_state = learner.starts[run.episodes[kind] % len(learner.starts)]
    run.episodes[kind] += 1
    run.obs = run.start = obs
    run.length, run.fresh_at, learner.visited[obs] = 0, 0, True
    run.action = _act(learner, run)
    return int(run.action)


@kernel
def observe(
    update: Update, learner: QLearner, next_obs: int, label: int, terminated: bool, truncated: bool
) -> int:
    """Learn from what the last action did. Return the next action, or `EPISODE_OVER`.

    The `label` is without the guess. The next number is that of the same label with it.
    """
    run: Any = learner.run[0]
    step: Any = learner.history[run.remembered]
    step.obs, step.state, step.action = run.obs, run.state, without_guess(run.action, run)
    step.next_obs, step.label, step.terminated = next_obs, label, terminated
    step.previous_label, step.is_first = run.previous_label, run.length == 0
    learner.visited[next_obs] = learner.occurred[label] = True
    if len(learner.log):
        learner.log[run.logged] = step
        run.logged += 1

    moves, read = learner.table.moves, np.uint32(label + (run.action >= run.actions))
    run.obs, run.state, run.previous_label = next_obs, moves.next[read, run.state], read
    run.length += 1
    run.exploring_credit += run.explore - run.exploring
    task_over = run.state == moves.next.shape[1] - 1
    _note(learner, run, step, task_over)
    # Where all states learn at once, an explorer has no reason to stop with the task.
    stops = task_over and not (run.counterfactual and run.exploring)
    is_cut = run.length >= run.max_episode_steps or (
        run.cuts_stale and is_stale(run.length, run.fresh_at)
    )
    _, done = ending(stops, terminated, truncated or is_cut)

    run.changed |= _learn(update, learner, run, run.remembered)
    run.remembered += 1
    if done or run.remembered == len(learner.history):
        if run.replay and run.changed:
            _replay_backwards(update, learner, run)
        run.remembered, run.changed = 0, False
    run.action = EPISODE_OVER if done else _act(learner, run)
    return int(run.action)


@kernel
def run_in_tables(
    update: Update, learner: QLearner, world: Outcomes, label_if_cut: Any, random: Any, steps: int
) -> None:
    """Take steps in a world whose probabilities are given as running sums."""
    run: Any = learner.run[0]
    varies = world.probability.shape[2] > 1
    for _ in range(steps):
        if run.action == EPISODE_OVER:
            begin(learner, draw(world.start, random))
        obs, action = run.obs, np.uint32(without_guess(run.action, run))
        at = obs, action, np.uint32(draw(world.probability[obs, action], random) if varies else 0)
        label = label_if_cut[at] if run.length + 1 >= run.max_episode_steps else world.label[at]
        observe(update, learner, world.next_obs[at], label, world.terminated[at], False)


@kernel
def _replay_backwards(update: Update, learner: QLearner, run: Any) -> None:
    """From the last step to the first, so that one pass carries a reward back to the start."""
    for index in range(run.remembered - 1, -1, -1):
        _learn(update, learner, run, index)


@kernel
def _learn(update: Update, learner: QLearner, run: Any, index: int) -> bool:
    """The environment knows nothing of the guess, so a step teaches its action with and without."""
    changed = False
    for guess in range(learner.table.q.shape[1] // run.actions):
        changed |= update(learner.table, _sample(learner, run, index, guess))
    return changed


@kernel
def _act(learner: QLearner, run: Any) -> int:
    q = learner.table.q
    values_of = acting(q, learner.table.options, run.obs, run.state)
    return choose(q, run.obs, values_of, learner.tries[run.obs, _counted(run, run.state)], run)


@kernel
def _note(learner: QLearner, run: Any, step: Any, task_over: bool) -> None:
    """What exploration and the step size go by. The end of an episode is a move to its start."""
    tried = learner.tries[step.obs, _counted(run, step.state), step.action]
    if run.cuts_stale and tried.episode != run.episodes[0] + run.episodes[1]:
        tried.episode, run.fresh_at = run.episodes[0] + run.episodes[1], run.length
    if not run.step_size:
        count(tried, step, learner.table.amounts, run.remembered)
    if run.explore or not run.first_on_ties:
        restarts = step.terminated or (task_over and not run.counterfactual)
        obs, state = (run.start, run.start_state) if restarts else (run.obs, run.state)
        wear(tried, learner.tries[obs, _counted(run, state)])


@kernel
def _sample(learner: QLearner, run: Any, index: int, guess: int) -> Sample:
    """A copy stays in registers, whereas the record would be read again after every write."""
    step: Any = learner.history[index]
    tried = learner.tries[step.obs, _counted(run, step.state), step.action]
    action: Any = np.uint32(step.action + guess * run.actions)
    label: Any = np.uint32(step.label + guess)
    return Sample(
        step.obs,
        step.state,
        action,
        step.next_obs,
        label,
        step.previous_label,
        step.is_first,
        step.terminated,
        index,
        run.step_size if run.step_size else adapted_step_size(tried, run.patience),
    )


@kernel
def _counted(run: Any, state: int) -> int:
    """Where a state's `tries` are."""
    return 0 if run.counterfactual else int(state)
