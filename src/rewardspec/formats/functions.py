"""Function values: a file holds the name, and the caller of `rs.load` supplies the function."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rewardspec.arguments import instance_of
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.rewards import Experience, RewardFunction

Functions = Mapping[str, RewardFunction]


class MissingFunctionError(SpecError):
    """A file names a reward function that the caller did not supply."""

    def __init__(self, function: str, hint: str = "") -> None:
        super().__init__(function, hint)
        self.function, self.hint = function, hint

    def for_caller(self, name: str) -> str:
        """The message for a user of the loader called `name`, such as `"rs.load_agent"`."""
        return (
            f"The value {self.function!r} names a reward function, which the file does not hold. "
            f"Supply it: {name}(path, functions={{{self.function!r}: your_function}}).{self.hint}"
        )

    def __str__(self) -> str:
        return self.for_caller("rs.load")


def bind(name: str, functions: Functions | None) -> RewardFunction:
    """The function that a file calls `name`."""
    functions = {} if functions is None else functions
    instance_of(functions, Mapping, "functions is a mapping from name to function")
    if name not in functions:
        raise MissingFunctionError(name, did_you_mean(name, map(str, functions)))
    if not callable(functions[name]):
        raise SpecError(
            f"functions[{name!r}] must be a function of an rs.Experience, not {functions[name]!r}."
        )
    return functions[name]


@dataclass(frozen=True)
class _StandIn:
    name: str

    def __call__(self, experience: Experience) -> float:
        raise MissingFunctionError(self.name)


class _Unbound(Functions):
    def __getitem__(self, name: str) -> RewardFunction:
        return _StandIn(name)

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


UNBOUND: Functions = _Unbound()
"""Binds any name to a stand-in, for work that never calls it: checking, drawing, converting."""
