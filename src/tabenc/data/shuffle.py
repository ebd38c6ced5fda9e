"""The same table with its rows or columns in another order."""

from tabenc.core.table import Selection, Table
from tabenc.data.draws import Draws


def shuffled(table: Table, axis: str, key: str) -> Table:
    """`axis` is `rows` or `columns`. The order depends on `key` and the table's size alone."""
    order = _order(table, axis, key)
    if axis == "rows":
        return Table(table.header, [table.rows[i] for i in order])
    header, *rows = ([row[i] for i in order] for row in [table.header, *table.rows])
    return Table(header, rows)


def moved(selection: Selection, table: Table, axis: str, key: str) -> Selection:
    """The selection of the same cells, once the table is `shuffled`."""
    order = _order(table, axis, key)
    if axis == "columns":
        return selection._replace(column=order.index(selection.column))
    selected = set(selection.rows)
    return selection._replace(rows=tuple(new for new, old in enumerate(order) if old in selected))


def _order(table: Table, axis: str, key: str) -> list[int]:
    count = len(table.rows if axis == "rows" else table.header)
    return Draws(f"shuffle/{key}").reordering(count)
