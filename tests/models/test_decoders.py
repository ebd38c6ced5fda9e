"""Decoder-only backbones, against stock Transformers and against masks from a double loop."""

import copy
from dataclasses import replace
from itertools import product

import decoders
import oracle
import pytest
import tiny
import torch
from decoders import EXAMPLES, TABLE

from tabenc.attention import choose
from tabenc.core.errors import TabencError
from tabenc.core.hub import DECODERS
from tabenc.core.table import Example, Table
from tabenc.encoding.coordinates import Role
from tabenc.models.backbones.decoder import TableDecoder

PREFIXES = ["bidirectional", "causal"]
CLOSE = {"atol": 2e-4, "rtol": 2e-4}
EXAMPLE = Example("one", TABLE, "select c1", ["6", "12"])


@pytest.fixture(scope="module", params=DECODERS)
def backbone(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return decoders.saved(request.param, folder), folder


@torch.no_grad()
def logits(model, *examples):
    return model(*tiny.batch(model, *examples))


def prompt(model, example):
    return model.reader.input(example).tokens[0].tolist()


@pytest.mark.parametrize("encoding", ["TMD-M0-TPE-B0-E0", "T2-M0-TPE-B1-E1"])
def test_before_training_a_causal_input_gives_the_stock_logits(backbone, encoding):
    stock, folder = backbone
    model = decoders.model(folder, encoding, prefix="causal")
    for example, found in zip(EXAMPLES, logits(model, *EXAMPLES), strict=True):
        target = model.reader.target(example)
        expected = stock(torch.tensor([prompt(model, example) + target])).logits[0]
        torch.testing.assert_close(found[: len(target)], expected[-len(target) - 1 : -1], **CLOSE)


def plain_beam_search(stock, prompt, beams):
    """With no cache. `generate` would go on until it has as many answers as beams."""
    going, best = [(0.0, [])], (-1e9, None)
    for length in range(1, 9):
        found = []
        for total, ids in going:
            scores = stock(torch.tensor([prompt + ids])).logits[0, -1].log_softmax(-1).tolist()
            found += [(total + score, [*ids, token]) for token, score in enumerate(scores)]
        found.sort(reverse=True)
        ended = [
            (total / length, ids) for total, ids in found[:beams] if ids[-1] == 1 or length == 8
        ]
        best, going = max([best, *ended]), [one for one in found if one[1][-1] != 1][:beams]
        if going[0][0] / length <= best[0]:
            break
    return best[1]


@torch.no_grad()
def test_and_the_stock_answers(backbone):
    model = decoders.model(backbone[1], "TMD-M0-TPE-B0-E0", prefix="causal")
    stock, prompts = copy.deepcopy(backbone[0]), [prompt(model, one) for one in EXAMPLES]

    def end_sooner(_, __, logits):
        logits[..., 1] = logits[..., 5:120].amax(-1) + 0.01

    for one in (stock, model.backbone):
        one.lm_head.register_forward_hook(end_sooner)
    greedy = [
        stock.generate(torch.tensor([p]), max_new_tokens=8)[0, len(p) :].tolist() for p in prompts
    ]
    for beams, rows in {1: greedy, 3: [plain_beam_search(stock, p, 3) for p in prompts]}.items():
        expected = [row[: row.index(1)] if 1 in row else row for row in rows]
        assert len(set(map(len, expected))) > 1
        assert model.generate(tiny.batch(model, *EXAMPLES)[0], beams) == expected


@pytest.mark.parametrize("kernel", ["dense", "sparse"])
@pytest.mark.parametrize(("mask", "prefix"), list(product(["M0", *oracle.PIECES], PREFIXES)))
def test_logits_and_gradients_are_a_stock_models_under_a_mask_from_a_double_loop(
    tmp_path, mask, prefix, kernel
):
    """The layers are given one bias, which a stock model can take as part of its mask."""
    stock = decoders.saved("llama", tmp_path)
    model = decoders.model(tmp_path, f"T2-{mask}-RPE-B1-E0", prefix=prefix)
    model.kernel, bias = kernel, torch.randn(4, 13, requires_grad=True)
    model.structure.bias.data[:] = bias.detach()
    ids, positions, *places = model.reader.input(EXAMPLE).tokens.tolist()
    target = model.reader.target(EXAMPLE)
    given = [
        oracle.Token(0, Role(role).name.lower(), *at) for role, *at in zip(*places, strict=True)
    ]
    count = len(given) + len(target)
    seen, kinds = torch.zeros(count, count, dtype=bool), torch.full((count, count), 13)
    for i, j in product(range(count), repeat=2):
        if i >= len(given):
            seen[i, j] = j <= i
        elif j < len(given) and (prefix == "bidirectional" or j <= i):
            seen[i, j] = oracle.allowed(mask, given[i], given[j])
            kinds[i, j] = oracle.relation(given[i], given[j])
    offsets = torch.cat([bias, torch.zeros(4, 1)], 1)[:, kinds].masked_fill(~seen, -torch.inf)
    positions += [max(positions) + 1 + number for number in range(len(target))]
    expected = stock(torch.tensor([ids + target]), offsets[None], torch.tensor([positions])).logits
    expected = expected[0, len(given) - 1 : -1]
    found = model(*tiny.batch(model, EXAMPLES[7], EXAMPLE))[1, : len(target)]
    torch.testing.assert_close(found, expected, **CLOSE)
    for one in (found, expected):
        one.square().mean().backward()
    torch.testing.assert_close(model.structure.bias.grad.sum(0), bias.grad, **CLOSE)
    gradients = (
        one.model.layers[0].self_attn.k_proj.weight.grad for one in (model.backbone, stock)
    )
    torch.testing.assert_close(*gradients, **CLOSE)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_batch_answers_as_one_example_does_with_and_without_the_cache(backbone, prefix):
    model = decoders.model(backbone[1], "TJSON-M1-RPE-B1-E1", trained=True, prefix=prefix).double()
    with torch.no_grad():
        for beams in (3, 1):
            together = model.generate(tiny.batch(model, *EXAMPLES[:4])[0], beams)
            inputs = [tiny.batch(model, example)[0] for example in EXAMPLES[:4]]
            assert together == [model.generate(tokens, beams)[0] for tokens in inputs]
        for tokens, answer in zip(inputs, together, strict=True):
            written = [*answer, 1][:8]
            assert model(tokens, torch.tensor([written]))[0].argmax(-1).tolist() == written


@pytest.mark.parametrize("prefix", PREFIXES)
def test_no_answer_token_reaches_the_input_or_an_earlier_one(backbone, prefix):
    model = decoders.model(backbone[1], "T2-M0-TPE-B1-E1", trained=True, prefix=prefix).double()
    tokens, labels = tiny.batch(model, EXAMPLE)
    for place in range(labels.shape[1] - 1):
        changed = labels.clone()
        changed[0, place] += 1
        moved = (model(tokens, changed) - model(tokens, labels))[0].abs().amax(-1) > 1e-12
        assert moved.tolist() == [later > place for later in range(labels.shape[1])]


def test_the_loss_is_the_stock_loss_of_the_answers_alone(backbone):
    stock, folder = backbone
    model = decoders.model(folder, "TCSV-M0-TPE-B0-E0", prefix="causal")
    expected = 0
    for example in EXAMPLES:
        given, target = prompt(model, example), model.reader.target(example)
        labels = torch.tensor([[-100] * len(given) + target])
        expected += stock(torch.tensor([given + target]), labels=labels).loss * len(target)
    torch.testing.assert_close(model.loss(*tiny.batch(model, *EXAMPLES), 0), expected, **CLOSE)


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("layout", ["T0", "T1", "T2", "TMD", "THTML", "TJSON", "TCSV"])
def test_row_order_under_rpe(backbone, layout, prefix):
    swapped = replace(EXAMPLE, table=Table(TABLE.header, TABLE.rows[::-1]))
    rests = ["M0-RPE-B1-E0", "M1-RPE-B0-E0", "M3-RPE-B1-E0", "M3-RPE-B0-E1", "M3-TPE-B0-E0"]
    if (layout, prefix) == ("T2", "bidirectional"):
        rests += [f"M{mask}-RPE-B0-E0" for mask in (2, 4, 5, 6)]
    for rest in rests:
        model = decoders.model(backbone[1], f"{layout}-{rest}", trained=True, prefix=prefix)
        free = "RPE" in rest and "E0" in rest and layout not in ("T1", "TJSON")
        free &= prefix == "bidirectional" or "M3" in rest
        gap = (logits(model, EXAMPLE) - logits(model, swapped)).abs().max()
        assert gap < 1e-4 if free else gap > 1e-3, rest


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("mask", ["M1", "M3"])
def test_a_long_input_takes_the_sparse_attention_and_gets_the_dense_result(
    llama, monkeypatch, mask, prefix
):
    model = decoders.model(llama, f"T0-{mask}-TPE-B0-E1", True, prefix=prefix, max_tokens=4096)
    rows = [[str((7 * row + col) % 10) for col in range(12)] for row in range(130)]
    tokens, labels = tiny.batch(model, Example("long", Table(["c0"] * 12, rows), "c0", ["1"]))
    made, sparse = [], choose.BlockwiseAttention.__call__
    monkeypatch.setattr(
        choose.BlockwiseAttention, "__call__", lambda *given: made.append(1) or sparse(*given)
    )
    found = []
    for model.kernel in ("auto", "dense"):
        loss = model.loss(tokens, labels, 0)
        found.append((loss, *torch.autograd.grad(loss, model.structure.row)))
    assert len(made) == 2
    torch.testing.assert_close(*found, **CLOSE)


def test_gpt2_reads_past_its_last_position(tmp_path):
    decoders.saved("gpt2", tmp_path, n_positions=16)
    model = decoders.model(tmp_path, "T0-M0-TPE-B0-E0")
    tokens, labels = tiny.batch(model, EXAMPLE)
    wrapped = tokens.clone()
    wrapped[1] %= 16
    assert tokens[1].max() > 16 and not torch.allclose(
        model(tokens, labels), model(wrapped, labels)
    )


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("mistral", {"sliding_window": 16}, "sliding window of 16 tokens"),
        (
            "qwen2",
            {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 1},
            "sliding window of 16 tokens",
        ),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, "on its batch"),
        ("gemma2", decoders.LLAMA, "is a gemma2, whose attention"),
        ("bloom", {}, "is a bloom, whose attention"),
    ],
)
def test_a_model_that_cannot_take_the_mask_is_refused(tmp_path, kind, changes, message):
    decoders.saved(kind, tmp_path, **changes)
    with pytest.raises(TabencError, match=message):
        decoders.model(tmp_path, "TAPAS")


def test_within_its_window_a_model_is_right(tmp_path):
    stock = decoders.saved("mistral", tmp_path, sliding_window=108)
    model = decoders.model(tmp_path, "TCSV-M0-TPE-B0-E0", prefix="causal", max_tokens=100)
    assert isinstance(model, TableDecoder)
    expected = stock(torch.tensor([prompt(model, EXAMPLE)])).logits[0, -1]
    torch.testing.assert_close(logits(model, EXAMPLE)[0, 0], expected, **CLOSE)


def test_weights_in_shards_are_read(llama, tmp_path):
    decoders.saved("llama", tmp_path, shard="20KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    whole, sharded = (decoders.model(folder, "TAPAS") for folder in (llama, tmp_path))
    assert torch.equal(logits(whole, EXAMPLE), logits(sharded, EXAMPLE))
