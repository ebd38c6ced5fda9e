from tabenc.pipeline import results
from tabenc.pipeline.job import job

with job() as (plan, arguments):
    results.report(plan, *arguments)
