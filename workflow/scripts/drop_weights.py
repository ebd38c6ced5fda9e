from tabenc.pipeline.jobs import weights
from tabenc.pipeline.jobs.script import job

with job() as (plan, _):
    weights.drop_weights(plan)
