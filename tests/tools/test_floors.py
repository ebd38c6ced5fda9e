"""tools/floors.py, which pins each dependency at its oldest allowed version."""

import runpy
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from tiny import ROOT

TOOL = ROOT / "tools/floors.py"


def versions(lines):
    """By package, the one version that its requirement names."""
    found = {}
    for requirement in map(Requirement, lines):
        (bound,) = requirement.specifier
        found[requirement.name] = bound.version
    return found


def test_every_dependency_but_torch_is_pinned_at_its_floor():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    tested = versions((ROOT / "constraints.txt").read_text().splitlines())
    pins = subprocess.check_output([sys.executable, "-S", TOOL], text=True).splitlines()
    assert all("==" in pin for pin in pins)
    assert versions(pins) == versions(project["dependencies"]) | {"torch": tested["torch"]}


@pytest.mark.parametrize("requirement", ["numpy", "numpy>2", "numpy<3"])
def test_a_dependency_with_no_floor_is_refused(requirement):
    with pytest.raises(ValueError, match=requirement):
        runpy.run_path(str(TOOL))["floor"](requirement)
