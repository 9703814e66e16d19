"""Finished runs, and what is read from them: bands, a summary, a table and CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.errors import printable
from rewardspec.experiments.runner.jobs import Curve, Panel, Run
from rewardspec.files import text_cell

OPTIMAL = 0.99
"""The score from which a run counts as optimal."""

_BARS = "▁▂▃▄▅▆▇█"
_SKETCH_WIDTH = 25
# In much of Europe, a spreadsheet also starts a new cell at a semicolon.


class Band(NamedTuple):
    """One method's curves in one panel, taken over its runs at each `x`."""

    x: NDArray[Any]
    mean: NDArray[np.float64]
    p25: NDArray[np.float64]
    median: NDArray[np.float64]
    p75: NDArray[np.float64]

    def line(self, panel: Panel) -> NDArray[np.float64]:
        return self.mean if panel.average == "mean" else self.median


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The finished runs of an experiment. `print` shows them as a table.

    Attributes:
        folder: Where the runs, `curves.csv` and `figure.png` are.
        settings: What decided the results.
        curves: For each `(panel, method, seed)`, its measurements `y` after `x` steps.
    """

    folder: Path
    settings: Mapping[str, Any]
    panels: Sequence[Panel]
    curves: Mapping[Run, Curve]

    def summary(self) -> dict[str, Any]:
        """Each method's figures under `"methods"`; with several panels, that under `"panels"`."""
        panels = {panel.title: {"methods": _figures(self, panel)} for panel in self.panels}
        return {"panels": panels} if len(panels) > 1 else panels[self.panels[0].title]

    def __repr__(self) -> str:
        return "\n\n".join(_table(self, panel) for panel in self.panels)


def bands(results: Results, panel: Panel) -> dict[str, Band]:
    """The band of each method in a panel."""
    found = {}
    for method, curves in _by_method(results, panel).items():
        ys = np.array([curve.y for curve in curves])
        found[method] = Band(curves[0].x, ys.mean(axis=0), *np.percentile(ys, [25, 50, 75], axis=0))
    return found


def as_csv(results: Results) -> str:
    """A row for each point of each band."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["panel", "method", results.panels[0].x_label.split()[-1], *Band._fields[1:]])
    for panel in results.panels:
        for method, band in bands(results, panel).items():
            names = text_cell(panel.title), text_cell(method)
            for x, *ys in zip(*band, strict=True):
                writer.writerow([*names, x, *(f"{y:.6g}" for y in ys)])
    return text.getvalue()


def _by_method(results: Results, panel: Panel) -> dict[str, list[Curve]]:
    curves: dict[str, list[Curve]] = {}
    for run, curve in results.curves.items():
        if run.panel == panel.title:
            curves.setdefault(run.method, []).append(curve)
    return curves


def _figures(results: Results, panel: Panel) -> dict[str, dict[str, float | None]]:
    lines = {method: band.line(panel) for method, band in bands(results, panel).items()}
    figures = {}
    for method, curves in _by_method(results, panel).items():
        own: dict[str, float | None] = {"final": round(float(lines[method][-1]), 6)}
        if panel.normalised:
            own["steps_to_optimal"] = _median([_first_optimal(curve) for curve in curves])
        for name in curves[0].extras:
            own[name] = _median([curve.extras[name] for curve in curves])
        figures[method] = own
    return figures


def _first_optimal(curve: Curve) -> float:
    return float(min(curve.x[curve.y >= OPTIMAL], default=np.inf))


def _median(values: Sequence[float]) -> float | None:
    median = float(np.median(values))
    if not np.isfinite(median):
        return None
    return int(median) if median.is_integer() else round(median, 6)


def _table(results: Results, panel: Panel) -> str:
    figures = _figures(results, panel)
    names = list(dict.fromkeys(name for own in figures.values() for name in own))
    rows = [["method", *(name.replace("_", " ") for name in names), "curve"]]
    for method, sketch in _sketches(bands(results, panel), panel).items():
        rows.append([method, *(_shown(name, figures[method].get(name)) for name in names), sketch])
    if all(len(curve.x) == 1 for run, curve in results.curves.items() if run.panel == panel.title):
        rows = [[*row[:-1], ""] for row in rows]
    rows = [[*map(printable, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "   ".join([first.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), last]).rstrip()
        for first, *middle, last in rows
    ]
    heading = printable(f"{panel.title}: {panel.y_label}, {panel.average} over runs")
    return "\n  ".join([heading, *lines])


def _shown(name: str, figure: float | None) -> str:
    if figure is None:
        return "not reached" if name == "steps_to_optimal" else "-"
    return f"{figure:,.3f}" if isinstance(figure, float) and abs(figure) < 100 else f"{figure:,.0f}"


def _sketches(by_method: Mapping[str, Band], panel: Panel) -> dict[str, str]:
    """Each method's line as a row of bars, all on the scales of the panel's plot."""
    if not by_method:
        return {}
    x = np.concatenate([band.x for band in by_method.values()])
    y = np.concatenate([band.line(panel) for band in by_method.values()])
    spaced = np.geomspace if panel.log_x else np.linspace
    points = spaced(max(x.min(), 1), x.max(), _SKETCH_WIDTH).round()
    low, high = (0, 1) if panel.normalised else (y.min(), y.max())
    levels = (np.geomspace if panel.log_y else np.linspace)(low, high, len(_BARS))
    return {
        method: "".join(
            _BARS[np.abs(levels - value).argmin()]
            for value in np.interp(points[points <= band.x[-1]], band.x, band.line(panel))
        )
        for method, band in by_method.items()
    }
