"""Learning goals that never end, judged by exact probabilities or on new episodes.

Run: python benchmarks/ltl_learning.py [rows] [csrl] [letters] [--agents FOLDER]
"""

import argparse
import json
import sys
import warnings
from pathlib import Path
from statistics import median

import gymnasium as gym

import rewardspec as rs

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))
from support.chains import CSRL_FREE, CSRL_TASK, Labelled, csrl_grid  # noqa: E402

SEEDS = [0, 1, 2]
LEARNERS = {
    "qrm": {"method": "qrm", "steps": 200_000},
    "qrm, replay=False": {"method": "qrm", "steps": 200_000, "replay": False},
    "rmax": {"method": "rmax", "steps": 20_000},
}
PATROLS = ["GF a & GF b & GF c & GF d & G(!e & !f)", "GF(e & (!a U f))"]


def rows(_):
    lines = (TESTS / "cases" / "ltl_probabilities.jsonl").read_text().splitlines()
    for name, settings in LEARNERS.items():
        near = [0] * len(SEEDS)
        for row in map(json.loads, lines):
            env, task = (
                Labelled(row["transitions"], row["labels"]),
                rs.compile(row["formula"], "ltl"),
            )
            for seed, agent in enumerate(rs.train(env, task, gamma=0.99, seed=SEEDS, **settings)):
                near[seed] += rs.satisfaction(env, task, policy=agent) >= row["probability"] - 0.02
        print(f"{name}: within 0.02 on {median(near)} of {len(lines)} rows; by seed, {near}")


def csrl(_):
    task, grids = rs.compile(CSRL_TASK, "ltl"), [csrl_grid([cell]) for cell in CSRL_FREE]
    best = [rs.satisfaction(grid, task) for grid in grids]
    for name, settings in LEARNERS.items():
        settings = {**settings, "steps": 100_000}
        agents = rs.train(csrl_grid(CSRL_FREE), task, gamma=0.99, seed=SEEDS, **settings)
        gaps = [
            max(
                p - rs.satisfaction(g, task, policy=agent) for g, p in zip(grids, best, strict=True)
            )
            for agent in agents
        ]
        by_seed = [round(gap, 3) for gap in gaps]
        print(f"{name}: the worst start loses {median(gaps):.3f}; by seed, {by_seed}")


def letters(folder):
    env = gym.make("rewardspec/Letters-v0")
    results = {formula: [] for formula in PATROLS}
    for seed in SEEDS:
        if not (path := folder / f"letters{seed}.safetensors").exists():
            rs.train(env, [], method="universal", steps=100_000, gamma=0.94, seed=seed).save(path)
        agent = rs.load_agent(path)
        for formula, own in results.items():
            task = agent.add_task(rs.compile(formula, "ltl", exclusive=True))
            own.append(rs.evaluate(env, agent, task=task, episodes=1000, seed=100 + seed))
    for formula, own in results.items():
        kept, laps = [1 - each.failure for each in own], [each.laps for each in own]
        print(
            f"{formula}: no violation in {median(kept):.1%} {kept}, {median(laps):.1f} laps {laps}"
        )


def main():
    parts = {part.__name__: part for part in (rows, csrl, letters)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--agents", type=Path, default=Path("agents"), help="kept for next time")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", rs.RewardWarning)
    for name in arguments.parts:
        parts[name](arguments.agents)


if __name__ == "__main__":
    main()
