# mypy: disable-error-code="no-untyped-def, assignment"
"""B1 within a tile. A token has one bias for each of the seven `plan.BEARINGS` of another to it."""

import triton
import triton.language as tl

from tabenc.attention import split

GLOBAL, HEADER, CELL = map(tl.constexpr, split.ZONES)


@triton.jit
def _relations(row, rules, KEYS: tl.constexpr):
    zone = tl.where(row > 0, CELL, tl.where(row == 0, HEADER, GLOBAL))
    return rules + (2 + 3 * KEYS + zone) * 8


@triton.jit
def load_biases(bias, row, rules, factor, KEYS: tl.constexpr):
    relations, biases = _relations(row, rules, KEYS), ()
    for bearing in tl.static_range(7):
        biases += ((tl.load(bias + tl.load(relations + bearing)) * factor)[:, None],)
    return biases


@triton.jit
def by_bearing(biases, same_row, same_col, other_row, C: tl.constexpr):
    """Each pair's bias."""
    to_global, to_header, to_own_header, to_cell, in_col, in_row, in_cell = biases
    if C.one_col:
        header, cell = to_own_header, tl.where(same_row, in_cell, in_col)
    else:
        header = tl.where(same_col, to_own_header, to_header)
        cell = tl.where(same_col, in_cell, in_row)
        if not C.one_row:
            cell = tl.where(same_row, cell, tl.where(same_col, in_col, to_cell))
    row = other_row[None, :]
    return tl.where(row > 0, cell, tl.where(row == 0, header, to_global))


@triton.jit
def no_gradient(C: tl.constexpr):
    """Four sums for each token and bearing: on tensor cores, one thread holds all terms of each."""
    none = tl.zeros([C.own, 4], tl.float32)
    return none, none, none, none, none, none, none


@triton.jit
def _add(sums, terms, wanted):
    terms *= wanted.to(tl.float32)[None, :]
    return sums + tl.sum(tl.sum(terms.reshape(terms.shape[0], terms.shape[1] // 8, 4, 2), 3), 1)


@triton.jit
def _apart(own, other):
    # As floats, or the compiler keeps the comparisons that chose the bias, and runs out of flags.
    return (own.to(tl.float32)[:, None] != other.to(tl.float32)[None, :]).to(tl.float32)


@triton.jit
def add_gradient(sums, terms, own, mark, C: tl.constexpr):
    """Add each pair's term to the sums of its bearing. `own` and `mark` start with row, column."""
    to_global, to_header, to_own_header, to_cell, in_col, in_row, in_cell = sums
    is_header, is_cell = mark[0] == 0, mark[0] > 0
    other_row = _apart(own[0], mark[0])
    to_global = _add(to_global, terms, mark[0] < 0)
    if not C.one_col:
        across = terms * _apart(own[1], mark[1])
        terms -= across
        to_header = _add(to_header, across, is_header)
        if not C.one_row:
            to_cell = _add(to_cell, across * other_row, is_cell)
            across -= across * other_row
        in_row = _add(in_row, across, is_cell)
    to_own_header = _add(to_own_header, terms, is_header)
    if not C.one_row:
        in_col = _add(in_col, terms * other_row, is_cell)
        terms -= terms * other_row
    in_cell = _add(in_cell, terms, is_cell)
    return to_global, to_header, to_own_header, to_cell, in_col, in_row, in_cell


@triton.jit
def store_gradient(d_bias, sums, row, owned, rules, C: tl.constexpr):
    """One program's total for each relation, filled up to 16."""
    relations, relation = _relations(row, rules, False), tl.arange(0, 16)
    totals = tl.zeros([C.own, 16], tl.float32)
    for bearing in tl.static_range(7):
        theirs = tl.load(relations + bearing, owned, -1)[:, None] == relation[None, :]
        totals += tl.where(theirs, tl.sum(sums[bearing], 1)[:, None], 0.0)
    tl.store(d_bias + relation, tl.sum(totals, 0))
