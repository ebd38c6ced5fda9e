"""The one judge of what is due: which of the results that a plan asks for exist.

Contents decide, and never times. The workflow, `status`, `plan`, `accept` and `prune` all ask here.
"""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from tabenc.config.experiment import RunId
from tabenc.pipeline.identity.basis import NEW, made_from, stale_reason
from tabenc.pipeline.old_formats import folders
from tabenc.pipeline.old_formats.bases import Translator
from tabenc.pipeline.old_formats.folders import FlatResult
from tabenc.pipeline.plan import ITEMS, Plan
from tabenc.pipeline.storage import records
from tabenc.pipeline.storage.predictions import Predictions, TestSet
from tabenc.pipeline.storage.records import Record, is_finished
from tabenc.pipeline.storage.runs import EVALUATION, RUN, Result, RunFolder
from tabenc.pipeline.storage.steps import Step
from tabenc.pipeline.study_data import StudyData

OTHER_PARENT = "the run that it starts from has other weights, or none yet"


class Found(NamedTuple):
    """A result, and the record of its training in today's format."""

    result: Result
    record: Record
    migrated: bool  # it is stored in today's format too


class State:
    """The runs as they are now. What has been asked once is not read again."""

    def __init__(self, plan: Plan, data: StudyData | None = None) -> None:
        self.plan, self.data = plan, data or StudyData(plan)
        self.translator = Translator(self.data)
        self._has_store = (plan.folder.home / folders.STORE).exists()
        self.folder = cache(lambda run: RunFolder(plan.folder.run(run)))
        self.flat_results = cache(self._flat_results)
        self.results = cache(self._results)
        self.wanted = cache(self._wanted)
        self.test_sets = cache(self._test_sets)
        self.step_reason = cache(lambda name: plan.step(*name).stale_reason())
        self.is_in_place = cache(self._is_in_place)
        self.shows_training = cache(self._shows_training)
        self.shows_evaluation = cache(self._shows_evaluation)
        self.evaluation_reason = cache(self._evaluation_reason)

    def reread(self) -> "State":
        """The state after the runs' folders have changed, though the data has not."""
        return State(self.plan, self.data)

    def trained(self, run: RunId) -> Record:
        """The record of the wanted result, or an empty one if its training has not finished."""
        found = self.wanted(run)
        return found.record if found and is_finished(found.record) else {}

    def result(self, run: RunId) -> Result:
        """The wanted result of a run that has been trained."""
        found = self.wanted(run)
        assert found
        return found.result

    def predictions(self, run: RunId) -> Predictions:
        return Predictions(self.result(run), self.trained(run))

    def training_reason(self, run: RunId) -> str | None:
        """Why the run must be trained, or None if it has been."""
        if self.trained(run):
            return None
        if not (old := self.replaced(run)):
            return NEW
        reasons = [stale_reason(old.record["basis"], self.plan.training(run))]
        if old.record["basis"]["settings"] == self.plan.training(run)["settings"]:
            reasons += (f"its {name} examples changed" for name in self._other_examples(run, old))
        return "; ".join(filter(None, reasons)) or OTHER_PARENT

    def is_drawn(self, stem: str) -> bool:
        """Whether a figure or table is current, be it drawn alone or with all the others."""
        alone = self.plan.step("item", stem)
        return any(step.made(alone.outputs) for step in (alone, self.plan.step("figures")))

    def damaged(self, step: Step) -> list[Path]:
        """The step's outputs that have changed, other than by a job that drew one alone."""
        if (changed := step.damaged()) and step.name == ("figures",):
            redrawn = {file for stem in ITEMS for file in self.plan.step("item", stem).intact()}
            return [file for file in changed if file not in redrawn]
        return changed

    def replaced(self, run: RunId) -> Found | None:
        """The result that an untrained run takes the place of, if there is one."""
        if (shown := self.shown(run)) and shown != self.wanted(run):
            return None if self.is_deleted(run, shown) else shown
        return None if self.wanted(run) else next(self.with_the_same_settings(run), None)

    def shown(self, run: RunId) -> Found | None:
        """The result whose copies are at the top of the run's folder."""
        return next((one for one in self.results(run) if one.result.shown), None)

    def with_the_same_settings(self, run: RunId) -> Iterator[Found]:
        """The results that differ from the wanted one only in code, examples or first weights."""
        settings = self.plan.training(run)["settings"]
        for one in self.results(run):
            same = one.record["basis"]["settings"] == settings
            if same and one != self.wanted(run) and not self.is_deleted(run, one):
                yield one

    def before_the_edit(self, run: RunId) -> Found | None:
        """The last result to be shown with the run's settings and examples, and with other code."""
        for one in self.with_the_same_settings(run):
            edited = not made_from(one.record, self.plan.training(run))
            if edited and not self._other_examples(run, one):
                return one
        return None

    def is_deleted(self, run: RunId, found: Found) -> bool:
        """Whether `snakemake --delete-all-output` has asked for this result to be made again.

        A job that starts or fails loses only its own output, and so never all three of these.
        """
        if not (found.result.shown and is_finished(found.record)) or "deleted" in found.record:
            return "deleted" in found.record
        top = self.folder(run).path
        return not any(
            path.exists() for path in (self.plan.folder.ready, top / RUN, top / EVALUATION)
        )

    def _is_in_place(self, run: RunId) -> bool:
        """Whether the run's folder shows all that there is of the wanted result, and no other."""
        found, shown = self.wanted(run), self.shown(run)
        if self.flat_results(run) or (found and not found.migrated):
            return False
        if not (found and self.trained(run)):
            return shown in (None, found)
        if not self.folder(run).has_model_of(found.result):
            return False
        evaluated = not self.evaluation_reason(run)
        return self.shows_evaluation(run) if evaluated else self.shows_training(run)

    def _shows_training(self, run: RunId) -> bool:
        """Whether the top of the run's folder has the wanted record and curves."""
        found = self.wanted(run)
        return bool(found and self.trained(run) and self.folder(run).has_record_of(found.result))

    def _shows_evaluation(self, run: RunId) -> bool:
        """Whether it has the wanted predictions as well."""
        return self.shows_training(run) and self.predictions(run).are_shown(
            self.folder(run), self.test_sets(run.experiment)
        )

    def _evaluation_reason(self, run: RunId) -> str | None:
        """Why the run must be evaluated, or None if it has all the predictions that it needs."""
        if self.shows_evaluation(run):
            return None
        if not self.trained(run) or not self.result(run).evaluation():
            return NEW
        return self.predictions(run).missing_reason(self.test_sets(run.experiment))

    def _wanted(self, run: RunId) -> Found | None:
        """The result that the plan asks for, finished or only begun."""
        basis = self.plan.training(run)
        matching = (
            one
            for one in self.results(run)
            if made_from(one.record, basis)
            and not self.is_deleted(run, one)
            and not self._other_examples(run, one)
            and self._starts_from_its_parent(run, one)
        )
        return max(matching, key=lambda one: is_finished(one.record), default=None)

    def _other_examples(self, run: RunId, found: Found) -> list[str]:
        """The names of the run's sets of examples that are not those which the result had."""
        return [
            name
            for name, now in self.data.of_training(run).items()
            if not now or found.record["examples"][name] not in (now.examples, now.file)
        ]

    def _starts_from_its_parent(self, run: RunId, found: Found) -> bool:
        if not (parent := self.plan.study.parent(run)):
            return True
        record = self.trained(parent)
        return bool(record) and found.record["start_sha256"] == record.get("weights_sha256")

    def _results(self, run: RunId) -> list[Found]:
        """All that were ever trained or begun: the one shown last, and then the latest first."""
        folder, found = self.folder(run), []
        flat = self.flat_results(run)
        theirs = {name for one in flat for name in (one.key, one.checkpoints.name)}
        for result in [*flat, *(one for one in folder.results() if one.key not in theirs)]:
            if record := result.record():
                migrated = record["format"] == records.FORMAT
                found.append(Found(result, self.translator.run(record, run), migrated))
        if len(found) > 1:
            before = folder.pointer().get("before")
            found.sort(
                key=lambda x: (not x.result.shown, x.result.key != before, -x.record["planned"])
            )
        return found

    def _flat_results(self, run: RunId) -> list[FlatResult]:
        """The results that have no place under keys/ yet."""
        folder, translate = self.folder(run), partial(self.translator.entry, run.experiment)
        top = [FlatResult(folder.path, True, translate)] if folders.is_flat(folder) else []
        stored = folders.in_the_store(self.plan.folder, run) if self._has_store else []
        return [*top, *(FlatResult(path, False, translate) for path in stored)]

    def _test_sets(self, experiment: str) -> list[TestSet]:
        decoding, wanted = self.plan.decoding(experiment), partial(self.data.wanted, experiment)
        names = self.plan.study.experiments[experiment].data.test
        return [TestSet(name, decoding, wanted(f"test/{name}")) for name in names]
