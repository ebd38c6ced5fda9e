"""The jobs that come after the predictions. None of them imports torch."""

from pathlib import Path

from tabenc.config.experiment import RunId
from tabenc.config.folder import Folder
from tabenc.core.errors import TabencError
from tabenc.core.files import remove
from tabenc.pipeline.plan import ITEMS, Plan
from tabenc.pipeline.state import State
from tabenc.pipeline.storage.damage import curves_damage


def score(plan: Plan, experiment: str) -> None:
    state, runs = State(plan), plan.study.runs(experiment)
    with plan.step("score", experiment).stamping():
        for split in plan.study.experiments[experiment].data.splits:
            plan.step("generate", experiment, split).require_current()
        for run in runs:
            if not state.shows_evaluation(run):
                raise TabencError(f"{run} is out of date; start the workflow again")
        _score(state, plan.folder, experiment, runs)


def _score(state: State, folder: Folder, experiment: str, runs: list[RunId]) -> None:
    from tabenc.scoring.score_runs import score_experiment

    for run in runs:
        result = state.result(run)
        if damage := curves_damage(state.folder(run), result, state.trained(run)):
            raise TabencError(f"{run}: {damage}")
    score_experiment(state.plan.study, folder, experiment, runs, folder.scoring(experiment))


def analyse(plan: Plan) -> None:
    with plan.step("analyse").stamping():
        for experiment in plan.study.experiments:
            plan.step("score", experiment).require_current()
        _analyse(plan, plan.folder)


def _analyse(plan: Plan, folder: Folder) -> None:
    from tabenc.analysis.analyse import analyse
    from tabenc.scoring.score_runs import collect_scores

    collect_scores(plan.study, folder)
    analyse(plan.study, folder)


def figures(plan: Plan) -> None:
    from tabenc.figures.render import draw

    with plan.step("figures").stamping():
        plan.step("analyse").require_current()
        draw(plan.study, plan.folder, plan.style)


def one_item(plan: Plan, stem: str) -> None:
    from tabenc.figures.render import draw_one

    with plan.step("item", stem).stamping():
        plan.step("analyse").require_current()
        draw_one(plan.study, plan.folder, ITEMS[stem], plan.style)


def report(plan: Plan) -> None:
    from tabenc.report.page import write_report

    with plan.step("report").stamping():
        plan.step("figures").require_current()
        write_report(plan.study, plan.folder)


def report_so_far(plan: Plan) -> Path:
    """Write a report of the runs that are finished and current, and return its path.

    It lies apart from the final one and only reads the study's files, so the workflow may run.
    """
    from tabenc.figures.render import draw
    from tabenc.report.page import write_report

    study, state = plan.study, State(plan)
    for name, experiment in study.experiments.items():
        for split in experiment.data.splits:
            there, wanted = state.data.on_disk(name, split), state.data.wanted(name, split)
            if there and not (wanted and there.are_of_the_same_examples(wanted)):
                raise TabencError(
                    f"the examples of {name}/{split} have changed since the last start. "
                    "`snakemake --until ready` prepares them, and trains nothing"
                )
    done = [run for run in study.runs() if state.shows_evaluation(run)]
    if not done:
        raise TabencError("no run is finished and current yet; see `tabenc status`")
    folder = Folder(plan.folder.root / "unfinished", home=plan.folder.home)
    remove(folder.root)
    for name in study.experiments:
        _score(state, folder, name, [run for run in done if run.experiment == name])
    _analyse(plan, folder)
    draw(study, folder, plan.style)
    write_report(study, folder)
    return folder.report
