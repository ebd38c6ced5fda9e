from tabenc.config.experiment import RunId
from tabenc.pipeline.jobs.evaluate import evaluate
from tabenc.pipeline.jobs.script import job

with job() as (plan, (run,)):
    evaluate(plan, RunId.parse(run))
