"""What a way of writing a table, and a run's training, cost in tokens, beside the accuracy."""

from collections.abc import Iterator
from textwrap import fill

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from tabenc.analysis import roles
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.run import WORDS
from tabenc.encoding.layouts import LAYOUTS
from tabenc.figures import style
from tabenc.figures.drawn import (
    A_RUN,
    Block,
    Drawn,
    LacksDataError,
    by_place,
    estimate,
    number,
    spaced,
    with_shortcut,
)
from tabenc.figures.learning import TRAINING
from tabenc.scoring.scored_study import RUN, WHOLE, stack, where
from tabenc.tokens.tokenizer import WORDS_IN_A_FORMAT

HEADER = ["T", "Runs", "Tokens", "Against the fewest", "Accuracy", "Worst run", "Best run"]
SHARES = {"shortened": "Lost rows (%)", "unread_answers": "Unread (%)", "cut_answers": "Cut (%)"}
NAMED = 6  # the most points that are labelled in a panel
OF_MODEL_SIZE = ("model.backbone", "model.scratch", "model.lora")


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
            mean_reply_tokens=("mean_reply_tokens", "mean"),
            accuracy=("accuracy", "mean"),
            worst=("accuracy", "min"),
            best=("accuracy", "max"),
            unread_answers=("unread_answers", "sum"),
            cut_answers=("cut_answers", "sum"),
            shortened=("shortened", "sum"),
            answers=("n", "sum"),
        )
        means["shortcut"] = results.shortcut((name, test_set))
        frames.append(means.reset_index().sort_values("mean_tokens"))
    if (data := stack(frames)).empty:
        raise LacksDataError("runs that differ in T alone, at every level of T in their experiment")
    shares = {column: title for column, title in SHARES.items() if data[column].any()}
    replies = ["Reply's tokens"] * bool(data["mean_reply_tokens"].notna().any())
    blocks = []
    for place, own in by_place(data):
        models = results.at("accuracies", place).drop_duplicates("T", keep=False)
        alone = {row.T: estimate(row) for row in models.itertuples()}
        rows = [
            [
                row["T"],
                str(row["runs"]),
                number(row["mean_tokens"], ",.0f"),
                number(row["mean_tokens"] / own["mean_tokens"].min(), ".2f") + "×",
                alone.get(row["T"]) or number(row["accuracy"]),
                *(number(row[column]) for column in ("worst", "best")),
                *(number(row["mean_reply_tokens"], ",.0f") for _ in replies),
                *(number(100 * row[column] / row["answers"]) for column in shares),
            ]
            for _, row in own.iterrows()
        ]
        header = [*HEADER, *replies, *shares.values()]
        blocks.append(Block(with_shortcut(results, place), header, rows))
    return Drawn(data, blocks=blocks, warning=" ".join(_warnings(results, data)))


def _warnings(results: AnalysedStudy, data: pd.DataFrame) -> Iterator[str]:
    if data["shortened"].any():
        yield (
            "Where tables lost rows to fit max_tokens, a gap may come from that and not from T. "
            f"A set marked{WHOLE} has only the examples that lost none."
        )
    for name, own in data.groupby("experiment"):
        in_words = results.study.experiments[str(name)].model.tokenizer_name == WORDS
        if in_words and any(LAYOUTS[layout].lines for layout in own["T"]):
            yield f"In {name}, {WORDS_IN_A_FORMAT}."


def compute(results: AnalysedStudy) -> Drawn:
    if not (places := results.headlines()):
        raise LacksDataError(A_RUN)
    if not results.runs["steps_taken"].any():
        raise LacksDataError(TRAINING)
    costs = results.runs[[*RUN, "M", "steps_taken", "training_seconds", "hardware"]]
    tokens = stack([training_tokens(results, name) for name, _ in places])
    data = stack([results.run_scores(p).assign(shortcut=results.shortcut(p)) for p in places])
    data = data.merge(costs, on=RUN).merge(tokens, on=RUN).dropna(subset="tokens")
    if data.empty:
        raise LacksDataError("predictions that record the lengths of their inputs")
    colours, groups = style.palette(results), by_place(data)
    figure, panels = style.panels(len(groups), 1, 2.6, sharey=True)
    names: list[str] = []
    for axes, (place, runs) in zip(panels, groups, strict=True):
        runs = runs.sort_values(["tokens", "accuracy"], ascending=[True, False])
        size = 20 if len(runs) < 100 else 10
        style.points(axes, runs, "tokens", "accuracy", colours, s=size, alpha=0.8, clip_on=False)
        front = runs[runs["accuracy"] > runs["accuracy"].cummax().shift().fillna(-1)]
        axes.step(front["tokens"], front["accuracy"], where="post", color=style.GREY, lw=0.8)
        names += _name(axes, front.nlargest(NAMED, "accuracy"))[:1]
        axes.axhline(results.shortcut(place), **style.SHORTCUT)
        axes.set(xlabel="Input tokens in training (estimated)", ylabel="Accuracy (%)")
        axes.set(xlim=(0, max(1.05 * runs["tokens"].max(), 1)), ylim=(-3, 103))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid()
        style.title(axes, with_shortcut(results, place))
    entries = [style.key(mask, colours[mask]) for mask in results.ordered("M", data["M"])]
    style.legend(figure, [*entries, style.shortcut_key()])
    experiments = [results.study.experiments[name] for (name, _), _ in groups]
    sets = " and ".join(dict.fromkeys(results.learnt_on(name)[1] for (name, _), _ in groups))
    note = f"Lengths are those of {sets}."
    if any(one.init_from for one in experiments):
        note += " The training of the models that runs start from is left out."
    sized = any(key.startswith(OF_MODEL_SIZE) for one in experiments for key in one.sweep)
    return Drawn(
        data,
        figure,
        note=note,
        warning="The models differ in size, and a token costs more in a larger one." * sized,
        alt=f"The most accurate run is {' and '.join(names)}.",
    )


def training_tokens(results: AnalysedStudy, name: str) -> pd.DataFrame:
    """Each finished run's `tokens`: the examples that it trained on, times an input's mean length.

    A run does not record its training inputs' lengths, so those of the test set that shows
    whether it has learnt stand in for them.
    """
    experiment = results.study.experiments[name]
    runs = where(results.scores, experiment=name, test_set=results.learnt_on(name)[1])
    runs = where(runs, metric=results.metric(name))
    runs = runs.merge(results.runs[[*RUN, "steps_taken"]], on=RUN)
    variants = [experiment.at(variant) for variant in runs["variant"]]
    examples = runs["steps_taken"] * [one.recipe.batch_size for one in variants]
    length = runs["mean_tokens"].clip(upper=[one.model.max_tokens for one in variants])
    return runs[RUN].assign(tokens=examples * length)


def _name(axes: Axes, runs: pd.DataFrame) -> list[str]:
    """Write the runs' names beside the panel, each with a line to its point, and return them."""
    names = [f"{spaced(run.label)}, seed {run.seed}" for run in runs.itertuples()]
    line = {"arrowstyle": "-", "color": style.GREY, "lw": 0.5, "ls": ":", "relpos": (0, 0.5)}
    for rank, (name, run) in enumerate(zip(names, runs.itertuples(), strict=True)):
        point, place = (run.tokens, run.accuracy), (1.03, 1 - (rank + 0.5) / NAMED)
        text = fill(name, 40, max_lines=2, break_on_hyphens=False)
        axes.annotate(text, point, place, "data", "axes fraction", line, va="center", size=7)
    return names
