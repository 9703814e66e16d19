"""A shield: it masks the actions that could break a rule, and replaces any that is sent anyway."""

from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.analysis.solver.safety import monitor_of
from rewardspec.arrays import Mask
from rewardspec.errors import SpecError
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import RewardMachine
from rewardspec.product.environments import explaining_steps, snapshot, wrappers_of
from rewardspec.rewards import Experience
from rewardspec.wrappers.shield.guards import Guard, ModelGuard, OneStepGuard, Predict

STATE, TAKEN, OWN_MASK = "shield_state", "shield_action", "env_action_mask"
"""Keys of `info`: the state of the rule, the action that was taken, and the environment's mask."""


class Shielded(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """An environment whose `info["action_mask"]` is the shield's.

    Attributes:
        memory: How many states of the rule an agent has to tell apart.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        rule: RewardMachine,
        labels: Labels = None,
        predict: Predict | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, rule=rule, labels=labels, predict=predict, _disable_deepcopy=True
        )
        super().__init__(env)
        self.rule, self.predict, self._monitor = rule, predict, monitor_of(rule)
        if not isinstance(space := env.action_space, gym.spaces.Discrete):
            raise SpecError(f"A shield masks Discrete actions, but this environment has {space}.")
        self._actions = range(space.start, space.start + space.n)
        self._labeller = Labeller(labels, [rule])
        if self._labeller.has_memory:
            raise SpecError(
                "A shield looks ahead, so its labels must not remember their episode, as one with "
                "a reset() does. Let the rule do the remembering."
            )
        problem = rule, self._monitor, self._labeller, self._actions
        self.guard: Guard = (
            ModelGuard(env, *problem) if predict is None else OneStepGuard(predict, *problem)
        )
        # The state in which the rule is broken is never entered.
        self.memory = 1 if self._monitor.num_states == 2 else self._monitor.num_states
        self._obs: Any = None
        self._state, self._mask = 0, np.ones(len(self._actions), bool)

    def action_masks(self) -> Mask:
        return self._mask.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._obs, self._state = snapshot(obs), 0
        self._mask = self.guard.allowed_at_start(self._obs)
        return obs, self._with_mask(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if np.size(action) != 1 or (sent := np.ravel(action).item()) not in self._actions:
            raise SpecError(f"{action!r} is not one of the actions, {self.action_space}.")
        is_allowed = self._mask[self._actions.index(sent)]
        action = int(sent) if is_allowed else self._actions[self._mask.argmax()]
        with explaining_steps():
            obs, reward, terminated, truncated, info = self.env.step(action)
        experience = Experience(self._obs, action, snapshot(obs), info)
        self._obs, true = experience.next_obs, self._labeller(experience)
        state, is_kept = self._monitor.step(self._state, true)
        self.guard.confirm(experience, true, bool(terminated), is_kept)
        self._state = state if is_kept else self._state
        self._mask = (
            np.ones_like(self._mask) if terminated else self.guard.allowed(obs, self._state)
        )
        info = {**self._with_mask(info), TAKEN: action, "action_replaced": not is_allowed}
        return obs, reward, terminated, truncated, info

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        own = {OWN_MASK: info["action_mask"]} if "action_mask" in info else {}
        return {**info, **own, "action_mask": self._mask.astype(np.int8), STATE: self._state}


def shielded(env: Any, rule: RewardMachine | None, labels: Labels, predict: Predict | None) -> Any:
    """The environment under the `shield` and `predict` of `rs.wrap` or `rs.train`."""
    if rule is None and predict is not None:
        raise SpecError('predict serves a shield. Give its rule too: shield=rs.compile("G !pit").')
    if rule is not None and not isinstance(env, gym.Env):
        raise SpecError(
            "A shield takes one Gymnasium environment. For a vector of them, wrap each: "
            "gymnasium.make_vec(..., wrappers=[lambda env: rs.wrap(env, ..., shield=rule)])."
        )
    if rule is not None and "machine" in getattr(env.observation_space, "keys", tuple)():
        raise SpecError("A shield goes on the bare environment: rs.wrap(env, task, shield=rule).")
    if rule is not None and shield_of(env):
        raise SpecError("This environment has a shield already. Join the two rules with &.")
    return env if rule is None else Shielded(env, rule, labels, predict)


def shield_of(env: gym.Env[Any, Any]) -> Shielded | None:
    return next((layer for layer in wrappers_of(env) if isinstance(layer, Shielded)), None)
