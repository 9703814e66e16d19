"""What commands take from the user's own code: environments, labels, functions and policies."""

import importlib
import json
import runpy
import sys
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import typer

from rewardspec.agents.agent import AGENT_FILES, load_agent
from rewardspec.cli.specs import read_specs
from rewardspec.errors import Error, SpecError, did_you_mean, import_extra
from rewardspec.formats.functions import UNBOUND
from rewardspec.machine import RewardMachine

Env = Annotated[
    str,
    typer.Option(
        metavar="ID", help="A Gymnasium id, or file.py:name of a function or class that makes one."
    ),
]
EnvArgs = Annotated[
    list[str] | None,
    typer.Option(
        "--env-arg", metavar="KEY=VALUE", help="A keyword for the environment: is_slippery=false."
    ),
]
Labels = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.py:NAME",
        help="A mapping from name to function, or one function (default: the environment's own).",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the method: epsilon=0.2."),
]
Functions = Annotated[
    str | None,
    typer.Option(metavar="FILE.py:NAME", help="A mapping of the function values that files name."),
]
Shield = Annotated[
    str | None,
    typer.Option(metavar="RULE", help="A safety rule to shield: a file, or a formula in ltlf."),
]
Predict = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.py:NAME", help="For a shield with no model: gives each action's label."
    ),
]

_PACKAGE_FIRST = (
    "\nIf a package registers it, name the package first, as in minigrid:MiniGrid-Empty-5x5-v0."
)


def read_tasks(
    specs: list[str], language: str | None, pay: str | None, functions: str | None
) -> list[RewardMachine]:
    """The machine for each argument, with its function values bound."""
    bound = load_object(functions) if functions else UNBOUND
    tasks = read_specs(specs, [language] * len(specs), pay, bound)
    if not functions and (names := [r.function for t in tasks for r in t.rewards if r.function]):
        raise SpecError(
            f"The value {names[0]!r} names a reward function. Supply it: --functions file.py:name, "
            f"where name is a mapping such as {{{names[0]!r}: lambda e: ...}}."
        )
    return tasks


def read_shield(rule: str | None, predict: str | None) -> dict[str, Any]:
    """The keywords for `rs.wrap` and `rs.train`."""
    return {
        "shield": read_specs([rule], [None], None, is_task=False)[0] if rule else None,
        "predict": load_object(predict) if predict else None,
    }


def load_object(reference: str) -> Any:
    """What `file.py:name` or `package.module:name` refers to. The file is run, as a script is."""
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise SpecError(
            f"Give a Python file and a name in it, such as labels.py:labels; not {reference!r}."
        )
    names = _names_in(source, Path.cwd())
    if name not in names:
        public = [known for known in names if not known.startswith("_")]
        hint = did_you_mean(name, public) or f" It defines: {', '.join(public) or 'nothing'}."
        raise SpecError(f"{source} does not define {name!r}.{hint}")
    return names[name]


def load_policy(reference: str, algorithm: str | None, functions: str | None) -> Any:
    """A saved agent, a saved Stable-Baselines3 model, or an object in the user's code."""
    path = Path(reference)
    if algorithm:
        return _load_model(path, algorithm)
    if path.suffix.lower() == ".zip":
        raise SpecError(f"Say which algorithm saved {path}, such as --algorithm PPO.")
    if ":" in path.name and not path.exists():
        return load_object(reference)
    if path.is_dir():
        path = next((path / name for name in AGENT_FILES if (path / name).exists()), path)
    return load_agent(path, functions=load_object(functions) if functions else None)


def _load_model(path: Path, algorithm: str) -> Any:
    libraries = [import_extra("stable_baselines3", "sb3", "--algorithm")]
    with suppress(ImportError):
        libraries.append(importlib.import_module("sb3_contrib"))
    offered = {name: getattr(library, name) for library in libraries for name in library.__all__}
    classes = {name.lower(): kind for name, kind in offered.items() if hasattr(kind, "predict")}
    if algorithm.lower() not in classes:
        raise SpecError(
            f"The algorithms are {', '.join(kind.__name__ for kind in classes.values())}; not "
            f"{algorithm!r}. RecurrentPPO and MaskablePPO need the package sb3-contrib."
        )
    try:
        return classes[algorithm.lower()].load(path, device="cpu")
    except Exception as error:
        raise SpecError(
            f"Cannot load {path} as {algorithm}: {type(error).__name__}: {error}"
        ) from error


def make_env(env: str, arguments: list[str] | None = None) -> gym.Env[Any, Any]:
    """The environment for `--env` and its `--env-arg`s."""
    options = keywords(arguments)
    try:
        made = load_object(env) if ".py:" in env else gym.make(env, **options)
        return made if isinstance(made, gym.Env) else made(**options)
    except Error:
        raise
    except Exception as error:
        is_unknown = isinstance(error, gym.error.NameNotFound | gym.error.NamespaceNotFound)
        raise SpecError(
            f"Cannot make the environment {env!r}: {type(error).__name__}: {error}"
            + (_PACKAGE_FIRST if is_unknown and ":" not in env else "")
        ) from error


def keywords(pairs: list[str] | None) -> dict[str, Any]:
    """`KEY=VALUE` pairs. A value is JSON, or `True`, `False` or `None`, or else plain text."""
    parsed: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise SpecError(f"Write KEY=VALUE, such as map_name=8x8; not {pair!r}.")
        parsed[key] = {"true": True, "false": False, "none": None}.get(text.lower(), text)
        with suppress(ValueError):
            parsed[key] = json.loads(text)
    return parsed


@cache
def _names_in(source: str, folder: Path) -> dict[str, Any]:
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise SpecError(f"Cannot read {source}: there is no such file.")
    # As for a script, the modules beside it can be imported.
    sys.path.append(str(Path(source).resolve().parent if is_file else folder))
    try:
        return runpy.run_path(source) if is_file else vars(importlib.import_module(source))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == source]
        raise SpecError(
            f"{source}{''.join(lines[-1:])}: {type(error).__name__}: {error}"
        ) from error
