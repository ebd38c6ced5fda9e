"""The figures stage: every item of the catalogue, as files."""

from collections.abc import Callable
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib import RcParams
from matplotlib.figure import Figure

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.folder import Folder
from tabenc.config.study import Study
from tabenc.core.files import atomic, write_json, write_text
from tabenc.figures import (
    baselines,
    catalogue,
    cost,
    effects,
    failures,
    formats,
    generalisation,
    inputs,
    latex_tables,
    learning,
    mistakes,
    published,
    ranking,
    restyle,
    scale,
    shortcuts,
    slices,
    speed,
    style,
    variance,
)
from tabenc.figures.catalogue import Item
from tabenc.figures.drawn import Block, Drawn, LacksDataError, Strong
from tabenc.figures.labels import labelled
from tabenc.figures.style_file import Settings
from tabenc.scoring.scored_study import write_frame

# Each function is named after the stem of its item.
DRAWERS: dict[str, Callable[[AnalysedStudy], Drawn]] = {
    function.__name__: function
    for function in (
        *(ranking.ranking, ranking.table3_grid, ranking.table3_values, ranking.accuracies),
        *(shortcuts.shortcuts, shortcuts.hard_examples, baselines.baselines),
        *(mistakes.mistakes, mistakes.mistake_counts, slices.answer_labels, slices.answer_lengths),
        *(variance.table2_anova, variance.effect_sizes),
        *(variance.variance_shares, variance.residuals, variance.diagnostics),
        *(effects.figure2_differences, effects.figure5_differences, effects.contrasts),
        *(effects.figure7_positions_embeddings, effects.table8_bias_mask),
        *(published.table4_models, published.table6_models, published.table7_m1, published.claims),
        *(generalisation.figure4_mixability, generalisation.figure6_agreement),
        *(generalisation.templates, generalisation.table_sizes),
        *(failures.limit_baseline, failures.shuffles, failures.sample_errors, failures.shortened),
        *(learning.learning_curves, learning.steps_to_threshold, cost.compute),
        *(speed.speed_contrasts, speed.effect_kinds),
        *(cost.token_cost, slices.slices),
        *(inputs.figure3_lengths_speedup, inputs.figure8_masks, inputs.figure9_tokens),
    )
}
UNDATED: dict[str, dict[str, None]] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def draw(study: Study, folder: Folder, settings: Settings | None = None) -> None:
    """Write every item, and the index. `settings` are those of the study's style file."""
    results = AnalysedStudy(study, folder)
    with restyle.styled(settings or {}) as own:
        entries = {item.stem: _write(results, item, own) for item in catalogue.ITEMS}
    write_json(catalogue.index(folder), {"format": catalogue.FORMAT, "items": entries})


def draw_one(study: Study, folder: Folder, item: Item, settings: Settings) -> None:
    """Write that item's files as `draw` would, and no others."""
    with restyle.styled(settings) as own:
        _write(AnalysedStudy(study, folder), item, own)


def render(results: AnalysedStudy, item: Item, own: RcParams) -> tuple[Drawn, str, str]:
    """The drawn item, what the study lacks to draw it, and the notice of what was trained."""
    text_scale = restyle.scale(own, "font.size")
    try:
        drawn, needs = labelled(DRAWERS[item.stem](results), results.study.analysis), ""
    except LacksDataError as lack:
        needs = f"Not drawn. This needs {lack}."
        drawn = Drawn(pd.DataFrame({"needs": [str(lack)]}))
        if item.kind == "figure":
            drawn.figure = style.canvas(1.5)
            text = fill(f"{item.title}. {needs}", int(90 / text_scale))
            drawn.figure.text(0.5, 0.5, text, ha="center")
        else:
            drawn.blocks = [Block("", ["Not drawn"], [[f"This needs {lack}."]])]
    used = drawn.experiments or drawn.data.get("experiment", pd.Series()).dropna()
    title, notice = results.study.title or results.folder.name, scale.notice(results, used)
    if notice and not notice.startswith(f"{title}: "):
        notice = f"{title} — {notice}"
    if drawn.figure and (lines := list(filter(None, [drawn.warning, notice]))):
        size = style.SMALLEST * text_scale
        footer = "\n".join(
            style.across_figure(drawn.figure, formats.printable(line), size) for line in lines
        )
        drawn.figure.supxlabel(footer, x=0.008, ha="left", size=style.SMALLEST, color=style.GREY)
        drawn.figure.set_figheight(drawn.figure.get_figheight() + 0.11 * footer.count("\n"))
    if drawn.figure:
        restyle.adjust(drawn.figure, own)
    return drawn, needs, notice


def _write(results: AnalysedStudy, item: Item, own: RcParams) -> dict[str, Any]:
    """Write the item's files, and return its entry in the index."""
    folder = results.folder
    drawn, needs, notice = render(results, item, own)
    note = f"{drawn.note} {drawn.warning}".strip()
    caption = " ".join(filter(None, [f"{item.title}.", item.caption, note, notice]))
    data = results.marked(drawn.data) if "experiment" in drawn.data else drawn.data
    write_frame(item.file(folder, ".csv"), data)
    write_text(item.caption_file(folder), formats.rst(f"{caption} {needs}") + "\n")
    if drawn.figure:
        _save(drawn.figure, item, folder)
    else:
        _typeset(item, f"{note} {notice}", drawn.blocks, folder)
    blocks = [
        block._asdict()
        | {"rows": [[[cell, isinstance(cell, Strong)] for cell in row] for row in block.rows]}
        for block in drawn.blocks
    ]
    return {"needs": needs, "note": note, "notice": notice, "alt": drawn.alt, "blocks": blocks}


def _typeset(item: Item, notes: str, blocks: list[Block], folder: Folder) -> None:
    table = item.stem, f"{item.title}. {item.caption}", notes, blocks
    text, is_whole = latex_tables.as_float(*table)
    write_text(item.file(folder, ".tex"), text)
    if is_whole:
        item.full_file(folder).unlink(missing_ok=True)
    else:
        write_text(item.full_file(folder), latex_tables.as_longtable(*table))


def _save(figure: Figure, item: Item, folder: Folder) -> None:
    # With a layout engine, each format would be drawn twice.
    if figure.axes and (engine := figure.get_layout_engine()):
        engine.execute(figure)
    figure.set_layout_engine(None)
    for suffix, metadata in UNDATED.items():
        with atomic(item.file(folder, suffix)) as scratch:
            figure.savefig(scratch, metadata=metadata)
