"""Counterfactual experience for the off-policy algorithms of Stable-Baselines3."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rewardspec.arrays import Mask
from rewardspec.errors import SpecError, import_extra
from rewardspec.formats.machine_json import check_version
from rewardspec.machine import RewardMachine
from rewardspec.product.step import Rules
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping

import_extra("stable_baselines3", "sb3", "rewardspec.sb3")

from stable_baselines3.common.buffers import DictReplayBuffer  # noqa: E402
from stable_baselines3.common.type_aliases import DictReplayBufferSamples  # noqa: E402

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecNormalize

__all__ = ["CounterfactualReplayBuffer"]

_MOST_REMEMBERED = 4096
_VERSION = 2
_SETTINGS = ("machine", "shaping", "env_reward", "terminate")
_UNSEEN = Experience(None, None, None, {})


class CounterfactualReplayBuffer(DictReplayBuffer):
    """A replay buffer in which each step teaches every machine state (the idea of QRM).

    It stores a step once, with the label that `rs.wrap` gave it. Each sampled step is replayed
    from a machine state drawn evenly from those in which an episode can go on.

    Args:
        machine: The task that the environment is wrapped with.
        shaping: As given to `rs.wrap`.
        env_reward: As given to `rs.wrap`.

    Example:
        >>> from stable_baselines3 import DQN
        >>> from rewardspec.sb3 import CounterfactualReplayBuffer
        >>> task = rs.compile("F(coffee & F office)", pay="once", exclusive=True)
        >>> model = DQN(
        ...     "MultiInputPolicy",
        ...     rs.wrap(gym.make("rewardspec/Office-v0"), task),
        ...     replay_buffer_class=CounterfactualReplayBuffer,
        ...     replay_buffer_kwargs={"machine": task},
        ... ).learn(120)
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Dict,
        action_space: spaces.Space[Any],
        *args: Any,
        machine: RewardMachine | None = None,
        shaping: Shaping | None = None,
        env_reward: float = 0.0,
        **kwargs: Any,
    ) -> None:
        if machine is None:
            raise SpecError("The buffer needs the task: replay_buffer_kwargs={'machine': task}.")
        self._follow(Rules(machine, shaping, env_reward, terminate=True))
        states = getattr(observation_space, "spaces", {}).get("machine")
        if not isinstance(states, spaces.Discrete):
            raise SpecError(
                "The buffer needs the observation's 'machine' key as rs.wrap gives it, but the "
                f"observation space is {observation_space}. Train on rs.wrap(env, machine, ...)."
            )
        if states.n != machine.num_states:
            raise _mismatch("machine", f"{machine.num_states} states", f"{states.n} states")
        super().__init__(buffer_size, observation_space, action_space, *args, **kwargs)
        rows = (self.buffer_size, self.n_envs)
        self._labels = np.zeros((*rows, math.ceil(len(machine.propositions) / 8)), dtype=np.uint8)
        self._env_rewards = np.zeros(rows, dtype=np.float32)
        self._env_terminated = np.zeros(rows, dtype=bool)
        self._amounts = np.zeros((*rows, len(self._rules.functions)), dtype=np.float32)
        self._experiences = np.full(rows if self._rules.has_extra_potential else 0, None)

    def add(  # type: ignore[override]
        self,
        obs: dict[str, NDArray[Any]],
        next_obs: dict[str, NDArray[Any]],
        action: NDArray[Any],
        reward: NDArray[Any],
        done: NDArray[Any],
        infos: list[dict[str, Any]],
    ) -> None:
        """Store one step of each environment."""
        for env, info in enumerate(infos):
            if "rewardspec" not in info:
                raise SpecError("The step's info has no 'rewardspec'. Train on rs.wrap(env, ...).")
            step, row = info["rewardspec"], (self.pos, env)
            self._check_settings(step["settings"])
            ended = self._check_step(step, obs["machine"][env].item(), reward[env].item())
            true = [name in step["label"] for name in self._rules.machine.propositions]
            self._labels[row] = np.packbits(np.array(true, dtype=bool))
            self._env_rewards[row] = step["env_reward"]
            # A wrapper outside the machine's may end the episode too, whatever the state.
            ended_outside = done[env] and not ended and not info.get("TimeLimit.truncated")
            self._env_terminated[row] = step["env_terminated"] or ended_outside
            if self._rules.functions:
                self._amounts[row] = self._function_amounts(step, bool(done[env]))
            if self._rules.has_extra_potential:
                self._experiences[row] = step["experience"]._replace(action=None, info={})
        position = self.pos
        super().add(obs, next_obs, action, reward, done, infos)
        self.timeouts[position] = [
            info["rewardspec"]["env_truncated"] or info.get("TimeLimit.truncated", False)
            for info in infos
        ]

    def _get_samples(  # type: ignore[override]
        self, batch_inds: NDArray[Any], env: "VecNormalize | None" = None
    ) -> DictReplayBufferSamples:
        # Stable-Baselines3 seeds NumPy's global generator.
        rows = (batch_inds, np.random.randint(self.n_envs, size=len(batch_inds)))
        state = np.random.choice(self._live_states, size=len(batch_inds))
        rules = self._rules
        names = rules.machine.propositions
        truths = np.unpackbits(self._labels[rows], axis=1, count=len(names))
        terminated, truncated = self._env_terminated[rows], self.timeouts[rows].astype(bool)
        step = rules.step_batch(
            state,
            rules.moves(state, dict(zip(names, truths.T, strict=True)), terminated | truncated),
            self._env_rewards[rows],
            terminated,
            truncated,
            amounts=self._amounts[rows],
            experiences=self._experiences[rows] if rules.has_extra_potential else (),
        )
        reward = step.reward.astype(np.float32)
        done = step.terminated if self.handle_timeout_termination else step.done

        def observe(stored: dict[str, NDArray[Any]], machine: NDArray[Any]) -> dict[str, Any]:
            batch = {key: values[rows] for key, values in stored.items()}
            batch["machine"][:, 0] = machine
            normalised: Any = self._normalize_obs(batch, env)
            return {key: self.to_torch(values, copy=False) for key, values in normalised.items()}

        return DictReplayBufferSamples(
            observations=observe(self.observations, state),
            actions=self.to_torch(self.actions[rows]),
            next_observations=observe(self.next_observations, step.state),
            dones=self.to_torch(done.astype(np.float32)[:, None]),
            rewards=self.to_torch(self._normalize_reward(reward[:, None], env)),
        )

    def __getstate__(self) -> dict[str, Any]:
        """What is saved names only the classes of the settings that the user gave."""
        state, rules = dict(vars(self)), self._rules
        del state["_rules"], state["_live_states"], state["_payable"]
        settings = {name: getattr(rules, name) for name in _SETTINGS}
        return {**state, "_version": _VERSION, "_settings": settings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(version := state.pop("_version", 1), _VERSION)
        if version == 1:
            del state["_step"]
            state["_settings"] = {name: getattr(state["_rules"], name) for name in _SETTINGS}
        settings = state.pop("_settings")
        vars(self).update(state)
        self._follow(Rules(**settings))

    def _follow(self, rules: Rules) -> None:
        self._rules = rules
        self._live_states = np.union1d(rules.live_states, [rules.machine.initial])
        self._payable: dict[tuple[frozenset[str], bool], Mask] = {}

    def _check_settings(self, theirs: tuple[Any, ...]) -> None:
        rules = self._rules
        checksum, gamma, env_reward, terminate = rules.summary
        if theirs[0] != checksum:
            raise _mismatch("machine", repr(rules.machine), "another")
        if theirs[1] != gamma:
            ours, other = (g if g is None else f"Shaping({g})" for g in (gamma, theirs[1]))
            raise _mismatch("shaping", ours, other)
        if theirs[2] != env_reward:
            raise _mismatch("env_reward", env_reward, theirs[2])
        if theirs[3] != terminate:
            self._follow(Rules(rules.machine, rules.shaping, env_reward, terminate=theirs[3]))

    def _check_step(self, step: dict[str, Any], state: int, reward: float) -> bool:
        """Replay the real step, which must come out as it did. Says if it is terminated."""
        rules = self._rules
        if state != step["state"]:
            raise SpecError(
                "The observation's machine state is not the one that the step began in. Put "
                "wrappers that repeat actions or change 'machine' inside rs.wrap."
            )
        if rules.has_extra_potential and "experience" not in step:
            raise _mismatch("shaping", "an extra potential", "none")
        experience = step.get("experience", _UNSEEN)
        from_env = step["env_reward"], step["env_terminated"], step["env_truncated"]
        potential = rules.potential(experience.obs, state)
        ours = rules.step(state, step["label"], experience, *from_env, potential, step["rewards"])
        if ours.state != step["next_state"] or len(ours.paid) != len(step["rewards"]):
            raise _mismatch("machine", repr(rules.machine), "another")
        if not math.isclose(ours.reward, reward, rel_tol=1e-5, abs_tol=1e-6):
            raise SpecError(
                f"The environment paid {reward:g} for a step, but the buffer's settings give "
                f"{ours.reward:g}: a mismatch. Give replay_buffer_kwargs the same machine, shaping "
                "and env_reward as rs.wrap, and change rewards only inside it or by VecNormalize."
            )
        return bool(ours.terminated)

    def _function_amounts(self, step: dict[str, Any], is_last: bool) -> list[float]:
        """What each function would pay on this step. It is asked only if some state pays it."""
        machine, key = self._rules.machine, (step["label"], is_last)
        if (payable := self._payable.get(key)) is None:
            payable = self._rules.moves_from_all(*key).paid[self._live_states].any(axis=0)
            if len(self._payable) < _MOST_REMEMBERED:
                self._payable[key] = payable
        amounts = []
        for index in self._rules.functions:
            reward = machine.rewards[index]
            if reward.name in step["rewards"]:
                amounts.append(step["rewards"][reward.name])
            else:
                amounts.append(reward.amount(step["experience"]) if payable[index] else 0.0)
        return amounts


def _mismatch(setting: str, ours: object, theirs: object) -> SpecError:
    return SpecError(
        f"A mismatch in {setting}: the replay buffer has {ours}, but the environment was wrapped "
        f"with {theirs}. Pass the same {setting} to rs.wrap and in replay_buffer_kwargs."
    )
