"""The wrapper for one environment."""

import warnings
from typing import Any

import gymnasium as gym

from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import Labeller, Labels, goals, is_success
from rewardspec.machine import Fired, RewardMachine
from rewardspec.product.environments import snapshot, wrappers_of
from rewardspec.product.step import Rules
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping
from rewardspec.wrappers.observations import Observations
from rewardspec.wrappers.potential import PotentialShaping


class MachineReward(gym.Wrapper[dict[str, Any], Any, Any, Any], gym.utils.RecordConstructorArgs):
    """What `rs.wrap` makes of one environment.

    Attributes:
        machine: The task.
        machine_state: Its current state.
        bare_obs: The latest observation, as the environment gave it.
    """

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
        self._rules = Rules(machine, shaping, env_reward, terminate)
        self._labeller = Labeller(labels, [machine])
        self._observations = Observations(env.observation_space, machine.num_states)
        self._goals = goals(machine)
        # Relabelling calls these functions for other machine states, on the bare experience.
        self._shares_experience = bool(self._rules.functions) or self._rules.has_extra_potential
        self.observation_space = self._observations.space
        self.machine, self.machine_state = machine, machine.initial
        self.bare_obs: Any = None
        self._paid, self._potential = Fired(), 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self.bare_obs, self.machine_state, self._paid = snapshot(obs), self.machine.initial, Fired()
        self._potential = self._rules.potential(obs, self.machine_state)
        return self._observations.join(obs, self.machine_state), info

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        obs, env_reward, env_terminated, truncated, info = self.env.step(action)
        rules, state = self._rules, self.machine_state
        experience = Experience(self.bare_obs, action, snapshot(obs), info)
        label = self._labeller(experience)
        env_terminated = bool(env_terminated)
        next_state, reward, terminated, _, fired, amounts, self._potential = rules.step(
            state, label, experience, env_reward, env_terminated, bool(truncated), self._potential
        )
        if fired:
            self._paid |= fired
        self.bare_obs, self.machine_state = experience.next_obs, next_state
        details = {
            "label": label,
            "state": state,
            "next_state": next_state,
            "rewards": amounts.copy(),
            "env_reward": float(env_reward),
            "env_terminated": env_terminated,
            "env_truncated": bool(truncated),
            "settings": rules.summary,
        }
        if self._shares_experience:
            details["experience"] = experience
        success = is_success(self._goals, self._paid, amounts.values())
        info = {**info, "is_success": success, "rewardspec": details}
        return self._observations.join(obs, next_state), reward, terminated, truncated, info


def _check_inner_wrappers(env: gym.Env[Any, Any]) -> None:
    """Some wrappers work only outside the machine, and fail silently inside it."""
    for layer in wrappers_of(env):
        if isinstance(layer, gym.wrappers.Autoreset):
            raise SpecError(
                "Autoreset would start new episodes without the machine's knowing. "
                "Put it outside: Autoreset(rs.wrap(...))."
            )
        if type(layer).__module__ == "stable_baselines3.common.monitor":
            warnings.warn(
                "A Monitor inside rs.wrap sees neither the machine's rewards nor the episodes that "
                "it ends. Put it outside: Monitor(rs.wrap(...)), or "
                "make_vec_env(lambda: rs.wrap(...)) without wrapper_class.",
                RewardWarning,
                stacklevel=4,
            )
        if isinstance(layer, PotentialShaping):
            warnings.warn(
                "rs.shape inside rs.wrap counts only as the environment's reward, and misses the "
                "episodes that the machine ends. Use shaping=rs.Shaping(gamma, extra=...) instead.",
                RewardWarning,
                stacklevel=4,
            )
