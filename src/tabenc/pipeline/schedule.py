"""What the Snakefile needs to know of a study: which jobs are due, and what each should ask for."""

import math
from collections import Counter
from functools import cache, partial

from tabenc.config.experiment import RunId
from tabenc.core.files import digest
from tabenc.core.hub import WEIGHTS
from tabenc.pipeline.costs import Cost, cost
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import EVALUATION, NEW, RUN, State, change, stored
from tabenc.training.watch import WORK

START_MINUTES = 10  # to import, load, compile and save


class Schedule:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.state = State(plan)
        self.training = cache(self.state.training)
        self.evaluation = cache(self.state.evaluation)
        self._costs = cache(partial(cost, plan, self.state))
        self._attempts: dict[tuple[str, RunId], tuple[int, int]] = {}

    def cost(self, run: RunId) -> Cost:
        return self._costs(run.experiment, run.variant)

    def warnings(self) -> list[str]:
        """Work that is about to be done again, and why."""
        found = Counter((run.experiment, self._warning(run)) for run in self.plan.study.runs())
        lines = [
            f"{experiment}: {count} run{'s' * (count > 1)} {warning}"
            for (experiment, warning), count in found.items()
            if warning
        ]
        if any("the code of" in line for line in lines):
            lines.append("If that edit changes no result, `tabenc accept` keeps these runs.")
        return lines

    def _warning(self, run: RunId) -> str | None:
        folder = self.plan.folder.run(run)
        if reason := self.training(run):
            begun = (folder / WORK).glob(f"**/{RUN}") if reason == NEW else ()
            for path in begun:
                reason = change(stored(path)["basis"], self.plan.run(run))
            return f"will be trained again: {reason}" if reason not in (None, NEW) else None
        if (reason := self.evaluation(run)) in (None, NEW):
            return None
        if (folder / "model" / WEIGHTS).exists():
            return f"will be evaluated again: {reason}"
        return f"kept no weights, and {reason}; delete a run's folder to train it again"

    def note_submission(self, job: str, run: RunId) -> None:
        if (job, run) not in self._attempts:
            self._attempts[job, run] = (self._saved_work(job, run), 0)

    def last_useful_attempt(self, job: str, run: RunId, attempt: int) -> int:
        """The latest attempt that saved new work, or 0. `attempt` has just failed."""
        before, useful = self._attempts.get((job, run), (0, 0))
        if (now := self._saved_work(job, run)) > before:
            self._attempts[job, run] = (now, useful := attempt)
        return useful

    def _saved_work(self, job: str, run: RunId) -> int:
        """The step of the newest checkpoint, or the number of test sets that are decoded."""
        work = self.plan.folder.run(run) / WORK
        if job == "train":
            checkpoints = (work / digest(self.plan.run(run))).glob("step-*.pt")
            return max((int(path.stem.removeprefix("step-")) for path in checkpoints), default=0)
        state, tests = State(self.plan), self.plan.study.experiments[run.experiment].data.test
        if state.training(run):
            return 0
        return len(tests) - len(state.test_sets(run, stored(work / EVALUATION)))


def growth(attempt: int) -> float:
    """Of memory and time: by half on each retry, up to three times what was first asked."""
    return min(3.0, 1.5 ** min(attempt - 1, 3))


def minutes(seconds: float, attempt: int) -> int:
    """The time limit of a job: twice its estimate, and time to start."""
    return math.ceil((START_MINUTES + 2 * seconds / 60) * growth(attempt))
