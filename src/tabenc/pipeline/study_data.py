"""The checksums of the examples that a plan asks for.

A start must know them before any job has run, to tell which runs are due. If the files under data/
are out of date, it prepares the examples in a temporary folder.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tabenc.config.experiment import RunId
from tabenc.config.sources import Dataset, Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.files import digest
from tabenc.core.table import Example
from tabenc.data.examples import read_examples
from tabenc.data.prepare import prepare
from tabenc.pipeline.identity import examples
from tabenc.pipeline.identity.examples import Checksums
from tabenc.pipeline.plan import Plan


class StudyData:
    """What has been asked once is not computed again."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.wanted = cache(self._wanted)
        self.on_disk = cache(self._on_disk)
        self._of_variant = cache(self._of_training)
        self._prepared: dict[str, Checksums] = {}  # experiments often share a source

    def _wanted(self, experiment: str, split: str) -> Checksums | None:
        """Those of a split. None if it cannot be prepared yet, as before its download."""
        step = self.plan.step("generate", experiment, split)
        if not step.stale_reason():
            return self.on_disk(experiment, split)
        with suppress(TabencError, OSError):  # the job that generates it will name any mistake
            if (key := digest(step.basis)) not in self._prepared:
                with self._prepared_file(experiment, split) as path:
                    columns = self.plan.study.experiments[experiment].prompt_columns
                    self._prepared[key] = examples.of_file(path, columns)
            return self._prepared[key]
        stamp = step.record()  # the best guess is what the same source last gave
        if stamp.get("basis", {}).get("settings") != step.basis["settings"]:
            return None
        return (
            Checksums(**stamp["checksums"])
            if "checksums" in stamp
            else self.on_disk(experiment, split)
        )

    def _on_disk(self, experiment: str, split: str) -> Checksums | None:
        """Those of the split's file as it was last generated, if it is there and whole."""
        step = self.plan.step("generate", experiment, split)
        stamp, (path,) = step.record(), step.outputs
        if not stamp or not path.is_file() or step.damaged():
            return None
        return Checksums(**stamp["checksums"]) if "checksums" in stamp else examples.of_file(path)

    def examples(self, experiment: str, split: str) -> list[Example]:
        """The examples of a split, whether or not it has been generated yet."""
        if not self.plan.step("generate", experiment, split).stale_reason():
            return read_examples(self.plan.folder.examples(experiment, split))
        with self._prepared_file(experiment, split) as path:
            return read_examples(path)

    def of_training(self, run: RunId) -> dict[str, Checksums | None]:
        """Those of all that the run learns from or validates on, by name."""
        return self._of_variant(run.experiment, run.variant)

    def _of_training(self, experiment: str, variant: str) -> dict[str, Checksums | None]:
        settings = self.plan.study.experiments[experiment]
        data = settings.data
        files = [split for split in data.splits if not split.startswith("test/")]
        found = {split: self.wanted(experiment, split) for split in files}
        if settings.at(variant).told_cells and (train := found.get("train")) and train.with_cells:
            found["train"] = train._replace(examples=train.with_cells)
        checked = self.plan.step("check", experiment).record().get("streams", {})
        for name, stream in self.plan.streams(experiment).items():
            known = checked.get(digest(self.plan.source(stream)))
            found[name] = Checksums(**known) if known else self._of_stream(stream)
        return found

    def _of_stream(self, stream: Synthetic) -> Checksums | None:
        with suppress(TabencError):  # the check will name any mistake
            if (key := digest(self.plan.source(stream))) not in self._prepared:
                self._prepared[key] = examples.of_stream(stream)
            return self._prepared[key]
        return None

    @contextmanager
    def _prepared_file(self, experiment: str, split: str) -> Iterator[Path]:
        source = self.plan.study.experiments[experiment].data.splits[split]
        if dataset := self.plan.downloaded(source):
            self.plan.step("download", dataset).require_current()
        archive = self.plan.local_archive(source.dataset) if isinstance(source, Dataset) else None
        with TemporaryDirectory() as scratch:
            prepare(source, path := Path(scratch, "examples.jsonl.gz"), archive)
            yield path
