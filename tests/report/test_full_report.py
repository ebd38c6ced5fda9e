"""The paper's whole study, with its Table 3 as the WikiSQL scores."""

import re

import pandas as pd
import pytest
from report_checks import compile_tables, layout_faults, make_draft, text_of, undrawn
from simulated_study import PAPER, like_the_paper, paper_study, simulate, write_benchmark

from tabenc.figures.style import COLOURS

COLOURED = ("compute", "figure2_differences", "learning_curves", "residuals", "templates")
CROWDED = (
    *("ranking", "table3_grid", "figure2_differences", "figure3_lengths_speedup"),
    *("figure4_mixability", "figure6_agreement", "steps_to_threshold"),
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    def planted(run, test_set, noise):
        exact = run.experiment == "wikisql"
        return PAPER[run.encoding] if exact else like_the_paper(run, test_set, noise)

    study = paper_study(seeds=1, n=50, wikisql=1000)
    folder = simulate(tmp_path_factory.mktemp("paper"), study, planted)
    write_benchmark(folder, best=60)
    return folder, make_draft(study, folder, pdf=CROWDED, svg=(*COLOURED, "table3_grid"))


def test_every_item_is_drawn(report):
    folder, index = report
    assert undrawn(index) == {"shuffles", "slices"}
    assert "grid is incomplete" not in folder.report.read_text()
    assert "M is confounded with T" in index["templates"]["note"]
    assert "show an interaction" in index["figure7_positions_embeddings"]["note"]
    assert "scaled down" not in folder.report.read_text()
    assert not pd.read_csv(folder.scores)["scaled_down"].any()


def test_every_item_of_accuracy_names_its_shortcut(report):
    folder, index = report
    for stem in ("table3_values", "accuracies", "table4_models", "table7_m1", "table8_bias_mask"):
        assert all("shortcut: " in str(block) for block in index[stem]["blocks"]), stem
    for stem in ("ranking", "table3_grid", "figure4_mixability"):
        assert "shortcut:" in text_of(folder, stem), stem
    for stem in ("compute", "learning_curves", "templates"):
        assert "shortcut" in (folder.figures / f"{stem}.svg").read_text(), stem
    assert "No encoding has learnt" not in folder.report.read_text()


def test_the_analysis_of_table_3(report):
    folder, index = report
    variance = pd.read_csv(folder.anova).query("experiment == 'wikisql'").set_index("term")
    assert variance["eta2"].round(3)[["PE", "M"]].tolist() == [0.280, 0.168]
    (block,) = [b for b in index["table2_anova"]["blocks"] if b["title"] == "wikisql"]
    assert [["PE", False], ["0.280 (<0.001)*", True]] in block["rows"]


def test_the_grid_shows_the_120_values_in_the_papers_arrangement(report):
    folder, _ = report
    printed = re.findall(r">(\d+\.\d)</text>", (folder.figures / "table3_grid.svg").read_text())
    assert list(map(float, printed[-120:])) == list(PAPER.values())
    behind = pd.read_csv(folder.figures / "table3_grid.csv").query("experiment == 'wikisql'")
    assert behind.set_index("encoding")["value"].to_dict() == pytest.approx(PAPER)


def test_table_8_and_figure_6_follow_from_the_scores(report):
    folder, _ = report
    scores = pd.read_csv(folder.scores).query("experiment in ('synthetic', 'wikisql')")
    structure, wikisql = (scores[scores["test_set"] == name] for name in ("structure", "wikisql"))
    cell = structure.query("M == 'M2' and B == 'B1'")["accuracy"]
    found = pd.read_csv(folder.tables / "table8_bias_mask.csv").set_index(["M", "B"])
    assert found.loc[("M2", "B1"), ["mean", "variance"]].tolist() == pytest.approx(
        [cell.mean(), (cell / 100).var()]
    )
    points = pd.read_csv(folder.figures / "figure6_agreement.csv", index_col="level")
    means = wikisql.groupby("M")["accuracy"].mean()
    assert points.loc["M6", "wikisql_scaled"] == pytest.approx(means["M6"] / means["M1"])
    assert len(points) == 16
    assert f"r = {points['structure'].corr(points['wikisql']):.2f}" in text_of(
        folder, "figure6_agreement"
    )


def test_a_mask_has_one_colour(report):
    folder, _ = report
    for stem in COLOURED:
        drawing = (folder.figures / f"{stem}.svg").read_text()
        assert all(COLOURS[f"M{number}"].lower() in drawing for number in range(1, 7)), stem


def test_no_words_overlap_or_are_cut_off(report):
    assert layout_faults(report[0]) == []


def test_the_tables_compile(report, tmp_path):
    assert "0.280" in compile_tables(report[0], tmp_path)
