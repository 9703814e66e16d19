"""Where the declared names stand in a text: `red room` is `red_room`, `Red-Room` or `redRoom`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lark import Token

from rewardspec.atoms import as_comparison

_BETWEEN_WORDS = re.compile(r"[-_\s]+|(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])")
_WORD = re.compile(r"\w+")
_MOST_WORDS = 12

Key = tuple[str, ...]


class Mention(NamedTuple):
    """The index of the token after a name, and every declared name that it could be."""

    end: int
    names: list[str]


def key_of(text: str) -> Key:
    return tuple(word.casefold() for word in _BETWEEN_WORDS.split(text) if word)


class Declared:
    """It is false if no names were declared.

    Attributes:
        names: As they were declared.
        mentions: The longest name that starts at each token.
        hidden: The tokens that the grammar must not see: those of a name after `the`, or of
            several words. If its last words are a name too, as in `at goal` and `goal`, the
            grammar reads first.
    """

    def __init__(
        self,
        names: Iterable[str] | None,
        tokens: Sequence[Token],
        is_on_new_line: Callable[[int], bool],
    ) -> None:
        self.names = None if names is None else frozenset(names)
        self._by_key: dict[Key, list[str]] = defaultdict(list)
        for name in sorted(self.names or ()):
            self._by_key[key_of(name)].append(name)
        self.mentions: dict[int, Mention] = {}
        self.hidden: set[int] = set()
        if self.names:
            keys = [key_of(token) if _WORD.fullmatch(token) else () for token in tokens]
            self._find(keys, is_on_new_line)

    def __bool__(self) -> bool:
        return self.names is not None

    def spelt(self, text: str) -> list[str]:
        """The names that these words spell; only one, if they spell it exactly."""
        alike = self._by_key.get(key_of(text), [])
        return [name for name in alike if name in (text, "_".join(text.split()))][:1] or alike

    def has(self, atom: str) -> bool:
        """Whether an atom is declared, or the variable that it compares."""
        comparison = as_comparison(atom)
        return not {atom, comparison and comparison.variable}.isdisjoint(self.names or ())

    def _find(self, keys: list[Key], is_on_new_line: Callable[[int], bool]) -> None:
        longest = min(max(map(len, self._by_key)), _MOST_WORDS)
        for start in range(len(keys)):
            key: Key = ()
            for at in range(start, min(start + longest, len(keys))):
                if not keys[at] or (at > start and is_on_new_line(at)):
                    break
                key += keys[at]
                if key in self._by_key:
                    self.mentions[start] = Mention(at + 1, self._by_key[key])
        for start, (end, _) in self.mentions.items():
            inner = (self.mentions.get(at) for at in range(start + 1, end))
            is_own = end > start + 1 and not any(each and each.end == end for each in inner)
            if is_own or (start and keys[start - 1] == ("the",)):
                self.hidden.update(range(start, end))
