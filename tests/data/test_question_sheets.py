"""Questions in CSV, TSV, XLSX and Parquet files."""

from dataclasses import replace
from itertools import permutations

import openpyxl
import pandas as pd
import pytest

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.examples import read_examples, referenced_files, write_examples
from tabenc.data.questions import answers_in

TABLE = Table(["town", "code"], [["Ash", "007"], ["Elm, upper", "a|b"], ["Oak", "9"]])
SHEET = pd.DataFrame(
    {
        "Question": ["which code, for Ash?", '"both" towns?', "the last?", "none?"],
        "TABLE": "tables/towns.csv",
        "answer": ["007", "Ash | Elm, upper", "a|b", "[]"],
        "Topic": ["codes", "towns", "", "towns"],
    }
)
ANSWERS = [["007"], ["Ash", "Elm, upper"], ["a|b"], []]
EXPECTED = [
    Example(str(number), TABLE, row.Question, answers, metadata={"Topic": row.Topic})
    for number, (row, answers) in enumerate(zip(SHEET.itertuples(), ANSWERS, strict=True), 1)
]
CSV = SHEET.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    (tmp_path / "tables").mkdir()
    pd.DataFrame(TABLE.rows, columns=TABLE.header).to_csv(
        tmp_path / "tables/towns.csv", index=False
    )

    def read(content, name="questions.csv"):
        path = tmp_path / name
        content(path) if callable(content) else path.write_text(content)
        return read_examples(path)

    return read


SAME = {
    "clean.csv": CSV,
    "excel.CSV": "\ufeffMy questions;;;\r\n;;;\r\n" + SHEET.to_csv(index=False, sep=";"),
    "indexed.csv": SHEET.to_csv().replace("tables/", "tables\\").replace("\n", "\n\n"),
    "unquoted.tsv": "\n".join("\t".join(row) for row in [SHEET.columns, *SHEET.to_numpy()]),
    "lists.csv": SHEET.assign(answer=ANSWERS).to_csv(index=False),
    "book.xlsx": lambda path: SHEET.to_excel(path, startrow=2, startcol=1, index=False),
    "text.parquet": SHEET.to_parquet,
    "lists.parquet": SHEET.assign(answer=ANSWERS).rename(columns={"answer": "Answers"}).to_parquet,
}


@pytest.mark.parametrize("name", SAME)
def test_a_sheet_as_people_save_it(read, tmp_path, name):
    assert read(SAME[name], name) == EXPECTED
    assert referenced_files(tmp_path / name) == [tmp_path / "tables/towns.csv"]


def test_metadata_columns_and_ids_survive_a_trip_through_jsonl(read):
    found = read(SHEET.assign(ID=list("abcd"), format="md").to_csv(index=False))
    assert found[0] == replace(EXPECTED[0], id="a", metadata={"Topic": "codes", "format_": "md"})
    assert read(lambda path: write_examples(path, found), "again.jsonl") == found


def test_one_workbook_may_hold_the_questions_and_their_tables(read):
    book = openpyxl.Workbook()
    for row in [TABLE.header, *TABLE.rows]:
        book.active.append(row)
    asked = book.create_sheet("asked")
    asked.append(["question", "table", "sheet", "answer"])
    asked.append(["which?", "all.xlsx", "Sheet", 9])
    assert read(book.save, "all.xlsx") == [
        Example("1", TABLE, "which?", ["9"], metadata={"sheet": "Sheet"})
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("answer", "gold"), "has no column answer"),
        (CSV.replace("007", ""), r"line 2: .*no answer.*\[\]"),
        (
            CSV.replace("007", '"Ash, Oak"'),
            "line 2: .*'Ash, Oak'.*several",
        ),
        (CSV.replace("the last?", ""), "line 4: .*no question"),
        (CSV.replace("the last?", "the last, or?"), "line 4: 5 cells.* 4"),
        (CSV.replace("towns.csv", "absent.csv"), "line 2: .*absent.csv"),
        (CSV.replace("Topic", "id"), "line 4: .*no id"),
        (SHEET.assign(id=1).to_csv(index=False), "line 3: id '1'.*line 2"),
        (CSV.replace("Topic", ""), "line 2: 'codes'.*no name"),
        (CSV.replace("007", '"Ash,Oak"'), "line 2: .*Ash,Oak.*several"),
        (CSV.replace("007", '"[Ash, Yew]"'), "line 2: .*Ash, Yew.*several"),
        (CSV.splitlines()[0], "no question under the header"),
    ],
)
def test_a_refusal_names_the_line_and_the_cause(read, text, message):
    with pytest.raises(TabencError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "['Ash' '9']",
        "('Ash', '9')",
        "{'Ash', '9'}",
        "[Ash, 9]",
        "{Ash, 9}",
        "[“Ash”, “9”]",
        '["\\u0041sh", "9"]',
        "Ash|9",
    ],
)
def test_several_answers_as_people_write_them(text):
    assert answers_in(text, TABLE, "") == ["Ash", "9"]


@pytest.mark.parametrize("text", ["(tie)", "[{[1]}]", "9,007", "Ash, Yew", "Ash and Yew", "{x}"])
def test_one_answer_that_only_looks_like_several(text):
    assert answers_in(text, TABLE, "") == [text]


@pytest.mark.parametrize("text", ["Ash and Oak", "Ash / 9", "Ash, Oak and 9", "Ash, Oak, & 9"])
def test_cells_joined_in_words_are_refused(text):
    with pytest.raises(TabencError, match="one value or several"):
        answers_in(text, TABLE, "")


def test_a_second_column_of_answers_is_refused(read):
    with pytest.raises(TabencError, match="'Answer 2' would not be scored"):
        read("question,table,answer,Answer 2\nwhich?,tables/towns.csv,Ash,Oak")


@pytest.mark.parametrize("typed", ["1/31/2024", "31.01.24", "Jan 31, 2024", "31 January 2024"])
def test_a_date_takes_the_spelling_of_its_table(typed):
    for answer, cell in permutations([typed, "2024-01-31"]):
        table = Table(["day"], [[cell], ["2024-01-30"], ["1/29/2024"]])
        assert answers_in(answer, table, "") == [cell]
        assert answers_in(f"{answer} | 2024-01-30", table, "") == [cell, "2024-01-30"]
        assert answers_in(f'["{answer}"]', table, "") == [answer]


def test_a_date_that_fits_two_cells_is_refused_and_one_that_fits_none_is_kept():
    table = Table(["day"], [["1/2/2024"], ["2/1/2024"], ["3-1-10"]])
    with pytest.raises(TabencError, match="1/2/2024 or 2/1/2024"):
        answers_in("2024-01-02", table, "")
    for text in "2024-05-06", "1-3-10":
        assert answers_in(text, table, "") == [text]


def test_in_jsonl_a_key_named_sheet_may_be_the_users_own(read, tmp_path):
    pd.DataFrame(TABLE.rows, columns=TABLE.header).to_excel(tmp_path / "t.xlsx", index=False)
    line = '{"id": "1", "table": "t.xlsx", "sheet": "mine", "question": "q", "answers": []}'
    assert read(line, "own.jsonl") == [Example("1", TABLE, "q", [], metadata={"sheet": "mine"})]
