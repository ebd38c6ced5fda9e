"""The jobs that a start runs: those that `State` finds due or the user forces, and all after them.

Snakemake is told only this. `select` runs first, and its output is a new input for every job that
is due. Every other input is `ancient`, so no file's time can make a job run.
"""

from collections.abc import Iterable

from tabenc.config.experiment import RunId
from tabenc.pipeline.jobs import select
from tabenc.pipeline.jobs.weights import droppable
from tabenc.pipeline.plan import ITEMS, Forced, Job
from tabenc.pipeline.state import State

NONE_FORCED = Forced()


class Schedule:
    def __init__(self, state: State, forced: Forced = NONE_FORCED) -> None:
        self.state, self.forced = state, forced
        self.due: set[Job] = set()
        self._add_data()
        for run in state.plan.study.runs():  # a run comes after the one that it starts from
            self._add_run(run)
        self._add_analysis()
        self._add_items()
        self._add(("drop_weights",), bool(droppable(state)))
        self._add(("select",), bool(self.due) or select.is_due(state))

    @property
    def needs_a_device(self) -> bool:
        """Whether any run must be trained or evaluated here, and not by a server."""
        runs = (job[1] for job in self.due if job[0] in ("train", "evaluate"))
        return not all(map(self.state.plan.study.is_served, runs))

    def is_only_copied(self, stage: str, run: RunId) -> bool:
        """Whether the output of that job needs no computing, but only copying from its result.

        `select` does that, so that no such job waits for a GPU.
        """
        shows = self.state.shows_training if stage == "train" else self.state.shows_evaluation
        return (stage, run) not in self.due and not shows(run)

    def _add(self, job: Job, stale: bool, after: Iterable[Job] = ()) -> None:
        if stale or self.forced.has(*job) or not self.due.isdisjoint(after):
            self.due.add(job)

    def _add_step(self, job: Job, after: Iterable[Job] = ()) -> None:
        self._add(job, bool(self.state.step_reason(job)), after)

    def _add_data(self) -> None:
        plan = self.state.plan
        for name, experiment in plan.study.experiments.items():
            for split, source in experiment.data.splits.items():
                downloads = [("download", dataset)] if (dataset := plan.downloaded(source)) else []
                for download in downloads:
                    self._add_step(download)
                self._add_step(("generate", name, split), downloads)
            self._add_step(("check", name), self._generating(name))
        checks = [("check", name) for name in plan.study.experiments]
        self._add(("ready",), not plan.folder.ready.exists(), checks)

    def _add_run(self, run: RunId) -> None:
        state, parent = self.state, self.state.plan.study.parent(run)
        self._add(("train", run), not state.trained(run), [("train", parent)])
        self._add(("evaluate", run), bool(state.evaluation_reason(run)), [("train", run)])

    def _add_analysis(self) -> None:
        state, study = self.state, self.state.plan.study
        for name in study.experiments:
            runs = study.runs(name)
            self._add_step(
                ("score", name), [*self._generating(name), *(("evaluate", x) for x in runs)]
            )
            self._add(("score", name), not all(map(state.shows_evaluation, runs)))
        self._add_step(("analyse",), [("score", name) for name in study.experiments])
        self._add(("analyse",), not state.plan.folder.ready.exists())
        self._add_step(("figures",), [("analyse",)])
        self._add_step(("report",), [("figures",)])

    def _add_items(self) -> None:
        """The jobs that draw one figure or table. They run only in the place of `figures`."""
        some_are_stale = bool(self.state.step_reason(("figures",)))
        for stem in ITEMS:
            stale = some_are_stale and not self.state.is_drawn(stem)
            self._add(("item", stem), stale, [("analyse",)])

    def _generating(self, experiment: str) -> list[Job]:
        splits = self.state.plan.study.experiments[experiment].data.splits
        return [("generate", experiment, split) for split in splits]
