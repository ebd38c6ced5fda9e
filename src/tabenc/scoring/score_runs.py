"""The scoring stage: from the runs' files to tables that no later stage needs the runs for."""

import json
from collections import Counter
from functools import partial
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
LAST = ["reachable", "told_cells", "mean_reply_tokens"]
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
        *("original", "compared", "changed", "variant", "label", *ADDED, *LAST),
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
        validated = records[run]["data"]["validation"].get("n", 0)
        names[run]["still_improving"] = still_improving(curve, validated)
        names[run]["best_validation"] = max(curve.values(), default=None)
        names[run]["validation_n"] = validated
        names[run]["last_gain"] = last_gain(curve)
    rows["runs"] = [names[run] | _facts(records.get(run)) for run in planned]
    if finished:
        seen = Seen(study, folder, experiment)
    if finished and seen.validation:
        guessed = guesses(seen.validation, seen.taught)
        on_validation = {"multiset": Shortcuts.of(seen.validation, guessed, METRICS["multiset"])}
        rows["shortcuts"] += _of_rules(on_validation, experiment=experiment, split="validation")

    read_whole = {}
    with atomic(out) as scratch:
        (scratch / "outcomes").mkdir(parents=True)
        scored = {run: names[run] for run in finished}
        for name in settings.data.test if finished else ():
            test_set = partial(TestSet, folder, experiment, settings, name, seen)
            whole = _score_test_set(test_set(), scored, rows, scratch)
            if not whole.all() and len({names[run]["T"] for run in finished}) > 1:
                read_whole[name] = int(whole.sum())
                if whole.any():
                    _score_test_set(test_set(whole.tolist()), scored, rows, scratch)
        for name, columns in COLUMNS.items():
            swept = settings.factors[len(FACTORS) :] if name in ("runs", "scores") else ()
            write_frame(scratch / f"{name}.csv", pd.DataFrame(rows[name], None, [*columns, *swept]))
        models = {run.variant: records[run]["model"] for run in finished if "model" in records[run]}
        manifest = {"runs": list(map(str, planned)), "read_whole": read_whole, "models": models}
        write_json(scratch / "scoring.json", {"format": FORMAT, **manifest})


def _score_test_set(
    test_set: TestSet, runs: dict[RunId, dict[str, Any]], rows: dict[str, Rows], out: Path
) -> np.ndarray:
    """Add a test set's rows, and write its files. Returns which examples every run read whole."""
    name, settings, experiment = test_set.name, test_set.settings, next(iter(runs)).experiment
    place = {"experiment": experiment, "split": "test", "test_set": name}
    rows["shortcuts"] += _of_rules(test_set.shortcuts, **place)
    verdicts, kinds, readings = [], [], []
    mistakes, errors = Mistakes(test_set.examples, settings.metrics[0]), SampleErrors(test_set)
    whole = np.ones(len(test_set.examples), bool)
    lengths: dict[tuple[str, str], Counter[int | None]] = {}
    for run, names in runs.items():
        predictions = test_set.predictions(run)
        scores, own = test_set.score(run, predictions)
        verdicts.append(np.array(own))
        kinds.append(mistakes.of_run(predictions, verdicts[-1]))
        errors.add(run, predictions, kinds[-1])
        rows["scores"] += [names | score for score in scores]
        whole &= [not one.dropped_rows for one in predictions]
        if predictions[0].text is not None:
            values = [None if one.unread else one.prediction for one in predictions]
            readings.append({"label": run.label, "values": values})
        # The other factors add no tokens.
        layout = settings.at(run.variant).model.tokenizer_name, names["T"]
        if layout not in lengths and name == test_set.stored_as:
            lengths[layout] = Counter(one.input_tokens for one in predictions)
    rows["lengths"] += [
        dict(zip(COLUMNS["lengths"], (experiment, name, *layout, *length), strict=True))
        for layout, counts in lengths.items()
        for length in counts.items()
        if length[0] is not None
    ]
    jsonl.write(out / "examples" / f"{name}.jsonl", test_set.without_tables())
    jsonl.write(out / "errors" / f"{name}.jsonl", errors.records())
    if readings:
        jsonl.write(out / "readings" / f"{name}.jsonl", readings)
    np.savez_compressed(
        out / "outcomes" / f"{name}.npz",
        correct=np.stack(verdicts),
        mistake=np.stack(kinds),
        kinds=KINDS,
        label=[run.label for run in runs],
        seed=[run.seed for run in runs],
        sha256=[sha256(test_set.folder.predictions(run, test_set.stored_as)) for run in runs],
        **test_set.facets(),
    )
    return whole


def collect_scores(study: Study, folder: Folder) -> None:
    """Write scores.csv: a row for each finished run, test set and metric."""
    scored = ScoredStudy(study, folder)
    scores = scored.marked(scored.scores.drop(columns="label"))
    last = [*ADDED, "convergence", *LAST]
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
