"""Turn what a profile says of a job's GPU into one request that the Slurm executor accepts."""

import re
from typing import NamedTuple

# As in `gpu`, `gpu:1` or `gpu:a100:1`. A type may be all digits, but then a count follows it.
GPU_GRES = re.compile(r"gpu(?::(?P<model>[^:,]+))??(?::(?P<count>\d+))?")
PART_OF_A_GPU = re.compile(r"(shard|mps)(:.*)?")
GPU_OPTION = re.compile(r"--gpus-per-(node|socket|task)")
PLAIN_MODEL = re.compile(r"[\w.]*", re.ASCII)  # the executor refuses any other, such as a100-80gb


class GpuRequest(NamedTuple):
    """A job's resources of these names. The executor sends `--gpus` for either of the first two."""

    gpu: int | None
    gpu_model: str | int | None  # Snakemake reads a type such as 3090 as a number
    gres: str | None
    slurm_extra: str | None


def single_request(given: GpuRequest) -> GpuRequest:
    """The same request in one option of sbatch: the profile's own, or else `--gpus`."""
    model = str(given.gpu_model or "")
    count = 1 if model and given.gpu is None else given.gpu
    without_gpus_option = given._replace(gpu=0, gpu_model=None)
    if GPU_OPTION.search(given.slurm_extra or "") or PART_OF_A_GPU.fullmatch(given.gres or ""):
        return without_gpus_option
    if gres := GPU_GRES.fullmatch(given.gres or ""):
        model, count = gres["model"] or model, int(gres["count"] or 1)
    if not count:
        return without_gpus_option
    if not PLAIN_MODEL.fullmatch(model):
        options = f"{given.slurm_extra or ''} --gpus-per-node={model}:{count}".strip()
        return without_gpus_option._replace(gres=None if gres else given.gres, slurm_extra=options)
    if gres:
        return without_gpus_option._replace(gres=f"gpu:{model}:{count}" if model else given.gres)
    return given._replace(gpu_model=model or None)
