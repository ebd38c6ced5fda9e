from tabenc.pipeline.jobs.check import check
from tabenc.pipeline.jobs.script import job

with job() as (plan, arguments):
    check(plan, *arguments)
