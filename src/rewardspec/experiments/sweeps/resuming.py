"""Whether the runs in a folder came from the code that a sweep has now."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from rewardspec.errors import RewardWarning, printable
from rewardspec.experiments.fingerprint import fingerprint
from rewardspec.experiments.runner.jobs import Curve, Difference, Experiment, Run, Stored
from rewardspec.experiments.runner.store import differences, planned_at, using
from rewardspec.experiments.sweeps import recording
from rewardspec.experiments.sweeps.comparison import Comparison, is_divided
from rewardspec.experiments.sweeps.episodes import changed_on
from rewardspec.experiments.sweeps.probe import Probe
from rewardspec.experiments.sweeps.recording import OBSERVATIONS, is_noisy
from rewardspec.experiments.sweeps.sources import Source, edited
from rewardspec.experiments.training import SHAPED

_REPLAYED_RUNS = 10
_ENOUGH_BITS = 16
_REVISED = ("crm", "dqn", "deep-qrm")
"""The methods that have learned differently since format version 1, from the same seed."""


@dataclass(frozen=True)
class Sweep:
    """A planned sweep, which is its own `Evidence`.

    Attributes:
        probes: By the environment's name.
    """

    settings: Mapping[str, Any]
    comparisons: Sequence[Comparison]
    seeds: Sequence[int]
    probes: Mapping[str, Probe]
    sources: Mapping[Path, Source]
    _repeated: dict[tuple[Run, bool], Curve] = field(default_factory=dict)

    @property
    def digests(self) -> list[str]:
        tasks = [task for each in self.comparisons for task in each.training.problem.tasks]
        has_functions = any(callable(reward.value) for task in tasks for reward in task.rewards)
        return ["envs", "labels", *(["tasks"] if has_functions else [])]

    def experiment(self) -> Experiment:
        evidence = self.to_json()
        envs = {name: fingerprint(each) for name, each in evidence.pop("envs").items()}
        return self._planned({"envs": envs, "labels": fingerprint(evidence), **self.settings})

    def to_json(self) -> dict[str, Any]:
        return {
            "envs": {
                name: {"recording": recording.to_json(probe.recording), "data": probe.data}
                for name, probe in self.probes.items()
            },
            "tasks": self.settings["tasks"],
            "optima": [each.optima for each in self.comparisons],
            "sources": sorted({*self.sources.values()}),
        }

    def differences(self, stored: Stored) -> list[Difference]:
        with using(stored):
            found = [] if stored.evidence is None else list(self._against(stored.evidence))
            found += [
                Difference(
                    panel.title, "its scores were divided by an optimum that no longer holds"
                )
                for panel, each in zip(stored.panels, self.comparisons, strict=True)
                if is_divided(panel) and not is_divided(each.panel)
            ]
        if not any(each.is_certain for each in found):
            if stored.evidence is None:
                found += self._scored_as(stored)._on_repeating(stored)
            else:
                found += islice(self._on_episodes(stored), 1)
        return list(dict.fromkeys([each for each in found if each.is_certain] or found))

    def resumed(self, stored: Stored) -> Experiment:
        for name, probe in self.probes.items() if stored.evidence else ():
            before = recording.from_json(stored.evidence["envs"][name]["recording"])
            for _, subject in recording.unequal(probe.recording, before)[:1]:
                warnings.warn(
                    f"The runs in {stored.folder} are reused, though noise in {subject} of "
                    f"{printable(name)} could hide a small change. Seed it to rule that out.",
                    RewardWarning,
                    stacklevel=5,
                )
        if stored.evidence is None and (doubt := self._doubt(stored)):
            message = f"The runs in {stored.folder} are reused, though {printable(doubt)}."
            warnings.warn(f"{message} Delete the folder to start again.", RewardWarning, 5)
        return self._scored_as(stored)._planned(stored.settings)

    def _doubt(self, stored: Stored) -> str:
        """What is left to say of runs in format version 1."""
        for each in self.comparisons:
            if _runs(stored, each) and not _repeatable(stored, each):
                return (
                    f"those of {each.panel.title} cannot be repeated, to confirm that the labels "
                    "and the environment are the same"
                )
        revised = sorted({run.method for run in stored.curves if _is_revised(run)})
        return f"{' and '.join(revised)} learned differently then" if revised else ""

    def _planned(self, settings: Mapping[str, Any]) -> Experiment:
        jobs = [
            each.job(Run(each.panel.title, method, seed))
            for each in self.comparisons
            for seed, method in product(self.seeds, each.training.settings)
        ]
        panels = [each.panel for each in self.comparisons]
        return Experiment("sweep", settings, panels, jobs, evidence=self)

    def _scored_as(self, stored: Stored) -> "Sweep":
        """Plain returns stay plain, even if an optimum can be found by now."""
        pairs = zip(self.comparisons, stored.panels, strict=True)
        return replace(self, comparisons=[replace(each, panel=panel) for each, panel in pairs])

    def _against(self, evidence: Mapping[str, Any]) -> Iterator[Difference]:
        yield from differences(evidence["tasks"], self.settings["tasks"], "tasks")
        for name, probe in self.probes.items():
            before = evidence["envs"][name]
            changed = probe.changed_since(recording.from_json(before["recording"]))
            # Other observations bring other labels.
            for setting, subject in changed[:1] if OBSERVATIONS in changed else changed:
                yield Difference(setting, f"{subject} changed, on the recorded steps of {name}")
            for setting, attributes in probe.data.items():
                old = before["data"].get(setting, {})
                for attribute, digests in attributes.items():
                    if {*digests}.isdisjoint(old.get(attribute, digests)):
                        yield Difference(setting, f"{attribute} holds other data", is_certain=False)
        for each, old in zip(self.comparisons, evidence["optima"], strict=True):
            if old and each.optima and not _are_close(old, each.optima):
                there, now = (np.round(optima, 6).tolist() for optima in (old, each.optima))
                yield Difference(each.panel.title, f"the optima are {there} there, {now} now")
        sources = [Source(*each) for each in evidence["sources"]]
        for file in edited(sources, self.sources.values()):
            yield Difference("source", f"{file} was edited", is_certain=False)

    def _on_episodes(self, stored: Stored) -> Iterator[Difference]:
        for each in self.comparisons:
            noisy = {name for name, takes in each.probe.recording.items() if is_noisy(takes)}
            if OBSERVATIONS in noisy:
                continue
            runs = [run for run in _runs(stored, each) if stored.curves[run].evidence]
            for run in runs[:_REPLAYED_RUNS]:
                with using(stored, run):
                    changed = changed_on(stored.curves[run].evidence, each.training.problem)
                for setting, subject in sorted(changed - noisy):
                    where = f"an episode that {run.method} learned in {run.panel}"
                    yield Difference(setting, f"{subject} changed, on {where}")

    def _on_repeating(self, stored: Stored) -> Iterator[Difference]:
        """A folder without evidence is judged by doing some of its runs again: they are seeded.

        Curves too plain to tell are all repeated, so that reusing them cannot change a result.
        """
        for each in self.comparisons:
            runs, bits = _repeatable(stored, each), 0.0
            if _runs(stored, each) and not runs:
                yield from self._on_dates(stored)
            for run in sorted(runs, key=lambda run: -_bits(stored.curves[run])):
                if not _are_close(stored.curves[run].y, self._repeat(each, run).y):
                    yield Difference(
                        each.panel.title,
                        f"{run.method} with seed {run.seed} now gives another curve: the labels, "
                        "the environment or the optimum changed",
                        is_certain=False,
                    )
                    return
                if (bits := bits + _bits(stored.curves[run])) >= _ENOUGH_BITS:
                    break

    def _on_dates(self, stored: Stored) -> Iterator[Difference]:
        """The last resort, for runs that have no evidence and would not come out the same."""
        for path in self.sources:
            if not path.is_file() or path.stat().st_mtime > planned_at(stored.folder):
                reason = f"{path.name} is newer than the runs, which cannot be repeated"
                yield Difference("source", reason, is_certain=False)

    def _repeat(self, comparison: Comparison, run: Run) -> Curve:
        key = run, is_divided(comparison.panel)
        if key not in self._repeated:
            with warnings.catch_warnings(action="ignore"):
                self._repeated[key] = comparison.curve(run)
        return self._repeated[key]


def _runs(stored: Stored, comparison: Comparison) -> list[Run]:
    return [run for run in stored.curves if run.panel == comparison.panel.title]


def _repeatable(stored: Stored, comparison: Comparison) -> list[Run]:
    if any(map(is_noisy, comparison.probe.recording.values())):
        return []
    return [run for run in _runs(stored, comparison) if not _is_revised(run)]


def _is_revised(run: Run) -> bool:
    return run.method.removesuffix(SHAPED) in _REVISED


def _bits(curve: Curve) -> float:
    """How hard a curve is to repeat by chance: a change at evaluation n could have come earlier."""
    return sum(math.log2(place + 2) for place in np.flatnonzero(np.diff(curve.y)))


def _are_close(one: Any, other: Any) -> bool:
    return np.shape(one) == np.shape(other) and np.allclose(one, other, rtol=1e-6, atol=0)
