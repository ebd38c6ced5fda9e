"""Runs on a workstation spread over its GPUs. Here nvidia-smi is a script that lists three."""

import os
import tempfile
from contextlib import ExitStack

import pytest

from tabenc.core.errors import TabencError
from tabenc.pipeline.jobs import gpus


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Claim a GPU as a new job would, and keep it until the stack is closed."""
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf '0\\n1\\n2\\n'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def waiting():
        raise TimeoutError

    def claim(stack, runs_per_gpu=1, visible="0,1,2", device="gpu"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        name = stack.enter_context(gpus.claim(device, runs_per_gpu, waiting))
        return os.environ["CUDA_VISIBLE_DEVICES"] if name == "cuda" else name

    return claim


def test_every_gpu_gets_a_run_before_any_gets_two(start):
    with ExitStack() as stack:
        assert [start(stack, 2) for _ in range(6)] == list("012012")
        with pytest.raises(TimeoutError):
            start(stack, 2)


def test_a_finished_run_frees_its_gpu(start):
    with ExitStack() as stack:
        with ExitStack() as first:
            assert (start(first), start(stack)) == ("0", "1")
        assert start(stack) == "0"


def test_hidden_gpus_are_left_alone(start):
    with ExitStack() as stack:
        assert start(stack, visible="2") == "2"
        assert start(stack, visible="", device="auto") == "cpu"
        with pytest.raises(TabencError, match="needs a GPU"):
            start(stack, visible="")
