"""What the models are given: lengths, masks and tokens."""

from collections.abc import Iterator
from itertools import cycle
from textwrap import fill

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from tabenc.analysis import roles
from tabenc.analysis.analysed_study import BENCHMARK, AnalysedStudy, Place
from tabenc.core.table import Table
from tabenc.encoding.coordinates import Coordinates, Role
from tabenc.encoding.masks import allowed
from tabenc.encoding.positions import POSITIONS
from tabenc.figures import style
from tabenc.figures.drawn import A_RUN, Drawn, LacksDataError
from tabenc.figures.sample_inputs import Trained, models_run, read, tokens_in_words
from tabenc.scoring.scored_study import stack, where

LINES = ("-", "--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (9, 3)))
SHADES = {Role.GLOBAL: "#DDDDDD", Role.TEXT: "#FFFFFF"}
MARKER = "#EEEEBB"
ON_A_SHADE = style.SHADES[style.INK]  # the shades stay light under any style
MOST_MASKS = 8  # panels, beyond which each mask is drawn under one layout
STRIP = 30  # the width of a line of tokens, in which a token of two letters takes 1
PROMPT_ENDS = 7  # tokens that are drawn at each end of a long stretch outside the table
NOT_LINES = ["T", "role", "width"]  # the columns of a strip that are not written out


def figure3_lengths_speedup(results: AnalysedStudy) -> Drawn:
    every, timings = results.table("lengths"), results.benchmarks()
    places = _length_places(results)
    lengths = stack([where(every, experiment=name, test_set=test) for name, test in places])
    timed = [] if timings is None else list(timings.groupby("pass"))[::-1]
    if lengths.empty and not timed:
        raise LacksDataError(A_RUN)
    figure = style.canvas(2.4 * (bool(len(lengths)) + bool(timed)) + 0.5)
    spec = figure.add_gridspec(bool(len(lengths)) + bool(timed), max(1, len(timed)))
    data, notes = [], []
    if len(lengths):
        data.append(_lengths(results, figure.add_subplot(spec[0, :]), lengths))
        notes.append(f"Tokenizer: {', '.join(lengths['tokenizer'].unique())}.")
    for column, (name, rows) in enumerate(timed):
        axes = figure.add_subplot(spec[-1, column])
        _speedups(results, axes, rows)
        style.title(axes, f"Attention, {name}, on {rows['hardware'].iloc[0]}", labelled=True)
        data.append(rows)
    if timed:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        settings = ", ".join(f"{key} {rows[key].iloc[0]}" for key in BENCHMARK)
        notes.append(f"Benchmark: {settings}.")
    else:
        notes.append("The speed-up needs the attention benchmark, which this study has not run.")
    alt = (
        f"Inputs have {lengths['tokens'].min()} to {lengths['tokens'].max()} tokens."
        if len(lengths)
        else ""
    )
    return Drawn(stack(data), figure, note=" ".join(notes), alt=alt)


def _length_places(results: AnalysedStudy) -> list[Place]:
    """The test sets whose lengths are plotted: a few, one for each kind of data, with WTQ first."""
    kinds = ("wtq", "wikisql", "in_domain", "structure")
    places = [place for kind in kinds for place in results.in_role(kind)[:1]]
    covered = {name for name, _ in places}
    places += [p for p in results.headlines() if p[0] not in covered and p[1] != roles.ALL]
    return places[:4]


def _lengths(results: AnalysedStudy, axes: Axes, lengths: pd.DataFrame) -> pd.DataFrame:
    colours, curves, keys = style.palette(results), [], []
    groups = lengths.groupby(["experiment", "test_set", "tokenizer"], sort=False)
    for ((name, test_set, tokenizer), rows), line in zip(groups, cycle(LINES)):
        for markers, own in rows.sort_values("tokens").groupby("T"):
            share = 100 * own["examples"].cumsum() / own["examples"].sum()
            curves.append(own.assign(cumulative_percent=share))
            looks = {"stat": "percent", "color": colours[markers], "ls": line, "lw": 1.2}
            sns.ecdfplot(own, x="tokens", weights="examples", ax=axes, **looks)
        label = results.label((name, test_set))
        label += f", {tokenizer}" * (lengths["tokenizer"].nunique() > 1)
        keys.append(style.key(fill(label, 28), style.INK, "", line))
    keys += [style.key(level, colours[level], "s") for level in sorted(lengths["T"].unique())]
    used = [results.study.experiments[name] for name in lengths["experiment"].unique()]
    limits = {variant.model.max_tokens for one in used for variant in one.at_each_variant}
    for limit in sorted(limits):
        if limit <= lengths["tokens"].max():
            axes.axvline(limit, color=style.GREY, lw=0.8)
            text = f" limit {limit:,}"
            axes.text(
                limit, 0, text, size=7, color=style.GREY, rotation=90, ha="right", va="bottom"
            )
    if lengths["tokens"].max() > 8 * lengths["tokens"].min():
        _doubling(axes)
    axes.set(xlabel="Tokens", ylabel="Inputs up to that length (%)", ylim=(0, 102))
    axes.set_title("Input lengths")
    axes.grid()
    axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1))
    return stack(curves)


def _speedups(results: AnalysedStudy, axes: Axes, timings: pd.DataFrame) -> None:
    """Plot the speed-up of tabenc's kernel for each mask, and of the other kernels for M3."""
    colours, lines = style.palette(results), cycle(zip(LINES[1:], "^svDP", strict=True))
    masks = sorted(timings["mask"].dropna().unique())
    compared = "M3" if "M3" in masks else masks[0]
    for (name, mask), rows in timings.sort_values("tokens").groupby(["implementation", "mask"]):
        points = rows["tokens"], rows["speedup"]
        if name.startswith("tabenc"):
            colour = colours.get(mask, style.INK)
            axes.plot(*points, "o-", color=colour, ms=3.5, label=f"{name}, {mask}")
        elif mask == compared:
            line, marker = next(lines)
            label = "flash, no mask" if name == "flash" else f"{name}, {mask}"
            axes.plot(*points, color=style.GREY, ls=line, marker=marker, ms=3.5, lw=1, label=label)
    _doubling(axes)
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}×"))
    axes.set(xlabel="Tokens", ylabel="Speed-up")
    axes.grid()


def _doubling(axes: Axes) -> None:
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_locator(NullLocator())


def figure8_masks(results: AnalysedStudy) -> Drawn:
    every = models_run(results)
    models, colours = _with_distinct_masks(results, every), style.palette(results)
    table = Table(["C1", "C2", "C3"], [["1", "2", "3"], ["4", "5", "6"], ["7", "8", "9"]])
    figure, panels = style.panels(len(models), 4, 1.7)
    data, shares = [], []
    for axes, model, sample in zip(panels, models, read(models, table), strict=True):
        layout, mask, prefix = _mask_of(model)
        matrix = np.asarray(allowed(mask, *sample.coordinates.pairs()), int)
        matrix = np.tril(matrix) if prefix == "causal" else matrix
        shades = ListedColormap(["#f4f6f8", colours[mask]])
        axes.imshow(matrix, shades, vmin=0, vmax=1, interpolation="none")
        axes.set_title(f"{mask}: {matrix.mean():.0%}\n{layout}, {prefix}")
        shares.append(f"{mask} allows {matrix.mean():.0%} under {layout} with {prefix} input")
        ticks = _landmarks(sample.coordinates)
        axes.set_xticks(list(ticks.values()), list(ticks))
        axes.set_yticks(list(ticks.values()), list(ticks))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        query, key = np.indices(matrix.shape).reshape(2, -1)
        pairs = {"query": query, "key": key}
        pairs |= {"query_token": sample.tokens[query], "key_token": sample.tokens[key]}
        given = {"T": layout, "prefix": prefix}
        data.append(pd.DataFrame({"mask": mask, **pairs, "allowed": matrix.ravel(), **given}))
    note = (
        "Q is the question, with the prompt if there is one. T is the table, or H its header and 1 "
        "to 3 its rows. A title gives the share allowed, the level of T and the kind of input."
    )
    if len(models) < len(set(map(_mask_of, every))):
        note += " Each mask is drawn under one of the levels of T that it was run with."
    note += f" {tokens_in_words(models, every)}"
    return Drawn(stack(data), figure, note=note, alt=f"Of all pairs, {'; '.join(shares)}.")


def _mask_of(model: Trained) -> tuple[str, str, str]:
    return model.encoding.T, model.encoding.M, model.settings.prefix


def _with_distinct_masks(results: AnalysedStudy, models: list[Trained]) -> list[Trained]:
    """A model for each layout, mask and kind of input, or for one layout if those are too many."""
    first = {_mask_of(model): model for model in reversed(models)}
    levels = results.levels()
    keys = sorted(first, key=lambda key: (levels["M"].index(key[1]), levels["T"].index(key[0])))
    if len(keys) > MOST_MASKS:
        # The paper draws them under T2, the only layout that all its masks can have.
        chosen = {key[1:]: key for key in sorted(keys, key=lambda key: key[0] == "T2")}
        keys = [key for key in keys if key in chosen.values()]
    return [first[key] for key in keys]


def _landmarks(tokens: Coordinates) -> dict[str, float]:
    """Where the question and each row lie, or the whole table if its rows' labels would collide."""
    places, is_text = np.arange(len(tokens.role)), tokens.has(Role.TEXT)
    inside = places[tokens.in_table]
    question = max(places[: inside[0]], places[inside[-1] + 1 :], key=len).mean()
    rows = {
        str(row or "H"): places[is_text & (tokens.row == row)].mean()
        for row in np.unique(tokens.row[is_text])
    }
    in_order = (np.diff(tokens.row[is_text]) >= 0).all()
    apart = np.diff(sorted([question, *rows.values()])).min() >= len(places) / 14
    return {"Q": question} | (rows if in_order and apart else {"T": inside.mean()})


def figure9_tokens(results: AnalysedStudy) -> Drawn:
    every = models_run(results)
    first = {model.encoding.T: model for model in reversed(every)}
    models = [first[layout] for layout in results.ordered("T", first)]
    table = Table(["C1", "C2"], [["17", "4"], ["52", "9"]])
    frames = []
    for model, (tokens, coordinates) in zip(models, read(models, table), strict=True):
        used = {one.encoding.PE for one in every if one.encoding.T == model.encoding.T}
        schemes = sorted(results.ordered("PE", used), key=lambda scheme: scheme != "TPE")
        frames.append(
            pd.DataFrame(
                {"T": model.encoding.T, "token": tokens}
                | {"role": [Role(role).name.lower() for role in coordinates.role]}
                | {"segment": coordinates.in_table.astype(int)}
                | {"row": coordinates.row, "column": coordinates.col}
                | {scheme: POSITIONS[scheme](coordinates) for scheme in schemes}
            )
        )
    strips = [strip for frame in frames for strip in _strips(frame)]
    heights = [0.15 + 0.13 * len(strip.columns.drop(NOT_LINES)) for strip in strips]
    figure, panels = style.panels(len(strips), 1, heights)
    for axes, strip in zip(panels, strips, strict=True):
        _draw_strip(axes, strip)
    kinds = {"global": SHADES[Role.GLOBAL], "table text": SHADES[Role.TEXT], "marker": MARKER}
    style.legend(figure, [Patch(fc=c, ec=style.GREY, lw=0.5, label=k) for k, c in kinds.items()])
    note = f"The table has header C1, C2 and rows 17, 4 and 52, 9. {tokens_in_words(models, every)}"
    if sum(map(len, strips)) < sum(map(len, frames)):
        note += " The dots stand for the middle of a long prompt, which the CSV has."
    alt = " ".join(f"{frame['T'].iloc[0]} writes {' '.join(frame['token'])}." for frame in frames)
    return Drawn(stack(frames), figure, note=note, alt=alt)


def _strips(tokens: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """An input as text, in parts that fit the figure's width, with each token's `width`."""
    stretches = tokens.groupby(tokens["segment"].diff().ne(0).cumsum())
    depth = np.minimum(stretches.cumcount(), stretches.cumcount(ascending=False))
    hidden = (tokens["role"] == "global") & (depth >= PROMPT_ENDS)
    lines = tokens.columns.drop(["T", "role"])
    shown = tokens.astype(str)
    shown.loc[hidden, lines] = "…"
    shown = shown[~(hidden & hidden.shift(fill_value=False))]
    longest = shown[lines].map(len).max(axis=1).clip(lower=2)
    shown["width"] = 0.4 + 0.3 * longest
    start, used = 0, 0.0
    for number, width in enumerate(shown["width"]):
        if used + width > STRIP and number > start:
            yield shown.iloc[start:number]
            start, used = number, 0.0
        used += width
    yield shown.iloc[start:]


def _draw_strip(axes: Axes, strip: pd.DataFrame) -> None:
    lines, widths = strip.columns.drop(NOT_LINES), strip["width"]
    centres = widths.cumsum() - widths / 2
    shades = [SHADES.get(Role[role.upper()], MARKER) for role in strip["role"]]
    axes.bar(centres, 1, widths - 0.1, -0.5, color=shades, ec=style.GREY, lw=0.5)
    for y, line in enumerate(lines):
        for x, text in zip(centres, strip[line], strict=True):
            style.mark(axes, x, y, text, 7, style.GREY if y else ON_A_SHADE)
    axes.set_yticks(range(len(lines)), list(lines))
    title = "" if strip.index[0] else strip["T"].iloc[0]  # over the first strip of a layout
    axes.set(xticks=[], xlim=(0, STRIP), ylim=(len(lines) - 0.5, -0.7), title=title)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
