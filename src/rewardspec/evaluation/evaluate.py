"""`rs.evaluate`: how often a policy succeeds, what it earns, and where it stops otherwise."""

import math
import reprlib
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import NormalDist, fmean
from typing import Any, NamedTuple, get_args

import gymnasium as gym
import numpy as np

from rewardspec.arguments import whole_number
from rewardspec.errors import SpecError, printable
from rewardspec.evaluation.outcomes import Judge, Outcome, judge_of
from rewardspec.evaluation.policies import (
    Actor,
    acting,
    start_episode,
    task_of,
    under_own_shield,
    wrapper_of,
)
from rewardspec.evaluation.rollouts import BareRollouts, Rollout, wrapped_rollout
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import Machine, end_rewards, lap_rewards
from rewardspec.product.environments import episode_limit, explaining_steps, with_step
from rewardspec.wrappers.single import MachineReward

_Z = NormalDist().inv_cdf(0.975)
_STOPS_SHOWN = 8
_ENV_REWARD = "env_reward"


class Stop(NamedTuple):
    """Some episodes that did not succeed, and stopped alike.

    Attributes:
        outcome: `"failure"` or `"unfinished"`.
        reason: What stopped them, such as the part of a formula that they broke.
        state: The machine's state when that happened.
        left: What was left to do there, as `machine.describe` says it.
        seed: Replays one of them.
    """

    episodes: int
    outcome: str
    reason: str
    state: int
    left: str
    seed: int


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `rs.evaluate` finds. It prints as a short table.

    Attributes:
        episodes: How many were run.
        success: The share of episodes that succeeded.
        failure: The share that ended without success, or could no longer succeed.
        unfinished: The share that ran out of time while they still could.
        intervals: For each of those three names, its 95% confidence interval (Wilson's).
        steps: The mean length of the successful episodes; NaN if there are none.
        mean_return: The mean undiscounted, unshaped return.
        rewards: The part of that which each reward paid, by name.
        stops: Where the other episodes stopped, commonest first. Each has `episodes`, `outcome`,
            `reason`, `state`, `left` (what was left to do) and a `seed` that replays one.
        notes: Anything else that may explain the result.
        laps: The mean number of laps of a goal that never ends; `None` if the task has none.
        costs: The mean of what each reward with `cost=True` came to, by name.

    Example:
        >>> office = rs.wrap(gym.make("rewardspec/Office-v0"), rs.compile("F mail", pay="once"))
        >>> result = rs.evaluate(office, lambda obs: 0, episodes=5, max_episode_steps=20)
        >>> result.unfinished, result.stops[0].left
        (1.0, 'mail')
    """

    episodes: int
    success: float
    failure: float
    unfinished: float
    intervals: dict[str, tuple[float, float]]
    steps: float
    mean_return: float
    rewards: dict[str, float]
    stops: list[Stop]
    notes: list[str]
    laps: float | None = None
    costs: dict[str, float] = field(default_factory=dict)

    @property
    def mean_cost(self) -> float:
        """The sum of the `costs`."""
        return math.fsum(self.costs.values())

    def __repr__(self) -> str:
        shares = [
            [f"{self.episodes:,} episode{'s' * (self.episodes != 1)}", "share", "95% interval"]
        ]
        for name, (low, high) in self.intervals.items():
            shares.append(
                [name, _percent(getattr(self, name)), f"{_percent(low)} to {_percent(high)}"]
            )
        means = [["steps to succeed", f"{self.steps:.4g}"]] if self.success else []
        if self.laps is not None:
            means = [["laps", f"{self.laps:.4g}"]]
        means.append(["return", _with_parts(self.mean_return, self.rewards)])
        if self.costs:
            means.append(["cost", _with_parts(self.mean_cost, self.costs)])
        blocks = [_table(shares), _table(means)]
        if self.stops:
            stops = [["episodes", "stopped by", "left to do", "seed to replay"]]
            for stop in self.stops[:_STOPS_SHOWN]:
                stops.append([f"{stop.episodes:,}", stop.reason, stop.left, str(stop.seed)])
            if others := sum(stop.episodes for stop in self.stops[_STOPS_SHOWN:]):
                stops.append([f"{others:,}", "(other ways: see .stops)", "", ""])
            blocks.append(_table(stops))
        return "\n\n".join([*blocks, *map(printable, self.notes)])


@explaining_steps()
def evaluate(
    env: gym.Env[Any, Any],
    policy: Any,
    labels: Labels = None,
    *,
    task: int = 0,
    episodes: int = 100,
    seed: int = 0,
    max_episode_steps: int | None = None,
) -> Evaluation:
    """Run a policy, and see how often it succeeds and why it does not.

    Args:
        env: An environment from `rs.wrap`, with any wrappers outside it; or a bare one, if the
            policy is an agent. If it draws a task for each episode, each is judged by its own, and
            an agent is given those that it lacks with `add_task`. A universal agent always takes
            a wrapped environment's task.
        policy: An agent from `rs.train`; a Stable-Baselines3 model, recurrent and masked ones too,
            which acts deterministically; a solution from `rs.solve`; or a function from the wrapped
            observation to an action. If it has a `reset()`, that is called as each episode starts.
        labels: For a bare environment, as in `rs.wrap`.
        task: Which of an agent's tasks to run.
        episodes: How many to run.
        seed: That of the first episode. The seeds of the others are drawn from it.
        max_episode_steps: Where to cut an episode, if the environment's time limit is not sooner.
            With neither, it is cut after 1,000 steps.

    Returns:
        An `rs.Evaluation`, which prints as a table.

    Example:
        >>> office, task = gym.make("rewardspec/Office-v0"), rs.compile("F mail", pay="once")
        >>> result = rs.evaluate(office, rs.train(office, task, steps=5_000))
        >>> result.success, result.mean_return
        (1.0, 1.0)
    """
    if not isinstance(env := with_step(env), gym.Env):
        raise SpecError(
            "rs.evaluate takes one Gymnasium environment and then the policy, as in "
            f"rs.evaluate(rs.wrap(gym.make(...), machine, labels), model); not {reprlib.repr(env)}."
        )
    episodes, seed = whole_number(episodes, "episodes"), whole_number(seed, "seed", least=0)
    if max_episode_steps is not None:
        max_episode_steps = whole_number(max_episode_steps, "max_episode_steps")
    limit, seeds = episode_limit(env, max_episode_steps), _seeds(seed, episodes)
    if (wrapper := wrapper_of(env, labels)) is None:
        machine, env = task_of(policy, task), under_own_shield(env, policy, labels)
        weight, act = getattr(policy, "env_reward", 0.0), acting(policy)
        bare = BareRollouts(env, [machine], Labeller(labels, [machine]), limit, weight)

        def on_bare(seed: int) -> Rollout:
            start_episode(policy)
            return bare.run(lambda obs, q, _, info: act(obs, q, task, info), 0, seed)

        runs = ((machine, on_bare(each)) for each in seeds)
    else:
        actor, weight = Actor(policy, env, wrapper, task), wrapper._rules.env_reward
        rollouts = ([*wrapped_rollout(env, wrapper, actor, s, limit)][-1] for s in seeds)
        runs = ((wrapper.machine, rollout) for rollout in rollouts)
    result, pays_at_end = _summary(runs, bool(weight), getattr(policy, "never_true", ()))
    if wrapper and pays_at_end and _is_limited_outside(env, wrapper):
        result.notes.append(
            "These figures pay the rewards at the end, but a learner would not get them: the time "
            "limit is outside rs.wrap, where the machine cannot see it. Put it inside."
        )
    return result


def _is_limited_outside(env: gym.Env[Any, Any], wrapper: MachineReward) -> bool:
    return episode_limit(env, sys.maxsize) < episode_limit(wrapper, sys.maxsize)


def _seeds(first: int, count: int) -> list[int]:
    """Distinct, short enough to type, and unrelated to those that follow from the next `first`."""
    random = np.random.default_rng([first, 2])
    drawn = random.choice(max(10**6, 100 * count), count, replace=False).tolist()
    return [first, *(seed for seed in drawn if seed != first)][:count]


def _summary(
    runs: Iterator[tuple[Machine, Rollout]], env_pays: bool, untrained: tuple[str, ...]
) -> tuple[Evaluation, bool]:
    """The figures, with each episode judged by its own task; and whether any pays at the end."""
    outcomes, lengths, totals, caveats = Counter[str](), [], dict[str, float](), dict[str, None]()
    stopped: dict[tuple[Any, ...], list[Any]] = defaultdict(list)
    costs, laps, stalled = dict[str, float](), list[int](), 0
    from_env, judged, changes, pays_at_end = 0.0, None, 0, False
    for machine, rollout in runs:
        if machine is not judged:
            judge, judged, changes = judge_of(machine), machine, changes + 1
            for reward in machine.rewards:
                (costs if reward.cost else totals).setdefault(reward.name, 0.0)
            lapping = lap_rewards(machine)
            caveats |= dict.fromkeys(_caveats(judge))
            pays_at_end |= bool(end_rewards(machine))
            never_true = set(machine.propositions)
        outcome = judge.outcome(rollout)
        outcomes[outcome] += 1
        if outcome == "success":
            lengths.append(len(rollout.steps))
        else:
            stopped[outcome, *judge.explain(rollout)].append(rollout.seed)
        for step in rollout.steps:
            if step.paid:
                for name, amount in step.amounts.items():
                    totals[name] += amount
        for name, amount in rollout.costs.items():
            costs[name] += amount
        if lapping:
            each = [len(step.paid & lapping) for step in rollout.steps]
            laps.append(sum(each))
            has_stalled = not (any(each[len(each) // 2 :]) or rollout.env_terminated)
            stalled += outcome == "success" and bool(judge.success.laps) and has_stalled
        from_env += rollout.env_reward
        never_true.difference_update(*set(rollout.labels))
    if env_pays:
        totals[_ENV_REWARD] = totals.get(_ENV_REWARD, 0.0) + from_env

    needed = [] if lengths or changes > 1 else judge.needed_of(never_true)
    count, names = outcomes.total(), get_args(Outcome)
    stops = [Stop(len(seeds), *where, seeds[0]) for where, seeds in stopped.items()]  # type: ignore[call-arg]
    result = Evaluation(
        episodes=count,
        **{name: outcomes[name] / count for name in names},
        intervals={name: _wilson(outcomes[name], count) for name in names},
        steps=fmean(lengths) if lengths else math.nan,
        mean_return=math.fsum(totals.values()) / count,
        rewards={name: total / count for name, total in totals.items()},
        stops=sorted(stops, key=lambda stop: -stop.episodes),
        notes=[*caveats, *_stalls(stalled), *_missing_labels(needed, untrained)],
        laps=fmean(laps) if laps else None,
        costs={name: total / count for name, total in costs.items()},
    )
    return result, pays_at_end


def _caveats(judge: Judge) -> Iterator[str]:
    if not judge.success.is_possible:
        yield (
            "This task pays nothing positive, so no episode counts as a success. Mark the reward "
            "that stands for success with required=True."
        )
    elif judge.success.laps:
        yield (
            "This goal never ends, so an episode counts as a success if it had a lap and could "
            "have more. In a tabular world, rs.satisfaction gives the probability of the formula."
        )
    elif judge.success.needs_payment and not judge.success.needs_finish:
        yield (
            "This task has no goal that is paid once, so an episode counts as a success if its "
            "last step paid something positive. For a task that never ends, go by the return."
        )


def _stalls(episodes: int) -> Iterator[str]:
    if episodes:
        yield f"Of the successes, {episodes:,} had no lap in the second half of the episode."


def _with_parts(total: float, parts: dict[str, float]) -> str:
    listed = ", ".join(f"{name} {amount:.4g}" for name, amount in parts.items())
    return f"{total:.4g}" + f" ({listed})" * (len(parts) > 1)


def _missing_labels(needed: list[str], untrained: tuple[str, ...]) -> Iterator[str]:
    if needed:
        note = f"Success needs {', '.join(needed)}, which no step of these episodes made true."
        if unknown := [name for name in needed if name in untrained]:
            note += f" Nor did training ever see {', '.join(unknown)}: is the label right?"
        yield note


def _wilson(successes: int, trials: int) -> tuple[float, float]:
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return centre - reach if successes else 0.0, centre + reach if successes < trials else 1.0


def _percent(share: float) -> str:
    """Only all and none are written as 100% and 0%."""
    digits = 0
    while 0 < share < 1 and not 0 < round(100 * share, digits) < 100:
        digits += 1
    return f"{share:.{digits}%}"


def _table(rows: list[list[str]]) -> str:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
