"""What the package raises, and the small tools that keep its messages helpful."""

import difflib
import importlib
import re
from collections.abc import Iterable
from types import ModuleType


class Error(Exception):
    """The base of every error that rewardspec raises on purpose.

    Example:
        >>> issubclass(rs.SpecError, rs.Error) and issubclass(rs.LimitError, rs.Error)
        True
    """


class SpecError(Error, ValueError):
    """A specification, file, label or setting is wrong. The message says where, and what to do.

    Example:
        >>> rs.compile("F goal", ends="yes")
        Traceback (most recent call last):
        rewardspec.errors.SpecError: Reward 'reward': ends is true or false, not 'yes'.
    """


class LimitError(Error):
    """Input is past a stated limit. The message names the limit and how to raise it.

    Example:
        >>> rs.compile("F[<=500] goal", max_states=100)  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        rewardspec.errors.LimitError: Past the limit max_states = 100 states, ...
    """


class MissingExtraError(Error, ImportError):
    """A feature needs an optional dependency. The message gives the install command."""


class RewardWarning(UserWarning):
    """Something about a reward is legal, but probably not what its author meant.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=rs.RewardWarning):
        ...     env = rs.wrap(gym.make("rewardspec/Office-v0"), rs.compile("F coffee"))
    """


def nearest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that was most likely meant, if one is alike enough."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    folded = name.casefold()[:200]
    close = difflib.get_close_matches(folded, by_folded, cutoff=likeness)
    best = [candidate for candidate in close if candidate.startswith(folded)] or close
    return by_folded[best[0]] if best else None


def did_you_mean(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence that suggests the nearest known name, with a leading space; or nothing."""
    meant = nearest(name, known, likeness)
    return "" if meant is None else f" Did you mean {meant!r}?"


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{feature} needs the '{extra}' extra ({error}). {how_to_install(extra)}"
        ) from error


def how_to_install(extra: str) -> str:
    """The commands that add an extra. One from a wheel or a git URL has no clone to run in."""
    from importlib import metadata

    advice = f'In a clone of rewardspec, run: pip install ".[{extra}]"'
    try:
        requirements = [line.partition(";") for line in metadata.requires("rewardspec") or ()]
    except metadata.PackageNotFoundError:
        return advice
    own = [f'"{name}"' for name, _, marker in requirements if re.search(rf"\b{extra}\b", marker)]
    return f"{advice}\nAnywhere else: pip install {' '.join(own)}" if own else advice
