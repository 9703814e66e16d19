"""Declare's templates, against their wording as statements about positions in a trace."""

import itertools

import pytest
from support.temporal import all_traces, prefixes

import rewardspec as rs
from rewardspec.languages import declare
from rewardspec.languages.declare.templates import BINARY
from rewardspec.languages.logic.composition import keeping_conjuncts
from rewardspec.languages.syntax.source import Source

TRACES = list(all_traces("ab", 4))


def steps(name, trace):
    return [at for at, label in enumerate(trace) if name in label]


def none_between(positions, low, high):
    return not any(low < at < high for at in positions)


# Each takes the steps on which a holds and those on which b does.
RELATIONS = {
    "Choice": lambda a, b: bool(a or b),
    "ExclusiveChoice": lambda a, b: bool(a) != bool(b),
    "RespondedExistence": lambda a, b: not a or bool(b),
    "CoExistence": lambda a, b: bool(a) == bool(b),
    "Response": lambda a, b: all(any(j >= i for j in b) for i in a),
    "AlternateResponse": lambda a, b: all(
        any(j > i and none_between(a, i, j) for j in b) for i in a
    ),
    "ChainResponse": lambda a, b: all(i + 1 in b for i in a),
    "Precedence": lambda a, b: all(any(i <= j for i in a) for j in b),
    "AlternatePrecedence": lambda a, b: all(
        any(i <= j and none_between(b, i - 1, j) for i in a) for j in b
    ),
    "ChainPrecedence": lambda a, b: all(j - 1 in a for j in b),
}
for kind in ("", "Alternate", "Chain"):
    RELATIONS[f"{kind}Succession"] = lambda a, b, kind=kind: (
        RELATIONS[f"{kind}Response"](a, b) and RELATIONS[f"{kind}Precedence"](a, b)
    )
for name in ("CoExistence", "RespondedExistence"):
    RELATIONS[f"Not{name}"] = lambda a, b: not (a and b)
for name in ("Response", "Precedence", "Succession"):
    RELATIONS[f"Not{name}"] = lambda a, b: not any(i <= j for i in a for j in b)
    RELATIONS[f"NotChain{name}"] = lambda a, b: not any(i + 1 == j for i in a for j in b)


def assert_means(text, holds):
    machine = rs.compile(text, "declare")
    for trace in TRACES:
        assert machine.run(trace) == [holds(prefix) for prefix in prefixes(trace)], (text, trace)


def test_every_relation():
    assert set(RELATIONS) == set(BINARY)
    for name, holds in RELATIONS.items():
        assert_means(f"{name}(a, b)", lambda t, holds=holds: holds(steps("a", t), steps("b", t)))


def test_counts_and_positions():
    counts = {
        "Existence(a)": range(1, 5),
        "Participation(a)": range(1, 5),
        "Existence3(a)": range(3, 5),
        "ExistenceTwo(a)": range(2, 5),
        "AtLeast(2, a)": range(2, 5),
        "Absence(a)": [0],
        "Absence2(a)": [0, 1],
        "AtMostOne(a)": [0, 1],
        "AtMost(a, 2)": [0, 1, 2],
        "Exactly(a)": [1],
        "Exactly(a, 0)": [0],
        "Exactly2[a]": [2],
    }
    for text, allowed in counts.items():
        assert_means(text, lambda trace, allowed=allowed: len(steps("a", trace)) in allowed)
    assert_means("Init(a)", lambda trace: "a" in trace[0])
    assert_means("End(a)", lambda trace: "a" in trace[-1])


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        ("init(a); chain_response(a, b)", "a & G(a -> X b)"),
        ("Init(a) and Not Co-Existence[a, b]. # two", "a & !F b"),
        ("Response(Step #1, C#)", 'G("Step #1" -> F "C#")'),
        ("Response(a, # first\n b // second\n)", "G(a -> F b)"),
        ("Alt Response(a, b)", "G(a -> X(!a U b))"),
        ("Existence[a] ||\nExistence[b] ||", "F a & F b"),
        (
            "activity a // b\nactivity c # note\nactivity Step #1\nResponse[a // b, {c, Step #1}]",
            'G("a // b" -> F(c | "Step #1"))',
        ),
        ("Response({a, b}, x > 2 & !at(c,d))", "G(a | b -> F(x > 2 & !at(c,d)))"),
        ("Response(pick-up, start), Init(red  key)", 'G("pick-up" -> F "start") & "red key"'),
        (
            "\ufeffactivity Read and sign\r\nactivity Release B\r\nbind Release B: org:group\r\n"
            "org:group: A, B\r\n\r\nChain\xa0Response[Read and sign, Release B] | | |\r\n"
            "Existence[Release B] | |\r\n",
            'G("Read and sign" -> X "Release B") & F "Release B"',
        ),
    ],
)
def test_as_people_write_models(model, formula):
    assert rs.diff(rs.compile(model, "declare"), rs.compile(formula)) is None


@pytest.mark.parametrize(
    ("model", "column", "message"),
    [
        ("Init(a), Respons(a, b)", 10, "Did you mean 'Response'"),
        ("Response(a)", 1, "two activities"),
        ("Response(a, b", 9, "never closed"),
        ("Response(a, b & & c)", 17, "Expected a proposition"),
        ("Response(a, F b)", 13, "no temporal operator"),
        ("Response(a, Init(b))", 13, "do not nest"),
        ("Response[a or b, c]", 10, "ambiguous"),
        ("Response[a, b] |A.x > 3 | |", 16, "conditions on data and time"),
        ("Absence(a, 2)", 12, "Tools disagree"),
        ("Init(a); Response: a, b", 10, "Expected a constraint"),
        ("Response(order // x, pay)", 10, "ambiguous"),
        ("Response(a, x > 1 #b)", 13, "ambiguous"),
        ("Existence(a) |\nExistence(b)", 14, "joined with 'or'"),
        ("Existence[a] || # or\nExistence[b]", 14, "joined with 'or'"),
        ("not Response(a, b)", 1, "not the negation"),
        ("NOT Chain Response[a, b]", 1, "not the negation"),
        ("Existence(a) or Existence(b)", 14, "in another way"),
        ("not Choice(a, b)", 1, "To negate one"),
        ("Strict Response(a, b)", 1, "The templates are"),
        ("activity Ship\nactivity Order\nResponse[Order, Shp] | | |", 17, "mean 'Ship'"),
        ("Init(Shp & x > 1)\nactivity Ship", 6, "mean 'Ship'"),
        ("# nothing", 1, "no constraint"),
    ],
)
def test_refusals(model, column, message):
    with pytest.raises(rs.SpecError, match=f"column {column}: .*{message}"):
        rs.compile(model, "declare")


def test_a_template_that_looks_like_a_negation_warns():
    with pytest.warns(rs.RewardWarning, match="not the negation"):
        assert rs.compile("Not Response(a, b)", "declare").run([{"a"}, {"b"}]) == [1, 0]


def test_a_large_model_is_a_conjunction_of_its_constraints():
    constraints = [f"Response(a{i}, a{j})" for i, j in itertools.pairwise(range(41))]
    with keeping_conjuncts() as kept:
        declare.translate(Source("\n".join(constraints)))
    assert [text for _, text in kept] == constraints
