"""An unfinished study of 16 small models, whose text looks like code."""

import csv
import pickle
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jinja2
import pandas as pd
import pytest
from docutils.core import publish_doctree
from page_checks import check_the_picker, check_the_table, codes_shown
from report_checks import (
    DESKTOP,
    compile_tables,
    complete_index,
    is_tagged_as_scaled_down,
    layout_faults,
    opened,
    page_faults,
    program,
    text_of,
    undrawn,
    warnings_in,
)
from simulated_study import SIXTEEN, SMALL, examples_of, simulate, synthetic

from tabenc.config.sources import Synthetic
from tabenc.config.study import Study
from tabenc.core.table import Example, Table
from tabenc.figures import catalogue
from tabenc.figures.drawn import INCOMPLETE_GRID
from tabenc.figures.effects import READING_LINES
from tabenc.figures.formats import latex

TITLE = r"=1+1 <script>alert(1)</script> R&D 5% a_b $x$ {{ 7 }} \input{x} *b* 表"
QUESTION = "=HYPERLINK(A1) <script>alert(2)</script> & 9% of_it in $y$"
CELLS = ["=2+2", "<script>", "a&b_c", "$5%", "<img src=x>"]
LABEL = "</script><b>Mine</b> & more"
STAGES = """
import pickle, sys
from report_checks import make_report
make_report(*pickle.load(sys.stdin.buffer))
assert "torch" not in sys.modules
"""


def examples(source):
    if isinstance(source, Synthetic):
        return examples_of(source)
    return [Example(f"-{i}", Table(CELLS, [CELLS] * 70), QUESTION, ["@x"]) for i in range(20)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    sets = ("in_domain", "structure", "consistency", "compositional", "decoys")
    recipe = {"steps": 600, "validate_every": 100, "batch_size": 32}
    experiment = synthetic(50, *sets, encodings=SIXTEEN, seeds=[0, 1], model=SMALL, recipe=recipe)
    tests = experiment["data"]["test"]
    tests |= {"moved": tests["in_domain"] | {"shuffle": "rows"}, "own_file": "own.jsonl"}
    analysis = {"terms": "main", "labels": {SIXTEEN[-1]: LABEL}}
    config = {"title": TITLE, "experiments": {"small": experiment}, "analysis": analysis}
    study = Study.check(config, "test")
    runs = study.runs()
    folder = simulate(tmp_path_factory.mktemp("small"), study, diverged=runs[:2], examples=examples)
    helpers = Path(__file__).parents[1] / "helpers"
    script = f"import sys; sys.path.insert(0, {str(helpers)!r}){STAGES}"
    given = pickle.dumps((study, folder, runs[-1:]))
    subprocess.run([sys.executable, "-c", script], input=given, check=True)
    return folder


def test_an_item_that_cannot_be_drawn_says_what_it_needs(folder):
    index = complete_index(folder)
    assert undrawn(index) == {
        "baselines",
        "figure4_mixability",
        "figure6_agreement",
        "table7_m1",
        "table8_bias_mask",
        "token_cost",
        "slices",
    }
    assert index["figure6_agreement"]["needs"] in text_of(folder, "figure6_agreement")
    needed, table = "T0-M1-TPE-B0-E1", (folder.tables / "table7_m1.tex").read_text()
    assert needed in index["table7_m1"]["needs"] and latex(needed) in table
    assert "has not run" in index["figure3_lengths_speedup"]["note"]
    assert "least-squares fit" in index["figure2_differences"]["note"]


def test_every_number_says_that_it_is_scaled_down_and_unfinished(folder):
    index = complete_index(folder)
    not_results = {"figure8_masks", "figure9_tokens", "table6_models"}
    for item in catalogue.ITEMS:
        if item.stem not in undrawn(index) | not_results:
            figure = item.kind == "figure"
            text = text_of(folder, item.stem) if figure else item.file(folder, ".tex").read_text()
            for words in ("scaled down", "2 diverged runs left out", "1 of 32 runs missing"):
                assert words in text, item.stem
            assert pd.read_csv(item.file(folder, ".csv"))["scaled_down"].dropna().all()
    assert pd.read_csv(folder.anova)["scaled_down"].all()
    assert is_tagged_as_scaled_down(folder.report)
    assert "×" in text_of(folder, "table3_grid")  # both seeds of one encoding diverged


def test_means_over_an_incomplete_grid_say_that_they_are_confounded(folder):
    index = complete_index(folder)
    for stem in (
        "figure7_positions_embeddings",
        "templates",
        "table_sizes",
        "learning_curves",
        "steps_to_threshold",
    ):
        assert INCOMPLETE_GRID in text_of(folder, stem)
        assert INCOMPLETE_GRID in index[stem]["note"]
    assert READING_LINES not in index["figure7_positions_embeddings"]["note"]


def test_cut_answers_are_counted(folder):
    (block,) = complete_index(folder)["shortened"]["blocks"]
    cut = {row[0][0]: row[block["header"].index("Cut answers")][0] for row in block["rows"]}
    assert (cut["own_file"], cut["in_domain"], cut["(training)"]) == ("20", "0", "–")
    assert "100.0%" in warnings_in(folder.report)["cut"]


def test_a_pdf_embeds_its_fonts_and_none_of_type_3(folder):
    command = [program("pdffonts"), folder.figures / "ranking.pdf"]
    fonts = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all("TrueType" in font and " yes " in font for font in fonts.splitlines()[2:])
    assert "DejaVuSans-Bold" in fonts


def test_no_words_overlap_or_are_cut_off(folder):
    assert layout_faults(folder) == []


def test_text_stays_text_in_figures_and_captions(folder):
    drawing = ElementTree.parse(folder.figures / "ranking.svg")
    assert not [node for node in drawing.iter() if node.tag.endswith("script")]
    assert TITLE in "".join(drawing.getroot().itertext())
    assert TITLE[:-2] in text_of(folder, "ranking")
    # Snakemake renders a caption with Jinja, and then as reStructuredText.
    caption = jinja2.Template((folder.figures / "ranking.rst").read_text()).render()
    assert TITLE in publish_doctree(caption, settings_overrides={"halt_level": 2}).astext()


def test_text_stays_text_in_latex(folder, tmp_path):
    # The default fonts draw an underscore as a rule, which has no text.
    found = compile_tables(folder, tmp_path).replace(" ", "")
    for text in (TITLE.replace("表", "[U+8868]"), QUESTION, *CELLS):
        assert text.replace("_", "").replace(" ", "") in found


def test_no_spreadsheet_cell_is_a_formula(folder):
    errors = pd.read_csv(folder.tables / "sample_errors.csv")
    assert f"'{QUESTION}" in errors["question"].tolist()
    files = [*folder.root.glob("*.csv"), *folder.root.glob("[ft]*/*.csv")]
    files += folder.root.glob("statistics/*.csv")
    cells = {cell for f in files for row in csv.reader(f.read_text().splitlines()) for cell in row}
    signed = [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert all(float(cell) <= 0 for cell in signed)


def test_the_methods_and_the_finding_own_up(folder):
    text = folder.methods.read_text()
    for fact in (
        "600 steps of 32",
        "2 diverged",
        "1 had not finished",
        "smaller than the original",
    ):
        assert fact in text
    assert "1 other encoding" in folder.report.read_text()


@pytest.fixture(scope="module")
def loaded(browser, folder, tmp_path_factory):
    """A copy of the page with no other file beside it. It takes seconds to load."""
    alone = tmp_path_factory.mktemp("alone") / "report.html"
    alone.write_bytes(folder.report.read_bytes())
    with opened(browser, alone) as page:
        yield page


@pytest.fixture
def page(loaded):
    """The loaded page, on a desktop screen, with no filter and scrolled to its top."""
    loaded.emulate_media(media="screen")
    loaded.set_viewport_size(DESKTOP)
    loaded.fill("#filter", "")
    loaded.evaluate("scrollTo({top: 0, behavior: 'instant'})")
    return loaded


def column(page, name):
    if name == "Encoding":
        return codes_shown(page, "#runs")
    number = page.locator("#runs thead th").all_text_contents().index(name) + 1
    return page.locator(f"#runs tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_the_page_in_a_browser(folder, page):
    assert page.inner_text("h1") == TITLE
    assert QUESTION in page.inner_text("#sample_errors")
    assert set(CELLS) <= set(page.locator("#sample_errors td").all_inner_texts())
    for words in ("width 48", "600 steps", "2 seeds", "scaled down"):
        assert words in page.inner_text("header")
    assert f"small/{SIXTEEN[-1]}/seed1" in page.text_content(".warning.missing")
    assert f"small/{SIXTEEN[0]}/seed0" in page.text_content(".warning.diverged")
    assert page.locator("p.warning:has-text('lost rows')").count() == 1
    assert "The set decoys can" in page.inner_text(".warning.too-easy")
    for card in (".finding", "#best", "#factors"):
        assert page.locator(card).bounding_box()["y"] < 700
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1366
    assert page_faults(page) == []

    scores = pd.read_csv(folder.scores).query("M == 'M1' and test_set == 'structure'")
    page.fill("#filter", "m1 STRUCTURE")
    assert sorted(column(page, "Encoding")) == sorted(scores["encoding"])
    for descending in (True, False):
        page.click("#runs button:text-is('Accuracy')")
        assert list(map(float, column(page, "Accuracy"))) == sorted(
            scores["accuracy"], reverse=descending
        )
    page.fill("#filter", "diverged")
    assert column(page, "Accuracy") == ["", ""]


def test_unfinished_and_labelled_encodings_in_the_table_and_the_picker(folder, page):
    unscored = check_the_table(page, folder, "small")
    assert list(unscored) == [SIXTEEN[0]] and "2 of 2 runs diverged" in unscored[SIXTEEN[0]]
    page.fill("#filter-encodings", f"{LABEL.upper()}, mate")
    assert set(codes_shown(page)) == {SIXTEEN[-1], "T0-M1-CPE-B0-E1"}
    page.fill("#filter-encodings", "")
    check_the_picker(page, folder, "small", [(SIXTEEN[-1], SIXTEEN[1])])
    assert LABEL in page.inner_text("#first-name")
    assert f"{LABEL} has 1 of 2 runs missing" in page.inner_text("#reading")
    assert page.locator(f"#first option[value='{SIXTEEN[0]}']").is_disabled()
    page.select_option("#second", SIXTEEN[-1])
    assert page.locator("#compare tbody tr").count() == 0


def test_the_filter_knows_the_pages_own_names(folder, page):
    scores = pd.read_csv(folder.scores)
    page.fill("#filter", "MATE")
    assert set(column(page, "Encoding")) == {"T0-M1-CPE-B0-E1"}
    page.fill("#filter", "the paper's, mate")
    assert set(column(page, "Encoding")) == {"T2-M0-TPE-B1-E1", "T0-M1-CPE-B0-E1"}
    page.fill("#filter", "M1, TPE, seed 0, ALL")
    own = scores.query("M == 'M1' and PE == 'TPE' and seed == 0")
    own = own[own["test_set"].isin(["structure", "consistency", "compositional"])]
    means = own.groupby("encoding")[["accuracy", "shortcut"]].mean()
    assert sorted(column(page, "Encoding")) == list(means.index)
    for name in means:
        shown = sorted(map(float, column(page, name.capitalize())))
        assert shown == pytest.approx(sorted(means[name]), abs=0.05)
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(200)
    assert (len(column(page, "Seed")) == len(means)) == bool(page.input_value("#filter"))


def test_the_page_on_a_phone_in_the_dark(browser, folder):
    phone = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark"}
    with opened(browser, folder.report, **phone) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator(".finding").bounding_box()["y"] < 500
        for image in page.locator("img").all():  # so 7 points are 9 pixels
            assert image.bounding_box()["width"] >= 6.5 * 96
        assert "scroll sideways" in page.inner_text("#accuracies .cue")
        for table in ("#runs", "#accuracies table", "#hard_examples table >> nth=0"):
            row = page.locator(table).locator("tbody tr").nth(3)
            name, last = row.locator("> *").first, row.locator("> *").last
            last.evaluate("cell => cell.scrollIntoView({inline: 'end'})")
            name, last = name.bounding_box(), last.bounding_box()
            assert 0 < name["x"] < name["x"] + name["width"] <= last["x"] < 390 - last["width"]
        ground = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", ground))) < 50
        page.emulate_media(forced_colors="active")
        bar = page.evaluate("getComputedStyle(document.querySelector('.bar i')).borderTopWidth")
        assert bar == "9px"


def test_the_page_in_print(page):
    page.fill("#filter", "seed 0, moved")
    page.set_viewport_size({"width": 688, "height": 1000})  # the text of an A4 page
    page.emulate_media(media="print")
    right = "table => table.getBoundingClientRect().right"
    assert max(table.evaluate(right) for table in page.locator("table").all()) <= 688.5
    hidden = "box => box.scrollHeight - box.clientHeight"
    assert max(box.evaluate(hidden) for box in page.locator(".scroll").all()) == 0


def test_a_printed_table_repeats_its_headings_and_a_long_list_of_runs_is_left_out(page, tmp_path):
    def printed_pages_with_rows():
        page.pdf(path=tmp_path / "page.pdf", width="210mm", height="80mm")
        text = subprocess.check_output(
            [program("pdftotext"), tmp_path / "page.pdf", "-"], text=True
        )
        return [sheet for sheet in text.split("\f") if re.search(r"-B\d-E\d", sheet)]

    page.emulate_media(media="print")
    assert page.locator("#runs").is_hidden()
    page.emulate_media(media="screen")
    page.fill("#filter", "structure consistency")
    page.emulate_media(media="print")
    for card, heading in {"#all-runs": "Seed", "#hard_examples": "decoys"}.items():
        alone = page.add_style_tag(content=f"main > :not({card}) {{ display: none }}")
        sheets = printed_pages_with_rows()
        alone.evaluate("style => style.remove()")
        assert len(sheets) > 1 and all(heading in sheet and "Encoding" in sheet for sheet in sheets)


def test_a_term_is_explained_once_and_no_later_than_its_first_use(page):
    explained = page.locator("dfn").all_inner_texts()
    assert len(explained) == len(set(explained))
    assert {"Holm p", "η²", "seed", "Changed", "hard example"} <= set(explained)
    assert "hard example" in page.inner_text("#shortcuts .terms")
    for name in ("structure", "consistency", "ALL", "multiset", "own.jsonl", "CPE", "B1"):
        assert name in page.inner_text("#key")
