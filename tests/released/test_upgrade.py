"""`tabenc upgrade` keeps what a user has written."""

import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabenc.core.errors import TabencError
from tabenc.pipeline.commands.template import copy_template, line_hashes, template_files
from tabenc.pipeline.commands.upgrade import merge, upgrade

LINES = [f"line {number}".encode() for number in range(12)]
CHANGES = st.dictionaries(st.integers(0, 3), st.integers(0, 2))  # a line, and how many replace it


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).with_name("study.tar.xz")) as archive:
        files = [member for member in archive if not member.name.startswith("./results")]
        archive.extractall(tmp_path, files, filter="data")
    return tmp_path


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_unedited_folder_gets_todays_workflow_and_keeps_its_studies(folder):
    replace_in(folder / "presets/quick.yaml", "steps: 400", "steps: 300")
    (folder / "presets/small.yaml").unlink()
    upgrade(folder)
    for name, file in template_files().items():
        if not name.startswith(("config.yaml", "presets/")):
            assert (folder / name).read_bytes() == file.read_bytes(), name
    assert "steps: 300" in (folder / "presets/quick.yaml").read_text()
    assert not (folder / "presets/small.yaml").exists()
    assert not (folder / "workflow/rules/retries.smk").exists()


def test_edits_that_do_not_fit_are_kept_and_named(folder):
    rules = folder / "workflow/rules"
    replace_in(rules / "data.smk", 'due=when_changed("check")', "due=[]")
    replace_in(rules / "retries.smk", "if not frozen", "if False")
    replace_in(folder / "slurm/config.yaml", "retries: 3", "retries: 9")
    mine = (rules / "data.smk").read_text()
    said = "\n".join(upgrade(folder))
    assert "take the rest from data.smk.yours" in said
    assert (rules / "data.smk.yours").read_text() == mine
    assert "due=" not in (rules / "data.smk").read_text()
    assert "if False" in (rules / "retries.smk.yours").read_text()
    assert "retries: 9" in (folder / "slurm/config.yaml").read_text()
    assert "retries: 3" not in (folder / "slurm/config.yaml").read_text()


def test_a_folder_saved_with_windows_line_ends_counts_as_unedited(folder):
    for path in folder.glob("workflow/rules/*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "edits" not in " ".join(upgrade(folder))


def test_a_new_folder_is_up_to_date_with_its_edits(tmp_path):
    with pytest.raises(TabencError, match="no Snakefile"):
        upgrade(tmp_path)
    copy_template(tmp_path)
    replace_in(tmp_path / "slurm/config.yaml", "slurm-requeue: true\n", "")
    assert upgrade(tmp_path) == []


@given(CHANGES, CHANGES)
def test_changes_to_different_lines_are_all_taken(ours, theirs):
    def changed(changes):
        parts = ([b"new %d %d" % (i, n) for n in range(changes[i])] if i in changes else [line]
                 for i, line in enumerate(LINES))  # fmt: skip
        return [line for part in parts for line in part]

    ours, theirs = {3 * i: n for i, n in ours.items()}, {3 * i + 1: n for i, n in theirs.items()}
    merged = merge(line_hashes(LINES), changed(ours), changed(theirs))
    assert merged == (changed(ours | theirs), False)
