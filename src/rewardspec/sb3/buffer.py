"""Counterfactual experience for the off-policy algorithms of Stable-Baselines3."""

import math
import pickle
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.buffers import DictReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from rewardspec.arguments import discount_factor, whole_number
from rewardspec.arrays import Indices, Mask
from rewardspec.errors import SpecError
from rewardspec.formats.machine_json import check_version
from rewardspec.machine import RewardMachine, inputs
from rewardspec.product.factored import rules_for
from rewardspec.product.step import SETTINGS, Transition
from rewardspec.rewards import Experience
from rewardspec.sb3.settings import (
    calling_algorithm,
    details_of,
    warn_of_other_discount,
    wrapped_settings,
)
from rewardspec.sb3.states import counterfactual_states
from rewardspec.shaping import Shaping

_MOST_REMEMBERED = 4096
_VERSION = 3
_UNSEEN = Experience(None, None, None, {})


class CounterfactualReplayBuffer(DictReplayBuffer):
    """A replay buffer in which each step teaches every machine state (the idea of QRM).

    It stores a step once, with the label that `rs.wrap` gave it. Each sampled step is replayed
    from a machine state drawn evenly from those in which an episode can go on; for a lazy
    machine, from the real state with some factors changed. It takes its
    settings from the algorithm and its environment, so these are for a training loop of your own.

    Args:
        machine: The task that the environment is wrapped with. If it is given, so must `shaping`
            and `env_reward` be.
        shaping: As given to `rs.wrap`.
        env_reward: As given to `rs.wrap`.
        n_steps: The most steps in a sampled return.
        gamma: The discount within such a return.

    Example:
        >>> from stable_baselines3 import DQN
        >>> from rewardspec.sb3 import CounterfactualReplayBuffer
        >>> task = rs.compile("F(coffee & F office)", pay="once", exclusive=True)
        >>> env = rs.wrap(gym.make("rewardspec/Office-v0"), task)
        >>> model = DQN("MultiInputPolicy", env, replay_buffer_class=CounterfactualReplayBuffer)
        >>> model.learn(120).replay_buffer.size()
        120
    """

    n_steps, gamma = 1, 1.0  # For buffers that were saved without them.

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Dict,
        action_space: spaces.Space[Any],
        *args: Any,
        machine: RewardMachine | None = None,
        shaping: Shaping | None = None,
        env_reward: float = 0.0,
        n_steps: int | None = None,
        gamma: float | None = None,
        **kwargs: Any,
    ) -> None:
        states = getattr(observation_space, "spaces", {}).get("machine")
        if isinstance(states, spaces.Box):
            raise SpecError(
                "The buffer replays each step from the states of one machine, but this "
                "observation's 'machine' is a vector, as when rs.wrap draws a task for each "
                "episode. For those, leave replay_buffer_class out, or use "
                "rs.train(..., method='universal')."
            )
        if not isinstance(states, spaces.Discrete | spaces.MultiDiscrete):
            raise SpecError(
                "The buffer needs the observation's 'machine' key as rs.wrap gives it, but the "
                f"observation space is {observation_space}. Train on rs.wrap(env, machine, ...)."
            )
        super().__init__(buffer_size, observation_space, action_space, *args, **kwargs)
        algorithm = calling_algorithm()
        self._set_horizon(
            getattr(algorithm, "n_steps", 1) if n_steps is None else n_steps,
            getattr(algorithm, "gamma", None) if gamma is None else gamma,
        )
        # A model may be loaded with no environment, so that is asked only when it gives a step.
        self._settings: list[dict[str, Any]] = []
        self._given: dict[str, Any] = {"shaping": shaping, "env_reward": env_reward}
        if machine is not None:
            self._take([{"machine": machine, **self._given, "terminate": True}], algorithm)

    def _set_horizon(self, n_steps: int, gamma: float | None) -> None:
        self.n_steps = whole_number(n_steps, "n_steps")
        if self.n_steps > 1:
            if "discounts" not in DictReplayBufferSamples._fields:
                raise SpecError("n_steps needs Stable-Baselines3 2.7 or later. Upgrade it.")
            self.gamma = discount_factor(gamma)

    def _take(self, settings: list[dict[str, Any]], algorithm: Any) -> None:
        """Adopt those of each environment, or one set for all."""
        self._follow(settings)
        machine, states = self._rules.machine, self.observation_space["machine"]
        if states != self._rules.state_space:
            raise _mismatch("machine", *map(_counted, (self._rules.state_space, states)))
        warn_of_other_discount(self._rules.shaping, algorithm)
        rows = (self.buffer_size, self.n_envs)
        self._labels = np.zeros((*rows, math.ceil(len(inputs(machine)) / 8)), dtype=np.uint8)
        self._env_rewards = np.zeros(rows, dtype=np.float32)
        self._env_terminated = np.zeros(rows, dtype=bool)
        self._amounts = np.zeros((*rows, len(self._rules.functions)), dtype=np.float32)
        self._values = np.zeros((*rows, 2, len(self._rules.variables)))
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
        steps = list(map(details_of, infos))
        if not self._settings:
            if (algorithm := calling_algorithm()) is None:
                raise SpecError(
                    "Outside a Stable-Baselines3 algorithm, the buffer needs the task: give it the "
                    "machine, shaping and env_reward that you gave to rs.wrap."
                )
            given = {name: value for name, value in self._given.items() if value}
            self._take([each | given for each in wrapped_settings(algorithm)], algorithm)
        for env, (info, step) in enumerate(zip(infos, steps, strict=True)):
            row = self.pos, env
            self._check_settings(step["settings"])
            state = self._rules.one_state(obs["machine"][env].reshape(self._states.shape))
            ended = self._check_step(step, state, reward[env].item())
            true = [name in step["label"] for name in inputs(self._rules.machine)]
            self._labels[row] = np.packbits(np.array(true, dtype=bool))
            self._env_rewards[row] = step["env_reward"] if self._rules.env_reward else 0
            # A wrapper outside the machine's may end the episode too, whatever the state.
            ended_outside = done[env] and not ended and not info.get("TimeLimit.truncated")
            self._env_terminated[row] = step["env_terminated"] or ended_outside
            if self._rules.functions:
                self._amounts[row] = self._function_amounts(env, step, bool(done[env]))
            if self._rules.margins:
                self._values[row] = step["values"]
            if self._rules.has_extra_potential:
                self._experiences[row] = step["experience"]._replace(action=None, info={})
        position = self.pos
        super().add(obs, next_obs, action, reward, done, infos)
        self.timeouts[position] = [
            step["env_truncated"] or info.get("TimeLimit.truncated", False)
            for info, step in zip(infos, steps, strict=True)
        ]

    def _get_samples(  # type: ignore[override]
        self, batch_inds: NDArray[Any], env: VecNormalize | None = None
    ) -> DictReplayBufferSamples:
        # Stable-Baselines3 seeds NumPy's global generator.
        envs = np.random.randint(self.n_envs, size=len(batch_inds))
        first_state = self._states.draw(self.observations["machine"][batch_inds, envs])
        last, state, going = batch_inds.copy(), first_state.copy(), np.arange(len(batch_inds))
        returns, discounts = np.zeros(len(last), np.float32), np.ones(len(last), np.float32)
        dones = np.zeros(len(last), np.float32)
        for ahead in range(self.n_steps):
            if ahead:
                going = going[(dones[going] == 0) & self._goes_on(last[going], envs[going])]
                last[going] = (last[going] + 1) % self.buffer_size
            step = self._replay(last[going], envs[going], state[going])
            reward = self._normalize_reward(step.reward.astype(np.float32)[:, None], env)[:, 0]
            returns[going] += discounts[going] * reward
            discounts[going] *= self.gamma
            state[going] = step.state
            dones[going] = step.terminated if self.handle_timeout_termination else step.done

        def observe(stored: dict[str, NDArray[Any]], at: Indices, q: Indices) -> dict[str, Any]:
            batch = {key: values[at, envs] for key, values in stored.items()}
            batch["machine"][:] = q.reshape(len(q), -1)
            normalised: Any = self._normalize_obs(batch, env)
            return {key: self.to_torch(values, copy=False) for key, values in normalised.items()}

        return DictReplayBufferSamples(
            observations=observe(self.observations, batch_inds, first_state),
            actions=self.to_torch(self.actions[batch_inds, envs]),
            next_observations=observe(self.next_observations, last, state),
            dones=self.to_torch(dones[:, None]),
            rewards=self.to_torch(returns[:, None]),
            **({"discounts": self.to_torch(discounts[:, None])} if self.n_steps > 1 else {}),
        )

    def _replay(self, positions: Indices, envs: Indices, state: Indices) -> Transition:
        """These stored steps, as taken in these machine states."""
        rules, rows = self._rules, (positions, envs)
        experiences: Any = self._experiences[rows] if rules.has_extra_potential else ()
        names = inputs(rules.machine)
        truths = np.unpackbits(self._labels[rows], axis=1, count=len(names))
        terminated, truncated = self._env_terminated[rows], self.timeouts[rows].astype(bool)
        return rules.step_batch(
            state,
            rules.moves(state, dict(zip(names, truths.T, strict=True)), terminated | truncated),
            self._env_rewards[rows],
            terminated,
            truncated,
            amounts=self._amounts[rows],
            experiences=experiences,
            values=self._values[rows].swapaxes(0, 1) if rules.margins else None,
        )

    def _goes_on(self, positions: Indices, envs: Indices) -> Mask:
        """Whether the next stored step is of the same episode."""
        following = (positions + 1) % self.buffer_size
        goes_on: Mask = (self.dones[positions, envs] == 0) & (following != self.pos)
        # A new call of `learn` resets the environments, and leaves no other trace.
        for key, after in self.next_observations.items():
            same = after[positions, envs] == self.observations[key][following, envs]
            goes_on &= same.all(axis=tuple(range(1, same.ndim)))
        return goes_on

    def __getstate__(self) -> dict[str, Any]:
        """What is saved names only the classes of the settings that the user gave."""
        derived = "_rules", "_states", "_payable", "_settings", "_given"
        state = {name: value for name, value in vars(self).items() if name not in derived}
        settings = self._settings, self._given
        try:
            saved = cloudpickle.dumps(settings)  # Lambdas too, as in a saved model.
        except (TypeError, pickle.PicklingError):
            saved = pickle.dumps(settings)  # A function by its name, whatever it refers to.
        return {**state, "_version": _VERSION, "_saved": saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(version := state.pop("_version", 1), _VERSION)
        if version == 1:
            del state["_step"]
            state["_settings"] = {name: getattr(state["_rules"], name) for name in SETTINGS}
        settings: Any = (
            ([state["_settings"]], {}) if version < 3 else pickle.loads(state.pop("_saved"))
        )
        vars(self).update(state)
        self._settings, self._given = settings
        if self._settings:
            self._follow(self._settings)

    def _follow(self, settings: list[dict[str, Any]]) -> None:
        self._settings, self._rules = settings, rules_for(**settings[0])
        self._states = counterfactual_states(self._rules)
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
            self._follow([each | {"terminate": theirs[3]} for each in self._settings])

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
        if rules.margins and "values" not in step:
            raise _mismatch("shaping", "kind='margin'", "another")
        experience, (before, after) = step.get("experience", _UNSEEN), step.get("values", (0, 0))
        from_env = step["env_reward"], step["env_terminated"], step["env_truncated"]
        potential = rules.potential(experience.obs, state, before)
        ours = rules.step(
            state, step["label"], experience, *from_env, potential, step["rewards"], after
        )
        if ours.state != step["next_state"] or len(ours.paid - rules.costs) != len(step["rewards"]):
            raise _mismatch("machine", repr(rules.machine), "another")
        if not math.isclose(ours.reward, reward, rel_tol=1e-5, abs_tol=1e-6):
            raise SpecError(
                f"The environment paid {reward:g} for a step, but the buffer's settings give "
                f"{ours.reward:g}: a mismatch. Wrap all environments alike, leave the settings out "
                "of replay_buffer_kwargs, and change rewards only inside rs.wrap or by "
                "VecNormalize."
            )
        return bool(ours.terminated)

    def _function_amounts(self, env: int, step: dict[str, Any], is_last: bool) -> list[float]:
        """What each function would pay on this step. It is asked only if some state pays it."""
        # Each environment may have been wrapped with functions of its own.
        machine, key = (
            self._settings[env % len(self._settings)]["machine"],
            (step["label"], is_last),
        )
        if (payable := self._payable.get(key)) is None:
            payable = self._states.may_pay(*key)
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


def _counted(states: Any) -> str:
    return f"factors of {states.nvec.tolist()} states" if states.shape else f"{states.n} states"


def _mismatch(setting: str, ours: object, theirs: object) -> SpecError:
    return SpecError(
        f"A mismatch in {setting}: the replay buffer has {ours}, but the environment was wrapped "
        f"with {theirs}. Wrap all environments alike, and leave the settings out of "
        "replay_buffer_kwargs: the buffer takes them from the environment."
    )
