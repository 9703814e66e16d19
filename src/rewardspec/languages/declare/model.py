"""Reading constraints as papers write them, `Response(a, b)`, and as `.decl` files do."""

import re
import unicodedata
import warnings
from dataclasses import replace
from typing import NamedTuple

from rewardspec.atoms import as_comparison
from rewardspec.budget import check_limit, working_on
from rewardspec.errors import RewardWarning, did_you_mean
from rewardspec.languages.declare.templates import (
    BINARY,
    COUNTED,
    UNARY,
    Template,
    no_template,
    template_named,
)
from rewardspec.languages.logic.formulas import Formula, Formulas, Kind
from rewardspec.languages.logic.temporal import TemporalReader
from rewardspec.languages.syntax.lexicons import PROPOSITIONAL, TEMPORAL
from rewardspec.languages.syntax.parsing import parse
from rewardspec.languages.syntax.source import PlacedError, Source

_BETWEEN = re.compile(r"(?:[\s\ufeff;,.&∧]|/\\|and\b|(?:#|//)[^\n\r]*)*+", re.IGNORECASE)
_ACTIVITY = re.compile(r"activity[^\S\n\r]+([^\n\r]*\S)")
# Lines that give activities attributes, and attributes their values. Only conditions use those.
_DATA = re.compile(
    r"(?:bind[^\S\n\r][^\n\r]*?|((?:[\w:.,-]|[^\S\n\r])+?)):[^\S\n\r][^\n\r(\[]*+(?![(\[])"
)
_HEAD = re.compile(r"([^\W\d](?:[\w-]|[^\S\n\r])*)([(\[])")
_QUOTED = r"""["“][^"”\n]*["”]|(?<!\w)'[^'\n]*'"""
_MARK = re.compile(rf"{_QUOTED}|[()\[\]{{}},]")
# Names such as `Step #1` have these signs too. Inside brackets, a comment's sign stands apart.
_SIGN = re.compile(rf"{_QUOTED}|(#|//)")
_INNER_COMMENT = re.compile(rf"{_QUOTED}|((?:(?<!\S)(?:#|//)(?!\S)|\A\s*(?:#|//))[^\n\r]*+)(?!\Z)")
_NO_CONDITIONS = re.compile(r"(?:[^\S\n\r]*\|)*")
_LINE_END = re.compile(r"[^\S\n\r]*(?:[\n\r#]|//|\Z)")
_WORDS = re.compile(r"\w(?:[\w\s:.'-]|(?<=\w)#|#(?=\w))*")
_SPACED_NOT = re.compile(r"(not)\s+(\w)", re.IGNORECASE)
_CLOSING = {"(": ")", "[": "]", "{": "}"}


class _Argument(NamedTuple):
    text: str
    start: int
    end: int


class Model:
    """The constraints of a text."""

    def __init__(self, source: Source) -> None:
        self.source, self.formulas = source, Formulas()
        self._places: dict[Formula, tuple[int, int]] = {}
        self._activities = set(source.propositions or ())
        self._has_activities = self._has_attributes = False
        self._first_uses: dict[str, _Argument] = {}

    def read(self) -> Formula:
        text, at, constraints = self.source.text, 0, []
        choice = None  # the first bar that may be an "or"
        has_bars = False
        while (at := _end_of(_BETWEEN, text, at)) < len(text):
            if declaration := self._declaration(at):
                at = declaration.end()
                continue
            constraint, end = self._constraint(at)
            for part in (constraint, *self.formulas.conjuncts(constraint)):
                self._places.setdefault(part, (at, end))
            constraints.append(constraint)
            at = self._past_conditions(end)
            bars, is_decl = text[end:at].strip(), text[end - 1] == "]"
            has_bars = bool(bars) and is_decl
            if bars in ("|", "||"):
                choice = choice or (at - len(bars), at)
        if choice and not has_bars:  # No "or" ends a model, so bars that do are empty conditions.
            raise self.source.error(
                "Constraints cannot be joined with 'or': all must hold. For a choice, use Choice "
                "or the language 'ltlf'. A .decl file's empty conditions are written | | |.",
                *choice,
            )
        if not constraints:
            raise self.source.error("There is no constraint. Write one, such as Response(a, b).", 0)
        if self._has_activities:
            self._refuse_undeclared()
        return self.formulas.all_of(constraints)

    def describe(self, formula: Formula) -> str | None:
        place = self._places.get(formula)
        return self.source.excerpt(*place) if place else None

    def _refuse_undeclared(self) -> None:
        for name, argument in self._first_uses.items():
            if name not in self._activities and not as_comparison(name):
                hint = did_you_mean(name, self._activities) or f" Add: activity {name[:80]}"
                problem = f"{name[:80]!r} is not among the model's activities.{hint}"
                raise self.source.error(problem, argument.start, argument.end)

    def _declaration(self, start: int) -> re.Match[str] | None:
        """A line of a `.decl` file that is no constraint."""
        if activity := _ACTIVITY.match(self.source.text, start):
            # The constraints show whether the rest of the line is a comment or more of the name.
            before_comment = re.split(r"#(?![0-9])|//", activity[1], maxsplit=1)[0]
            self._activities |= {_tidy(activity[1]), _tidy(before_comment)}
            self._has_activities = True
            return activity
        data = _DATA.match(self.source.text, start)
        if data and not data[1]:
            self._has_attributes = True
        return data if data and self._has_attributes and not template_named(data[1] or "") else None

    def _constraint(self, start: int) -> tuple[Formula, int]:
        """The constraint that starts here, and where it ends."""
        if not (head := _HEAD.match(self.source.text, start)):
            raise self.source.error(
                "Expected a constraint, such as Response(a, b). A model is a list of them, which "
                "must all hold. For other formulas, use the language 'ltlf'.",
                start,
            )
        name = head[1].rstrip()
        place = start, start + len(name)
        if not (template := template_named(name)):
            raise self.source.error(no_template(name), *place)
        self._doubt_negation(name, template, place, is_decl=head[2] == "[")
        arguments, end = self._listed(head.start(2))
        template = self._with_count(template, arguments, place)
        if len(arguments) != (wanted := 2 if template.name in BINARY else 1):
            takes = f"two activities, as in {name}(a, b)" if wanted == 2 else "one activity"
            hint = " For any one of several, write {a, b}." * (len(arguments) > wanted)
            raise self.source.error(f"{name} takes {takes}.{hint}", start, end)
        operands = [self._activity(each, is_decl=head[2] == "[") for each in arguments]
        for argument, operand in zip(arguments, operands, strict=True):
            for node in map(self.formulas.__getitem__, self.formulas.below(operand)):
                if node.kind is Kind.ATOM:
                    self._first_uses.setdefault(node.name, argument)
        if template.name not in COUNTED:
            meaning = BINARY[template.name] if wanted == 2 else UNARY[template.name]
            return meaning(self.formulas, *operands), end
        times = 1 if template.times is None else template.times
        with working_on(f"the count of `{self.source.excerpt(start, end)}`"):
            check_limit("max_states", times)
            return COUNTED[template.name](self.formulas, operands[0], times), end

    def _doubt_negation(
        self, name: str, template: Template, place: tuple[int, int], *, is_decl: bool
    ) -> None:
        """`Not Response` is a template's name, but `not Response` looks like a negation."""
        if not (spaced := _SPACED_NOT.match(name)):
            return
        is_title = spaced[1] == "Not" and spaced[2].isupper()
        if is_decl and (is_title or name.islower()):
            return
        doubt = self.source.error(
            f"The template {template.name} is not the negation of {template.name[3:]}. Write "
            f"{template.name} for the template. To negate a constraint, use the language 'ltlf'.",
            *place,
        )
        if not is_title:
            raise doubt
        warnings.warn(str(doubt), RewardWarning, stacklevel=7)

    def _with_count(
        self, template: Template, arguments: list[_Argument], place: tuple[int, int]
    ) -> Template:
        """Move a count, which may come first or last, from the arguments to the template."""
        if template.name not in COUNTED or template.times is not None:
            return template
        counts = [each for each in arguments if re.fullmatch(r"[-+]?[0-9][0-9.]*", each.text)]
        if not counts or len(arguments) != 2:
            if template.name in ("AtLeast", "AtMost"):
                problem = f"{template.name} needs a count, as in {template.name}(a, 2)."
                raise self.source.error(problem, *place)
            return template
        text, start, end = count = counts[-1]
        if not text.isdigit() or len(text) > 18:
            raise self.source.error("A count is a whole number, 0 or more.", start, end)
        if template.name == "Absence":
            raise self.source.error(
                f"Tools disagree on whether this allows {text} times. Write AtMost(a, {text}) if "
                f"it does, or Absence{text}(a) for fewer than {text}.",
                start,
                end,
            )
        arguments.remove(count)
        return template._replace(times=int(text))

    def _listed(self, opening: int) -> tuple[list[_Argument], int]:
        """What the bracket at `opening` holds between its commas, and where it ends."""
        text, unclosed, start, found = self.source.text, [], opening + 1, []
        for mark in _MARK.finditer(text, opening):
            if mark[0] in _CLOSING:
                unclosed.append(_CLOSING[mark[0]])
            elif mark[0] in _CLOSING.values() and mark[0] != unclosed.pop():
                break
            if not unclosed or (mark[0] == "," and len(unclosed) == 1):
                piece = _INNER_COMMENT.sub(
                    lambda found: " " * len(found[0]) if found[1] else found[0],
                    text[start : mark.start()],
                )
                if not piece.strip():
                    raise self.source.error("An activity is missing before this.", mark.start())
                start += len(piece) - len(piece.lstrip())
                found.append(_Argument(piece.strip(), start, start + len(piece.strip())))
                start = mark.end()
            if not unclosed:
                return found, start
        problem = f"This bracket is never closed. Add {_CLOSING[text[opening]]!r}."
        raise self.source.error(problem, opening)

    def _past_conditions(self, start: int) -> int:
        text = self.source.text
        end = _end_of(_NO_CONDITIONS, text, start)
        if end > start and not _LINE_END.match(text, end):
            raise self.source.error(
                "After | a .decl file has conditions on data and time, which are not read. Put a "
                "condition into the activity, as in Response(order & price > 5, pay). For a choice "
                "between constraints or a deadline, use the language 'ltlf'.",
                end - 1,
            )
        return end

    def _activity(self, argument: _Argument, *, is_decl: bool) -> Formula:
        """A name, which may have several words; any of a set; or a condition on one step."""
        if argument.text.startswith("{"):
            members, end = self._listed(argument.start)
            if end == argument.end and not any(each.text.startswith("{") for each in members):
                return self.formulas.any_of([self._activity(m, is_decl=is_decl) for m in members])
        name = _tidy(argument.text)
        if name in self._activities or self._is_name(argument, is_decl):
            return self.formulas.atom(name)
        if any(found[1] for found in _SIGN.finditer(argument.text)):
            problem = f'Write "{name[:80]}" for a name, or put the comment after the constraint.'
            raise self.source.error(f"This is ambiguous. {problem}", argument.start, argument.end)
        head = _HEAD.match(argument.text)
        if head and head[1][0].isupper() and template_named(head[1]):
            problem = "Templates do not nest. To combine them freely, use the language 'ltlf'."
            raise self.source.error(problem, argument.start, argument.end)
        reader = TemporalReader(Source(argument.text))
        reader.formulas = self.formulas
        try:
            return reader.read(parse(reader.source, "logic/temporal", PROPOSITIONAL))
        except PlacedError as error:
            start, end = argument.start + error.start, argument.start + error.end
            raise replace(error, text=self.source.text, start=start, end=end) from None

    def _is_name(self, argument: _Argument, is_decl: bool) -> bool:
        if not _WORDS.fullmatch(argument.text):
            return False
        words = argument.text.split()
        if len(words) == 1:
            return not PROPOSITIONAL.keyword(words[0])
        quoted = f'If this is one name, write "{_tidy(argument.text)[:80]}".'
        if any(map(PROPOSITIONAL.keyword, words)):
            if is_decl:
                problem = f"This is ambiguous. For a condition, write it with & | and !. {quoted}"
                raise self.source.error(problem, argument.start, argument.end)
            return False
        if _is_temporal(words) and not is_decl:
            problem = f"An activity is a condition on one step, with no temporal operator. {quoted}"
            raise self.source.error(problem, argument.start, argument.end)
        return True


def _is_temporal(words: list[str]) -> bool:
    is_prefixed = not words[0].strip("FGX") or words[0] in ("eventually", "always", "never", "next")
    infixes = (TEMPORAL.keyword(word) for word in words[1:-1])
    return is_prefixed or not {"UNTIL", "WEAK_UNTIL", "SINCE"}.isdisjoint(infixes)


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
