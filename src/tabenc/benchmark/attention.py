"""One encoder layer's attention, in each implementation: checked, then timed side by side."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import count, islice, product
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tabenc.attention.choose import Attention, triton_by_default
from tabenc.attention.dense import DenseAttention
from tabenc.benchmark import reference
from tabenc.benchmark.contenders import CONTENDERS, allow_flex
from tabenc.benchmark.timing import Call, side_by_side, with_peak_memory
from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.masks import MASKS
from tabenc.encoding.relations import BIASES, PAPER_RELATIONS, Relations
from tabenc.models.device import hardware, open_device
from tabenc.tokens.sequence import lay_out
from tabenc.tokens.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

FEWEST_TOKENS, MOST_TOKENS = reference.OPENING, 65_536
MOST_DENSE_PAIRS = 2**30  # an n × n mask of floats for each batch row, and each head with a bias
MOST_NUMBERS = 2**27
TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 5e-2}


class Setting(NamedTuple):
    mask: str
    tokens: int
    batch_size: int
    heads: int
    width: int
    bias: bool
    dropout: float
    columns: int
    inference: bool
    relations: Relations = PAPER_RELATIONS  # of the bias


def benchmark_attention(
    masks: Sequence[str] = (),
    tokens: Sequence[int] = (),
    implementations: Sequence[str] = (),
    batch_sizes: Sequence[int] = (),
    heads: int = 12,
    width: int = 64,
    bias: bool = False,
    dropout: float = 0.0,
    device_name: str = "auto",
    columns: int = 8,
    inference: bool = False,
    match: bool = False,
) -> Iterator[dict[str, Any]]:
    """A row for each mask, length, batch size, pass and implementation.

    With `inference`, the one pass is forward with no gradients, for which SDPA has other kernels.
    With `match`, there is a bias, and its relations are those of BMATCH.
    """
    bias, relations = bias or match, (match and BIASES["BMATCH"]) or PAPER_RELATIONS
    device = open_device(device_name)
    gpu = device.type == "cuda"
    can_flex = gpu and not bias and not dropout
    masks = [mask.upper() for mask in masks] or [mask for mask in MASKS if mask != "M0"]
    tokens = tokens or ((2048, 4096, 8192, 16384) if gpu else (512, 1024, 2048))
    batch_sizes = batch_sizes or (1,)
    usual = ["sdpa", "flash", "flex", "tabenc"] if can_flex else ["sdpa", "flash", "tabenc"]
    if gpu and not triton_by_default(device):
        usual.append("tabenc-sparse")
    names = list(dict.fromkeys(name.lower() for name in implementations)) or usual
    for option, given, known in (("mask", masks, MASKS), ("implementation", names, CONTENDERS)):
        if unknown := [name for name in given if name not in known]:
            raise TabencError(f"--{option} is one of {', '.join(known)}, not {unknown[0]!r}")
    if "flex" in names and not can_flex:
        raise TabencError("flex is measured only on a GPU, with no bias or dropout; leave it out")
    if not FEWEST_TOKENS <= min(tokens) <= max(tokens) <= MOST_TOKENS:
        raise TabencError(f"--tokens must be from {FEWEST_TOKENS} to {MOST_TOKENS:,}")
    if not 0 <= dropout < 1:
        raise TabencError(f"--dropout must be at least 0 and below 1, not {dropout}")
    per_head = bias or (dropout and not gpu)
    pairs = max(batch_sizes) * max(tokens) ** 2 * (heads if per_head else 1)
    if pairs > MOST_DENSE_PAIRS and not all(name.startswith("tabenc") for name in names):
        raise TabencError(
            f"dense attention would hold {pairs:,} scores, and the limit is {MOST_DENSE_PAIRS:,}; "
            "lower --tokens or --batch-size, or pass --implementation tabenc"
        )
    if (numbers := max(batch_sizes) * max(tokens) * heads * max(width, 64)) > MOST_NUMBERS:
        raise TabencError(
            f"the check against float64 would hold {numbers:,} numbers a tensor, and the limit is "
            f"{MOST_NUMBERS:,}; lower --tokens, --batch-size, --heads or --width"
        )
    for mask, length, batch_size in product(masks, tokens, batch_sizes):
        logger.info("%s at %s tokens, batch %d", mask, f"{length:,}", batch_size)
        setting = Setting(
            mask, length, batch_size, heads, width, bias, dropout, columns, inference, relations
        )
        with allow_flex() if "flex" in names else nullcontext():
            rows = _compare(setting, names, device)
        yield from rows


def long_table(
    tokens: int, columns: int, batch_size: int, device: torch.device, with_words: bool = False
) -> Coordinates:
    """A question of 24 tokens and a table of 32 tokens a row under T2, cut to length."""
    numbers = (str(number * 7 % 101) for number in count())
    lengths = [len(range(column, 31 - columns, columns)) for column in range(columns)]
    header, *rows = (  # the row and each cell also have a marker
        [" ".join(islice(numbers, length)) for length in lengths] for _ in range(tokens // 32 + 1)
    )
    given = Tokenizer.load("words"), "T2", Table(header, rows), " ".join(islice(numbers, 24))
    whole, kept = lay_out(*given, with_words=with_words).coordinates, [*range(tokens - 1), -1]
    return whole.each(lambda x: torch.tensor(x[kept], device=device).repeat(batch_size, 1))


def _compare(setting: Setting, names: list[str], device: torch.device) -> list[dict[str, Any]]:
    mask, tokens, batch_size, heads, width, bias, dropout, columns, inference, relations = setting
    dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
    coordinates = long_table(tokens, columns, batch_size, device, relations.reads_text)
    generator = torch.Generator(device).manual_seed(0)
    random = partial(torch.randn, generator=generator, device=device)
    shape = batch_size, tokens, heads, width
    d_out, *inputs = (random(shape, dtype=dtype).transpose(1, 2) for _ in range(4))
    inputs += [random(heads, relations.size)] if bias else []
    inputs = [tensor.requires_grad_(not inference) for tensor in inputs]

    def set_up(name: str) -> Attention:
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return CONTENDERS[name](
                coordinates, mask, bias, heads, dropping=dropout > 0, relations=relations
            )

    def forward(attention: Attention, dropout: float) -> Tensor:
        query, key, value, *biases = inputs
        return attention(query, key, value, biases[0] if bias else None, dropout, width**-0.5)

    def backward(out: Tensor, d_out: Tensor) -> tuple[Tensor, ...]:
        if inference:
            return ()
        return torch.autograd.grad(out, inputs, d_out, retain_graph=True, allow_unused=True)

    passes = ["inference"] if inference else ["forward", "backward"]
    calls: dict[str, dict[str, Call]] = {direction: {} for direction in passes}
    peaks, errors, kernels = {}, {}, {}
    for name in names:
        attention, set_up_peak = with_peak_memory(partial(set_up, name), device)
        if name.startswith("tabenc"):
            kernels[name] = "dense" if isinstance(attention, DenseAttention) else "sparse"
        # The first calls warm up, and are used to check the result and measure memory. Only the
        # sparse paths reveal which pairs they drop, so PyTorch's own kernels are checked without
        # dropout.
        checked = dropout if kernels.get(name) == "sparse" else 0.0
        sample = reference.sample(tokens, device)
        sampled = d_out * torch.isin(torch.arange(tokens, device=device), sample)[:, None]
        torch.manual_seed(0)
        out, forward_peak = with_peak_memory(partial(forward, attention, checked), device)
        gradients, backward_peak = with_peak_memory(partial(backward, out, sampled), device)
        torch.manual_seed(0)
        seen = None if name == "flash" else mask
        expected = reference.attend(coordinates, seen, inputs, d_out, sample, checked, relations)
        errors[name] = reference.error([out[:, :, sample], *gradients], expected)
        if not errors[name] < TOLERANCE[dtype]:
            raise RuntimeError(f"{name} is wrong by {errors[name]:.2g} for {setting}")
        if dropout != checked:
            out, forward_peak = with_peak_memory(partial(forward, attention, dropout), device)
            _, backward_peak = with_peak_memory(partial(backward, out, d_out), device)
        peaks[name, "set-up"] = set_up_peak
        both: list[Call] = [partial(forward, attention, dropout), partial(backward, out, d_out)]
        for direction, call, peak in zip(passes, both, (forward_peak, backward_peak), strict=False):
            calls[direction][name], peaks[name, direction] = call, peak

    set_ups = side_by_side({name: partial(set_up, name) for name in names}, device)
    machine = "{name}" if device.type == "cuda" else "{name}, {threads} threads"
    rows = []
    for direction, contenders in calls.items():
        timings = side_by_side(contenders, device)
        for name, timing in timings.items():
            base = timings.get("sdpa")
            row = {
                "implementation": name,
                "mask": mask,
                "tokens": tokens,
                "pass": direction,
                "speedup": base.median_ms / timing.median_ms if base else None,
                **timing._asdict(),
                "setup_ms": set_ups[name].median_ms,
                "setup_wall_ms": set_ups[name].wall_ms,
                "peak_mib": peaks[name, direction] / 2**20,
                "setup_peak_mib": peaks[name, "set-up"] / 2**20,
                "error": errors[name],
                "kernel": kernels.get(name),
                "batch_size": batch_size,
                "heads": heads,
                "width": width,
                "bias": bias,
                "dropout": dropout,
                "columns": columns,
                "dtype": str(dtype).removeprefix("torch."),
                "device": device.type,
                "hardware": machine.format_map(hardware(device)),
                "torch": torch.__version__,
                "match": bool(relations.parts),
            }
            rows.append(row)
    return rows
