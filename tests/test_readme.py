"""Follow the README and the first-study page. Studies are dry runs, and models are tiny."""

import re
import runpy
import shlex
import subprocess
import sys

import pandas
import pytest
import tiny
import typer
from project import Project
from tiny import ROOT

from tabenc.cli import app
from tabenc.core.table import Table
from tabenc.models import model_io

TEXT = (ROOT / "README.md").read_text() + (ROOT / "docs/first-study.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)
LINES = [line for kind, text in BLOCKS if kind == "sh" for line in text.splitlines()]
COMMANDS = list(dict.fromkeys(line.partition("  #")[0].strip() for line in LINES))
MODEL = "results/quick/runs/synthetic/T0-M1-TPE-B0-E1/seed0/model"
FINDINGS = ROOT / "results/reference/check_findings.py"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.make(tmp_path_factory.mktemp("readme"), tiny.config())
    model_io.save(tiny.model("T0-M1-TPE-B0-E1"), project.folder / MODEL)
    for kind, name in (("csv", "table.csv"), ("yaml", "lookup.yaml")):
        (project.folder / name).write_text(next(text for k, text in BLOCKS if k == kind))
    return project


@pytest.mark.install
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command(project, command):
    program, *arguments = shlex.split(command)
    if program == "tabenc":
        brief = ["--set=recipe.steps=2"] if arguments[0] == "train" else []
        project.run(program, *arguments, *brief)
    elif program == "snakemake":
        # Without the executor, which would look for a cluster even in a dry run.
        output = project.run(program, *arguments, "--dry-run", "--executor=dryrun")
        assert re.search(r"^train +\d+$", output, re.MULTILINE)
    elif program == "make":
        subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)
    else:
        assert command in (". .venv/bin/activate", "pip install .")  # test_install.py does that


@pytest.mark.install
def test_the_python_example(project):
    code = "".join(text for kind, text in BLOCKS if kind == "python")
    assert re.search(r"^\[.*\]$", project.run("python", "-c", code), re.MULTILINE)


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("results/**/README.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.parametrize(
    ("rule", "question", "answer"),
    [
        ("seek_anywhere", "SELECT team FROM w WHERE wins = 2", ["Ants", "Bees", "Cats"]),
        ("seek_anywhere", "SELECT team FROM w WHERE wins IN (2, 9) LIMIT 2", ["Ants", "Bees"]),
        ("seek_anywhere", "SELECT draws FROM w WHERE wins = 2", ["5", "7"]),
        ("seek_anywhere", "SELECT wins FROM w WHERE wins = 2", ["2", "2"]),
        ("word_overlap", "Which teams play in Rome?", ["Ants", "Cats"]),
        ("word_overlap", "How many teams play in Rome?", ["2"]),
        ("word_overlap", "What is the highest draw of a team in Rome?", ["7.0"]),
    ],
)
def test_the_rules_that_the_findings_stand_beside(rule, question, answer):
    rows = [["Ants", "2", "5", "Rome"], ["Bees", "3", "2", "Oslo"], ["Cats", "2", "7", "Rome"]]
    table = Table(["team", "wins", "draws", "city"], rows)
    assert runpy.run_path(str(FINDINGS))[rule](table, question) == answer


@pytest.mark.workflow
def test_the_accuracies_in_the_studies_tables_can_be_reproduced(public_data):
    command = [sys.executable, FINDINGS, "--wikisql", public_data / "wikisql/data.tar.bz2"]
    printed = subprocess.check_output(command, text=True)
    _, grid, llm, real = re.split(r"^# .*$", printed, flags=re.MULTILINE)
    recorded = pandas.read_csv(FINDINGS.parent / "real/scores.csv")  # it kept no predictions
    real += recorded[["accuracy", "shortcut"]].round(1).to_string()
    for study, source in (("grid", grid), ("llm", llm), ("real", real)):
        known = set(re.findall(r"\d+\.\d+", source))
        page = (FINDINGS.parent / study / "README.md").read_text()
        tables = "".join(re.findall(r"^\|.*", page, re.MULTILINE))
        stated = set(re.findall(r"(\d+\.\d)%", tables))
        assert stated and stated <= known, (study, stated - known)


def test_help_has_an_example_for_each_command_and_imports_nothing_heavy():
    commands = list(typer.main.get_command(app).commands.values())
    for command in commands:
        if inner := getattr(command, "commands", None):
            commands += inner.values()
        else:
            assert re.search(rf"Example: tabenc (bench )?{command.name}\b", command.help)
    check = "import sys, tabenc.cli; print({'numpy', 'pydantic', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
