"""A study: its experiments and their runs."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from tabenc.config.analysis import Analysis, Term, parse_terms
from tabenc.config.execution import Device, Execution
from tabenc.config.experiment import Experiment, RunId
from tabenc.config.section import Name, Section, one_or_more
from tabenc.config.sources import WIKISQL, WTQ, ArchiveOrLocation
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import PUBLISHED, Encoding

Files = Annotated[tuple[Path, ...], one_or_more(Path)]
# The settings of a model that a run shares with the run that it starts from.
INHERITED = (
    *("backbone", "answer", "scratch", "tokenizer", "vocabulary_size"),
    *("bias_per_head", "bias_scale", "lowercase", "lora"),
)


class Extended(Section):
    """The part of a config that is read first, since the rest may name what it defines."""

    extensions: Files = Field((), description="Your files of levels, SQL templates and metrics.")


class Study(Extended):
    name: Name | None = Field(
        None, description="The study's folder under results/. Unset: the config file's name."
    )
    title: str | None = None
    experiments: dict[Name, Experiment] = Field(min_length=1)
    analysis: Analysis = Analysis()
    wikisql: ArchiveOrLocation = WIKISQL
    wtq: ArchiveOrLocation = WTQ
    device: Device = "gpu"
    execution: Execution = Execution()

    def terms(self, experiment: str) -> list[Term]:
        """The terms of the experiment's ANOVA, without those of settings that only others sweep."""
        own, given = self.experiments[experiment].factors, self.analysis.terms
        every = [factor for one in self.experiments.values() for factor in one.factors]
        terms = parse_terms(given, list(dict.fromkeys([*own, *every])))
        return [term for term in terms if set(term) <= set(own)]

    def runs(self, experiment: str | None = None) -> list[RunId]:
        """The runs of one experiment, or of all."""
        names = self.experiments if experiment is None else [experiment]
        return [run for name in names for run in self._runs[name]]

    def parent(self, run: RunId) -> RunId | None:
        """The run that this one starts from: its encoding, seed and levels in `init_from`."""
        if (name := self.experiments[run.experiment].init_from) is None:
            return None
        first, own = self.experiments[name], self.experiments[run.experiment].variants[run.variant]
        shared = {key: own[key] for key in own if key.rpartition(".")[2] in first.factors}
        return run._replace(experiment=name, variant=first.variant_name(shared))

    def told_cells(self, run: RunId) -> bool:
        """Whether the run, or one that its weights come from, is told the cells."""
        parent = self.parent(run)
        return self.settings(run).told_cells or (parent is not None and self.told_cells(parent))

    def is_served(self, run: RunId) -> bool:
        return self.experiments[run.experiment].model.server is not None

    @cached_property
    def _runs(self) -> dict[str, list[RunId]]:
        return {
            name: [
                point._replace(seed=seed)
                for point in self._design(name)
                for seed in dict.fromkeys(experiment.seeds)
            ]
            for name, experiment in self.experiments.items()
        }

    def _design(self, name: str) -> list[RunId]:
        experiment = self.experiments[name]
        points = [
            RunId(name, str(encoding), 0, variant)
            for encoding in experiment.encodings.select()
            for variant in experiment.variants
        ]
        if experiment.budget is None:
            return points

        from tabenc.config.design import choose

        levels = [experiment.levels(point) for point in points]
        try:
            chosen = choose(levels, self.terms(name), experiment.budget, experiment.design_seed)
        except TabencError as error:
            raise ValueError(f"experiments.{name}.budget: {error}") from None
        return [points[index] for index in sorted(chosen)]

    @model_validator(mode="after")
    def _experiments_fit_together(self) -> Self:
        for name in self.experiments:
            try:
                self.terms(name)
            except TabencError as error:
                raise ValueError(f"analysis.terms: {error}") from None
        names, runs = list(self.experiments), set(self.runs())
        for name, experiment in self.experiments.items():
            key, first = f"experiments.{name}.init_from", experiment.init_from
            if first and first not in names[: names.index(name)]:
                raise ValueError(f"{key}: {first!r} must be an experiment listed before this one")
            for run in self.runs(name):
                if (parent := self.parent(run)) is None:
                    break
                if parent not in runs:
                    raise ValueError(
                        f"{key}: there is no run {parent}; give {first} that encoding and seed, "
                        "and sweep here what it sweeps"
                    )
                if self.settings(parent).zero_shot:
                    raise ValueError(f"{key}: {first} trains nothing; remove init_from")
                own, other = self.settings(run).model, self.settings(parent).model
                untrained = () if self.settings(run).recipe.steps else ("prefix", "prompt")
                for setting in (*INHERITED, *untrained):
                    if getattr(own, setting) != getattr(other, setting):
                        raise ValueError(f"{key}: model.{setting} must be the same as in {first}")
        return self

    @model_validator(mode="after")
    def _labels_are_of_its_encodings(self) -> Self:
        if not self.analysis.labels:
            return self
        # A budget may leave an encoding out, and its label need not go each time that it does.
        codes = {str(x) for one in self.experiments.values() for x in one.encodings.select()}
        names = {code.casefold(): code for code in codes}
        names |= {name.casefold(): str(x) for name, x in PUBLISHED.items() if str(x) in codes}
        for name, label in self.analysis.labels.items():
            if (code := str(Encoding.parse(name))) not in codes:
                raise ValueError(
                    f"analysis.labels: no experiment has {name}; correct or remove its label"
                )
            if names.get(label.casefold(), code) != code:
                raise ValueError(
                    f"analysis.labels: {name} cannot be called {label!r}, which is another "
                    "encoding of this study"
                )
        return self

    def settings(self, run: RunId) -> Experiment:
        return self.experiments[run.experiment].at(run.variant)
