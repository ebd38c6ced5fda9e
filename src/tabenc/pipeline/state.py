"""What is on disk, compared with the plan. Contents decide, and never modification times."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from tabenc.config.experiment import RunId
from tabenc.core.errors import TabencError
from tabenc.core.files import digest, read_record, sha256, write_json
from tabenc.pipeline.plan import Basis, Plan

FORMAT = 1
RUN, EVALUATION = "run.json", "evaluation.json"
NEW = "not made yet"


def stored(path: Path) -> dict[str, Any]:
    """A record, or nothing if there is none."""
    return read_record(path, FORMAT) if path.is_file() else {}


def change(old: Basis | None, new: Basis) -> str | None:
    """Why what was made from `old` is out of date, or None if it is current."""
    if old is None:
        return NEW
    if old == new:
        return None
    reasons = list(_differences(old["settings"], new["settings"]))
    if edited := edited_files(old, new):
        more = f" and {len(edited) - 3} more" if len(edited) > 3 else ""
        reasons.append(f"the code of {', '.join(edited[:3])}{more} was edited")
    return "; ".join(reasons)


def edited_files(old: Basis, new: Basis) -> list[str]:
    return sorted({path for path, _ in old["code"].items() ^ new["code"].items()})


def _differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            if name not in old or name not in new:
                yield f"{key}{name} was {'added' if name in new else 'removed'}"
            else:
                yield from _differences(old[name], new[name], f"{key}{name}.")
    elif old != new:
        short = max(len(str(old)), len(str(new))) < 40
        yield f"{key[:-1]} changed" + (f" from {old} to {new}" if short else "")


def stamp_path(plan: Plan, *step: str) -> Path:
    return plan.folder.state / f"{'/'.join(step)}.json"


def step_change(plan: Plan, *step: str) -> str | None:
    if step[0] == "generate" and not plan.folder.examples(*step[1:]).exists():
        return NEW
    if step[0] == "download" and not plan.folder.download(*step[1:]).exists():
        return NEW
    record = stored(stamp_path(plan, *step))
    if reason := change(record.get("basis"), plan.step(*step)):
        return reason
    return None if record["measured"] == _measured(plan, *step) else "its inputs were made again"


def _measured(plan: Plan, stage: str, *names: str) -> str:
    """The checksum of the inputs that can come out otherwise from the same basis, as on a GPU."""
    paths = [plan.folder.benchmarks / "attention.csv"] if stage == "analyse" else []
    if stage == "score":
        paths = [plan.folder.run(run) / EVALUATION for run in plan.study.runs(*names)]
    return digest([sha256(path) for path in paths if path.is_file()])


@contextmanager
def stamping(plan: Plan, *step: str) -> Iterator[dict[str, Any]]:
    """Do a step in this block. It is current only if the block ends, and may add to the record."""
    path = stamp_path(plan, *step)
    record: dict[str, Any] = {"format": FORMAT, "basis": plan.step(*step)}
    record["measured"] = _measured(plan, *step)
    path.unlink(missing_ok=True)
    yield record
    write_json(path, record)


def require(reason: str | None, what: object) -> None:
    """A job never builds on an input that belongs to another version of the study."""
    if reason:
        raise TabencError(f"{what} is out of date ({reason}); start the workflow again")


def pin(plan: Plan, name: str, checksum: str) -> None:
    """Runs know a download by its name or address, so a study must always get the same from it."""
    path = plan.folder.state / "pins" / f"{digest(name)}.json"
    if not path.exists():
        write_json(path, {"format": FORMAT, "name": name, "sha256": checksum})
    elif stored(path)["sha256"] != checksum:
        raise TabencError(
            f"{name} has changed since this study first used it. Keep a copy of the version that "
            "you want, and name its path in the config"
        )


class State:
    """The runs as they are now. Each file is read once."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.record = cache(self._record)
        self.examples = cache(self._examples)

    def _record(self, run: RunId) -> dict[str, Any]:
        return stored(self.plan.folder.run(run) / RUN)

    def _examples(self, experiment: str, test_set: str) -> str | None:
        """The checksum of a test set's file, if that is current."""
        step = ("generate", experiment, f"test/{test_set}")
        return (
            None
            if step_change(self.plan, *step)
            else stored(stamp_path(self.plan, *step))["sha256"]
        )

    def training(self, run: RunId) -> str | None:
        """Why the run must be trained, if it must."""
        return self.training_change(run, self.record(run))

    def training_change(self, run: RunId, record: dict[str, Any]) -> str | None:
        if reason := change(record.get("basis"), self.plan.run(run)):
            return reason
        parent = self.plan.study.parent(run)
        if parent and record["start_sha256"] != self.record(parent).get("weights_sha256"):
            return "the run that it starts from has other weights, or none yet"
        return None

    def evaluation(self, run: RunId) -> str | None:
        """Why the run must be evaluated, if it must."""
        record = stored(self.plan.folder.run(run) / EVALUATION)
        if self.training(run) or not record:
            return NEW
        return next(iter(self.test_sets(run, record).values()), None)

    def test_sets(self, run: RunId, record: dict[str, Any]) -> dict[str, str]:
        """Those that the evaluation `record` lacks, each with the reason."""
        if self.record(run)["status"] == "diverged":
            return {}
        reasons = {}
        for name in self.plan.study.experiments[run.experiment].data.test:
            done = record.get("test_sets", {}).get(name)
            if not done or not self.plan.folder.predictions(run, name).exists():
                reasons[name] = f"test set {name} has no predictions"
            elif done["weights_sha256"] != self.record(run)["weights_sha256"]:
                reasons[name] = "the run was trained again"
            elif done["examples_sha256"] != self.examples(run.experiment, name):
                reasons[name] = f"test set {name} changed"
            elif reason := change(done["basis"], self.plan.evaluation(run.experiment)):
                reasons[name] = reason
        return reasons
