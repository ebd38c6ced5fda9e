"""Language models in a study: resuming, a model as it is, the commands, and the report."""

import csv
import json
import shutil

import backbones
import decoders
import pytest
import tiny
import torch

import tabenc as library
from tabenc.analysis.analyse import analyse
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.data.examples import read_examples
from tabenc.figures.render import draw
from tabenc.models import model_io
from tabenc.pipeline.commands.estimate import describe
from tabenc.pipeline.jobs.weights import unkept
from tabenc.report.page import write_report
from tabenc.scoring.scale import scaled_down
from tabenc.scoring.score_runs import collect_scores, score_experiment
from tabenc.training.watch import Stopped, Watch

FORMATS = {"T": ["TMD", "TCSV"], "M": "M0", "PE": "TPE", "B": "B0", "E": "E0"}


def config(backbone, model=(), **changes):
    return tiny.config(model={"scratch": None, "backbone": str(backbone), **dict(model)}, **changes)


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_a_stopped_run_with_adapters_ends_in_the_same_bits(llama, tmp_path, monkeypatch):
    settings = config(llama, {"lora": {"rank": 2}}, encodings="TMD-M1-RPE-B1-E1")
    plain, stopped = (tiny.plan(tmp_path / name, settings) for name in ("plain", "stopped"))
    (run,) = plain.study.runs()
    tiny.train(plain, run)
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Watch, "report", tiny.stop_at(6))
        tiny.train(stopped, run)
    (checkpoint,) = stopped.folder.run(run).rglob("step-*.pt")
    assert not any("base_layer" in name for name in torch.load(checkpoint)["weights"])
    tiny.train(stopped, run)
    found = (one.folder.run(run) / "model/model.safetensors" for one in (plain, stopped))
    assert len({path.read_bytes() for path in found}) == 1


@pytest.fixture(scope="module")
def study(llama, tmp_path_factory):
    """Formats on a model as it is, with no training data; and with adapters, one mask more."""
    settings = config(llama, encodings={"T": FORMATS["T"]}, recipe={"steps": 0})
    untrained = settings["experiments"]["a"]
    del untrained["data"]["train"], untrained["data"]["validation"]
    more = FORMATS | {"M": ["M0", "M1"], "PE": ["TPE", "RPE"]}
    adapted = config(llama, {"lora": {}}, encodings=more, recipe={"steps": 2})
    settings["experiments"]["b"] = adapted["experiments"]["a"]
    plan = tiny.plan(tmp_path_factory.mktemp("study"), settings)
    assert "minutes a run" in describe(plan)
    for run in plan.study.runs():
        tiny.train(plan, run)
        tiny.evaluate(plan, run)
    for name in "ab":
        score_experiment(
            plan.study, plan.folder, name, plan.study.runs(name), plan.folder.scoring(name)
        )
    for stage in (collect_scores, analyse, draw, write_report):
        stage(plan.study, plan.folder)
    return plan


def test_a_model_zero_shot_writes_what_the_stock_model_does(study, tmp_path):
    stock, run = decoders.saved("llama", tmp_path), study.study.runs("a")[0]
    reader = model_io.load(study.folder.run(run) / "model").reader
    examples = read_examples(study.folder.test_set("a", "in_domain"))
    predictions = tiny.lines(study.folder.predictions(run, "in_domain"))
    for example, found in zip(examples, predictions, strict=True):
        ids = torch.from_numpy(reader.input(example).tokens[:1])
        written = stock.generate(ids, attention_mask=ids >= 0, max_new_tokens=8)[0, ids.shape[1] :]
        text = decoders.tokenizer().decode(written, skip_special_tokens=True)
        assert text == found["text"]
    assert (study.folder.run(run) / "model/model.safetensors").stat().st_size < 1000
    assert "finished runs" in describe(study)


def test_each_formats_cost_stands_beside_its_accuracy(study):
    scores = rows(study.folder.scores)
    for run, row in zip(study.study.runs(), scores, strict=True):
        lengths = [
            p["input_tokens"] for p in tiny.lines(study.folder.predictions(run, "in_domain"))
        ]
        assert float(row["mean_tokens"]) == pytest.approx(sum(lengths) / len(lengths))
    costs = rows(study.folder.tables / "token_cost.csv")
    expected = [(layout, runs) for runs in "14" for layout in ("TCSV", "TMD")]
    assert [(row["T"], row["runs"]) for row in costs] == expected
    page = study.folder.report.read_text()
    assert all(words in page for words in ("LoRA of rank 8", "causal input", "bidirectional input"))


def test_the_claims_about_bart_get_no_verdict(study):
    claims = rows(study.folder.statistics / "claims.csv")
    assert {row["verdict"] for row in claims} == {"not tested"}
    assert sum("about a trained BART" in row["evidence"] for row in claims) == len(claims) - 1


def test_the_commands(study, tabenc, tmp_path):
    model = study.folder.run("b/TMD-M1-RPE-B0-E0/seed0") / "model"
    (tmp_path / "t.csv").write_text("c0,c1\n1,2\n3,4\n")
    answers = json.loads(tabenc("ask", model, tmp_path / "t.csv", "select c0", "--json").stdout)
    assert answers == library.load(model).ask(tmp_path / "t.csv", "select c0")
    backbone = study.study.experiments["b"].model.backbone
    shown = [
        json.loads(
            tabenc("encode", "TMD-M0-RPE-B0-E0", tmp_path / "t.csv", "q", "--json", *more).stdout
        )
        for more in (
            ["--tokenizer", model],
            ["--tokenizer", backbone, "--set", "model.prefix=causal"],
        )
    ]
    text = decoders.tokenizer().decode(shown[0]["input_ids"])
    assert text.startswith("<|begin|>Question: q\nTable:\n| c0 | c1 |\n") and text.endswith(
        "Answer:"
    )
    assert shown[0]["input_ids"] == shown[1]["input_ids"]
    assert (
        torch.tensor(shown[0]["allowed"]).tril().tolist()
        == shown[1]["allowed"]
        != shown[0]["allowed"]
    )


def test_an_unread_answer_is_wrong_even_where_the_right_one_is_empty(tabenc, tmp_path):
    example = {"table": {"header": ["a"], "rows": [["1"]]}, "question": "q", "answers": []}
    files = {
        "examples": [example, example],
        "predictions": [{"prediction": [], "unread": True}, {"prediction": []}],
    }
    for name, lines in files.items():
        text = "".join(json.dumps({"id": str(n), **line}) + "\n" for n, line in enumerate(lines))
        (tmp_path / f"{name}.jsonl").write_text(text)
    found = json.loads(
        tabenc("score", *(tmp_path / f"{name}.jsonl" for name in files), "--json").stdout
    )
    assert (found["accuracy"], found["unread"]) == (50, 1)


def test_an_encoder_decoder_zero_shot_adds_nothing(tmp_path):
    stock = backbones.saved("t5", tmp_path)
    model = decoders.model(tmp_path, "T1-M0-TPE-B1-E1", zero_shot=True)
    tokens, labels = tiny.batch(model, tiny.EXAMPLE)
    torch.testing.assert_close(model(tokens, labels), stock(tokens[0], labels=labels).logits)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seeds": [0, 1]}, "seeds would only give identical runs"),
        ({"encodings": FORMATS | {"B": None, "E": None}}, "B and E would only"),
        ({"sweep": {"recipe.learning_rate": [0.1, 0.2]}}, "recipe.learning_rate would only"),
        (
            {"sweep": {"recipe.steps": [0, 5]}, "recipe": {}, "seeds": [0, 1]},
            "seeds would only.*give steps 0 an experiment of its own",
        ),
        ({"model": {"scratch": {}}}, "from scratch must be trained"),
    ],
)
def test_runs_that_would_be_identical_are_refused(changes, message):
    settings = config("any", encodings=FORMATS, recipe={"steps": 0})
    assert len(Study.check(settings, "").runs()) == 2
    settings["experiments"]["a"] |= changes
    with pytest.raises(TabencError, match=message):
        Study.check(settings, "")


def test_a_trained_run_can_be_tested_zero_shot_on_other_data(tmp_path):
    settings = tiny.config(seeds=[0, 1], recipe={"steps": 2})
    settings["experiments"]["b"] = tiny.experiment(seeds=[0, 1], recipe={"steps": 0}, init_from="a")
    plan = tiny.plan(tmp_path, settings)
    runs = plan.study.runs("a")[0], plan.study.runs("b")[0]
    for run in runs:
        tiny.train(plan, run)
    first, second = (model_io.load(plan.folder.run(run) / "model") for run in runs)
    torch.testing.assert_close(model_io.weights(first), model_io.weights(second), rtol=0, atol=0)
    assert not second.zero_shot
    child = tiny.experiment(recipe={"steps": 0}, init_from="a")
    child["data"]["test"] = {"in_domain": {"synthetic": "in_domain", "n": 1}}
    settings["experiments"]["b"] = child
    experiments = Study.check(settings, "").experiments
    assert scaled_down(experiments["b"], experiments) and not scaled_down(experiments["b"])
    child["model"]["prefix"] = "causal"
    with pytest.raises(TabencError, match="prefix must be the same as in a"):
        Study.check(settings, "")


def test_keep_weights_keeps_every_run_that_it_matches():
    encodings = FORMATS | {"T": ["T1", "TMD"], "M": ["M0", "M3"], "PE": ["TPE", "RPE"]}
    settings = tiny.config(encodings=encodings) | {"execution": {"keep_weights": {"M": "M0"}}}
    dropped = [run.encoding for run in unkept(Study.check(settings, ""))]
    assert len(dropped) == 4 and all("M3" in encoding for encoding in dropped)


def test_a_study_follows_a_backbone_that_has_moved(llama, tmp_path):
    first = shutil.copytree(llama, tmp_path / "first")
    plan = tiny.plan(tmp_path / "study", config(first, {"lora": {}}, recipe={"steps": 1}))
    (run,) = plan.study.runs()
    tiny.train(plan, run)
    moved = config(first.rename(tmp_path / "second"), {"lora": {}}, recipe={"steps": 1})
    tiny.evaluate(tiny.plan(tmp_path / "study", moved), run)
    assert len(tiny.lines(plan.folder.predictions(run, "in_domain"))) == 8


def test_the_check_refuses_a_wrong_layer_and_doubts_an_untrained_bidirectional_input(
    llama, tmp_path, caplog
):
    with pytest.raises(TabencError, match="has no 'query'"):
        tiny.plan(tmp_path / "a", config(llama, {"lora": {"layers": "query"}}))
    tiny.plan(tmp_path / "b", config(llama, encodings=FORMATS, recipe={"steps": 0}))
    assert "has never seen" not in caplog.text
    unseen = config(llama, {"prefix": "bidirectional"}, encodings=FORMATS, recipe={"steps": 0})
    tiny.plan(tmp_path / "c", unseen)
    assert "has never seen a bidirectional input" in caplog.text


def test_a_sliding_window_is_refused_before_any_run(tmp_path):
    decoders.saved("mistral", tmp_path / "backbone", sliding_window=16)
    with pytest.raises(TabencError, match="sliding window"):
        tiny.plan(tmp_path / "study", config(tmp_path / "backbone"))
