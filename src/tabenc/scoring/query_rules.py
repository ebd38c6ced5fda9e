"""Rules that answer an SQL query by doing only part of what it asks.

Each returns None for a question that it does not apply to.
"""

import re
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

from tabenc.core.table import Table
from tabenc.data.synthetic.sql import is_query, run_untrusted
from tabenc.scoring.metrics import Value, value_of

_QUERY = re.compile(
    r"\s*select\s+(?P<column>\w+)\s+from\s+w(?:\s+where\s(?P<where>.*?))?"
    r"(?:\slimit\s+(?P<limit>\d+))?[\s;]*",
    re.IGNORECASE | re.DOTALL,
)
_COMPARED = re.compile(
    r"(\w+)\s*(?:[!=<>]|\s(?:not\s+)?(?:in|between|like|glob|is)\b)", re.IGNORECASE
)
_TEXT, _NUMBER = r"'(?:[^']|'')*'", r"-?\d+(?:\.\d+)?"
_VALUE = re.compile(rf"{_TEXT}|(?<![\w.]){_NUMBER}\b")
# A column, and the value, list or subquery that it must equal or differ from.
_CONDITION = re.compile(
    r"\b(?P<column>\w+)(?:\s*==?|\s+in\b|(?P<negated>\s*!=|\s*<>|\s+not\s+in\b))"
    rf"\s*(?P<values>{_TEXT}|{_NUMBER}|\((?:{_TEXT}|[^()'])*\))",
    re.IGNORECASE,
)
_ONLY_CONNECTIVES = re.compile(r"(?:[\s()]|and|or|not)*", re.IGNORECASE)
# For each column, the rows in which it holds a wanted value, each with that value.
Matches = list[dict[int, Value]]
_QUOTED = r'"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]'
_NAME = re.compile(
    rf"{_TEXT}|(?P<table>\bfrom\s+(?:{_QUOTED}|[\w.-]+))|(?P<quoted>{_QUOTED})", re.IGNORECASE
)
T = TypeVar("T")


def _with_plain_names(rule: Callable[[Table, str], T | None]) -> Callable[[Table, str], T | None]:
    """The rule for a query as users write it: on a table of any name, and with quoted columns."""

    @wraps(rule)
    def renamed(table: Table, question: str) -> T | None:
        if not is_query(question):
            return None
        header, names = list(table.header), _names(table)

        def plain(match: re.Match[str]) -> str:
            if not match["quoted"]:
                return "FROM w" if match["table"] else match[0]
            name = match[0][1:-1].replace('""', '"')
            if name.lower() not in names:  # SQLite takes it for text
                return "'{}'".format(name.replace("'", "''"))
            place = names.index(name.lower())
            header[place] = f"quoted_column_{place}"
            return header[place]

        question = _NAME.sub(plain, question)
        return rule(Table(header, table.rows), question)

    return renamed


@_with_plain_names
def ignore_where(table: Table, question: str) -> list[str] | None:
    """A guess at a query's answer that never looks at the rows which its conditions pick."""
    if not (parsed := _parse(table, question)):
        return None
    query, selected = parsed
    answer = [row[selected] for row in table.rows if row[selected]]
    if (where := query["where"]) and "!=" not in where:
        values = _values(where)
        answer = values if _compared(where) == {query["column"].lower()} else answer[: len(values)]
    return answer[: int(query["limit"])] if query["limit"] else answer


@_with_plain_names
def guess_column(table: Table, question: str) -> list[str] | None:
    """A guess that finds the rows which a query picks, but not the column to answer from.

    Unless all conditions are on the selected column, it takes one that none is on. A decoy is never
    in the selected column, so it takes the first with the fewest of the values in the other rows.
    """
    if not (parsed := _parse(table, question)) or not (place := selected_cells(table, question)):
        return None
    (rows, column), names, where = place, _names(table), parsed[0]["where"] or ""
    sought, others = set(map(value_of, _values(where))), set(range(len(table.rows))) - set(rows)

    def decoys(at: int) -> int:
        return len(sought.intersection(value_of(table.rows[row][at]) for row in others))

    if (compared := _compared(where)) - {names[column]}:
        free = [at for at, name in enumerate(names) if name not in compared]
        column = min(free, key=decoys, default=0)
    return [table.rows[row][column] for row in rows if table.rows[row][column]]


@_with_plain_names
def guess_value(table: Table, question: str) -> list[str] | None:
    """A look-up's answer if it sought those values of its condition's column that have decoys.

    It only counts the query's values, and takes the decoys from the column that has just enough.
    """
    if not (parsed := _parse(table, question)):
        return None
    query, selected = parsed
    if not query["where"]:
        return ignore_where(table, question)
    if (compared := _looked_up(table, query)) is None:
        return None
    count = len(_values(query["where"]))
    keys = [value_of(row[compared]) for row in table.rows]

    def with_decoys_in(column: int) -> list[Value]:
        pairs = zip(table.rows, keys, strict=True)
        decoys = {value for row, key in pairs if (value := value_of(row[column])) != key}
        return [key for key in dict.fromkeys(keys) if key in decoys and key != ""]

    others = [at for at in range(len(table.header)) if at not in (selected, compared)]
    found = map(with_decoys_in, others)
    best = min(found, key=lambda own: (len(own) < count, abs(len(own) - count)), default=[])
    rows = [row for row, key in zip(table.rows, keys, strict=True) if key in best[:count]]
    rows = rows[: int(query["limit"])] if query["limit"] else rows
    return [row[selected] for row in rows if row[selected]]


@_with_plain_names
def is_lookup(table: Table, question: str) -> bool:
    """Whether the question is a query whose one condition is `=` or `IN`, on another column."""
    parsed = _parse(table, question)
    return bool(parsed and parsed[0]["where"] and _looked_up(table, parsed[0]) is not None)


@_with_plain_names
def seek_anywhere(table: Table, question: str) -> list[str] | None:
    """The query's answer if a condition's values may stand in any column but the selected one."""
    return _seek(table, question, lambda matches: matches)


@_with_plain_names
def seek_in_one_column(table: Table, question: str) -> list[str] | None:
    """Like `seek_anywhere`, in the first of the columns that hold most of a condition's values."""

    def likeliest(matches: Matches) -> Matches:
        return sorted(matches, key=lambda rows: (-len(set(rows.values())), -len(rows)))[:1]

    return _seek(table, question, likeliest)


@_with_plain_names
def selected_cells(table: Table, question: str) -> tuple[list[int], int] | None:
    """The rows and the column of a query's answer, if it selects one column."""
    if not (parsed := _parse(table, question)):
        return None
    query, selected = parsed
    rows = _rows(table, question[query.end("column") :])
    return None if rows is None else (rows, selected)


def _seek(table: Table, question: str, choose: Callable[[Matches], Matches]) -> list[str] | None:
    """The query's answer if each condition is tested on the columns that `choose` keeps.

    A condition on the selected column is tested there. AND, OR, negation and LIMIT are obeyed.
    """
    if not (parsed := _parse(table, question)):
        return None
    (query, selected), width = parsed, len(table.header)
    if not _ONLY_CONNECTIVES.fullmatch(_CONDITION.sub(" ", query["where"] or "")):
        return None
    cells = [[value_of(row[column]) for row in table.rows] for column in range(width)]

    def as_rows(condition: re.Match[str]) -> str:
        wanted = set(map(value_of, _values(condition["values"])))
        on_selected = condition["column"].lower() == query["column"].lower()
        columns = [column for column in range(width) if (column == selected) == on_selected]
        matches = [
            {number: value for number, value in enumerate(cells[column], 1) if value in wanted}
            for column in columns
        ]
        numbers = ", ".join(map(str, sorted(set().union(*choose(matches)))))
        # The plus sign keeps SQLite from using its index, which would change the rows' order.
        return f"+_rowid_ {'NOT IN' if condition['negated'] else 'IN'} ({numbers})"

    clauses = _CONDITION.sub(as_rows, question[query.end("column") :])
    if (rows := _rows_by_number(len(table.rows), clauses)) is None:
        return None
    return [table.rows[row][selected] for row in rows if table.rows[row][selected]]


@lru_cache(maxsize=2**12)
def _rows_by_number(height: int, clauses: str) -> list[int] | None:
    """Like `_rows`, for conditions on the rows' numbers alone. Many queries share theirs."""
    return _rows(Table(["unused"], [[""]] * height), clauses)


def _rows(table: Table, clauses: str) -> list[int] | None:
    """The rows that a query picks, from its clauses after the selected column."""
    picked = run_untrusted(table, f"SELECT _rowid_{clauses}")
    rows = {str(row + 1): row for row in range(len(table.rows))}
    if picked is None or not rows.keys() >= set(picked):
        return None
    return [rows[number] for number in picked]


def _parse(table: Table, question: str) -> tuple[re.Match[str], int] | None:
    """The parts of a query that selects one column, and that column's place."""
    query, names = _QUERY.fullmatch(question), _names(table)
    if not query or query["column"].lower() not in names:
        return None
    return query, names.index(query["column"].lower())


def _looked_up(table: Table, query: re.Match[str]) -> int | None:
    """The place of the column in which a look-up seeks its values."""
    condition, names = _CONDITION.fullmatch(query["where"].strip()), _names(table)
    if not condition or condition["negated"]:
        return None
    name = condition["column"].lower()
    return names.index(name) if name in names and name != query["column"].lower() else None


def _names(table: Table) -> list[str]:
    return [name.lower() for name in table.header]


def _compared(where: str) -> set[str]:
    return {name.lower() for name in _COMPARED.findall(re.sub(_TEXT, "''", where))}


def _values(sql: str) -> list[str]:
    """The distinct texts and numbers that are written in it."""
    written = dict.fromkeys(_VALUE.findall(sql))
    return [one[1:-1].replace("''", "'") if one[0] == "'" else one for one in written]
