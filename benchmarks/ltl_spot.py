"""The language `ltl` beside Spot: equal languages, equal probabilities, and compile times.

    micromamba create -p spot-env -c conda-forge spot
    python benchmarks/ltl_spot.py spot-env/bin

For each random formula, Spot checks that the HOA file that we write has the formula's language.
Then we read Spot's own nondeterministic automaton, by another construction than that of formulas,
and both machines must give the same probability in random MDPs.
"""

import argparse
import random
import subprocess
import tempfile
import time
from pathlib import Path

import rewardspec as rs

PUBLISHED = {
    "CSRL, safe absorbing states": "(FG a | FG b) & G !c",
    "CSRL, nursery": "G(!d & ((b & !X b) -> X(!b U (a | c))) & (a -> X(!a U b)) "
    "& ((!b & X b & !X X b) -> (!a U c)) & (c -> (!a U b)) & ((b & X b) -> F a))",
    "DeepLTL, letters 1": "GF(e & (!a U f))",
    "DeepLTL, letters 2": "GF a & GF b & GF c & GF d & G(!e & !f)",
    "DeepLTL, zones 1": "GF blue & GF green",
    "DeepLTL, zones 2": "GF blue & GF green & GF yellow & G !magenta",
    "DeepLTL, zones 3": "FG blue",
    "DeepLTL, zones 4": "FG blue & F(yellow & F green)",
    "DeepLTL, flat world 1": "GF(blue & green) & GF(red & magenta)",
    "DeepLTL, flat world 2": "GF(aqua & blue) & GF red & GF yellow & G !green",
}


def random_problem(rng):
    """A table `P` with two traps, and its labels."""
    size = rng.randint(4, 7)

    def outcomes(state):
        targets = [state] if state >= size - 2 else rng.sample(range(size), rng.randint(1, 3))
        return [(1 / len(targets), target, 0, False) for target in targets]

    table = {state: {action: outcomes(state) for action in (0, 1)} for state in range(size)}
    labels = [{name for name in "abc" if rng.random() < 0.5} for _ in table]
    return table, lambda e: labels[e.next_obs]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("spot", type=Path, help="the folder with Spot's programs")
    parser.add_argument("--formulas", type=int, default=1000)
    arguments, rng = parser.parse_args(), random.Random(0)

    def spot(program, *options):
        command = [arguments.spot / program, *options]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    rs.compile("GF warm", "ltl")
    print("| formula | states | guess | ms |\n|-|-:|-|-:|")
    for name, formula in PUBLISHED.items():
        start = time.process_time()
        machine = rs.compile(formula, "ltl")
        elapsed = 1000 * (time.process_time() - start)
        print(f"| {name} | {machine.num_states} | {machine.guesses} | {elapsed:.1f} |")

    shape = "--tree-size=12..22", "--ltl-priorities=xor=0,M=0,F=2,G=2", "--full-parentheses"
    formulas = spot("randltl", "a", "b", "c", "-n", str(arguments.formulas), *shape).splitlines()
    formulas = [text.replace("1", "true").replace("0", "false") for text in formulas]
    equal = guessing = agreeing = between = 0
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.hoa"), Path(folder, "theirs.hoa")
        for formula in [*PUBLISHED.values(), *formulas]:
            rs.save(machine := rs.compile(formula, "ltl"), ours)
            theirs.write_text(spot("ltl2tgba", "-f", formula))
            is_equal = spot("autfilt", ours, f"--equivalent-to={theirs}", "--count") == "1\n"
            equal, guessing = equal + is_equal, guessing + machine.guesses
            try:
                read = rs.load(theirs, infinite=True)
            except rs.LimitError:
                print("Spot's automaton is past a limit:", formula)
                continue
            problems = [random_problem(rng) for _ in range(3)]
            chances = [[rs.satisfaction(P, m, L) for m in (machine, read)] for P, L in problems]
            agrees = all(abs(one - other) < 1e-9 for one, other in chances)
            if not (is_equal and agrees):
                print("differs:", formula, is_equal, chances)
            agreeing += agrees
            between += sum(0 < chance < 1 for chance, _ in chances)
    print(f"\n{len(PUBLISHED) + len(formulas)} formulas, of which {guessing} need the guess")
    print(f"equal languages: {equal}")
    print(f"equal probabilities: {agreeing}, with {between} problems strictly between 0 and 1")


if __name__ == "__main__":
    main()
