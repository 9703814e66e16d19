"""The wrapper for one environment."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from rewardspec.arguments import finite
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine, guesses
from rewardspec.product.environments import explain_step, snapshot, wrappers_of
from rewardspec.product.factored import rules_for
from rewardspec.product.guess import masked_with_guess, split, with_guess
from rewardspec.product.step import Transition
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping
from rewardspec.wrappers.neighbours import (
    is_being_scored,
    own_reward,
    refuse_hindsight,
    warn_of_scoring,
    warn_of_statistics,
)
from rewardspec.wrappers.observations import Observations
from rewardspec.wrappers.potential import PotentialShaping
from rewardspec.wrappers.recordable import RecordableInfo, may_be_recorded
from rewardspec.wrappers.shield import STATE, TAKEN, shield_of, with_shields_mask
from rewardspec.wrappers.tracker import Tracker

_SHIELD = "shield"


class HasMachine:
    """A wrapper's task, which cannot be assigned: its spaces and potentials were made for it."""

    _machine: Any

    @property
    def machine(self) -> Any:
        return self._machine

    @machine.setter
    def machine(self, _: object) -> NoReturn:
        raise SpecError(
            "A wrapped environment keeps its task. For another, wrap the bare environment again: "
            "rs.wrap(env.env, machine, labels). One that is wrapped with a list of tasks takes "
            "reset(options={'task': machine})."
        )


class MachineReward(
    HasMachine, gym.Wrapper[dict[str, Any], Any, Any, Any], gym.utils.RecordConstructorArgs
):
    """What `rs.wrap` makes of one environment.

    Attributes:
        machine: The task.
        machine_state: Its current state.
        bare_obs: The latest observation, as the environment gave it.
    """

    _rewardspec_has_many_tasks = False

    def __init__(
        self,
        env: gym.Env[Any, Any],
        machine: RewardMachine,
        labels: Labels = None,
        *,
        shaping: Shaping | None = None,
        env_reward: float = 0.0,
        terminate: bool = True,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            machine=machine,
            labels=labels,
            shaping=shaping,
            env_reward=env_reward,
            terminate=terminate,
            _disable_deepcopy=True,
        )
        gym.Wrapper.__init__(self, env)
        _check_inner_wrappers(env)
        self._rules = rules_for(machine, shaping, env_reward, terminate)
        self._machine, self._tracker = machine, Tracker(labels, self._rules)
        self._guesses, self._shield = guesses(machine), shield_of(env)
        self._observe_with(Observations(env.observation_space, self._rules.state_space))
        if self._guesses:
            self.action_space = with_guess(env.action_space)
        # Maskers look for this name, so an environment that has no mask must lack it.
        if self._shield or (self._guesses and env.has_wrapper_attr("action_masks")):
            self.action_masks = self._action_masks
        self.bare_obs: Any = None
        self._listener: Callable[[Transition, dict[str, Any]], None] | None = None
        self._is_scored = self._may_be_recorded = False
        refuse_hindsight(self, "rs.wrap")

    @property
    def machine_state(self) -> int:
        return self._tracker.progress.state

    @machine_state.setter
    def machine_state(self, state: int) -> None:
        self._tracker.move_to(state, self.bare_obs)

    @property
    def _rewardspec_settings(self) -> Any:
        """For `rewardspec.sb3`, which asks through a `VecEnv` and so perhaps through a pipe."""
        return CloudpickleWrapper(self._rules.settings)  # type: ignore[arg-type]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        if self._listener is None:
            self._tracker.review()
        self._tracker.reset(obs, info, self._rules)
        self.bare_obs, self._may_be_recorded = snapshot(obs), may_be_recorded()
        self._is_scored = self._rules.shaping is not None and is_being_scored()
        if self._is_scored:
            warn_of_scoring()
        return self._shown(obs, self._machine.initial, info)

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        guess = False
        if self._guesses:
            action, guess = split(self.env.action_space, action)
        try:
            obs, env_reward, env_terminated, truncated, info = self.env.step(action)
        except ValueError as error:
            explain_step(error)
            raise
        if self._shield:
            action = info[TAKEN]
        rules, tracker, after = self._rules, self._tracker, snapshot(obs)
        # As quick as a plain tuple, which calling the class is not.
        experience = tuple.__new__(Experience, (self.bare_obs, action, after, info))
        step, details = tracker.step(experience, bool(env_terminated), bool(truncated), guess)
        try:
            details["env_reward"] = env_reward = float(env_reward)
        except TypeError:
            details["env_reward"] = env_reward = own_reward(env_reward, rules.env_reward)
        self.bare_obs, reward = after, step.reward
        # The environment that was scored may be the one that training goes on with.
        if self._is_scored and is_being_scored():
            reward = math.fsum(step.amounts.values())
        if rules.env_reward:
            reward += rules.env_reward * env_reward
        if truncated and rules.pays_at_end:
            truncated = False
        if self._listener:
            self._listener(step, details)
        info = with_details(info, tracker.progress.is_success, details)
        shown, info = self._shown(obs, step.state, info)
        return shown, reward, step.terminated, truncated, info

    def _observe_with(self, observations: Observations) -> None:
        """A shield's rule that remembers something is part of the state, so it is observed."""
        self._observations, self.observation_space = observations, observations.space
        self._shows_rule = self._shield is not None and self._shield.memory > 1
        if self._shield and self._shows_rule:
            rule = _SHIELD, gym.spaces.Discrete(self._shield.memory)
            if _SHIELD in observations.space.spaces:
                raise SpecError(f"The observations already have the key {_SHIELD!r}. Rename it.")
            self.observation_space = gym.spaces.Dict([*observations.space.items(), rule])

    def _shown(
        self, obs: Any, state: int, info: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        joined = self._observations.join(obs, self._rules.shown(state))
        if self._shield:
            info = with_shields_mask(info)
            if self._shows_rule:
                joined[_SHIELD] = info[STATE]
        if self._guesses:
            info = masked_with_guess(info)
        return joined, RecordableInfo(info, self._machine) if self._may_be_recorded else info

    def _action_masks(self) -> Any:
        return np.tile(self.env.get_wrapper_attr("action_masks")(), 1 + self._guesses)


def with_details(own: dict[str, Any], is_success: bool, details: dict[str, Any]) -> dict[str, Any]:
    """A step's `info`: the environment's own, with ours."""
    info = {**own, "is_success": is_success, "rewardspec": details}
    if "is_success" in own:
        info["env_is_success"] = own["is_success"]
    if "costs" in details:
        details["costs"] = details["costs"].copy()
        from_env = finite(
            own.get("cost", 0.0), "The environment's own info['cost'], to which ours is added,"
        )
        info["cost"] = from_env + math.fsum(details["costs"].values())
    return info


def _check_inner_wrappers(env: gym.Env[Any, Any]) -> None:
    """Some wrappers work only outside the machine, and fail silently inside it."""
    for layer in wrappers_of(env):
        if isinstance(layer, gym.wrappers.Autoreset):
            raise SpecError(
                "Autoreset would start new episodes without the machine's knowing. "
                "Put it outside: Autoreset(rs.wrap(...))."
            )
        if isinstance(layer, PotentialShaping):
            warnings.warn(
                "rs.shape inside rs.wrap counts only as the environment's reward, and misses the "
                "episodes that the machine ends. Use shaping=rs.Shaping(gamma, extra=...) instead.",
                RewardWarning,
                stacklevel=4,
            )
    warn_of_statistics(map(type, wrappers_of(env)), depth=5)
