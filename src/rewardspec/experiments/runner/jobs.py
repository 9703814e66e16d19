"""What a protocol hands to the runner: the runs to do, the work that does them, and the panels."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rewardspec.machine import RewardMachine


class Run(NamedTuple):
    """One method with one seed, in the panel of that title. `method` is part of a file name."""

    panel: str
    method: str
    seed: int


@dataclass(frozen=True, eq=False)
class Curve:
    """What a run measured. The runs of one method in one panel share their `x`.

    Attributes:
        x: When each measurement was taken, in steps or trials.
        y: The measurements.
        extras: Single figures. The summary gives the median of each over the runs.
        evidence: JSON by which a later sweep tells whether the run is still valid; internal.
    """

    x: NDArray[Any]
    y: NDArray[np.float64]
    extras: Mapping[str, float] = field(default_factory=dict)
    evidence: Any = field(default=None, repr=False)


class Job(NamedTuple):
    """Runs that are done together in one process.

    Attributes:
        work: Returns a curve for each run, in order. It is sent to a worker by cloudpickle.
            Its argument is a folder of its own for checkpoints, not made yet, which outlives an
            interruption and is removed once the curves are stored.
        has_checkpoints: Whether it writes any. It does so by `files.replacing`, with no subfolders.
        parts: Jobs that share the same runs among them. A worker without an accelerator hands
            this job back, and those are done in its place.
    """

    runs: Sequence[Run]
    work: Callable[[Path], Sequence[Curve]]
    has_checkpoints: bool = False
    parts: Sequence["Job"] = ()


@dataclass(frozen=True)
class Panel:
    """One chart, with a line for each method.

    Attributes:
        normalised: Whether `y` is a score on which 1 is optimal.
        average: How the line and the final figure are taken over the runs.
        legend: Names to show for the methods, where they are not the methods' own.
        published: Others' figures, drawn as points: for each name in the legend, pairs of x and y.
    """

    title: str
    x_label: str = "training steps"
    y_label: str = "return / optimal return"
    normalised: bool = True
    average: Literal["median", "mean"] = "median"
    log_x: bool = False
    log_y: bool = False
    legend: Mapping[str, str] = field(default_factory=dict)
    published: Mapping[str, Sequence[Sequence[float]]] = field(default_factory=dict)


class Stored(NamedTuple):
    """What a folder holds of an earlier start. One in format version 1 has no `evidence`."""

    folder: Path
    settings: Mapping[str, Any]
    panels: Sequence[Panel]
    evidence: Any
    curves: Mapping[Run, Curve]


class Difference(NamedTuple):
    """Why stored runs are not reused. Without `is_certain`, they may well be right."""

    setting: str
    reason: str
    is_certain: bool = True


class Evidence(Protocol):
    """What is known of the user's code, which settings cannot describe exactly.

    Attributes:
        digests: The settings that only sum it up. They name a folder, and are not compared.
    """

    @property
    def digests(self) -> Collection[str]: ...

    def to_json(self) -> Any: ...

    def differences(self, stored: Stored) -> Sequence[Difference]: ...

    def resumed(self, stored: Stored) -> "Experiment":
        """The experiment that goes on from stored runs, scored as those are."""


@dataclass(frozen=True)
class Experiment:
    """A whole protocol, ready to run.

    Attributes:
        name: Names the default folder.
        settings: Everything that decides the results, as small JSON values. A folder that holds
            other settings is refused.
        description: Shown above the results: what was run, and how it departs from a paper.
        machines: Drawn into the folder, each under its name.
        evidence: Decides whether stored runs of the user's code can be reused.
        reuse: Whether to keep them in spite of a difference that is not certain.
        earlier: The same protocol under earlier defaults, for the folders that were begun so.
    """

    name: str
    settings: Mapping[str, Any]
    panels: Sequence[Panel]
    jobs: Sequence[Job]
    description: str = ""
    machines: Mapping[str, RewardMachine] = field(default_factory=dict)
    evidence: Evidence | None = None
    reuse: bool = False
    earlier: Sequence["Experiment"] = ()

    @property
    def runs(self) -> list[Run]:
        return [run for job in self.jobs for run in job.runs]
