"""Whole-process time and memory of `rewardspec compile`: on a small task, and past each limit."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def specification(language: str, formula: str) -> str:
    return f"[[reward]]\n{language} = '''{formula}'''\n"


GOALS = " & ".join(f"F g{i}" for i in range(30))
ANY_A = " | ".join(f"a{i}" for i in range(40))
ANY_PAIR = " | ".join(f"a{i} & b{i}" for i in range(40))
FILES = {
    "the bridge": specification("ltlf", "F(wood & F factory) & F(iron & F factory)"),
    "900 nested X": specification("ltlf", "X " * 900 + "a"),
    "500 atoms in a guard": specification("ltlf", f"F({'&'.join(f'a{i}' for i in range(500))})"),
    "30 goals in any order": specification("ltlf", GOALS),
    "the same inside X": specification("ltlf", f"X({GOALS})"),
    "100,000 brackets": specification("ltlf", "(" * 100_000 + "a" + ")" * 100_000),
    "a 50 MB file": specification("ltlf", "a & " * 12_500_000 + "a"),
    "an exploding guard": specification("ltlf", f"F(({ANY_A}) & ({ANY_PAIR}))"),
    "F[<=1000000000] a": specification("ltlf", "F[<=1000000000] a"),
    "900 nested Y": specification("pltl", "Y " * 900 + "a"),
    "a huge quantifier": specification("ltlf", "forall a,b,c,d,e,f,g,h in {1,2,3,4,5,6,7}: p(a)"),
    "a huge TLA+ domain": specification("tla", "[](x \\in 0..1000000000)"),
    "a large TLA+ domain": specification("tla", "[](x \\in 0..5000) /\\ [][x' = x + 1]_x"),
    "an exact delay of 30": specification("ltlf", "G(a -> X[30] b)"),
    "40 responses": specification("ltlf", " & ".join(f"G(r{i} -> F s{i})" for i in range(40))),
    "an exploding regex": specification("regex", "true*; a; true{40}"),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "task.toml")
        for name, text in FILES.items():
            path.write_text(text)
            command = [sys.executable, "-m", "rewardspec", "compile", path]
            # An empty cache each time, so that every figure is that of a first use.
            environment = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
            with Path(folder, "output").open("w+") as output:
                start = time.perf_counter()
                process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
                _, status, usage = os.wait4(process.pid, 0)
                seconds = time.perf_counter() - start
                output.seek(0)
                limit = output.read().partition("Past the limit ")[2].partition(" ")[0]
            outcome = limit or ("failed" if status else "compiled")
            cpu = usage.ru_utime + usage.ru_stime
            print(f"{name:24}{seconds:7.2f} s{cpu:7.2f} CPU s", end="")
            print(f"{usage.ru_maxrss >> 10:6} MB  {outcome}", flush=True)


if __name__ == "__main__":
    main()
