from tabenc.pipeline import results
from tabenc.pipeline.job import job

with job() as (plan, arguments):
    results.score(plan, *arguments)
