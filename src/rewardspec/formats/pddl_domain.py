"""Finding the domain of a problem that is read from a file."""

import re
from pathlib import Path

from rewardspec.files import StrPath, read_text

_COMMENT = re.compile(r";.*")
_DEFINED = re.compile(r"\(\s*define\s*\(\s*domain\s+([^\s()]+)", re.IGNORECASE)
_WANTED = re.compile(r"\(\s*:domain\s+([^\s()]+)", re.IGNORECASE)


def domain_of(path: StrPath, text: str) -> tuple[Path, str] | None:
    """The file and text of the domain that a problem names and lacks, from a usual place."""
    text, problem = _COMMENT.sub("", text), Path(path).absolute()
    if _DEFINED.search(text) or not (wanted := _WANTED.search(text)):
        return None
    own = f"domain-{problem.stem.removeprefix('instance-')}.pddl"
    beside = (own, f"{problem.stem}-domain.pddl", "domain.pddl")
    above = (f"domains/{own}", "domain.pddl")
    places = [*map(problem.parent.joinpath, beside), *map(problem.parent.parent.joinpath, above)]
    for place in filter(Path.is_file, places):
        domain = read_text(place)
        defined = _DEFINED.search(_COMMENT.sub("", domain))
        if defined and defined[1].lower() == wanted[1].lower():
            return place, domain
    return None
