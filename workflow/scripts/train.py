from tabenc.config.experiment import RunId
from tabenc.pipeline.jobs import specs
from tabenc.pipeline.jobs.evaluate import evaluate_ahead
from tabenc.pipeline.jobs.script import job
from tabenc.pipeline.jobs.train import train

with job() as (plan, (run,)):
    train(specs.training(plan, RunId.parse(run)))
    evaluate_ahead(specs.evaluation(plan, RunId.parse(run)))
