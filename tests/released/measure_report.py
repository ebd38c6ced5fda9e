"""Time scoring, analysis, figures and report of the simulated paper study, beside another checkout.

    python tests/released/measure_report.py OTHER_CHECKOUT NEW_FOLDER

This checkout simulates the runs, so that both read the same files. Each then takes them to a report
in a process of its own, in turns. Times include the imports. Memory is that process's peak.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parents[2]
SIMULATE = """
import sys
from pathlib import Path
from simulated_study import paper_study, simulate, write_benchmark

runs, config, seeds, examples = sys.argv[1:]
study = paper_study(int(seeds), int(examples))
write_benchmark(simulate(runs, study), 60)
# The other checkout may not know decoys. Both read the examples from the same files.
text = study.model_dump_json(exclude_unset=True)
Path(config).write_text(text.replace('"synthetic":"decoys"', '"synthetic":"in_domain"'))
print(len(study.runs()))
"""
# It calls only what both checkouts have. Its output is the costs so far, after each stage.
REPORT = """
import json, os, re, sys, time
from pathlib import Path

began, costs = time.perf_counter(), {}

def note(stage):
    # Linux hands the parent's ru_maxrss on, and not its VmHWM.
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
    costs[stage] = [time.perf_counter() - began, sum(os.times()[:4]), peak]

import tabenc
from tabenc.config.folder import Folder
from tabenc.config.study import Study
from tabenc.scoring.score_runs import collect_scores, score_experiment

checkout, runs, config, out = map(Path, sys.argv[1:])
assert Path(tabenc.__file__).is_relative_to(checkout), tabenc.__file__
study, folder = Study.check(json.loads(config.read_text()), config), Folder(out, home=runs)
for name in study.experiments:
    score_experiment(study, folder, name, study.runs(name), folder.scoring(name))
collect_scores(study, folder)
note("score")
from tabenc.analysis.analyse import analyse
analyse(study, folder)
note("analyse")
from tabenc.figures.render import draw
draw(study, folder)
note("figures")
from tabenc.report.page import write_report
write_report(study, folder)
note("report")
print(json.dumps(costs))
"""
COSTS = ("wall time (s)", "CPU time (s)", "peak memory (MB)")


def python(checkout, code, *arguments):
    """What the code prints, with that checkout's library."""
    path = os.pathsep.join(str(checkout / folder) for folder in ("src", "tests/helpers"))
    command = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    env = os.environ | {"PYTHONPATH": path}
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def by_stage(costs):
    """Each stage's own times, and the peak of memory by its end, as text."""
    parts, wall_before, cpu_before = [], 0, 0
    for stage, (wall, cpu, peak) in costs.items():
        parts.append(f"{stage} {wall - wall_before:.1f} s, {cpu - cpu_before:.1f} s, {peak:.0f} MB")
        wall_before, cpu_before = wall, cpu
    return "; ".join(parts)


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("other", type=Path, help="the checkout to compare with")
parser.add_argument("folder", type=Path, help="a later call finds the simulated runs here")
parser.add_argument("--seeds", type=int, default=5)
parser.add_argument("--examples", type=int, default=500, help="in each test set")
parser.add_argument("--rounds", type=int, default=3)
given = parser.parse_args()
if not (given.other / "src/tabenc").is_dir():
    parser.error(f"{given.other} is no checkout of tabenc")

root = given.folder.resolve() / f"{given.seeds}-seeds-{given.examples}-examples"
runs, config = root / "study", root / "study.json"
if not config.exists():
    count = python(HERE, SIMULATE, runs, config, given.seeds, given.examples)
    print(f"simulated {int(count):,} runs, with {given.examples:,} examples in each test set")

checkouts = {"other": given.other.resolve(), "this": HERE}
totals = {name: [] for name in checkouts}
print("each stage's wall time, its CPU time, and the peak of memory so far:")
for _ in range(given.rounds):
    for name, checkout in checkouts.items():
        shutil.rmtree(root / name, ignore_errors=True)
        costs = json.loads(python(checkout, REPORT, checkout, runs, config, root / name))
        print(f"  {name}: {by_stage(costs)}", flush=True)
        totals[name].append(costs["report"])
for index, cost in enumerate(COSTS):
    other, this = (median(total[index] for total in totals[name]) for name in checkouts)
    print(f"median {cost}: {this:.1f} against {other:.1f}, ratio {this / other:.2f}")
