"""The exact optimum of a tabular environment under a task: a normaliser, and an oracle."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rewardspec.analysis.solver.dynamics import TransitionTable, count_transitions
from rewardspec.analysis.solver.mdp import Optimum, optimum
from rewardspec.analysis.solver.model import Model, read_model, read_models
from rewardspec.analysis.solver.real_world import name_of
from rewardspec.arguments import discount_factor
from rewardspec.arrays import Floats, Indices
from rewardspec.budget import within_memory
from rewardspec.errors import Error, RewardWarning, SpecError
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.product.step import Rules

_USUAL_HORIZON = 1000


@dataclass(frozen=True, eq=False)
class Solution:
    """What `rs.solve` finds. Without a machine, the arrays have no axis `q`.

    Where a time limit is part of the problem, the values are those of an episode's first step.

    Attributes:
        value: The optimal expected return from the start.
        values: `[obs, q]`, the optimal return from each state.
        q_values: `[obs, q, action]`, the optimal return after each action.
        policy: `[obs, q]`, the first optimal action.
    """

    value: float
    gamma: float
    values: Floats = field(repr=False)
    q_values: Floats = field(repr=False)
    policy: Indices = field(repr=False)
    _model: Model = field(repr=False)
    _task: tuple[RewardMachine, float] | None = field(default=None, repr=False)  # With env_reward.

    def act(self, obs: Any, q: int = 0) -> Any:
        """An optimal action."""
        state = (obs, q) if self.policy.ndim == 2 else obs
        if state not in self._numbers:
            raise SpecError(f"The problem has no state {state!r}.")
        return self._model.actions[self.policy.item(self._numbers[state])]

    def evaluate(self, policy: ArrayLike | Callable[..., Any]) -> float:
        """The exact expected return of any policy from the start, to compare with `value`.

        Args:
            policy: An array like `.policy`, or a function such as `agent.act`, which is called
                with `(obs, q)`; without a machine, with `obs`.
        """
        mdp = self._model.mdp
        actions = self._tabulated(policy) if callable(policy) else np.asarray(policy)
        if actions.shape != self.policy.shape:
            raise SpecError(f"The policy's shape must be {self.policy.shape}, not {actions.shape}.")
        chain = mdp.following(actions.ravel())
        if (stuck := mdp.has_action & ~chain.has_action).any():
            state = self._model.states[int(stuck.argmax())]
            raise SpecError(f"In state {state!r}, the policy takes an action that does not exist.")
        return self._model.from_start(optimum(chain, self.gamma).values)

    def _tabulated(self, act: Callable[..., Any]) -> Indices:
        number = {action: index for index, action in enumerate(self._model.actions)}
        actions = np.zeros_like(self.policy)
        for index in np.flatnonzero(self._model.mdp.has_action).tolist():
            state = self._model.states[index]
            action = act(*state) if self.policy.ndim == 2 else act(state)
            actions.flat[index] = number.get(name_of(action), -1)
        return actions

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        return {state: index for index, state in enumerate(self._model.states)}


def solve(
    env: gym.Env[Any, Any] | TransitionTable,
    machine: RewardMachine | None = None,
    labels: Labels = None,
    *,
    gamma: float,
    env_reward: float | None = None,
) -> Solution:
    """The optimal values and policy of a tabular environment, stochastic or not, under a task.

    The problem is the one that `rs.wrap` poses with the same arguments. It has no time limit,
    unless a reward has `pay="end"`. The model and the labels are first checked against real
    episodes of `env`, and a difference raises a `SpecError` that names it.

    Args:
        env: An environment whose `unwrapped` has a table `P`, as Gymnasium's toy-text ones do, or
            `rs.WorldTables`, as Office has. A bare `P` starts in its first state.
        machine: The task. Without one, the environment's own rewards are maximised.
        labels: As for `rs.wrap`.
        gamma: The discount. With 1, a value is infinite where rewards go on for ever. If the laps
            of a goal that never ends are all that is paid, it is the discount of a lap, and other
            steps have 1 − (1 − γ)². As γ nears 1, the policy is then the likeliest to meet it.
        env_reward: The weight of the environment's own reward beside the machine's; 0 by default.

    Returns:
        A solution with the optimal expected return `.value`; the arrays `.values[obs, q]`,
        `.q_values[obs, q, action]` and `.policy[obs, q]`; `.act(obs, q)`; and `.evaluate(policy)`,
        the exact return of any other policy.

    Example:
        >>> task, labels = rs.compile("F goal", pay="once"), {"goal": lambda e: e.next_obs == 15}
        >>> round(rs.solve(gym.make("FrozenLake-v1"), task, labels, gamma=0.99).value, 3)
        0.542
    """
    gamma = discount_factor(gamma)
    with within_memory("rs.solve"):
        model = read_model(env, machine, labels, env_reward, gamma)
        best = optimum(model.mdp, gamma)
    shape = (-1,) if machine is None else (-1, machine.num_states)
    return Solution(
        model.from_start(best.values),
        gamma,
        best.values.reshape(shape),
        best.q_values.reshape(*shape, model.mdp.num_actions),
        best.policy.reshape(shape),
        model,
        None if machine is None else (machine, env_reward or 0.0),
    )


def quick_solutions(
    env: gym.Env[Any, Any],
    machines: Sequence[RewardMachine],
    labels: Labels,
    gamma: float,
    most_transitions: int,
    max_episode_steps: int | None = None,
    env_reward: float = 0.0,
) -> list[tuple[Model, Optimum]] | None:
    """Each task's model and optimum; `None` unless that is sure and quick to find.

    It is not sure wherever `solve` would refuse, or warn of the model. The world is read and
    checked once for all the tasks.

    Args:
        most_transitions: The largest sum, over the tasks, of world transitions × machine states.
            Where a time limit above 1,000 steps is solved, its task counts that much more.
        max_episode_steps: A time limit beside the environment's own, for rewards paid at the end.
    """
    states = sum(machine.num_states for machine in machines)
    if not 0 < count_transitions(env.unwrapped) * states <= most_transitions:
        return None
    try:
        with warnings.catch_warnings(action="ignore", category=RewardWarning):
            tasks = [Rules(machine, env_reward=env_reward) for machine in machines]
            models, doubts = read_models(env, tasks, labels, max_episode_steps)
        backups = sum(len(model.mdp.state) * (model.mdp.horizon or 0) for model in models)
        if doubts or backups > _USUAL_HORIZON * most_transitions:
            return None
        return [(model, optimum(model.mdp, gamma)) for model in models]
    except Error:
        return None
