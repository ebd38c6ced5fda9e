"""A copy of the workflow and the library, which a test may edit as a user would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from tiny import ROOT

from tabenc.config.load import merge, nested
from tabenc.pipeline.commands.init import init

BIN = Path(sys.executable).parent


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results/tiny"
        # No setting of the user's may send a test to their cluster.
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("SNAKEMAKE", "SLURM"))
        }
        library = (folder if (folder / "src").exists() else ROOT) / "src"
        self.env = inherited | {"PYTHONPATH": str(library), "CUDA_VISIBLE_DEVICES": ""}

    @classmethod
    def make(cls, folder, config):
        init(folder)
        for name in ("src", "workflow"):  # the folder is then like a clone
            caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, folder / name, ignore=caches, dirs_exist_ok=True)
        (folder / "tiny.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return cls(folder)

    def copy(self, folder):
        return Project(shutil.copytree(self.folder, folder / "copy"))

    def set(self, key, value, file="tiny.yaml"):
        config = merge(yaml.safe_load((self.folder / file).read_text()), nested(key, value))
        (self.folder / file).write_text(yaml.safe_dump(config, sort_keys=False))

    def edit(self, path, old, new):
        text = (self.folder / path).read_text()
        assert old in text
        (self.folder / path).write_text(text.replace(old, new, 1))

    def append(self, path, text):
        with (self.folder / path).open("a") as file:
            file.write(text + "\n")

    def start(self, program, *arguments, **options):
        return subprocess.Popen(
            [BIN / program, *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options,
        )

    def run(self, program, *arguments, fails=False):
        process = self.start(program, *arguments)
        output = process.communicate()[0]
        assert (process.returncode != 0) == fails, output
        assert "Traceback" not in output, output
        return output

    def snakemake(self, *arguments, fails=False):
        options = ["--configfile", "tiny.yaml", "--cores", "2"]
        return self.run("snakemake", *arguments, *options, fails=fails)

    def tabenc(self, *arguments):
        return self.run("tabenc", *arguments, "--configfile", "tiny.yaml")

    def due(self):
        return jobs(self.snakemake("--dry-run"))


def jobs(output):
    """The jobs in Snakemake's output, as in `train a T0-M0-TPE-B0-E1 0`."""
    found = set()
    for rule, body in re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", output, re.MULTILINE):
        wildcards = re.search(r"wildcards: (.*)", body)
        values = [pair.partition("=")[2] for pair in wildcards[1].split(", ")] if wildcards else []
        found.add(" ".join([rule, *values]))
    return found
