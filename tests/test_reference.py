"""The reference is up to date, and each public docstring is complete and has a working example."""

import doctest
import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import rewardspec as rs

SCRIPT = Path(__file__).parents[1] / "scripts" / "reference.py"
reference = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
ENTRIES = list(reference.entries())


def name(entry):
    return entry.name


def needs_an_example(entry):
    if entry.owner is None:
        return not (inspect.isclass(entry.value) and issubclass(entry.value, Exception))
    method = entry.value.__name__
    use = " + " if method == "__add__" else f".{method}("
    return use not in dict(reference.sections(entry.owner)).get("Example", "")


def test_the_page_is_up_to_date():
    page = reference.page()
    assert " at 0x" not in page, "A default's repr differs from run to run."
    assert reference.PAGE.read_text(encoding="utf-8") == page, "Run `make reference`."


@pytest.mark.parametrize("entry", ENTRIES, ids=name)
def test_the_docstring_is_complete(entry):
    parts = dict(reference.sections(entry.value))
    assert "" in parts, "It needs a summary."
    if not inspect.isclass(entry.value):
        returns = inspect.signature(entry.value).return_annotation
        assert returns in (None, "None") or "Returns" in parts, "It needs `Returns:`."
    if needs_an_example(entry):
        assert ">>> " in parts.get("Example", ""), "It needs `Example:`, with a doctest."


@pytest.mark.parametrize(
    "entry", [entry for entry in ENTRIES if ">>> " in reference.docstring(entry.value)], ids=name
)
def test_the_example_runs(entry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__", "rs": rs, "gym": gym, "np": np}
    text = reference.docstring(entry.value)
    examples = doctest.DocTestParser().get_doctest(text, namespace, entry.name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(examples).failed


def test_a_docstring_becomes_markdown():
    def double(number: int, *, exact: bool = True) -> int:
        """Twice a number.

        Args:
            number: Any integer,
                however large.

        More prose.

        Returns:
            Note: not a list.

        Example:
            For instance:

            >>> double(2)
            4

            >>> double(3)
            6
        """

    assert list(reference.described(reference.Entry("double", double, "Sums"))) == [
        "### `double`",
        "```python\ndouble(number, *, exact=True)\n```",
        "Twice a number.",
        "**Args**",
        "- `number`: Any integer,\n    however large.",
        "More prose.",
        "**Returns**",
        "Note: not a list.",
        "**Example**",
        "For instance:",
        "```pycon\n>>> double(2)\n4\n\n>>> double(3)\n6\n```",
    ]
