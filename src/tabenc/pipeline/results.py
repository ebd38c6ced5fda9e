"""The jobs that come after the predictions. None of them imports torch."""

from pathlib import Path

from tabenc.config.experiment import RunId
from tabenc.config.study import Folder
from tabenc.core.errors import TabencError
from tabenc.core.files import remove
from tabenc.pipeline.plan import Plan
from tabenc.pipeline.state import State, require, stamping, step_change


def score(plan: Plan, experiment: str) -> None:
    state, runs = State(plan), plan.study.runs(experiment)
    with stamping(plan, "score", experiment):
        for run in runs:
            require(state.evaluation(run), run)
        _score(plan, plan.folder, experiment, runs)


def _score(plan: Plan, folder: Folder, experiment: str, runs: list[RunId]) -> None:
    from tabenc.scoring.study import score_experiment

    score_experiment(plan.study, folder, experiment, runs, folder.root / "scoring" / experiment)


def analyse(plan: Plan) -> None:
    with stamping(plan, "analyse"):
        for experiment in plan.study.experiments:
            require(step_change(plan, "score", experiment), f"the scoring of {experiment}")
        _analyse(plan, plan.folder)


def _analyse(plan: Plan, folder: Folder) -> None:
    from tabenc.analysis.study import analyse
    from tabenc.scoring.study import collect_scores

    collect_scores(plan.study, folder)
    analyse(plan.study, folder)


def figures(plan: Plan) -> None:
    from tabenc.figures.study import draw

    with stamping(plan, "figures"):
        require(step_change(plan, "analyse"), "the analysis")
        draw(plan.study, plan.folder)


def report(plan: Plan) -> None:
    from tabenc.report.page import write_report

    with stamping(plan, "report"):
        require(step_change(plan, "figures"), "the figures")
        write_report(plan.study, plan.folder)


def report_so_far(plan: Plan) -> Path:
    """A report of the runs that are finished and current, apart from the final one.

    It only reads the study's files, so the workflow may be running.
    """
    from tabenc.figures.study import draw
    from tabenc.report.page import write_report

    study, state = plan.study, State(plan)
    done = [run for run in study.runs() if not state.evaluation(run)]
    if not done:
        raise TabencError("no run is finished and current yet; see `tabenc status`")
    folder = Folder(plan.folder.root / "unfinished", home=plan.folder.home)
    remove(folder.root)
    for name in study.experiments:
        _score(plan, folder, name, [run for run in done if run.experiment == name])
    _analyse(plan, folder)
    draw(study, folder)
    write_report(study, folder)
    return folder.report
