"""English as people speak it: routes, counts and names of several words."""

import itertools
import json
import os
import random
import re
import warnings
from pathlib import Path

import pytest

import rewardspec as rs
from rewardspec.languages import english
from rewardspec.languages.english import verbs, vocabulary
from rewardspec.languages.syntax.source import Source

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

# A walk is a string with one place a step, where "." is nowhere.
WALKS = ["".join(walk) for walk in itertools.product("abc.", repeat=5)]
WALKS += ["".join(random.Random(seed).choices("aab..", k=9)) for seed in range(100)]


def visits(place, walk):
    return sum(here == place for here, _ in itertools.groupby(walk))


def like(pattern):
    return lambda walk: bool(re.match(pattern, walk))


def each_once(walk):
    ends = (end for end in range(1, len(walk) + 1) if re.match(".*a.*b.*c", walk[:end]))
    return any(all(visits(place, walk[:end]) == 1 for place in "abc") for end in ends)


MEANINGS = {
    "go through a to b": like(".*a.*b"),
    "travel to c via b from a": like(".*a.*b.*c"),
    "head to b, but first stop by a": like(".*a.*b"),
    "walk to b after visiting a": like(".*a.*b"),
    "go to a without passing b, then to b": like("[^b]*a.*b"),
    "go to a, then to b avoiding c on the way": like(".*a[^c]*b"),
    "go to a, then b without visiting a again": like("[^a]*a+[^a]*b"),
    "go to a, leave, and come back": like(".*a.*[^a].*a"),
    "visit a, b and c in that exact order": like("[^bc]*a[^c]*b.*c"),
    "visit b, but only after a": like("[^b]*a.*b"),
    "visit a exactly once, then b": like("[^a]*a+[^a]*b"),
    "visit a, then b, then c, each only once": each_once,
    "avoid a until you reach b": like("[^a]*b"),
    "avoid a until you reach b, if ever": like("[^a]*(b|$)"),
    "get to b avoiding a. once you are at b, you may enter a": like("[^a]*b"),
    "never leave a until b": like("a*(b|$)"),
    "visit a exactly twice": lambda walk: visits("a", walk) == 2,
    "visit a at least 3 separate times": lambda walk: visits("a", walk) >= 3,
    "enter a more than twice": lambda walk: visits("a", walk) > 2,
    "do not visit a more than twice": lambda walk: visits("a", walk) <= 2,
    "you may go to a fewer than two times": lambda walk: visits("a", walk) < 2,
    "never enter a less than twice": lambda walk: visits("a", walk) >= 2,
    "visit a between 2 and 3 times": lambda walk: 2 <= visits("a", walk) <= 3,
    "visit a two or three times": lambda walk: 2 <= visits("a", walk) <= 3,
    "visit b after entering a, visit c after entering b": like(".*a.*b.*c"),
    "pass through a twice": lambda walk: visits("a", walk) >= 2,
    "reach a on 3 steps": lambda walk: walk.count("a") >= 3,
    "after you reach a, you must reach b": lambda walk: walk.rfind("a") <= walk.rfind("b"),
    "until you reach b, keep out of a": like("[^a]*b"),
    "drive to a and walk to b": like(".*a.*b"),
    "go to a, then return to a": lambda walk: visits("a", walk) >= 2,
    "go to a, then, without entering b, go to c, then b": like("[^b]*a[^b]*c.*b"),
    "visit c only after b and b only after a": like("[^bc]*a[^c]*b.*c"),
    "go to c. never enter b before a or c before b": like("[^bc]*a[^c]*b.*c"),
    "avoid b until a is reached, then avoid c until you reach b": like("[^b]*a[^c]*b"),
    "go to a before b, then go to b": like("[^b]*a.*b"),
    "head to b avoiding a. after that you may enter a": like("[^a]*b"),
    "head to b. do not enter a until you arrive": like("[^a]*b"),
    "visit a, b and c once each, in that order": each_once,
    "go to a, then b, then c, never entering the same place twice": each_once,
    "visit a at most 3 times but at least twice": lambda walk: 2 <= visits("a", walk) <= 3,
    "go to b right after a": lambda walk: not re.search("a(?!b)", walk),
}


@pytest.mark.parametrize("sentence", MEANINGS)
def test_against_a_direct_reading_of_walks(sentence):
    machine = rs.compile(sentence, "english")
    for walk in WALKS[::3]:
        paid = machine.run([{place} & set(machine.propositions) for place in walk])
        assert paid == [MEANINGS[sentence](walk[: end + 1]) for end in range(len(walk))], walk


A_THEN_B = "F(a & X F b)"
AT_MOST_TWICE = "!F(a & X F(!a & X F(a & X F(!a & X F a))))"
WORDINGS = {
    "F a": [
        "Could you please make your way to a?",
        "Robot, I want you to drive over to a!",
        "a must eventually be visited",
        "make sure that a is reached at some point",
        "move from your room to a",
        "walk until you get to a as fast as you can",
    ],
    A_THEN_B: [
        "go from a to b",
        "go to a and then travel to b",
        "first visit a, and finally b",
        "Go to a. Next, go to b.",
        "go to a first and b second",
        "go to a and continue to b",
        "cross a and enter b",
        "walk through a until you reach b",
        "go to b by way of a",
        "go to b, but make sure to pass through a first",
        "to get to b, go through a",
        "after you reach a, head for b",
        "go to a and once you have been to a go to b",
        "start by visiting a and end at b",
        "first a, then b",
        "go to b after a",
        "leave a and go to b",
        "go to a and pass through it into b",
        "go to a. upon arrival, go to b",
        "when going to b, pass through a",
        "take a route that goes through a to b",
        "go to b with a stop at a",
        "a must be visited and then b must be visited",
    ],
    "F a & F b": [
        "visit both a and b",
        "eventually visit a and eventually visit b",
        "visit a as well as b",
        "visit a and visit b in any order",
        "visit the following in no particular order: a, b",
        "a and b must be visited",
        "a and b both need to be visited",
        "find a and find b",
    ],
    "F a & G !b": [
        "go to a but never b",
        "go to a, but not through b",
        "go to a without passing b",
        "while avoiding b, go to a",
        "avoid b when going to a",
        "go around b to a",
        "go through any room except b to reach a",
        "go to a, making sure not to enter b",
        "go to a as long as you do not enter b",
        "avoid b while you travel to a",
        "go to a by a path that avoids b",
        "follow the route that does not cross b to a",
    ],
    "G !a & G !b": [
        "you are not allowed to enter a or b",
        "visit neither a nor b",
        "a and b are off limits",
        "you can go anywhere but a and b",
        "never let any of a, b happen",
    ],
    "!b W a": [
        "you may visit b only after a",
        "b cannot be entered before a",
        "do not visit b without first visiting a",
        "a must come before b",
    ],
    AT_MOST_TWICE: [
        "visit a no more than two times",
        "you may visit a twice",
        "you can visit a once or twice",
        "visiting a three or more times is forbidden",
        "do not enter a for a third time",
        "make at most 2 visits to a",
        "the number of visits to a must not exceed two",
        "once you have been to a twice, never go there again",
        "after you enter a twice, you cannot go back",
        "make two stops at a at most",
        "a is limited to two visits",
        "never make a third visit to a",
        "you may visit a, but no more than twice",
    ],
    f"F(a & X F(!a & X F a)) & {AT_MOST_TWICE}": [
        "visit a twice, no more and no less",
        "do not visit a more or fewer than two times",
        "a must be visited on exactly two separate occasions",
        "visiting a exactly twice is required",
    ],
    "G(a -> X b)": ["whenever you reach a, go straight to b", "after a, reach b next"],
    "G(a -> F b)": [
        "always visit b after visiting a",
        "reach b whenever a",
        "after each visit to a, go to b",
        "every visit to a must eventually be followed by b",
        "visiting a means that you must visit b later",
    ],
}


@pytest.mark.parametrize("formula", WORDINGS)
def test_wordings_of_one_formula(formula):
    expected = rs.compile(formula)
    for sentence in WORDINGS[formula]:
        assert rs.diff(rs.compile(sentence, "english"), expected) is None, sentence


def understood(sentence, names=None):
    return english.paraphrase(Source(sentence, propositions=names))


def test_every_verb_of_the_table_reads_in_each_form():
    def shortest(phrase, word):
        return " ".join([word, *(s.split("|")[0] for s in phrase.split()[1:] if s[-1] != "?")])

    rng = random.Random(0)
    for form, sentence, formula in [
        (verbs.REACH, "never {} pond", "G !pond"),
        (verbs.REACHING, "avoid {} pond", "G !pond"),
        (verbs.REACHED, "never pond after you have {} shed", "(!shed W (shed & G !pond))"),
    ]:
        for phrase, role in form.roles.items():
            verb = shortest(phrase, rng.choice(phrase.split()[0].split("|")))
            if role is not verbs.Role.START:
                assert understood(sentence.format(verb)) == formula, verb


def test_a_word_of_the_vocabulary_is_still_a_name():
    free = vocabulary.GRAMMAR - vocabulary.RESERVED - vocabulary.VAGUE - vocabulary.COMMANDS
    words = sorted(word for word in free if word.isalpha())
    taken = {"and", "or", "not", "true", "false", "implies", "but", "holds", "sequentially"}
    taken |= {"must", "should", "shall"}
    text = "reach b, then NAME twice. avoid lava and NAME until NAME\nNAME precedes b"
    for word in set(random.Random(1).sample(words, 60)) - taken:
        quoted = text.replace("NAME", f'"{word}"')
        assert understood(text.replace("NAME", word)) == understood(quoted), word


@pytest.mark.parametrize(
    ("sentence", "names", "formula"),
    [
        ("go to the red room", None, "F red_room"),
        ("get a small blue key, then go to room 3", None, "F(small_blue_key & X F room_3)"),
        ("avoid the red or blue room", None, "G !(red_room | blue_room)"),
        ("go to the room that is green", None, "F green_room"),
        ("avoid b and first, reach c", None, "G !(b | first) & F c"),
        ("avoid b and first, reach c", ["b", "c"], "G !b & F c"),
        ("reach sequentially, b and c in any order", None, "F sequentially & F b & F c"),
        ("get b and arrive at the same time", None, "F(b & arrive)"),
        ("do not touch must and reach b", None, "G !must & F b"),
        ("avoid locations a b and c", None, "G !(a | b | c)"),
        ("avoid a before b\nnever c before d", None, "(!a W b) & (F d -> !c W d)"),
        ("visit room 2 times", None, "F(room & X F room)"),
        ("if alarm key precedes door", None, "G(alarm & !Y alarm -> !door W key)"),
        ("go to the Red Room", ["red_room"], "F red_room"),
        ("go to red room, then bay 2", ["RedRoom", "bay2"], "F(RedRoom & X F bay2)"),
        ("avoid wet paint", ["wet paint"], 'G !"wet paint"'),
        (
            "go to first base then next room",
            ["first_base", "next_room"],
            "F(first_base & X F next_room)",
        ),
        (
            "go through end of hall to in box",
            ["end_of_hall", "in_box"],
            "F(end_of_hall & X F in_box)",
        ),
        ("stay at goal. reach at goal", ["at_goal", "goal"], "G goal & F at_goal"),
        ("reach once, then stop", ["once", "stop"], 'F("once" & X F stop)'),
        ("avoid pond shed and yard", ["pond", "shed", "yard"], "G !(pond | shed | yard)"),
        ("go through the path to shed", ["path", "shed"], "F(path & X F shed)"),
        ("reach x > 3 via landmark a", ["x", "a"], "F(a & X F x > 3)"),
    ],
)
def test_names(sentence, names, formula):
    machine, expected = rs.compile(sentence, "english", propositions=names), rs.compile(formula)
    assert machine.propositions == expected.propositions
    assert rs.diff(machine, expected) is None


@pytest.mark.parametrize(
    ("marked", "names", "message"),
    [
        ("keep [going] between shed and pond", None, "keep visiting"),
        ("keep [shuttling] between shed and pond", None, "keep visiting"),
        ("go to yard and then [teleport] to shed", None, "no verb"),
        ("go to yard and then [travle] to shed", None, "Did you mean 'travel'"),
        ("please [teleport] to shed", None, "no 'teleport'"),
        ("get key, then [unlock] door", None, "no verb"),
        ("do not [smash] the vase", None, "no verb"),
        ("go to shed without [waking] the dog", None, "no verb"),
        ("avoid pond until you [unlock] gate", None, "no 'unlock'"),
        ("[slowly] go to shed", None, "no 'slowly'"),
        ("go [slowly] to shed", None, "no 'slowly'"),
        ("go to shed [slowly]", None, "no 'slowly'"),
        ("get close [to] shed", None, "no 'to'"),
        ("go to the [other] room", None, "stands for"),
        ("go to shed via yard. never visit [it] again", None, "stands for"),
        ("visit shed more than [several] times", None, "no 'several'"),
        ("visit shed more than 2 [steps]", None, "no 'steps'"),
        ("visit shed [once]", None, "at least once.*exactly once"),
        ("never visit shed [exactly] twice", None, "no limit"),
        ("go to shed, then visit pond [at] most twice", None, "sentence of its own"),
        ("go to shed via yard, then [pond]", None, "on the way, or the next goal"),
        ("[you may visit shed]", None, "asks for nothing"),
        ("[always] go to shed", None, "two readings"),
        ("if alarm, [go straight to] shed", None, "how soon"),
        ("get key [and] go to pond", None, "order of these tasks"),
        ("visit both shed and pond [again]", None, "nearest phrases"),
        ("avoid landmark [b]", None, "no 'b'"),
        ("avoid pond [at] most twice", None, "no 'at'"),
        ("until dawn, [go] to shed", None, "plain 'stay in B'"),
        ("go to the [red rom]", ["red_room", "shed"], "Did you mean 'red_room'"),
        ("go to shed via [yard]", ["shed"], "not among the declared"),
        ("reach (shed & [pnod])", ["shed", "pond"], "Did you mean 'pond'"),
        ("go to [RED room]", ["red_room", "Red_Room"], "Spell it as it was declared"),
    ],
)
def test_a_refusal_points_at_its_cause(marked, names, message):
    with pytest.raises(rs.SpecError, match=message) as caught:
        rs.compile(re.sub(r"[\[\]]", "", marked), "english", propositions=names)
    assert (caught.value.start, caught.value.end) == (marked.index("["), marked.index("]") - 1)


def test_damaged_sentences_raise_only_our_errors():
    rng, sentences = random.Random(2), [*MEANINGS, *itertools.chain(*WORDINGS.values())]
    outcomes = set()
    for _ in range(150):
        left, right = (rng.choice(sentences).split() for _ in range(2))
        text = " ".join(left[: rng.randint(0, len(left))] + right[rng.randint(0, len(right)) :])
        try:
            outcomes.add(bool(english.as_ltlf(Source(text))))
        except rs.SpecError as error:
            assert error.text == text and error.message
            outcomes.add(False)
    assert outcomes == {True, False}


def test_commands_that_people_wrote():
    if not (folder := os.environ.get("REWARDSPEC_REFERENCE_DATA")):
        pytest.skip("REWARDSPEC_REFERENCE_DATA is not set")
    lines = (Path(folder) / "english_commands.jsonl").read_text().splitlines()[::5]
    right = silent = 0
    for row in map(json.loads, lines):
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                machine = rs.compile(row["text"], "english", propositions=row["propositions"])
            except rs.SpecError:
                continue
        is_right = rs.diff(machine, rs.compile(row["ltlf"]), exclusive=True) is None
        right, silent = right + is_right, silent + (not is_right and not caught)
    assert right >= 0.6 * len(lines) and silent <= 0.02 * len(lines)
