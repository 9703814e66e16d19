"""Choosing a learner's parts for a problem, within the memory that it may use."""

import json
import math
import reprlib
from dataclasses import replace
from typing import Any, cast

import jax

from rewardspec.agents.deep.actions import Actions, Ranges, actions_in
from rewardspec.agents.deep.agent import DeepAgent, description, shaped_by
from rewardspec.agents.deep.discount import Discount
from rewardspec.agents.deep.dqn import Descent, DoubleDQN
from rewardspec.agents.deep.encoder import Encoded, Encoder
from rewardspec.agents.deep.exploration import Exploration
from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.hope import Hope
from rewardspec.agents.deep.learner import DeepLearner, LearnerPerTask, key_of
from rewardspec.agents.deep.networks import (
    NetworkPerState,
    QFunction,
    Readout,
    ReturnRange,
    SharedTrunk,
    StateAsInput,
)
from rewardspec.agents.deep.replay import Relabeller, Replay
from rewardspec.agents.deep.sac import ActorCritic, SoftActorCritic
from rewardspec.agents.deep.settings import DeepSettings
from rewardspec.agents.run import TrainingRun
from rewardspec.errors import LimitError, SpecError
from rewardspec.formats.machine_json import identity_json
from rewardspec.machine import guesses
from rewardspec.product.guess import with_guess
from rewardspec.product.task_states import TaskStates

_SMALLEST_BUFFER = 5_000


def learner_for(run: TrainingRun, settings: DeepSettings) -> DeepLearner:
    for number, task in enumerate(run.tasks):
        if task.initial == task.terminal and not run.env_reward:
            raise SpecError(f"Task {number} never pays anything, so there is nothing to learn.")
    states = TaskStates(run.tasks, run.shaping, env_reward=run.env_reward)
    if run.guesses and not all(map(guesses, run.tasks)):
        raise SpecError(
            "Some of these tasks need the agent to guess, as `F G a` does, and some do not. They "
            "have different actions, so a network cannot learn them together. Train them apart."
        )
    space = with_guess(run.env.action_space) if run.guesses else run.env.action_space
    features, actions = Features.of(run.observation_space), actions_in(space)
    encoder = Encoder.of(run.observation_space, features.parts) if settings.encode else None
    policy = _policy(run, settings, states, encoder or features, actions)
    if (agent := settings.start_from) is not None:
        policy = _policy_of(agent, run, states, features, actions, policy)
        encoder = getattr(getattr(policy, "network", policy), "encoder", None)
    steps = settings.learning_rate, settings.anneal, settings.clip
    descent = Descent(*steps, settings.target_every, settings.target_rate)
    randomness = settings.epsilon, settings.epsilon_fall * run.steps, settings.hold
    is_counterfactual = run.method == "deep-qrm"
    bounds, share = policy.readout.bounds, settings.hope * is_counterfactual
    hope = Hope.of(states, bounds, share) if bounds and share else None
    is_separate = settings.network == "separate" and run.method == "dqn"
    return (LearnerPerTask if is_separate and len(run.tasks) > 1 else DeepLearner)(
        SoftActorCritic(policy, descent)
        if isinstance(policy, ActorCritic)
        else DoubleDQN(policy, descent, hope),
        Replay(
            min(settings.buffer_size, run.steps),
            settings.prioritised,
            Relabeller(features, states, is_counterfactual),
        ),
        Exploration(actions, *randomness, settings.borrow * is_counterfactual, run.steps),
        Discount(run.gamma, settings.first_gamma, tuple(states.potential.tolist())),
        features,
        encoder,
        states,
        run.steps,
        settings.batch_size,
        settings.warm_up,
        settings.update_every,
    )


def _policy(
    run: TrainingRun,
    settings: DeepSettings,
    states: TaskStates,
    inputs: Encoder | Features,
    actions: Actions,
) -> QFunction | ActorCritic:
    readout = Readout(ReturnRange.of(states, run.gamma) if settings.bounded else None)
    if isinstance(actions, Ranges):
        assert isinstance(inputs, Encoder)
        return ActorCritic(inputs, settings.hidden, states.end, actions.blank().size, readout)
    separate = NetworkPerState if run.method == "deep-qrm" else StateAsInput
    design = SharedTrunk if settings.network == "shared" else separate
    network = design(inputs.size, settings.hidden, states.end, len(actions.table))
    encoded = Encoded(inputs, network) if isinstance(inputs, Encoder) else network
    return QFunction(encoded, readout, len(run.view.actions) if run.view else 0)


def _policy_of(
    agent: Any,
    run: TrainingRun,
    states: TaskStates,
    features: Features,
    actions: Actions,
    fresh: QFunction | ActorCritic,
) -> Any:
    """That of an agent that is to go on training, if its outputs would mean the same."""
    if not isinstance(agent, DeepAgent):
        raise SpecError(
            "start_from is a deep agent, from rs.train or rs.load_agent(path); not "
            f"{reprlib.repr(agent)}."
        )
    tasks, shaping = cast(Any, (agent.tasks, states.tasks)), shaped_by(states)
    networks = map(description, (agent._policy, fresh))
    for what, there, now in [
        ("other tasks", *([*map(identity_json, each)] for each in tasks)),
        ("other observations", *(json.dumps(each.parts) for each in (agent._features, features))),
        ("other actions", agent._actions, actions),
        ("another env_reward", agent._states.env_reward, states.env_reward),
        (f"gamma={agent.gamma}", agent.gamma, run.gamma),
        ("other shaping", agent._potential.tolist(), states.potential.tolist()),
        ("other shaping", shaping if agent._shaped_by is None else agent._shaped_by, shaping),
        ("other shaping, or another `bounded`", agent._policy.readout, fresh.readout),
        (
            f"method={agent.method!r} and {agent._design}",
            *((each["design"], each["hidden"], bool(each["encoder"])) for each in networks),
        ),
    ]:
        if there != now:
            raise SpecError(
                f"The agent in start_from was trained with {what}, so its networks would mean "
                "something else here. Give rs.train the same as then."
            )
    return agent._policy


def fitting_memory(learner: DeepLearner, runs: int, most: int, may_shrink: bool) -> DeepLearner:
    """The learner, perhaps with a smaller buffer; a `LimitError` if so many runs cannot fit."""
    networks, buffer = (
        runs * sum(math.prod(a.shape) * a.dtype.itemsize for a in jax.tree.leaves(part))
        for part in jax.eval_shape(learner.begin, key_of(0))
    )
    networks += networks // 2  # The gradient and the change, beside four copies that are kept.
    if networks + buffer <= most:
        return learner
    size = int(0.99 * learner.replay.size * (most - networks) / buffer)
    if may_shrink and size >= _SMALLEST_BUFFER:
        return replace(learner, replay=replace(learner.replay, size=size))
    raise LimitError(
        f"With {learner.features.size:,} numbers in an observation and {learner.states.end:,} "
        f"machine states, training{f' {runs} seeds at once' * (runs > 1)} would need at least "
        f"{(networks + buffer) / 1e9:.3g} GB, past the limit max_memory = {most / 1e9:.3g} GB. "
        f"Lower {'buffer_size' if networks <= most else 'the widths in hidden'}, or raise "
        "max_memory (in bytes)."
    )
