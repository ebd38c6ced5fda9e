"""What the interpreter cannot show: the kernels compile to machine code that fits each GPU."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
import torch

pytest.importorskip("triton")
import compiler

pytestmark = pytest.mark.kernels
# The architecture, and the KiB of shared memory that it allows one program.
GPUS = {"A100": (80, 163), "RTX 4090": (89, 99), "H100": (90, 227), "B200": (100, 227)}
SHORT, LONG = (17, 64, 129), (513, 1024, 600)


@pytest.fixture(scope="module")
def process():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    ("gpu", "mask", "biased", "dropping", "width", "dtype", "lengths"),
    [
        ("H100", "M3", False, False, 64, torch.bfloat16, LONG),
        ("H100", "M4", True, True, 64, torch.bfloat16, LONG),
        ("H100", "M0", True, True, 32, torch.bfloat16, SHORT),
        ("A100", "M6", False, True, 64, torch.bfloat16, LONG),
        ("RTX 4090", "M2", False, False, 64, torch.bfloat16, LONG),
        ("RTX 4090", "M3", True, False, 128, torch.float32, SHORT),
        ("B200", "M5", True, True, 64, torch.bfloat16, LONG),
    ],
    ids=str,
)
def test_one_program_serves_every_call_and_fits(
    process, gpu, mask, biased, dropping, width, dtype, lengths
):
    architecture, kib = GPUS[gpu]
    work = mask, biased, dropping, width, dtype, lengths
    programs = process.submit(compiler.compiled, architecture, *work).result()
    names = {name for _, name, _ in programs}
    assert names >= {"name_groups", "fill_slots", "attend", "summarise"}
    assert ("merge" in names) == (lengths == LONG)
    for name, shared in programs.items():
        assert len(shared) == 1, f"{name} depends on its arguments' values"
        assert shared[0] <= kib * 1024
