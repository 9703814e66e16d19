"""Where a text writes an atom. Each language spells atoms its own way, so this goes by words."""

import re
from collections.abc import Collection, Iterable

_QUOTED = r"""["“][^"”\n]*["”]|(?<![\w)\]])['‘][^'’\n]*['’]"""
_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS = 20


def bare_text(text: str, language: str = "", *, keep_quoted: bool = False) -> str:
    """The text with spaces in the place of its comments and, unless kept, of what is quoted."""
    comment = {"pddl3": ";.*", "tla": r"\\\*.*|\(\*[\s\S]*?\*\)"}.get(language, "(?:#|//).*")
    return re.sub(
        f"({_QUOTED})|{comment}",
        lambda found: found[0] if found[1] and keep_quoted else " " * len(found[0]),
        text,
    )


def place_of(
    name: str, text: str, language: str, others: Iterable[str], known: Collection[str]
) -> tuple[int, int]:
    """Where a name is written, and not as a part of one of the `others`.

    A quantifier may have put the name together. Then this is the place of one of its words, if
    possible of one that no `known` name has.
    """
    text, words = bare_text(text, language, keep_quoted=True), _WORD.findall(name)
    for other in others:
        if words and {*words} < {*(its_words := _WORD.findall(other))}:
            text = _in_a_row(its_words).sub(lambda found: " " * len(found[0]), text)
    familiar = {word for each in known for word in _WORD.findall(each)}
    singles = sorted(words[:_MOST_WORDS], key=familiar.__contains__)
    for wanted in (words, *([word] for word in singles)) if words else ():
        for flags in (re.NOFLAG, re.IGNORECASE):
            if found := _in_a_row(wanted, flags).search(text):
                is_open = found[0].count("(") > found[0].count(")")
                return found.start(), found.end() + (is_open and text.startswith(")", found.end()))
    start = max(text.find(name), len(text) - len(text.lstrip()))
    return start, start + (len(name) if name in text else 1)


def _in_a_row(words: list[str], flags: re.RegexFlag = re.NOFLAG) -> re.Pattern[str]:
    between = r"(?:[^\w&|;]|_){1,20}"
    return re.compile(rf"(?<!\w){between.join(map(re.escape, words[:_MOST_WORDS]))}(?!\w)", flags)
