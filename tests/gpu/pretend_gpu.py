"""A pretend GPU for the CPU build of torch: real numbers, under CUDA's rules about devices.

A tensor whose storage is marked as on the card reports `cuda:0`, and takes the card's memory.
Whatever CUDA would refuse raises: mixed devices, `.numpy()`, a CPU generator, bf16 on an old card,
and a product that torch gives to Triton, since this card's machine has no C compiler.

It shows that the code takes a GPU's path and keeps its tensors in the right places. It shows
nothing of CUDA's kernels, streams or speed.
"""

import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from recorded_graphs import graphs_on_a_cpu, tensors
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten, CUDA = torch.ops.aten, torch.device("cuda", 0)
AMPERE, VOLTA = (8, 0), (7, 0)  # the capabilities of a card with bf16, and of one without
MEMORY = 4 * 2**30 + 2**28  # just what the self-test asks for
ON_THE_CARD = {"device": CUDA, "is_cpu": False, "is_cuda": True}
COPIES = {aten.copy_.default, aten.fill_.Tensor}
# These take indices from the CPU, if the tensor that is indexed is on the card.
INDEXING = {aten.index.Tensor, aten.index_put_.default, aten._index_put_impl_.default}
# CUDA's autocast computes these in fp32, and the CPU's does not.
IN_FP32 = {functional.layer_norm, functional.softmax, functional.log_softmax, torch.rsqrt}
IN_FP32 |= {getattr(torch.Tensor, name) for name in ("softmax", "log_softmax", "pow", "sum")}


def _storage(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def is_on_card(tensor):
    return hasattr(_storage(tensor), "on_card")


class Card:
    """The pretend card's memory."""

    def __init__(self, capability):
        self.capability = capability
        self.used = self.peak = 0
        self.limit = MEMORY
        self.receiving = False  # the function that is running makes its new tensors on the card

    def take(self, tensor):
        if is_on_card(tensor):
            return
        storage = _storage(tensor)
        if self.used + storage.nbytes() > self.limit:
            raise torch.OutOfMemoryError("CUDA out of memory")
        storage.on_card = True
        self.used += storage.nbytes()
        self.peak = max(self.peak, self.used)
        weakref.finalize(storage, self._free, storage.nbytes()).atexit = False

    def _free(self, size):
        self.used -= size

    def as_torch_cuda(self):
        """What stands in for the functions of `torch.cuda`."""
        return {
            "is_available": lambda: True,
            "get_device_name": lambda *_: "Pretend GPU",
            "get_device_capability": lambda *_, **__: self.capability,
            "get_device_properties": lambda *_: SimpleNamespace(total_memory=MEMORY),
            "device": lambda *_: nullcontext(),
            "is_current_stream_capturing": lambda: False,
            "get_rng_state": lambda *_: torch.get_rng_state(),
            "set_rng_state": lambda state, *_: torch.set_rng_state(state),
            "mem_get_info": lambda *_: (MEMORY - self.used, MEMORY),
            "max_memory_allocated": lambda *_: self.peak,
            "max_memory_reserved": lambda *_: self.peak,
            "reset_peak_memory_stats": lambda *_: setattr(self, "peak", self.used),
            "set_per_process_memory_fraction": lambda share: setattr(self, "limit", share * MEMORY),
        }


class Operators(TorchDispatchMode):
    """Checks each operator's tensors, and puts its results where CUDA would."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            given = tensors((args, kwargs))
            if operator is aten.lift_fresh.default:  # as in torch.tensor(...), which has no input
                given = []
            if on_card := any(map(is_on_card, given)):
                self._check(operator, args, given)
            result = operator(*args, **kwargs or {})
            # Autograd makes zeros for the card, and sees only that the true device is the CPU.
            in_backward = torch._C._current_graph_task_id() != -1
            if on_card or (not given and (self.card.receiving or in_backward)):
                old = {id(_storage(tensor)) for tensor in given}
                for tensor in tensors(result):
                    if id(_storage(tensor)) not in old:
                        self.card.take(tensor)
            return result

    def _check(self, operator, args, given):
        if operator in COPIES:
            return
        if operator in INDEXING and is_on_card(args[0]):
            given = tensors((args[0], args[2:]))
        strays = [one for one in given if not is_on_card(one) and one.ndim and one.numel()]
        changes_the_cpus = operator._schema.is_mutable and not is_on_card(given[0])
        if strays or changes_the_cpus:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {operator}")
        if self.card.capability < AMPERE and any(one.dtype == torch.bfloat16 for one in given):
            raise RuntimeError(f"this card has no bf16, in {operator}")
        if operator is aten.bmm.default and args[0].shape[2] == 1 and _uses_triton():
            raise RuntimeError("Failed to find C compiler, for Triton's outer product")


def _uses_triton():
    native = getattr(torch.backends, "python_native", None)  # torch 2.11 has none
    return native is not None and native.triton.enabled


class Functions(TorchFunctionMode):
    """Makes Python see `cuda` where a tensor is on the card, and torch see the CPU."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            attribute = getattr(function.__self__, "__name__", "")
            if attribute in ON_THE_CARD and is_on_card(args[0]):
                return ON_THE_CARD[attribute]
        if name in ("__get__", "device", "_parse_to"):
            return function(*args, **kwargs)
        if name in ("numpy", "__array__") and is_on_card(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if function is torch.Tensor.cpu:
            return self._move(args[0], "cpu")
        if function is torch.Tensor.to:
            return self._move(*args, **kwargs)
        return self._call(function, args, kwargs)

    def _move(self, tensor, *args, copy=False, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], torch.Tensor) and is_on_card(args[0]):
            device = CUDA
        if device is None or device.type == "meta":
            return tensor.to(*args, copy=copy, **kwargs)
        if (device.type == "cuda") == is_on_card(tensor):
            return tensor.to(dtype or tensor.dtype, copy=copy)
        return _Transfer.apply(tensor, self.card).to(dtype or tensor.dtype)

    def _call(self, function, args, kwargs):
        named = kwargs.get("device")
        if asked := str(named).startswith("cuda"):
            if kwargs.get("generator") is not None:
                raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
            kwargs["device"] = "cpu"
        on_card = any(map(is_on_card, tensors((args, kwargs))))
        halved = on_card and torch.is_autocast_enabled("cpu")
        if halved and function in IN_FP32 and args[0].dtype == torch.bfloat16:
            args = args[0].float(), *args[1:]
        before, self.card.receiving = self.card.receiving, asked if named else on_card
        try:
            result = function(*args, **kwargs)
        finally:
            self.card.receiving = before
        if asked and not is_on_card(result):  # as torch.as_tensor(...) may return its argument
            return _Transfer.apply(result, self.card)
        return result


class _Transfer(torch.autograd.Function):
    """A copy on the other device, whose gradient goes back."""

    @staticmethod
    def forward(ctx, tensor, card):
        ctx.card = card
        with torch._C._DisableTorchDispatch():
            copy = tensor.clone()
        if not is_on_card(tensor):
            card.take(copy)
        return copy

    @staticmethod
    def backward(ctx, gradient):
        return _Transfer.apply(gradient, ctx.card), None


@contextmanager
def _autocast_on_the_cpu():
    """Autocast for `cuda` is done by the CPU's."""

    def of_the_cpu(function):
        return lambda device_type="cuda": function("cpu")

    def begin(self, device_type, *args, real=torch.autocast.__init__, **kwargs):
        real(self, "cpu" if device_type == "cuda" else device_type, *args, **kwargs)

    asks = ("is_autocast_enabled", "get_autocast_dtype")
    with (
        mock.patch.object(torch.autocast, "__init__", begin),
        mock.patch.multiple(torch, **{name: of_the_cpu(getattr(torch, name)) for name in asks}),
    ):
        yield


def _group_by_device(*args, real=torch._C._group_tensors_by_device_and_dtype):
    """The optimiser learns its tensors' device from this, which would see the CPU."""
    return {
        (lists[0][0].device, dtype): (lists, indices)
        for (_, dtype), (lists, indices) in real(*args).items()
    }


@contextmanager
def pretend_gpu(capability=AMPERE):
    card = Card(capability)
    with (
        mock.patch.multiple(torch.cuda, **card.as_torch_cuda()),
        mock.patch.object(torch._C, "_group_tensors_by_device_and_dtype", _group_by_device),
        graphs_on_a_cpu(),
        _autocast_on_the_cpu(),
        Operators(card),
        Functions(card),
    ):
        yield card
