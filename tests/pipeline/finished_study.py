"""The runs and jobs of the study that conftest.py makes."""

import csv

from project import jobs

from tabenc.core.files import sha256

TAPAS, OWN = "T0-M0-TPE-B0-E1", "T2-M7-TPE-B1-E1"
A, A_OWN, B = f"a {TAPAS} 0", f"a {OWN} 0", f"b {TAPAS} 0"
REPORT = {"figures", "write_report"}
ANALYSIS = {"analyse", *REPORT}
EXTENSION = """\
from tabenc.extend import either_global, mask, same_cell

mask("M7", either_global, same_cell)
"""
METRICS = """\
from tabenc.extend import metric


@metric
def as_many(example, prediction):
    return len(prediction) == len(example.answers)
"""


def evaluating(*runs):
    return {*(f"evaluate {run}" for run in runs), *(f"score {run[0]}" for run in runs), *ANALYSIS}


def training(*runs):
    return {f"train {run}" for run in runs} | evaluating(*runs)


def costly(found):
    """Without the steps that take a moment on the login node."""
    return {job for job in found if job.split()[0] not in ("all", "ready", "check")}


def scores(project):
    with (project.results / "scores.csv").open() as file:
        return list(csv.DictReader(file))


def rules(output):
    return {job.split()[0] for job in jobs(output)}


def contents(folder):
    """The checksum of each of its files."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256(path) for path in files}
