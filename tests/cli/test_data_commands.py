import json

import pytest
from statsmodels.stats.proportion import proportion_confint

from tabenc.config.sources import Synthetic
from tabenc.core.table import Example, Table
from tabenc.data.examples import read_examples, write_examples
from tabenc.data.synthetic import Generator
from tabenc.scoring.query_rules import seek_in_one_column


def test_generate_writes_the_same_bytes_in_another_process(tabenc, tmp_path):
    out = tmp_path / "new/mixed.jsonl.gz"
    tabenc("generate", "mixability", "--n", 20, "--seed", 3, "--similarity", 0.4, "--out", out)
    source = Synthetic(synthetic="mixability", n=20, seed=3, similarity=0.4)
    write_examples(tmp_path / "here.jsonl.gz", Generator(source))
    assert out.read_bytes() == (tmp_path / "here.jsonl.gz").read_bytes()
    assert len(read_examples(out)) == 20


@pytest.fixture
def folder(tmp_path):
    """Eight examples; six right predictions in another order, one of a shortened input."""
    examples = list(Generator(Synthetic(synthetic="compositional", n=8)))
    write_examples(tmp_path / "e.jsonl", examples)
    lines = [
        json.dumps(
            {"id": e.id, "prediction": e.answers if i > 1 else ["?"], "dropped_rows": int(i == 3)}
        )
        for i, e in enumerate(examples)
    ]
    (tmp_path / "p.jsonl").write_text("\n".join(reversed(lines)))
    (tmp_path / "few.jsonl").write_text("\n".join(lines[1:]))
    return tmp_path


def test_score(cli, folder):
    text = cli("score", "e.jsonl", "p.jsonl", cwd=folder).stdout
    assert "accuracy: 75.00% (6 of 8, multiset)" in text and "ignores LIMIT" in text
    found = json.loads(cli("score", "e.jsonl", "p.jsonl", "--json", cwd=folder).stdout)
    assert (found["accuracy"], found["n"], found["shortened"]) == (75, 8, 1)
    limits = proportion_confint(6, 8, method="agresti_coull")
    assert [found["low"], found["high"]] == pytest.approx([100 * x for x in limits], abs=0.1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("generate test --n 1 --out o.jsonl", "'in_domain'"),
        ("generate train --n 0 --out o.jsonl", "n: Input should be greater than 0"),
        ("generate train --n 1 --similarity 2 --out o.jsonl", "similarity"),
        ("generate train --n 1 --out e.jsonl/o.jsonl", "e.jsonl"),
        ("convert squad . --out o.jsonl", "choose from wikisql, wtq"),
        ("score e.jsonl p.jsonl --metric bleu", "choose from multiset, set, wtq"),
        ("score e.jsonl none.jsonl", "none.jsonl: No such file"),
        ("score p.jsonl e.jsonl", "p.jsonl, line 1: no 'table'"),
        ("score e.jsonl few.jsonl", "1 id is without a prediction (first 'compositional-0')"),
    ],
)
def test_a_mistake_ends_with_a_message(cli, folder, command, message):
    result = cli(*command.split(), fails=True, cwd=folder)
    assert message in result.stderr
    assert not result.stdout and not (folder / "o.jsonl").exists()


def scored(cli, folder, examples, answer, *flags):
    """What `tabenc score` prints of these answers, as text and as JSON."""
    write_examples(folder / "test.jsonl", examples)
    lines = (json.dumps({"id": e.id, "prediction": answer(e)}) for e in examples)
    (folder / "given.jsonl").write_text("\n".join(lines))
    command = ("score", "test.jsonl", "given.jsonl", *flags)
    return cli(*command, cwd=folder).stdout, json.loads(cli(*command, "--json", cwd=folder).stdout)


def test_a_rule_scores_its_shortcut_and_no_hard_example(tmp_path, cli):
    examples = list(Generator(Synthetic(synthetic="decoys", n=40)))
    text, found = scored(cli, tmp_path, examples, lambda e: seek_in_one_column(e.table, e.question))
    assert 0 < found["accuracy"] == found["shortcut"] < 100
    assert found["hard_accuracy"] == 0 < found["hard_n"] and not found["labels"]
    assert f"shortcut: {found['accuracy']:.2f}% (seek in one column)" in text
    assert f"on the {found['hard_n']} hard" in text


def test_validation_examples_tell_whether_ignoring_limit_is_a_shortcut(tmp_path, cli):
    table = Table(["a", "b"], [[str(row), str(row)] for row in range(9)])
    queries = (f"SELECT a + 1 FROM w WHERE b = {row} LIMIT 1" for row in range(5))
    examples = [Example(str(row), table, one, [str(row + 1)]) for row, one in enumerate(queries)]
    for flags, shortcut in {(): 100, ("--validation=test.jsonl",): 20}.items():
        assert scored(cli, tmp_path, examples, lambda e: [], *flags)[1]["shortcut"] == shortcut


def test_labels_are_scored_one_by_one(tmp_path, cli):
    table = Table(["a"], [["x"]])
    examples = [Example(str(i), table, "so?", ["no" if i else "yes"]) for i in range(4)]
    text, found = scored(cli, tmp_path, examples, lambda e: ["no"])
    assert (found["accuracy"], found["shortcut"], found["hard_n"]) == (75, 75, 0)
    assert found["labels"] == {"yes": {"accuracy": 0, "n": 1}, "no": {"accuracy": 100, "n": 3}}
    assert "'no': 100.00%" in text


def test_a_mistake_ends_the_real_process_without_a_traceback(tabenc, tmp_path):
    command = "generate train --n 1 --extensions none.py --out o.jsonl"
    result = tabenc(*command.split(), fails=True, cwd=tmp_path)
    assert "none.py" in result.stderr and result.returncode == 1
    assert not result.stdout and not (tmp_path / "o.jsonl").exists()
