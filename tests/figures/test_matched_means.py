"""On part of the grid, a raw mean must not credit one factor with another's effect."""

import pytest
from simulated_study import NEIGHBOURS, real, score, simulate, synthetic

from tabenc.analysis.analyse import analyse
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.study import Study
from tabenc.figures import effects, generalisation
from tabenc.figures.drawn import INCOMPLETE_GRID

GAINS = {"TPE": 40, "E1": 20, "B1": 5, "M1": 15}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def planted(run, test_set, noise):
        return 10 + sum(gain for level, gain in GAINS.items() if level in run.encoding)

    experiments = {
        "a": synthetic(20, "structure", encodings=NEIGHBOURS),
        "b": real(20, "wikisql", encodings=NEIGHBOURS),
    }
    study = Study.check({"experiments": experiments, "analysis": {"terms": "main"}}, "test")
    folder = simulate(tmp_path_factory.mktemp("matched"), study, planted)
    score(study, folder)
    analyse(study, folder)
    return AnalysedStudy(study, folder)


def test_table_8_shows_the_planted_effect_of_the_bias(results):
    drawn = effects.table8_bias_mask(results)
    means = drawn.data.pivot(index="M", columns="B", values="mean")
    assert (means["B1"] - means["B0"]).to_dict() == {"M0": 5, "M1": 5}
    assert "of 16 runs" in drawn.note


def test_figure_7_shows_no_interaction_where_none_is_planted(results):
    drawn = effects.figure7_positions_embeddings(results)
    means = drawn.data.groupby(["PE", "E"])["cell_mean"].mean()
    assert (means[:, "E1"] - means[:, "E0"]).tolist() == [20, 20]
    assert "all four combinations" in drawn.warning


def test_figure_6_says_that_its_means_are_confounded(results):
    assert INCOMPLETE_GRID in generalisation.figure6_agreement(results).warning
