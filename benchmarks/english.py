"""How much of what people write for robots is read right.

Each line of the file is JSON with a `text`, its `propositions` and the `ltlf` formula that was
published for it. A reading is right if it equals that formula on every trace with at most one
place a step. Only a warning from `rs.compile` counts as one; findings of `rs.check` do not.

Run: python benchmarks/english.py english_commands.jsonl [--show OUTCOME]
"""

import argparse
import json
import warnings
from collections import Counter
from pathlib import Path

import rewardspec as rs

OUTCOMES = ("right", "refused", "warned", "silent")
HEADINGS = ("read right", "refused", "differs, warned", "differs silently")


def outcome_of(row, names):
    """One of the `OUTCOMES`, and the formula or the error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", rs.RewardWarning)
        try:
            machine = rs.compile(row["text"], "english", propositions=names)
        except rs.SpecError as error:
            return "refused", str(error)
    understood = machine.rewards[0].understood
    if rs.diff(machine, rs.compile(row["ltlf"]), exclusive=True) is None:
        return "right", understood
    return "warned" if caught else "silent", understood


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path)
    parser.add_argument("--show", choices=OUTCOMES, nargs="+", default=(), help="list these rows")
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.path.read_text().splitlines() if line.strip()]
    print(f"{f'{len(rows)} commands':20}", *(f"{heading:>17}" for heading in HEADINGS))
    for title, is_declared in (("names declared", True), ("names not declared", False)):
        results = [outcome_of(row, row["propositions"] if is_declared else None) for row in rows]
        counts = Counter(outcome for outcome, _ in results)
        shares = (f"{counts[each]} ({counts[each] / len(rows):.1%})" for each in OUTCOMES)
        print(f"{title:20}", *(f"{share:>17}" for share in shares))
        for row, (outcome, detail) in zip(rows, results, strict=True):
            if outcome in arguments.show:
                print(f"  {outcome}: {row['text']}\n    {detail.splitlines()[0][:120]}")


if __name__ == "__main__":
    main()
