"""Write an archive of a study whose config and extension were changed, as ec92735 left it.

    PYTHONPATH=CHECKOUT_OF_ec92735/src python tests/released/make_changed_study.py LLAMA_FOLDER

`decoders.saved("llama", folder)` makes that folder. The study has a run with adapters and one with
five levels and a template of a user's. Its store/ has that run under another learning rate and
under another mask, and a stopped run.
"""

import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

OUT = Path(__file__).resolve().with_name("changed_study_ec92735.tar.xz")
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--configfile", "tiny.yaml", "--cores", "1"]
EXTENSION = """\
from tabenc.extend import *

REACH = 1


def by_column(table):
    for col, name in enumerate(table.header, 1):
        yield name, Role.TEXT, 0, col
        for row, cells in enumerate(table.rows, 1):
            yield cells[col - 1], Role.TEXT, row, col


def near_rows(a, b):
    return a.in_table & b.in_table & (abs(a.row - b.row) <= REACH)


@template
def count(q):
    return f"SELECT COUNT({q.column()}) FROM w"


layout("TCOL", by_column)
mask("MBAND", either_global, near_rows)
positions("COLPE", lambda tokens: tokens.col)
relations("B2", same_cell, same_column)
embeddings("E2", lambda token: token.col)
"""
CONFIG = """\
device: cpu
execution: {threads: 1}
extensions: own.py
analysis: {terms: main}
experiments:
  levels:
    encodings: [TCOL-MBAND-COLPE-B2-E2]
    data: &data
      train: &tables
        {synthetic: train, rows: [2], columns: [2], values: 12, templates: [select, count]}
      validation: {<<: *tables, synthetic: validation, n: 8}
      test:
        in_domain: {<<: *tables, synthetic: in_domain, n: 8}
    model:
      scratch: {width: 8, heads: 1, encoder_layers: 1, decoder_layers: 1, feed_forward: 8}
      max_answer_tokens: 8
    recipe: {steps: 20, batch_size: 4, learning_rate: 0.01, validation_beams: 1, log_every: 10}
  adapters:
    encodings: [TMD-M1-TPE-B0-E0]
    data: *data
    model: {backbone: llama, tokenizer: tokenizer, lora: {rank: 2}, max_answer_tokens: 8}
    recipe: {steps: 4, batch_size: 4, validation_beams: 1}
"""
RUN = Path("results/tiny/runs/levels/TCOL-MBAND-COLPE-B2-E2/seed0")


def prepare(config=CONFIG, extension=EXTENSION):
    Path("tiny.yaml").write_text(config)
    Path("own.py").write_text(extension)


def evaluate():
    subprocess.run([*SNAKEMAKE, "--", RUN / "evaluation.json"], check=True)


def stop_training():
    workflow = subprocess.Popen([*SNAKEMAKE, "--", RUN / "run.json"], start_new_session=True)
    curves = RUN / "metrics.jsonl"
    while not (curves.exists() and '"step": 30' in curves.read_text()):
        time.sleep(0.01)
    os.killpg(workflow.pid, signal.SIGTERM)
    workflow.wait()
    while (RUN / "work/lease").exists():
        time.sleep(0.1)
    assert list(RUN.glob("work/*/step-*.pt")) and not (RUN / "run.json").exists()


def anonymous(member):
    """Without what names this machine, and without the figures, which are large."""
    left_out = {".snakemake", "logs", "figures", "tables", "report.html", "presets"}
    if not left_out & set(Path(member.name).parts):
        member.uname = member.gname = ""
        return member
    return None


llama = Path(sys.argv[1]).resolve()
with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([sys.executable, "-m", "tabenc", "init", f"{scratch}/study"], check=True)
    os.chdir(f"{scratch}/study")
    shutil.copytree(llama, "llama")
    shutil.copytree(llama, "tokenizer", ignore=shutil.ignore_patterns("model.*", "config.json"))
    prepare(CONFIG.replace("steps: 20", "steps: 300"))
    stop_training()
    prepare(CONFIG.replace("0.01", "0.02"))
    evaluate()
    prepare(extension=EXTENSION.replace("REACH = 1", "REACH = 0"))
    evaluate()
    prepare()
    subprocess.run(SNAKEMAKE, check=True)
    assert len(list(Path("results/tiny").glob("store/*/*/*/*"))) == 3
    with tarfile.open(OUT, "w:xz") as archive:
        archive.add(".", filter=anonymous)
