"""The precision that a run trains in. A mixture within an experiment would confound its factors."""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from tabenc.config.execution import Precision
from tabenc.config.experiment import RunId
from tabenc.core.errors import TabencError
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.storage.records import Record
from tabenc.pipeline.storage.runs import RunFolder

if TYPE_CHECKING:
    import torch


def precision_of(plan: Plan, run: RunId, begun: Record, device: "torch.device") -> Precision:
    """A resumed run keeps its own. A new one takes that of its experiment."""
    from tabenc.models.device import fastest_precision, inherit_precision, resolve_precision

    if own := begun.get("precision"):
        return inherit_precision(device, own)
    if begun and device.type == "cpu":
        return "fp32"  # a record that names none is from before a CPU had any other
    asked, used = plan.study.execution.precision, _precisions_so_far(plan, run.experiment)
    if asked == "auto" and used:
        return inherit_precision(device, used[0])
    if asked == "auto":
        experiment = plan.study.experiments[run.experiment]
        return fastest_precision(device, *(experiment.at(x).model for x in experiment.variants))
    if used and asked not in used and not plan.forced.has("train", run):
        raise TabencError(
            f"execution.precision is {asked}, but this experiment's other runs use {used[0]}, and "
            "a mixture would confound its factors. Set it to auto, or delete those runs"
        )
    return resolve_precision(device, asked)


def _precisions_so_far(plan: Plan, experiment: str) -> list[Precision]:
    """Those of the experiment's runs, the commonest first."""
    used: Counter[Precision] = Counter()
    for path in plan.folder.experiment(experiment).glob("*/seed*"):
        with suppress(TabencError):  # another run's damage is not this one's failure
            if precision := RunFolder(path).shown_record().get("precision"):
                used[precision] += 1
    return [precision for precision, _ in used.most_common()]
