"""What each factor does to a model, and what it must not do."""

from dataclasses import replace

import oracle
import pytest
import tiny
import torch

from tabenc.core.table import Example, Table
from tabenc.encoding.grid import LEVELS, Encoding
from tabenc.encoding.masks import MASKS
from tabenc.models.structure import extended

EXAMPLE = tiny.EXAMPLE
BASE = Encoding.parse("T2-M0-TPE-B0-E0")
KERNELS = ["dense", "sparse"]


def logits(model, *examples):
    with torch.no_grad():
        return model(*tiny.batch(model, *examples))


@pytest.mark.parametrize("factor", LEVELS)
def test_every_level_of_a_factor_changes_the_output(factor):
    found, example = [], replace(EXAMPLE, question="select c1 limit 3")  # BMATCH reads its number
    for level in LEVELS[factor]:
        model = tiny.model(str(replace(BASE, **{factor: level})))
        assert torch.equal(
            model.backbone.lm_head.weight, tiny.model(str(BASE)).backbone.lm_head.weight
        )
        found.append(logits(model, example))
    for i, one in enumerate(found):
        assert all((one - other).abs().max() > 1e-4 for other in found[:i])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("mask", MASKS)
def test_the_bias_learns_just_the_relations_that_its_mask_allows(mask, kernel):
    model = tiny.model(f"T2-{mask}-TPE-B1-E1")
    model.kernel = kernel
    model.structure.bias.data.zero_()
    model(*tiny.batch(model, EXAMPLE)).square().sum().backward()
    table, ids = EXAMPLE.table, model.reader.tokenizer.ids
    tokens = oracle.sequence("T2", table.header, table.rows, EXAMPLE.question, ids, 0, 2)
    seen = {oracle.relation(a, b) for a in tokens for b in tokens if oracle.allowed(mask, a, b)}
    learns = model.structure.bias.grad != 0
    assert learns.tolist() == [[[kind in seen for kind in range(13)]] * 2] * 2


def test_the_bias_starts_at_zero_and_heads_can_share_it():
    from tabenc.config.run import Model
    from tabenc.models import model_io

    for per_head, heads in ((True, 2), (False, 1)):
        settings = Model(scratch=tiny.SIZE, bias_per_head=per_head)
        model = model_io.build(replace(BASE, B="B1"), settings)
        assert torch.equal(model.structure.bias, torch.zeros(2, heads, 13))
        assert logits(model, EXAMPLE).isfinite().all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("mask", MASKS)
def test_in_one_layer_a_token_sways_just_those_that_may_see_it(mask, kernel):
    model = tiny.model(f"T2-{mask}-TPE-B1-E1", scratch={"encoder_layers": 1}).double()
    model.kernel = kernel
    table, ids = EXAMPLE.table, model.reader.tokenizer.ids
    tokens = oracle.sequence("T2", table.header, table.rows, EXAMPLE.question, ids, 0, 2)
    plain = tiny.batch(model, EXAMPLE)[0].repeat(1, len(tokens), 1)
    changed = plain.clone()
    changed[0].fill_diagonal_(999)
    with torch.no_grad():
        moved = (model.encode(changed).states - model.encode(plain).states).abs().amax(-1) > 1e-12
    assert moved.tolist() == [[oracle.allowed(mask, a, b) for a in tokens] for b in tokens]


@pytest.mark.parametrize(
    ("encoding", "irrelevant"),
    [
        *((f"T2-{mask}-CPE-B1-E0", True) for mask in MASKS),
        ("T0-M1-CPE-B1-E0", True),
        ("T1-M1-CPE-B1-E0", False),
        ("T2-M1-TPE-B1-E0", False),
        ("T2-M1-CPE-B1-E1", False),
    ],
)
def test_row_order(encoding, irrelevant):
    model = tiny.model(encoding).double()
    swapped = replace(EXAMPLE, table=Table(EXAMPLE.table.header, EXAMPLE.table.rows[::-1]))
    assert torch.allclose(logits(model, EXAMPLE), logits(model, swapped), atol=1e-9) == irrelevant


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("mask", MASKS)
def test_an_example_does_not_depend_on_its_batch(mask, kernel):
    model = tiny.model(f"T2-{mask}-CPE-B1-E1").double()
    model.kernel = kernel
    other = Example("two", Table(["c5", "c6"], [["1", "2"]] * 9), "select c5 from w", ["1"] * 2)
    alone = logits(model, EXAMPLE)[0]
    torch.testing.assert_close(logits(model, other, EXAMPLE)[1, : len(alone)], alone)


def test_indices_past_the_end_of_a_table_get_vectors_of_their_own():
    table = torch.randn(8, 4, generator=torch.Generator().manual_seed(0))
    vectors = extended(table, torch.arange(64))
    assert torch.equal(vectors[:8], table)
    assert torch.pdist(vectors).min() > 1e-3


def test_more_rows_columns_and_tokens_than_the_embeddings_have():
    model = tiny.model("T0-M3-TPE-B1-E1", max_tokens=4096)
    for table in (Table(["1"], [["2"]] * 1100), Table(["1"] * 300, [["2"] * 300])):
        assert logits(model, Example("long", table, "3", ["2"])).isfinite().all()
