"""An experiment's folder: `experiment.json`, and a file under `runs/` for each finished run."""

import json
import platform
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from rewardspec.errors import Error, SpecError, printable
from rewardspec.experiments.runner.jobs import (
    Curve,
    Difference,
    Experiment,
    Job,
    Panel,
    Run,
    Stored,
)
from rewardspec.experiments.runner.results import Results
from rewardspec.files import StrPath, read_text, write_text

_VERSIONS = {"experiment": 2, "run": 1}
_PLAN = "experiment.json"
_PACKAGES = ("rewardspec", "gymnasium", "numpy", "numba", "jax", "optax")
_DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True)
class Store:
    """The runs of one experiment, on disk."""

    folder: Path
    settings: Mapping[str, Any]
    panels: Sequence[Panel]
    runs: Sequence[Run]

    @classmethod
    def of(cls, folder: Path, experiment: Experiment) -> "Store":
        return cls(folder, settings_of(experiment), experiment.panels, experiment.runs)

    def write_plan(self, evidence: Any) -> None:
        plan = {"settings": self.settings, "panels": [*map(asdict, self.panels)], "runs": self.runs}
        _write(self.folder / _PLAN, "experiment", **plan, evidence=evidence)

    def checkpoints(self, job: Job) -> Path:
        """Where a job may keep its state until it ends."""
        return self._path(job.runs[0]).resolve().with_suffix(".checkpoints")

    def save(self, run: Run, curve: Curve, packages: Mapping[str, str]) -> None:
        """Keep a finished run, with the versions of the packages that made it."""
        _write(
            self._path(run),
            "run",
            **run._asdict(),
            settings=self.settings,
            packages=packages,
            x=np.asarray(curve.x).tolist(),
            y=np.asarray(curve.y, float).tolist(),
            extras={name: float(figure) for name, figure in curve.extras.items()},
            **({"evidence": curve.evidence} if curve.evidence else {}),
        )

    def results(self) -> Results:
        """The runs that have finished, in the order of the plan."""
        curves = {run: self._load(run) for run in self.runs if _exists(self._path(run))}
        shapes: dict[tuple[str, str], tuple[Run, object]] = {}
        for run, curve in curves.items():
            shape = len(curve.x), set(curve.extras)
            first, expected = shapes.setdefault((run.panel, run.method), (run, shape))
            if shape != expected:
                raise SpecError(
                    f"{self._path(first)} and {self._path(run)} hold different measurements. "
                    "Move the damaged one away, and the same command will write it again."
                )
        return Results(self.folder, self.settings, self.panels, curves)

    def _path(self, run: Run) -> Path:
        panel = [panel.title for panel in self.panels].index(run.panel) + 1
        return self.folder / "runs" / f"panel{panel}-{run.method}-seed{run.seed}.json"

    def _load(self, run: Run) -> Curve:
        with _reading(self._path(run), "run") as stored:
            if stored["settings"] != self.settings:
                changed = differences(stored["settings"], self.settings)
                raise other_settings(self._path(run), changed)
            x, y = np.array(stored["x"]), np.array(stored["y"], float)
            if Run(*(stored[name] for name in Run._fields)) != run:
                raise ValueError("it holds another run")
            is_paired = x.dtype.kind in "if" and x.shape == y.shape == (len(y),)
            if not (is_paired and len(x) and np.isfinite([x, y]).all()):
                raise ValueError("x and y are not lists of as many numbers")
            extras = {name: float(value) for name, value in stored["extras"].items()}
            return Curve(x, y, extras, stored.get("evidence"))


def settings_of(experiment: Experiment) -> dict[str, Any]:
    """The settings as they come back from a file."""
    return dict(json.loads(json.dumps({"experiment": experiment.name, **experiment.settings})))


def has_plan(folder: Path) -> bool:
    return _exists(folder / _PLAN)


def planned_at(folder: Path) -> float:
    return (folder / _PLAN).stat().st_mtime


def has_begun(folder: Path) -> bool:
    """Whether a folder holds any run, or any checkpoint of one."""
    return has_plan(folder) and any(folder.glob("runs/panel*-seed*"))


def has_runs(folder: Path) -> bool:
    return any(folder.glob("runs/panel*-seed*.json"))


def drop_checkpoints(folder: Path) -> None:
    for checkpoints in folder.glob("runs/panel*-seed*.checkpoints"):
        try:
            shutil.rmtree(checkpoints)
        except OSError as error:
            raise Error(f"Cannot delete {checkpoints}: {error}. Choose another folder.") from error


def stored_settings(folder: Path) -> dict[str, Any]:
    with _reading(folder / _PLAN, "experiment") as plan:
        return dict(plan["settings"].items())


def read_stored(folder: Path) -> Stored:
    with _reading(folder / _PLAN, "experiment") as plan:
        panels = [Panel(**panel) for panel in plan["panels"]]
        runs = [Run(*run) for run in plan["runs"]]
        if not panels:
            raise ValueError("it has no panels")
        results = Store(folder, plan["settings"], panels, runs).results()
        repr(results)  # Settings and runs that do not fit each other show here, and not later.
        return Stored(folder, plan["settings"], panels, plan.get("evidence"), results.curves)


def using(stored: Stored, run: Run | None = None) -> AbstractContextManager[None]:
    """Report a fault in the use of a run's evidence, or the plan's, as damage to its file."""
    if run is None:
        return _blaming(stored.folder / _PLAN, "experiment")
    return _blaming(Store(stored.folder, stored.settings, stored.panels, [])._path(run), "run")


def other_settings(place: Path, differences: Iterable[Difference], advice: str = "") -> SpecError:
    lines = "".join(f"\n  {printable(f'{name}: {reason}')}" for name, reason, _ in differences)
    return SpecError(
        f"{place} holds results of other settings:{lines}\n"
        f"{advice}Choose another folder (--out), or delete that one."
    )


def differences(there: Any, now: Any, name: str = "") -> Iterator[Difference]:
    if isinstance(there, dict) and isinstance(now, dict):
        for key in now | there:
            yield from differences(there.get(key), now.get(key), f"{name} {key}".lstrip())
    elif there != now:
        yield Difference(name, f"{json.dumps(there)} there, {json.dumps(now)} now")


def load_results(folder: StrPath) -> Results:
    """Read a folder that `rs.sweep` or `rewardspec reproduce` wrote, or is still writing.

    Returns:
        The runs that have finished, as `rs.sweep` returns them.

    Example:
        >>> env, task = gym.make("rewardspec/Office-v0"), rs.compile("F coffee", pay="once")
        >>> folder = rs.sweep(env, task, runs=2, steps=1000, workers=1).folder
        >>> results = rs.load_results(folder)
    """
    stored = read_stored(Path(folder))
    return Results(stored.folder, stored.settings, stored.panels, stored.curves)


@cache
def package_versions() -> dict[str, str]:
    """The versions in this process of what a result may depend on."""
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError as error:
        raise Error(f"Cannot look for {path}: {error.strerror}. Choose another folder.") from error


def _write(path: Path, kind: str, **content: Any) -> None:
    entries = {"format": f"rewardspec {kind}", "version": _VERSIONS[kind], **content}
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[dict[str, Any]]:
    """Yield a stored file's content, and report a fault in its use as damage to the file."""
    with _blaming(path, kind):
        stored = json.loads(read_text(path, characters_per_unit=100))
        if stored["format"] != f"rewardspec {kind}":
            raise ValueError(f"its format is {stored['format']!r}")
        if stored["version"] > _VERSIONS[kind]:
            raise SpecError(
                f"{path} has format version {stored['version']}, and this rewardspec reads up to "
                f"{_VERSIONS[kind]}. Upgrade rewardspec."
            )
        yield stored


@contextmanager
def _blaming(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except _DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise SpecError(
            f"{path} is not a whole rewardspec {kind} file ({cause}). "
            "Move it away, and the same command will write it again."
        ) from error
