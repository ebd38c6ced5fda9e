"""Studies through the shipped profile, on a real Slurm."""

import csv
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import decoders
import pytest
import tiny
from cluster import Cluster, hosts_sought, submit, take_released_profiles, wait_for
from project import Project

from tabenc.core.files import read_json, sha256

pytestmark = pytest.mark.slurm

LOOP, LEARN = "src/tabenc/training/loop.py", "self._learn(next(batches))"
RUN = "runs/a/T2-M3-TPE-B1-E1/seed0"


@pytest.fixture(scope="module")
def cluster():
    folder = Path(tempfile.mkdtemp())  # munge wants a short path that everyone may enter
    folder.chmod(0o755)
    cluster = Cluster(folder / "slurm")
    try:
        cluster.script("up")
        yield cluster
    finally:
        cluster.script("down")
        shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def as_it_was(cluster):
    cluster.limit_jobs(1000)  # sacctmgr fails on an edit that changes nothing
    yield
    cluster("scancel", "--user=root")
    cluster.limit_jobs(-1)
    usual = ["State=UP", "MaxTime=UNLIMITED", "PreemptMode=REQUEUE", "AllowAccounts=ALL"]
    cluster("scontrol", "update", "PartitionName=gpu", *usual)


def megabytes(job):
    amount = job["asked"]["mem"]
    return float(amount[:-1]) * {"M": 1, "G": 1024}[amount[-1]]


# The longest test comes first, so that a second worker runs the others meanwhile.
def test_a_run_outlives_what_a_cluster_does_to_it(cluster, tmp_path):
    config = tiny.config(recipe={"steps": 250, "validate_every": 250})
    config["execution"]["selftest"] = False
    project = cluster.project(tmp_path / "disturbed", config)
    project.edit(LOOP, LEARN, f"{LEARN}; time.sleep(Path('slow').exists())")
    take_released_profiles(project)
    cluster("scontrol", "update", "PartitionName=gpu", "MaxTime=2")
    (project.folder / "slow").touch()
    run, target = project.results / RUN, f"results/tiny/{RUN}/evaluation.json"
    log = project.results / "logs/train/a/T2-M3-TPE-B1-E1/seed0.log"

    def step(pattern):
        return max((int(p.stem[5:]) for p in run.glob(f"work/*/{pattern}")), default=0)

    def training_again(saved_before):
        """A checkpoint has been added, and a later job has got past it."""
        saved, reached = step("step-*.pt"), list(run.glob("work/*/progress.json"))
        return saved > saved_before and read_json(reached[0])["step"] > saved and saved

    def hurry():
        """Slurm holds a requeued job back for two minutes."""
        (waiting,) = wait_for(lambda: cluster.queue("pending"), controller)
        cluster("scontrol", "update", f"JobId={waiting}", "StartTime=now")
        return waiting

    # The time limit and preemption use up no retry, so one each must do for the cancellations.
    controller = submit(project, target, "--retries=2", "--resources", "runtime=2")
    (first,) = wait_for(lambda: cluster.queue("running"), controller)
    assert hurry() == first
    saved = wait_for(lambda: training_again(0), controller)
    assert "running" in project.tabenc("status").split()[0]

    cluster("scancel", *cluster.queue("running"))
    saved = wait_for(lambda: training_again(saved), controller)

    urgent = ["--partition=urgent", "--cpus-per-task=16", "--output=/dev/null", "--wrap=sleep 1"]
    cluster("sbatch", *urgent)
    wait_for(lambda: step("step-*.pt") > saved, controller)
    hurry()
    saved = wait_for(lambda: training_again(saved), controller)

    # As under proctrack/cgroup, only the batch script is signalled.
    cluster("scancel", "--batch", "--signal=TERM", *cluster.queue("running"))
    hurry()
    saved = wait_for(lambda: training_again(saved), controller)

    # Preemption by cancelling, after which the executor alone would wait for ever.
    cluster("scontrol", "update", "PartitionName=gpu", "PreemptMode=CANCEL")
    (doomed,) = cluster.queue("running")
    cluster("sbatch", *urgent)
    wait_for(lambda: set(cluster.queue("running")) - {doomed}, controller, seconds=180)
    saved = wait_for(lambda: training_again(saved), controller)

    # The job outlives its controller, and must hand the run over to the next one's.
    controller.kill()
    controller.wait()
    (orphan,) = cluster.queue("running")
    project.snakemake("--unlock")
    controller = submit(project, target, "--retries=1", "--resources", "runtime=2")
    wait_for(lambda: training_again(saved), controller)
    assert "asking it to hand over" in log.read_text()
    wait_for(lambda: orphan not in cluster.queue("running"), controller)
    (project.folder / "slow").unlink()
    assert controller.wait(400) == 0

    history = [job for job in cluster.history(project) if job["rule"] == "train"]
    assert {job["TimelimitRaw"] for job in history} == {"2"}
    states = {job["State"].split()[0] for job in history}
    assert states >= {"CANCELLED", "COMPLETED"}
    assert states & {"PREEMPTED", "REQUEUED"}

    alone = Project.make(tmp_path / "alone", config)
    alone.snakemake(target)
    for file in ("model/model.safetensors", "predictions/in_domain.jsonl"):
        assert sha256(run / file) == sha256(alone.results / RUN / file), file
    losses = (tiny.lines(folder / "metrics.jsonl") for folder in (run, alone.results / RUN))
    disturbed, undisturbed = ([line.get("loss") for line in lines] for lines in losses)
    assert disturbed == undisturbed


def test_a_job_cannot_reach_a_server_that_the_login_node_can(cluster, tmp_path):
    project = cluster.project(tmp_path, tiny.config())
    with socket.create_server(("127.0.0.1", 0)) as server:
        probe = (
            "import socket; print(*(name for _, name in socket.if_nameindex())); "
            f"print(socket.socket().connect_ex({server.getsockname()}) == 0)"
        )

        def run(*launcher):
            command = [*launcher, sys.executable, "-c", probe]
            return subprocess.check_output(command, env=project.env, text=True).splitlines()

        assert run()[1] == "True"
        assert hosts_sought(project) == set()
        assert run(cluster.bin / "srun", "--partition=gpu") == ["lo", "False"]
        assert hosts_sought(project) == {"127.0.0.1"}


def test_requests_failures_and_edits_while_jobs_wait(cluster, tmp_path):
    config = tiny.config()
    config["execution"]["selftest"] = False
    config["experiments"]["b"] = tiny.experiment(encodings=["TAPEX"])
    project = cluster.project(tmp_path, config)
    crash = f"{LEARN}; assert not Path('broken').exists() or 'T2' in self.spec.encoding"
    project.edit(LOOP, LEARN, crash)
    (tmp_path / "broken").touch()
    data = project.results / "data/a/validation.jsonl.gz"
    project.append("Snakefile", "use rule train from study with:\n    priority: 1")

    # Both jobs wait in the queue while the config, the code and the rules are edited.
    cluster("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    controller = submit(project, "--retries=1")
    wait_for(lambda: len(cluster.queue("pending")) == 2, controller)
    made, original = data.stat().st_mtime_ns, (tmp_path / "tiny.yaml").read_text()
    project.set("experiments.a.recipe.learning_rate", 0.5)
    project.set("experiments.a.data.validation.n", 5)
    project.set("name", "another")
    project.edit("workflow/rules/runs.smk", "\nGPUS", "\nraise SystemExit\nGPUS")
    project.edit("src/tabenc/encoding/masks.py", "\nMASKS", "\nraise SystemExit\nMASKS")
    project.edit("src/tabenc/pipeline/plan.py", "\nFORMAT", "\nraise SystemExit\nFORMAT")
    cluster("scontrol", "update", "PartitionName=gpu", "State=UP")
    assert controller.wait(400) != 0
    record = read_json(project.results / RUN / "run.json")
    assert record["spec"]["recipe"]["learning_rate"] == 0.01
    assert record["basis"]["settings"]["recipe"]["learning_rate"] == 0.01
    assert (record["data"]["validation"]["n"], data.stat().st_mtime_ns) == (8, made)
    for path in ("encoding/masks.py", "pipeline/plan.py"):
        project.edit(f"src/tabenc/{path}", "\nraise SystemExit", "")
    project.edit("workflow/rules/runs.smk", "\nraise SystemExit", "")
    project.set("name", "tiny")
    assert "recipe.learning_rate changed from 0.01 to 0.5" in project.snakemake("--dry-run")
    (tmp_path / "tiny.yaml").write_text(original)

    # The run that makes no progress is tried twice, the second time with more, and stops no other.
    first, second = (job for job in cluster.history(project) if job["State"] == "FAILED")
    assert first["rule"] == second["rule"] == "train"
    assert megabytes(second) == pytest.approx(1.5 * megabytes(first), rel=0.01)
    assert int(second["TimelimitRaw"]) > int(first["TimelimitRaw"])
    status = project.tabenc("status")
    assert "1 done" in status
    assert "1 failed" in status
    assert "AssertionError" in (tmp_path / status.splitlines()[0].split()[-1]).read_text()

    (tmp_path / "broken").unlink()
    project.set("execution.selftest", True)
    assert submit(project).wait(400) == 0
    assert (project.results / "report.html").exists()
    done = [job for job in cluster.history(project) if job["State"] == "COMPLETED"]
    rules = sorted(job["rule"] for job in done)
    assert rules == sorted(
        ["train", "evaluate", "score"] * 2 + ["analyse", "figures", "selftest", "reach"]
    )
    order = [job["rule"] for job in done if job["rule"] in ("selftest", "reach", "train")]
    assert order == ["train", "selftest", "reach", "train"]
    for job in done:
        on_gpu = job["rule"] in ("train", "evaluate", "selftest")
        assert (job["Account"], job["Partition"]) == ("lab", "gpu" if on_gpu else "cpu")
        assert job["asked"].get("gres/gpu") == ("1" if on_gpu else None)
        assert megabytes(job) >= (6000 if on_gpu else 4000)
    assert hosts_sought(project) == set()


def test_long_runs_are_queued_up_to_the_accounts_limit_and_ctrl_c_leaves_none(cluster, tmp_path):
    config = tiny.config(seeds=list(range(45)), recipe={"steps": 200_000})
    config["execution"]["selftest"] = False
    project = cluster.project(tmp_path, config)
    cluster("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    cluster.limit_jobs(5)
    controller = submit(project, "--retries=0")
    wait_for(lambda: len(cluster.queue("pending")) == 5, controller)
    cluster.limit_jobs(40)
    wait_for(lambda: len(cluster.queue("pending")) == 40, controller, seconds=180)
    assert "Error" not in (tmp_path / "controller.log").read_text()
    (asked,) = set(cluster("squeue", "--noheader", "--format=%l").split())
    assert int(asked.split(":")[-3]) >= 3  # hours, so that a pool of one day would hold only eight

    controller.send_signal(signal.SIGINT)
    assert controller.wait(60) != 0
    assert cluster.queue("pending") == []


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("slurm_account: lab", "slurm_account: lba", "account lba"),
        ("slurm_partition: gpu", "slurm_partition: gup", "invalid partition specified: gup"),
        (None, None, "cannot use a GPU here; install a CUDA build"),
    ],
    ids=["account", "partition", "torch"],
)
def test_a_wrong_setting_fails_one_job_and_submits_no_run(cluster, tmp_path, old, new, why):
    project = cluster.project(tmp_path, tiny.config(seeds=[0, 1]))
    if old:
        project.edit("slurm/config.yaml", old, new)
    else:  # the node has a card, and torch cannot use it
        (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 0\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        project.env["PATH"] = f"{tmp_path}:{project.env['PATH']}"
    assert submit(project).wait(300) != 0
    assert why in (tmp_path / "controller.log").read_text()
    assert [job["rule"] for job in cluster.history(project)] == ([] if old else ["selftest"])


def test_a_broken_driver_fails_the_self_test_of_a_job_that_has_a_gpu(cluster, tmp_path):
    """The GPU's type has a hyphen, and its partition alone takes no --mem."""
    project = cluster.project(tmp_path, tiny.config())
    project.edit("slurm/config.yaml", "gpu_model: fake", "mem_mb: 0\n    gpu_model: fake-80gb")
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho version mismatch; exit 18\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    project.env["PATH"] = f"{tmp_path}:{project.env['PATH']}"
    assert submit(project).wait(300) != 0
    assert "does not work: version mismatch" in (tmp_path / "controller.log").read_text()
    (job,) = cluster.history(project)
    assert cluster.memory_and_gpus(job) == ["--gpus-per-node=fake-80gb:1"]


def test_a_partition_that_accepts_a_job_and_never_starts_it_says_why(cluster, tmp_path):
    project = cluster.project(tmp_path, tiny.config())
    cluster("scontrol", "update", "PartitionName=gpu", "AllowAccounts=others")
    assert submit(project).wait(300) != 0
    assert "gpu allows others not lab" in (tmp_path / "controller.log").read_text()  # Slurm's words
    (job,) = cluster.history(project)
    assert (job["rule"], job["State"].split()[0]) == ("selftest", "CANCELLED")


def test_a_language_model_with_adapters_on_a_site_with_gres_and_no_mem(cluster, tmp_path):
    decoders.saved("llama", backbone := tmp_path / "llama")
    model = {"scratch": None, "backbone": str(backbone), "lora": {"rank": 2}}
    config = tiny.config(model=model, encodings="TMD-M3-RPE-B0-E0")
    project = cluster.project(tmp_path, config)
    project.set("execution.selftest", False)
    project.edit("slurm/config.yaml", "mem_mb: 4000", "mem_mb: 0")
    project.edit("slurm/config.yaml", "# gres: gpu:1", "gres: gpu:1")
    controller = submit(project, "results/tiny/scores.csv")
    assert controller.wait(400) == 0, (tmp_path / "controller.log").read_text()
    assert "train" in [job["rule"] for job in cluster.history(project)]
    assert "a,TMD-M3-RPE-B0-E0" in (project.results / "scores.csv").read_text()
    for job in cluster.history(project):
        asked = cluster.memory_and_gpus(job)
        assert asked == (["--gres=gpu:fake:1"] if job["Partition"] == "gpu" else [])
    assert hosts_sought(project) == set()


@pytest.mark.skipif(
    not os.environ.get("TABENC_TEST_BART"),
    reason="TABENC_TEST_BART=1 downloads and trains bart-base",
)
def test_bart_base_learns_from_wikisql_with_an_empty_cache(cluster, tmp_path, public_data):
    encodings = ["T0-M0-TPE-B0-E0", "T2-M3-TPE-B1-E1"]
    experiment = {
        "encodings": encodings,
        "data": {
            "train": {"dataset": "wikisql", "split": "train"},
            "validation": {"dataset": "wikisql", "split": "dev", "n": 8},
            "test": {"wikisql": {"dataset": "wikisql", "split": "test", "n": 16}},
        },
        "model": {"backbone": "facebook/bart-base", "max_answer_tokens": 16},
        "recipe": {
            "steps": 24,
            "batch_size": 2,
            "warmup_steps": 2,
            "validate_every": 12,
            "log_every": 6,
            "validation_beams": 1,
        },
        "decoding": {"beams": 2},
    }
    config = {
        "wikisql": str(public_data / "wikisql/large.tar.bz2"),
        "execution": {"threads": 1},
        "experiments": {"a": experiment},
    }
    project = cluster.project(tmp_path, config)
    project.env["HF_HUB_CACHE"] = str(tmp_path / "cache")
    assert submit(project).wait(3600) == 0, (tmp_path / "controller.log").read_text()

    assert list(tmp_path.glob("cache/models--facebook--bart-base/snapshots/*/model.safetensors"))
    assert hosts_sought(project) == set()
    assert "FAILED" not in {job["State"] for job in cluster.history(project)}
    for encoding in encodings:
        run = project.results / f"runs/a/{encoding}/seed0"
        record = read_json(run / "run.json")
        assert (record["steps"], record["data"]["train"]["n"]) == (24, 46_352)
        losses = [line["loss"] for line in tiny.lines(run / "metrics.jsonl") if "loss" in line]
        assert losses[-1] < losses[0]
        assert len(tiny.lines(run / "predictions/wikisql.jsonl")) == 16
        assert encoding in (project.results / "report.html").read_text()
    with (project.results / "scores.csv").open() as scores:
        assert {row["encoding"] for row in csv.DictReader(scores)} == set(encodings)


def test_a_model_that_selects_is_trained_and_tested_by_slurms_jobs(cluster, tmp_path):
    encoding = "T0-M1-CPE-BMATCH-E0"
    config = tiny.config(encodings=[encoding], model={"answer": "select"})
    config["execution"]["selftest"] = False
    project, run = cluster.project(tmp_path / "selecting", config), f"runs/a/{encoding}/seed0"
    assert submit(project, f"results/tiny/{run}/evaluation.json").wait(240) == 0
    assert (project.folder / "controller.log").read_text().count("SLURM jobid") >= 2
    predictions = tiny.lines(next((project.results / run).glob("predictions/*.jsonl")))
    assert predictions and all({"operation", "cells"} <= one.keys() for one in predictions)
