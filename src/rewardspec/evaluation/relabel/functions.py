"""A user's function, which may be written for one step, for an episode's arrays, or for both.

What it gives for one step is what it means. It is given arrays in two cases: if it cannot read one
step, or to save time on a long log. The second must not change a result, so:

1. Its first steps are read one at a time, as `rs.wrap` would. If any answer is not NumPy's own, it
   has used `in`, `and` or a counter, and is never called in any other way.
2. It is given one episode at a time, and must give an answer for each step, at any length.
3. Those answers must be the ones that it gives for single steps, on a sample of each batch.
4. It must then give its first answers again, or else it remembers things and has been disturbed.
"""

import reprlib
import traceback
from collections.abc import Callable, Collection, Mapping
from enum import Enum, auto
from typing import Any

import numpy as np

from rewardspec.arrays import Indices
from rewardspec.evaluation.relabel.batches import Batch
from rewardspec.evaluation.relabel.episodes import Episode, LogError, take
from rewardspec.rewards import Experience

LONG_LOG = 20_000
"""With fewer calls to make, no function that reads one step is tried on arrays."""

TRIAL_STEPS = 256
_SAMPLED = 512
_SAMPLED_OF_A_KIND = 64


class Reads(Enum):
    UNKNOWN = auto()
    STEPS = auto()
    ARRAYS = auto()
    BATCHES_OF_ONE = auto()  # It remembers things, as a label of a vector environment does.
    EITHER = auto()  # It is ours, and known to mean the same both ways.


class LoggedFunction:
    """One label function or function value.

    Args:
        title: What errors call it.
        name: The name of the one value that it gives; or, if it gives a whole label, the names in
            that which matter.
        reset: Makes it forget, if it remembers things.

    Attributes:
        is_on_trial: Whether its answers are being kept, to decide if it may be given arrays.
        trial: The episode, the step and the answer of each such call.
    """

    def __init__(
        self,
        function: Callable[[Experience], Any],
        title: str,
        name: str | Collection[str],
        reads: Reads = Reads.UNKNOWN,
        reset: Callable[[], None] | None = None,
    ) -> None:
        self._function, self._title, self._name, self._reset = function, title, name, reset
        self._reads, self._may_try_arrays = reads, not hasattr(function, "reset")
        self._is_plain = reads is Reads.EITHER
        self._latest: tuple[Episode | None, Any] = None, None
        self.is_on_trial = False
        self.trial: list[tuple[Episode, int, Any]] = []

    def on_step(self, episode: Episode, step: int, experience: Experience) -> Any:
        try:
            if self._is_plain and not self.is_on_trial:
                return self._function(experience)
            answer = self._answer(episode, step, experience)
        except LogError:
            raise
        except Exception as error:
            is_ours = self._reads is Reads.EITHER
            problem = error if is_ours else f"{self._title} {_raised(error)}"
            raise LogError(f"{episode.place(step)}: {problem}") from error
        if self.is_on_trial:
            self.trial.append((episode, step, answer))
            self.is_on_trial = len(self.trial) < TRIAL_STEPS
        return answer

    @property
    def may_read_arrays(self) -> bool:
        """What is known of it so far, without another call."""
        if self._reads is not Reads.STEPS:
            return self._reads in (Reads.ARRAYS, Reads.EITHER)
        parts = (self._parts(answer) for *_, answer in self.trial)
        return self._may_try_arrays and all(
            part is not None and all(isinstance(v, np.generic | np.ndarray) for v in part.values())
            for part in parts
        )

    def on_batch(self, batch: Batch, rows: Indices | None = None) -> dict[str, Any] | None:
        """An array for each name, to be trusted in these `rows`; or `None` to go step by step."""
        if not self.may_read_arrays:
            return None
        try:
            with np.errstate(all="ignore"):  # Many of the steps are never used.
                columns = self._columns(batch)
                if self._reads is Reads.STEPS and not self._agrees(columns, batch, rows):
                    columns = None
        except Exception:
            columns = None  # If this is a fault, the step that has it will say so.
        if self._reads is Reads.STEPS:
            self._require_no_memory()
            self._may_try_arrays = columns is not None
        return columns

    def _answer(self, episode: Episode, step: int, experience: Experience) -> Any:
        if self._reads is Reads.ARRAYS:
            if self._latest[0] is not episode:
                self._latest = episode, self._on_arrays(episode.arrays(), episode.length)
            return take(self._latest[1], step)
        if self._reads is Reads.BATCHES_OF_ONE:
            return take(self._on_arrays(episode.arrays(slice(step, step + 1)), 1), 0)
        if self.is_on_trial and self._may_try_arrays:
            experience = Experience(*map(_with_numpy_numbers, experience))
        if self._reads is Reads.UNKNOWN:
            return self._first_answer(episode, step, experience)
        return self._function(experience)

    def _first_answer(self, episode: Episode, step: int, experience: Experience) -> Any:
        """The first call shows whether it can read one step."""
        try:
            answer = self._function(experience)
            for name, value in (self._parts(answer) or {}).items():
                if isinstance(value, np.ndarray | list) and np.size(value) != 1:
                    raise _ShapeError(f"gave {np.size(value)} values of {name!r} for one step.")
        except LogError:
            raise
        except Exception as error:
            failure = error
        else:
            self._reads, self._is_plain = Reads.STEPS, True
            return answer
        self._reads = Reads.BATCHES_OF_ONE if self._reset else Reads.ARRAYS
        try:
            if self._reset:
                self._reset()
            return self._answer(episode, step, experience)
        except LogError:
            raise
        except Exception as error:
            raise LogError(
                f"{episode.place(step)}: {self._title} {_raised(failure)}\n"
                f"Given arrays of steps instead, it {_raised(error)}\n"
                "It is called with an Experience, which has .obs, .action, .next_obs and .info. "
                f"Here, next_obs was {reprlib.repr(experience.next_obs)} and info had the keys "
                f"{reprlib.repr(list(experience.info))}."
            ) from failure

    def _parts(self, answer: Any) -> dict[str, Any] | None:
        """The values in an answer, by name. A collection of the true names has none."""
        if isinstance(self._name, str):
            return {self._name: answer}
        if isinstance(answer, Mapping):
            return {name: answer[name] for name in self._name if name in answer}
        return None

    def _on_arrays(self, arrays: Experience, length: int) -> Any:
        """The answer as a series."""
        answer = self._function(arrays)
        if isinstance(self._name, str):
            return _one_each(answer, self._name, length)
        if (parts := self._parts(answer)) is not None:
            series = {name: _one_each(values, name, length) for name, values in parts.items()}
            # The other names are kept for the warning of a misspelling.
            return dict.fromkeys(answer, range(length)) | series
        if isinstance(answer, list | tuple | np.ndarray) and len(answer) == length:
            return list(answer)
        raise _ShapeError(f"gave {reprlib.repr(answer)}, and not a mapping from name to array.")

    def _columns(self, batch: Batch) -> dict[str, Any] | None:
        answers = [self._on_arrays(each.arrays(), each.length) for each in batch.episodes]
        if isinstance(self._name, str):
            return {self._name: _joined(answers)}
        parts = list(map(self._parts, answers))
        if any(part is None or part.keys() != parts[0].keys() for part in parts):  # type: ignore[union-attr]
            return None
        return {name: _joined([answer[name] for answer in answers]) for name in parts[0] or ()}

    def _agrees(self, columns: dict[str, Any] | None, batch: Batch, rows: Indices | None) -> bool:
        if columns is None:
            return False
        # `e.next_obs[0]` has the right length where there are as many steps as features.
        self._on_arrays(batch.episodes[0].arrays(slice(1)), 1)
        rows = _sample(columns, np.arange(batch.size) if rows is None else rows)
        singly: list[Any] = [
            self._parts(self._function(episode.at(step))) for episode, step in batch.steps(rows)
        ]
        return all(part.keys() == columns.keys() for part in singly) and all(
            _is_same(values[rows], [np.ravel(part[name]) for part in singly])
            for name, values in columns.items()
        )

    def _require_no_memory(self) -> None:
        trial, self.trial = self.trial, []
        for episode, step, answer in trial:
            before: Any = self._parts(answer)
            experience = Experience(*map(_with_numpy_numbers, episode.at(step)))
            again = self._parts(self.on_step(episode, step, experience)) or {}
            if not all(_is_same(value, again.get(name)) for name, value in before.items()):
                raise LogError(
                    f"{episode.place(step)}: {self._title} gave two answers for this step. In a "
                    f"log of {LONG_LOG:,} steps or more, a function is tried on arrays, which "
                    "disturbs one that remembers things or draws random numbers. Make it an object "
                    "with __call__(self, e) and reset(self): that is called once for each step."
                )


class _ShapeError(Exception):
    """An answer does not have one value for each step."""


def _one_each(answer: Any, name: str, length: int) -> Any:
    values = np.asarray(answer)
    if values.shape == (length,):
        return values
    if values.shape[:1] == (length,) and values.size == length:
        return values.reshape(-1)
    raise _ShapeError(f"gave {name!r} the shape {values.shape} for {length} steps.")


def _joined(arrays: list[Any]) -> Any:
    kinds = {array.dtype if array.dtype.kind != "U" else "text" for array in arrays}
    if len(kinds) > 1 and not kinds <= set(map(np.dtype, (bool, np.int32, np.int64, float))):
        raise _ShapeError("To join these arrays would change their values.")
    return np.concatenate(arrays)


def _sample(columns: dict[str, Any], rows: Indices) -> Indices:
    """Rows at random, and some of those with each extreme value, since rare events matter most."""
    random = np.random.default_rng(0)
    chosen = [random.choice(rows, _SAMPLED)]
    for column in columns.values():
        if column.dtype.kind in "biuf":
            values = column[rows]
            for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
                alike = rows[values == extreme]
                chosen.append(random.choice(alike, min(len(alike), _SAMPLED_OF_A_KIND), False))
    return np.unique(np.concatenate(chosen))


def _is_same(one: Any, other: Any) -> bool:
    """Sums over arrays may round otherwise than sums over one step."""
    one, other = np.ravel(one), np.ravel(other)
    if one.shape != other.shape:
        return False
    if (one == other).all():
        return True
    are_floats = one.dtype.kind == other.dtype.kind == "f"
    tolerance = 64 * np.finfo(one.dtype).eps if are_floats else 0
    return are_floats and np.allclose(one, other, tolerance, tolerance, equal_nan=True)


def _with_numpy_numbers(value: Any) -> Any:
    """So that a plain answer is the function's doing, and not that of a log kept in lists."""
    if type(value) is dict:
        return {key: _with_numpy_numbers(part) for key, part in value.items()}
    return np.asarray(value)[()] if type(value) in (int, float) else value


def _raised(error: Exception) -> str:
    if isinstance(error, _ShapeError):
        return str(error)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
    place = f" at {frames[0].filename}, line {frames[0].lineno}" if frames else ""
    return f"raised {type(error).__name__}{place}: {error}"
