"""The flags that declare names. They have the last word over what a file declares."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, NamedTuple

import typer

from rewardspec.atoms import Constant
from rewardspec.errors import RewardWarning, SpecError, did_you_mean
from rewardspec.languages.names import Declared, overriding, undeclared
from rewardspec.languages.syntax.scanner import as_constant
from rewardspec.machine import RewardMachine

Propositions = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAMES", help="The labels' names, as in key,door. Any other atom is an error."
    ),
]
Constants = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="What @NAME stands for in formulas. Repeatable."),
]

_NAME = re.compile(r"(?:\([^()]*\)|[^,])+")  # A comma in `at(box,hall)` ends no name.


class Declarations(NamedTuple):
    """What the flags declare, and the names with `@` in the texts that have been read."""

    declared: Declared
    used: set[str]

    def check(
        self, specs: Sequence[str], machines: Sequence[RewardMachine], *, every_constant: bool
    ) -> None:
        """For what reading does not show: a saved machine's atoms, and constants left unused."""
        names = self.declared.propositions
        for spec, machine in zip(specs, machines, strict=True):
            if names is not None and (found := undeclared(machine.propositions, names)):
                raise SpecError(f"{spec}: {found[1]}")
        for name, _ in self.declared.constants if every_constant else ():
            if name not in self.used:
                warnings.warn(
                    f"--constant {name} does not change the task: no formula that was compiled "
                    f"has @{name}.{did_you_mean(name, self.used)}",
                    RewardWarning,
                    stacklevel=2,
                )


@contextmanager
def declaring(lists: list[str] | None, settings: list[str] | None) -> Iterator[Declarations]:
    names = [name for each in lists or () for name in _NAME.findall(each) if name.strip()]
    declared = Declared.of(names if lists else None, dict(map(_constant, settings or ())))
    with overriding(declared) as used:
        yield Declarations(declared, used)


def _constant(setting: str) -> tuple[str, Constant]:
    name, is_set, value = (part.strip() for part in setting.partition("="))
    if not is_set:
        raise SpecError(f"--constant takes a name and a value, as in limit=0.5; not {setting!r}.")
    is_quoted = len(value) > 1 and value[0] == value[-1] in "\"'"
    return name.removeprefix("@"), value[1:-1] if is_quoted else as_constant(value)
