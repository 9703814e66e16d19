"""The info of a vector environment: nested arrays, where `_key` marks the rows that have `key`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rewardspec.arrays import Mask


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
