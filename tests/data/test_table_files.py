import csv
import datetime
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data.tables import as_table, limits, read_table

CLEAN = 'name,code,amount\nZoë,007,"1,200"\nNA,,3.50\n"two\nlines","say ""hi""",-4\n'
TABLE = Table(
    ["name", "code", "amount"],
    [["Zoë", "007", "1,200"], ["NA", "", "3.50"], ["two\nlines", 'say "hi"', "-4"]],
)
SEMICOLONS = 'name;code;amount\nZoë;007;1,200\nNA;;3.50\n"two\nlines";"say ""hi""";-4\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name)

    return read


@pytest.fixture
def workbook(tmp_path):
    def read(rows, edit=lambda book: None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        edit(book)
        book.save(tmp_path / "table.xlsx")
        return read_table(tmp_path / "table.xlsx")

    return read


SAME = {
    "clean.csv": CLEAN,
    "UPPER.CSV": CLEAN,
    "semicolons.csv": SEMICOLONS,
    "tabs.csv": SEMICOLONS.replace(";", "\t"),
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "bars.txt": SEMICOLONS.replace(";", "|"),
    "declared.csv": "sep=;\n" + SEMICOLONS,
    "mark.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "no-last-newline.csv": CLEAN.strip(),
    "blank-rows.csv": "\n" + CLEAN.replace("\nNA", "\n\n,,\n  \nNA") + ",,\n\n",
    "spaces.csv": SEMICOLONS.replace(";", "; "),
    "title.csv": "Sales in 2024\n\n" + CLEAN,
    "title-from-a-sheet.csv": "Sales in 2024;;\n;;\n" + SEMICOLONS,
    "margin.csv": 'name,code,amount,\nZoë,007,"1,200",\nNA,,3.50,\n"two\nlines","say ""hi""",-4,\n',
    "all-at-once.csv": "\ufeff" + f"Sales\n\n{SEMICOLONS};;\n".replace("\n", "\r\n"),
    "table.json": json.dumps({"header": TABLE.header, "rows": TABLE.rows}),
}


@pytest.mark.parametrize("name", SAME)
def test_a_table_as_people_save_it_equals_the_clean_one(read, name):
    assert read(SAME[name], name) == TABLE


RAGGED = "name;price, EUR\na;1,5\nb;2,5;x\n"
REFUSED = {
    "title.csv": ("Sales in 2024\n" + CLEAN, r"line 1 \('Sales in 2024'\).*title"),
    "padded-title.csv": ("Sales,,\n" + CLEAN, "line 1 .*title"),
    "narrow-title.csv": ("Sales,\nCountry,2020\nChad,1\n", "line 1 .*title"),
    "comma-title.csv": ("Sales, net\n\nCountry,2020,2021\nChad,1,2\n", "line 1 .*title"),
    "one-name.csv": ("name,,\nAnn,1,2\n", "line 1 .*header.*every column"),
    "ragged-semicolons.csv": (RAGGED, "commas or semicolons.*sep=;"),
    "titled-semicolons.csv": ("Prices\n\n" + RAGGED, "commas or semicolons.*sep=;"),
    "declared.csv": ("sep=;\n" + RAGGED, "line 4 .*3 cells.* 2"),
    "ragged-tabs.tsv": (RAGGED.replace(";", "\t"), "line 3 .*3 cells.* 2"),
    "two-titles.tsv": ("# Sales\n# 2024\na\tb\n1\t2\n", "line 3 has 2 cells.*title"),
    "one-column.csv": ("price\n5\n1,200\n", "line 3 has 2 cells.*put quotes"),
    "short.csv": ('a,b,c\n"1\n1",2,3\n4,5\n', "line 4 .*2 cells.* 3"),
    "long.csv": ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 .*3 cells.* 2"),
    "unclosed.csv": ('a,b\n1,"2\n3,4\n', "line 2 .*quotation mark"),
    "ambiguous.csv": ("a,b;c\n1,2;3\n", "commas or semicolons.*sep=;"),
    "latin.csv": (CLEAN.encode("cp1252"), "not UTF-8"),
    "utf16.csv": (CLEAN.encode("utf-16"), "not UTF-8"),
    "bare-utf16.csv": ("a,b\n1,2\n".encode("utf-16-le"), "line 1 has a NUL.*UTF-8"),
    "empty.csv": ("", "the table is empty"),
    "header.csv": ("a,b\n", "the table is empty"),
    "table.xls": ("", "must end in .csv"),
    "text.xlsx": (CLEAN, "not an XLSX workbook"),
    "broken.json": ('{"header": [', "not valid JSON"),
    "lines.json": ('{"a": 1}\n{"a": 2}\n', "line 2 .*second JSON"),
    "comment.json": ('// birds\n{"a": [1]}', "line 1 .*remove the comment"),
    "comma.json": ('{"a": [1],\n "b": [2,]}', "line 2 .*remove the comma"),
    "records.json": ("[[1]]", "a table is {"),
    "ragged.json": ('{"header": ["a"], "rows": [[1], [1, 2]]}', "row 2 .*2 cells"),
    "nested.json": ('{"header": ["a"], "rows": [[[1]]]}', "a cell holds a list"),
    "half.json": ('{"header": ["a"], "rows": [["\\ud83d"]]}', "half of a surrogate pair"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(read, name):
    content, message = REFUSED[name]
    with pytest.raises(TabencError, match=f"{name}: .*{message}"):
        read(content, name)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path, "a,b\n" * 1000):
        with pytest.raises(TabencError, match="no such table file"):
            as_table(path)


def test_headers_may_repeat_or_be_empty(read):
    assert read("a,a,,b\n1,2,3,4\n").header == ["a", "a", "", "b"]
    assert read(",name\n0,Ann\n1,Bob\n") == Table(["", "name"], [["0", "Ann"], ["1", "Bob"]])


@pytest.mark.parametrize("title", ["Sales report\n\n", "Sales report,\n,\n", "Sales\n2024\n\n"])
@pytest.mark.parametrize(
    "clean", ["Country,2020\nChad,1\n", "Country,2020,2021\nChad,1,2\n", ",2020\nChad,1\n"]
)
def test_a_title_is_skipped_above_a_header_of_years(read, caplog, title, clean):
    table = read(clean)
    assert not caplog.text
    assert read(title + clean) == table
    assert "skipping the title" in caplog.text


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        ("Capitals, by country\n\ncountry,city\nPeru,Lima\n", "Capitals, by country"),
        ("Exported,2024-01-31\n\ncountry,city\nPeru,Lima\n", "Exported, 2024-01-31"),
        ("Exported,2024-01-31\nRows,1\n\ncountry,city\nPeru,Lima\n", "Exported, 2024-01-31"),
        ("My cities\n\ncity\nLima\n", "My cities"),
        ("country,city\n\nPeru,Lima\nMali,Bamako\n", "country, city"),
        (",name\n\n0,Ann\n\n1,Bob\n", "name"),
    ],
)
def test_a_header_that_could_be_a_title_is_named_in_a_warning(read, caplog, text, taken):
    table = read(text.replace("\n\n", "\n"))
    assert not caplog.text
    assert read(text) == table
    assert f"taking line 1 ({taken!r}) as the header" in caplog.text


def test_a_separator_may_also_occur_in_cells(read):
    assert read("name;price, EUR\na;1,5\nb;2\n").rows == [["a", "1,5"], ["b", "2"]]
    assert read("id,tags\n1,a;b\n2,c;d\n").rows == [["1", "a;b"], ["2", "c;d"]]


@pytest.mark.parametrize("title", ["", "Teams\n\n"])
@pytest.mark.parametrize("rows", ['Bob,",2 Cy,",3', 'Bob,"," Cy,x,3', 'Bob,"Big,2 Cy,12",3'])
def test_ditto_marks_do_not_join_the_cells_of_a_tsv_file(read, caplog, title, rows):
    rows = [row.split(",") for row in ["name,team,n", "Ann,red,1", *rows.split()]]
    text = title + "".join("\t".join(row) + "\n" for row in rows)
    assert read(text, "t.tsv") == Table(rows[0], rows[1:])
    assert "quotation marks" in caplog.text


def test_quotes_enclose_a_cell_under_a_quoted_header_and_in_a_csv_file(read, caplog):
    assert read('"a"\t"b"\t"c"\nx\t"\t2\ny\t"\t3\n', "t.tsv").rows == [["x", "\t2\ny\t", "3"]]
    assert not caplog.text
    assert read('a,b,c\nx,",2\ny,",3\n').rows == [["x", ",2\ny,", "3"]]
    assert "line 2 " in caplog.text and "ditto" in caplog.text


def test_one_column_keeps_other_separators_as_text(read):
    assert read("note\na;b\nc\nd|e\nf\n").rows == [["a;b"], ["c"], ["d|e"], ["f"]]


def test_a_tsv_file_may_have_no_quoting(read):
    assert read('a\tb\n"Weird" Al\t12"\n', "t.tsv").rows == [['"Weird" Al', '12"']]


def test_a_second_header_row_is_data_and_gets_a_warning(read, caplog):
    assert len(read("name,mass\nAnn,1\nBob,2\nCy,3\n").rows) == 3 and not caplog.text
    assert read("name,mass\n,kg\nAnn,1\nBob,2\n").rows[0] == ["", "kg"]
    assert len(caplog.records) == 1 and "line 2 " in caplog.text


@pytest.mark.parametrize(
    ("below", "warned"),
    [
        ("\ncity,rank\nOslo,1\nBern,2\n", "line 5 ('city, rank')"),
        ("name,mass\nCy,3\n", "line 4 ('name, mass')"),
        ("\nCy,3\nDi,4\nEd,5\n", None),
    ],
)
def test_a_second_table_is_data_and_gets_a_warning(read, caplog, below, warned):
    rows = read("name,mass\nAnn,1\nBob,2\n" + below).rows
    assert rows[2:] == [line.split(",") for line in below.split()]
    assert f"{warned} looks like another header" in caplog.text if warned else not caplog.text


def test_json_numbers_keep_their_digits(read):
    text = '{"header": [1, null], "rows": [[1.50, 12345678901234567890123], [true, NaN]]}'
    rows = [["1.50", "12345678901234567890123"], ["true", ""]]
    assert read(text, "t.json") == Table(["1", ""], rows)


CELL = st.text('ab07 ,;|\t\n"\\é', max_size=5)


@given(
    rows=st.lists(st.tuples(CELL, CELL.map("x{}".format), CELL), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator, quoting):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as handle:
        csv.writer(handle, delimiter=separator, quoting=quoting).writerows(["abc", *rows])
    lines = [line for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]
    # The same bytes as a longer table with ditto marks, which is how they are read.
    longer = len(lines) > 1 + len(rows) and {line.count("\t") for line in lines} == {2}
    assume(not longer or quoting == csv.QUOTE_ALL)
    assert read_table(path) == Table(list("abc"), list(map(list, rows)))


def test_a_million_cells_is_the_limit(read):
    row = ",".join("1" * 1000) + "\n"
    assert len(read(row * 1001).rows) == 1000
    with pytest.raises(TabencError, match="over the limit of 1,000,000 cells"):
        read(row * 1002 + '"a later mistake is never reached')
    for given_table in (pd.DataFrame(np.zeros((1001, 1000))), Table(["a"], [["1"]] * 1_000_001)):
        with pytest.raises(TabencError, match="over the limit of 1,000,000 cells"):
            as_table(given_table)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as handle:
        handle.truncate(limits.MAX_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "huge.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "</c>" * 1_100_000)
    for name, limit in (("huge.csv", "100 MB"), ("huge.xlsx", "1,000,000 cells")):
        with pytest.raises(TabencError, match=f"over the limit of {limit}"):
            read_table(tmp_path / name)


def test_a_sheet_with_a_title_margins_and_blank_rows(workbook):
    rows = [[None, "Sales"], [], *([None, *row] for row in [TABLE.header, *TABLE.rows])]
    assert workbook([*rows[:4], [], *rows[4:]]) == TABLE


def test_a_sheets_values_read_as_it_shows_them(workbook):
    cases = [
        (7, "000", "007"),
        (1200, "#,##0", "1,200"),
        (0.125, "0.0%", "12.5%"),
        (2.5, "0", "3"),
        (-3.5, '"$"#,##0.00', "-$3.50"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (0.1 + 0.2, "General", "0.3"),
        (3.0, "General", "3"),
        (datetime.date(2024, 1, 31), "dd/mm/yyyy", "2024-01-31"),
    ]

    def set_formats(book):
        for number, (_, code, _) in enumerate(cases, 2):
            book.active.cell(number, 1).number_format = code

    table = workbook([["value"], *([value] for value, _, _ in cases)], set_formats)
    assert table.rows == [[text] for _, _, text in cases]


def test_a_workbook_must_have_one_visible_sheet_with_cells(workbook):
    def add_notes(book, state="visible"):
        book.create_sheet("Empty")
        book.create_sheet("Notes").append(["read me"])
        book["Notes"].sheet_state = state

    assert workbook([["a"], [1]], lambda book: add_notes(book, "hidden")).rows == [["1"]]
    with pytest.raises(TabencError, match=r"2 sheets have cells \(Sheet, Notes\)"):
        workbook([["a"], [1]], add_notes)


def test_a_sheet_of_notes_beside_the_table_is_passed_over_with_a_warning(workbook, caplog):
    def add(*cells):
        return lambda book: book.create_sheet("Read me", 0).append(cells)

    assert workbook([["a", "b"], [1, 2]], add("from the archive")).rows == [["1", "2"]]
    assert "(Read me, Sheet); read Sheet" in caplog.text
    with pytest.raises(TabencError, match="name one with --sheet"):
        workbook([["a", "b"], [1, 2]], add("c", "d"))
    with pytest.raises(TabencError, match="name one with --sheet"):
        workbook([["a"], [1], [2], [3]], add("source", "the census"))


def test_a_formula_with_no_result_is_not_an_empty_cell(workbook):
    with pytest.raises(TabencError, match="formula in B2"):
        workbook([["a", "b"], [1, "=A2+1"]])


def test_a_dataframes_integers_nulls_and_strings():
    frame = pd.DataFrame(
        {
            "str": pd.array(["007", None], dtype="string"),
            "inferred": ["NA", None],
            "int": [2**60 + 1, 2],
            "with_null": [1, None],
            "nullable": pd.array([1, None], dtype="Int64"),
            "single": np.array([0.1, 2], np.float32),
            "flag": [True, False],
            "date": pd.to_datetime(["2024-01-31", None]),
            7: pd.Categorical(["a", None]),
        }
    )
    table = as_table(frame)
    assert table.header == list(map(str, frame.columns))
    assert table.rows == [
        ["007", "NA", str(2**60 + 1), "1", "1", "0.1", "true", "2024-01-31", "a"],
        ["", "", "2", "", "", "2", "false", "", ""],
    ]


def test_a_dataframes_index(caplog):
    frame = pd.DataFrame({"name": ["Ann", "Bob", "Cy"], "age": [30, 10, 20]})
    assert as_table(frame.sort_values("age")[1:]).rows == [["Cy", "20"], ["Ann", "30"]]
    assert as_table(frame.set_index("name")) == as_table(frame)
    assert as_table(frame.set_index("name", drop=False)) == as_table(frame)
    assert not caplog.text
    assert as_table(frame.set_axis(["x", "x", "y"])) == as_table(frame)
    assert "index has no name" in caplog.text


def test_a_dataframes_repeated_and_nested_names():
    assert as_table(pd.DataFrame([[1, 2]], columns=["a", "a"])) == Table(["a", "a"], [["1", "2"]])
    grouped = pd.DataFrame({"k": ["x", "x"], "v": [1, 3]}).groupby("k").agg(["min", "max"])
    assert as_table(grouped) == Table(["k", "v min", "v max"], [["x", "1", "3"]])


def test_other_things_from_python():
    assert as_table({"header": ["a", "b"], "rows": [(1, None)]}).rows == [["1", ""]]
    for thing, message in (([[1]], "a list is not a table"), (pd.DataFrame({"a": []}), "empty")):
        with pytest.raises(TabencError, match=message):
            as_table(thing)
