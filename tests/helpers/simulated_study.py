"""A study's files as training and evaluation leave them, with accuracies that a test plants.

Run it to measure or to look at a full-size report:

    python tests/helpers/simulated_study.py FOLDER SEEDS EXAMPLES
"""

import csv
import json
import resource
import subprocess
import sys
import time
import zlib
from itertools import product
from pathlib import Path

import numpy as np

from tabenc.config.folder import Folder
from tabenc.config.sources import Synthetic
from tabenc.config.study import Study
from tabenc.core.table import Example, Table
from tabenc.data.examples import write_examples
from tabenc.data.synthetic import Generator
from tabenc.encoding.grid import Encoding
from tabenc.scoring.score_runs import collect_scores, score_experiment

TABLE3 = Path(__file__).with_name("table3.csv")
with TABLE3.open() as rows:
    PAPER = {"-".join(row[:5]): float(row[5]) for row in list(csv.reader(rows))[1:]}
# The published models, and others that differ from them in one factor.
NEIGHBOURS = [
    "TAPAS", "TAPEX", "MATE", "TableFormer", "T2-M0-TPE-B1-E1", "T2-M3-TPE-B1-E1",
    "T1-M0-TPE-B0-E1", "T1-M1-TPE-B0-E0", "T0-M0-CPE-B0-E0", "T0-M0-CPE-B0-E1", "T0-M0-TPE-B0-E0",
    "T0-M0-TPE-B1-E1", "T0-M1-CPE-B1-E0", "T0-M1-TPE-B0-E1", "T0-M1-TPE-B1-E1", "T0-M3-TPE-B1-E1",
]  # fmt: skip
# Half of two levels of each factor: no two of these differ in one factor alone.
SIXTEEN = [
    f"T{2 * t}-M{m}-{'TPE' if p else 'CPE'}-B{(t + m + p + e) % 2}-E{e}"
    for t, m, p, e in product((0, 1), repeat=4)
]
SMALL = {"scratch": {"width": 48, "encoder_layers": 2, "decoder_layers": 1}}
SIZES = list(range(4, 13))
# In a process of its own. Linux hands the parent's ru_maxrss on, and not its VmHWM.
READING = """
import re, sys, time
began = time.perf_counter()
import pandas, tabenc
imported = time.perf_counter()
rows = tabenc.results(sys.argv[1]).predictions(experiment="synthetic", encoding="TAPAS", seed=0)
ended = time.perf_counter()
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(f"one run's {len(rows)} predictions: {ended - imported:.2f} s, "
      f"{ended - began:.2f} s with the imports, {peak:.0f} MB at most")
"""


def synthetic(n, *sets, **settings):
    """An experiment on synthetic data, tested on these sets."""
    test = {name: {"synthetic": name, "n": n} for name in sets}
    data = {"train": {"synthetic": "train"}, "validation": {"synthetic": "validation", "n": n}}
    return {"data": data | {"test": test}, **settings}


def real(n, dataset, **settings):
    splits = {"train": "train", "validation": "dev"}
    data = {key: {"dataset": dataset, "split": split} for key, split in splits.items()}
    test = {dataset: {"dataset": dataset, "split": "test", "n": n}}
    recipe = {"steps": 20_000, "validate_every": 1000, "batch_size": 24}
    model = {"max_tokens": 1024}
    return {"data": data | {"test": test}, "model": model, "recipe": recipe, **settings}


def mixability(n, similarities, **settings):
    experiment = synthetic(n, encodings=["TAPAS", "T0-M1-TPE-B0-E1"], **settings)
    experiment["data"]["train"]["similarity"] = 1
    source = {"synthetic": "mixability", "n": n, "rows": SIZES, "columns": SIZES}
    experiment["data"]["test"] = {f"s{s}": source | {"similarity": s} for s in similarities}
    return experiment


def paper_study(seeds, n, wikisql=None):
    """The shape of config.yaml."""
    common = {"seeds": list(range(seeds))}
    sets = ("in_domain", "structure", "consistency", "compositional", "mixability")
    six = {"M": ["M0", "M1"], "PE": "TPE", "include": ["T0-B0-E1", "T1-B0-E0", "T0-B1-E0"]}
    experiments = {
        "synthetic": synthetic(n, *sets, **common),
        "wikisql": real(wikisql or n, "wikisql", **common),
        "mixability": mixability(n, (1, 0.8, 0.6, 0.4, 0.2, 0), **common),
        "table7_wikisql": real(n, "wikisql", encodings=six, init_from="synthetic", **common),
        "table7_wtq": real(n, "wtq", encodings=six, init_from="synthetic", **common),
    }
    for name in ("synthetic", "mixability"):
        experiments[name]["data"]["test"]["decoys"] = {"synthetic": "decoys", "n": min(n, 100)}
    return Study.check({"title": "Simulated scores", "experiments": experiments}, "test")


def like_the_paper(run, test_set, noise):
    """Table 3's value, less something for the harder sets, with noise."""
    harder = {"in_domain": -15, "decoys": -15, "structure": 10, "compositional": 18, "wtq": 30}
    return float(
        np.clip(PAPER.get(run.encoding, 60) - harder.get(test_set, 0) + noise.normal(0, 2), 0, 100)
    )


def examples_of(source):
    if isinstance(source, Synthetic):
        return list(Generator(source))
    sizes = np.random.default_rng(0).lognormal(2.3, 0.8, source.n).astype(int) + 1
    return [
        Example(f"q{i}", Table(["a", "b"], [["x", "y"]] * size), "which one?", [f"x{i}"])
        for i, size in enumerate(sizes)
    ]


def simulate(root, study, accuracy=like_the_paper, diverged=(), examples=examples_of):
    """Write every run's files. `accuracy(run, test_set, noise)` is rounded to whole examples."""
    folder = Folder(Path(root))
    for name, experiment in study.experiments.items():
        sets = {test: examples(source) for test, source in experiment.data.test.items()}
        validation = examples(experiment.data.validation.model_copy(update={"n": 20}))
        write_examples(folder.examples(name, "validation"), validation)
        for test, questions in sets.items():
            write_examples(folder.test_set(name, test), questions)
        for run in study.runs(name):
            noise = np.random.default_rng(zlib.crc32(str(run).encode()))
            (folder.run(run) / "predictions").mkdir(parents=True, exist_ok=True)
            planted = {test: accuracy(run, test, noise) for test in sets}
            _train(
                folder.run(run), study.settings(run), max(planted.values()), run in diverged, noise
            )
            if run in diverged:
                continue
            evaluation = {"format": 1, "test_sets": {test: {} for test in sets}}
            (folder.run(run) / "evaluation.json").write_text(json.dumps(evaluation))
            for test, questions in sets.items():
                right = noise.permutation(len(questions)) < round(
                    planted[test] * len(questions) / 100
                )
                answers = [
                    e.answers if ok else ["wrong"] for e, ok in zip(questions, right, strict=True)
                ]
                write_predictions(folder, run, test, questions, answers)
    return folder


def write_predictions(folder, run, test_set, examples, answers):
    per_cell = {"T0": 1, "T1": 2, "T2": 2.2}[Encoding.parse(run.encoding).T]
    with folder.predictions(run, test_set).open("w") as file:
        for example, answer in zip(examples, answers, strict=True):
            rows = len(example.table.rows)
            tokens = 12 + int(per_cell * (rows + 1) * max(len(example.table.header), 4))
            line = {"id": example.id, "prediction": answer, "input_tokens": tokens}
            line |= {"dropped_rows": int(tokens > 512), "cut": rows > 60}
            file.write(json.dumps(line) + "\n")


def _train(path, experiment, final, diverged, noise):
    recipe = experiment.recipe
    steps = np.arange(recipe.validate_every, recipe.steps + 1, recipe.validate_every)
    curve = final * (1 - np.exp(-steps / recipe.steps * noise.uniform(3, 12)))
    lines = [{"step": int(s), "validation_accuracy": a} for s, a in zip(steps, curve, strict=True)]
    lines = [{"step": 1, "loss": 5.0}, *lines]
    (path / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    seconds = recipe.steps * noise.uniform(0.04, 0.07)
    record = {
        "format": 1,
        "status": "diverged" if diverged else "finished",
        "stopped": "nan" if diverged else "steps",
        "data": {"train": {"shortened": 0}, "validation": {"n": 1000}},
        "hardware": {"name": "a pretend processor"},
        "parameters": 150_000 if experiment.model.scratch else 139_000_000,
        "steps": recipe.steps,
        "seconds": {"training": seconds, "total": 1.1 * seconds},
    }
    (path / "run.json").write_text(json.dumps(record))


def score(study, folder, without=()):
    for name in study.experiments:
        runs = [run for run in study.runs(name) if run not in without]
        score_experiment(study, folder, name, runs, folder.root / "scoring" / name)
    collect_scores(study, folder)


def write_benchmark(folder, best, sparse="tabenc"):
    """Speed-ups that grow with length up to `best`, forward, for M3 as `sparse` runs it."""
    folder.benchmarks.mkdir(exist_ok=True)
    lines = [
        "implementation,kernel,mask,tokens,pass,speedup,batch_size,bias,dropout,dtype,hardware"
    ]
    shares = {"tabenc": 0, "flex": 0.15, "sdpa": 0} | ({sparse: 1} if sparse else {})
    for name, share in shares.items():
        kernel = "sparse" if name == sparse else "dense" if name == "tabenc" else ""
        for mask, cost in {"M1": 8, "M3": 1, "M6": 1.3}.items():
            for tokens in (1024, 4096, 16384):
                for direction, slower in {"forward": 1, "backward": 2}.items():
                    speedup = best * share * tokens / 16384 / cost / slower or 1
                    row = f"{name},{kernel},{mask},{tokens},{direction}"
                    lines.append(f"{row},{speedup / 9},1,True,0.0,bfloat16,a pretend GPU")
                    lines.append(f"{row},{speedup},1,False,0.0,bfloat16,a pretend GPU")
    (folder.benchmarks / "attention.csv").write_text("\n".join(lines))


def main(root, seeds, n):
    from tabenc.analysis.analyse import analyse
    from tabenc.figures.render import draw
    from tabenc.report.page import write_report

    study, folder = paper_study(int(seeds), int(n)), Folder(Path(root))
    if not (folder.root / "runs").exists():
        write_benchmark(simulate(root, study), 60)
    for stage in (score, analyse, draw, write_report):
        wall, cpu = time.perf_counter(), time.process_time()
        stage(study, folder)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{stage.__name__}: {wall:.1f} s, {cpu:.1f} s of CPU, {peak:.0f} MB at most")
    assert "torch" not in sys.modules
    subprocess.run([sys.executable, "-c", READING, root], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
