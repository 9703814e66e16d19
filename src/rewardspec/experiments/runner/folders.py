"""The folder in which an experiment runs: one at a time, and never among another's runs."""

import hashlib
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rewardspec.errors import Error, RewardWarning, SpecError, printable
from rewardspec.experiments.runner import store
from rewardspec.experiments.runner.jobs import Difference, Experiment
from rewardspec.files import StrPath, require_writable

RESULTS = "results"
"""Where an experiment's folder goes by default."""

_LOCK = ".lock"
_REUSE = "If you know that this does not affect the runs, pass reuse=True (--reuse) to keep them."


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder's lock. The operating system frees it even if the process is killed."""
    require_writable(folder)
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise SpecError(
            f"{folder} is in use: another sweep or experiment is running in it. Wait for that to "
            "end, or choose another folder (--out)."
        ) from None
    except NotImplementedError:
        message = f"The file system of {folder} has no locks. Run one experiment at a time there."
        warnings.warn(message, RewardWarning, stacklevel=5)
    except OSError as error:
        raise Error(f"Cannot lock {folder}: {error.strerror}. Choose another folder.") from error
    try:
        yield
    finally:
        lock.release()


def require_free(folder: StrPath | None) -> None:
    """Refuse a folder that is in use now, and not after the planning."""
    if folder is not None and store.has_plan(Path(folder)):
        with locked(Path(folder)):
            pass


def as_begun(experiment: Experiment, folder: StrPath | None) -> Experiment:
    """The experiment; or an earlier form of it, if that is what the folder holds."""
    for form in (experiment, *experiment.earlier) if experiment.earlier else ():
        own = default_folder(form) if folder is None else Path(folder)
        if store.has_begun(own) and not _plain_differences(own, form):
            return form
    return experiment


def claim(folder: Path, experiment: Experiment) -> Experiment:
    """Write the plan into a locked folder. Returns the experiment as it goes on there."""
    # A plan with no run begun may give way: its first run may have shown a wrong setting. So may
    # that of a sweep with none finished, since a network may take a while to diverge.
    is_young = experiment.evidence and store.has_begun(folder) and not store.has_runs(folder)
    if is_young and not _may_reuse(_differences(folder, experiment), True):
        store.drop_checkpoints(folder)
        message = f"Starting afresh in {folder}: its checkpoints were those of other settings."
        warnings.warn(printable(message), RewardWarning, stacklevel=4)
    if store.has_begun(folder):
        found = _differences(folder, experiment)
        if not _may_reuse(found, experiment.reuse):
            advice = f"{_REUSE}\n" if _may_reuse(found, True) else ""
            raise store.other_settings(folder, found, advice)
        if experiment.evidence is None:
            return experiment
        stored = store.read_stored(folder)
        experiment = experiment.evidence.resumed(stored)
        if stored.evidence is not None and not found:
            return experiment
    evidence = experiment.evidence and experiment.evidence.to_json()
    store.Store.of(folder, experiment).write_plan(evidence)
    return experiment


def default_folder(experiment: Experiment) -> Path:
    """The folder under `results/` that holds this experiment, or else a name for a new one."""
    digest = hashlib.sha256(json.dumps(experiment.settings, sort_keys=True).encode()).hexdigest()
    own = Path(RESULTS, f"{experiment.name}-{digest[:6]}")
    if experiment.evidence is None:
        return own
    doubtful = []
    for folder in _candidates(own, experiment):
        found = _differences(folder, experiment)
        if not found:
            return folder
        if _may_reuse(found, True):
            doubtful.append((folder, found[0]))
    for folder, (setting, reason, _) in doubtful[:1]:
        if experiment.reuse:
            return folder
        message = f"Starting afresh in {own}, not from the runs in {folder} ({setting}: {reason})."
        warnings.warn(f"{printable(message)} {_REUSE}", RewardWarning, stacklevel=4)
    return own


def _candidates(own: Path, experiment: Experiment) -> list[Path]:
    """The folders with the same plain settings: the experiment's own, and then the latest."""
    found = []
    for folder in own.parent.glob(f"{experiment.name}-{'[0-9a-f]' * 6}"):
        with suppress(Error):  # Damage to another experiment's folder is no concern of this one.
            if store.has_begun(folder) and not _plain_differences(folder, experiment):
                found.append(folder)
    return sorted(found, key=lambda folder: (folder != own, -(folder / "runs").stat().st_mtime))


def _differences(folder: Path, experiment: Experiment) -> Sequence[Difference]:
    plain = _plain_differences(folder, experiment)
    if plain or experiment.evidence is None:
        return plain
    return experiment.evidence.differences(store.read_stored(folder))


def _plain_differences(folder: Path, experiment: Experiment) -> list[Difference]:
    digests = experiment.evidence.digests if experiment.evidence else ()
    there, now = (
        {name: value for name, value in settings.items() if name not in digests}
        for settings in (store.stored_settings(folder), store.settings_of(experiment))
    )
    return list(store.differences(there, now))


def _may_reuse(differences: Sequence[Difference], reuse: bool) -> bool:
    return all(reuse and not difference.is_certain for difference in differences)
