"""The HalfCheetah experiment of Toro Icarte et al. (2022): two tasks with continuous actions."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym

from rewardspec.agents.run import Settings, TrainingRun
from rewardspec.errors import import_extra
from rewardspec.evaluation.rollouts import BareRollouts, Scores
from rewardspec.experiments.runner.jobs import Curve, Experiment, Job, Panel, Run
from rewardspec.experiments.training import SHAPED, chosen_methods
from rewardspec.shaping import Shaping
from rewardspec.worlds.cheetah import cheetah_tasks

_GAMMA = 0.99
_EPISODE = 1000
_EVALUATIONS, _EPISODES_EACH = 10, 5
_STEPS = {"course": 40_000, "laps": 200_000}
_LEARNERS = {"sac": "sac", "qrm": "deep-qrm", "qrm-rs": "deep-qrm"}
_LEGEND = {"sac": "SAC", "qrm": "QRM", "qrm-rs": "QRM + margin shaping"}
_PUBLISHED = {
    "course": ("HRM", [(250_000, 851), (500_000, 914), (3_000_000, 938)]),
    "laps": ("CRM", [(250_000, 1738), (500_000, 4973), (3_000_000, 8271)]),
}
_ABOUT = """\
Our figures are the greedy policy's undiscounted returns on HalfCheetah-v5. The published ones are
training returns, exploration included, on v3: medians of 20 runs of the authors' best method."""


def cheetah(
    methods: Iterable[str] = ("qrm-rs",), runs: int = 3, steps: int | None = None, seed: int = 0
) -> Experiment:
    for module, extra in [("jax", "deep"), ("mujoco", "mujoco"), ("imageio", "mujoco")]:
        import_extra(module, extra, "The cheetah experiment")
    chosen, tasks = chosen_methods(methods, _LEARNERS), cheetah_tasks()
    lengths = {name: steps or own for name, own in _STEPS.items()}
    # The longest first, so that the workers finish together.
    every_run = [
        Run(name, method, seed + number)
        for name in reversed(tasks)
        for method in chosen
        for number in range(runs)
    ]
    published = (
        f"  {name}, {method}: " + ", ".join(f"{y:,} after {x:,} steps" for x, y in points)
        for name, (method, points) in _PUBLISHED.items()
    )
    return Experiment(
        "cheetah",
        {"methods": chosen, "runs": runs, "steps": lengths, "seed": seed},
        [
            Panel(
                name,
                y_label="return",
                normalised=False,
                log_x=True,
                legend={method: _LEGEND[method] for method in chosen},
                published={f"{method}, published (training returns)": points},
            )
            for name, (method, points) in _PUBLISHED.items()
        ],
        [Job([r], partial(_train, r, lengths[r.panel]), has_checkpoints=True) for r in every_run],
        f"Runs of {', '.join(chosen)}: {runs} × {lengths['course']:,} steps of the course, and "
        f"{runs} × {lengths['laps']:,} of laps.\n{_ABOUT}\n" + "\n".join(published),
        tasks,
    )


class _Undiscounted(TrainingRun):
    def evaluate(self, policy: Any, settings: Settings) -> Scores:
        rollouts = BareRollouts(self.env, self.tasks, self.labeller, _EPISODE)
        return rollouts.scores(policy, 1.0, self.seed, _EPISODES_EACH)


def _train(run: Run, steps: int, checkpoints: Path) -> list[Curve]:
    from rewardspec.agents.deep.learn import learn

    shaping = Shaping(_GAMMA, kind="margin") if run.method.endswith(SHAPED) else None
    tasks, method = (cheetah_tasks()[run.panel],), _LEARNERS[run.method]
    every = math.ceil(steps / _EVALUATIONS)
    with gym.make("rewardspec/Cheetah-v0") as env:
        training = _Undiscounted(env, tasks, None, method, steps, _GAMMA, shaping, run.seed, every)
        evaluated, returns = learn(training, checkpoint=checkpoints / "run.safetensors").curve
    return [Curve(evaluated, returns[:, 0])]
