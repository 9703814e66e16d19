"""Atoms that look like another language's operator, and would never be true."""

import re
from collections.abc import Collection

_LAST_STEP = "In 'ltlf', the last step is `last`."
_FIRST_STEP = "the first step. In 'pltl' and 'ltlf', that is `start`."
_OF_LTL = "an operator of LTL. The languages 'ltlf' and 'ltlre' have it."
_WORDS = {
    "end": f"LDLf's end of the trace. {_LAST_STEP}",
    "last": f"the last step. {_LAST_STEP}",
    "first": _FIRST_STEP,
    "tt": "LDLf's truth. Write true.",
    "ff": "LDLf's falsehood. Write false.",
    **dict.fromkeys(["always", "eventually", "finally", "globally", "never", "until"], _OF_LTL),
}
# The names of operators that are written as calls; how many operands they have; the remedy.
_CALLS = (
    ("rise rose rising", 1, "In 'ltlf' or 'pltl', write p & !Y p."),
    ("fall fell falling", 1, "In 'ltlf' or 'pltl', write !p & Y p."),
    ("changed", 1, "In 'ltlf' or 'pltl', write p <-> Y !p."),
    ("previous previously before past yesterday", 1, "In 'ltlf' or 'pltl', write Y p or O p."),
    ("once historically sofar", 1, "In 'ltlf' or 'pltl', write O p or H p."),
    ("next nexttime strongnext snext wnext", 1, "In 'ltlf', write X p or WX p."),
    ("sometime sometimes future diamond ev seventually finally", 1, "In 'ltlf', write F p."),
    ("globally henceforth forever alw", 1, "In 'ltlf', write G p."),
    ("neg", 1, "Write !p."),
    ("until weakuntil stronguntil unless", 2, "In 'ltlf', write p U q or p W q."),
    ("strongrelease", 2, "In 'ltlf', write p M q."),
    ("since", 2, "In 'pltl', write p S q."),
    ("imply equiv equivalent", 2, "Write p -> q or p <-> q."),
    ("leadsto", 2, "In 'ltlf', write G(p -> F q)."),
    ("sometimebefore sometimeafter within", 2, "It belongs to the language 'pddl3'."),
    ("atmostonce atend", 1, "It belongs to the language 'pddl3'."),
)
_REMEDIES = {(name, count): remedy for names, count, remedy in _CALLS for name in names.split()}
_EVERYDAY_TEMPLATES = ("init", "end", "last", "choice")

# The letters that follow each operator's letter in ordinary words, as in Fuel, Ghost and Xray.
_ONSETS = {"F": "aeijloruy", "G": "aehilnoruwy", "X": "aeiy", "H": "aeiouy", "Y": "aeiou"}
_ORDINARY = re.compile(r"X(?:ray|mas|box|pos|vel|axis|coord|min|max)|Y(?:pos|vel|axis|min|max)")
# Common names that would make an ordinary-looking word.
_COMMON = re.compile(
    r"(?:exit|end|office|lava|red|yellow|orange|iron|alive|upright|landed|left|right|room|request"
    r"|reach|reached|open|unsafe|wood|water|wall|home|hole|hazard|night|obstacle|at|in|on)"
    r"(?:[0-9_].*)?"
)
_GLUED = re.compile(r"([FGX]+|[HOY])([a-zA-Z]\w*)")
_INFIX = re.compile(r"([a-z][0-9]*)([UWRMS])([a-z][0-9]*)")


def resemblance(atom: str, atoms: Collection[str]) -> str | None:
    """What an atom looks like and what to write for that, to follow "it looks like"."""
    head, _, arguments = atom.partition("(")
    if arguments:
        return _as_call(head, arguments.count(",") + 1) or _as_glued(head, atoms)
    if atom == "START":
        return _FIRST_STEP
    return _WORDS.get(atom.lower()) or _as_glued(atom, atoms)


def _as_call(head: str, count: int) -> str | None:
    if remedy := _REMEDIES.get((head.lower().replace("_", ""), count)):
        return f"another language's operator. {remedy}"
    from rewardspec.languages.declare.templates import template_named

    if head not in _EVERYDAY_TEMPLATES and template_named(head):
        return "a template of Declare. The language 'declare' reads those."
    return None


def _as_glued(word: str, atoms: Collection[str]) -> str | None:
    if word.islower():
        return None
    if infix := _INFIX.fullmatch(word):
        return f"a formula without its spaces. Write {' '.join(infix.groups())}."
    if not (glued := _GLUED.fullmatch(word)) or _ORDINARY.match(word):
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
    else:
        is_word = len(rest) > 2 and re.search("[aeiouy]", rest) is not None
        is_glued = is_word and rest[0] not in _ONSETS[letters]
    return f"an operator run into a name. Write {' '.join(letters)} {rest}." if is_glued else None
