"""Safe LTL: paid while the trace so far is not a bad prefix."""

import operator

from rewardspec.automata import Automaton, map_outputs
from rewardspec.languages.logic.prefixes import decided_prefixes
from rewardspec.languages.syntax.source import Source


def translate(source: Source) -> Automaton[bool]:
    return map_outputs(decided_prefixes(source, verdict=False), operator.not_)
