"""The input files of FL-AT: a count, then a formula and its reward on alternate lines."""

import operator
import re
import warnings
from bisect import bisect_right
from functools import reduce
from itertools import accumulate, pairwise
from pathlib import Path

from rewardspec import spec
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.files import StrPath, read_text
from rewardspec.formats.functions import Functions
from rewardspec.languages.syntax.parsing import UnexpectedTokenError
from rewardspec.languages.syntax.scanner import as_constant
from rewardspec.languages.syntax.source import PlacedError, Source
from rewardspec.machine import RewardMachine

_LANGUAGES = {".ltlf": "ltlf", ".pltl": "pltl", ".re": "regex"}


def _operators(**words: str) -> dict[str, str]:
    """Each operator's letter, and its word in either case, to our spelling."""
    spellings = {"true": "true", "false": "false", "not": "!", "and": "&", "or": "|", "~": "!"}
    spellings |= {symbol: symbol for symbol in ("!", "&", "|", "->", "<->", "(", ")")}
    for letter, word in words.items():
        spellings |= dict.fromkeys((letter, word, word.upper()), letter)
    return spellings


_SPELLINGS = {
    "ltlf": _operators(X="next", U="until", F="eventually", G="always"),
    "pltl": _operators(Y="yesterday", S="since", O="once", H="historically"),
    "regex": {".": ";", "@": "nil", "ϵ": "nil", **{symbol: symbol for symbol in "|*+?()"}},
}
_COMMENT = re.compile(r"(?:#|//).*")
_NAME = re.compile(r"[_a-z0-9]+")
_WORD = re.compile(r"\w+")
_SYMBOL = re.compile(r"[a-z][0-9]*")
_SHORT_WORDS = ("Go", "On", "Ok", "Up", "Hi", "Hp", "Xp")
_BINDING = {"U": 4, "S": 4, "&": 3, "|": 2, "->": 1, "<->": 0}
_LAYOUT = "An FL-AT file gives a count, and then a formula and its reward on alternate lines."


def read(path: StrPath, functions: Functions | None, lazy: bool = False) -> RewardMachine:
    """Every reward is paid on each step at which its formula holds. None is a function."""
    source = Source(read_text(path), name=str(path))
    language = _LANGUAGES[Path(path).suffix.lower()]
    uncommented = _COMMENT.sub(lambda comment: " " * len(comment[0]), source.text)
    lines = list(re.finditer(r"\S(?:.*\S)?", uncommented))
    if not lines:
        raise SpecError(f"{path} is empty. {_LAYOUT}")
    count, *rest = lines
    if not re.fullmatch(r"[0-9]{1,9}", count[0]) or not 0 < 2 * int(count[0]) == len(rest):
        problem = f"{len(rest)} lines follow, so this should be half that number. {_LAYOUT}"
        raise source.error(problem, *count.span())
    machines = []
    for number, (formula, reward) in enumerate(zip(rest[::2], rest[1::2], strict=True), 1):
        value = as_constant(reward[0])
        if isinstance(value, str) or abs(value) >= 1e308:
            problem = f"A reward is a finite number, such as 2 or -0.5. {_LAYOUT}"
            raise source.error(problem, *reward.span())
        machines.append(_compile(source, formula, language, value, f"reward {number}", lazy))
    return reduce(operator.add, machines)


def _compile(
    source: Source, line: re.Match[str], language: str, value: float, reward: str, lazy: bool
) -> RewardMachine:
    """Respell a formula token by token. Names are quoted, for some are keywords here."""
    spellings = _SPELLINGS[language]
    upper_case = "|".join(word for word in spellings if len(word) > 1 and word.isupper())
    pattern = re.compile("|".join(filter(None, [upper_case, _NAME.pattern, r"<->|->|\S"])))
    tokens = list(pattern.finditer(source.text, *line.span()))
    for token in tokens:
        if problem := _why_refused(token[0], language):
            raise source.error(problem, *token.span())
    for word in _WORD.finditer(source.text, *line.span()):
        if problem := _why_ambiguous(word[0], pattern.findall(word[0])):
            raise source.error(problem, *word.span())
    for left, right in pairwise(tokens):
        if problem := _why_not_adjacent(left[0], right[0], language):
            raise source.error(problem, *right.span())
    pieces = [spellings.get(token[0], f'"{token[0]}"') for token in tokens]
    if language != "regex" and _depends_on_precedence(pieces):
        number = source.text.count("\n", 0, line.start()) + 1
        warnings.warn(
            f"{source.name}, line {number}: this is read with the usual precedence, whereas FL-AT "
            "groups all binary operators from the left. Add brackets, so that the two agree.",
            RewardWarning,
            stacklevel=4,
        )
    try:
        return spec.compile(" ".join(pieces), language, value=value, name=reward, lazy=lazy)
    except PlacedError as fault:
        ends = list(accumulate(len(piece) + 1 for piece in pieces))
        token = tokens[min(bisect_right(ends, fault.start), len(tokens) - 1)]
        # FL-AT has no quotes to make a name of a keyword, and spells some operators its own way.
        why = fault.about(token[0]) if isinstance(fault, UnexpectedTokenError) else fault.message
        raise source.error(why, *token.span()) from None


def _why_refused(token: str, language: str) -> str | None:
    spellings = _SPELLINGS[language]
    if token not in spellings and not _NAME.fullmatch(token):
        return (
            f"FL-AT has names in lower case, and the operators {' '.join(spellings)}. "
            "For more than that, use a .toml file."
        )
    if token in (("true", "false") if language == "regex" else ("1", "0")):
        constant = "use a .toml file" if language == "regex" else "write true or false"
        return (
            f"{token} is a name in FL-AT, and a constant elsewhere. For the constant, {constant}; "
            "for a proposition, choose another name."
        )
    return None


def _why_ambiguous(word: str, tokens: list[str]) -> str | None:
    """FL-AT cuts `Goal` into `G oal`. Only symbols, as in `aUb` or `Fp1`, are meant so."""
    names = filter(_NAME.fullmatch, tokens)
    if len(tokens) == 1 or (all(map(_SYMBOL.fullmatch, names)) and word not in _SHORT_WORDS):
        return None
    word, spaced = word[:60], " ".join(tokens)[:120]
    return (
        f"{word} is ambiguous, for FL-AT's names are in lower case. Write {spaced} for "
        f"operators, or {word.lower()} for one word."
    )


def _why_not_adjacent(left: str, right: str, language: str) -> str | None:
    """The mistakes whose usual remedy is a spelling that FL-AT does not have."""
    spellings = _SPELLINGS[language]
    opens = right == "(" or right not in spellings
    if language == "regex" and opens and left not in ("(", ".", "|"):
        return "An operator is missing before this. Write . for a sequence, or | for a choice."
    if left not in spellings and opens:
        return (
            f"{left[:60]!r} is a name, so an operator is missing here. FL-AT has no predicates, "
            f"and its operators are {' '.join(spellings)}."
        )
    return None


def _depends_on_precedence(pieces: list[str]) -> bool:
    """Whether grouping from the left, as FL-AT does, differs from our reading."""
    latest = [""]
    for piece in pieces:
        if piece == "(":
            latest.append("")
        elif piece == ")" and len(latest) > 1:
            latest.pop()
        elif piece in _BINDING:
            groups_right = piece == latest[-1] and piece not in ("&", "|")
            if groups_right or _BINDING[piece] > _BINDING.get(latest[-1], _BINDING[piece]):
                return True
            latest[-1] = piece
    return False
