"""PDDL3's constraints and preferences. Time 0 is the initial state, and the first label time 1."""

import re

from rewardspec.automata import Automaton
from rewardspec.languages.logic.composition import automaton_of
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.pddl3.conditions import as_text, is_grounded
from rewardspec.languages.pddl3.grounding import grounded
from rewardspec.languages.pddl3.meaning import meaning_of
from rewardspec.languages.pddl3.metric import weights
from rewardspec.languages.pddl3.preferences import weighed
from rewardspec.languages.pddl3.problem import Lists, Problem, lists_in
from rewardspec.languages.pddl3.start import warn_if_decided
from rewardspec.languages.syntax.source import Source
from rewardspec.languages.terms import Terms

_MAY_HAVE_TERMS = re.compile(r"preference|:metric|define", re.IGNORECASE)


def translate(source: Source) -> Automaton[bool]:
    """The hard part: the goals and constraints that are no preferences."""
    return automaton_of(*as_ltlf(source))


def as_ltlf(source: Source) -> tuple[Formulas, Formula]:
    problem, formulas = Problem(Lists(source)), Formulas()
    hard = grounded(problem).hard
    formula = meaning_of(hard, problem, formulas).surely
    if not is_grounded(source.text):
        warn_if_decided(hard, problem)
    return formulas, formula


def earlier(source: Source) -> Automaton[bool] | None:
    """What a stored machine may pay for this text: it took its first label for time 0."""
    if is_grounded(source.text):
        return None
    problem, formulas = Problem(Lists(source)), Formulas()
    if problem.metric is not None:  # No such text was read then.
        return None
    meaning = meaning_of(grounded(problem).hard, problem, formulas)
    return None if meaning.later == meaning.surely else automaton_of(formulas, meaning.later)


def terms(source: Source) -> Terms | None:
    """A whole problem, or any text with a preference or a metric, as a sum."""
    if not _MAY_HAVE_TERMS.search(source.text):
        return None
    problem = Problem(Lists(source))
    if not problem.preferences:
        weights(problem, ())  # for its errors and warnings about the metric
        if problem.metric is None and not problem.is_whole:
            return None
        return Terms(source.text, [], problem.metric is not None or _has_fractional_time(problem))
    hard, preferences = grounded(problem)
    others = weighed(preferences, problem)
    if hard is True:
        return Terms("", others, True)
    warn_if_decided(hard, problem)
    return Terms(as_text(hard, "the goals and constraints hold", problem.has_init), others, True)


def _has_fractional_time(problem: Problem) -> bool:
    deadlines = lists_in(problem.constraints, "within", "always-within")
    return any(items and isinstance(items[0], str) and "." in items[0] for items in deadlines)
