"""Follow docs/selecting.md."""

import re
import shlex
import subprocess
import sys

import pytest
import tiny

PAGE = (tiny.ROOT / "docs/selecting.md").read_text(encoding="utf-8")


@pytest.mark.workflow
def test_the_page(tmp_path):
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.M | re.S))
    (tmp_path / "cells.yaml").write_text(blocks["yaml"])
    (tmp_path / "numbers.csv").write_text(blocks["csv"])

    def printed(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    _, shown = (printed("-m", *shlex.split(line)) for line in blocks["sh"].splitlines())
    assert re.findall(r"\[(\d+)\]", shown) == shown.splitlines()[-2:] == ["32", "18"]
    selected = printed("-c", blocks["python"])
    assert "'answers': ['15'], 'operation': 'none', 'cells': [[2, 3]]" in selected
