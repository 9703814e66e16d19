"""`rewardspec relabel`: a task's rewards, states and success on recorded episodes."""

import csv
import math
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import Annotated, Any

import typer

import rewardspec as rs
from rewardspec.cli import user_code
from rewardspec.cli.common import Json, say, say_json
from rewardspec.cli.specs import Language, Pay, Spec, with_limit_flags
from rewardspec.evaluation.relabel.episodes import Relabelled
from rewardspec.files import replacing, text_cell

Data = Annotated[
    str,
    typer.Argument(
        help="A CSV file with a row for each step, or the id or folder of a local Minari dataset."
    ),
]
Labels = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.py:NAME",
        help="A mapping from name to function, or one function (default: the log's own).",
    ),
]
Out = Annotated[
    Path | None, typer.Option(metavar="FILE.csv", help="Write each step's reward and state here.")
]
SaveAs = Annotated[
    str | None, typer.Option(metavar="ID", help="Write a Minari dataset anew, under this id.")
]
Gamma = Annotated[
    float | None, typer.Option(help="Add the machine's shaping, for a learner with this discount.")
]
Terminate = Annotated[
    bool, typer.Option(help="End an episode when the task is over, as rs.wrap does.")
]
EpisodeColumn = Annotated[
    str,
    typer.Option(help='The column that tells episodes apart; "" for none.', rich_help_panel="CSV"),
]
ResetRow = Annotated[
    bool,
    typer.Option(
        "--reset-row", help="Each episode's first row is the reset.", rich_help_panel="CSV"
    ),
]
Decimal = Annotated[
    str | None,
    typer.Option(help="The decimal mark, if the numbers do not show it.", rich_help_panel="CSV"),
]


@with_limit_flags
def command(
    spec: Spec,
    data: Data,
    labels: Labels = None,
    functions: user_code.Functions = None,
    language: Language = None,
    pay: Pay = None,
    out: Out = None,
    save_as: SaveAs = None,
    gamma: Gamma = None,
    env_reward: Annotated[float, typer.Option(help="The weight of the recorded rewards.")] = 0.0,
    terminate: Terminate = True,
    episode_column: EpisodeColumn = "episode",
    reset_row: ResetRow = False,
    decimal: Decimal = None,
    json: Json = False,
) -> None:
    """Work out a task's rewards, states and success on recorded episodes."""
    if out:
        _require_other_csv_file(out, data)
    (machine,) = user_code.read_tasks([spec], language, pay, functions)
    results = rs.relabel(
        machine,
        data,
        user_code.load_object(labels) if labels else None,
        shaping=None if gamma is None else rs.Shaping(gamma),
        env_reward=env_reward,
        terminate=terminate,
        save_as=save_as,
        episode_column=episode_column,
        reset_row=reset_row,
        decimal=decimal,
    )
    if not results:
        raise rs.SpecError(f"{data} holds no episodes.")
    if out:
        _write_steps(out, results)
    summary = _summary(results)
    if json:
        say_json(summary)
    else:
        _show(summary, sum(result.is_success for result in results))
    for saved in filter(None, [out, save_as and f"the Minari dataset {save_as}"]):
        say(f"Saved {saved}.", error=json)


def _summary(results: list[Relabelled]) -> dict[str, Any]:
    each = [
        {"id": r.id, "steps": r.steps, "return": float(r.rewards.sum()), "is_success": r.is_success}
        for r in results
    ]
    return {
        "episodes": len(results),
        "steps": sum(len(result.rewards) for result in results),
        "success": sum(result.is_success for result in results) / len(results),
        "mean_return": math.fsum(episode["return"] for episode in each) / len(results),
        "results": each,
    }


def _show(summary: dict[str, Any], successes: int) -> None:
    unpaid = summary["steps"] - sum(episode["steps"] for episode in summary["results"])
    note = f" ({unpaid:,} after their episode's end)" if unpaid else ""
    say(
        f"episodes     {summary['episodes']:,}\n"
        f"steps        {summary['steps']:,}{note}\n"
        f"success      {summary['success']:.1%} ({successes:,} of {summary['episodes']:,})\n"
        f"mean return  {summary['mean_return']:.4g}"
    )


def _require_other_csv_file(out: Path, data: str) -> None:
    if out.suffix.lower() != ".csv":
        raise rs.SpecError(
            f"--out names a .csv file, not {out}. For a Minari dataset, use --save-as."
        )
    if out.exists() and Path(data).exists() and out.samefile(data):
        raise rs.SpecError(f"--out would overwrite the log {data}. Choose another name.")


def _write_steps(path: Path, results: list[Relabelled]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["episode", "step", "reward", "state", "done", "is_success"])
        for result in results:
            steps = range(len(result.rewards))
            columns = (
                repeat(result.id if isinstance(result.id, int) else text_cell(result.id)),
                steps,
                result.rewards.tolist(),
                result.states[1:].tolist()
                if result.states.ndim == 1
                else map(_tuple, result.states[1:]),
                (int(step + 1 >= result.steps) for step in steps),
                repeat(int(result.is_success)),
            )
            writer.writerows(zip(*columns, strict=False))


def _tuple(state: Iterable[int]) -> str:
    return " ".join(map(str, state))
