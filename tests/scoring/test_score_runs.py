from pathlib import Path

import pandas as pd
import pytest
from simulated_study import examples_of, score, simulate, synthetic, write_predictions

from tabenc.config.experiment import RunId
from tabenc.config.load import read_yaml
from tabenc.config.sources import Synthetic
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.data.examples import read_examples
from tabenc.data.synthetic import TEMPLATES
from tabenc.scoring.metrics import METRICS
from tabenc.scoring.scale import scaled_down
from tabenc.scoring.scored_study import ScoredStudy

TAPAS = RunId("007", "T0-M0-TPE-B0-E1", 0)


def study_of(*sets, **settings):
    experiment = synthetic(20, *sets, **{"encodings": ["TAPAS"]} | settings)
    return {"experiments": {"007": experiment}}


def prepared(root, config, **options):
    study = Study.check(config, "test")
    return study, simulate(root, study, lambda run, *_: 35 + 10 * run.seed, **options)


def test_diverged_and_missing_runs_are_never_scores(tmp_path):
    diverged, missing = TAPAS._replace(seed=1), TAPAS._replace(seed=2)
    config = study_of("in_domain", seeds=[0, 1, 2, 3], metrics=["multiset", "set"])
    study, folder = prepared(tmp_path, config, diverged=[diverged])
    score(study, folder, without=[missing])
    header, *lines = folder.scores.read_text().splitlines()
    assert header.startswith("experiment,encoding,T,M,PE,B,E,seed,test_set,metric,accuracy,n,")
    assert [",".join(line.split(",")[:12]) for line in lines] == [
        f"007,T0-M0-TPE-B0-E1,T0,M0,TPE,B0,E1,{seed},in_domain,{metric},{accuracy},20"
        for seed, accuracy in [(0, 35), (3, 65)]
        for metric in ("multiset", "set")
    ]
    statuses = ScoredStudy(study, folder).runs["status"].tolist()
    assert statuses == ["finished", "diverged", "missing", "finished"]


def test_a_swept_setting_is_a_column(tmp_path):
    study, folder = prepared(tmp_path, study_of("in_domain", sweep={"recipe.steps": [5000, 9000]}))
    score(study, folder)
    scores = pd.read_csv(folder.scores)[["encoding", "steps", "variant", "scaled_down"]]
    assert scores.to_numpy().tolist() == [
        [TAPAS.encoding, steps, f"steps={steps}", True] for steps in (5000, 9000)
    ]


def test_shortened_inputs_and_changed_answers_are_counted(tmp_path):
    config = study_of("in_domain")
    tests = config["experiments"]["007"]["data"]["test"]
    tests["in_domain"]["templates"] = ["where1", "limit"]
    tests["moved"] = tests["in_domain"] | {"shuffle": "rows"}
    study, folder = prepared(tmp_path, config)
    before, after = (read_examples(folder.test_set("007", name)) for name in tests)
    same = [i for i in range(20) if sorted(before[i].answers) == sorted(after[i].answers)]
    assert 3 < len(same) < 20  # LIMIT's answer moves with the rows
    write_predictions(folder, TAPAS, "in_domain", before, [["a", "b"]] * 20)
    answers = [["b", "a"] if i in same[3:] else ["c"] for i in range(20)]
    write_predictions(folder, TAPAS, "moved", after, answers)
    path = folder.predictions(TAPAS, "moved")
    path.write_text(path.read_text().replace('"dropped_rows": 0', '"dropped_rows": 4', 2))
    path.write_text(path.read_text().replace('"cut": false', '"cut": true', 3))
    path = folder.predictions(TAPAS, "in_domain")
    path.write_text(path.read_text().replace(', "cut": false', ""))
    score(study, folder)
    plain, moved = pd.read_csv(folder.scores).itertuples()
    assert (moved.original, moved.compared, moved.shortened) == ("in_domain", len(same), 2)
    assert moved.changed == pytest.approx(300 / len(same))
    assert pd.isna(plain.changed) and plain.shortened == 0
    assert (plain.cut_answers, moved.cut_answers) == (0, 3)


@pytest.mark.parametrize(("sample", "twins"), [({}, True), ({"n": 20}, False)])
def test_the_seed_of_a_shuffle_parts_it_from_its_twin_only_in_a_sample(tmp_path, sample, twins):
    config = study_of("in_domain")
    tests = config["experiments"]["007"]["data"]["test"]
    tests["own"] = {"file": "own.jsonl"} | sample
    for name in ("in_domain", "own"):
        tests[f"{name}_moved"] = tests[name] | {"shuffle": "rows", "seed": 5}
    examples = examples_of(Synthetic(synthetic="in_domain", n=20))
    study, folder = prepared(tmp_path, config, examples=lambda source: examples)
    score(study, folder)
    originals = pd.read_csv(folder.scores, index_col="test_set")["original"].dropna().to_dict()
    assert originals == ({"own_moved": "own"} if twins else {})


def test_the_papers_own_study_is_not_scaled_down():
    study = Study.check(read_yaml(Path(__file__).parents[2] / "config.yaml"), "test")
    assert not any(map(scaled_down, study.experiments.values()))


@pytest.mark.parametrize(
    ("settings", "train", "smaller"),
    [
        ({}, {}, False),
        ({"recipe": {"batch_size": 64}}, {"rows": [4, 8, 12]}, False),
        ({"recipe": {"batch_size": 7}}, {}, True),
        ({"model": {"max_tokens": 256}}, {}, True),
        ({"sweep": {"recipe.batch_size": [8, 1]}}, {}, True),
        ({}, {"rows": [3]}, True),
        ({}, {"columns": [3, 8]}, True),
        ({}, {"values": 20}, True),
        ({}, {"templates": ["equals"]}, True),
        ({}, {"templates": ["select"], "similarity": 1}, True),
    ],
)
def test_what_counts_as_scaled_down(settings, train, smaller):
    config = study_of("in_domain", **settings)
    config["experiments"]["007"]["data"]["train"] |= train
    assert scaled_down(Study.check(config, "test").experiments["007"]) == smaller


def test_the_baseline_stands_beside_compositional_scores(tmp_path):
    study, folder = prepared(tmp_path, study_of("in_domain", "compositional"))
    score(study, folder)
    baselines = pd.read_csv(folder.scores, index_col="test_set")["limit_baseline"]
    assert pd.isna(baselines["in_domain"]) and 25 < baselines["compositional"] < 100


def test_a_users_metric_and_template(tmp_path, monkeypatch):
    monkeypatch.setitem(METRICS, "pessimist", lambda example, given: given == ["wrong"])
    monkeypatch.setitem(TEMPLATES, "own", lambda q: f"SELECT {q.column()} FROM w LIMIT 5")
    config = study_of("in_domain", metrics=["pessimist"])
    config["experiments"]["007"]["data"]["test"]["in_domain"]["templates"] = ["own", "limit"]
    study, folder = prepared(tmp_path, config)
    score(study, folder)
    assert pd.read_csv(folder.scores)["accuracy"].tolist() == [65]
    templates = ScoredStudy(study, folder).outcomes("007", "in_domain")["template"]
    examples = read_examples(folder.test_set("007", "in_domain"))
    assert templates.tolist() == ["own" if e.question[-1] == "5" else "limit" for e in examples]


def test_scores_of_another_config_are_refused(tmp_path):
    score(*prepared(tmp_path, study_of("in_domain")))
    with pytest.raises(TabencError, match="score it again"):
        ScoredStudy(*prepared(tmp_path, study_of("in_domain", seeds=[0, 1])))
