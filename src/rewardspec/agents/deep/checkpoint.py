"""The whole state of some runs in one file, from which only the same runs resume."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.deep import checkpoint_v1
from rewardspec.agents.deep.learner import DeepLearner
from rewardspec.agents.deep.replay import Replay
from rewardspec.agents.deep.settings import BEFORE_VERSION_4, DeepSettings
from rewardspec.agents.deep.tensors import named_leaves, read_tensors, write_tensors
from rewardspec.agents.deep.tracing import func_env_of
from rewardspec.agents.run import TrainingRun
from rewardspec.agents.snapshots import Snapshots
from rewardspec.errors import SpecError
from rewardspec.evaluation.rollouts import Scores
from rewardspec.files import StrPath, replacing
from rewardspec.formats.machine_json import check_version, identity_json
from rewardspec.product.environments import episode_limit

FORMAT = "rewardspec checkpoint"
VERSION = 4
"""Version 3 adds success rates, and the networks that still wait to be evaluated. Version 4 adds
encoders, held actions and actor-critics."""

_REMEDY = "Give checkpoint= the path of another file, or delete this one."
_FREE = ("max_memory", "checkpoint", "checkpoint_every", "start_from")
"""The settings that are no part of a run's identity, as they stand."""


class Checkpoint:
    """Keeps a loop's state, and what its runs have recorded.

    Attributes:
        earlier_defaults: What the stored runs took by default. They go on with those, so that a
            change in our defaults never strands one.
    """

    def __init__(
        self, path: StrPath, runs: Sequence[TrainingRun], given: Mapping[str, Any]
    ) -> None:
        self._path, self._runs, self._given = Path(path), runs, given
        self._header: dict[str, Any] = {}
        self.earlier_defaults: dict[str, Any] = {}
        with self._reading():
            header, arrays = read_tensors(self._path)
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            check_version(header["version"], VERSION)
            if header["version"] == 1:
                header, arrays = checkpoint_v1.upgraded(header, arrays)
            if missing := BEFORE_VERSION_4.keys() - header["run"].keys():
                header["run"] = {**BEFORE_VERSION_4, "env_reward": 0.0, **header["run"]}
                header["defaults"] += missing
            self._header, self._arrays = header, arrays
            if header["run"]["preset"] == given.get("preset"):
                self.earlier_defaults = {name: header["run"][name] for name in header["defaults"]}

    @property
    def has_begun(self) -> bool:
        return bool(self._header)

    def replay(self, usual: Replay) -> Replay:
        """The kind and size of buffer that the runs began with."""
        usual = replace(usual, size=min(usual.size, self._header.get("capacity", usual.size)))
        is_old = self._header.get("replay") == checkpoint_v1.REPLAY
        return checkpoint_v1.RewardReplay(**vars(usual)) if is_old else usual

    def require_same_run(self, learner: DeepLearner, settings: DeepSettings, starts: Any) -> None:
        run, shaping = self._runs[0], self._runs[0].shaping
        own = {name: value for name, value in vars(settings).items() if name not in _FREE}
        identity = {
            "method": run.method,
            "steps": run.steps,
            "gamma": run.gamma,
            "env_reward": run.env_reward,
            "seed": [each.seed for each in self._runs],
            "evaluate_every": run.evaluate_every,
            "shaping": shaping and [shaping.kind, shaping.discount, shaping.extra is not None],
            "environment": type(run.env.unwrapped).__name__,
            "func_env": type(func_env).__name__ if (func_env := func_env_of(run.env)) else None,
            "spaces": _digest([learner.features.parts, learner.actions.table]),
            "map": None if starts is None else _digest(jax.tree.leaves(starts)),
            "tasks": _digest([identity_json(task) for task in run.tasks]),
            "shield": run.view and run.view.rule and _digest([identity_json(run.view.rule)]),
            "action_mask": bool(run.view and run.view.obeys_env),
            **own,
            "max_episode_steps": episode_limit(run.env, settings.max_episode_steps),
            "keep_best": bool(settings.keep_best),
            "start_from": settings.start_from and _weights_digest(settings.start_from._stacked),
        }
        self._capacity = learner.replay.size
        self._identity = json.loads(json.dumps(identity))
        self._defaults = sorted(own.keys() - {*self._given, "max_episode_steps", "preset"})
        stored = self._header.get("run", self._identity)
        # A loop that steps knows no map, and the best networks can be dropped but not made up.
        maps = stored.get("map"), identity["map"]
        excused = {"map": None in maps, "keep_best": not settings.keep_best}
        differences = [
            f"\n  {name}: {json.dumps(stored[name])} there, {json.dumps(now)} now"
            for name, now in self._identity.items()
            if stored.get(name, now) != now and not excused.get(name)
        ]
        if differences:
            raise SpecError(
                f"{self._path}: This is the checkpoint of another run:{''.join(differences)}\n"
                + _REMEDY
            )

    def resume(self, waiting: Snapshots, *fresh: Any) -> tuple[int, Any]:
        """The steps done, and the memory, episode and best networks after them. Fills `waiting`."""
        if not self._header:
            self.save(0, waiting, *fresh)  # This shows at once if saving fails.
            return 0, fresh
        with self._reading():
            header, arrays, named = self._header, self._arrays, _by_name(fresh)
            records = header["seen"], header["returns"]
            for run, seen, returns in zip(self._runs, *records, strict=True):
                run.seen.update(seen)
                for step, earned, *success in returns:
                    scores = Scores(earned, *success or [[math.nan] * len(earned)])
                    if np.array(scores, float).shape != (2, len(run.tasks)):
                        raise ValueError("its evaluations do not fit the tasks")
                    run.scores[step] = scores
            for step, count in header.get("waiting", ()):
                waiting.add(step, [arrays[f"waiting/{step}/{n}"] for n in range(count)])
            # Where the loop that saved it kept no episode, a new one starts.
            arrays = {name: a for name, a in named.items() if name.startswith("episode/")} | arrays
            stored = [jnp.array(arrays[name].reshape(a.shape)) for name, a in named.items()]
            self._arrays, done = {}, int(header["done"])
        restored = map(_like, jax.tree.leaves(fresh), stored)
        return done, jax.tree.unflatten(jax.tree.structure(fresh), restored)

    def save(self, done: int, waiting: Snapshots, *state: Any) -> None:
        networks = dict(iter(waiting))
        header = {
            "format": FORMAT,
            "version": VERSION,
            "run": self._identity,
            "defaults": self._defaults,
            "replay": self._header.get("replay", "labels"),
            "capacity": self._capacity,
            "done": done,
            "seen": [sorted(run.seen) for run in self._runs],
            "returns": [[(step, *s) for step, s in run.scores.items()] for run in self._runs],
            "waiting": [(step, len(arrays)) for step, arrays in networks.items()],
        }
        named = {
            f"waiting/{step}/{n}": a for step in networks for n, a in enumerate(networks[step])
        }
        with replacing(self._path) as scratch:
            write_tensors(scratch, header, _by_name(state) | named)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            pass
        except SpecError as error:
            raise SpecError(f"{self._path}: {error}") from None
        except (
            OSError,
            ArithmeticError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise SpecError(
                f"{self._path} is not a checkpoint, or is damaged ({error}). {_REMEDY}"
            ) from error


def _by_name(state: Any) -> dict[str, Any]:
    trees = zip(state, ("memory", "episode", "best"), strict=True)
    return {name: _plain(leaf) for tree in trees for name, leaf in named_leaves(*tree).items()}


def _plain(array: Any) -> Any:
    """A world's state may hold a random key, which is stored as its numbers."""
    is_key = jnp.issubdtype(array.dtype, jax.dtypes.prng_key)
    return jax.random.key_data(array) if is_key else array


def _like(example: Any, plain: Any) -> Any:
    is_key = jnp.issubdtype(example.dtype, jax.dtypes.prng_key)
    return jax.random.wrap_key_data(plain, impl=jax.random.key_impl(example)) if is_key else plain


def _weights_digest(parameters: Any) -> str:
    weights = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(parameters))
    return hashlib.sha256(weights).hexdigest()[:12]


def _digest(value: Any) -> str:
    text = json.dumps(value, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:12]
