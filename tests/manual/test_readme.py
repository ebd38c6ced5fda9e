"""Follow the README and the first-study page. Studies are dry runs, and models are tiny."""

import random
import re
import shlex
import subprocess

import pytest
import tiny
from project import Project
from tiny import ROOT

import tabenc
from tabenc.models import model_io

TEXT = (ROOT / "README.md").read_text() + (ROOT / "docs/first-study.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)
LINES = [line for kind, text in BLOCKS if kind == "sh" for line in text.splitlines()]
COMMANDS = list(dict.fromkeys(line.partition("  #")[0].strip() for line in LINES))
MODEL = "results/quick/runs/synthetic/T0-M1-CPE-BMATCH-E0/seed0/model"


def write_files(folder):
    texts = [text for kind, text in BLOCKS if kind in ("csv", "yaml")]
    for name, text in zip(("peaks.csv", "table.csv", "lookup.yaml"), texts, strict=True):
        (folder / name).write_text(text)


def test_the_shipped_model_answers_as_shown(tmp_path, monkeypatch, cli):
    write_files(tmp_path)
    (tmp_path / "results").symlink_to(ROOT / "results")
    monkeypatch.chdir(tmp_path)
    _, *arguments = shlex.split(next(line for line in COMMANDS if "peaks.csv" in line))
    assert cli(*arguments).stdout == next(text for kind, text in BLOCKS if kind == "text")


def test_the_shipped_model_reads_which_way_a_comparison_goes():
    model, draws = tabenc.load(ROOT / "results/reference/wikisql/model"), random.Random(0)
    for words, sign in {"over": 1, "larger than": 1, "under": -1, "less than": -1}.items():
        heights = draws.sample([draws.randint(3000, 3900), draws.randint(4100, 4900)], 2)
        table = {"Mountain": ["Dom", "Rigi"], "Height": list(map(str, heights))}
        right = [
            x for x, y in zip(table["Mountain"], heights, strict=True) if (y - 4000) * sign > 0
        ]
        assert model.ask(table, f"Which mountain has a height {words} 4000?") == right


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.make(tmp_path_factory.mktemp("readme"), tiny.config())
    model_io.save(tiny.model("T0-M1-CPE-BMATCH-E0"), project.folder / MODEL)
    (project.folder / "results/reference").symlink_to(ROOT / "results/reference")
    write_files(project.folder)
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
