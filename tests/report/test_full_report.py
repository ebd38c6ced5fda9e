"""The paper's whole study, with its Table 3 as the WikiSQL scores."""

import re

import pandas as pd
import pytest
from page_checks import check_the_picker, check_the_table, codes_shown, picked, statistic
from report_checks import (
    DESKTOP,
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
    assert undrawn(index) == {"shuffles", "slices", "answer_labels", "baselines"}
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
    anova = pd.read_csv(folder.anova)
    variance = anova.query("experiment == 'wikisql' and test_set == 'wikisql'").set_index("term")
    assert variance["eta2"].round(3)[["PE", "M"]].tolist() == [0.280, 0.168]
    (block,) = [b for b in index["table2_anova"]["blocks"] if b["title"] == "wikisql"]
    assert [["PE", False], ["0.280 (<0.001)*", True]] in [row[:2] for row in block["rows"]]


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
    assert page.locator(".finding").count() == 2


def is_on_top(part):
    """Whether the part's left end is on the screen, and nothing covers it."""
    return part.evaluate(
        """part => { const {left, top, height} = part.getBoundingClientRect();
        return part.contains(document.elementFromPoint(left + 5, top + height / 2)); }"""
    )


def follow(page, claim, link):
    page.click(f"#claims tr:has-text('{claim}') a:text-is('{link}')")
    page.wait_for_selector(f".banner.marked:has-text('{claim}')")
    (banner,) = page.locator(".banner:visible").all()
    assert is_on_top(banner)
    return banner.inner_text()


def test_a_verdicts_link_marks_its_rows_and_shows_their_test_set(page):
    for claim, place, rows in (
        ("M1 beats no mask on WTQ", "table7_wtq / wtq", ["M1 − M0"]),
        ("Special tokens make no", "synthetic / ALL (mean)", ["T1 − T0", "T2 − T0"]),
    ):
        assert place in follow(page, claim, "numbers")
        marked = page.locator("tr.marked td:first-child")
        assert marked.all_inner_texts() == rows and all(map(is_on_top, marked.all()))
        title = page.locator("table:has(tr.marked) .title")
        assert title.inner_text() == place and is_on_top(title)


def test_a_verdicts_link_frames_its_panel_and_row(report, page):
    follow(page, "M3 beats no mask on WikiSQL", "figure")
    panel, row = (frame.bounding_box() for frame in page.locator(".frame:visible").all())
    assert 0 < panel["y"] <= row["y"] < DESKTOP["height"]
    # The browser's own places for the drawing's words, over those of the image.
    image = page.locator("#figure2_differences img").bounding_box()
    drawing = (report[0].figures / "figure2_differences.svg").read_text()
    texts = page.evaluate(
        """([drawing, {x, y, width, height}]) => {
        const svg = new DOMParser().parseFromString(drawing, 'image/svg+xml').documentElement;
        svg.style = `position:fixed; left:${x}px; top:${y}px; width:${width}px; height:${height}px`;
        document.body.append(svg);
        const texts = [...svg.querySelectorAll('text')];
        const found = texts.map(text => [text.textContent, text.getBoundingClientRect().toJSON()]);
        svg.remove();
        return found; }""",
        [drawing, image],
    )
    above = [
        text
        for text, box in texts
        if abs(box["left"] - panel["x"]) < 5 and 0 < panel["y"] - box["bottom"] < 20
    ]
    beside = {
        text
        for text, box in texts
        if row["y"] < (box["top"] + box["bottom"]) / 2 < row["y"] + row["height"]
    }
    assert (above, beside) == (["wikisql"], {"M3 − M0"})


def test_each_of_120_encodings_has_one_row_with_every_test_set(report, page):
    assert check_the_table(page, report[0], "synthetic") == {}
    tapas, mate, other = "T0-M0-TPE-B0-E1", "T0-M1-CPE-B0-E1", "T2-M6-CPE-B1-E0"
    both_masks = {code for code in PAPER if re.fullmatch("T2-M[46]-TPE.*", code)}
    for query, codes in {
        "tapas MATE": {tapas, mate},
        f"{other.lower()}, Tapas and {mate}": {tapas, mate, other},
        "the paper’s vs tapa": {tapas, "T2-M0-TPE-B1-E1", "T2-M3-TPE-B1-E1"},
        "M4 M6 TPE": both_masks,
        "TAPAS M1": set(),
        "TAPAS nonsense": set(),
    }.items():
        page.fill("#filter-encodings", f"synthetic {query}")
        assert sorted(codes_shown(page)) == sorted(codes), query


def test_any_two_of_120_encodings_can_be_compared(report, page):
    folder, _ = report
    ranked = [r for r in statistic(folder, "accuracies", "synthetic") if "ALL" in r["test_set"]]
    first, second = picked(page)
    assert first == max(ranked, key=lambda row: float(row["value"]))["label"]
    assert second in page.locator("#accuracies th:has(.name) code").all_text_contents()
    codes, worst = sorted(PAPER), ranked[-1]["label"]
    pairs = [(first, worst), (worst, first), codes[:2], codes[:-3:-1], (codes[0], codes[-1])]
    assert check_the_picker(page, folder, "synthetic", pairs) >= {-1, 0, 1}

    page.evaluate("location.hash = 'experiment=wikisql&first=mate&second=t2-m6-cpe-b1-e0'")
    page.wait_for_selector("#first-name:has-text('MATE')")
    assert picked(page) == ("T0-M1-CPE-B0-E1", "T2-M6-CPE-B1-E0")
    page.focus("#second")
    page.keyboard.type("tapex")
    assert page.url.endswith("#experiment=wikisql&first=T0-M1-CPE-B0-E1&second=T1-M0-TPE-B0-E0")
    check_the_picker(page, folder, "wikisql", [picked(page)])
    page.evaluate("location.hash = 'first=<b>nobody</b>'")
    page.wait_for_selector("#reading:has-text('<b>nobody</b>')")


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
    assert {"wedderburn1974", "wilson1927", "zou2008", "benjamini1995", "hedges2007"} <= cited
    assert not {"hu2022", "trockman2023"} & cited
    for fact in ("120 encodings", "20,000 steps of 24 examples", "with 5 beams", "1 seed"):
        assert fact in text
