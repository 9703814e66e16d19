"""Whether `Fgoal` is an operator run into a name: by where it stands, and then by its spelling."""

import re
from collections.abc import Callable, Collection
from enum import Enum, auto
from functools import cached_property

from rewardspec.atoms import variables_in
from rewardspec.languages.names.places import bare_text

_WITH_FUTURE_OPERATORS = ("ltlf", "ltl", "safe", "cosafe", "ltlre", "fltl")
_GLUED = re.compile(r"([FGX]+|[HOY])([a-zA-Z]\w*)")
_INFIX = re.compile(r"([a-z][0-9]*)([UWRMS])([a-z][0-9]*)")
# A name and, if it is the whole operand of one, the temporal operator before it.
_NAME = re.compile(r"(?<!\w)(?:([FGX]+|[UWR])(?:\[[^\[\]]*\])?(?=\W)[\s!~¬]*+(\([\s!~¬]*+)?)?(\w+)")

# A quantity's symbol with a subscript, as in Fmax and Xdot.
_SUBSCRIPT = re.compile(
    r"(?:m(?:in|ax|ean|ag)|avg|norm|abs|ref|err|d+ot|hat|pos|vel|acc|axis|coord|off(?:set)?"
    r"|lim(?:it)?|thr(?:esh(?:old)?)?|tot(?:al)?|net|ext|rel|best)(?![a-z])"
)
# The letters that follow each operator's letter in ordinary words, as in Fuel, Ghost and Xray.
_ONSETS = {"F": "aeijloruy", "G": "aehilnoruwy", "X": "aeiy", "H": "aeiouy", "Y": "aeiou"}
# Common names that would make an ordinary-looking word.
_COMMON = re.compile(
    r"(?:exit|end|office|lava|red|yellow|orange|iron|alive|upright|landed|left|right|room|request"
    r"|reach|reached|open|unsafe|wood|water|wall|home|hole|hazard|night|obstacle|at|in|on)"
    r"(?:[0-9_].*)?"
)
# Words that start with an operator's letter. One of four letters or more may go on in any way.
_STEMS = """
    fabr face faci fact fade fail fain fair fait fake falc fall fals fami famo fan fanc far farm
    fart fast fat fata fath fati fauc faul favo fax fear feas feat fed fee feed feel feet fell fema
    fenc fern ferr fert fest fetc feve few fibe fibr fiel fift fig figh figu file fill film filt
    fin fina find fine fing fini fir fire firi firm firs fish fist fit fitn fitt five fix fixe fixi
    fixt fjor flag flam flan flap flar flas flat flavo flaw flax flee flew flex flic flie flig flin
    flip floa floc floo flop flor flou flow flu flui flus flut flux fly flye flyi foam focu fod fodd
    foe fog fogg foil fold foli folk foll font foo food fool foot for fora forb forc ford fore forg
    fork form fort forw foss foul foun four fox foye frac frag fram fran frau fred free freez frei
    fren freq fres fric frid frie frig frin frog from fron fros frot froz frui fry fuel full fume
    fun func fund fung funn fur furn furt fuse fusi futu fuzz
    gadg gain gait galax gale gall gamb game gami gamm gang gant gap gara garb gard garl garm gas
    gask gaso gate gath gaug gave gaze gear geck gel gem gems gene gent genu geo geof geom geor germ
    gest get gets gett ghos ghou gian gift ging gira girl give givi gizm glac glad glan glar glas
    glaz glid glim glit glob gloo glor glos glov glow gluc glue glyp gnat gnom go goal goat gobl god
    goes gogg goin gold gole golf gone gong goo good goog goom goos goph gore gorg gori gosp got
    goto gove gown gpu grab grac grad graf grai gram gran grap gras grat grav gray graz greas great
    gree gren grew grey grid grie gril grim grin grip grit groc groo gros grot grou grov grow grub
    grun guar gues guid guil guit gulf gull gum gun gunp gunn guns gust gut gutt guy gym gyro
    xbox xeno xmas xml xray xylo
"""
_LONG = tuple(stem for stem in _STEMS.split() if len(stem) > 3)
_SHORT = frozenset(stem for stem in _STEMS.split() if len(stem) <= 3)


class Standing(Enum):
    """What a formula shows of a name, its spelling apart."""

    NAME = auto()  # It is compared, or has an operator of its own with a space between.
    LIKELY_NAME = auto()  # Other names have capitals too, or the language has no such operator.
    OPEN = auto()


class Standings:
    """The standing of each name in a text."""

    def __init__(self, atoms: Collection[str], text: str, language: str) -> None:
        self._atoms, self._text, self._language = atoms, text, language

    def of(self, word: str) -> Standing:
        if word in self._sure:
            return Standing.NAME
        if self._language not in _WITH_FUTURE_OPERATORS or self._has_capitals:
            return Standing.LIKELY_NAME
        return Standing.OPEN

    @cached_property
    def _has_capitals(self) -> bool:
        return any(
            atom[:1].isupper() and atom[1:2].islower() and (atom[0] not in "FGX" or _is_word(atom))
            for atom in self._atoms
        )

    @cached_property
    def _sure(self) -> set[str]:
        text, operands, others = bare_text(self._text, self._language), set[str](), set[str]()
        for found in _NAME.finditer(text):
            operator, bracket, name = found.groups()
            is_whole = operator and (not bracket or text.startswith(")", found.end()))
            # `G Fack` and `X Gsafe` are pairs of operators that people do write.
            is_pair = is_whole and operator[-1] + name[0] in ("GF", "FG", "XF", "XG")
            (operands if is_whole and not is_pair else others).add(name)
        return (operands - others) | variables_in(self._atoms)


def as_glued(word: str, atoms: Collection[str], standing: Callable[[str], Standing]) -> str | None:
    """What to write for a word that looks like several, to follow "it looks like"."""
    if word.islower():
        return None
    if infix := _INFIX.fullmatch(word):
        return f"a formula without its spaces. Write {' '.join(infix.groups())}."
    if not (glued := _GLUED.fullmatch(word)):
        return None
    letters, rest = glued.groups()
    is_known = any(rest == other.partition("(")[0] for other in atoms)
    if is_known or re.fullmatch("[a-z]_?[0-9]+", rest):
        is_glued = is_known or rest[0] != "o" or letters != "G"  # Go2 is a robot.
    elif letters == "O" or rest.isupper():
        is_glued = False
    elif rest[0].isupper():
        is_glued = letters not in "XYH" and rest[1:3].islower()
    elif len(letters) > 1 or (letters in "FGX" and _COMMON.fullmatch(rest)):
        is_glued = True
    elif _SUBSCRIPT.match(rest) or _is_word(word) or not re.search("[aeiouy].|.[aeiouy]", rest):
        is_glued = False
    elif (shown := standing(word)) is Standing.OPEN and letters in "FGX":
        is_glued = True
    else:
        is_glued = shown is not Standing.NAME and len(rest) > 2 and rest[0] not in _ONSETS[letters]
    return f"an operator run into a name. Write {' '.join(letters)} {rest}." if is_glued else None


def _is_word(name: str) -> bool:
    first = name[0].lower() + re.split("[^a-z]", name[1:], maxsplit=1)[0]
    return first.startswith(_LONG) or not _SHORT.isdisjoint((first, first.removesuffix("s")))
