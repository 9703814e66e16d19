"""Who follows which machine: a whole team, or each agent on its own."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from rewardspec.errors import SpecError, did_you_mean
from rewardspec.machine import RewardMachine
from rewardspec.product.guess import refuse_guess
from rewardspec.product.step import Rules, Transition
from rewardspec.rewards import Experience
from rewardspec.wrappers.tracker import Tracker

ByAgent = dict[Any, Any]
TEAM = ...
"""Stands for all the agents. No environment would name one so."""


class Party:
    """The agents that share one machine.

    Attributes:
        agent: The one agent, or `TEAM`.
        is_finished: Whether the machine has ended their episode.
    """

    def __init__(self, agent: Any, labels: Any, rules: Rules) -> None:
        refuse_guess(rules.machine, "A PettingZoo environment")
        self.agent, self.tracker = agent, Tracker(labels, rules)
        self.has_begun = self.is_finished = self.is_success = False

    def members(self, agents: Collection[Any]) -> list[Any]:
        return [agent for agent in agents if self.agent is TEAM or agent == self.agent]

    def forget(self) -> None:
        """A new episode starts, which its agents may join only later."""
        self.has_begun = self.is_finished = self.is_success = False
        self.tracker.progress = self.tracker.start

    def begin(self, obs: ByAgent, infos: ByAgent) -> None:
        self.tracker.review()
        own = (obs, infos) if self.agent is TEAM else (obs[self.agent], infos.get(self.agent, {}))
        self.tracker.reset(*own)
        self.has_begun = True

    def step(
        self, joint: Experience, env_terminated: bool, env_truncated: bool
    ) -> tuple[Transition, dict[str, Any]]:
        """A team's labels see the step of all agents; an agent's see its own."""
        if self.agent is not TEAM:
            obs, action, next_obs, info = (part.get(self.agent) for part in joint)
            joint = Experience(obs, action, next_obs, info or {})
        step, details = self.tracker.step(joint, env_terminated, env_truncated)
        if self.is_finished:
            return step._replace(reward=0.0, terminated=True, potential=0.0), details
        self.is_finished, self.is_success = step.terminated, self.tracker.progress.is_success
        return step, details


def parties_of(
    env: Any, machine: Any, labels: Any, rules_for: Callable[[RewardMachine], Rules]
) -> dict[Any, Party]:
    """By agent, or else one under `TEAM`."""
    if not isinstance(machine, Mapping):
        rules = rules_for(machine)
        if labels is None and rules.machine.propositions:
            labels = _labels_of_all
        return {TEAM: Party(TEAM, labels, rules)}
    _require_each_agent(machine, getattr(env, "possible_agents", list(machine)))
    order = getattr(env, "possible_agents", machine)
    rules_of = {agent: rules_for(machine[agent]) for agent in order if machine[agent] is not None}
    if not rules_of:
        raise SpecError("No agent has a machine. Give one to at least one of them.")
    own = labels if _is_by_agent(labels, machine) else dict.fromkeys(rules_of, labels)
    if missing := [agent for agent in rules_of if agent not in own]:
        raise SpecError(f"The labels are given by agent, but there are none for {missing[0]!r}.")
    parties = {agent: Party(agent, own[agent], rules) for agent, rules in rules_of.items()}
    objects = [id(each) for party in parties.values() for each in party.tracker.label_objects]
    if len(set(objects)) < len(objects):
        raise SpecError(
            "Several agents share a label object that remembers things, so it would mix up their "
            "steps. Give each its own: labels={agent: make_labels() for agent in agents}."
        )
    return parties


def _require_each_agent(machines: Mapping[Any, Any], agents: Collection[Any]) -> None:
    for agent in (agent for agent in machines if agent not in agents):
        raise SpecError(
            f"There is a machine for {agent!r}, but the agents are {list(agents)}."
            + did_you_mean(str(agent), map(str, agents))
        )
    for agent in (agent for agent in agents if agent not in machines):
        raise SpecError(
            f"The agent {agent!r} has no machine. Give it one, or None to leave it the "
            "environment's own rewards."
        )


def _is_by_agent(labels: Any, machines: Mapping[Any, RewardMachine | None]) -> bool:
    """A proposition may bear an agent's name. Then only mappings of mappings are by agent."""
    if not isinstance(labels, Mapping) or not any(agent in labels for agent in machines):
        return False
    names = {name for task in machines.values() if task for name in task.propositions}
    is_nested = any(isinstance(each, Mapping) for each in labels.values())
    return is_nested or (labels.keys() <= machines.keys() and names.isdisjoint(labels))


def _labels_of_all(e: Experience) -> dict[str, Any]:
    """A proposition holds for the team if it holds for any agent. Variables must agree."""
    given = [own["labels"] for own in e.info.values() if isinstance(own, dict) and "labels" in own]
    if not given:
        raise SpecError("no agent has info['labels'], so pass labels= to rs.wrap")
    merged: dict[str, Any] = {}
    for label in given:
        if isinstance(label, str):
            raise SpecError(f"a label is a collection of names such as {{'key'}}, not {label!r}")
        values = label if isinstance(label, Mapping) else dict.fromkeys(label, True)
        for name, value in values.items():
            if isinstance(value, bool | np.bool_):
                merged[name] = merged.get(name, False) or value
            elif merged.setdefault(name, value) != value:
                raise SpecError(
                    f"the agents give {name!r} different values, {merged[name]!r} and {value!r}, "
                    "so pass labels= to say which the team's task means"
                )
    return merged
