"""The necessity half of Theorem 1: a problem that a faulty bonus spoils (Appendix A, Lemma 3)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from rewardspec.analysis.audit_fit import NO_ROUTE, Fit, fit_potential
from rewardspec.analysis.solver.model import Model
from rewardspec.analysis.solver.solve import solve

NamedTable = dict[Any, dict[Any, list[tuple[float, Any, float, bool]]]]

_ATTEMPTS = 20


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
