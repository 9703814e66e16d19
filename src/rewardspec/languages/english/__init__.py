"""A closed grammar of English: routes, rules, counts, and the Dwyer patterns with their scopes.

A text becomes an LTLf formula, which is shown to its author, and that formula is compiled.
With "keep visiting" or "eventually stay in", the whole of it is read as LTL on infinite traces.

`vocabulary` and `verbs` are the tables. The readers share one cursor, `Words`, and go from the top
down: `sentences`; `clauses`, with `rules`, `provisos` and `scopes`; `commands`, which are `goals`,
`invariants` or `statements`; `routes` of `legs`; `conditions`; `names`. `tasks` and `patterns`
write the formulas.
"""

import warnings

from rewardspec.automata import Automaton
from rewardspec.errors import RewardWarning
from rewardspec.languages import ltl, ltlf
from rewardspec.languages.english.sentences import read
from rewardspec.languages.english.surprises import Surprise
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.syntax.source import Source


def translate(source: Source) -> Automaton[bool]:
    reading = read(source)
    automaton = (ltl.translate if reading.never_ends else ltlf.translate)(Source(reading.formula))
    for surprise in reading.surprises:
        if surprise.is_urgent and "surprising-phrase" not in source.ignore:
            placed = source.error(f"{surprise.message} {surprise.remedy}", *surprise.place)
            warnings.warn(str(placed), RewardWarning, stacklevel=3)
    return automaton


def as_ltlf(source: Source) -> tuple[Formulas, Formula] | None:
    reading = read(source)
    return None if reading.never_ends else ltlf.as_ltlf(Source(reading.formula))


def is_infinite(source: Source) -> bool:
    return read(source).never_ends


def paraphrase(source: Source) -> str:
    """The formula that the text means."""
    return read(source).formula


def surprises(source: Source) -> tuple[Surprise, ...]:
    """The phrases of the text that probably do not mean what their author thinks."""
    return read(source).surprises
