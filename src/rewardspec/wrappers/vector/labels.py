"""Labels for all the rows of a vector environment at once."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from rewardspec.arrays import Mask
from rewardspec.atoms import as_comparison
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import LabelFunction, Labeller, Labels
from rewardspec.machine import RewardMachine, truth_value
from rewardspec.rewards import Experience

_ADVICE = (
    "In a vector environment a label function takes a batch: write e.next_obs[:, 0] for "
    "e.next_obs[0], and np.isin(x, [...]) for `x in [...]`."
)


class BatchLabeller:
    """Called with a batch of experiences, gives `[proposition, environment]` truth values."""

    def __init__(self, labels: Labels, machine: RewardMachine) -> None:
        self._labeller = Labeller(labels, [machine])
        self._atoms = {atom: as_comparison(atom) for atom in machine.propositions}
        self._untried = dict(self._labeller.functions or {})

    def __call__(self, batch: Experience, rows: Mask) -> Mask:
        """What holds in these rows. The others took no step, so their labels mean nothing."""
        truths = np.zeros((len(self._atoms), len(rows)), dtype=bool)
        if not (rows.any() and self._atoms):
            return truths
        label = self._labeller.mapping_of(batch)
        self._try_functions(batch)
        if isinstance(label, Mapping):
            for truth, atom in zip(truths, self._atoms, strict=True):
                truth[rows] = self._holds(atom, label, rows)
        elif isinstance(label, list | tuple | np.ndarray) and len(label) == len(rows):
            for row in np.flatnonzero(rows):
                true = self._labeller.true_in(label[row])
                truths[:, row] = [atom in true for atom in self._atoms]
        else:
            raise SpecError(
                "The labels of a vector environment are a mapping from name to array, or a list "
                f"with a label for each of its {len(rows)} environments; not {label!r}."
            )
        return truths

    def _try_functions(self, batch: Experience) -> None:
        while self._untried:
            name, function = self._untried.popitem()
            if _reads_one_row(function, batch):
                message = f"The label {name!r} seems to read one environment's features. {_ADVICE}"
                warnings.warn(message, RewardWarning, stacklevel=2)

    def _holds(self, atom: str, label: Mapping[str, Any], rows: Mask) -> Any:
        comparison = None if atom in label else self._atoms[atom]
        name = comparison.variable if comparison else atom
        masks = label if self._labeller.functions is None else {}
        given = np.broadcast_to(masks.get(f"_{name}", name in label), rows.shape)[rows]
        if comparison and not given.all():
            raise SpecError(f"The atom {atom!r} needs a value of {name!r} from each environment.")
        if name not in label:
            return False
        values = np.asarray(label[name])
        if values.size != len(rows):
            raise SpecError(
                f"The label {name!r} needs one value for each of {len(rows)} environments, but "
                f"has the shape {values.shape}. {_ADVICE}"
            )
        values = values.ravel()[rows]
        if comparison is None:
            if values.dtype == bool:
                return values & given
            return [has and truth_value(atom, x) for has, x in zip(given, values, strict=True)]
        numbers = values.dtype.kind in "biuf" and not isinstance(comparison.constant, str)
        if numbers and not np.isnan(values).any():
            return comparison.compare(values)
        return [comparison.holds(value) for value in values]


def _reads_one_row(function: LabelFunction, batch: Experience) -> bool:
    """Catches `e.next_obs[0]` where its shape fits: with as many environments as features."""
    obs = batch.next_obs
    if not isinstance(obs, np.ndarray) or obs.shape != (len(obs), len(obs)):
        return False
    with suppress(Exception):
        function(batch._replace(obs=None, next_obs=None))
        return False  # It reads no observation.
    with suppress(Exception):
        doubled = np.concatenate([obs, obs])
        return bool(np.size(function(batch._replace(obs=doubled, next_obs=doubled))) == len(obs))
    return False
