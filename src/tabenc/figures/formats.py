"""Writing for spreadsheets, LaTeX and reStructuredText, so that users' text stays text."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tabenc.figures.drawn import Block, Strong
from tabenc.scoring.stored import write_frame

LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"},
    # After \\, LaTeX reads [ and * as options; - and ` would form ligatures.
    **{"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "`": "{`}"},
    **{"η": r"$\eta$", "ω": r"$\omega$", "²": "$^2$", "×": r"$\times$", "≤": r"$\le$"},
    "†": r"$\dagger$",
    **{"−": "$-$", "–": "--{}", "—": "---{}", "…": r"\dots{}", "·": r"$\cdot$", "±": r"$\pm$"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "æ": r"\ae{}", "’": "'"},
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
LINE = 105  # characters of footnote size that a page's width holds


def write_spreadsheet(path: Path, frame: pd.DataFrame) -> None:
    """A CSV file in which an apostrophe precedes any text that would be read as a formula."""

    def guard(cell: object) -> object:
        formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if formula else cell

    text = {name: frame[name].map(guard) for name in frame.select_dtypes(exclude="number")}
    write_frame(path, frame.assign(**text))


def printable(text: str) -> str:
    """One line with no control characters, which SVG and LaTeX both refuse."""
    return "".join(c for c in " ".join(text.split()) if c.isprintable())


def rst(text: str) -> str:
    """Also safe from Jinja, which Snakemake applies to a caption first."""
    return re.sub(r"([^\w\s]|_)", r"\\\1", printable(text))


def latex(text: str) -> str:
    """A character that pdfLaTeX's fonts lack is written as its code, like U+4E2D."""

    def escape(character: str) -> str:
        if character in LATEX or character.isascii():
            return LATEX.get(character, character)
        letter, *accents = list(unicodedata.normalize("NFD", character))
        if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in ACCENTS:
            return f"\\{ACCENTS[accents[0]]}{{{letter}}}"
        return f"{{[}}U+{ord(character):04X}{{]}}"

    escaped = "".join(map(escape, unicodedata.normalize("NFC", printable(text))))
    return rf"\textbf{{{escaped}}}" if isinstance(text, Strong) else escaped


def latex_tables(stem: str, caption: str, blocks: Sequence[Block]) -> str:
    lines = [r"% Needs \usepackage{array,booktabs,longtable}.", r"\begingroup\footnotesize"]
    lines.append(r"\setlength{\tabcolsep}{3pt}\setlength{\LTcapwidth}{\linewidth}")
    for number, block in enumerate(blocks):
        head = []
        if block.title:
            span = rf"\multicolumn{{{len(block.header)}}}{{p{{0.9\linewidth}}}}"
            head.append(rf"{span}{{\emph{{{latex(block.title)}}}}} \\")
        head += [r"\toprule", _row(block.header), r"\midrule"]
        # Every longtable takes a number, and the parts of one table share theirs.
        lines += [r"\addtocounter{table}{-1}"] * (number > 0)
        lines.append(rf"\begin{{longtable}}{{{_columns(block)}}}")
        if number == 0:
            lines += [rf"\caption{{{latex(caption)}}}\label{{tab:{stem}}} \\", *head]
            lines.append(r"\endfirsthead")
        lines += [*head, r"\endhead", *map(_row, block.rows), r"\bottomrule", r"\end{longtable}"]
    return "\n".join([*lines, r"\endgroup", ""])


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(latex, cells)) + r" \\"


def _columns(block: Block) -> str:
    """Each column's share of the line follows from its text, which wraps if the line is full."""
    wanted = []
    for heading, *cells in zip(block.header, *block.rows, strict=True):
        word = max(map(len, heading.split()), default=0)
        wanted.append(max(min(max(map(len, cells), default=0), 40), word) + 3)
    total = max(sum(wanted), LINE * 0.75)
    return "".join(
        rf">{{\ragged{'right' if number < block.labels else 'left'}\arraybackslash}}"
        rf"p{{\dimexpr{int(1000 * width / total) / 1000}\linewidth-2\tabcolsep}}"
        for number, width in enumerate(wanted)
    )
