from contextlib import contextmanager

import pytest
import torch
from offline import no_network
from pretend_gpu import AMPERE, pretend_gpu

from tabenc.attention.choose import triton_by_default
from tabenc.pipeline.jobs import gpus


@pytest.fixture
def node(monkeypatch, no_c_compiler):
    """Opens a compute node: a pretend GPU, no C compiler, and no network that may be tried."""
    if torch.cuda.is_available():
        pytest.skip("the pretend GPU needs a machine with no real one")

    @contextmanager
    def opened(capability=AMPERE):
        tried = []
        try:
            with no_network(tried.append), pretend_gpu(capability) as card:
                yield card
        finally:
            assert not tried, f"the network was tried, for {tried[0]}"

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(gpus, "visible", lambda: ["0"])
    yield opened
    triton_by_default.cache_clear()
    if hasattr(torch.backends, "python_native"):
        torch.backends.python_native.triton.enabled = True
