"""Folders that earlier releases made (see released/make_study.py), and their upgrade step."""

import shutil
import tarfile

from project import Project
from tiny import ROOT

ARCHIVES = {"1ead76f": "study.tar.xz", "ec92735": "study_ec92735.tar.xz"}
CHANGED = "changed_study_ec92735.tar.xz"


def unpack(release, folder):
    """`release` is one of ARCHIVES, or CHANGED."""
    with tarfile.open(ROOT / "tests/released" / ARCHIVES.get(release, release)) as archive:
        archive.extractall(folder, filter="data")
    return Project(folder)


def upgrade(project):
    """The changelog's step."""
    (project.folder / "Snakefile").unlink()
    shutil.rmtree(project.folder / "workflow")
    shutil.rmtree(project.folder / "envs")
    project.run("tabenc", "init", ".")
