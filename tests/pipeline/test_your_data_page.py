"""Follow docs/your-data.md from a sheet of questions to a figure, with a tiny model."""

import re
import shlex
import subprocess
import sys

import pytest
import tiny
import yaml
from report_checks import program

PAGE = (tiny.ROOT / "docs/your-data.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.M | re.S)


@pytest.mark.workflow
def test_the_page(tmp_path, tabenc):
    tabenc("init", tmp_path)
    (tmp_path / "tables").mkdir()
    cities = "city,country,millions\nLima,Peru,10\nBogotá,Colombia,8\nQuito,Ecuador,2\n"
    (tmp_path / "tables/cities.csv").write_text(cities, encoding="utf-8")
    for kind, text in BLOCKS:
        if kind == "csv":
            for name in ("train", "validation", "test"):
                own = text.replace("?", f", in {name}?")
                own = re.sub(r"(?m)^(which.*\?)", r'"\1"', own)
                (tmp_path / f"{name}.csv").write_text(own, encoding="utf-8")
        elif kind == "yaml":
            config = yaml.safe_load(text) | {"device": "cpu", "execution": {"threads": 1}}
            small = {
                "model": {"scratch": tiny.SIZE, "max_answer_tokens": 4},
                "recipe": {"steps": 2},
            }
            config["experiments"]["mine"] |= small | {"seeds": [0]}
            (tmp_path / "mine.yaml").write_text(yaml.safe_dump(config))
        else:
            lines = [["-m", *shlex.split(line)] for line in text.splitlines() if kind == "sh"]
            for command in lines or [["-c", text]]:
                done = subprocess.run(
                    [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
                )
                assert done.returncode == 0, done.stderr
    assert "mine / held_out / f1" in done.stdout and "mean difference" in done.stdout
    assert (tmp_path / "topics.pdf").stat().st_size > 1000
    assert "numbers (n = 1)" in (tmp_path / "results/mine/report.html").read_text()

    manual = (tiny.ROOT / "docs/report.md").read_text(encoding="utf-8")
    (tmp_path / "paper.tex").write_text(re.search(r"```latex\n(.*?)```", manual, re.S)[1])
    for name in ("pdflatex", "bibtex", "pdflatex", "pdflatex"):
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
        subprocess.run([program(name), "paper"], cwd=tmp_path, check=True, **quiet)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert re.findall("Overfull.*|.*undefined.*", log) == []
