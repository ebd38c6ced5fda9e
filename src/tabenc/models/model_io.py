"""Make, save and load models. No file is ever unpickled or run."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tokenizers
import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.files import atomic, read_record, write_json
from tabenc.core.hub import CONFIG, WEIGHTS, weight_files
from tabenc.core.table import Example
from tabenc.encoding.grid import Encoding
from tabenc.models import definitions, pretrained
from tabenc.models.adapters import add_adapters
from tabenc.models.model import TableModel
from tabenc.models.pretrained import Origin, class_for, read_weights
from tabenc.models.scratch import new_bart, new_encoder
from tabenc.tokens.reader import Reader

FORMAT = 3


def build(
    encoding: Encoding,
    settings: Model,
    zero_shot: bool = False,
    learnt: tokenizers.Tokenizer | None = None,
    shots: Sequence[Example] = (),
) -> TableModel:
    """An untrained model. Its random weights come from torch's generator, the backbone's first.

    A `zero_shot` model, which will not be trained, adds nothing to its backbone. `learnt` is the
    tokenizer, if the settings name one that is learnt from the training data, and `shots` are the
    prompt's solved examples.
    """
    reader = Reader.load(encoding, settings, learnt=learnt, zero_shot=zero_shot, shots=shots)
    settings = reader.settings
    if settings.scratch:
        new = new_encoder if settings.selects else new_bart
        backbone = new(settings.scratch, reader.tokenizer, settings.dropout or 0)
        return _wrap_backbone(backbone, reader, None, zero_shot)
    config, tokenizer = pretrained.config_of(settings), reader.tokenizer
    unused = tokenizer.special.keys() - {tokenizer.pad, tokenizer.start, *reader.ends}
    if set(range(config.vocab_size, len(tokenizer))) - unused:
        raise TabencError(f"the tokenizer has more tokens than {settings.backbone} has embeddings")
    origin = pretrained.origin_of(settings.backbone) if settings.lora or zero_shot else None
    tensors = read_weights(*weight_files(settings.backbone), frozen=bool(origin))
    backbone = pretrained.stock_model(config, settings, tensors, settings.backbone)
    return _wrap_backbone(backbone, reader, origin, zero_shot)


def _wrap_backbone(
    backbone: Any, reader: Reader, origin: Origin | None, zero_shot: bool
) -> TableModel:
    if zero_shot:
        backbone.requires_grad_(False)
    elif reader.settings.lora:
        add_adapters(backbone, reader.settings.lora)
    model = class_for(backbone.config.model_type, reader.settings)(backbone, reader)
    model.origin, model.zero_shot = origin, zero_shot
    for parameter in model.structure.parameters() if zero_shot else ():
        torch.nn.init.zeros_(parameter)
    return model


def weights(model: TableModel) -> dict[str, Tensor]:
    """The weights to save, without those of a frozen backbone. A tied tensor appears once."""
    tensors = dict(model.named_parameters()) | dict(model.named_buffers())
    stored = model.state_dict().keys()
    return {
        name: tensor.detach()
        for name, tensor in tensors.items()
        if (tensor.requires_grad if model.origin else name in stored)
    }


def restore(model: TableModel, saved: dict[str, Tensor], origin: Path) -> None:
    own = weights(model)
    if {name: t.shape for name, t in own.items()} != {name: t.shape for name, t in saved.items()}:
        raise TabencError(f"{origin} holds the weights of another encoding or size of model")
    for name, tensor in own.items():
        tensor.copy_(saved[name])


def start_from(model: TableModel, folder: Path) -> None:
    """Take the weights of a saved model of the same encoding."""
    description = _description(folder)
    if (trained := description["encoding"]) != str(model.reader.encoding):
        raise TabencError(f"{folder} is a {trained} model, not {model.reader.encoding}")
    theirs, ours = Model.check(description["settings"], folder / CONFIG), model.reader.settings
    for key in ("answer", "bias_scale"):  # each changes what the same weights mean
        if getattr(theirs, key) != getattr(ours, key):
            raise TabencError(f"{folder} has model.{key}: {getattr(theirs, key)}; set the same")
    if model.origin and model.origin["sha256"] != (description.get("origin") or {}).get("sha256"):
        raise TabencError(f"{folder} holds no adapters for {model.origin['name']} as it is now")
    restore(model, read_weights(folder / WEIGHTS), folder)


def save(model: TableModel, folder: Path) -> None:
    reader = model.reader
    description = {
        "model_type": "tabenc",  # AutoModel refuses it, and so cannot take it for a stock model
        "format": FORMAT,
        "encoding": str(reader.encoding),
        **dict(definitions.checksums(reader.encoding)),
        "settings": reader.settings.model_dump(mode="json"),
        "frame": reader.frame and asdict(reader.frame),
        "origin": model.origin,
        "as_it_is": model.zero_shot,  # the stored name of `zero_shot`
        "backbone": model.backbone.config.to_diff_dict(),
    }
    with atomic(folder) as scratch:
        write_json(scratch / CONFIG, description)
        reader.tokenizer.save(scratch)
        tensors = {name: tensor.contiguous() for name, tensor in weights(model).items()}
        try:
            save_file(tensors, scratch / WEIGHTS, {"format": "pt"})
        except SafetensorError as error:
            raise TabencError(f"cannot write {folder} ({error}); free some space") from None
        # safetensors lets only the owner read. Some file systems have no modes to change.
        with suppress(OSError):
            shutil.copymode(scratch / CONFIG, scratch / WEIGHTS)


def load(folder: Path, **overrides: Any) -> TableModel:
    """A saved model, ready to decode. `overrides` replace settings such as `max_tokens`.

    `backbone` says where a frozen backbone is now.
    """
    description = _description(folder)
    settings = Model.check(description["settings"] | overrides, folder / CONFIG)
    if settings.server:  # a file must not decide where a table is sent
        raise TabencError(f"{folder} is of a served model, which only a study's config can ask")
    encoding = definitions.verified_encoding(description["encoding"], description, folder)
    reader = Reader.saved(folder, encoding, settings, description.get("frame"))
    saved = read_weights(folder / WEIGHTS)
    if origin := description.get("origin"):
        moved = not Path(origin["name"]).is_dir() and Path(settings.backbone).is_dir()
        name = settings.backbone if moved or "backbone" in overrides else origin["name"]
        stock = read_weights(*pretrained.files_of(origin, name, folder), frozen=True)
    elif "backbone" in overrides:
        raise TabencError(f"{folder} holds its whole backbone; do not name another")
    else:
        own = (name for name in saved if name.startswith("backbone."))
        stock = {name.removeprefix("backbone."): saved[name] for name in own}
    config = pretrained.as_config(description["backbone"])
    with torch.random.fork_rng(devices=[]):
        backbone = pretrained.stock_model(config, settings, stock, folder / WEIGHTS)
        model = _wrap_backbone(backbone, reader, origin, description.get("as_it_is", False))
    restore(model, saved, folder / WEIGHTS)
    return model.eval()


def _description(folder: Path) -> dict[str, Any]:
    if not (folder / CONFIG).is_file():
        raise TabencError(f"{folder} has no {CONFIG}; name the model/ folder of a finished run")
    description = read_record(folder / CONFIG, FORMAT)
    if description.get("model_type") != "tabenc":
        raise TabencError(f"{folder} was not saved by tabenc; name the model/ folder of a run")
    return description
