"""Controlled English against a direct reading of each phrase on slices of a trace."""

import itertools
import random
import re

import pytest
from support.temporal import prefixes

import rewardspec as rs
from rewardspec.languages import front_end
from rewardspec.languages.english.vocabulary import PHRASES
from rewardspec.languages.syntax.source import Source

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")


def times(name, steps):
    return [time for time, label in enumerate(steps) if name in label]


def pairs(first, second, steps):
    return [(i, j) for i in times(first, steps) for j in times(second, steps) if i < j]


def runs(name, steps):
    return sum(holds for holds, _ in itertools.groupby(name in label for label in steps))


PATTERNS = {
    "never p": lambda w: not times("p", w),
    "always p": lambda w: len(times("p", w)) == len(w),
    "eventually p": lambda w: bool(times("p", w)),
    "p occurs at most 2 times": lambda w: runs("p", w) <= 2,
    "s precedes p": lambda w: all(times("s", w[: i + 1]) for i in times("p", w)),
    "s responds to p": lambda w: all(times("s", w[i:]) for i in times("p", w)),
    "s then t precedes p": lambda w: all(pairs("s", "t", w[: i + 1]) for i in times("p", w)),
    "p precedes s then t": lambda w: all(times("p", w[: i + 1]) for i, _ in pairs("s", "t", w)),
    "s then t responds to p": lambda w: all(pairs("s", "t", w[i:]) for i in times("p", w)),
    "p responds to s then t": lambda w: all(
        any(k > i and times("p", w[k:]) for k in times("t", w)) for i, _ in pairs("s", "t", w)
    ),
    "s then t responds to p without z": lambda w: all(
        any(not times("z", w[i:][j:k]) for j, k in pairs("s", "t", w[i:])) for i in times("p", w)
    ),
}


def opened(trace, must_close):
    for i in times("q", trace):
        closes = times("r", trace[i:])
        if closes[:1] != [0] and (closes or not must_close):
            yield trace[i:][: closes[0] if closes else None]


SCOPES = {
    "": lambda trace: [trace],
    "before r": lambda trace: [trace[:i] for i in times("r", trace)[:1]],
    "after q": lambda trace: [trace[i:] for i in times("q", trace)[:1]],
    "between q and r": lambda trace: opened(trace, True),
    "after q until r": lambda trace: opened(trace, False),
}


def assert_reads_as(sentence, meaning, atoms):
    machine, rng = rs.compile(sentence, "english"), random.Random(sentence)
    for _ in range(120):
        density = rng.choice([0.2, 0.4])
        trace = [{atom for atom in atoms if rng.random() < density} for _ in range(8)]
        assert machine.run(trace) == [meaning(prefix) for prefix in prefixes(trace)], trace


@pytest.mark.parametrize(("pattern", "scope"), list(itertools.product(PATTERNS, SCOPES)))
def test_the_55_dwyer_patterns(pattern, scope):
    def meaning(trace):
        return all(map(PATTERNS[pattern], SCOPES[scope](trace)))

    assert_reads_as(f"{pattern} {scope}", meaning, "pqrstz")


def rises(name, steps):
    return [i for i in times(name, steps) if i - 1 not in times(name, steps)]


def before(name, steps):
    return steps[: (times(name, steps) or [None])[0]]


def stays(steps):
    return all("b" in label for label in before("c", steps))


TASKS = {
    "reach a, then b": lambda w: bool(pairs("a", "b", w)),
    "Visit a and b in any order, then go to the c.": lambda w: bool(
        pairs("a", "c", w) and pairs("b", "c", w)
    ),
    "reach a, b and c at the same time": lambda w: {"a", "b", "c"} in w,
    "reach a or b while avoiding c": lambda w: (
        bool(times("a", w) + times("b", w)) and not times("c", w)
    ),
    "reach a within 3 steps": lambda w: bool(times("a", w[:3])),
    "reach a then b while avoiding c within 4 steps in total": lambda w: (
        bool(pairs("a", "b", w[:4])) and not times("c", w)
    ),
    "reach a, then b within two more steps": lambda w: any(
        j - i <= 2 for i, j in pairs("a", "b", w)
    ),
    "reach a at least 3 times within 6 steps": lambda w: len(times("a", w[:6])) >= 3,
    "reach a twice, then b": lambda w: any(len(times("a", w[:j])) >= 2 for j in times("b", w)),
    "reach (a and not b)\nnever c": lambda w: (
        any(s & {"a", "b"} == {"a"} for s in w) and not times("c", w)
    ),
    "if a, stay in b until c": lambda w: all(stays(w[i:]) for i in rises("a", w)),
    "whenever a, reach b within 2 steps": lambda w: all(
        times("b", w[i : i + 3]) for i in times("a", w)
    ),
    "whenever a then reach b next": lambda w: all(
        times("b", w[i + 1 : i + 2]) for i in times("a", w)
    ),
    "avoid a for 3 steps.\r\nafter b, eventually c": lambda w: (
        not times("a", w[:3]) and all(times("c", w[i:]) for i in times("b", w)[:1])
    ),
    "get a before b": lambda w: bool(times("a", before("b", w))),
    "avoid a before b": lambda w: not times("a", before("b", w)),
    "avoid a between b and c": lambda w: (
        not any(times("a", before("c", w[i:])) for i in times("b", w))
    ),
    "before c, reach a twice, then b": lambda w: any(
        len(times("a", w[:j])) >= 2 for j in times("b", before("c", w))
    ),
    "after a, reach b within 2 steps": lambda w: all(
        times("b", w[i : i + 3]) for i in times("a", w)[:1]
    ),
    "after a until c, reach b": lambda w: all(
        "c" in w[i] or times("b", before("c", w[i:])) for i in times("a", w)
    ),
    "whenever a, reach b within 2 steps while avoiding c": lambda w: all(
        times("b", before("c", w[i : i + 3])) for i in times("a", w)
    ),
    "reach a 2 times in a row, then b": lambda w: any(
        i - 1 in times("a", w) for i, _ in pairs("a", "b", w)
    ),
    "stay in a while b": lambda w: all("a" in label for label in w if "b" in label),
}


@pytest.mark.parametrize("sentence", TASKS)
def test_task_phrases(sentence):
    assert_reads_as(sentence, TASKS[sentence], "abc")


def test_every_phrase_that_errors_suggest_is_in_the_grammar_and_shows_its_formula():
    for phrase in PHRASES:
        machine = rs.compile(re.sub(r"\bN\b", "3", phrase), "english")
        (reward,) = machine.rewards
        assert (
            rs.diff(machine, rs.compile(reward.understood, "ltl" if reward.laps else "ltlf"))
            is None
        )


def test_atoms_are_those_of_every_language():
    machine = rs.compile('reach "red key", then x > 0.5, then at(hall), then start.', "english")
    assert machine.propositions == ("at(hall)", "red key", "start", "x > 0.5")


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("reach wood and iron", "in any order"),
        ("reach wood in whichever order", "nearest phrases are: 'reach A and B in any order'"),
        ("key comes before door", "nearest phrases"),
        ("reach the rusty old key", "Put quotes"),
        ("never a and", "not finished"),
        ("reach a within many steps", "whole number"),
        ("never not a or b", "two readings"),
        ("reach (a & )", "column 12"),
        ("", "not finished"),
        ("reach a, then b, then repeat", "column 23: 'repeat' reads as a command.*golog"),
        ("reach a, then stop", "reads as a command.*ends=True"),
        ("avoid lava and survive", "reads as a command"),
        ("avoid lava and reach(goal)", "space before the bracket"),
        ("reach a, then visit it", "what 'it' stands for"),
        ("avoid everything", "stands for"),
        ("reach goal and stay there", "Name the place"),
        ("reach a, then avoid b", "`after a, avoid lava`"),
        ("reach a while avoiding b, then c", "cover the whole task"),
        ("reach a. Then b while avoiding c.", "last goal or the whole task"),
        ("reach a, then b before c", "last goal or the whole task"),
        ("reach a. reach b. Then c.", "last task or all of them"),
        ("if a, reach b. Then c.", "column 16: 'then' goes on from a task"),
        ("never a\nafter b\nnever c", "line 2, column 1.*above.*below"),
        ("avoid a until b, stay in c", "full stop"),
        ("reach a\nreach b\nthen c", "line 3.*last task or all of them"),
        ("reach door without key", "`without touching key`.*and not key"),
        ("avoid a and not b", "two readings"),
        ("if a, stay in b while c", "first break or apply for good"),
        ("avoid door until key and gem", r"\(key and gem\)"),
        ("reach a or b and c in any order", "two readings"),
        ("Key precedes door. Reach key.", "keep their case"),
        ("won't touch lava", 'no "won\'t" here'),
        ("reach x > 3. @", "column 14.*\n  reach x > 3. @"),
        ("1. reach a\n2. reach b", "no '1' here"),
    ],
)
def test_no_guesses(sentence, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.compile(sentence, "english")


@pytest.mark.parametrize(
    ("typed", "means"),
    [
        ("Reach x > 3. Never y < 0.5. Reach z = 2.", "F x > 3 & G !(y < 0.5) & F z = 2"),
        ('reach (x > 3. & y), then "room 1. a"', 'F(x > 3 & y & X F "room 1. a")'),
        ("never a\nafter b, eventually c", "G !a & (!b W (b & F c))"),
        ("never a\nafter b", "!b W (b & G !a)"),
        ("reach a\nbefore b, never c", "F a & (F b -> !c U b)"),
        ("avoid a\nwhile b, stay in c", "G !a & G(b -> c)"),
        ("- reach a\n- avoid b", "F a & G !b"),
        ("avoid lava, water, and fire until boots", "(!lava & !water & !fire) W boots"),
        ("avoid a and b at the same time", "G !(a & b)"),
        ("avoid lava and key precedes door", "G !lava & (!door W key)"),
        ("avoid lava and enter goal", "G !lava & F goal"),
        ("never enter\nkey precedes door", "G !enter & (!door W key)"),
        ("always a and b", "G(a & b)"),
        ("reach a 3 times", "F(a & X F(a & X F a))"),
        ("visit a at most once", "G(a -> a W G !a)"),
        ("Reach a. Then b. After that, go to c.", "F(a & X F(b & X F c))"),
        ("First get a, then b, and finally reach c.", "F(a & X F(b & X F c))"),
        ("visit a, b and c in that order", "F(a & X F(b & X F c))"),
        ('reach a, then "stop", then reach end', "F(a & X F(stop & X F end))"),
        ("reach either a, b or c", "F(a | b | c)"),
        ("get the key before entering the door", "!door U (key & !door)"),
        ("after key, reach door", "!key W (key & F door)"),
        ("whenever key and not door, reach goal", "G(key & !door -> F goal)"),
        ("whenever a, avoid b before c", "G(a -> !b W c)"),
        ("whenever a, reach b and whenever c, reach d", "G(a -> F b) & G(c -> F d)"),
        ("reach goal without touching lava or water", "F goal & G !lava & G !water"),
        ("reach a while avoiding b and staying in c", "F a & G !b & G c"),
        ("reach a\nthen b without falling", "F(a & X F b) & G !falling"),
        ("reach goal, avoid lava", "F goal & G !lava"),
        ("Don't touch lava. Don’t enter the pit.", "G !lava & G !pit"),
        ("The agent must reach the goal but must not hit a.", "F goal & G !a"),
        ("keep away from lava until key is collected", "!lava W key"),
    ],
)
def test_as_people_type_it(typed, means):
    machine, expected = rs.compile(typed, "english"), rs.compile(means)
    assert machine.propositions == expected.propositions
    assert rs.diff(machine, expected) is None


@pytest.mark.parametrize(
    "sentence",
    [
        "whenever a, reach b and avoid c",
        "if a, reach b, and reach c",
        "if a, reach b, never c",
        "whenever a,\n  reach b\n  avoid c",
        "after a, never b and never c",
        "never a and never b after c",
        "avoid a and stay in b until c",
        "when night, stay in shelter",
        "if a and b, avoid c",
        "whenever a, never b",
        "if a then b",
        "reach goal and stay in goal",
        "eventually goal and stay in goal",
        "Reach goal. Stay in goal for 3 steps.",
        "reach goal and stay in safe",
        "reach a and avoid b for 3 steps",
        "get coffee and go to office",
        "reach a and b",
        "reach door after key",
        "never a and b",
        "don't touch a and b",
    ],
)
def test_ambiguous_text_is_refused_with_a_spelling_for_each_reading(sentence):
    with pytest.raises(rs.SpecError, match=r"line \d+, column \d+") as caught:
        rs.compile(sentence, "english")
    first, *others = (rs.compile(t, "english") for t in re.findall("`(.*?)`", str(caught.value)))
    assert others
    assert all(rs.diff(first, other) for other in others)


def test_a_later_deadline_says_when_it_starts():
    with pytest.raises(rs.SpecError, match=r"within 5 more steps.*within 5 steps in total"):
        rs.compile("reach a, then b within 5 steps", "english")


def test_a_text_that_was_read_before_is_judged_by_the_present_names_and_limits():
    text = "visit red room at most 3 times"
    assert rs.compile(text, "english").propositions == ("red_room",)
    assert rs.compile(text, "english", propositions=["RedRoom"]).propositions == ("RedRoom",)
    assert not front_end("english").is_infinite(Source(text))
    with rs.limits(max_depth=5), pytest.raises(rs.LimitError):
        front_end("english").is_infinite(Source(text))
