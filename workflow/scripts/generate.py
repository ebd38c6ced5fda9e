from tabenc.pipeline import data
from tabenc.pipeline.job import job

with job() as (plan, arguments):
    data.generate(plan, *arguments)
