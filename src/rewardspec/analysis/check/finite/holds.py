"""Holds that need not be kept: `G`, `R`, `W` and `WX` are true if the trace ends before they do.

A machine judges the trace so far as if it ended there. So it can pay as soon as a hold begins.
"""

from collections.abc import Iterator
from typing import NamedTuple

from rewardspec.analysis.check.finite.workbench import Workbench
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, Kind, is_negated

EXAMPLE_STEPS = 10


class Holds(NamedTuple):
    """The holds that never put off the first step on which `scope` is satisfied.

    Attributes:
        scope: The whole formula, or the wait in it that encloses them.
        without: The scope with each hold cut to its first step.
        kept: The whole formula, with each hold made to last: `EXAMPLE_STEPS`, if it has no bound.
    """

    parts: list[Formula]
    scope: Formula
    without: Formula
    kept: Formula


def idle_holds(bench: Workbench, formula: Formula, *, once: bool, bare: bool) -> Holds | None:
    """The first such holds to be found.

    A reward that is not paid `once` goes on to judge the rest of the trace, so there only a bounded
    hold in a wait counts. `bare` is whether a lone `G p` does.
    """
    places = list(_places(bench, formula))
    scopes: dict[Formula, list[Formula]] = {}
    if once:
        # Beside a goal, `G !hole` is a rule for the way there, and too common to try each time.
        bare = bare and _is_safe(bench, formula)
        scopes[formula] = [
            hold for hold, _, is_inner in places if is_inner or bare or is_bounded(bench, hold)
        ]
    for hold, wait, _ in places:
        if wait is not None and is_bounded(bench, hold):
            scopes.setdefault(wait, []).append(hold)
    for scope, holds in scopes.items():
        parts, without = _cut_short(bench, scope, holds)
        if parts:
            kept = bench.replaced(formula, {scope: _made_to_last(bench, scope, parts)})
            # `G[<=3] a & X[3] true` has been made to last already.
            if bench.are_equal(formula, kept, once=once) is False:
                return Holds(parts, scope, without, kept)
    return None


def is_bounded(bench: Workbench, hold: Formula) -> bool:
    return not any(bench.is_endless(part) and is_negated(part) for part in bench.parts(hold))


def lasting(bench: Workbench, hold: Formula) -> Formula:
    """A hold that the end of the trace does not satisfy."""
    formulas = bench.formulas
    if formulas[hold].kind is Kind.NEXT:
        return formulas.next(*bench.operands(hold))
    (releaser, kept), steps = bench.operands(hold), formulas.deadline(hold) or EXAMPLE_STEPS - 1
    released = BOTTOM if releaser == BOTTOM else formulas.eventually(releaser, steps)
    happens = formulas.or_(released, formulas.next(TOP, steps))
    return formulas.and_(formulas.release(releaser, kept, steps), happens)


def _is_hold(bench: Workbench, part: Formula) -> bool:
    """`last` and `WX[3] false` speak of the end on purpose."""
    if not bench.is_weak(part):
        return False
    while bench.formulas[part].kind is Kind.NEXT and is_negated(part):
        (part,) = bench.operands(part)
    return part not in (TOP, BOTTOM)


def _places(bench: Workbench, formula: Formula) -> Iterator[tuple[Formula, Formula | None, bool]]:
    """Each hold, outermost first; the wait for it, if any; and whether any operator encloses it."""
    places: list[tuple[Formula, Formula | None, bool]] = [(formula, None, False)]
    seen = set(places)
    for part, wait, is_inner in places:
        if _is_hold(bench, part):
            yield part, wait, is_inner
        kind = bench.formulas[part].kind
        if kind is Kind.UNTIL and not is_negated(part):
            wait = part
        elif bench.is_endless(part):
            wait = None
        for operand in bench.operands(part) if kind is not Kind.IFF else ():
            if (place := (operand, wait, is_inner or bench.is_future(part))) not in seen:
                seen.add(place)
                places.append(place)


def _cut_short(
    bench: Workbench, scope: Formula, holds: list[Formula]
) -> tuple[list[Formula], Formula]:
    """Those of the holds that seem to matter, but not to the scope's first satisfaction."""
    cut: dict[Formula, Formula] = {}
    without = scope
    for hold in dict.fromkeys(holds):
        shorter = bench.replaced(scope, cut | {hold: bench.if_last(hold)})
        if shorter == without:
            continue
        is_as_soon = _is_met_at_once(bench, scope) or bench.are_equal(scope, shorter, once=True)
        if is_as_soon is None:
            break
        # A hold that begins a step later, as in `F WX a`, makes its wait true on every trace.
        if is_as_soon and (not bench.are_equal(without, shorter) or shorter == TOP):
            cut[hold], without = bench.if_last(hold), shorter
    return list(cut), without


def _is_safe(bench: Workbench, formula: Formula) -> bool:
    """With weak operators alone, what holds on a trace holds on each of its prefixes."""
    return all(map(bench.is_weak, filter(bench.is_future, bench.parts(formula))))


def _is_met_at_once(bench: Workbench, scope: Formula) -> bool:
    """A plain wait for such a formula is over when it begins: no automaton need count the steps."""
    is_wait = bench.formulas[scope].kind is Kind.UNTIL and not is_negated(scope)
    meanwhile, goal = bench.operands(scope) if is_wait else (TOP, scope)
    # Inside a past operator, a hold began on an earlier step.
    is_plain = not any(map(bench.looks_ahead, (meanwhile, bench.if_last(goal))))
    return is_plain and _is_safe(bench, goal)


def _made_to_last(bench: Workbench, scope: Formula, holds: list[Formula]) -> Formula:
    inner = {part for hold in holds for part in bench.parts(hold) if _is_hold(bench, part)}

    def change(written: Formula, part: Formula) -> Formula:
        return lasting(bench, part) if written in inner and _is_hold(bench, part) else part

    return bench.rewritten(scope, change)
