"""What the commands share: writing to the terminal, and running experiments."""

import json
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardspec.budget import reporting_to, within_memory
from rewardspec.errors import Error, how_to_install, printable

if TYPE_CHECKING:
    from rewardspec.experiments.runner.jobs import Experiment

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Methods = Annotated[
    list[str] | None,
    typer.Option("--methods", help="The methods to compare, such as ql,qrm,qrm-rs,rmax."),
]
Seed = Annotated[int, typer.Option(help="The seed of the first run; the others count on from it.")]
Out = Annotated[
    Path | None, typer.Option(help="The folder for the results (default: one under results/).")
]
Workers = Annotated[int | None, typer.Option(help="Local processes (default: one for each core).")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
]

_GYMNASIUM_DRESSING = re.compile(r"\x1b\[\d+m(WARN: )?")


def say(text: str = "", *, error: bool = False) -> None:
    """Print plain text. Users' names in it are never read as markup or control codes."""
    lines = "\n".join(printable(line) for line in text.split("\n"))
    print(lines, file=sys.stderr if error else sys.stdout)


def say_json(result: Any) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, moved by calling the yielded function with (done, total)."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        bar = progress.add_task(description, total=None)
        try:
            yield lambda done, total: progress.update(bar, completed=done, total=total)
        except Error:
            progress.live.transient = True  # The message should stand alone.
            raise


@contextmanager
def report_problems() -> Iterator[None]:
    """Print our errors without a traceback and exit 2; print warnings without their source."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            with within_memory("this command"):
                yield
        except Error as error:
            say(f"error: {error}", error=True)
            sys.exit(2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {_GYMNASIUM_DRESSING.sub('', str(message))}", error=True)


@contextmanager
def showing_compilation() -> Iterator[None]:
    """Show the size of the automaton in hand, once compiling has taken a second."""
    with ExitStack() as stack:
        next_report = time.monotonic() + 1
        status = None

        def show(size: str) -> None:
            nonlocal next_report, status
            if time.monotonic() < next_report:
                return
            next_report = time.monotonic() + 1
            if not sys.stderr.isatty():
                return say(f"compiling: {size}", error=True)
            from rich.console import Console

            status = status or stack.enter_context(Console(stderr=True).status(""))
            status.update(f"compiling: {size}")

        with reporting_to(show):
            yield


def run_and_show(
    experiment: "Experiment", out: Path | None, workers: int | None, cluster: str | None, json: bool
) -> None:
    from rewardspec.experiments.runner import run_experiment

    if experiment.description:
        say(f"{experiment.description}\n", error=json)
    try:
        with progress_bar("Runs") as progress:
            results = run_experiment(
                experiment, out, workers=workers, cluster=cluster, progress=progress
            )
    except KeyboardInterrupt:
        say("Interrupted. The finished runs are kept: the same command resumes.", error=True)
        raise typer.Exit(130) from None
    if json:
        say_json(results.summary())
    else:
        say(f"\n{results}\n")
    say(f"The plot is {results.folder / 'figure.png'}; its data are in curves.csv.", error=json)
    drawings = results.folder / "machines"
    if any(drawings.glob("*.png")):
        say(f"The tasks' machines are drawn in {drawings}.", error=json)
    elif experiment.machines:
        say(f"The tasks' machines are in {drawings}, as Graphviz DOT files.", error=json)
        say(f"Pictures need the 'draw' extra. {how_to_install('draw')}", error=json)
