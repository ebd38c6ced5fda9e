"""The published models, and the paper's claims."""

from itertools import product

import pandas as pd

from tabenc.analysis import roles
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.claims import NOT_TESTED
from tabenc.analysis.models import NEW
from tabenc.encoding.grid import FACTORS, PUBLISHED
from tabenc.figures.drawn import (
    NONE,
    Block,
    Drawn,
    LacksDataError,
    anchor,
    bounds,
    by_place,
    estimate,
    gather,
    in_variant,
    number,
    p_value,
    unless_labelled,
    with_shortcut,
)
from tabenc.figures.intervals import over
from tabenc.scoring.scored_study import FINISHED, where

MODELS = PUBLISHED | NEW
ACROSS = 3


def table6_models(results: AnalysedStudy) -> Drawn:
    runs = where(results.runs, status=FINISHED)
    finished = runs.loc[runs["steps_taken"] > 0, "encoding"].value_counts()
    data = pd.DataFrame(
        {"model": model, **encoding.levels, "finished_runs": finished.get(str(encoding), 0)}
        for model, encoding in MODELS.items()
    )
    header = ["Model", *FACTORS, "Finished runs here"]
    return Drawn(data, blocks=[Block("", header, data.astype(str).to_numpy().tolist(), labels=6)])


def table4_models(results: AnalysedStudy) -> Drawn:
    names = {str(encoding): model for model, encoding in MODELS.items()}
    needs = f"a run of one of these: {', '.join(f'{e} ({m})' for e, m in names.items())}"
    data = gather(results, "accuracies", list(map(results.headline, results.sizes())), needs)
    data = _of_published_models(results, data.assign(model=data["encoding"].map(names)))
    if data.empty:
        raise LacksDataError(needs)
    groups, blocks = by_place(data), []
    shown = {model: unless_labelled(results, model, encoding) for model, encoding in MODELS.items()}
    for start in range(0, len(groups), ACROSS):
        chunk = groups[start : start + ACROSS]
        cells = [
            {(row.model, row.variant): estimate(row) for row in rows.itertuples()}
            for _, rows in chunk
        ]
        variants = [v for (name, _), _ in chunk for v in results.study.experiments[name].variants]
        rows = [
            [in_variant(shown[key[0]], key[1]), *(column.get(key, NONE) for column in cells)]
            for key in product(MODELS, dict.fromkeys(variants))
            if any(key in column for column in cells)
        ]
        blocks.append(Block("", ["Model", *(with_shortcut(results, p) for p, _ in chunk)], rows))
    return Drawn(data, blocks=blocks, note=over(results, data))


def _of_published_models(results: AnalysedStudy, rows: pd.DataFrame) -> pd.DataFrame:
    names = map(results.published_name, rows["experiment"], rows["encoding"])
    return rows[list(map(bool, names))]


def table7_m1(results: AnalysedStudy) -> Drawn:
    needs = "a published model with and without M1, such as T0-M0-TPE-B0-E1 and T0-M1-TPE-B0-E1"
    places = results.places(list(results.sizes()))
    data = gather(results, "m1", [place for place in places if place[1] != roles.ALL], needs)
    data = data[[not results.study.experiments[x].trains_nothing for x in data["experiment"]]]
    if data.empty:
        raise LacksDataError(needs)
    header = ["Test set", "Over", "Without M1", "With M1", "Gain", "Interval", "Holm p"]
    blocks = []
    for (model, encoding), own in data.groupby(["model", "encoding"], sort=False):
        rows = [
            [
                in_variant(with_shortcut(results, (row.experiment, row.test_set)), row.variant),
                row.resampled,
                number(row.without_m1),
                number(row.with_m1),
                number(row.value, "+.1f"),
                bounds(row, "+.1f"),
                p_value(row.p_holm),
            ]
            for row in own.itertuples()
        ]
        anchors = [
            anchor("table7_m1", (row.experiment, row.test_set), f"{model} {row.variant}".strip())
            for row in own.itertuples()
        ]
        title = f"{model} ({encoding} without M1)"
        blocks.append(Block(title, header, rows, labels=2, anchors=anchors))
    return Drawn(data, blocks=blocks, note=over(results, data))


def claims(results: AnalysedStudy) -> Drawn:
    data = results["claims"]
    rows = [
        [
            f"{row.claim} ({row.section})",
            row.verdict,
            row.evidence,
            NONE if pd.isna(row.experiment) else results.label((row.experiment, row.test_set)),
        ]
        for row in data[data["verdict"] != NOT_TESTED].itertuples()
    ]
    header = ["Claim (section)", "Verdict", "Evidence", "Test set"]
    note = f"The margin for no difference is {results.study.analysis.margin:g} points."
    if untested := len(data) - len(rows):
        note += (
            f" {untested} of the {len(data)} claims were not tested; the CSV says what each needs."
        )
    return Drawn(data, blocks=[Block("", header, rows, labels=4)], note=note)
