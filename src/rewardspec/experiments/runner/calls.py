"""A job as a worker does it."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rewardspec.errors import RewardWarning
from rewardspec.experiments.runner.jobs import Curve, Job, Run
from rewardspec.experiments.runner.store import package_versions

Reach = Callable[[Path], AbstractContextManager[Path]]
"""From a folder of the client's to one that stands for it in the worker."""


class Outcome(NamedTuple):
    """What became of the call with this `number`. One that was handed back has no curves."""

    number: int
    curves: Mapping[Run, Curve]
    packages: Mapping[str, str]
    warnings: list[tuple[str, type[Warning]]]


@dataclass(frozen=True)
class Call:
    """`checkpoints` is the job's folder on the client's disk."""

    number: int
    job: Job
    checkpoints: Path

    def __call__(self, reach: Reach = nullcontext) -> Outcome:
        """Its warnings go back too, to be shown once and not once a run."""
        job = self.job
        if job.parts and not _has_accelerator():
            return Outcome(self.number, {}, {}, [])
        with (
            (reach if job.has_checkpoints else nullcontext)(self.checkpoints) as checkpoints,
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", RewardWarning)
            # A package that a run imports finds its environments there already, from the client.
            warnings.filterwarnings("ignore", ".*Overriding environment .* already in registry")
            curves = dict(zip(job.runs, job.work(checkpoints), strict=True))
        said = [(str(warning.message), warning.category) for warning in caught]
        return Outcome(self.number, curves, package_versions(), said)


def _has_accelerator() -> bool:
    import jax

    return jax.default_backend() != "cpu"
