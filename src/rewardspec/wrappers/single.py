"""The wrapper for one environment."""

import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import Fired, RewardMachine
from rewardspec.product.environments import snapshot, wrappers_of
from rewardspec.product.step import Rules, Transition
from rewardspec.product.verdicts import Verdicts
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping
from rewardspec.success import Success
from rewardspec.wrappers.observations import Observations
from rewardspec.wrappers.potential import PotentialShaping
from rewardspec.wrappers.watch import LabelWatch, warn_of_missed_end

_SUSPECT_RESETS = 10  # An environment checker, or a change of phase, makes a few.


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
        self._success, self._verdicts = Success(machine), Verdicts(machine)
        self._watch = LabelWatch(machine, self._labeller)
        # Relabelling calls these functions for other machine states, on the bare experience.
        self._shares_experience = bool(self._rules.functions) or self._rules.has_extra_potential
        self.observation_space = self._observations.space
        self.machine, self.machine_state = machine, machine.initial
        self.bare_obs: Any = None
        self._collected, self._position, self._potential = Fired(), self._verdicts.start, 0.0
        self._has_stepped = self._is_under_way = self._is_success = False
        self._missed_ends = 0
        self._listener: Callable[[frozenset[str], Transition, dict[str, Any]], None] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._labeller.reset()
        self._watch.claim()
        if self._listener is None:
            self._review_episode()
        self._has_stepped = self._is_under_way = self._is_success = False
        self.bare_obs, self.machine_state = snapshot(obs), self.machine.initial
        self._collected, self._position = Fired(), self._verdicts.start
        self._potential = self._rules.potential(obs, self.machine_state)
        return self._observations.join(obs, self.machine_state), info

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        obs, env_reward, env_terminated, truncated, info = self.env.step(action)
        rules, success, state = self._rules, self._success, self.machine_state
        # As quick as a plain tuple, which calling the class is not.
        experience = tuple.__new__(Experience, (self.bare_obs, action, snapshot(obs), info))
        label = self._labeller(experience)
        if label not in self._watch.known:
            self._watch.note(label)
        if self._labeller.resettable:
            self._watch.check_claim()
        env_terminated, env_truncated = bool(env_terminated), bool(truncated)
        step = rules.step(
            state, label, experience, env_reward, env_terminated, env_truncated, self._potential
        )
        next_state, reward, terminated, done, paid, amounts, self._potential = step
        # With no standing rule, a step that pays nothing can undo a success but never bring one.
        if paid or success.standing or self._is_success:
            self._collected = success.collect(self._collected, state, paid, amounts)
            self._is_success = success.holds(self._collected, next_state, amounts)
        self._position, satisfied = self._verdicts.step(self._position, label)
        self._has_stepped, self._is_under_way = True, not done
        self.bare_obs, self.machine_state = experience.next_obs, next_state
        details = {
            "label": label,
            "state": state,
            "next_state": next_state,
            "rewards": amounts.copy(),
            "satisfied": satisfied.copy(),
            "env_reward": float(env_reward),
            "env_terminated": env_terminated,
            "env_truncated": env_truncated,
            "settings": rules.summary,
        }
        if self._shares_experience:
            details["experience"] = experience
        if self._listener:
            self._listener(label, step, details)
        if env_truncated and rules.pays_at_end:
            truncated = False
        info = {**info, "is_success": self._is_success, "rewardspec": details}
        return self._observations.join(obs, next_state), reward, terminated, truncated, info

    def _review_episode(self) -> None:
        self._watch.count_episodes(self._has_stepped)
        if self._is_under_way and self._rules.pays_at_end:
            self._missed_ends += 1
            if self._missed_ends == _SUSPECT_RESETS:
                warn_of_missed_end()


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
