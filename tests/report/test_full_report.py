"""The paper's whole study, with its Table 3 as the WikiSQL scores."""

import re

import pandas as pd
import pytest
from report_checks import (
    compile_tables,
    is_tagged_as_scaled_down,
    layout_faults,
    make_draft,
    opened,
    page_faults,
    text_of,
    undrawn,
    warnings_in,
    words,
)
from simulated_study import PAPER, like_the_paper, paper_study, simulate, write_benchmark

from tabenc.figures.drawn import INCOMPLETE_GRID
from tabenc.figures.effects import READING_LINES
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


@pytest.fixture(scope="module")
def page(browser, report):
    with opened(browser, report[0].report) as loaded:
        yield loaded


def test_every_item_is_drawn(report):
    folder, index = report
    assert undrawn(index) == {"shuffles", "slices"}
    assert INCOMPLETE_GRID not in folder.report.read_text()
    assert "M is confounded with T" in index["templates"]["note"]
    assert READING_LINES in index["figure7_positions_embeddings"]["note"]
    assert not is_tagged_as_scaled_down(folder.report)
    assert not pd.read_csv(folder.scores)["scaled_down"].any()


def test_every_item_of_accuracy_names_its_shortcut(report):
    folder, index = report
    for stem in ("table3_values", "accuracies", "table4_models", "table7_m1", "table8_bias_mask"):
        assert all("shortcut: " in str(block) for block in index[stem]["blocks"]), stem
    for stem in ("ranking", "table3_grid", "figure4_mixability"):
        assert "shortcut:" in text_of(folder, stem), stem
    for stem in ("compute", "learning_curves", "templates"):
        assert "shortcut" in (folder.figures / f"{stem}.svg").read_text(), stem
    assert "unlearnt" not in warnings_in(folder.report)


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
    assert max(words(pdf)[0][1] for pdf in report[0].figures.glob("*.pdf")) <= 9 * 72


def test_the_tables_compile(report, tmp_path):
    assert "0.280" in compile_tables(report[0], tmp_path, "a4paper")


def test_a_long_table_has_a_short_form_and_a_whole_one(report):
    tables = report[0].tables
    short, whole = ((tables / f"hard_examples{end}.tex").read_text() for end in ("", "_full"))
    names = [name.replace("-", "-{}") for name in PAPER]
    assert all(name in whole for name in names) and not all(name in short for name in names)
    assert "110 more" in short and r"hard\_examples\_full.tex" in short
    assert "Shortened (without " in short and "ALL" in (tables / "contrasts.tex").read_text()
    assert not (tables / "table6_models_full.tex").exists()


def test_every_verdict_links_to_its_figure_and_its_numbers(page):
    assert page.locator("#claims tr").count() == 18
    assert page.locator("#claims a:text-is('numbers')").count() == 16
    assert page_faults(page) == []
    page.click("#claims tr:has-text('M1 beats no mask on WTQ') a:text-is('numbers')")
    assert 0 < page.locator("tr:target").bounding_box()["y"] < 900
    assert page.locator(".advice").count() == 2


def test_the_verdicts_can_be_taken_from_the_page(report, page):
    with page.expect_download() as download:
        page.click("#claims a:text-is('LaTeX')")
    assert download.value.suggested_filename == "claims.tex"
    assert download.value.path().read_bytes() == (report[0].tables / "claims.tex").read_bytes()


def test_the_methods_cite_what_the_study_uses(report):
    folder, _ = report
    text = folder.methods.read_text()
    cited = set(re.findall(r"\\cite\{(\w+)\}", text))
    assert cited == set(re.findall(r"@\w+\{(\w+),", folder.references.read_text()))
    assert {"mouravieff2025", "lewis2020", "zhong2017", "pasupat2015", "holm1979"} <= cited
    assert not {"hu2022", "trockman2023", "zou2008"} & cited
    for fact in ("120 encodings", "20,000 steps of 24 examples", "with 5 beams", "1 seed"):
        assert fact in text
