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

# Keys of `info`. The shield's mask takes the place of the environment's once labels have read it.
STATE, TAKEN, MASK, OWN_MASK = "shield_state", "shield_action", "shield_mask", "env_action_mask"


class Shielded(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """An environment that takes only the actions in its `info[MASK]`.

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
        # The task's other labels may remember things.
        needed = Labeller(labels, [rule], "The shield's rule").functions
        self._labeller = Labeller(labels if needed is None else needed, [rule])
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
        return {**info, MASK: self._mask.astype(np.int8), STATE: self._state}


def with_shields_mask(info: dict[str, Any]) -> dict[str, Any]:
    """A shielded step's `info`, with the mask where other libraries look for it."""
    own = {OWN_MASK: info["action_mask"]} if "action_mask" in info else {}
    return {**info, **own, "action_mask": info[MASK]}


def shielded(env: Any, rule: RewardMachine | None, labels: Labels, predict: Predict | None) -> Any:
    """The environment under the `shield` and `predict` of `rs.wrap` or `rs.train`."""
    if rule is None:
        if predict is not None:
            raise SpecError('predict serves a shield. Give its rule: shield=rs.compile("G !pit").')
        return env
    if not isinstance(env, gym.Env):
        remedy = (
            " For a vector of them, wrap each: "
            "gymnasium.make_vec(..., wrappers=[lambda env: rs.wrap(env, ..., shield=rule)])."
        )
        is_vector = isinstance(env, gym.vector.VectorEnv)
        raise SpecError("A shield takes one Gymnasium environment." + remedy * is_vector)
    if shield_of(env):
        raise SpecError("This environment has a shield already. Join the two rules with &.")
    return Shielded(env, rule, labels, predict)


def shield_of(env: gym.Env[Any, Any]) -> Shielded | None:
    return next((layer for layer in wrappers_of(env) if isinstance(layer, Shielded)), None)
