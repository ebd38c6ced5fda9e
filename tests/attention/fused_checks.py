"""Checks of the Triton kernels that run on a GPU or, in another process, in the interpreter."""

from contextlib import nullcontext
from functools import partial
from unittest import mock

import attention_cases
import torch
from attention_cases import inputs

from tabenc.attention.split import split
from tabenc.attention.triton import launch
from tabenc.attention.triton.attention import FusedAttention
from tabenc.attention.triton.plan import plan_for
from tabenc.encoding.coordinates import Coordinates

check = partial(attention_cases.check, from_output=True)


def on(device, coordinates):
    return Coordinates(*(array.to(device) for array in coordinates))


def as_if_long(span):
    """The tiles, and the sharing of hubs, of inputs that are too long for the interpreter."""
    return mock.patch.multiple(launch, SHORT=0, SPAN=span, MERGERS=2)


def agrees(device, coordinates, mask, span=None, **options):
    coordinates = on(device, coordinates)
    with as_if_long(span) if span else nullcontext():
        check(FusedAttention(coordinates, mask), coordinates, mask, **options)


def planned(device, coordinates, mask):
    plan = plan_for(on(device, coordinates), split(mask))
    return plan.slots.tolist(), plan.sizes.tolist()


def huge_scores(device, coordinates, mask):
    coordinates = on(device, coordinates)
    query, key, value, bias = tensors = inputs(coordinates, 1, 16, 1, torch.float32)
    out = FusedAttention(coordinates, mask)(query * 300, key * 300, value, bias, 0.0, 1.0)
    return all(x.isfinite().all() for x in (out, *torch.autograd.grad(out.sum(), tensors)))


def agrees_when_compiled(device, coordinates, mask, **options):
    coordinates = on(device, coordinates)
    attention = FusedAttention(coordinates, mask)
    backend = "aot_eager" if device == "cpu" else "inductor"
    compiled = torch.compile(lambda *given: attention(*given), fullgraph=True, backend=backend)
    check(compiled, coordinates, mask, **options)


def agrees_in_another_layout(device, coordinates, mask):
    coordinates = on(device, coordinates)
    attention = FusedAttention(coordinates, mask)

    def heads_first(query, key, value, *rest):
        return attention(query.contiguous(), key.contiguous(), value.contiguous(), *rest)

    check(heads_first, coordinates, mask)
