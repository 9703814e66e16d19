"""Minari datasets: finding a local one, and writing one with a task's rewards."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rewardspec.errors import Error, SpecError, did_you_mean, import_extra
from rewardspec.evaluation.relabel.episodes import Relabelled, take
from rewardspec.product.step import Rules
from rewardspec.wrappers.observations import Observations

_KEPT_METADATA = ("algorithm_name", "author", "author_email", "code_permalink", "requirements")


def load_dataset(name: str) -> Any:
    """The dataset in a folder, or the local one with this id. Nothing is downloaded."""
    minari = _minari()
    folder = Path(name) if Path(name).is_dir() else _minari("storage").get_dataset_path(name)
    if not folder.is_dir():
        raise SpecError(
            f"{name} is neither a file nor a local Minari dataset."
            + (did_you_mean(name, minari.list_local_datasets()) or " `minari download` gets one.")
        )
    try:
        return minari.MinariDataset(folder / "data" if (folder / "data").is_dir() else folder)
    except Exception as error:
        raise SpecError(f"Cannot read {name} as a Minari dataset: {error}") from error


def read_episodes(dataset: Any) -> Iterator[Any]:
    try:
        yield from dataset
    except (OSError, KeyError) as error:
        raise SpecError(f"Cannot read the Minari dataset {dataset.id}: {error}") from error


class DatasetWriter:
    """Writes what `rs.wrap` would have shown to an agent that acted as in `source`."""

    def __init__(self, source: Any, dataset_id: str, rules: Rules) -> None:
        if not isinstance(source, _minari().MinariDataset):
            raise SpecError(
                "Only a Minari dataset can be saved as a new one, since other logs do not give "
                "their spaces. To choose among its episodes, use its filter_episodes."
            )
        try:
            self._namespace = _minari("dataset.minari_dataset").parse_dataset_id(dataset_id)[0]
        except (TypeError, ValueError):
            raise SpecError(
                f"A Minari dataset's id is such as 'lake/errand-v0', not {dataset_id!r}."
            ) from None
        self._source, self._id, self._rules = source, dataset_id, rules
        self._observations = Observations(source.observation_space, rules.state_space)
        self._folder = _minari("storage").get_dataset_path(dataset_id)
        if self._folder.exists():
            raise SpecError(
                f"The Minari dataset {dataset_id} exists already. Choose another name or version, "
                f"or run: minari delete {dataset_id}"
            )

    def write(self, relabelled: Iterable[tuple[Any, Relabelled]]) -> list[Relabelled]:
        """The dataset grows in a hidden folder, and takes its name only once it is whole."""
        root = _minari("storage").get_dataset_path()
        scratch, results = root / f".{uuid.uuid4().hex}.part", list[Relabelled]()
        try:
            scratch.mkdir()
            storage = self._new_storage(scratch / "data")
            storage.update_episodes(self._buffers(relabelled, results))
            if results:
                storage.update_episode_metadata({"is_success": r.is_success} for r in results)
            namespaces = _minari("namespace")
            if self._namespace and self._namespace not in namespaces.list_local_namespaces():
                namespaces.create_namespace(self._namespace)
            scratch.rename(self._folder)
        except OSError as error:
            raise Error(f"Cannot write {self._folder}: {error.strerror or error}.") from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        return results

    def _new_storage(self, folder: Path) -> Any:
        # The source's env_spec and reference scores are those of another task, so they are left
        # out. Images are stored as they are: to encode them again would lose more.
        source, rewards = self._source, self._rules.machine.rewards
        storage = _minari("dataset.minari_storage").MinariStorage.new(
            folder,
            self._observations.space,
            source.action_space,
            data_format=source.storage.FORMAT,
            jpeg_encoding=False,
        )
        known = source.storage.metadata
        task = "; ".join(f"{r.name}: {r.text}" if r.text else r.name for r in rewards)
        storage.update_metadata(
            {
                **{key: known[key] for key in _KEPT_METADATA if known.get(key)},
                "dataset_id": self._id,
                "minari_version": _minari().__version__,
                "description": f"{source.id}, relabelled by rewardspec for the task {task}",
            }
        )
        return storage

    def _buffers(
        self, relabelled: Iterable[tuple[Any, Relabelled]], results: list[Relabelled]
    ) -> Iterator[Any]:
        buffer = _minari("data_collector").EpisodeBuffer
        resets = list(self._source.storage.get_episode_metadata(self._source.episode_indices))
        for (episode, result), reset in zip(relabelled, resets, strict=True):
            results.append(result)
            given, steps = episode.given, result.steps
            is_last = np.arange(steps) == steps - 1
            is_cut = given.truncations[steps - 1] and not self._rules.pays_at_end
            # The environment's idea of success is not the task's.
            infos = {key: part for key, part in (given.infos or {}).items() if key != "is_success"}
            yield buffer(
                seed=reset.get("seed"),
                options=reset.get("options"),
                observations=self._observations.join(
                    take(given.observations, slice(steps + 1)), result.states[: steps + 1]
                ),
                actions=take(given.actions, slice(steps)),
                rewards=result.rewards[:steps],
                terminations=is_last & result.terminated,
                truncations=is_last & bool(is_cut or not result.terminated),
                infos=take(infos, slice(steps - episode.length or None)),
            )


def _minari(module: str = "") -> Any:
    return import_extra(f"minari.{module}".rstrip("."), "minari", "A Minari dataset")
