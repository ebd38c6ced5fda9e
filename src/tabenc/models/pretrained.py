"""A stock backbone from its files. None of them is ever unpickled or run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from transformers import CONFIG_MAPPING
from transformers.utils import logging as transformers_logging

from tabenc.config.run import Model
from tabenc.core import hub
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.models.adapters import adapted_layers
from tabenc.models.backbones.bart import SelectingBart, TableBart
from tabenc.models.backbones.bert import SelectingBert, SelectingDistilBert, SelectingPreNormBert
from tabenc.models.backbones.decoder import TableDecoder
from tabenc.models.backbones.t5 import SelectingT5, TableT5

BACKBONES: dict[str, Any] = {
    "bart": TableBart,
    "t5": TableT5,
    **dict.fromkeys(hub.DECODERS, TableDecoder),
}
SELECTING: dict[str, Any] = {
    "bart": SelectingBart,
    "t5": SelectingT5,
    **dict.fromkeys(hub.ENCODERS, SelectingBert),
    "distilbert": SelectingDistilBert,
    "roberta-prelayernorm": SelectingPreNormBert,
}
Origin = dict[str, Any]  # a backbone's name or folder, its revision on the hub, and its checksum


def class_for(model_type: str, settings: Model) -> Any:
    """The `TableModel` for that kind of backbone and the settings' way of answering."""
    return (SELECTING if settings.selects else BACKBONES)[model_type]


def config_of(settings: Model) -> Any:
    """The backbone's config, with the run's dropout. Raises if it cannot follow the settings."""
    kind = class_for(hub.backbone_type(settings.backbone), settings)
    given = read_json(hub.locate(settings.backbone, hub.CONFIG))
    if given.get("quantization_config"):
        raise TabencError(f"{settings.backbone} is quantised; use the model that it was made from")
    config = as_config(given)
    if settings.dropout is not None:
        config.update({key: settings.dropout for key in kind.dropouts if hasattr(config, key)})
    kind.stock_for(config, settings)
    return config


def try_out(settings: Model) -> None:
    """Raise if the backbone cannot follow the settings. None of its weights is read."""
    config = config_of(settings)
    if settings.lora:
        with torch.device("meta"):
            stock = class_for(config.model_type, settings).stock_for(config, settings)
            adapted_layers(stock(config), settings.lora)


def as_config(given: dict[str, Any]) -> Any:
    return CONFIG_MAPPING[given["model_type"]].from_dict(given)


def origin_of(backbone: str) -> Origin:
    files, is_folder = hub.weight_files(backbone), Path(backbone).is_dir()
    return {
        "name": str(Path(backbone).resolve()) if is_folder else backbone,
        "revision": None if is_folder else files[0].parent.name,
        "sha256": hub.weights_checksum(files),
    }


def files_of(origin: Origin, name: str, model: Path) -> list[Path]:
    """The weights that `model` was made with, from the backbone of that name."""
    remedy = "give a copy of the original as --backbone, or as backbone= in Python"
    try:
        files = hub.weight_files(name, origin["revision"] if name == origin["name"] else None)
    except TabencError as error:
        raise TabencError(f"{model} needs its backbone: {error}; or {remedy}") from None
    if hub.weights_checksum(files) != origin["sha256"]:
        raise TabencError(
            f"the backbone {name} has changed since {model} was made with it: its weights have "
            f"another checksum. To go on, {remedy}"
        )
    return files


def read_weights(*paths: Path, frozen: bool = False) -> dict[str, Tensor]:
    """The files' tensors. `frozen` ones are copied, or they would change if the file changed."""
    tensors: dict[str, Tensor] = {}
    for path in paths:
        try:
            tensors |= load_file(path)
        except SafetensorError as error:
            raise TabencError(f"{path} is damaged ({error}); copy or download it again") from None
    return {k: v.to(torch.float32, copy=True) for k, v in tensors.items()} if frozen else tensors


def stock_model(config: Any, settings: Model, tensors: dict[str, Tensor], source: object) -> Any:
    """The Transformers model with those weights, in fp32."""
    transformers_logging.disable_progress_bar()
    kind = class_for(config.model_type, settings)
    with _without_warnings():  # of the weights that go unused, such as those of a pre-training head
        backbone, report = kind.stock_for(config, settings).from_pretrained(
            None,
            config=config,
            state_dict=kind.own_weights(tensors),
            dtype=torch.float32,
            attn_implementation="sdpa",
            output_loading_info=True,
            use_kernels=False,  # or a GPU would download code from the Hub, and run it
            **kind.stock_options,
        )
    if missing := sorted(report["missing_keys"]):
        raise TabencError(f"{source} lacks {len(missing)} weights, such as {missing[0]}")
    return backbone


@contextmanager
def _without_warnings() -> Iterator[None]:
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
