"""Read the statistics that the analysis stage wrote, for the figures and the report."""

from collections.abc import Sequence

import pandas as pd

from tabenc.analysis import easy_sets, roles
from tabenc.analysis.models import NAMES
from tabenc.config.sources import has_generated_lookups
from tabenc.scoring.scored_study import FINISHED, RUN, ScoredStudy, read_frame, where

FACTORIAL = 8  # an experiment with fewer encodings than this counts as a side study
BENCHMARK = ["hardware", "dtype", "batch_size", "bias", "dropout"]
Place = tuple[str, str]  # an experiment and one of its test sets


class AnalysedStudy(ScoredStudy):
    """A study's scores and statistics: `results["contrasts"]` is statistics/contrasts.csv."""

    _read: dict[str, pd.DataFrame] | None = None

    def __getitem__(self, name: str) -> pd.DataFrame:
        self._read = self._read or {}
        if name not in self._read:
            text = [
                *self.factors(),
                "slice",
                "group",
                "answer",
                "level",
                "first",
                "second",
                "others",
                "note",
                "next_best",
                "baseline",
            ]
            self._read[name] = read_frame(self.folder.statistics / f"{name}.csv", text)
        return self._read[name]

    def at(self, name: str, place: Place) -> pd.DataFrame:
        """The rows of a statistic for one test set, by the experiment's first metric."""
        rows = where(self[name], experiment=place[0], test_set=place[1])
        return where(rows, metric=self.metric(place[0])) if "metric" in rows else rows

    def run_scores(self, place: Place) -> pd.DataFrame:
        """Each run's accuracy on one test set, which may be ALL."""
        name, test_set = place
        scores = where(self.scores, experiment=name, metric=self.metric(name))
        parts = scores[scores["test_set"].isin(roles.parts(self.study.experiments[name], test_set))]
        means = parts.groupby(RUN, sort=False)["accuracy"].mean()
        return means.reset_index().assign(test_set=test_set)

    def sizes(self) -> dict[str, int]:
        """The number of scored encodings and variants in each experiment that has any."""
        finished = where(self.runs, status=FINISHED)
        return finished.groupby("experiment", sort=False)["label"].nunique().to_dict()

    def main_experiments(self) -> list[str]:
        """The experiments with at least FACTORIAL encodings, or else all that have a score."""
        sizes = self.sizes()
        return [name for name, size in sizes.items() if size >= FACTORIAL] or list(sizes)

    def places(self, experiments: Sequence[str]) -> list[Place]:
        settings = self.study.experiments
        return [(name, found) for name in experiments for found in roles.names(settings[name])]

    def key_places(self) -> list[Place]:
        """The test sets of the main experiments that are shown by default.

        Shuffled sets are left out, and so are all but the first of a series of mixability sets,
        unless one of them ranks its experiment's encodings.
        """
        places = []
        for name, test_set in self.places(self.main_experiments()):
            experiment = self.study.experiments[name]
            shuffled = test_set != roles.ALL and experiment.data.test[test_set].shuffle
            variant = shuffled or test_set in list(roles.similarities(experiment))[1:]
            if not variant or test_set == self.headline(name)[1]:
                places.append((name, test_set))
        return places

    def headline(self, experiment: str) -> Place:
        """The test set that ranks an experiment's encodings."""
        usual = roles.headline(self.study.experiments[experiment])
        if usual in easy_sets.too_easy(self, experiment):
            return self.learnt_on(experiment)
        return experiment, usual

    def headlines(self) -> list[Place]:
        return [self.headline(name) for name in self.main_experiments()]

    def in_role(self, *wanted: str) -> list[Place]:
        """For each experiment, the test set that has the first of the `wanted` roles.

        The largest experiment comes first. One that trains on generated look-ups is left out, since
        its result says nothing about the real data set.
        """
        sizes, settings = self.sizes(), self.study.experiments
        real = (name for name in sizes if not has_generated_lookups(settings[name].data.train))
        ordered = sorted(real, key=lambda name: -sizes[name])
        found = {name: roles.find(settings[name], wanted) for name in ordered}
        return [(name, test_set) for name, test_set in found.items() if test_set]

    def published_name(self, experiment: str, encoding: str) -> str | None:
        """The name of the model that has this encoding. Those are all trained, as BART or BERT."""
        runs = where(self.runs, experiment=experiment, encoding=encoding)
        is_like_it = not self.study.experiments[experiment].trains_nothing
        return (
            NAMES.get(encoding) if is_like_it and not runs["decoder_only"].eq(True).any() else None
        )

    def label(self, place: Place) -> str:
        experiment, test_set = place
        alone = len(self.study.experiments) == 1 or experiment == test_set
        return test_set if alone else f"{experiment} / {test_set}"

    def baseline(self, place: Place) -> float | None:
        """The accuracy of a solver that ignores LIMIT after WHERE, where that differs from SQL."""
        values = self.at("accuracies", place)["limit_baseline"].dropna()
        return float(values.iloc[0]) if len(values) else None

    def shortcut(self, place: Place) -> float:
        """The accuracy of the best rule that does not do the task."""
        return float(self.at("accuracies", place)["shortcut"].iloc[0])

    def learnt_on(self, experiment: str) -> Place:
        """The test set that tells whether an encoding of this experiment has learnt the task."""
        return experiment, easy_sets.learnt_on(self, experiment)

    def learnt(self, experiment: str) -> list[str]:
        """The labels of the models that clearly beat the shortcut on that set, if it can tell."""
        place = self.learnt_on(experiment)
        if place[1] in easy_sets.too_easy(self, experiment):
            return []
        return where(self.at("accuracies", place), learnt=True)["label"].tolist()

    def nothing_learnt(self, experiment: str) -> str:
        """What can be said of an experiment in which no encoding counts as having learnt."""
        if self.study.experiments[experiment].trains_nothing:
            return "No encoding is shown to beat a simple rule"
        if where(self["accuracies"], experiment=experiment)["lead_high"].max() < 0:
            return "No encoding has learnt the task"
        if self.learnt_on(experiment)[1] in easy_sets.too_easy(self, experiment):
            return "No test set can show the task to be learnt"
        return "No encoding is shown to have learnt the task"

    def seeds_lacking(self, experiment: str) -> int | None:
        """If the runs are too few to show the luck of training, the number of seeds that would."""
        rows = where(self["leaders"], experiment=experiment, luck_known=False)
        return int(rows["enough_seeds"].iloc[0]) if len(rows) else None

    def benchmarks(self) -> pd.DataFrame | None:
        """The attention benchmark's speed-ups under its plainest settings, on one machine.

        Where the sparse kernel was timed by name, the automatic choice is left out: on a GPU it
        may be dense throughout, and would show the baseline against itself.
        """
        path = self.folder.benchmarks / "attention.csv"
        if not path.exists() or (rows := read_frame(path).dropna(subset="speedup")).empty:
            return None
        rows = rows.sort_values(["bias", "dropout", "batch_size"], kind="stable")
        rows = where(rows, **rows.iloc[0][BENCHMARK])
        names = rows["implementation"]
        return rows[names != "tabenc"] if (names == "tabenc-sparse").any() else rows


class ComparableWithPaper(AnalysedStudy):
    """A study narrowed to the experiments that the paper's claims apply to.

    Those train an encoder-decoder. Decoder-only, selecting and zero-shot experiments are left out.
    """

    def sizes(self) -> dict[str, int]:
        untrained = where(self.runs, steps_taken=0, status=FINISHED)["experiment"]
        unlike = {name for name in untrained if not self.study.experiments[name].init_from}
        unlike.update(where(self.runs, decoder_only=True)["experiment"])
        for name, experiment in self.study.experiments.items():
            if any(one.model.selects for one in experiment.at_each_variant):
                unlike.add(name)
        return {name: size for name, size in super().sizes().items() if name not in unlike}
