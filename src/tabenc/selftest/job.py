"""The job that tests a node before a study's runs are submitted."""

from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.core.files import write_text
from tabenc.pipeline.jobs import gpus
from tabenc.pipeline.plan import Plan
from tabenc.selftest.runner import describe, obstacles, selftest


def check_this_node(plan: Plan, passed: Path) -> None:
    """Write the file `passed`, or raise with the reasons."""
    device = plan.study.device
    if device == "auto":  # as training chooses, so a torch that cannot use the card fails here
        device = "gpu" if gpus.visible() else "cpu"
    elif device == "gpu" and not gpus.visible():
        raise TabencError(
            "the self-test's node has no GPU that nvidia-smi can reach, so no run was submitted. "
            "Check the partition of `train` in the profile, and the node's driver"
        )
    record = selftest(device, plan.folder.selftest, short=True)
    if failed := obstacles(record, plan.study.execution):
        raise TabencError(
            f"the self-test failed, so no run was submitted. {'. '.join(map(describe, failed))}. "
            f"See {plan.folder.selftest}; `execution.selftest: false` skips the test"
        )
    precision = next(one for one in record["checks"] if one["name"] == "precision")["precision"]
    if record["card"] and precision == "fp32" and plan.study.execution.precision == "bf16":
        raise TabencError(
            f"the self-test's {record['card']} has no bf16, so no run was submitted. Ask for a "
            "newer card (gpu_model in the profile), or set execution.precision to auto or fp32"
        )
    write_text(passed, "")
