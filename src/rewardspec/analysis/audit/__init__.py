"""Theorem 1 of Ng, Harada and Russell (1999) as a tool: is a hand-written bonus safe?"""

import reprlib
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.analysis.audit.fit import NO_ROUTE, Fit, fit_potential, positive_cycle
from rewardspec.analysis.audit.report import Audit, Change, PaidTransition, counterexample
from rewardspec.analysis.solver.dynamics import Outcome, TransitionTable
from rewardspec.analysis.solver.mdp import optimum
from rewardspec.analysis.solver.model import Model, read_model, tabulate
from rewardspec.arguments import discount_factor, finite, function_of
from rewardspec.arrays import Floats, Mask
from rewardspec.budget import within_memory
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Experience

_CANDIDATES = 50
"""How many misfits are tried in the search for a small conflict."""


def audit_shaping(
    bonus: Callable[[Any, Any, Any], float],
    problem: gym.Env[Any, Any] | TransitionTable | Iterable[tuple[Any, Any, Any]],
    machine: RewardMachine | None = None,
    labels: Labels = None,
    *,
    gamma: float,
    terminal: Collection[Any] = (),
    tolerance: float = 1e-9,
) -> Audit:
    """Check whether a hand-written reward bonus is potential-based, and so keeps optimal policies.

    Args:
        bonus: The extra reward, as a function of `(state, action, next_state)`.
        problem: A known model, as `rs.solve` takes it, or the possible transitions, as triples
            `(state, action, next_state)` of any hashable names.
        machine: With a known model, the task. A state is then a pair `(obs, q)`.
        labels: As for `rs.wrap`.
        gamma: The learner's discount.
        terminal: With triples, the states in which an episode ends.
        tolerance: The share of the largest bonus or potential that counts as rounding.

    Returns:
        A report that is true if the bonus is safe; print it to read it. It has the `potential`
        behind the bonus, or else a `conflict`, any `cycle` that can be exploited, and a `remedy`.

    Example:
        >>> moves = [("far", "go", "near"), ("near", "back", "far"), ("near", "go", "goal")]
        >>> audit = rs.audit_shaping(lambda s, a, s2: a == "go", moves, gamma=1, terminal=["goal"])
        >>> audit.potential_based, [step.action for step in audit.cycle]
        (False, ['go', 'back'])
    """
    gamma = discount_factor(gamma)
    function_of(bonus, "bonus", "state", "action", "next_state")
    if not 0 < finite(tolerance, "tolerance") < 1:
        raise SpecError(f"tolerance is a small positive share, such as 1e-6; not {tolerance}.")
    known = isinstance(problem, gym.Env | Mapping)
    if (known and terminal) or (not known and (machine or labels)):
        raise SpecError("machine and labels go with a known model; terminal goes with triples.")
    if isinstance(problem, gym.Env | Mapping):
        model = _in_play(read_model(problem, machine, labels), isinstance(problem, Mapping))
    else:
        model = _from_triples(problem, terminal)
    if model.mdp.horizon:
        raise SpecError(
            f'A reward has pay="end", so the time limit of {model.mdp.horizon} steps ends the '
            "episode, and a sound bonus takes the potential back on that step. A function of "
            "(state, action, next_state) cannot tell which step that is. Let "
            "rs.Shaping(gamma, extra=potential) pay the bonus, or audit env.unwrapped, which has "
            "no time limit."
        )

    with within_memory("rs.audit_shaping"):
        names = model.transitions()
        paid = np.array([finite(bonus(*triple), f"The bonus of {triple!r}") for triple in names])
        fit = fit_potential(replace(model.mdp, reward=paid), gamma, tolerance)
        changes, regret = _effect(model, paid, gamma) if known else (None, None)
    if not fit.misfits.size:
        visited = np.union1d(model.mdp.state, model.mdp.next_state).tolist()
        potential = {model.states[state]: float(fit.potential[state]) for state in visited}
        return Audit(gamma, potential, changes=changes, regret=regret)

    def named(transitions: Iterable[int]) -> tuple[PaidTransition, ...]:
        return tuple(
            PaidTransition(*names[index], bonus=float(paid[index])) for index in transitions
        )

    _require_one_end(model, fit)
    conflict = fit.twins or min(map(fit.conflict, fit.misfits[:_CANDIDATES].tolist()), key=len)
    return Audit(
        gamma,
        potential=None,
        conflict=named(conflict),
        cycle=named(_farmable_cycle(fit, conflict)),
        counterexample=counterexample(model, fit),
        changes=changes,
        regret=regret,
        remedy=_remedy(fit),
    )


def _from_triples(triples: Any, terminal: Collection[Any]) -> Model:
    if isinstance(terminal, str) or not isinstance(terminal, Collection):
        raise SpecError(f"terminal is a list of states, such as [{terminal!r}].")
    try:
        distinct = dict.fromkeys((state, action, after) for state, action, after in triples)
    except (TypeError, ValueError) as error:
        raise SpecError(
            "The problem is a tabular environment, its table P, or (state, action, next_state) "
            f"triples of hashable names; not {reprlib.repr(triples)} ({error})."
        ) from None
    states = {name for state, _, after in distinct for name in (state, after)}
    for state in terminal:
        if not isinstance(state, Hashable) or state not in states:
            hint = did_you_mean(str(state), (name for name in states if isinstance(name, str)))
            raise SpecError(f"terminal lists {state!r}, which is in no transition.{hint}")
    ends = set(terminal)
    outcomes = [
        Outcome(Experience(state, action, after, {}), terminated=after in ends)
        for state, action, after in distinct
        if state not in ends
    ]
    return tabulate(outcomes, start={})


def _in_play(model: Model, any_start: bool) -> Model:
    """The model without the transitions that no episode takes, such as those out of a goal."""
    mdp = model.mdp
    starts = model.start > 0
    if any_start:
        starts[mdp.state[~mdp.terminated | (mdp.state != mdp.next_state)]] = True
    return replace(model, mdp=mdp.only(mdp.reachable(starts)[mdp.state]))


def _require_one_end(model: Model, fit: Fit) -> None:
    """Refuse to blame the bonus where the fit had to guess a potential."""
    mdp = model.mdp
    guessed = np.unique(mdp.next_state[~mdp.terminated & (fit.route[mdp.next_state] == NO_ROUTE)])
    free = int(fit.gamma == 1 and not mdp.terminated.any())
    if len(guessed) > free:
        state = model.states[guessed[-1]]
        raise SpecError(
            f"With gamma=1, Theorem 1 needs episodes that end, but none ends after {state!r}. "
            "Use a smaller gamma."
            if mdp.has_action[guessed[-1]]
            else f"Nothing follows the state {state!r}. If episodes end there, list it in "
            "terminal=[...]; otherwise add a transition from it, or drop those into it."
        )


def _effect(model: Model, paid: Floats, gamma: float) -> tuple[tuple[Change, ...], float]:
    """Where the bonus misleads, and what the worst policy that it makes optimal loses."""
    mdp = model.mdp
    plain, shaped = optimum(mdp, gamma), optimum(replace(mdp, reward=mdp.reward + paid), gamma)
    allowed = mdp.only(shaped.optimal[mdp.state, mdp.action])
    worst = optimum(replace(allowed, reward=-allowed.reward), gamma)
    sizes = np.abs(np.append(plain.values, mdp.reward))
    loses = -worst.values < plain.values - 1e-6 * sizes[np.isfinite(sizes)].max()
    loss = np.add(plain.values, worst.values, out=np.zeros(mdp.num_states), where=loses)
    best, taken = plain.policy, worst.policy
    astray = np.flatnonzero(loses & ~plain.optimal[np.arange(mdp.num_states), taken])
    changes = tuple(
        Change(model.states[state], model.actions[best[state]], model.actions[taken[state]])
        for state in astray.tolist()
    )
    return changes, model.from_start(loss)


def _farmable_cycle(fit: Fit, conflict: list[int]) -> list[int]:
    """A cycle with a positive total bonus, for which the fault is to blame.

    Under a discount, sound shaping has positive cycles too, and makes up for them at the end.
    """
    mdp = fit.mdp
    in_conflict = np.full(len(mdp.state), -np.inf)
    in_conflict[conflict] = mdp.reward[conflict]
    for weights in (in_conflict, fit.excess):
        cycle = positive_cycle(mdp, weights, fit.noise)
        if mdp.reward[cycle].sum() > fit.noise:
            return cycle
    return []


def _remedy(fit: Fit) -> str:
    """Advice for the common slips, each confirmed by a fit that allows for it."""
    mdp, gamma = fit.mdp, fit.gamma

    def fits(kept: Mask, gamma: float) -> bool:
        return not fit_potential(mdp.only(kept), gamma, fit.tolerance).misfits.size

    if np.abs(fit.excess).max() < 1e-5 * fit.noise / fit.tolerance:
        return "The disagreement is tiny. If it is rounding, as in float32, pass tolerance=1e-5."
    if mdp.terminated.any() and fits(~mdp.terminated, gamma):
        return "Only steps that end the episode are at fault: there, count Φ(next) as 0."
    if gamma < 1 and fits(~mdp.terminated, 1.0):
        return f"It has the form Φ(next) − Φ(current). Multiply Φ(next) by the discount, {gamma}."
    return "Say how good each state is, as a potential, and let rs.shape pay for the difference."
