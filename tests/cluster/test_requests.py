"""What a profile makes the real Slurm executor ask sbatch for."""

import re
import shlex
from types import SimpleNamespace

import pytest
import tiny
import yaml
from cluster import QUICK_POLLS
from hypothesis import given
from hypothesis import strategies as st
from mock_slurm import calls, mock_cluster
from old_folders import ARCHIVES, unpack, upgrade
from project import Project
from snakemake.iocontainers import ResourceList
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra

from tabenc_slurm.executor import StudyJob

PROFILE = "slurm/config.yaml"
SIGNAL = "--signal=B:TERM@30"
NOT_RESOURCES = ("run_uuid", "slurm_logfile", "comment_str", "account", "partition", "workdir")
# The manual's table: a setting, and the options that sbatch gets.
MANUAL = dict(
    re.findall(
        r"^\|[^|]*\| `(\w+: .*?)` \| `(-.*?)` \|$",
        (tiny.ROOT / "docs/cluster.md").read_text(),
        re.MULTILINE,
    )
)


def sbatch_line(**profile):
    """The executor's own command for a rule that asks for one GPU, under these settings."""
    resources = {"gpu": 1, "slurm_extra": SIGNAL} | profile
    resources = {name: value for name, value in resources.items() if value is not None}
    job = StudyJob(SimpleNamespace(resources=ResourceList(fromdict=resources), threads=1))
    validate_slurm_extra(job)
    return get_submit_command(job, dict.fromkeys(NOT_RESOURCES, "")) + set_gres_string(job)


def gpu_options(line):
    return " ".join(re.findall(r"(?<= )(?:-C |--gres=|--gpus[\w-]*=)\S+", line))


@pytest.mark.parametrize(("setting", "options"), MANUAL.items())
def test_each_example_of_the_manual_sends_what_it_says(setting, options):
    # Snakemake evaluates a setting, and so takes off its inner quotes.
    profile = {name: value.strip("'") for name, value in yaml.safe_load(setting).items()}
    assert gpu_options(sbatch_line(**profile)) == options


def test_the_profiles_examples_work_together():
    text = (tiny.ROOT / PROFILE).read_text()
    uncommented = yaml.safe_load(re.sub(r"^    # (?=\w+: )", "    ", text, flags=re.MULTILINE))
    line = sbatch_line(**uncommented["set-resources"]["train"])
    assert gpu_options(line) == "-C a100-80gb --gres=gpu:h100:1"


@pytest.mark.parametrize(
    ("profile", "options"),
    [
        ({}, "--gpus=1"),
        ({"gpu_model": 3090}, "--gpus=3090:1"),
        ({"gpu_model": "1g.10gb"}, "--gpus=1g.10gb:1"),
        ({"gpu_model": "h100", "gpu": None}, "--gpus=h100:1"),
        ({"gres": "gpu"}, "--gres=gpu"),
        ({"gres": "gpu:3090:2"}, "--gres=gpu:3090:2"),
        ({"gres": "gpu:1", "gpu": 0}, "--gres=gpu:1"),
        ({"gres": "gpu:1", "gpu_model": "h100"}, "--gres=gpu:h100:1"),
        ({"gres": "gpu:a100-80gb:1"}, "--gpus-per-node=a100-80gb:1"),
        ({"gres": "shard:1"}, "--gres=shard:1"),
        ({"gres": "shard:1", "gpu_model": "h100"}, "--gres=shard:h100:1"),
        ({"slurm_extra": f"{SIGNAL} --gpus-per-node=1", "gpu_model": "h"}, "--gpus-per-node=h:1"),
        ({"slurm_extra": f"{SIGNAL} --gpus-per-node=a-b:1", "gpu": 0}, "--gpus-per-node=a-b:1"),
        ({"gres": "gpu_mem:16G"}, "--gres=gpu_mem:16G --gpus=1"),
        ({"gres": "tmp:9G", "gpu_model": "a-b"}, "--gpus-per-node=a-b:1 --gres=tmp:9G"),
        ({"gpu": 0, "gpu_model": "h100"}, ""),  # as under `device: cpu`
    ],
)
def test_other_ways_to_ask(profile, options):
    line = sbatch_line(**profile)
    assert gpu_options(line) == options
    assert SIGNAL in shlex.split(line)


@given(st.from_regex(r"[a-z0-9][a-z0-9_.-]{0,8}", fullmatch=True), st.booleans())
def test_any_type_of_gpu_is_asked_for_once(model, by_gres):
    profile = {"gres": f"gpu:{model}:1"} if by_gres else {"gpu_model": model}
    (option,) = gpu_options(sbatch_line(**profile)).split()
    assert option.partition("=")[2] in (f"{model}:1", f"gpu:{model}:1")


@pytest.mark.workflow
def test_a_default_of_no_memory_holds_for_every_rule_that_the_profile_does_not_name(tmp_path):
    project = Project.make(tmp_path, tiny.config())
    project.edit(PROFILE, "mem_mb: 4000", "mem_mb: 0")
    project.edit(PROFILE, "set-resources:", "set-resources:\n  figures: {mem_mb: 700}")
    output = project.snakemake("all", "benchmarks", "--dry-run", "--profile", "slurm")
    asked = dict(
        re.findall(r"^rule (\w+):\n(?:    .*\n)*?    resources:.* mem_mb=(\d+)", output, re.M)
    )
    assert asked.pop("figures") == "700"
    assert asked.keys() >= {"train", "evaluate", "score", "analyse", "bench"}
    assert set(asked.values()) == {"0"}


@pytest.mark.workflow
@pytest.mark.parametrize(
    ("release", "rule"), list(zip(ARCHIVES, ("train", "selftest"), strict=True))
)
def test_an_old_profile_serves_todays_rules_and_a_changed_one(release, rule, tmp_path, monkeypatch):
    mock_cluster(tmp_path, monkeypatch, sbatch="exit 1")
    project = unpack(release, tmp_path / "study")
    project.edit(PROFILE, "# slurm_account: my-lab", "slurm_account: lab")
    project.edit(PROFILE, "mem_mb: 4000", "mem_mb: 0")
    project.edit(PROFILE, "# gpu_model: h100", "gres: f'gpu:v100:{attempt}'")
    project.set("device", "gpu")
    project.set("execution.selftest", rule == "selftest")
    upgrade(project)
    project.append("Snakefile", "use rule train from study with:\n    retries: 0")

    target = "results/tiny/runs/c/T1-M3-TPE-B1-E0/seed0/run.json"
    project.snakemake(target, "--profile", "slurm", *QUICK_POLLS, fails=True)  # sbatch refuses
    (line,) = (call for call in calls(tmp_path, "sbatch") if "rule_" in call)
    options = line.partition("--wrap=")[0]
    assert f"rule_{rule}" in options
    assert gpu_options(options) == "--gres=gpu:v100:1"
    assert "-A lab" in options
    assert "--mem" not in options


OUTER = """\
configfile: "tiny.yaml"

module tabenc:
    snakefile: "inner/Snakefile"
    config: config

use rule * from tabenc exclude train as tabenc_*

use rule train from tabenc as tabenc_train with:
    priority: 1

rule mine:
    output: "mine"
    resources: gpu=2, gres="gpu:1"
    shell: "touch {output}"
"""


@pytest.mark.workflow
def test_renamed_rules_ask_for_one_gpu_and_an_outer_workflows_own_are_left(tmp_path, monkeypatch):
    mock_cluster(tmp_path, monkeypatch, sbatch="exit 1")
    project = Project.make(tmp_path / "outer", tiny.config() | {"device": "gpu", "name": "tiny"})
    project.run("tabenc", "init", "inner")
    (project.folder / "Snakefile").write_text(OUTER)
    project.edit(PROFILE, "  train:", "  tabenc_train:")
    project.edit(PROFILE, "  bench:", "  tabenc_bench:")
    project.edit(PROFILE, "# gres: gpu:1", "gres: gpu:1")
    targets = ["mine", "tabenc_benchmarks", "tabenc_all"]
    project.snakemake(*targets, "--profile", "slurm", "--retries=0", *QUICK_POLLS, fails=True)
    lines = (call.partition("--wrap=")[0] for call in calls(tmp_path, "sbatch"))
    asked = {
        re.search(r"rule_(\w+?)(_wildcards|\b)", line)[1]: (gpu_options(line), " -p gpu " in line)
        for line in lines
    }
    assert asked == {
        "tabenc_selftest": ("--gres=gpu:1", True),
        "tabenc_bench": ("--gres=gpu:1", True),
        "mine": ("--gres=gpu:1 --gpus=2", False),
    }


@pytest.mark.workflow
def test_a_served_model_asks_for_no_gpu_and_no_self_test(tmp_path, monkeypatch):
    mock_cluster(tmp_path, monkeypatch, sbatch="exit 1")
    experiment = {
        "encodings": {"T": "TMD"},
        "data": {"test": {"a": {"synthetic": "decoys", "n": 2}}},
    }
    experiment["model"] = {"server": {"url": "http://127.0.0.1:1/v1", "name": "never asked"}}
    project = Project.make(tmp_path / "study", {"experiments": {"a": experiment}})
    project.edit(PROFILE, "# gres: gpu:1", "gres: gpu:1")
    project.snakemake("--profile", "slurm", "--retries=0", *QUICK_POLLS, fails=True)
    (line,) = (call.partition("--wrap=")[0] for call in calls(tmp_path, "sbatch"))
    assert "rule_ask_server" in line and not gpu_options(line) and " -p gpu " not in line
