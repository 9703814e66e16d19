"""What a learner sees if it obeys an action mask: the observation, the rule's state and the mask.

With the mask in the observation, whatever stores or counts steps has the mask of each, and a mask
that changes from visit to visit is as good as one that does not.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rewardspec.agents.actions import brief
from rewardspec.agents.tabular.observations import Key, bounds_of, key_of
from rewardspec.arrays import Mask
from rewardspec.errors import Error, RewardWarning, SpecError
from rewardspec.formats.machine_json import from_json, to_json
from rewardspec.machine import RewardMachine
from rewardspec.wrappers.shield import MASK, OWN_MASK, STATE, shield_of

Seen = tuple[Any, int, Mask]

_MOST_REMEMBERED = 1_000_000


class MaskedView:
    """Reads masks from `info`. Where observations can be counted, it remembers the latest of each.

    Attributes:
        actions: The environment's.
        obeys_env: Whether the environment's own mask counts.
        rule: That of the shield, if there is one.
        is_one_step: Whether the shield looks ahead by `predict`, which is not saved.
        memory: How many states of that rule are told apart.
    """

    def __init__(
        self, actions: range, obeys_env: bool, rule: RewardMachine | None, memory: int
    ) -> None:
        self.actions, self.obeys_env, self.rule, self.memory = actions, obeys_env, rule, memory
        self.predict: Any = None
        self.is_one_step = False
        self._remembered: dict[Key, Mask] | None = None
        self._everything, self._has_warned = np.ones(len(actions), bool), False

    @classmethod
    def of(cls, env: gym.Env[Any, Any], obeys_env: bool) -> Self | None:
        """`None` if there is no mask to obey."""
        if not ((shield := shield_of(env)) or obeys_env):
            return None
        if not isinstance(space := env.action_space, spaces.Discrete):
            raise SpecError(f"action_mask=True needs Discrete actions, not {brief(space)}.")
        rule, memory = (shield.rule, shield.memory) if shield else (None, 1)
        view = cls(range(space.start, space.start + space.n), obeys_env, rule, memory)
        view.predict = shield and shield.predict
        view.is_one_step = view.predict is not None
        with suppress(Error):
            bounds_of(env.observation_space)
            known = shield.guard.known() if shield else ()
            view._remembered = {key_of((obs, state)): mask for obs, state, mask in known}
        return view

    def space(self, observations: spaces.Space[Any]) -> spaces.Space[Any]:
        rest = spaces.Discrete(self.memory), spaces.MultiBinary(len(self.actions))
        return spaces.Tuple([observations, *rest])

    def in_training(self, obs: Any, info: dict[str, Any], is_last: bool = False) -> Seen:
        """After an episode's last step, the environment need not offer an action."""
        mask, state = self._mask_in(info), self._state_in(info)
        if mask is None or not mask.any():
            if is_last:
                return obs, state, self._everything
            raise SpecError(
                "action_mask=True needs an info['action_mask'] from reset and from every step, "
                "which allows an action unless the episode is over. "
                + ("This info has none." if mask is None else "This one allows none.")
            )
        if self._remembered is not None and len(self._remembered) < _MOST_REMEMBERED:
            self._remembered[key_of((obs, state))] = mask
        return obs, state, mask

    def seen(self, obs: Any, info: dict[str, Any] | None) -> Seen:
        """Without the masks of an `info`, those that were there in training."""
        mask, state = self._mask_in(info or {}), self._state_in(info or {})
        is_blind = mask is None and self.memory > 1
        if mask is None and self._remembered:
            mask = self._remembered.get(key_of((obs, state)))
        if (mask is None or is_blind) and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                "This agent obeys an action mask, but cannot tell what that is here, so it may "
                "take a masked action. Call agent.act(obs, q, info=info)"
                + (", with the info of rs.wrap(..., shield=agent.shield)." if self.rule else "."),
                RewardWarning,
                stacklevel=4,
            )
        return obs, state, self._everything if mask is None or not mask.any() else mask

    def act(self, policy: Callable[[Seen], Any], obs: Any, info: dict[str, Any] | None) -> Any:
        """A policy that has nothing to go by takes the first action, which may be masked."""
        action = policy(seen := self.seen(obs, info))
        is_allowed = seen[2][(action - self.actions.start) % len(self.actions)]
        return action if is_allowed else self.actions[seen[2].argmax()]

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Plain JSON values, and arrays."""
        known = self._remembered or {}
        header = {
            "actions": [self.actions.start, self.actions.stop],
            "obeys_env": self.obeys_env,
            "rule": self.rule and to_json(self.rule),
            "memory": self.memory,
            "is_one_step": self.is_one_step,
            "observations": list(known),
        }
        return header, {"masks": np.array([*known.values()], bool).reshape(-1, len(self.actions))}

    @classmethod
    def restored(cls, header: dict[str, Any], masks: Any, functions: Any) -> Self:
        rule = header["rule"] and from_json(header["rule"], functions)
        view = cls(range(*header["actions"]), header["obeys_env"], rule, int(header["memory"]))
        if masks.shape[1:] != (len(view.actions),):
            raise ValueError("its masks do not fit its actions")
        pairs = zip(map(tuple, header["observations"]), masks.astype(bool), strict=True)
        view._remembered, view.is_one_step = dict(pairs), bool(header["is_one_step"])
        return view

    def _state_in(self, info: dict[str, Any]) -> int:
        return int(info.get(STATE, 0)) if self.memory > 1 else 0

    def _mask_in(self, info: dict[str, Any]) -> Mask | None:
        """Where the shield and the environment have no action in common, the shield wins."""
        own: Mask | None = self._everything
        if self.obeys_env:
            own = self._read(info.get(OWN_MASK, info.get("action_mask")))
        if not self.rule and MASK not in info:
            return own
        safe = self._read(info.get(MASK))
        if own is None or safe is None:
            return None
        return safe & own if (safe & own).any() else safe

    def _read(self, given: Any) -> Mask | None:
        """`rs.wrap` gives the mask twice over for a task that guesses."""
        if given is None:
            return None
        mask, count = np.asarray(given), len(self.actions)
        if mask.shape not in ((count,), (2 * count,)) or (mask != mask.astype(bool)).any():
            raise SpecError(
                f"info['action_mask'] has a 1 for each of the {count} actions that is allowed, and "
                f"a 0 for each other; not {given!r:.200}."
            )
        return mask[:count].astype(bool)
