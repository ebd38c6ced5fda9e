"""Put the user's labels in the place of encodings' codes, in whatever a drawer has made.

So a drawer writes codes, and knows nothing of labels. Its data keeps the codes.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from textwrap import fill

from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, FixedLocator

from tabenc.config.analysis import Analysis
from tabenc.figures.drawn import Block, Drawn

Rename = Callable[[str], str]


def labelled(drawn: Drawn, analysis: Analysis) -> Drawn:
    """The item with labels in all that a reader sees. Its figure is changed in place."""
    if not analysis.labels:
        return drawn
    # A drawer may have wrapped its text at one of a code's hyphens.
    codes = "|".join(code.replace("-", "-\n?") for code in analysis.labels_by_code)
    pattern = re.compile(rf"(?<![\w-])(?:{codes})(?![\w-])")

    def rename(text: str) -> str:
        return pattern.sub(lambda code: analysis.display_name(code[0].replace("\n", "")), text)

    if drawn.figure:
        _label_figure(drawn.figure, rename)
    return replace(
        drawn,
        blocks=[_labelled_block(block, rename) for block in drawn.blocks],
        note=rename(drawn.note),
        warning=rename(drawn.warning),
        alt=rename(drawn.alt),
    )


def _labelled_block(block: Block, rename: Rename) -> Block:
    # A cell keeps its type, which says whether it is bold.
    header, *rows = ([type(x)(rename(x)) for x in row] for row in (block.header, *block.rows))
    return block._replace(title=rename(block.title), header=header, rows=rows)


def _label_figure(figure: Figure, rename: Rename) -> None:
    """The layout comes later, and so makes room for the labels."""
    titles = {axes: axes.get_title("left") for axes in figure.axes}
    for text in set(figure.findobj(Text)):
        text.set_text(rename(text.get_text()))
    # The layout makes no room beside a title, so that may not grow wider than it was drawn.
    for axes, before in titles.items():
        if (after := rename(before)) != before:
            width = max(map(len, before.splitlines()))
            lines = (fill(line, width, break_long_words=False) for line in after.splitlines())
            axes.set_title("\n".join(lines))
    # Ticks get their text anew at each drawing, from a formatter that panels may share.
    every = (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis))
    for formatter, axis in {axis.get_major_formatter(): axis for axis in every}.items():
        places = list(axis.get_majorticklocs())
        texts = formatter.format_ticks(places)
        if (renamed := list(map(rename, texts))) != texts:
            axis.set_major_locator(FixedLocator(places))
            axis.set_major_formatter(FixedFormatter(renamed))
