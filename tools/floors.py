"""Print pip constraints that hold each dependency at the oldest version in pyproject.toml.

torch stays as in constraints.txt, since its other versions are downloads of gigabytes.
`make test-floors` runs this before anything is installed, so it needs only the standard library.
"""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def floor(requirement: str) -> tuple[str, str]:
    """The name and the oldest version in a requirement such as `numpy>=2.4.5`."""
    found = re.fullmatch(r"([\w.-]+)>=([\d.]+)", requirement)
    if not found:
        raise ValueError(f"write the dependency {requirement!r} as name>=version")
    return found[1], found[2]


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    tested = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().split())
    versions = dict(map(floor, project["dependencies"])) | {"torch": tested["torch"]}
    for name, version in versions.items():
        print(f"{name}=={version}")


if __name__ == "__main__":
    main()
