"""The defaults of an experiment that depend on its other settings."""

import pytest

from tabenc.config.experiment import Experiment


@pytest.mark.parametrize(
    ("datasets", "given", "metrics"),
    [
        (["wikisql"], {}, ("multiset",)),
        (["wtq"], {}, ("wtq",)),
        (["wikisql", "wtq"], {}, ("multiset", "wtq")),
        (["wtq"], {"metrics": ["f1"]}, ("f1",)),
    ],
)
def test_wikitablequestions_is_scored_by_its_own_metric(datasets, given, metrics):
    tests = {name: {"dataset": name, "split": "test"} for name in datasets}
    experiment = Experiment.check({"data": {"test": tests}, "recipe": {"steps": 0}} | given, "")
    assert experiment.metrics == metrics
