"""From a reward's text as it was given to the source that its language reads."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rewardspec.errors import SpecError
from rewardspec.languages.names.constants import Constants, naming_text, with_values
from rewardspec.languages.syntax import tuples
from rewardspec.languages.syntax.rewriting import Piece, Rewriting
from rewardspec.languages.syntax.source import PlacedError

_SKIPPED = r"(?:[\s\ufeff]|(?:#|//)[^\n\r]*+)*+"
_BEFORE_TUPLE = re.compile(rf"{_SKIPPED}(?:\({_SKIPPED}(?=[(\[]))*+")
_TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|(?:#|//)[^\n\r]*|(\S)""")


def text_of(formula: Any) -> str:
    """The text of a formula that is given as nested tuples."""
    if isinstance(formula, tuple | list):
        return tuples.tuple_text(formula)
    raise SpecError(f"A formula is text, not {type(formula).__name__}. rs.load reads a file.")


@contextmanager
def plain_text(text: str, language: str, constants: Constants) -> Iterator[str]:
    """The text without tuples and named constants. Errors inside point into the text as given."""
    rewritings = []
    try:
        if bare := _bare_tuple(text):
            if language not in tuples.LANGUAGES:
                problem = "Nested tuples are formulas of LTL. Use the language 'ltlf' or 'cosafe'."
                raise PlacedError(problem, text, 0, len(text), names_language=True)
            rewritings.append(bare)
            rewritings.append(tuples.as_infix(bare.text))
            text = rewritings[-1].text
        if constants:
            rewritings.append(with_values(text, language, constants))
            text = rewritings[-1].text
        yield text
    except PlacedError as error:
        if not rewritings:
            raise
        for rewriting in reversed(rewritings):
            error = rewriting.moved_back(error)
        raise naming_text(error, constants) from None


def _bare_tuple(text: str) -> Rewriting | None:
    """The tuple that a text is, without the comments before it and extra brackets round it."""
    start = before.end() if (before := _BEFORE_TUPLE.match(text)) else 0
    if not tuples.is_tuple(text[start:]):
        return None
    end, marks = len(text), [mark for mark in _TOKEN.finditer(text) if mark[1]]
    for _ in range(sum(mark.start() < start for mark in marks)):
        if marks[-1][0] == ")":
            end = marks.pop().start()
    return Rewriting(text, [Piece(text[start:end], start, end)])
