"""What a policy earns on its tasks, away from the environment that it learns in."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from rewardspec.errors import SpecError
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import Machine
from rewardspec.product.environments import snapshot, wrappers_of
from rewardspec.product.step import Rules
from rewardspec.rewards import Experience


class Rollouts:
    """Episodes in a copy of an environment. Each evaluation meets the same random draws.

    Make it before training starts, while the environment is still as its user left it.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        tasks: Sequence[Machine],
        labels: Labels,
        *,
        gamma: float,
        seed: int,
        episodes: int,
        max_episode_steps: int,
    ) -> None:
        self._env, tasks, labels = _copied(env, tasks, labels)
        self._rules, self._labeller = list(map(Rules, tasks)), Labeller(labels, tasks)
        self._seeds = np.random.SeedSequence(seed).generate_state(episodes).tolist()
        self._gamma, self._max_episode_steps = gamma, max_episode_steps

    def returns(self, act: Callable[[Any, int, int], Any]) -> list[float]:
        """The mean discounted, unshaped return of `act(obs, q, task)` on each task."""
        return [
            sum(self._episode(act, task, seed) for seed in self._seeds) / len(self._seeds)
            for task in range(len(self._rules))
        ]

    def _episode(self, act: Callable[[Any, int, int], Any], task: int, seed: int) -> float:
        rules, (obs, _) = self._rules[task], self._env.reset(seed=seed)
        q, total = rules.machine.initial, 0.0
        for length in range(self._max_episode_steps):
            obs = snapshot(obs)
            action = act(obs, q, task)
            next_obs, reward, terminated, truncated, info = self._env.step(action)
            experience = Experience(obs, action, next_obs, info)
            true = self._labeller(experience)
            step = rules.step(q, true, experience, reward, bool(terminated), bool(truncated))
            obs, q, total = next_obs, step.state, total + self._gamma**length * step.reward
            if step.done:
                break
        return total


def copy_with_references(value: Any) -> Any:
    """Unlike `deepcopy` alone, this copies what a function refers to."""
    return copy.deepcopy(CloudpickleWrapper(value)).fn


def _copied(env: gym.Env[Any, Any], tasks: Sequence[Machine], labels: Labels) -> Any:
    """A copy of the environment, with tasks and labels that look at it instead."""
    try:
        if not _look_at(env, tasks, labels):
            return copy.deepcopy(env), tasks, labels
        copies = copy_with_references((env, tasks, labels))
    except Exception as error:
        raise SpecError(
            f"evaluate_every evaluates on a copy of the environment, which failed: {error}. "
            "Do without it (--evaluate-every 0), or make the environment copyable."
        ) from error
    if _look_at(env, *copies[1:]):
        raise SpecError(
            "evaluate_every evaluates on a copy of the environment, but a label or reward function "
            "reads the original from a global. Read e.next_obs or e.info, or do without it."
        )
    return copies


def _look_at(env: gym.Env[Any, Any], tasks: Sequence[Machine], labels: Labels) -> bool:
    """Whether a label or a function value refers directly to the environment."""
    functions: list[Any] = [*labels.values()] if isinstance(labels, Mapping) else [labels]
    functions += [reward.value for task in tasks for reward in task.rewards]
    held = [getattr(function, "__self__", None) for function in functions]
    for function in filter(inspect.isfunction, functions):
        names = inspect.getclosurevars(function)
        held += [*names.nonlocals.values(), *names.globals.values(), *(function.__defaults__ or ())]
    return not {*map(id, held)}.isdisjoint(map(id, [*wrappers_of(env), env.unwrapped]))
