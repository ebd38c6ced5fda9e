"""Answers from SQLite. An empty cell is NULL, and a NULL in the result is left out."""

import sqlite3
import threading
from contextlib import closing
from itertools import count
from operator import itemgetter

from tabenc.core.table import Table

# The most steps of SQLite's virtual machine that a query from a file may take.
MAX_STEPS = 20_000_000
MAX_BYTES = 100_000  # the most bytes in one value of such a query


def _answers(result: sqlite3.Cursor) -> list[str]:
    return [str(cell) for row in result for cell in row if cell is not None]


class _Scratch(threading.local):
    """A reusable table `w` for each width, since creating one takes as long as five queries."""

    def __init__(self) -> None:
        self.tables: dict[int, tuple[sqlite3.Cursor, list[str], str]] = {}

    def table(self, width: int) -> tuple[sqlite3.Cursor, list[str], str]:
        if width not in self.tables:
            names = [f"C{i}" for i in range(width)]
            cursor = sqlite3.connect(":memory:").cursor()
            cursor.execute(f"CREATE TABLE w ({', '.join(f'{name} INTEGER' for name in names)})")
            self.tables[width] = cursor, names, f"INSERT INTO w VALUES ({', '.join('?' * width)})"
        return self.tables[width]


_scratch = _Scratch()


def run_generated(table: Table, query: str, names: int) -> list[str]:
    """Answer a built-in template, whose header is among the first `names` of C0, C1…

    The table in SQLite has all of those columns, so `SELECT *` would be wrong here.
    """
    cursor, columns, insert = _scratch.table(max(names, 2))  # itemgetter needs two for a tuple
    place = {name: i for i, name in enumerate(table.header)}
    spread = itemgetter(*[place.get(name, 0) for name in columns])  # unused columns get filler
    rows = [row if all(row) else [cell or None for cell in row] for row in table.rows]
    cursor.execute("DELETE FROM w")
    cursor.executemany(insert, map(spread, rows))
    return _answers(cursor.execute(query))


def is_query(question: str) -> bool:
    return question.lstrip()[:7].lower().split() == ["select"]


def run_untrusted(table: Table, query: str) -> list[str] | None:
    """Answer a query from a file, or return None if it is not one short SELECT on `w`."""
    try:
        return run_select(table, query) if is_query(query) else None
    except (sqlite3.Error, ValueError):
        return None


def run_select(table: Table, query: str) -> list[str]:
    """Answer a query on exactly this table. Anything but one short SELECT is a sqlite3.Error."""
    if not is_query(query):
        raise sqlite3.ProgrammingError("it does not begin with SELECT")
    columns = ", ".join('"{}" NUMERIC'.format(name.replace('"', '""')) for name in table.header)
    allowed = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
    steps = count(step=1000)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE w ({columns})")
        database.executemany(
            f"INSERT INTO w VALUES ({', '.join('?' * len(table.header))})",
            ([cell or None for cell in row] for row in table.rows),
        )
        database.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in allowed else sqlite3.SQLITE_DENY
        )
        database.set_progress_handler(lambda: next(steps) > MAX_STEPS, 1000)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_BYTES)
        return _answers(database.execute(query))
