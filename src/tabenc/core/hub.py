"""Find a pretrained model's files: in a folder, in the Hugging Face cache, or by download."""

from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.core.files import read_json

TOKENIZER = "tokenizer.json"
CONFIG = "config.json"
WEIGHTS = "model.safetensors"


def cached(model: str, file: str) -> Path | None:
    """The file, if it is on this machine."""
    if Path(model).is_dir():
        return path if (path := Path(model) / file).is_file() else None

    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(model, file)
    return Path(found) if isinstance(found, str) else None


def locate(model: str, file: str) -> Path:
    """The path of a model's file, which is downloaded if it is not on this machine.

    The cache comes first, so a node with no network works and a study keeps one revision.
    """
    if path := cached(model, file):
        return path
    if Path(model).is_dir():
        raise TabencError(f"{model} has no {file}; save the model with save_pretrained")

    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, file))
    except Exception as error:  # the hub's and its HTTP client's errors share no base class
        cause = str(error).strip().partition("\n")[0]
        raise TabencError(
            f"{model} is not a folder, and its {file} cannot be downloaded ({cause}). "
            "Check the name, or download it once on a machine with a network"
        ) from None


def backbone_type(model: str) -> str:
    kind = read_json(locate(model, CONFIG)).get("model_type")
    if kind not in ("bart", "t5"):
        raise TabencError(f"the backbone must be a BART or a T5, and {model} is a {kind}")
    return kind
