"""Episodes of a trained agent, kept with its run. They reach places that random play does not."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from rewardspec.agents.agent import Agent
from rewardspec.experiments.problem import Copy, Problem
from rewardspec.experiments.sweeps import recording
from rewardspec.labels import Labeller
from rewardspec.product.environments import snapshot
from rewardspec.product.guess import labelled, split
from rewardspec.product.step import Rules
from rewardspec.rewards import Experience

_TAKES = 50


def episodes_of(agent: Agent, problem: Problem, seed: int, longest: int) -> list[dict[str, Any]]:
    """As JSON, for each task on which the agent gets anywhere: its actions, and what they gave."""
    episodes = []
    for task in range(len(problem.tasks)):
        with problem.copied() as made, recording.repeatable():
            steps = list(islice(_greedy(agent, made, task, seed), longest))
            while steps and not steps[-1][1]:
                steps.pop()
            actions = made.env.action_space.to_jsonable([action for action, _ in steps])
        if steps:
            gave = recording.to_json(recording.replay(problem.copied, seed, actions))
            episodes.append({"seed": seed, "actions": actions, "recording": gave})
    return episodes


def changed_on(episodes: Iterable[Mapping[str, Any]], problem: Problem) -> set[recording.Subject]:
    """The subjects that now give other values on a stored episode, and have no noise on it."""
    return {subject for episode in episodes for subject in _changed(episode, problem)}


def _changed(episode: Mapping[str, Any], problem: Problem) -> list[recording.Subject]:
    before = recording.from_json(episode["recording"])
    again = partial(recording.replay, problem.copied, episode["seed"], episode["actions"])
    if not recording.unequal(before, again(1)):
        return []
    now = again(_TAKES)
    changed = recording.unequal(before, now)
    if recording.OBSERVATIONS in changed:  # Other observations bring other labels.
        changed = [recording.OBSERVATIONS]
    return [each for each in changed if each not in now or not recording.is_noisy(now[each])]


def _greedy(agent: Agent, made: Copy, task: int, seed: int) -> Iterator[tuple[Any, bool]]:
    """Each action of one episode, and whether it moved the machine or was paid."""
    machine, labeller = made.tasks[task], Labeller(made.labels, made.tasks)
    rules, q, (obs, _) = Rules(machine), machine.initial, made.env.reset(seed=seed)
    labeller.reset()
    while True:
        obs = snapshot(obs)
        action, guess = agent.act(obs, q, task), False
        if machine.guesses:
            action, guess = split(made.env.action_space, action)
        next_obs, _, terminated, truncated, info = made.env.step(action)
        experience = Experience(obs, action, next_obs, info)
        true = labelled(labeller(experience), guess)
        step = rules.step(q, true, experience, 0.0, bool(terminated), bool(truncated))
        yield action, step.state != q or step.reward != 0
        if step.done:
            return
        obs, q = next_obs, step.state
