"""Which of the results that a plan asks for exist, and where. Contents decide, and never times."""

from functools import cache
from typing import NamedTuple

from tabenc.config.experiment import RunId
from tabenc.pipeline.identity.basis import NEW, stale_reason
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.store import records
from tabenc.pipeline.store.predictions import Predictions, TestSet
from tabenc.pipeline.store.records import Record
from tabenc.pipeline.store.runs import EVALUATION, RUN, RunFolder, made_from


class Result(NamedTuple):
    """A run as the plan asks for it."""

    folder: RunFolder  # the run's own, or else where it lies in the store
    record: Record  # empty until it has finished
    published: bool = False  # it is in the run's own folder, with a whole run.json


class State:
    """The runs as they are now. What has been asked once is not read again."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.own_folder = cache(lambda run: RunFolder(plan.folder.run(run)))
        self.result = cache(self._result)
        self.test_sets = cache(self._test_sets)
        self.step_reason = cache(lambda name: plan.step(*name).stale_reason())
        self.unpublished_predictions = cache(self._unpublished_predictions)

    def was_deleted(self, folder: RunFolder) -> bool:
        """Whether `snakemake --delete-all-output` has removed the run from its own folder.

        A job that starts or fails loses only its own output, and so never all of these.
        """
        outputs = (folder.path / RUN, folder.path / EVALUATION, self.plan.folder.ready)
        return not any(path.exists() for path in outputs) and bool(folder.record())

    def other_run(self, run: RunId) -> Record:
        """The record of a run with other settings or code in this one's folder, if there is one."""
        held = self.own_folder(run).contents()
        return {} if made_from(held, self.plan.training(run)) else held

    def before_the_edit(self, run: RunId) -> RunFolder | None:
        """The last result to be in the run's folder with its settings, and with other code."""
        basis = self.plan.training(run)
        for folder in self._folders(run):
            held = folder.contents()
            if (
                held
                and held["basis"]["settings"] == basis["settings"]
                and not made_from(held, basis)
            ):
                return folder
        return None

    def training_reason(self, run: RunId) -> str | None:
        """Why the run must be trained, or None if it has been."""
        record = self.result(run).record
        if not record:
            return stale_reason(self.replaced(run).get("basis"), self.plan.training(run))
        parent = self.plan.study.parent(run)
        if parent and record["start_sha256"] != self.result(parent).record.get("weights_sha256"):
            return "the run that it starts from has other weights, or none yet"
        return None

    def replaced(self, run: RunId) -> Record:
        """The record of the run that an unfinished one takes the place of, if there is one."""
        if other := self.other_run(run):
            return other
        earlier = None if self.own_folder(run).begun() else self.before_the_edit(run)
        return earlier.contents() if earlier else {}

    def evaluation_reason(self, run: RunId) -> str | None:
        """Why the run must be evaluated, or None if it has all the predictions that it needs."""
        if self.training_reason(run) or not (self.result(run).folder.path / EVALUATION).exists():
            return NEW
        reason, predictions = self.unpublished_predictions(run), self.predictions(run)
        if not reason or all(predictions.find(self.test_sets(run.experiment)).values()):
            return None
        return reason

    def is_published(self, run: RunId) -> bool:
        """Whether the run's own folder shows it, trained and tested."""
        trained = self.result(run).published and not self.training_reason(run)
        return trained and not self.unpublished_predictions(run)

    def predictions(self, run: RunId) -> Predictions:
        return Predictions(*self.result(run)[:2])

    def _result(self, run: RunId) -> Result:
        basis, own = self.plan.training(run), self.own_folder(run)
        if made_from(record := own.published(), basis):
            return Result(own, record, published=True)
        folders = self._folders(run)
        for folder in folders:
            if made_from(record := folder.record(), basis):
                return Result(folder, record)
        return Result(next((one for one in folders if made_from(one.begun(), basis)), own), {})

    def _folders(self, run: RunId) -> list[RunFolder]:
        """The run's own folder, then those in the store, the latest first. None that is deleted."""
        stored = map(RunFolder, sorted(self.plan.folder.stored(run).glob("[!.]*/")))
        notes = {folder: records.read_if_whole(folder.storing) for folder in stored}
        kept = [folder for folder, note in notes.items() if not note.get("deleted")]
        kept.sort(key=lambda folder: -notes[folder].get("time", 0))
        return kept if self.was_deleted(own := self.own_folder(run)) else [own, *kept]

    def _unpublished_predictions(self, run: RunId) -> str | None:
        return self.predictions(run).unpublished_reason(self.test_sets(run.experiment))

    def _test_sets(self, experiment: str) -> list[TestSet]:
        return [test_set.wanted() for test_set in self.plan.test_sets(experiment)]
