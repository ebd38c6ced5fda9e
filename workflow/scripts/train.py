from tabenc.config.experiment import RunId
from tabenc.pipeline import evaluation, runs
from tabenc.pipeline.job import job

with job() as (plan, (run,)):
    runs.train(plan, RunId.parse(run))
    evaluation.evaluate_ahead(plan, RunId.parse(run))
