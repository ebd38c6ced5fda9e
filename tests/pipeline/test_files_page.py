"""The archive of docs/files.md is all that a co-author needs."""

import re
import subprocess

import pytest
from finished_study import costly
from project import Project, jobs
from tiny import ROOT


@pytest.mark.workflow
def test_a_co_author_can_run_the_archive_again(project, tmp_path):
    page = (ROOT / "docs/files.md").read_text().replace("quick", "tiny")
    pack, unpack, start = re.findall(r"^(?:tar|snakemake) .*", page, re.MULTILINE)
    (project.folder / "mine.mplstyle").write_text("font.size: 9\n")
    project.set("analysis.style", "mine.mplstyle")
    project.snakemake("--until", "select", "--config", "title=Given as a flag")
    subprocess.run(pack, shell=True, check=True, cwd=project.folder)

    theirs = Project.make(tmp_path / "theirs", {})
    (project.folder / "tiny.tar.gz").rename(theirs.folder / "tiny.tar.gz")
    subprocess.run(unpack, shell=True, check=True, cwd=theirs.folder)
    assert "Given as a flag" in (theirs.folder / start.split()[2]).read_text()
    assert costly(jobs(theirs.run(*start.split(), "--dry-run"))) == {"figures", "write_report"}
    forced = jobs(theirs.run(*start.split(), "--dry-run", "--forcerun", "train"))
    assert len([job for job in forced if job.startswith("train")]) == 3
