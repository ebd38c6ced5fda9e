"""Files that unpack to much more than they take, and many questions about few tables."""

import gzip
import json
import tarfile
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pyarrow
import pytest
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from pyarrow import parquet

from tabenc.config.sources import File
from tabenc.core.errors import TabencError
from tabenc.data.datasets.release import Release
from tabenc.data.examples import read_examples
from tabenc.data.prepare import prepare
from tabenc.data.tables import read_table

MEGABYTE = "x" * 10**6


def repeated(text, times):
    return pyarrow.DictionaryArray.from_arrays([0] * times, [text])


def write(path, columns, **options):
    parquet.write_table(pyarrow.table(columns), path, store_schema=False, **options)
    assert path.stat().st_size < 500_000
    return path


def peak_of(work):
    """The most memory that Python's objects took meanwhile."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_refused_unread(read, path, limit="100 MB", most=20_000_000):
    def refuse():
        with pytest.raises(TabencError, match=f"over the limit of {limit}"):
            read(path)

    assert peak_of(refuse) < most


def test_parquet_that_repeats_a_long_text(tmp_path):
    path, long = tmp_path / "bomb.parquet", repeated(MEGABYTE, 500)
    assert_refused_unread(read_table, write(path, {"a": long}))
    asked = {"question": long, "table": ["t.csv"] * 500, "answer": ["1"] * 500}
    assert_refused_unread(read_examples, write(path, asked))
    rows = pyarrow.ListArray.from_arrays([0, 500], pyarrow.ListArray.from_arrays(range(501), long))
    table = pyarrow.StructArray.from_arrays([pyarrow.array([["a"]]), rows], ["header", "rows"])
    asked = {"question": ["q"], "table": table, "answer": ["1"]}
    assert_refused_unread(read_examples, write(path, asked))


def test_parquet_that_stores_each_text_as_a_change_to_the_last(tmp_path):
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    path = write(tmp_path / "t.parquet", {"a": ["ab", "abc", None]}, **options)
    assert read_table(path).rows == [["ab"], ["abc"], [""]]
    path = write(path, {"a": [MEGABYTE] * 101}, data_page_size=2**30, **options)
    assert_refused_unread(read_table, path)


def test_parquet_with_too_many_cells_in_one_list(tmp_path):
    cells = pyarrow.ListArray.from_arrays([0, 10**6 + 1], pyarrow.nulls(10**6 + 1, "int8"))
    path = write(tmp_path / "t.parquet", {"a": cells})
    assert_refused_unread(read_table, path, "1,000,000 cells")


def test_a_gzipped_line(tmp_path):
    start = gzip.compress(b'{"id": "1", "question": "')
    (tmp_path / "e.jsonl.gz").write_bytes(start + gzip.compress(MEGABYTE.encode()) * 1000)
    assert_refused_unread(read_examples, tmp_path / "e.jsonl.gz", most=300_000_000)


@pytest.mark.parametrize("merged", [False, True])
def test_a_workbook_that_repeats_a_long_text(tmp_path, merged):
    book = openpyxl.Workbook()
    for number in range(200):
        book.active.append([number, 12345 if number else 1])
    if merged:
        book.active.merge_cells("B2:B200")
    book.save(tmp_path / "short.xlsx")
    with zipfile.ZipFile(tmp_path / "short.xlsx") as short:
        parts = {name: short.read(name).decode() for name in short.namelist()}
    # Each 12345 becomes the first of the shared strings, in which Excel keeps all text.
    sheet, types = "xl/worksheets/sheet1.xml", "[Content_Types].xml"
    parts[sheet] = parts[sheet].replace('t="n"><v>12345<', 't="s"><v>0<')
    shared = f'<Override PartName="/texts.xml" ContentType="{SHARED_STRINGS}"/>'
    parts[types] = parts[types].replace("<Override", shared + "<Override", 1)
    parts["texts.xml"] = f'<sst xmlns="{SHEET_MAIN_NS}"><si><t>{MEGABYTE}</t></si></sst>'
    with zipfile.ZipFile(tmp_path / "long.xlsx", "w") as long:
        for name, part in parts.items():
            long.writestr(name, part)
    assert_refused_unread(read_table, tmp_path / "long.xlsx")


def test_a_tar_archive_counts_the_files_that_it_must_pass_over(tmp_path):
    other = tarfile.TarInfo("other")
    other.size = 2**30 + 2**20
    zeros = gzip.compress(bytes(2**20)) * (2**10 + 2)
    (tmp_path / "data.tar.gz").write_bytes(gzip.compress(other.tobuf()) + zeros)
    with pytest.raises(TabencError, match="unpacks to over 1 GiB"):
        Release(tmp_path / "data.tar.gz", "wanted", "wanted")


def test_a_sheet_of_questions_may_have_more_cells_than_a_table(tmp_path):
    (tmp_path / "t.csv").write_text("a\n1\n")
    metadata = dict.fromkeys(map("note {}".format, range(97)), "")
    sheet = pd.DataFrame({"question": map(str, range(10_001)), "table": "t.csv", **metadata})
    sheet.assign(answer="1").to_parquet(tmp_path / "e.parquet")
    assert len(read_examples(tmp_path / "e.parquet")) == 10_001


@pytest.mark.parametrize("settings", [{}, {"n": 30}, {"shuffle": "rows"}, {"shuffle": "columns"}])
def test_memory_grows_with_the_tables_and_not_the_questions(tmp_path, settings):
    tables = [
        {
            "header": list("abcde"),
            "rows": [[f"{t}{r:0200}{c}" for c in "abcde"] for r in range(100)],
        }
        for t in "xy"
    ]
    lines = (
        json.dumps({"id": n, "question": "q", "answers": [], "table": tables[n % 2]})
        for n in range(100)
    )
    (tmp_path / "e.jsonl").write_text("\n".join(lines))

    def work():
        prepare(File(file=tmp_path / "e.jsonl", **settings), tmp_path / "out.jsonl")
        read_examples(tmp_path / "out.jsonl")

    copies = peak_of(lambda: [json.loads(json.dumps(tables)) for _ in range(50)])
    assert peak_of(work) < copies / 3
