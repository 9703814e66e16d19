"""Print pip constraints that hold each dependency at the lowest version pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"


def pin(requirement: str) -> str | None:
    """Turn `name[extra]>=1.2,<2` into `name==1.2`. A requirement without a floor gives None."""
    found = re.match(r"([\w.-]+)[^;]*?[>=~]=\s*([\w.]+)", requirement)
    return found and f"{found[1]}=={found[2]}"


def main() -> None:
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    groups = {"core": project["dependencies"], **project["optional-dependencies"]}
    for group, requirements in groups.items():
        for requirement in requirements:
            if line := pin(requirement):
                print(line)
            elif group != "dev" and not requirement.startswith(f"{project['name']}["):
                raise SystemExit(f"{requirement} has no lowest version in pyproject.toml.")


if __name__ == "__main__":
    main()
