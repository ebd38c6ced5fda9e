"""An upgrade keeps users' results unless a version is raised, so new numbers must raise one."""

import json

import pytest
from stage_numbers import ARCHIVES, CASES, RECORDED, SOURCES, of_stage

from tabenc.encoding.grid import LEVELS
from tabenc.pipeline.identity.code import STAGES

REMEDY = "raise the stage's version in pipeline/identity/code.py, and run stage_numbers.py"
BUILT_IN = {level for levels in LEVELS.values() for level in levels}  # before any test adds its own


@pytest.mark.parametrize("name", [name for name, stage in STAGES.items() if stage.version])
def test_a_stage_gives_the_numbers_of_its_version(name):
    recorded = json.loads(RECORDED.read_text())[name]
    assert recorded["version"] == STAGES[name].version, "run stage_numbers.py"
    found, expected = of_stage(name), recorded["numbers"]
    if name != "train":
        assert found == expected, REMEDY
        return
    assert found["losses"].keys() == expected["losses"].keys(), "run stage_numbers.py"
    for encoding, losses in expected["losses"].items():  # another kernel may round otherwise
        assert found["losses"][encoding] == pytest.approx(losses, abs=1e-3), REMEDY
    assert found["spreads"] == pytest.approx(expected["spreads"], rel=0.15), REMEDY


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_gives_the_examples_of_the_release(name, request):
    """Other examples would make users train again, so the changelog must say why."""
    public_data = request.getfixturevalue("public_data") if name in ARCHIVES else None
    assert of_stage(name, public_data) == json.loads(RECORDED.read_text())[name]["numbers"]


def test_the_recorded_numbers_cover_every_level_and_answers_that_end():
    recorded = {level for case in CASES for level in case.split()[0].split("-")}
    assert recorded == BUILT_IN
    answers = json.loads(RECORDED.read_text())["evaluate"]["numbers"]
    ended = [values for case in CASES for values, cut in answers[f"{case}, ending"] if not cut]
    assert sum(map(bool, ended)) > len(CASES)
