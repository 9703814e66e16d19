"""The propositions that hold in a log: on one step, or on all the steps of a batch."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from rewardspec.arrays import Mask
from rewardspec.atoms import Comparison, as_comparison, variables_in
from rewardspec.errors import SpecError
from rewardspec.evaluation.relabel.batches import Batch
from rewardspec.evaluation.relabel.episodes import Episode
from rewardspec.evaluation.relabel.functions import LoggedFunction, Reads
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import Machine
from rewardspec.rewards import Experience

_MOST_REMEMBERED = 4096


class LogLabeller:
    """`labels`, as `rs.wrap` takes them or written for arrays.

    Args:
        columns: The names in `labels` whose functions are ours, and only fetch a column.
    """

    def __init__(self, labels: Labels, machine: Machine, columns: Collection[str] = ()) -> None:
        self._labeller = Labeller(labels, [machine])
        self._atoms = {atom: as_comparison(atom) for atom in machine.propositions}
        self._remembered: dict[tuple[Any, ...], frozenset[str]] = {}
        self.reset, self.measure_start = self._labeller.reset, self._labeller.measure_start
        self.latest: Any = {}
        self.functions = list(self._logged(labels, columns)) if self._atoms else []

    @property
    def has_memory(self) -> bool:
        return self._labeller.has_memory

    def on_step(self, episode: Episode, step: int, experience: Experience) -> frozenset[str]:
        answers = [each.on_step(episode, step, experience) for each in self.functions]
        label: Any = answers[0] if answers else ()
        if self._labeller.functions is not None:
            label = dict(zip(self._labeller.functions, answers, strict=True))
        self.latest = label
        if type(label) is not dict:
            return self._labeller.true_in(label)
        try:
            # To check each value anew would be most of a step's time.
            key = tuple(
                [
                    c.holds_in(label) if c and atom not in label else label.get(atom, 0)
                    for atom, c in self._atoms.items()
                ]
            )
            true = self._remembered.get(key)
        except (KeyError, TypeError):
            return self._labeller.true_in(label)
        if true is None:
            true = self._labeller.true_in(label)
            if len(self._remembered) < _MOST_REMEMBERED:
                self._remembered[key] = true
        return true

    def on_batch(self, batch: Batch) -> dict[str, Mask] | None:
        """Where each proposition holds; or `None` if anything needs a look at each step."""
        if not all(function.may_read_arrays for function in self.functions):
            return None
        label: dict[str, Any] = {}
        for function in self.functions:
            if (columns := function.on_batch(batch)) is None:
                return None
            label |= columns
        truths = {atom: _truths(atom, c, label, batch.size) for atom, c in self._atoms.items()}
        return None if any(each is None for each in truths.values()) else truths

    def _logged(self, labels: Labels, columns: Collection[str]) -> Iterator[LoggedFunction]:
        names = [*self._atoms, *variables_in(self._atoms)]
        if labels is None:
            yield LoggedFunction(_labels_in_info, "infos['labels']", names, Reads.EITHER)
        elif not isinstance(labels, Mapping):
            yield LoggedFunction(labels, "the label function", names, reset=self._reset_of(labels))
        for name, function in (self._labeller.functions or {}).items():
            reads = Reads.EITHER if name in columns else Reads.UNKNOWN
            title = f"the label function for {name!r}"
            yield LoggedFunction(function, title, name, reads, self._reset_of(function))

    def _reset_of(self, function: Any) -> Callable[[], None] | None:
        remembers = any(function is each for each in self._labeller.resettable)
        return function.reset if remembers else None


def _labels_in_info(experience: Experience) -> Any:
    if "labels" not in experience.info:
        raise SpecError(
            "the log has no infos['labels'], so say when each proposition holds: pass "
            "labels={name: lambda e: ..., ...}, where e has .obs, .action, .next_obs and .info. "
            "The command takes them as --labels file.py:name."
        )
    return experience.info["labels"]


def _truths(atom: str, comparison: Comparison | None, label: dict[str, Any], size: int) -> Any:
    """`None` for any value that is out of the ordinary, such as NaN, or 2 for a proposition."""
    if atom in label:
        values = label[atom]
        is_boolean = values.dtype.kind in "biuf" and ((values == 0) | (values == 1)).all()
        return values.astype(bool) if is_boolean else None
    if comparison is None:
        return np.zeros(size, bool)
    if (values := label.get(comparison.variable)) is None:
        return None
    if comparison.other is None:
        is_fit = (_are_texts if isinstance(comparison.constant, str) else _are_numbers)(values)
        return comparison.compare(values) if is_fit else None
    if (others := label.get(comparison.other)) is None:
        return None
    are_fit = _are_texts if comparison.is_equality and _are_texts(others) else _are_numbers
    return comparison.relate(values, others) if are_fit(values) and are_fit(others) else None


def _are_texts(values: Any) -> bool:
    return values.dtype.kind == "U" or (values.dtype == object and set(map(type, values)) == {str})


def _are_numbers(values: Any) -> bool:
    return values.dtype.kind in "biuf" and not np.isnan(values).any()
