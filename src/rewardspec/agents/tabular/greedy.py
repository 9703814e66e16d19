"""The greedy policy of a table: written out for an agent, and evaluated for the learning curve."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rewardspec.agents.actions import joint_action_at
from rewardspec.agents.run import Settings, TrainingRun
from rewardspec.agents.snapshots import Snapshots
from rewardspec.agents.tabular.exploration import draw, random_state
from rewardspec.agents.tabular.hrm import Options, acting
from rewardspec.agents.tabular.methods import best_action
from rewardspec.agents.tabular.world import NumberedWorld
from rewardspec.arrays import Floats
from rewardspec.automata import Ints
from rewardspec.evaluation.rollouts import Scores
from rewardspec.kernels import compiled, kernel
from rewardspec.product.tables import Outcomes
from rewardspec.product.task_states import Credits, Moves, TaskStates, earnings, successor


def greedy_policy(q: Floats, options: Options | None, states: TaskStates) -> tuple[Ints, Floats]:
    """`[obs, state]`: the greedy action, and the value that the learner gives it."""
    shape = len(q), states.end + 1
    policy, values = np.empty(shape, np.int32), np.empty(shape)
    compiled(_fill_policy, allocates=False)(q, options, policy, values)
    return policy, values


class GreedyScores:
    """Fills in a run's scores: at once in the world's own tables, or else when it may catch up."""

    def __init__(
        self, run: TrainingRun, world: NumberedWorld, states: TaskStates, settings: Settings
    ) -> None:
        self._run, self._world, self._states, self._settings = run, world, states, settings
        self._waiting, run.catch_up = Snapshots(), self._catch_up
        self._uses_tables = bool(world.tables) and not run.has_laps
        if run.evaluate_every and world.tables and self._uses_tables:
            # States that share their values may still differ in what counts as a success.
            own = TaskStates(run.tasks)
            labels = [*world.labels, *(own.marked(true, True) for true in world.labels)]
            pairs = zip(own.task, own.q, strict=True)
            shared = np.array([states.of_task[task][q] for task, q in pairs] + [states.end])
            self._tasks = _Tasks(
                own.moves_of(labels), own.credits_of(labels), own.starts, own.goals, shared
            )
            self._numbers = np.full(len(world.tables.start), -1, np.int32)
            is_certain = world.tables.next_obs.shape[2] == 1 and set(world.tables.start) <= {0, 1}
            self._episodes = 1 if is_certain else settings.evaluate_episodes

    def note(self, step: int, q: Floats, options: Options | None = None) -> None:
        run, world = self._run, self._world
        if self._uses_tables:
            return run.record(step, self._in_tables(q, options))
        policy, _ = greedy_policy(q[: len(world.observations)], options, self._states)
        self._waiting.add(step, [policy.astype(np.min_scalar_type(world.choices))])
        if step == run.steps or (world.tables and run.method != "rmax"):
            self._catch_up()

    def _catch_up(self) -> None:
        if self._waiting:
            waiting, self._waiting, run = self._waiting, Snapshots(), self._run
            for step, (policy,) in waiting:
                run.record(step, run.evaluate(partial(self._act, policy), self._settings))

    def _act(self, policy: Ints, obs: Any, q: int, task: int) -> Any:
        number, state = self._world.observations.find(obs), self._states.of_task[task][q]
        action = 0 if number is None or number >= len(policy) else policy.item(number, state)
        return joint_action_at(self._world.actions, action, self._run.tasks[task])

    def _in_tables(self, q: Floats, options: Options | None) -> Scores:
        world, numbers = self._world, self._world.observations.numbers
        if np.count_nonzero(self._numbers >= 0) != len(numbers):
            self._numbers[[obs for (obs,) in numbers]] = np.arange(len(numbers))
        assert world.tables
        problem = world.tables, self._tasks, self._run.gamma, world.max_episode_steps
        totals, random = np.zeros((2, len(self._run.tasks))), random_state(self._run.seed, 3)
        evaluate = compiled(_add_scores, allocates=False)
        for _ in range(self._episodes):
            evaluate(q, options, self._numbers, *problem, random, totals)
        return Scores(*totals / self._episodes)


class _Tasks(NamedTuple):
    """The tables hold each label twice: the second half is for an episode's last step."""

    moves: Moves
    credits: Credits
    starts: Ints
    goals: Ints
    learners_state: Ints


@kernel
def _fill_policy(q: Floats, options: Options | None, policy: Ints, values: Floats) -> None:
    for obs in range(policy.shape[0]):
        for state in range(policy.shape[1]):
            chosen = acting(q, options, obs, state)
            policy[obs, state] = action = best_action(q, obs, chosen)
            values[obs, state] = (q if options is None else options.control)[obs, action, chosen]


@kernel
def _add_scores(
    q: Floats,
    options: Options | None,
    numbers: Ints,
    world: Outcomes,
    tasks: _Tasks,
    gamma: float,
    max_steps: int,
    random: Any,
    totals: Floats,
) -> None:
    """One episode of each task. `numbers[obs]` is -1 where the learner has never been."""
    moves, credits = tasks.moves, tasks.credits
    for task in range(len(tasks.starts)):
        obs, state, weight = draw(world.start, random), tasks.starts[task], 1.0
        missing, chosen = tasks.goals[task], False
        if state == moves.next.shape[1] - 1:
            continue  # The task never pays anything.
        for length in range(1, max_steps + 1):
            known, chooser = numbers[obs], tasks.learners_state[state]
            action = 0 if known < 0 else best_action(q, known, acting(q, options, known, chooser))
            at = obs, action, draw(world.probability[obs, action], random)
            ended, cut = world.terminated[at], length == max_steps
            label = int(world.label[at]) + (len(moves.next) // 2 if ended or cut else 0)
            totals[0, task] += weight * earnings(moves, label, state, None, 0)
            missing -= credits.goals[label, state]
            chosen, holds = chosen or credits.chosen[label, state], credits.holds[label, state]
            state, _, done = successor(moves, label, state, ended, cut)
            obs, weight = world.next_obs[at], weight * gamma
            if done:
                totals[1, task] += holds and chosen and not missing
                break
