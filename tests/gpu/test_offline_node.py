"""Training, testing and the self-test on a pretend GPU, with no network and no C compiler."""

import os
import shutil
import socket
from contextlib import suppress

import backbones
import decoders
import huggingface_hub
import pandas as pd
import pytest
import tiny
import torch
from pretend_gpu import AMPERE, VOLTA
from project import Project

import tabenc
from tabenc.attention.prefix import attend_to_cache
from tabenc.benchmark.learners import stock_model
from tabenc.config.run import Recipe, Size
from tabenc.core import cards
from tabenc.core.files import read_json
from tabenc.models.device import open_device
from tabenc.models.structure import Structure
from tabenc.pipeline.jobs.train import run_spec
from tabenc.pipeline.state import State
from tabenc.selftest import (
    fast_paths,
    gradients,
    job,
    language,
    memory,
    runner,
    runs,
    speed,
    subject,
)
from tabenc.training.watch import Stopped, Watch

pytestmark = pytest.mark.filterwarnings("ignore:.*pin_memory")
MODELS = {
    "bart": {},
    "t5": {},
    "llama": {"lora": {"rank": 2}, "prompt": {"chat": True}},
    "bert": {"answer": "select"},
}
RECIPE = {"steps": 3, "validate_every": 2, "log_every": 1, "validation_beams": 2}
TINY_BART = {"vocab_size": 1300, "d_model": 16, "encoder_layers": 2, "decoder_layers": 1}
TINY_BART |= {f"{side}_ffn_dim": 16 for side in ("encoder", "decoder")}
TINY_BART |= {f"{side}_attention_heads": 1 for side in ("encoder", "decoder")}


@pytest.fixture(scope="module")
def hub_cache(tmp_path_factory):
    """A Hugging Face cache, into which `lab/bart` and the others have been downloaded."""
    cache, commit = tmp_path_factory.mktemp("hub"), "0" * 40
    for kind in MODELS:
        (refs := cache / f"models--lab--{kind}/refs").mkdir(parents=True)
        (refs / "main").write_text(commit)
        files = refs.parent / "snapshots" / commit
        if kind == "llama":
            decoders.saved(kind, files, shard="40KB")
        else:
            backbones.saved(kind, files)
    return cache


@pytest.fixture(autouse=True)
def backbones_are_cached(hub_cache, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub_cache))


def experiment(kind):
    model = {"scratch": None, "backbone": f"lab/{kind}", "max_answer_tokens": 3, **MODELS[kind]}
    matching = {"encodings": "T2-M3-TPE-BMATCH-E1"} if kind == "bert" else {}
    return tiny.experiment(model=model, recipe=RECIPE, decoding={"beams": 2}, **matching)


def planned(folder, kind, **execution):
    """The plan of a study on a GPU, and its one run."""
    config = {"device": "gpu", "execution": execution, "experiments": {"a": experiment(kind)}}
    plan = tiny.plan(folder, config)
    return plan, *plan.study.runs()


@pytest.mark.parametrize(("capability", "precision"), [(AMPERE, "bf16"), (VOLTA, "fp32")])
@pytest.mark.parametrize("kind", MODELS)
def test_a_run_is_stopped_resumed_and_tested(
    node, tmp_path, monkeypatch, kind, capability, precision
):
    with node(capability) as card:
        (alone, run), (stopped, _) = (planned(tmp_path / name, kind) for name in "ab")
        tiny.train(alone, run)
        with monkeypatch.context() as patch, pytest.raises(Stopped, match="step 1"):
            patch.setattr(Watch, "report", tiny.stop_at(1))
            tiny.train(stopped, run)
        tiny.train(stopped, run)
        tiny.evaluate(stopped, run)
        model = tabenc.load(stopped.folder.run(run) / "model", device="gpu")
        assert isinstance(model.ask(pd.DataFrame({"c0": ["1"]}), "select c0"), list)
        assert card.used

    expected, found = (read_json(one.folder.run(run) / "run.json") for one in (alone, stopped))
    assert (found["status"], found["precision"]) == ("finished", precision)
    assert found["cards"] == ["Pretend GPU"]
    assert found["weights_sha256"] == expected["weights_sha256"]
    curves = [tiny.lines(one.folder.run(run) / "metrics.jsonl") for one in (alone, stopped)]
    losses = [[line["loss"] for line in curve if "loss" in line] for curve in curves]
    assert losses[0] == losses[1] and len(losses[0]) == RECIPE["steps"]
    assert len(tiny.lines(stopped.folder.predictions(run, "in_domain"))) == 8


def test_a_tensor_on_the_wrong_device_fails_a_run(node, tmp_path, monkeypatch):
    def forward(self, coordinates, sound=Structure.forward):
        return sound(self, coordinates) + torch.zeros(self.segment.shape[1])

    monkeypatch.setattr(Structure, "forward", forward)
    with node(), pytest.raises(RuntimeError, match="same device"):
        tiny.train(*planned(tmp_path, "bart"))


def test_without_a_compiler_stock_layers_may_take_outer_products(node):
    with node():
        column = torch.ones(1, 2, 1, device="cuda")
        if hasattr(torch.backends, "python_native"):
            with pytest.raises(RuntimeError, match="C compiler"):
                column @ column.mT
        open_device("gpu")
        assert (column @ column.mT).sum() == 4


def test_a_decoders_first_token_needs_no_triton_kernel(node):
    query, *cache = torch.randn(5, 1, 2, 1, 4)
    with node():
        query, *cache = (tensor.to("cuda") for tensor in (query, *cache))
        inputs = [tensor.repeat(1, 1, 2, 1) for tensor in cache[:2]]
        is_token = torch.tensor([[True, False]], device="cuda")
        found = attend_to_cache(query, inputs, is_token, cache[2:], 0.5)
        keys, values = torch.cat(cache[::2], dim=2), torch.cat(cache[1::2], dim=2)
        expected = (query @ keys.mT * 0.5).softmax(-1) @ values
        assert torch.allclose(found, expected.transpose(1, 2), atol=1e-6)


def test_a_use_of_the_network_shows_though_its_error_is_hidden(node):
    with pytest.raises(AssertionError, match="the network was tried"), node(), suppress(OSError):
        socket.create_connection(("localhost", 9))


def test_the_benchmarks_stock_model_trains_without_the_network(node, tmp_path):
    with node():
        plan, run = planned(tmp_path, "llama")
        spec = run_spec(State(plan), run)
        model = stock_model(spec, open_device("gpu")).train()
        ids = torch.ones(1, 4, dtype=torch.long, device="cuda")
        assert model(ids, labels=ids).loss.isfinite()


@pytest.mark.workflow
def test_the_short_self_test_passes(node, tmp_path, monkeypatch):
    """In this process, and with models and batches that a CPU is quick with."""

    def small_batches(**given):
        return Recipe(**given | {"batch_size": 2, "learning_rate": 3e-3})

    def small_part(examples, tokens, answer_tokens):
        return subject.full_part(examples // 2, tokens // 4, 4)

    monkeypatch.setattr(runner.Worker, "run", lambda _, *given: runner.outcome(*given[:2]))
    for module, name, value in [
        (subject, "BART_BASE", subject.BART_BASE | TINY_BART),
        (subject, "Recipe", small_batches),
        (runs, "Recipe", small_batches),
        (runs, "SIZE", Size(**tiny.SIZE)),
        (language, "LLAMA", language.LLAMA | {"hidden_size": 32, "intermediate_size": 32}),
        (language, "STEPS", 4),
        (memory, "full_part", small_part),
        (gradients, "ON_A_GPU", gradients.ON_A_CPU),
        (fast_paths, "STEPS", 6),
        (speed, "ROUNDS", 1),
        (speed, "full_part", small_part),
    ]:
        monkeypatch.setattr(module, name, value)
    with node():
        plan, _ = planned(tmp_path, "bart")
        job.check_this_node(plan, tmp_path / "passed")
        gradients.forget_models()
    checks = read_json(plan.folder.selftest)["checks"]
    assert [one for one in checks if one["status"] != "passed"] == []
    assert cards.tested("Pretend GPU")["pace"]


@pytest.mark.workflow
def test_a_whole_study_reaches_its_report(node, hub_cache, tmp_path):
    """With one backbone of each family. The tests above run every kind, in this process."""
    experiments = {kind: experiment(kind) for kind in ("bart", "llama")}
    project = Project.make(tmp_path, {"device": "gpu", "experiments": experiments})
    stand_ins = [tiny.ROOT / "tests" / name for name in ("gpu/node", "gpu", "helpers")]
    project.env |= {
        "PATH": f"{stand_ins[0]}:{os.environ['PATH']}",
        "PYTHONPATH": ":".join(map(str, [project.env["PYTHONPATH"], *stand_ins])),
        "CUDA_VISIBLE_DEVICES": "0",
        "HF_HUB_CACHE": str(shutil.copytree(hub_cache, tmp_path / "hub")),
        "NETWORK_LOG": str(tmp_path / "network.log"),
    }
    project.snakemake()
    assert not (tmp_path / "network.log").exists()
    assert (project.results / "report.html").exists()
    records = [read_json(path) for path in project.results.glob("runs/*/*/*/run.json")]
    assert [(one["cards"], one["precision"]) for one in records] == [(["Pretend GPU"], "bf16")] * 2
