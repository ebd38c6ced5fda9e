"""Write an archive of a small study, as a release left it in a folder of `tabenc init`.

    PYTHONPATH=CHECKOUT_OF_1ead76f/src python tests/released/make_study.py study.tar.xz
    PYTHONPATH=CHECKOUT_OF_ec92735/src python tests/released/make_study.py study_ec92735.tar.xz

It has finished runs, one of them with a user's mask and one that starts from another, and a run
that was stopped. `expected/` holds what that release made of it when it was started again.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import tabenc

OUT = Path(__file__).resolve().with_name(sys.argv[1])
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--configfile", "tiny.yaml", "--cores", "2"]
EXTENSION = """\
from tabenc.extend import either_global, mask


def near_rows(a, b):
    return a.in_table & b.in_table & (abs(a.row - b.row) <= 1)


mask("MBAND", either_global, near_rows)
"""
CONFIG = """\
device: cpu
execution: {threads: 1}
extensions: own.py
analysis: {terms: main}
experiments:
  a:
    encodings: [T0-M1-CPE-B0-E0, T2-MBAND-TPE-B1-E1]
    data: &data
      train: &tables
        {synthetic: train, rows: [2], columns: [2], values: 12, shuffle_header: false,
         templates: [select, limit]}
      validation: {<<: *tables, synthetic: validation, n: 20}
      test:
        in_domain: {<<: *tables, synthetic: in_domain, n: 40}
    model: &model
      scratch: {width: 16, heads: 2, encoder_layers: 1, decoder_layers: 1, feed_forward: 16}
      max_answer_tokens: 8
    recipe: &recipe
      {steps: 400, batch_size: 16, learning_rate: 0.01, validate_every: 100, validation_beams: 1,
       log_every: 20}
  b:
    encodings: [T0-M1-CPE-B0-E0]
    init_from: a
    data: {train: own.jsonl, validation: own.jsonl, test: {own: own.jsonl}}
    model: *model
    recipe: {<<: *recipe, steps: 10}
"""
STOPPED = """\
  c:
    encodings: [T1-M3-TPE-B1-E0]
    data: *data
    model: {<<: *model, dropout: 0.1}
    recipe: *recipe
"""
QUESTIONS = ["SELECT C0 FROM w", "SELECT C1 FROM w", "SELECT C1 FROM w LIMIT 1"]


def stop_training(run):
    workflow = subprocess.Popen(SNAKEMAKE, start_new_session=True)
    curves = run / "metrics.jsonl"
    while not (curves.exists() and '"step": 340' in curves.read_text()):
        time.sleep(0.01)
    os.killpg(workflow.pid, signal.SIGTERM)
    workflow.wait()
    assert list(run.glob("work/*/step-*.pt")) and not (run / "run.json").exists()


def record_expectations(results):
    """Finish a copy of the study, and ask each model that was finished before."""
    Path("expected").mkdir()
    answers = {
        str(model): tabenc.load(model, extensions="own.py").ask("table.csv", QUESTIONS)
        for model in sorted(results.glob("runs/*/*/*/model"))
    }
    Path("expected/answers.json").write_text(json.dumps([QUESTIONS, answers]))
    copy = shutil.copytree(".", "../finished")
    subprocess.run(SNAKEMAKE, cwd=copy, check=True)
    shutil.copy(copy / results / "scores.csv", "expected")
    shutil.copy(next((copy / results).glob("runs/c/*/*/metrics.jsonl")), "expected")


def anonymous(member):
    """Without what names this machine, and without the figures, which are large."""
    left_out = {".snakemake", "frozen", "logs", "figures", "tables", "report.html"}
    if not left_out & set(Path(member.name).parts):
        member.uname = member.gname = ""
        return member
    return None


with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([sys.executable, "-m", "tabenc", "init", f"{scratch}/study"], check=True)
    os.chdir(f"{scratch}/study")
    Path("own.py").write_text(EXTENSION)
    Path("table.csv").write_text("C0,C1\n3,7\n9,1\n")
    example = {"table": "table.csv", "question": "SELECT C1 FROM w", "answers": ["7", "1"]}
    Path("own.jsonl").write_text("".join(json.dumps(example | {"id": n}) + "\n" for n in "123"))
    Path("tiny.yaml").write_text(CONFIG)
    subprocess.run(SNAKEMAKE, check=True)
    Path("tiny.yaml").write_text(CONFIG + STOPPED)
    stop_training(Path("results/tiny/runs/c/T1-M3-TPE-B1-E0/seed0"))
    record_expectations(Path("results/tiny"))
    with tarfile.open(OUT, "w:xz") as archive:
        archive.add(".", filter=anonymous)
