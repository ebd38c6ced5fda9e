"""The figures of masks and layouts show what a study's models were given, and nothing else."""

import pytest
from simulated_study import score, simulate, synthetic

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.study import Study
from tabenc.core.files import read_json, write_json
from tabenc.core.table import Example, Table
from tabenc.encoding.grid import Encoding
from tabenc.figures.inputs import figure8_masks, figure9_tokens
from tabenc.inference.show import given

QUESTION = "SELECT C1 FROM w"
FORMATS = {"T": ["TMD", "TCSV"], "M": ["M0", "M3"], "PE": "RPE", "B": "B0", "E": "E0"}


def results_of(folder, without=lambda run: False, **settings):
    """A study of a decoder-only model. Its runs diverge, so that there is nothing to score."""
    study = Study.check({"experiments": {"a": synthetic(5, "in_domain", **settings)}}, "test")
    folder = simulate(folder, study, diverged=study.runs())
    for run in study.runs():
        path = folder.run(run) / "run.json"
        write_json(path, read_json(path) | {"decoder_only": True})
    score(study, folder, list(filter(without, study.runs())))
    return AnalysedStudy(study, folder)


def test_a_language_model_is_drawn_with_its_own_tokens_formats_and_kinds_of_input(llama, tmp_path):
    sweep = {"model.prefix": ["causal", "bidirectional"]}
    results = results_of(tmp_path, encodings=FORMATS, model={"backbone": str(llama)}, sweep=sweep)
    table = Table(["C1", "C2", "C3"], [["1", "2", "3"], ["4", "5", "6"], ["7", "8", "9"]])
    panels = figure8_masks(results).data.groupby(["T", "mask", "prefix"])
    assert len(panels) == 8
    for (layout, mask, prefix), pairs in panels:
        read = given(
            Encoding(layout, mask, "RPE", "B0", "E0"), Example("", table, QUESTION, []), str(llama)
        )
        tokens = list(zip(read["segment"], read["row"], strict=True))
        expected = [
            (mask == "M0" or not (inside and other_inside) or row == other_row)
            and (prefix == "bidirectional" or key <= query)
            for query, (inside, row) in enumerate(tokens)
            for key, (other_inside, other_row) in enumerate(tokens)
        ]
        assert pairs["allowed"].tolist() == expected

    layouts = figure9_tokens(results).data
    assert list(layouts["T"].unique()) == ["TMD", "TCSV"]
    assert {"TPE", "CPE"}.isdisjoint(layouts)
    table = Table(["C1", "C2"], [["17", "4"], ["52", "9"]])
    read = given(Encoding.parse("TCSV-M0-RPE-B0-E0"), Example("", table, QUESTION, []), str(llama))
    csv = layouts[layouts["T"] == "TCSV"]
    assert csv["RPE"].tolist() == read["position"]
    assert "".join(csv["token"]).replace("␣", "").endswith("↵c1,c2↵17,4↵52,9↵↵Answer:")


def test_what_has_not_run_is_left_out_and_nothing_is_downloaded(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("download"))
    model = {"backbone": "nobody/no-such-model", "prefix": "causal", "prompt": {"chat": True}}
    results = results_of(
        tmp_path, lambda run: run.encoding != "TCSV-M3-RPE-B0-E0", encodings=FORMATS, model=model
    )
    masks, layouts = figure8_masks(results), figure9_tokens(results)
    assert set(zip(masks.data["T"], masks.data["mask"], strict=True)) == {("TCSV", "M3")}
    assert set(layouts.data["T"]) == {"TCSV"}
    assert "nobody/no-such-model" in masks.note and "chat template" in layouts.note
    assert "".join(layouts.data["token"]).startswith("Answer␣the␣question")
