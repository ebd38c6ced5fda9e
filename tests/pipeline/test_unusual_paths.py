"""Paths that are out of the ordinary: with braces, or too long for a folder's name."""

from pathlib import Path

import pytest
import tiny
from project import Project

from tabenc.config.folder import Folder
from tabenc.pipeline.plan import Plan

ENCODING = "T2-M3-TPE-B1-E1"


def prompt(length, cue="A"):
    return "{question}{table}".ljust(length - 1, "x") + cue


@pytest.mark.parametrize("length", [230, 250])
def test_long_prompts_have_folders_of_their_own_and_can_be_started_from(tmp_path, length):
    """At 230, only the second experiment's names are too long."""
    sweep = {"model.prompt.text": [prompt(length, cue) for cue in "AB"]}
    config = tiny.config(sweep=sweep)
    config["experiments"]["b"] = tiny.experiment(init_from="a", sweep=sweep | {"recipe.steps": [1]})
    plan = Plan.make(config, Path("tiny.yaml"), Folder(tmp_path))
    for run in plan.study.runs():
        plan.folder.run(run).mkdir(parents=True)
    assert len(list(tmp_path.glob("runs/*/*/seed0"))) == 4
    study = plan.study
    for run, text in zip(study.runs("b"), sweep["model.prompt.text"], strict=True):
        assert study.settings(study.parent(run)).model.prompt.text == text


def test_the_longest_name_that_a_folder_can_have_is_left_whole():
    name = f"{ENCODING}+text=_question__table_".ljust(254, "x") + "A"
    sweep = {"model.prompt.text": [prompt(len(name.partition("=")[2]))]}
    (run,) = Plan.make(tiny.config(sweep=sweep), Path("tiny.yaml")).study.runs()
    assert run.label == name


def test_a_study_in_a_path_with_braces(tmp_path):
    assert f"train a {ENCODING} 0" in Project.make(tmp_path / "{one} {two", tiny.config()).due()
