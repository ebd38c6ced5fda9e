"""Look-ups with decoys: each value of the condition also stands where the query does not ask.

All the decoys of a query are in one column. With `every_row`, that holds the same cells as the
condition's column, so only the query tells which of the two is meant, and which value.
"""

from dataclasses import dataclass

from tabenc.core.errors import TabencError
from tabenc.data.draws import Draws
from tabenc.data.synthetic import cells
from tabenc.data.synthetic.settings import Settings, too_few_tables

Rows = list[list[int]]


@dataclass(frozen=True)
class Lookup:
    """The places of a look-up's three columns, and the distinct values that it seeks."""

    selected: int
    compared: int
    decoys: int
    values: list[int]


def draw(
    settings: Settings, key: str, height: int, header: list[str], repetition: float, template: str
) -> tuple[Rows, str]:
    """A table of the wanted split, and a query of that template whose decoys it holds."""
    draws = Draws(f"{key}/decoys")
    every_row = settings.decoys == "every_row"
    place = _place_in_every_row if every_row else _place_sought_values
    for rows in cells.candidates(settings, key, height, len(header), repetition):
        selected, compared, third = draws.sample(range(len(header)), 3)
        present = [row[compared] for row in rows if row[compared] != cells.EMPTY]
        count = draws.choice((1, 2, 3)) if template == "in" else 1
        values = [draws.choice(present) for _ in range(count)]
        lookup = Lookup(selected, compared, third, list(dict.fromkeys(values)))
        if place(rows, lookup, draws) and cells.split_of(rows) == settings.split:
            if every_row:  # by a coin, so that nothing in the table can favour either
                compared = draws.choice((compared, third))
            listed = ", ".join(map(str, values))
            test = f"IN ({listed})" if template == "in" else f"= {listed}"
            return rows, f"SELECT {header[selected]} FROM w WHERE {header[compared]} {test}"
    raise TabencError(too_few_tables(height, len(header), settings.values))


def _place_sought_values(rows: Rows, lookup: Lookup, draws: Draws) -> bool:
    """Whether each value that is sought could be written into a row that does not match."""
    # A row with no cell to select would add nothing to a wrong answer.
    free = [
        row
        for row in rows
        if row[lookup.compared] not in lookup.values and row[lookup.selected] != cells.EMPTY
    ]
    if len(free) < len(lookup.values):
        return False
    for row, value in zip(draws.sample(free, len(lookup.values)), lookup.values, strict=True):
        row[lookup.decoys] = value
    return True


def _place_in_every_row(rows: Rows, lookup: Lookup, draws: Draws) -> bool:
    """Whether the condition's cells could be written into the decoys' column, in other rows.

    The rows stand in a ring, grouped by their value, and those that match are one group. Each takes
    the value of a row so far along the ring that it is of another group.
    """
    groups: dict[int, Rows] = {}
    for row in draws.sample(rows, len(rows)):
        row[lookup.decoys] = cells.EMPTY
        if (value := row[lookup.compared]) != cells.EMPTY:
            groups.setdefault(lookup.values[0] if value in lookup.values else value, []).append(row)
    ring = [row for group in groups.values() for row in group]
    largest = max(map(len, groups.values()))
    if 2 * largest > len(ring):
        return False
    shift = draws.choice(range(largest, len(ring) - largest + 1))
    for row, source in zip(ring, ring[shift:] + ring[:shift], strict=True):
        row[lookup.decoys] = source[lookup.compared]
    answering = [row for row in rows if row[lookup.selected] != cells.EMPTY]
    return all(
        {row[column] for row in answering} >= set(lookup.values)
        for column in (lookup.compared, lookup.decoys)
    )
