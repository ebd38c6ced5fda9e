"""tools/floors.py, and the help of every command, which an old Typer cannot build."""

import runpy
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from tiny import ROOT
from typer.main import get_command
from typer.testing import CliRunner

from tabenc.cli import app

TOOL = ROOT / "tools/floors.py"


def commands(command, words=()):
    """The words that name this command, and each one under it."""
    yield words
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, (*words, name))


def versions(lines):
    """By package, the one version that its requirement names."""
    found = {}
    for requirement in map(Requirement, lines):
        (bound,) = requirement.specifier
        found[requirement.name] = bound.version
    return found


def test_every_command_prints_its_help():
    found = list(commands(get_command(app)))
    assert ("bench", "train") in found
    for words in found:
        result = CliRunner().invoke(app, [*words, "--help"], prog_name="tabenc")
        assert result.exit_code == 0, words
        assert result.output.startswith(" ".join(["Usage: tabenc", *words]))
        assert "\\[" not in result.output  # Typer before 0.21.1 writes \[required]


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
