import json

import pytest
import tiny
from finished_study import A_OWN, EXTENSION, METRICS, OWN, TAPAS, A, B, training
from project import Project, jobs


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Experiment a is on generated data, with a user's mask; b is on a folder of CSV files."""
    config = tiny.config(encodings=[TAPAS, OWN], metrics=["multiset", "as_many"])
    config["experiments"]["b"] = tiny.experiment(encodings=[TAPAS])
    config["experiments"]["b"]["data"] = {
        "train": "train.jsonl",
        "validation": "dev.jsonl",
        "test": {"own": "test.jsonl"},
    }
    config["extensions"] = ["own.py", "metrics.py"]
    project = Project.make(tmp_path_factory.mktemp("a study"), config)
    (project.folder / "metrics.py").write_text(METRICS)
    (project.folder / "own.py").write_text(EXTENSION)
    for number, split in enumerate(["train", "dev", "test"]):
        (project.folder / f"{split}.csv").write_text(f"c0,c1\n{number},7\n")
        example = {"table": f"{split}.csv", "question": "c1", "answers": ["7"]}
        lines = (json.dumps(example | {"id": str(n)}) + "\n" for n in range(4))
        (project.folder / f"{split}.jsonl").write_text("".join(lines))
    assert training(A, A_OWN, B) <= jobs(project.snakemake())
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path)
