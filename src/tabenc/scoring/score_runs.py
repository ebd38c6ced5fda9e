"""The scoring stage: from the runs' files to tables that no later stage needs the runs for."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabenc.config.experiment import RunId
from tabenc.config.folder import Folder
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.core.files import atomic, read_record, sha256, write_json
from tabenc.data import jsonl
from tabenc.encoding.grid import FACTORS
from tabenc.scoring.answers import TestSet
from tabenc.scoring.improving import last_gain, still_improving
from tabenc.scoring.metrics import METRICS
from tabenc.scoring.mistakes import KINDS, Mistakes
from tabenc.scoring.sample_errors import SampleErrors
from tabenc.scoring.scored_study import FINISHED, FORMAT, MISSING, RUN, ScoredStudy, write_frame
from tabenc.scoring.seen import Seen
from tabenc.scoring.shortcuts import Shortcuts, guesses

RUN_FORMAT = 3  # the newest run.json that this stage reads
NAMES = ["experiment", "encoding", *FACTORS, "seed"]
# The columns of scores.csv that came after the first release, and so stand last.
ADDED = [
    *("shortcut", "hard_accuracy", "hard_n", "shortcut_rule", "still_improving"),
    *("mean_tokens", "unread_answers", "leaked"),
]
OF_SELECTING = ["reachable", "told_cells"]
# Runs and scores also get a column for each swept setting, so none here has a setting's name.
COLUMNS = {
    "runs": [
        *NAMES,
        *("status", "stopped", "parameters", "steps_taken", "training_seconds", "hardware"),
        *("train_shortened", "accepted", "variant", "label", "still_improving", "precision"),
        *("decoder_only", "best_validation", "validation_n", "last_gain"),
    ],
    "scores": [
        *NAMES,
        *("test_set", "metric", "accuracy", "n", "shortened", "cut_answers", "limit_baseline"),
        *("original", "compared", "changed", "variant", "label", *ADDED, *OF_SELECTING),
    ],
    "shortcuts": ["experiment", "split", "test_set", "metric", "rule", "accuracy"],
    "curves": [*RUN, "step", "validation_accuracy"],
    "lengths": ["experiment", "test_set", "tokenizer", "T", "tokens", "examples"],
}
Rows = list[dict[str, Any]]


def score_experiment(
    study: Study, folder: Folder, experiment: str, runs: list[RunId], out: Path
) -> None:
    """Score `runs` into the folder `out`. The experiment's other runs are recorded as missing."""
    settings, planned = study.experiments[experiment], study.runs(experiment)
    if strangers := set(runs) - set(planned):
        raise TabencError(f"{min(strangers)} is not a run of experiment {experiment}")
    records = {run: read_record(folder.run(run) / "run.json", RUN_FORMAT) for run in runs}
    finished = [run for run in planned if run in records and records[run]["status"] == FINISHED]
    names = {run: run._asdict() | settings.levels(run) | {"label": run.label} for run in planned}

    rows: dict[str, Rows] = {name: [] for name in COLUMNS}
    for run in finished:
        names[run]["told_cells"] = study.told_cells(run)
        points = _validations(folder.run(run))
        rows["curves"] += [names[run] | point for point in points]
        curve = {point["step"]: point["validation_accuracy"] for point in points}
        validated = records[run]["data"]["validation"]["n"]
        names[run]["still_improving"] = still_improving(curve, validated)
        names[run]["best_validation"] = max(curve.values(), default=None)
        names[run]["validation_n"] = validated
        names[run]["last_gain"] = last_gain(curve)
    rows["runs"] = [names[run] | _facts(records.get(run)) for run in planned]
    if finished:
        seen = Seen(study, folder, experiment)
        guessed = guesses(seen.validation, lambda: seen.trained_on_limits)
        on_validation = {"multiset": Shortcuts.of(seen.validation, guessed, METRICS["multiset"])}
        rows["shortcuts"] += _of_rules(on_validation, experiment=experiment, split="validation")

    with atomic(out) as scratch:
        (scratch / "outcomes").mkdir(parents=True)
        for name in settings.data.test if finished else ():
            test_set = TestSet(folder, experiment, settings, name, seen)
            place = {"experiment": experiment, "split": "test", "test_set": name}
            rows["shortcuts"] += _of_rules(test_set.shortcuts, **place)
            verdicts, kinds = [], []
            mistakes = Mistakes(test_set.examples, settings.metrics[0])
            errors = SampleErrors(test_set)
            lengths: dict[tuple[str, str], Counter[int | None]] = {}
            for run in finished:
                predictions = test_set.predictions(run)
                scores, own = test_set.score(run, predictions)
                verdicts.append(np.array(own))
                kinds.append(mistakes.of_run(predictions, verdicts[-1]))
                errors.add(run, predictions, kinds[-1])
                rows["scores"] += [names[run] | score for score in scores]
                # The other factors add no tokens.
                layout = study.settings(run).model.tokenizer_name, names[run]["T"]
                if layout not in lengths:
                    lengths[layout] = Counter(p.input_tokens for p in predictions)
            rows["lengths"] += [
                dict(zip(COLUMNS["lengths"], (experiment, name, *layout, *length), strict=True))
                for layout, counts in lengths.items()
                for length in counts.items()
                if length[0] is not None
            ]
            jsonl.write(scratch / "examples" / f"{name}.jsonl", test_set.without_tables())
            jsonl.write(scratch / "errors" / f"{name}.jsonl", errors.records())
            np.savez_compressed(
                scratch / "outcomes" / f"{name}.npz",
                correct=np.stack(verdicts),
                mistake=np.stack(kinds),
                kinds=KINDS,
                label=[run.label for run in finished],
                seed=[run.seed for run in finished],
                sha256=[sha256(folder.predictions(run, name)) for run in finished],
                **test_set.facets(),
            )
        for name, columns in COLUMNS.items():
            swept = settings.factors[len(FACTORS) :] if name in ("runs", "scores") else ()
            write_frame(scratch / f"{name}.csv", pd.DataFrame(rows[name], None, [*columns, *swept]))
        write_json(scratch / "scoring.json", {"format": FORMAT, "runs": list(map(str, planned))})


def collect_scores(study: Study, folder: Folder) -> None:
    """Write scores.csv: a row for each finished run, test set and metric."""
    scored = ScoredStudy(study, folder)
    scores = scored.marked(scored.scores.drop(columns="label"))
    last = [*ADDED, "convergence", *OF_SELECTING]
    write_frame(folder.scores, scores[[*scores.columns.drop(last), *last]])


def _of_rules(shortcuts: dict[str, Shortcuts], **place: str) -> Rows:
    return [
        place | {"metric": metric, "rule": rule, "accuracy": accuracy}
        for metric, found in shortcuts.items()
        for rule, accuracy in found.accuracies.items()
    ]


def _facts(record: dict[str, Any] | None) -> dict[str, Any]:
    if record is None:
        return {"status": MISSING}
    on_cpu = record["hardware"].get("device") == "cpu"
    return {key: record.get(key) for key in ("status", "stopped", "parameters")} | {
        "steps_taken": record["steps"],
        "training_seconds": record["seconds"]["training"],
        "hardware": " + ".join(record.get("cards", ())) or record["hardware"]["name"],
        # The first release recorded none, and had no other on a CPU.
        "precision": record.get("precision", "fp32" if on_cpu else None),
        "decoder_only": record.get("decoder_only", False),
        "train_shortened": record["data"]["train"].get("shortened"),
        "accepted": len(record.get("accepted", ())),
    }


def _validations(run: Path) -> Rows:
    with (run / "metrics.jsonl").open(encoding="utf-8") as lines:
        points = [json.loads(line) for line in lines if "validation_accuracy" in line]
    return list({point["step"]: point for point in points}.values())
