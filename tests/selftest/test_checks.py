"""Each check passes on a sound machine, and fails when a fault is planted. The model is tiny."""

from contextlib import nullcontext
from functools import cache
from types import SimpleNamespace

import pytest
import recorded_graphs
import torch

from tabenc.attention import dense
from tabenc.attention.cpu import blockwise
from tabenc.encoding.paper_relations import RELATIONS, relation
from tabenc.encoding.relations import BIASES, Relations
from tabenc.models.backbones import decoder
from tabenc.models.backbones.encoder_decoder import EncoderDecoder
from tabenc.selftest import fast_paths, gradients, language, machine, memory, runs, speed, subject
from tabenc.selftest.checks import CHECKS
from tabenc.selftest.runner import outcome
from tabenc.training import cuda_graphs, step
from tabenc.training.loop import Trainer

TINY = {"vocab_size": 1300, "d_model": 32, "encoder_layers": 2, "decoder_layers": 1}
TINY |= {f"{side}_ffn_dim": 32 for side in ("encoder", "decoder")}
TINY |= {f"{side}_attention_heads": 2 for side in ("encoder", "decoder")}
NAMED = {check.name: check for check in CHECKS}


@pytest.fixture(scope="module")
def cpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("selftest")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subject, "BART_BASE", subject.BART_BASE | TINY)
        patch.setattr(language, "STEPS", 4)
        yield subject.Subject("cpu", folder, folder)
    gradients.forget_models()


@pytest.fixture(scope="module")
def sound_status(cpu):
    """The status of a check with no fault planted. Each check runs once."""
    return cache(lambda name: outcome(NAMED[name], cpu)["status"])


def wrap(patch, owner, name, change):
    """Pass what that function returns through `change`."""
    sound = getattr(owner, name)
    patch.setattr(owner, name, lambda *given, **named: change(sound(*given, **named)))


def coarse_products(patch):
    patch.setattr(machine, "arithmetic", lambda *_: torch.autocast("cpu", torch.bfloat16))


def a_disk_that_loses_data(patch):
    patch.setattr("os.fsync", lambda file: machine.os.truncate(f"/dev/fd/{file}", 10))


def a_lock_that_keeps_no_one_out(patch):
    patch.setattr(machine, "lease", lambda path: SimpleNamespace(acquire=lambda **_: nullcontext()))


def a_forgotten_optimiser(patch):
    patch.setattr(step.TrainingStep, "load_state_dict", lambda *_: None)


def other_dropout_after_resuming(patch):
    wrap(patch, Trainer, "_resume", lambda _: torch.manual_seed(1))


def a_lost_pass(patch):
    wrap(patch, step, "within", lambda parts: parts[:1])


def gradients_counted_twice(patch):
    patch.setattr(step.TrainingStep, "make_room", lambda self: False)


def a_dense_mask_that_hides_nothing(patch):
    patch.setattr(dense, "visible", lambda mask, queries, keys: keys.is_token)


def a_bias_of_the_wrong_pairs(patch):
    transposed = Relations(lambda a, b: relation(b, a), RELATIONS)
    patch.setitem(BIASES, "B1", transposed)


def an_answer_that_sees_its_future(patch):
    patch.setattr(torch.Tensor, "tril", lambda ones: ones)


def a_cache_that_shows_padding(patch):
    sound = decoder.attend_to_cache
    patch.setattr(
        decoder, "attend_to_cache", lambda q, kv, seen, *rest: sound(q, kv, seen | True, *rest)
    )


def another_sparse_mask(patch):
    sound = blockwise.split
    patch.setattr(blockwise, "split", lambda mask: sound("M2"))


@pytest.mark.parametrize(
    ("name", "plant", "reason"),
    [
        ("precision", coarse_products, "a product in fp32 is off"),
        ("disk", a_disk_that_loses_data, "did not read back"),
        ("lock", a_lock_that_keeps_no_one_out, "two processes got one lock"),
        ("stopping and resuming", a_forgotten_optimiser, "after resuming"),
        ("stopping and resuming", other_dropout_after_resuming, "after resuming"),
        ("running out of memory", a_lost_pass, "split step is off"),
        ("running out of memory", gradients_counted_twice, "split step is off"),
        ("gradients, M3, dense", a_dense_mask_that_hides_nothing, "with B0"),
        ("gradients, M0, dense", a_bias_of_the_wrong_pairs, "with B1"),
        ("language model", an_answer_that_sees_its_future, "from one pass"),
        ("language model", a_cache_that_shows_padding, "from the cache"),
        ("language model, adapters", another_sparse_mask, "gradient is off"),
        ("selecting cells", another_sparse_mask, "with sparse attention"),
        ("gradients, M4, sparse", another_sparse_mask, "with B0"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_planted_fault_fails_its_check(cpu, sound_status, monkeypatch, name, plant, reason):
    assert sound_status(name) == "passed"
    # The faults are gross enough to show through the rounding of a GPU too.
    monkeypatch.setitem(gradients.TOLERANCE, "fp32", gradients.TOLERANCE["bf16"])
    plant(monkeypatch)
    found = outcome(NAMED[name], cpu)
    assert found["status"] == "failed" and reason in found["reason"], found


@pytest.mark.workflow
def test_the_language_model_passes_in_bf16_and_with_recorded_graphs(cpu, monkeypatch):
    def half(_, asked):
        return "bf16" if asked == "auto" else asked

    with monkeypatch.context() as patch:
        patch.setattr(language, "resolve_precision", half)
        assert language.against_stock(cpu)["precision"] == "bf16"
        assert max(language.steps(cpu, "sparse")["gaps"].values()) > 0
    with recorded_graphs.on_a_cpu():
        assert outcome(NAMED["language model, graphs"], cpu)["status"] == "passed"


def test_the_gradients_of_every_mask_pass(sound_status):
    assert [sound_status(name) for name in NAMED if name.startswith("gradients")] == ["passed"] * 15


def test_the_batches_of_a_gpu_can_be_made_and_pass(cpu, monkeypatch):
    monkeypatch.setattr(gradients, "ON_A_CPU", gradients.ON_A_GPU)
    gradients.forget_models()
    found = outcome(NAMED["gradients, M1, sparse"], cpu)
    gradients.forget_models()
    assert found["status"] == "passed", found


def test_a_model_that_is_never_updated_fails_to_learn(cpu, monkeypatch):
    monkeypatch.setattr(runs, "LEARNING_STEPS", 8)
    assert "copying the first column" in outcome(NAMED["learning"], cpu)["reason"]


@pytest.mark.workflow
def test_a_sound_model_learns(cpu):
    found = outcome(NAMED["learning"], cpu)
    assert found["accuracy"] > 90 > 45 > found["shortcut"]


def stale_inputs(patch):
    learn = cuda_graphs.GraphedStep._learn

    def replay_the_old(self, part):
        shape = (*part.tokens.shape[1:], part.labels.shape[1])
        return learn(self, self.graphs[shape][1] if shape in self.graphs else part)

    patch.setattr(cuda_graphs.GraphedStep, "_learn", replay_the_old)


def frozen_dropout(patch):
    replay = recorded_graphs.Graph.replay
    patch.setattr(
        recorded_graphs.Graph, "replay", lambda self: torch.manual_seed(0) and replay(self)
    )


def frozen_rate(patch):
    call = step.TrainingStep.__call__
    patch.setattr(
        cuda_graphs.GraphedStep, "__call__", lambda self, parts, n: call(self, parts, n % 100)
    )


def graphs_of_dropped_gradients(patch):
    patch.setattr(cuda_graphs.GraphedStep, "make_room", step.TrainingStep.make_room)


@pytest.mark.workflow
@pytest.mark.parametrize(
    ("name", "plant", "reason"),
    [
        ("graphs", None, None),
        ("graphs", stale_inputs, "the loss differs"),
        ("graphs", frozen_dropout, "repeated its dropout"),
        ("graphs", frozen_rate, "new learning rate"),
        ("graphs, resuming", None, None),
        ("graphs, resuming", a_forgotten_optimiser, "after resuming"),
        ("graphs, running out of memory", None, None),
        ("graphs, running out of memory", graphs_of_dropped_gradients, "the loss is off"),
    ],
)
def test_the_checks_of_graphs_on_their_stand_in(cpu, monkeypatch, name, plant, reason):
    monkeypatch.setattr(speed, "ROUNDS", 1)
    monkeypatch.setattr(fast_paths, "STEPS", 8)
    monkeypatch.setattr(
        subject, "Recipe", lambda own=subject.Recipe: own(batch_size=2, learning_rate=3e-3)
    )
    if plant:
        plant(monkeypatch)
    with recorded_graphs.on_a_cpu():
        found = outcome(NAMED[name], cpu)
    assert reason in found["reason"] if plant else found["status"] == "passed", found


def test_the_largest_batch_is_trained_on_and_then_decoded(cpu, monkeypatch):
    """A CPU skips this check, so nothing else would notice if it measured the wrong work."""
    work = []
    monkeypatch.setattr(memory, "LARGEST", (2, 128, 8))
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda: work.append("reset"))
    monkeypatch.setattr(torch.cuda, "max_memory_reserved", lambda: work.append("measure") or 0)
    encode = EncoderDecoder.encode

    def noted(model, tokens):
        work.append(("train" if torch.is_grad_enabled() else "decode", *tokens.shape[1:]))
        return encode(model, tokens)

    monkeypatch.setattr(EncoderDecoder, "encode", noted)
    memory.largest_batch(cpu)
    assert work[:4] == ["reset", ("train", 2, 128), ("train", 2, 128), "measure"]
    assert {one[0] for one in work[4:-1]} == {"decode"} and work[-1] == "measure"


def test_the_timings_run(cpu, monkeypatch):
    """On a CPU they are skipped, so only this shows that they can."""
    for name, value in {"LONG": 256, "WARM_UP": 1, "ROUNDS": 1, "STEPS": 8, "EXAMPLES": 2}.items():
        monkeypatch.setattr(speed, name, value)
    monkeypatch.setattr(speed, "LONGEST", 128)
    assert outcome(NAMED["speed of long attention"], cpu)["status"] == "skipped"
    monkeypatch.setattr(speed, "has_kernels", lambda device: True)
    monkeypatch.setattr("tabenc.benchmark.timing.SECONDS", 0)
    monkeypatch.setattr(speed, "LONG_ON_GPU", 128)
    assert set(speed.long_attention(cpu)["speedups"]) == set(speed.ATTENTION_TARGETS)
    assert speed.short_attention(cpu)["speedup"] > 0
    assert set(speed.training_step(cpu)["ms"]) == {"stock", "stock-tuned", "tabenc"}
    assert set(speed.pace(cpu)["pace"]) == {
        "seconds_per_pass",
        "seconds_per_token",
        "seconds_per_biased_pair",
        "precision",
    }
