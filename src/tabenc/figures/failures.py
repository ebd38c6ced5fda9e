"""Tables of how answers go wrong."""

import json
from typing import Any

import pandas as pd

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.figures.drawn import (
    A_RUN,
    NONE,
    Block,
    Drawn,
    LacksDataError,
    by_place,
    estimate,
    in_variant,
    number,
    spaced,
    with_shortcut,
)
from tabenc.figures.intervals import over
from tabenc.scoring.scored_study import FINISHED, where

LONGEST = 300  # characters of a question or an answer


def limit_baseline(results: AnalysedStudy) -> Drawn:
    data = results["accuracies"].dropna(subset="limit_baseline")
    if data.empty:
        raise LacksDataError("a compositional test set")
    rows = [
        [
            results.label(place),
            spaced(own["label"].iloc[0]),
            number(own["limit_baseline"].iloc[0]),
            estimate(next(own.itertuples())),
            f"{(own['low'] > own['limit_baseline']).sum()} of {len(own)}"
            if own["low"].notna().any()
            else NONE,
        ]
        for place, own in by_place(data)
    ]
    header = ["Test set", "Best encoding", "Baseline", "Best accuracy", "Intervals above baseline"]
    note = f"{over(results, data)} They are not corrected for the number of encodings."
    return Drawn(data, blocks=[Block("", header, rows, labels=2)], note=note)


def shuffles(results: AnalysedStudy) -> Drawn:
    data = results["shuffles"]
    if data.empty:
        raise LacksDataError(
            "a test set with shuffle: rows or columns, beside the same one without"
        )
    blocks = []
    for place, own in by_place(data):
        original = own["original"].iloc[0]
        before, after = (
            results.at("accuracies", (place[0], name)).set_index("label")["value"]
            for name in (original, place[1])
        )
        rows = [
            [spaced(row.label), estimate(row), number(before[row.label]), number(after[row.label])]
            for row in own.sort_values(["value", "label"]).itertuples()
        ]
        twin = with_shortcut(results, (place[0], original), original)
        title = f"{with_shortcut(results, place)} against {twin}, {own['n'].iloc[0]:,} questions"
        header = ["Encoding", "Answers changed", "Accuracy before", "Accuracy after"]
        blocks.append(Block(title, header, rows))
    return Drawn(data, blocks=blocks, note=over(results, data))


def sample_errors(results: AnalysedStudy) -> Drawn:
    if not results.sizes():
        raise LacksDataError(A_RUN)
    errors = [
        error
        for name in results.sizes()
        for test_set in results.study.experiments[name].data.test
        for error in results.errors(name, test_set, _first(results, name))
    ]
    if not errors:
        raise LacksDataError("a wrong answer, and the encoding that ranks first gave none")
    shown = set(results.key_places()) & {(e["experiment"], e["test_set"]) for e in errors}
    blocks = []
    for error in errors:
        place = error["experiment"], error["test_set"]
        if shown and place not in shown:
            continue
        header, *rows = error["table"]
        size = f"{error['rows']} rows and {error['columns']} columns"
        size = size if (error["rows"], error["columns"]) != (len(rows), len(header)) else ""
        lines = [
            f"{results.label(place)}, {spaced(error['label'])}, seed {error['seed']}",
            f"Question: {_clip(error['question'])}",
            f"Right answer: {_listed(error['answers'])}",
            _given(error),
            f"Mistake: {error['mistake']}",
            *([f"This is a corner of a table of {size}."] if size else []),
            *([f"The model lost the last {n} rows."] if (n := error["dropped_rows"]) else []),
        ]
        blocks.append(Block("\n".join(lines), header, rows, labels=len(header)))
    data = pd.DataFrame(errors)
    for column in ("answers", "prediction", "table"):
        data[column] = [json.dumps(value, ensure_ascii=False) for value in data[column]]
    return Drawn(data, blocks=blocks)


def _first(results: AnalysedStudy, experiment: str) -> str:
    """The label of the encoding that ranks first on the experiment's headline set."""
    return str(results.at("accuracies", results.headline(experiment))["label"].iloc[0])


def _given(error: dict[str, Any]) -> str:
    given, text = _listed(error["prediction"]), json.dumps(error["text"], ensure_ascii=False)
    if error["text"] is None:
        return f"Given: {given}"
    if error["prediction"]:
        return f"Given: {given}, as read from {_clip(text)}"
    return f"No answer could be read from: {_clip(text)}"


def _listed(values: list[str]) -> str:
    return _clip(json.dumps(values, ensure_ascii=False))


def _clip(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST else text[:LONGEST] + "…"


def shortened(results: AnalysedStudy) -> Drawn:
    if results.scores.empty:
        raise LacksDataError(A_RUN)
    records: list[dict[str, Any]] = []
    for (name, variant), runs in where(results.runs, status=FINISHED).groupby(
        ["experiment", "variant"], sort=False
    ):
        model = results.model(name, variant)
        longest = float("nan") if model.server else model.max_tokens
        shared = {"experiment": name, "variant": variant, "max_tokens": longest}
        if len(trained := runs["train_shortened"].dropna()):
            counts = {"fewest": trained.min(), "most": trained.max()}
            records.append(shared | counts | {"test_set": "(training)"})
        for place, scores in by_place(where(results.scores, experiment=name, variant=variant)):
            inputs, answers = scores["shortened"], scores["cut_answers"]
            records.append(
                shared
                | {"test_set": place[1], "examples": scores["n"].max()}
                | {"fewest": inputs.min(), "most": inputs.max()}
                | {"max_answer_tokens": model.max_answer_tokens}
                | {"fewest_cut": answers.min(), "most_cut": answers.max()}
            )
    columns = ["experiment", "variant", "test_set", "max_tokens", "examples", "fewest", "most"]
    data = pd.DataFrame(records, columns=[*columns, "max_answer_tokens", "fewest_cut", "most_cut"])
    rows = [
        [
            in_variant(results.label((row.experiment, row.test_set)), row.variant),
            number(row.examples, ",.0f"),
            number(row.max_tokens, ",.0f"),
            _range(row.fewest, row.most),
            number(100 * row.most / row.examples),
            number(row.max_answer_tokens, ",.0f"),
            _range(row.fewest_cut, row.most_cut),
        ]
        for row in data.itertuples()
    ]
    header = ["Data", "Examples", "max_tokens", "Shortened", "At most (%)"]
    return Drawn(data, blocks=[Block("", [*header, "max_answer_tokens", "Cut answers"], rows)])


def _range(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(number(end, ",.0f") for end in (low, high)))
