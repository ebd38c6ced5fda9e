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
from tabenc.pipeline.commands.init import init

RUNS = {"config.yaml": 514, "presets/quick.yaml": 32, "presets/small.yaml": 120}
RUNS |= {"presets/real.yaml": 6, "presets/grid.yaml": 360, "presets/wikisql.yaml": 37}
RUNS |= {"presets/relations.yaml": 65}
RUNS |= {"presets/llm.yaml": 18, "presets/llm-gpu.yaml": 96, "presets/ability.yaml": 60}
CONDA_ENV = ROOT / "workflow/envs/tabenc.yaml"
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
    assert next(line for line in lines if line.startswith("total")).split()[1:3] == ["514", "514"]
    assert "514 waiting" in project.run("tabenc", "status")


def test_the_schema_is_current_and_strict():
    assert Study.model_json_schema() == SCHEMA, "run `make schema`"
    with pytest.raises(jsonschema.ValidationError, match="seed"):
        jsonschema.validate(tiny.config(seed=[1]), SCHEMA)


def test_the_configuration_page_lists_every_key():
    pages = [ROOT / f"docs/{name}.md" for name in ("configuration", "data", "served-models")]
    quoted = (text for page in pages for text in re.findall(r"`.*?`", page.read_text()))
    words = set(re.findall(r"\w+", " ".join(quoted)))
    keys = {
        key for part in [SCHEMA, *SCHEMA["$defs"].values()] for key in part.get("properties", ())
    }
    assert keys - words == set()


def test_the_conda_environment_has_what_pip_installs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {line for line in project["dependencies"] if not line.startswith("snakemake")}
    *listed, by_pip = yaml.safe_load(CONDA_ENV.read_text())["dependencies"]
    left = wanted - {re.sub(r" |-base", "", line) for line in listed}
    assert {line.partition(">")[0] for line in left} == {"torch", "transformers", "peft"}
    index, *pinned, peft = by_pip["pip"]  # conda's peft would bring a torch of its own
    assert peft in wanted
    assert [line.partition("+")[0] for line in pinned] == (
        ROOT / "constraints.txt"
    ).read_text().split()
    assert f"--index-url {index.split()[1]}" in (ROOT / "docs/cluster.md").read_text()


def test_init_copies_no_rules_and_each_config_finds_its_schema(tmp_path):
    init(tmp_path)
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    profiles = {"profiles/default/config.yaml", "slurm/config.yaml"}
    assert written == {*RUNS, *profiles, "Snakefile", "workflow/config.schema.json"}
    for config in (tmp_path / name for name in RUNS):
        schema = config.parent / re.search(r"\$schema=(.*)", config.read_text())[1]
        assert json.loads(schema.read_text()) == SCHEMA


def test_init_again_keeps_edits_and_renews_the_schema(tmp_path):
    init(tmp_path)
    edited = [tmp_path / name for name in ("Snakefile", "config.yaml", "slurm/config.yaml")]
    for path in edited:
        path.write_text(path.read_text() + "# mine\n")
    (tmp_path / "presets/quick.yaml").unlink()
    (tmp_path / "workflow/config.schema.json").write_text("{}")
    assert set(edited) <= set(init(tmp_path))
    assert all(path.read_text().endswith("# mine\n") for path in edited)
    assert (tmp_path / "presets/quick.yaml").exists()
    assert json.loads((tmp_path / "workflow/config.schema.json").read_text()) == SCHEMA


@pytest.mark.parametrize("folder", [".", "Snakefile"])
def test_init_writes_nothing_beside_another_snakefile_or_over_a_file(tmp_path, folder):
    (tmp_path / "Snakefile").write_text("rule mine:")
    with pytest.raises(TabencError, match="Snakefile"):
        init(tmp_path / folder)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["rule mine:"]


@pytest.mark.workflow
def test_the_catalogues_way_to_deploy_it(tmp_path):
    """It copies config/, and takes workflow/Snakefile from elsewhere as a module."""
    shutil.copytree(ROOT / "config", tmp_path / "config")
    (tmp_path / "workflow").mkdir()
    (tmp_path / "workflow/Snakefile").write_text(
        'configfile: "config/config.yaml"\n'
        f'module tabenc:\n    snakefile: "{ROOT}/workflow/Snakefile"\n    config: config\n'
        "use rule * from tabenc\n"
    )
    usage = yaml.safe_load((ROOT / ".snakemake-workflow-catalog.yml").read_text())["usage"]
    flags = usage["mandatory-flags"]["flags"].split()
    output = Project(tmp_path).run("snakemake", "--dry-run", "--quiet", "rules", *flags)
    assert re.search(rf"^train +{RUNS['config.yaml']}$", output, re.MULTILINE), output
