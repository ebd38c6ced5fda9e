"""The files of a finished run that only training can make again, and whether they are whole."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from tabenc.config.folder import METRICS
from tabenc.core.errors import TabencError
from tabenc.core.files import DamagedError, read_json, sha256
from tabenc.core.hub import CONFIG, TOKENIZER, WEIGHTS
from tabenc.pipeline.storage.records import Record
from tabenc.pipeline.storage.runs import Result, RunFolder


def model_damage(folder: RunFolder, result: Result) -> str | None:
    """What is wrong with the model, and the remedy. Weights that were deleted are no damage."""
    if not (result.model / WEIGHTS).exists():
        return None
    try:
        with safe_open(result.model / WEIGHTS, "numpy"):  # which compares its header with its size
            pass
    except SafetensorError:
        return _with_remedy(folder, result, result.model / WEIGHTS)
    for name in (CONFIG, TOKENIZER):
        try:
            read_json(result.model / name)
        except (DamagedError, FileNotFoundError):
            return _with_remedy(folder, result, result.model / name)
    return None


def curves_damage(folder: RunFolder, result: Result, record: Record) -> str | None:
    """What is wrong with metrics.jsonl, and the remedy. It ends with the last validation."""
    path = result.path / METRICS
    if record["status"] != "finished" or not record["data"]["validation"].get("n"):
        return None
    text = path.read_bytes() if path.exists() else b""
    last_line = f'{{"step": {record["steps"]}, "validation_accuracy"'.encode()
    return (
        None if last_line in text and text.endswith(b"\n") else _with_remedy(folder, result, path)
    )


def require_model(folder: RunFolder, result: Result, record: Record) -> None:
    """Raise unless the folder has the very model that the run saved."""
    weights = result.model / WEIGHTS
    if not weights.exists():
        raise TabencError(
            f"{folder.path} needs its weights, which were not kept. "
            "To train the run again, delete that folder"
        )
    if damage := model_damage(folder, result):
        raise TabencError(damage)
    if sha256(weights) != record["weights_sha256"]:
        raise TabencError(_with_remedy(folder, result, weights))


def _with_remedy(folder: RunFolder, result: Result, file: Path) -> str:
    return (
        f"{file.relative_to(result.path)} was cut short or is damaged; restore it in "
        f"{result.path} from a copy, or delete {folder.path} to train the run again"
    )
