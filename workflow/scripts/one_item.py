from tabenc.pipeline.jobs import results
from tabenc.pipeline.jobs.script import job

with job() as (plan, arguments):
    results.one_item(plan, *arguments)
