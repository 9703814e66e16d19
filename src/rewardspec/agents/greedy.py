"""The greedy policy of a table: written out for an agent, and tested for the learning curve."""

from functools import cached_property

import numpy as np

from rewardspec.agents.compiling import kernel
from rewardspec.agents.evaluation import Rollouts
from rewardspec.agents.rows import Moves, Rows
from rewardspec.agents.settings import Settings
from rewardspec.agents.spaces import action_at
from rewardspec.agents.stream import Stream, exact_tables
from rewardspec.agents.updates import Options, acting_column, best_action
from rewardspec.arrays import Floats
from rewardspec.automata import Ints


def greedy_policy(
    q: Floats, options: Options | None, states: int, rows: int
) -> tuple[Ints, Floats]:
    """`[state, row]`: the greedy action, and the value that the learner gives it."""
    policy, values = np.empty((states, rows), np.int32), np.empty((states, rows))
    _fill_policy(q, options, policy, values)
    return policy, values


class GreedyTests:
    """Tests a table on the world's own tables where they are exact, and otherwise on a copy."""

    def __init__(self, stream: Stream, rows: Rows, settings: Settings) -> None:
        self._stream, self._rows = stream, rows
        lesson = stream.lesson
        self._world = exact_tables(lesson) if lesson.evaluate_every else None
        self._states: Ints = np.zeros(0, np.int32)
        if self._world is None:
            self._rollouts = Rollouts(lesson, settings.evaluate_episodes, stream.max_episode_steps)

    def returns(self, q: Floats, options: Options | None = None) -> list[float]:
        """The discounted, unshaped return on each task."""
        stream, rows, world = self._stream, self._rows, self._world
        if world is None:
            policy, _ = greedy_policy(q, options, len(stream.observations), len(rows))

            def act(obs: object, state: int, task: int) -> object:
                number = stream.observations.find(obs)
                action = 0 if number is None else policy[number, rows.of_task[task][state]]
                return action_at(stream.actions, action)

            return self._rollouts.returns(act)

        numbers = stream.observations.numbers
        if np.count_nonzero(self._states >= 0) != len(numbers):
            self._states = np.full(len(world.next_state), -1, np.int32)
            self._states[[obs for (obs,) in numbers]] = np.arange(len(numbers))
        dynamics = world.start, world.next_state, world.label, self._states, self._moves
        horizon = stream.lesson.gamma, stream.max_episode_steps
        return [_greedy_return(q, options, *dynamics, row, *horizon) for row in rows.starts]

    @cached_property
    def _moves(self) -> Moves:
        assert self._world is not None
        true_in = self._stream.lesson.labeller.true_in
        return self._rows.moves_of([true_in(label) for label in self._world.labels])


@kernel
def _fill_policy(q: Floats, options: Options | None, policy: Ints, values: Floats) -> None:
    for state in range(policy.shape[0]):
        for row in range(policy.shape[1]):
            column = acting_column(q, options, state, row)
            policy[state, row] = action = best_action(q, state, column)
            values[state, row] = (q if options is None else options.control)[state, action, column]


@kernel
def _greedy_return(
    q: Floats,
    options: Options | None,
    obs: int,
    next_obs: Ints,
    label: Ints,
    state_of: Ints,
    moves: Moves,
    row: int,
    gamma: float,
    max_steps: int,
) -> float:
    """One episode in a world's tables. `state_of[obs]` is -1 where the learner has never been."""
    total, weight = 0.0, 1.0
    for _ in range(max_steps):
        state = state_of[obs]
        action = 0 if state < 0 else best_action(q, state, acting_column(q, options, state, row))
        total += weight * moves.reward[label[obs, action], row]
        obs, row = next_obs[obs, action], moves.next[label[obs, action], row]
        weight *= gamma
        if row == moves.next.shape[1] - 1:
            break
    return total
