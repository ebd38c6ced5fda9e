"""A table as text, with the cells that a model selected marked."""

from typing import Any

from tabenc.core.table import Table

MOST_ROWS = 40  # of a longer table, only the rows with a selected cell are shown


def marked_table(table: Table, selected: dict[str, Any]) -> str:
    """The table with brackets round the selected cells, and their probabilities beside them."""
    probabilities = {
        tuple(cell): probability
        for cell, probability in zip(selected["cells"], selected["probabilities"], strict=True)
    }
    is_long = len(table.rows) > MOST_ROWS
    numbers = [row for row, _ in probabilities] if is_long else range(1, len(table.rows) + 1)
    lines = [["", *(f" {_printable(name)}" for name in table.header), ""]]
    for row in numbers:
        cells, note = [], ""
        for col, cell in enumerate(map(_printable, table.rows[row - 1]), 1):
            if (row, col) in probabilities:
                note = f"<- {probabilities[row, col]:.0%}"
            cells.append(f"[{cell}]" if (row, col) in probabilities else f" {cell} ")
        lines.append([str(row), *cells, note])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    shown = [" ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    if is_long:
        shown.append(
            f"({len(table.rows) - len(numbers):,} rows with no selected cell are left out)"
        )
    return "\n".join([*shown, f"operation: {selected['operation']}"])


def _printable(cell: str) -> str:
    return "".join(character if character.isprintable() else " " for character in cell)
