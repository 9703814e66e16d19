"""The manual's examples run, and its links lead somewhere.

A page's blocks run in order, in one namespace and a scratch folder: `python` blocks as they are,
`pycon` blocks as doctests. A block with `title="name"` is written to that file, and one marked
`notest` is left out. The reference's examples are docstrings, which test_reference.py runs.
"""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def name(page):
    return page.relative_to(ROOT).as_posix()


def has_examples(page):
    if page.name == "reference.md":
        return False
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return any(kind in ("python", "pycon") and not options for kind, options, _ in blocks)


@pytest.mark.parametrize("page", [page for page in PAGES if has_examples(page)], ids=name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for kind, options, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title := re.search(r'title="(.+)"', options):
            Path(title[1]).write_text(code, encoding="utf-8")
        elif kind == "python" and "notest" not in options:
            exec(compile(code, name(page), "exec"), namespace)
        elif kind == "pycon":
            examples = doctest.DocTestParser().get_doctest(code, namespace, name(page), None, 0)
            assert not runner.run(examples, clear_globs=False).failed
            namespace.update(examples.globs)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in anchors, f"{path}#{anchor}"


def test_the_functions_that_the_page_on_the_papers_names_exist():
    page = ROOT / "docs" / "papers.md"
    links = re.findall(r"\[(\w+)\]\(([^)]+\.py)\)", page.read_text(encoding="utf-8"))
    assert links
    for function, path in links:
        assert f"def {function}(" in (page.parent / path).read_text(encoding="utf-8")
