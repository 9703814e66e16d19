"""The `rewardspec` command. Each subcommand is a module with a `command` function."""

import gc
import importlib
import io
import sys
from typing import Annotated

import typer

from rewardspec import __version__
from rewardspec.cli.common import report_problems, say

COMMANDS = (
    "compile",
    "check",
    "explain",
    "diff",
    "train",
    "evaluate",
    "satisfaction",
    "relabel",
    "reproduce",
    "sweep",
)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe may not take every name
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_rewardspec)
    # Loading the chosen command alone keeps the quick ones quick.
    for name in [name for name in COMMANDS if name in sys.argv[1:2]] or COMMANDS:
        app.command(name)(importlib.import_module(f"rewardspec.cli.{name}").command)
    gc.freeze()  # Searching the libraries' objects for garbage is a tenth of a quick command.
    with report_problems():
        app()


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"rewardspec {__version__}")
        raise typer.Exit


def _rewardspec(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Compile, check and learn tasks that are stated in a formal language."""
