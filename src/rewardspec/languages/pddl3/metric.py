"""The weight that `:metric` gives each preference."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from lark import Token, Tree

from rewardspec.errors import did_you_mean
from rewardspec.languages.pddl3.problem import Problem, word
from rewardspec.languages.syntax.parsing import Walk, each, run
from rewardspec.languages.syntax.scanner import as_constant

_SIGNS = {"minimize": -1, "minimise": -1, "maximize": 1, "maximise": 1}
_SHOWN = 5


class Weight(NamedTuple):
    """What each member of a family adds to the return, if it is violated or else if it is kept."""

    value: float
    if_violated: bool = True


class _Sum(NamedTuple):
    """A part of the metric.

    Attributes:
        weights: By a preference's name, and whether it counts when violated or when kept.
        others: The parts that are neither numbers nor about preferences.
    """

    constant: float
    weights: dict[tuple[str, bool], float]
    others: tuple[Any, ...] = ()

    @property
    def is_number(self) -> bool:
        return not self.weights and not self.others

    def times(self, factor: float) -> "_Sum":
        weights = {key: factor * weight for key, weight in self.weights.items()}
        return _Sum(factor * self.constant, weights, self.others)


def weights(problem: Problem, single: Collection[str]) -> dict[str, Weight]:
    """For each preference, by its name in lower case. The `single` ones are no families."""
    if problem.metric is None:
        return dict.fromkeys(problem.preferences, Weight(-1.0))
    lists, metric = problem.lists, _Metric(problem)
    items = lists.split(problem.metric)[1]
    if len(items) != 2 or word(items[0]) not in _SIGNS:
        shape = "(:metric minimize EXPRESSION), or with maximize"
        raise lists.error(f"A metric is written {shape}.", problem.metric)
    constant, given, others = run(metric.sum(items[1])).times(_SIGNS[word(items[0])])

    found = {"": Weight(-1.0)}
    for name in filter(None, problem.preferences):
        violated, kept = (given.get((name, case), 0.0) for case in (True, False))
        if kept and not violated and name in single:
            found[name] = Weight(metric.finite(kept), if_violated=False)
        else:
            found[name], constant = Weight(metric.finite(violated - kept)), constant + kept

    skipped = [*map(lists.text, others), *["a constant"] * bool(constant)]
    if skipped:
        listed = ", ".join(skipped[:_SHOWN]) + ", ..." * (len(skipped) > _SHOWN)
        lists.warn(
            f"Parts of the metric are not about preferences, and are skipped: {listed}. To pay "
            "for one, add a reward of its own, such as a cost for each step.",
            others[0] if others else problem.metric,
        )
    for name, token in metric.named.items():
        if name not in problem.preferences:
            hint = did_you_mean(name, problem.preferences) or (
                " One in an action's precondition is not judged, since labels do not show actions."
            )
            lacking = f"No goal or constraint has the preference {lists.text(token)!r}"
            lists.warn(f"{lacking}, so this part of the metric is skipped.{hint}", token)
    if unnamed := [name for name in problem.preferences if name and name not in metric.named]:
        lists.warn(
            f"The metric leaves out the preference {', '.join(unnamed[:_SHOWN])}"
            f"{', ...' * (len(unnamed) > _SHOWN)}, which is then worth 0. To give it a weight, add "
            f"(is-violated {unnamed[0]}).",
            problem.metric,
        )
    return found


class _Metric:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.lists = problem, problem.lists
        self.named: dict[str, Token] = {}

    def sum(self, syntax: Any) -> Walk[_Sum]:
        if isinstance(syntax, Token) and not isinstance(number := as_constant(syntax), str):
            return _Sum(float(number), {})
        head, items = self.lists.parts(syntax)
        if word(head) == "is-violated":
            if len(items) != 1 or isinstance(items[0], Tree):
                raise self.lists.error("This is written (is-violated NAME).", syntax)
            self.named.setdefault(name := self.lists.name(items[0]).lower(), items[0])
            return _Sum(0.0, {(name, True): 1.0})
        parts = yield from each(map(self.sum, items))
        if word(head) in ("+", "-") and parts:
            return self._added(word(head), parts)
        if word(head) == "/" and len(parts) == 2 and parts[1].is_number:
            if not parts[1].constant:
                raise self.lists.error("This divides by 0. Change the divisor.", items[1])
            return parts[0].times(1 / parts[1].constant)
        if word(head) == "*" and sum(not part.is_number for part in parts) <= 1 <= len(parts):
            product, *numbers = sorted(parts, key=lambda part: part.is_number)
            for number_part in numbers:
                product = product.times(number_part.constant)
            return product
        if any(part.weights for part in parts):
            raise self.lists.error(
                "A preference needs a fixed weight. Add it, or multiply or divide it by a number, "
                "as in (* 5 (is-violated p)).",
                syntax,
            )
        return self._function(head, items) or _Sum(0.0, {}, (syntax,))

    def finite(self, number: float) -> float:
        if not abs(number) < 1e300:
            raise self.lists.error("A weight is too large. Use finite ones.", self.problem.metric)
        return number + 0.0  # never -0.0

    def _added(self, sign: str, parts: list[_Sum]) -> _Sum:
        if sign == "-":
            kept = parts[:1] if len(parts) > 1 else []
            parts = [*kept, *(part.times(-1) for part in parts[len(kept) :])]
        total = defaultdict[tuple[str, bool], float](float)
        for part in parts:
            for key, weight in part.weights.items():
                total[key] += weight
        constant = sum((part.constant for part in parts), 0.0)
        others = tuple(other for part in parts for other in part.others)
        if constant and not others and list(total.values()) == [-constant]:
            ((name, if_violated),) = total  # as in (- 1 (is-violated p))
            return _Sum(0.0, {(name, not if_violated): constant})
        return _Sum(constant, total, others)

    def _function(self, head: Token, items: list[Any]) -> _Sum | None:
        """A static function is a number."""
        name = self.lists.name(head).lower()
        if not self.problem.is_static(name) or any(isinstance(item, Tree) for item in items):
            return None
        value = self.problem.facts[name].get(tuple(self.lists.name(i).lower() for i in items))
        return (
            _Sum(float(value), {}) if value is not True and isinstance(value, int | float) else None
        )
