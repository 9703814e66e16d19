"""Conditions on one step, and lists of them. Each is read into one LTLf operand."""

from dataclasses import dataclass, replace

from lark import Token

from rewardspec.errors import SpecError
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.words import Words
from rewardspec.languages.logic.temporal import read_guard
from rewardspec.languages.syntax.lexicons import LTL, PROPOSITIONAL
from rewardspec.languages.syntax.parsing import span
from rewardspec.languages.syntax.scanner import scan, spell_atom
from rewardspec.languages.syntax.source import PlacedError, Source

_PLAIN = {"NOT": "!", "AND": " & ", "OR": " | ", "IMPLIES": " -> ", "IFF": " <-> "}
_PLAIN |= {"OPEN": "(", "CLOSE": ")"}
_VERBS = ("reach", "visit", "get", "collect", "avoid", "keep", "never", "always", "eventually")


@dataclass(frozen=True)
class Listed:
    """`a`, `a or b`, or `a, b and c`. Alternatives are one item.

    Attributes:
        items: The formula of each item.
        texts: Each item as it was typed.
    """

    items: list[str]
    texts: list[str]

    @property
    def together(self) -> str:
        return joined(self.items, "&")

    @property
    def bracketed(self) -> str:
        """The spelling of all the items on one step."""
        return f"({' and '.join(self.texts)})"


def joined(operands: list[str], operator: str) -> str:
    return operands[0] if len(operands) == 1 else f"({f' {operator} '.join(operands)})"


def accept_verb(words: Words, phrases: tuple[str, ...]) -> bool:
    """Step over a verb. One that may also be a name, such as `enter`, needs its object."""
    first = words.at
    if not words.accept(*phrases):
        return False
    may_be_name = words.at == first + 1 and words.tokens[first].lower() not in v.RESERVED
    if may_be_name and (words.starts_line() or not sees_condition(words)):
        words.at = first
    return words.at > first


def sees_condition(words: Words) -> bool:
    token = words.token
    is_name = token.type == "ATOM" and token.lower() not in v.RESERVED
    return is_name or words.sees("(|not|the")


def sees_command(words: Words) -> bool:
    """Whether a clause in the imperative comes next."""
    with words.looking_ahead():
        if accept_verb(words, v.REACH) or words.accept(*v.STAY, *v.AVOID, "stay|remain"):
            return True
        if words.accept("never|always|eventually", "do not", "don't"):
            return True
        words.accept(*v.AGENT)
        return words.accept(*v.MUST, *v.MUST_NOT)


def accept_for_ever(words: Words, phrases: tuple[str, ...]) -> bool:
    """Step over the verb of a goal that never ends. It needs its object, as a name does not."""
    with words.looking_ahead():
        is_verb = words.accept(*phrases) and not words.starts_line() and sees_condition(words)
    return is_verb and words.accept(*phrases)


def accept_then_for_ever(words: Words) -> bool:
    """Step over a `then`, if a goal that never ends comes after it."""
    first = words.at
    words.accept(".|,")
    words.accept("and")
    with_then = words.accept(*v.THEN)
    with words.looking_ahead():
        is_found = with_then and accept_for_ever(words, (*v.PATROL, *v.SETTLE))
    words.at = words.at if is_found else first
    return is_found


def listed(words: Words, *, commas: bool = True, ands: bool = True) -> Listed:
    """A list of conditions. An `and` that opens the next clause is left unread."""
    first = words.at
    if words.accept("either|both") and not sees_condition(words):
        words.at = first
    starts, items, ends = [words.at], [_literal(words)], [words.at]
    links: dict[str, int] = {}
    separators = ["or", *["and"] * ands, *([", or", ", and", ","] if commas else [])]
    while link := next((link for link in separators if _continues(words, link)), None):
        links.setdefault(link.removeprefix(", "), words.at)
        words.expect(link)
        if "or" not in link:
            refuse_command(words)
        starts.append(words.at)
        items.append(_literal(words))
        ends.append(words.at)
    texts = [words.text(start, end) for start, end in zip(starts, ends, strict=True)]
    if "or" in links and "and" in links:
        problem = "'and' with 'or' has two readings. Write (a or b) and c, or a or (b and c)."
        raise words.error(problem, max(links["or"], links["and"]))
    link = "or" if "or" in links else "and"
    if items[0].startswith("!") and not all(item.startswith("!") for item in items):
        rest = f" {link} ".join(texts[1:])
        readings = {
            f"({texts[0]}) {link} {rest}": "to negate the first",
            f"not ({words.text(starts[0] + 1, ends[0])} {link} {rest})": "to negate the whole",
        }
        raise words.ambiguous("This 'not' has two readings.", readings, starts[0])
    if link == "or":
        return Listed([joined(items, "|")], [words.text(first)])
    return Listed(items, texts)


def avoided(words: Words) -> list[str]:
    """What `avoid` is followed by: conditions of which none may hold."""
    first = words.at
    places = listed(words)
    if words.accept("at the same time"):
        return [places.together]
    if any(item.startswith("!") for item in places.items[1:]):
        problem = "A 'not' in a list of things to avoid has two readings. Give each a sentence."
        raise words.error(problem, first)
    return places.items


def condition(words: Words) -> str:
    """One condition, in a place where a list has no meaning."""
    first = words.at
    found = listed(words, commas=False)
    if len(found.items) > 1:
        raise words.error(
            f"One condition goes here. Write `{found.bracketed}` for all on one step, or give "
            "each a sentence of its own.",
            first,
        )
    return found.items[0]


def event(words: Words) -> str:
    """`a`, `reaching a` or `a is reached`."""
    accept_verb(words, v.REACHING)
    found = condition(words)
    words.accept(*v.REACHED)
    return found


def trigger(words: Words) -> str:
    """An `event`, or several conditions on one step."""
    accept_verb(words, v.REACHING)
    found = listed(words, commas=False).together
    words.accept(*v.REACHED)
    return found


def refuse_command(words: Words) -> None:
    """Where both a name and a command may stand, `repeat` or `avoid(lava)` could be either."""
    token = words.token
    if token.type != "ATOM" or not token[0].isalpha() or token.value.relation:
        return
    word = token.value.head.lower()
    if word in (_VERBS if token.value.arguments else v.COMMANDS):
        remedy = "For a loop, use the language 'regex' or 'golog'; to stop, set ends=True."
        if token.value.arguments:
            remedy = "For the verb, put a space before the bracket."
        name = words.text(words.at, words.at + 1)
        raise words.source.error(
            f"{name!r} reads as a command, which the grammar does not have. {remedy} "
            f'For a proposition of that name, write "{name}".',
            *span(token),
            names_language=not token.value.arguments,
        )


def refuse_capitalised(words: Words) -> None:
    """`Key precedes door. Reach key.` has two names, where its author saw one."""
    typed = {str(words.tokens[at]) for at in words.names}
    for at in sorted(words.names):
        name = str(words.tokens[at])
        lower = name[0].lower() + name[1:]
        with words.looking_ahead():
            words.at = at
            opens = not at or words.tokens[at - 1].type == "STOP" or words.starts_line()
        if opens and lower != name and lower in typed:
            raise words.error(
                f"Names keep their case, so {name[:40]!r} is not {lower[:40]!r}. Write "
                f'{lower[:40]} for the same proposition, or "{name[:40]}" for another.',
                at,
            )


def _continues(words: Words, separator: str) -> bool:
    """Whether the separator comes next, and then an item rather than a new clause."""
    with words.looking_ahead():
        if not (words.accept(separator) and sees_condition(words)):
            return False
        if separator == "or":
            return True
        if sees_command(words) or words.sees(*v.THEN, *v.EACH_RISE, *v.WHILE, "but"):
            return False
        if words.token.lower() in v.VAGUE:
            return True
        _literal(words)
        while words.accept("or|then") and sees_condition(words) and not sees_command(words):
            _literal(words)
        return not words.sees(*v.PATTERN_VERBS)


def _literal(words: Words) -> str:
    negation = "!" if words.accept("not") else ""
    words.accept("the")
    if words.sees("("):
        return negation + _bracketed(words)
    if words.token.lower() in v.VAGUE:
        raise _vague(words)
    if not sees_condition(words) or words.sees("not|the"):
        raise words.lost()
    words.names.add(words.at)
    words.at += 1
    return negation + _spelt(words.tokens[words.at - 1])


def _vague(words: Words) -> SpecError:
    word = str(words.token)
    return words.error(
        f"The grammar cannot tell what {word!r} stands for. Name the proposition; "
        f'for one of that name, write "{word}".'
    )


def _bracketed(words: Words) -> str:
    first, depth = words.at, 0
    while not words.finished and (depth or words.at == first):
        depth += (words.token.type == "OPEN") - (words.token.type == "CLOSE")
        if words.token.type == "ATOM":
            words.names.add(words.at)
        words.at += 1
    start, end = span(words.tokens[first])[0], span(words.tokens[words.at - 1])[1]
    inside = Source(words.source.text[start:end])
    try:
        read_guard(inside, PROPOSITIONAL)
    except PlacedError as error:
        start, end = start + error.start, start + error.end
        raise replace(error, text=words.source.text, start=start, end=end) from None
    return "".join(map(_spelt, scan(inside, PROPOSITIONAL)))


def _spelt(token: Token) -> str:
    if token.type == "ATOM":
        return spell_atom(token.value.name(), LTL)
    return _PLAIN.get(token.type, token.type.lower())
