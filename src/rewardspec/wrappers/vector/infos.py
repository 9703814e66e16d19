"""The info of a vector environment: nested arrays, where `_key` marks the rows that have `key`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rewardspec.arrays import Mask


class WatchedInfo(dict[str, Any]):
    """An info for labels. Where a row lacks an entry, Gymnasium leaves a 0 that looks real.

    Here `get` gives its default for such rows, as in a single environment, and other ways of
    reading the entry are noted, unless they look at its mask too.
    """

    def __init__(self, info: Mapping[str, Any], rows: Mask, read: list[Any] | None = None) -> None:
        super().__init__(info)
        self._rows, self._read = rows, [] if read is None else read

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if isinstance(value, dict):
            return WatchedInfo(value, self._rows, self._read)
        self._read.append((key, self._is_whole(key)))
        return value

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self:
            is_plain = isinstance(default, int | float | str) and not str(key).startswith("_")
            return np.full(len(self._rows), default) if is_plain else default
        if self._is_whole(key) or isinstance(values := super().__getitem__(key), dict):
            return self[key]
        if values.dtype != object:
            given = super().__getitem__(f"_{key}").reshape(-1, *[1] * (values.ndim - 1))
            return np.where(given, values, default)
        filled = values.copy()
        for row in np.flatnonzero(~super().__getitem__(f"_{key}")):
            filled[row] = default
        return filled

    def read_with_gaps(self) -> list[str]:
        keys = {key for key, _ in self._read}
        return [key for key, is_whole in self._read if not is_whole and f"_{key}" not in keys]

    def _is_whole(self, key: str) -> bool:
        mask = super().get(f"_{key}")
        return mask is None or bool(np.all(mask | ~self._rows))


def info_row(info: Mapping[str, Any], row: int) -> dict[str, Any]:
    """One environment's part of a vector environment's info."""
    return {
        key: info_row(value, row) if isinstance(value, dict) else _item(value, row)
        for key, value in info.items()
        if not _is_mask(key, info) and (f"_{key}" not in info or info[f"_{key}"][row])
    }


def merge_infos(rows: Mask, chosen: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    """A vector environment's info with these rows from `chosen`, and the rest from `other`."""
    merged: dict[str, Any] = {}
    for key in {**other, **chosen}:
        if _is_mask(key, chosen) or _is_mask(key, other):
            continue
        given = np.where(
            rows, chosen.get(f"_{key}", key in chosen), other.get(f"_{key}", key in other)
        )
        if not given.any():
            continue
        inside, outside = chosen.get(key, other.get(key)), other.get(key, chosen.get(key))
        if isinstance(inside, dict):
            merged[key] = merge_infos(rows, chosen.get(key, {}), other.get(key, {}))
        elif np.shape(inside)[:1] == rows.shape:
            merged[key] = np.where(rows.reshape(-1, *[1] * (np.ndim(inside) - 1)), inside, outside)
        else:
            merged[key] = inside
        merged[f"_{key}"] = given
    return merged


def marked(values: Mapping[str, Any], rows: Mask) -> dict[str, Any]:
    """The entries of a vector environment's info that give these values for these rows."""
    return {**values, **{f"_{key}": rows.copy() for key in values}}


def _is_mask(key: object, info: Mapping[str, Any]) -> bool:
    return isinstance(key, str) and key.startswith("_") and key[1:] in info


def _item(value: Any, row: int) -> Any:
    return value[row] if np.ndim(value) else value
