"""How fast each encoding learns, and at what cost."""

from collections.abc import Iterator
from itertools import cycle
from textwrap import fill

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.figures import style
from tabenc.figures.drawn import (
    A_RUN,
    Drawn,
    LacksDataError,
    by_place,
    confounding,
    number,
    spaced,
    with_shortcut,
)
from tabenc.scoring.scored_study import FINISHED, MODEL, RUN, stack, where

TRAINING = "runs that were trained"
MEAN = "a level's curve"
NAMED = 6  # the most points that are labelled in a panel


def _by_factor(
    results: AnalysedStudy, label: str
) -> tuple[Figure, Iterator[tuple[Axes, str, str]]]:
    """A panel for each factor that varies in each main experiment."""
    cases = []
    for name in results.main_experiments():
        runs = where(results.runs, experiment=name, status=FINISHED)
        varying = [factor for factor in results.factors(name) if runs[factor].nunique() > 1]
        cases += [(name, factor) for factor in varying or ["M"]]
    if not cases:
        raise LacksDataError(A_RUN)
    if not results.runs["steps_taken"].any():
        raise LacksDataError(TRAINING)
    figure, panels = style.panels(len(cases), 3 if len(cases) < 7 else 5, 2.3, sharey=True)
    style.label_rows(panels, label)
    for axes, (name, factor) in zip(panels, cases, strict=True):
        style.title(axes, f"{name}: {factor}" if len(results.study.experiments) > 1 else factor)
        axes.set(xlabel="Steps", ylim=(-3, 103))
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(axis="y")
    return figure, ((axes, *case) for axes, case in zip(panels, cases, strict=True))


def _short(text: str) -> str:
    return fill(text, 18)


def _legend_below(axes: Axes, across: int) -> None:
    axes.legend(
        loc="upper left",
        bbox_to_anchor=(-0.02, -0.22),
        ncols=across,
        handlelength=1,
        columnspacing=0.8,
        handletextpad=0.4,
        labelspacing=0.2,
        borderpad=0,
    )


def learning_curves(results: AnalysedStudy) -> Drawn:
    figure, panels = _by_factor(results, "Validation accuracy (%)")
    finished = where(results.runs, status=FINISHED)
    finished = finished[finished["experiment"].isin(results.main_experiments())]
    data = finished[["experiment", *MODEL, *results.factors(), "seed"]].merge(
        results.curves, on=RUN
    )
    if set(data["experiment"]) != set(finished["experiment"]):
        raise LacksDataError("runs that were validated during training")
    colours, threshold = style.palette(results), results.study.analysis.threshold
    for axes, name, factor in panels:
        own = where(data, experiment=name)
        runs = own.pivot(index="step", columns=["label", "seed"], values="validation_accuracy")
        means = runs.ffill().T.groupby("label").mean()
        ends, steps = own.groupby("label")["step"].max(), runs.index.to_numpy()
        levels = own.groupby("label")[factor].first()
        lines = [np.c_[steps, row][steps <= ends[label]] for label, row in means.iterrows()]
        faint = max(0.15, min(0.5, 6 / len(lines)))
        shades = [colours[level] for level in levels]
        axes.add_collection(LineCollection(lines, colors=shades, linewidths=0.6, alpha=faint))
        for level in results.ordered(factor, levels):
            looks = {"color": colours[level], "lw": 1.8, "marker": "o" if len(steps) < 3 else ""}
            mean = means[levels == level].mean().to_numpy()
            sns.lineplot(x=steps, y=mean, errorbar=None, label=_short(level), ax=axes, **looks)
        axes.axhline(threshold, color=style.GREY, lw=0.8, ls=":")
        axes.axhline(results.validation_shortcut(name), **style.SHORTCUT)
        axes.set_xlim(0, max(steps.max(), 1) * 1.03)
        _legend_below(
            axes, max(1, (13 if len(figure.axes) < 7 else 7) // (1 + levels.str.len().max()))
        )
    last = data.sort_values("step").groupby(RUN)["validation_accuracy"].last()
    shortcuts = {name: results.validation_shortcut(name) for name in data["experiment"].unique()}
    return Drawn(
        data.assign(shortcut=data["experiment"].map(shortcuts)),
        figure,
        note=f"The dotted line is the threshold, {threshold:g}%.",
        warning="The dashed line is the best shortcut on the validation set. "
        f"{confounding(results, finished, MEAN)}".strip(),
        alt=f"The runs end at {number(last.min())} to {number(last.max())}.",
    )


def steps_to_threshold(results: AnalysedStudy) -> Drawn:
    figure, panels = _by_factor(results, "Runs that have reached it (%)")
    data = results["speed"][results["speed"]["experiment"].isin(results.main_experiments())]
    colours, threshold = style.palette(results), results.study.analysis.threshold
    if data["reached_at"].isna().all():
        raise LacksDataError(
            f"a run that reaches {threshold:g}% validation accuracy, and all {len(data)} fell "
            "short: train longer, or lower analysis.threshold"
        )
    for axes, name, factor in panels:
        experiment, own = results.study.experiments[name], where(data, experiment=name)
        for level in results.ordered(factor, own[factor]):
            runs = own[own[factor] == level]
            budget = max(experiment.at(variant).recipe.steps for variant in runs["variant"])
            reached = runs["reached_at"].dropna().value_counts().sort_index().cumsum()
            share = 100 * np.r_[0, reached] / len(runs)
            label = _short(f"{level}: {runs['reached_at'].isna().sum()} of {len(runs)}")
            x, y = np.r_[0, reached.index, budget], np.r_[share, share[-1]]
            looks = {"drawstyle": "steps-post", "color": colours[level], "lw": 1.4, "label": label}
            sns.lineplot(x=x, y=y, estimator=None, sort=False, ax=axes, **looks)
        _legend_below(axes, 1)
    lines = max(len(axes.get_lines()) for axes in figure.axes)
    figure.set_figheight(figure.get_figheight() * (1 + 0.04 * lines))
    return Drawn(
        data,
        figure,
        warning=f"The legend counts the runs that never reach {threshold:g}%. "
        f"{confounding(results, data, MEAN)}".strip(),
        alt=f"{data['reached_at'].count()} of {len(data)} runs reach {threshold:g}%.",
    )


def compute(results: AnalysedStudy) -> Drawn:
    if not (places := results.headlines()):
        raise LacksDataError(A_RUN)
    if not results.runs["steps_taken"].any():
        raise LacksDataError(TRAINING)
    costs = results.runs[[*RUN, "M", "steps_taken", "training_seconds", "hardware"]]
    data = stack([results.run_scores(p).assign(shortcut=results.shortcut(p)) for p in places])
    data = data.merge(costs, on=RUN)
    colours = style.palette(results)
    markers = dict(zip(data["hardware"].unique(), cycle(style.MARKERS)))
    figure, panels = style.panels(len(places), 1, 2.6, sharey=True)
    names: list[str] = []
    for axes, (place, runs) in zip(panels, by_place(data), strict=True):
        longest = runs["training_seconds"].max()
        unit, size = ("hours", 3600) if longest > 7200 else ("seconds", 1)
        runs = runs.assign(time=runs["training_seconds"] / size).sort_values("time")
        fronts = []
        for hardware, own in runs.groupby("hardware"):
            looks = {"marker": markers[hardware], "s": 20 if len(runs) < 100 else 10, "alpha": 0.8}
            style.points(axes, own, "time", "accuracy", colours, **looks)
            fronts.append(
                front := own[own["accuracy"] > own["accuracy"].cummax().shift().fillna(-1)]
            )
            axes.step(front["time"], front["accuracy"], where="post", color=style.GREY, lw=0.8)
        names += _name(axes, stack(fronts).nlargest(NAMED, "accuracy"))[:1]
        axes.axhline(results.shortcut(place), **style.SHORTCUT)
        axes.set(xlabel=f"Training time ({unit})", ylabel="Accuracy (%)", ylim=(-3, 103))
        axes.grid()
        style.title(axes, with_shortcut(results, place))
    entries = [style.key(mask, colours[mask]) for mask in results.ordered("M", data["M"])]
    entries.append(style.shortcut_key())
    if len(markers) > 1:
        entries += [style.key(name[:30], style.GREY, marker) for name, marker in markers.items()]
    style.legend(figure, entries, across=8 if len(markers) == 1 else 4)
    alt = f"The most accurate run is {' and '.join(names)}."
    return Drawn(data, figure, note=f"Hardware: {'; '.join(markers)}.", alt=alt)


def _name(axes: Axes, runs: pd.DataFrame) -> list[str]:
    """Write the runs' names beside the panel, each with a line to its point, and return them."""
    names = [f"{spaced(run.label)}, seed {run.seed}" for run in runs.itertuples()]
    line = {"arrowstyle": "-", "color": style.GREY, "lw": 0.5, "ls": ":", "relpos": (0, 0.5)}
    for rank, (name, run) in enumerate(zip(names, runs.itertuples(), strict=True)):
        point, place = (run.time, run.accuracy), (1.03, 1 - (rank + 0.5) / NAMED)
        text = fill(name, 40, max_lines=2, break_on_hyphens=False)
        axes.annotate(text, point, place, "data", "axes fraction", line, va="center", size=7)
    return names
