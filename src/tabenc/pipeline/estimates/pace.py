"""How fast a study's device is: as the self-test has measured it, or else as assumed."""

from typing import NamedTuple

from tabenc.core import cards
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.storage import records


class Pace(NamedTuple):
    """The seconds that bart-base takes to learn from a batch, in three parts."""

    seconds_per_pass: float
    seconds_per_token: float  # of the inputs, with their padding
    seconds_per_biased_pair: float  # what B1 adds for each pair of an input's tokens
    source: str


WITH_BF16 = Pace(2e-2, 4e-6, 1.5e-9, "the assumed pace of a GPU with bf16, such as an A100")
WITHOUT_BF16 = Pace(2e-2, 5e-5, 5e-9, "the assumed pace of a GPU in fp32, such as a V100")
# Rounded from the quick and real presets.
ONE_CORE = Pace(6e-2, 8e-3, 6e-7, "the assumed pace of a CPU")


def pace_of(plan: Plan) -> Pace:
    """That of the card which ran this study's self-test, or else the user's last one."""
    execution = plan.study.execution
    if plan.study.device == "cpu":
        fixed, token, pair, source = ONE_CORE
        return Pace(fixed, token / execution.threads, pair / execution.threads, source)
    name = records.read_if_whole(plan.folder.selftest).get("card")
    card = cards.tested(name) if name else cards.last_tested()
    if (pace := card.get("pace")) and execution.precision in ("auto", pace["precision"]):
        source = f"the self-test's pace on {card['name']}, in {pace['precision']}"
        return Pace(
            pace["seconds_per_pass"],
            pace["seconds_per_token"],
            pace["seconds_per_biased_pair"],
            source,
        )
    return WITHOUT_BF16 if execution.precision == "fp32" else WITH_BF16
