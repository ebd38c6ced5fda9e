"""A tiny model that `tabenc train` has taught to answer three questions."""

import json
import shutil

import tiny
import torch
import yaml

TABLE = {"header": ["C0", "C1"], "rows": [["Ab", "007"], ["Cd", "12"]]}
ANSWERS = {"select c0": ["Ab", "Cd"], "select c1": ["007", "12"], "1": ["12"]}
TRAIN = ["train", "T2-M1-TPE-B1-E1", "--configfile=tiny.yaml", "--out=run", "--device=cpu"]
TRAIN += ["--train=own.jsonl", "--validation=own.jsonl"]


def train_in(folder, cli):
    """Leave the run in `run/`, and its model, which knows ANSWERS by heart, in `moved/`."""
    recipe = {"steps": 150, "batch_size": 3, "validate_every": 150}
    model = {"dropout": 0, "max_answer_tokens": 12, "max_tokens": 64}
    (folder / "tiny.yaml").write_text(yaml.safe_dump(tiny.config(recipe=recipe, model=model)))
    (folder / "table.csv").write_text("\ufeffC0;C1\r\n\r\nAb;007\r\nCd;12\r\n")
    examples = ({"id": q, "table": TABLE, "question": q, "answers": a} for q, a in ANSWERS.items())
    (folder / "own.jsonl").write_text("\n".join(map(json.dumps, examples)))
    threads = torch.get_num_threads()
    torch.set_num_threads(2)  # more than the config allows
    try:
        printed = cli(*TRAIN, cwd=folder).stdout.strip()
    finally:
        torch.set_num_threads(threads)
    shutil.move(folder / printed, folder / "moved")
    return folder
