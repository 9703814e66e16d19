"""Both grid panels of Figure 3 through the command: their figures, and what they cost.

    python benchmarks/figure3.py [REFERENCE_DATA]

It also draws docs/images/figure3.png. With the folder of reference data, Craft runs on the authors'
maps too, and the median curves are compared with the independent replica there.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from rewardspec.experiments import load_results
from rewardspec.experiments.runner.plot import save_plot
from rewardspec.experiments.runner.results import bands


def reproduce(scratch, title, arguments, replicas=None):
    out = Path(scratch, title)
    command = [sys.executable, "-m", "rewardspec", "reproduce", *arguments, "--json", "--out", out]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(scratch, "numba"))}
    start, cpu = time.perf_counter(), {}
    process = psutil.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for each in [process, *process.children(recursive=True)]:
                cpu[each.pid] = sum(each.cpu_times()[:2])
        time.sleep(0.1)
    print(f"{title}: {time.perf_counter() - start:.1f} s, {sum(cpu.values()):.1f} s of CPU")

    results = load_results(out)
    for method, figures in json.load(process.stdout)["methods"].items():
        if replicas:
            replica = np.loadtxt(replicas / f"{arguments[0]}-{method}.tsv")[:, 2]
            gap = np.abs(bands(results, results.panels[0])[method].median - replica).mean()
            figures["mean gap to the replica"] = round(float(gap), 3)
        print(f"  {method}: {figures}")
    return results


def main(reference=None):
    replicas = reference and Path(reference, "replica_curves")
    with tempfile.TemporaryDirectory() as scratch:
        reproduce(scratch, "Office, compiling the kernels", ["office"])
        office = reproduce(scratch, "Office", ["office"], replicas)
        craft = reproduce(scratch, "Craft", ["craft"])
        both = replace(
            office, panels=[*office.panels, *craft.panels], curves=office.curves | craft.curves
        )
        save_plot(both, Path(__file__).parents[1] / "docs/images/figure3.png")
        if reference:
            maps = Path(reference, "craft_maps")
            reproduce(scratch, "Craft, authors' maps", ["craft", "--maps", maps], replicas)


if __name__ == "__main__":
    main(*sys.argv[1:])
