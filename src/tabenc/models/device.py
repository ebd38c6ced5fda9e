"""The device that a model runs on, and its arithmetic."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from tabenc.core.errors import TabencError

# Not cuDNN. Some of its kernels round the dropout rate to sixteenths, and it takes no mask that
# needs a gradient, so B0 and B1 would differ in their dropout. It also plans anew for every shape.
BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def open_device(name: str) -> torch.device:
    """`cpu`, `cuda` or `gpu`, or `auto` for a GPU where there is one."""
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
        torch.ones(1, device="cuda").item()  # a build finds GPUs that it has no code for
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        remedy = "install a build that supports it" if "kernel image" in cause else "try again"
        raise TabencError(
            f"torch {torch.__version__} cannot compute on this GPU ({cause}); {remedy}, "
            "or set device to cpu"
        ) from None
    return torch.device("cuda")


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


@contextmanager
def arithmetic(device: torch.device) -> Iterator[None]:
    """For every forward pass: bf16 on a GPU that has it, and full precision elsewhere."""
    cached = not torch.is_grad_enabled()  # a CUDA graph cannot hold on to cached casts
    autocast = torch.autocast(device.type, torch.bfloat16, has_bfloat16(device), cached)
    with autocast, sdpa_kernel(BACKENDS):
        yield


def hardware(device: torch.device) -> dict[str, Any]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else _processor()
    return {"device": device.type, "name": name, "threads": torch.get_num_threads()}


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
