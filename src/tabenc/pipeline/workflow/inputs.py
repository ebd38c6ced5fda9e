"""The inputs of each job, and the key files that `select` must write before them.

Every job has a key file as an input. A changed setting makes that a missing file, and Snakemake
runs what follows from it.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from tabenc.config.experiment import RunId
from tabenc.pipeline import saved_config
from tabenc.pipeline.jobs.weights import droppable, dropping_key
from tabenc.pipeline.plan import RUN_RULES, Forced
from tabenc.pipeline.starts import config_key
from tabenc.pipeline.state import State
from tabenc.pipeline.store.keys import KeyFile
from tabenc.pipeline.store.runs import EVALUATION, RUN


def keys_to_write(state: State) -> list[Path]:
    """The key files that are missing, and those whose result is damaged or out of place."""
    return [key.path for key, rewrite in _keys(state) if rewrite or not key.path.exists()]


def _keys(state: State) -> Iterator[tuple[KeyFile, bool]]:
    plan = state.plan
    for run in plan.study.runs():
        result, own = state.result(run), state.own_folder(run)
        if result.record:
            rewrite = not result.published or bool(state.training_reason(run))
        else:
            rewrite = result.folder.path != own.path or bool(own.record() or state.other_run(run))
        yield plan.key("train", run), rewrite
        if state.evaluation_reason(run):
            yield plan.key("evaluate", run), (own.path / EVALUATION).exists()
        else:
            yield plan.key("evaluate", run), not state.is_published(run)
    yield from ((step.key, bool(state.step_reason(step.name))) for step in plan.steps())
    yield config_key(plan), not saved_config.is_saved(plan)
    if droppable(state):
        yield dropping_key(plan), True


class Inputs(NamedTuple):
    paths: list[Path]
    done: bool  # the job's result is whole and is not forced, so no file's time can outdate it


class JobInputs:
    """What each job waits for."""

    def __init__(
        self,
        state: State,
        keys: Collection[Path],
        forced: Forced,
        until: Collection[str],
        before_training: Collection[Path] = (),
    ) -> None:
        """`until` are the stages at which the workflow is to stop."""
        self.until, self.before_training = until, before_training
        self.state, self.plan, self.forced = state, state.plan, forced
        self._ready = self.plan.folder.ready
        self._not_made = {*keys, *([] if self._ready.exists() else [self._ready])}
        self._inputs: dict[tuple[object, ...], Inputs] = {}
        self._due: set[tuple[str, RunId | None]] = set()
        # What a later job waits for: a job's output, or its key if `select` restores the output.
        self._products: dict[tuple[str, RunId], Path] = {}
        for run in self.plan.study.runs():  # a run comes after the one that it starts from
            self._add_run(run)
        for step in self.plan.steps():
            stage = step.name[0]
            paths = [step.key.path, self._ready] if stage == "score" else [step.key.path]
            self._add(step.name, paths, not state.step_reason(step.name) and not forced.has(stage))
        dropping = dropping_key(self.plan).path
        self._add(("drop_weights",), [dropping] if dropping in self._not_made else [], done=False)

    @property
    def needs_a_device(self) -> bool:
        """Whether any run must be trained or evaluated."""
        return bool(self._due)

    def inputs(self, *job: object) -> Inputs:
        """The inputs of a job, named as in ("train", run) or ("generate", experiment, split)."""
        return self._inputs[job]

    def evaluations(self, experiment: str) -> list[Path]:
        """What the scoring of an experiment waits for."""
        return [self._products["evaluate", run] for run in self.plan.study.runs(experiment)]

    def _add_run(self, run: RunId) -> None:
        state, parent = self.state, self.plan.study.parent(run)
        due = bool(state.training_reason(run)) or ("train", parent) in self._due
        after = [self._products["train", parent]] if parent else []
        own_key, tests_key = (self.plan.key(rule, run).path for rule in RUN_RULES)
        if tests_key in self._not_made and own_key not in self._not_made:
            after.append(tests_key)  # `select` takes the run's folder to write it
        self._add_run_job("train", run, RUN, after, due, state.result(run).published)
        due = bool(state.evaluation_reason(run)) or ("train", run) in self._due
        after = [self._products["train", run]]
        self._add_run_job("evaluate", run, EVALUATION, after, due, state.is_published(run))

    def _add_run_job(
        self, rule: str, run: RunId, output: str, after: list[Path], due: bool, published: bool
    ) -> None:
        key = self.plan.key(rule, run).path
        if due := due or self.forced.has(rule, run):
            self._due.add((rule, run))
            after = [*after, *(self.before_training if rule == "train" else ())]
        self._add((rule, run), [key, self._ready, *after], done=published and not due)
        # With `--until`, Snakemake reaches `select` only through the jobs of the named rule.
        by_its_job = due or published or rule in self.until or "train" in self.until
        self._products[rule, run] = self.state.own_folder(run).path / output if by_its_job else key

    def _add(self, job: tuple[object, ...], paths: list[Path], done: bool) -> None:
        if done:  # or Snakemake would run it again once they have been made
            paths = [path for path in paths if path not in self._not_made]
        self._inputs[job] = Inputs(paths, done)
