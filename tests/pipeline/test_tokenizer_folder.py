"""A folder that `model.tokenizer` names counts with its chat template and its end token."""

import shutil

import pytest
import tiny

from tabenc.pipeline.state import State


@pytest.mark.parametrize("name", ["chat_template.jinja", "tokenizer_config.json"])
def test_an_edit_makes_the_run_due_until_it_is_undone(name, llama, tmp_path):
    without_model = shutil.ignore_patterns("model*", "config.json")
    tokenizer = shutil.copytree(llama, tmp_path / "tokenizer", ignore=without_model)
    model = {"scratch": None, "backbone": str(llama), "tokenizer": str(tokenizer)}
    config = tiny.config(encodings="TMD-M0-TPE-B0-E0", model=model, recipe={"steps": 1})
    (run,) = (plan := tiny.plan(tmp_path / "study", config)).study.runs()
    tiny.train(plan, run)

    original = (tokenizer / name).read_text()
    for text, due in [(original + " ", True), (original, False)]:
        (tokenizer / name).write_text(text)
        assert bool(State(tiny.plan(tmp_path / "study", config)).training_reason(run)) == due
