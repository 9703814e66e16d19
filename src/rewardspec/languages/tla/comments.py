"""What a TLA+ text has for other readers: comments, theorems, proofs and the module's frame."""

import re
from collections.abc import Iterator

from rewardspec.languages.syntax.source import Source

_HEADER = re.compile(r"^[ \t\ufeff]*-{4,}[ \t]*MODULE\s+\w+", re.MULTILINE)
_MARK = re.compile(r'["“][^"”\n\r]*["”]|(?P<line>\\\*[^\n\r]*)|(?P<block>\(\*)|(?P<footer>={4})')
_CLAIMS = "THEOREM|LEMMA|COROLLARY|PROPOSITION"
_THEOREM = re.compile(rf"(?:{_CLAIMS})\b|(?:USE|HIDE) +\w")
_PROOF = re.compile(r"<(?:[0-9]+|[*+])>|(?:PROOF|BY|OBVIOUS|OMITTED|QED|ASSUME|PROVE)\b")
_STARTS_UNIT = re.compile(r"[\w(□◇◊∀∃¬]|~(?!>)|\[\]|<>|\\[AE]\b")
_BULLET = re.compile(r"/\\|\\/|[∧∨]|-{4}")
_ENDS_CLAIM = re.compile(r"""(?:[\w)}'"]|>>|(?<!\[)\])$""")


def without_comments(source: Source) -> str:
    """The text with comments, theorems and the module's frame in blanks, so that places stay."""
    text = _blanked(source.text, _comments(source))
    for inner in list(_HEADER.finditer(text))[1:2]:
        problem = "A module inside another is outside the supported subset of TLA+. Merge the two."
        raise source.error(problem, *inner.span())
    return _blanked(text, _theorems(text))


def _comments(source: Source) -> Iterator[tuple[int, int]]:
    text = source.text
    header = _HEADER.search(text)
    at = header.start() if header else 0
    yield 0, at
    while mark := _MARK.search(text, at):
        at = mark.end()
        if mark["footer"]:
            at = len(text)
        elif mark["block"]:
            remedy = "Comments nest: add one *) for each (*."
            at = source.end_of_comment(mark.start(), "(*", "*)", remedy)
        if mark.lastgroup:
            yield mark.start(), at


def _theorems(text: str) -> Iterator[tuple[int, int]]:
    """The lines of each theorem and its proof."""
    column: int | None = None  # of the theorem that is being read
    in_proof = is_complete = False
    for line in re.finditer(r"^([^\S\n]*+)(\S.*)", text, re.MULTILINE):
        indent, words = len(line[1].expandtabs()), line[2].rstrip()
        if _THEOREM.match(words):
            column, in_proof = indent, False
        elif column is None:
            continue
        in_proof = in_proof or bool(_PROOF.match(words))
        is_inside = _THEOREM.match(words) or _PROOF.match(words) or (in_proof and indent > column)
        starts_unit = _STARTS_UNIT.match(words) or (_BULLET.match(words) and indent <= column)
        if is_complete and starts_unit and not is_inside:
            column = None
            continue
        is_complete = bool(_ENDS_CLAIM.search(words)) and not _THEOREM.fullmatch(words)
        yield line.span()


def _blanked(text: str, stretches: Iterator[tuple[int, int]]) -> str:
    pieces: list[str] = []
    read = 0
    for start, end in stretches:
        pieces += text[read:start], re.sub(r"\S", " ", text[start:end])
        read = end
    return "".join([*pieces, text[read:]])
