"""A cursor over the words of controlled English, and the errors that point at them."""

import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from lark import Token

from rewardspec.errors import SpecError
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.declared import Declared
from rewardspec.languages.english.phrases import find
from rewardspec.languages.english.surprises import Surprise
from rewardspec.languages.syntax.lexicons import PROPOSITIONAL
from rewardspec.languages.syntax.parsing import span
from rewardspec.languages.syntax.scanner import Lexicon, scan, spellings
from rewardspec.languages.syntax.source import PlacedError, Source

T = TypeVar("T")

_LEXICON = PROPOSITIONAL | Lexicon(
    symbols=spellings(STOP=". ; ?", COMMA=", :"),
    patterns={
        "NUMBER": r"[0-9]+(?![\w.]|\s*[<>=])",
        "CONTRACTION": r"[^\W\d]\w*'(?i:t|s|re|ve|ll|d)\b",
    },
)
_PUNCTUATION = re.compile(
    r"""["“”„‟«»][^"“”„‟«»\n]*["“”„‟«»]|(?<!\w)['‘’][^'‘’\n]*['‘’]"""
    r"|(?P<stop>(?<=[0-9])\.(?!\S)|(?<=\w)!(?=[ \t\r]*$| +[A-Z][a-z]))"
    r"|(?P<bullet>^[ \t]*[-*•](?=[ \t])|(?<=\boff)-(?=limits\b))",
    re.MULTILINE,
)
_AS_WORD = {"NOT": "not", "AND": "and", "OR": "or", "STOP": ".", "COMMA": ","}
_NUMBER_WORDS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty
"""
_NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
_SHOWN_PHRASES = 3


class Words:
    """Reads a text from left to right.

    Attributes:
        at: The index of the next token.
        clause_start: Where the clause that is being read began.
        in_lead: Whether a trigger or scope that opens the clause is being read.
        is_attempting: Whether an error would be dropped, so that it needs no suggestions.
        declared: The declared names, and where they stand in the text.
        names: The index of each token that was read as a name.
        mentioned: The formula of each name that has been read.
        surprises: What may not mean what its author thinks.
        never_ends: Whether the text is known to speak of an infinite trace.
        lifted: For each place that the text is known to permit, the event that permits it.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        try:
            self.tokens = list(scan(Source(_PUNCTUATION.sub(_unglued, source.text)), _LEXICON))
        except PlacedError as error:
            raise replace(error, text=source.text) from None
        self.declared = Declared(source.propositions, self.tokens, self._is_on_new_line)
        self._words = [
            "" if at in self.declared.hidden else _AS_WORD.get(token.type, token.lower())
            for at, token in enumerate(self.tokens)
        ]
        self.never_ends = False
        self.lifted: dict[str, str] = {}
        self.rewind()

    def rewind(self) -> None:
        """Go back to the start, and keep only what is known of the whole text."""
        self.at = self.clause_start = self._furthest = 0
        self.in_lead = self.is_attempting = False
        self.names: set[int] = set()
        self.mentioned: list[str] = []
        self.surprises: list[Surprise] = []

    @property
    def finished(self) -> bool:
        return self.at == len(self.tokens)

    @property
    def token(self) -> Token:
        return Token("END", "") if self.finished else self.tokens[self.at]

    def word(self, ahead: int = 0) -> str:
        """A word in lower case. It is empty past the end, and inside a declared name."""
        return self._words[self.at + ahead] if 0 <= self.at + ahead < len(self._words) else ""

    def matches(self, phrases: tuple[str, ...]) -> list[tuple[int, str]]:
        """Each of the phrases that comes next, and where it ends. The longest is first."""
        matches, reach = find(phrases, self._words, self.at)
        if reach > self.at + (self.word() in v.FUNCTION_WORDS):  # So many phrases begin with them.
            self._furthest = max(self._furthest, reach)
        return matches

    def accept(self, *phrases: str) -> str:
        """Step over the longest of the phrases that comes next, and return it, if any does."""
        self.at, phrase = next(iter(self.matches(phrases)), (self.at, ""))
        return phrase

    def accept_trailing(self, *phrases: str) -> str:
        """`accept`, except for a word that opens a new line and could be a name."""
        first, may_be_name = self.at, self.starts_line() and self.word() not in v.RESERVED
        phrase = self.accept(*phrases)
        if may_be_name and self.at == first + 1:
            self.at, phrase = first, ""
        return phrase

    def accept_after_comma(self, *phrases: str) -> str:
        """`accept`, where a comma may come first."""
        return self.attempt(lambda: (self.accept(","), self.accept(*phrases))[1]) or ""

    def sees(self, *phrases: str) -> bool:
        return bool(self.matches(phrases))

    def expect(self, *phrases: str) -> None:
        if not self.accept(*phrases):
            raise self.lost()

    @contextmanager
    def looking_ahead(self) -> Iterator[None]:
        """Whatever is read inside is left unread."""
        mark = self._mark()
        try:
            yield
        finally:
            self._return_to(mark)

    def attempt(self, read: Callable[[], T]) -> T | None:
        """What `read` finds. If it finds nothing, or is lost, the cursor stays where it was."""
        mark = self._mark()
        was_attempting, self.is_attempting = self.is_attempting, True
        try:
            if found := read():
                return found
        except PlacedError:
            pass
        finally:
            self.is_attempting = was_attempting
        self._return_to(mark)
        return None

    def tries(self, read: Callable[[], object]) -> bool:
        """`attempt`, where it only matters whether something is found."""
        return bool(self.attempt(read))

    def back_to(self, at: int) -> None:
        """Go back to read some words again, and forget what was noted of them."""
        self.at, start = at, span(self.tokens[at])[0]
        while self.surprises and self.surprises[-1].place[0] >= start:
            self.surprises.pop()

    def _mark(self) -> tuple[int, int, int]:
        return self.at, len(self.surprises), len(self.mentioned)

    def _return_to(self, mark: tuple[int, int, int]) -> None:
        self.at, surprises, mentioned = mark
        del self.surprises[surprises:], self.mentioned[mentioned:]

    def peek(self, read: Callable[[], object]) -> bool:
        """Whether `read` would find something."""
        with self.looking_ahead():
            return self.tries(read)

    def starts_line(self) -> bool:
        return self._is_on_new_line(self.at)

    def _is_on_new_line(self, at: int) -> bool:
        if not 0 < at < len(self.tokens):
            return False
        between = slice(span(self.tokens[at - 1])[1], span(self.tokens[at])[0])
        return "\n" in self.source.text[between]

    def ends_sentence(self) -> bool:
        return self.finished or self.sees(".") or self.starts_line()

    def sees_number(self) -> bool:
        return self.word().isdigit() or self.word() in _NUMBERS

    def number(self, least: int = 1) -> int:
        word = _NUMBERS.get(self.word(), self.word())
        if not (word.isascii() and word.isdigit() and len(word) < 19 and int(word) >= least):
            raise self.error(f"Expected a whole number, {least} or more.")
        self.at += 1
        return int(word)

    def text(self, first: int, end: int | None = None) -> str:
        """What was typed from one token up to another, by default up to the next one to read."""
        end = self.at if end is None else end
        return self.source.excerpt(*self.span(first, end)).strip(", ") if end > first else ""

    def span(self, first: int, end: int) -> tuple[int, int]:
        return span(self.tokens[first])[0], span(self.tokens[end - 1])[1]

    def error(self, message: str, at: int | None = None, end: int = 0) -> PlacedError:
        """An error at one token, by default the next; or at all from there up to `end`."""
        if not self.tokens:
            return self.source.error(message, 0)
        first = min(self.at if at is None else at, len(self.tokens) - 1)
        return self.source.error(message, *self.span(first, max(end, first + 1)))

    def ambiguous(self, cause: str, readings: dict[str, str], at: int | None = None) -> SpecError:
        """The error for two readings. `readings` maps each spelling to what it means."""
        return self.error(f"{cause} {_remedy(readings)}", at)

    def note(
        self, cause: str, readings: dict[str, str] | str, first: int, end: int = 0
    ) -> Surprise:
        """Record that some words, by default those up to here, may surprise their author."""
        remedy = readings if isinstance(readings, str) else _remedy(readings)
        self.surprises.append(Surprise(cause, remedy, self.span(first, end or self.at)))
        return self.surprises[-1]

    def lost(self, at: int | None = None) -> SpecError:
        """The error for a word outside the grammar, by default the first that no phrase fits."""
        self.at = max(self.at, self._furthest) if at is None else at
        if self.is_attempting:
            return self.error("")
        nearby = self.tokens[max(self.clause_start, self.at - 4) : self.at + 4]
        typed = " ".join(token.lower()[:40] for token in nearby)
        nearest = difflib.get_close_matches(typed, v.PHRASES, _SHOWN_PHRASES, cutoff=0)
        if self.finished or self.sees("."):
            problem = "The sentence is not finished."
        else:
            problem = f"The grammar has no {self.token[:40]!r} here."
        advice = (
            " Put quotes round a name that has spaces or is a word of the grammar, as in "
            '"red herring", or declare it in propositions.'
        )
        return self.error(
            f"{problem} The nearest phrases are: {'; '.join(map(repr, nearest))}."
            f"{'' if self.declared else advice}"
        )


def _remedy(readings: dict[str, str]) -> str:
    return f"Write {', or '.join(f'`{text}` {meaning}' for text, meaning in readings.items())}."


def _unglued(match: re.Match[str]) -> str:
    """Punctuation that the scanner would misread, respelt in its place."""
    return ";" if match["stop"] else " " * len(match[0]) if match["bullet"] else match[0]
