"""Running episodes, on a bare environment or a wrapped one, and what each came to."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rewardspec.evaluation.policies import Actor
from rewardspec.labels import Labeller
from rewardspec.machine import Fired, Machine, guesses
from rewardspec.product.environments import snapshot
from rewardspec.product.factored import rules_for
from rewardspec.product.guess import labelled, split
from rewardspec.product.step import Transition
from rewardspec.rewards import Experience
from rewardspec.success import Success
from rewardspec.wrappers.shield import TAKEN, shield_of
from rewardspec.wrappers.single import MachineReward

Act = Callable[[Any, int, int, dict[str, Any]], Any]
"""An agent's policy: from a bare observation, `q`, a task's number and the `info`, to an action."""


@dataclass
class Rollout:
    """One episode.

    Attributes:
        seed: That of the environment's `reset`.
        env_reward: The sum of the environment's own rewards, with their weight.
        costs: What each cost has come to, by name.
        is_terminated: Whether the environment ended it, otherwise than by a time limit.
        env_terminated: Whether the environment inside any wrappers did.
    """

    seed: int | None
    labels: list[frozenset[str]] = field(default_factory=list)
    steps: list[Transition] = field(default_factory=list)
    env_reward: float = 0.0
    is_terminated: bool = False
    is_over: bool = False
    costs: Counter[str] = field(default_factory=Counter)
    env_terminated: bool = False

    def succeeds(self, machine: Machine, success: Success) -> bool:
        """`info["is_success"]` after the last step, or after the one that stopped the machine."""
        collected, state, terminal = Fired(), machine.initial, machine.terminal
        for step in self.steps:
            if step.paid or success.standing:
                collected = success.collect(collected, state, step.paid, step.amounts)
            if (state := step.state) == terminal:
                break
        final = self.labels[-1] if self.env_terminated else None
        return success.holds(collected, state, step.amounts, final)


class Scores(NamedTuple):
    """For each task: the mean discounted, unshaped return, and the share of successes."""

    returns: Any
    success: Any


class BareRollouts:
    """An agent's episodes on its own tasks."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        tasks: Sequence[Machine],
        labeller: Labeller,
        limit: int,
        env_reward: float = 0.0,
    ) -> None:
        self._env, self._labeller, self._limit = env, labeller, limit
        self._is_shielded = shield_of(env) is not None
        self._rules = [rules_for(task, env_reward=env_reward) for task in tasks]

    def scores(self, act: Act, gamma: float, seed: int, episodes: int) -> Scores:
        """Every call with one seed meets the same random draws."""
        seeds = np.random.SeedSequence(seed).generate_state(episodes).tolist()
        scores = Scores([], [])
        for task, rules in enumerate(self._rules):
            success, total, successes = Success(rules.machine), 0.0, 0
            for rollout in (self.run(act, task, each) for each in seeds):
                total += sum(gamma**time * step.reward for time, step in enumerate(rollout.steps))
                successes += rollout.succeeds(rules.machine, success)
            scores.returns.append(total / episodes)
            scores.success.append(successes / episodes)
        return scores

    def run(self, act: Act, task: int, seed: int) -> Rollout:
        env, rules, labeller, limit = self._env, self._rules[task], self._labeller, self._limit
        (obs, info), q, rollout = env.reset(seed=seed), rules.machine.initial, Rollout(seed)
        obs, may_guess = snapshot(obs), guesses(rules.machine)
        labeller.reset()
        for length in range(1, limit + 1):
            action, guess = act(obs, q, task, info), False
            if may_guess:
                action, guess = split(env.action_space, action)
            next_obs, reward, terminated, truncated, info = env.step(action)
            action = info[TAKEN] if self._is_shielded else action
            experience = Experience(obs, action, snapshot(next_obs), info)
            true, is_cut = labelled(labeller(experience), guess), bool(truncated) or length == limit
            step = rules.step(q, true, experience, reward, bool(terminated), is_cut)
            if rules.env_reward:
                rollout.env_reward += rules.env_reward * float(reward)
            if rules.costs:
                rollout.costs.update(rules.charges(step.paid, experience))
            rollout.labels.append(true)
            rollout.steps.append(step)
            obs, q = experience.next_obs, step.state
            if step.done:
                break
        rollout.is_terminated = rollout.env_terminated = bool(terminated)
        rollout.is_over = True
        return rollout


def wrapped_rollout(
    env: gym.Env[Any, Any], wrapper: MachineReward, actor: Actor, seed: int | None, limit: int
) -> Generator[Rollout, None, None]:
    """One episode as it grows: after the reset, and after each step.

    The record is the machine's own, whatever the wrappers outside it skip, scale or hide.
    """
    rollout, inner, timer = Rollout(seed), wrapper.env, _Timer(wrapper.env)

    def listen(step: Transition, details: dict[str, Any]) -> None:
        rollout.labels.append(details["label"])
        rollout.steps.append(step)
        if weight := wrapper._rules.env_reward:
            rollout.env_reward += weight * details["env_reward"]
        if "costs" in details:
            rollout.costs.update(details["costs"])
        rollout.env_terminated = details["env_terminated"]
        is_judged_late = wrapper._rules.pays_at_end and details["env_truncated"]
        rollout.is_terminated = details["env_terminated"] or not is_judged_late

    wrapper.env, wrapper._listener = timer, listen
    try:
        obs, info = env.reset(seed=seed)
        actor.begin(seed)
        yield rollout
        for length in range(1, limit + 1):
            timer.is_up = length == limit
            obs, _, terminated, truncated, info = actor.step(obs, info)
            rollout.is_terminated &= bool(terminated)
            rollout.is_over = bool(terminated or truncated or timer.is_up)
            yield rollout
            if rollout.is_over:
                return
    finally:
        wrapper.env, wrapper._listener = inner, None


class _Timer(gym.Wrapper[Any, Any, Any, Any]):
    """Cuts an episode inside the machine's wrapper, where that pays the rewards at the end."""

    is_up = False

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated, truncated or self.is_up, info
