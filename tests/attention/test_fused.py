"""The Triton kernels against attention written out in float64: interpreted, and on a GPU.

The interpreter needs a second or two for each case, so `make test` takes a cross-section, and
`make test-kernels` the rest.
"""

from itertools import cycle, product

import pytest
import torch
from attention_cases import SHAPES, SPARSE_MASKS, batch_of, example, examples, of_length
from hypothesis import given, settings
from hypothesis import strategies as st
from interpreter import interpreter_process

pytest.importorskip("triton")
import fused_checks

from tabenc.attention.triton import launch
from tabenc.encoding.coordinates import Coordinates, Role

MASKS = ["M0", *SPARSE_MASKS]
TILE_SIZES = sorted(
    {size for pair in launch.TILES.values() for tiles in pair for size in tiles[:2]}
)
VARIANTS = [(mask, bias_heads) for bias_heads in (0, 1) for mask in MASKS]


def on_both(names="", cases=((),), interpreted=None):
    """Parametrise by `device` and `names`. `make test` takes all `cases`, or those given."""
    marks = [() if case in (interpreted or cases) else pytest.mark.kernels for case in cases]
    on_cpu = [pytest.param("cpu", *case, marks=m) for case, m in zip(cases, marks, strict=True)]
    on_gpu = [pytest.param("cuda", *case, marks=pytest.mark.gpu) for case in cases]
    return pytest.mark.parametrize(["device", *names.split()], on_cpu + on_gpu)


def for_each_variant(name, values):
    """The cross-section has every mask with and without bias, and every value, in some pair."""
    cases = [(*variant, value) for variant, value in product(VARIANTS, values)]
    interpreted = [(*variant, value) for variant, value in zip(VARIANTS, cycle(values))]
    assert len(values) <= len(VARIANTS)
    return on_both(f"mask bias_heads {name}", cases, interpreted)


def for_masks(masks, interpreted):
    return on_both("mask", list(zip(masks)), list(zip(interpreted)))


@pytest.fixture(scope="module")
def run():
    with interpreter_process() as process:

        def call(function, device, *given, **options):
            if device == "cuda":
                return function(device, *given, **options)
            return process.submit(function, device, *given, **options).result()

        yield call


@pytest.fixture(scope="module")
def agrees(run):
    """By default in 16 bits, which the tuned tiles are for. The interpreter has no bfloat16."""
    usual = {
        "cpu": {"dtype": torch.float16, "heads": 1},
        "cuda": {"dtype": torch.bfloat16, "heads": 12, "width": 64},
    }
    return lambda device, *given, **options: run(
        fused_checks.agrees, device, *given, **usual[device] | options
    )


@for_each_variant("shape", SHAPES)
def test_awkward_tables(agrees, device, mask, bias_heads, shape):
    agrees(device, batch_of(*SHAPES[shape](), padding=5), mask, bias_heads=bias_heads)


@for_each_variant("tokens", [size + extra for size in TILE_SIZES for extra in (-1, 0, 1)])
def test_lengths_on_both_sides_of_a_tile(agrees, device, mask, bias_heads, tokens):
    span = 256 if tokens > 33 else None
    agrees(device, batch_of(of_length(tokens)), mask, span=span, bias_heads=bias_heads)


@for_masks(MASKS, interpreted=["M0", "M4"])
def test_float32_with_a_bias_for_each_head_and_dropout(agrees, device, mask):
    coordinates = batch_of(example(2, 3), example(1, 2, markers="T1"))
    options = {"heads": 2, "width": 12, "bias_heads": 2, "dropout": 0.3, "dtype": torch.float32}
    agrees(device, coordinates, mask, **options)


@for_masks(SPARSE_MASKS, interpreted=["M1", "M6"])
def test_hubs_shared_among_programs(agrees, device, mask):
    coordinates = batch_of(example(8, 3), example(1, 1), padding=2)
    agrees(device, coordinates, mask, span=40, bias_heads=1, dropout=0.1)


@for_masks(SPARSE_MASKS, interpreted=["M2", "M3"])
def test_groups_that_fill_whole_tiles(agrees, device, mask):
    """Their middles are swept with no mask."""
    coordinates = batch_of(example(1, 1, markers="T0", words=(TILE_SIZES[-1] + 9,)))
    agrees(device, coordinates, mask, span=256, dropout=0.1)


@on_both()
def test_any_batch(agrees, device):
    @settings(max_examples=100 if device == "cuda" else 3)
    @given(
        tables=st.lists(examples, min_size=1, max_size=2),
        padding=st.integers(0, 70),
        mask=st.sampled_from(MASKS),
        bias_heads=st.integers(0, 1),
        dropout=st.sampled_from([0.0, 0.3]),
        span=st.sampled_from([None, 32]),
    )
    def check(tables, padding, mask, **options):
        agrees(device, batch_of(*tables, padding=padding), mask, **options)

    check()


@on_both()
def test_a_batch_row_of_padding_alone(agrees, device):
    coordinates = batch_of(example(2, 2), example(2, 2))
    for array in coordinates:
        array[0] = 0
    agrees(device, coordinates, "M1", bias_heads=1)


@on_both()
def test_rows_and_columns_with_high_numbers(agrees, device):
    role, row, col = batch_of(example(2, 3))
    agrees(device, Coordinates(role, row * 333_333, col * 333_333), "M1", bias_heads=1)


@on_both("tokens", list(zip([127, 128, 129, 1023, 1024, 1025])), list(zip([127, 128, 129])))
def test_the_plan_is_that_of_a_stable_sort(run, device, tokens):
    coordinates = batch_of(of_length(tokens - 2), padding=2)
    role, row, col = (array[0].tolist() for array in coordinates)
    slots, sizes = run(fused_checks.planned, device, coordinates, "M1")
    assert sizes[0] == [role.count(Role.GLOBAL), tokens - 2]
    for ((order, _, starts, ends),), by in zip(slots, (col, row), strict=True):
        apart = {Role.GLOBAL: -1, Role.PADDING: tokens}
        groups = [apart.get(*pair) for pair in zip(role, by, strict=True)]
        assert order == sorted(range(tokens), key=groups.__getitem__)
        groups.sort()
        assert starts == [groups.index(group) for group in groups]
        assert ends == [groups.index(group) + groups.count(group) for group in groups]


@on_both()
def test_huge_scores_stay_finite(run, device):
    assert run(fused_checks.huge_scores, device, batch_of(example(4, 3), padding=3), "M1")


@on_both()
def test_tensors_in_another_layout(run, device):
    run(fused_checks.agrees_in_another_layout, device, batch_of(example(2, 2)), "M3")


@on_both()
def test_torch_compile_needs_no_graph_break(run, device):
    coordinates = batch_of(example(2, 2))
    run(fused_checks.agrees_when_compiled, device, coordinates, "M1", bias_heads=2, dropout=0.2)
