"""WikiSQL and WTQ. A sample of them is encoded here, and every example by measure_data.py."""

import csv
import io
import json
import re
import sqlite3
import tarfile
import unicodedata
import zipfile
from contextlib import closing
from functools import cache

import pytest

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.datasets.wikisql import read_wikisql
from tabenc.data.datasets.wtq import read_wtq, unescape
from tabenc.encoding.grid import Encoding
from tabenc.scoring.metrics import multiset, wtq
from tabenc.selection.operations import answers_of
from tabenc.tokens.answers import from_text, target_ids
from tabenc.tokens.reader import Reader
from tabenc.tokens.tokenizer import Tokenizer

SPLITS = ("train", "dev", "test")
BART, T5 = "facebook/bart-base", "google-t5/t5-small"


@pytest.fixture(scope="module")
def wikisql(public_data):
    return read_wikisql(public_data / "wikisql/data.tar.bz2", SPLITS)


@pytest.fixture(scope="module")
def wikitables(public_data):
    return read_wtq(public_data / "wtq/WikiTableQuestions.zip", SPLITS)


@pytest.fixture(scope="module")
def examples(wikisql, wikitables):
    return [e for splits in (wikisql, wikitables) for split in splits.values() for e in split]


@cache
def tokenizer(name):
    return Tokenizer.load(name)


@pytest.fixture(scope="module")
def judged(public_data, wikisql):
    """Each train and dev example, with its SQL, its column types and the official answer."""
    with tarfile.open(public_data / "wikisql/data.tar.bz2") as tar:
        files = {m.name: tar.extractfile(m).readlines() for m in tar if "test" not in m.name}
    found = []
    for split in ("train", "dev"):
        types = {t["id"]: t["types"] for t in map(json.loads, files[f"data/{split}.tables.jsonl"])}
        official = (public_data / f"wikisql/{split}.answers.jsonl").read_bytes().splitlines()
        for example, line, answer in zip(
            wikisql[split], files[f"data/{split}.jsonl"], official, strict=True
        ):
            given = json.loads(line)
            answers = list(map(str, json.loads(answer)["official"]))
            found.append((example, given["sql"], types[given["table_id"]], answers))
    return found


def by_sqlite(table, types, sql):
    """WikiSQL's own way, once the commas have been taken out of its numbers."""

    def value(text, kind):
        text = str(text).lower()
        return re.sub(r",(?=\d{3})", "", text).replace(",", ".") if kind == "real" else text

    selected = ("{}", "max({})", "min({})", "count({})", "sum({})", "avg({})")[sql["agg"]]
    where = " AND ".join(f"c{column} {'=><'[sign]} ?" for column, sign, _ in sql["conds"])
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE w ({', '.join(f'c{i} {t}' for i, t in enumerate(types))})")
        rows = [list(map(value, row, types)) for row in table.rows]
        database.executemany(f"INSERT INTO w VALUES ({', '.join('?' * len(types))})", rows)
        query = f"SELECT {selected.format('c' + str(sql['sel']))} FROM w WHERE {where or 1}"
        values = [value(text, types[column]) for column, _, text in sql["conds"]]
        return [
            f"{x:.12g}" if type(x) is float else str(x) for (x,) in database.execute(query, values)
        ]


def test_wikisql_differs_from_the_official_answers_only_where_numbers_have_commas(judged):
    different = [case for case in judged if not multiset(case[0], case[-1])]
    assert (len(judged), len(different)) == (3786, 28)
    for example, sql, types, _ in different:
        assert multiset(example, by_sqlite(example.table, types, sql)), example.id


@pytest.mark.parametrize(
    ("selected", "aggregate", "conditions", "answers"),
    [
        (0, 0, [[0, 0, "OSLO"]], ["Oslo", "oslo"]),
        (1, 0, [[1, 1, "2,000"]], ["1,411,414"]),
        (0, 0, [[1, 0, 1411414]], ["Oslo"]),
        (0, 0, [[1, 2, 1000], [0, 0, "oslo"]], ["oslo"]),
        (1, 1, [], ["1,411,414"]),
        (1, 2, [], ["35,5"]),
        (1, 3, [[0, 0, "Rome"]], ["0"]),
        (1, 4, [[0, 0, "Oslo"]], ["1412314"]),
        (1, 5, [[1, 2, 1000]], ["467.75"]),
        (1, 4, [[0, 0, "Rome"]], ["none"]),
        (0, 0, [[0, 0, "Rome"]], []),
    ],
)
def test_wikisqls_queries(tmp_path, selected, aggregate, conditions, answers):
    rows = [["Oslo", "1,411,414"], ["Bern", "35,5"], ["oslo", "900"]]
    table = {"id": "t", "header": ["city", "n"], "types": ["text", "real"], "rows": rows}
    sql = {"sel": selected, "agg": aggregate, "conds": conditions}
    (tmp_path / "dev.tables.jsonl").write_text(json.dumps(table))
    (tmp_path / "dev.jsonl").write_text(json.dumps({"table_id": "t", "question": "?", "sql": sql}))
    (example,) = read_wikisql(tmp_path, ["dev"])["dev"]
    assert example.answers == answers_of(example.selection, example.table) == answers


def test_wtq_has_every_example(wikitables):
    assert [len(wikitables[split]) for split in SPLITS] == [11_321, 2_831, 4_344]
    assert len({e.id for split in SPLITS for e in wikitables[split]}) == 18_496
    assert all(len(e.canon) == len(e.answers) for e in wikitables["test"])


def test_each_wtq_table_equals_its_tsv_file_and_its_csv_twin(public_data, wikitables):
    def escaped(cell):
        return cell.replace("\\", "\\\\").replace("\n", "\\n").replace("|", "\\p")

    def spaced(rows):  # the CSV files have plain spaces where the TSV files have no-break ones
        return [[cell.split() for cell in row] for row in rows]

    tables = {e.id: e.table for split in SPLITS for e in wikitables[split]}
    with zipfile.ZipFile(public_data / "wtq/WikiTableQuestions.zip") as archive:

        def text(name):
            return archive.read(name).decode()

        questions = "".join(text(name) for name in archive.namelist() if "ns/data/" in name)
        users = {
            file: name for name, file in re.findall(r"(?m)^(n.-\d+)\t.*\t(csv/\S+)\.csv", questions)
        }
        assert len(users) == 2100  # the other 8 tables have no question
        for file, name in users.items():
            rows = [tables[name].header, *tables[name].rows]
            tsv, twin = (text(f"WikiTableQuestions/{file}.{kind}") for kind in ("tsv", "csv"))
            assert "".join("\t".join(map(escaped, row)) + "\n" for row in rows) == tsv, file
            twin = list(csv.reader(io.StringIO(twin), escapechar="\\", doublequote=False))
            assert twin == rows or spaced(twin) == spaced(rows), file


def test_wtqs_escapes_are_undone_in_one_pass():
    assert unescape(r"a\nb\pc\\n") == "a\nb|c\\n"


def round_trip(name, example):
    return from_text(tokenizer(name).text(target_ids(tokenizer(name), example.answers)))


def test_every_gold_answer_survives_barts_tokenizer(examples):
    for example in examples:
        answers = round_trip(BART, example)
        assert multiset(example, answers), example.id
        assert not example.id.startswith("n") or wtq(example, answers), example.id


def test_t5_loses_only_answers_with_characters_that_it_cannot_spell(examples):
    def unspellable(text):
        unknown = tokenizer(T5).backend.token_to_id("<unk>") in tokenizer(T5).ids(text)
        return unknown or "\ufffd" in text or unicodedata.normalize("NFKC", text) != text

    lost = [example for example in examples if not multiset(example, round_trip(T5, example))]
    assert all(any(map(unspellable, example.answers)) for example in lost)
    assert len(lost) == 204 + 168  # WikiSQL and WTQ, as docs/data.md says


@pytest.mark.parametrize("markers", ["T0", "T1", "T2"])
def test_real_examples_encode(examples, markers):
    reader = Reader(
        tokenizer(BART), Encoding(markers, "M0", "CPE", "B0", "E1"), Model(max_tokens=1024)
    )
    tallest = max(examples, key=lambda example: len(example.table.rows))
    widest = max(examples, key=lambda example: len(example.table.header))
    for example in [*examples[::100], tallest, widest]:
        found = reader.input(example)
        assert len(found) <= 1024
        assert bool(found.dropped_rows) == (found.full_length > 1024)
        assert found.tokens[3].max() <= len(example.table.rows) - found.dropped_rows


def test_a_long_table_loses_whole_rows_and_counts_them_and_a_long_question_is_refused():
    reader = Reader.load(Encoding.parse("TAPAS"), Model(tokenizer="words", max_tokens=16))
    table = Table(["c0", "c1"], [[str(i), str(i)] for i in range(20)])
    first, last = (Example("x", table, "select c0", [answer]) for answer in ("0", "19"))
    assert reader.input(last).dropped_rows == 15  # <s>, 2 words, 2 names, 5 rows of 2, </s>
    assert (reader.input(first).tokens == reader.input(last).tokens).all()
    assert reader.survey([first, last])["shortened"] == 2
    with pytest.raises(TabencError, match=r"'x': the question \(13 tokens\).*max_tokens is 16"):
        reader.input(Example("x", table, "select " * 13, []))
