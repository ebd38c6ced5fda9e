"""What the models are given: lengths, masks and tokens."""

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
from tabenc.config.run import WORDS
from tabenc.core.table import Table
from tabenc.encoding.coordinates import Role
from tabenc.encoding.layouts import LAYOUTS
from tabenc.encoding.masks import MASKS, allowed
from tabenc.encoding.positions import POSITIONS
from tabenc.figures import style
from tabenc.figures.drawn import A_RUN, Drawn, LacksDataError
from tabenc.scoring.scored_study import stack, where
from tabenc.tokens.sequence import lay_out
from tabenc.tokens.tokenizer import Tokenizer

LINES = ("-", "--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (9, 3)))
SHADES = {Role.GLOBAL: "#DDDDDD", Role.TEXT: "#FFFFFF"}
MARKER = "#EEEEBB"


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
    limits = {one.at(variant).model.max_tokens for one in used for variant in one.variants}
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
    tokenizer = Tokenizer.load(WORDS)
    table = Table(["C1", "C2", "C3"], [["1", "2", "3"], ["4", "5", "6"], ["7", "8", "9"]])
    layout = lay_out(tokenizer, "T2", table, "SELECT C1 FROM w")
    coordinates, colours = layout.coordinates, style.palette(results)
    tokens = np.array([_spelling(tokenizer, token) for token in layout.input_ids])
    starts = np.flatnonzero(coordinates.has(Role.ROW))
    ticks = [2, *(starts + 3)], ["Q", "H", "1", "2", "3"]
    figure, panels = style.panels(len(MASKS), 4, 1.6)
    data = []
    for axes, mask in zip(panels, MASKS, strict=True):
        matrix = np.asarray(allowed(mask, *coordinates.pairs()), int)
        shades = ListedColormap(["#f4f6f8", colours[mask]])
        axes.imshow(matrix, shades, vmin=0, vmax=1, interpolation="none")
        axes.set_title(f"{mask}: {matrix.mean():.0%}")
        axes.set_xticks(*ticks)
        axes.set_yticks(*ticks)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        query, key = np.indices(matrix.shape).reshape(2, -1)
        pairs = {"query": query, "key": key, "query_token": tokens[query], "key_token": tokens[key]}
        data.append(pd.DataFrame({"mask": mask, **pairs, "allowed": matrix.ravel()}))
    note = "Q is the question, H the header, 1 to 3 the rows. A title gives the share allowed."
    alt = f"The masks allow {', '.join(axes.get_title('left') for axes in panels)} of the pairs."
    return Drawn(stack(data), figure, note=note, alt=alt)


def figure9_tokens(results: AnalysedStudy) -> Drawn:
    tokenizer = Tokenizer.load(WORDS)
    table = Table(["C1", "C2"], [["17", "4"], ["52", "9"]])
    frames, levels = [], results.levels()
    schemes = sorted(levels["PE"], key=lambda scheme: scheme != "TPE")
    for markers in levels["T"]:
        if LAYOUTS[markers].lines:
            continue
        layout = lay_out(tokenizer, markers, table, "SELECT C1 FROM w")
        coordinates = layout.coordinates
        frames.append(
            pd.DataFrame(
                {"T": markers, "token": [_spelling(tokenizer, i) for i in layout.input_ids]}
                | {"role": [Role(role).name.lower() for role in coordinates.role]}
                | {"segment": coordinates.in_table.astype(int)}
                | {"row": coordinates.row, "column": coordinates.col}
                | {scheme: POSITIONS[scheme](coordinates) for scheme in schemes}
            )
        )
    lines = ["token", "segment", "row", "column", *schemes]
    figure, panels = style.panels(len(frames), 1, 0.3 + 0.15 * len(lines))
    for axes, frame in zip(panels, frames, strict=True):
        widths = 0.55 + 0.24 * frame["token"].str.len().clip(lower=2)
        centres = widths.cumsum() - widths / 2
        shades = [SHADES.get(Role[role.upper()], MARKER) for role in frame["role"]]
        axes.bar(centres, 1, widths * 0.92, -0.5, color=shades, ec=style.GREY, lw=0.5)
        for y, line in enumerate(lines):
            for x, text in zip(centres, frame[line], strict=True):
                style.mark(axes, x, y, str(text), 7, style.GREY if y else style.INK)
        axes.set_yticks(range(len(lines)), lines)
        axes.set(xticks=[], ylim=(len(lines) - 0.5, -0.7), title=frame["T"].iloc[0])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    widest = max(axes.get_xlim()[1] for axes in panels) / 1.04
    for axes in panels:
        axes.set_xlim(0, widest)
    kinds = {"global": SHADES[Role.GLOBAL], "table text": SHADES[Role.TEXT], "marker": MARKER}
    style.legend(figure, [Patch(fc=c, ec=style.GREY, lw=0.5, label=k) for k, c in kinds.items()])
    note = "The table has header C1, C2 and rows 17, 4 and 52, 9."
    if formats := [level for level in levels["T"] if LAYOUTS[level].lines]:
        note += f" The tokens of {', '.join(formats)} are the model's own: see tabenc encode."
    alt = " ".join(f"{frame['T'].iloc[0]} writes {' '.join(frame['token'])}." for frame in frames)
    return Drawn(stack(frames), figure, note=note, alt=alt)


def _spelling(tokenizer: Tokenizer, token: int) -> str:
    return tokenizer.text([token]).strip() or tokenizer.token(token)
