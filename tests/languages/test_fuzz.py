"""Whatever is typed, only `rs.Error` comes out. Set REWARDSPEC_FUZZ to a count for a longer run."""

import os
import random

import pytest
from support.cases import read_cases
from support.fuzzing import mutants

import rewardspec as rs
from rewardspec.languages import LANGUAGES

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

TEMPORAL = [
    *(case["typed"] for case in read_cases("typed_formulas") if case["typed"]),
    "forall r, s in room: exists k in {a, 1}: F[1,2](at(r,k) U[<=2] 3 < x & r != s)",
    "G(a -> O[>=2] (b S[<3] Y[2] start)) <-> X[2] obs[1] = 'x y' W final",
    "('until', ('not', 'a'), ['and', 'True', ('next', 'x > @y')])",
    "(a M[<=2] M) & @x <= @y[1] & F & p F q",
]
SAMPLES = {
    **dict.fromkeys(["ltlf", "ltl", "pltl", "safe", "cosafe", "fltl", "ltlre"], TEMPORAL),
    "ldlf": ["[(a + (b*))](<((?(<a>tt));!b)*>(ff | end)) & forall r in room: <at(r)>last"],
    "regex": ["(x > 2 | nil)?; if a then b{2} else (while c do d+)"],
    "golog": ["proc go(r) any*; at(r)? end pi r in room: go(r); (a | nil); reach b"],
    "tla": [
        'VARIABLES x \\in 0..2, l \\in {"a", b}\nCONSTANT c\nA(k) == /\\ x\' = (x + k) % 3\n'
        "        /\\ UNCHANGED <<l>>\nSpec == [][A(1)]_x /\\ <><<l' # l>>_<<x, l>> ~> x < -1 * 2",
        "TypeOK == p \\in BOOLEAN\n\\A r, s \\in room : IF at(r) THEN y \\notin {1} ELSE p = TRUE",
        "VARIABLE x\nASSUME A == 2 \\in Nat \\ {0}\nS == {n \\in 0..2 : n # x} \\cup {1}\n"
        "N == LET c == CHOOSE n \\in S : n > 0 IN x' = CASE x = 0 -> c [] OTHER -> Cardinality(S)\n"
        "U == [f EXCEPT !.a = @]\nT == x = 0 /\\ [][N]_x /\\ WF_x(N)",
    ],
    "english": [
        "if (a or not b), reach c twice, then d within 2 more steps while avoiding e and f.",
        "after q until r, s then t responds to p without z; p occurs at most 2 times",
        "whenever a stay in b for 3 steps, and reach x > 1 at least 2 times within 5 steps",
    ],
    "declare": [
        "activity a b\nbind a b: x\nx: 1, 2\nChain Response[a b, c] | | |\nExistence2[c] | |",
        "Response({a, b}, x > 2 & !c), Exactly(2, 'd e') & not_co_existence(at(a,b), c) # done",
    ],
    "pddl3": [
        "(define (problem p) (:types box - item) (:objects a b - box c) (:goal (> (f a) 3)) "
        "(:constraints (forall (?x ?y - (either item room)) (hold-during 1 2 (= ?x ?y)))))",
        "(and (at end (imply a (not (b)))) (always-within 2 (a) (b)) (exists (?x) (p ?x)))",
        "(:objects a b) (:init (p a) (= (f) 1)) (:static) (forall (?x) (preference q (within 1.5 "
        "(p ?x)))) (:goal (preference (> (f) 2))) (:metric minimize (/ (- 1 (is-violated q)) 2))",
    ],
}


def compiles(text, language):
    try:
        rs.compile(text, language, objects={"room": ["hall", 2]}, max_nodes=50_000, max_length=5000)
    except rs.Error as error:
        assert str(error).encode()
        return False
    except Exception as error:
        error.add_note(f"compiling {text!r} as {language}")
        raise
    return True


@pytest.mark.parametrize("language", LANGUAGES)
def test_damaged_formulas(language):
    cases = [c["formula"] for c in read_cases("other_languages") if c["language"] == language]
    count = int(os.environ.get("REWARDSPEC_FUZZ", 500))
    texts = mutants(random.Random(count), SAMPLES.get(language, []) + cases * 2, count)
    assert {compiles(text, language) for text in texts} == {True, False}
