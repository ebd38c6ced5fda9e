import re
from io import StringIO

import openpyxl
import pandas as pd
import pytest
from simulated_study import TABLE3

from tabenc.analysis.scores_file import read_scores
from tabenc.core.errors import TabencError

CLEAN = TABLE3.read_text()
PAPER = pd.read_csv(TABLE3)
ANY = dict.fromkeys(["experiment", "test_set", "metric"])
SWEPT = pd.concat(
    PAPER.assign(seed=0, rate=rate, variant=f"rate={rate}", accuracy=PAPER["accuracy"] + gain)
    for rate, gain in {0.001: 0, 0.003: 4}.items()
)


@pytest.fixture
def read(tmp_path):
    def read(content, factors=(), **selection):
        text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path = tmp_path / "scores.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_scores(path, factors, "accuracy", ANY | selection).reset_index(drop=True)

    return read


SAVED = {
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "german": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "WikiSQL, all runs\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,,\n\n"),
    "case and spaces": CLEAN.lower().replace(",", ", "),
    "percent": PAPER.assign(accuracy=PAPER["accuracy"].astype(str) + " %").to_csv(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(read, form):
    pd.testing.assert_frame_equal(read(SAVED[form]), PAPER, check_dtype=False)


REFUSED = {
    "line 2: 'about 26.1'": CLEAN.replace("26.1", "about 26.1", 1),
    "line 2: '26.1%'": CLEAN.replace("26.1", "26.1%", 1),
    "line 2: 'inf'": CLEAN.replace("26.1", "inf", 1),
    "line 2: '1,200'": "T;M;PE;B;E;accuracy\nT0;M0;TPE;B0;E0;1,200\nT0;M0;TPE;B0;E1;900",
    "line 2: 7 cells": CLEAN.replace("26.1", "26,1", 1),
    "line 122: no level of M": CLEAN + "Mean,,,,,68\n",
    "line 2: '<B>CPE</B>'.* PE": CLEAN.replace("CPE", "<b>CPE</b>", 1),
    "no column PE": CLEAN.replace("PE,", "positions,", 1),
    "no row.* accuracy": CLEAN.splitlines()[0],
    "not UTF-8": CLEAN.encode("utf-16"),
    "line 122: .*seed.*--factors": SWEPT.drop(columns="variant"),
    "line 122 has 'b'.*--test-set: a, b": pd.concat(PAPER.assign(test_set=name) for name in "ab"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_cause(read, message):
    with pytest.raises(TabencError, match=message):
        read(REFUSED[message])


def test_selection(read):
    mixed = pd.concat([PAPER.assign(metric="set", accuracy=0), PAPER.assign(metric="wtq")])
    assert read(mixed, metric="wtq")["accuracy"].tolist() == PAPER["accuracy"].tolist()
    with pytest.raises(TabencError, match=r"'f1'.*set, wtq"):
        read(mixed, metric="f1")


def test_a_test_set_of_one_experiment_needs_no_other_choice(read):
    other = PAPER.assign(experiment="b", test_set="S1.0", accuracy=0)
    mixed = pd.concat([other, PAPER.assign(experiment="a", test_set="in_domain")])
    assert read(mixed, test_set="in_domain")["accuracy"].tolist() == PAPER["accuracy"].tolist()
    with pytest.raises(TabencError, match="--experiment: b, a"):
        read(mixed.assign(test_set="in_domain"), test_set="in_domain")


def test_a_run_with_no_score_is_left_out_aloud(read, caplog):
    assert len(read(CLEAN.replace("26.1", "NaN", 1))) == 119
    assert re.search(r" 1 row.*accuracy.*line 2\b", caplog.text)


def test_a_users_mask_is_a_level(read, caplog):
    assert "MBAND" in set(read(CLEAN.replace("M3", "mband"))["M"])
    assert re.search(r"'MBAND'.* M\b", caplog.text)


def test_variants_never_pass_for_replicates(read, caplog):
    with pytest.raises(TabencError, match="sweeps rate"):
        read(SWEPT.iloc[60:180], ["T", "M", "PE", "B", "E"])  # no levels and seed occur twice
    read(SWEPT.drop(columns=["variant", "seed"]))
    assert re.search(r"replicates.* rate\b", caplog.text)


def test_the_command_fits_a_swept_factor(cli, tmp_path):
    SWEPT.to_csv(tmp_path / "study.csv", index=False)
    SWEPT.drop(columns="variant").to_csv(tmp_path / "own.csv", index=False)
    found = cli("anova", tmp_path / "study.csv").stdout
    assert found == cli("anova", tmp_path / "own.csv", "--factors", "T,M,PE,B,E,rate").stdout
    assert pd.read_csv(StringIO(found), index_col=0).loc["rate", "ss"] == pytest.approx(240 * 2**2)


def test_the_command_says_what_it_cannot_estimate(cli, tmp_path):
    PAPER.assign(accuracy=50).to_csv(tmp_path / "flat.csv", index=False)
    result = cli("anova", tmp_path / "flat.csv")
    assert "same value" in result.stderr
    assert "PE,1,0,,,,\n" in result.stdout
    assert "absent.csv" in cli("anova", tmp_path / "absent.csv", fails=True).stderr


def test_a_missing_level_is_left_out_and_a_number_has_one_spelling(read, caplog):
    text = "rate,E,accuracy\n1e-3,E0,1\n0.001,E1,2\nNA,E0,3\nnone,E0,4\n.002,E1,5\n"
    assert read(text, ["rate", "E"])["rate"].tolist() == ["1E-3", "1E-3", "NONE", ".002"]
    assert re.search(r" 1 row.*rate.*NA.*line 4\b", caplog.text)
    assert "1E-3 and 0.001" in caplog.text


def test_a_workbook_gives_its_stored_scores_and_not_the_digits_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["E", "accuracy"], ["E0", 0.812]):
        book.active.append(row)
    book.active["B2"].number_format = "0.0"
    book.save(tmp_path / "scores.xlsx")
    assert read_scores(tmp_path / "scores.xlsx", ["E"], "accuracy", ANY)["accuracy"].item() == 0.812
