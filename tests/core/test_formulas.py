"""Users' text in the CSV files that tabenc writes stays text, and comes back as it was."""

import csv

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import tabenc
from tabenc.analysis.scores_file import read_scores
from tabenc.scoring.scored_study import read_frame, write_frame


def formulas_in(path):
    with path.open(newline="") as file:
        cells = [cell.strip() for row in csv.reader(file) for cell in row]
    starting = [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    return [cell for cell in starting if pd.isna(pd.to_numeric(cell, errors="coerce"))]


@given(st.lists(st.text("=+-@'1a \t\r\n,\"", min_size=1, max_size=4), min_size=1, max_size=8))
def test_no_text_is_a_formula_and_all_comes_back(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame = pd.DataFrame({"group": [*texts, float("nan")], "=name()": -1.5, "n": -2, "flag": True})
    write_frame(path, frame)
    assert not formulas_in(path)
    pd.testing.assert_frame_equal(read_frame(path, ["group"]), frame)


def test_results_gives_a_slices_own_text_from_a_new_or_an_old_file(tmp_path):
    (tmp_path / "scores.csv").touch()
    path, groups = tmp_path / "statistics/slices.csv", ["=cmd()", "-5", "'tis", "@home"]
    write_frame(path, slices := pd.DataFrame({"group": groups}))
    assert not formulas_in(path)
    assert tabenc.results(tmp_path).slices["group"].tolist() == groups
    slices.to_csv(path, index=False)
    assert tabenc.results(tmp_path).slices["group"].tolist() == groups


def test_anova_selects_by_the_original_text_and_prints_no_formula(tmp_path, cli):
    runs = {"=f": list("aabb"), "seed": [0, 1] * 2, "test_set": "-x", "accuracy": [1, 2, 5, 7]}
    write_frame(path := tmp_path / "scores.csv", pd.DataFrame(runs))
    assert len(read_scores(path, ["=f"], "accuracy", {"test_set": "-x"})) == 4
    path.write_text(cli("anova", path, "--factors", "=f", "--terms", "main").stdout)
    assert not formulas_in(path) and "=f" in read_frame(path)["term"].tolist()
