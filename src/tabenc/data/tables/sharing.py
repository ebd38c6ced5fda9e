"""One copy of each table, so that memory grows with the tables and not with their questions."""

from collections.abc import Iterable
from dataclasses import replace

from tabenc.core.table import Example, Table

LARGE = 500  # a table with fewer cells is not worth the time that it takes to find equal rows


class TablePool:
    """The distinct tables seen so far. Large ones share rows and cells with shuffled copies."""

    def __init__(self) -> None:
        # By the hash of their cells, since a key that held the cells would be another copy.
        self._tables: dict[int, Table] = {}
        self._rows: dict[int, list[str]] = {}
        self._cells: dict[str, str] = {}
        self._large: set[int] = set()  # the ids of the large tables, which are slow to hash again

    def shared(self, table: Table) -> Table:
        """The first table that was met with these cells."""
        if id(table) in self._large:
            return table
        key = hash((*table.header, *map(tuple, table.rows)))
        if self._tables.get(key) != table:
            if len(table.header) * len(table.rows) >= LARGE:
                table.rows[:] = map(self._shared_row, table.rows)
                self._large.add(id(table))
            self._tables[key] = table
        return self._tables[key]

    def _shared_row(self, row: list[str]) -> list[str]:
        key = hash(tuple(row))
        if self._rows.get(key) != row:
            self._rows[key] = list(map(self._cells.setdefault, row, row))
        return self._rows[key]


def with_shared_tables(examples: Iterable[Example]) -> list[Example]:
    """The examples, in which equal tables are replaced by one shared object."""
    pool, found = TablePool(), []
    for example in examples:
        table = pool.shared(example.table)
        found.append(example if table is example.table else replace(example, table=table))
    return found
