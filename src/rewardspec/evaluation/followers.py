"""Any deterministic policy as a function of an observation and a machine's state."""

import inspect
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rewardspec.analysis.check.report import called
from rewardspec.analysis.diff import diff
from rewardspec.analysis.solver.real_world import name_of
from rewardspec.analysis.solver.solve import Solution
from rewardspec.errors import SpecError
from rewardspec.evaluation.policies import is_agent, start_episode
from rewardspec.machine import RewardMachine
from rewardspec.product.step import Rules
from rewardspec.wrappers.observations import Observations

_FIRST_QUESTIONS = 100


class Follower(NamedTuple):
    """A policy, with the rules of the machine whose states it is given."""

    act: Callable[[Any, int], Any]
    rules: Rules


def follower_of(policy: Any, machine: RewardMachine, env: Any) -> Follower:
    """An agent or a solution follows its own task. Any other policy follows this one."""
    if inspect.ismethod(policy) and policy.__name__ == "act":
        owner = policy.__self__
        policy = owner if is_agent(owner) or isinstance(owner, Solution) else policy
    if is_agent(policy):
        return _following_agent(policy, machine)
    if isinstance(policy, Solution):
        task, weight = policy._task or (machine, 0.0)
        return Follower(policy.act, Rules(task, env_reward=weight))
    return Follower(_repeatable(_as_function(policy, machine, env)), Rules(machine))


def _following_agent(agent: Any, machine: RewardMachine) -> Follower:
    if (view := getattr(agent, "_view", None)) and view.memory > 1:
        raise SpecError(
            "This agent also sees the state of its shield's rule, which rs.satisfaction does not "
            "follow. Use rs.evaluate."
        )
    task = _number_of(machine, agent)

    def act(obs: Any, q: int) -> Any:
        start_episode(agent)  # The policy must not depend on the order of the questions.
        return agent.act(obs, q, task)

    return Follower(act, Rules(agent.tasks[task], env_reward=getattr(agent, "env_reward", 0.0)))


def _number_of(machine: RewardMachine, agent: Any) -> int:
    if machine in agent.tasks:
        return int(agent.tasks.index(machine))
    if getattr(agent, "follows_any_task", False):
        return int(agent.add_task(machine))
    for number, task in enumerate(agent.tasks):
        if len(agent.tasks) == 1 or diff(task, machine) is None:
            return number
    names = "; ".join(called(task, range(len(task.rewards))) for task in agent.tasks[:10])
    raise SpecError(f"The agent has several tasks, and this is none of them. They are: {names}.")


def _as_function(policy: Any, machine: RewardMachine, env: Any) -> Callable[[Any, int], Any]:
    if isinstance(policy, np.ndarray) and policy.shape[1:] == (machine.num_states,):
        return lambda obs, q: policy[obs, q]
    if not (callable(policy) or hasattr(policy, "predict")):
        raise SpecError(
            "The policy is an agent, a solution from rs.solve, a model with predict, an array "
            "[obs, q], or a function of (obs, q) or of the wrapped observation; not "
            f"{reprlib.repr(policy)}."
        )
    if not (hasattr(policy, "predict") or _takes_one(policy)):
        return policy  # type: ignore[no-any-return]
    space = getattr(env, "observation_space", gym.spaces.Discrete(1))
    wrapped = Observations(space, gym.spaces.Discrete(machine.num_states)).join
    if hasattr(policy, "predict"):
        return lambda obs, q: policy.predict(wrapped(obs, q), deterministic=True)[0]
    return lambda obs, q: policy(wrapped(obs, q))


def _takes_one(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return False
    return True


def _repeatable(act: Callable[[Any, int], Any]) -> Callable[[Any, int], Any]:
    """Asks each question twice, and the first many times, so that chance shows itself."""
    questions = _FIRST_QUESTIONS

    def checked(obs: Any, q: int) -> Any:
        nonlocal questions
        first, *others = (name_of(act(obs, q)) for _ in range(questions))
        questions = max(2, questions // 2)
        for other in set(others) - {first}:
            raise SpecError(
                f"At {obs!r} in state {q}, the policy gave {first!r} and then {other!r}. An exact "
                "probability needs a policy with no chance and no memory. Use rs.evaluate."
            )
        return first

    return checked
