from tabenc.pipeline import weights
from tabenc.pipeline.job import job

with job() as (plan, _):
    weights.drop_weights(plan)
