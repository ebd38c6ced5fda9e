"""The analysis stage: from scores.csv to anova.csv and statistics/."""

from collections.abc import Iterator, Mapping
from itertools import product

import pandas as pd

from tabenc.analysis import (
    accuracy,
    agreement,
    anova,
    baselines,
    comparisons,
    contrasts,
    diagnostics,
    effect_kinds,
    leader,
    mistakes,
    models,
    parts,
    roles,
    slices,
    speed,
)
from tabenc.analysis.analysed_study import AnalysedStudy, ComparableWithPaper
from tabenc.analysis.claims import verdicts
from tabenc.analysis.intervals import holm
from tabenc.config.experiment import RunId
from tabenc.config.folder import Folder
from tabenc.config.study import Study
from tabenc.scoring.scored_study import DIVERGED, MODEL, ScoredStudy, stack, where, write_frame

PLACE = ["experiment", "test_set"]
# Every file is written, with its columns, even if no run has finished.
COLUMNS = {
    "anova": [*PLACE, "metric", *anova.COLUMNS, "omega2", "p_holm", "note", *anova.TEST],
    "diagnostics": [*PLACE, "metric", *diagnostics.COLUMNS],
    "residuals": [*PLACE, "metric", "label", "M", "seed", "fitted", "residual", "normal_quantile"],
    "accuracies": [*PLACE, *accuracy.ESTIMATE, *accuracy.BESIDE, *comparisons.LEAD],
    "comparisons": [*PLACE, *comparisons.COLUMNS],
    "baselines": [*PLACE, *baselines.COLUMNS],
    "leaders": [*PLACE, *leader.COLUMNS],
    "shuffles": [*PLACE, "original", *accuracy.ESTIMATE],
    "breakdown": [*PLACE, *accuracy.BREAKDOWN],
    "slices": [*PLACE, *slices.COLUMNS],
    "answer_labels": [*PLACE, *parts.ANSWER_LABELS],
    "answer_lengths": [*PLACE, *parts.ANSWER_LENGTHS],
    "mistakes": [*PLACE, *mistakes.COLUMNS],
    "mixability": [*PLACE, "model", "variant", "similarity", *accuracy.BY_SIZE],
    "contrasts": [*PLACE, *contrasts.COLUMNS],
    "pairs": [*PLACE, "contrast", "others", "difference"],
    "m1": [*PLACE, *models.COLUMNS],
    "speed": [*PLACE, *MODEL, "seed", *speed.OF_A_RUN],
    "speed_contrasts": [*PLACE, *speed.OF_A_CONTRAST],
    "effect_kinds": [*PLACE, *effect_kinds.COLUMNS],
}
LOST_ROWS = "tables lost rows here, so T is tested only on the examples that were read whole"
Tables = Iterator[tuple[str, pd.DataFrame]]


def analyse(study: Study, folder: Folder) -> None:
    scored = ScoredStudy(study, folder)
    scores = accuracy.with_all(scored)
    frames = {name: [pd.DataFrame(columns=columns)] for name, columns in COLUMNS.items()}

    def add(experiment: str, test_set: str, tables: Tables) -> None:
        for name, frame in tables:
            frames[name].append(frame.assign(experiment=experiment, test_set=test_set))

    for name, experiment in scored.study.experiments.items():
        if len(own := where(scores, experiment=name)):
            budget, untrained = _budget(study, name), comparisons.untrained(scored, name)
            for test_set in roles.names(experiment):
                add(name, test_set, _test_set(scored, own, name, test_set, budget, untrained))
            steps = speed.steps_to_threshold(scored, name)
            sooner = speed.speed_contrasts(scored, name, steps, budget)
            add(name, roles.VALIDATION, iter([("speed", steps), ("speed_contrasts", sooner)]))
            gaps = where(stack(frames["contrasts"]), experiment=name)
            kinds = effect_kinds.effect_kinds(scored, name, own, gaps, sooner)
            frames["effect_kinds"].append(kinds.assign(experiment=name))

    tables = {name: stack(parts) for name, parts in frames.items()}
    _write(folder, tables)
    write_frame(folder.anova, scored.marked(tables["anova"]))

    results = ComparableWithPaper(study, folder)
    _write(folder, _agreement(results))
    _write(folder, {"claims": verdicts(results)})


def _write(folder: Folder, tables: Mapping[str, pd.DataFrame]) -> None:
    for name, table in tables.items():
        write_frame(folder.statistics / f"{name}.csv", table)


def _test_set(
    scored: ScoredStudy,
    scores: pd.DataFrame,
    experiment: str,
    test_set: str,
    budget: contrasts.Budget | None,
    untrained: list[str],
) -> Tables:
    settings, factors = scored.study.experiments[experiment], scored.factors(experiment)
    parts_of_it = roles.parts(settings, test_set)
    lost_rows = not scored.read_whole(experiment).keys().isdisjoint(parts_of_it)
    for metric, runs in where(scores, test_set=test_set).groupby("metric", sort=False):
        yield from _variance(scored, runs, experiment, str(metric), untrained, lost_rows)

    scores = where(scores, metric=scored.metric(experiment))
    own = where(scores, test_set=test_set)
    compared = comparisons.Comparisons.of(scored, experiment, test_set)
    ranking = accuracy.accuracies(scores, parts_of_it, factors, compared)
    yield "accuracies", ranking.join(compared.leads(), on="label")
    yield "comparisons", compared.pairs()
    diverged = set(where(scored.runs, experiment=experiment, status=DIVERGED)["label"])
    yield "leaders", leader.leader(compared, ranking, scored.study.analysis.margin, diverged)
    family = contrasts.Family(compared.runs, scored.levels(experiment), budget)
    if lost_rows:
        family.leave_out("T")
    yield "contrasts", family.tests(compared)
    yield "pairs", family.pairs(compared)
    yield "m1", models.gains(compared)
    if test_set == roles.ALL:
        return

    (outcomes,) = compared.sets
    yield "breakdown", accuracy.breakdown(compared, ranking)
    yield "baselines", baselines.baselines(compared)
    yield "slices", slices.slices(scored, experiment, test_set, compared)
    yield "answer_labels", parts.answer_labels(compared)
    yield "answer_lengths", parts.answer_lengths(compared)
    yield "mistakes", mistakes.mistakes(outcomes, ranking)
    if own["changed"].notna().any():
        own = own.assign(n=own["compared"])
        changes = accuracy.estimates(own, [test_set], factors, "changed", untrained)
        yield "shuffles", changes.assign(original=own["original"].iloc[0])
    if (similarity := roles.similarities(settings).get(test_set)) is not None:
        for (model, encoding), variant in product(models.TAPAS_PAIR.items(), settings.variants):
            if (label := RunId(experiment, str(encoding), 0, variant).label) in outcomes["label"]:
                sizes = accuracy.by_size(compared, label)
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
    scored: ScoredStudy,
    runs: pd.DataFrame,
    experiment: str,
    metric: str,
    untrained: list[str],
    lost_rows: bool,
) -> Tables:
    factors, terms = scored.factors(experiment), scored.study.terms(experiment)
    table = anova.anova(runs, "accuracy", terms, factors, untrained)
    if lost_rows:
        with_t = table["term"].str.split(":").map(lambda term: "T" in term)
        table.loc[with_t, ["p", "note"]] = float("nan"), LOST_ROWS
    yield "anova", table.assign(metric=metric, p_holm=holm(table["p"].to_numpy()))
    if found := diagnostics.diagnose(runs, "accuracy", terms, factors):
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
