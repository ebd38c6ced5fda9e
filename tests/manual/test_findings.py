"""The figures on the pages under results/reference/ follow from the stored predictions."""

import re
import runpy
import subprocess
import sys

import pandas
import pytest
from tiny import ROOT

from tabenc.core.table import Table

FINDINGS = ROOT / "results/reference/check_findings.py"


@pytest.mark.parametrize(
    ("rule", "question", "answer"),
    [
        ("seek_anywhere", "SELECT team FROM w WHERE wins = 2", ["Ants", "Bees", "Cats"]),
        ("seek_anywhere", "SELECT team FROM w WHERE wins IN (2, 9) LIMIT 2", ["Ants", "Bees"]),
        ("seek_anywhere", "SELECT draws FROM w WHERE wins = 2", ["5", "7"]),
        ("seek_anywhere", "SELECT wins FROM w WHERE wins = 2", ["2", "2"]),
        ("seek_in_one_column", "SELECT team FROM w WHERE draws = 2", ["Ants", "Cats"]),
        ("seek_in_one_column", "SELECT team FROM w WHERE wins IN (2, 7)", ["Bees", "Cats"]),
        ("seek_beside_a_decoy", "SELECT team FROM w WHERE draws = 2", ["Ants", "Cats"]),
        ("guess_the_column", "SELECT city FROM w WHERE draws = 2", ["Bees"]),
        ("guess_the_values", "SELECT team FROM w WHERE draws = 7", ["Bees"]),
        ("word_overlap", "Which teams play in Rome?", ["Ants", "Cats"]),
        ("word_overlap", "How many teams play in Rome?", ["2"]),
        ("word_overlap", "What is the highest draw of a team in Rome?", ["7.0"]),
    ],
)
def test_the_rules_that_the_findings_stand_beside(rule, question, answer):
    rows = [["Ants", "2", "5", "Rome"], ["Bees", "3", "2", "Oslo"], ["Cats", "2", "7", "Rome"]]
    table = Table(["team", "wins", "draws", "city"], rows)
    assert (
        runpy.run_path(str(FINDINGS.with_name("simple_rules.py")))[rule](table, question) == answer
    )


@pytest.mark.workflow
def test_the_accuracies_in_the_studies_tables_can_be_reproduced(public_data):
    command = [sys.executable, FINDINGS, "--wikisql", public_data / "wikisql/data.tar.bz2"]
    command += ["--authors", public_data / "synthetic"]
    printed = subprocess.check_output(command, text=True)
    sources = dict(re.findall(r"^# (\w+)(.*?)(?=^# |\Z)", printed, re.MULTILINE | re.DOTALL))
    assert len(sources) == 6
    for study, source in sources.items():
        recorded = pandas.read_csv(FINDINGS.parent / study / "scores.csv")
        if study in ("real", "wikisql"):  # the script's word overlap stems otherwise
            source += recorded["shortcut"].round(1).to_string() + "\n"
        if study == "real":  # it kept no predictions
            source += recorded["accuracy"].round(1).to_string()
        if study == "wikisql":  # the script lacks WTQ's metric
            source += recorded.query("experiment == 'wtq'")["accuracy"].round(1).to_string()
        known = set(re.findall(r"\d+\.\d+", source))
        page = (FINDINGS.parent / study / "README.md").read_text()
        tables = "".join(re.findall(r"^\|.*", page, re.MULTILINE))
        stated = set(re.findall(r"(\d+\.\d)%", tables))
        assert stated and stated <= known, (study, stated - known)
