"""Compile the Triton kernels for a GPU that is not here. Call it in another process."""

from collections import defaultdict
from unittest import mock

import torch
import triton
from attention_cases import batch_of, inputs, of_length
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from tabenc.attention.triton.attention import FusedAttention


def compiled(architecture, mask, biased, dropping, width, dtype, lengths):
    """For each kernel and variant, the shared memory of each program that was made for it.

    The calls differ in all that may change while a `launch.Launcher` keeps its first program.
    """
    programs, run = defaultdict(dict), JITFunction.run

    def compile_only(kernel, *arguments, warmup, **options):
        program = run(kernel, *arguments, warmup=True, **options)
        assert program.asm["cubin"]
        name = kernel.fn.__module__, kernel.fn.__name__, repr(arguments[-1])
        programs[name][program.hash] = program.metadata.shared

    driver = mock.Mock()
    driver.get_current_device.return_value = architecture  # Triton keeps programs by device
    driver.get_current_target.return_value = GPUTarget("cuda", architecture, 32)
    triton.runtime.driver.set_active(driver)
    calls = zip(lengths, (1, 2, 16), (12, 1, 12), (0.1, 0.5, 0.25), (1.0, 0.125, 2.0), strict=True)
    with mock.patch.object(JITFunction, "run", compile_only):
        for tokens, batch, bias_heads, dropout, scale in calls:
            coordinates = batch_of(*[of_length(tokens)] * batch)
            query, key, value, *bias = inputs(coordinates, 12, width, bias_heads * biased, dtype)
            attention = FusedAttention(coordinates, mask)
            out = attention(query, key, value, *bias or [None], dropout * dropping, scale)
            out.backward(torch.empty_like(out))
    return {name: list(shared.values()) for name, shared in programs.items()}
