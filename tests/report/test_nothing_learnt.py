"""The report of a study in which no model beats the shortcut."""

import re

import pandas as pd
from page_checks import check_the_picker, picked
from report_checks import make_draft, opened, warnings_in
from simulated_study import SIXTEEN, simulate, synthetic

from tabenc.config.study import Study


def first_screen(folder):
    page = re.sub("<script.*?</script>", "", folder.report.read_text(), flags=re.DOTALL)
    return page.partition('<h2 class="section"')[0]


def test_a_study_in_which_nothing_was_learnt_names_no_winner_and_gives_no_verdict(
    browser, tmp_path
):
    def below_the_shortcut(run, test_set, noise):
        return noise.normal(5 + 20 * ("TPE" in run.encoding), 1)

    experiments = {"a": synthetic(60, "in_domain", encodings=SIXTEEN)}
    study = Study.check({"experiments": experiments, "analysis": {"terms": "main"}}, "test")
    folder = simulate(tmp_path, study, below_the_shortcut)
    curves = folder.run(study.runs()[0]) / "metrics.jsonl"
    curves.write_text(curves.read_text() + '{"step": 200000, "validation_accuracy": 90}\n')
    index = make_draft(study, folder)
    page = first_screen(folder)
    assert "unlearnt" in warnings_in(folder.report)
    assert not re.search(r"\bT\d-M\d", re.sub("<details.*?</details>", "", page, flags=re.DOTALL))
    assert set(pd.read_csv(folder.statistics / "claims.csv")["verdict"]) == {
        "undecided",
        "not tested",
    }
    assert "NO ENCODING HAS LEARNT" in index["ranking"]["notice"]

    assert "1 of 16" in warnings_in(folder.report)["improving"]
    improving = pd.read_csv(folder.scores).query("still_improving")["encoding"].tolist()
    marked = [row[0][0] for row in index["accuracies"]["blocks"][0]["rows"] if "†" in row[1][0]]
    assert improving == marked == [study.runs()[0].encoding]

    with opened(browser, folder.report) as page:
        assert picked(page) == ("T0-M0-TPE-B0-E1", "T0-M1-CPE-B0-E1")  # TAPAS and MATE
        assert "learnt" in page.inner_text("#reading")
        check_the_picker(page, folder, "a", [picked(page)])
