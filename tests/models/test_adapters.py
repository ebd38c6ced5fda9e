"""LoRA on every kind of backbone: what it trains, what it stores, and what it refuses."""

import json
import shutil
from dataclasses import replace

import backbones
import decoders
import pytest
import tiny
import torch
from decoders import EXAMPLES
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file

import tabenc
from tabenc.config.execution import Execution
from tabenc.config.run import Recipe
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io
from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep

LORA = {"lora": {"rank": 2}}


@pytest.fixture(params=["bart", "t5", "gpt2", "llama"])
def backbone(request, tmp_path):
    maker = backbones if request.param in backbones.CONFIGS else decoders
    return maker.saved(request.param, tmp_path / "backbone"), tmp_path / "backbone"


def train(model, steps=3, **execution):
    model.run_as(Execution(**execution))
    torch.manual_seed(0)
    step = TrainingStep(model.train(), Recipe(learning_rate=0.02))
    for number in range(steps):
        step([Part(*tiny.batch(model, *EXAMPLES))], number)
    return model.eval()


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_adapters_go_where_pefts_all_linear_puts_them_and_nothing_else_learns(backbone):
    stock, folder = backbone
    model = decoders.model(folder, "T2-M1-TPE-B1-E1", **LORA)
    before = {name: one.clone() for name, one in model.state_dict().items()}
    after = train(model).state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    adapted = get_peft_model(stock, LoraConfig(target_modules="all-linear")).base_model.model
    expected = {f"backbone.{name}" for name, one in adapted.named_parameters() if one.requires_grad}
    added = {f"structure.{name}" for name in ("segment", "row", "column", "bias")}
    assert changed == expected | added == set(model_io.weights(model))


def test_the_model_holds_no_backbone_and_refuses_another(backbone, tmp_path):
    folder, saved = backbone[1], tmp_path / "model"
    model = train(decoders.model(folder, "T2-M1-TPE-B1-E1", **LORA))
    model_io.save(model, saved)
    assert all(
        "lora_" in key or "structure." in key for key in load_file(saved / "model.safetensors")
    )
    batch = tiny.batch(model, *EXAMPLES)
    assert torch.equal(model_io.load(saved)(*batch), model(*batch))

    copy = shutil.copytree(folder, tmp_path / "copy")
    weights = bytearray((folder / "model.safetensors").read_bytes())
    weights[-2] ^= 1
    (folder / "model.safetensors").write_bytes(weights)
    with pytest.raises(TabencError, match="has changed since"):
        tabenc.load(saved)
    shutil.rmtree(folder)
    assert torch.equal(model_io.load(saved, backbone=str(copy))(*batch), model(*batch))


def test_a_model_without_adapters_needs_no_backbone(llama, tmp_path):
    folder = shutil.copytree(llama, tmp_path / "backbone")
    model = train(decoders.model(folder, "TMD-M1-RPE-B1-E1", prompt={"chat": True}))
    model_io.save(model, tmp_path / "model")
    shutil.rmtree(folder)
    loaded = model_io.load(tmp_path / "model")
    assert torch.equal(loaded(*tiny.batch(loaded, *EXAMPLES)), model(*tiny.batch(model, *EXAMPLES)))
    with pytest.raises(TabencError, match="holds its whole backbone"):
        tabenc.load(tmp_path / "model", backbone=llama)


def test_code_that_a_backbone_names_is_never_run(llama, tmp_path):
    folder = shutil.copytree(llama, tmp_path / "backbone")
    (folder / "theirs.py").write_text("raise SystemExit('it ran')")
    classes = dict.fromkeys(["AutoConfig", "AutoModelForCausalLM"], "theirs.Theirs")
    for name in ("config.json", "tokenizer_config.json"):
        code = {"auto_map": classes | {"AutoTokenizer": ["theirs.Theirs"] * 2}}
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | code))
    model_io.save(
        decoders.model(folder, "TAPAS", prompt={"chat": True}, **LORA), tmp_path / "model"
    )
    assert type(model_io.load(tmp_path / "model").backbone).__name__ == "LlamaForCausalLM"


@pytest.mark.parametrize("prefix", ["bidirectional", "causal"])
@pytest.mark.parametrize("backbone", ["llama", "gpt2"], indirect=True)
def test_each_factor_changes_the_logits_once_trained(backbone, prefix):
    def logits(encoding):
        model = train(decoders.model(backbone[1], str(encoding), prefix=prefix, **LORA))
        return model(*tiny.batch(model, *EXAMPLES))[:, 0]

    base = Encoding.parse("T2-M0-TPE-B0-E0")
    plain = logits(base)
    assert torch.equal(logits(base), plain)
    for factor, level in {"T": "TMD", "M": "M1", "PE": "RPE", "B": "B1", "E": "E1"}.items():
        assert (logits(replace(base, **{factor: level})) - plain).abs().max() > 1e-2, factor


@pytest.mark.parametrize("lora", [None, {}])
def test_gradient_checkpointing_keeps_fewer_tensors_and_learns_the_same(backbone, lora):
    found, kept = [], []
    for wanted in (False, True):
        model = decoders.model(backbone[1], "T2-M1-TPE-B1-E1", lora=lora, dropout=0.1)
        kept.append(0)

        def count(tensor):
            kept[-1] += tensor.numel()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            train(model, 2, gradient_checkpointing=wanted, attention="dense")
        found.append(model_io.weights(model))
    assert kept[1] < kept[0] / 2
    torch.testing.assert_close(*found)


def test_in_bf16_frozen_layers_take_half_the_memory_and_change_no_number(backbone):
    halved, whole = (decoders.model(backbone[1], "T2-M1-TPE-B1-E1", **LORA) for _ in range(2))
    whole.run_as = lambda _: setattr(whole, "precision", "bf16")
    found = [model_io.weights(train(model, 2, precision="bf16")) for model in (halved, whole)]
    assert any(one.dtype == torch.bfloat16 for one in halved.parameters())
    assert {one.dtype for one in found[0].values()} == {torch.float32}
    if "T5" not in type(halved.backbone).__name__:  # it rounds to its weights' type in more places
        torch.testing.assert_close(*found, rtol=0, atol=0)


def test_a_layer_that_the_backbone_lacks_is_refused(llama):
    with pytest.raises(TabencError, match=r"'k_prj'.*down_proj, gate_proj, k_proj"):
        decoders.model(llama, "TAPAS", lora={"layers": ["q_proj", "k_prj"]})
