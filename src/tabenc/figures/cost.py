"""What each way of writing a table costs in tokens, beside its accuracy."""

from collections.abc import Iterator

import pandas as pd

from tabenc.analysis import roles
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.run import WORDS
from tabenc.encoding.layouts import LAYOUTS
from tabenc.figures.drawn import Block, Drawn, LacksDataError, by_place, number, with_shortcut
from tabenc.scoring.scored_study import stack, where
from tabenc.tokens.tokenizer import WORDS_IN_A_FORMAT

HEADER = ["T", "Runs", "Tokens", "Against the fewest", "Accuracy", "Worst run", "Best run"]
SHARES = {"shortened": "Lost rows (%)", "unread_answers": "Unread (%)"}


def token_cost(results: AnalysedStudy) -> Drawn:
    frames = []
    for name, test_set in results.places(list(results.sizes())):
        runs = where(results.scores, experiment=name, test_set=test_set)
        runs = where(runs, metric=results.metric(name))
        if test_set == roles.ALL or (layouts := runs["T"].nunique()) < 2:
            continue
        others = [factor for factor in results.factors(name) if factor != "T"]
        runs = runs[runs.groupby([*others, "seed"])["T"].transform("size") == layouts]
        means = runs.groupby(["experiment", "test_set", "T"]).agg(
            runs=("accuracy", "size"),
            mean_tokens=("mean_tokens", "mean"),
            accuracy=("accuracy", "mean"),
            worst=("accuracy", "min"),
            best=("accuracy", "max"),
            unread_answers=("unread_answers", "sum"),
            shortened=("shortened", "sum"),
            answers=("n", "sum"),
        )
        means["shortcut"] = results.shortcut((name, test_set))
        frames.append(means.reset_index().sort_values("mean_tokens"))
    if (data := stack(frames)).empty:
        raise LacksDataError("runs that differ in T alone, at every level of T in their experiment")
    shares = {column: title for column, title in SHARES.items() if data[column].any()}
    blocks = []
    for place, own in by_place(data):
        rows = [
            [
                row["T"],
                str(row["runs"]),
                number(row["mean_tokens"], ",.0f"),
                number(row["mean_tokens"] / own["mean_tokens"].min(), ".2f") + "×",
                *(number(row[column]) for column in ("accuracy", "worst", "best")),
                *(number(100 * row[column] / row["answers"]) for column in shares),
            ]
            for _, row in own.iterrows()
        ]
        blocks.append(Block(with_shortcut(results, place), [*HEADER, *shares.values()], rows))
    return Drawn(data, blocks=blocks, warning=" ".join(_warnings(results, data)))


def _warnings(results: AnalysedStudy, data: pd.DataFrame) -> Iterator[str]:
    if data["shortened"].any():
        yield "Where tables lost rows to fit max_tokens, a gap may come from that and not from T."
    for name, own in data.groupby("experiment"):
        in_words = results.study.experiments[str(name)].model.tokenizer_name == WORDS
        if in_words and any(LAYOUTS[layout].lines for layout in own["T"]):
            yield f"In {name}, {WORDS_IN_A_FORMAT}."
