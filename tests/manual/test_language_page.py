"""Follow the pages on language models, with a tiny model or a mock in the place of SmolLM2."""

import json
import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest
import tiny
from chat_server import serving

from tabenc.core.files import read_json

PAGE = (tiny.ROOT / "docs/language-models.md").read_text(encoding="utf-8")


@pytest.mark.workflow
def test_the_page(tmp_path, tabenc, llama):
    tabenc("init", tmp_path)
    (tmp_path / "table.csv").write_text("team,won\nRovers,3\n")
    page = re.sub(r"HuggingFaceTB/[\w-]+", str(llama), PAGE).replace("n: 100", "n: 10")
    page = page.replace("model: {backbone", "model: {max_answer_tokens: 8, backbone")
    for kind, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if kind == "yaml":
            (tmp_path / "formats.yaml").write_text(text.replace("device: auto", "device: cpu"))
        for line in text.splitlines() if kind == "sh" else ():
            command = [sys.executable, "-m", *shlex.split(line)]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    cost = pd.read_csv(tmp_path / "results/formats/tables/token_cost.csv")
    assert set(cost["T"]) == {"TMD", "THTML", "TJSON", "TCSV", "TKV", "TYAML", "TLATEX"}
    records = [read_json(path) for path in tmp_path.glob("results/formats/runs/*/*/*/run.json")]
    assert [record["steps"] for record in records] == [0] * 7
    prompt = re.search(r"```text\n(.*?)\n```", PAGE, re.S)[1]
    assert prompt.format(table='- team: Rovers\n  won: "3"\n', question="who won?") in done.stdout


@pytest.mark.workflow
def test_the_page_on_served_models(tmp_path, tabenc, public_data):
    page = (tiny.ROOT / "docs/served-models.md").read_text(encoding="utf-8")
    _, config, commands = (
        text for _, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S)
    )
    assert len(config.splitlines()) <= 12
    tabenc("init", tmp_path)
    tabenc("convert", "wikisql", archive := public_data / "wikisql/data.tar.bz2", "--out", tmp_path)
    lines = (
        {"id": x["id"], "prediction": x["answers"]} for x in tiny.lines(tmp_path / "test.jsonl")
    )
    (tmp_path / "predictions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with serving() as server:
        config = config.replace("http://localhost:8000/v1", server.url)
        (tmp_path / "served.yaml").write_text(f"{config}wikisql: {archive}\n")
        for line in commands.splitlines():
            assert not server.requests
            command = [sys.executable, "-m", *shlex.split(line, comments=True)]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert "plan" not in command or "700 requests are still to be sent" in done.stdout
    assert len(server.requests) == 700 and server.most_at_once <= 8
    report = (tmp_path / "results/served/report.html").read_text()
    assert "No difference between the formats is clear" in report and "mine scores 100.0" in report
