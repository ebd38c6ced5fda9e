"""The default profile's scheduler, in a workflow of trivial jobs."""

import pytest
from project import Project

from tabenc.pipeline.commands.init import init

pytestmark = pytest.mark.workflow

# One job waits for three seconds, while all that the workflow can do is wait too.
RULES = """
rule all:
    input: expand("made/{job}", job=range(2))

rule make:
    output: "made/{job}"
    shell: "[ -e slept ] || sleep 3; touch slept {output}"
"""


@pytest.mark.parametrize("flags", [(), ("--max-jobs-per-timespan", "50/1s")])
def test_waiting_jobs_are_looked_at_only_when_one_ends_unless_the_user_sets_a_rate(tmp_path, flags):
    init(tmp_path)
    (tmp_path / "Snakefile").write_text(RULES)
    printed = Project(tmp_path).run("snakemake", "--cores=1", "--verbose", *flags)
    looks, jobs = printed.count("Ready jobs:"), 3
    assert looks > jobs if flags else looks == jobs
