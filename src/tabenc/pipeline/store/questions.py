"""Which versions of a test set ask the same questions, and so share their predictions.

A model never reads the answers, so correcting one needs scoring alone, and no weights.
"""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tabenc.config.sources import File, Source
from tabenc.core.errors import TabencError
from tabenc.core.files import sha256, sha256_of, write_json
from tabenc.data.examples import iter_examples
from tabenc.pipeline.store import records
from tabenc.pipeline.store.steps import Step


class Versions(NamedTuple):
    wanted: str | None  # the checksum of the examples that the config asks for, if it is known
    questions: dict[str, str]  # the checksum of each version's questions, by that of its examples

    def with_the_same_questions(self) -> frozenset[str]:
        """The checksums of the versions that a model cannot tell from the wanted one."""
        asked = self.questions.get(self.wanted or "")
        return frozenset(one for one, questions in self.questions.items() if questions == asked)


def versions(step: Step, source: Source) -> Versions:
    """Those of the test set that `step` generates from `source`.

    If a user's file has changed, it is read now, so that a start knows whether it needs a GPU.
    """
    known = records.read_if_whole(_file(step)).get("questions", {})
    if not step.stale_reason():
        return Versions(step.record()["sha256"], known)
    (earlier,) = step.outputs
    if isinstance(source, File) and earlier.is_file():
        from tabenc.data.prepare import prepare

        # The job that generates the examples will name any mistake in them.
        with suppress(TabencError), TemporaryDirectory() as scratch:
            prepare(source, new := Path(scratch, earlier.name))
            known |= {sha256(new): _questions(new)}
            if not step.damaged():
                known |= {sha256(earlier): _questions(earlier)}
            return Versions(sha256(new), known)
    return Versions(None, known)


def remember(step: Step, source: Source) -> None:
    """Record the versions, before the step replaces the earlier one."""
    if questions := versions(step, source).questions:
        write_json(_file(step), {"format": records.FORMAT, "questions": questions})


def _questions(examples: Path) -> str:
    asked = (
        sha256_of([one.id, one.question, one.table.header, one.table.rows])
        for one in iter_examples(examples)
    )
    return sha256_of(list(asked))


def _file(step: Step) -> Path:
    return step.folder.stamp("questions", *step.name[1:])
