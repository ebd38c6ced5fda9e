"""An upgrade keeps users' results unless a version is raised, so new numbers must raise one."""

import json

import pytest
from stage_numbers import ARCHIVES, RECORDED, of_stage

from tabenc.pipeline.identity.code import STAGES

REMEDY = "raise the stage's version in pipeline/identity/code.py, and run stage_numbers.py"


@pytest.mark.parametrize("name", [name for name, stage in STAGES.items() if stage.version])
def test_a_stage_gives_the_numbers_of_its_version(name, request):
    recorded = json.loads(RECORDED.read_text())[name]
    assert recorded["version"] == STAGES[name].version, "run stage_numbers.py"
    public_data = request.getfixturevalue("public_data") if name in ARCHIVES else None
    found, expected = of_stage(name, public_data), recorded["numbers"]
    if name != "train":
        assert found == expected, REMEDY
        return
    for encoding, losses in expected["losses"].items():  # another kernel may round otherwise
        assert found["losses"][encoding] == pytest.approx(losses, abs=1e-3), REMEDY
    assert found["spreads"] == pytest.approx(expected["spreads"], rel=0.15), REMEDY
