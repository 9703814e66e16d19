"""What `rewardspec train` leaves: the agent, and its learning curve as data and as a picture."""

import csv
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from rewardspec.agents.agent import AGENT_FILES, Agent
from rewardspec.errors import printable
from rewardspec.files import replacing
from rewardspec.machine import RewardMachine


def save_training(
    agent: Agent, names: Sequence[str], episodes: int, folder: Path
) -> dict[str, str]:
    """Write the agent and any curve, with a name for each task, and return their paths."""
    files = {"agent": folder / AGENT_FILES[agent.kind in ("deep", "universal")]}
    agent.save(files["agent"])
    curves = {"curve": folder / "curve.csv", "plot": folder / "curve.png"}
    if len(agent.curve.steps):
        files |= curves
        _save_curve(agent, files["curve"])
        _save_plot(agent, names, episodes, files["plot"])
    # What an earlier run left would be taken for this agent's.
    for stale in {*curves.values(), *(folder / name for name in AGENT_FILES)} - {*files.values()}:
        stale.unlink(missing_ok=True)
    return {name: str(path) for name, path in files.items()}


def task_name(task: RewardMachine) -> str:
    """A task by its rewards' names; by its formula where a reward was given none."""
    names = (r.text if r.text and r.name.startswith("reward") else r.name for r in task.rewards)
    return " ".join(" + ".join(names).split())


def _save_curve(agent: Agent, path: Path) -> None:
    curve, tasks = agent.curve, range(len(agent.tasks))
    rows = np.hstack([curve.returns, curve.success]).tolist()
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["steps", *(f"{kind}_{n}" for kind in ("return", "success") for n in tasks)]
        )
        writer.writerows([step, *row] for step, row in zip(curve.steps, rows, strict=True))


def _save_plot(agent: Agent, names: Sequence[str], episodes: int, path: Path) -> None:
    figure, curve = Figure(figsize=(9, 4.2), layout="constrained"), agent.curve
    success, returns = figure.subplots(1, 2)
    for task, name in enumerate(names):
        label = textwrap.shorten(f"{task}: {printable(name)}", 60, placeholder="…")
        success.plot(curve.steps, curve.success[:, task], marker=".", label=label)
        (line,) = returns.plot(curve.steps, curve.returns[:, task], marker=".")
        if np.isfinite(best := curve.optimum[task]):
            returns.axhline(best, color=line.get_color(), linestyle="--", linewidth=0.8)
    success.set_title(agent.method, loc="left", fontweight="bold")
    success.set(ylabel="success rate", ylim=(-0.03, 1.03))
    success.yaxis.set_major_formatter(PercentFormatter(1))
    dashed = "; dashed: the optimum" if np.isfinite(curve.optimum).any() else ""
    returns.set_title(f"means of {episodes:,} episodes{dashed}", loc="right", fontsize="medium")
    returns.set(ylabel=f"return, discounted by {agent.gamma:g}")
    for axes in (success, returns):
        axes.set(xlabel="training steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    for text in figure.legend(loc="outside lower center", frameon=False).get_texts():
        text.set_parse_math(False)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=130)
