"""The specification languages.

Each is a module of that name with `translate(source) -> Automaton[bool]`: the minimal automaton
whose output says whether the trace so far is paid. Those that read "always" and "eventually" on
finite traces also have `as_ltlf(source)`: a table of formulas and the text's formula in it, or
`None` if LTLf cannot say it. Those that may speak of infinite traces have `is_infinite(source)`,
and then give an automaton as `automata/buchi.py` describes. One whose text may state several
rewards has `terms(source)`, as in `terms.py`. One whose meaning was corrected has
`earlier(source)`, the automaton that a stored machine may still follow.
"""

import importlib
from types import ModuleType

from rewardspec.errors import SpecError, did_you_mean

LANGUAGES = (
    "ltlf",
    "ltl",
    "pltl",
    "safe",
    "cosafe",
    "ldlf",
    "ltlre",
    "regex",
    "fltl",
    "golog",
    "tla",
    "english",
    "pddl3",
    "declare",
)


def front_end(language: str) -> ModuleType:
    """A language's module, loaded on first use."""
    if language not in LANGUAGES:
        raise SpecError(
            f"There is no language {language!r}.{did_you_mean(str(language), LANGUAGES)} "
            f"The languages are {', '.join(LANGUAGES)}."
        )
    return importlib.import_module(f"{__name__}.{language}")
