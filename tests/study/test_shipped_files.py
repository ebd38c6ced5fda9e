"""The configs, the schema and the environment that come with the workflow."""

import json
import re
import shutil
import tomllib

import jsonschema
import pytest
import tiny
import yaml
from project import Project
from tiny import ROOT

from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.pipeline.commands.template import copy_template

RUNS = {"config.yaml": 254, "presets/quick.yaml": 32, "presets/small.yaml": 120}
RUNS |= {"presets/real.yaml": 6, "presets/grid.yaml": 360}
RUNS |= {"presets/llm.yaml": 16, "presets/llm-gpu.yaml": 96}
SCHEMA = json.loads((ROOT / "workflow/config.schema.json").read_text())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project.make(tmp_path_factory.mktemp("shipped"), tiny.config())


@pytest.mark.parametrize("name", RUNS)
def test_a_dry_run_plans_every_run_and_writes_no_result(project, name):
    chosen = [] if name == "config.yaml" else ["--configfile", name]
    output = project.run("snakemake", "--dry-run", "--quiet", "rules", *chosen)
    assert re.search(rf"^train +{RUNS[name]}$", output, re.MULTILINE), output
    assert not (project.folder / "results").exists()
    jsonschema.validate(yaml.safe_load((ROOT / name).read_text()), SCHEMA)


@pytest.mark.skipif(shutil.which("nvidia-smi"), reason="needs a machine with no GPU")
def test_the_papers_study_stops_at_once_without_a_gpu(tmp_path):
    project = Project.make(tmp_path, tiny.config())
    local = ["wikisql=tiny.yaml", "wtq=tiny.yaml"]  # so that even a failure downloads nothing
    output = project.run("snakemake", "--cores", "2", "--config", *local, fails=True)
    assert "needs a GPU" in output
    assert "presets/real.yaml" in output
    assert not list(tmp_path.glob("results/*/data"))


def test_plan_and_status_before_anything_has_run(project):
    lines = project.run("tabenc", "plan").splitlines()
    assert "GPU hours" in lines[0]
    assert next(line for line in lines if line.startswith("total")).split()[1:3] == ["254", "254"]
    assert "254 waiting" in project.run("tabenc", "status")


def test_the_schema_is_current_and_strict():
    assert Study.model_json_schema() == SCHEMA, "run `make schema`"
    with pytest.raises(jsonschema.ValidationError, match="seed"):
        jsonschema.validate(tiny.config(seed=[1]), SCHEMA)


def test_the_configuration_page_lists_every_key():
    pages = [ROOT / "docs" / name for name in ("configuration.md", "data.md")]
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`.*?`", pages[0].read_text()))))
    words |= set(re.findall(r"\w+", " ".join(re.findall(r"`.*?`", pages[1].read_text()))))
    keys = {key for part in [SCHEMA, *SCHEMA["$defs"].values()] for key in part["properties"]}
    assert keys - words == set()


def test_the_conda_environment_has_what_pip_installs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {line for line in project["dependencies"] if not line.startswith("snakemake")}
    *listed, by_pip = yaml.safe_load((ROOT / "envs/tabenc.yaml").read_text())["dependencies"]
    left = wanted - {re.sub(r" |-base", "", line) for line in listed}
    assert {line.partition(">")[0] for line in left} == {"torch", "transformers", "peft"}
    index, *pinned, peft = by_pip["pip"]  # conda's peft would bring a torch of its own
    assert peft in wanted
    assert [line.partition("+")[0] for line in pinned] == (
        ROOT / "constraints.txt"
    ).read_text().split()
    assert f"--index-url {index.split()[1]}" in (ROOT / "docs/cluster.md").read_text()


def test_init_never_overwrites(tmp_path):
    copy_template(tmp_path)
    (tmp_path / "Snakefile").unlink()
    copy_template(tmp_path)  # the same files are no obstacle
    (tmp_path / "Snakefile").unlink()
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(TabencError, match=r"config\.yaml would be overwritten"):
        copy_template(tmp_path)
    assert (tmp_path / "config.yaml").read_text() == "mine"
    assert not (tmp_path / "Snakefile").exists()
