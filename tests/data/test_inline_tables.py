"""Sheets of questions that hold their tables, as Hugging Face's data sets do."""

import json

import pandas as pd
import polars
import pyarrow
import pytest
from pyarrow import parquet

from tabenc.core.errors import TabencError
from tabenc.data.examples import read_examples, referenced_files

TABLES = [
    {"header": ["bird", "eggs"], "rows": [[" wren ", "007"], ["rook", None]], "name": "a.tsv"},
    {"header": ["tree"], "rows": [["Ash"]], "name": None},
]
RECORDS = [
    {"id": f"q{n}", "question": f"{n}?", "answers": ["a|b", "c"][:n], "table": TABLES[n % 2]}
    | {"canon": ["1.0"] if n == 1 else None, "topic": "birds"}
    for n in range(5)
]
WRITERS = {
    "arrow": lambda records, path: parquet.write_table(
        pyarrow.Table.from_pylist(records), path, row_group_size=2
    ),
    "pandas": lambda records, path: pd.DataFrame(records).set_index("id").to_parquet(path),
    "polars": lambda records, path: polars.DataFrame(records).write_parquet(path),
}


def from_jsonl(folder, records):
    (folder / "e.jsonl").write_text("\n".join(map(json.dumps, records)))
    return read_examples(folder / "e.jsonl")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_struct_is_read_as_from_jsonl(tmp_path, writer):
    WRITERS[writer](RECORDS, path := tmp_path / "e.parquet")
    found = read_examples(path)
    assert found == from_jsonl(tmp_path, RECORDS)
    assert found[0].table is found[4].table and referenced_files(path) == []


def test_numbers_keep_their_digits_and_other_structs_are_kept_as_text(tmp_path):
    table = {"header": ["n"], "rows": [[2**60 + 1], [None]]}
    record = {"id": 1, "question": "q", "answers": [7], "table": table, "sql": {"conds": [1, 2]}}
    WRITERS["arrow"]([record], tmp_path / "e.parquet")
    assert read_examples(tmp_path / "e.parquet") == from_jsonl(tmp_path, [record])


def test_a_cell_may_hold_the_table_as_json(tmp_path):
    records = [{key: one[key] for key in ("id", "question", "answers", "table")} for one in RECORDS]
    sheet = pd.DataFrame(records).assign(table=lambda frame: frame["table"].map(json.dumps))
    sheet.to_parquet(tmp_path / "e.parquet")
    sheet.to_csv(tmp_path / "e.csv", index=False)
    for name in ("e.parquet", "e.csv"):
        assert read_examples(tmp_path / name) == from_jsonl(tmp_path, records)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([TABLES[0], None], "row 2: .*no table"),
        ([TABLES[0], TABLES[0] | {"rows": [["x"]]}], "row 2: row 1 .*1 cell"),
        ([{"cells": [["x"]]}] * 2, 'row 1: a table is {"header"'),
        ([[["x"]]] * 2, "row 1: table .*path.*header and rows"),
    ],
)
def test_a_refusal_names_the_row_and_the_cause(tmp_path, tables, message):
    records = [one | {"table": table} for one, table in zip(RECORDS, tables, strict=False)]
    WRITERS["arrow"](records, tmp_path / "e.parquet")
    with pytest.raises(TabencError, match=message):
        read_examples(tmp_path / "e.parquet")
