"""Regular expressions whose letters are propositional formulas. The whole trace must match."""

from itertools import pairwise

from rewardspec.automata import Automaton, Diagrams
from rewardspec.languages.logic.temporal import refusing
from rewardspec.languages.paths.progression import step_through
from rewardspec.languages.paths.reader import PathReader
from rewardspec.languages.paths.tokens import ENDS_OPERAND, NO_FORMULAS, PATHS, scan_paths
from rewardspec.languages.syntax.parsing import span
from rewardspec.languages.syntax.scanner import Lexicon, spellings
from rewardspec.languages.syntax.source import Source

_LEXICON = PATHS | Lexicon(spellings(OPTIONAL="?", DOT="."))
_NO_DOT = "A dot has no meaning here. Write true for any step, and ; between steps."
_REFUSALS = NO_FORMULAS | refusing(["DOT"], _NO_DOT)
_ENDS_STEP = ENDS_OPERAND - {"OPTIONAL"}


def translate(source: Source) -> Automaton[bool]:
    tokens = scan_paths(source, _LEXICON)
    for token, following in pairwise(tokens):
        if token.type in _ENDS_STEP and following.type in ("ATOM", "TRUE", "NIL", "NOT"):
            problem = "An operator is missing before this. Write ; between steps, or & within one."
            raise source.error(problem, *span(following))
    reader = PathReader(source, tokens, _LEXICON, _REFUSALS)
    return step_through(reader.formulas, reader.matching(reader.tree), Diagrams())
