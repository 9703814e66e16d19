"""From a command's arguments, which are formulas or files and limits, to machines."""

import inspect
import os
import re
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Annotated, Any

import typer

from rewardspec.budget import limits, setting
from rewardspec.cli.common import showing_compilation
from rewardspec.cli.declarations import Constants, Propositions, declaring
from rewardspec.errors import LimitError, SpecError
from rewardspec.formats import holds_formula, load, read_formula
from rewardspec.formats.functions import UNBOUND, Functions
from rewardspec.languages import LANGUAGES
from rewardspec.languages.syntax.source import PlacedError
from rewardspec.machine import RewardMachine
from rewardspec.spec import compile

Spec = Annotated[
    str,
    typer.Argument(help="A formula, or a file: a specification, a machine or a formula."),
]
Language = Annotated[
    str | None,
    typer.Option(
        "--language", "-l", help="The language of a formula (default: ltlf, or a file's extension)."
    ),
]
Pay = Annotated[
    str | None, typer.Option(help="When a formula pays: every (the default), once or end.")
]
Lazy = Annotated[
    bool, typer.Option("--lazy", help="Keep a conjunction or a sum as its small factors.")
]
Wait = Annotated[
    bool, typer.Option("--wait", help="In a .txt machine, wait on a label that matches no edge.")
]

# A mistyped path such as `brigde.tml` is also a valid atom, and must not compile as one.
_LOOKS_LIKE_A_PATH = re.compile(r"[\w./\\:~-]*[./][\w-]+|.*\.(toml|json|txt|hoa)", re.IGNORECASE)

_LIMITS = {
    "max_length": "Characters read.",
    "max_depth": "Levels of nesting.",
    "max_states": "Machine states.",
    "max_nodes": "Diagram nodes.",
}
# The flags that say how to read a specification: each one's annotation and default.
_READING: dict[str, tuple[Any, Any]] = {
    "propositions": (Propositions, None),
    "constant": (Constants, None),
    "lazy": (Lazy, False),
    "wait": (Wait, False),
}
_reading = ContextVar[dict[str, Any]]("reading")


def read_spec(spec: str, language: str | None, pay: str | None) -> RewardMachine:
    return read_specs([spec], [language], pay)[0]


def read_specs(
    specs: Sequence[str],
    languages: Sequence[str | None],
    pay: str | None,
    functions: Functions | None = UNBOUND,
    *,
    is_task: bool = True,
) -> list[RewardMachine]:
    """The machine for each argument. A language and `pay` apply to those that are formulas."""
    arguments = [
        (spec, language, not _is_path(spec) or holds_formula(spec, language))
        for spec, language in zip(specs, languages, strict=True)
    ]
    flags = _reading.get({name: default for name, (_, default) in _READING.items()})
    lazy = flags["lazy"] and is_task
    texts = {spec for spec, _, is_formula in arguments if not is_formula and _is_text(spec)}
    if flags["wait"] and is_task and not texts:
        raise SpecError(f"--wait applies to machines in .txt files, not to {specs[0]}.")
    with showing_compilation(), declaring(flags["propositions"], flags["constant"]) as declarations:
        machines = [
            _formula(spec, language, pay or "every", lazy)
            if is_formula
            else load(
                spec,
                functions=functions,
                infinite=_is_buchi(spec, language),
                wait=flags["wait"] and spec in texts,
                lazy=lazy,
            )
            for spec, language, is_formula in arguments
        ]
    declarations.check(specs, machines, every_constant=is_task)
    is_unused = pay or (any(languages) and not any(map(_is_buchi, specs, languages)))
    if is_unused and not any(is_formula for *_, is_formula in arguments):
        raise SpecError(
            f"--language and --pay apply to formulas, but {specs[0]} says itself what is paid. "
            "Leave them out, or change the file."
        )
    return machines


def _is_buchi(spec: str, language: str | None) -> bool:
    return language == "ltl" and spec.lower().endswith(".hoa")


def _is_text(spec: str) -> bool:
    return spec.lower().endswith(".txt")


def _is_path(spec: str) -> bool:
    is_file = "." in spec and os.path.isfile(spec)  # noqa: PTH113  (Path fails on a long formula)
    return is_file or _LOOKS_LIKE_A_PATH.fullmatch(spec) is not None


def _formula(spec: str, language: str | None, pay: Any, lazy: bool) -> RewardMachine:
    if _is_path(spec):
        return read_formula(spec, language, pay, lazy=lazy)
    language = language or "ltlf"
    try:
        return compile(spec, language, pay=pay, lazy=lazy)
    except PlacedError as error:
        if error.names_language:
            raise
        others = [name for name in LANGUAGES if name != language and _reads(name, spec)]
        if not others:
            raise
        hint = f"This was read as {language}. It is valid with --language {' or '.join(others)}."
        raise SpecError(f"{error}\n{hint}") from None


def _reads(language: str, text: str) -> bool:
    """Whether the text is a formula of the language. Small limits keep the answer quick."""
    try:
        with warnings.catch_warnings(action="ignore"), limits(max_states=100, max_nodes=10_000):
            compile(text, language)
    except SpecError:
        return False
    except LimitError:
        pass
    return True


def with_limit_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `_READING` and of the limits, and run it under them."""

    @wraps(command)
    def limited(**arguments: Any) -> None:
        with (
            setting(_reading, {name: arguments.pop(name) for name in _READING}),
            limits(**{name: arguments.pop(name) for name in _LIMITS}),
        ):
            command(**arguments)

    options = _READING | {
        name: (Annotated[int | None, typer.Option(help=text, rich_help_panel="Limits")], None)
        for name, text in _LIMITS.items()
    }
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in options.items()
    ]
    # Typer finds a command's options in its signature.
    own = inspect.signature(command).parameters.values()
    limited.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    return limited
