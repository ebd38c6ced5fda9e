"""Turn what a profile says of a job's GPU into one request that the Slurm executor accepts."""

import re
from typing import NamedTuple

# As in `gpu`, `gpu:1` or `gpu:a100:1`. A type may be all digits, but then a count follows it.
# `shard` and `mps` are parts of a GPU.
GPU_GRES = re.compile(r"(?P<kind>gpu|shard|mps)(?::(?P<model>[^:,]+))??(?::(?P<count>\d+))?")
GPU_OPTION = re.compile(r"(?P<name>--gpus-per-\w+)[= ](?P<model>\S+:)?(?P<count>\d+)")
PLAIN_MODEL = re.compile(r"[\w.]*", re.ASCII)  # the executor refuses any other, such as a100-80gb


class GpuRequest(NamedTuple):
    """A job's resources of these names. The executor sends `--gpus` for either of the first two."""

    gpu: int | None
    gpu_model: str | int | None  # Snakemake reads a type such as 3090 as a number
    gres: str | None
    slurm_extra: str | None


def single_request(given: GpuRequest) -> GpuRequest:
    """The same request in one option of sbatch: the profile's own, or else `--gpus`."""
    model, extra = str(given.gpu_model or ""), given.slurm_extra or ""
    without_gpus_option = given._replace(gpu=0, gpu_model=None)

    if option := GPU_OPTION.search(extra):
        if model and not option["model"]:
            extra = extra.replace(option[0], f"{option['name']}={model}:{option['count']}")
        return without_gpus_option._replace(slurm_extra=extra)

    count = 1 if model and given.gpu is None else given.gpu
    if gres := GPU_GRES.fullmatch(given.gres or ""):
        model, count = gres["model"] or model, int(gres["count"] or 1)
        if PLAIN_MODEL.fullmatch(model) or gres["kind"] != "gpu":
            typed = f"{gres['kind']}:{model}:{count}"
            return without_gpus_option._replace(gres=typed if model else given.gres)
        without_gpus_option = without_gpus_option._replace(gres=None)

    if not count:
        return without_gpus_option
    if PLAIN_MODEL.fullmatch(model):
        return given._replace(gpu_model=model or None)
    extra = f"{extra} --gpus-per-node={model}:{count}".strip()
    return without_gpus_option._replace(slurm_extra=extra)
