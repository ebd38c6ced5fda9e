"""Where a study's files are."""

from pathlib import Path

from tabenc.config.experiment import RunId
from tabenc.core.files import digest

# A run's curves. TensorBoard finds its files by how their names begin.
METRICS, EVENTS = "metrics.jsonl", "events.out.tfevents"


class Folder:
    """A study's paths. Its data and runs are under `home`, which is usually `root`."""

    def __init__(self, root: Path, home: Path | None = None) -> None:
        self.root = root
        self.home = home or root
        self.name = self.home.name
        self.benchmarks = self.home / "benchmarks"
        self.selftest = self.home / "selftest.json"
        self.state = self.home / "state"
        self.ready = self.state / "ready"  # all data has passed its check
        self.saved_config = self.state / "config.yaml"
        self.input_list = self.state / "inputs.txt"  # the user's files that the config needs
        self.statistics = root / "statistics"
        self.scores = root / "scores.csv"
        self.anova = root / "anova.csv"
        self.report = root / "report.html"
        self.methods = root / "methods.tex"
        self.references = root / "references.bib"
        self.figures = root / "figures"
        self.tables = root / "tables"

    def examples(self, experiment: str, split: str) -> Path:
        """`split` is `train`, `validation` or `test/<name>`."""
        return self.home / "data" / experiment / f"{split}.jsonl.gz"

    def download(self, dataset: str) -> Path:
        return self.home / "downloads" / f"{dataset}.archive"

    def replies(self, url: str) -> Path:
        """The file of all that a server has replied, which every run of the study can use."""
        return self.home / "replies" / f"{digest(url)}.jsonl"

    def test_set(self, experiment: str, name: str) -> Path:
        return self.examples(experiment, f"test/{name}")

    def run(self, run: RunId | str) -> Path:
        return self.home / f"runs/{run}"

    def experiment(self, name: str) -> Path:
        """The folder of its runs."""
        return self.home / "runs" / name

    def stamp(self, *step: str) -> Path:
        """The record of a job that is no run's, named as in ("generate", experiment, split)."""
        return self.state / f"{'/'.join(step)}.json"

    def scoring(self, experiment: str) -> Path:
        return self.root / "scoring" / experiment

    def log(self, run: RunId | str, job: str) -> Path:
        return self.home / "logs" / job / f"{run}.log"

    def predictions(self, run: RunId, test_set: str) -> Path:
        return self.run(run) / "predictions" / f"{test_set}.jsonl"
