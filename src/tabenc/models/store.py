"""Make, save and load models. No file is ever unpickled or run."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers.utils import logging as transformers_logging

from tabenc.config.run import WORDS, Model
from tabenc.core.errors import TabencError
from tabenc.core.files import atomic, digest, read_record, write_json
from tabenc.core.hub import CONFIG, WEIGHTS, backbone_type, locate
from tabenc.core.table import Table
from tabenc.encoding.grid import Encoding
from tabenc.encoding.masks import MASKS, allowed
from tabenc.models.backbones.bart import TableBart
from tabenc.models.backbones.t5 import TableT5
from tabenc.models.model import TableModel
from tabenc.models.scratch import new_bart
from tabenc.tokens.reader import Reader
from tabenc.tokens.sequence import lay_out
from tabenc.tokens.tokenizer import Tokenizer

FORMAT = 1
BACKBONES: dict[str, Any] = {"bart": TableBart, "t5": TableT5}


def build(encoding: Encoding, settings: Model) -> TableModel:
    """An untrained model. Its random weights come from torch's generator, the backbone's first."""
    reader = Reader.load(encoding, settings)
    if settings.scratch:
        return TableBart(
            new_bart(settings.scratch, reader.tokenizer, settings.dropout or 0), reader
        )
    kind = BACKBONES[backbone_type(settings.backbone)]
    config = kind.stock.config_class.from_json_file(locate(settings.backbone, CONFIG))
    if settings.dropout is not None:
        config.update(dict.fromkeys(kind.dropouts, settings.dropout))
    if len(reader.tokenizer) > config.vocab_size:
        raise TabencError(f"the tokenizer has more tokens than {settings.backbone} has embeddings")
    path = locate(settings.backbone, WEIGHTS)
    return kind(_backbone(kind, config, _read(path), path), reader)


def weights(model: TableModel) -> dict[str, Tensor]:
    """Each tensor once, though the backbone ties its embeddings to its output layer."""
    tensors = dict(model.named_parameters()) | dict(model.named_buffers())
    return {name: tensor.detach() for name, tensor in tensors.items()}


def restore(model: TableModel, saved: dict[str, Tensor], origin: Path) -> None:
    own = weights(model)
    if {name: t.shape for name, t in own.items()} != {name: t.shape for name, t in saved.items()}:
        raise TabencError(f"{origin} holds the weights of another encoding or size of model")
    for name, tensor in own.items():
        tensor.copy_(saved[name])


def start_from(model: TableModel, folder: Path) -> None:
    """Take the weights of a saved model of the same encoding."""
    trained = _description(folder)["encoding"]
    if trained != str(model.reader.encoding):
        raise TabencError(f"{folder} is a {trained} model, not {model.reader.encoding}")
    restore(model, _read(folder / WEIGHTS), folder)


def save(model: TableModel, folder: Path) -> None:
    description = {
        "model_type": "tabenc",  # AutoModel refuses it, and so cannot take it for a stock model
        "format": FORMAT,
        "encoding": str(model.reader.encoding),
        "mask": _mask_checksum(model.reader.encoding),
        "settings": model.reader.settings.model_dump(mode="json"),
        "backbone": model.backbone.config.to_diff_dict(),
    }
    with atomic(folder) as scratch:
        write_json(scratch / CONFIG, description)
        model.reader.tokenizer.save(scratch)
        tensors = {name: tensor.contiguous() for name, tensor in weights(model).items()}
        try:
            save_file(tensors, scratch / WEIGHTS, {"format": "pt"})
        except SafetensorError as error:
            raise TabencError(f"cannot write {folder} ({error}); free some space") from None


def load(folder: Path, **overrides: Any) -> TableModel:
    """A saved model, ready to decode. `overrides` replace settings such as `max_tokens`."""
    description = _description(folder)
    settings = Model.check(description["settings"] | overrides, folder / CONFIG)
    tokenizer = Tokenizer.load(str(folder.resolve()), settings.lowercase)
    reader = Reader(tokenizer, _encoding(description, folder), settings)
    kind = BACKBONES[description["backbone"]["model_type"]]
    config = kind.stock.config_class.from_dict(description["backbone"])
    saved = _read(folder / WEIGHTS)
    stock = {
        name.removeprefix("backbone."): tensor
        for name, tensor in saved.items()
        if name.startswith("backbone.")
    }
    with torch.random.fork_rng(devices=[]):
        model = kind(_backbone(kind, config, stock, folder / WEIGHTS), reader)
    restore(model, saved, folder / WEIGHTS)
    return model.eval()


def _encoding(description: dict[str, Any], folder: Path) -> Encoding:
    """A user's mask is code, which a model's folder never holds: the user must supply the same."""
    mask = description["encoding"].split("-")[1]
    if mask not in MASKS:
        raise TabencError(f"{folder} uses the mask {mask}; name its file with --extensions")
    encoding = Encoding.parse(description["encoding"])
    if description["mask"] != _mask_checksum(encoding):
        raise TabencError(f"{folder} was trained with another definition of the mask {mask}")
    return encoding


def _mask_checksum(encoding: Encoding) -> str:
    """Of what the mask allows in one table, so that it is the same however the mask is written."""
    table = Table(["1 2"] * 9, [["1 2"] * 9] * 9)
    tokens = lay_out(Tokenizer.load(WORDS), encoding.T, table, "1 2").coordinates
    return digest(np.packbits(allowed(encoding.M, *tokens.pairs())).tobytes().hex())


def _description(folder: Path) -> dict[str, Any]:
    if not (folder / CONFIG).is_file():
        raise TabencError(f"{folder} has no {CONFIG}; name the model/ folder of a finished run")
    description = read_record(folder / CONFIG, FORMAT)
    if description.get("model_type") != "tabenc":
        raise TabencError(f"{folder} was not saved by tabenc; name the model/ folder of a run")
    return description


def _read(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise TabencError(f"{path} is damaged ({error}); copy or download it again") from None


def _backbone(kind: Any, config: Any, tensors: dict[str, Tensor], origin: Path) -> Any:
    transformers_logging.disable_progress_bar()
    backbone, report = kind.stock.from_pretrained(
        None,
        config=config,
        state_dict=tensors,
        dtype=torch.float32,
        attn_implementation="sdpa",
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise TabencError(f"{origin} lacks {len(missing)} weights, such as {missing[0]}")
    return backbone
