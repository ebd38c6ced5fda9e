"""Tables beyond a plain CSV file or sheet: other text, merged and hidden cells, arrays, Parquet."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data.tables import as_table, read_table
from tabenc.encoding.formats import markdown

COLUMNS = {"bird": ["wren", "little owl"], "eggs": [6, None], "mass": [0.1, 170.0]}
TABLE = Table(list(COLUMNS), [["wren", "6", "0.1"], ["little owl", "", "170"]])
PIPES = "| bird | eggs | mass |\n|:--|--:|---|\n| wren | 6 | 0.1 |\n| little owl |  | 170 |\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.txt"):
        (tmp_path / name).write_text(text)
        return read_table(tmp_path / name)

    return read


SAME = {
    "pipes.md": PIPES,
    "pipes.txt": PIPES,
    "bare.txt": "bird | eggs | mass\n--- | --- | ---\nwren | 6 | 0.1\nlittle owl | | 170",
    "page.md": "# Birds\n\nAs counted.\n\n" + PIPES.replace("\n| l", "\n\n| l") + "\nThe end.\n",
    "marked.MD": PIPES.replace("wren", "**[wren](x)**").replace("6", "`6`"),
    "psql.txt": " bird | eggs | mass\n---+---+---\n wren | 6 | 0.1\n little owl | | 170\n(2 rows)",
    "noted.md": PIPES + "\nSee P(a|b).\n",
    "grid.txt": "+--+--+--+\n" + PIPES.replace("|:--|--:|---|", "+--+--+--+") + "+--+--+--+\n",
    "padded.txt": "bird       | eggs | mass\nwren       | 6    | 0.1\nlittle owl |      | 170\n",
    "hashes.csv": "bird#eggs#mass\nwren#6#0.1\nlittle owl##170\n",
    "titled.csv": "Birds\n\nbird~eggs~mass\nwren~6~0.1\nlittle owl~~170\n",
    "declared.csv": "sep=:\nbird:eggs:mass\nwren:6:0.1\nlittle owl::170\n",
    "records.json": '[{"bird":"wren","eggs":6,"mass":0.1},{"mass":170,"bird":"little owl"}]',
    "columns.json": '{"bird": ["wren", "little owl"], "eggs": [6, null], "mass": [0.1, 170]}',
}


@pytest.mark.parametrize("name", SAME)
def test_other_text_gives_the_same_table(read, name):
    assert read(SAME[name], name) == TABLE


@given(
    st.lists(
        st.lists(st.text("a |\\*_<&;`\n", max_size=4).map("x{}".format), min_size=2, max_size=2),
        min_size=2,
    )
)
def test_markdown_comes_back_whatever_its_cells_hold(tmp_path_factory, lines):
    table, path = Table(lines[0], lines[1:]), tmp_path_factory.getbasetemp() / "written.md"
    path.write_text("".join(span[0] for span in markdown(table)))
    assert read_table(path) == table


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PIPES + "| rook | 4 | 300 | more |\n", "line 5 .*4 cells.* 3"),
        (PIPES + "\n" + PIPES, "line 7 starts a second table"),
        ("No table here.\n", "no Markdown table"),
    ],
)
def test_markdown_that_would_lose_cells_is_refused(read, text, message):
    with pytest.raises(TabencError, match=message):
        read(text, "table.md")


def test_unusual_separators_quotes_and_spaces(read, caplog):
    assert read("a#b\nx, y#1\nz#2,5\n").rows == [["x, y", "1"], ["z", "2,5"]]
    assert read("order #,item\n#12,nail\n").header == ["order #", "item"]
    assert read("song\nno #5\nno #9\n").header == ["song"]
    assert read("km^2\n10^3\n").rows == [["10^3"]]
    assert read("| a |\n|---|\n| 2*3*4 |\n").rows == [["2*3*4"]]
    assert read("a|b\n-|-\n1|2\n").rows == [["-", "-"], ["1", "2"]]
    assert read('"a";"b"\n"6\\" nail";"\\"x\\", c:\\\\"\n').rows == [['6" nail', '"x", c:\\']]
    assert read("bird        eggs\nlittle owl     3\nwren       1,200\n").rows[0] == [
        "little owl",
        "3",
    ]
    earlier = set(caplog.messages)
    caplog.clear()
    assert read("bird eggs\nwren 6\nrook 4\n").header == ["bird eggs"]
    assert len(set(caplog.messages) - earlier) == 1 and "spaces" in caplog.text


@pytest.fixture
def sheet(tmp_path):
    def read(rows, merged=(), edit=lambda sheet: None, name=None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        edit(book.active)
        book.save(tmp_path / "table.xlsx")
        return read_table(tmp_path / "table.xlsx", name)

    return read


def test_each_cell_of_a_merged_range_has_its_value(sheet):
    rows = [
        ["Nests"],
        ["wood", "bird", "eggs"],
        ["Ash", "wren", 6],
        [None, "rook", 4],
        ["Elm", "none"],
    ]
    expected = [["Ash", "wren", "6"], ["Ash", "rook", "4"], ["Elm", "none", "none"]]
    assert sheet(rows, ["A1:C1", "A3:A4", "B5:C5"]) == Table(rows[1], expected)


@pytest.mark.parametrize(
    ("top", "merged"),
    [
        ([["bird", "eggs"], [None, 2023, 2024]], ["A1:A2", "B1:C1"]),
        ([["bird", "eggs"], [None, 2023, 2024]], ["B1:C1"]),
        ([[None, "eggs"], ["bird", 2023, 2024]], ["B1:C1"]),
        ([["Nests"], [], ["bird", "eggs"], [None, 2023, 2024]], ["A1:C1", "A3:A4", "B3:C3"]),
    ],
)
def test_a_merged_header_is_joined_to_the_names_below_it(sheet, top, merged):
    found = sheet([*top, ["wren", 6, 7]], merged)
    assert found == Table(["bird", "eggs 2023", "eggs 2024"], [["wren", "6", "7"]])


def test_a_merged_header_that_may_stand_over_data_is_refused(sheet):
    with pytest.raises(TabencError, match="merged header B1:C1 spans several columns"):
        sheet([["id", "name"], [1, "Ann", "Lee"], [2, "Bo", "Ek"]], ["B1:C1"])
    with pytest.raises(TabencError, match="row 2 may hold their names or data"):
        sheet([[None, "eggs"], ["wren", 6, 7], ["rook", 4, 5]], ["B1:C1"])


def test_a_merged_title_and_cells_that_are_merged_for_width(sheet, caplog):
    assert sheet([["Nests"], list("abc"), [1, 2, 3]], ["A1:B1"]).header == list("abc")
    assert "skipping the title" in caplog.text
    assert sheet([["bird"], ["wren"]], ["A1:B1", "A2:B2"]) == Table(["bird"], [["wren"]])


def test_hidden_rows_and_columns_are_left_out_aloud(sheet, caplog):
    def hide(sheet):
        sheet.row_dimensions[3].hidden = sheet.column_dimensions["B"].hidden = True

    assert sheet([list("abc"), [1, 2, 3], [4, 5, 6], [7, 8, 9]], edit=hide).rows == [
        ["1", "3"],
        ["7", "9"],
    ]
    assert "1 hidden rows and 1 hidden columns" in caplog.text


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (datetime.timedelta(hours=50, seconds=7), "[h]:mm:ss", "50:00:07"),
        (datetime.timedelta(minutes=75, seconds=3), "[mm]:ss", "75:03"),
        (datetime.time(0, 3, 59, 400_000), "mm:ss.0", "03:59.4"),
        (datetime.time(9, 5), "h:mm", "9:05"),
        (datetime.time(0, 30), "[$-409]h:mm\\ AM/PM;@", "12:30 AM"),
        ("one_x000D_\ntwo_x0009_", "General", "one\ntwo\t"),
    ],
)
def test_times_and_escapes_read_as_the_sheet_shows_them(sheet, value, code, text):
    found = sheet([["a"], [value]], edit=lambda own: setattr(own["A2"], "number_format", code))
    assert found.rows == [[text]]


def test_a_sheet_is_chosen_by_name(sheet, tabenc, tmp_path):
    def add(first):
        for row in [["c1"], [2]]:
            (
                first.parent["Other"]
                if "Other" in first.parent
                else first.parent.create_sheet("Other")
            ).append(row)

    with pytest.raises(TabencError, match="name one with --sheet"):
        sheet([["c0"], [1]], edit=add)
    with pytest.raises(TabencError, match="no sheet 'x'; it has Sheet, Other"):
        sheet([["c0"], [1]], edit=add, name="x")
    arguments = "TAPAS", tmp_path / "table.xlsx", "q", "--tokenizer", "words", "--sheet", "other"
    assert "Ġc1" in tabenc("encode", *arguments).stdout


def test_a_strict_workbook(sheet, tmp_path):
    expected = sheet([["a", "b"], ["x", 1], [None, 2]], ["A2:A3"])
    with (
        zipfile.ZipFile(tmp_path / "table.xlsx") as usual,
        zipfile.ZipFile(tmp_path / "strict.xlsx", "w") as strict,
    ):
        for name in usual.namelist():
            part = usual.read(name)
            for kind in (b"spreadsheetml", b"officeDocument"):
                part = part.replace(
                    b"schemas.openxmlformats.org/%s/2006" % kind, b"purl.oclc.org/ooxml/" + kind
                )
            strict.writestr(name, part)
    assert read_table(tmp_path / "strict.xlsx") == expected


def test_frames_columns_and_parquet(tmp_path):
    frame = polars.DataFrame(COLUMNS).cast({"mass": polars.Float32})
    frame.write_parquet(tmp_path / "polars.parquet")
    pd.DataFrame(COLUMNS).set_index("bird").to_parquet(tmp_path / "pandas.parquet")
    series = dict(pd.DataFrame(COLUMNS).astype({"mass": "float32"}).items())
    for table in (frame, frame.to_arrow(), COLUMNS, series, frame.to_dict(), *tmp_path.iterdir()):
        if isinstance(table, dict) and isinstance(table["mass"], polars.Series):
            table = table | {"mass": table["mass"].to_numpy()}
        assert as_table(table) == TABLE
    assert as_table(polars.DataFrame({"n": [2**60 + 1, None]})).rows == [[str(2**60 + 1)], [""]]


def test_numpy_arrays_and_scalars(caplog):
    named = np.array([(b"wren", 6), (b"rook", 4)], [("bird", "S8"), ("eggs", "i2")])
    assert as_table(named) == Table(["bird", "eggs"], [["wren", "6"], ["rook", "4"]])
    masked = np.ma.masked_equal([[1, 2], [3, 0]], 0)
    assert as_table(masked) == Table(["C0", "C1"], [["1", "2"], ["3", ""]]) and not caplog.text
    assert len(as_table(np.array([["bird"], ["wren"]])).rows) == 2 and "first row" in caplog.text
    row = [
        np.True_,
        np.datetime64("2020-02-29", "ns"),
        np.timedelta64(-90, "s"),
        np.timedelta64("NaT"),
        pd.NA,
    ]
    found = as_table({"header": np.arange(5), "rows": [row]})
    assert found.rows == [["true", "2020-02-29", "-0:01:30", "", ""]]


def test_a_dataframes_durations_and_blank_names():
    names = pd.MultiIndex.from_tuples([("lap", "Unnamed: 0_level_1"), ("gap", "best")])
    frame = pd.DataFrame([[1, pd.Timedelta(days=1, seconds=1.5)]], columns=names)
    assert as_table(frame) == Table(["lap", "gap best"], [["1", "24:00:01.5"]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [1], "b": [1, 2]}, "'a' has 1 cells and 'b' has 2"),
        ({"a": "text"}, "'a' is no list of cells"),
        ({"a": pd.Series([1], [0]), "b": pd.Series([1], [1])}, "indexes differ"),
        (np.zeros(3), "named fields or two dimensions"),
        (polars.LazyFrame({"a": [1]}), r"call \.collect\(\)"),
        (polars.DataFrame({"a": [[1]]}), "a cell holds"),
    ],
)
def test_what_is_no_table_is_refused(table, message):
    with pytest.raises(TabencError, match=message):
        as_table(table)


def test_a_parquet_file_that_is_damaged_or_too_large_is_refused(read, tmp_path):
    with pytest.raises(TabencError, match="not a Parquet file"):
        read("a,b\n1,2\n", "text.parquet")
    polars.DataFrame({"a": np.zeros(1_000_001, bool)}).write_parquet(tmp_path / "long.parquet")
    with pytest.raises(TabencError, match="over the limit"):
        read_table(tmp_path / "long.parquet")
