"""`rs.train`: check the arguments, run the learner, and report on what it saw."""

import pkgutil
import reprlib
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.agents.agent import Agent, LearningCurve
from rewardspec.agents.lesson import Lesson
from rewardspec.analysis.check import warn_once
from rewardspec.arguments import discount_factor, whole_number
from rewardspec.errors import RewardWarning, SpecError, did_you_mean
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import RewardMachine
from rewardspec.shaping import Shaping
from rewardspec.wrappers.potential import require_discount

METHODS = {
    **dict.fromkeys(["ql", "qrm", "lpopl", "crm", "hrm"], "rewardspec.agents.qlearning:learn"),
    "rmax": "rewardspec.agents.rmax:learn",
    **dict.fromkeys(["deep-qrm", "dqn"], "rewardspec.agents.deep:learn"),
}
"""Where each method's `learn(lesson, **settings)` is. It is imported only when it is asked for."""


def train(
    env: gym.Env[Any, Any],
    tasks: RewardMachine | Iterable[RewardMachine],
    labels: Labels = None,
    *,
    method: str = "qrm",
    steps: int,
    gamma: float = 0.9,
    shaping: Shaping | None = None,
    seed: int = 0,
    evaluate_every: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Agent:
    """Learn one task, or several at once, and return the agent.

    Args:
        env: The bare environment, not one from `rs.wrap`. Its own rewards are ignored.
        tasks: A machine, or a list of them.
        labels: As for `rs.wrap`.
        method: With tables, `"ql"`, `"qrm"`, `"lpopl"`, `"crm"`, `"hrm"` or `"rmax"`; with
            networks, `"deep-qrm"` or `"dqn"`.
        steps: How many times `env.step` is called.
        gamma: The discount.
        shaping: An `rs.Shaping` with the same discount.
        seed: Seeds the learner and the environment.
        evaluate_every: Test the greedy policy this often, for `agent.curve`. The tests run on a
            copy of the environment, and do not change what is learned.
        progress: Called now and then with the steps done and the steps in all.
        **settings: The method's own; `preset="paper"` gives those of the 2019 paper.
    """
    if not isinstance(method, str) or method not in METHODS:
        hint = did_you_mean(str(method), METHODS)
        if str(method).lower().endswith("rs"):
            hint = " For shaping, add shaping=rs.Shaping(gamma), or --shaping."
        raise SpecError(f"The methods are {', '.join(METHODS)}; not {method!r}.{hint}")
    machines, gamma = as_machines(tasks), discount_factor(gamma)
    _require_bare(env)
    require_discount(env, gamma)
    if not isinstance(shaping, Shaping | None):
        raise SpecError(f"shaping is rs.Shaping(gamma), or None; not {shaping!r}.")
    if shaping:
        shaping.require_discount(gamma)
    if not (progress is None or callable(progress)):
        raise SpecError(f"progress is a function of (done, total), or None; not {progress!r}.")
    lesson = Lesson(
        env,
        machines,
        labels,
        Labeller(labels, machines),
        method,
        whole_number(steps, "steps"),
        gamma,
        shaping,
        whole_number(seed, "seed", least=0),
        None if evaluate_every is None else whole_number(evaluate_every, "evaluate_every"),
        progress,
    )
    for machine in machines:
        warn_once(machine, shaping)

    agent: Agent = pkgutil.resolve_name(METHODS[method])(lesson, **settings)

    agent.method, agent.gamma = method, gamma
    returns = np.array(list(lesson.tests.values()), float).reshape(-1, len(machines))
    agent.curve = LearningCurve(np.array(list(lesson.tests), np.int64), returns)
    agent.never_true = tuple(sorted(set(lesson.labeller.propositions) - lesson.seen))
    if agent.never_true:
        unused = textwrap.shorten(", ".join(map(repr, lesson.labeller.unused_names())), 200)
        warnings.warn(
            f"These propositions never became true in {lesson.steps:,} steps of training: "
            f"{', '.join(map(repr, agent.never_true))}. Check their labels, or train for longer."
            + (f" The labels have names that no task uses: {unused}." if unused else ""),
            RewardWarning,
            stacklevel=2,
        )
    return agent


def as_machines(tasks: RewardMachine | Iterable[RewardMachine]) -> tuple[RewardMachine, ...]:
    is_list = isinstance(tasks, Iterable) and not isinstance(tasks, str | Mapping)
    given = tuple(tasks) if is_list else (tasks,)  # type: ignore[arg-type]
    machines = tuple(task for task in given if isinstance(task, RewardMachine))
    if not given or len(machines) < len(given):
        raise SpecError(
            "tasks is a machine or a list of machines, made with rs.compile(formula) or "
            f"rs.load(path); not {reprlib.repr(tasks)}."
        )
    return machines


def _require_bare(env: gym.Env[Any, Any]) -> None:
    if not isinstance(env, gym.Env):
        raise SpecError(
            "rs.train takes one Gymnasium environment, such as gym.make('FrozenLake-v1'); "
            f"not {reprlib.repr(env)}."
        )
    outer, inner = (
        isinstance(space, gym.spaces.Dict) and "machine" in space.spaces
        for space in (env.observation_space, getattr(env.unwrapped, "observation_space", None))
    )
    if outer and not inner:
        raise SpecError(
            "This environment already has a machine in its observations. rs.train runs the tasks "
            "itself, so give it the bare environment, not the result of rs.wrap."
        )
