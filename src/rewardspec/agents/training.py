"""`rs.train`: check the arguments, run the learner, and report on what it saw."""

import pkgutil
import reprlib
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, overload

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from rewardspec.agents.agent import Agent
from rewardspec.agents.any_task import open_tasks
from rewardspec.agents.batches import as_one
from rewardspec.agents.run import TrainingRun, variables_for
from rewardspec.agents.view import MaskedView
from rewardspec.analysis.check import warn_once
from rewardspec.analysis.solver.diagnosis import why_hopeless
from rewardspec.analysis.solver.solve import quick_solutions
from rewardspec.arguments import discount_factor, finite, function_of, instance_of, whole_number
from rewardspec.budget import within_memory
from rewardspec.errors import RewardWarning, SpecError, did_you_mean
from rewardspec.labels import Labels
from rewardspec.lazy import require_whole
from rewardspec.machine import Machine, RewardMachine, guesses, refuse_named_guess
from rewardspec.product.environments import episode_limit, explaining_steps, with_step
from rewardspec.shaping import Shaping
from rewardspec.wrappers.potential import require_discount
from rewardspec.wrappers.shield import shielded
from rewardspec.wrappers.shield.guards import Predict
from rewardspec.wrappers.vector import VectorReward

METHODS = {
    **dict.fromkeys(["ql", "qrm", "lpopl", "crm", "hrm"], "rewardspec.agents.tabular.learn"),
    "rmax": "rewardspec.agents.rmax.learn",
    **dict.fromkeys(["deep-qrm", "dqn", "sac"], "rewardspec.agents.deep.learn"),
    "universal": "rewardspec.agents.universal.learn",
}
"""The module with each method's `learn(run, **settings)`, imported only when it is asked for.

It may also have `learn_together(runs, **settings)`, which returns `None` for runs that it cannot.
"""

_WITH_NETWORKS = ("deep-qrm", "dqn", "sac", "universal")
_ALREADY_WRAPPED = (
    "This environment already has a machine in its observations. rs.train runs the tasks itself, "
    "so give it the bare environment, not the result of rs.wrap."
)
_REPORTS = 20
_HORIZONS_IN_AN_EPISODE = 20
_MOST_TRANSITIONS = 500_000  # For the optimum, which should cost about a second at most.

Environment = Any
"""Gymnasium's `Env`, `VectorEnv` or `FuncEnv`; or one of gymnax, alone or with its parameters."""
Tasks = RewardMachine | Iterable[RewardMachine]
AnyTasks = Tasks | Callable[[np.random.Generator], RewardMachine] | None


@overload
def train(
    env: Environment,
    tasks: AnyTasks,
    labels: Labels = None,
    *,
    steps: int,
    seed: int = 0,
    **more: Any,
) -> Agent: ...


@overload
def train(
    env: Environment,
    tasks: AnyTasks,
    labels: Labels = None,
    *,
    steps: int,
    seed: Sequence[int],
    **more: Any,
) -> list[Agent]: ...


def train(
    env: Environment,
    tasks: AnyTasks,
    labels: Labels = None,
    *,
    method: str = "qrm",
    steps: int,
    gamma: float = 0.9,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    shield: RewardMachine | None = None,
    predict: Predict | None = None,
    action_mask: bool = False,
    seed: int | Sequence[int] = 0,
    evaluate_every: int | None = None,
    optimum: bool = True,
    progress: Callable[[int, int], None] | None = None,
    report: Callable[[dict[str, Any]], None] | None = None,
    **settings: Any,
) -> Agent | list[Agent]:
    """Learn one task, or several at once.

    Args:
        env: A Gymnasium environment, not one from `rs.wrap`; a vector environment; or, in JAX, a
            Gymnasium `FuncEnv` or what `gymnax.make` returns.
        tasks: A machine, or a list of them. For `"universal"` the list may be empty, or there may
            be a function from a NumPy generator to a machine.
        labels: As for `rs.wrap`.
        method: Tabular: `"ql"`, `"qrm"`, `"lpopl"`, `"crm"`, `"hrm"` or `"rmax"`. With a neural
            network: `"deep-qrm"`, or its plain baselines, `"dqn"` for discrete actions and `"sac"`
            for continuous ones. `"universal"` makes one agent for any task, given later to
            `agent.add_task`.
        steps: How many steps to take in the environment.
        gamma: The discount factor. For a goal that never ends, a table discounts laps by it, and
            other steps by 1 − (1 − γ)², as `rs.solve` does.
        shaping: An `rs.Shaping` with the same discount factor.
        env_reward: The weight of the environment's own reward, as for `rs.wrap`.
        shield: A safety rule, as for `rs.wrap`. No action that it masks is taken, or counted on.
        predict: For a shield with no model, as for `rs.wrap`.
        action_mask: Whether to obey the environment's own `info["action_mask"]` in the same way.
        seed: Seeds the learner and the environment. A list of seeds gives an agent for each; on a
            `FuncEnv`, the deep methods train them as one batch.
        evaluate_every: Evaluate the greedy policy this often, for `agent.curve`. The policies are
            kept, and run in `env` once training is over, so this does not change what is learned.
        optimum: Whether the curve also gets the optimal return, where `rs.solve` finds it quickly.
            A warning then says why, if no training could succeed.
        progress: Called now and then with the steps done and the steps in all.
        report: Called with each point of the curve while training goes on, as a dictionary of
            `step`, `seed`, `success` and `return`; for several tasks, those are means, beside
            `success_0`, `return_0` and so on. Policies are then evaluated between training
            episodes, by default 20 times.
        **settings: Those of the method, listed below. The manual's pages on learners, deep
            learners and the universal agent give their defaults.

    Settings:
        max_episode_steps: Where to truncate an episode, if the environment has not.
        evaluate_episodes: The episodes for each task in an evaluation.
        max_memory: The most bytes for tables, networks and the replay buffer.
        preset: `"paper"` makes the settings of the 2019 paper the defaults. Not for `rmax` or
            `universal`.
        epsilon: The probability of a random action. Not for `rmax`.

    Tabular settings:
        explore: The share of steps for episodes that seek the least recently tried actions.
        replay: Whether to learn from each episode once more, backwards.
        step_size: The learning rate α. By default it adapts to each action's outcomes.
        initial_q: Where Q-values start.
        ties: Of equally good actions, take the `"least tried"` or the `"first"`.

    Deep settings:
        network: `"shared"` is one trunk with a head for each machine state. `"separate"` is a
            network for each machine state in `deep-qrm`, and for each task in `dqn`.
        hidden: The widths of the hidden layers.
        encode: Whether to normalise observations as they come, and read images by convolutions.
        bounded: Whether to learn each value as a share of the range of returns, if that is known.
        first_gamma: The discount at the start, which rises to `gamma` if that is higher.
        learning_rate: Adam's learning rate.
        anneal: Whether the learning rate falls to 0 over the run.
        clip: Whether to clip the gradient's norm.
        batch_size: The steps in one update.
        buffer_size: The steps in the replay buffer.
        prioritised: Whether to use prioritised replay.
        warm_up: The steps before the first update.
        update_every: The steps between updates.
        target_every: The updates between changes of the target network.
        target_rate: How far the target network moves towards the online one; 1 is a copy.
        epsilon_fall: The share of the run over which ε falls from 1 to `epsilon`.
        hold: The most steps for which one random action is held.
        borrow: At first, the share of steps on which `deep-qrm` acts as in another machine state.
        hope: With discrete actions, the share of the best return that `deep-qrm` at first credits
            to a step that brings a task's reward nearer.
        start_from: A deep agent, perhaps a loaded one, whose networks go on training.
        keep_best: Return each task's best network so far, and not the last. Off by default.
        checkpoint: A file for the run's state, from which the same call resumes.
        checkpoint_every: The steps between checkpoints.

    Universal settings:
        propositions: All the names that tasks may use. The default is as for `rs.wrap`.
        updates: How many times the network is updated in all. `hidden`, `learning_rate` and
            `batch_size` are as above.
        stride: For how many steps an action is held in training. By default, it adapts.

    Returns:
        An `rs.Agent`; for a list of seeds, a list of them.

    Example:
        >>> task = rs.compile("F(coffee & F office)", pay="once", exclusive=True)
        >>> office = gym.make("rewardspec/Office-v0")
        >>> agent = rs.train(office, task, steps=10_000, evaluate_every=1_000)
        >>> agent
        <Agent: qrm, 1 task, success 100%, return 0.282, optimum 0.282>
    """
    if not isinstance(method, str) or method not in METHODS:
        hint = did_you_mean(str(method), METHODS)
        if str(method).lower().endswith("rs"):
            hint = " For shaping, add shaping=rs.Shaping(gamma), or --shaping."
        raise SpecError(f"The methods are {', '.join(METHODS)}; not {method!r}.{hint}")
    if method == "universal":
        env = env if isinstance(env, VectorEnv) else _bare(env)
        machines, later = open_tasks(env, tasks, labels, settings.get("propositions"))
    else:
        machines, later = as_machines(tasks), None
    gamma = discount_factor(gamma)
    instance_of(shaping, Shaping | None, "shaping is rs.Shaping(gamma), or None")
    instance_of(action_mask, bool, "action_mask is True or False")
    if guesses(*machines):
        refuse_named_guess(machines)
    if isinstance(env, VectorEnv):
        if shield is not None or (
            action_mask and env.num_envs > 1 and method not in _WITH_NETWORKS
        ):
            what = "shield" if shield is not None else f"action_mask with {method!r}"
            raise SpecError(f"{what} takes a single environment, not a vector of them.")
        read = [later.reader] if later else machines
        env, labels = _from_vector(env, read, labels, method, shaping), None
    env = shielded(_bare(env), shield, labels, predict)
    require_discount(env, gamma)
    if shaping:
        shaping.require_discount(gamma)
    if not (progress is None or callable(progress)):
        raise SpecError(f"progress is a function of (done, total), or None; not {progress!r}.")
    steps, several = whole_number(steps, "steps"), _is_list(seed)
    every = None if evaluate_every is None else whole_number(evaluate_every, "evaluate_every")
    if report is not None:
        function_of(report, "report", "point")
        every = every or -(-steps // _REPORTS)
    seeds = [whole_number(each, "seed", least=0) for each in (seed if several else [seed])]  # type: ignore[union-attr]
    if not seeds:
        raise SpecError("seed is a whole number or a list of them, but the list is empty.")
    weight = finite(env_reward, "env_reward, the weight of the environment's reward,")
    problem = env, machines, labels, method, steps, gamma, shaping
    view = MaskedView.of(env, action_mask)
    rest = every, progress, report, weight, later, view
    runs = [TrainingRun(*problem, each, *rest) for each in seeds]
    labeller = runs[0].labeller
    for machine in machines:
        if isinstance(machine, RewardMachine):
            warn_once(machine, shaping, weight)

    if method in _WITH_NETWORKS and settings.get("preset") is None:
        _warn_of_short_sight(env, gamma, settings.get("max_episode_steps"))

    agents = _learn(pkgutil.resolve_name(METHODS[method]), runs, settings)
    # The solver knows no mask, and laps are not discounted as the curve's returns are.
    is_solvable = all(type(task) is RewardMachine for task in machines) and not view
    if every and optimum and machines and is_solvable and not runs[0].has_laps:
        _add_optima(agents, runs[0], episode_limit(env, settings.get("max_episode_steps")))

    kept_away = shield.propositions if shield else ()
    if never_true := sorted(
        {*labeller.propositions}.difference(kept_away, *(r.seen for r in runs))
    ):
        warnings.warn(
            labeller.never_true_message(never_true, f"{steps:,} steps of training")
            + " If they are right, train for longer, or allow longer episodes.",
            RewardWarning,
            stacklevel=2,
        )
    return agents if several else agents[0]


def as_machines(tasks: AnyTasks) -> tuple[RewardMachine, ...]:
    given: tuple[Any, ...] = tuple(tasks) if _is_list(tasks) else (tasks,)  # type: ignore[arg-type]
    for task in given:
        require_whole(task, "Learning a value for each machine state")
    if not given or not all(isinstance(task, Machine) for task in given):
        raise SpecError(
            "tasks is a machine or a list of machines, made with rs.compile(formula) or "
            f"rs.load(path); not {reprlib.repr(tasks)}."
            + " Only rs.train(..., method='universal') takes no task, or a sampler."
            * (not given or tasks is None or callable(tasks))
        )
    return given


def _warn_of_short_sight(env: gym.Env[Any, Any], gamma: float, given: Any) -> None:
    """A table tells the smallest values apart, but in a network they drown."""
    limit = episode_limit(env, given if isinstance(given, Real) and given > 0 else sys.maxsize)  # type: ignore[arg-type, operator]
    if limit < sys.maxsize and round(limit * (1 - gamma), 6) >= _HORIZONS_IN_AN_EPISODE:
        better = max(0.99, round(1 - 5 / limit, 3))
        warnings.warn(
            f"The discount gamma={gamma} looks about {1 / (1 - gamma):.0f} steps ahead, but an "
            f"episode may last {limit:,}. A network will not notice a reward that is much further "
            f"off than that. Unless rewards are always near, try gamma={better}.",
            RewardWarning,
            stacklevel=3,
        )


def _add_optima(agents: list[Agent], run: TrainingRun, limit: int) -> None:
    problem = run.env, run.tasks, run.labels, run.gamma
    solutions = quick_solutions(*problem, _MOST_TRANSITIONS, limit, run.env_reward)
    for task, (model, best) in enumerate(solutions or ()):
        for agent in agents:
            agent.curve.optimum[task] = model.from_start(best.values)
        if any(agent.curve.success[-1, task] for agent in agents):
            continue
        if cause := why_hopeless(model, run.tasks[task], best, run.gamma, limit):
            name = "the task" if len(run.tasks) == 1 else f"task {task}"
            warnings.warn(f"The agent fails at {name}: {cause}", RewardWarning, stacklevel=3)


@within_memory("rs.train")
@explaining_steps()
def _learn(module: Any, runs: list[TrainingRun], settings: Mapping[str, Any]) -> list[Agent]:
    together = getattr(module, "learn_together", None) if len(runs) > 1 else None
    if together and (agents := together(runs, **settings)):
        return list(agents)

    def report(progress: Callable[[int, int], None], before: int, done: int, each: int) -> None:
        progress(before * each + done, len(runs) * each)

    for number, run in enumerate(runs):
        run.progress = run.progress and partial(report, run.progress, number)
    return [module.learn(run, **settings) for run in runs]


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _from_vector(
    env: VectorEnv[Any, Any, Any],
    tasks: Sequence[RewardMachine],
    labels: Labels,
    method: str,
    shaping: Shaping | None,
) -> gym.Env[Any, Any]:
    if isinstance(env, VectorReward):
        raise SpecError(_ALREADY_WRAPPED)
    if method not in _WITH_NETWORKS and env.num_envs > 1:
        warnings.warn(
            f"{method!r} learns from the first of the {env.num_envs} environments alone, so it is "
            "quicker with a single one. The deep methods use them all.",
            RewardWarning,
            stacklevel=3,
        )
    return as_one(env, tasks, labels, variables_for(tasks, shaping))


def _bare(env: Environment) -> gym.Env[Any, Any]:
    if not isinstance(env := with_step(env), gym.Env):
        raise SpecError(
            "rs.train takes a Gymnasium environment, such as gym.make('FrozenLake-v1'); "
            f"not {reprlib.repr(env)}."
        )
    outer, inner = (
        isinstance(space, gym.spaces.Dict) and "machine" in space.spaces
        for space in (env.observation_space, getattr(env.unwrapped, "observation_space", None))
    )
    if outer and not inner:
        raise SpecError(_ALREADY_WRAPPED)
    return env
