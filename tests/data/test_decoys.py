import re

import pytest
from data_oracle import assert_share, assert_uniform, sqlite_answers
from hypothesis import given
from hypothesis import strategies as st

from tabenc.config.sources import Synthetic
from tabenc.core.errors import TabencError
from tabenc.data.synthetic import Generator, template_of
from tabenc.data.synthetic.cells import split_of, successors

LOOKUP = re.compile(r"SELECT (C\d+) FROM w WHERE (C\d+) (?:= (\d+)|IN \(([\d, ]+)\))")


def successor(cell):
    return str(successors(1000)[int(cell)])


def parts(example):
    """The places of the selected and the compared column, and the values that are sought."""
    selected, compared, one, several = LOOKUP.fullmatch(example.question).groups()
    place = example.table.header.index
    return place(selected), place(compared), set((one or several).split(", "))


def columns_of_decoys(example):
    selected, compared, values = parts(example)
    rejected = [row for row in example.table.rows if row[compared] not in values and row[selected]]
    others = set(range(len(example.table.header))) - {selected, compared}
    return [column for column in others if values <= {row[column] for row in rejected}]


def twin_of_the_conditions_column(example):
    """A column of decoys with the same cells as the condition's, each in another row."""
    columns = list(zip(*example.table.rows, strict=True))
    own = columns[parts(example)[1]]
    for place in columns_of_decoys(example):
        moved = all(a != b or not a for a, b in zip(own, columns[place], strict=True))
        if moved and sorted(own) == sorted(columns[place]):
            return place
    return None


@given(
    name=st.sampled_from(["train", "validation", "decoys", "consistency", "mixability", "missing"]),
    rows=st.integers(2, 9),
    columns=st.integers(3, 14),
    values=st.sampled_from([50, 1000]),
    shuffle=st.sampled_from([None, "rows", "columns"]),
    shuffle_header=st.booleans(),
    decoys=st.sampled_from([True, "every_row"]),
    index=st.integers(0, 10**12),
)
def test_each_value_has_a_decoy_and_the_answer_is_sqlites(name, rows, columns, index, **settings):
    source = Synthetic(synthetic=name, rows=[rows], columns=[columns], **settings)
    example = Generator(source)[index]
    selected, compared, values = parts(example)
    assert selected != compared
    assert values <= {row[compared] for row in example.table.rows}
    assert columns_of_decoys(example)
    if settings["decoys"] == "every_row":
        assert twin_of_the_conditions_column(example) is not None
    assert example.answers == sqlite_answers(example.table, example.question)
    cells = [[int(cell or -1) for cell in row] for row in example.table.rows]
    assert split_of(cells) == (name if name in ("train", "validation") else "test")


@pytest.mark.parametrize("decoys", [True, "every_row"])
def test_no_place_tells_the_decoy_from_the_match(decoys):
    unrepeated = {"values": 1_000_000, "rows": [4], "templates": ["equals"]}
    source = Synthetic(synthetic="train", decoys=decoys, n=1500, **unrepeated)
    rows, leftmost = [], []
    for example in Generator(source):
        _, compared, (value,) = parts(example)
        decoy = columns_of_decoys(example)[0]
        columns = list(zip(*example.table.rows, strict=True))
        rows.append((columns[compared].index(value), columns[decoy].index(value)))
        leftmost.append(compared < decoy)
    assert_uniform(rows, [(a, b) for a in range(4) for b in range(4) if a != b])
    assert_share(leftmost, 0.5)


@pytest.mark.parametrize(
    "settings",
    [
        {"synthetic": "decoys", "rows": [12], "values": 20},
        {"synthetic": "decoys", "rows": [128], "columns": [4], "values": 50},
        {"synthetic": "missing", "missing": 0.3},
        {"synthetic": "mixability", "similarity": 1},
        {"synthetic": "consistency"},
    ],
)
def test_no_table_tells_the_conditions_column_from_its_twin(settings):
    """The one that goes better with its left neighbour, or with the answers, is either."""
    votes = {"neighbour": [], "answers": []}
    for example in Generator(Synthetic(decoys="every_row", n=300, **settings)):
        selected, compared, values = parts(example)
        both = [compared, twin_of_the_conditions_column(example)]
        rows = example.table.rows
        follows = [
            sum(successor(row[at - 1]) == row[at] for row in rows if row[at - 1]) for at in both
        ]
        answers = [sum(row[at] in values and row[selected] != "" for row in rows) for at in both]
        for name, (own, other) in {"neighbour": follows, "answers": answers}.items():
            votes[name].append(own > other if own != other else compared < both[1])
    for own in votes.values():
        assert_share(own, 0.5)


def test_the_set_keeps_only_the_look_ups_among_its_templates():
    source = Synthetic(synthetic="decoys", templates=["select", "in", "limit"], n=20)
    assert {template_of(example.question) for example in Generator(source)} == {"in"}


def test_other_templates_of_a_source_with_decoys_stay_as_they_are():
    plain = Synthetic(synthetic="train", templates=["limit", "equals"], n=40)
    pairs = zip(Generator(plain), Generator(plain.model_copy(update={"decoys": True})), strict=True)
    for before, after in pairs:
        assert after == before if "LIMIT" in before.question else columns_of_decoys(after)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": [2, 3]}, "at least 2 rows and 3 columns"),
        ({"rows": [1]}, "at least 2 rows and 3 columns"),
        ({"templates": ["select"]}, "only equals and in have decoys"),
        ({"templates": ["equal"]}, "unknown template 'equal'"),
    ],
)
def test_what_can_have_no_decoy_is_refused(settings, message):
    with pytest.raises(TabencError, match=message):
        Generator(Synthetic(synthetic="decoys", **settings))
