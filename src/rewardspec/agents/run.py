"""What `rs.train` hands to a learner: the problem with one seed, and a place for its record."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np

from rewardspec.agents.agent import Agent, LearningCurve
from rewardspec.agents.any_task import OpenTasks
from rewardspec.agents.view import MaskedView
from rewardspec.arguments import whole_number
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.evaluation.rollouts import BareRollouts, Scores
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import Machine, RewardMachine, guesses, lap_rewards
from rewardspec.product.environments import episode_limit
from rewardspec.shaping import Shaping
from rewardspec.shaping.margins import variables_of

_PROGRESS_REPORTS = 100


@dataclass
class Settings:
    """What every method takes. The docstring of `rs.train` explains all settings."""

    max_episode_steps: int | None = None
    evaluate_episodes: int = 10
    max_memory: int = 4 * 10**9

    def __post_init__(self) -> None:
        if self.max_episode_steps is not None:
            self.max_episode_steps = whole_number(self.max_episode_steps, "max_episode_steps")
        self.evaluate_episodes = whole_number(self.evaluate_episodes, "evaluate_episodes")
        self.max_memory = whole_number(self.max_memory, "max_memory")


AnySettings = TypeVar("AnySettings", bound=Settings)
AnyAgent = TypeVar("AnyAgent", bound=Agent)


def settings_of(kind: type[AnySettings], method: str, given: Mapping[str, Any]) -> AnySettings:
    """Keywords of `rs.train` as checked settings. One that the method does not have is refused."""
    known = sorted(field.name for field in fields(kind))
    for name in given:
        if name not in known:
            hint = did_you_mean(name, [*known, "steps", "gamma", "shaping", "evaluate_every"])
            raise SpecError(
                f"The method {method!r} has no setting {name!r}.{hint} "
                f"Its settings are {', '.join(known)}."
            )
    return kind(**given)


def variables_for(tasks: Sequence[Machine], shaping: Shaping | None) -> list[str]:
    is_needed = shaping is not None and shaping.kind == "margin"
    return sorted({name for task in tasks if is_needed for name in variables_of(task)})


@dataclass
class TrainingRun:
    """The checked arguments of `rs.train`, for one seed.

    Attributes:
        later: For an agent that is to follow other tasks than these.
        view: What the learner sees, if it obeys an action mask.
        seen: The learner adds each proposition that is true on a training step.
        scores: Those of the greedy policy. The learner records one for each step that
            `is_evaluated`.
        catch_up: Set by a learner whose policies wait to be evaluated, to evaluate them.
    """

    env: gym.Env[Any, Any]
    tasks: tuple[RewardMachine, ...]
    labels: Labels
    method: str
    steps: int
    gamma: float
    shaping: Shaping | None = None
    seed: int = 0
    evaluate_every: int | None = None
    progress: Callable[[int, int], None] | None = None
    report: Callable[[dict[str, Any]], None] | None = None
    env_reward: float = 0.0
    later: OpenTasks | None = None
    view: MaskedView | None = None
    catch_up: Callable[[], None] | None = field(default=None, init=False)
    seen: set[str] = field(default_factory=set, init=False)
    scores: dict[int, Scores] = field(default_factory=dict, init=False)

    @cached_property
    def labeller(self) -> Labeller:
        return Labeller(self.labels, [self.later.reader, *self.tasks] if self.later else self.tasks)

    @cached_property
    def variables(self) -> list[str]:
        """Those whose values the potential needs."""
        return variables_for(self.tasks, self.shaping)

    @property
    def guesses(self) -> bool:
        return guesses(*self.tasks)

    @property
    def has_laps(self) -> bool:
        return any(map(lap_rewards, self.tasks))

    @property
    def observation_space(self) -> gym.Space[Any]:
        """That of what `see` returns."""
        space = self.env.observation_space
        return self.view.space(space) if self.view else space

    def see(self, obs: Any, info: dict[str, Any], is_last: Any = False) -> Any:
        """What the learner observes in training."""
        return self.view.in_training(obs, info, bool(is_last)) if self.view else obs

    def stretches(self) -> Iterator[tuple[int, int]]:
        """From which step to which to train, in turn. After each, progress is reported."""
        every = self.evaluate_every or self.steps
        longest = min(-(-self.steps // _PROGRESS_REPORTS), 1_000_000)
        done = 0
        while done < self.steps:
            start, done = done, min(done + longest, done + every - done % every, self.steps)
            yield start, done
            if self.progress:
                self.progress(done, self.steps)

    def is_evaluated(self, step: int) -> bool:
        every = self.evaluate_every
        return every is not None and (step % every == 0 or step == self.steps)

    def record(self, step: int, scores: Scores) -> None:
        """Add a point to the curve."""
        self.scores[step] = scores
        if self.report:
            point: dict[str, Any] = {"step": step, "seed": self.seed}
            for name, values in zip(("return", "success"), scores, strict=True):
                point[name] = float(np.mean(values))
                if len(values) > 1:
                    point |= {f"{name}_{task}": float(value) for task, value in enumerate(values)}
            self.report(point)

    def between_episodes(self) -> bool:
        """Evaluate the policies that wait, if someone waits for the curve. Call before a reset.

        Says whether that used the environment.
        """
        if not (self.report and self.catch_up):
            return False
        world, points = self.env.unwrapped, len(self.scores)
        random = world._np_random, world._np_random_seed
        self.catch_up()
        if len(self.scores) > points:
            # Any other generator that a reset seeds must not repeat itself after each evaluation.
            fresh = np.random.SeedSequence([self.seed, max(self.scores)]).generate_state(1)
            self.env.reset(seed=fresh.item())
            world._np_random, world._np_random_seed = random
        return len(self.scores) > points

    def evaluate(self, policy: Callable[[Any, int, int], Any], settings: Settings) -> Scores:
        """Run a policy for what `see` returns. The environment is then no longer where it was."""

        def act(obs: Any, q: int, task: int, info: dict[str, Any]) -> Any:
            if self.view:
                return self.view.act(lambda seen: policy(seen, q, task), obs, info)
            return policy(obs, q, task)

        limit = episode_limit(self.env, settings.max_episode_steps)
        rollouts = BareRollouts(self.env, self.tasks, self.labeller, limit, self.env_reward)
        return rollouts.scores(act, self.gamma, self.seed, settings.evaluate_episodes)

    def finish(self, agent: AnyAgent) -> AnyAgent:
        """The agent, with the record of this run."""
        agent.method, agent.gamma, steps = self.method, self.gamma, sorted(self.scores)
        scores = np.array([self.scores[step] for step in steps], float)
        returns, success = scores.reshape(len(steps), 2, len(self.tasks)).swapaxes(0, 1).copy()
        agent.env_reward, agent._view = self.env_reward, self.view
        agent.curve = LearningCurve(np.array(steps, np.int64), returns)
        agent.curve.success = success
        agent.never_true = tuple(sorted(set(self.labeller.propositions) - self.seen))
        return agent
