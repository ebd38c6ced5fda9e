"""Studies unlike the paper's: sweeps, budgets, a user's mask, and next to no runs."""

import re

import pandas as pd
import pytest
from page_checks import check_the_picker, check_the_table, picked
from report_checks import (
    compile_tables,
    layout_faults,
    make_draft,
    opened,
    page_faults,
    text_of,
    undrawn,
    warnings_in,
)
from simulated_study import SMALL, mixability, real, simulate, synthetic

from tabenc.config.study import Study
from tabenc.core.files import read_json, write_json
from tabenc.core.table import Example, Table
from tabenc.encoding import masks
from tabenc.figures import catalogue, style

BACKBONES = ["facebook/bart-base", "google-t5/t5-small"]
COLOURED = ("figure2_differences", "ranking", "compute")
LABELLED = (
    *("ranking", "table3_grid", "figure2_differences", "figure4_mixability"),
    *("figure7_positions_embeddings", "figure8_masks", "steps_to_threshold"),
)


def planted(run, test_set, noise):
    gains = {"MBAND": 20, "width=128": 30, "steps=4000": 10, "t5-small": -10}
    return 30 + sum(gain for level, gain in gains.items() if level in run.label) + noise.normal()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    recipe = {"steps": 2000, "validate_every": 500}
    sweep = {"model.scratch.width": [32, 128], "recipe.steps": [2000, 4000]}
    grid = {"T": ["T0", "T2"], "M": ["M0", "M1", "MBAND"]}
    experiments = {
        "swept": synthetic(
            100, "structure", encodings=grid, sweep=sweep, budget=60, model=SMALL, recipe=recipe
        ),
        "real": real(100, "wikisql", encodings=grid | {"T": "T0", "B": "B0", "PE": "TPE"}),
        "pair": mixability(100, (1, 0), sweep={"model.backbone": BACKBONES}),
    }
    experiments["real"]["sweep"] = {"model.backbone": BACKBONES}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(masks.MASKS, "MBAND", (masks.either_global, masks.same_cell))
        study = Study.check({"experiments": experiments}, "test")
        folder = simulate(tmp_path_factory.mktemp("odd"), study, planted)
        return folder, make_draft(study, folder, pdf=LABELLED, svg=COLOURED)


def test_a_users_mask_is_everywhere_in_its_own_colour(report):
    folder, _ = report
    for stem in ("table3_grid", "figure2_differences", "figure8_masks", "ranking"):
        assert "MBAND" in text_of(folder, stem)
    for stem in COLOURED:
        assert style.SPARE[0].lower() in (folder.figures / f"{stem}.svg").read_text()


def test_swept_settings_reach_the_statistics_under_a_budget(report):
    folder, index = report
    variance = pd.read_csv(folder.anova).query("experiment == 'swept'").set_index("term")
    assert set(variance.nlargest(3, "eta2").index) == {"width", "M", "steps"}
    assert variance.loc["M", "df"] == 2
    found = pd.read_csv(folder.tables / "contrasts.csv").query("experiment == 'swept'")
    found = found.set_index("contrast")["value"]
    truths = {"width: 128 − 32": 30, "steps: 4000 − 2000": 10, "MBAND − M0": 20, "B1 − B0": 0}
    assert found[list(truths)].to_dict() == pytest.approx(truths, abs=1.5)
    assert re.search(r"budget\D+60\D+192", index["ranking"]["notice"])
    assert "width 32 or 128" in index["ranking"]["notice"]


def test_no_variant_is_overwritten(report):
    folder, index = report
    grid, _ = index["table3_values"]["blocks"]
    shown = [float(cell) for row in grid["rows"] for cell, _ in row[1:] if cell != "–"]
    scores = pd.read_csv(folder.scores).query("experiment == 'swept'")
    assert sorted(shown) == sorted(scores["accuracy"])
    models = [row[0][0] for row in index["table4_models"]["blocks"][0]["rows"]]
    assert sum(name.startswith("TAPAS, backbone=") for name in models) == 2
    assert len(pd.read_csv(folder.tables / "table7_m1.csv").query("experiment == 'pair'")) == 4
    assert "Only backbone=facebook_bart-base" in text_of(folder, "figure4_mixability")
    assert "includes all their variants" in text_of(folder, "figure7_positions_embeddings")
    assert '<button type="button">width</button>' in folder.report.read_text()


def test_a_mixture_of_precisions_or_cards_is_warned_of(tmp_path, report):
    experiments = {"a": synthetic(20, "structure", encodings=["TAPAS", "TAPEX", "MATE"])}
    study = Study.check({"experiments": experiments}, "test")
    folder = simulate(tmp_path, study)
    used = [("bf16", ["A100"]), ("bf16", ["A100", "H100"]), ("fp32", ["A100"])]
    for run, (precision, cards) in zip(study.runs(), used, strict=True):
        path = folder.run(run) / "run.json"
        write_json(path, read_json(path) | {"precision": precision, "cards": cards})
    make_draft(study, folder)
    counts = re.findall(r"(\w+) \((\d+) runs?\)", warnings_in(folder.report)["mixture"])
    assert dict(counts) == {"bf16": "2", "fp32": "1", "A100": "3", "H100": "1"}
    assert "mixture" not in warnings_in(report[0].report)


def test_no_words_overlap_or_are_cut_off(report):
    assert layout_faults(report[0]) == []


def test_a_sweep_in_a_browser_and_in_a_paper(browser, report, tmp_path):
    assert "width (32, 128)" in compile_tables(report[0], tmp_path)
    with opened(browser, report[0].report, viewport={"width": 390, "height": 800}) as page:
        assert page_faults(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert "mask MBAND" in page.inner_text(".finding >> nth=0")
        assert check_the_table(page, report[0], "swept") == {}
        check_the_picker(page, report[0], "swept", [picked(page)])
        page.fill("#filter-encodings", "swept width=128 MBAND")
        scores = pd.read_csv(report[0].scores).query("width == 128 and M == 'MBAND'")
        assert page.inner_text("#accuracies .count").startswith(f"{len(scores)} of")
        # One seed of four models says nothing of the luck of training.
        page.select_option("#experiment", "pair")
        assert check_the_picker(page, report[0], "pair", [picked(page)]) == {None}
        assert re.search("No interval.* 2 seeds", page.inner_text("#reading"))


def test_a_study_of_ones_own_files_shows_only_what_it_has(tmp_path):
    def examples(source):
        return [
            Example(str(i), Table(["a"], [["x"]]), f"{source.file}?", [f"y{i}"]) for i in range(200)
        ]

    def planted(run, test_set, noise):
        return 60 + 25 * ("M1" in run.encoding) + run.seed % 3

    data = {"train": "a.csv", "validation": "b.csv", "test": {"mine": {"file": "c.csv", "n": 900}}}
    encodings = ["T0-M0-TPE-B0-E0", "T0-M1-TPE-B0-E0"]
    # With three seeds, a third of the leader's runs might fail and yet not be seen.
    experiment = {"data": data, "encodings": encodings, "seeds": list(range(9))}
    study = Study.check({"experiments": {"own": experiment}}, "test")
    folder = simulate(tmp_path, study, planted, examples=examples)
    make_draft(study, folder)
    page = re.sub('"data:[^"]*"', "", folder.report.read_text())
    assert re.findall("(?i)wikisql|wtq", page) == []
    assert 'id="claims"' not in page
    assert "18" in re.search('id="lacking".*?</summary>', page, re.DOTALL)[0]
    shown = re.search('class="card finding">(.*?)</section>', page, re.DOTALL)[1]
    assert "<code>T0-M1-TPE-B0-E0</code> leads" in shown and "clearly above every other" in shown
    assert all(fact in shown for fact in ("scores 86.0%", "shortcut scores 0.5%", "by 25.0 points"))
    assert re.search(r"mine: 200\b[^.]*c\.csv", folder.methods.read_text())
    assert "WikiSQL" not in (folder.tables / "claims.tex").read_text()


@pytest.mark.parametrize("finished", [0, 1])
def test_next_to_nothing_has_finished(tmp_path, finished):
    experiments = {
        "a": synthetic(20, "structure", "consistency", "compositional", encodings={"M": "M6"}),
        "b": real(20, "wikisql", encodings=["TAPAS"]),
    }
    study = Study.check({"experiments": experiments}, "test")
    runs = study.runs()
    folder = simulate(tmp_path, study, diverged=runs[-1:])
    index = make_draft(study, folder, runs[finished:-1], pdf=["ranking"])
    assert {"table2_anova", "contrasts", "figure2_differences", "residuals"} <= undrawn(index)
    assert ("ranking" in undrawn(index)) == (not finished)
    assert len(pd.read_csv(folder.scores)) == 3 * finished
    assert set(pd.read_csv(folder.tables / "claims.csv")["verdict"]) == {"not tested"}
    assert f"{8 - finished} of 9" in warnings_in(folder.report)["missing"]
    assert len(index) == len(catalogue.ITEMS)
    assert layout_faults(folder) == []
