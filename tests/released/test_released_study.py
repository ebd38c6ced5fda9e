"""The two promises, on the studies that earlier releases made: see make_study.py."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import tiny
from old_folders import ARCHIVES, unpack, upgrade
from project import jobs
from typer.main import get_command

import tabenc
import tabenc.extend
from tabenc.cli import app
from tabenc.config.study import Study
from tabenc.core.files import read_json, sha256

HERE = Path(__file__).parent
STOPPED = "c/T1-M3-TPE-B1-E0/seed0"
OWN_RULE = """

rule mine:
    input:
        "results/tiny/scores.csv",
    output:
        "copy.csv",
    shell:
        "cp {input} {output}"
"""


@pytest.fixture
def project(tmp_path):
    return unpack("1ead76f", tmp_path)


def checksums(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: sha256(path) for path in files if ".snakemake" not in path.parts}


def run_jobs(output):
    return {job for job in jobs(output) if job.split()[0] in ("train", "evaluate")}


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("release", ARCHIVES)
def test_a_folder_that_still_has_its_old_rules_stops_and_is_left_alone(release, tmp_path):
    project = unpack(release, tmp_path)
    before = checksums(tmp_path)
    start = project.start("snakemake", "--configfile", "tiny.yaml", "--cores", "2")
    output = start.communicate()[0]
    assert start.returncode != 0
    assert "ImportError" in output  # as the changelog says
    assert "workflow/ and envs/" in project.run("tabenc", "init", ".", fails=True)
    assert "3 done, 0 diverged, 0 running, 1 waiting" in project.tabenc("status")
    assert checksums(tmp_path) == before


@pytest.mark.parametrize(
    "release", ["1ead76f", pytest.param("ec92735", marks=pytest.mark.workflow)]
)
def test_the_study_goes_on_after_an_upgrade(release, tmp_path):
    project = unpack(release, tmp_path)
    kept = [
        *project.results.glob("runs/*/*/*/model/*"),
        *project.results.glob("runs/*/*/*/*.jsonl"),
    ]
    kept += project.results.glob("runs/*/*/*/predictions/*")
    records = {path: read_json(path) for path in project.results.glob("runs/*/*/*/run.json")}
    before = {path: sha256(path) for path in kept if STOPPED not in str(path)}
    old_scores = rows(project.results / "scores.csv")
    project.edit("slurm/config.yaml", "# slurm_account: my-lab", "slurm_account: lab")
    project.append("config.yaml", "# mine")
    owned = {
        path: checksum
        for path, checksum in checksums(tmp_path).items()
        if path.relative_to(tmp_path).parts[0] not in ("Snakefile", "workflow", "envs")
    }

    upgrade(project)
    assert {path: sha256(path) for path in owned} == owned
    project.append("Snakefile", OWN_RULE)

    resumed = {f"{rule} c T1-M3-TPE-B1-E0 0" for rule in ("train", "evaluate")}
    assert run_jobs(project.snakemake("copy.csv")) == resumed
    assert {path: sha256(path) for path in before} == before
    for path, old in records.items():
        same = old.keys() - {"format", "basis"}
        assert {key: read_json(path)[key] for key in same} == {key: old[key] for key in same}
    scores = rows(project.folder / "copy.csv")
    for old, new in zip(old_scores, scores[:3], strict=True):
        assert list(new)[: len(old)] == list(old)
        assert {column: new[column] for column in old} == old

    assert "resuming at step 341" in (project.results / f"logs/train/{STOPPED}.log").read_text()
    assert read_json(project.results / f"runs/{STOPPED}/run.json")["precision"] == "fp32"
    curves = [project.results / "runs" / STOPPED, project.folder / "expected"]
    found, expected = (
        {line["step"]: line["loss"] for line in tiny.lines(one / "metrics.jsonl") if "loss" in line}
        for one in curves
    )
    assert found == pytest.approx(expected, rel=0.02)  # another processor rounds otherwise
    assert run_jobs(project.snakemake("--dry-run")) == set()


def test_its_models_answer_as_before(project):
    questions, answers = read_json(project.folder / "expected/answers.json")
    code = (
        "import json, tabenc\n"
        f"models = {{m: tabenc.load(m, extensions='own.py') for m in {list(answers)}}}\n"
        f"print(json.dumps({{m: one.ask('table.csv', {questions}) for m, one in models.items()}}))"
    )
    assert len(answers) == 3
    assert json.loads(project.run("python", "-c", code).splitlines()[-1]) == answers


@pytest.mark.workflow
def test_a_copy_without_work_is_evaluated_again_and_not_trained(project):
    upgrade(project)
    for folder in project.results.glob("runs/[ab]/*/*/work"):
        shutil.rmtree(folder)
    run = project.results / "runs/a/T2-MBAND-TPE-B1-E1/seed0"
    before = (run / "predictions/in_domain.jsonl").read_text()
    output = project.snakemake("--force", run.relative_to(project.folder) / "evaluation.json")
    assert run_jobs(output) == {"evaluate a T2-MBAND-TPE-B1-E1 0"}
    assert "planned" in read_json(run / "evaluation.json")["test_sets"]["in_domain"]
    assert (run / "predictions/in_domain.jsonl").read_text() == before


def test_a_run_of_edited_code_stays_apart_and_one_beside_a_stray_file_does_not(project):
    for name, path in (("T0-M1-CPE-B0-E0", "models/notes.txt"), ("T2-*", "models/model.py")):
        for file in project.results.glob(f"runs/a/{name}/seed0/**/run.json"):
            record = read_json(file)
            record["basis"]["code"][path] = "another"
            file.write_text(json.dumps(record))
    status = project.tabenc("status")
    assert "to be trained again: the code of models/model.py was edited" in status
    assert "2 done" in status
    assert "1 run accepted" in project.tabenc("accept")
    assert "3 done" in project.tabenc("status")


def surface():
    """Every public name, as in `tabenc train --seed`, `Recipe.steps` or `tabenc.extend.mask`."""
    names, commands = set(), [("tabenc", get_command(app))]
    for path, command in commands:
        commands += [(f"{path} {n}", c) for n, c in getattr(command, "commands", {}).items()]
        names |= {f"{path} {flag}" for parameter in command.params for flag in parameter.opts}
    schema = Study.model_json_schema()
    for part in [schema, *schema["$defs"].values()]:
        names |= {f"{part['title']}.{key}" for key in part.get("properties", ())}
    for module in (tabenc, tabenc.extend):
        names |= {f"{module.__name__}.{name}" for name in module.__all__ if hasattr(module, name)}
    return names


def test_every_released_name_is_still_there(project):
    upgrade(project)
    rules = {f"rule {name}" for name in project.snakemake("--list-rules").split()}
    assert set((HERE / "surface.txt").read_text().splitlines()) - surface() - rules == set()
