"""A recorded episode, which can be read one step at a time or as arrays.

What was recorded over time is a *series*: a list or an array with an entry for each moment, or a
dict or tuple of series, as Minari keeps the parts of a `Dict` or `Tuple` space.
"""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from rewardspec.arrays import Floats, Indices
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.rewards import Experience

_ALL = slice(None)
_AN_EPISODE = (
    "An episode is a mapping or an object with `observations` (one more than `actions`), "
    "`actions` and optionally `infos`"
)


class LogError(SpecError):
    """A fault in a log. The message says where it is."""


@dataclass(frozen=True, eq=False)
class Relabelled:
    """What a task makes of one episode. The docstring of `rs.relabel` describes the fields."""

    id: Any
    rewards: Floats
    states: Indices
    is_success: bool
    steps: int
    terminated: bool


class Episode:
    """What relabelling asks of an episode.

    Attributes:
        id: What the log calls it.
        length: Its number of steps.
        nbytes: The memory that its observations take, as far as they are arrays.
        rewards: The environment's, if they are wanted.
        terminations: Like `truncations`, a mask of the steps; or `None` if the log does not say.
    """

    id: Any
    length: int
    nbytes = 0
    rewards: Any = None
    terminations: Any = None
    truncations: Any = None

    def at(self, step: int) -> Experience:
        raise NotImplementedError

    def arrays(self, steps: slice = _ALL) -> Experience:
        """Some steps together, along the first axis of each array."""
        raise NotImplementedError

    def experiences(self) -> Iterator[Experience]:
        return map(self.at, range(self.length))

    def info_at_reset(self) -> Any:
        """As far as the log holds it."""
        raise NotImplementedError

    def place(self, step: int) -> str:
        return f"Episode {self.id!r}, step {step}"


class RecordedEpisode(Episode):
    """An episode that was given as a mapping or an object."""

    def __init__(self, given: Any, position: int, wants_rewards: bool) -> None:
        field: Callable[[str, None], Any]
        field = given.get if isinstance(given, Mapping) else partial(getattr, given)
        self.given, self.id = given, _plain(field("id", None), position)
        observations, actions = field("observations", None), field("actions", None)
        if observations is None or actions is None:
            missing = "observations" if observations is None else "actions"
            names = given if isinstance(given, Mapping) else dir(given)
            raise LogError(
                f"Episode {self.id!r} has no `{missing}`: it is {reprlib.repr(given)}."
                f"{did_you_mean(missing, map(str, names), 0.8)} {_AN_EPISODE}."
            )
        self._actions = self._series(actions, "actions")
        self._observations = self._series(observations, "observations")
        self.length = self._count_steps()
        infos = field("infos", None)
        self._all_infos = list(infos) if isinstance(infos, Iterator) else infos
        self._infos = {} if infos is None else self._infos_of_steps(self._all_infos)
        self.terminations = self._flags(field("terminations", None), "terminations")
        self.truncations = self._flags(field("truncations", None), "truncations")
        if wants_rewards:
            self.rewards = self._env_rewards(field("rewards", None))
        self._stacked: Experience | None = None

    def at(self, step: int) -> Experience:
        return Experience(
            take(self._observations, step),
            take(self._actions, step),
            take(self._observations, step + 1),
            take(self._infos, step),
        )

    def arrays(self, steps: slice = _ALL) -> Experience:
        if self._stacked is None:
            observations = _stacked(self._observations)
            before, after = take(observations, slice(-1)), take(observations, slice(1, None))
            self._stacked = Experience(
                before, _stacked(self._actions), after, _stacked(self._infos)
            )
        return self._stacked if steps is _ALL else Experience(*take(self._stacked, steps))

    def experiences(self) -> Iterator[Experience]:
        moves = pairwise(_entries(self._observations))
        steps = zip(moves, _entries(self._actions), _entries(self._infos), strict=False)
        for (obs, next_obs), action, info in steps:
            yield tuple.__new__(Experience, (obs, action, next_obs, info))

    def info_at_reset(self) -> Any:
        def has_one(part: Any) -> bool:
            return isinstance(part, Mapping) or len(part) > self.length

        def first(part: Any) -> Any:
            if isinstance(part, Mapping):
                return {key: first(each) for key, each in part.items() if has_one(each)}
            return next(iter(part))

        infos = self._all_infos
        return first(infos) if infos is not None and has_one(infos) else {}

    def _series(self, given: Any, name: str) -> Any:
        if isinstance(given, list) or (type(given) is np.ndarray and given.ndim):
            return given
        if isinstance(given, Mapping):
            return {key: self._series(part, f"{name}[{key!r}]") for key, part in given.items()}
        if isinstance(given, tuple) and given and all(map(_may_be_series, given)):
            return tuple(self._series(part, f"{name}[{n}]") for n, part in enumerate(given))
        if hasattr(given, "__array__") and np.ndim(given):
            return np.asarray(given)
        if isinstance(given, Sequence) and not isinstance(given, str | bytes):
            return list(given)
        raise LogError(
            f"Episode {self.id!r}: {name} must be a list or an array with an entry for each step, "
            f"not {reprlib.repr(given)}."
        )

    def _count_steps(self) -> int:
        leaves = _leaves(self._observations)
        self.nbytes = sum([getattr(leaf, "nbytes", 0) for leaf in leaves])
        seen, taken = set(map(len, leaves)), set(map(len, _leaves(self._actions)))
        if len(taken) == 1 and seen in ({min(taken) + 1}, {0} & taken) and seen:
            return min(taken)
        advice = "The first observation is that of the reset, and each action adds one."
        if isinstance(self._observations, tuple) or isinstance(self._actions, tuple):
            advice += " A tuple holds the parts of a Tuple space; for a sequence, give a list."
        observations, actions = (" or ".join(map(str, sorted(n))) or "no" for n in (seen, taken))
        raise LogError(
            f"Episode {self.id!r} has {observations} observations and {actions} actions, but needs "
            f"one more observation than actions. {advice}"
        )

    def _infos_of_steps(self, given: Any) -> Any:
        if isinstance(given, Mapping):
            return self._without_reset(given, "infos")
        infos = list(given) if isinstance(given, Iterable) else [given]
        if not infos:
            return {}
        infos = self._without_reset(infos, "infos")
        if not all(issubclass(kind, Mapping) for kind in set(map(type, infos))):
            step = next(n for n, info in enumerate(infos) if not isinstance(info, Mapping))
            raise LogError(
                f"{self.place(step)}: infos is a list of dicts or a dict of arrays, but here it "
                f"holds {reprlib.repr(infos[step])}."
            )
        return infos

    def _without_reset(self, given: Any, name: str) -> Any:
        if (
            type(given) is np.ndarray
            and given.shape == (self.length,)
            and given.dtype.kind in "bif"
        ):
            return given  # Plain numbers, which a log of short episodes brings here very often.
        if isinstance(given, Mapping):
            return {k: self._without_reset(part, f"{name}[{k!r}]") for k, part in given.items()}
        series = self._series(given, name)
        if isinstance(series, tuple):
            return tuple(self._without_reset(part, name) for part in series)
        if len(series) - self.length not in (0, 1):
            raise LogError(
                f"Episode {self.id!r}: {name} has {len(series)} entries. It needs one for each of "
                f"the {self.length} actions, or one more, of which the first is the reset's."
            )
        series = series[len(series) - self.length :]
        if isinstance(series, np.ndarray) and series.dtype.kind in "OS" and series.ndim == 1:
            with suppress(TypeError, UnicodeDecodeError):  # HDF5 hands text back as bytes.
                return np.array([bytes.decode(text) for text in series], str)
        return series

    def _one_for_each_step(self, given: Any, name: str) -> Any:
        with suppress(ValueError):
            values = np.asarray(given)
            if values.dtype.kind in "biuf" and values.size == self.length:
                return values.reshape(-1)
        raise LogError(
            f"Episode {self.id!r}: {name} needs one number for each of the {self.length} actions, "
            f"but is {reprlib.repr(given)}."
        )

    def _flags(self, given: Any, name: str) -> Any:
        if given is None:
            return None
        flags = self._one_for_each_step(given, name)
        if flags.dtype != bool and (odd := np.flatnonzero((flags != 0) & (flags != 1))).size:
            raise LogError(
                f"{self.place(int(odd[0]))}: {name} must be true or false, not {flags[odd[0]]}."
            )
        return flags.astype(bool, copy=False)

    def _env_rewards(self, given: Any) -> Any:
        if given is None:
            raise LogError(
                f"env_reward weighs the environment's rewards, but episode {self.id!r} has no "
                "`rewards`. Add them, or leave env_reward out."
            )
        rewards = self._one_for_each_step(given, "rewards").astype(float)
        if (odd := np.flatnonzero(~np.isfinite(rewards))).size:
            raise LogError(
                f"{self.place(int(odd[0]))}: rewards must be finite, not {rewards[odd[0]]}."
            )
        return rewards


def recorded_episodes(given: Any, wants_rewards: bool) -> Iterator[RecordedEpisode]:
    """One episode, or each of a collection."""
    if hasattr(given, "to_csv") and hasattr(given, "columns"):
        raise SpecError("For a table with a row for each step, give the path of its to_csv file.")
    if isinstance(given, Mapping) or hasattr(given, "observations"):
        given = [given]
    if not isinstance(given, Iterable):
        raise SpecError(
            "episodes is a list of episodes, a Minari dataset or the path of a CSV file; not "
            f"{reprlib.repr(given)}. {_AN_EPISODE}."
        )
    return (RecordedEpisode(each, position, wants_rewards) for position, each in enumerate(given))


def take(series: Any, index: int | slice) -> Any:
    """One moment of a series, or a stretch of it."""
    if isinstance(series, dict):
        return {key: take(part, index) for key, part in series.items()}
    if isinstance(series, tuple):
        return tuple(take(part, index) for part in series)
    return series[index]


def _plain(name: Any, position: int) -> Any:
    return position if name is None else name.item() if isinstance(name, np.generic) else name


def _may_be_series(given: Any) -> bool:
    return isinstance(given, list | tuple | Mapping) or getattr(given, "ndim", 0) > 0


def _leaves(series: Any) -> list[Any]:
    if not isinstance(series, dict | tuple):
        return [series]
    parts = series.values() if isinstance(series, dict) else series
    return [leaf for part in parts for leaf in _leaves(part)]


def _entries(series: Any) -> Iterable[Any]:
    """Each moment in turn. An empty dict goes on for ever."""
    if isinstance(series, dict):
        moments = _entries(tuple(series.values())) if series else repeat(())
        return (dict(zip(series, moment, strict=True)) for moment in moments)
    if isinstance(series, tuple):
        return zip(*map(_entries, series), strict=False)
    entries: Iterable[Any] = series
    return entries


def _stacked(series: Any) -> Any:
    """The series with arrays for its lists. What a step's dict lacks is `None` there."""
    if isinstance(series, np.ndarray):
        return series
    if isinstance(series, dict):
        return {key: _stacked(part) for key, part in series.items()}
    if isinstance(series, tuple):
        return tuple(map(_stacked, series))
    kinds = set(map(type, series))
    if kinds and all(issubclass(kind, Mapping) for kind in kinds):
        keys = dict.fromkeys(key for entry in series for key in entry)
        return {key: _stacked([entry.get(key) for entry in series]) for key in keys}
    with suppress(ValueError):
        array = np.asarray(series)
        # NumPy would turn numbers that stand among text into text.
        if array.dtype.kind != "U" or all(issubclass(kind, str) for kind in kinds):
            return array
    return np.fromiter(series, object, len(series))
