"""Golog without recursion or concurrency: paid when the trace so far is a complete run.

An action is a step whose label satisfies it. A test is about the situation already reached, which
is the latest label.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from lark import Token, Tree

from rewardspec.atoms import as_comparison
from rewardspec.automata import FALSE, TRUE, Automaton, Diagrams
from rewardspec.budget import Limits, current_limits, limits
from rewardspec.errors import LimitError, RewardWarning, nearest
from rewardspec.languages.logic.formulas import TOP, Formula, Kind, negated, positive
from rewardspec.languages.logic.progression import boolean_diagrams
from rewardspec.languages.logic.temporal import Refusal
from rewardspec.languages.paths.formulas import Path, PathFormulas, Shape
from rewardspec.languages.paths.progression import step_through
from rewardspec.languages.paths.reader import PathReader, refuse_loose_or, touches_test
from rewardspec.languages.paths.tokens import ENDS_OPERAND, NO_FORMULAS, PATHS, is_word, scan_paths
from rewardspec.languages.syntax.parsing import Syntax, Walk, is_rule, run, span, ungrouped
from rewardspec.languages.syntax.scanner import Lexicon, spellings
from rewardspec.languages.syntax.source import Source

_ROOM = Limits(max_states=20_000, max_nodes=4_000_000)
_LOOK_FIRST = "Start the program with any; to take a step first."

_LEXICON = PATHS | Lexicon(
    symbols=spellings(PI=r"\pi", CONCURRENCY="|| ∥ ‖ >> ⟩⟩"),
    words=spellings(PI="pi π", CONCURRENCY="conc pconc iconc interrupt", PROLOG="ndet"),
    caseless_words=spellings(REACH="reach", PROC="proc", END_PROC="endproc"),
    patterns={
        # Neither `50%` nor `x % 2 = 0` starts a comment.
        "COMMENT": r"(?<![^\s;])%(?![ \t]*\w+[ \t]*[=<>!)])[^\n\r]*|/\*(?s:.*?)\*/",
        **{f"END_{word}": rf"(?i:end[ \t_]+{word})\b" for word in ("IF", "WHILE", "PROC")},
    },
)
_LACKING = {
    "CONCURRENCY": "{} is ConGolog's concurrency, which this subset lacks. For a choice, write |.",
    "PROLOG": "{} is the spelling of Golog's Prolog interpreter. For a choice, write |.",
    "BOX": "{} starts a Prolog list, or a test that lacks its ?, as in [a & b]?. "
    "Write a sequence as a; b; c, and group with ( ).",
}
_REFUSALS = NO_FORMULAS | {kind: Refusal(why, False) for kind, why in _LACKING.items()}

_PROLOG_FORMS = {
    "star": "r* to repeat",
    "seq": "r; s for a sequence",
    "choice": "r | s for a choice",
    "neg": "!p for a negation",
    "some": "exists x in type: p",
    "all": "forall x in type: p",
    "rpi": "pi x in type: r",
    "pcall": "a procedure's name to call it",
}
_IN_A_CONDITION = {"[": "OPEN", "]": "CLOSE", "||": "OR"}
_CLOSES_BODY = {"", "CLOSE", "CLOSE_BRACE", "ELSE", "END_IF", "END_WHILE", "END_PROC"}
_COMMENT = re.compile(r"/\*(?s:.*?)\*/|(?://|%)[^\n\r]*|(?P<hash>[#＃])(?P<text>[^\n\r]*)")
_WORDS = re.compile(r"[#\s]*([\w'’]+)(?:,?[ \t]+(\w+))?")
_ANY_WORD = re.compile(r"\s*(\w*)(?:[.:!].*|\s*)")
_CAPITALS = re.compile(r"\s*([A-Z]{3,})(?:[.:!].*|\s*)")
_STARTS_PROGRAM = {"TRUE", "FALSE", "TT", "FF", "NIL", "NOT", "IF", "WHILE", "PI", "REACH"}
_STARTS_PROGRAM |= {"FORALL", "EXISTS"}
_FOLLOWS_ACTION = _CLOSES_BODY | {"AND", "OR", "IMPLIES", "IFF"}


def translate(source: Source) -> Automaton[bool]:
    reader = _GologReader(source)
    program = run(reader.path(reader.main))
    reader.check_opening(program)
    reader.warn_of_unused()
    reader.warn_of_grouping()
    allowed = current_limits()
    # Under lower limits it is refused, so that the limits never change what is paid.
    has_room = allowed.max_nodes >= _ROOM.max_nodes and allowed.max_states >= _ROOM.max_states
    if not reader.has_square_tests or not has_room:
        return _automaton(reader.formulas, program)
    # Syft4Golog takes one action a step. Allowing several can make its programs exponential.
    with suppress(LimitError), limits(max_nodes=_ROOM.max_nodes, max_states=_ROOM.max_states):
        return _automaton(reader.formulas, program)
    reader = _GologReader(source, one_action=True)
    automaton = _automaton(reader.formulas, run(reader.path(reader.main)))
    warnings.warn(
        "This program is too large to follow several actions on one step. Of those that a label "
        "has, only the one that the program names first counts.",
        RewardWarning,
        stacklevel=3,
    )
    return automaton


def _automaton(formulas: PathFormulas, program: Path) -> Automaton[bool]:
    formula = run(formulas.diamond(program, formulas.end))
    return step_through(formulas, formula, Diagrams(), tests_look_back=True)


class _Procedure(NamedTuple):
    header: Token
    body: Syntax


class _GologReader(PathReader):
    dot_joins = False

    def __init__(self, source: Source, *, one_action: bool = False) -> None:
        tokens = _scan_golog(source)
        super().__init__(source, tokens, _LEXICON, _REFUSALS)
        self.has_square_tests = any(map(_is_square, tokens))
        self.loose_choice: Token | None = None  # the first that has a sequence beside it
        self.one_action = one_action
        self.actions: dict[Formula, Formula] = {}  # for each, when it is the first that holds
        self.no_action = TOP
        self.conditions: dict[Formula, Syntax] = {}
        self.procedures: dict[str, _Procedure] = {}
        self.called: set[str] = set()
        self.running: dict[str, None] = {}  # the calls in progress, outermost first
        program: Any = self.tree
        *definitions, self.main = program.children if is_rule(program, "program") else [program]
        for definition in definitions:
            self._define(*definition.children[1:4])

    def check_opening(self, program: Path) -> None:
        """Before the first step a proposition is false, but a variable has no value at all."""
        formulas, blind = self.formulas, []
        for test in _opening_tests(formulas, program):
            if not test.is_forced and not (test.passes and test.is_followed):
                continue
            nodes = (formulas[part] for part in formulas.below(test.condition))
            atoms = [node.name for node in nodes if node.kind is Kind.ATOM]
            place = span(self.conditions[positive(test.condition)])
            if comparison := next(filter(None, map(as_comparison, atoms)), None):
                problem = f"This can be tested before the first step, when {comparison.variable} "
                raise self.source.error(f"{problem}has no value. {_LOOK_FIRST}", *place)
            if atoms and test.is_forced and not (test.passes and test.is_looped):
                blind.append(place)
        if blind:
            warnings.warn(
                f"`{self.source.excerpt(*blind[0])}` is tested before the first step, when every "
                f"atom is false. {_LOOK_FIRST}",
                RewardWarning,
                stacklevel=4,
            )

    def warn_of_unused(self) -> None:
        """A misspelt call is a valid action, so this is the only sign of one."""
        actions = {atom.partition("(")[0] for atom in self.formulas.atoms}
        for name in sorted(self.procedures.keys() - self.called):
            hint = f" Is there a typo in {near!r}?" if (near := nearest(name, actions)) else ""
            warnings.warn(
                f"The procedure {name!r} is never called.{hint}", RewardWarning, stacklevel=4
            )

    def warn_of_grouping(self) -> None:
        """Square brackets mark a program for Syft4Golog, whose `|` binds more tightly than `;`."""
        if self.has_square_tests and self.loose_choice:
            problem = (
                "This is read with | looser than ;, whereas Syft4Golog reads a; b | c as "
                "a; (b | c). Add brackets, so that the two agree."
            )
            doubt = self.source.error(problem, *span(self.loose_choice))
            warnings.warn(str(doubt), RewardWarning, stacklevel=4)

    def path(self, syntax: Syntax) -> Walk[Path]:
        syntax = ungrouped(syntax, "group", "braces")
        if isinstance(syntax, Token) and (name := self._callee(syntax)):
            return self._call(name, syntax)
        if self.one_action and isinstance(syntax, Token) and syntax.type == "ATOM":
            return self._only_action(syntax)
        return super().path(syntax)

    def _only_action(self, token: Token) -> Walk[Path]:
        formulas, action = self.formulas, (yield self.guard(token))
        if action not in self.actions:
            self.actions[action] = formulas.and_(action, self.no_action)
            self.no_action = formulas.and_(negated(action), self.no_action)
        return formulas.letter(self.actions[action])

    def condition(self, syntax: Syntax) -> Walk[Formula]:
        formula = yield from self.guard(syntax)
        self.conditions.setdefault(positive(formula), syntax)
        return formula

    def constant(self, token: Token) -> Formula:
        if self._callee(token):
            raise self.not_a_formula("a call of a procedure", token)
        return super().constant(token)

    def check_choice(self, left: Any, operator: Token, right: Any) -> None:
        super().check_choice(left, operator, right)
        last = left.children[-1] if is_rule(left, "sequence") else left
        first = right.children[0] if is_rule(right, "sequence") else right
        if last is not left or first is not right:
            self.loose_choice = self.loose_choice or operator
        if any(
            is_rule(part, "test") and any(map(_is_square, part.children)) for part in (last, first)
        ):
            return
        # `|` is also the "or" of a goal or a test, unless a procedure's name is beside it.
        widens_goal = is_rule(last, "reach") and not is_rule(first, "repeat")
        calls = any(isinstance(part, Token) and self._callee(part) for part in (last, first))
        if (widens_goal or touches_test(left, right)) and not calls:
            refuse_loose_or(self.source, left, operator, right)

    def reach(self, _reach: Token, goal: Syntax) -> Walk[Path]:
        formulas, guard = self.formulas, (yield self.guard(goal))
        on_the_way = formulas.repeat(formulas.letter(negated(guard)), 0, None)
        return formulas.sequence(on_the_way, formulas.letter(guard))

    def pick(
        self, pi: Token, names: Any, _in: Token, domain: Any, _colon: Token, body: Syntax
    ) -> Walk[Path]:
        return self.formulas.choice(
            *(yield from self.instances(pi, names, domain, body, self.path))
        )

    def _define(self, header: Token, *rest: Syntax) -> None:
        name, parameters = header.value.head, header.value.arguments
        if not is_word(header) or len(set(parameters)) < len(parameters):
            problem = "A procedure has a plain name and distinct parameters, as in proc go(x, y)."
            raise self.source.error(problem, *span(header))
        if name in self.procedures:
            raise self.source.error(f"{name} is defined twice. Rename one.", *span(header))
        has_colon = not isinstance(rest[0], Tree) and rest[0].type == "COLON"
        self.procedures[name] = _Procedure(header, rest[has_colon])

    def _callee(self, token: Token) -> str | None:
        name = self.bound.get(token.value.head, token.value.head) if is_word(token) else None
        return name if name in self.procedures else None

    def _call(self, name: str, call: Token) -> Walk[Path]:
        header, body = self.procedures[name]
        parameters = header.value.arguments
        arguments = [self.bound.get(argument, argument) for argument in call.value.arguments]
        if len(arguments) != len(parameters):
            problem = f"This call needs one argument for each parameter of {header}."
            raise self.source.error(problem, *span(call))
        if name in self.running:
            running = list(self.running)
            cycle = " calls ".join([*running[running.index(name) :][:8], name])
            raise self.source.error(
                f"Recursion is outside this subset, and {cycle}. Use while or * for a loop. "
                f'For a proposition of this name, write "{call.value.name()}".',
                *span(call),
            )
        start, end = span(body)
        self.count_expansion(end - start, *span(call))
        self.called.add(name)
        outer, self.bound = self.bound, dict(zip(parameters, arguments, strict=True))
        self.running[name] = None
        path: Path = yield self.path(body)
        del self.running[name]
        self.bound = outer
        return path


def _scan_golog(source: Source) -> list[Token]:
    """The tokens, without any `;` that only ends a body."""
    tokens = scan_paths(source, _LEXICON)
    _mark_conditions(tokens)
    end = Token("", "", start_pos=len(source.text), end_pos=len(source.text))
    procedures = {b.value.head for a, b in pairwise(tokens) if a.type == "PROC" and is_word(b)}
    names = {token.value.head for token in tokens if is_word(token)}
    has_squares = any(map(_is_square, tokens))
    kept: list[Token] = []
    binders = 0  # the quantifiers and procedure headers that may still take a colon
    for index, (token, following) in enumerate(pairwise([*tokens, end])):
        is_header = bool(kept) and kept[-1].type == "PROC"
        if token.type in ENDS_OPERAND and not is_header:
            ends_test = token.type == "TEST" and index > 0 and tokens[index - 1] == "]"
            remark = _ANY_WORD if ends_test else _CAPITALS if has_squares else None
            _refuse_hash(source, span(token)[1], span(following)[0], remark, names)
        if is_word(token) and token.value.head not in procedures:
            _refuse_prolog_form(source, token, following)
        if token.type == "PI":
            _require_domain(source, tokens, index)
        binders += token.type == "IN" or (is_header and following.type == "COLON")
        if token.type == "COLON" and (binders := binders - 1) < 0:
            problem = f"'{token}' has no meaning here. Write a; b for a sequence, or while c do a."
            raise source.error(problem, *span(token))
        ends_part = bool(kept) and kept[-1].type in {*ENDS_OPERAND, "END_PROC"}
        if not (token.type == "SEMICOLON" and ends_part and following.type in _CLOSES_BODY):
            kept.append(token)
    if kept and kept[0].type == "PROC" and kept[-1].type == "END_PROC":
        problem = "The text ends with no main program. Add one after this, such as a call."
        raise source.error(problem, *span(kept[-1]))
    return kept


def _mark_conditions(tokens: list[Token]) -> None:
    """Square brackets group a condition, as in `[a || [b && c]]?`. In there, `||` is "or"."""
    start = depth = 0
    for index, token in enumerate(tokens):
        if token.type == "BOX":
            start, depth = start if depth else index, depth + 1
        elif token.type == "END_BOX" and depth and not (depth := depth - 1):
            before = tokens[start - 1].type if start else ""
            after = tokens[index + 1].type if index + 1 < len(tokens) else ""
            if after == "TEST" or before in ("TEST", "IF", "WHILE"):
                for inside in tokens[start : index + 1]:
                    inside.type = _IN_A_CONDITION.get(inside, inside.type)


def _is_square(syntax: Syntax) -> bool:
    """Whether this is an opening square bracket, or the group that it opens."""
    first = syntax.children[0] if isinstance(syntax, Tree) and syntax.data == "group" else syntax
    return isinstance(first, Token) and first == "["


def _refuse_hash(
    source: Source, start: int, end: int, remark: re.Pattern[str] | None, names: set[str]
) -> None:
    """Where a choice could stand, `#` starts a comment only if what follows is no program.

    Prolog's Golog has no square tests. With those, a `remark` that is none of the `names` will do.
    """
    found = next((c for c in _COMMENT.finditer(source.text, start, end) if c["hash"]), None)
    if found and remark and (word := remark.fullmatch(found["text"])) and word[1] not in names:
        return
    if found and not _is_prose(found["text"]):
        raise source.error(
            "This can be read in two ways, for # is the choice of Prolog's Golog. "
            "Write | for a choice or // for a comment.",
            found.start(),
        )


def _is_prose(text: str) -> bool:
    words = _WORDS.match(text)
    if not words:
        return bool(re.match(r"\s*(?:#|[-=*]{2})", text))  # a ruled line
    if keyword := _LEXICON.keyword(words[1]):
        return keyword not in _STARTS_PROGRAM
    second = (words[2] or "").lower()
    return second not in ("", "end") and _LEXICON.keyword(second) not in _FOLLOWS_ACTION


def _refuse_prolog_form(source: Source, word: Token, following: Token) -> None:
    atom = word.value
    if atom.head in _PROLOG_FORMS and (atom.arguments or following.type == "OPEN"):
        raise source.error(
            f"{atom.head} is an operator of Golog's Prolog interpreters. "
            f'Write {_PROLOG_FORMS[atom.head]}, or "{atom.name()}" for a name.',
            *span(word),
        )


def _require_domain(source: Source, tokens: list[Token], pi: int) -> None:
    after = (tokens[index].type for index in range(pi + 1, len(tokens)))
    if next((kind for kind in after if kind not in ("ATOM", "COMMA")), "") != "IN":
        raise source.error(
            "pi needs the objects to choose from. Write pi x in type: r or pi x in {a, b}: r; "
            f'for a name, write "{tokens[pi]}".',
            *span(tokens[pi]),
        )


class _OpeningTest(NamedTuple):
    """A test that some run meets before any step.

    Attributes:
        passes: Whether it holds there, where every atom is false.
        is_forced: No step can come before it.
        is_followed: A step can come after it.
        is_looped: It is in a loop, whose later rounds do see labels.
    """

    condition: Formula
    passes: bool
    is_forced: bool
    is_followed: bool
    is_looped: bool


def _opening_tests(formulas: PathFormulas, program: Path) -> Iterator[_OpeningTest]:
    value = boolean_diagrams(formulas, Diagrams(), lambda _: FALSE)
    todo, seen = [(program, True, False, False)], set()
    while todo:
        if (place := todo.pop()) in seen:
            continue
        seen.add(place)
        path, forced, followed, looped = place
        if path.shape is Shape.TEST:
            yield _OpeningTest(path.stays, value(path.stays) == TRUE, forced, followed, looped)
        elif path.shape is Shape.LOOP:
            todo.append((path.parts[0], forced, followed or path.length > 0, True))
        elif path.shape is Shape.CHOICE:
            todo += [(part, forced, followed, looped) for part in reversed(path.parts)]
        else:
            left, reached = path.length, []
            for part in path.parts:
                left -= part.length
                reached.append((part, forced, followed or left > 0, looped))
                forced = forced and not part.length
                if value(part.stays) == FALSE:
                    break
            todo += reversed(reached)
