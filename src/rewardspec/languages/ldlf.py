"""Linear dynamic logic on finite traces, with a position after the last label."""

from rewardspec.automata import Automaton
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.paths.ltlf import without_paths
from rewardspec.languages.paths.progression import composed
from rewardspec.languages.paths.reader import PathReader
from rewardspec.languages.paths.tokens import LDL_CONSTANTS, NO_LTL, PATHS, scan_paths
from rewardspec.languages.syntax.source import Source

_LEXICON = PATHS | LDL_CONSTANTS


def translate(source: Source) -> Automaton[bool]:
    return composed(_reader(source))


def as_ltlf(source: Source) -> tuple[Formulas, Formula] | None:
    return without_paths(_reader(source))


def _reader(source: Source) -> PathReader:
    return PathReader(source, scan_paths(source, _LEXICON), _LEXICON, NO_LTL)
