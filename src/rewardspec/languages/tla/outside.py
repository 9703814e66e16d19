"""The parts of TLA+ that the subset lacks, each with its name and what to write in its place."""

from lark import Token

from rewardspec.languages.syntax.parsing import span
from rewardspec.languages.syntax.source import PlacedError, Source
from rewardspec.languages.tla.tokens import type_at

_EACH_ENTRY = "Write each entry, as in pc'[1] = 2 /\\ UNCHANGED pc[2]."
_EACH_FIELD = "Give each field a variable of its own."
_NO_SEQUENCES = "sequences, which this subset lacks. Give each place a variable of its own."

FAIRNESS = "Fairness ({}) says nothing of a finite trace. Drop it, or use <>."
UNBOUNDED = "{} is an unbounded domain. Use an interval such as 0..10, or a finite set."
SEQUENCE = f"{{}} is for {_NO_SEQUENCES}"
SEQUENCE_OPERATORS = ("Len", "Head", "Tail", "Append", "SubSeq", "SelectSeq")
OF_TLC = {
    "RandomElement": "This is read only as in x' = RandomElement(S). Write \\E v \\in S : ...",
    **{
        name: f"TLC's {name} is outside this subset. Leave it out, or define it here."
        for name in ("TLCGet", "TLCSet", "ToString", "Permutations", "SortSeq")
    },
}
FUNCTIONS = (
    "A set of functions is outside this subset, except to declare a variable's entries, as in "
    "pc \\in [1..2 -> 0..5] in TypeOK. Give each entry a variable of its own."
)

_REFUSALS = {
    "UNBOUNDED": UNBOUNDED,
    "FUNCTION": f"{{}} builds a function or a record, which this subset lacks. {_EACH_ENTRY}",
    "OLD_VALUE": "{} belongs to EXCEPT, which this subset lacks. For a constant, write CONSTANT "
    "and its name.",
    "NO_CONSTANT": "{} is not in `constants`. Give it there, or with --constant. The value of a "
    "label has an @ only beside the sign of a comparison.",
    "DOMAIN": "{} takes a function, which this subset lacks. Write out the set.",
    "FIELD": f"{{}} is a field of a record, which this subset lacks. {_EACH_FIELD}",
    "SEQUENCE": SEQUENCE,
    "EMPTY": f"{{}} is one of the {_NO_SEQUENCES}",
    "NESTED_SETS": "{} is an operation on sets of sets or of tuples, which this subset lacks. A "
    "set holds numbers, strings or Booleans.",
    "INSTANCE": "{} takes definitions from another module, which is not read. Copy them here.",
    "RECURSIVE": "{} declares recursion, which this subset lacks. Write out the cases.",
    "INFIX": "This defines an infix operator, which this subset lacks. Write Name(a, b) == ...",
    "UNSUPPORTED": "{} is outside the supported subset of TLA+. Use Booleans, intervals and finite "
    "sets of values, and write an action as [][A]_v.",
}


def first_refusal(source: Source, tokens: list[Token]) -> PlacedError | None:
    """The error for the first part of a unit that is outside the subset."""
    for index, token in enumerate(tokens):
        if problem := _REFUSALS.get(token.type) or _by_neighbours(tokens, index):
            return source.error(problem.replace("{}", token, 1), *span(token))
    return None


def _by_neighbours(tokens: list[Token], index: int) -> str | None:
    token, after = tokens[index], (type_at(tokens, index + 1), type_at(tokens, index + 2))
    if token.type == "OPEN_FUNCTIONS" and after == ("ATOM", "COLON"):
        return f"This is a set of records, which this subset lacks. {_EACH_FIELD}"
    if token.type == "DEFINED" and after[0] == "OPEN_SQUARE":
        return "This defines a function, which this subset lacks. Write {}(x) == ..."
    if token == "_" and tokens[0].type != "CONSTANTS":
        return "An operator as a parameter is outside this subset. Pass it a value."
    if token.type in ("FORALL", "EXISTS", "CHOOSE"):
        if after[0] == "OPEN_TUPLE":
            return "{} over tuples is outside this subset. Give each name a set of its own."
        while type_at(tokens, index + 1) in ("ATOM", "COMMA"):
            index += 1
        if type_at(tokens, index + 1) == "COLON":
            return "{} has an unbounded domain here. Give it a finite set, as in x \\in 0..10."
    return None
