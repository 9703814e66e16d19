r"""The values that a specification lets each variable take, for those that have no domain.

As TLC does, this reads `x = e` and `x' \in S` from left to right as assignments, and visits every
state. Whatever it cannot decide counts as possible, so it never misses a value.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from rewardspec.atoms import Constant
from rewardspec.budget import working_on
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula
from rewardspec.languages.syntax.parsing import Walk, is_rule, run
from rewardspec.languages.tla.evaluator import Context, Evaluator, State, UndecidedError, arms_of
from rewardspec.languages.tla.tokens import is_quoted, name_of
from rewardspec.languages.tla.values import Finite, Unknown

_MOST_VALUES = 1_000

Part = tuple[Any, Context]
"""An expression, and the names in its scope."""


class Reached(NamedTuple):
    """The values of some variables; and those that are free only as a subscript leaves them out."""

    values: dict[str, list[Constant]]
    unwatched: set[str]


def reachable_values(
    evaluator: Evaluator, initial: list[Part], always: list[Part], steps: list[Part]
) -> Reached:
    """For the variables that the first state and each `[A]_v` of `steps` leave no freedom."""
    names = sorted(evaluator.names.variables - evaluator.domains.keys())
    with working_on(
        f"the search of every reachable state for the values of {', '.join(names[:8])} (a declared "
        "domain, such as VARIABLE x \\in 0..5, needs no search)"
    ):
        return _reached(evaluator, initial, always, steps)


def _reached(
    evaluator: Evaluator, initial: list[Part], always: list[Part], steps: list[Part]
) -> Reached:
    search = _Search(evaluator)
    todo = run(search.all_of([*initial, *always], [{}]))
    seen: set[frozenset[Any]] = set()
    found: dict[str, dict[Constant, None]] = defaultdict(dict)
    wanted = evaluator.names.variables - evaluator.domains.keys()
    unwatched = {name for name in wanted if todo and (name, False) in todo[0]}
    for syntax, context in steps if todo else ():
        stutters = search.unchanged(syntax.children[3], replace(context, state=todo[0]))
        unwatched -= {name for state in stutters for name, primed in state if primed}
    while todo and wanted:
        state = todo.pop()
        if (key := frozenset(state.items())) in seen:
            continue
        seen.add(key)
        wanted = {name for name in wanted if (name, False) in state}
        for name in sorted(wanted):
            found[name][state[name, False]] = None
            if len(found[name]) > _MOST_VALUES:
                raise evaluator.error(
                    f"This needs the domain of {name}, which may be unbounded: it takes more than "
                    f"{_MOST_VALUES:,} values. Declare it, as in: VARIABLE {name} \\in 0..5",
                    steps[0][0],
                )
        pairs = run(search.all_of(steps, [state]))
        after = [{(n, False): v for (n, primed), v in pair.items() if primed} for pair in pairs]
        todo += run(search.all_of(always, list[State](after)))
    domains = {name: list(values) for name, values in found.items() if name in wanted}
    return Reached(domains, unwatched - wanted)


class _Search:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator

    def all_of(self, parts: Iterable[Part], states: list[State]) -> Walk[list[State]]:
        """The ways to extend the states so that every part may hold."""
        for syntax, context in parts:
            before, states = states, []
            for state in before:
                states += yield self.ways(syntax, replace(context, state=state))
        return states

    def ways(self, syntax: Any, context: Context) -> Walk[list[State]]:
        syntax, context = self.evaluator.unfolded(syntax, context)
        state, parts = context.state or {}, getattr(syntax, "children", [])
        self.evaluator.values.spend(len(state) // 4)
        branches: list[Part]
        if is_rule(syntax, "conjunction"):
            return (yield from self.all_of(((part, context) for part in parts[::2]), [state]))
        if is_rule(syntax, "unchanged"):
            return self.unchanged(parts[1], context)
        if is_rule(syntax, "action") and parts[0].type == "OPEN_SQUARE":
            return [*self.unchanged(parts[3], context), *(yield self.ways(parts[1], context))]
        try:
            if is_rule(syntax, "disjunction"):
                branches = [(part, context) for part in parts[::2]]
            elif is_rule(syntax, "quantified") and parts[0].type == "EXISTS":
                instances = run(self.evaluator.instances(context, parts[1:-2:2], parts))
                branches = [(parts[-1], inner) for inner, _ in instances]
            elif is_rule(syntax, "conditional"):
                branches = self._taken([(parts[1], parts[3]), (None, parts[5])], context)
            elif is_rule(syntax, "case"):
                branches = self._taken(arms_of(parts), context)
            else:
                return self._simple(syntax, context)
        except UndecidedError:
            return [state]
        states: list[State] = []
        for branch in branches:
            states += yield self.ways(*branch)
        return states

    def _simple(self, syntax: Any, context: Context) -> list[State]:
        """An assignment, or else a condition."""
        evaluator, state = self.evaluator, context.state or {}
        is_equation = is_rule(syntax, "comparison") and syntax.children[1] == "="
        is_choice = is_rule(syntax, "membership") and syntax.children[1].type == "IN"
        target = self._variable(syntax.children[0], context) if is_equation or is_choice else None
        if target is None or target in state:
            return [] if self._truth(syntax, context) == BOTTOM else [state]
        value = run(evaluator.value(syntax.children[2], context))
        if is_equation and isinstance(value, Unknown) and value.quoted:
            value = {value.name: TOP}
        if is_equation and isinstance(value, dict):
            value = Finite.of(value)
        elif not is_choice or not isinstance(value, Finite):
            return [state]
        domain = evaluator.domains.get(target[0], value).members
        evaluator.values.spend(len(value.members) + len(domain) // 8)
        return [{**state, target: member} for member in set(domain).intersection(value.members)]

    def _taken(self, arms: list[tuple[Any, Any]], context: Context) -> list[Part]:
        possible = []
        for guard, branch in arms:
            holds = TOP if guard is None else self._truth(guard, context)
            possible += [(branch, context)] * (holds != BOTTOM)
            if holds == TOP:
                break
        return possible

    def _truth(self, syntax: Any, context: Context) -> Formula | None:
        try:
            return run(self.evaluator.truth(syntax, context))
        except UndecidedError:
            return None

    def unchanged(self, syntax: Any, context: Context) -> list[State]:
        state, todo = dict(context.state or {}), [(syntax, context)]
        while todo:
            syntax, inner = self.evaluator.unfolded(*todo.pop())
            if is_rule(syntax, "sequence"):
                todo += [(part, inner) for part in syntax.children[1::2]]
            elif (now := self._variable(syntax, inner)) and now in state:
                after = state.setdefault((now[0], True), state[now])
                if after != state[now]:
                    return []
        return [state]

    def _variable(self, syntax: Any, context: Context) -> tuple[str, bool] | None:
        """The variable that an expression is, and whether it is primed."""
        syntax, context = self.evaluator.unfolded(syntax, context)
        if is_primed := is_rule(syntax, "primed"):
            syntax, context = self.evaluator.unfolded(syntax.children[0], context)
        name = "" if is_quoted(syntax) else name_of(syntax)
        is_variable = name in self.evaluator.names.variables and name not in context.names
        return (name, is_primed) if is_variable else None
