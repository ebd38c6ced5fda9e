"""A header of several rows, as pandas writes columns that have several levels.

,2019,2019,2020,2020        The corner stands above the index. It is blank, or names the levels.
,Men,Women,Men,Women
Region,,,,                  This row is there if the index has a name.
North,10,12,11,14
"""

import re
from itertools import pairwise, product, takewhile
from math import prod
from typing import NamedTuple

MOST_LEVELS = 5
SAMPLE = 10  # rows of data that a level is compared with
# A name has a letter and is not a number such as 1e-05, or else it is a year.
NAME = re.compile(r"(?s)^(?![+-]?[\d.]+[eE][+-]?\d+$).*[^\W\d]|^(19|20)\d\d$")
Rows = list[list[str]]


class Header(NamedTuple):
    names: list[str]  # each column's, as in `2019 Men`
    depth: int  # the number of rows that it takes
    sure: bool  # False if the rows below the first could equally be data


def stacked_header(rows: Rows) -> Header | None:
    """The header that the first rows make together. None if the first row alone is the header."""
    rows = [[cell.strip() for cell in row] for row in rows[: MOST_LEVELS + 1 + SAMPLE]]
    if len(rows) < 3 or len(set(map(len, rows))) > 1:
        return None
    rules = _above_index_names, _under_a_blank_corner, _under_repeated_names
    found = (rule(version) for version in (rows, _with_spans_filled(rows)) for rule in rules)
    return next(filter(None, found), None)


def _with_spans_filled(rows: Rows) -> Rows:
    """With each name repeated in the blanks to its right, which merged cells leave in CSV."""
    spans = (index for index, (name, after) in enumerate(pairwise(rows[0])) if name and not after)
    start = next(spans, None)
    if start is None or not any(rows[0][1:]):  # a first cell alone is a title
        return rows
    last = next((n for n, row in enumerate(rows[:MOST_LEVELS]) if all(row[start:])), 0)
    filled = [list(row) for row in rows[:last]]
    for row, index in product(filled, range(start + 1, len(rows[0]))):
        row[index] = row[index] or row[index - 1]
    return filled + rows[last:]


def _above_index_names(rows: Rows) -> Header | None:
    """Levels that end in a row which names the index, and has no other cell."""
    for depth in range(2, min(MOST_LEVELS + 1, len(rows) - 1)):
        corner = max(index for index, cell in enumerate(rows[depth], 1) if cell or index == 1)
        above, levels = [row[:corner] for row in rows[:depth]], [r[corner:] for r in rows[:depth]]
        if not all(row[:1] and row[0] for row in levels) or not all(levels[0]):
            continue
        if any(sum(map(bool, row)) > 1 for row in above):
            continue
        data = [row[corner:] for row in rows[depth + 1 :]]
        header = Header(rows[depth][:corner] + _joined(levels), depth + 1, sure=True)
        blank_corner, named = not any(map(any, above)), _named(levels)
        # A row of data with no values looks like the index's names. So does a section's heading.
        only_such_row = all(map(any, data))
        if not _repeats(levels[0]):
            if blank_corner and named and only_such_row:
                return header
            continue
        stands_out = _stands_out(levels[-1], data)
        if blank_corner or _crossed(levels) or (stands_out and not _repeats(levels[-1])):
            return header._replace(sure=only_such_row)
        if stands_out or named:
            return header._replace(sure=False)
    return None


def _under_a_blank_corner(rows: Rows) -> Header | None:
    """Levels beside an index with no name, whose labels begin below them."""
    corner = len(list(takewhile(lambda cell: not cell, rows[0])))
    levels = [row[corner:] for row in takewhile(lambda row: not any(row[:corner]), rows)]
    if not corner or not 1 < len(levels) < min(MOST_LEVELS + 1, len(rows)) or not all(levels[0]):
        return None
    body = rows[len(levels) :]
    # A column of marks, or one that only says `Total`, has a blank corner too.
    labelled = len(body) > 1 and all(any(row[:corner]) for row in body)
    columns = range(corner, len(rows[0]))
    above_numbers = any(_stands_out_in(index, rows, len(levels)) for index in columns)
    header = Header([""] * corner + _joined(levels), len(levels), sure=True)
    if labelled and _named(levels) and above_numbers:
        return header
    if not _repeats(levels[0]):
        return None
    return header._replace(sure=_crossed(levels) or (labelled and _repeats(_joined(levels[:-1]))))


def _under_repeated_names(rows: Rows) -> Header | None:
    """Levels that tell apart the columns which share a name in the first row."""
    first = rows[0]
    shared = [index for index, name in enumerate(first) if name and first.count(name) > 1]
    if not shared:
        return None
    cut = [[row[index] for index in shared] for row in rows]
    depths = range(2, min(MOST_LEVELS + 1, len(rows)))
    depth = next((n for n in depths if not _repeats(_joined(cut[:n]))), None)
    if depth is None or not all(map(all, cut[:depth])):
        return None
    while depth + 1 in depths and all(cut[depth]) and _all_stand_out(rows, depth + 1):
        depth += 1
    levels, data = cut[:depth], cut[depth:]
    # After `reset_index`, the index's name has nothing under it.
    gap = bool(first[0]) and 0 not in shared and not rows[1][0] and all(r[0] for r in rows[depth:])
    others = [index for index, cell in enumerate(rows[depth - 1]) if cell and index not in shared]
    if not gap and not all(NAME.search(rows[depth - 1][index]) for index in others):
        return None
    crossed, stands_out = _crossed(levels), _stands_out(levels[-1], data)
    # Under `Player,Set,Set`, the row `Ann,W,L` has names above numbers, but `Ann` is data.
    sure = _all_stand_out(rows, depth) or (crossed and (stands_out or gap))
    sure = sure or (gap and _named(rows[:depth]))
    if sure or stands_out or gap or crossed:
        return Header(_joined(rows[:depth]), depth, sure)
    return None


def _joined(levels: Rows) -> list[str]:
    return [" ".join(filter(None, names)) for names in zip(*levels, strict=True)]


def _named(levels: Rows) -> bool:
    """Whether the levels below the first hold only names."""
    return all(NAME.search(cell) for row in levels[1:] for cell in row if cell)


def _repeats(names: list[str]) -> bool:
    return len(set(names)) < len(names)


def _crossed(levels: Rows) -> bool:
    """Whether the columns are every combination of the levels' names, as in a pivot table."""
    counts = [len(set(level)) for level in levels]
    whole = prod(counts) == len(levels[0]) and not _repeats(_joined(levels))
    return whole and sum(count > 1 for count in counts) > 1


def _stands_out(level: list[str], data: Rows) -> bool:
    """Whether it has a name in each column, and the data below it only numbers."""
    cells = [cell for row in data for cell in row if cell]
    return bool(cells) and all(map(NAME.search, level)) and not any(map(NAME.search, cells))


def _stands_out_in(column: int, rows: Rows, depth: int) -> bool:
    """Whether the last of `depth` levels has a name in this column, above only numbers."""
    return _stands_out([rows[depth - 1][column]], [[row[column]] for row in rows[depth:]])


def _all_stand_out(rows: Rows, depth: int) -> bool:
    """Whether the last of `depth` levels has only names, and the data below them only numbers."""
    columns = [index for index, cell in enumerate(rows[depth - 1]) if cell]
    level, *data = ([row[index] for index in columns] for row in rows[depth - 1 :])
    return _stands_out(level, data)
