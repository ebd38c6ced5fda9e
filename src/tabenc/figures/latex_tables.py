"""Tables for a paper: a float that fits a column or a page, and the whole as a longtable."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tabenc.figures.drawn import Block, Strong
from tabenc.figures.formats import latex, printable

# In points, for a two-column article with margins of an inch, on A4 or on letter paper.
COLUMN, PAGE, HEIGHT = 220.0, 450.0, 570.0
GAP = 6.0  # between two columns
SIZE, CAPTION_SIZE, LEADING = 8.5, 10.0, 1.2  # Computer Modern is wider at 8 points than at 10
LONGEST_WORD = 24  # characters; a longer one may break anywhere
FIRST_ROWS = 10  # of a long block, in the short form
# An upper bound of each character's width, in em.
EMS = {
    **dict.fromkeys(" .,:;!'|il[]()-fjtr", 0.39),
    **dict.fromkeys("0123456789acegoszJ*–?/†", 0.51),
    **dict.fromkeys("bdhknpquvxy", 0.56),
    **dict.fromkeys("MW—…", 1.03),
}
WIDE, BOLD = 0.84, 1.17
SETUP = r"\footnotesize\setlength{\tabcolsep}{3pt}"


class Fitted(NamedTuple):
    block: Block
    widths: list[float]  # of its columns, without the gaps


def as_float(stem: str, caption: str, notes: str, blocks: Sequence[Block]) -> tuple[str, bool]:
    """The LaTeX of a table that fits a page, and whether that holds all of it."""
    if all(_unwrapped(block) <= COLUMN for block in blocks):
        parts = _fit(blocks, COLUMN)
        if _height(caption, notes, parts, COLUMN) <= HEIGHT:
            return _float("table", stem, caption, notes, parts), True
    parts = _fit(blocks, PAGE)
    if _height(caption, notes, parts, PAGE) <= HEIGHT:
        return _float("table*", stem, caption, notes, parts), True
    for parts in _shortened_versions(blocks):
        shortened = f"Shortened{_left_out(blocks, parts)}: {stem}_full.tex has the whole. {notes}"
        if _height(caption, shortened, parts, PAGE) <= HEIGHT:
            break
    return _float("table*", stem, caption, shortened, parts), False


def as_longtable(stem: str, caption: str, notes: str, blocks: Sequence[Block]) -> str:
    """The whole table as a longtable, which gets pages of its own in a two-column paper."""
    lines = [
        r"% Needs \usepackage{array,booktabs,longtable}.",
        r"\expandafter\ifx\csname if@twocolumn\expandafter\endcsname\csname iftrue\endcsname",
        r"\onecolumn\let\tabencafter\twocolumn\else\let\tabencafter\relax\fi",
        rf"\begingroup\sloppy{SETUP}\setlength{{\LTcapwidth}}{{\linewidth}}",
    ]
    for number, (block, widths) in enumerate(_fit(blocks, PAGE)):
        head = [r"\toprule", _row(block.header), r"\midrule"]
        if block.title:
            span = rf"\multicolumn{{{len(widths)}}}{{@{{}}l@{{}}}}"
            title = rf"\makebox[0pt][l]{{\parbox[b]{{\linewidth}}{{{_title(block)}}}}}"
            head.insert(0, rf"{span}{{{title}}} \\")
        shares = [rf"\dimexpr{(width + GAP) / PAGE:.3f}\linewidth-2\tabcolsep" for width in widths]
        # Every longtable takes a number, and the parts of one table share theirs.
        lines += [r"\addtocounter{table}{-1}"] * (number > 0)
        lines.append(rf"\begin{{longtable}}[l]{{@{{}}{_columns(block, shares)}@{{}}}}")
        if number == 0:
            named = rf"\tablename~\thetable: {_text(caption)}\label{{tab:{stem}_full}}"
            box = rf"\makebox[0pt][l]{{\parbox[b]{{\linewidth}}{{\normalsize {named}}}}}"
            lines += [rf"\multicolumn{{1}}{{@{{}}l}}{{{box}}} \\[6pt]", *head, r"\endfirsthead"]
        lines += [*head, r"\endhead", *map(_row, block.rows), r"\bottomrule", r"\end{longtable}"]
    return "\n".join([*lines, rf"\noindent {_text(notes)}\par\endgroup\tabencafter", ""])


def _float(kind: str, stem: str, caption: str, notes: str, parts: Sequence[Fitted]) -> str:
    lines = [r"% Needs \usepackage{array,booktabs,graphicx}.", rf"\begin{{{kind}}}[tp]"]
    lines += [rf"\caption{{{_text(caption)}}}\label{{tab:{stem}}}", rf"{SETUP}\raggedright"]
    for block, widths in parts:
        columns = _columns(block, [f"{width:.1f}pt" for width in widths])
        lines += [r"\medskip", *[rf"{_title(block)}\par\smallskip"] * bool(block.title)]
        # The table is scaled down if the page is narrower or the font wider than assumed.
        lines.append(r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%")
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _row(block.header), r"\midrule"]
        lines += [*map(_row, block.rows), r"\bottomrule", r"\end{tabular}}\par"]
    return "\n".join([*lines, rf"\medskip {_text(notes)}\par", rf"\end{{{kind}}}", ""])


def _shortened_versions(blocks: Sequence[Block]) -> Iterator[list[Fitted]]:
    """Ever shorter versions of the table.

    First the long blocks lose their last rows, then the last blocks are dropped, and finally the
    first block loses rows.
    """
    parts = _fit([_cut(b, FIRST_ROWS) if len(b.rows) > 2 * FIRST_ROWS else b for b in blocks], PAGE)
    for count in range(len(parts), 0, -1):
        yield parts[:count]
    for rows in range(min(len(blocks[0].rows), 2 * FIRST_ROWS), 0, -1):
        yield _fit([_cut(blocks[0], rows)], PAGE)[:1]


def _left_out(blocks: Sequence[Block], kept: Sequence[Fitted]) -> str:
    def names(some: Iterable[Block]) -> dict[str, None]:
        return dict.fromkeys(block.title.partition("\n")[0].partition(" (")[0] for block in some)

    lost = [name for name in names(blocks) if name not in names(part.block for part in kept)]
    return f" (without {'; '.join(lost[:8])}{'; …' * (len(lost) > 8)})" * bool(lost)


def _cut(block: Block, rows: int) -> Block:
    if (lost := len(block.rows) - rows - block.footer) <= 0:
        return block
    gap = [f"… {lost:,} more", *[""] * (len(block.header) - 1)]
    return block._replace(rows=[*block.rows[:rows], gap, *block.rows[rows + lost :]])


def _fit(blocks: Sequence[Block], room: float) -> list[Fitted]:
    """The blocks fitted to the available width.

    Text wraps if it must. Columns that still do not fit continue in a block below, which repeats
    the first column.
    """
    parts = []
    for block in blocks:
        least, cells, whole = _needs(block)
        groups = [[0]]
        for column in range(1, len(least)):
            if len(groups[-1]) > 1 and sum(least[[*groups[-1], column]] + GAP) > room:
                groups.append([0])
            groups[-1].append(column)
        for group in groups:
            widths = least[group]
            for wanted in (cells[group], whole[group]):  # headings are the first to wrap
                spare, lacking = max(room - sum(widths + GAP), 0), wanted - widths
                widths = widths + lacking * min(1, spare / max(lacking.sum(), 1e-9))
            header, *rows = ([row[at] for at in group] for row in (block.header, *block.rows))
            labels = sum(at < block.labels for at in group)
            own = block._replace(header=header, rows=rows, labels=labels)
            parts.append(Fitted(own, widths.tolist()))
    return parts


def _needs(block: Block) -> np.ndarray:
    """For each column: its width if all text wraps, if only its heading does, and if none does."""
    found = []
    for number, (heading, *cells) in enumerate(zip(block.header, *block.rows, strict=True)):
        word = max((width for cell in (heading, *cells) for width in _words(cell)), default=SIZE)
        whole = max([word, *map(_width, cells)])
        least = word if number < block.labels else min(whole, max(word, PAGE / 4))
        found.append((least, whole, max(whole, _width(heading))))
    return np.array(found).T


def _unwrapped(block: Block) -> float:
    return float(sum(_needs(block)[1] + GAP))


def _height(caption: str, notes: str, parts: Sequence[Fitted], room: float) -> float:
    lines = _lines(notes, room)
    for block, widths in parts:
        lines += 2.5 + sum(_lines(line, room) for line in block.title.splitlines())
        lines += sum(max(map(_lines, row, widths)) for row in (block.header, *block.rows))
    return LEADING * (8 * lines + CAPTION_SIZE * (2 + _lines(caption, room * SIZE / CAPTION_SIZE)))


def _lines(text: str, room: float) -> float:
    lines, used = 1, -_width(" ")
    for word in _words(text):
        used += _width(" ") + word
        if used > room + 1:
            lines, used = lines + 1, word
    return lines


def _words(text: str) -> Iterator[float]:
    """The width of each stretch that cannot break."""
    for word in printable(text).split():
        for piece in _pieces(word):
            yield _width(Strong(piece) if isinstance(text, Strong) else piece)


def _pieces(word: str) -> list[str]:
    word = unicodedata.normalize("NFC", word)  # or a letter might part from its accent
    unknown = "U+" in latex(word)  # such a character takes the room of its code
    size = 2 if unknown else len(word) if len(word) <= LONGEST_WORD else LONGEST_WORD // 2
    return [word[start : start + size] for start in range(0, len(word), size)]


def _width(text: str) -> float:
    ems = sum(EMS.get(c, WIDE if c.isascii() or "U+" not in latex(c) else 5) for c in text)
    return SIZE * ems * (BOLD if isinstance(text, Strong) else 1)


def _text(text: str) -> str:
    words = (r"\allowbreak{}".join(map(latex, _pieces(word))) for word in printable(text).split())
    return rf"\textbf{{{' '.join(words)}}}" if isinstance(text, Strong) else " ".join(words)


def _title(block: Block) -> str:
    lines = r"\newline{}".join(map(_text, block.title.splitlines()))
    return rf"\raggedright\emph{{{lines}}}"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_text, cells)) + r" \\"


def _columns(block: Block, widths: Sequence[str]) -> str:
    return "".join(
        rf">{{\ragged{'right' if number < block.labels else 'left'}\arraybackslash}}p{{{width}}}"
        for number, width in enumerate(widths)
    )
