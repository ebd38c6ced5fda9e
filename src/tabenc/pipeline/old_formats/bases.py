"""What a record of format 1 or 2 was made from, in today's terms.

Those formats knew a run's data by the user's files and the code that read them, and an extension
by the statements that each of its items reaches. They lacked the files beside a tokenizer.
"""

from dataclasses import asdict
from functools import cache, cached_property
from typing import Any

from tabenc import plugins
from tabenc.config.experiment import RunId
from tabenc.config.sources import Synthetic
from tabenc.core.files import sha256_of
from tabenc.data.synthetic import Generator
from tabenc.pipeline.identity.basis import TOKENIZER_CONFIG, without_origin
from tabenc.pipeline.old_formats.extensions import Reach
from tabenc.pipeline.storage import records
from tabenc.pipeline.storage.records import Record
from tabenc.pipeline.study_data import StudyData

DATA_CODE = ("data/", "core/table.py", "template ")
STREAM_FIELDS = ("id", "table", "question", "answers", "canon")
OTHER = "other examples"  # in the place of a checksum that is not known, and is not today's


class Translator:
    def __init__(self, data: StudyData) -> None:
        self.data, self.plan = data, data.plan

    def run(self, record: Record, run: RunId) -> Record:
        """A run's record in today's format. Whatever it lacks is taken to be as it is now."""
        if record["format"] == records.FORMAT:
            return record
        wanted = self.plan.training(run)["settings"]
        settings = _settings(record["basis"]["settings"], wanted)
        return record | {
            "format": records.FORMAT,
            "basis": {"settings": settings, "code": self._code(record["basis"]["code"])},
            "accepted": [note | {"code": self._code(note["code"])} for note in record["accepted"]],
            "examples": self._examples(record, run) if settings == wanted else {},
        }

    def with_tokenizer_config(self, record: Record, run: RunId) -> Record:
        """An old record with the files that are now beside its tokenizer, so that an edit shows."""
        old, now = record["basis"]["settings"], self.plan.training(run)["settings"]
        old["model"] = _model(old["model"], now["model"])
        return record

    def entry(self, experiment: str, entry: Record) -> Record:
        """An entry of predictions with the checksum of its questions, if their file is on disk."""
        for name in self.plan.study.experiments[experiment].data.test:
            known = self.data.on_disk(experiment, f"test/{name}")
            if known and known.file == entry["examples_sha256"]:
                return entry | {"questions_sha256": known.questions}
        return entry

    def _code(self, code: dict[str, str]) -> dict[str, str]:
        """Without the code of the data, and with today's fingerprint of each unchanged item."""
        return {
            name: self.plan.defined[name] if self._is_unchanged(name, old) else old
            for name, old in code.items()
            if not name.startswith(DATA_CODE)
        }

    def _is_unchanged(self, name: str, fingerprint: str) -> bool:
        return name in self.plan.defined and self._old_fingerprints[name] == fingerprint

    @cached_property
    def _old_fingerprints(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for extension in map(plugins.run, self.plan.study.extensions):
            reach = Reach(extension.tree, extension.namespace)
            found |= {item.key: reach.fingerprint(item.line) for item in extension.items}
        return found

    def _examples(self, record: Record, run: RunId) -> dict[str, str]:
        streams = self.plan.streams(run.experiment)
        return {
            name: self._of_stream(record, run, name, streams[name])
            if name in streams
            else self._of_file(record, run.experiment, name)
            for name in self.data.of_training(run)
        }

    def _of_stream(self, record: Record, run: RunId, name: str, stream: Synthetic) -> str:
        now = self.data.of_training(run)[name]
        if not now:
            return OTHER
        used, code = _checksum_used(record, name), record["basis"]["code"]
        own = {key: old for key, old in code.items() if key.startswith("template ")}
        if not all(self._is_unchanged(*pair) for pair in own.items()):
            return OTHER
        return now.examples if used in (None, _first_hundred(stream, run.seed)) else OTHER

    def _of_file(self, record: Record, experiment: str, split: str) -> str:
        step = self.plan.step("generate", experiment, split)
        source, on_disk = record["basis"]["settings"][split], self.data.on_disk(experiment, split)
        if used := _checksum_used(record, split):
            return on_disk.examples if on_disk and on_disk.file == used else used
        if on_disk and source == step.record()["basis"]["settings"]:
            return on_disk.examples
        now = self.data.wanted(experiment, split)
        return now.examples if now and source == step.basis["settings"] else OTHER


def _checksum_used(record: Record, split: str) -> str | None:
    """That of the file or stream which a finished run read. An unfinished run has none."""
    return record.get("data", {}).get(split, {}).get("sha256")


def _settings(old: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    settings = old | {split: without_origin(old[split]) for split in ("train", "validation")}
    settings["model"] = _model(old["model"], now.get("model", {}))
    if "init_from" in old:
        settings["init_from"] = _settings(old["init_from"], now.get("init_from", {}))
    return settings


def _model(old: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """An old model's settings. The files beside its tokenizer are taken to be as they are now."""
    if TOKENIZER_CONFIG in now and old["tokenizer"] == now["tokenizer"] and not old["scratch"]:
        return {TOKENIZER_CONFIG: now[TOKENIZER_CONFIG]} | old
    return old


def _first_hundred(stream: Synthetic, seed: int) -> str:
    return _first_hundred_of(stream.model_dump_json(), seed)


@cache
def _first_hundred_of(source: str, seed: int) -> str:
    stream = Generator(Synthetic.model_validate_json(source), seed)
    examples = (asdict(stream[index]) for index in range(100))
    return sha256_of([{field: one[field] for field in STREAM_FIELDS} for one in examples])
