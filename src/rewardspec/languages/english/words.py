"""A cursor over the words of controlled English, and the errors that point at them."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lark import Token

from rewardspec.errors import SpecError
from rewardspec.languages.english.vocabulary import PHRASES
from rewardspec.languages.syntax.lexicons import PROPOSITIONAL
from rewardspec.languages.syntax.parsing import span
from rewardspec.languages.syntax.scanner import Lexicon, scan, spellings
from rewardspec.languages.syntax.source import PlacedError, Source

_LEXICON = PROPOSITIONAL | Lexicon(
    symbols=spellings(STOP=". ;", COMMA=","),
    patterns={
        "NUMBER": r"[0-9]+(?![\w.]|\s*[<>=])",
        "CONTRACTION": r"[^\W\d]\w*'(?i:t|s|re|ve|ll|d)\b",
    },
)
_PUNCTUATION = re.compile(
    r"""["“”„‟«»][^"“”„‟«»\n]*["“”„‟«»]|(?<!\w)['‘’][^'‘’\n]*['‘’]"""
    r"|(?P<stop>(?<=[0-9])\.(?!\S))|(?P<bullet>^[ \t]*[-*•](?=[ \t]))",
    re.MULTILINE,
)
_AS_WORD = {"NOT": "not", "AND": "and", "OR": "or", "STOP": "."}
_NUMBER_WORDS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty
"""
_NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
_SHOWN_PHRASES = 3


class Words:
    """Reads a text from left to right. In a phrase, `a|b` is either word.

    Attributes:
        at: The index of the next token.
        clause_start: Where the clause that is being read began.
        names: The index of each token that was read as a name.
        never_ends: Whether the text is known to speak of an infinite trace.
    """

    def __init__(self, source: Source, never_ends: bool = False) -> None:
        self.source, self.never_ends = source, never_ends
        try:
            self.tokens = list(scan(Source(_PUNCTUATION.sub(_unglued, source.text)), _LEXICON))
        except PlacedError as error:
            raise replace(error, text=source.text) from None
        self._words = [_AS_WORD.get(token.type, token.lower()) for token in self.tokens]
        self.at = self.clause_start = 0
        self.names: set[int] = set()

    @property
    def finished(self) -> bool:
        return self.at == len(self.tokens)

    @property
    def token(self) -> Token:
        return Token("END", "") if self.finished else self.tokens[self.at]

    def accept(self, *phrases: str) -> bool:
        """Step over the first of the phrases that comes next, if any does."""
        for phrase in phrases:
            wanted = phrase.split()
            found = self._words[self.at : self.at + len(wanted)]
            pairs = zip(found, wanted, strict=False)
            if len(found) == len(wanted) and all(a in b.split("|") for a, b in pairs):
                self.at += len(wanted)
                return True
        return False

    def accept_after_comma(self, *phrases: str) -> bool:
        """`accept`, where a comma may come first."""
        return self.accept(*phrases, *(f", {phrase}" for phrase in phrases))

    def sees(self, *phrases: str) -> bool:
        with self.looking_ahead():
            return self.accept(*phrases)

    def expect(self, *phrases: str) -> None:
        if not self.accept(*phrases):
            raise self.lost()

    @contextmanager
    def looking_ahead(self) -> Iterator[None]:
        """Whatever is read inside is left unread."""
        at = self.at
        try:
            yield
        finally:
            self.at = at

    def starts_line(self) -> bool:
        if self.finished or not self.at:
            return False
        between = slice(span(self.tokens[self.at - 1])[1], span(self.token)[0])
        return "\n" in self.source.text[between]

    def sees_number(self) -> bool:
        return self.token.type == "NUMBER" or self.token.lower() in _NUMBERS

    def number(self, least: int = 1) -> int:
        word = _NUMBERS.get(self.token.lower(), self.token)
        if not (word.isascii() and word.isdigit() and len(word) < 19 and int(word) >= least):
            raise self.error(f"Expected a whole number, {least} or more.")
        self.at += 1
        return int(word)

    def text(self, first: int, end: int | None = None) -> str:
        """What was typed from one token up to another, by default up to the next one to read."""
        end = self.at if end is None else end
        if end <= first:
            return ""
        start, stop = span(self.tokens[first])[0], span(self.tokens[end - 1])[1]
        return self.source.excerpt(start, stop).strip(", ")

    def error(self, message: str, at: int | None = None) -> SpecError:
        if not self.tokens:
            return self.source.error(message, 0)
        index = min(self.at if at is None else at, len(self.tokens) - 1)
        return self.source.error(message, *span(self.tokens[index]))

    def ambiguous(self, cause: str, readings: dict[str, str], at: int | None = None) -> SpecError:
        """The error for two readings. `readings` maps each spelling to what it means."""
        options = ", or ".join(f"`{text}` {meaning}" for text, meaning in readings.items())
        return self.error(f"{cause} Write {options}.", at)

    def lost(self) -> SpecError:
        """The error for words outside the grammar, with the phrases nearest to them."""
        nearby = self.tokens[max(self.clause_start, self.at - 4) : self.at + 4]
        typed = " ".join(token.lower()[:40] for token in nearby)
        nearest = difflib.get_close_matches(typed, PHRASES, _SHOWN_PHRASES, cutoff=0)
        if self.finished or self.sees("."):
            problem = "The sentence is not finished."
        else:
            problem = f"The grammar has no {self.token[:40]!r} here."
        return self.error(
            f"{problem} The nearest phrases are: {'; '.join(map(repr, nearest))}. "
            'Put quotes round a name that has spaces or is a word of the grammar: "red key".'
        )


def _unglued(match: re.Match[str]) -> str:
    """Punctuation that the scanner would take for part of a number, respelt in its place."""
    return ";" if match["stop"] else " " * len(match[0]) if match["bullet"] else match[0]
