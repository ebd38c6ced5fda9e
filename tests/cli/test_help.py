"""The help of every command, which an old Typer cannot build."""

import re
import subprocess
import sys

from typer.main import get_command
from typer.testing import CliRunner

from tabenc.cli import app


def commands(command, words=()):
    """The words that name this command, and each one under it."""
    yield words
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, (*words, name))


def test_every_command_prints_its_help():
    found = list(commands(get_command(app)))
    assert ("bench", "train") in found
    for words in found:
        result = CliRunner().invoke(app, [*words, "--help"], prog_name="tabenc")
        assert result.exit_code == 0, words
        assert result.output.startswith(" ".join(["Usage: tabenc", *words]))
        assert "\\[" not in result.output  # Typer before 0.21.1 writes \[required]


def test_help_has_an_example_for_each_command_and_imports_nothing_heavy():
    waiting = list(get_command(app).commands.values())
    for command in waiting:
        if inner := getattr(command, "commands", None):
            waiting += inner.values()
        else:
            assert re.search(rf"Example: tabenc (bench )?{command.name}\b", command.help)
    check = "import sys, tabenc.cli; print({'numpy', 'pydantic', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
