"""A sheet's numbers under their formats: as shown, or else as stored, and never as another."""

import datetime
import re
from decimal import Decimal
from unittest import mock

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.worksheet import _read_only

from tabenc.data.tables import read_table

ACCOUNTING = '_($* #,##0.00_);_($* \\(#,##0.00\\);_($* "-"??_);_(@_)'
SHOWN = [
    (0.25, "[>=1]0;0.00", "0.25"),
    (5, "[<1]0.0%;0", "5"),
    (0.25, "[<1]0.0%;0", "25.0%"),
    (-0.5, "[>100]0;[<0]0.00;0.000", "-0.50"),
    (0.5, "[>100]0;[<0]0.00;0.000", "0.500"),
    (150, "[Red][<=100]0.0;[Blue][>100]0", "150"),
    (-0.25, "0;0.00", "-0.25"),
    (-2, "0%;0.0", "-2.0"),
    (-1234, "#,##0;[Red](#,##0)", "-1,234"),
    (-1234.5, ACCOUNTING, "-$1,234.50"),
    (0, ACCOUNTING, "$0.00"),
    (1.5, '0.0" a;b_c";0', "1.5 a;b_c"),
    (5, '0"%"', "5%"),
    (-1234.5, '"$"#,##0.00;"-$"#,##0.00', "-$1,234.50"),
    (-1234, '#,##0;"▲"#,##0', "-1,234"),
    (-1.5, "0.00;@", "-1.50"),
]
NOT_UNDERSTOOD = [
    *("#,##0,", '0.0,,"M"', "# ?/?", "0.00E+00", "0%%", ";;;", "0;;", "000-0000", "[>9e9]0"),
    *("[>0]0;0.0;0", '[<0]"loss";0', '[>=1000000]0.0,,"M";[<=-1000]0.0,"K";0'),
]


def read(folder, cases):
    book = openpyxl.Workbook()
    book.active.append(["value"])
    for number, (value, code, *_) in enumerate(cases, 2):
        book.active.cell(number, 1, value).number_format = code
    book.save(folder / "table.xlsx")
    return [cell for (cell,) in read_table(folder / "table.xlsx").rows]


def test_the_section_that_applies_gives_the_digits(tmp_path, caplog):
    assert read(tmp_path, SHOWN) == [text for *_, text in SHOWN]
    assert not caplog.text


def test_a_format_that_is_not_understood_gives_the_stored_value(tmp_path):
    found = read(tmp_path, [(-1234567.125, code) for code in NOT_UNDERSTOOD])
    assert found == ["-1234567.125"] * len(NOT_UNDERSTOOD)


def test_a_number_does_not_become_an_error_or_a_date(tmp_path):
    cases = [(20240131, "yyyy-mm-dd"), (1.5, "h:mm"), (-0.25, "h:mm:ss"), ("#VALUE!", "d-mmm")]
    cases.append((datetime.datetime(2024, 1, 31, 9, 5), "h:mm"))
    expected = ["20240131", "36:00:00", "-6:00:00", "#VALUE!", "2024-01-31 09:05:00"]
    assert read(tmp_path, cases) == expected


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (2.5, "0", "3"),
        (1 / 3, "0.0%", "33.3%"),
        (-0.004, "0.00", "0.00"),
        (datetime.time(1, 15, 3), "mm:ss", "15:03"),
    ],
)
def test_hidden_digits_are_left_out_aloud(tmp_path, caplog, value, code, text):
    assert read(tmp_path, [(7, "0.0"), (value, code)]) == ["7.0", text]
    assert "A3 holds" in caplog.text and "A2" not in caplog.text


SECTION = st.tuples(
    st.sampled_from(["", "", "[>=1]", "[<0]", "[<100]", "[Red]"]),
    st.sampled_from(["0", "0.00", "#,##0.0#", "0%", "0.0,", "(0.0)", "-0", "# ?/?", '"-"', ""]),
).map("".join)
CODE = st.lists(SECTION, min_size=1, max_size=3).map(";".join).filter(bool)


@given(st.lists(st.tuples(st.decimals(-5000, 5000, places=3), CODE), min_size=10, max_size=20))
def test_any_format_gives_the_number_to_its_last_digit_and_warns_of_the_rest(
    tmp_path_factory, cases
):
    with mock.patch("logging.Logger.warning") as warning:
        texts = read(tmp_path_factory.getbasetemp(), cases)
    errors = []
    for (value, _), text in zip(cases, texts, strict=True):
        number = Decimal(re.sub("[,%]", "", text))
        errors.append(abs(number - value * (100 if "%" in text else 1)))
        assert errors[-1] <= Decimal(10) ** number.as_tuple().exponent / 2
    assert warning.called == any(errors)


def test_formatted_empty_cells_are_not_visited(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1, None], [None, 2]]:
        book.active.append(row)
    for place in ("XFD1", "XFD2", "A1048576"):
        book.active[place].number_format = "0.00"
    book.save(tmp_path / "table.xlsx")
    visited, rows = [], _read_only.ReadOnlyWorksheet.iter_rows

    def counted(*arguments, **bounds):
        return (visited.append(len(row)) or row for row in rows(*arguments, **bounds))

    monkeypatch.setattr(_read_only.ReadOnlyWorksheet, "iter_rows", counted)
    assert read_table(tmp_path / "table.xlsx").rows == [["1", ""], ["", "2"]]
    assert sum(visited) == 6
