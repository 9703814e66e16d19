"""Labels for all the rows of a vector environment at once."""

import copy
import inspect
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from rewardspec.arrays import Floats, Mask
from rewardspec.atoms import as_comparison
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import LabelFunction, Labeller, Labels, numbers_in
from rewardspec.machine import RewardMachine
from rewardspec.product.environments import wrappers_of
from rewardspec.rewards import Experience
from rewardspec.truths import truth_value
from rewardspec.wrappers.vector.infos import WatchedInfo
from rewardspec.wrappers.watch import LabelWatch

_ADVICE = (
    "In a vector environment a label function takes a batch: write e.next_obs[:, 0] for "
    "e.next_obs[0], and np.isin(x, [...]) for `x in [...]`."
)


class BatchLabeller:
    """Called with a batch of experiences, gives `[proposition, environment]` truth values.

    Rows start their episodes at different times, but a label object's `reset()` forgets all of
    them. So, unless it takes `rows`, the rows that go on are handed to a copy of the labels. Each
    copy sees the whole batch, and answers for its own rows.

    Attributes:
        values: `[environment, variable]`, as the latest call found them.
    """

    def __init__(
        self,
        labels: Labels,
        machines: Sequence[RewardMachine],
        env: VectorEnv[Any, Any, Any],
        variables: Sequence[str] = (),
    ) -> None:
        self._labels, self._machines, self._env, self._variables = labels, machines, env, variables
        self._labeller = Labeller(labels, machines)
        self.propositions = self._labeller.propositions
        self.values = np.zeros((env.num_envs, len(variables)))
        self._watch = LabelWatch(machines[0], self._labeller)
        self._copies: list[tuple[Labeller, Mask]] = []
        self._own_rows = np.zeros(env.num_envs, bool)
        self._gaps: set[str] = set()
        self._atoms = {atom: as_comparison(atom) for atom in self.propositions}
        # To try a function that remembers would change what it says next.
        self._untried = {} if self._labeller.has_memory else dict(self._labeller.functions or {})

    def __call__(self, batch: Experience, rows: Mask) -> Mask:
        """What holds in these rows. The others took no step, so their labels mean nothing."""
        self.values = np.full_like(self.values, np.nan)
        truths = self._truths(self._labeller, batch, rows & self._own_rows)
        for labeller, own_rows in self._copies:
            truths |= self._truths(labeller, batch, rows & own_rows)
        return truths

    def measure_start(self, obs: Any, info: dict[str, Any], rows: Mask) -> Floats:
        """The `values` before a first step. They mean something only in these rows."""
        label = self._labeller.at_start(obs, WatchedInfo(info, rows), self._variables)
        return self._values_in(label)

    def _values_in(self, label: Any) -> Floats:
        count, variables = len(self.values), self._variables
        if isinstance(label, list | tuple | np.ndarray) and len(label) == count:
            return np.array([numbers_in(each, variables) for each in label])
        values = numbers_in(label, variables, count)
        for place, name in enumerate(variables if isinstance(label, Mapping) else ()):
            values[~np.broadcast_to(label.get(f"_{name}", True), count), place] = np.nan
        return values

    def note(self, labels: list[frozenset[str]], finished: int) -> None:
        """Let the warnings see a step's labels, and how many episodes it finished."""
        for true in set(labels) - self._watch.known:
            self._watch.note(true)
        self._watch.count_episodes(finished)

    def reset(self, rows: Mask) -> None:
        """These rows start an episode."""
        if not rows.any():
            return
        objects = self._labeller.resettable
        if all("rows" in inspect.signature(each.reset).parameters for each in objects):
            self._own_rows = self._own_rows | rows
            return self._labeller.reset(rows=rows.copy())
        copies = [(labeller, own_rows & ~rows) for labeller, own_rows in self._copies]
        if (going_on := self._own_rows & ~rows).any():
            copies.append((self._copy(), going_on))
        self._copies = [(labeller, own_rows) for labeller, own_rows in copies if own_rows.any()]
        self._own_rows = rows.copy()
        self._labeller.reset()

    def _copy(self) -> Labeller:
        """The labels as they are now. They still look at the real environment."""
        layers: list[Any] = [self._env]
        while isinstance(layers[-1], VectorWrapper):
            layers.append(layers[-1].env)
        for env in getattr(layers[-1], "envs", ()):
            layers += [*wrappers_of(env), env.unwrapped]
        try:
            labels = copy.deepcopy(self._labels, {id(layer): layer for layer in layers})
            labeller = Labeller(labels, self._machines)
            if not {*map(id, labeller.resettable)}.isdisjoint(map(id, self._labeller.resettable)):
                raise TypeError("what it remembers is not in the object itself")
        except Exception as error:
            raise SpecError(
                "Some environments start an episode while others go on, so a label's reset() must "
                f"forget only theirs, or the label be copied; and that failed: {error}. Write "
                "reset(self, rows=None), where `rows` is a mask of the environments to forget."
            ) from error
        return labeller

    def _truths(self, labeller: Labeller, batch: Experience, rows: Mask) -> Mask:
        truths = np.zeros((len(self._atoms), len(rows)), dtype=bool)
        if not (rows.any() and self._atoms):
            return truths
        info = WatchedInfo(batch.info, rows)
        label = labeller.mapping_of(batch if self._labels is None else batch._replace(info=info))
        self._warn_of_gaps(info.read_with_gaps())
        self._try_functions(batch._replace(info=info))
        if self._variables:
            self.values[rows] = self._values_in(label)[rows]
        if isinstance(label, Mapping):
            for truth, atom in zip(truths, self._atoms, strict=True):
                truth[rows] = self._holds(atom, label, rows)
        elif isinstance(label, list | tuple | np.ndarray) and len(label) == len(rows):
            for row in np.flatnonzero(rows):
                true = labeller.true_in(label[row])
                truths[:, row] = [atom in true for atom in self._atoms]
        else:
            raise SpecError(
                "The labels of a vector environment are a mapping from name to array, or a list "
                f"with a label for each of its {len(rows)} environments; not {label!r}."
            )
        return truths

    def _warn_of_gaps(self, keys: list[str]) -> None:
        for key in set(keys) - self._gaps:
            self._gaps.add(key)
            warnings.warn(
                f"A label reads info[{key!r}], but some environments gave none on this step, and "
                f"there it reads as 0. Say what it should be: e.info.get({key!r}, default).",
                RewardWarning,
                stacklevel=2,
            )

    def _try_functions(self, batch: Experience) -> None:
        while self._untried:
            name, function = self._untried.popitem()
            if _reads_one_row(function, batch):
                message = f"The label {name!r} seems to read one environment's features. {_ADVICE}"
                warnings.warn(message, RewardWarning, stacklevel=2)

    def _holds(self, atom: str, label: Mapping[str, Any], rows: Mask) -> Any:
        comparison = None if atom in label else self._atoms[atom]
        if comparison is None:
            if atom not in label:
                return False
            given, values = self._given(atom, label, rows), self._column(atom, label, rows)
            if values.dtype == bool:
                return values & given
            return [has and truth_value(atom, x) for has, x in zip(given, values, strict=True)]
        for name in comparison.variables:
            if not self._given(name, label, rows).all():
                problem = f"The atom {atom!r} needs a value of {name!r} from each environment."
                raise SpecError(problem)
        sides = [self._column(name, label, rows) for name in comparison.variables]
        numbers = not isinstance(comparison.constant, str) and all(
            side.dtype.kind in "biuf" and not np.isnan(side).any() for side in sides
        )
        if comparison.other is None:
            return comparison.compare(*sides) if numbers else list(map(comparison.holds, *sides))
        return comparison.relate(*sides) if numbers else list(map(comparison.holds_between, *sides))

    def _given(self, name: str, label: Mapping[str, Any], rows: Mask) -> Any:
        masks = label if self._labeller.functions is None else {}
        return np.broadcast_to(masks.get(f"_{name}", name in label), rows.shape)[rows]

    def _column(self, name: str, label: Mapping[str, Any], rows: Mask) -> Any:
        values = np.asarray(label[name])
        if values.size != len(rows):
            raise SpecError(
                f"The label {name!r} needs one value for each of {len(rows)} environments, but "
                f"has the shape {values.shape}. {_ADVICE}"
            )
        return values.ravel()[rows]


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
