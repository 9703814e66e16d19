"""Finding a table's phrases in a list of words."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple


class Slot(NamedTuple):
    words: frozenset[str]
    is_optional: bool


class Found(NamedTuple):
    """What a table comes to at one place in a text.

    Attributes:
        matches: Where each phrase that is there ends, and the phrase. The longest comes first,
            and of two as long the later in the table, so that a row can refine an earlier one.
        reach: Where the longest beginning of a phrase ends.
    """

    matches: list[tuple[int, str]]
    reach: int


def find(phrases: tuple[str, ...], words: Sequence[str], start: int) -> Found:
    matches, reach = [], start
    first_word = words[start] if start < len(words) else ""
    for phrase, slots in _by_first_word(phrases).get(first_word, ()):
        ends = {start}
        for options, is_optional in slots:
            onward = {end + 1 for end in ends if end < len(words) and words[end] in options}
            ends = ends | onward if is_optional else onward
            if not ends:
                break
            reach = max(reach, *ends)
        matches += [(end, phrase) for end in ends if end > start]
    return Found(sorted(matches, key=lambda match: match[0])[::-1], reach)


@lru_cache(maxsize=1024)
def _by_first_word(phrases: tuple[str, ...]) -> dict[str, list[tuple[str, list[Slot]]]]:
    index = defaultdict(list)
    for phrase in phrases:
        slots = [
            Slot(frozenset(word.removesuffix("?").split("|")), word.endswith("?"))
            for word in phrase.split()
        ]
        first_words: set[str] = set()
        for slot in slots:
            first_words |= slot.words
            if not slot.is_optional:
                break
        for word in first_words:
            index[word].append((phrase, slots))
    return dict(index)
