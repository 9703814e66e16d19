"""Good prefixes of co-safe formulas (Kupferman and Vardi), shared by `safe` and `cosafe`.

These formulas speak of infinite traces. A prefix is good when every way to go on satisfies the
formula, which can be sooner than its finite-trace reading says so: `X true` is good at once.
"""

from collections.abc import Iterator
from typing import Any

from lark import Token

from rewardspec.automata import Automaton, anticipate
from rewardspec.languages.logic.composition import automaton_of, multiplying
from rewardspec.languages.logic.formulas import Formula, Formulas, Kind, negated
from rewardspec.languages.logic.temporal import MUST_END, PAST, TemporalReader, refusing
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import is_rule, parse, span
from rewardspec.languages.syntax.source import Source

_NO_END = "{} speaks of a last step, but safe and cosafe read infinite traces. Use 'ltlf'."
_REFUSALS = refusing(PAST, "{} looks at the past, which safe and cosafe cannot. Use 'ltlf'.")
_REFUSALS |= refusing(["FINAL"], _NO_END)
_OUTSIDE = {
    True: "is not co-safe: no finite trace can fulfil it. Use the language 'safe'",
    False: "is not safe: no finite trace can break it. Use the language 'cosafe'",
}


def decided_prefixes(source: Source, verdict: bool) -> Automaton[bool]:
    """Whether the trace so far settles the formula as `verdict`, whatever comes next."""
    syntax = parse(source, "logic/temporal", LTL)
    reader = TemporalReader(source, _REFUSALS)
    formula = reader.read(syntax)
    if found := outside_fragment(reader, syntax, verdict):
        token, what = found
        problem = f"{what} {_OUTSIDE[verdict]} or 'ltlf', or give it a bound such as [<=20]."
        raise source.error(problem, *span(token), names_language=True)
    return _anticipated(reader, formula) if verdict else good_prefixes(reader, negated(formula))


def good_prefixes(reader: TemporalReader, formula: Formula) -> Automaton[bool]:
    """Whether every way to go on satisfies a co-safe formula. No conjunct is kept apart."""
    with multiplying():
        return _anticipated(reader, formula)


def _anticipated(reader: TemporalReader, formula: Formula) -> Automaton[bool]:
    shown = _with_strong_next(reader.formulas, formula)
    return automaton_of(reader.formulas, shown, describe=reader.describe, finish=anticipate)


def outside_fragment(reader: TemporalReader, tree: Any, verdict: bool) -> tuple[Token, str] | None:
    """An operator whose verdict could need an infinite trace, and what a message calls it."""
    for part, signs in with_signs(tree):
        if not is_rule(part, "prefix_operator", "binary_operator"):
            continue
        token, *bound = part.children
        if token.type not in MUST_END or (bound and reader.steps(token, *bound)[1] is not None):
            continue
        if any((MUST_END[token.type] == sign) != verdict for sign in signs):
            return token, f"{token}, negated," if False in signs else token
    return None


def with_signs(syntax: Any) -> Iterator[tuple[Any, frozenset[bool]]]:
    """Each piece of syntax, and whether it is asserted (`True`), denied (`False`) or both."""
    todo = [(syntax, frozenset([True]))]
    while todo:
        syntax, signs = todo.pop()
        yield syntax, signs
        if isinstance(syntax, Token):
            continue
        flipped = frozenset(not sign for sign in signs)
        children = [(child, signs) for child in syntax.children]
        if syntax.data == "negation":
            children = [(syntax.children[1], flipped)]
        elif syntax.data == "arrows" and syntax.children[1].type == "IFF":
            children = [(child, signs | flipped) for child in syntax.children]
        elif syntax.data == "arrows":
            children[:-1] = [(child, flipped) for child in syntax.children[:-1]]
        elif syntax.data == "prefixed" and syntax.children[0].children[0].type == "NEVER":
            children[1] = (syntax.children[1], flipped)
        todo += reversed(children)


def _with_strong_next(formulas: Formulas, formula: Formula) -> Formula:
    """On infinite traces `!X f` is `X !f`. Read every next so, and nothing holds on credit."""
    versions: dict[Formula, Formula] = {}
    for part in formulas.below(formula):
        kind, operands, _ = formulas[part]
        yes = [versions[operand] for operand in operands]
        no = [versions[negated(operand)] for operand in operands]
        if kind is Kind.AND:
            both = formulas.all_of(yes), formulas.any_of(no)
        elif kind is Kind.IFF:
            both = (
                formulas.or_(formulas.and_(yes[0], yes[1]), formulas.and_(no[0], no[1])),
                formulas.or_(formulas.and_(yes[0], no[1]), formulas.and_(no[0], yes[1])),
            )
        elif kind is Kind.NEXT:
            both = formulas.next(yes[0]), formulas.next(no[0])
        elif kind is Kind.UNTIL and len(operands) == 3:
            # A deadline's negation is broken by a trace that ends while it is still open.
            breaks = formulas.or_(negated(no[1]), formulas.and_(negated(no[0]), formulas.final()))
            both = (
                formulas.until_step(yes[0], yes[1], yes[2]),
                negated(formulas.until_step(negated(no[0]), breaks, negated(no[2]))),
            )
        elif kind is Kind.UNTIL:
            both = formulas.until(yes[0], yes[1]), negated(part)
        else:
            both = part, negated(part)
        versions[part], versions[negated(part)] = both
    return versions[formula]
