"""What an audit of a shaping function finds, as data and as text.

Its counter-example is the necessity half of Theorem 1 (Appendix A, Lemma 3).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rewardspec.analysis.audit.fit import NO_ROUTE, Fit, fit_potential
from rewardspec.analysis.solver.model import Model
from rewardspec.analysis.solver.solve import solve
from rewardspec.errors import printable

NamedTable = dict[Any, dict[Any, list[tuple[float, Any, float, bool]]]]

_ATTEMPTS = 20
_MOST_LINES = 12


@dataclass(frozen=True)
class Counterexample:
    """A deterministic problem, made of audited transitions, whose optimal policy the bonus changes.

    Only `state` offers a choice. The bonus favours one action there by some amount, and the
    problem's only reward favours the other by half of that.

    Attributes:
        optimal_action: What the solution of `P` does in `state`.
        shaped_action: What the solution of `shaped_P` does there.
        P: The problem, as a table that `rs.solve` takes.
        shaped_P: The same, with the bonus added.
    """

    state: Any
    optimal_action: Any
    shaped_action: Any
    P: NamedTable = field(repr=False)
    shaped_P: NamedTable = field(repr=False)  # noqa: N815


def counterexample(model: Model, fit: Fit) -> Counterexample | None:
    """The first candidate that the solver confirms; none if no action can dodge the fault."""
    for each in _variants(fit):
        for misfit, rival in islice(_choices(each), _ATTEMPTS):
            tables = [_table(model, each, misfit, rival, weight) for weight in (0, 1)]
            state = model.states[each.mdp.state[misfit]]
            optimal, chosen = (solve(table, gamma=fit.gamma).act(state) for table in tables)
            if optimal != chosen:
                return Counterexample(state, optimal, chosen, *tables)
    return None


def _variants(fit: Fit) -> Iterator[Fit]:
    """The fit; then fits in which a misfit is certain to happen, so that earlier choices matter."""
    yield fit
    for misfit in fit.misfits[:_ATTEMPTS]:
        kept = fit.mdp.state != fit.mdp.state[misfit]
        kept[misfit] = True
        yield fit_potential(fit.mdp.only(kept), fit.gamma, fit.tolerance)


def _choices(fit: Fit) -> Iterator[tuple[int, int]]:
    """Pairs of transitions, by two actions of one state, of which the bonus favours one."""
    mdp = fit.mdp
    if fit.twins:
        one, other = sorted(fit.twins, key=lambda twin: -abs(fit.excess[twin]))
        yield one, other
    steps_left = np.where(mdp.terminated, -1, fit.depth[mdp.next_state])
    for misfit in fit.misfits[mdp.available.sum(axis=1)[mdp.state[fit.misfits]] > 1]:
        rivals = np.flatnonzero(
            (mdp.state == mdp.state[misfit])
            & (mdp.action != mdp.action[misfit])
            & (np.abs(fit.excess - fit.excess[misfit]) > fit.noise)
        )
        if rivals.size:
            faulty = np.abs(fit.excess[rivals]) > fit.noise
            yield int(misfit), int(rivals[np.lexsort([steps_left[rivals], faulty])[0]])


def _table(model: Model, fit: Fit, misfit: int, rival: int, bonus_weight: float) -> NamedTable:
    mdp, table = fit.mdp, NamedTable()
    choice = mdp.state[misfit]
    for transition in dict.fromkeys([misfit, rival, *fit.way(misfit), *fit.way(rival)]):
        state, next_state = mdp.state[transition], mdp.next_state[transition]
        if state == choice and transition not in (misfit, rival):
            continue
        reward = (fit.excess[rival] - fit.excess[misfit]) / 2 if transition == misfit else 0.0
        reward += bonus_weight * mdp.reward[transition]
        # Undiscounted and endless, the state whose potential was set to 0 is the absorbing one.
        ends = bool(mdp.terminated[transition] or fit.route[next_state] == NO_ROUTE)
        row = table.setdefault(model.states[state], {})
        row[model.actions[mdp.action[transition]]] = [
            (1.0, model.states[next_state], float(reward), ends)
        ]
    return table


class PaidTransition(NamedTuple):
    """An audited transition, and what the bonus pays for it."""

    state: Any
    action: Any
    next_state: Any
    bonus: float


class Change(NamedTuple):
    """A state in which the bonus makes a worse action optimal."""

    state: Any
    optimal_action: Any
    shaped_action: Any


@dataclass(frozen=True)
class Audit:
    """What `rs.audit_shaping` finds. Print it to read it.

    Attributes:
        potential: Φ of each state, or `None` if the bonus is not potential-based.
        conflict: Transitions that no potential fits together, although one fits any fewer.
        cycle: A cycle with a positive total bonus that is due to the fault, if there is one.
        counterexample: A solved problem whose optimal policy the bonus changes. There is none
            where no choice of action can seek or avoid the fault.
        changes: With a known model, the states in which the bonus misleads; otherwise `None`.
        regret: With a known model, how much unshaped return from the start is lost by the worst
            policy that is optimal with the bonus.
        remedy: How to mend the bonus.
    """

    gamma: float
    potential: dict[Any, float] | None
    conflict: tuple[PaidTransition, ...] = ()
    cycle: tuple[PaidTransition, ...] = ()
    counterexample: Counterexample | None = None
    changes: tuple[Change, ...] | None = None
    regret: float | None = None
    remedy: str = ""

    @property
    def potential_based(self) -> bool:
        return self.potential is not None

    @property
    def policy_changes(self) -> bool | None:
        """Whether the bonus makes a worse policy optimal here; `None` without a model."""
        return None if self.changes is None else bool(self.changes)

    def __bool__(self) -> bool:
        """Whether the bonus is safe, so that `assert rs.audit_shaping(...)` can fail."""
        return self.potential_based and not self.policy_changes

    def __str__(self) -> str:
        lines = [*(self._potential() if self.potential_based else self._fault()), *self._effect()]
        return "\n".join(map(printable, [*lines, self.remedy] if self.remedy else lines))

    def _potential(self) -> Iterator[str]:
        yield f"The bonus is potential-based for gamma={self.gamma:g}:"
        yield from _listed([f"Φ({s}) = {phi + 0:.6g}" for s, phi in (self.potential or {}).items()])

    def _fault(self) -> Iterator[str]:
        yield f"The bonus is not potential-based for gamma={self.gamma:g}. No potential fits:"
        yield from _steps(self.conflict)
        if self.cycle:
            total = sum(step.bonus for step in self.cycle)
            if set(self.cycle) == set(self.conflict):
                yield f"That is a cycle, and it can be farmed for {total:+.6g} a lap."
            else:
                yield f"This cycle can be farmed for {total:+.6g} a lap:"
                yield from _steps(self.cycle)
        if example := self.counterexample:
            yield f"It spoils the counter-example: {_misleads(example)}."

    def _effect(self) -> Iterator[str]:
        if self.changes:
            yield f"It changes this problem's optimal policy: {_misleads(self.changes[0])}."
            yield f"From the start, the shaped optimum loses a true return of {self.regret:.6g}."
            if self.potential_based:
                yield "With gamma=1, Theorem 1 needs every policy to end. Use a smaller gamma."
        elif self.changes is not None:
            yield "It does not change this problem's optimal policy."


def _misleads(change: Change | Counterexample) -> str:
    return (
        f"in state {change.state!r} the bonus picks {change.shaped_action!r} "
        f"over {change.optimal_action!r}"
    )


def _steps(steps: Sequence[PaidTransition]) -> list[str]:
    return _listed([f"{s} --{a}--> {after}  pays {bonus:+.6g}" for s, a, after, bonus in steps])


def _listed(lines: list[str]) -> list[str]:
    more = [f"... and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return [f"  {line}" for line in lines[:_MOST_LINES] + more]
