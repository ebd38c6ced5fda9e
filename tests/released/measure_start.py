"""Time a start with nothing to do, on 6,000 finished runs, beside release ec92735.

    python tests/released/measure_start.py CHECKOUT_OF_ec92735 NEW_FOLDER

That release trains one tiny run, whose files stand in for all the others, and finishes the study.
A copy is then upgraded. The two are timed in turns.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

SNAKEMAKE = ["-m", "snakemake", "--configfile", "many.yaml", "--cores", "2"]
ROUNDS = 5
CONFIG = f"""\
device: cpu
analysis: {{terms: main}}
experiments:
  a:
    seeds: {list(range(50))}
    data:
      train: &tables {{synthetic: train, rows: [2], columns: [2], values: 30}}
      validation: {{<<: *tables, synthetic: validation, n: 8}}
      test: {{in_domain: {{<<: *tables, synthetic: in_domain, n: 8}}}}
    model: {{scratch: {{width: 8, heads: 1}}, max_answer_tokens: 4}}
    recipe: {{steps: 2}}
"""
ONE_RUN = CONFIG.replace(f"seeds: {list(range(50))}", "encodings: T0-M0-CPE-B0-E0")
FIRST = "results/many/runs/a/T0-M0-CPE-B0-E0/seed0"
COPY_THE_RUN = f"""
import shutil
from dataclasses import asdict
from functools import cache
from pathlib import Path
from tabenc.config.load import read_yaml
from tabenc.core.files import read_json, sha256_of, write_json
from tabenc.data.synthetic import Generator
from tabenc.pipeline.plan import Plan

plan = Plan.make(read_yaml(Path("many.yaml")), Path("many.yaml"))
record = read_json(Path("{FIRST}/run.json"))

@cache
def stream_checksum(seed):
    stream = Generator(plan.study.experiments["a"].data.train, seed)
    first = [asdict(stream[index]) for index in range(100)]
    return sha256_of([{{k: v for k, v in one.items() if k != "further"}} for one in first])

for run in plan.study.runs()[1:]:
    folder = plan.folder.run(run)
    left_out = shutil.ignore_patterns("events*", "train", "evaluate", "model")
    shutil.copytree("{FIRST}", folder, ignore=left_out)
    shutil.copytree("{FIRST}/model", folder / "model", copy_function=shutil.os.link)
    record["data"]["train"]["sha256"] = stream_checksum(run.seed)
    for copy in ("run.json", "records/run.json"):
        write_json(folder / copy, record | {{"basis": plan.training(run)}})
"""


def python(folder, source, *arguments):
    """The seconds that it took, and its output."""
    env, began = os.environ | {"PYTHONPATH": str(source)}, time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return time.perf_counter() - began, done.stderr


release, root = (Path(argument).resolve() for argument in sys.argv[1:])
old = root / "released", release / "src"
new = root / "upgraded", Path(__file__).resolve().parents[2] / "src"
if not old[0].exists():
    python(".", old[1], "-m", "tabenc", "init", old[0])
    (old[0] / "many.yaml").write_text(ONE_RUN)
    python(*old, *SNAKEMAKE, "--", f"{FIRST}/evaluation.json")
    (old[0] / "many.yaml").write_text(CONFIG)
    python(*old, "-c", COPY_THE_RUN)
    python(*old, *SNAKEMAKE)
if not new[0].exists():
    subprocess.run(["cp", "-a", old[0], new[0]], check=True)
    (new[0] / "Snakefile").unlink()
    shutil.rmtree(new[0] / "workflow")
    shutil.rmtree(new[0] / "envs")
    python(*new, "-m", "tabenc", "init", ".")
seconds, output = python(*new, *SNAKEMAKE)
assert "rule train:" not in output and "rule evaluate:" not in output
print(f"the first start after the upgrade, to the report: {seconds:.0f} s")

samples = {"ec92735": [], "now": []}
for _ in range(ROUNDS):
    for name, study in zip(samples, (old, new), strict=True):
        seconds, output = python(*study, *SNAKEMAKE)
        assert "Nothing to be done" in output
        samples[name].append(seconds)
for name, taken in samples.items():
    print(f"{name}: median {median(taken):.1f} s, from {min(taken):.1f} to {max(taken):.1f}")
print(f"ratio: {median(samples['now']) / median(samples['ec92735']):.2f}")
