"""Checks on what users pass in. Each returns the plain value, or says what was expected."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from types import UnionType
from typing import Any, TypeVar

from rewardspec.errors import SpecError

Value = TypeVar("Value")


def finite(value: Any, name: str) -> float:
    """One finite number as a float. An array that holds one number counts as that number."""
    if type(value) is not float and getattr(value, "size", None) == 1:
        value = value.item()
    if isinstance(value, float | Real) and math.isfinite(value):
        return float(value)
    raise SpecError(f"{name} must be one finite number, not {value!r}.")


def positive(value: Any, name: str) -> float:
    if (number := finite(value, name)) <= 0:
        raise SpecError(f"{name} must be positive, not {value!r}.")
    return number


def fraction(value: Any, name: str, *, may_be_zero: bool = True) -> float:
    number = finite(value, name)
    if not 0 <= number <= 1 or not (number or may_be_zero):
        span = "from 0 to 1" if may_be_zero else "above 0 and at most 1"
        raise SpecError(f"{name} is {span}, not {value!r}.")
    return number


def discount_factor(gamma: Any) -> float:
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 <= float(gamma) <= 1:
        raise SpecError(f"gamma is the discount, a number from 0 to 1 such as 0.99; not {gamma!r}.")
    return float(gamma)


def whole_number(value: Any, name: str, least: int = 1, most: float = math.inf) -> int:
    """A count. `1e6` is one, since that is how people write a million."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) <= most):
        span = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise SpecError(f"{name} must be a whole number, {span}; not {value!r}.")
    return int(value)


def index(value: Any, things: str, count: int) -> int:
    """The number of one of `count` things."""
    if not isinstance(value, int | Integral) or not 0 <= int(value) < count:
        raise SpecError(f"{things} are 0 to {count - 1}, not {value!r}.")
    return int(value)


def one_of(value: Value, name: str, choices: Sequence[Any]) -> Value:
    if value not in choices:
        *others, last = map(repr, choices)
        listed = f"{others[0]} or {last}" if len(others) == 1 else ", ".join([*others, last])
        raise SpecError(f"{name} is {'one of ' * (len(others) > 1)}{listed}; not {value!r}.")
    return value


def instance_of(value: Value, kind: type | UnionType, expected: str) -> Value:
    """A value of this type. `expected` says so in the user's words: "ends is true or false"."""
    if not isinstance(value, kind):
        raise SpecError(f"{expected}, not {value!r:.200}.")
    return value


def list_of(values: Any, kind: type | UnionType, expected: str) -> list[Any]:
    """The items of any collection but a text, which is one value. `expected` is as above."""
    is_collection = isinstance(values, Iterable) and not isinstance(values, str)
    items = list(values) if is_collection else []
    if not is_collection or not all(isinstance(item, kind) for item in items):
        raise SpecError(f"{expected}, not {values!r:.200}.")
    return items


def function_of(function: Any, name: str, *arguments: str) -> Callable[..., Any]:
    """A function that takes these arguments: checked now, and not in the middle of training."""
    try:
        inspect.signature(function).bind(*arguments)
    except ValueError:
        pass  # Some built-in functions have no signature to check.
    except TypeError as error:
        example = f"lambda {', '.join(arguments)}: ..."
        raise SpecError(f"{name} must be a function such as `{example}`; {error}.") from None
    return function  # type: ignore[no-any-return]
