"""What each name without a domain is taken for. Uses that disagree show a wrong guess."""

import json
from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto

from rewardspec.atoms import Constant
from rewardspec.languages.syntax.source import Source

Place = tuple[int, int]


class Use(Enum):
    BOOLEAN = auto()  # as a formula
    NUMERIC = auto()  # compared with a number
    TEXTUAL = auto()  # compared with text
    EQUATED = auto()  # compared with another variable, and so taken for a Boolean
    WATCHED = auto()  # in a subscript or under UNCHANGED, and so taken for a Boolean
    INDEXED = auto()  # before an index or a field
    TEXT = auto()  # for its own spelling
    OBJECT = auto()  # as an argument or an index


_VALUED = {Use.NUMERIC, Use.TEXTUAL}
_WHOLE = {Use.EQUATED, Use.WATCHED}


class Names:
    """The uses of names, in any order.

    Attributes:
        declared: The names on `VARIABLES` lines.
        variables: Those, and the names that are primed, watched or given a domain.
        constants: The names on `CONSTANTS` lines that have no value.
        listed: For each text that is a member of a domain, the members of that domain.
    """

    def __init__(self) -> None:
        self.declared: set[str] = set()
        self.variables: set[str] = set()
        self.constants: set[str] = set()
        self.listed: dict[Constant, frozenset[Constant]] = {}
        self._uses: dict[str, dict[Use, Place]] = defaultdict(dict)
        self._texts: dict[str, str] = {}

    def list_members(self, members: Iterable[Constant]) -> None:
        texts = frozenset[Constant](member for member in members if isinstance(member, str))
        self.listed.update(dict.fromkeys(texts.difference(self.listed), texts))

    def use(self, name: str, use: Use, place: Place) -> None:
        self._uses[name].setdefault(use, place)

    def compare(self, name: str, constant: Constant, place: Place) -> None:
        self.use(name, Use.TEXTUAL if isinstance(constant, str) else Use.NUMERIC, place)
        if isinstance(constant, str):
            self._texts.setdefault(name, constant)

    def without_value(self, text: Constant) -> str:
        """The remedy, with a leading space, if the text is the name of a `CONSTANT`."""
        remedy = f" The constant {text} has no value: define it, as in {text} == 3."
        return remedy if text in self.constants else ""

    def check(self, source: Source) -> None:
        """Refuse the first name whose uses disagree, or say too little."""
        for name, uses in self._uses.items():
            if found := self._problem(name, set(uses)):
                problem, use = found
                raise source.error(problem, *uses[use])

    def _problem(self, name: str, uses: set[Use]) -> tuple[str, Use] | None:
        text = self._texts.get(name)
        domain = "0..5" if text is None else f"{{{json.dumps(text, ensure_ascii=False)}, ...}}"
        declare = f"VARIABLE {name} \\in {domain}"
        whole = Use.WATCHED if Use.WATCHED in uses else Use.EQUATED
        is_variable = name in self.variables or uses & _VALUED
        if Use.TEXT in uses and (is_variable or uses & {Use.BOOLEAN, *_WHOLE}):
            return (
                f'{name} is text here, but a variable elsewhere. Write "{name}" for text. To '
                f"compare two variables, declare both, as in: {declare}"
            ), Use.TEXT
        if Use.OBJECT in uses and is_variable:
            return (
                f"{name} is a variable, but an argument or an index must be a constant. "
                f'Write "{name}" for text, or \\E v \\in S : {name} = v /\\ ... for its value.'
            ), Use.OBJECT
        if uses >= _VALUED:
            remedy = self.without_value(text or "") or " A label gives one kind: keep to it."
            return f"{name} is compared with numbers, and here with text.{remedy}", Use.TEXTUAL
        if uses & _WHOLE and (uses & _VALUED or Use.INDEXED in uses):
            if Use.INDEXED in uses:
                remedy = (
                    f"Name each part, or declare it, as in: VARIABLE {name} \\in [1..2 -> 0..5]"
                )
            else:
                remedy = f"Declare it, as in: {declare}"
            task = "Telling whether it changes" if whole is Use.WATCHED else "This comparison"
            return f"{name} is not Boolean. {task} needs its domain. {remedy}", whole
        if uses & _VALUED and Use.BOOLEAN in uses:
            problem = f"{name} is a formula here, but is compared with values elsewhere."
            return f"{problem} Compare it here too.", Use.BOOLEAN
        if uses == {Use.WATCHED} and name not in self.declared:
            return (
                f"{name} is neither defined nor used in a formula. Write {name} == <<x, y>> for "
                f"a list of variables, or VARIABLE {name} \\in BOOLEAN for a proposition."
            ), Use.WATCHED
        return None
