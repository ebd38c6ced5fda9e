import re
import subprocess
import sys
from textwrap import dedent

import numpy as np
import pytest
from extensions import forget
from hypothesis import given
from hypothesis import strategies as st

from tabenc import extend
from tabenc.attention.split import can_split
from tabenc.config.sources import Synthetic
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.data.synthetic import TEMPLATES, Generator
from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.grid import LEVELS, Encoding, grid, possible
from tabenc.encoding.masks import MASKS, allowed
from tabenc.plugins import load
from tabenc.scoring.metrics import METRICS

FILE = '''\
"""Mine."""
from tabenc.extend import either_global, marker_scope, mask, metric, same_row, template
import re

REACH = 1
LIMITS = {"rows": 9}
SPACES = re.compile(" +")

def near(a, b):
    return a.in_table & b.in_table & (distance(a, b) <= REACH) & (a.row + b.row < LIMITS["rows"])

mask("MBAND", either_global, near)
mask("M7", either_global, same_row, marker_scope)

def distance(a, b):
    first = a.row
    return abs(first - b.row)

@template
def whole_row(q):
    column = q.column()
    return f"SELECT * FROM w WHERE {column} = {q.value(column)} LIMIT 1"

@metric
def first(example, prediction):
    prediction.sort()
    return [SPACES.sub("", text) for text in prediction[:REACH]] == example.answers[:1]
'''
KEYS = {"mask MBAND", "mask M7", "template whole_row", "metric first"}


@pytest.fixture(autouse=True)
def _only_what_is_built_in():
    yield
    forget()


@pytest.fixture
def run(tmp_path):
    def run(text):
        (tmp_path / "mine.py").write_text(text)
        return load([tmp_path / "mine.py"])

    return run


def registered():
    return dict(MASKS), grid(), dict(TEMPLATES), dict(METRICS)


def test_masks_join_the_grid_until_they_are_forgotten(run, tmp_path):
    before = registered()
    assert set(run(FILE)) == KEYS
    assert len(grid()) == 120 + 24 + 8
    assert Encoding.parse("t0-mband-tpe-b0-e0").M == "MBAND"
    with pytest.raises(TabencError, match="impossible"):
        Encoding.parse("T1-M7-TPE-B0-E0")
    assert can_split("M7") and not can_split("MBAND")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]
    forget()
    assert registered() == before


def test_a_mask_equals_a_double_loop_on_arrays_and_on_tensors(run):
    import torch

    run(FILE)

    @given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 7), st.integers(0, 3)), min_size=1))
    def check(tokens):
        expected = [
            [
                bool(a and b) and (1 in (a, b) or (abs(row - other) <= 1 and row + other < 9))
                for b, other, _ in tokens
            ]
            for a, row, _ in tokens
        ]
        for array in (np.array(tokens), torch.tensor(tokens)):
            assert allowed("MBAND", *Coordinates(*array.T).pairs()).tolist() == expected

    check()


def test_a_template_is_answered_on_exactly_its_table(run):
    run(FILE)
    for example in Generator(Synthetic(synthetic="train", n=20, templates=["whole_row"])):
        name, value = re.search(r"(C\d+) = (\d+)", example.question).groups()
        column = example.table.header.index(name)
        assert example.answers == next(row for row in example.table.rows if row[column] == value)


def test_a_metric_cannot_change_what_the_next_one_sees(run):
    run(FILE)
    example, prediction = Example("x", Table(["a"], [["1"]]), "q", ["ab"]), ["z", "a b"]
    assert METRICS["first"](example, prediction) and not METRICS["first"](example, ["z"])
    assert prediction == ["z", "a b"]


def test_a_failure_after_the_trial_still_names_the_line(run):
    run(
        "from tabenc.extend import *\n@metric\n"
        "def odd(e, p):\n    return len(p) < 3 or 1 / (len(p) - 3)"
    )
    example = Example("x", Table(["a"], [["1"]]), "q", [])
    with pytest.raises(TabencError, match="line 4: metric odd: ZeroDivisionError"):
        METRICS["odd"](example, ["a"] * 3)
    with pytest.raises(TabencError, match=r"returns True or False, not 0\.5"):
        METRICS["odd"](example, ["a"] * 5)


def test_a_file_and_its_copy_run_once(run, tmp_path, capsys):
    found = run(FILE + "print('ran')")
    (tmp_path / "copy.py").write_text(FILE + "print('ran')")
    assert load([tmp_path / "mine.py"] * 2) == load([tmp_path / "copy.py"]) == found
    assert capsys.readouterr().out == "ran\n"


def test_an_edited_file_replaces_its_items_unless_it_is_broken(run):
    run(FILE)
    run(FILE.replace('"M7"', '"M8"'))
    assert list(LEVELS["M"])[7:] == ["MBAND", "M8"]
    assert [mask for mask in LEVELS["M"] if not possible("T0", mask)][3:] == ["M8"]
    before = registered()
    with pytest.raises(TabencError):
        run(FILE + "mask('M9', same_row)")
    assert registered() == before


def test_two_files_cannot_define_one_name(run, tmp_path):
    run(FILE)
    (tmp_path / "more.py").write_text("from tabenc.extend import *\nmask('M7', everything)")
    with pytest.raises(TabencError, match=r"more.py, line 2: mask M7: .* in \S+mine.py, line 13"):
        load([tmp_path / "mine.py", tmp_path / "more.py"])


def test_a_script_may_register_directly():
    extend.mask("M7", extend.either_global, extend.same_cell)
    assert "M7" in LEVELS["M"]
    with pytest.raises(TabencError, match=r"test_extension_files.py, line \d+: mask M8: .*nothing"):
        extend.mask("M8", extend.same_cell)


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ('"""Mine."""', "# A comment\n\n", set()),
        ("    first = a.row", '    """In rows."""\n    first = (a.row)  # why', set()),
        ("REACH = 1", "REACH = 2", KEYS),
        ("@template", "LIMITS.update(rows=5)\n@template", KEYS),
        ("LIMIT 1", "LIMIT 2", KEYS),
    ],
)
def test_an_edit_of_the_code_changes_the_fingerprint_of_every_item(run, old, new, changed):
    assert FILE.count(old) == 1
    before, after = run(FILE), run(FILE.replace(old, new))
    assert {key for key in KEYS if before[key] != after[key]} == changed


def test_an_edit_leaves_the_items_of_another_file_alone(run, tmp_path):
    (other := tmp_path / "more.py").write_text(
        "from tabenc.extend import *\nmask('M8', everything)"
    )
    found = []
    for text in (FILE, FILE.replace("REACH = 1", "REACH = 2")):
        run(text)
        found.append(load([tmp_path / "mine.py", other])["mask M8"])
    assert found[0] == found[1]


def piece(body):
    return f"def piece(a, b):  # def\n    {body}  # body\nmask('M7', either_global, piece)  # call"


def template(body):
    return f"@template  # def\ndef mine(q):\n    {body}  # body"


def metric(body):
    return f"@metric  # def\ndef mine(example, prediction):\n    {body}  # body"


BROKEN = [  # the file, the comment on the line to blame, and the message
    ("def f(:  # here", "here", "invalid syntax"),
    ("return 1  # here", "here", "'return' outside function"),
    ("import no_such_package  # here", "here", "ModuleNotFoundError"),
    ("import neighbour  # here", "here", "cannot import its neighbour"),
    ("def f():\n    return int('x')  # here\nf()", "here", "ValueError"),
    ("raise SystemExit  # here", "here", "SystemExit"),
    ("mask('M3', everything)  # here", "here", "M3 is built in"),
    ("mask('M-7', everything)  # here", "here", "like M7"),
    ("mask('M7')  # here", "here", "give each piece"),
    ("mask('M7', [everything])  # here", "here", "give each piece"),
    ("mask('M7', everything)\nmask('M7', everything)  # here", "here", "also defined"),
    ("mask('M7', same_row)  # here", "here", "question has nothing to attend to"),
    ("mask('M7', either_global, lambda a: a)  # here", "here", "TypeError"),
    (piece("return a.row <= b.row"), "def", "not symmetric: under T0, a token in row 0"),
    (piece("return a.has(Role.CELL) & b.in_table"), "def", "not symmetric: under T1, a marker"),
    (piece("return a.row - b.row"), "def", "returns booleans.*not numbers"),
    (piece("a.row == b.row"), "def", "returns booleans.*not None"),
    (piece("return a.in_table"), "def", "both of its tokens"),
    (piece("return a.rows == b.rows"), "body", "AttributeError"),
    (piece("return a.in_table and b.in_table"), "body", "cannot use if, and"),
    (piece("return a.in_table & a.row == b.row & True or 0"), "body", "brackets"),
    (piece("return np.abs(a.row - b.row) < 2"), "body", "cannot use NumPy"),
    (piece("return np.where(a.in_table, a.row, 0) == b.row"), "body", "cannot use NumPy"),
    (piece("return np.arange(99)[a.row] == b.row"), "body", "cannot use NumPy"),
    (piece("return a.row + b.row < np.ones(1)"), "body", "on plain numbers"),
    (piece("return a.row + b.row < a.row.max()"), "body", r"cannot use \.max"),
    (piece("row = a.row; row -= 1"), "body", "read-only"),
    ("@template()  # here\ndef mine(q): pass", "here", "TypeError"),
    ("metric(lambda e, p: True)  # here", "here", "above a def"),
    ("@template  # here\ndef select(q): pass", "here", "select is built in"),
    ("@metric  # here\ndef wtq(e, p): pass", "here", "wtq is built in"),
    (template("pass"), "def", "returns SQL as text"),
    (template("return q.value('nothing')"), "body", "ValueError"),
    (template("return 'SELECT C0 FROM w'"), "def", "no such column: C0"),
    (template("return 'SELECT 1 FROM'"), "def", "SQLite cannot run"),
    (template("return 'DELETE FROM w'"), "def", "does not begin with SELECT"),
    (template("return 'SELECT random()'"), "def", "another query or answer"),
    (template("return f'SELECT {np.random.rand()}'"), "def", "another query or answer"),
    (metric("return 1"), "def", "True or False, not 1"),
    (metric("return prediction[0] == '1'"), "body", r"IndexError.*the prediction \[\]"),
]


@pytest.mark.parametrize(("text", "comment", "message"), BROKEN, ids=[case[2] for case in BROKEN])
def test_a_broken_file_is_reported_at_its_own_line(run, tmp_path, text, comment, message):
    (tmp_path / "neighbour.py").touch()
    text = f"import numpy as np\nfrom tabenc.extend import *\nmask('M9', everything)\n{text}\n"
    line = text[: text.index(f"# {comment}")].count("\n") + 1
    with pytest.raises(TabencError, match=rf"^\S+mine.py, line {line}: .*{message}"):
        run(text)
    assert "M9" not in MASKS


def test_a_file_that_defines_nothing_is_a_mistake(run):
    with pytest.raises(TabencError, match="defines nothing"):
        run("def first(example, prediction): return True")


def test_a_file_saved_on_windows_has_the_same_fingerprints(run, tmp_path):
    (tmp_path / "other.py").write_bytes(FILE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load([tmp_path / "other.py"]) == run(FILE)


def test_another_process_gets_the_same_fingerprints_without_torch(run, tmp_path):
    found = run(FILE)
    script = """
        import sys
        from tabenc.plugins import load
        print(load(["mine.py"]), "torch" in sys.modules)
    """
    output = subprocess.check_output(
        [sys.executable, "-c", dedent(script)], cwd=tmp_path, text=True
    )
    assert output == f"{found} False\n"
