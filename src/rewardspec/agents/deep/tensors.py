"""Safetensors files with a JSON header: the form of deep agents and of checkpoints."""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from rewardspec.agents.agent import Arrays
from rewardspec.files import StrPath


def write_tensors(path: Path, header: dict[str, Any], arrays: Arrays) -> None:
    # Safetensors stores an array's memory as it lies, whatever its strides.
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps(header)
    path.touch()
    mode = path.stat().st_mode  # Safetensors puts a private file in its place, whatever the umask.
    try:
        metadata = {"rewardspec": text, "crc32": _checksum(text, plain)}
        safetensors.numpy.save_file(plain, path, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(str(error)) from error
    with suppress(OSError):  # Some file systems have no modes.
        path.chmod(mode)


def read_tensors(path: StrPath) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and the arrays. Damage gives a lookup, type or value error."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            text = metadata["rewardspec"]
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(str(error)) from error
    # Files of the first release have none.
    if "crc32" in metadata and metadata["crc32"] != _checksum(text, arrays):
        raise ValueError("it does not match its checksum")
    return json.loads(text), arrays


def named_leaves(tree: Any, prefix: str) -> dict[str, Any]:
    """Each array by its path in the tree, so to rename a field is to change the format."""
    return {
        f"{prefix}/{jax.tree_util.keystr(path, simple=True, separator='/')}": leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _checksum(header: str, arrays: Arrays) -> str:
    total = zlib.crc32(header.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"
