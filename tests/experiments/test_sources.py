"""Which edits to a user's files count as changes."""

import linecache
import runpy
import sys

import pytest

from rewardspec.experiments.sweeps.sources import edited, noting_files, sources_of

SCRIPT = '''
import json
from users_package import rooms

LIMIT = 5
WORKERS = 2

def is_far(n):
    """Past the limit."""
    return n > LIMIT or n in rooms.FAR

def main():
    cell = 3
    sweep(lambda n: n == cell, is_far, workers=WORKERS)

if __name__ == "__main__":
    main()
'''
FILES = {
    "script.py": SCRIPT,
    "users_package/__init__.py": "",
    "users_package/rooms.py": "from .sizes import WIDTH\nFAR = [WIDTH]",
    "users_package/sizes.py": "WIDTH = 7",
    "plots.py": "COLOUR = 'red'",
}


def sweep(*functions, **_):
    files = set()
    with noting_files(files):
        for function in functions:
            function(0)
    sweep.sources = sources_of(files).values()


@pytest.fixture
def sources(tmp_path, monkeypatch):
    def after(old, new, folder):
        for name, text in FILES.items():
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name).write_text(text.replace(old, new))
        monkeypatch.syspath_prepend(tmp_path / folder)
        runpy.run_path(str(tmp_path / folder / "script.py"), {"sweep": sweep}, "__main__")
        for name in [name for name in sys.modules if name.startswith(("users_package", "plots"))]:
            del sys.modules[name]
        return sweep.sources

    return after


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("LIMIT = 5", "LIMIT = 6", ["script.py"]),
        ("n > LIMIT", "n >= LIMIT", ["script.py"]),
        ("cell = 3", "cell = 4", ["script.py"]),
        ("n == cell", "n != cell", ["script.py"]),
        ("[WIDTH]", "[WIDTH, 9]", ["rooms.py"]),
        ("WIDTH = 7", "WIDTH = 8", ["sizes.py"]),
        ("Past the limit.", "Beyond it.", []),
        ("WIDTH = 7", "# In cells.\nWIDTH = (7)", []),
        ("WORKERS = 2", "WORKERS = 8", []),
        ("workers=WORKERS", "cluster='tcp://head:8786', progress=print", []),
        ("    sweep(", "    print('starting')\n    results = sweep(", []),
        ("WORKERS)", "WORKERS)\n    json.dumps(cell)", []),
        ("import json", "import json\nimport plots\ndef draw(): return plots.COLOUR", []),
        ("    main()\n", "    main()\nimport plots\nplots.COLOUR.upper()", []),
    ],
)
def test_an_edit_counts_if_it_can_reach_the_sweep(sources, old, new, names):
    assert edited(sources(old, old, "here"), sources(old, new, "there")) == names


def test_a_notebooks_cells_count_by_their_text(monkeypatch):
    def cell(number, text):
        name, names = f"<ipython-input-{number}>", {}
        monkeypatch.setitem(linecache.cache, name, (len(text), None, [text], name))
        exec(compile(text, name, "exec"), names)
        sweep(names["label"])
        return sweep.sources

    first = cell(1, "label = lambda n: n == 99")
    assert not edited(first, cell(2, "label = lambda n: n == 99"))
    assert edited(first, cell(3, "label = lambda n: n == 98"))
