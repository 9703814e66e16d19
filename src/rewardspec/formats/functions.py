"""Function values: a file holds the name, and the caller of `rs.load` supplies the function.

A name may have arguments, as `Pace(0.5)` has. The caller then supplies `Pace`, which makes it.
"""

import ast
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rewardspec.arguments import instance_of
from rewardspec.errors import SpecError, did_you_mean, printable
from rewardspec.rewards import Experience, RewardFunction

Functions = Mapping[str, Callable[..., Any]]


class Call(NamedTuple):
    name: str
    arguments: list[Any]
    keywords: dict[str, Any]


def as_call(text: str) -> Call | None:
    """The call that a text spells, if each argument is a literal. Nothing in it is run."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of Python's own, about escapes
            call = ast.parse(text, mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            return None
        keywords = {keyword.arg or "": ast.literal_eval(keyword.value) for keyword in call.keywords}
        arguments = list(map(ast.literal_eval, call.args))
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        return None  # Python's parser reports deep nesting as either of the last two.
    return None if "" in keywords else Call(call.func.id, arguments, keywords)


def written(function: str) -> str:
    """A function's name as a call: `speed()`, or `Pace(0.5)`."""
    return function if as_call(function) else f"{function}()"


class MissingFunctionError(SpecError):
    """A file names a reward function that the caller did not supply."""

    def __init__(self, function: str, hint: str = "") -> None:
        super().__init__(function, hint)
        self.function, self.hint = function, hint

    def for_caller(self, name: str) -> str:
        """The message for a user of the loader called `name`, such as `"rs.load_agent"`."""
        call = as_call(self.function)
        key, function = (call.name, "make") if call else (self.function, "your_function")
        how = ", where make takes these arguments and returns the function" if call else ""
        return (
            f"The value {self.function!r} names a reward function, which the file does not hold. "
            f"Supply it: {name}(path, functions={{{key!r}: {function}}}){how}.{self.hint}"
        )

    def __str__(self) -> str:
        return self.for_caller("rs.load")


def bind(name: str, functions: Functions | None) -> RewardFunction:
    """The function that a file calls `name`."""
    functions = {} if functions is None else functions
    instance_of(functions, Mapping, "functions is a mapping from name to function")
    call = None if name in functions else as_call(name)
    key = call.name if call else name
    if key not in functions:
        raise MissingFunctionError(name, did_you_mean(key, map(str, functions)))
    if not callable(functions[key]):
        of = "the arguments" if call else "an rs.Experience"
        raise SpecError(f"functions[{key!r}] must be a function of {of}, not {functions[key]!r}.")
    if not call and _makes_function(functions[key]):
        call, name = Call(name, [], {}), f"{name}()"
    return (
        _Made(name, functions[key], _made(name, call, functions[key])) if call else functions[key]
    )


def _makes_function(given: Callable[..., Any]) -> bool:
    """Whether what is given for `Pace()` is no function of an experience, but makes one."""
    if isinstance(given, type):
        return any("__call__" in vars(base) for base in given.__mro__)
    return (
        inspect.isfunction(given) and not inspect.signature(given, follow_wrapped=False).parameters
    )


def _made(text: str, call: Call, make: Callable[..., Any]) -> RewardFunction:
    problem = (
        f"functions[{call.name!r}] must take the arguments of {printable(text[:200])} and return a "
        "function of an rs.Experience, as `lambda rate: lambda e: ...` does"
    )
    try:
        function: RewardFunction = make(*call.arguments, **call.keywords)
    except Exception as error:
        raise SpecError(f"{problem}. It raised {type(error).__name__}: {error}") from error
    if not callable(function):
        raise SpecError(f"{problem}. It returned {function!r:.200}.")
    return function


@dataclass(frozen=True)
class _Made:
    """What `make` returned for a call. One call is one reward, however often it is loaded."""

    call: str
    make: Callable[..., Any]
    function: RewardFunction = field(compare=False)

    def __call__(self, experience: Experience) -> float:
        return self.function(experience)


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
