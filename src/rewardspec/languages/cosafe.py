"""Co-safe LTL: paid once the trace so far is a good prefix."""

from rewardspec.automata import Automaton
from rewardspec.languages.logic.prefixes import decided_prefixes
from rewardspec.languages.syntax.source import Source


def translate(source: Source) -> Automaton[bool]:
    return decided_prefixes(source, verdict=True)
