"""LTL on infinite traces. The formula holds if its laps go on for ever, and each is paid."""

from rewardspec.automata import Automaton
from rewardspec.automata.buchi import GUESS
from rewardspec.languages.logic.temporal import PAST, TemporalReader, refusing
from rewardspec.languages.ltl.laps import laps_of
from rewardspec.languages.syntax.source import Source

_REFUSALS = refusing(
    PAST, "{} looks at the past, which ltl cannot. Say it with X and U, or use 'ltlf'."
) | refusing(["FINAL"], "{} speaks of a last step, but ltl reads infinite traces. Use 'ltlf'.")


def translate(source: Source) -> Automaton[bool]:
    reader = TemporalReader(source, _REFUSALS)
    formula = reader.read()
    if GUESS in reader.formulas.atoms:
        start = max(source.text.find(GUESS), 0)
        raise source.error(
            f"On infinite traces, {GUESS!r} is the name of the agent's own guess. Rename this "
            "proposition.",
            start,
            start + len(GUESS),
        )
    return laps_of(reader.formulas, formula)


def is_infinite(source: Source) -> bool:
    return True
