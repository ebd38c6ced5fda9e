from tabenc.config.experiment import RunId
from tabenc.pipeline.jobs import specs
from tabenc.pipeline.jobs.evaluate import evaluate
from tabenc.pipeline.jobs.script import job

with job() as (plan, (run,)):
    evaluate(specs.evaluation(plan, RunId.parse(run)))
