from tabenc.cli import app
from tabenc.pipeline.jobs.script import job

with job() as (plan, (subject, out)):
    device = "cpu" if plan.study.device == "cpu" else "auto"
    app(["bench", subject, "--device", device, "--out", out])
