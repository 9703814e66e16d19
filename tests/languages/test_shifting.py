"""The quick walk through each grammar's table, against lark's own."""

import random

import pytest
from lark import Token, UnexpectedToken

from rewardspec.languages.syntax.parsing import _parser, _table


def random_text(rng, parser):
    """Tokens that the grammar mostly allows. Each has its place as its text."""
    state, tokens = parser.parse_interactive(""), []
    for place in range(rng.randint(1, 14)):
        kinds = sorted(kind for kind in state.choices() if kind.isupper() and kind != "$END")
        likely = [kind for kind in kinds if kind in ("ATOM", "OPEN", "CLOSE")]
        if not kinds:
            break
        tokens.append(Token(rng.choice(likely * 4 + kinds), str(place)))
        try:
            state.feed_token(tokens[-1])
        except UnexpectedToken:
            break
    return tokens


@pytest.mark.parametrize("grammar", ["logic/temporal", "paths/paths", "tla/tla", "pddl3/pddl3"])
def test_the_same_trees_and_the_same_refusals(grammar):
    rng, parser, trees = random.Random(0), _parser(grammar), 0
    for _ in range(400):
        tokens = random_text(rng, parser)
        try:
            expected = parser.parse(tokens)
        except UnexpectedToken:
            expected = None
        assert _table(grammar).parse(tokens) == expected
        trees += expected is not None
    assert 10 < trees < 390
