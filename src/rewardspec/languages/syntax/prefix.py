"""Recognising prefix notation, as in `F & p F q`, to say how it is written here."""

from collections.abc import Sequence

from lark import Token

_UNARY = ("NOT", "NEXT", "WEAK_NEXT", "EVENTUALLY", "ALWAYS")
_BINARY = ("AND", "OR", "IMPLIES", "IFF", "UNTIL", "RELEASE", "WEAK_UNTIL")
_OPERANDS = ("ATOM", "TRUE", "FALSE")
# Letters that are names here. Spot's LBT format and data sets of commands use them as operators.
_LETTERS = {"M": "M", "V": "R", "i": "->", "e": "<->"}
_CONSTANTS = {"t": "true", "f": "false"}
_MOST_TOKENS = 500


def as_infix(tokens: Sequence[Token]) -> str | None:
    """The formula with its operators between their operands, if the tokens have them in front."""
    tokens = [token for token in tokens if token.type not in ("OPEN", "CLOSE")]
    if not 2 < len(tokens) <= _MOST_TOKENS:
        return None
    return _read(tokens, {"M": "M"}) or _read(tokens, _LETTERS) or _read(tokens, {})


def _read(tokens: Sequence[Token], letters: dict[str, str]) -> str | None:
    operands: list[str] = []
    for token in reversed(tokens):
        if token.type in _BINARY or token in letters:
            if len(operands) < 2:
                return None
            operands.append(f"({operands.pop()} {letters.get(token, token)} {operands.pop()})")
        elif token.type in _OPERANDS:
            operands.append(_CONSTANTS.get(token, token))
        elif token.type in _UNARY and operands:
            is_close = token == "!" or operands[-1].startswith("(")
            operands.append(f"{token}{'' if is_close else ' '}{operands.pop()}")
        else:
            return None
    if len(operands) > 1:
        return None
    return operands[0][1:-1] if operands[0].startswith("(") else operands[0]
