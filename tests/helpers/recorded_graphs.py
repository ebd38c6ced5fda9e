"""CUDA graphs on a CPU, as far as their rules go.

A capture changes nothing and may not read a value back. A replay runs the same operators on the
same memory with the same Python numbers, and none of the Python around them. Streams, and the
GPU's own kernels, are beyond it.
"""

from contextlib import contextmanager, nullcontext
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from tabenc.training import cuda_graphs, loop
from tabenc.training.batches import Batches

WAITS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
SEQUENCES = list, tuple


def tensors(tree):
    """Those among an operator's arguments or results. torch's own search is much slower."""
    if isinstance(tree, torch.Tensor):
        return [tree]
    if isinstance(tree, dict):
        tree = list(tree.values())
    return (
        [one for branch in tree for one in tensors(branch)] if isinstance(tree, SEQUENCES) else []
    )


def frozen(tree):
    """The same memory, safe from later changes of shape and from autograd."""
    return tree_map_only(torch.Tensor, torch.Tensor.detach, tree)


class NoWaiting(TorchDispatchMode):
    """Refuses each operator that would make the host wait for a GPU."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        waits = WAITS.intersection(operator.tags) or operator is torch.ops.aten.lift_fresh.default
        if operator is torch.ops.aten.index.Tensor:  # only a mask makes its shape unknown
            waits = any(index.dtype == torch.bool for index in tensors(args[1]))
        assert not waits, f"{operator} waits for the GPU"
        return operator(*args, **kwargs or {})

    def __enter__(self):
        refuse = mock.Mock(side_effect=AssertionError("reading a tensor waits for the GPU"))
        self.reads = mock.patch.multiple(torch.Tensor, tolist=refuse, numpy=refuse, cpu=refuse)
        self.reads.start()
        return super().__enter__()

    def __exit__(self, *error):
        self.reads.stop()
        return super().__exit__(*error)


class Graph(NoWaiting):
    def __init__(self):
        super().__init__()
        self.calls = []
        self.before = {}  # the bytes of all memory, as the capture first met it

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        for tensor in tensors((args, kwargs)):
            memory = tensor.untyped_storage()
            if memory.data_ptr() not in self.before:
                with torch._C._DisableTorchDispatch():  # the copy is no work of the device's
                    self.before[memory.data_ptr()] = memory, memory.clone()
        result = super().__torch_dispatch__(operator, types, args, kwargs)
        if operator.namespace == "aten" and torch.Tag.inplace_view not in operator.tags:
            self.calls.append((operator, *frozen((args, kwargs or {}, result))))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, recorded in self.calls:
            results = tensors(operator(*args, **kwargs))
            for old, new in zip(tensors(recorded), results, strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


@contextmanager
def capture(graph, *_):
    try:
        with torch.random.fork_rng(devices=[]), graph:
            yield
    finally:
        with torch._C._DisableTorchDispatch():
            for memory, before in graph.before.values():
                memory.copy_(before)
        graph.before.clear()


def graphs_on_a_cpu():
    """A context in which `torch.cuda` has these graphs, and streams that do nothing."""
    streams = {"Stream": mock.Mock(), "current_stream": mock.Mock(), "stream": nullcontext}
    graphs = {"CUDAGraph": Graph, "graph": capture, "graph_pool_handle": mock.Mock()}
    return mock.patch.multiple(torch.cuda, synchronize=mock.Mock(), **streams, **graphs)


def step_for(model, recipe, execution):
    if execution.cuda_graphs is not True:
        return cuda_graphs.TrainingStep(model, recipe)
    return cuda_graphs.GraphedStep(model, recipe, compiled=execution.compile is True)


class Bucketed(Batches):
    def __getitem__(self, step):
        with mock.patch.object(self, "on_gpu", True):
            return super().__getitem__(step)


@contextmanager
def on_a_cpu():
    """Train as on a GPU: batches padded to a few lengths, and graphs if they are asked for."""
    with (
        graphs_on_a_cpu(),
        mock.patch.object(torch.Tensor, "is_cpu", property(lambda _: False)),  # no CPU's own path
        mock.patch.multiple(loop, step_for=step_for, Batches=Bucketed),
    ):
        yield
