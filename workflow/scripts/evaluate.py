from tabenc.config.experiment import RunId
from tabenc.pipeline import evaluation
from tabenc.pipeline.job import job

with job() as (plan, (run,)):
    evaluation.evaluate(plan, RunId.parse(run))
