"""The verbs of controlled English, as a table. One row gives a verb in all of its forms."""

from dataclasses import dataclass
from enum import Enum, auto


class Role(Enum):
    """What a verb says of the place that follows it."""

    ARRIVE = auto()  # `go to`: one can stay there
    HANDLE = auto()  # `pick up`: it may happen anew on each step
    GO_ON = auto()  # `continue to`: it comes after the goal before
    PASS = auto()  # `go through`: it comes before the next goal
    START = auto()  # `go from`: it comes first


TO = "to|into|onto|towards|toward"
THROUGH = "through|thru|via|across|past"
_MOVE = """go get come move navigate travel walk head run drive fly swim roll crawl step pass cross
journey venture maneuver manoeuvre steer climb ascend descend relocate proceed continue advance
hurry rush jog wander"""
_HEADING = "away|ahead|forward|forwards|left|north|south|east|west|upstairs|downstairs"
_MANNER = f"straight|directly|right|quickly|first? {_HEADING}?"
_OWN_WAY = "your|its|a|the way|path|route"
ROUTE = "a|the|any? shortest|quickest|fastest|direct? path|route|way"
_AND_LEAVE = "and then? leave|leaves|leaving|left|exit|exits|exiting|exited"
_SPOT = "room|location|position|spot"
HERE = (f"this|your current|starting? {_SPOT}", f"the current|starting {_SPOT}")
_WHEREVER = "anywhere|somewhere in|on|inside|within"
_IT = "the? robot|agent|drone"
_LEADS = "that|which goes|passes|leads|runs"

# The verbs, what follows each of them, and their role. The longest phrase that fits is taken.
_TABLE = (
    ("reach visit enter reenter revisit access", ("", _WHEREVER), Role.ARRIVE),
    ("find locate see observe explore tour approach", ("",), Role.ARRIVE),
    (
        _MOVE,
        (
            f"{_MANNER} back|over|up|down|out|in|along|around|across? {TO}",
            f"{_MANNER} {TO} {_WHEREVER}",
            f"{_MANNER} {TO} or {TO}|{THROUGH}",
            f"{_MANNER} {TO} and {TO}|enter",
            f"{_MANNER} {TO} any room|place|point|spot in|on|of",
            f"{_MANNER} until|till you|it reach|reaches|enter|enters",
            f"{_MANNER} until|till you|it get|gets|come|comes|arrive|arrives|are|is to|in|at|into",
            "into to",
            "in|inside or through",
            f"{_MANNER} in|inside",
            "inside of",
            *(f"from|out of? {here} and? {TO}" for here in HERE),
            f"from here {TO}",
            f"all the way {TO}",
        ),
        Role.ARRIVE,
    ),
    ("step land", ("on",), Role.ARRIVE),
    ("set step", ("foot in|on|inside|into",), Role.ARRIVE),
    ("check", ("out",), Role.ARRIVE),
    ("be", ("at|in|on|inside",), Role.ARRIVE),
    ("go", ("and? visit|find|reach|enter|see",), Role.ARRIVE),
    ("take bring move send drive guide lead navigate", (f"me|us {TO}", f"{_IT} {TO}"), Role.ARRIVE),
    ("head look search aim", ("for",), Role.ARRIVE),
    ("return enter", (TO,), Role.ARRIVE),
    ("enter", ("in|inside", "or pass|cross|use through?"), Role.ARRIVE),
    (_MOVE, ("forward|ahead|straight|towards|toward and enter",), Role.ARRIVE),
    ("arrive", ("at|in|on",), Role.ARRIVE),
    ("stop drop swing", ("by",), Role.ARRIVE),
    ("stop", ("off? at|in",), Role.ARRIVE),
    ("drop", ("in at|on",), Role.ARRIVE),
    ("make", ("a stop at|in|by",), Role.ARRIVE),
    ("make find work navigate", (f"{_OWN_WAY} back|over? {TO}",), Role.ARRIVE),
    ("make", (f"it {TO}",), Role.ARRIVE),
    ("take follow use choose find", (f"{ROUTE} {TO}", f"{ROUTE} {_LEADS} {TO}"), Role.ARRIVE),
    ("direct get take bring move", (f"yourself|itself {TO}",), Role.ARRIVE),
    ("pay make", ("a|any single? visit|visits|trip to",), Role.ARRIVE),
    ("get collect touch hit fetch grab take", ("",), Role.HANDLE),
    ("pick", ("up",), Role.HANDLE),
    ("proceed continue advance exit", (f"{_MANNER} on|out? {TO}",), Role.GO_ON),
    ("move go carry head", (f"on {TO}",), Role.GO_ON),
    ("walk go move pass", (f"on? through {TO}",), Role.GO_ON),
    ("continue", (f"going|moving|walking|heading {TO}",), Role.GO_ON),
    (
        "continue proceed",
        ("on|going|moving|walking? until the", "on|going|moving|walking? until you reach|enter"),
        Role.GO_ON,
    ),
    ("end finish", ("up? at|in|on|with",), Role.GO_ON),
    (f"{_MOVE} cut", (f"{_MANNER} {THROUGH}", "by way of"), Role.PASS),
    ("pass go walk", ("by",), Role.PASS),
    ("move send drive", (f"{_IT} {THROUGH}",), Role.PASS),
    (_MOVE, (f"{TO} and {THROUGH}",), Role.PASS),
    ("cross traverse pass use", ("",), Role.PASS),
    ("visit enter reach", (_AND_LEAVE,), Role.PASS),
    (_MOVE, (f"{TO} {_AND_LEAVE}", "in|into and out of"), Role.PASS),
    ("make find work", (f"{_OWN_WAY} {THROUGH}",), Role.PASS),
    (
        "take follow use choose find",
        (f"{ROUTE} {THROUGH}", f"{ROUTE} {_LEADS} {THROUGH}"),
        Role.PASS,
    ),
    (_MOVE, (f"{_MANNER} from",), Role.START),
    ("start begin", ("off? at|in|on|from|with",), Role.START),
    ("make", (f"{_OWN_WAY} from",), Role.START),
)
_IRREGULAR = {
    "go": "goes going gone|went",
    "get": "gets getting got|gotten",
    "come": "comes coming came|come",
    "run": "runs running ran|run",
    "drive": "drives driving drove|driven",
    "fly": "flies flying flew|flown",
    "swim": "swims swimming swam|swum",
    "make": "makes making made",
    "find": "finds finding found",
    "take": "takes taking took|taken",
    "choose": "chooses choosing chose|chosen",
    "bring": "brings bringing brought",
    "pay": "pays paying paid",
    "see": "sees seeing saw|seen",
    "set": "sets setting set",
    "be": "be being been",
    "send": "sends sending sent",
    "hit": "hits hitting hit",
    "cut": "cuts cutting cut",
    "swing": "swings swinging swung",
    "begin": "begins beginning began|begun",
    "hurry": "hurries hurrying hurried",
    "jog": "jogs jogging jogged",
    "lead": "leads leading led",
    "carry": "carries carrying carried",
    "travel": "travels traveling|travelling traveled|travelled",
    "step": "steps stepping stepped",
    "stop": "stops stopping stopped",
    "drop": "drops dropping dropped",
    "grab": "grabs grabbing grabbed",
}


@dataclass(frozen=True)
class Form:
    """One form of every verb: its phrases, the role of each, and the phrase for `go there`."""

    phrases: tuple[str, ...]
    roles: dict[str, Role]
    there: str


def _forms(verb: str) -> list[str]:
    """`go` and `goes`; `going`; `gone` and `went`."""
    stem, plural = verb.removesuffix("e"), "es" if verb.endswith(("s", "sh", "ch")) else "s"
    third, ing, past = _IRREGULAR.get(verb, f"{verb}{plural} {stem}ing {stem}ed").split()
    return [f"{verb}|{third}", ing, past]


def _form(index: int) -> Form:
    roles = {
        f"{'|'.join(_forms(verb)[index] for verb in verbs.split())} {ending}".strip(): role
        for verbs, endings, role in _TABLE
        for ending in endings
    }
    moves = "|".join(_forms(verb)[index] for verb in (*_MOVE.split(), "return"))
    return Form(tuple(roles), roles, f"{moves} back? there")


REACH, REACHING, REACHED = map(_form, range(3))
VERBS = frozenset(verb for verbs, _, _ in _TABLE for verb in verbs.split())
