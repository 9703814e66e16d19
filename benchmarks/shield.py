"""Training on slippery CliffWalking with and without a shield: the falls, and each policy's value.

Run: python benchmarks/shield.py
"""

import sys
import warnings
from pathlib import Path
from statistics import median

import rewardspec as rs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import cliff

SEEDS, GAMMA = range(3), 0.99
RUNS = [
    ("qrm", 100_000, False),
    ("qrm", 100_000, True),
    ("qrm", 1_000_000, True),
    ("rmax", 20_000, True),
    ("rmax", 200_000, True),
    ("deep-qrm", 100_000, True),
]


def main():
    warnings.simplefilter("ignore", rs.RewardWarning)
    task, rule, world = rs.compile("F goal", pay="once"), rs.compile("G !cliff"), cliff.Falls().env
    exact = rs.solve(world, task, cliff.LABELS, gamma=GAMMA)
    best = rs.solve(cliff.safe_table(world), task, cliff.LABELS, gamma=GAMMA).value
    print("| method | steps | shield | falls | share of the best safe value |\n|-|-:|-|-:|-:|")
    for method, steps, is_shielded in RUNS:
        shield, falls, shares = rule if is_shielded else None, [], []
        for seed in SEEDS:
            settings = {"method": method, "steps": steps, "gamma": GAMMA, "seed": seed}
            agent = rs.train(env := cliff.Falls(), task, cliff.LABELS, shield=shield, **settings)
            falls.append(len(env.falls))
            shares.append(exact.evaluate(agent.act) / best)
        share = f"{median(shares):.3f} ({min(shares):.3f} to {max(shares):.3f})"
        counted = f"{median(falls):,} (at most {max(falls):,})"
        print(f"| {method} | {steps:,} | {is_shielded} | {counted} | {share} |", flush=True)


if __name__ == "__main__":
    main()
