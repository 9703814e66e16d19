"""The agent that `method="universal"` returns, and its file."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import jax

from rewardspec.agents.actions import note_tuples, restored_actions
from rewardspec.agents.agent import Agent, Arrays
from rewardspec.agents.deep.actions import Choices, Ranges
from rewardspec.agents.deep.agent import is_finite
from rewardspec.agents.deep.encoder import Encoder
from rewardspec.agents.deep.features import Features, Part
from rewardspec.agents.deep.learner import key_of
from rewardspec.agents.deep.tensors import named_leaves, write_tensors
from rewardspec.agents.universal.controls import as_action, controls_of, joint_shape
from rewardspec.agents.universal.counts import Counts
from rewardspec.agents.universal.network import OptionNetwork
from rewardspec.agents.universal.planning import Leg, Route
from rewardspec.agents.universal.policy import policy_for
from rewardspec.agents.universal.skills import Skills
from rewardspec.agents.universal.unseen import unseen_needs
from rewardspec.analysis.check import warn_once
from rewardspec.arguments import fraction, instance_of, whole_number
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.product.guess import join

_MOST_POLICIES = 64
_SHARES, _LENGTHS = ("error", "gamma", "task_gamma"), ("limit", "stride")
_COUNTS = ("widths", "observations", "outcomes")


class UniversalAgent(Agent):
    """Plans each task over skills that were learned without one. A plan is made again if needed."""

    kind, follows_any_task = "universal", True

    def __init__(self, tasks: Sequence[RewardMachine], skills: Skills) -> None:
        super().__init__(tasks)
        self._skills = skills
        self._policies: dict[int, Any] = {}

    def add_task(self, machine: RewardMachine, labels: Labels = None) -> int:
        require_plannable(machine)
        if labels is not None:
            raise SpecError(
                "A universal agent learns to reach its labels in training, so it cannot take new "
                "ones. Give them to rs.train, with their names in propositions=."
            )
        warn_once(machine)
        labels_met = self._skills.labels_for(machine.propositions)
        for message in unseen_needs(machine, self._skills.propositions, labels_met):
            warnings.warn(message, RewardWarning, stacklevel=2)
        self._remember(len(self.tasks), machine)
        self.tasks += (machine,)
        return len(self.tasks) - 1

    def reset(self) -> None:
        for policy in self._policies.values():
            policy.forget()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_policies": {}}

    def compile(self) -> Self:
        """Compile now what planning needs, so that the first `add_task` is as quick as any."""
        self._skills.value_of(Route(Leg(0, b"")))
        return self

    def _act(self, obs: Any, q: int, task: int) -> Any:
        actions, read = self._skills.actions, self._skills.network.features.read
        policy = self._policy(task)
        action = actions.for_env(as_action(actions, policy.act(read(obs), q)))
        if self.tasks[task].guesses:
            return join(action, policy.guesses_in(q), len(actions.table))
        return action

    def _value(self, obs: Any, q: int, task: int) -> float:
        return float(self._policy(task).value(self._skills.network.features.read(obs), q))

    def _policy(self, task: int) -> Any:
        return self._policies.get(task) or self._remember(task, self.tasks[task])

    def _remember(self, task: int, machine: RewardMachine) -> Any:
        policy = self._policies[task] = policy_for(self._skills, machine)
        if len(self._policies) > _MOST_POLICIES:
            del self._policies[next(iter(self._policies))]
        return policy

    def _write(self, path: Path, header: dict[str, Any], arrays: Arrays) -> None:
        write_tensors(path, header, arrays)

    def _stored(self) -> tuple[dict[str, Any], Arrays]:
        skills, network = self._skills, self._skills.network
        own = {
            "observation": [part._asdict() for part in network.features.parts],
            "encoder": vars(network.encoder),
            "hidden": network.hidden,
            "slots": network.slots,
            "masked": network.masked,
            "continuous": isinstance(skills.actions, Ranges),
            **note_tuples(skills.actions.table),
            **{name: getattr(skills, name) for name in ("propositions", *_SHARES, *_LENGTHS)},
        }
        arrays = {name: getattr(skills, name) for name in ("truths", "commonness", "goes_on")}
        arrays |= named_leaves(skills.weights, "weights") | named_leaves(skills.places, "places")
        if skills.counts:
            arrays |= {f"counts/{name}": getattr(skills.counts, name) for name in _COUNTS}
        return own, {"actions": skills.actions.table, **arrays}

    @classmethod
    def _restored(cls, tasks: Sequence[RewardMachine], own: dict[str, Any], arrays: Arrays) -> Self:
        parts = [Part(**part) for part in own["observation"]]
        places = [arrays[f"places/{number}"] for number in range(len(parts))]
        features = Features(parts, [part.dtype for part in places])
        actions = (Ranges if own["continuous"] else Choices)(
            restored_actions(own, arrays["actions"])
        )
        design = Encoder.described(own["encoder"]), tuple(own["hidden"]), own["slots"]
        network = OptionNetwork(features, *design, controls_of(actions), bool(own.get("masked")))
        like = jax.eval_shape(network.begin, key_of(0))
        expected = named_leaves(like, "weights")
        if any(arrays[name].shape != leaf.shape for name, leaf in expected.items()):
            raise ValueError("the layers do not fit the network")
        weights = jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in expected])
        if not is_finite(weights):
            raise ValueError("a weight is not a number")
        propositions, truths = tuple(own["propositions"]), arrays["truths"]
        if truths.shape != (len(arrays["goes_on"]), len(propositions)):
            raise ValueError("the labels do not fit the propositions")
        counts = None
        if "counts/outcomes" in arrays:
            counts = Counts(joint_shape(actions), *(arrays[f"counts/{name}"] for name in _COUNTS))
            counts.require_within(len(truths))
        world = arrays["commonness"], places, arrays["goes_on"], counts
        horizon: list[Any] = [fraction(own[name], name) for name in _SHARES]
        horizon += [whole_number(own[name], name) for name in _LENGTHS]
        skills = Skills(network, weights, actions, propositions, truths, *world, *horizon)
        return cls(tasks, skills).compile()


def require_plannable(machine: RewardMachine) -> None:
    instance_of(machine, RewardMachine, "A task is a machine, such as rs.compile('F a')")
    for reward in machine.rewards:
        if callable(reward.payment):
            raise SpecError(
                f"The value of the reward {reward.name!r} is a function, but the universal agent "
                "knows a step only by its label. Give a number, or train with method='deep-qrm'."
            )
