"""How fast each encoding learns."""

from collections.abc import Iterator
from textwrap import fill

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from scipy.stats import CensoredData, ecdf

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.figures import style
from tabenc.figures.drawn import A_RUN, Drawn, LacksDataError, confounding, number
from tabenc.figures.scale import count
from tabenc.figures.speed import caveats
from tabenc.scoring.improving import PLATEAU, STATES, WITH_THE_BEST
from tabenc.scoring.scored_study import FINISHED, MODEL, RUN, where

TRAINING = "runs that were trained"
MEAN = "a level's curve"
MOST_LINES = 120  # with more runs than this, a thin line is the mean of an encoding's seeds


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
    names = ["experiment", *MODEL, *results.factors(), "seed"]
    data = finished[names].merge(results.curves, on=RUN)
    data = data.merge(finished[[*RUN, "convergence"]], on=RUN)
    if set(data["experiment"]) != set(finished["experiment"]):
        raise LacksDataError("runs that were validated during training")
    colours, threshold = style.palette(results), results.study.analysis.threshold
    each_run = finished.groupby("experiment").size().max() <= MOST_LINES
    last = data.sort_values("step").groupby(RUN).tail(1)
    for axes, name, factor in panels:
        own = where(data, experiment=name)
        runs = own.pivot(index="step", columns=["label", "seed"], values="validation_accuracy")
        means, steps = runs.ffill().T.groupby("label").mean(), runs.index.to_numpy()
        levels = own.groupby("label")[factor].first()
        thin = runs.T.droplevel("seed") if each_run else means.where(_running(runs))
        lines = [np.c_[steps, row][~np.isnan(row)] for row in thin.to_numpy(float)]
        faint = max(0.15, min(0.5, 12 / len(lines)))
        shades = [colours[level] for level in levels[thin.index]]
        axes.add_collection(LineCollection(lines, colors=shades, linewidths=0.6, alpha=faint))
        if each_run and len(stuck := where(last, experiment=name, convergence=PLATEAU)):
            ends = stuck["step"], stuck["validation_accuracy"]
            shades = [colours[level] for level in stuck[factor]]
            axes.scatter(*ends, 12, shades, marker="x", linewidths=0.7, zorder=3)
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
    crosses = each_run and (last["convergence"] == PLATEAU).any()
    warnings = [
        "The dashed line is the best shortcut on the validation set.",
        "A cross ends a run on a plateau." * bool(crosses),
        confounding(results, finished, MEAN),
    ]
    worst, best = last["validation_accuracy"].agg(["min", "max"])
    shortcuts = {name: results.validation_shortcut(name) for name in data["experiment"].unique()}
    return Drawn(
        data.assign(shortcut=data["experiment"].map(shortcuts)),
        figure,
        note=f"A thin line is {'a run' if each_run else 'the mean of the seeds of an encoding'}. "
        f"The dotted line is the threshold, {threshold:g}%. {_endings(finished)}".strip(),
        warning=" ".join(filter(None, warnings)),
        alt=f"The runs end at {number(worst)} to {number(best)}.",
    )


def _running(runs: pd.DataFrame) -> pd.DataFrame:
    """Whether any seed of each label was validated at each step, from a table of steps by runs."""
    return runs.notna().T.groupby("label").any()


def _endings(runs: pd.DataFrame) -> str:
    """The sentences that count how the runs ended."""
    states = runs["convergence"].value_counts().reindex(STATES).dropna()
    if states.empty:
        return ""
    counts = ", ".join(f"{n:,.0f} {state}" for state, n in states.items())
    text = f"How the {count(len(runs), 'run')} ended: {counts}."
    if PLATEAU in states or WITH_THE_BEST in states:
        text += (
            " Only a run at the ceiling has converged: one that is flat below it may yet jump, and"
            " a falling learning rate flattens any curve."
        )
    return text


def steps_to_threshold(results: AnalysedStudy) -> Drawn:
    threshold = results.study.analysis.threshold
    figure, panels = _by_factor(results, "Runs that have reached it (%)")
    data = results["speed"][results["speed"]["experiment"].isin(results.main_experiments())]
    colours = style.palette(results)
    if data["reached_at"].isna().all():
        raise LacksDataError(
            f"a run that reaches {threshold:g}% validation accuracy, and all {len(data)} fell "
            "short: train longer, or lower analysis.threshold"
        )
    for axes, name, factor in panels:
        own = where(data, experiment=name)
        for level in results.ordered(factor, own[factor]):
            runs = own[own[factor] == level]
            label = _short(f"{level}: {runs['reached_at'].count()} of {len(runs)}")
            axes.plot(*share_reached(runs), color=colours[level], lw=1.4, label=label)
        if len(own):
            _legend_below(axes, 1)
    lines = max(len(axes.get_lines()) for axes in figure.axes)
    figure.set_figheight(figure.get_figheight() * (1 + 0.04 * lines))
    warnings = [
        f"The legend counts the runs that reach {threshold:g}% on validation.",
        *caveats(results, data["experiment"].unique()),
        confounding(results, data, MEAN),
    ]
    return Drawn(
        data,
        figure,
        warning=" ".join(filter(None, warnings)),
        alt=f"{data['reached_at'].count()} of {len(data)} runs reach {threshold:g}%.",
    )


def share_reached(runs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Some steps, and Kaplan and Meier's percentage of runs that have got there by each.

    They are the validations around every passage, so a straight line spans each unseen stretch.
    """
    never = runs["reached_at"].isna()
    times = CensoredData(runs["reached_at"][~never], right=runs["budget"][never])
    known = runs.loc[~never, ["below_at", "reached_at"]].to_numpy().ravel()
    steps = np.unique(np.r_[0, known, runs["budget"].max()])
    return steps, 100 * ecdf(times).cdf.evaluate(steps)
