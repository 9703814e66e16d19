"""Our agents, Stable-Baselines3 models and plain functions, as one kind of policy."""

import inspect
import reprlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.analysis.check import count_as_checked
from rewardspec.analysis.diff import diff
from rewardspec.analysis.solver.safety import name_of_rule
from rewardspec.analysis.solver.solve import Solution
from rewardspec.arguments import function_of, index
from rewardspec.errors import Error, SpecError
from rewardspec.labels import Labels
from rewardspec.lazy import require_whole
from rewardspec.machine import RewardMachine, inputs
from rewardspec.product.environments import wrappers_of
from rewardspec.wrappers.shield import Shielded, shield_of
from rewardspec.wrappers.single import MachineReward


def wrapper_of(env: gym.Env[Any, Any], labels: Labels) -> MachineReward | None:
    """The machine's wrapper, if the environment has one."""
    wrapper = next((layer for layer in wrappers_of(env) if isinstance(layer, MachineReward)), None)
    if wrapper is not None and labels is not None:
        raise SpecError("This environment is already wrapped with its labels. Leave `labels` out.")
    return wrapper


def under_own_shield(env: gym.Env[Any, Any], agent: Any, labels: Labels) -> Any:
    """A bare environment with the shield that an agent was trained under, if any."""
    view = getattr(agent, "_view", None)
    if view is None or view.rule is None or shield_of(env):
        _require_same_rule(env, agent)
        return env
    if view.is_one_step and view.predict is None:
        raise SpecError(
            "This agent was trained under a shield with predict=, which its file does not keep. "
            "Give that again: rs.wrap(env, task, labels, shield=agent.shield, predict=...), or "
            "--predict in the shell."
        )
    return Shielded(env, view.rule, labels, view.predict)


def task_of(agent: Any, task: int) -> Any:
    if not is_agent(agent):
        raise SpecError(
            "Only an agent from rs.train knows its task. For another policy, pass the wrapped "
            "environment: rs.wrap(env, machine, labels)."
        )
    return agent.tasks[task_number(task, len(agent.tasks))]


def task_number(task: Any, count: int) -> int:
    if not count or isinstance(task, RewardMachine):
        raise SpecError(
            ("task= takes a number." if count else "This agent has no task yet.")
            + " Give it a machine with task = agent.add_task(machine) or, in the shell, --spec."
        )
    return index(task, "This agent's tasks", count)


class Actor:
    """A policy in a wrapped environment."""

    def __init__(
        self, policy: Any, env: gym.Env[Any, Any], wrapper: MachineReward, task: int
    ) -> None:
        self._policy, self._env, self._wrapper = policy, env, wrapper
        self._act: Callable[[Any, dict[str, Any]], Any]
        self._memory, self._is_first = None, True
        # Outer wrappers that keep the space, as noise does, apply to a policy for the bare one too.
        self._keeps_space = env.observation_space == wrapper.observation_space
        self._task, self._has_many = task, wrapper._rewardspec_has_many_tasks
        if self._has_many and task != 0:
            raise SpecError(
                "This environment draws a task for each episode, so leave task= out. To run one "
                "task, wrap with that alone: rs.wrap(env, [machine], labels, propositions=...)."
            )
        self._takes_task = is_agent(policy) and (
            self._has_many or getattr(policy, "follows_any_task", False)
        )
        if is_agent(policy):
            if not self._takes_task:
                _require_same_task(task_of(policy, task), wrapper.machine, task)
            _require_same_rule(env, policy)
            act = acting(policy)
            self._act = lambda obs, info: act(*self._bare(obs), self._task, info)
        elif isinstance(solution := getattr(policy, "__self__", policy), Solution):
            if self._has_many:
                raise SpecError(
                    "A solution from rs.solve is for one task, but this environment draws one for "
                    "each episode. Wrap it with the machine that was solved."
                )
            self._act = lambda obs, _: solution.act(*self._bare(obs))
        elif hasattr(policy, "predict"):
            self._keywords = inspect.signature(policy.predict).parameters
            self._is_bare = self._sees_bare_observations()
            self._normaliser = getattr(policy, "get_vec_normalize_env", lambda: None)()
            self._act = self._predict
        elif callable(policy):
            function_of(policy, "A policy that is no agent or model", "obs")
            self._act = lambda obs, _: policy(obs)
        else:
            raise SpecError(
                "The policy is an agent from rs.train, a Stable-Baselines3 model, or a function "
                f"from observation to action; not {reprlib.repr(policy)}."
            )

    def step(self, obs: Any, info: dict[str, Any]) -> Any:
        """Take the policy's action in the environment."""
        action = self._act(obs, info)
        # A model gives a discrete action as an array without axes, which cannot be a key.
        action = action[()] if isinstance(action, np.ndarray) else action
        try:
            return self._env.step(action)
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            if isinstance(error, Error) or self._env.action_space.contains(action):
                raise
            raise SpecError(
                f"The policy gave {reprlib.repr(action)}, which is not one of the environment's "
                f"actions, {self._env.action_space} ({type(error).__name__}: {error})."
            ) from error

    def _bare(self, obs: Any) -> tuple[Any, int]:
        wrapper = self._wrapper
        if not self._keeps_space:
            return wrapper.bare_obs, wrapper.machine_state
        state = (
            wrapper.machine_state if self._has_many else wrapper._rules.one_state(obs["machine"])
        )
        return wrapper._observations.bare(obs), state

    def begin(self, seed: int | None) -> None:
        """Start an episode. A policy that samples from the action space is seeded with it."""
        self._memory, self._is_first = None, True
        if self._takes_task:
            machine, known = self._wrapper.machine, self._policy.tasks
            if machine not in known:
                count_as_checked(machine)  # The wrapper has said all that is worth saying.
                self._policy.add_task(machine)
            self._task = self._policy.tasks.index(machine)
        if seed is not None:
            # With the environment's own seed, the two would draw the same numbers.
            self._env.action_space.seed(int(np.random.default_rng([seed, 1]).integers(2**63)))
        start_episode(self._policy)

    def _predict(self, obs: Any, info: dict[str, Any]) -> Any:
        obs = self._bare(obs)[0] if self._is_bare else obs
        if self._normaliser is not None:
            obs = self._normaliser.normalize_obs(obs)
        keywords: dict[str, Any] = {"deterministic": True}
        if "episode_start" in self._keywords:
            keywords |= {"state": self._memory, "episode_start": np.array([self._is_first])}
        if "action_masks" in self._keywords:
            keywords["action_masks"] = self._action_mask(info)
        (action, self._memory), self._is_first = self._policy.predict(obs, **keywords), False
        return action

    def _action_mask(self, info: dict[str, Any]) -> Any:
        if self._env.has_wrapper_attr("action_masks"):
            return np.array(self._env.get_wrapper_attr("action_masks")(), bool)
        if "action_mask" in info:
            return np.array(info["action_mask"], bool)
        raise SpecError(
            "This model masks its actions, but the environment has neither an action_masks() "
            "method nor info['action_mask']. Wrap it as in training, as with ActionMasker. To do "
            "without masks, pass lambda obs: model.predict(obs, deterministic=True)[0]."
        )

    def _sees_bare_observations(self) -> bool:
        """A baseline may have been trained with no machine in its observations."""
        model, env = self._policy, self._env
        seen, done = (getattr(model, name, None) for name in ("observation_space", "action_space"))
        if seen is None or done is None:
            return False
        is_bare: bool = _layout(seen) != _layout(env.observation_space)
        given = self._wrapper.env.observation_space if is_bare else env.observation_space
        if (_layout(seen), _layout(done)) != (_layout(given), _layout(env.action_space)):
            raise SpecError(
                f"The model was trained on the observations {seen} and the actions {done}, but "
                f"this environment has {env.observation_space} and {env.action_space}. Give it the "
                "task and the wrappers of training; for those of a VecEnv, Gymnasium's equivalents."
                + " With many tasks, give both the same propositions=[...]."
                * self._has_many
            )
        return is_bare


def acting(agent: Any) -> Callable[[Any, int, int, dict[str, Any]], Any]:
    """An agent's `act`, which is given the latest `info` only if it obeys a mask."""
    if getattr(agent, "_view", None):
        return agent.act  # type: ignore[no-any-return]
    return lambda obs, q, task, _: agent.act(obs, q, task)


def start_episode(policy: Any) -> None:
    if callable(reset := getattr(policy, "reset", None)):
        reset()


def _layout(space: gym.Space[Any]) -> Any:
    """What a network depends on. A model may put an image's channels first by itself."""
    if isinstance(space, gym.spaces.Dict):
        return {key: _layout(part) for key, part in space.spaces.items()}
    counts: Any = getattr(space, "n", getattr(space, "nvec", None))
    return sorted(space.shape or ()), np.ravel(counts).tolist()


def is_agent(policy: Any) -> bool:
    return hasattr(policy, "tasks") and hasattr(policy, "act")


def _require_same_rule(env: gym.Env[Any, Any], agent: Any) -> None:
    """An agent that observes the state of its rule would misread that of another."""
    view, shield = getattr(agent, "_view", None), shield_of(env)
    if view and view.memory > 1 and not (shield and diff(shield.rule, view.rule) is None):
        raise SpecError(
            f"This agent observes the state of its shield's rule, {name_of_rule(view.rule)}. Wrap "
            "the environment with that one: shield=agent.shield."
        )


def _require_same_task(learnt: Any, shown: Any, task: int) -> None:
    require_whole(shown, "An agent of this method")
    if (inputs(learnt), learnt.num_states) != (inputs(shown), shown.num_states):
        raise SpecError(
            f"The environment is wrapped with {shown!r}, but the agent's task {task} is "
            f"{learnt!r}. Choose the right one with task=."
        )
