"""From one step of an environment to the propositions that it makes true."""

import difflib
import inspect
import re
import reprlib
import textwrap
import traceback
import warnings
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from rewardspec.arrays import Floats
from rewardspec.atoms import Comparison, as_comparison, variables_in
from rewardspec.errors import RewardWarning, SpecError, did_you_mean, printable
from rewardspec.machine import Machine
from rewardspec.rewards import Experience
from rewardspec.truths import doubts_of, truth_value, truths, warn_of_doubts

LabelFunction = Callable[[Experience], Any]
Labels = Mapping[str, LabelFunction] | LabelFunction | None
"""What `labels=` takes: a function per name, one function for all, or `None` for the `info`."""

_MOST_REMEMBERED = 4096
_NO_VALUES = np.zeros(0)
_KEYWORDS = ("start", "last", "final")
_NAME_COLLECTIONS = (frozenset, set, list, tuple)


class Labeller:
    """Called with an `Experience`, gives the true propositions of all the machines.

    Attributes:
        propositions: Those of all the machines, sorted.
        functions: Where `labels` is a mapping, the part of it that the machines need.
        resettable: The label objects that have a `reset`, and so remember something.
    """

    def __init__(self, labels: Labels, machines: Iterable[Machine], user: str = "The task") -> None:
        if not (labels is None or callable(labels) or isinstance(labels, Mapping)):
            raise SpecError(
                "labels is a mapping from each name to a function of an Experience, such as "
                "{'key': lambda e: e.next_obs == 2}, or one function that returns the true "
                f"names; not {reprlib.repr(labels)}."
            )
        self._labels, self._user = labels, user
        self._machines = tuple(machines)
        self.propositions = sorted({name for m in self._machines for name in m.propositions})
        self.functions: dict[str, LabelFunction] | None = None
        self._comparisons: dict[str, Comparison] = {}
        self._remembered: dict[Hashable, frozenset[str]] = {}
        self._names_seen, self._unmeasured = set(self.propositions), set[str]()
        self._doubts = doubts_of(*self._machines)
        if isinstance(labels, Mapping):
            self.warn_of_texts(labels)
            self.functions = self._needed_functions(labels)
        objects = [labels, *labels.values()] if isinstance(labels, Mapping) else [labels]
        distinct: list[Any] = list({id(each): each for each in objects}.values())
        self.resettable = [each for each in distinct if _is_resettable(each)]

    @property
    def has_memory(self) -> bool:
        return bool(self.resettable)

    @property
    def calls_user(self) -> bool:
        return self._labels is not None

    def reset(self, **keywords: Any) -> None:
        """Tell the label objects that an episode starts. Call it after the environment's own."""
        for label in self.resettable:
            try:
                label.reset(**keywords)
            except Exception as error:
                raise SpecError(
                    f"A label's reset() is called with no arguments as each episode starts, but "
                    f"that of {reprlib.repr(label)} raised {type(error).__name__}: {error}"
                ) from error

    def __call__(self, experience: Experience) -> frozenset[str]:
        if self.functions is None:
            return self.true_in(self.label_of(experience))
        values = self.values_of(experience)
        if self._comparisons:
            return self._true_given(values)
        try:
            return self._remembered[tuple(values)]
        except (KeyError, TypeError):
            true = self._true_given(values)
            return self._remember(tuple(name in true for name in self.functions), true)

    def measure(
        self, experience: Experience, variables: Sequence[str]
    ) -> tuple[frozenset[str], Floats]:
        """The true propositions, and the values of these variables, from one call of the labels."""
        if not variables:
            return self(experience), _NO_VALUES
        label = self.mapping_of(experience)
        is_own = self.functions is not None
        true = self._true_given(list(label.values())) if is_own else self.true_in(label)
        self._warn_of_unmeasured(label if isinstance(label, Mapping) else (), variables)
        return true, numbers_in(label, variables)

    def measure_start(self, obs: Any, info: dict[str, Any], variables: Sequence[str]) -> Floats:
        """Their values before the first step, as far as the labels can tell from a reset."""
        return numbers_in(self.at_start(obs, info, variables), variables)

    def at_start(self, obs: Any, info: dict[str, Any], variables: Sequence[str]) -> Any:
        """What the labels make of standing still. One that needs a real step may well fail."""
        still, label = Experience(obs, None, obs, info), {}
        if self.functions is not None:
            self._warn_of_unmeasured(self.functions, variables)
        for name in variables if self.functions is not None else ():
            function = self.functions.get(name)  # type: ignore[union-attr]
            if function and not any(function is each for each in self.resettable):
                with suppress(Exception):
                    label[name] = function(still)
        if variables and self.functions is None and not self.has_memory:
            with suppress(Exception):
                return self.label_of(still)
        return label

    def values_of(self, experience: Experience) -> list[Any]:
        """What each of `functions` returns."""
        assert self.functions is not None
        values = []
        try:
            for function in self.functions.values():
                values.append(function(experience))
        except Exception as error:
            name = list(self.functions)[len(values)]
            raise _failure(f"The label function for {name!r}", error, experience) from error
        return values

    def label_of(self, experience: Experience) -> Any:
        """The label as the one function, or the environment, gives it."""
        if callable(self._labels):
            try:
                return self._labels(experience)
            except Exception as error:
                raise _failure("The label function", error, experience) from error
        if "labels" not in experience.info and self.propositions:
            raise SpecError(
                "The environment gives no info['labels'], so say when each of "
                f"{reprlib.repr(self.propositions)} holds: pass labels={{{self.propositions[0]!r}: "
                "lambda e: ..., ...}, where e has .obs, .action, .next_obs and .info. "
                "The command takes them as --labels file.py:name."
            )
        return experience.info.get("labels", ())

    def mapping_of(self, experience: Experience) -> Any:
        """Each name's value, unchecked, or whatever else the labels give."""
        if self.functions is not None:
            return dict(zip(self.functions, self.values_of(experience), strict=True))
        label = self.label_of(experience) if self.propositions else {}
        if isinstance(label, Mapping):
            self.warn_of_misspellings(label)
        return label

    def true_in(self, label: Any) -> frozenset[str]:
        """The propositions that a collection of names, or a mapping to values, makes true."""
        if type(label) not in _NAME_COLLECTIONS:
            return self._read(label)
        try:
            return self._remembered[frozenset(label)]
        except (KeyError, TypeError):
            true = self._read(label)
            return self._remember(frozenset(label), true)

    def never_true_message(self, names: Iterable[str], span: str) -> str:
        """What to say of propositions that held on no step of a `span`, such as "9 episodes"."""
        variables = variables_in(self.propositions)
        others = sorted(map(str, self._names_seen.difference(self.propositions, variables)))
        unused = textwrap.shorten(", ".join(map(repr, others)), 200)
        return (
            f"These propositions never became true in {span}: "
            f"{', '.join(map(repr, sorted(names)))}. Check their labels."
            + (f" The labels have names that no task uses: {unused}." if unused else "")
        )

    def warn_of_texts(self, names: Iterable[Any]) -> None:
        """Warn once of each name among these that a task compares with as a text."""
        warn_of_doubts(self._doubts, names)

    def warn_of_misspellings(self, label: Iterable[Any]) -> None:
        """Other names may serve other tasks, so only one that is nearly ours is suspect."""
        if len(self._names_seen) > len(self.propositions) + _MOST_REMEMBERED:
            return
        for name in set(label) - self._names_seen:
            self._names_seen.add(name)
            if isinstance(label, Mapping):
                self.warn_of_texts([name])
            if problem := self._taken_as_keyword(name):
                warnings.warn(problem, RewardWarning, stacklevel=2)
            for atom in self.propositions:
                if atom not in label and _is_misspelling(str(name), atom):
                    warnings.warn(
                        f"A label has {name!r}, which the task does not use, but not {atom!r}, "
                        "which it does. Is one of them misspelt?",
                        RewardWarning,
                        stacklevel=2,
                    )

    def _warn_of_unmeasured(self, names: Container[str], variables: Sequence[str]) -> None:
        for name in variables:
            if name not in names and name not in self._unmeasured:
                self._unmeasured.add(name)
                warnings.warn(
                    f"Margin shaping needs the number {name!r}, but the labels give only the truth "
                    f"of its comparisons, so it cannot guide. Give a label {name!r} instead.",
                    RewardWarning,
                    stacklevel=2,
                )

    def _needed_functions(self, labels: Mapping[str, LabelFunction]) -> dict[str, LabelFunction]:
        for name in labels:
            if problem := self._taken_as_keyword(name):
                raise SpecError(problem)
        needed: dict[str, LabelFunction] = {}
        missing = []
        for atom in self.propositions:
            comparison = None if atom in labels else as_comparison(atom)
            if comparison:
                self._comparisons[atom] = comparison
            for name in comparison.variables if comparison else [atom]:
                if name not in labels:
                    missing.append(name)
                elif callable(labels[name]):
                    needed[name] = labels[name]
                else:
                    raise SpecError(
                        f"labels[{name!r}] must be a function of an Experience, such as "
                        f"lambda e: e.next_obs == 2; not {reprlib.repr(labels[name])}."
                    )
        if missing:
            unused = [str(name) for name in labels if name not in needed]
            raise SpecError(
                " ".join(
                    f"{self._user} uses {name!r}, but labels has no function for it."
                    + did_you_mean(name, unused)
                    for name in list(dict.fromkeys(missing))[:5]
                )
                + f" labels has: {printable(', '.join(map(str, labels)))[:300] or 'nothing'}."
            )
        return needed

    def _taken_as_keyword(self, name: str) -> str:
        """A message if a formula reads the name of this label as a keyword."""
        word = re.compile(rf"(?<![\w.]){name}(?![\w.])") if name in _KEYWORDS else None
        if word is None or any(map(word.search, self.propositions)):
            return ""
        for reward in (reward for machine in self._machines for reward in machine.rewards):
            if word.search(re.sub("#.*", "", reward.understood or reward.text)):
                return (
                    f"The labels define {name!r}, but in {reward.text!r} that word is a keyword. "
                    f'Write "{name}" in quotes to mean the label, or rename the label.'
                )
        return ""

    def _true_given(self, values: list[Any]) -> frozenset[str]:
        value_of = dict(zip(self.functions or (), values, strict=True))
        return frozenset(
            atom
            for atom in self.propositions
            if (
                comparison.holds_in(value_of)
                if (comparison := self._comparisons.get(atom))
                else truth_value(atom, value_of[atom])
            )
        )

    def _read(self, label: Any) -> frozenset[str]:
        if not isinstance(label, str | bytes | Mapping) and isinstance(label, Iterable):
            label = list(label)
        try:
            true = frozenset[str]().union(*(truths(machine, label) for machine in self._machines))
        except SpecError as error:
            origin = "info['labels']" if self._labels is None else "the label function"
            raise SpecError(f"In what came from {origin}: {error}") from None
        self.warn_of_misspellings(label)
        return true

    def _remember(self, key: Hashable, true: frozenset[str]) -> frozenset[str]:
        if len(self._remembered) < _MOST_REMEMBERED:
            self._remembered[key] = true
        return true


def numbers_in(label: Any, variables: Sequence[str], *rows: int) -> Floats:
    """`[..., variable]`, with NaN for each that the label does not give as a number."""
    values = np.full((*rows, len(variables)), np.nan)
    for place, name in enumerate(variables if isinstance(label, Mapping) else ()):
        with suppress(KeyError, TypeError, ValueError):
            values[..., place] = np.asarray(label[name], float).reshape(rows)
    return values


def _is_resettable(label: Any) -> bool:
    """Whether its `reset` is meant for us. An environment's is not: that starts the episode."""
    function = label.func if isinstance(label, partial) and not hasattr(label, "reset") else label
    owner: Any = function.__self__ if inspect.ismethod(function) else function
    if not callable(getattr(owner, "reset", None)) or hasattr(owner, "unwrapped"):
        return False
    parameters = inspect.signature(owner.reset).parameters.values()
    needed = [p for p in parameters if p.default is p.empty and not p.kind.name.startswith("VAR")]
    if owner is label and all(parameter.name == "rows" for parameter in needed):
        return True
    # A simulator has a `reset` too, and to call that would spoil the episode.
    warnings.warn(
        f"The reset() of {type(owner).__name__} is not called as episodes start, because "
        + ("it needs arguments." if owner is label else "it is not the label itself.")
        + " If the label should forget, pass an object with __call__(self, e) and reset(self).",
        RewardWarning,
        stacklevel=2,
    )
    return False


def _failure(function: str, error: Exception, experience: Experience) -> SpecError:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    place = f" at {frames[0].filename}, line {frames[0].lineno}" if frames else ""
    return SpecError(
        f"{function} raised {type(error).__name__}{place}: {error}\n"
        "It is called with one Experience, which has .obs, .action, .next_obs and .info. "
        f"Here, next_obs was {reprlib.repr(experience.next_obs)} and info had the keys "
        f"{reprlib.repr(list(experience.info or ()))}."
    )


def _is_misspelling(one: str, other: str) -> bool:
    """Whether two names differ by case, spacing or a slip, unlike `room_a` and `room_b`."""
    words, others = (re.findall(r"[^\W\d_]+|[^\s_]", name.casefold()) for name in (one, other))
    if "".join(words) == "".join(others):
        return True
    return len(words) == len(others) and all(map(_is_same_word, words, others))


def _is_same_word(one: str, other: str) -> bool:
    if min(len(one), len(other)) < 3 or abs(len(one) - len(other)) > 1:
        return one == other
    return sorted(one) == sorted(other) or difflib.SequenceMatcher(None, one, other).ratio() > 0.8
