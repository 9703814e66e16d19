"""The LTLf compiler beside Spot and ltlf2dfa, in CPU time, with state counts checked.

    micromamba create -p spot-env -c conda-forge spot
    python benchmarks/compiler.py --spot spot-env/bin/python [--seed 7] [--instances FILE]

`--mona PYTHON` adds a Python that has ltlf2dfa, with `mona` on the path. Without `--instances`,
it takes the families of compiler_families.py, and draws the random ones from the seed.
"""

import argparse
import gc
import json
import math
import os
import random
import resource
import signal
import statistics
import subprocess
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from compiler_families import drawn, fixed

import rewardspec as rs

PEER = Path(__file__).with_name("compiler_peer.py")


def warm_up() -> None:
    """Load every kernel, and clear away what loading them left to the garbage collector."""
    for _ in range(2):
        rs.compile(" & ".join(f"F g{i}" for i in range(14)))
    gc.collect()


def ours(formula: str) -> tuple[float, int | None, float]:
    """CPU seconds, states (`None` past a limit) and the process's peak memory in MB."""
    warm_up()
    start, states = time.process_time(), None
    with suppress(rs.LimitError):
        states = rs.compile(formula).num_states
    seconds = time.process_time() - start
    return seconds, states, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def ask(python: str, peer: str, text: str, timeout: float) -> Any:
    """A peer's answer, or `None` if it failed or ran out of time or memory."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [python, PEER, peer], text=True, start_new_session=True, preexec_fn=limit, **pipes
    ) as process:
        try:
            output, _ = process.communicate(text, timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # MONA is the peer's own child
            return None
    return json.loads(output.splitlines()[-1]) if process.returncode == 0 else None


def spot_seconds(python: str, formula: str, timeout: float) -> float | None:
    """The better of Spot's two translations. The second gets no longer than the first took."""
    best = None
    for peer in ("spot-compose", "spot-direct"):
        answer = ask(python, peer, formula, timeout if best is None else 2 * best + 0.5)
        if answer and (best is None or answer["seconds"] < best):
            best = answer["seconds"]
    return best


def random_formula(rng: random.Random, depth: int) -> str:
    if depth == 0 or rng.random() < 0.1:
        return rng.choice("abcd")
    operator = rng.choice(["!", "X", "WX", "F", "G", "&", "|", "->", "<->", "U", "R", "W"])
    left = "" if operator in ("!", "X", "WX", "F", "G") else random_formula(rng, depth - 1)
    return f"({left} {operator} {random_formula(rng, depth - 1)})"


def cross_check(python: str, count: int, seed: int) -> None:
    """Prove our machine equal to Spot's automaton, for random formulas."""
    rng = random.Random(seed)
    formulas = [random_formula(rng, 5) for _ in range(count)]
    quiet = warnings.catch_warnings(action="ignore", category=rs.RewardWarning)
    with tempfile.TemporaryDirectory() as folder, quiet:
        path = Path(folder, "spot.hoa")
        automata = ask(python, "spot-hoa", "\n".join(formulas), 600)
        for formula, hoa in zip(formulas, automata, strict=True):
            path.write_text(hoa)
            mine, theirs = rs.compile(formula), rs.load(path)
            if rs.diff(mine, theirs) is not None or mine.num_states != theirs.num_states:
                raise SystemExit(f"Spot disagrees on {formula}")
    print(f"{count} random formulas: the same machines as Spot's")


class Row(NamedTuple):
    """`seconds` is infinite after a refusal, and a peer's are `None` if it failed."""

    family: str
    seconds: float
    megabytes: float
    peers: dict[str, float | None]


def summarise(rows: list[Row], peer: str) -> None:
    print(f"\nours / {peer}'s time, where that is 10 ms or more")
    print(f"{'family':20}{'all':>5}{'ours':>6}{peer:>9}{'counted':>9}", end="")
    print(f"{'geometric mean':>16}{'median':>8}{'worst':>7}")
    for family in (*dict.fromkeys(row.family for row in rows), "all"):
        own = [row for row in rows if family in (row.family, "all")]
        theirs = [(row.seconds, seconds) for row in own if (seconds := row.peers[peer])]
        ratios = [mine / seconds for mine, seconds in theirs if seconds >= 0.01]
        finished = sum(row.seconds < math.inf for row in own)
        line = f"{family:20}{len(own):5}{finished:6}{len(theirs):9}{len(ratios):9}"
        if ratios:
            line += f"{statistics.geometric_mean(ratios):16.3f}{statistics.median(ratios):8.2f}"
            line += f"{max(ratios):7.2f}"
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--spot", help="a Python that has Spot")
    parser.add_argument("--mona", help="a Python that has ltlf2dfa")
    parser.add_argument("--instances", type=Path, help="JSON lines: name, formula; family, states")
    parser.add_argument("--seed", type=int, default=0, help="of the random families")
    parser.add_argument("--count", type=int, default=30, help="formulas of each random family")
    parser.add_argument("--timeout", type=float, default=4, help="seconds for each peer")
    parser.add_argument("--random", type=int, default=1000, help="formulas to cross-check")
    options = parser.parse_args()
    instances = [*fixed(), *drawn(options.seed, options.count)]
    if options.instances:
        instances = list(map(json.loads, options.instances.read_text().splitlines()))

    rows = []
    warm_up()
    print(f"{'instance':32}{'states':>8}{'ours, s':>9}{'MB':>6}{'Spot, s':>9}{'MONA, s':>9}")
    for instance in instances:
        name, formula = instance["name"], instance["formula"]
        with ProcessPoolExecutor(1, get_context("fork")) as process:  # for its peak memory
            seconds, states, megabytes = process.submit(ours, formula).result()
        if states != instance.get("states", states):
            raise SystemExit(f"{name}: {states} states, not {instance['states']}")
        spot = spot_seconds(options.spot, formula, options.timeout) if options.spot else None
        answer = ask(options.mona, "mona", formula, options.timeout) if options.mona else None
        peers = {"Spot": spot, "ltlf2dfa": answer["seconds"] if answer else None}
        family = instance.get("family", "given")
        rows.append(Row(family, seconds if states else math.inf, megabytes, peers))
        times = "".join(f"{peer:9.3f}" if peer else f"{'-':>9}" for peer in peers.values())
        print(f"{name:32}{states or 'refused':>8}{seconds:9.3f}{megabytes:6.0f}{times}", flush=True)

    finished = [row for row in rows if row.seconds < math.inf]
    print(
        f"ours: {len(finished)} finished; at most {max(r.seconds for r in finished):.2f} s", end=""
    )
    print(f" and {max(row.megabytes for row in finished):.0f} MB")
    for peer, python in (("Spot", options.spot), ("ltlf2dfa", options.mona)):
        if python:
            summarise(rows, peer)
    if options.spot and options.random:
        cross_check(options.spot, options.random, options.seed)


if __name__ == "__main__":
    main()
