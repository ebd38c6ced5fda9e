from tabenc.config.experiment import RunId
from tabenc.pipeline.jobs.evaluate import evaluate_ahead
from tabenc.pipeline.jobs.script import job
from tabenc.pipeline.jobs.train import train

with job() as (plan, (run,)):
    train(plan, RunId.parse(run))
    evaluate_ahead(plan, RunId.parse(run))
