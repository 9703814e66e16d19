"""Reading the syntax of paths.lark, into `PathFormulas`.

Text that the traditions behind these languages read differently is refused.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lark import Token, Tree

from rewardspec.budget import working_on
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, negated
from rewardspec.languages.logic.temporal import FUTURE, Refusal, TemporalReader, refusing
from rewardspec.languages.paths.formulas import Path, PathFormulas
from rewardspec.languages.paths.tokens import is_word
from rewardspec.languages.syntax.parsing import (
    Syntax,
    Walk,
    each,
    is_rule,
    parse_tokens,
    refuse_beside,
    run,
    span,
    ungrouped,
)
from rewardspec.languages.syntax.scanner import Lexicon
from rewardspec.languages.syntax.source import Source

_ROUNDS = {"STAR": (0, None), "PLUS": (1, None), "OPTIONAL": (0, 1)}
_CONSTANTS = {"tt": "tt", "ff": "ff", "end": "end", "last": "last", "final": "last"}
_NOT_IN_A_STEP = refusing(
    FUTURE | {"END", "DIAMOND", "BOX", "OPEN_BRACE"},
    "{} cannot be part of a step, which joins propositions with !, & and | alone. "
    "To test a formula without taking a step, write (formula)?.",
)

_PATH_RULES = {
    "sequence": "a sequence",
    "repeat": "a repetition",
    "test": "a test",
    "conditional": "an if",
    "loop": "a while loop",
    "reach": "a reach",
    "pick": "a pi",
}
"""The rules that make a path and never a formula, as messages call them."""

_NOTATION = {
    **dict.fromkeys(["eps", "epsilon", "λ", "Λ"], "nil for the empty word"),
    "_": "true for any step",
}
_JOINED = re.compile(r"\.(?=[^\W\d])")


class PathReader(TemporalReader):
    """Reads an expression as a `formula` or as a `path`, whichever its place calls for.

    Attributes:
        has_formulas: Whether paths stand inside formulas, or the whole text is one path.
        dot_joins: Whether people who write this language may mean a sequence by `a.b`.
    """

    formulas: PathFormulas
    dot_joins = True

    def __init__(
        self, source: Source, tokens: list[Token], lexicon: Lexicon, refusals: Mapping[str, Refusal]
    ) -> None:
        super().__init__(source, refusals)
        self.formulas = PathFormulas()
        self._in_step = False
        self.has_formulas = "DIAMOND" not in refusals
        for token in tokens:
            self._allow(token)
        suggested = {text: kind for text, kind in lexicon.symbols.items() if kind not in refusals}
        self.tree = parse_tokens(source, "paths/paths", replace(lexicon, symbols=suggested), tokens)

    def matching(self, syntax: Syntax) -> Formula:
        """The formula that says that the whole trace matches a path."""
        return run(self._diamond(syntax, self.formulas.end))

    # Formulas

    def formula(self, syntax: Syntax) -> Walk[Formula]:
        syntax = ungrouped(syntax, "group")
        if isinstance(syntax, Tree) and syntax.data in _PATH_RULES:
            raise self.not_a_formula(_PATH_RULES[syntax.data], syntax)
        return super().formula(syntax)

    def constant(self, token: Token) -> Formula:
        self._allow(token)
        formulas = self.formulas
        if token.type == "NIL":
            raise self.not_a_formula("the empty path", token)
        if self._in_step:
            _refuse_notation(self.source, token, dot_joins=self.dot_joins)
        elif self.has_formulas and is_word(token) and (word := _CONSTANTS.get(token.lower())):
            raise _two_ways(self.source, f"{word} for the constant", f'"{token}" for a name', token)
        true = TOP if self._in_step else formulas.more
        constants = {"TT": TOP, "FF": BOTTOM, "END": formulas.end, "TRUE": true}
        return constants[token.type] if token.type in constants else super().constant(token)

    def choice(self, *chain: Any) -> Walk[Formula]:
        for operator in chain[1::2]:
            if operator.type == "SUM":
                raise self.not_a_formula("a choice of paths ('or' is |)", operator)
        return self.disjunction(*chain)

    def modal(self, opening: Token, path: Syntax, _closing: Token, then: Syntax) -> Walk[Formula]:
        self._allow(opening)
        formula = yield self.formula(then)
        if opening.type == "BOX":
            return negated((yield from self._diamond(path, negated(formula))))
        return (yield from self._diamond(path, formula))

    def braces(self, opening: Token, path: Syntax, _closing: Token) -> Walk[Formula]:
        self._allow(opening)
        _refuse_optional_ending(self.source, path)
        return self._diamond(path, self.formulas.end)

    def not_a_formula(self, what: str, syntax: Syntax) -> SpecError:
        if self._in_step or not self.has_formulas:
            need = "a step or a condition is made of propositions alone. Check the brackets."
        else:
            need = "a formula is needed here. Write <path>f, [path]f or {path}."
        return self.source.error(f"This is {what}, but {need}", *span(syntax))

    def _diamond(self, syntax: Syntax, then: Formula) -> Walk[Formula]:
        path = yield self.path(syntax)
        return (yield from self.formulas.diamond(path, then))

    # Paths

    def path(self, syntax: Syntax) -> Walk[Path]:
        syntax = ungrouped(syntax, "group", "braces")
        if isinstance(syntax, Token) and syntax.type == "NIL":
            return self.formulas.sequence()
        if isinstance(syntax, Tree) and syntax.data in (*_PATH_RULES, "choice"):
            rule = "alternatives" if syntax.data == "choice" else syntax.data
            path: Path = yield from getattr(self, rule)(*syntax.children)
            return path
        return self.formulas.letter((yield from self.guard(syntax)))

    def guard(self, syntax: Syntax) -> Walk[Formula]:
        """A formula about one label."""
        refusals, self.refusals, self._in_step = self.refusals, _NOT_IN_A_STEP, True
        guard: Formula = yield from self.formula(syntax)
        self.refusals, self._in_step = refusals, False
        return guard

    def condition(self, syntax: Syntax) -> Walk[Formula]:
        """What a test, an `if` or a `while` asks."""
        return self.formula(syntax)

    def sequence(self, *chain: Syntax) -> Walk[Path]:
        return self.formulas.sequence(*(yield from each(map(self.path, chain[::2]))))

    def alternatives(self, *chain: Any) -> Walk[Path]:
        for left, operator, right in zip(chain[::2], chain[1::2], chain[2::2], strict=False):
            self.check_choice(left, operator, right)
        return self.formulas.choice(*(yield from each(map(self.path, chain[::2]))))

    def check_choice(self, left: Syntax, operator: Token, right: Syntax) -> None:
        """Refuse a choice that has another reading."""
        is_union = operator.type == "SUM" or operator in ("∪", r"\cup")
        if operator.type == "SUM" and not self.has_formulas:
            a, b = (self.source.excerpt(*span(part)) for part in (left, right))
            readings = f"{a} | {b} for a choice", f"{a}+; {b} for one or more times"
            raise _two_ways(self.source, *readings, operator)
        if not is_union and (self.has_formulas or operator != "|"):
            refuse_loose_or(self.source, left, operator, right)
        if operator != "|":
            # Only `|` has an agreed place below `;`. LDLf's usual grammar puts `+` above it.
            refuse_beside(self.source, "sequence", left, operator, right)

    def test(self, first: Syntax, second: Syntax) -> Walk[Path]:
        is_prefix = isinstance(first, Token) and first.type == "TEST"
        condition = second if is_prefix else first
        if not is_prefix and is_rule(ungrouped(condition, "group"), "sequence"):
            problem = "Here ? tests a formula. For an optional part, write {0,1} in its place."
            raise self.source.error(problem, *span(second))
        if isinstance(condition, Token):
            _refuse_notation(self.source, condition, dot_joins=self.dot_joins)
        return self.formulas.test((yield self.condition(condition)))

    def repeat(self, body: Syntax, operator: Any) -> Walk[Path]:
        rounds = self._rounds(operator) if isinstance(operator, Tree) else _ROUNDS[operator.type]
        if operator == "?" and is_rule(body, "repeat"):
            problem = "There are no lazy repetitions. Remove the ?, or write (...)? for 'optional'."
            raise self.source.error(problem, *span(operator))
        path = yield self.path(body)
        with working_on(lambda: f"the count `{self.source.excerpt(*span(operator))}`"):
            return self.formulas.repeat(path, *rounds)

    def conditional(self, keyword: Token, condition: Syntax, *rest: Any) -> Walk[Path]:
        formulas = self.formulas
        self._require_end(keyword, rest, "endIf")
        holds = yield self.condition(condition)
        then, *otherwise = yield from each(map(self.path, rest[1::2]))
        return formulas.choice(
            formulas.sequence(formulas.test(holds), then),
            formulas.sequence(formulas.test(negated(holds)), *otherwise),
        )

    def loop(self, keyword: Token, condition: Syntax, *rest: Any) -> Walk[Path]:
        formulas = self.formulas
        self._require_end(keyword, rest, "endWhile")
        holds = yield self.condition(condition)
        one_round = formulas.sequence(formulas.test(holds), (yield self.path(rest[1])))
        return formulas.sequence(formulas.repeat(one_round, 0, None), formulas.test(negated(holds)))

    def _rounds(self, counts: Any) -> tuple[int, int | None]:
        text = "".join(counts.children[1:-1])
        if match := re.fullmatch(r"([0-9]{0,100})(,([0-9]{0,100}))?", text):
            least = int(match[1] or 0)
            most = (int(match[3]) if match[3] else None) if match[2] else least
            if most is None or least <= most:
                return least, most
        problem = "A count is whole numbers, the smaller first: {3}, {2,5}, {2,} or {,5}."
        raise self.source.error(problem, *span(counts))

    def _require_end(self, keyword: Token, rest: tuple[Any, ...], ending: str) -> None:
        """Without its closing word, a body is one part: nothing says where more would stop."""
        body = rest[-1]
        if is_rule(body, "sequence", "choice"):
            first, operator = self.source.excerpt(*span(body.children[0])), body.children[1]
            raise self.source.error(
                f"Is the part after this {operator} inside the {keyword}? Write "
                f"({keyword} ... {first}){operator} ... if it is not. If it is, put the body in "
                f"brackets or close it with {ending}.",
                *span(operator),
            )


def _refuse_notation(source: Source, step: Token, *, dot_joins: bool) -> None:
    """Refuse a step that is a name here, but notation in other regular expressions."""
    if not is_word(step):
        return
    name = step.value.name()
    if name in _NOTATION:
        raise _two_ways(source, _NOTATION[name], f'"{name}" for a name', step)
    if dot_joins and _JOINED.search(step.value.head):
        steps = _JOINED.sub("; ", step.value.head) + name.removeprefix(step.value.head)
        doubt = _two_ways(source, f"{steps} for a sequence", f'"{name}" for one name', step)
        if any(len(part) == 1 for part in _JOINED.split(step.value.head)):
            raise doubt
        # `robot.at_goal` is a name in every language, and only letters are often joined by dots.
        warnings.warn(f"{name} is read as one name. {doubt}", RewardWarning, stacklevel=2)


def refuse_loose_or(source: Source, left: Syntax, bar: Token, right: Syntax) -> None:
    """Refuse a choice that could also be an "or" of the two formulas that touch it."""
    before, after = _last(left), _first(right)
    if (before is left and after is right) or not _are_formulas([before, after]):
        return
    (start, middle), (resume, end) = span(left), span(right)
    inner_start, inner_end = span(before)[0], span(after)[1]
    text = source.excerpt
    gap = " " if source.text[inner_start - 1 : inner_start].isspace() and before is not left else ""
    tight = f"{text(start, inner_start)}{gap}({text(inner_start, inner_end)}){text(inner_end, end)}"
    first = text(start, middle) if before is left else f"({text(start, middle)})"
    second = text(resume, end) if after is right else f"({text(resume, end)})"
    raise _two_ways(source, tight, f"{first} {bar} {second}", bar)


def touches_test(left: Syntax, right: Syntax) -> bool:
    """Whether a test is beside a choice, other than in the idiom `p?; a | q?; b`."""
    ends, starts = _steps(left), _steps(right)
    is_guarded = all(len(steps) > 1 and is_rule(steps[0], "test") for steps in (ends, starts))
    return not is_guarded and (is_rule(ends[-1], "test") or is_rule(starts[0], "test"))


def _refuse_optional_ending(source: Source, path: Any) -> None:
    """`{a; b?}` never holds, for no label is left to test. Its author meant an optional step."""
    for branch in path.children[::2] if is_rule(path, "choice") else [path]:
        last: Any = _steps(branch)[-1]
        if is_rule(last, "test") and is_word(atom := last.children[0]):
            raise source.error(
                f"Here ? is a test, and no label is left for it at the end. Write {atom}{{0,1}} "
                f"for an optional step, or {atom} for a step.",
                *span(last),
            )


def _two_ways(source: Source, first: str, second: str, syntax: Syntax) -> Exception:
    problem = f"This can be read in two ways. Write {first} or {second}."
    return source.error(problem, *span(syntax))


def _steps(syntax: Any) -> Sequence[Syntax]:
    return list(syntax.children[::2]) if is_rule(syntax, "sequence") else [syntax]


def _last(syntax: Syntax) -> Syntax:
    last: Any = _steps(syntax)[-1]
    is_prefixed = is_rule(last, "reach") or (is_rule(last, "test") and last.children[0] == "?")
    return last.children[1] if is_prefixed else last  # type: ignore[no-any-return]


def _first(syntax: Syntax) -> Syntax:
    first: Any = _steps(syntax)[0]
    while is_rule(first, "repeat") or (is_rule(first, "test") and first.children[0] != "?"):
        first = first.children[0]
    return first  # type: ignore[no-any-return]


def _are_formulas(todo: list[Any]) -> bool:
    for syntax in todo:
        inner: Any = ungrouped(syntax, "group")
        if isinstance(inner, Token):
            if inner.type in ("NIL", "SUM"):
                return False
        elif inner.data in (*_PATH_RULES, "braces"):
            return False
        elif inner.data == "choice":
            todo += inner.children
    return True
