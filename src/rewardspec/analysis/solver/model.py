"""The model of a tabular environment under a task, checked against real episodes."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.analysis.solver.dynamics import Outcome, TransitionTable, numbered, read_dynamics
from rewardspec.analysis.solver.mdp import MDP
from rewardspec.analysis.solver.readings import Readings
from rewardspec.analysis.solver.real_world import RealWorld
from rewardspec.analysis.solver.trial import Trial
from rewardspec.arrays import Floats
from rewardspec.budget import check_limit, working_on
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import Labeller, Labels
from rewardspec.laps import LapDiscount
from rewardspec.lazy import require_whole
from rewardspec.machine import RewardMachine, guesses
from rewardspec.product.guess import join, labelled
from rewardspec.product.step import Rules


@dataclass(frozen=True, eq=False)
class Model:
    """A process, with its start distribution and the user's names for its states and actions.

    Attributes:
        paid: Under a task, `[transition, reward]`: whether it is paid.
    """

    mdp: MDP
    start: Floats
    states: Sequence[Any]
    actions: Sequence[Any]
    paid: Any = None

    def from_start(self, values: Floats) -> float:
        """The expectation at the start of a number that is given for each state."""
        possible = self.start > 0
        return float(self.start[possible] @ values[possible])

    def transitions(self) -> list[tuple[Any, Any, Any]]:
        """The state, the action and the next state of each transition, by name."""
        mdp, states, actions = self.mdp, self.states, self.actions
        triples = zip(mdp.state, mdp.action, mdp.next_state, strict=True)
        return [(states[state], actions[action], states[after]) for state, action, after in triples]


def read_model(
    env: gym.Env[Any, Any] | TransitionTable,
    machine: RewardMachine | None = None,
    labels: Labels = None,
    env_reward: float | None = None,
    gamma: float | None = None,
) -> Model:
    """The process that `rs.wrap(env, machine, labels)` would run. Its states are `(obs, q)`."""
    if machine is None and (labels is not None or env_reward is not None):
        raise SpecError("labels and env_reward apply to a machine, but none was given.")
    if not isinstance(machine, RewardMachine | None):
        raise SpecError(
            f"The task must be one machine, such as rs.compile('F a'); not {machine!r}."
        )
    require_whole(machine, "The exact solver")
    tasks = [] if machine is None else [Rules(machine, env_reward=env_reward or 0.0)]
    models, doubts = read_models(env, tasks, labels, gamma=gamma)
    for doubt in doubts:
        warnings.warn(doubt, RewardWarning, stacklevel=3)
    return models[0]


def read_models(
    env: gym.Env[Any, Any] | TransitionTable,
    tasks: Sequence[Rules],
    labels: Labels,
    max_episode_steps: int | None = None,
    gamma: float | None = None,
) -> tuple[list[Model], list[str]]:
    """A process for each task, or the world's own if there is none; and why they may be wrong.

    Given `gamma`, a goal that never ends gets its own discounts.
    """
    limit = min(filter(None, [RealWorld(env).time_limit, max_episode_steps]), default=None)
    uncut = (limit or math.inf) if any(rules.pays_at_end for rules in tasks) else 0
    world, readings, doubts = read_world(env, tasks, labels, bool(limit), uncut)
    if readings is None:
        return [world], doubts
    return [_product(world, readings, rules, limit, gamma) for rules in tasks], doubts


def read_world(
    env: gym.Env[Any, Any] | TransitionTable,
    tasks: Sequence[Rules],
    labels: Labels,
    is_timed: bool,
    uncut_steps: float = 0,
) -> tuple[Model, Readings | None, list[str]]:
    """The world's own process, what the tasks read on its transitions, and any doubts."""
    real = RealWorld(env)
    outcomes, start = read_dynamics(real.unwrapped)
    with real.borrowed():
        world = tabulate(outcomes, real.only_start() if start is None else start)
        with working_on("the product of the environment and the machine"):
            for rules in tasks:
                check_limit("max_states", world.mdp.num_states * rules.machine.num_states)
        labeller = Labeller(labels, [rules.machine for rules in tasks])
        readings = Readings(tasks, labeller, outcomes, is_timed=is_timed) if tasks else None
        doubts = Trial(
            real,
            world,
            readings,
            rewards_count=not tasks or any(rules.env_reward for rules in tasks),
            uncut_steps=uncut_steps,
        ).run()
    return world, readings, doubts


def tabulate(outcomes: Sequence[Outcome], start: Mapping[Any, float]) -> Model:
    """Number the states and actions: integers in their own order, other names as they come."""
    if not outcomes:
        raise SpecError("The problem has no transitions.")
    experiences, probability, reward, terminated = zip(*outcomes, strict=True)
    sources, moves, targets, _ = zip(*experiences, strict=True)
    states, actions = numbered([*sources, *targets, *start]), numbered(moves)
    mdp = MDP(
        len(states),
        len(actions),
        state=np.array([states[name] for name in sources]),
        action=np.array([actions[name] for name in moves]),
        next_state=np.array([states[name] for name in targets]),
        probability=np.array(probability, dtype=float),
        reward=np.array(reward, dtype=float),
        terminated=np.array(terminated, dtype=bool),
    )
    # Rounding in the table must not let probability grow from step to step.
    totals = mdp.expected(np.ones(len(outcomes)))[mdp.state, mdp.action]
    mdp = replace(mdp, probability=mdp.probability / totals)
    return Model(mdp, np.array([start.get(name, 0.0) for name in states]), [*states], [*actions])


def joint_actions(actions: Sequence[Any], with_guess: bool) -> list[Any]:
    """The world's actions; and then, for a task that guesses, each of them with the guess."""
    if not with_guess:
        return list(actions)
    are_numbers = all(isinstance(action, int) for action in actions)
    count = max(actions) - min(actions) + 1 if are_numbers else len(actions)
    return [join(action, guess, count) for guess in (False, True) for action in actions]


def _product(
    world: Model, readings: Readings, rules: Rules, limit: int | None, gamma: float | None
) -> Model:
    """Each transition of the world from each machine state. `(obs, q)` has the number obs·Q + q."""
    size, base = rules.machine.num_states, world.mdp
    actions = joint_actions(world.actions, guesses(rules.machine))
    # For a task that guesses, every transition is there once more, with the guess.
    guess, rows = np.divmod(
        np.arange(len(base.state) * len(actions) // base.num_actions), len(base.state)
    )
    base = replace(base.only(rows), num_actions=len(actions))
    base = replace(base, action=base.action + guess * world.mdp.num_actions)
    labels = [labelled(readings.expected[row].true, g) for row, g in zip(rows, guess, strict=True)]
    steps = labels, [readings.experiences[row] for row in rows], base.reward, base.terminated
    step = rules.step_all(*steps)
    mdp = MDP(
        base.num_states * size,
        base.num_actions,
        state=(base.state[:, None] * size + np.arange(size)).ravel(),
        action=base.action.repeat(size),
        next_state=(base.next_state[:, None] * size + step.state).ravel(),
        probability=base.probability.repeat(size),
        reward=step.reward.ravel(),
        terminated=step.terminated.ravel(),
    )
    if laps := gamma and LapDiscount.of(rules.machine, gamma, rules.env_reward):
        discount, later = laps.of_steps(step.reward), np.zeros_like(step.reward)
        for row in np.flatnonzero(base.terminated).tolist():
            later[row] = laps.after_the_end(labels[row])[step.state[row]]
        mdp = replace(
            mdp, reward=(step.reward + discount * later).ravel(), discount=discount.ravel()
        )
    elif limit and rules.pays_at_end:
        last = rules.step_all(*steps, truncated=True)
        mdp = replace(mdp, horizon=limit, last_reward=last.reward.ravel())
    start = np.outer(world.start, np.arange(size) == rules.machine.initial).ravel()
    states = [(obs, q) for obs in world.states for q in range(size)]
    return Model(mdp, start, states, actions, step.paid.reshape(len(mdp.state), -1))
