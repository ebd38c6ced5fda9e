"""How fast each encoding learns, and at what cost."""

from collections.abc import Iterator
from itertools import cycle
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from tabenc.analysis.stored import Results
from tabenc.figures import style
from tabenc.figures.drawn import A_RUN, Drawn, Needs, by_place, with_shortcut
from tabenc.scoring.stored import FINISHED, MODEL, RUN, stack, where

TRAINING = "runs that were trained"


def _by_factor(results: Results, label: str) -> tuple[Figure, Iterator[tuple[Axes, str, str]]]:
    """A panel for each factor that varies in each main experiment."""
    cases = []
    for name in results.main_experiments():
        runs = where(results.runs, experiment=name, status=FINISHED)
        varying = [factor for factor in results.factors(name) if runs[factor].nunique() > 1]
        cases += [(name, factor) for factor in varying or ["M"]]
    if not cases:
        raise Needs(A_RUN)
    if not results.runs["steps_taken"].any():
        raise Needs(TRAINING)
    figure, panels = style.panels(len(cases), 5, 3.1, sharey=True)
    style.label_rows(panels, label)
    for axes, (name, factor) in zip(panels, cases, strict=True):
        style.title(axes, f"{name}: {factor}" if len(results.study.experiments) > 1 else factor)
        axes.set(xlabel="Steps", ylim=(-3, 103))
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(axis="y")
    return figure, ((axes, *case) for axes, case in zip(panels, cases, strict=True))


def _short(text: str) -> str:
    return fill(text, 22)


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


def learning_curves(results: Results) -> Drawn:
    figure, panels = _by_factor(results, "Validation accuracy (%)")
    finished = where(results.runs, status=FINISHED)
    finished = finished[finished["experiment"].isin(results.main_experiments())]
    data = finished[["experiment", *MODEL, *results.factors(), "seed"]].merge(
        results.curves, on=RUN
    )
    if set(data["experiment"]) != set(finished["experiment"]):
        raise Needs("runs that were validated during training")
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
            mean, marker = means[levels == level].mean(), "o" if len(steps) < 3 else ""
            axes.plot(steps, mean, color=colours[level], lw=2, marker=marker, label=_short(level))
        axes.axhline(threshold, color=style.GREY, lw=0.8, ls=":")
        axes.axhline(results.validation_shortcut(name), **style.SHORTCUT)
        axes.set_xlim(0, max(steps.max(), 1) * 1.03)
        _legend_below(axes, max(1, 9 // (1 + levels.str.len().max())))
    shortcuts = {name: results.validation_shortcut(name) for name in data["experiment"].unique()}
    return Drawn(
        data.assign(shortcut=data["experiment"].map(shortcuts)),
        figure,
        note=f"The dotted line is the threshold, {threshold:g}%.",
        warning="The dashed line is the best shortcut on the validation set.",
    )


def steps_to_threshold(results: Results) -> Drawn:
    figure, panels = _by_factor(results, "Runs that have reached it (%)")
    data = results["speed"][results["speed"]["experiment"].isin(results.main_experiments())]
    colours, threshold = style.palette(results), results.study.analysis.threshold
    if data["reached_at"].isna().all():
        raise Needs(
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
            label = _short(f"{level}: {runs['reached_at'].isna().sum()} of {len(runs)} never")
            points = np.r_[0, reached.index, budget], np.r_[share, share[-1]]
            axes.step(*points, where="post", color=colours[level], lw=1.6, label=label)
        _legend_below(axes, 1)
    lines = max(len(axes.get_lines()) for axes in figure.axes)
    figure.set_figheight(figure.get_figheight() * (1 + 0.04 * lines))
    return Drawn(data, figure, note=f"The threshold is {threshold:g}%.")


def compute(results: Results) -> Drawn:
    if not (places := results.headlines()):
        raise Needs(A_RUN)
    if not results.runs["steps_taken"].any():
        raise Needs(TRAINING)
    costs = results.runs[[*RUN, "M", "steps_taken", "training_seconds", "hardware"]]
    data = stack([results.run_scores(p).assign(shortcut=results.shortcut(p)) for p in places])
    data = data.merge(costs, on=RUN)
    colours = style.palette(results)
    markers = dict(zip(data["hardware"].unique(), cycle(style.MARKERS)))
    figure, panels = style.panels(len(places), 2, 3.3)
    for axes, (place, runs) in zip(panels, by_place(data), strict=True):
        longest = runs["training_seconds"].max()
        unit, size = ("hours", 3600) if longest > 7200 else ("seconds", 1)
        runs = runs.assign(time=runs["training_seconds"] / size).sort_values("time")
        for hardware, own in runs.groupby("hardware"):
            shades, marker = [colours[mask] for mask in own["M"]], markers[hardware]
            area = 26 if len(runs) < 100 else 12
            axes.scatter(own["time"], own["accuracy"], area, shades, marker=marker, alpha=0.8, lw=0)
            front = own[own["accuracy"] == own["accuracy"].cummax()]
            axes.step(front["time"], front["accuracy"], where="post", color=style.GREY, lw=0.8)
        axes.axhline(results.shortcut(place), **style.SHORTCUT)
        axes.set(xlabel=f"Training time ({unit})", ylabel="Accuracy (%)")
        axes.grid()
        style.title(axes, with_shortcut(results, place))
    entries = [style.key(mask, colours[mask]) for mask in results.ordered("M", data["M"])]
    entries.append(style.shortcut_key())
    if len(markers) > 1:
        entries += [style.key(name[:30], style.GREY, marker) for name, marker in markers.items()]
    style.legend(figure, entries, across=8 if len(markers) == 1 else 4)
    return Drawn(data, figure, note=f"Hardware: {'; '.join(markers)}.")
