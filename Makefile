PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
ATTEND := $(BIN)/tabenc bench attention --device
AUTO := --implementation sdpa --implementation tabenc
SHORT := --tokens 128 --tokens 256 --tokens 512 --tokens 1024

.PHONY: setup quick test test-workflow test-slurm test-install test-kernels test-floors test-gpu bench-cpu schema fingerprints lint

setup: .venv/installed

# pip would compile on one core, and the libraries' own tests too. Some files are for other Pythons.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib || true
	touch $@

quick: setup
	$(BIN)/snakemake --configfile presets/quick.yaml --cores $(CORES)
	@echo "Open results/quick/report.html"

test: setup
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile -m 'not slurm and not workflow and not install and not kernels and not gpu'

# Snakemake's flags and a user's slips, each on a copy of a finished study; and other slow tests.
test-workflow: setup
	$(BIN)/pytest -m workflow

# Starts a Slurm of its own, which needs root on Debian, and never touches your cluster.
test-slurm: setup
	$(BIN)/pytest --numprocesses 2 -m slurm

# What a new user does: installs the wheel, follows the README, uses the workflow as a module.
test-install: setup
	$(BIN)/pytest -m install

# The Triton kernels with no GPU: the interpreter's other cases, and their compilation.
test-kernels: setup
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 -m kernels

# Each dependency but torch at its oldest allowed version, in an environment of its own: every
# command's help, a tiny study from the wheel, and tests that between them use each dependency.
test-floors: FLOORS ?= .venv-floors
test-floors:
	$(PYTHON) -m venv $(FLOORS)
	$(PYTHON) tools/floors.py > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install --quiet --no-compile --constraint $(FLOORS)/floors.txt --editable . build hypothesis jsonschema polars pytest
	$(FLOORS)/bin/python -m compileall -qq -j 0 -x /tests/ $(FLOORS)/lib || true
	$(FLOORS)/bin/pytest tests/tools/test_floors.py tests/cli/test_help.py tests/install/test_install.py \
		tests/analysis/test_anova.py tests/analysis/test_contrasts.py tests/analysis/test_results.py \
		tests/attention/test_blockwise.py \
		tests/data/test_question_sheets.py tests/data/test_releases.py \
		tests/data/test_table_files.py tests/data/test_table_kinds.py \
		tests/inference/test_server.py \
		tests/models/test_adapters.py tests/tokens/test_formats.py \
		tests/models/test_against_stock.py tests/models/test_packing.py \
		tests/report/test_small_report.py \
		tests/pipeline/test_lock.py \
		tests/training/test_recipe.py

# Every check that needs a GPU: the tests, the benchmarks and the small preset, then the targets.
test-gpu: BENCH ?= results/bench-gpu
test-gpu: setup
	$(BIN)/pytest -m gpu
	$(ATTEND) gpu --out $(BENCH)/attention.csv
	$(ATTEND) gpu $(AUTO) --implementation tabenc-sparse $(SHORT) --batch-size 8 --dropout 0.1 --out $(BENCH)/attention-short.csv
	$(ATTEND) gpu $(AUTO) --implementation tabenc-sparse $(SHORT) --batch-size 8 --dropout 0.1 --bias --out $(BENCH)/attention-short-bias.csv
	$(BIN)/tabenc bench train --device gpu --out $(BENCH)/train.csv
	$(BIN)/snakemake --configfile presets/small.yaml --cores $(CORES) --config 'execution={cuda_graphs: true}'
	$(BIN)/python tools/targets.py gpu $(BENCH)

# The benchmarks of a CPU, then the targets. They need the machine to themselves.
bench-cpu: BENCH ?= results/bench-cpu
bench-cpu: setup
	$(ATTEND) cpu $(AUTO) --mask M3 --tokens 4096 --tokens 8192 --out $(BENCH)/attention-cpu.csv
	$(ATTEND) cpu $(AUTO) --mask M3 --tokens 4096 --tokens 8192 --match --out $(BENCH)/attention-cpu-match.csv
	$(ATTEND) cpu $(AUTO) $(SHORT) --tokens 2048 --out $(BENCH)/attention-cpu-short.csv
	$(ATTEND) cpu $(AUTO) --tokens 640 --tokens 896 --bias --out $(BENCH)/attention-cpu-short-bias.csv
	$(ATTEND) cpu $(AUTO) --tokens 640 --tokens 896 --dropout 0.1 --out $(BENCH)/attention-cpu-short-dropout.csv
	$(ATTEND) cpu $(AUTO) --tokens 640 --tokens 896 --bias --inference --out $(BENCH)/attention-cpu-short-inference.csv
	$(ATTEND) cpu $(AUTO) --tokens 1216 --tokens 1792 --heads 4 --width 32 --out $(BENCH)/attention-cpu-small-heads.csv
	$(ATTEND) cpu $(AUTO) --mask M1 --columns 1 --tokens 4096 --batch-size 9 --heads 4 --out $(BENCH)/attention-cpu-narrow.csv
	$(ATTEND) cpu $(AUTO) --mask M1 --columns 1 --tokens 8192 --batch-size 3 --heads 4 --out $(BENCH)/attention-cpu-narrow-long.csv
	$(ATTEND) cpu $(AUTO) --mask M0 --tokens 3400 --bias --out $(BENCH)/attention-cpu-unmasked.csv
	$(ATTEND) cpu $(AUTO) --mask M0 --mask M1 --columns 1 --tokens 1024 --batch-size 11 --bias --inference --out $(BENCH)/attention-cpu-unmasked-inference.csv
	$(BIN)/tabenc bench train --device cpu --out $(BENCH)/train-cpu.csv
	$(BIN)/python tools/targets.py cpu $(BENCH)

schema: setup
	$(BIN)/python -c 'import json; from tabenc.config.study import Study; print(json.dumps(Study.model_json_schema(), separators=(",", ":")))' > workflow/config.schema.json

# After an edit that leaves the numbers as they are, or with a raised version; see CONTRIBUTING.md.
fingerprints: setup
	$(BIN)/python -c 'from tabenc.pipeline.identity.code import release; release()'

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile workflow/Snakefile workflow/rules
	$(BIN)/snakemake --lint --configfile presets/quick.yaml
