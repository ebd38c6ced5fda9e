import re
from collections import Counter
from functools import cache
from itertools import pairwise

import pytest
from data_oracle import assert_alike, assert_share, assert_uniform, sqlite_answers
from hypothesis import given
from hypothesis import strategies as st

from tabenc.config.sources import Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.examples import read_examples
from tabenc.data.synthetic import TEMPLATES, Generator, limit_baseline, template_of
from tabenc.data.synthetic.cells import split_of
from tabenc.data.synthetic.sql import run_untrusted
from tabenc.scoring.metrics import multiset

TEST_SETS = ["in_domain", "structure", "consistency", "compositional", "mixability", "missing"]
SETS = ["train", "validation", *TEST_SETS]
TRAINING = ["select", "limit", "where1", "where2", "where3", "where4", "in", "subquery"]
EVERY_SIZE = tuple(range(4, 13))


@cache
def sample(name, n=400, **settings):
    return list(Generator(Synthetic(synthetic=name, n=n, **settings)))


def cells(example):
    return [cell for row in example.table.rows for cell in row]


def column(example, name):
    return [row[example.table.header.index(name)] for row in example.table.rows]


@pytest.mark.parametrize("name", SETS)
def test_answers_are_sqlites(name):
    for example in sample(name):
        assert example.answers == sqlite_answers(example.table, example.question)


@given(
    name=st.sampled_from(SETS),
    template=st.sampled_from(sorted(TEMPLATES)),
    rows=st.integers(4, 9),
    columns=st.integers(1, 14),
    values=st.sampled_from([20, 1000]),
    missing=st.sampled_from([0, 0.9]),
    shuffle=st.sampled_from([None, "rows", "columns"]),
    shuffle_header=st.booleans(),
    index=st.integers(0, 10**12),
)
def test_any_settings_give_a_sound_example(name, template, rows, columns, index, **settings):
    source = Synthetic(
        synthetic=name, templates=[template], rows=[rows], columns=[columns], **settings
    )
    example = Generator(source)[index]
    assert [len(row) for row in example.table.rows] == [columns] * rows
    assert len(set(example.table.header)) == columns
    assert all(0 <= int(cell) < settings["values"] for cell in cells(example) if cell)
    assert example.answers == sqlite_answers(example.table, example.question)
    assert template_of(example.question) == {"equals": "where1"}.get(template, template)
    for name, listed in re.findall(r"(C\d+) (?:!?= |IN \()(\d+(?:, \d+)*)", example.question):
        assert set(listed.split(", ")) <= set(column(example, name))


def test_training_tables_follow_the_paper():
    examples = sample("train", 4000)
    sizes = [(len(e.table.rows), len(e.table.header)) for e in examples]
    assert_uniform(sizes, [(rows, columns) for rows in (6, 7, 8) for columns in (6, 7, 8)])
    assert_uniform((cell for e in examples for cell in cells(e)), map(str, range(1000)))
    for place in (0, 5):
        assert_uniform((e.table.header[place] for e in examples), (f"C{i}" for i in range(14)))


def test_training_queries_follow_the_paper():
    questions = [example.question for example in sample("train", 4000)]
    assert_uniform(map(template_of, questions), TRAINING)
    text = "\n".join(questions)
    assert_uniform(re.findall(r"LIMIT (\d+)", text), "123")
    assert_uniform(re.findall(r"AND|OR", text), ["AND", "OR"])
    assert_uniform(re.findall(r"(!?=) \(SELECT", text), ["=", "!="])
    assert_uniform(re.findall(r"(!?=) \d+$", text, re.MULTILINE), ["=", "!="])
    lists = [found.split(", ") for found in re.findall(r"IN \((.*)\)", text)]
    assert_uniform(map(len, lists), (1, 2, 3))
    assert any(len(set(values)) < len(values) for values in lists)
    nested = re.findall(r"WHERE (C\d+) !?= \(SELECT \1 FROM w WHERE \1 = \d+\)", text)
    assert len(nested) == text.count("(SELECT")
    assert not re.search("WHERE.*LIMIT", text)


def test_structure_has_only_unseen_sizes():
    for size in (lambda e: len(e.table.rows), lambda e: len(e.table.header)):
        assert_uniform(map(size, sample("structure")), (4, 5, 9, 10, 11, 12))


def test_consistency_repeats_one_value_at_two_rates():
    examples = sample("consistency", 60, rows=(60,), columns=(12,))
    low, high = [], []
    for example in examples:
        value, count = Counter(cells(example)).most_common(1)[0]
        (low if count < 0.3 * 720 else high).extend(cell == value for cell in cells(example))
    assert_share(low, 0.2 + 0.8 / 1000)
    assert_share(high, 0.4 + 0.6 / 1000)


def test_compositional_queries_end_in_a_limit():
    questions = [example.question for example in sample("compositional")]
    assert_uniform(
        map(template_of, questions), ["in_limit", "where2_limit", "where3_limit", "limit"]
    )
    assert_uniform((q.count(",") + 1 for q in questions if " IN " in q), (2, 3))
    assert_uniform((q[-7:] for q in questions), ["LIMIT 1", "LIMIT 2", "LIMIT 3"])


def test_mixability_has_one_map_for_every_split_and_seed():
    def steps(examples):
        return [step for e in examples for row in e.table.rows for step in pairwise(row)]

    successor = dict(steps(sample("train", 2000, similarity=1, seed=5)))
    assert len(successor) == 1000
    assert all(successor[a] == b for a, b in steps(sample("mixability")))
    for similarity in (0, 0.6):
        pairs = steps(sample("mixability", 100, similarity=similarity))
        assert_share((successor[a] == b for a, b in pairs), similarity + (1 - similarity) / 1000)


def test_only_the_missing_set_has_empty_cells():
    assert_share((not cell for example in sample("missing") for cell in cells(example)), 0.2)
    assert all(all(cells(e)) for name in SETS[:-1] for e in sample(name))


def test_splits_share_no_table_even_where_tables_are_few():
    def tables(name, n, **more):
        examples = sample(name, n, rows=(2,), columns=(2,), values=10, **more)
        return {tuple(sorted(tuple(sorted(row)) for row in e.table.rows)) for e in examples}

    train, validation = tables("train", 4000), tables("validation", 100)
    test = set().union(*(tables(name, 60, seed=3) for name in ("in_domain", "consistency")))
    assert len(train) > 1000  # of the 1,540 that exist, so chance alone would give overlaps
    assert not train & test and not train & validation and not validation & test


@given(st.data())
def test_a_reordered_table_stays_in_its_split(data):
    rows = data.draw(st.lists(st.lists(st.integers(0, 999), min_size=3, max_size=3), min_size=1))
    order = data.draw(st.permutations(range(3)))
    moved = [[row[i] for i in order] for row in data.draw(st.permutations(rows))]
    assert split_of(moved) == split_of(rows)


def test_an_example_depends_on_its_seed_stream_and_index_alone():
    generator = Generator(Synthetic(synthetic="train"))
    assert [generator[i] for i in (399, 7, 0)] == [sample("train")[i] for i in (399, 7, 0)]
    others = [Generator(Synthetic(synthetic="train", seed=1)), Generator(generator.source, 1)]
    assert len({str(one[0].table) for one in (generator, *others)}) == 3


def test_the_stream_is_the_same_in_every_release():
    example = Generator(Synthetic(synthetic="train"))[1_599_999]
    assert (example.question, example.answers) == ("SELECT C4 FROM w LIMIT 3", ["33", "924", "701"])


def test_the_generator_names_each_examples_template():
    generator = Generator(Synthetic(synthetic="train"))
    names = [template_of(example.question) for example in sample("train")]
    assert [generator.template(i) for i in range(400)] == names


@pytest.mark.parametrize("axis", ["rows", "columns"])
def test_a_shuffle_keeps_the_question_and_moves_the_table(axis):
    def records(example):
        return sorted(sorted(zip(example.table.header, r, strict=True)) for r in example.table.rows)

    for plain, moved in zip(
        sample("in_domain"), sample("in_domain", 40, shuffle=axis), strict=False
    ):
        assert (plain.id, plain.question) == (moved.id, moved.question)
        assert records(plain) == records(moved) and plain.table != moved.table
        assert (plain.table.header == moved.table.header) == (axis == "rows")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"templates": ["were1"]}, "unknown template 'were1'"),
        ({"columns": [15]}, "shuffle_header: false"),
        ({"rows": [200_000]}, "limit of 1,000,000 cells"),
        ({"values": 10**7}, "values: 10,000,000"),
        ({"values": 2, "rows": [2], "columns": [2]}, "too few different tables"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(TabencError, match=message):
        Generator(Synthetic(synthetic="train", **settings))


@pytest.mark.parametrize(
    "query",
    [
        "which is first?",
        "DROP TABLE w",
        "SELECT a FROM w; DELETE FROM w",
        "SELECT b FROM w",
        "SELECT zeroblob(1e9)",
        "SELECT count(*) FROM w, w, w, w, w, w, w, w WHERE random()",
    ],
)
def test_a_question_from_a_file_runs_only_if_it_is_one_short_select(query):
    table = Table(["a"], [[str(i)] for i in range(30)])
    assert run_untrusted(table, query) is None
    assert run_untrusted(table, "select a from w where a > 27") == ["28", "29"]


def test_the_baseline_ignores_limit_only_after_where():
    table = Table(["a"], [["1"], ["2"], ["3"]])
    questions = ["LIMIT 1", "WHERE a != 1 LIMIT 1", "WHERE a != 1 LIMIT 2", "WHERE a = 9 LIMIT 1"]
    queries = [f"SELECT a FROM w {end}" for end in questions]
    examples = [Example(q, table, q, sqlite_answers(table, q)) for q in queries]
    assert limit_baseline(examples, multiset) == 75
    assert limit_baseline(examples[:1], multiset) is None
    assert limit_baseline([*examples, Example("x", table, "who?", [])], multiset) is None


@pytest.fixture(scope="module")
def authors(public_data):
    return cache(lambda name: read_examples(public_data / "synthetic" / f"{name}.jsonl.gz"))


@pytest.mark.parametrize("name", ["structure", "compositional"])
def test_queries_and_answers_resemble_the_authors(authors, name):
    ours = sample(name, 1200, rows=EVERY_SIZE, columns=EVERY_SIZE)
    for feature in (
        lambda e: template_of(e.question),
        lambda e: len(e.answers),
        lambda e: e.question.count("!="),
        lambda e: e.question.count(" OR "),
        lambda e: e.question.count(","),
        lambda e: len(set(re.findall(r"C\d+", e.question))),
    ):
        assert_alike(map(feature, ours), map(feature, authors(name)))


def test_repetition_resembles_the_authors(authors):
    def tenths(example):
        return min(6, 10 * max(Counter(cells(example)).values()) // len(cells(example)))

    ours = sample("consistency", 600, rows=EVERY_SIZE, columns=EVERY_SIZE)
    theirs = authors("consistency_r20") + authors("consistency_r40")
    assert_alike(map(tenths, ours), map(tenths, theirs))


def test_the_baseline_on_the_authors_compositional_set(authors):
    examples = authors("compositional")
    assert all(run_untrusted(e.table, e.question) == e.answers for e in examples)
    unlimited = (re.sub(r"(WHERE.*) LIMIT \d", r"\1", e.question) for e in examples)
    right = sum(
        sqlite_answers(e.table, q) == e.answers for e, q in zip(examples, unlimited, strict=True)
    )
    assert right == 1267
    assert limit_baseline(examples, multiset) == pytest.approx(100 * right / 2025)
