"""Reading the syntax that the temporal logics share, into `Formulas`."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

from lark import Token, Tree

from rewardspec.budget import check_limit, working_on
from rewardspec.errors import did_you_mean
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, Formulas, negated
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import (
    Result,
    Syntax,
    Walk,
    each,
    parse,
    refuse_chain,
    run,
    span,
    ungrouped,
)
from rewardspec.languages.syntax.scanner import Lexicon, two_names_compared
from rewardspec.languages.syntax.source import Source

MUST_END = {"EVENTUALLY": True, "UNTIL": True}
"""The future operators that wait, and whether the wait has to end."""
MUST_END |= dict.fromkeys(["ALWAYS", "NEVER", "RELEASE", "WEAK_UNTIL"], False)
FUTURE = frozenset([*MUST_END, "NEXT", "WEAK_NEXT", "FINAL"])
PAST = frozenset(["YESTERDAY", "WEAK_YESTERDAY", "ONCE", "HISTORICALLY", "SINCE", "START"])

_SHIFTS = ("NEXT", "WEAK_NEXT", "YESTERDAY", "WEAK_YESTERDAY")
_UNIVERSAL = ("ALWAYS", "NEVER", "HISTORICALLY", "RELEASE")
_ONE_STEP = "{} is a temporal operator, but a guard speaks of one step. Use states for the rest."


class Refusal(NamedTuple):
    """Why a language lacks a token, for which `{}` stands; and whether that names another one."""

    reason: str
    names_language: bool


def refusing(kinds: Iterable[str], why: str, *, names_language: bool = False) -> dict[str, Refusal]:
    return dict.fromkeys(kinds, Refusal(why, names_language))


NOT_IN_GUARDS = refusing(FUTURE | PAST, _ONE_STEP)


class TemporalReader:
    """Turns the trees of temporal.lark into formulas: one method for each rule.

    Attributes:
        refusals: For each token type that this language lacks, why.
        syntax: Where each formula was written.
        chaining: The binary operator whose chains group to the right.
    """

    chaining = "UNTIL"

    def __init__(self, source: Source, refusals: Mapping[str, Refusal] | None = None) -> None:
        self.source, self.refusals = source, refusals or {}
        self.formulas = Formulas()
        self.syntax: dict[Formula, Syntax] = {}
        self.bound: dict[str, str] = {}
        self._length = len(source.text)

    def read(self, syntax: Syntax | None = None) -> Formula:
        """The formula of a tree; by default, of the whole source."""
        return run(self.formula(syntax or parse(self.source, "logic/temporal", LTL)))

    def describe(self, formula: Formula) -> str | None:
        syntax = self.syntax.get(formula)
        return self.source.excerpt(*span(syntax)) if syntax else None

    def formula(self, syntax: Syntax) -> Walk[Formula]:
        syntax = ungrouped(syntax, "group")
        if isinstance(syntax, Token):
            return self.constant(syntax)
        formula: Formula = yield from getattr(self, syntax.data)(*syntax.children)
        self.syntax.setdefault(formula, syntax)
        return formula

    def constant(self, token: Token) -> Formula:
        if token.type == "ATOM":
            atom = token.value
            if (
                atom.head in self.bound
                and atom.relation in ("=", "!=")
                and atom.constant in self.bound
            ):
                same = self.bound[atom.head] == self.bound[atom.constant]
                return TOP if same == (atom.relation == "=") else BOTTOM
            return self.formulas.atom(atom.name(self.bound))
        if token.type in ("TRUE", "FALSE"):
            return TOP if token.type == "TRUE" else BOTTOM
        self._allow(token)
        return self.formulas.final() if token.type == "FINAL" else self.formulas.start()

    def negation(self, _not: Token, operand: Syntax) -> Walk[Formula]:
        return negated((yield self.formula(operand)))

    def conjunction(self, *chain: Syntax) -> Walk[Formula]:
        return self.formulas.all_of((yield from each(map(self.formula, chain[::2]))))

    def disjunction(self, *chain: Syntax) -> Walk[Formula]:
        return self.formulas.any_of((yield from each(map(self.formula, chain[::2]))))

    def arrows(self, *chain: Any) -> Walk[Formula]:
        refuse_chain(self.source, chain, [token.type for token in chain[1::2]], "IMPLIES")
        *premises, conclusion = yield from each(map(self.formula, chain[::2]))
        if chain[1].type == "IFF":
            return self.formulas.iff(premises[0], conclusion)
        return self.formulas.implies(self.formulas.all_of(premises), conclusion)

    def binary(self, *chain: Any) -> Walk[Formula]:
        operators = chain[1::2]
        refuse_chain(self.source, chain, list(map(_kind_of, operators)), self.chaining)
        for tree in operators:
            self._allow(tree.children[0])
        operands = yield from each(map(self.formula, chain[::2]))
        formula: Formula = operands.pop()
        for tree in reversed(operators):
            formula = self._temporal(tree, operands.pop(), formula)
        return formula

    def prefixed(self, operator: Any, operand: Syntax) -> Walk[Formula]:
        self._allow(operator.children[0])
        return self._temporal(operator, (yield self.formula(operand)))

    def quantified(
        self, quantifier: Token, names: Any, _in: Token, domain: Any, _colon: Token, body: Syntax
    ) -> Walk[Formula]:
        join = self.formulas.all_of if quantifier.type == "FORALL" else self.formulas.any_of
        return join((yield from self.instances(quantifier, names, domain, body, self.formula)))

    def instances(
        self,
        quantifier: Token,
        names: Any,
        domain: Any,
        body: Syntax,
        read: Callable[[Syntax], Walk[Result]],
    ) -> Walk[list[Result]]:
        """What `read` makes of the body, for each choice of objects."""
        variables = [token.value.name() for token in names.children[::2]]
        members = self._members(domain)
        start, end = span(body)
        copies = prod([len(members)] * len(variables))
        self.count_expansion(copies * (end - start), span(quantifier)[0], end)
        outer, instances = self.bound, []
        for choice in product(members, repeat=len(variables)):
            self.bound = outer | dict(zip(variables, choice, strict=True))
            instances.append((yield read(body)))
        self.bound = outer
        return instances

    def count_expansion(self, characters: int, start: int, end: int) -> None:
        """Count what a stretch of the source stands for against `max_length`."""
        self._length += characters
        with working_on(lambda: f"the expansion of `{self.source.excerpt(start, end)}`"):
            check_limit("max_length", self._length)

    def _members(self, domain: Any) -> list[str]:
        if isinstance(domain, Tree):
            tokens: list[Any] = domain.children[1::2]
            return [t.value.name(self.bound) if t.type == "ATOM" else str(t) for t in tokens]
        objects, name = self.source.objects, domain.value.name()
        if name not in objects:
            raise self.source.error(
                f"No objects of type {name!r} are declared.{did_you_mean(name, objects)} Give "
                f"objects={{{name!r}: [...]}} (in TOML, [objects]), or list them: {{a, b}}.",
                *span(domain),
            )
        return list(objects[name])

    def _allow(self, token: Token) -> None:
        if refusal := self.refusals.get(token.type):
            hint = f' To use it as a name, write "{token}".' if token.isalpha() else ""
            problem = refusal.reason.format(token) + hint
            if token in ("<", ">") and (sides := self._names_around(token)):
                problem = two_names_compared(sides[0], token, sides[1])
            raise self.source.error(problem, *span(token), names_language=refusal.names_language)

    def _names_around(self, token: Token) -> tuple[str, str] | None:
        """Those of `left > right`, in a language in which the signs are brackets too."""
        text, (start, end) = self.source.text, span(token)
        left = re.search(r"([\w.]+)\s*$", text[max(start - 80, 0) : start])
        right = re.match(r"\s*([\w.]++)(?!\s*>)", text[end : end + 80])
        return (left[1], right[1]) if left and right else None

    def _temporal(self, operator: Any, *operands: Formula) -> Formula:
        kind = _kind_of(operator)
        if kind == "STRONG_RELEASE":
            return negated(self._applied("WEAK_UNTIL", operator, *map(negated, operands)))
        if kind == "NEVER":
            return self._applied("ALWAYS", operator, negated(operands[0]))
        return self._applied(kind, operator, *operands)

    def _applied(self, kind: str, operator: Any, *operands: Formula) -> Formula:
        formulas, (token, *bound) = self.formulas, operator.children
        build: Callable[..., Formula] = getattr(formulas, kind.lower())
        if not bound:
            return build(*operands)
        with working_on(f"the bound of `{self.source.excerpt(*span(operator))}`"):
            first, last = self.steps(token, bound[0])
            if kind in _SHIFTS:
                return build(*operands, first)
            formula = build(*operands, None if last is None else last - first)
            if first == 0:
                return formula
            return self._delayed(kind, formula, first, operands[0] if len(operands) == 2 else None)

    def _delayed(self, kind: str, formula: Formula, steps: int, hold: Formula | None) -> Formula:
        """`formula`, so many steps away; a binary operator's left side counts on the way there."""
        formulas = self.formulas
        forward = kind in FUTURE
        if kind in _UNIVERSAL:
            later = (formulas.weak_next if forward else formulas.weak_yesterday)(formula, steps)
            return (
                later if hold is None else formulas.or_(formulas.eventually(hold, steps - 1), later)
            )
        shift = formulas.next if forward else formulas.yesterday
        later = (formulas.weak_next if kind == "WEAK_UNTIL" else shift)(formula, steps)
        if hold is None:
            return later
        throughout = formulas.always if forward else formulas.historically
        return formulas.and_(throughout(hold, steps - 1), later)

    def steps(self, operator: Token, bound: Token) -> tuple[int, int | None]:
        """The first and the last step of a bound; `None` is no last step."""
        text = re.sub(r"[\s_{}\[\])]", "", bound)
        text = re.sub(r"^([0-9]+),\D+$", r">=\1", text)  # [2,inf)
        match = re.fullmatch(r"(\D*?)([0-9]{1,18})(?:(?:,|:|\.\.)([0-9]{1,18}))?", text)
        if match and not (match[1] and match[3]):
            relation, steps = match[1], int(match[2])
            if operator.type in _SHIFTS:
                if not match[3] and relation in ("", "=", "=="):
                    return steps, steps
            elif match[3]:
                if steps <= int(match[3]):
                    return steps, int(match[3])
            elif relation in ("<=", "≤", r"\le", r"\leq"):
                return 0, steps
            elif relation == "<" and steps:
                return 0, steps - 1
            elif relation in (">=", "≥", r"\ge", r"\geq", ">"):
                return steps + (relation == ">"), None
            elif relation in ("=", "=="):
                return steps, steps
        forms = "[3]" if operator.type in _SHIFTS else "[<=5], [<5], [>=3], [=3] or [3,5]"
        raise self.source.error(
            f"{operator} takes a bound in whole steps that some step meets: {forms}.", *span(bound)
        )


def _kind_of(operator: Any) -> str:
    token: Token = operator.children[0]
    return "STRONG_RELEASE" if token == "M" else token.type


def read_guard(source: Source, lexicon: Lexicon) -> tuple[Formulas, Formula]:
    """A propositional formula, as on an edge. The lexicon says if `F` or `start` can be a name."""
    reader = TemporalReader(source, NOT_IN_GUARDS)
    return reader.formulas, reader.read(parse(source, "logic/temporal", lexicon))
