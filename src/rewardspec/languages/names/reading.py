"""From a reward's text as it was given to the source that its language reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rewardspec.errors import SpecError
from rewardspec.languages.names.constants import Constants, with_values
from rewardspec.languages.syntax import tuples
from rewardspec.languages.syntax.source import PlacedError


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
        if tuples.is_tuple(text):
            if language not in tuples.LANGUAGES:
                problem = "Nested tuples are formulas of LTL. Use the language 'ltlf' or 'cosafe'."
                raise PlacedError(problem, text, 0, len(text), names_language=True)
            rewritings.append(tuples.as_infix(text))
            text = rewritings[-1].text
        if constants:
            rewritings.append(with_values(text, constants))
            text = rewritings[-1].text
        yield text
    except PlacedError as error:
        if not rewritings:
            raise
        for rewriting in reversed(rewritings):
            error = rewriting.moved_back(error)
        raise error from None
