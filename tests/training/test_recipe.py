import copy
from pathlib import Path

import decoders
import pytest
import tiny
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import get_linear_schedule_with_warmup, get_wsd_schedule

from tabenc.config.run import Model, Recipe
from tabenc.config.sources import Synthetic
from tabenc.config.spec import Lesson, RunSpec
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json, remove, sha256
from tabenc.models import model_io
from tabenc.pipeline.commands.status import statuses
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.steps import pin
from tabenc.training.batches import Batches
from tabenc.training.examples import Epochs
from tabenc.training.passes import bucket
from tabenc.training.step import TrainingStep, learning_rate
from tabenc.training.validation import Validation


def batches(encoding="TAPAS", seed=0, curriculum=(), **recipe):
    spec = RunSpec(
        encoding=encoding,
        seed=seed,
        model=Model(scratch=tiny.SIZE),
        recipe=Recipe(**recipe),
        train=Synthetic(synthetic="train", rows=(2, 5, 8)),
        curriculum=curriculum,
        validation=Path(),
    )
    return Batches(spec, tiny.model(encoding, max_answer_tokens=128), on_gpu=False)


def trained(folder, **changes):
    plan = tiny.plan(folder, tiny.config(**changes))
    (run,) = plan.study.runs()
    tiny.train(plan, run)
    return plan, plan.folder.run(run), read_json(plan.folder.run(run) / "run.json")


def test_every_encoding_of_a_seed_sees_the_same_examples_in_the_same_order():
    assert batches("TAPAS").examples.of_step(199_999) == batches(
        "T2-M6-CPE-B1-E0"
    ).examples.of_step(199_999)
    assert (
        batches(seed=1).examples.of_step(5)
        != batches().examples.of_step(5)
        != batches().examples.of_step(6)
    )


def test_a_tied_head_counts_once_among_the_parameters_in_bf16(tmp_path):
    stock = decoders.saved("llama", tmp_path / "llama", tie_word_embeddings=True)
    model = {"scratch": None, "backbone": str(tmp_path / "llama"), "lora": {"rank": 2}}
    config = tiny.config(model=model | {"max_tokens": 200}, recipe={"steps": 1})
    config["execution"]["precision"] = "bf16"
    plan = tiny.plan(tmp_path / "study", config)
    tiny.train(plan, *plan.study.runs())
    record = read_json(plan.folder.run(*plan.study.runs()) / "run.json")
    assert record["precision"] == "bf16"
    assert record["parameters"] - record["trained_parameters"] == stock.num_parameters()


def test_lessons_come_first():
    lesson = Lesson(steps=2, train=Synthetic(synthetic="train", rows=(3,)))
    heights = [
        {len(e.table.rows) for e in batches(curriculum=[lesson]).examples.of_step(s)}
        for s in (1, 2)
    ]
    assert heights[0] == {3}
    assert heights[1] <= {2, 5, 8}


def test_each_pass_over_a_file_has_every_example_in_a_new_order():
    epochs = Epochs(list(range(20)), seed=0)
    first, second = ([epochs[i] for i in range(start, start + 20)] for start in (0, 20))
    assert sorted(first) == sorted(second) == list(range(20))
    assert first != second


def test_buckets_are_few_and_waste_little():
    assert all(n <= bucket(n, 32) <= max(1.25 * n, n + 31) for n in range(1, 5000))
    assert len({bucket(n, 32) for n in range(1, 1025)}) == 16


@pytest.mark.parametrize("batch_tokens", [32768, 200], ids=["whole", "accumulated"])
def test_steps_equal_a_plain_loop_over_whole_batches(batch_tokens):
    settings = {"steps": 6, "warmup_steps": 2, "learning_rate": 0.01, "weight_decay": 0.5}
    model = tiny.model("T2-M1-TPE-B1-E1", max_answer_tokens=128).double().train()
    plain = copy.deepcopy(model)
    source = batches("T2-M1-TPE-B1-E1", **settings)
    source.batch_tokens = batch_tokens
    assert (len(source[0].parts) > 1) == (batch_tokens == 200)
    step = TrainingStep(model, source.spec.recipe)

    named = dict(plain.named_parameters())
    spared = [
        name for name in named if "bias" in name or "layer_norm" in name or "layernorm" in name
    ]
    groups = [
        {"params": [named[name] for name in named if name not in spared], "weight_decay": 0.5},
        {"params": [named[name] for name in spared], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=0.01)
    schedule = get_linear_schedule_with_warmup(optimizer, 2, 6)
    for number in range(6):
        step(source[number].parts, number)
        tokens, labels = tiny.batch(plain, *source.examples.of_step(number))
        logits = plain(tokens, labels).transpose(1, 2)
        torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    for name, found in model.named_parameters():
        torch.testing.assert_close(found, named[name], atol=2e-5, rtol=0)


def test_a_rate_that_stays_flat_before_it_falls():
    recipe = Recipe(steps=20, warmup_steps=4, decay_steps=6, learning_rate=1, adam_beta2=0.98)
    optimizer = TrainingStep(tiny.model("TAPAS"), recipe).optimizer
    assert optimizer.param_groups[0]["betas"] == (0.9, 0.98)
    stock = get_wsd_schedule(optimizer, 4, 6, 20, decay_type="linear").lr_lambdas[0]
    assert [learning_rate(recipe, step) for step in range(20)] == pytest.approx(
        list(map(stock, range(20)))
    )


def test_the_best_checkpoint_is_kept_and_patience_stops_the_run(tmp_path, monkeypatch):
    script, seen = iter([10, 30, 20, 30, 25, 99]), []

    def accuracy(self, on_batch):
        seen.append(copy.deepcopy(model_io.weights(self.model)))
        return next(script)

    monkeypatch.setattr(Validation, "accuracy", accuracy)
    _, folder, record = trained(tmp_path, recipe={"validate_every": 2, "patience": 3})
    facts = [record[key] for key in ("stopped", "steps", "best_step", "best_accuracy")]
    assert facts == ["patience", 10, 4, 30]
    torch.testing.assert_close(
        model_io.weights(model_io.load(folder / "model")), seen[1], rtol=0, atol=0
    )


def test_a_run_stops_when_validation_reaches_stop_at(tmp_path, monkeypatch):
    script = iter([10, 94.9, 95, 99])
    monkeypatch.setattr(Validation, "accuracy", lambda *_: next(script))
    _, _, record = trained(tmp_path, recipe={"validate_every": 2, "stop_at": 95})
    facts = [record[key] for key in ("stopped", "steps", "best_step", "best_accuracy")]
    assert facts == ["stop_at", 6, 6, 95]


def test_a_run_records_how_it_was_made(tmp_path):
    plan, folder, record = trained(tmp_path, recipe={"steps": 30, "validate_every": 20})
    assert record["spec"]["recipe"]["label_smoothing"] == 0.1  # a default, resolved
    assert record["versions"]["torch"].startswith(torch.__version__.partition("+")[0])
    assert record["hardware"]["device"] == "cpu"
    assert record["data"]["validation"]["sha256"] == sha256(plan.folder.examples("a", "validation"))
    assert record["data"]["train"]["seen"] == 120
    assert 0 < record["seconds"]["validation"] < record["seconds"]["total"]

    lines = tiny.lines(folder / "metrics.jsonl")
    assert [line["step"] for line in lines if "validation_accuracy" in line] == [20, 30]
    losses = {line["step"]: line["loss"] for line in lines if "loss" in line}
    assert losses[30] < losses[3] - 1
    shown = EventAccumulator(str(folder)).Reload().Scalars("loss")
    assert {event.step: event.value for event in shown} == pytest.approx(losses)


def test_a_nan_loss_is_a_diverged_run_with_no_model_and_no_predictions(tmp_path):
    plan, folder, record = trained(tmp_path, recipe={"learning_rate": 1e30})
    tiny.evaluate(plan, plan.study.runs()[0])
    assert record["status"] == statuses(plan)[0].state == "diverged"
    assert not (folder / "model").exists()
    assert not (folder / "predictions").exists()


def test_a_run_can_start_from_another_experiments_weights(tmp_path, monkeypatch):
    config = tiny.config() | {"execution": {"keep_weights": "none"}}
    config["experiments"]["b"] = tiny.experiment(init_from="a", recipe={"learning_rate": 1e-30})
    plan = tiny.plan(tmp_path, config)
    parent, child = plan.study.runs()
    for job, run in [(tiny.train, parent), (tiny.evaluate, parent), (tiny.train, child)]:
        job(plan, run)
    first, second = (model_io.load(plan.folder.run(run) / "model") for run in (parent, child))
    torch.testing.assert_close(model_io.weights(first), model_io.weights(second))

    # The parent comes out otherwise from the same settings, as it can on a GPU.
    assert State(plan).training_reason(child) is None
    remove(plan.folder.run(parent))
    monkeypatch.setattr(TrainingStep, "__call__", lambda *_: None)
    tiny.train(plan, parent)
    assert "other weights" in State(plan).training_reason(child)
    tiny.train(plan, child)
    first, second = (State(plan).trained(run) for run in (parent, child))
    assert second["start_sha256"] == first["weights_sha256"]


def test_a_study_refuses_a_download_that_has_changed(tmp_path):
    plan = tiny.plan(tmp_path, tiny.config())
    for name, checksum in [("one/model", "a"), ("other/model", "b"), ("one/model", "a")]:
        pin(plan.folder, name, checksum)
    with pytest.raises(TabencError, match="one/model has changed"):
        pin(plan.folder, "one/model", "b")
