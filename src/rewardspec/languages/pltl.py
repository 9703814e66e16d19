"""LTL of the past, judged at the latest step."""

from rewardspec.automata import Automaton
from rewardspec.languages.logic.composition import automaton_of
from rewardspec.languages.logic.temporal import FUTURE, TemporalReader, refusing
from rewardspec.languages.syntax.source import Source

_NO_FUTURE = (
    "{} looks at the future, which pltl cannot. Use the language 'ltlf', or a past operator: "
    "Y WY O H S."
)


def translate(source: Source) -> Automaton[bool]:
    reader = TemporalReader(source, refusing(FUTURE, _NO_FUTURE, names_language=True))
    return automaton_of(reader.formulas, reader.read(), at_latest=True, describe=reader.describe)
