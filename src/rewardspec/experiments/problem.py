"""An environment with its tasks and labels, of which each run gets its own copy."""

import copy
import reprlib
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.utils import EzPickle

from rewardspec.analysis.solver.keeping import kept_as_is
from rewardspec.errors import SpecError
from rewardspec.experiments.fingerprint import fingerprint, objects_in
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.product.environments import wrappers_of

EnvSource = gym.Env[Any, Any] | Callable[[], gym.Env[Any, Any]]

PASS_A_MAKER = "a function that makes the environment, such as lambda: gym.make('FrozenLake-v1')"

_IN_USE: defaultdict[int, threading.RLock] = defaultdict(threading.RLock)


class Copy(NamedTuple):
    """What one run may step and change."""

    env: gym.Env[Any, Any]
    tasks: Sequence[RewardMachine]
    labels: Labels


@dataclass(frozen=True)
class Problem:
    """What the user gave. It goes to a worker as one pickle, which keeps its parts connected.

    Attributes:
        changes: Each `EzPickle` object in the environment, with the attributes that were changed
            after it was made. A copy or a pickle of the object alone would lose those.
    """

    env: EnvSource
    tasks: Sequence[RewardMachine]
    labels: Labels = None
    changes: Sequence[tuple[object, Mapping[str, Any]]] = ()

    @classmethod
    def checked(cls, env: EnvSource, labels: Labels) -> "Problem":
        """The problem, as yet without tasks, if each run can have an environment of its own."""
        try:
            with _alone(env):
                changes = _changes(env) if isinstance(env, gym.Env) else []
            problem = cls(env, (), labels, changes)
            with problem.copied():
                return problem
        except (AttributeError, TypeError) as error:
            raise SpecError(
                f"Cannot get a new environment for each run from {reprlib.repr(env)} ({error}). "
                f"Give one that can be copied, or {PASS_A_MAKER}, or a dict of those by name."
            ) from error

    @contextmanager
    def copied(self, *, blind: bool = False) -> Iterator[Copy]:
        """A new environment, with label objects and function values in the state they were given.

        Meanwhile the user's own environment shows the copy's attributes, so a function that reads
        it, by whatever way, sees the episode at hand. With `blind`, it shows none.
        """
        if not isinstance(self.env, gym.Env):
            env = self.env()
            held = [part for layer in layers_of(env) for part in (layer, *vars(layer).values())]
            with env:
                yield self._with_functions(env, _as_they_are(held))
            return
        memo: dict[int, Any] = {}
        with _alone(self.env), self._copied_env(memo) as env:
            made = self._with_functions(env, memo)
            with _showing(self.env, [{} if blind else vars(each) for each in layers_of(env)]):
                yield made

    @contextmanager
    def itself(self) -> Iterator[Copy]:
        """The user's own environment, to compare copies with, beneath copies of its wrappers."""
        assert isinstance(self.env, gym.Env)
        world = self.env.unwrapped
        with _alone(self.env):
            held = objects_in([world, vars(world)])
            memo = _as_they_are(held)
            env = self._copied_env(memo)
            made = self._with_functions(env, memo)
            # A simulator's state cannot be put back, and the rest must stay in step with it.
            can_undo = not _has_simulator(held, world)
            with (
                _showing(self.env, list(map(vars, layers_of(env)))),
                kept_as_is([world]) if can_undo else nullcontext(),
            ):
                yield made

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        for rebuilt, attributes in self.changes:
            vars(rebuilt).update(attributes)

    def _copied_env(self, memo: dict[int, Any]) -> Any:
        wanted = [change for change in self.changes if id(change[0]) not in memo]
        env, changes = copy.deepcopy((self.env, wanted), memo)
        for rebuilt, attributes in changes:
            vars(rebuilt).update(attributes)
        return env

    def _with_functions(self, env: gym.Env[Any, Any], memo: dict[int, Any]) -> Copy:
        """`memo` says what stands for the environment and its parts in the functions' copies."""

        def own(function: Any) -> Any:
            # A file or a lock is shared among the runs; failing that, the whole object is.
            for part in [*getattr(function, "__dict__", {}).values(), function]:
                if not isinstance(function, FunctionType) and not _can_copy(part, memo):
                    memo[id(part)] = part
            return copy.deepcopy(function, memo)

        def own_values(task: RewardMachine) -> RewardMachine:
            rewards = tuple(replace(reward, value=own(reward.value)) for reward in task.rewards)
            is_same = all(a.value is b.value for a, b in zip(rewards, task.rewards, strict=True))
            return task if is_same else replace(task, rewards=rewards)

        labels = self.labels
        if isinstance(labels, Mapping) and not hasattr(labels, "reset"):
            labels = {name: own(function) for name, function in labels.items()}
        else:
            labels = own(labels)
        return Copy(env, list(map(own_values, self.tasks)), labels)


def _has_simulator(objects: Iterable[object], owner: object) -> bool:
    """Whether any of the objects is another library's, and may keep state that we cannot see."""
    own, *others = (
        getattr(type(each), "__module__", "").partition(".")[0] for each in (owner, *objects)
    )
    return not {*others} - {"numpy", "gymnasium", "rewardspec", own} <= sys.stdlib_module_names


def _changes(env: gym.Env[Any, Any]) -> list[tuple[object, dict[str, Any]]]:
    changes: list[tuple[object, dict[str, Any]]] = []
    for given in objects_in(env):
        if isinstance(given, EzPickle):
            rebuilt = copy.deepcopy(given)
            changed = {
                name: value
                for name, value in vars(given).items()
                if not (name in vars(rebuilt) and _is_alike(value, vars(rebuilt)[name]))
                and _can_copy(value, _as_they_are([given]))
            }
            changes.append((given, changed))
            if isinstance(rebuilt, gym.Env):
                rebuilt.close()
    return changes


def _is_alike(one: object, other: object) -> bool:
    """Whether two values hold equal data and the very same code."""
    code, others = (
        [id(part) for part in objects_in(value) if isinstance(part, FunctionType | type)]
        for value in (one, other)
    )
    return code == others and fingerprint(one) == fingerprint(other)


def _can_copy(value: object, memo: Mapping[int, Any]) -> bool:
    try:
        copy.deepcopy(value, dict(memo))
    except Exception:  # Objects that cannot be copied refuse in many ways.
        return False
    return True


def _as_they_are(objects: Iterable[object]) -> dict[int, Any]:
    """A memo with which `deepcopy` shares these objects."""
    return {id(each): each for each in objects}


def _alone(env: EnvSource) -> threading.RLock:
    """Sweeps in two threads take turns with an environment that they share."""
    return _IN_USE[id(env)]


@contextmanager
def _showing(env: gym.Env[Any, Any], attributes: Sequence[dict[str, Any]]) -> Iterator[None]:
    """Give each layer of an environment other attributes for a while."""
    with ExitStack() as undo:
        for layer, shown in zip(layers_of(env), attributes, strict=False):
            undo.callback(object.__setattr__, layer, "__dict__", vars(layer))
            object.__setattr__(layer, "__dict__", shown)
        yield


def layers_of(env: gym.Env[Any, Any]) -> list[gym.Env[Any, Any]]:
    return [*wrappers_of(env), env.unwrapped]
