"""A throwaway Slurm, and a study that is submitted to it."""

import os
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

from old_folders import ARCHIVES
from project import Project
from tiny import ROOT

SCRIPT = Path(__file__).with_name("local-slurm")
FIELDS = ("JobID", "Comment", "Account", "Partition", "State", "ReqTRES", "TimelimitRaw")
RECORDER = Path(__file__).with_name("record_network.py")
QUICK_POLLS = ["--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1"]


class Cluster:
    def __init__(self, folder):
        self.bin = folder / "bin"
        self.env = os.environ | {"LOCAL_SLURM_DIR": str(folder)}

    def script(self, action):
        subprocess.run([SCRIPT, action], env=self.env, check=True, stdout=subprocess.DEVNULL)

    def __call__(self, program, *arguments):
        """By its full path, so that it can never be the user's own Slurm."""
        command = [self.bin / program, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def limit_jobs(self, jobs):
        self("sacctmgr", "--immediate", "modify", "user", "root", "set", f"MaxSubmitJobs={jobs}")

    def queue(self, state="all"):
        """The ids of the training jobs in that state."""
        lines = self("squeue", "--noheader", f"--states={state}", "--format=%i %k").splitlines()
        return [line.split()[0] for line in lines if "rule_train" in line]

    def wait_for_accounting(self, project):
        """Slurm's database learns of a job, and of its end, some seconds late."""
        queue = self("squeue", "--noheader", "--states=all", "--format=%i %Z").splitlines()
        jobs = {line.split()[0] for line in queue if line.endswith(f" {project.folder}")}
        deadline = time.monotonic() + 60
        while True:
            ends = self("sacct", "--allocations", "--noheader", "--format=JobID,End").splitlines()
            if jobs <= {line.split()[0] for line in ends if "Unknown" not in line}:
                return
            assert time.monotonic() < deadline, "a job has not ended"
            time.sleep(0.5)

    def history(self, project):
        """What sacct says of each job of a study that has ended, the oldest first."""
        self.wait_for_accounting(project)
        options = ["--allocations", "--duplicates", "--noheader", "--parsable2"]
        lines = self("sacct", *options, f"--format=WorkDir,{','.join(FIELDS)}").splitlines()
        rows = (line.split("|") for line in lines)
        jobs = [dict(zip(FIELDS, r[1:], strict=True)) for r in rows if r[0] == str(project.folder)]
        for job in jobs:
            job["rule"] = job["Comment"].split("_")[1]
            job["asked"] = dict(pair.split("=") for pair in job["ReqTRES"].split(","))
        return jobs

    def memory_and_gpus(self, job):
        """The options of those kinds that the job's sbatch was given, and then its srun."""
        query = ["--noheader", "--parsable2", "--format=SubmitLine", f"--jobs={job['JobID']}"]
        commands = self("sacct", *query).split()
        assert {"sbatch", "srun"} <= {Path(word).name for word in commands}
        return [word for word in commands if word.startswith(("--mem", "--gres", "--gpus"))]

    def project(self, folder, config):
        project = Project.make(folder, config | {"device": "auto"})  # the GPUs are pretend
        project.env["PATH"] = f"{self.bin}{os.pathsep}{project.env['PATH']}"
        project.edit("slurm/config.yaml", "# slurm_account: my-lab", "slurm_account: lab")
        project.edit("slurm/config.yaml", "# gpu_model: h100", "gpu_model: fake")
        shutil.copy(RECORDER, folder / "src/sitecustomize.py")
        return project


def take_released_profiles(project):
    """Put back the two profiles as the last release's `tabenc init` wrote them."""
    with tarfile.open(ROOT / "tests/released" / ARCHIVES["ec92735"]) as archive:
        for path in ("slurm/config.yaml", "profiles/default/config.yaml"):
            (project.folder / path).write_bytes(archive.extractfile(f"./{path}").read())


def hosts_sought(project):
    """Those that the study's jobs tried to look up or to reach."""
    record = project.folder / "src/network.log"
    return set(record.read_text().split()) if record.exists() else set()


def submit(project, *arguments):
    """Start the controller. Its output is added to controller.log."""
    options = ["--profile", "slurm", "--configfile", "tiny.yaml", *QUICK_POLLS]
    with (project.folder / "controller.log").open("a") as log:
        return project.start("snakemake", *arguments, *options, stdout=log)


def wait_for(condition, controller, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert controller.poll() is None, "the workflow ended; see controller.log"
        assert time.monotonic() < deadline, "the workflow hangs; see controller.log"
        time.sleep(0.5)
    return found
