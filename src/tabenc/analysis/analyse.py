"""The analysis stage: from scores.csv to anova.csv and statistics/."""

from collections.abc import Iterator, Mapping
from itertools import product

import pandas as pd

from tabenc.analysis import (
    accuracy,
    agreement,
    anova,
    contrasts,
    diagnostics,
    leader,
    learning,
    models,
    roles,
    slices,
)
from tabenc.analysis.analysed_study import AnalysedStudy, ComparableWithPaper
from tabenc.analysis.claims import verdicts
from tabenc.analysis.intervals import holm
from tabenc.analysis.speed import steps_to_threshold
from tabenc.config.experiment import RunId
from tabenc.config.folder import Folder
from tabenc.config.study import Study
from tabenc.scoring.scored_study import MODEL, ScoredStudy, stack, where, write_frame

PLACE = ["experiment", "test_set"]
# Every file is written, with its columns, even if no run has finished.
COLUMNS = {
    "anova": [*PLACE, "metric", *anova.COLUMNS, "omega2", "p_holm", "note"],
    "diagnostics": [*PLACE, "metric", *diagnostics.COLUMNS],
    "residuals": [*PLACE, "metric", "label", "M", "seed", "fitted", "residual", "normal_quantile"],
    "accuracies": [*PLACE, *accuracy.ESTIMATE, *accuracy.BESIDE, *learning.COLUMNS],
    "leaders": [*PLACE, *leader.COLUMNS],
    "shuffles": [*PLACE, "original", *accuracy.ESTIMATE],
    "breakdown": [*PLACE, *accuracy.BREAKDOWN],
    "slices": [*PLACE, *slices.COLUMNS],
    "mixability": [*PLACE, "model", "variant", "similarity", *accuracy.BY_SIZE],
    "contrasts": [*PLACE, *contrasts.COLUMNS],
    "pairs": [*PLACE, "contrast", "others", "difference"],
    "m1": [*PLACE, *models.COLUMNS],
    "speed": [*PLACE, *MODEL, "seed", "reached_at", roles.SPEED],
}
Tables = Iterator[tuple[str, pd.DataFrame]]


def analyse(study: Study, folder: Folder) -> None:
    scored = ScoredStudy(study, folder)
    scores = accuracy.with_all(scored)
    frames = {name: [pd.DataFrame(columns=columns)] for name, columns in COLUMNS.items()}

    def add(experiment: str, test_set: str, tables: Tables) -> None:
        for name, frame in tables:
            frames[name].append(frame.assign(experiment=experiment, test_set=test_set))

    for name, experiment in study.experiments.items():
        if len(own := where(scores, experiment=name)):
            for test_set in roles.names(experiment):
                add(name, test_set, _test_set(scored, own, name, test_set))
            speed = steps_to_threshold(scored, name)
            add(name, roles.VALIDATION, iter([("speed", speed)]))
            add(name, roles.VALIDATION, _variance(scored, speed, name, roles.SPEED, roles.SPEED))

    tables = {name: stack(parts) for name, parts in frames.items()}
    _write(folder, tables)
    derived = tables["anova"]["test_set"].isin([roles.ALL, roles.VALIDATION])
    write_frame(folder.anova, scored.marked(tables["anova"][~derived]))

    results = ComparableWithPaper(study, folder)
    _write(folder, _agreement(results))
    _write(folder, {"claims": verdicts(results)})


def _write(folder: Folder, tables: Mapping[str, pd.DataFrame]) -> None:
    for name, table in tables.items():
        write_frame(folder.statistics / f"{name}.csv", table)


def _test_set(scored: ScoredStudy, scores: pd.DataFrame, experiment: str, test_set: str) -> Tables:
    settings, factors = scored.study.experiments[experiment], scored.factors(experiment)
    for metric, runs in where(scores, test_set=test_set).groupby("metric", sort=False):
        yield from _variance(scored, runs, experiment, str(metric), "accuracy")

    scores = where(scores, metric=scored.metric(experiment))
    own = where(scores, test_set=test_set)
    ranking = accuracy.accuracies(scores, roles.parts(settings, test_set), factors)
    if test_set != roles.ALL:
        outcomes = scored.outcomes(experiment, test_set)
        ranking = ranking.join(learning.leads(outcomes), on="label")
    yield "accuracies", ranking
    yield "leaders", leader.leader(scored, experiment, test_set, ranking)
    family, pairs = contrasts.contrasts(
        contrasts.by_seed(own, factors),
        scored.levels(experiment),
        _budget(scored.study, experiment),
    )
    yield "contrasts", family
    yield "pairs", pairs
    yield "m1", models.gains(scored, own, experiment, test_set)
    if test_set == roles.ALL:
        return

    yield "breakdown", accuracy.breakdown(outcomes, ranking)
    yield "slices", slices.slices(scored, experiment, test_set, outcomes)
    if own["changed"].notna().any():
        changes = accuracy.estimates(own.assign(n=own["compared"]), [test_set], factors, "changed")
        yield "shuffles", changes.assign(original=own["original"].iloc[0])
    if (similarity := roles.similarities(settings).get(test_set)) is not None:
        for (model, encoding), variant in product(models.TAPAS_PAIR.items(), settings.variants):
            if (label := RunId(experiment, str(encoding), 0, variant).label) in outcomes["label"]:
                sizes = accuracy.by_size(outcomes, label)
                yield (
                    "mixability",
                    sizes.assign(model=model, variant=variant, similarity=similarity),
                )


def _budget(study: Study, experiment: str) -> contrasts.Budget | None:
    settings = study.experiments[experiment]
    points = list(product(settings.encodings.select(), settings.variants))
    if settings.budget is None or settings.budget >= len(points):
        return None
    levels = [settings.levels(RunId(experiment, str(one), 0, variant)) for one, variant in points]
    return contrasts.Budget(study.terms(experiment), pd.MultiIndex.from_frame(pd.DataFrame(levels)))


def _variance(
    scored: ScoredStudy, runs: pd.DataFrame, experiment: str, metric: str, response: str
) -> Tables:
    factors, terms = scored.factors(experiment), scored.study.terms(experiment)
    table = anova.anova(runs, response, terms, factors)
    yield "anova", table.assign(metric=metric, p_holm=holm(table["p"].to_numpy()))
    if found := diagnostics.diagnose(runs, response, terms, factors):
        yield "diagnostics", pd.DataFrame([found[0]]).assign(metric=metric)
        yield "residuals", found[1].assign(metric=metric)


def _agreement(results: AnalysedStudy) -> dict[str, pd.DataFrame]:
    """The agreement of the largest experiment with a structure set and the largest on WikiSQL."""
    places = [*results.in_role("structure")[:1], *results.in_role("wikisql")[:1]]
    levels = pd.DataFrame(columns=agreement.COLUMNS)
    correlation = pd.DataFrame(columns=agreement.CORRELATION)
    if len(places) == 2:
        structure, wikisql = (results.at("accuracies", place) for place in places)
        levels, correlation = agreement.agreement(structure, wikisql)
    return {"agreement": levels, "correlation": correlation}
