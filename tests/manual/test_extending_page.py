"""Follow docs/extending.md: save its files, and run its commands, the studies as dry runs."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```\n(?:\n[^\n]*saved as `(.*?)`)?", PAGE, re.M | re.S)
COMMANDS = [line for kind, text, _ in BLOCKS if kind == "sh" for line in text.splitlines()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tabenc):
    folder = tmp_path_factory.mktemp("page") / "study"
    tabenc("init", folder)
    for kind, text, name in BLOCKS:
        if kind != "sh":
            with (folder / (name or re.match(r"# ([\w.]+)", text)[1])).open("a") as file:
                file.write(text)
    return folder


def dry_run(folder, command):
    arguments = [sys.executable, "-m", *shlex.split(command), "--dry-run"]
    result = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def test_the_mask_is_under_15_lines():
    assert BLOCKS[0][1].count("mask(") and BLOCKS[0][1].count("\n") < 15


def test_the_other_levels(folder, tabenc):
    arguments = "TCOL-M1-COLPE-B2-E2 table.json q --tokenizer words --extensions levels.py --json"
    shown = json.loads(tabenc("encode", *arguments.split(), cwd=folder).stdout)
    assert shown["position"] == shown["col"] and shown["col"][:-1] == sorted(shown["col"][:-1])
    assert {kind for row in shown["relations"] for kind in row} == {0, 1, 2, 3}


def test_the_tabenc_commands(folder, tabenc):
    encode, generate, score = (
        shlex.split(c)[1:] for c in COMMANDS if not c.startswith("snakemake")
    )
    shown = json.loads(tabenc(*encode, "--json", cwd=folder).stdout)
    tokens = list(zip(shown["segment"], shown["row"], strict=True))
    assert shown["allowed"] == [
        [int(not (a and b) or abs(row - other) <= 1) for b, other in tokens] for a, row in tokens
    ]
    tabenc(*generate, cwd=folder)
    assert "SELECT COUNT(*)" in (folder / "count.jsonl").read_text()
    assert "accuracy: 100.00% (1 of 1, first)" in tabenc(*score, cwd=folder).stdout


STUDIES = [command for command in COMMANDS if command.startswith("snakemake")]


@pytest.mark.parametrize(("command", "runs"), list(zip(STUDIES, (6, 12), strict=True)))
def test_the_studies(folder, command, runs):
    status, output = dry_run(folder, command)
    assert status == 0, output
    assert re.search(rf"^train +{runs}$", output, re.M), output
    assert "T0-MBAND-TPE-B0-E1" in output


def test_a_broken_file_stops_the_study_before_any_job(folder):
    (folder / "broken.py").write_text((folder / "mine.py").read_text().replace("b.row", "b.rows"))
    (folder / "broken.yaml").write_text("extensions: [broken.py, queries.py]")
    status, output = dry_run(folder, "snakemake --configfile mine.yaml broken.yaml --cores 1")
    assert status != 0 and "broken.py, line 6: mask MBAND" in output, output
    assert "Traceback" not in output
