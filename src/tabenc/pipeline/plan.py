"""What each job of a study should be made from.

A job's *basis* is its settings, the checksums of the user's files, and the fingerprints of the code
that it uses. The basis is stored with what the job makes, which is current while the two agree.
"""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

from tabenc import plugins
from tabenc.config.experiment import NAME, RunId
from tabenc.config.load import DEFAULT
from tabenc.config.sources import Archive, Dataset, File, Source, Synthetic
from tabenc.config.study import Extended, Folder, Study
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, read_record
from tabenc.encoding.grid import Encoding
from tabenc.pipeline.code import fingerprints, of_stage
from tabenc.pipeline.inputs import checksums

FORMAT = 1


class Basis(TypedDict):
    settings: dict[str, Any]
    code: dict[str, str]


def open_study(config: dict[str, Any], origin: object) -> tuple[Study, dict[str, str]]:
    """The checked config, and a fingerprint of each thing that its extensions define."""
    files = Extended.check({"extensions": config.get("extensions", ())}, origin).extensions
    defined = plugins.load(files)
    return Study.check(config, origin), defined


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    folder: Folder
    code: dict[str, str]
    checksums: dict[str, str]
    time: float  # when it was last asked for; a job never discards the work of a later plan

    @classmethod
    def make(cls, config: dict[str, Any], origin: Path, folder: Folder | None = None) -> "Plan":
        """From the files and the code as they are now. Raises on any mistake in the config."""
        study, defined = open_study(config, origin.name)
        name = study.name or ("paper" if origin.name == DEFAULT.name else origin.stem)
        if not re.fullmatch(NAME, name):
            raise TabencError(f"{origin}: a study's name has only letters, digits, _ . and -")
        folder = folder or Folder(Path("results", name))
        return cls(study, folder, fingerprints() | defined, checksums(study), time.time())

    @classmethod
    def read(cls, path: Path) -> "Plan":
        record = read_record(path, FORMAT)
        study, _ = open_study(record["study"], path)
        folder, asked = Folder(Path(record["folder"])), path.stat().st_mtime
        return cls(study, folder, record["code"], record["checksums"], asked)

    def record(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "study": self.study.model_dump(mode="json"),
            "folder": str(self.folder.root),
            "code": self.code,
            "checksums": self.checksums,
        }

    def archive(self, dataset: str) -> Archive:
        return getattr(self.study, dataset)

    def downloaded(self, source: Source) -> str | None:
        """The data set that must be downloaded for this source, if any."""
        if isinstance(source, Dataset) and self.archive(source.dataset).remote:
            return source.dataset
        return None

    def source(self, source: Source) -> Basis:
        """A file counts by its contents, so moving or touching it changes nothing."""
        settings = source.model_dump(mode="json")
        if isinstance(source, Synthetic):
            code = self._code("synthetic") | self._defined("template", source.templates or ())
            return {"settings": settings, "code": code}
        if isinstance(source, File):
            kind, settings["file"] = "file", self.checksums[str(source.file)]
        else:
            kind, location = source.dataset, self.archive(source.dataset).location
            settings["archive"] = self.checksums.get(location, location)
        code = self._code(kind) | (self._code("shuffle") if source.shuffle else {})
        return {"settings": settings, "code": code}

    def run(self, run: RunId) -> Basis:
        shared = self._training(run._replace(encoding="", seed=0))
        settings = {"encoding": run.encoding, "seed": run.seed, **shared["settings"]}
        mask = self._defined("mask", [Encoding.parse(run.encoding).M])
        return {"settings": settings, "code": shared["code"] | mask}

    @cache  # noqa: B019 (a process has one plan)
    def _training(self, run: RunId) -> Basis:
        """What does not depend on the encoding or the seed."""
        experiment = self.study.settings(run)
        data, model = experiment.data, experiment.model.model_dump(mode="json")
        for key in ("backbone", "tokenizer"):
            model[key] = self.checksums.get(model[key], model[key])
        parts = {"train": self.source(data.train), "validation": self.source(data.validation)}
        for number, lesson in enumerate(data.curriculum):
            parts[f"lesson {number + 1} ({lesson.steps} steps)"] = self.source(lesson.train)
        if parent := self.study.parent(run):
            parts["init_from"] = self._training(parent)
        settings = {"model": model, "recipe": experiment.recipe.model_dump(mode="json")}
        code = self._code("train")
        for key, part in parts.items():
            settings[key] = part["settings"]
            code |= part["code"]
        return {"settings": settings, "code": code}

    @cache  # noqa: B019
    def evaluation(self, name: str) -> Basis:
        """Predictions also record which weights and which examples they are of."""
        settings = self.study.experiments[name].decoding.model_dump(mode="json")
        return {"settings": {"decoding": settings}, "code": self._code("evaluate")}

    @cache  # noqa: B019
    def step(self, stage: str, *names: str) -> Basis:
        """The basis of a job that is no run, named as in ("generate", experiment, split)."""
        if stage == "download":
            return {"settings": self.archive(*names).model_dump(), "code": {}}
        if stage == "generate":
            return self.source(self.study.experiments[names[0]].data.splits[names[1]])
        code = self._code(stage)
        if stage == "score":
            code |= self._defined("metric", self.study.experiments[names[0]].metrics)
        if stage == "figures":  # they draw every mask
            code |= {key: value for key, value in self.code.items() if key.startswith("mask ")}
        return {"settings": self._settings(stage, *names), "code": code}

    def _settings(self, stage: str, name: str = "") -> dict[str, Any]:
        study = self.study
        if stage == "analyse":
            scores = [[e, digest(self.step("score", e))] for e in study.experiments]
            return {"scores": scores, "analysis": study.analysis.model_dump(mode="json")}
        if stage == "figures":
            return {"statistics": digest(self.step("analyse")), "title": study.title}
        if stage == "report":
            return {"figures": digest(self.step("figures"))}
        experiment, runs = study.experiments[name], study.runs(name)
        data = [[s, digest(self.step("generate", name, s))] for s in experiment.data.splits]
        if stage == "check":
            markers = sorted({encoding.T for encoding in experiment.encodings.select()})
            variants = (RunId(name, "", 0, variant) for variant in experiment.variants)
            models = [self._training(one)["settings"]["model"] for one in variants]
            stream = digest(self.source(experiment.data.train))
            return {"data": data, "train": stream, "models": models, "T": markers}
        bases = digest([runs, list(map(self.run, runs)), self.evaluation(name)])
        factors, metrics = list(experiment.factors), list(experiment.metrics)
        return {"data": data, "runs": bases, "factors": factors, "metrics": metrics}

    def _code(self, stage: str) -> dict[str, str]:
        return of_stage(self.code, stage)

    def _defined(self, kind: str, names: Iterable[str]) -> dict[str, str]:
        """The fingerprints of those that come from an extension."""
        return {key: self.code[key] for name in names if (key := f"{kind} {name}") in self.code}
