"""The time and memory that large files take to be read or refused, for docs/data.md.

Each file is read in a process of its own, and its memory is the rise in that process's peak.
"""

import gzip
import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import openpyxl
import pandas as pd
import pyarrow
from pyarrow import parquet

from tabenc.config.sources import File
from tabenc.core.errors import TabencError
from tabenc.data.examples import read_examples
from tabenc.data.prepare import prepare
from tabenc.data.tables import read_table


def write_files(folder):
    for name in "ab":  # two tables of 20,000 cells
        cells = [[f"{name}{row}-{column}" for column in range(10)] for row in range(2000)]
        pd.DataFrame(cells).add_prefix("c").to_csv(folder / f"{name}.csv", index=False)
    for count in (100, 400, 500_000):
        asked = {"question": [f"what is in row {number}?" for number in range(count)]}
        sheet = pd.DataFrame(asked).assign(table=["a.csv", "b.csv"] * (count // 2), answer="1")
        sheet.to_parquet(folder / f"{count}.parquet")
    repeated = pyarrow.DictionaryArray.from_arrays([0] * 500, ["x" * 10**6])
    parquet.write_table(
        pyarrow.table({"a": repeated}),
        folder / "bomb.parquet",
        compression="zstd",
        store_schema=False,
    )
    with gzip.open(folder / "bomb.jsonl.gz", "wt") as file:
        table = f'{{"header": ["a"], "rows": [["{"x" * 150_000_000}"]]}}'
        file.write(f'{{"id": "1", "question": "q", "answers": [], "table": {table}}}\n')
    book = openpyxl.Workbook()
    for number in range(201):
        book.active.append([f"row {number}", "x"])
    book.save(folder / "plain.xlsx")
    for number in range(1, 202):
        book.active[f"XFD{number}"].number_format = "0.00"
    book.save(folder / "formatted.xlsx")


def prepared_and_read(path, **settings):
    prepare(File(file=path, **settings), path.with_suffix(".jsonl.gz"))
    return read_examples(path.with_suffix(".jsonl.gz"))


CASES = [
    ("100 questions on two tables", prepared_and_read, "100.parquet"),
    ("400 questions on two tables", prepared_and_read, "400.parquet"),
    ("100, with shuffled rows", partial(prepared_and_read, shuffle="rows"), "100.parquet"),
    ("100, with shuffled columns", partial(prepared_and_read, shuffle="columns"), "100.parquet"),
    ("a sheet of 500,000 questions", read_examples, "500000.parquet"),
    ("Parquet that unpacks to 500 MB", read_table, "bomb.parquet"),
    ("a gzipped cell of 150 MB", read_examples, "bomb.jsonl.gz"),
    ("XLSX of 200 rows", read_table, "plain.xlsx"),
    ("the same, formatted in its last column", read_table, "formatted.xlsx"),
]


def measured(read, path):
    def megabytes():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    before, start, outcome = megabytes(), process_time(), "read"
    try:
        read(path)
    except TabencError:
        outcome = "refused"
    return f"{outcome} in {process_time() - start:.2f} s of CPU and {megabytes() - before:,.0f} MB"


if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(write_files, Path(folder)).result()
        for name, read, file in CASES:
            print(f"{name}: {pool.submit(measured, read, Path(folder, file)).result()}", flush=True)
