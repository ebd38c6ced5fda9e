"""All that the two jobs of a run are given. Neither sees the plan, or any other run's settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabenc.config.execution import Device, Execution
from tabenc.config.experiment import RunId
from tabenc.config.folder import Folder
from tabenc.config.run import Model
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.pipeline.identity.basis import Basis
from tabenc.pipeline.jobs.weights import unkept
from tabenc.pipeline.plan import Plan, PlannedTestSet
from tabenc.pipeline.store.keys import KeyFile
from tabenc.pipeline.store.runs import RunFolder
from tabenc.pipeline.store.steps import Step


@dataclass(frozen=True)
class Job:
    folder: RunFolder
    key: KeyFile
    forced: bool  # by `--forcerun`: do it again though it is done
    planned: float  # the time of the start that asked for it
    device: Device
    execution: Execution


@dataclass(frozen=True)
class Training(Job):
    spec: RunSpec
    sources: dict[str, Any]  # of the data, for the record
    data: dict[str, Step]  # the steps that generate its files, by split
    parent: tuple[RunFolder, Basis] | None  # the run that it starts from
    study_folder: Folder  # which pins the backbone
    backbone_sha256: str | None  # if that is a folder
    experiment_folder: Path  # the runs whose precision it takes under `auto`
    experiment_models: tuple[Model, ...]  # for all of which the first run chooses it


@dataclass(frozen=True)
class Evaluation(Job):
    trained: Basis
    test_sets: list[PlannedTestSet]
    beams: int
    keeps_weights: bool
    frozen_backbone: str | None  # where the config says that it is now


def training(plan: Plan, run: RunId) -> Training:
    experiment, folder, parent = plan.study.settings(run), plan.folder, plan.study.parent(run)
    data, swept = experiment.data, plan.study.experiments[run.experiment]
    stream = data.train if isinstance(data.train, Synthetic) else None
    spec = RunSpec(
        encoding=run.encoding,
        seed=run.seed,
        model=experiment.model,
        recipe=experiment.recipe,
        train=folder.examples(run.experiment, "train") if "train" in data.splits else stream,
        curriculum=data.curriculum,
        validation=folder.examples(run.experiment, "validation"),
        init_from=folder.run(parent) / "model" if parent else None,
    )
    splits = {"train", "validation"} & set(data.splits)
    return Training(
        **_shared(plan, "train", run),
        spec=spec,
        sources=data.model_dump(mode="json", exclude={"test"}),
        data={split: plan.step("generate", run.experiment, split) for split in splits},
        parent=(RunFolder(folder.run(parent)), plan.training(parent)) if parent else None,
        study_folder=folder,
        backbone_sha256=plan.checksums.get(experiment.model.backbone),
        experiment_folder=folder.experiment(run.experiment),
        experiment_models=tuple(swept.at(variant).model for variant in swept.variants),
    )


def evaluation(plan: Plan, run: RunId) -> Evaluation:
    settings = plan.study.settings(run)
    frozen = settings.model.lora or settings.zero_shot
    return Evaluation(
        **_shared(plan, "evaluate", run),
        trained=plan.training(run),
        test_sets=plan.test_sets(run.experiment),
        beams=settings.decoding.beams,
        keeps_weights=run not in unkept(plan.study),
        frozen_backbone=settings.model.backbone if frozen else None,
    )


def _shared(plan: Plan, rule: str, run: RunId) -> dict[str, Any]:
    return {
        "folder": RunFolder(plan.folder.run(run)),
        "key": plan.key(rule, run),
        "forced": plan.forced.has(rule, run),
        "planned": plan.time,
        "device": plan.study.device,
        "execution": plan.study.execution,
    }
