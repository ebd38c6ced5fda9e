from pathlib import Path

from tabenc.pipeline.jobs.script import job

if __name__ == "__main__":  # the process that runs the checks imports this file too
    with job() as (plan, (passed,)):
        from tabenc.selftest.job import check_this_node

        check_this_node(plan, Path(passed))
