"""The package as a user gets it, outside the checkout."""

import csv
import os
import subprocess
import sys
import sysconfig

import pytest
import tiny
import yaml
from tiny import ROOT

pytestmark = pytest.mark.install


def run(*command, cwd=None):
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_study_from_the_wheel(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)  # by way of the source archive
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python, study = tmp_path / "venv/bin/python", tmp_path / "my-study"
    # The dependencies are borrowed. The checkout is not: a folder's .pth files are not passed on.
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", *tmp_path.glob("*.whl"))
    found = run(python, "-c", "import tabenc; print(tabenc.__file__)", cwd=tmp_path)
    assert found.startswith(str(site))

    run(tmp_path / "venv/bin/tabenc", "init", study, cwd=tmp_path)
    for path in ("config.yaml", "presets/quick.yaml", "slurm/config.yaml", "Snakefile"):
        assert (study / path).read_text() == (ROOT / path).read_text()
    assert not list(study.rglob("*.smk"))
    (study / "tiny.yaml").write_text(yaml.safe_dump(tiny.config()))
    run(python, "-m", "snakemake", "--configfile", "tiny.yaml", "--cores", "2", cwd=study)
    with (study / "results/tiny/scores.csv").open() as file:
        assert [row["encoding"] for row in csv.DictReader(file)] == ["T2-M3-TPE-B1-E1"]
    assert "T2-M3-TPE-B1-E1" in (study / "results/tiny/report.html").read_text()
