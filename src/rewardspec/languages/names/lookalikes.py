"""Atoms that look like another language's operator, and would never be true."""

from collections.abc import Callable, Collection

from rewardspec.languages.names.glued import Standing, as_glued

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


def resemblance(
    atom: str,
    atoms: Collection[str],
    standing: Callable[[str], Standing] = lambda _: Standing.LIKELY_NAME,
) -> str | None:
    """What an atom looks like and what to write for that, to follow "it looks like"."""
    head, _, arguments = atom.partition("(")
    if arguments:
        return _as_call(head, arguments.count(",") + 1) or as_glued(head, atoms, standing)
    if atom == "START":
        return _FIRST_STEP
    return _WORDS.get(atom.lower()) or as_glued(atom, atoms, standing)


def _as_call(head: str, count: int) -> str | None:
    if remedy := _REMEDIES.get((head.lower().replace("_", ""), count)):
        return f"another language's operator. {remedy}"
    from rewardspec.languages.declare.templates import template_named

    if head not in _EVERYDAY_TEMPLATES and template_named(head):
        return "a template of Declare. The language 'declare' reads those."
    return None
