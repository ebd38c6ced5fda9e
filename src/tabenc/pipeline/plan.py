"""What a study asks for: the basis of each of its results, from the config, files and code."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from tabenc import plugins
from tabenc.config.analysis import APPEARANCE
from tabenc.config.experiment import RunId
from tabenc.config.folder import Folder
from tabenc.config.load import DEFAULT
from tabenc.config.section import NAME
from tabenc.config.server import OF_SENDING
from tabenc.config.sources import Archive, Dataset, File, Source, Synthetic
from tabenc.config.study import Extended, Study
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, read_record
from tabenc.core.hub import GENERATION_CONFIG
from tabenc.encoding.grid import KINDS, Encoding
from tabenc.figures import catalogue, style_file
from tabenc.pipeline.identity.basis import (
    LATER_MODEL,
    LATER_PROMPT,
    LATER_RECIPE,
    LATER_SOURCE,
    TOKENIZER_CONFIG,
    Basis,
    without_later,
    without_origin,
)
from tabenc.pipeline.identity.checksums import checksums, of_tokenizer_config
from tabenc.pipeline.identity.code import Fingerprints, of_stages
from tabenc.pipeline.storage.runs import EVALUATION
from tabenc.pipeline.storage.steps import Step

FORMAT = 3
ITEMS = {item.stem: item for item in catalogue.ITEMS}
Job = tuple[Any, ...]  # as in ("train", run), ("generate", experiment, split) or ("analyse",)


def open_study(config: dict[str, Any], origin: object) -> tuple[Study, Fingerprints]:
    """The checked config, and a fingerprint of each thing that its extensions define."""
    files = Extended.check({"extensions": config.get("extensions", ())}, origin).extensions
    defined = plugins.load(files)
    return Study.check(config, origin), defined


class Forced(frozenset[str]):
    """The jobs that the user forces: `train` for all of that stage's, or `train RUN` for one."""

    def has(self, stage: str, *names: object) -> bool:
        return bool(self) and (stage in self or " ".join(map(str, (stage, *names))) in self)


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    folder: Folder
    code: dict[str, Fingerprints]  # by stage
    defined: Fingerprints  # by the extensions, as in `mask M7`
    checksums: dict[str, str]
    time: float
    forced: Forced = field(default_factory=Forced)
    tokenizer_configs: dict[str, str | None] = field(
        default_factory=dict
    )  # checksums, by the folder
    # What the user gave, less `execution`, which suits a machine. Its paths are never a copy's.
    config: dict[str, Any] = field(default_factory=dict)
    style: style_file.Settings = field(default_factory=dict)  # so no job reads the user's file

    @classmethod
    def make(cls, config: dict[str, Any], origin: Path, folder: Folder | None = None) -> "Plan":
        """A plan from the files and the code as they are now. Raises on a mistake in the config."""
        study, defined = open_study(config, origin.name)
        name = study.name or ("paper" if origin.name == DEFAULT.name else origin.stem)
        if not re.fullmatch(NAME, name):
            raise TabencError(f"{origin}: a study's name has only letters, digits, _ . and -")
        folder = folder or Folder(Path("results", name))
        known = checksums(study)
        models = (one.at(x).model for one in study.experiments.values() for x in one.variants)
        tokenizers = known.keys() & {model.tokenizer for model in models if not model.scratch}
        given = study.model_dump(mode="json", exclude_unset=True, exclude={"name", "execution"})
        return cls(
            study,
            folder,
            of_stages(),
            defined,
            known,
            time.time(),
            tokenizer_configs={one: of_tokenizer_config(Path(one)) for one in tokenizers},
            config={"name": name, **given},
            style=style_file.read(study.analysis.style),
        )

    @classmethod
    def read(cls, path: Path) -> "Plan":
        """The plan of a file that holds its `record`."""
        record = read_record(path, FORMAT)
        study, defined = open_study(record["study"], path)
        if defined != record["defined"]:
            raise TabencError("an extension was edited while the workflow started; start again")
        made = study, Folder(Path(record["folder"])), record["code"], defined, record["checksums"]
        return cls(
            *made,
            record["time"],
            Forced(record["forced"]),
            record["tokenizer_configs"],
            record["config"],
            record["style"],
        )

    def record(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            # Some defaults depend on what is left unset.
            "study": self.study.model_dump(mode="json", exclude_unset=True),
            "folder": str(self.folder.root),
            "code": self.code,
            "defined": self.defined,
            "checksums": self.checksums,
            "time": self.time,
            "forced": sorted(self.forced),
            "tokenizer_configs": self.tokenizer_configs,
            "config": self.config,
            "style": self.style,
        }

    def archive(self, dataset: str) -> Archive:
        return getattr(self.study, dataset)

    def downloaded(self, source: Source) -> str | None:
        """The data set that must be downloaded for this source, if any."""
        if isinstance(source, Dataset) and self.archive(source.dataset).remote:
            return source.dataset
        return None

    def local_archive(self, dataset: str) -> Archive:
        """The data set's archive on this machine, which may be the study's download."""
        archive = self.archive(dataset)
        return Archive(location=str(self.folder.download(dataset))) if archive.remote else archive

    def streams(self, experiment: str) -> dict[str, Synthetic]:
        """The experiment's sources of endless training examples, by name."""
        data = self.study.experiments[experiment].data
        endless = isinstance(data.train, Synthetic) and "train" not in data.splits
        lessons = {f"lesson {n}": one.train for n, one in enumerate(data.curriculum, 1)}
        return ({"train": data.train} if endless else {}) | lessons  # type: ignore[return-value]

    @cache  # noqa: B019 (a process has one plan)
    def training(self, run: RunId) -> Basis:
        """The basis of a run's model, beside its examples and the weights that it starts from."""
        shared = self.shared_training(run._replace(encoding="", seed=0))
        settings = {"encoding": run.encoding, "seed": run.seed, **shared["settings"]}
        levels = self._levels([Encoding.parse(run.encoding)], KINDS)
        return {"settings": settings, "code": shared["code"] | levels}

    def decoding(self, experiment: str) -> Basis:
        """The basis of predictions, beside the weights and the examples that they are of."""
        settings = self.study.experiments[experiment].decoding.model_dump(mode="json")
        return {"settings": {"decoding": settings}, "code": self.code["evaluate"]}

    def steps(self) -> Iterator[Step]:
        """Every job of a whole study that belongs to no run."""
        experiments = self.study.experiments
        splits = {(e, s): x for e in experiments for s, x in experiments[e].data.splits.items()}
        for dataset in dict.fromkeys(filter(None, map(self.downloaded, splits.values()))):
            yield self.step("download", dataset)
        yield from (self.step("generate", *split) for split in splits)
        yield from (self.step(stage, name) for stage in ("check", "score") for name in experiments)
        yield from map(self.step, ("analyse", "figures", "report"))

    @cache  # noqa: B019
    def step(self, stage: str, *names: str) -> Step:
        """A job that belongs to no run, named as in ("generate", experiment, split)."""
        folder, measured = self.folder, []
        match stage:
            case "download":
                outputs = [folder.download(*names)]
            case "generate":
                outputs = [folder.examples(*names)]
            case "score":
                outputs = [folder.scoring(*names)]
                measured = [folder.run(run) / EVALUATION for run in self.study.runs(*names)]
            case "analyse":
                outputs = [folder.statistics, folder.scores, folder.anova]
                measured = [folder.stamp("score", name) for name in self.study.experiments]
                measured.append(folder.benchmarks / "attention.csv")
            case "figures":
                outputs = catalogue.every_file(folder)
                outputs += (item.full_file(folder) for item in catalogue.ITEMS)
                measured = [folder.stamp("analyse")]
            case "item":  # one figure or table alone
                item = ITEMS[names[0]]
                outputs = [*item.files(folder), item.caption_file(folder), item.full_file(folder)]
                measured = [folder.stamp("analyse")]
            case "report":
                outputs = [folder.report, folder.methods, folder.references]
                measured = [folder.stamp("figures")]
            case _:
                outputs = []
        basis = self._step_basis(stage, *names)
        return Step(folder, (stage, *names), basis, tuple(outputs), tuple(measured))

    def source(self, source: Source | None) -> Basis:
        """The basis of some examples. A file counts by its contents, so it may be moved."""
        if source is None:
            return {"settings": {}, "code": {}}
        settings = without_later(source.model_dump(mode="json"), LATER_SOURCE)
        code = self.code["generate"]
        if isinstance(source, Synthetic):
            code = code | self._defined("template", source.templates or ())
        elif isinstance(source, File):
            settings["file"] = self.checksums[str(source.file)]
        else:
            location = self.archive(source.dataset).location
            settings["archive"] = self.checksums.get(location, location)
        return {"settings": settings, "code": code}

    @cache  # noqa: B019
    def shared_training(self, run: RunId) -> Basis:
        """The part of a run's basis that does not depend on its encoding or its seed."""
        experiment = self.study.settings(run)
        data = experiment.data
        model = experiment.model.model_dump(mode="json", exclude={"server": OF_SENDING})
        model["prompt"] = without_later(model["prompt"], LATER_PROMPT)
        model = without_later(model, LATER_MODEL)
        if self.tokenizer_configs.get(model["tokenizer"]) and not model["scratch"]:
            model[TOKENIZER_CONFIG] = self.tokenizer_configs[model["tokenizer"]]
        for key in ("backbone", "tokenizer"):
            model[key] = self.checksums.get(model[key], model[key])
        recipe = without_later(experiment.recipe.model_dump(mode="json"), LATER_RECIPE)
        settings, code = {"model": model, "recipe": recipe}, self.code["train"]
        if (
            experiment.zero_shot
        ):  # which also tells it from a run that kept only a reply's first line
            ending = str(Path(experiment.model.backbone, GENERATION_CONFIG))
            settings["zero_shot"] = {GENERATION_CONFIG: self.checksums.get(ending)}
        sources = {"train": data.train, "validation": data.validation}
        for number, lesson in enumerate(data.curriculum, 1):
            sources[f"lesson {number} ({lesson.steps} steps)"] = lesson.train
        for name, source in sources.items():
            settings[name] = without_origin(self.source(source)["settings"])
        if parent := self.study.parent(run):
            settings["init_from"] = self.shared_training(parent)["settings"]
        return {"settings": settings, "code": code}

    def _step_basis(self, stage: str, *names: str) -> Basis:
        if stage == "download":
            return {"settings": self.archive(*names).model_dump(), "code": {}}
        if stage == "generate":
            experiment = self.study.experiments[names[0]]
            basis = self.source(experiment.data.splits[names[1]])
            if columns := experiment.prompt_columns:  # they count in the examples' checksums
                basis["settings"]["prompt_columns"] = columns
            return basis
        if stage == "item":
            return self.step("figures").basis
        code = dict(self.code[stage])
        if stage == "score":
            code |= self._defined("metric", self.study.experiments[names[0]].metrics)
            code |= self._defined("reading", [self.study.experiments[names[0]].reading])
        if stage == "check":
            code |= self._levels(
                self.study.experiments[names[0]].encodings.select(), ("T", "PE", "E")
            )
        if stage == "figures":  # they draw the levels
            code |= {k: v for k, v in self.defined.items() if k.split()[0] in KINDS.values()}
        return {"settings": self._step_settings(stage, *names), "code": code}

    def _step_settings(self, stage: str, name: str = "") -> dict[str, Any]:
        def key(*step: str) -> str:
            return digest(self.step(*step).basis)

        study = self.study
        if stage == "analyse":
            scores = [[experiment, key("score", experiment)] for experiment in study.experiments]
            analysis = study.analysis.model_dump(mode="json", exclude=APPEARANCE)
            return {"scores": scores, "analysis": analysis}
        if stage == "figures":
            appearance = {"style": self.style, "labels": study.analysis.labels_by_code}
            return {"statistics": key("analyse"), "title": study.title, **appearance}
        if stage == "report":
            return {"figures": key("figures")}
        experiment, runs = study.experiments[name], study.runs(name)
        data = [[split, key("generate", name, split)] for split in experiment.data.splits]
        baselines = {
            baseline: {test_set: self.checksums[str(file)] for test_set, file in files.items()}
            for baseline, files in experiment.baselines.items()
        }
        if stage == "check":
            markers = sorted({encoding.T for encoding in experiment.encodings.select()})
            variants = (RunId(name, "", 0, variant) for variant in experiment.variants)
            models = [self.shared_training(one)["settings"]["model"] for one in variants]
            streams = [digest(self.source(one)) for one in self.streams(name).values()]
            read = {"data": data, "streams": streams, "models": models, "T": markers}
            return read | {"supervisions": experiment.supervisions, "baselines": baselines}
        bases = digest([runs, list(map(self.training, runs)), self.decoding(name)])
        factors, metrics = list(experiment.factors), list(experiment.metrics)
        # A run knows a file by its contents, but the scores and the report also give its name.
        config = digest(experiment.model_dump(mode="json"))
        return {
            "data": data,
            "runs": bases,
            "factors": factors,
            "metrics": metrics,
            "config": config,
            "baselines": baselines,
        }

    def _levels(self, encodings: list[Encoding], factors: Iterable[str]) -> Fingerprints:
        """The fingerprints of the user's own among those encodings' levels of those factors."""
        found: Fingerprints = {}
        for factor in factors:
            found |= self._defined(KINDS[factor], (getattr(one, factor) for one in encodings))
        return found

    def _defined(self, kind: str, names: Iterable[str]) -> Fingerprints:
        """The fingerprints of those of `names` that come from an extension."""
        keys = (f"{kind} {name}" for name in names)
        return {key: self.defined[key] for key in keys if key in self.defined}
