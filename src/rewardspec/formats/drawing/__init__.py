"""Drawings of machines: DOT and Mermaid text, and the pictures that Graphviz makes from DOT."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from types import ModuleType

from rewardspec.errors import LimitError, MissingExtraError, import_extra
from rewardspec.formats.drawing.outcomes import FAILURE, OVER, SUCCESS
from rewardspec.formats.drawing.sketch import Node, Sketch, sketch
from rewardspec.machine import RewardMachine

_COLOURS = {None: "#444444", 1: "#00794e", 0: "#0060a8", -1: "#c23b00"}
_FILL = "#f2f2f2"
_FAILURE_FILL = "#fbe9e4"
_HIGHLIGHT = "#ffd966"
_DOT_SHAPES = {SUCCESS: "doublecircle", FAILURE: "octagon", OVER: "square"}
_MERMAID_SHAPES = {SUCCESS: ("(((", ")))"), FAILURE: ("{{", "}}"), OVER: ("[", "]")}
_BARE = "fill:none,stroke:none"
_INCHES_PER_LETTER = 0.085
_LEAST_GAP = 0.5

_PNG_DPI = 144
_STDERR = 2
_starting = threading.Lock()


def draw(
    machine: RewardMachine,
    format: str,
    *,
    highlight: int | None = None,
    around: int | None = None,
    outcome: str = "",
    named: bool = True,
) -> bytes:
    """A drawing as the bytes of a file.

    Args:
        machine: What to draw. One too large to read is refused, unless `around` is given.
        format: `"dot"`, `"mmd"`, `"svg"`, `"png"` or `"pdf"`.
        highlight: A state to fill with colour. It does not change the layout.
        around: Show only the neighbourhood of this state.
        outcome: Which of the terminal state's nodes to highlight: `"success"` or `"failure"`.
        named: Whether states have their names beside their numbers, if there are few enough.
    """
    shown = sketch(machine, highlight, around, outcome, named)
    if format == "mmd":
        return _mermaid(shown).encode()
    if format == "dot":
        return _dot(shown).encode()
    return render(_dot(shown), format)


def notebook_display(machine: RewardMachine) -> dict[str, str]:
    """What a notebook shows for a machine: all of it, or its start if it is large."""
    try:
        try:
            picture = draw(machine, "svg")
        except LimitError:
            picture = draw(machine, "svg", around=machine.initial)
    except MissingExtraError as error:
        return {"text/plain": f"{machine!r}\n{error}"}
    return {"text/plain": repr(machine), "image/svg+xml": picture.decode()}


def _dot(shown: Sketch) -> str:
    gap = _column_gap(shown)
    lines = [
        "digraph machine {",
        f'  graph [rankdir=LR, ranksep={gap:.2f}, fontname="Helvetica", fontsize=11];',
        f'  node [shape=circle, style=filled, fillcolor="{_FILL}", fontname="Helvetica"];',
        f'  edge [color="{_COLOURS[None]}", arrowsize=0.8, fontname="Helvetica", fontsize=11];',
    ]
    if shown.caption:
        lines.append(f"  label={_dot_label(shown.caption)};")
    if start := shown.node(shown.initial):
        lines += ["  start [shape=point, style=invis];", f"  start -> {_id(start)};"]
    for node, words in shown.nodes.items():
        options = {"label": _dot_label(words)}
        styles = ["filled", *["dashed"] * (node.state not in shown.complete)]
        if node.outcome:
            options |= {"shape": _DOT_SHAPES[node.outcome], "fontsize": "11", "margin": "0.02"}
        elif len(words) > 1:
            options |= {"shape": "box", "fontsize": "12"}
            styles.append("rounded")
        if node.outcome == FAILURE:
            options |= dict.fromkeys(["color", "fontcolor"], f'"{_COLOURS[-1]}"')
            options["fillcolor"] = f'"{_FAILURE_FILL}"'
        if node == shown.highlight:
            options["fillcolor"] = f'"{_HIGHLIGHT}"'
        if len(styles) > 1:
            options["style"] = f'"{",".join(styles)}"'
        lines.append(f"  {_id(node)} [{', '.join(map('='.join, options.items()))}];")
    for arrow in shown.arrows:
        fails = arrow.outcome == FAILURE
        colour = _COLOURS[-1 if fails else arrow.sign]
        look = f', color="{colour}", fontcolor="{colour}"' if arrow.payments or fails else ""
        look += ", penwidth=1.6" * bool(arrow.payments) + ", style=dashed" * fails
        target = _id(shown.head(arrow))
        lines.append(f"  {arrow.source} -> {target} [label={_dot_label(arrow.lines)}{look}];")
    return "\n".join([*lines, "}", ""])


def _column_gap(shown: Sketch) -> float:
    """Graphviz leaves no room for a loop's label where it is wider than its state. In inches."""

    def width(lines: list[str]) -> float:
        return _INCHES_PER_LETTER * max(map(len, lines))

    loops = (arrow for arrow in shown.arrows if arrow.source == arrow.target)
    overhangs = (width(loop.lines) - width(shown.nodes[shown.head(loop)]) for loop in loops)
    return max([_LEAST_GAP, *overhangs])


def _id(node: Node) -> str:
    return node.outcome if node.outcome in (FAILURE, OVER) else str(node.state)


def _dot_label(lines: list[str]) -> str:
    # Graphviz reads `\N` and `&lt;` as instructions even inside quotes.
    escaped = (re.sub(r"&(?! |$)", "&amp;", re.sub(r'["\\]', r"\\\g<0>", line)) for line in lines)
    return '"' + r"\n".join(escaped) + '"'


def _mermaid(shown: Sketch) -> str:
    lines = ["flowchart LR"]
    for node, words in shown.nodes.items():
        plain = ("(", ")") if len(words) > 1 else ("((", "))")
        opening, closing = _MERMAID_SHAPES.get(node.outcome, plain)
        lines.append(f"  q{_id(node)}{opening}{_mermaid_label(words)}{closing}")
        styles = {
            "stroke-dasharray:4": node.state not in shown.complete,
            f"fill:{_FAILURE_FILL},stroke:{_COLOURS[-1]},color:{_COLOURS[-1]}": (
                node.outcome == FAILURE
            ),
            f"fill:{_HIGHLIGHT}": node == shown.highlight,
        }
        lines += [f"  style q{_id(node)} {style}" for style, applies in styles.items() if applies]
    if start := shown.node(shown.initial):
        lines += [f'  start[" "] --> q{_id(start)}', f"  style start {_BARE}"]
    for arrow in shown.arrows:
        link = "-.->" if arrow.outcome == FAILURE else "==>" if arrow.payments else "-->"
        target = _id(shown.head(arrow))
        lines.append(f"  q{arrow.source} {link}|{_mermaid_label(arrow.lines)}| q{target}")
    if shown.caption:
        lines += [f"  caption[{_mermaid_label(shown.caption)}]", f"  style caption {_BARE}"]
    return "\n".join([*lines, ""])


def _mermaid_label(lines: list[str]) -> str:
    # A label is HTML, Markdown and TeX at once, so all but a few safe marks become character codes.
    unsafe = r"[^\w !&()+,.=-]|&(?! |$)|(?<![^\W_])_|_(?![^\W_])"
    escaped = (re.sub(unsafe, lambda match: f"#{ord(match[0])};", line) for line in lines)
    return '"' + "<br>".join(escaped) + '"'


def require_graphviz(feature: str) -> ModuleType:
    return import_extra("pygraphviz", "draw", feature)


def render(dot: str, format: str) -> bytes:
    """The bytes of an `"svg"`, `"png"` or `"pdf"` file."""
    pygraphviz = require_graphviz(f"Drawing a .{format} picture")
    with _starting:
        _load_fonts(pygraphviz)
    graph = pygraphviz.AGraph(string=dot)
    if format == "png":
        graph.graph_attr["dpi"] = _PNG_DPI
    return bytes(graph.draw(format=format, prog="dot"))


@cache
def _load_fonts(pygraphviz: ModuleType) -> None:
    """The wheel's Fontconfig warns, once and harmlessly, of a newer system's settings."""
    with _without_lines(b"Fontconfig warning"):
        pygraphviz.AGraph(string="digraph { a }").draw(format="svg", prog="dot")


@contextmanager
def _without_lines(start: bytes) -> Iterator[None]:
    """Hold back standard error, C's too, and then pass on the lines that begin otherwise."""
    with ExitStack() as stack:
        # With no standard error, or nowhere to hold it, the picture is still worth drawing.
        with suppress(OSError):
            real = stack.enter_context(os.fdopen(os.dup(_STDERR), "wb"))
            held = stack.enter_context(tempfile.TemporaryFile())
            os.dup2(held.fileno(), _STDERR)

            @stack.callback
            def restore() -> None:
                os.dup2(real.fileno(), _STDERR)
                held.seek(0)
                real.writelines(line for line in held if not line.startswith(start))

        yield
