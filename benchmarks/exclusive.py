"""What `exclusive=True` over 50 propositions adds to `rs.check` and `rs.wrap`, in CPU time."""

import time
import warnings
from collections.abc import Callable

import gymnasium as gym
from compiler_families import chain

import rewardspec as rs


def any_of(first: int, last: int) -> str:
    return f"({' | '.join(f'p{i}' for i in range(first, last))})"


TASKS = {
    "50 goals in sequence": chain("F(g# & @)", 50),
    "45 goals and 5 hazards": chain(f"(!{any_of(0, 5)} U (g# & @))", 45),
    "two sequences of 25": f"{chain('F(g# & @)', 25)} & {chain('F(h# & @)', 25)}",
    "any of 50": f"F{any_of(0, 50)}",
    "five choices of ten": " & ".join(f"F{any_of(i, i + 10)}" for i in range(0, 50, 10)),
}


def wrap(machine: rs.RewardMachine, shaping: rs.Shaping | None = None) -> object:
    return rs.wrap(gym.make("FrozenLake-v1"), machine, labels=lambda *_: set(), shaping=shaping)


USES: dict[str, Callable[[rs.RewardMachine], object]] = {
    "check": rs.check,
    "wrap": wrap,
    "with shaping": lambda machine: wrap(machine, rs.Shaping(0.9)),
}


def seconds(use: Callable[[rs.RewardMachine], object], formula: str, exclusive: bool) -> float:
    """On a new machine, since a machine remembers its checks."""
    machine = rs.compile(formula, pay="once", exclusive=exclusive)
    start = time.process_time()
    use(machine)
    return time.process_time() - start


def main() -> None:
    warnings.simplefilter("ignore", rs.RewardWarning)
    print(f"{'ms without, ms with, ratio':26}" + "".join(f"{name:>20}" for name in USES))
    for name, formula in TASKS.items():
        line = f"{name:26}"
        for use in USES.values():
            times = [[seconds(use, formula, given) for given in (False, True)] for _ in range(3)]
            without, with_it = map(min, zip(*times, strict=True))
            line += f"{without * 1e3:8.1f}{with_it * 1e3:6.1f}{with_it / without:6.1f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
