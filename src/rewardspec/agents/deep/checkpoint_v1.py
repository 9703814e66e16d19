"""Resuming from version 1 of a checkpoint.

Its buffer holds what each step paid in each state, and no label. The labels cannot be worked out
again, so such a run keeps that kind of buffer to its end.
"""

import math
import re
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.deep.replay import Batch, Priorities, Replay, Ring, StoredStep

REPLAY = "rewards"

_NO_MAP = "74234e98afe7"
_DEFAULTS = {
    **{"network": "shared", "hidden": [256] * 3, "bounded": True, "anneal": True, "clip": True},
    **{"learning_rate": 1e-3, "batch_size": 64, "buffer_size": 200_000, "prioritised": False},
    **{"warm_up": 1000, "target_every": 1, "target_rate": 0.1, "epsilon": 0.1, "epsilon_fall": 0.1},
}
_RENAMED = [
    (r"\[(\d+)\]", r".\1"),
    (r"^\.0(\.memory)?\.models", "memory.networks"),
    (r"^\.0(\.memory)?\.replay", "memory.buffer"),
    (r"\.adam", ".optimiser.1"),
    (r"\.steps", ".steps.arrays"),
    (r"^\.0\.episode\.age", "episode.length"),
    (r"^\.0\.episode", "episode"),
    (r"^\.1\.layers", "best.parameters"),
    (r"^\.1", "best"),
    (r"head(s?)$", r"state\1"),
    (r"\.", "/"),
]


def upgraded(header: dict[str, Any], arrays: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The header and the arrays as version 2 has them."""
    for old, new in _RENAMED:
        arrays = {re.sub(old, new, name): array for name, array in arrays.items()}
    arrays["memory/networks/updates"] = arrays["memory/networks/optimiser/1/count"]

    run, runs = header["run"], len(header["run"]["seed"])
    defaults = {"evaluate_episodes": 10, "keep_best": None}
    if run["preset"] is None:
        defaults |= {**_DEFAULTS, "update_every": min(math.ceil(run["steps"] / 20_000), 12)}  # type: ignore[dict-item]
    now = {
        "keep_best": "best/returns" in arrays,
        "map": None if run["map"] == _NO_MAP else run["map"],
    }
    tests = [(step, np.reshape(returns, (runs, -1)).tolist()) for step, returns in header["tests"]]
    return {
        "run": run | now,
        "defaults": [name for name, value in defaults.items() if run[name] == value],
        "replay": REPLAY,
        "done": header["done"],
        "seen": [header["seen"]] * runs,
        "returns": [[(step, returns[n]) for step, returns in tests] for n in range(runs)],
    }, arrays


class RewardBuffer(NamedTuple):
    steps: Ring
    added: Any
    priorities: Priorities | None


class RewardReplay(Replay):
    """Relabels a step as it is stored, and keeps the whole row of its `Batch`."""

    def begin(self, example: StoredStep) -> RewardBuffer:
        priorities = Priorities.empty(self.size) if self.prioritised else None
        return RewardBuffer(Ring.of(self._row(example), self.size), jnp.int32(0), priorities)

    def add(self, buffer: Any, step: StoredStep) -> RewardBuffer:
        steps, added, old = buffer
        priorities = old and old.with_values(added % self.size, old.highest)
        return RewardBuffer(steps.write(added, self._row(step)), added + 1, priorities)

    def sample(self, buffer: Any, key: jax.Array, count: int, progress: Any) -> tuple[Any, ...]:
        if buffer.priorities:
            places, weights = buffer.priorities.draw(key, count, progress)
        else:
            places = jax.random.randint(key, (count,), 0, jnp.minimum(buffer.added, self.size))
            weights = jnp.ones(count)
        batch = buffer.steps.read(places)
        terminated = batch.next_states == self.relabel.states.end
        return places, batch._replace(terminated=terminated), weights

    def _row(self, step: StoredStep) -> Batch:
        batch = self.relabel(jax.tree.map(lambda part: part[None], step))
        return jax.tree.map(lambda part: part[0], batch._replace(terminated=None, taken_in=None))  # type: ignore[no-any-return]
