"""`tabenc encode`, which prints what a model is given."""

import json


def test_the_encode_command(tabenc, tmp_path, monkeypatch):
    table = tmp_path / "table.csv"
    table.write_text("c0,c1\n1,2\n")
    arguments = ["T2-M3-CPE-B1-E1", table, "select c1", "--tokenizer", "words"]
    shown = json.loads(tabenc("encode", *arguments, "--json").stdout)
    assert shown["role"][:6] == ["global"] * 3 + ["table", "column", "column"]
    assert shown["col"][-6:] == [0, 1, 1, 2, 2, 0]
    assert len(tabenc("encode", *arguments).stdout.splitlines()) == len(shown["tokens"]) + 2
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")  # a terminal that lacks some characters
    assert "\\u0120" in tabenc("encode", *arguments).stdout
    assert "only T2" in tabenc("encode", "T1-M5-CPE-B1-E1", table, "q", fails=True).stderr
