"""The same table with its rows or columns in another order."""

from tabenc.core.table import Table
from tabenc.data.draws import Draws


def shuffled(table: Table, axis: str, key: str) -> Table:
    """`axis` is `rows` or `columns`. The order depends on `key` and the table's size alone."""
    draws = Draws(f"shuffle/{key}")
    if axis == "rows":
        return Table(table.header, [table.rows[i] for i in draws.reordering(len(table.rows))])
    order = draws.reordering(len(table.header))
    header, *rows = ([row[i] for i in order] for row in [table.header, *table.rows])
    return Table(header, rows)
