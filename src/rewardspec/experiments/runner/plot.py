"""An experiment's figure: in each panel, a line and a band from quartile to quartile."""

import math
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rewardspec.errors import printable
from rewardspec.experiments.runner.jobs import Panel
from rewardspec.experiments.runner.results import Results, bands
from rewardspec.files import StrPath, replacing

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_COLOURS = ("#6b7280", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# Related methods often learn alike, and a broken line lets the one beneath it show.
_DASHES = ("-", "-", "-", "--", ":", "-.", "-")
_MOST_COLUMNS = 3


def save_plot(results: Results, path: StrPath) -> None:
    """Draw every panel into one picture, in the format of the path's extension."""
    columns = min(len(results.panels), _MOST_COLUMNS)
    rows = math.ceil(len(results.panels) / columns)
    figure = Figure(figsize=(6 * columns, 4.2 * rows), layout="constrained")
    for number, panel in enumerate(results.panels, 1):
        _draw(figure.add_subplot(rows, columns, number), results, panel)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=130)


def _draw(axes: Axes, results: Results, panel: Panel) -> None:
    by_method = bands(results, panel)
    for number, (method, band) in enumerate(by_method.items()):
        colour = _COLOURS[number % len(_COLOURS)]
        axes.fill_between(band.x, band.p25, band.p75, color=colour, alpha=0.18, lw=0)
        axes.plot(
            band.x,
            band.line(panel),
            color=colour,
            linestyle=_DASHES[number % len(_DASHES)],
            marker="o" if len(band.x) == 1 else "",
            label=panel.legend.get(method, method),
        )
    for label, points in panel.published.items():
        axes.plot(
            *zip(*points, strict=True), "kD:", markerfacecolor="w", clip_on=False, label=label
        )
    title = textwrap.fill(printable(panel.title), 55, max_lines=3)
    axes.set_title(title, loc="left", fontweight="bold", parse_math=False)
    axes.set(xlabel=panel.x_label, xscale="log" if panel.log_x else "linear")
    axes.set(ylabel=panel.y_label, yscale="log" if panel.log_y else "linear")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.margins(x=0)
    # Single points would otherwise be cut in half, and their least difference would fill the chart.
    are_points = bool(by_method) and all(len(band.x) == 1 for band in by_method.values())
    if are_points:
        axes.margins(x=0.1)
    if panel.normalised or (are_points and not panel.log_y):
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, -0.03), max(high, 1.03))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.15),
        ncols=2 if panel.published else min(len(by_method), 4),
        frameon=False,
    )
