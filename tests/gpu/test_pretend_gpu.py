"""The pretend GPU refuses what CUDA refuses. A real GPU, if there is one, takes the same tests."""

from contextlib import nullcontext

import pytest
import torch
from pretend_gpu import MEMORY, VOLTA


@pytest.fixture(params=["pretend", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    with request.getfixturevalue("node")() if request.param == "pretend" else nullcontext():
        yield torch.arange(4.0).to("cuda")


REFUSED = {
    "a sum": lambda x: x + torch.ones(4),
    "a product": lambda x: torch.ones(2, 4) @ x,
    "a concatenation": lambda x: torch.cat([x, torch.ones(1)]),
    "a mask": lambda x: x.masked_fill(torch.ones(4, dtype=torch.bool), 0),
    "an embedding": lambda x: torch.nn.functional.embedding(torch.tensor([0]), x[:, None]),
    "a layer": lambda x: torch.nn.Linear(4, 4)(x),
    "an index into the CPU": lambda x: torch.ones(4)[x.long()],
    "a change to the CPU": lambda x: torch.zeros(()).add_(x.sum()),
    "an array": lambda x: x.numpy(),
    "a generator": lambda x: torch.rand(2, device=x.device, generator=torch.Generator()),
}
ALLOWED = {
    "a number from the CPU": lambda x: x * torch.tensor(2.0),
    "an index from the CPU": lambda x: x[torch.tensor([0, 1])],
    "a copy": lambda x: x.copy_(torch.ones(4)),
    "a new tensor": lambda x: x.new_tensor([1, 2]),
    "one like it": torch.zeros_like,
    "one for its device": lambda x: torch.ones(2, device=x.device),
    "a moved layer": lambda x: torch.nn.Linear(4, 4).to(x.device)(x),
    "a gradient": lambda x: torch.autograd.grad(x.requires_grad_()[1:].cpu().sum(), x)[0],
}


@pytest.mark.parametrize("name", REFUSED)
def test_it_refuses(gpu, name):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        REFUSED[name](gpu)


@pytest.mark.parametrize("name", ALLOWED)
def test_it_allows_and_keeps_on_the_card(gpu, name):
    result = ALLOWED[name](gpu)
    assert result.device == torch.device("cuda", 0) and not result.is_cpu
    assert result.cpu().is_cpu and not result.isnan().any()


def test_an_old_card_has_no_bf16(node):
    with node(VOLTA), pytest.raises(RuntimeError, match="no bf16"):
        torch.ones(2, device="cuda").bfloat16().sum()


def test_its_memory_runs_out_and_is_freed(node):
    with node():
        torch.cuda.set_per_process_memory_fraction(6000 / MEMORY)
        first = torch.ones(1000, device="cuda")
        with pytest.raises(torch.OutOfMemoryError):
            first + 1
        del first
        assert torch.ones(1000, device="cuda").sum() == 1000
