"""Follow docs/language-models.md, with a tiny model in the place of SmolLM2."""

import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest
import tiny

from tabenc.core.files import read_json

PAGE = (tiny.ROOT / "docs/language-models.md").read_text(encoding="utf-8")


@pytest.mark.workflow
def test_the_page(tmp_path, tabenc, llama):
    tabenc("init", tmp_path)
    (tmp_path / "table.csv").write_text("team,won\nRovers,3\n")
    page = re.sub(r"HuggingFaceTB/[\w-]+", str(llama), PAGE).replace("n: 100", "n: 10")
    for kind, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if kind == "yaml":
            (tmp_path / "formats.yaml").write_text(text.replace("device: auto", "device: cpu"))
        for line in text.splitlines() if kind == "sh" else ():
            command = [sys.executable, "-m", *shlex.split(line)]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    cost = pd.read_csv(tmp_path / "results/formats/tables/token_cost.csv")
    assert set(cost["T"]) == {"TMD", "THTML", "TJSON", "TCSV"}
    records = [read_json(path) for path in tmp_path.glob("results/formats/runs/*/*/*/run.json")]
    assert [record["steps"] for record in records] == [0] * 4
    assert "Answer" in done.stdout
