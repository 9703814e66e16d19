"""One panel of a sweep: the methods on one environment and task, and how they are scored."""

import math
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from rewardspec.analysis.solver.dynamics import count_transitions
from rewardspec.errors import Error, RewardWarning, printable
from rewardspec.experiments.runner.jobs import Curve, Job, Panel, Run
from rewardspec.experiments.sweeps.episodes import episodes_of
from rewardspec.experiments.sweeps.probe import Probe
from rewardspec.experiments.training import Training
from rewardspec.machine import lap_rewards

_PLAIN = "discounted return"


@dataclass(frozen=True)
class Comparison:
    panel: Panel
    training: Training
    probe: Probe

    @classmethod
    def of(cls, title: str, training: Training, probe: Probe) -> "Comparison":
        """Scores are shares of the optimum only if that is positive, and its model is sound."""
        plain = cls(Panel(title, y_label=_PLAIN, normalised=False), training, probe)
        with training.problem.copied() as (env, tasks, _):
            # The best policy for laps is not the one with the highest return under one discount.
            if not count_transitions(env.unwrapped) or any(map(lap_rewards, tasks)):
                return plain
        try:
            returns, is_certain = training.optimum
        except MemoryError:
            raise  # How a panel is scored must not depend on free memory.
        except Error as error:
            message = (
                f"{printable(title)} shows plain returns, as its optimum is not known. {error}"
            )
            warnings.warn(message, RewardWarning, stacklevel=4)
            return plain
        if not all(0 < best < math.inf for best in returns):
            return plain
        # With chance in the world, an evaluation can be optimal by luck, which proves nothing.
        panel = Panel(title) if is_certain else Panel(title, normalised=False, average="mean")
        return replace(plain, panel=panel)

    @property
    def optima(self) -> list[float] | None:
        """What the returns are divided by."""
        return self.training.optimum.returns if is_divided(self.panel) else None

    def job(self, run: Run) -> Job:
        has_checkpoints = self.training.keeps_checkpoints(run)
        return Job([run], lambda checkpoints: [self.curve(run, checkpoints)], has_checkpoints)

    def curve(self, run: Run, checkpoints: Path | None = None) -> Curve:
        self.probe.require_same_here()
        agent = self.training.agent(run, checkpoints)
        episodes = episodes_of(agent, self.training.problem, run.seed, self.probe.steps)
        return replace(self.training.curve(agent, is_divided(self.panel)), evidence=episodes)


def is_divided(panel: Panel) -> bool:
    return panel.y_label != _PLAIN
