import json

import pytest

from tabenc.config.sources import Synthetic
from tabenc.data.examples import read_examples, write_examples
from tabenc.data.synthetic import Generator
from tabenc.scoring.metrics import multiset
from tabenc.scoring.shortcuts import guess_column, ignore_where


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


def test_the_score_command(tmp_path, cli):
    examples = list(Generator(Synthetic(synthetic="in_domain", n=40)))
    write_examples(tmp_path / "test.jsonl", examples)
    guesses = ({"id": e.id, "prediction": guess_column(e.table, e.question)} for e in examples)
    (tmp_path / "guesses.jsonl").write_text("\n".join(map(json.dumps, guesses)))
    command = ("score", "test.jsonl", "guesses.jsonl")
    found = json.loads(cli(*command, "--json", cwd=tmp_path).stdout)
    assert 0 < found["accuracy"] == found["shortcut"] < 100
    rules = guess_column, ignore_where
    hard = [e for e in examples if not any(multiset(e, r(e.table, e.question)) for r in rules)]
    assert (found["hard_accuracy"], found["hard_n"]) == (0, len(hard))
    write_examples(tmp_path / "validation.jsonl", hard[:1])  # whose answer is the commonest
    printed = cli(*command, "--validation=validation.jsonl", cwd=tmp_path).stdout
    assert f"shortcut: {found['accuracy']:.2f}% (guess the column)" in printed
    assert f"on the {sum(not multiset(e, hard[0].answers) for e in hard)} hard" in printed


def test_a_mistake_ends_the_real_process_without_a_traceback(tabenc, tmp_path):
    command = "generate train --n 1 --extensions none.py --out o.jsonl"
    result = tabenc(*command.split(), fails=True, cwd=tmp_path)
    assert "none.py" in result.stderr and result.returncode == 1
    assert not result.stdout and not (tmp_path / "o.jsonl").exists()
