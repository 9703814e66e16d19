"""`method="universal"`: from a run to its agent and its learning curve."""

import warnings
from dataclasses import replace
from typing import Any

from rewardspec.agents.run import TrainingRun, settings_of
from rewardspec.agents.universal.agent import UniversalAgent, require_plannable
from rewardspec.agents.universal.settings import UniversalSettings
from rewardspec.agents.universal.skills import Skills
from rewardspec.agents.universal.training import Training
from rewardspec.errors import RewardWarning, SpecError


def learn(run: TrainingRun, **given: Any) -> UniversalAgent:
    settings = settings_of(UniversalSettings, run.method, given)
    _check(run)
    assert run.later
    reading = replace(run, tasks=(run.later.reader,), later=None)
    training, waiting = Training(run, reading, settings), dict[int, Skills]()

    def catch_up() -> None:
        for step in list(waiting):
            agent = UniversalAgent(run.tasks, waiting.pop(step))
            run.record(step, run.evaluate(agent.act, settings))

    reading.catch_up, reading.scores = catch_up, run.scores
    for begin, end in run.stretches():
        training.advance(begin, end)
        if run.tasks and run.is_evaluated(end):
            waiting[end] = training.skills(end)
        if training.evaluates_apart and end < run.steps:
            catch_up()
    skills = waiting.get(run.steps) or training.skills(run.steps)
    catch_up()
    run.seen.update(*skills.labels)
    return run.finish(UniversalAgent(run.tasks, skills).compile())


def _check(run: TrainingRun) -> None:
    if run.shaping or run.env_reward:
        raise SpecError(
            "The universal agent learns from labels alone, and sees no reward in training. Leave "
            f"out {'shaping' if run.shaping else 'env_reward'}, or train with method='deep-qrm'."
        )
    for task in run.tasks:
        require_plannable(task)
    if run.evaluate_every and not run.tasks:
        warnings.warn(
            "There will be no learning curve, since no task is listed. For one, give rs.train a "
            "list of tasks, perhaps drawn from the sampler.",
            RewardWarning,
            stacklevel=2,
        )
