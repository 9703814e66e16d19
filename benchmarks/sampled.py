"""The CPU time to compile a sampled task, in a fresh process and once that has warmed up."""

import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import rewardspec as rs

LETTERS, COUNT = "abcdefghijkl", 300
ORDERS, AVOIDANCE = rs.samplers.partial_orders(list(LETTERS)), rs.samplers.avoidance(list(LETTERS))
# A sampler, the operators that count, and how many of them a formula may have.
FAMILIES = {
    "partial orders, 11 to 13 operators": (ORDERS, "[F&|]", range(11, 14)),
    "avoidance, 11 to 13 operators": (AVOIDANCE, "[U&!]", range(11, 14)),
    "partial orders, 11 to 13 goals": (ORDERS, "F", range(11, 14)),
    "partial orders, as drawn": (ORDERS, "F", range(1000)),
}


def formulas(family: str) -> list[str]:
    """Twice `COUNT` of them, all different."""
    (sampler, operators, allowed), random = FAMILIES[family], np.random.default_rng(0)
    found: dict[str, None] = {}
    while len(found) < 2 * COUNT:
        text = sampler(random).rewards[0].text
        if len(re.findall(operators, text)) in allowed:
            found[text] = None
    return list(found)


def milliseconds(texts: list[str]) -> list[float]:
    times = []
    for text in texts:
        start = time.process_time()
        rs.compile(text, pay="once")
        times.append(1e3 * (time.process_time() - start))
    return times


def main() -> None:
    print(f"{'median and mean, in ms':36}{f'the first {COUNT}':>16}{f'the next {COUNT}':>16}")
    for family in FAMILIES:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            times = process.submit(milliseconds, formulas(family)).result()
        halves = (times[:COUNT], times[COUNT:])
        figures = (
            f"{statistics.median(half):10.2f}{statistics.mean(half):6.2f}" for half in halves
        )
        print(f"{family:36}{''.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
