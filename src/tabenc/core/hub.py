"""Find a pretrained model's files: in a folder, in the Hugging Face cache, or by download."""

from contextlib import suppress
from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.core.files import read_json, sha256, sha256_of

TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
CHAT_TEMPLATE = "chat_template.jinja"
CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
ADAPTER_CONFIG = "adapter_config.json"
WEIGHTS = "model.safetensors"
SHARDS = "model.safetensors.index.json"

# The supported backbones, by `model_type`. Tests compare each with stock Transformers' logits.
ENCODER_DECODERS = ("bart", "t5")
DECODERS = ("gpt2", "llama", "mistral", "qwen2", "qwen3", "smollm3")
ENCODERS = ("bert", "distilbert", "roberta", "roberta-prelayernorm", "xlm-roberta")


def cached(model: str, file: str, revision: str | None = None) -> Path | None:
    """The file, if it is on this machine."""
    if Path(model).is_dir():
        return path if (path := Path(model) / file).is_file() else None

    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(model, file, revision=revision)
    except ValueError:  # the path of a folder that is not there
        return None
    return Path(found) if isinstance(found, str) else None


def locate(model: str, file: str, revision: str | None = None) -> Path:
    """The path of a model's file, which is downloaded if it is not on this machine.

    The cache comes first, so a node with no network works and a study keeps one revision.
    """
    if path := cached(model, file, revision):
        return path
    if Path(model).is_dir():
        kind = "tokenizer" if file.startswith("tokenizer") else "model"
        raise TabencError(f"{model} has no {file}; save the {kind} there with save_pretrained")

    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import GatedRepoError

    try:
        return Path(hf_hub_download(model, file, revision=revision))
    except GatedRepoError:
        raise TabencError(
            f"{model} is a gated model. Accept its terms on its page at Hugging Face, and log in "
            "with `hf auth login`, or set HF_TOKEN"
        ) from None
    except Exception as error:  # the hub's and its HTTP client's errors share no base class
        cause = str(error).strip().partition("\n")[0]
        raise TabencError(
            f"{model} is not a folder, and its {file} cannot be downloaded ({cause}). "
            "Check the name, log in with `hf auth login` if it is private, or download it once "
            "on a machine with a network"
        ) from None


def weight_files(model: str, revision: str | None = None) -> list[Path]:
    """The one file of a model's weights, or its shards."""
    if cached(model, WEIGHTS, revision) or not (index := cached(model, SHARDS, revision)):
        try:
            return [locate(model, WEIGHTS, revision)]
        except TabencError as no_single_file:
            try:
                index = locate(model, SHARDS, revision)
            except TabencError:
                raise no_single_file from None
    names = {Path(name).name for name in read_json(index)["weight_map"].values()}
    return [locate(model, name, revision) for name in sorted(names)]


def weights_checksum(files: list[Path]) -> str:
    return sha256(files[0]) if len(files) == 1 else sha256_of(list(map(sha256, files)))


def backbone_type(model: str) -> str:
    """The model's `model_type`. Raises unless tabenc can run it as it is."""
    if not cached(model, CONFIG):  # the Hub is asked once, with the first download
        with suppress(TabencError):
            locate(model, ADAPTER_CONFIG)
    if cached(model, ADAPTER_CONFIG):
        raise TabencError(
            f"{model} holds a peft adapter, which tabenc would not apply. Merge it with peft's "
            "merge_and_unload, save that model and its tokenizer in another folder, and name that"
        )
    kind = read_json(locate(model, CONFIG)).get("model_type")
    if kind not in (supported := (*ENCODER_DECODERS, *DECODERS, *ENCODERS)):
        raise TabencError(
            f"{model} is a {kind}, whose attention tabenc cannot be sure to give its masks and "
            f"positions to. A backbone is one of {', '.join(supported)}"
        )
    return kind
