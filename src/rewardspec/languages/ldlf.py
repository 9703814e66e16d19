"""Linear dynamic logic on finite traces, with a position after the last label."""

from rewardspec.automata import Automaton
from rewardspec.languages.paths.progression import composed
from rewardspec.languages.paths.reader import PathReader
from rewardspec.languages.paths.tokens import LDL_CONSTANTS, NO_LTL, PATHS, scan_paths
from rewardspec.languages.syntax.source import Source

_LEXICON = PATHS | LDL_CONSTANTS


def translate(source: Source) -> Automaton[bool]:
    tokens = scan_paths(source, _LEXICON)
    return composed(PathReader(source, tokens, _LEXICON, NO_LTL))
