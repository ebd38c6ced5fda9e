"""Results that the config stops asking for, and asks for again. The jobs run without Snakemake."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import tiny
import yaml
from finished_study import contents
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import finish
from typer.testing import CliRunner

from tabenc.cli import app
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.pipeline.commands.accept import accept
from tabenc.pipeline.commands.prune import prune, unwanted
from tabenc.pipeline.start.notices import notices
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.lock import taken_over
from tabenc.training.watch import Stopped, Watch


def study(folder, rate=0.01, **changes):
    recipe = {"steps": 2, "learning_rate": rate}
    return tiny.plan(folder, tiny.config(recipe=recipe, **changes))


def edited(plan, **stages):
    return replace(plan, code=plan.code | {k: {f"{k}.py": v} for k, v in stages.items()})


def only_run(plan):
    return plan.folder.run(*plan.study.runs())


@settings(max_examples=4)
@given(st.lists(st.sampled_from([0.01, 0.02, 0.03, "delete", "prune"]), min_size=4, max_size=6))
def test_a_run_is_trained_only_if_no_result_of_its_settings_is_left(tmp_path_factory, actions):
    folder, rate, kept = tmp_path_factory.mktemp("history"), 0.01, set()
    for action in [rate, *actions]:
        if action == "delete":
            shutil.rmtree(folder / "runs")
            kept.clear()
        elif action == "prune":
            plan = study(folder, rate)
            prune(plan, unwanted(plan))
            kept = {rate}
        else:
            rate = action
        plan = study(folder, rate)
        assert bool(finish(plan)) == (rate not in kept)
        kept.add(rate)
        assert read_json(only_run(plan) / "run.json")["spec"]["recipe"]["learning_rate"] == rate
        assert len(unwanted(plan)) == len(kept) - 1


@pytest.mark.parametrize(
    "change", [{"decoding": {"beams": 2}}, {"data": {"test": {"in_domain": {"n": 5}}}}]
)
def test_undoing_a_change_of_the_test_needs_no_weights(tmp_path, change):
    finish(first := study(tmp_path))
    before = contents(only_run(first) / "predictions")
    assert State(study(tmp_path, **change)).evaluation_reason(*first.study.runs())
    finish(study(tmp_path, **change))
    for model in list(only_run(first).rglob("model")):
        shutil.rmtree(model)
    assert not State(first).evaluation_reason(*first.study.runs())
    tiny.select(first)
    assert contents(only_run(first) / "predictions") == before


def test_an_edit_can_be_accepted_after_a_start_has_set_its_runs_aside_and_then_undone(tmp_path):
    finish(first := study(tmp_path))
    later = edited(first, train="1", evaluate="1")
    tiny.select(later)
    assert not (only_run(first) / "model").exists()
    assert unwanted(later) == {}
    assert list(accept(later, "").values()) == [1]
    for plan in (later, first):
        assert not State(plan).evaluation_reason(*plan.study.runs())
        assert not finish(plan)


def test_accepting_never_takes_the_results_of_an_edit_that_was_undone(tmp_path):
    finish(first := study(tmp_path))
    before = read_json(only_run(first) / "run.json")["planned"]
    tested = read_json(only_run(first) / "evaluation.json")["test_sets"]["in_domain"]["planned"]
    for stage in ("evaluate", "train"):
        finish(edited(replace(first, time=first.time + 1), **{stage: "tried"}))
        finish(first)
    accept(later := edited(first, train="harmless", evaluate="harmless"), "")
    assert not finish(later)
    assert read_json(only_run(first) / "run.json")["planned"] == before
    entry = read_json(only_run(first) / "evaluation.json")["test_sets"]["in_domain"]
    assert entry["planned"] == tested


def test_accepting_never_brings_back_a_run_whose_successor_has_begun(tmp_path, monkeypatch):
    finish(first := study(tmp_path))
    tiny.select(later := edited(first, train="a real edit"))
    assert "train.py was edited" in notices(State(later))[0]
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Watch, "report", tiny.stop_at(1))
        finish(later)
    (outcome,) = accept(later, "")
    assert outcome.startswith("not accepted, since training has begun")
    assert finish(later)


@pytest.mark.parametrize("stage", ["train", "evaluate"])
@pytest.mark.parametrize("started_again", [False, True])
def test_accepting_keeps_only_what_was_current_before_the_edit(tmp_path, stage, started_again):
    finish(first := study(tmp_path, seeds=[0, 1]))
    redone, left = first.study.runs()
    tiny.select(widened := edited(first, **{stage: "widened"}))
    tiny.train(widened, redone)
    tiny.evaluate(widened, redone)
    renamed = edited(first, **{stage: "widened and renamed"})
    if started_again:
        tiny.select(renamed)
    for _ in range(2):
        accept(renamed, "")
        assert not State(renamed).evaluation_reason(redone)
        assert State(renamed).evaluation_reason(left)


def test_two_harmless_edits_are_accepted_one_at_a_time(tmp_path):
    finish(first := study(tmp_path))
    one, both = (edited(first, train=name, evaluate=name) for name in ("one", "both"))
    tiny.select(one)
    tiny.select(both)
    accept(both, "")
    assert State(both).training_reason(*first.study.runs())
    accept(one, "")
    accept(both, "")
    assert not State(both).evaluation_reason(*first.study.runs())


def test_accepting_after_an_undo_leaves_out_a_seed_that_only_the_undone_code_trained(tmp_path):
    first = study(tmp_path, seeds=[0, 1])
    finish(edited(first, train="tried"))
    tiny.select(first)
    accept(first, "")
    assert all(map(State(first).training_reason, first.study.runs()))


def test_a_run_that_looks_deleted_is_named_and_not_destroyed(tmp_path):
    plan = study(tmp_path)
    tiny.train(plan, *plan.study.runs())
    for output in (only_run(plan) / "run.json", plan.folder.ready):
        output.unlink()
    assert "1 run will be trained again after --delete-all-output" in notices(State(plan))[0]
    assert finish(study(tmp_path))
    (stored,) = unwanted(plan)
    assert (stored / "model/model.safetensors").exists()


def test_pruning_spares_a_users_copy_and_a_run_that_is_being_written(tmp_path):
    finish(plan := study(tmp_path, seeds=[0, 1, 2]))
    first, second, third = map(plan.folder.run, plan.study.runs())
    shutil.copytree(second, second.with_name("seed1-backup"))
    with taken_over(State(plan).folder(plan.study.runs()[2])):
        assert list(unwanted(study(tmp_path))) == [second]
    assert list(unwanted(study(tmp_path))) == [second, third]
    assert unwanted(plan) == {}
    assert first.exists()


@pytest.mark.parametrize("change", [{"recipe": {"steps": 3}}, {"seeds": [1]}])
def test_a_config_that_never_ran_prunes_nothing(tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path)
    finish(plan := study(Path("results/s")))
    Path("other").mkdir()
    Path("other/s.yaml").write_text(yaml.safe_dump(tiny.config(**change)))
    before = contents(only_run(plan))
    refusal = CliRunner().invoke(app, ["prune", "--configfile", "other/s.yaml"]).exception
    assert isinstance(refusal, TabencError)
    assert contents(only_run(plan)) == before

    tiny.plan(Path("results/s"), tiny.config(**change))
    assert CliRunner().invoke(app, ["prune", "--configfile", "other/s.yaml"]).exit_code == 0
    assert not list(tmp_path.rglob("model.safetensors"))


def test_pruning_spares_a_users_copy_of_any_folder(tmp_path):
    finish(study(tmp_path))
    finish(plan := study(tmp_path, 0.02))
    (stored,), run = unwanted(plan), only_run(plan)
    shutil.copytree(run, run.with_name("seed7"))
    for folder in (stored, run, *run.parents[:2]):
        shutil.copytree(folder, f"{folder}-backup")
    assert list(unwanted(plan)) == [stored]


def test_a_run_that_was_dropped_before_starts_were_recorded_is_known_by_its_log(tmp_path):
    finish(first := study(tmp_path))
    shutil.rmtree(first.folder.state)
    (log := first.folder.log(*first.study.runs(), "train")).parent.mkdir(parents=True)
    log.touch()
    assert list(unwanted(study(tmp_path, seeds=[1]))) == [only_run(first)]


def test_a_copy_of_a_runs_folder_is_a_whole_result(tmp_path):
    finish(plan := study(tmp_path / "here"))
    elsewhere = study(tmp_path / "there")
    shutil.copytree(only_run(plan), only_run(elsewhere), ignore=shutil.ignore_patterns("work"))
    assert State(elsewhere).shows_evaluation(*plan.study.runs())


def test_a_copy_without_keys_is_a_whole_result_too(tmp_path):
    finish(plan := study(tmp_path))
    before = contents(only_run(plan) / "model")
    shutil.rmtree(only_run(plan) / "keys")
    assert finish(study(tmp_path, 0.02))
    assert not finish(study(tmp_path))
    assert contents(only_run(plan) / "model") == before


def test_a_copy_that_is_unpacked_over_another_result_loses_neither(tmp_path):
    finish(theirs := study(tmp_path / "theirs", 0.02))
    finish(mine := study(tmp_path / "mine"))
    before = contents(only_run(mine) / "model")
    packed = shutil.ignore_patterns("keys", "model")
    shutil.copytree(only_run(theirs), only_run(mine), ignore=packed, dirs_exist_ok=True)
    prune(mine, unwanted(mine))
    assert not finish(study(tmp_path / "mine", 0.02))
    assert not (only_run(mine) / "model").exists()
    assert not finish(mine)
    assert contents(only_run(mine) / "model") == before


def test_other_weights_of_the_same_size_at_the_top_are_replaced(tmp_path):
    finish(theirs := study(tmp_path / "theirs", 0.02))
    finish(mine := study(tmp_path / "mine"))
    before = contents(model := only_run(mine) / "model")
    assert not any(file.stat().st_mode & 0o222 for file in model.iterdir())
    shutil.rmtree(model)
    shutil.copytree(only_run(theirs) / "model", model)
    assert not finish(mine)
    assert contents(model) == before


@pytest.mark.parametrize("changed_first", [False, True])
@pytest.mark.parametrize(
    "damage",
    [
        lambda weights: shutil.rmtree(weights.parent),
        Path.unlink,
        lambda weights: os.truncate(weights, 500),
        lambda weights: weights.write_bytes(bytes(weights.stat().st_size)),
        lambda weights: os.truncate(weights.with_name("config.json"), 9),
    ],
    ids=["no model", "no weights", "cut short", "overwritten", "its config"],
)
def test_a_model_that_is_whole_only_at_the_top_is_kept(tmp_path, damage, changed_first):
    finish(study(tmp_path / "first"))
    plan = study(shutil.copytree(tmp_path / "first", tmp_path / "copy"))
    before = contents(only_run(plan) / "model")
    (weights,) = only_run(plan).glob("keys/*/model/model.safetensors")
    for file in weights.parent.iterdir():  # the copying has parted them from those at the top
        file.chmod(0o644)
    damage(weights)
    if changed_first:
        study(tmp_path / "copy", 0.02)
    assert not finish(plan)
    assert contents(only_run(plan) / "model") == before


def test_a_job_that_outlives_a_slip_in_keep_weights_deletes_none(tmp_path):
    config = tiny.config(recipe={"steps": 2})
    slip = tiny.plan(tmp_path, config | {"execution": {"keep_weights": "none"}})
    finish(tiny.plan(tmp_path, config))
    tiny.evaluate(slip, *slip.study.runs())
    assert (only_run(slip) / "model/model.safetensors").exists()


def test_a_job_that_outlives_an_edit_of_the_generator_is_refused(tmp_path):
    tiny.select(edited(old := study(tmp_path), generate="edited"))
    with pytest.raises(TabencError, match="later config or code"):
        tiny.train(old, *old.study.runs())


def test_a_model_that_is_moved_away_is_whole_and_the_study_keeps_its_own(tmp_path):
    finish(plan := study(tmp_path / "study"))
    before = contents(only_run(plan) / "model")
    (only_run(plan) / "model").rename(tmp_path / "mine")
    assert not finish(plan)
    assert contents(only_run(plan) / "model") == before
    shutil.rmtree(tmp_path / "study")
    assert contents(tmp_path / "mine") == before


def test_no_result_is_ever_moved_and_its_copy_of_the_model_takes_no_space(tmp_path):
    finish(plan := study(tmp_path))
    (weights,) = only_run(plan).glob("keys/*/model/model.safetensors")
    before = contents(weights.parents[1])
    for rate in (0.02, 0.01):
        finish(study(tmp_path, rate))
        assert contents(weights.parents[1]) == before
    assert weights.samefile(only_run(plan) / "model/model.safetensors")


def test_a_run_is_kept_when_the_one_that_it_starts_from_changes(tmp_path):
    def chain(rate):
        config = tiny.config(recipe={"steps": 2, "learning_rate": rate})
        config["experiments"]["b"] = tiny.experiment(init_from="a", recipe={"steps": 2})
        return tiny.plan(tmp_path, config)

    assert [len(finish(chain(rate))) for rate in (0.01, 0.02, 0.01)] == [2, 2, 0]


def test_a_run_whose_every_record_is_damaged_is_named_and_not_trained_over(tmp_path):
    finish(plan := study(tmp_path))
    for record in only_run(plan).rglob("run.json"):
        os.truncate(record, 50)
    with pytest.raises(TabencError, match=r"seed0/keys/\w+/run\.json is not JSON"):
        tiny.select(plan)


def test_no_run_starts_from_a_model_that_was_cut_short(tmp_path):
    config = tiny.config()
    config["experiments"]["b"] = tiny.experiment(init_from="a")
    plan = tiny.plan(tmp_path, config)
    parent, child = plan.study.runs()
    tiny.train(plan, parent)
    (weights := plan.folder.run(parent) / "model/model.safetensors").chmod(0o644)
    os.truncate(weights, 5000)
    with pytest.raises(TabencError, match=r"model\.safetensors was cut short"):
        tiny.train(plan, child)
