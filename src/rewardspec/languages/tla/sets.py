"""The operations of TLA+ on sets of numbers, strings or Booleans."""

from collections.abc import Iterable

from rewardspec.atoms import Constant
from rewardspec.budget import working_on
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, negated
from rewardspec.languages.tla.outside import UNBOUNDED
from rewardspec.languages.tla.values import (
    Cases,
    Finite,
    NoDomainError,
    Unbounded,
    Unknown,
    Value,
    ValueKindError,
    Values,
    compare,
    is_member,
)

Set = Finite | Unbounded


def as_set(values: Values, value: Value) -> Set:
    if isinstance(value, Finite | Unbounded):
        return value
    problem = 'Expected a finite set: 0..5, {"red", "green"}, BOOLEAN or a type of objects.'
    if isinstance(value, Unknown) and value.name in values.names.variables:
        problem = (
            f"{value.name} is a variable that holds a set, which this subset lacks. Give each "
            "possible member a Boolean variable."
        )
    elif isinstance(value, Unknown):
        problem += f" To define one, write {value.name} == 0..5 above."
    elif isinstance(value, dict) and (name := next(iter(value), "")) in values.names.constants:
        problem = (
            f"The constant {name} has no value, and a finite set is needed here. Give it, as in "
            f"objects={{{name!r}: ['a', 'b']}} or --constant '{name}={{a, b}}', or define it, "
            f"as in {name} == 0..5."
        )
    raise ValueKindError(problem)


def as_finite(values: Values, value: Value) -> Finite:
    members = as_set(values, value)
    if isinstance(members, Unbounded):
        raise ValueKindError(UNBOUNDED.format(members.name))
    return members


def collected(values: Values, members: Iterable[tuple[Value, Formula]]) -> Finite:
    """The set of some values, each of which is in it under a condition."""
    ways = []
    for member, when in members:
        if isinstance(member, Unknown) and values.is_bare(member):
            member = {values.constant(member): TOP}
        if not isinstance(member, dict | Unknown):
            raise ValueKindError(
                "A set of sets, tuples or functions is outside this subset. A set holds numbers, "
                "strings or Booleans."
            )
        ways += [(c, values.formulas.and_(when, w)) for c, w in values.cases(member).items()]
    if len({isinstance(constant, bool) for constant, _ in ways}) > 1:
        raise ValueKindError("This set mixes TRUE or FALSE with other values. Keep to one kind.")
    values.spend(len(ways) // 8)
    return Finite.of(values.merged(ways))


def interval(values: Values, first: Value, last: Value) -> Finite:
    def ends(value: Value) -> Cases:
        is_name = isinstance(value, Unknown) and values.is_bare(value)
        return {values.constant(value): TOP} if is_name else _possible(values, value)

    lows, highs = ends(first), ends(last)
    for end in (*lows, *highs):
        if type(end) is not int:
            remedy = values.names.without_value(end) or " Define each, as in N == 5."
            raise ValueKindError(f"The ends of an interval are whole numbers.{remedy}")
    low, high = min(map(int, lows), default=1), max(map(int, highs), default=0)
    with working_on(f"the domain {low}..{high}"):
        values.spend(max(0, high - low))
    if {*lows.values(), *highs.values()} == {TOP}:
        return Finite(tuple(range(low, high + 1)))
    return Finite.of(
        {
            number: values.formulas.and_(
                compare(values, "<=", lows, {number: TOP}),
                compare(values, "<=", {number: TOP}, highs),
            )
            for number in range(low, high + 1)
        }
    )


def combined(values: Values, symbol: str, left: Set, right: Set) -> Set:
    """A union, an intersection or a difference."""
    if isinstance(left, Unbounded) and isinstance(right, Finite) and symbol == "\\":
        constants = (values.constant({member: when}) for member, when in right.cases.items())
        return Unbounded(left.name, left.without.union(constants))
    kept = as_finite(values, left).cases
    values.spend(len(kept))
    if symbol == "∪":
        both = [*kept.items(), *as_finite(values, right).cases.items()]
        return collected(values, (({member: TOP}, when) for member, when in both))
    shared = _holding(right, kept)
    if symbol == "\\":
        shared = {member: negated(when) for member, when in shared.items()}
    return Finite.of({m: values.formulas.and_(when, shared[m]) for m, when in kept.items()})


def contains(values: Values, members: Set, element: Value) -> Formula:
    if isinstance(members, Finite):
        values.spend(len(members.members) // 8)
        return is_member(values, element, members)
    if isinstance(element, Unknown) and not element.quoted:
        raise NoDomainError(UNBOUNDED.format(members.name))
    cases = values.cases(element)
    for constant in filter(values.names.constants.__contains__, cases):
        values.require_numbers(members.name, constant)
    return values.formulas.any_of(when for constant, when in cases.items() if members.has(constant))


def is_subset(values: Values, left: Set, right: Set) -> Formula:
    cases = as_finite(values, left).cases
    values.spend(len(cases))
    holding = _holding(right, cases)
    return values.formulas.all_of(values.formulas.implies(cases[m], holding[m]) for m in cases)


def cardinality(values: Values, members: Finite) -> Cases:
    count: Cases = {0: TOP}
    for when in members.cases.values():
        count = values.calculate("+", count, _possible(values, {1: when, 0: negated(when)}))
    return count


def least(values: Values, members: Finite) -> Cases:
    """What `CHOOSE` gives. TLA+ asks only that equal sets give the same member."""
    chosen, none_before, cases = {}, TOP, members.cases
    for member in in_order(cases):
        chosen[member] = values.formulas.and_(none_before, cases[member])
        none_before = values.formulas.and_(none_before, negated(cases[member]))
    if not chosen:
        raise ValueKindError("No member satisfies this, so CHOOSE has no value. Widen the set.")
    return chosen


def in_order(members: Iterable[Constant]) -> list[Constant]:
    """From the least to the greatest, with numbers before text."""
    return sorted(members, key=lambda member: (isinstance(member, str), member))


def _holding(members: Set, candidates: Iterable[Constant]) -> Cases:
    """When each candidate is a member."""
    if isinstance(members, Unbounded):
        return {each: TOP if members.has(each) else BOTTOM for each in candidates}
    cases = members.cases
    return {each: cases.get(each, BOTTOM) for each in candidates}


def _possible(values: Values, value: Value) -> Cases:
    return Finite.of(values.cases(value)).cases
