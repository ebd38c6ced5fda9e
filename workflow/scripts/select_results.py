from tabenc.pipeline.jobs.script import job
from tabenc.pipeline.jobs.select import select

with job() as (plan, _):
    select(plan)
