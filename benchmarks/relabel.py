"""What `rs.relabel` takes for a million steps, beside a loop over `machine.step`.

python benchmarks/relabel.py

Times are CPU seconds, the median of three. No episode ends early, so every step is read.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import rewardspec as rs

STEPS = 1_000_000
FORMULA = "O(key & Y O x < 0.1) & x > 0.5 & !hole"


def task_and_labels(column):
    """`column` reads a feature from one observation, or from an array of them."""
    labels = {
        "key": lambda e: e.action == 2,
        "hole": lambda e: column(e.next_obs, 1) > 0.9,
        "x": lambda e: column(e.next_obs, 0),
    }
    gain = rs.compile("true", value=lambda e: column(e.next_obs, 2) - column(e.obs, 2))
    return rs.compile(FORMULA, "pltl"), labels, gain


def log(episodes):
    random, length = np.random.default_rng(0), STEPS // episodes
    return [
        {"observations": random.random((length + 1, 4)), "actions": random.integers(4, size=length)}
        for _ in range(episodes)
    ]


def with_ready_labels(episode):
    x, hazard = episode["observations"][1:, :2].T
    labels = {"key": episode["actions"] == 2, "hole": hazard > 0.9, "x": x}
    return {**episode, "infos": {"labels": labels}}


def write_csv(path, episodes, delimiter=",", decimal="."):
    lines = ["episode,key,hole,x".replace(",", delimiter)]
    for number, episode in enumerate(map(with_ready_labels, episodes)):
        for key, hole, x in zip(*episode["infos"]["labels"].values(), strict=True):
            lines.append(f"{number}|{key:d}|{hole:d}|{x:.6f}".replace(".", decimal))
    path.write_text("\n".join(lines).replace("|", delimiter))
    return path


def by_hand(task, episodes, labels):
    for episode in episodes:
        q, observations = task.initial, episode["observations"]
        for step, action in enumerate(episode["actions"]):
            e = rs.Experience(observations[step], action, observations[step + 1], {})
            q, _ = task.step(q, {name: function(e) for name, function in labels.items()})


def seconds(function, *arguments, rounds=3):
    def once():
        start = time.process_time()
        function(*arguments)
        return time.process_time() - start

    return statistics.median(once() for _ in range(rounds))


def main(folder):
    short, long = log(10_000), log(1)
    task, stepwise, _ = task_and_labels(lambda obs, n: obs[n])
    _, arrays, array_gain = task_and_labels(lambda obs, n: obs[:, n])
    _, either, gain = task_and_labels(lambda obs, n: obs[..., n])
    cases = {
        "obs[:, 0], one episode": (task, long, arrays),
        "obs[:, 0], 10,000 episodes": (task, short, arrays),
        "obs[..., 0], one episode": (task, long, either),
        "obs[..., 0], 10,000 episodes": (task, short, either),
        "obs[..., 0], 100,000 episodes": (task, log(100_000), either),
        "obs[:, 0] and a function value, one episode": (task + array_gain, long, arrays),
        "obs[..., 0] and a function value, 10,000 episodes": (task + gain, short, either),
        "ready arrays, 10,000 episodes": (task, list(map(with_ready_labels, short))),
        "obs[0], 10,000 episodes": (task, short, stepwise),
        "CSV, 10,000 episodes": (task, write_csv(folder / "plain.csv", short)),
        "CSV with decimal commas": (task, write_csv(folder / "commas.csv", short, ";", ",")),
    }
    loop = seconds(by_hand, task, short, stepwise, rounds=1)
    print(f"{'a loop over machine.step':52}{loop:6.2f} s")
    for name, arguments in cases.items():
        taken = seconds(rs.relabel, *arguments)
        print(f"{name:52}{taken:6.2f} s {loop / taken:6.1f} times as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
