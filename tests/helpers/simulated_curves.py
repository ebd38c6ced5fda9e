"""Simulated studies whose runs sit on a plateau, and jump at a step that a test plants."""

import json

import numpy as np
from simulated_study import score, simulate, synthetic

from tabenc.analysis.analyse import analyse
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.study import Study

TWELVE = {"T": "T0", "M": ["M0", "M1", "M3"], "PE": ["CPE", "TPE"], "B": "B0", "E": ["E0", "E1"]}
RECIPE = {"steps": 3000, "validate_every": 100}
LOOKUPS = {"rows": [3], "columns": [4], "templates": ["equals"], "decoys": True}
PLATEAU = 55


def jumping(root, jump, final=None, threshold=90, diverged=(), patience=None, margin=2, **settings):
    """An analysed study of one experiment, `a`, with the test sets in_domain and structure.

    A run validates at PLATEAU until step `jump(run, noise)`, and at 100 from then on. If it gets
    there it scores `final(run, test_set, noise)`, and otherwise PLATEAU. If it has `patience`, it
    stops at that step unless it has jumped.
    """
    settings = {"encodings": TWELVE, "seeds": list(range(5)), "recipe": RECIPE} | settings
    experiments = {"a": synthetic(200, "in_domain", "structure", **settings)}
    data = experiments["a"]["data"]
    for source in (data["validation"], *data["test"].values()):
        source |= LOOKUPS
    analysis = {"threshold": threshold, "margin": margin}
    study = Study.check({"experiments": experiments, "analysis": analysis}, "test")
    noise = np.random.default_rng(0)
    jumps = {run: jump(run, noise) for run in study.runs()}

    def last_step(run):
        return patience if patience and jumps[run] > patience else study.settings(run).recipe.steps

    def accuracy(run, test_set, noise):
        if jumps[run] > last_step(run):
            return PLATEAU
        return final(run, test_set, noise) if final else noise.uniform(99, 100)

    folder = simulate(root, study, accuracy, diverged)
    for run in set(study.runs()) - set(diverged):
        recipe, last = study.settings(run).recipe, last_step(run)
        steps = [*range(recipe.validate_every, last, recipe.validate_every), last]
        lines = [
            {"step": step, "validation_accuracy": 100 if step >= jumps[run] else PLATEAU}
            for step in steps
        ]
        text = "".join(json.dumps(line) + "\n" for line in lines)
        (folder.run(run) / "metrics.jsonl").write_text(text)
        record = json.loads((path := folder.run(run) / "run.json").read_text())
        stopped = "steps" if last == recipe.steps else "patience"
        path.write_text(json.dumps(record | {"steps": last, "stopped": stopped}))
    score(study, folder)
    analyse(study, folder)
    return AnalysedStudy(study, folder)
