"""The greedy policy of a table: written out for an agent, and evaluated for the learning curve."""

from typing import Any

import numpy as np

from rewardspec.agents.actions import action_at
from rewardspec.agents.run import Settings, TrainingRun
from rewardspec.agents.tabular.exploration import draw, random_state
from rewardspec.agents.tabular.hrm import Options, acting
from rewardspec.agents.tabular.methods import best_action
from rewardspec.agents.tabular.world import NumberedWorld
from rewardspec.arrays import Floats
from rewardspec.automata import Ints
from rewardspec.kernels import compiled, kernel
from rewardspec.product.tables import Outcomes
from rewardspec.product.task_states import Moves, TaskStates, earnings, successor


def greedy_policy(q: Floats, options: Options | None, states: TaskStates) -> tuple[Ints, Floats]:
    """`[obs, state]`: the greedy action, and the value that the learner gives it."""
    shape = len(q), states.end + 1
    policy, values = np.empty(shape, np.int32), np.empty(shape)
    compiled(_fill_policy, allocates=False)(q, options, policy, values)
    return policy, values


class GreedyReturns:
    """Evaluates a table in the world's own tables where they are exact, and else in a copy."""

    def __init__(
        self, run: TrainingRun, world: NumberedWorld, states: TaskStates, settings: Settings
    ) -> None:
        self._run, self._world, self._states = run, world, states
        if run.evaluate_every and world.tables:
            self._moves = states.moves_of(world.labels)
            self._numbers = np.full(len(world.tables.start), -1, np.int32)
            is_certain = world.tables.next_obs.shape[2] == 1 and set(world.tables.start) <= {0, 1}
            self._episodes = 1 if is_certain else settings.evaluate_episodes
        elif run.evaluate_every:
            self._rollouts = run.rollouts(settings)

    def __call__(self, q: Floats, options: Options | None = None) -> list[float]:
        """The mean discounted, unshaped return on each task."""
        world, states, numbers = self._world, self._states, self._world.observations.numbers
        if world.tables is None:
            policy, _ = greedy_policy(q[: len(numbers)], options, states)

            def act(obs: object, q: int, task: int) -> object:
                number = world.observations.find(obs)
                action = 0 if number is None else policy[number, states.of_task[task][q]]
                return action_at(world.actions, action)

            return self._rollouts.returns(act)

        if np.count_nonzero(self._numbers >= 0) != len(numbers):
            self._numbers[[obs for (obs,) in numbers]] = np.arange(len(numbers))
        problem = world.tables, self._moves, states.starts, self._run.gamma, world.max_episode_steps
        returns, random = np.zeros(len(states.starts)), random_state(self._run.seed, 3)
        evaluate = compiled(_add_returns, allocates=False)
        for _ in range(self._episodes):
            evaluate(q, options, self._numbers, *problem, random, returns)
        return list(returns / self._episodes)


@kernel
def _fill_policy(q: Floats, options: Options | None, policy: Ints, values: Floats) -> None:
    for obs in range(policy.shape[0]):
        for state in range(policy.shape[1]):
            chosen = acting(q, options, obs, state)
            policy[obs, state] = action = best_action(q, obs, chosen)
            values[obs, state] = (q if options is None else options.control)[obs, action, chosen]


@kernel
def _add_returns(
    q: Floats,
    options: Options | None,
    numbers: Ints,
    world: Outcomes,
    moves: Moves,
    starts: Ints,
    gamma: float,
    max_steps: int,
    random: Any,
    returns: Floats,
) -> None:
    """One episode of each task. `numbers[obs]` is -1 where the learner has never been."""
    for task in range(len(starts)):
        obs, state, weight = draw(world.start, random), starts[task], 1.0
        for length in range(1, max_steps + 1):
            known = numbers[obs]
            action = 0 if known < 0 else best_action(q, known, acting(q, options, known, state))
            at = obs, action, draw(world.probability[obs, action], random)
            label, cut = world.label[at], length == max_steps
            returns[task] += weight * earnings(moves, label, state, None, 0)
            state, _, done = successor(moves, label, state, world.terminated[at], cut)
            obs, weight = world.next_obs[at], weight * gamma
            if done:
                break
