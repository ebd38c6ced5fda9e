"""Columns with several levels, as pandas writes them."""

from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tabenc.core.errors import TabencError
from tabenc.core.table import Table
from tabenc.data.tables import read_table

COLUMNS = {
    "pivot": list(product([2019, 2020], ["Men", "Women"])),
    "swapped": [(sex, year) for year, sex in product([2019, 2020], ["Men", "Women"])],
    "three": list(product(["sum", "mean"], ["Men", "Women"], [2019, 2020])),
    "one group": [("pay", "min"), ("pay", "max")],
    "uneven": [("pay", "min"), ("pay", "max"), ("age", "mean")],
    "no repeats": [("pay", "sum"), ("age", "mean")],
}
INDEXES = {
    "counted": pd.RangeIndex(3),
    "unnamed": pd.Index(["North", "South", "West"]),
    "named": pd.Index(["North", "South", "West"], name="Region"),
    "two": pd.MultiIndex.from_arrays([["N", "N", "S"], list("abc")], names=["Region", "Town"]),
}
WRITERS = {"table.csv": pd.DataFrame.to_csv, "table.xlsx": pd.DataFrame.to_excel}


def frame_of(columns, index=None, names=None, cell=str):
    cells = np.arange(3 * len(columns)).reshape(3, -1)
    frame = pd.DataFrame(cells, index, pd.MultiIndex.from_tuples(columns, names=names))
    return frame, [" ".join(map(str, name)) for name in columns], cells.astype(cell).tolist()


@pytest.mark.parametrize("file", WRITERS)
@pytest.mark.parametrize("columns", COLUMNS)
def test_the_levels_are_joined_and_the_index_keeps_its_names(tmp_path, caplog, file, columns):
    levels = ["what", "who", "when"][: len(COLUMNS[columns][0])]
    # With named levels and no repeated name, the file is a plain table with a row of blanks.
    named = [(index, levels) for index in ("named", "two") if columns != "no repeats"]
    for index, names in [*product(INDEXES, [None]), *named]:
        frame, header, rows = frame_of(COLUMNS[columns], INDEXES[index], names)
        WRITERS[file](frame, tmp_path / file)
        labels = frame.index.to_frame().astype(str).to_numpy().tolist()
        expected = Table(
            [name or "" for name in frame.index.names] + header,
            [own + row for own, row in zip(labels, rows, strict=True)],
        )
        caplog.clear()
        assert read_table(tmp_path / file) == expected, (index, names)
        assert len(caplog.records) == 1 and "as the header" in caplog.text


@pytest.mark.parametrize("columns", ["pivot", "swapped", "three", "one group", "uneven"])
def test_with_no_index_or_after_reset_index_or_under_a_title(tmp_path, columns):
    frame, header, rows = frame_of(COLUMNS[columns], INDEXES["named"])
    path = tmp_path / "table.csv"
    frame.to_csv(path, index=False)
    assert read_table(path) == Table(header, rows)
    expected = Table(["Region", *header], [[a, *b] for a, b in zip(frame.index, rows, strict=True)])
    for text in (frame.reset_index().to_csv(index=False), "Pay\n\n" + frame.to_csv(sep=";")):
        path.write_text(text)
        assert read_table(path) == expected


@pytest.mark.parametrize("columns", ["pivot", "three", "one group", "uneven"])
@pytest.mark.parametrize("index", ["named", "unnamed"])
def test_a_workbook_saved_as_csv_has_blanks_where_names_were_merged(tmp_path, columns, index):
    frame_of(COLUMNS[columns], INDEXES[index])[0].to_excel(tmp_path / "table.xlsx")
    cells = pd.read_excel(tmp_path / "table.xlsx", header=None, dtype=str)
    cells.to_csv(tmp_path / "table.csv", header=False, index=False)
    assert read_table(tmp_path / "table.csv") == read_table(tmp_path / "table.xlsx")


def test_levels_above_text(tmp_path):
    frame, header, _ = frame_of(COLUMNS["pivot"])
    frame.map("x{}".format).to_csv(tmp_path / "table.csv")
    assert read_table(tmp_path / "table.csv").header == ["", *header]


@pytest.mark.parametrize(
    "text",
    [
        "age,Men,Men,Women,Women\nx,1,2,1,2\nNorth,5,6,7,8\n",
        "Player,Set,Set\nAnn,W,L\nBob,6,4\nCy,3,6\n",
        "Name,Year,Year\nAnn,1901,1950\nBob,1850,1890\nCy,1820,1880\n",
        "home,away,home,away\nRed,Red,Blue,Blue\nwon,lost,won,won\n",
    ],
)
def test_a_row_that_may_be_a_level_or_data_is_refused(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(TabencError, match=r"line 2 .*header.*line 1"):
        read_table(tmp_path / "table.csv")


@pytest.mark.parametrize(
    "text",
    [
        "name,phone,phone\nAnn,home,work\nBob,work,none\n",
        "team,score,score\nRed,1,2\nBlue,3,4\n",
        "name,town,job\nAnn,Oslo,cook\nBob,,\nCy,Bern,vet\n",
        "name,score,score\nAnn,1,2\nBob,,\nCy,3,4\n",
        ",a,b\nx,1,2\n,3,4\ny,,\nz,5,6\n",
        "item,count\nA,2000\nB,\nC,15\nD,300\n",
        "name,age\nAnn,unknown\nBob,\nCy,30\nDi,40\n",
        "spec,A,B\nOS,iOS,Android\nSize,,\nWidth,70,72\nHeight,140,150\n",
        "gene,p,p\nA,1e-05,2e-04\nB,0.1,0.1\nC,0.2,0.3\n",
        "id,Q1,Q1,Q2,Q2\n1,yes,no,yes,no\n2,no,no,yes,yes\n3,no,yes,no,yes\n",
        ",2019,2020\n,10,12\nSouth,1,2\nEast,9,10\n",
        ",2019,2020\n,10,12\nAssets,,\nCash,1,2\n",
        ",team,points\n,Leeds,30\nR,Hull,12\nR,York,10\n",
        ",task,owner\n,Write,Ann\n,Read,Bob\nx,Sleep,Cy\n",
        ",name,role\n,Ann,Dev\n,Bob,Ops\nTotal,2,2\n",
    ],
)
def test_a_plain_table_keeps_its_first_rows(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    header, *rows = (line.split(",") for line in text.split())
    assert read_table(tmp_path / "table.csv") == Table(header, rows)


def test_named_levels_that_are_read_as_data_get_a_warning(tmp_path, caplog):
    frame = frame_of(COLUMNS["no repeats"], INDEXES["named"], ["what", "how"])[0]
    frame.to_csv(tmp_path / "table.csv")
    assert read_table(tmp_path / "table.csv").rows[0] == ["how", "sum", "mean"]
    assert len(caplog.records) == 1 and "line 2 " in caplog.text


@pytest.mark.parametrize(
    "body",
    [
        "East,,,,\nA,1,2,3,4\nWest,,,,\nB,5,6,7,8",
        "A,2001,1950,2020,1999\nB,5,6,7,8\nC,5,6,7,8",
    ],
)
def test_a_merged_header_takes_no_row_of_data(tmp_path, body):
    rows = [line.split(",") for line in body.split()]
    book = openpyxl.Workbook()
    for row in [["Team", "Home", "", "Away", ""], ["", "W", "L", "W", "L"], *rows]:
        book.active.append([cell or None for cell in row])
    for cells in ("B1:C1", "D1:E1"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "table.xlsx")
    header = ["Team", "Home W", "Home L", "Away W", "Away L"]
    assert read_table(tmp_path / "table.xlsx") == Table(header, rows)
