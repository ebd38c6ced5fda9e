"""Checks of the driver, the card, its arithmetic, the disk and the lock."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from filelock import Timeout

from tabenc.config.execution import Precision
from tabenc.core.errors import TabencError
from tabenc.core.files import atomic
from tabenc.models.device import arithmetic, hardware, resolve_precision
from tabenc.pipeline.storage.lock import lease
from tabenc.selftest.subject import Facts, Subject, require

MEGABYTE = 10**6
CHECKPOINT_MB = 2200  # the size of a checkpoint of bart-base
PRODUCT_ERROR = {"fp32": 1e-5, "bf16": 1e-2}  # TF32 in the place of fp32 gives 3e-4
HOLD_THE_LOCK = """
import sys
sys.path[:] = sys.argv[2:]
from tabenc.pipeline.storage.lock import lease
with lease(sys.argv[1]):
    print(flush=True)
    sys.stdin.read()
"""


def driver(subject: Subject) -> Facts:
    """Check that this build of torch computes on the device. Every other GPU check needs that."""
    found = {"torch": torch.__version__, "cuda": torch.version.cuda, "driver": _driver_version()}
    try:
        return found | {"device": subject.device.type}
    except TabencError as error:
        versions = f"It is built for CUDA {found['cuda']}, and the driver is {found['driver']}"
        raise TabencError(f"{error}. {versions}; docs/cluster.md lists the builds") from None


def _driver_version() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.strip().partition("\n")[0]


def card(subject: Subject) -> Facts:
    """Check that enough GPU memory is free, and that half of it reads back what is written."""
    free, total = torch.cuda.mem_get_info()
    require(free > 2**32, f"only {free / 2**30:.1f} GiB of the GPU's memory is free")
    block = torch.empty(2**26, dtype=torch.int32, device=subject.device)
    blocks = [torch.empty_like(block).fill_(number) for number in range(free // 2**29)]
    for number, block in enumerate(blocks):
        require((block == number).all(), "the GPU's memory changed what was written to it")
    return {
        "card": hardware(subject.device)["name"],
        "capability": "{}.{}".format(*torch.cuda.get_device_capability()),
        "memory_gib": total / 2**30,
        "free_gib": free / 2**30,
    }


def precision(subject: Subject) -> Facts:
    """Check that products in fp32 and in the default precision are as exact as they should be."""
    device, errors = subject.device, {}
    left, right = torch.randn(2, 768, 768, generator=torch.Generator().manual_seed(0))
    exact, default = left.double() @ right.double(), resolve_precision(device, "auto")
    both: set[Precision] = {"fp32", default}
    for name in sorted(both):
        with arithmetic(device, name):
            product = left.to(device) @ right.to(device)
        errors[name] = error = ((product.cpu() - exact).norm() / exact.norm()).item()
        require(error < PRODUCT_ERROR[name], f"a product in {name} is off by {error:.2g}")
    return {"precision": default, "errors": errors}


def disk(subject: Subject) -> Facts:
    """Check that a file reads back as written, and estimate how long a checkpoint takes."""
    size = CHECKPOINT_MB if subject.on_gpu and not subject.short else 50
    block = os.urandom(MEGABYTE)
    with tempfile.TemporaryDirectory(dir=subject.folder, prefix=".selftest-") as folder:
        path, began = Path(folder, "checkpoint"), time.monotonic()
        with atomic(path) as scratch, scratch.open("wb") as file:
            file.writelines([block] * size)
        seconds = time.monotonic() - began
        with path.open("rb") as file:
            whole = all(file.read(MEGABYTE) == block for _ in range(size))
        require(whole, f"a file in {subject.folder} did not read back as it was written")
    free = shutil.disk_usage(subject.folder).free
    return {"checkpoint_seconds": seconds * CHECKPOINT_MB / size, "free_gb": free / 1e9}


def lock(subject: Subject) -> Facts:
    """Check that a run's lock keeps a second process out, and is free once its holder is killed."""
    with tempfile.TemporaryDirectory(dir=subject.folder, prefix=".selftest-") as folder:
        path = Path(folder, "lease")
        command = [sys.executable, "-c", HOLD_THE_LOCK, str(path), *sys.path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            assert holder.stdout
            require(holder.stdout.readline(), f"no process can take a lock in {subject.folder}")
            require(not _can_take(path), f"two processes got one lock in {subject.folder}")
            holder.kill()
        require(_can_take(path), f"a lock in {subject.folder} outlived its process")
    return {}


def _can_take(path: Path) -> bool:
    try:
        with lease(path).acquire(timeout=0.5):
            return True
    except Timeout:
        return False
