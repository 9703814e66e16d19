"""Choose a loop for some runs, and take it through its evaluations and checkpoints."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.deep.actions import diverged
from rewardspec.agents.deep.agent import DeepAgent, is_finite
from rewardspec.agents.deep.assembly import fitting_memory, learner_for
from rewardspec.agents.deep.checkpoint import Checkpoint
from rewardspec.agents.deep.compiled import CompiledLoop
from rewardspec.agents.deep.learner import DeepLearner, Memory
from rewardspec.agents.deep.settings import DeepSettings, deep_settings
from rewardspec.agents.deep.stepped import SteppedLoop
from rewardspec.agents.deep.tracing import trace
from rewardspec.agents.run import TrainingRun
from rewardspec.agents.snapshots import Snapshots
from rewardspec.errors import SpecError
from rewardspec.evaluation.rollouts import Scores
from rewardspec.product.environments import episode_limit

_CHECKPOINTS = 10
_STEPS_BETWEEN_CANDIDATES = 2500


class Loop(Protocol):
    """Feeds a learner. A checkpoint keeps `memory` and `episode`, and tells worlds by `starts`."""

    memory: Any
    episode: Any
    starts: Any
    evaluates_apart: bool
    """Whether to evaluate leaves the training as it is. If not, that has to wait."""

    def advance(self, done: int, until: int) -> None:
        """Train from one count of steps to another, and add to each run's `seen`."""

    def evaluate(self, online: Any) -> list[Scores]:
        """For each run, the scores of the greedy policy of a `memory.networks.online`."""

    def parameters(self, online: Any) -> Any:
        """For each run, such a network as `DeepLearner.stacked` gives it, in NumPy."""


class Best(NamedTuple):
    """For `keep_best`, as `[run, task]`: the best returns, and the parameters that earned them."""

    returns: Any
    parameters: Any

    @classmethod
    def before_any(cls, parameters: Any, tasks: int) -> "Best":
        each = jax.tree.map(lambda a: np.broadcast_to(a, (len(a), tasks, *a.shape[2:])), parameters)
        return cls(np.full(jax.tree.leaves(each)[0].shape[:2], -np.inf, np.float32), each)

    def after(self, returns: Any, parameters: Any) -> "Best":
        """With one more evaluation. Of equals the later is kept, since it has learned more."""
        latest = Best(np.array(returns, np.float32), parameters)

        def pick(new: Any, old: Any) -> Any:
            wins = latest.returns >= self.returns
            return np.where(np.expand_dims(wins, tuple(range(2, old.ndim))), new, old)

        return jax.tree.map(pick, latest, self)  # type: ignore[no-any-return]


def learn(run: TrainingRun, **given: Any) -> DeepAgent:
    (agent,) = learn_together([run], **given)
    return agent


def learn_together(runs: Sequence[TrainingRun], /, *params: Any, **given: Any) -> list[DeepAgent]:
    """Runs that differ in their seeds, as one batch; none, if several cannot be compiled.

    Any `params` are those of the world's `FuncEnv`, one for each run.
    """
    run = runs[0]
    settings, checkpoint = deep_settings(run, given), None
    if settings.checkpoint is not None:
        checkpoint = Checkpoint(settings.checkpoint, runs, given)
        settings = deep_settings(run, checkpoint.earlier_defaults | given)
    learner = learner_for(run, settings)
    if checkpoint:
        learner = replace(learner, replay=checkpoint.replay(learner.replay))

    world = trace(run, learner, episode_limit(run.env, settings.max_episode_steps), params[:1])
    may_shrink = "buffer_size" not in given and not (checkpoint and checkpoint.has_begun)
    learner = fitting_memory(learner, len(runs) if world else 1, settings.max_memory, may_shrink)
    loop: Loop
    if world:
        stacked = (jax.tree.map(lambda *parts: np.stack(parts), *params),) if params else ()
        loop = CompiledLoop(learner, world, runs, settings, stacked)
    elif len(runs) == 1:
        loop = SteppedLoop(learner, run, settings)
    elif checkpoint:
        raise SpecError(
            "These seeds are trained one after another, so they cannot share a checkpoint. Call "
            "rs.train for each, with a file of its own."
        )
    else:
        return []
    if settings.start_from is not None:
        loop.memory = _taken_from(settings.start_from, loop.memory)
    return train_with(learner, loop, runs, settings, checkpoint)


def train_with(
    learner: DeepLearner,
    loop: Loop,
    runs: Sequence[TrainingRun],
    settings: DeepSettings,
    checkpoint: Checkpoint | None = None,
) -> list[DeepAgent]:
    """Train with any parts."""
    first, saved, waiting = runs[0], 0, Snapshots()

    def latest() -> Any:
        return loop.parameters(loop.memory.networks.online)

    best = Best.before_any(latest(), len(first.tasks)) if settings.keep_best else None

    def is_candidate(step: int) -> bool:
        return best is not None and (step % _STEPS_BETWEEN_CANDIDATES == 0 or step == first.steps)

    def evaluate(step: int, online: Any) -> Best | None:
        scores = loop.evaluate(online)
        for run, own in zip(runs if first.is_evaluated(step) else (), scores, strict=False):
            run.record(step, own)
        if best is None or not is_candidate(step):
            return best
        return best.after([own.returns for own in scores], loop.parameters(online))

    def catch_up() -> None:
        nonlocal best, waiting
        if waiting:
            like, structure = jax.tree.flatten(loop.memory.networks.online)
            for step, arrays in waiting:
                shaped = (a.reshape(b.shape) for a, b in zip(arrays, like, strict=True))
                best = evaluate(step, jax.tree.unflatten(structure, shaped))
            waiting = Snapshots()

    first.catch_up = catch_up
    if checkpoint:
        checkpoint.require_same_run(learner, settings, loop.starts)
        saved, resumed = checkpoint.resume(waiting, loop.memory, loop.episode, best)
        loop.memory, loop.episode, best = resumed
    every = settings.checkpoint_every or first.steps / _CHECKPOINTS

    for begin, end in first.stretches():
        if end < saved:
            continue
        for start, stop in pairwise(_cut(max(begin, saved), end, _STEPS_BETWEEN_CANDIDATES)):
            loop.advance(start, stop)
            # Version 1 of a checkpoint was saved before the evaluation of its last step.
            is_due = first.is_evaluated(stop) and stop not in first.scores and stop not in waiting
            if is_due or (is_candidate(stop) and stop > saved):
                waiting.add(stop, jax.tree.leaves(loop.memory.networks.online))
        if not is_finite(latest()):
            raise diverged(f"within {end:,} steps")
        if loop.evaluates_apart or end == first.steps:
            catch_up()
        if checkpoint and (end - saved >= every or saved < end == first.steps):
            checkpoint.save(end, waiting, loop.memory, loop.episode, best)
            saved = end

    kept = best.parameters if best else latest()
    return [
        run.finish(DeepAgent.of(learner, jax.tree.map(lambda a, n=number: a[n], kept)))
        for number, run in enumerate(runs)
    ]


def _taken_from(agent: DeepAgent, memory: Memory) -> Memory:
    """With the agent's parameters, online and as the target, in each run."""

    def like(fresh: Any, own: Any) -> Any:
        if len(own) > 1 and fresh.shape[-own.ndim :] != own.shape:
            raise SpecError("An agent from keep_best=True on several tasks cannot train on.")
        return jnp.array(jnp.broadcast_to(own if len(own) > 1 else own[0], fresh.shape))

    online, target = (jax.tree.map(like, each, agent._stacked) for each in memory.networks[:2])
    return memory._replace(networks=memory.networks._replace(online=online, target=target))


def _cut(start: int, stop: int, every: int) -> list[int]:
    """The two ends, and the multiples of `every` between them."""
    return [start, *range(start + every - start % every, stop, every), stop]
