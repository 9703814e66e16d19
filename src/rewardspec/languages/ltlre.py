"""LTL on finite traces with regular expressions, in the style of LTL-RE."""

from rewardspec.automata import Automaton
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.logic.temporal import PAST, refusing
from rewardspec.languages.paths.ltlf import without_paths
from rewardspec.languages.paths.progression import composed
from rewardspec.languages.paths.reader import PathReader
from rewardspec.languages.paths.tokens import LDL_CONSTANTS, PATHS, scan_paths
from rewardspec.languages.syntax.lexicons import TEMPORAL
from rewardspec.languages.syntax.source import Source

_LEXICON = PATHS | LDL_CONSTANTS | TEMPORAL
_REFUSALS = refusing(PAST, "{} looks at the past, which ltlre cannot. Use 'ltlf' or 'pltl'.")


def translate(source: Source) -> Automaton[bool]:
    return composed(_reader(source))


def as_ltlf(source: Source) -> tuple[Formulas, Formula] | None:
    return without_paths(_reader(source))


def _reader(source: Source) -> PathReader:
    return PathReader(source, scan_paths(source, _LEXICON), _LEXICON, _REFUSALS)
