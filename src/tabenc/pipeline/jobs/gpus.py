"""Find this machine's GPUs and share them out, without importing torch."""

import logging
import os
import platform
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path

from filelock import FileLock, Timeout

from tabenc.config.execution import Device
from tabenc.core.errors import TabencError

NO_GPU = (
    "this study needs a GPU, and this machine has none. Submit it with `--profile slurm`, or run a "
    "preset: `make quick`, or `--configfile presets/real.yaml`. To train on the CPU all the same, "
    "add `--config device=cpu`"
)
logger = logging.getLogger(__name__)


def visible() -> list[str]:
    """The GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    if answer.returncode and _given_by_slurm():  # or `auto` would take the CPU
        raise TabencError(
            f"Slurm gave this job a GPU on {platform.node()}, but its driver does not work: "
            + (answer.stdout + answer.stderr).strip().partition("\n")[0]
        )
    if answer.returncode:
        return []
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(answer.stdout.split()))
    return [name for name in names.replace(" ", "").split(",") if name not in ("", "-1")]


def _given_by_slurm() -> bool:
    """Whether this job has a GPU. Snakemake passes on only the variables of the job's step."""
    return any(os.environ.get(name) for name in ("SLURM_STEP_GPUS", "SLURM_JOB_GPUS"))


@contextmanager
def claim(device: Device, runs_per_gpu: int, check: Callable[[], None]) -> Iterator[str]:
    """Wait for a place on a GPU, hide the others, and yield torch's name for the device.

    `check` is called while waiting, and may raise.
    """
    gpus = [] if device == "cpu" else visible()
    if not gpus:
        if device == "gpu":
            raise TabencError(NO_GPU)
        yield "cpu"
        return
    # Slurm calls each job's first GPU 0, so each job has places of its own.
    owner = f"{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    places = Path(tempfile.gettempdir(), f"tabenc-gpus-{owner}")
    places.mkdir(mode=0o700, exist_ok=True)
    for round_ in count():
        for place, gpu in product(range(runs_per_gpu), gpus):  # every GPU gets one before any two
            try:
                held = FileLock(places / f"{gpu}-{place}").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                yield "cuda"
            return
        if round_ == 0:
            logger.info("waiting for a free GPU")
        check()
        time.sleep(0.5)
