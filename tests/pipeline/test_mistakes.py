"""A mistake is named before any training."""

import json
from pathlib import Path

import pytest
import tiny
import yaml
from project import Project, jobs

from tabenc.config.load import read_config
from tabenc.core.errors import TabencError
from tabenc.core.files import write_json
from tabenc.pipeline.jobs.weights import unkept
from tabenc.pipeline.plan import Plan

FILES = {"train": "train.jsonl", "validation": "train.jsonl", "test": {"own": "train.jsonl"}}
MISTAKES = [
    ({"recipe": {"learning_rat": 1}}, "a.recipe: unknown key 'learning_rat'; did you mean 'learn"),
    ({"Seeds": [1]}, "unknown key 'Seeds'; did you mean 'seeds'"),
    ({"encodings": ["T0-M4-TPE-B0-E0"]}, "T0-M4-TPE-B0-E0 is impossible"),
    ({"encodings": {"T": "T0", "M": "M6"}}, "no encoding is left"),
    ({"encodings": {"exclude": ["M9"]}}, "'M9' is not one of"),
    ({"recipe": {"steps": -1}}, "a.recipe.steps: .* greater than or equal to 0"),
    ({"recipe": {"steps": 0}}, "recipe.steps: a model from scratch must be trained"),
    ({"data": {"train": None}}, "data.train is missing"),
    ({"recipe": {"learning_rate": float("nan")}}, "a.recipe.learning_rate"),
    ({"model": {"max_tokens": 40000}}, "a.model: max_tokens is 40000.*32768"),
    ({"metrics": ["bleu"]}, "a.metrics: 'bleu' is not one of"),
    ({"data": {"validation": "nowhere.jsonl"}}, "a.data.validation: nowhere.jsonl: no such file"),
    ({"data": {"train": {"synthetic": "in_domain"}}}, "no example is both learnt and tested"),
    ({"data": {"train": {"templates": ["join"]}}}, "a.data.train: .*join"),
    ({"init_from": "b"}, "a.init_from: 'b' must be an experiment listed before"),
    ({"sweep": {"learning_rate": [1, 2]}}, "write it as in recipe.learning_rate"),
    ({"sweep": {"recipe.steps": [5, -5]}}, "sweep: recipe: steps"),
    ({"sweep": {"recipe.steps": [5, 5]}}, "has a level twice"),
    ({"encodings": "all", "budget": 10}, "a.budget: .*45"),
]


@pytest.mark.parametrize(("change", "message"), MISTAKES)
def test_a_mistake_in_the_config(change, message):
    with pytest.raises(TabencError, match=message):
        Plan.make(tiny.config(**change), Path("tiny.yaml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experiments:\n  a: {}\n  a: {}\n", "(?s)'a' is given twice.*line 3"),
        ("experiments:\n\ta: {}\n", "line 2"),
        ("", "must hold keys and values"),
    ],
)
def test_a_file_that_is_no_config(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(TabencError, match=message):
        read_config([tmp_path / "bad.yaml"])


def test_a_config_as_people_type_it(tmp_path):
    config = tiny.config(encodings=["tapas", " t2-m3-tpe-b1-e1"], recipe={"learning_rate": "RATE"})
    text = yaml.safe_dump(config).replace("RATE", "3e-5")  # which YAML 1.1 takes for a word
    (tmp_path / "typed.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    typed = Plan.make(read_config([tmp_path / "typed.yaml"]), Path("tiny.yaml"))
    names = ["T0-M0-TPE-B0-E1", "T2-M3-TPE-B1-E1"]
    clean = Plan.make(tiny.config(encodings=names, recipe={"learning_rate": 3e-5}), Path("x.yaml"))
    assert list(map(typed.training, typed.study.runs())) == list(
        map(clean.training, clean.study.runs())
    )


@pytest.mark.parametrize("blank", ["\n  # - TAPAS", "null", "[]", "''"])
def test_a_blank_keep_weights_is_refused(blank):
    config = tiny.config() | {"execution": yaml.safe_load(f"keep_weights: {blank}")}
    with pytest.raises(TabencError, match=r"execution\.keep_weights"):
        Plan.make(config, Path("tiny.yaml"))


def test_the_word_none_has_a_job_delete_every_model(tmp_path):
    plan = Plan.make(tiny.config() | {"execution": {"keep_weights": "none"}}, Path("tiny.yaml"))
    write_json(frozen := tmp_path / "plan.json", plan.record())
    assert unkept(Plan.read(frozen).study) == set(plan.study.runs())


def test_snakemake_names_a_misspelt_key(tmp_path):
    output = Project.make(tmp_path, tiny.config(seed=[1])).snakemake(fails=True)
    assert "tiny.yaml: experiments.a: unknown key 'seed'; did you mean 'seeds'?" in output


def test_a_bad_example_in_one_experiment_stops_the_training_of_all(tmp_path):
    config = tiny.config()
    config["experiments"]["b"] = tiny.experiment() | {"data": FILES}
    project = Project.make(tmp_path, config)
    good = {"id": "1", "table": {"header": ["a"], "rows": [["1"]]}, "question": "a", "answers": []}
    bad = {key: value for key, value in good.items() if key != "question"} | {"id": "2"}
    (tmp_path / "train.jsonl").write_text(f"{json.dumps(good)}\n{json.dumps(bad)}\n")
    output = project.snakemake("--keep-going", fails=True)
    assert "train.jsonl, line 2" in output
    assert not [job for job in jobs(output) if job.startswith("train")]
