"""The device that a model runs on, and its arithmetic."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import sdpa_kernel

from tabenc.attention.dense import BACKENDS
from tabenc.config.execution import Precision
from tabenc.config.run import Model
from tabenc.core import cards, processor
from tabenc.core.compiler import has_c_compiler
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.core.hub import CONFIG, locate

# cuBLAS is deterministic only with this setting.
CUBLAS_SETTING = "CUBLAS_WORKSPACE_CONFIG", ":4096:8"


def open_device(name: str) -> torch.device:
    """The device for `cpu`, `cuda`, `gpu` or `auto`, which takes a GPU if there is one."""
    if name not in ("auto", "cpu", "gpu", "cuda"):
        raise TabencError(f"device is auto, cpu or gpu, not {name!r}")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise TabencError(
            f"torch {torch.__version__} cannot use a GPU here; install a CUDA build that suits "
            "the driver, or set device to cpu"
        )
    try:
        # torch lists a GPU even if this build has no kernels for it.
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        remedy = "install a build that supports it" if "kernel image" in cause else "try again"
        raise TabencError(
            f"torch {torch.__version__} cannot compute on this GPU ({cause}); {remedy}, "
            "or set device to cpu"
        ) from None
    # Newer torch gives some products to Triton, such as those of stock rotary positions.
    if not has_c_compiler() and (native := getattr(torch.backends, "python_native", None)):
        native.triton.enabled = False
    return torch.device("cuda")


def has_passed(device: torch.device, path: cards.FastPath) -> bool:
    """Whether that fast path has passed the self-test on this kind of GPU."""
    return cards.has_passed(torch.cuda.get_device_name(device), path)


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether the error means that memory ran out.

    Only torch's allocator raises OutOfMemoryError. The driver, cuBLAS and the compiler raise other
    errors, which are recognised by their text.
    """
    signs = "CUDA error: out of memory", "CUDA out of memory", "CUBLAS_STATUS_ALLOC_FAILED"
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


@contextmanager
def unless_out_of_memory() -> Iterator[None]:
    """Leave the block if memory runs out. Its tensors are freed once the block has been left."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise


def use_deterministic_kernels(wanted: bool) -> None:
    """Turn deterministic kernels on or off. This must be called before the GPU is first used."""
    if wanted:
        os.environ.setdefault(*CUBLAS_SETTING)
    if wanted != torch.are_deterministic_algorithms_enabled():  # setting it imports the compiler
        torch.use_deterministic_algorithms(wanted)


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def resolve_precision(device: torch.device, precision: Precision) -> Precision:
    """`fp32` or `bf16`. `auto` is bf16 on a GPU that has it, and fp32 elsewhere."""
    if precision == "auto":
        return "bf16" if has_bfloat16(device) else "fp32"
    if precision == "bf16" and _cannot_use_bfloat16(device):
        raise TabencError("this GPU has no bf16; set execution.precision to auto or fp32")
    return precision


def fastest_precision(device: torch.device, *models: Model) -> Precision:
    """The fastest precision to train these models in.

    A CPU gains from bf16 only if it supports it and the models are wide.
    """
    if device.type != "cpu" or not processor.has_bfloat16():
        return resolve_precision(device, "auto")
    return "bf16" if min(map(_width, models)) >= processor.WIDE else "fp32"


def _width(model: Model) -> int:
    if model.scratch:
        return model.scratch.width
    config = read_json(locate(model.backbone, CONFIG))
    return next(config[key] for key in ("d_model", "hidden_size", "n_embd", "dim") if key in config)


def inherit_precision(device: torch.device, used: Precision) -> Precision:
    """The precision that earlier training has used. A card that lacks it is refused."""
    if used == "bf16" and _cannot_use_bfloat16(device):
        raise TabencError(
            "this experiment trains in bf16, which this GPU lacks, and a mixture would confound "
            "its factors. Ask for a newer card (gpu_model in the profile). Or delete its runs and "
            "set execution.precision to fp32, which every card has"
        )
    return used


def _cannot_use_bfloat16(device: torch.device) -> bool:
    # Any CPU can compute in bf16, if slowly.
    return device.type == "cuda" and not has_bfloat16(device)


@contextmanager
def arithmetic(device: torch.device, precision: Precision = "auto") -> Iterator[None]:
    """The context of every forward pass: its precision, and the attention kernels it may use."""
    cached = not torch.is_grad_enabled()  # a CUDA graph cannot hold on to cached casts
    half = resolve_precision(device, precision) == "bf16"
    with torch.autocast(device.type, torch.bfloat16, half, cached), sdpa_kernel(BACKENDS):
        yield


def hardware(device: torch.device) -> dict[str, Any]:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = processor.described("model name") or platform.machine()
    return {"device": device.type, "name": name, "threads": torch.get_num_threads()}
