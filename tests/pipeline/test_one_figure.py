"""Restyle a figure of a finished study, and draw that one alone."""

import pytest
from finished_study import REPORT, TAPAS, contents, costly
from project import jobs

RANKING, TABLE = "results/tiny/figures/ranking.pdf", "results/tiny/tables/accuracies.tex"
ALONE = {"one_figure ranking"}


def restyle(project, background):
    (project.folder / "mine.mplstyle").write_text(f"axes.facecolor: {background}\n")
    project.set("analysis.style", "mine.mplstyle")


def times(project):
    """When each file of the statistics, the figures, the tables and the report was written."""
    patterns = ("statistics/*", "figures/*", "tables/*", "*.*")
    files = (file for pattern in patterns for file in project.results.glob(pattern))
    return {file: file.stat().st_mtime_ns for file in files}


def start(project, *arguments):
    """The jobs of a start, and the stems of the files that it wrote."""
    before = times(project)
    found = costly(jobs(output := project.snakemake(*arguments)))
    assert "cut short or changed" not in output
    return found, {file.stem for file, _ in times(project).items() ^ before.items()}


def test_a_restyled_figure_is_drawn_alone_and_leaves_the_others_due(project):
    restyle(project, "abcdef")
    assert start(project, RANKING) == (ALONE, {"ranking"})
    assert "#abcdef" in (project.results / "figures/ranking.svg").read_text()
    assert start(project, "--dry-run") == (REPORT, set())


@pytest.mark.workflow
def test_an_edit_that_is_undone_and_then_made_for_the_whole_study(project):
    config, first = (
        (project.folder / "tiny.yaml").read_text(),
        contents(project.results / "figures"),
    )

    def edit():
        restyle(project, "abcdef")
        project.set("analysis.labels", {"tapas": "Baseline"})

    edit()
    both = {"one_figure ranking", "one_table accuracies"}
    assert start(project, RANKING, TABLE) == (both, {"ranking", "accuracies"})
    assert "Baseline" in (project.folder / TABLE).read_text()
    alone = (project.folder / RANKING).read_bytes()
    assert start(project, RANKING) == (set(), set())

    (project.folder / "tiny.yaml").write_text(config)
    assert start(project, RANKING) == (ALONE, {"ranking"})
    assert contents(project.results / "figures") == first
    assert start(project, "--dry-run") == (REPORT, set())  # the table is still the edited one

    edit()
    assert start(project)[0] == REPORT
    assert (project.folder / RANKING).read_bytes() == alone
    assert "#abcdef" in (project.results / "figures/compute.svg").read_text()
    assert TAPAS in (project.results / "tables/accuracies.csv").read_text()
    assert "mine.mplstyle\n" in (project.results / "state/inputs.txt").read_text()
    project.append("mine.mplstyle", "# only a comment")
    assert start(project) == (set(), set())


@pytest.mark.workflow
def test_a_deleted_or_forced_figure_comes_back_alone_and_leaves_nothing_due(project):
    (project.folder / RANKING).unlink()
    assert costly(jobs(project.snakemake(TABLE, "--dry-run"))) == set()
    assert start(project, RANKING) == (ALONE, {"ranking"})
    assert start(project, RANKING, "--forcerun", RANKING) == (ALONE, {"ranking"})
    assert project.due() == set()


@pytest.mark.workflow
@pytest.mark.parametrize(
    ("beside", "expected"),
    [
        (["results/tiny/scores.csv", "--forcerun", "analyse"], {"analyse", *ALONE}),
        (["--forcerun", "figures"], {"figures"}),
        (["results/tiny/report.html"], REPORT),
        (["all"], REPORT),
    ],
)
def test_one_job_draws_them_all_if_another_target_needs_that(project, beside, expected):
    restyle(project, "abcdef")
    assert costly(jobs(project.snakemake(RANKING, *beside, "--dry-run"))) == expected
