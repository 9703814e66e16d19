"""Reading one name: a declared one, an atom, or several words that can only be a name."""

import re
from dataclasses import replace

from lark import Token

from rewardspec.errors import SpecError, did_you_mean
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.verbs import VERBS
from rewardspec.languages.english.words import Words
from rewardspec.languages.logic.temporal import read_guard
from rewardspec.languages.syntax.lexicons import LTL, PROPOSITIONAL
from rewardspec.languages.syntax.parsing import span
from rewardspec.languages.syntax.scanner import scan, spell_atom
from rewardspec.languages.syntax.source import PlacedError, Source

_PLAIN = {"NOT": "!", "AND": " & ", "OR": " | ", "IMPLIES": " -> ", "IFF": " <-> "}
_PLAIN |= {"OPEN": "(", "CLOSE": ")"}
_VERBS = ("reach", "visit", "get", "collect", "avoid", "keep", "never", "always", "eventually")
_WORD = re.compile(r"[^\W\d]\w*")
_LONGEST_SHARING = 12  # words between the first adjective and the noun that it shares
_AFTER_COUNT = (*v.TIMES, *v.SEPARATE_TIMES, *v.STEPS, "or more|less|fewer")


def sees_name(words: Words) -> bool:
    is_atom = words.token.type == "ATOM" and words.word() not in v.RESERVED
    return is_atom or words.at in words.declared.mentions


def sees_sure_name(words: Words) -> bool:
    """Whether a name comes next that needs no comma before it: declared, or one letter."""
    if words.declared:
        return words.at in words.declared.mentions
    return len(words.word()) == 1 and words.word().isalpha()


def read_name(words: Words, *, may_be_verb: bool = False) -> str:
    """A name as LTLf spells it. With `may_be_verb`, a command could stand here too."""
    words.mentioned.append(_pronoun(words) or _name(words, may_be_verb))
    return words.mentioned[-1]


def _pronoun(words: Words) -> str:
    """In `never visit it again` and `go there twice`, if the text has named only one place."""
    if words.word() not in ("it", "there") or words.at in words.declared.mentions:
        return ""
    with words.looking_ahead():
        words.at += 1
        counts = (
            *v.AGAIN,
            *v.BOUNDS,
            *v.RELATIONS,
            *v.MULTIPLES,
            *v.ORDINALS,
            "no more|less|fewer",
        )
        is_counted = not words.starts_line() and (words.sees(*counts) or words.sees_number())
    if not is_counted or len(set(words.mentioned)) != 1:
        return ""
    words.at += 1
    return words.mentioned[0]


def _name(words: Words, may_be_verb: bool) -> str:
    if words.at not in words.declared.mentions:
        words.tries(lambda: words.accept(*v.PART_OF) and (sees_name(words) or words.sees("the")))
        words.accept(*v.WHICH_IS)
        words.tries(lambda: words.accept(*v.KIND_OF_PLACE) and _is_bare_name(words))
    has_article = _accept_article(words)
    first = words.at
    if words.sees("("):
        return _bracketed(words)
    if words.word() in v.VAGUE and first not in words.declared.mentions:
        raise _vague(words)
    if not sees_name(words):
        raise words.lost()
    may_be_verb &= not has_article
    if name := _described(words):
        return spell_atom(name, LTL)
    if words.declared:
        return spell_atom(_declared(words, may_be_verb), LTL)
    if name := _several_words(words, has_article, may_be_verb) or _sharing_a_noun(words):
        return spell_atom(name, LTL)
    if may_be_verb:
        _refuse_unknown_verb(words)
    words.names.add(first)
    words.at += 1
    return _spelt(words.tokens[first])


def _is_bare_name(words: Words) -> bool:
    """In `landmark a`, where `a` is declared and `landmark_a` is not; or `landmarks a and b`."""
    is_kind = bool(words.declared) or (words.word(-1).endswith("s") and not words.in_lead)
    return is_kind and sees_sure_name(words) and not words.starts_line()


def _accept_article(words: Words) -> bool:
    if words.accept("the"):
        return True
    if words.word() not in ("a", "an") or words.at in words.declared.mentions:
        return False
    with words.looking_ahead():
        words.at += 1
        is_noun = words.word() in v.NOUNS and not _opens_pattern(words, words.at + 1)
        is_name = sees_sure_name(words) if words.declared else is_noun or _length(words, True)
        is_article = bool(is_name) and not words.starts_line()
    words.at += is_article
    return is_article


def _declared(words: Words, may_be_verb: bool) -> str:
    first, token = words.at, words.token
    if mention := words.declared.mentions.get(first):
        name, *others = words.declared.spelt(words.text(first, mention.end)) or mention.names
        if others:
            problem = f"This may be {name!r} or {others[0]!r}. Spell it as it was declared."
            raise words.error(problem, first, mention.end)
        words.at = mention.end
        return name
    if words.declared.has(token.value.name()):
        words.at += 1
        return str(token.value.name())
    if shared := _sharing_a_noun(words):
        return shared
    if may_be_verb:
        _refuse_unknown_verb(words)
    end = first + 1
    while _is_plain(words, end) and (
        (word := words.word(end - first)) in v.NOUNS or word not in v.GRAMMAR
    ):
        end += 1
    name = words.text(first, end) if end > first + 1 else token.value.name()
    raise words.error(_undeclared(words, name), first, end)


def _undeclared(words: Words, name: str) -> str:
    known = () if words.is_attempting else words.declared.names or ()
    hint = did_you_mean(name.replace(" ", "_"), known)
    return f"{name[:80]!r} is not among the declared propositions.{hint}"


def _is_plain(words: Words, at: int) -> bool:
    """Whether a token is an unreserved word, on the same line as the one before it."""
    with words.looking_ahead():
        is_first, words.at = at == words.at, at
        word = words.word()
        is_free = word not in v.RESERVED and word not in v.VAGUE and words.token.type == "ATOM"
        return is_free and bool(_WORD.fullmatch(word)) and (is_first or not words.starts_line())


def _length(words: Words, has_article: bool, may_be_verb: bool = False) -> int:
    """How many words the name has that comes next, if it has several."""
    first, word, length = words.at, words.word(), 0
    while words.word(length) in v.MODIFIERS and _is_plain(words, first + length):
        length += 1
    could_act = not has_article and (may_be_verb or word.endswith("ing"))
    is_function_word = (
        len(word) == 1 or word in v.POINTERS | v.FUNCTION_WORDS or words.sees(*v.AFTER_VERB)
    )
    if not (length or is_function_word or (could_act and word not in v.NOUNS)):
        length = int(words.word(1) in v.NOUNS and _is_plain(words, first))
    if words.word(length) not in v.NOUNS or not _is_plain(words, first + length):
        return 0
    with words.looking_ahead():
        words.at += length + 1
        if words.word().isdigit() and not words.starts_line():
            words.at += 1
            length += not words.sees(*_AFTER_COUNT)
    return length + 1 if length and not _opens_pattern(words, first + length + 1) else 0


def _opens_pattern(words: Words, at: int) -> bool:
    """Whether, as in `if alarm key precedes door`, the word before `at` ends no trigger."""
    with words.looking_ahead():
        words.at = at
        while words.in_lead and words.accept("or|then") and sees_name(words):
            words.at += 1
        return words.in_lead and words.sees(*v.PATTERN_VERBS)


def _several_words(words: Words, has_article: bool, may_be_verb: bool) -> str:
    points = words.word() in v.POINTERS and len(words.word()) > 1 and words.word(1) in v.NOUNS
    if points and _is_plain(words, words.at + 1) and not _opens_pattern(words, words.at + 2):
        raise _vague(words)
    length = _length(words, has_article, may_be_verb)
    name = "_".join(map(words.word, range(length)))
    words.at += length
    return name


def _sharing_a_noun(words: Words) -> str:
    """In `the red or blue room`, the first name is `red_room`."""
    adjective, name = words.word(), ""
    if not (words.declared or adjective in v.MODIFIERS):
        return ""
    with words.looking_ahead():
        for _ in range(_LONGEST_SHARING):
            words.at += 1
            if not words.accept(",? or|and", ",") or words.starts_line():
                return ""
            words.accept("the")
            if noun := _noun(words):
                break
    if not words.declared:
        name = noun and f"{adjective}_{noun}"
    elif noun:
        name = next(iter(words.declared.spelt(f"{adjective} {noun}")), "")
    words.at += bool(name)
    return name


def _described(words: Words) -> str:
    """In `the room that is blue` and `a room that is not blue`, the name is `blue_room`."""
    before = [words.word(-back) for back in range(1, 5)]
    back = next((at for at, word in enumerate(before[:-1]) if word in ("that", "which")), None)
    if back is None or (noun := before[back + 1].removesuffix("s")) not in v.NOUNS:
        return ""
    if words.declared:
        name = next(iter(words.declared.spelt(f"{words.word()} {noun}")), "")
    else:
        name = f"{words.word()}_{noun}" if words.word() in v.MODIFIERS else ""
    if not name or words.word(1) == noun:
        return ""
    words.at += 1
    return name


def _noun(words: Words) -> str:
    """The last word of the name that comes next, if it has an adjective before it."""
    if mention := words.declared.mentions.get(words.at):
        return words.tokens[mention.end - 1].lower() if mention.end > words.at + 1 else ""
    length = 0 if words.declared or words.word() not in v.MODIFIERS else _length(words, True)
    return words.word(length - 1) if length else ""


def _refuse_unknown_verb(words: Words) -> None:
    """In `then teleport to shed` and `never open door`, the first word is no name."""
    first, word = words.at, words.word()
    if (
        len(word) == 1
        or words.sees(*v.COURTESY, *v.AGENT)
        or not _is_plain(words, first)
        or (word in v.NOUNS and not words.declared)
    ):
        return
    with words.looking_ahead():
        words.at += 1
        if words.ends_sentence() or words.sees(*v.AFTER_NAME):
            return
        after = words.word()
        is_adverb = after.endswith(("ly", "s") if first == words.clause_start else "ly")
        is_known = after in v.GRAMMAR or words.sees_number()
        is_object = after in v.NOUNS or (sees_name(words) and not (is_known or is_adverb))
        if words.declared and not (sees_sure_name(words) or words.sees(*v.AFTER_VERB)):
            return
        if not (is_object or sees_sure_name(words) or words.sees(*v.AFTER_VERB)):
            return
        if _opens_pattern(words, words.at + 1):
            return
    if word in VERBS:
        raise words.lost(first + 1)
    raise words.error(
        f"The grammar has no verb {word[:40]!r}.{did_you_mean(word, VERBS, 0.75)} Use one such as "
        "'reach', 'go to', 'go through', 'get' or 'avoid'. If it is a name, put 'the' before it.",
        first,
    )


def _vague(words: Words) -> SpecError:
    word = str(words.token)
    return words.error(
        f"The grammar cannot tell what {word!r} stands for. Name the proposition; "
        f'for one of that name, write "{word}".'
    )


def _bracketed(words: Words) -> str:
    first, depth = words.at, 0
    while not words.finished and (depth or words.at == first):
        token = words.token
        depth += (token.type == "OPEN") - (token.type == "CLOSE")
        if token.type == "ATOM":
            words.names.add(words.at)
        words.at += 1
    start, end = words.span(first, words.at)
    inside = Source(words.source.text[start:end])
    try:
        read_guard(inside, PROPOSITIONAL)
    except PlacedError as error:
        start, end = start + error.start, start + error.end
        raise replace(error, text=words.source.text, start=start, end=end) from None
    for at in range(first, words.at if words.declared else first):
        token = words.tokens[at]
        if token.type == "ATOM" and not words.declared.has(token.value.name()):
            raise words.error(_undeclared(words, token.value.name()), at)
    return "".join(map(_spelt, scan(inside, PROPOSITIONAL)))


def _spelt(token: Token) -> str:
    if token.type == "ATOM":
        return spell_atom(token.value.name(), LTL)
    return _PLAIN.get(token.type, token.type.lower())


def refuse_command(words: Words) -> None:
    """Where both a name and a command may stand, `repeat` or `avoid(lava)` could be either."""
    token = words.token
    if token.type != "ATOM" or not token[0].isalpha() or token.value.relation:
        return
    word = token.value.head.lower()
    is_command = word in (_VERBS if token.value.arguments else v.COMMANDS)
    if is_command and words.at not in words.declared.mentions and not _length(words, False, True):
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
