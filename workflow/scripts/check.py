from tabenc.pipeline.jobs import data
from tabenc.pipeline.jobs.script import job

with job() as (plan, arguments):
    data.check(plan, *arguments)
