"""The numbers that selected cells count as."""

from decimal import Decimal

import pytest

from tabenc.selection.operations import number_of


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("$1,200 (est.)", "1200"),
        ("-$500", "-500"),
        ("$-500", "-500"),
        ("\N{MINUS SIGN}4", "-4"),
        ("\N{EN DASH}4", "-4"),
        ("1990\N{EN DASH}94", "1990"),
        ("3,50 €", "3.5"),
        ("12,5%", "12.5"),
        ("1.200,500", "1200.5"),
        ("1,200.50", "1200.5"),
        ("1 200 km", "1200"),
        ("5 2001", "5"),
        ("1962, 1967", "1962"),
        (".5", "0.5"),
        ("1e3", "1000"),
    ],
)
def test_a_cell_counts_as_its_first_number(cell, number):
    assert number_of(cell) == Decimal(number)


def test_a_cell_without_digits_is_no_number():
    assert number_of("n/a - $") is None
